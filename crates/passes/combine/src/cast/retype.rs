//! Computes a whole expression in the type that it is cast to, which removes the cast and those at its leaves.
//!
//! ```text
//! trunc(zext(a) + zext(b))   =>   a + b
//! ```
//!
//! The new expression has the same low bits. After an extension, a mask or two shifts put the high bits right.

use ferropt_ir::{ApInt, Inst, Intrinsic, Opcode, Type, Value};
use smallvec::SmallVec;

use crate::driver::{Combiner, Folded};

const MAX_DEPTH: u32 = 6;
const MAX_PHI_ENTRIES: usize = 8;

impl Combiner<'_> {
    pub(super) fn retype_expression(&mut self, cast: Inst) -> Folded {
        let (op, [source]) = (self.body.op(cast), self.operands(cast));
        let (narrow, wide) = (self.width(source), self.width(cast));
        let root = self.sole(source).filter(|&root| !self.body.opcode(root).is_cast())?;
        // An extension that only a truncation uses goes with that.
        let is_undone = || self.body.single_user(cast).is_some_and(|user| self.body.opcode(user) == Opcode::Trunc);
        let is_better =
            if op.ty.is_vector() { op.opcode == Opcode::Trunc } else { self.may_retype(self.ty(source), op.ty) };
        if !is_better
            || op.opcode != Opcode::Trunc && (narrow == 1 || is_undone())
            || !self.can_retype(root.into(), op.ty, MAX_DEPTH)
        {
            return None;
        }
        let result = self.retype(source, op.ty, op.opcode == Opcode::SExt);
        Some(match op.opcode {
            Opcode::ZExt => self.binary_constant(Opcode::And, result, ApInt::low_bits(wide, narrow)),
            Opcode::SExt if self.query().sign_bits(result) <= wide - narrow => {
                let amount = ApInt::new(wide, (wide - narrow).into());
                let raised = self.binary_constant(Opcode::Shl, result, amount.clone());
                self.binary_constant(Opcode::AShr, raised, amount)
            }
            _ => result,
        })
    }

    /// Whether the low bits of `value`, as many as both types have, can be computed in `ty` for no more instructions.
    fn can_retype(&self, value: Value, ty: Type, depth: u32) -> bool {
        let Some(inst) = value.as_inst() else { return self.is_immediate(value) };
        let (op, operands) = (self.body.op(inst), self.body.operands(inst));
        if matches!(op.opcode, Opcode::Trunc | Opcode::ZExt | Opcode::SExt) {
            return self.ty(operands[0]) == ty || self.one_use(inst);
        }
        if depth == 0 || !self.one_use(inst) {
            return false;
        }
        let (old, new) = (self.width(value), self.cx.scalar_int_width(ty).unwrap_or(0));
        let can = |values: &[Value]| values.iter().all(|&operand| self.can_retype(operand, ty, depth - 1));
        let query = self.query().at(inst);
        let fits_unsigned = |value| query.known_bits(value).leading_zeros() >= old - new;
        let fits_signed = |value| query.sign_bits(value) > old - new;
        let is_small_amount = || query.known_bits(operands[1]).maybe_ones() < new.min(old).into() && old <= 128;
        match op.opcode {
            Opcode::Add | Opcode::Sub | Opcode::Mul | Opcode::And | Opcode::Or | Opcode::Xor => can(operands),
            Opcode::Select => can(&operands[1..]),
            // A phi with one use that is on no cycle through that use.
            Opcode::Phi => {
                let is_forward = |(value, pred)| {
                    !self.dom.is_retreating_edge(pred, self.body.block_of(inst))
                        && self.dom.is_reachable(pred)
                        && can(&[value])
                };
                operands.len() <= 2 * MAX_PHI_ENTRIES && self.body.incoming(inst).all(is_forward)
            }
            Opcode::Shl if new > old => operands[1].is_const() && can(operands) && is_small_amount(),
            _ if new > old => false,
            Opcode::Shl => can(operands) && is_small_amount(),
            Opcode::LShr => can(operands) && is_small_amount() && fits_unsigned(operands[0]),
            Opcode::AShr => can(operands) && is_small_amount() && fits_signed(operands[0]),
            Opcode::UDiv | Opcode::URem => can(operands) && operands.iter().all(|&operand| fits_unsigned(operand)),
            Opcode::Call => match op.intrinsic() {
                Some(Intrinsic::UMin | Intrinsic::UMax) => {
                    can(&operands[1..]) && operands[1..].iter().all(|&arg| fits_unsigned(arg))
                }
                Some(Intrinsic::SMin | Intrinsic::SMax) => {
                    can(&operands[1..]) && operands[1..].iter().all(|&arg| fits_signed(arg))
                }
                _ => false,
            },
            _ => false,
        }
    }

    fn retype(&mut self, value: Value, ty: Type, signed: bool) -> Value {
        let Some(inst) = value.as_inst() else { return self.resize(value, ty, signed) };
        let (op, operands) = (self.body.op(inst), self.body.operands_vec(inst));
        self.before(inst, |this| match op.opcode {
            Opcode::Trunc | Opcode::ZExt | Opcode::SExt => this.resize(operands[0], ty, op.opcode == Opcode::SExt),
            Opcode::Select => {
                let (if_true, if_false) = (this.retype(operands[1], ty, signed), this.retype(operands[2], ty, signed));
                this.select_like(inst, if_true, if_false)
            }
            Opcode::Phi => {
                let incoming: SmallVec<_, MAX_PHI_ENTRIES> = this.body.incoming(inst).collect();
                let entries: SmallVec<_, MAX_PHI_ENTRIES> =
                    incoming.into_iter().map(|(value, pred)| (this.retype(value, ty, signed), pred)).collect();
                this.phi_like(inst, &entries)
            }
            _ => {
                let start = usize::from(op.opcode == Opcode::Call);
                let (left, right) =
                    (this.retype(operands[start], ty, signed), this.retype(operands[start + 1], ty, signed));
                match op.intrinsic() {
                    Some(intrinsic) => this.simple_intrinsic(intrinsic, &[left, right]),
                    None => this.binary(op.opcode, left, right),
                }
            }
        })
    }
}
