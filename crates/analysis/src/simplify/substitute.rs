//! What a value would simplify to if one of the values that it is computed from were another.

use crate::facts::can_create_poison;
use crate::query::Query;
use ferropt_ir::fold::is_plain;
use ferropt_ir::{ApInt, Attr, Flags, Inst, Intrinsic, Opcode, Value};
use smallvec::SmallVec;

const MAX_DEPTH: u32 = 3;

impl Query<'_> {
    /// What `value` is where `from` equals `to` and neither is poison. With `refine`, the result may be defined where
    /// `value` is not; without, it is exactly `value`.
    pub fn substituted(&self, value: Value, from: Value, to: Value, refine: bool) -> Option<Value> {
        if from.is_const() || to.is_const() && self.cx().as_expr(to).is_none() && !is_plain(self.cx(), to) {
            return None;
        }
        self.at(None).without_choosing_undef().substitute(value, from, to, refine, MAX_DEPTH)
    }

    fn substitute(&self, value: Value, from: Value, to: Value, refine: bool, depth: u32) -> Option<Value> {
        if value == from {
            return Some(to);
        }
        let inst = value.as_inst().filter(|_| depth > 0)?;
        let (op, original) = (self.body.op(inst), self.body.operands(inst));
        let is_lanewise = match op.opcode {
            Opcode::Freeze => return None,
            Opcode::Call => {
                let which =
                    op.intrinsic().filter(|which| which.has_attr(Attr::Speculatable) && which.memory().is_none())?;
                op.ty.is_vector()
                    && !matches!(which, Intrinsic::VectorReverse | Intrinsic::VectorInsert | Intrinsic::VectorExtract)
            }
            opcode if !opcode.is_pure() => return None,
            opcode => !matches!(
                opcode,
                Opcode::BitCast | Opcode::ShuffleVector | Opcode::ExtractElement | Opcode::InsertElement
            ),
        };
        // Vectors are equal only in some lanes.
        if !is_lanewise && self.ty(from).is_vector() {
            return None;
        }
        let replace = |&operand: &Value| self.substitute(operand, from, to, refine, depth - 1).unwrap_or(operand);
        let operands: SmallVec<Value, 4> = original.iter().map(replace).collect();
        if *operands == *original || operands.iter().any(|&operand| self.cx().is_undef_or_poison(operand)) {
            return None;
        }
        let result =
            if refine { self.simplify_within(op, &operands, 1) } else { self.exactly(inst, &operands, from, to) };
        result.filter(|&result| result != value)
    }

    /// The few simplifications that never remove poison.
    fn exactly(&self, inst: Inst, operands: &[Value], from: Value, to: Value) -> Option<Value> {
        use Opcode::*;
        let (cx, op) = (self.cx(), self.body.op(inst));
        if op.opcode == Gep && operands.len() == 2 && cx.is_zero(operands[1]) && self.ty(operands[0]) == op.ty {
            return Some(operands[0]);
        }
        if op.opcode.is_int_binary() {
            let (a, b) = (operands[0], operands[1]);
            let (neutral, absorbing) = match op.opcode {
                Mul => (1, Some(0)),
                And => (-1, Some(0)),
                Or => (0, Some(-1)),
                UDiv | SDiv => (1, None),
                URem | SRem => return None,
                _ => (0, None),
            };
            let neutral = cx.int(op.ty, neutral);
            if b == neutral || a == b && matches!(op.opcode, And | Or) && !op.has(Flags::DISJOINT) {
                return Some(a);
            }
            if a == neutral && op.opcode.is_commutative() {
                return Some(b);
            }
            if a == to && b == to && matches!(op.opcode, Sub | Xor) {
                return Some(cx.zero(op.ty));
            }
            let absorbing = absorbing.map(|value| cx.int(op.ty, value)).filter(|value| operands.contains(value));
            if absorbing.is_some() && self.implies_poison(inst.into(), from) {
                return absorbing;
            }
        }
        let is_defined = match op.intrinsic() {
            Some(Intrinsic::Abs) => self.int(operands[1]).is_some_and(|it: ApInt| !it.is_signed_min()),
            _ => !can_create_poison(cx, op, operands) && !op.flags.intersects(Flags::POISON),
        };
        let has_promises = op.opcode == Call && (!op.attrs().is_empty() || !self.body.metadata(inst).is_empty());
        let is_constant = operands.iter().all(|&operand| operand.is_const() && is_plain(cx, operand));
        (is_defined && is_constant && !has_promises).then(|| crate::fold::simpler(self.env, op, operands))?
    }
}
