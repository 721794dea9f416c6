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

    /// A select of a limit where a checked operation overflows is the saturating operation.
    pub fn select_to_saturation(&mut self, select: Inst) -> Folded {
        let [overflows, limit, result] = self.operands(select);
        let ([pair, one], [same, zero]) =
            (self.parts(overflows, Opcode::ExtractValue)?, self.parts(result, Opcode::ExtractValue)?);
        let intrinsic = self
            .body
            .intrinsic(pair.as_inst()?)
            .filter(|_| pair == same && self.cx.is_one(one) && self.cx.is_zero(zero))?;
        let [left, right] = self.call_of(pair, intrinsic)?;
        // After a signed overflow, the sign of either operand says in which direction.
        let is_signed_limit = |is_sum: bool| {
            let [test, yes, no] = self.parts(limit, Opcode::Select)?;
            let ((pred, operand, bound), yes, no) = (self.comparison(test)?, self.int(yes)?, self.int(no)?);
            let is_below = match (pred, self.int(bound)?.to_i64()?) {
                (Pred::Slt, 0) => true,
                (Pred::Sgt, -1) => false,
                (Pred::Slt, 1) if is_sum || operand == right => true,
                (Pred::Sgt, 0) if is_sum || operand == right => false,
                _ => return None,
            };
            let is_negative =
                if operand == left { is_below } else { (operand == right).then_some(is_below == is_sum)? };
            let (low, high) = if is_negative { (yes, no) } else { (no, yes) };
            (low.is_signed_min() && high.is_signed_max() && low.width() > 2).then_some(())
        };
        let saturating = match intrinsic {
            Intrinsic::UAddWithOverflow if self.cx.is_all_ones(limit) => Intrinsic::UAddSat,
            Intrinsic::USubWithOverflow if self.cx.is_zero(limit) => Intrinsic::USubSat,
            Intrinsic::SAddWithOverflow => is_signed_limit(true).map(|()| Intrinsic::SAddSat)?,
            Intrinsic::SSubWithOverflow => is_signed_limit(false).map(|()| Intrinsic::SSubSat)?,
            _ => return None,
        };
        Some(self.simple_intrinsic(saturating, &[left, right]))
    }

    /// A checked unsigned sum is below an addend exactly if it overflowed.
    pub fn fold_compare_of_sum(&mut self, pred: Pred, left: Value, right: Value) -> Folded {
        let (sum, addend) = match pred {
            Pred::Ult => (left, right),
            Pred::Ugt => (right, left),
            _ => return None,
        };
        let [pair, _] = self.parts(sum, Opcode::ExtractValue).filter(|&[_, index]| self.cx.is_zero(index))?;
        self.call_of::<2>(pair, Intrinsic::UAddWithOverflow)?.contains(&addend).then(|| self.extract_field(pair, 1))
    }
}
