//! What a specialization is worth, in cycles saved per call against instructions added.

use super::signature::{Signature, is_replaceable, specializable};
use crate::sccp::solver::Solution;
use ferropt_analysis::cost::{Costs, EXPENSIVE};
use ferropt_ir::{Attr, Block, Body, Env, GlobalId, Inst, Module, Opcode, Value};
use smallvec::SmallVec;

/// The price of each machine instruction of a clone.
const SIZE_COST: i64 = 2;
const BRANCH: i64 = 2;
const DIRECT_CALL: i64 = 20;
const DIVISION: i64 = 20;
const FIXED_SIZE_COPY: i64 = 20;
/// A longer copy stays a call.
const MAX_INLINE_COPY: u64 = 128;
/// A function of fewer instructions is likely to be inlined, which is worth a quarter of the difference.
const INLINABLE: usize = 100;
/// How often a loop, or a recursion, is taken to go round.
const ITERATIONS: i64 = 8;
const MAX_LOOP_DEPTH: u32 = 3;
/// How many calls deep constants are followed.
const MAX_CALL_DEPTH: u32 = 2;
/// How many instructions of callees one estimate may solve.
const MAX_CALLEE_WORK: usize = 1000;
/// How many uses the quick guess for one parameter looks at.
pub const MAX_STEPS: usize = 128;

pub struct Estimate {
    pub benefit: i64,
    pub cost: i64,
    /// The instructions that the clone would keep.
    pub size: usize,
}

pub struct Estimator<'m> {
    module: &'m Module,
    /// The functions that are being looked at, outermost first.
    path: SmallVec<GlobalId, 4>,
    work: usize,
}

fn inst_size(env: Env<'_>, body: &Body, inst: Inst) -> u32 {
    if body.opcode(inst).is_division() { EXPENSIVE } else { Costs::new(env).size(body, inst) }
}

/// About how many machine instructions a function has.
pub fn size(env: Env<'_>, body: &Body) -> u32 {
    body.insts_by_id().map(|inst| inst_size(env, body, inst)).sum()
}

/// Whether an optimistic benefit could pay for a clone, even one that loses half of its code.
pub fn may_pay(benefit: i64, body: &Body) -> bool {
    benefit > body.inst_count() as i64 * SIZE_COST / 2
}

/// How often a block runs per call.
fn frequency(body: &Body, block: Block) -> i64 {
    if body.dominators().has_cycles() { ITERATIONS.pow(body.loops().block_depth(block).min(MAX_LOOP_DEPTH)) } else { 1 }
}

/// What it is worth that operand `index` of an instruction that stays is a constant; with `None`, at best.
fn operand_benefit(module: &Module, body: &Body, inst: Inst, index: usize, constant: Option<Value>) -> i64 {
    let is_short = || constant.is_none_or(|length| module.cx().as_u64(length).is_some_and(|it| it <= MAX_INLINE_COPY));
    match (body.opcode(inst), index) {
        (Opcode::CondBr | Opcode::Switch, 0) => BRANCH,
        (opcode, 1) if opcode.is_division() => DIVISION,
        (Opcode::Call, 3) if body.intrinsic(inst).is_some_and(|it| it.writes_range()) && is_short() => FIXED_SIZE_COPY,
        (Opcode::Call | Opcode::Invoke, 0) => {
            let inlined_size = |callee: Value| {
                let id = callee.as_global().filter(|&id| !module.globals.is_interposable(id))?;
                module.bodies.get(id).filter(|_| !module.globals.env(id).has(Attr::NoInline)).map(Body::inst_count)
            };
            DIRECT_CALL
                + INLINABLE.saturating_sub(constant.map_or(0, |callee| inlined_size(callee).unwrap_or(INLINABLE)))
                    as i64
                    / 4
        }
        _ => 0,
    }
}

impl<'m> Estimator<'m> {
    pub fn new(module: &'m Module) -> Self {
        Self { module, path: SmallVec::new(), work: 0 }
    }

    /// The function that a call may pass constants on to.
    fn followed_callee(&self, env: Env<'_>, body: &Body, call: Inst) -> Option<(GlobalId, &'m Body)> {
        let callee = env.called_function(body, call).filter(|callee| !self.path.contains(callee))?;
        Some((callee, specializable(self.module, callee).filter(|_| self.path.len() as u32 <= MAX_CALL_DEPTH)?))
    }

    /// A quick and optimistic guess of the benefit of knowing one parameter, from where its value flows.
    pub fn promise(&mut self, function: GlobalId, param: usize) -> i64 {
        let (env, body) = (self.module.globals.env(function), self.module.bodies.get(function).expect("a definition"));
        self.path.push(function);
        let mut known: SmallVec<Value, 16> = [Value::arg(param)].into();
        let (mut next, mut benefit, mut repeats) = (0, 0, 1);
        while let Some(&value) = known.get(next) {
            next += 1;
            for slot in body.uses(value).take(MAX_STEPS.saturating_sub(self.work)) {
                self.work += 1;
                let (user, index) = (body.user(slot), body.operand_index(slot));
                let mut worth = operand_benefit(self.module, body, user, index, None);
                let opcode = body.opcode(user);
                let is_known =
                    |operand: &Value| !operand.is_local() || operand.as_arg().is_some() || known.contains(operand);
                if (opcode.is_pure() || opcode == Opcode::Load)
                    && body.operands(user).iter().all(is_known)
                    && !known.contains(&user.into())
                {
                    known.push(user.into());
                    worth += 1;
                } else if body.direct_callee(user) == Some(function) {
                    repeats = ITERATIONS;
                } else if let Some((callee, _)) =
                    self.followed_callee(env, body, user).filter(|it| (1..=it.1.param_count()).contains(&index))
                {
                    worth += self.promise(callee, index - 1);
                }
                if worth > 0 {
                    benefit += worth * frequency(body, body.block_of(user));
                }
            }
        }
        self.path.pop();
        benefit * repeats
    }

    /// Solves the function for a signature, and adds up what changes.
    pub fn estimate(&mut self, function: GlobalId, signature: &[(usize, Value)]) -> Estimate {
        let (env, body) = (self.module.globals.env(function), self.module.bodies.get(function).expect("a definition"));
        self.path.push(function);
        let solution = Solution::of(env, body, signature);
        let newly_constant = |value: Value| solution.belief(env, value).constant().filter(|_| value.is_local());
        let (mut estimate, mut repeats) = (Estimate { benefit: 0, cost: 0, size: 0 }, 1);
        for block in body.blocks().filter(|&block| solution.is_live(block)) {
            let mut saved = 0;
            for inst in body.insts(block) {
                if newly_constant(inst.into()).is_some() {
                    saved += i64::from(Costs::new(env).latency(body, inst));
                    continue;
                }
                estimate.size += 1;
                estimate.cost += SIZE_COST * i64::from(inst_size(env, body, inst));
                let constants = body
                    .operands(inst)
                    .iter()
                    .enumerate()
                    .filter_map(|(index, &it)| Some((index, newly_constant(it)?)));
                saved += constants
                    .clone()
                    .map(|(index, it)| operand_benefit(self.module, body, inst, index, Some(it)))
                    .sum::<i64>();
                if body.direct_callee(inst) == Some(function) {
                    let is_kept = |&(index, constant): &(usize, Value)| {
                        solution.belief(env, body.arg(inst, index)).constant() == Some(constant)
                    };
                    if body.args(inst).len() >= body.param_count() && signature.iter().all(is_kept) {
                        repeats = ITERATIONS;
                    }
                } else if body.opcode(inst).is_call() {
                    saved += self.callee_gain(env, body, inst, constants);
                }
            }
            if saved > 0 {
                estimate.benefit += saved * frequency(body, block);
            }
        }
        self.path.pop();
        estimate.benefit *= repeats;
        estimate
    }

    /// What the next round would gain from the operands of a call that have become constants.
    fn callee_gain(
        &mut self,
        env: Env<'_>,
        body: &Body,
        call: Inst,
        operands: impl Iterator<Item = (usize, Value)>,
    ) -> i64 {
        let Some((callee, code)) = self.followed_callee(env, body, call) else { return 0 };
        let is_param = |&(index, _): &(usize, Value)| {
            index < code.param_count() && is_replaceable(self.module.globals.env(callee), code, index)
        };
        let passed: Signature =
            operands.filter_map(|(index, it)| Some((index.checked_sub(1)?, it))).filter(is_param).collect();
        if passed.is_empty() || self.work + code.inst_count() > MAX_CALLEE_WORK {
            return 0;
        }
        let mut guesser = Estimator { path: self.path.clone(), ..Estimator::new(self.module) };
        if !may_pay(passed.iter().map(|pair| guesser.promise(callee, pair.0)).sum(), code) {
            return 0;
        }
        self.work += code.inst_count();
        let estimate = self.estimate(callee, &passed);
        (estimate.benefit - estimate.cost).max(0)
    }
}
