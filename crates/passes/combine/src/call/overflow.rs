//! The intrinsics that return a result and whether it overflowed.

use ferropt_analysis::query::checked_operation;
use ferropt_ir::range::Range;
use ferropt_ir::{ApInt, Flags, Inst, Intrinsic, Op, Opcode, Pred, Type, Value};

use crate::driver::{Combiner, Folded};

/// The `x` for which `x op constant` does not overflow.
fn safe_region(opcode: Opcode, signed: bool, constant: &ApInt) -> Range {
    let width = constant.width();
    let (min, max) = if signed {
        (ApInt::signed_min(width), ApInt::signed_max(width))
    } else {
        (ApInt::zero(width), ApInt::all_ones(width))
    };
    let is_negative = signed && constant.is_negative();
    match opcode {
        _ if constant.is_zero() => Range::full(width),
        Opcode::Add if is_negative => Range::inclusive(min.sub(constant), max),
        Opcode::Add => Range::inclusive(min, max.sub(constant)),
        Opcode::Sub if is_negative => Range::inclusive(min, max.add(constant)),
        Opcode::Sub => Range::inclusive(min.add(constant), max),
        _ if !signed => Range::inclusive(min, max.udiv(constant)),
        _ if constant.is_all_ones() => Range::inclusive(max.neg(), max),
        _ if is_negative => Range::inclusive(max.sdiv(constant), min.sdiv(constant)),
        _ => Range::inclusive(min.sdiv(constant), max.sdiv(constant)),
    }
}

impl Combiner<'_> {
    fn overflow_pair(&mut self, call: Inst, result: Value, overflows: bool) -> Folded {
        let ty = self.ty(call);
        let flag = self.cx.bool_of(self.cx.fields(ty)[1], overflows);
        let pair = self.cx.aggregate(ty, &[self.cx.poison(self.ty(result)), flag]);
        Some(self.make(Op::new(Opcode::InsertValue, ty), &[pair, result, self.cx.zero(Type::I32)]))
    }

    pub(super) fn visit_overflow(&mut self, call: Inst, intrinsic: Intrinsic) -> Folded {
        let ((opcode, signed), [left, right]) = (checked_operation(intrinsic)?, self.call_of(call.into(), intrinsic)?);
        let (no_wrap, flag) =
            (self.query().never_wraps(opcode, left, right), if signed { Flags::NSW } else { Flags::NUW });
        if if signed {
            no_wrap.signed
        } else {
            no_wrap.unsigned || opcode == Opcode::Sub && self.is_known(Pred::Uge, left, right)
        } {
            let result = self.binary_with(opcode, flag, left, right);
            return self.overflow_pair(call, result, false);
        }
        let constant = self.int(right)?;
        if safe_region(opcode, signed, &constant).is_disjoint(&self.query().range(left)) {
            let result = self.binary(opcode, left, right);
            return self.overflow_pair(call, result, true);
        }
        if intrinsic == Intrinsic::SSubWithOverflow && !constant.is_signed_min() {
            return Some(
                self.simple_intrinsic(Intrinsic::SAddWithOverflow, &[left, self.constant(left, constant.neg())]),
            );
        }
        let (inner, first) =
            self.with_constant(left, Opcode::Add).filter(|_| opcode == Opcode::Add && self.has_flags(left, flag))?;
        let (sum, wraps) = if signed { first.sadd_overflow(&constant) } else { first.uadd_overflow(&constant) };
        (!wraps).then(|| self.simple_intrinsic(intrinsic, &[inner, self.constant(inner, sum)]))
    }

    /// One of the two results, where the other is not needed.
    pub fn fold_overflow_part(&mut self, call: Inst, path: &[Value]) -> Folded {
        let intrinsic = self.body.intrinsic(call)?;
        let ((opcode, signed), [left, right]) = (checked_operation(intrinsic)?, self.call_of(call.into(), intrinsic)?);
        let constant = self.int(right);
        if self.cx.is_zero(path[0]) {
            let is_cheap = opcode == Opcode::Mul
                && constant.is_some_and(|factor| factor.is_power_of_two() || factor.is_all_ones());
            return (is_cheap || self.one_use(call)).then(|| self.binary(opcode, left, right));
        }
        match constant {
            _ if !self.one_use(call) => None,
            Some(constant) => Some(self.test_region(left, &safe_region(opcode, signed, &constant).inverse())),
            None if intrinsic == Intrinsic::USubWithOverflow => Some(self.compare(Pred::Ult, left, right)),
            None => (intrinsic == Intrinsic::SMulWithOverflow && self.width(left) == 1)
                .then(|| self.binary(Opcode::And, left, right)),
        }
    }
}
