//! What a branch or an assumption says about values in the code that it dominates.
//!
//! Equalities are applied when the walk meets a use, so learning one takes constant time however many uses there are.

use ferropt_ir::float::FloatClass;
use ferropt_ir::{Block, Body, Inst, Intrinsic, Opcode, Pred, Type, Value};
use smallvec::SmallVec;

use super::{Numbering, Strength, is_live};

/// The most parts of one condition that are looked at.
const CONDITION_BUDGET: usize = 16;
/// Phis with more entries than this are not searched for a repeated value.
const SHORT_PHI: usize = 8;

impl Numbering<'_> {
    /// Forgets what does not hold in `block`, and learns what the edge into it says.
    #[inline]
    pub(super) fn enter_scope(&mut self, body: &Body, block: Block) {
        while self.learned.last().is_some_and(|&(scope, ..)| !self.order.dominates(scope, block)) {
            self.unlearn();
        }
        if let Some((value, constant)) = self.edge_facts[block] {
            self.learn(body, value, constant);
        }
    }

    /// Hands what is known, and what the terminator decides, to the successors and their phis.
    pub(super) fn leave_scope(&mut self, body: &mut Body) {
        let terminator = body.terminator(self.block);
        match body.opcode(terminator) {
            Opcode::CondBr => {
                for (index, truth) in [(1, Value::TRUE), (2, Value::FALSE)] {
                    self.follow_edge(
                        body,
                        body.block_operand(terminator, index),
                        Some((body.operand(terminator, 0), truth)),
                    );
                }
            }
            Opcode::Switch if self.strength == Strength::Full => {
                for case in 1..body.operands(terminator).len() / 2 {
                    let fact = (body.operand(terminator, 0), body.operand(terminator, 2 * case));
                    self.follow_edge(body, body.block_operand(terminator, 2 * case + 1), Some(fact));
                }
            }
            Opcode::Br => self.follow_edge(body, body.block_operand(terminator, 0), None),
            _ => {}
        }
    }

    #[inline]
    fn follow_edge(&mut self, body: &mut Body, target: Block, fact: Option<(Value, Value)>) {
        let fact = fact.filter(|(value, _)| value.is_local() && body.edge_count(self.block, target) == 1);
        if body.preds(target).len() == 1 {
            self.edge_facts[target] = fact;
        } else if (fact.is_some() || !self.learned.is_empty())
            && body.phis(target).any(|phi| self.strength == Strength::Full || body.ty(phi) == Type::I1)
        {
            let depth = self.learned.len();
            if let Some((value, constant)) = fact {
                self.learn(body, value, constant);
            }
            body.for_each_phi(target, |body, phi| self.substitute_incoming(body, phi));
            while self.learned.len() > depth {
                self.unlearn();
            }
        }
    }

    fn substitute_incoming(&self, body: &mut Body, phi: Inst) {
        let Some(index) = body.incoming_index(phi, self.block) else { return };
        let value = body.operand(phi, 2 * index);
        let Some(equal) = self.equal[value].filter(|equal| equal.is_const()) else { return };
        // `phi(x, x)` is worth more than `phi(0, x)`, unless a later branch can be threaded over it.
        let is_repeated = || body.incoming_values(phi).take(SHORT_PHI).filter(|&other| other == value).count() > 1;
        let is_carried = value == phi.into() || self.order.is_retreating_edge(self.block, body.block_of(phi));
        let is_flag = equal.as_bool().is_some()
            && value != phi.into()
            && body.incoming_values(phi).take(SHORT_PHI).any(|other| other != value);
        if is_flag || !is_carried && !is_repeated() {
            body.set_operand(phi, 2 * index, equal);
        }
    }

    /// Replaces the operands that are known to equal something simpler.
    #[inline]
    pub(super) fn substitute_operands(&self, body: &mut Body, inst: Inst) {
        if self.learned.is_empty() || body.operands(inst).iter().all(|&operand| self.equal[operand].is_none()) {
            return;
        }
        for index in 0..body.operands(inst).len() {
            if let Some(equal) = self.equal[body.operand(inst, index)]
                && is_live(body, equal)
                && !body
                    .intrinsic(inst)
                    .is_some_and(|called| called.is_lifetime_marker() || called == Intrinsic::FakeUse)
            {
                body.set_operand(inst, index, self.equal[equal].unwrap_or(equal));
            }
        }
    }

    #[inline]
    fn unlearn(&mut self) {
        if let Some((_, value, earlier)) = self.learned.pop() {
            self.equal[value] = earlier;
        }
    }

    /// Notes that a value equals a constant, and what follows from that. It holds for the rest of the current block's
    /// subtree.
    pub(super) fn learn(&mut self, body: &Body, value: Value, constant: Value) {
        let mut pending: SmallVec<(Value, Value), 8> = SmallVec::new();
        let mut first = Some((value, constant));
        for _ in 0..CONDITION_BUDGET {
            let Some((value, equal)) = first.take().or_else(|| pending.pop()) else { break };
            if !value.is_local() || !is_live(body, value) || self.equal[value].is_some_and(Value::is_const) {
                continue;
            }
            self.learned.push((self.block, value, self.equal[value].replace(equal)));
            let (Some(inst), Some(truth)) = (value.as_inst(), equal.as_bool()) else { continue };
            match (body.opcode(inst), body.operands(inst), truth) {
                (Opcode::And, &[a, b], true) | (Opcode::Select, &[a, b, Value::FALSE], true) => {
                    pending.extend([(a, equal), (b, equal)])
                }
                (Opcode::Or, &[a, b], false) | (Opcode::Select, &[a, Value::TRUE, b], false) => {
                    pending.extend([(a, equal), (b, equal)])
                }
                (Opcode::Xor, &[a, Value::TRUE], _) => pending.push((a, Value::bool(!truth))),
                _ if self.strength != Strength::Full => {}
                (Opcode::Trunc, &[wide], _) if body.op(inst).has(ferropt_ir::Flags::NUW) => {
                    pending.push((wide, body.cx().int(body.ty(wide), truth.into())));
                }
                (Opcode::ICmp | Opcode::FCmp, &[a, b], _) => {
                    let op = body.op(inst);
                    first = self.replacement(body, if truth { op.pred() } else { op.pred().inverse() }, a, b);
                }
                _ => {}
            }
        }
    }

    /// Given that `a pred b` holds: the one that may be replaced, and the one to put in its place.
    fn replacement(&self, body: &Body, pred: Pred, a: Value, b: Value) -> Option<(Value, Value)> {
        if pred != Pred::Eq && pred != Pred::Oeq {
            return None;
        }
        let age = |value: Value| match value.as_inst() {
            Some(inst) => (2 + self.order.rpo_index(body.block_of(inst)), body.order_in_block(inst) as usize),
            None => value.as_arg().map_or((0, 0), |index| (1, index)),
        };
        let (younger, older) = if age(a) >= age(b) { (a, b) } else { (b, a) };
        let cx = body.cx();
        let is_interchangeable = match body.ty(older) {
            // Equal pointers may differ in which object they can access.
            ty if ty.is_ptr() => older == Value::NULL && !self.env.is_null_valid(0),
            // Zeros differ in sign, and denormals may compare equal to them.
            ty if ty.is_float() => cx
                .as_ap_float(older)
                .is_some_and(|float| !float.class().intersects(FloatClass::ZERO | FloatClass::SUBNORMAL)),
            // So may their addresses, once those are pointers again.
            _ if older.is_local() && [a, b].iter().any(|&it| body.def(it, Opcode::PtrToInt).is_some()) => false,
            _ => !cx.is_undef_or_poison(older) && cx.as_expr(older).is_none(),
        };
        (is_interchangeable && a != b).then_some((younger, older))
    }
}
