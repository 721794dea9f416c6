//! Runs the part of a loop that depends on constants alone.

use ferropt_ir::{Body, Env, Inst, Loop, LoopNest, Opcode, Value};
use smallvec::SmallVec;

use crate::fold;

const MAX_ITERATIONS: u32 = 100;
const MAX_INSTRUCTIONS: usize = 24;

struct Simulation {
    /// Header phis and the instructions that they and the wanted value need, each after its operands.
    insts: SmallVec<(Inst, Value), 8>,
    /// For each phi, its position and its next value.
    phis: SmallVec<(usize, Value), 4>,
}

impl Simulation {
    fn new(body: &Body, nest: &LoopNest, id: Loop, wanted: Value) -> Option<Self> {
        let mut simulation = Self { insts: SmallVec::new(), phis: SmallVec::new() };
        let (mut next_phi, mut budget) = (0, MAX_INSTRUCTIONS);
        simulation.include(body, nest, id, wanted, &mut budget)?;
        while let Some(&(_, next)) = simulation.phis.get(next_phi) {
            simulation.include(body, nest, id, next, &mut budget)?;
            next_phi += 1;
        }
        Some(simulation)
    }

    fn include(&mut self, body: &Body, nest: &LoopNest, id: Loop, value: Value, budget: &mut usize) -> Option<()> {
        if self.value(value).is_some() {
            return (!body.cx().is_undef_or_poison(value)).then_some(());
        }
        let inst = value.as_inst().filter(|inst| nest.loop_of(body.block_of(*inst)) == Some(id))?;
        *budget = budget.checked_sub(1)?;
        let op = body.op(inst);
        if op.opcode == Opcode::Phi && body.block_of(inst) == nest.header(id) {
            let start = body.incoming_value(inst, nest.entering_block(body, id)?);
            self.phis.push((self.insts.len(), body.incoming_value(inst, nest.latch(body, id)?)));
            return start.is_const().then(|| self.insts.push((inst, start)));
        }
        if !(op.opcode.is_pure() || op.intrinsic().is_some() || op.opcode == Opcode::Load && op.is_simple()) {
            return None;
        }
        body.operands(inst).iter().try_for_each(|operand| self.include(body, nest, id, *operand, budget))?;
        self.insts.push((inst, Value::NONE));
        Some(())
    }

    fn value(&self, value: Value) -> Option<Value> {
        if value.is_const() {
            return Some(value);
        }
        self.insts.iter().find(|entry| value == entry.0.into()).map(|entry| entry.1)
    }

    /// Computes an iteration from its phis. What cannot be folded becomes [`Value::NONE`].
    fn evaluate(&mut self, env: Env<'_>, body: &Body) {
        for index in 0..self.insts.len() {
            let inst = self.insts[index].0;
            let known = |operand: &Value| {
                self.value(*operand).filter(|value| value.is_const() && !env.cx.is_undef_or_poison(*value))
            };
            let fold = |operands: SmallVec<Value, 4>| match body.opcode(inst) {
                Opcode::Load => fold::load(env, operands[0], body.ty(inst)),
                _ => fold::constant(env, body.op(inst), &operands),
            };
            if !body.is_phi(inst) {
                let result = body.operands(inst).iter().map(known).collect::<Option<_>>().and_then(fold);
                self.insts[index].1 = result.unwrap_or(Value::NONE);
            }
        }
    }

    /// Takes the backedge. Fails if no phi changes, since then nothing ever will.
    fn advance(&mut self) -> Option<()> {
        let next: SmallVec<Value, 4> = self.phis.iter().map(|phi| self.value(phi.1)).collect::<Option<_>>()?;
        let changes = self
            .phis
            .iter()
            .zip(next)
            .filter(|(phi, next)| std::mem::replace(&mut self.insts[phi.0].1, *next) != *next);
        (changes.count() > 0).then_some(())
    }
}

/// The first iteration in which a condition differs from `usual`.
pub(super) fn first_change(
    env: Env<'_>,
    body: &Body,
    nest: &LoopNest,
    id: Loop,
    condition: Value,
    usual: bool,
) -> Option<u32> {
    let mut simulation = Simulation::new(body, nest, id, condition)?;
    for iteration in 0..MAX_ITERATIONS {
        simulation.evaluate(env, body);
        if simulation.value(condition)?.as_bool()? != usual {
            return Some(iteration);
        }
        simulation.advance()?;
    }
    None
}

/// The constant that a value of any type has once its loop has taken so many backedges.
pub fn value_after(
    env: Env<'_>,
    body: &Body,
    nest: &LoopNest,
    id: Loop,
    value: Value,
    backedges: u64,
) -> Option<Value> {
    let mut simulation = (backedges <= MAX_ITERATIONS.into()).then(|| Simulation::new(body, nest, id, value))??;
    simulation.evaluate(env, body);
    for _ in 0..backedges {
        if simulation.advance().is_none() {
            break;
        }
        simulation.evaluate(env, body);
    }
    simulation.value(value).filter(|value| value.is_const())
}
