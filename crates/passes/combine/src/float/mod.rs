//! The folds of floats that need more than a rule.

mod class;
mod demanded;

use ferropt_ir::float::{ApFloat, FloatClass};
use ferropt_ir::range::Range;
use ferropt_ir::{ApInt, Flags, FloatKind, Inst, Intrinsic, Op, Opcode, Pred, Type, Value};

use crate::driver::{Combiner, Folded};
use crate::visit::first;

impl Combiner<'_> {
    pub fn visit_float_arithmetic(&mut self, inst: Inst) -> Folded {
        let op = self.body.op(inst);
        if op.opcode.is_commutative() && self.is_misordered(self.operands(inst)) {
            self.body.swap_operands(inst, 0, 1);
            return Some(inst.into());
        }
        if let Some([dividend, divisor]) = self.parts(inst.into(), Opcode::FDiv)
            && let Some(inverse) = self.float(divisor).and_then(ApFloat::exact_inverse)
        {
            return Some(self.binary_with(Opcode::FMul, op.flags, dividend, self.cx.float(op.ty, inverse.bits)));
        }
        first!(
            self.rewrite(inst),
            self.fold_exact_arithmetic(inst),
            self.distribute(inst),
            self.fold_shuffled_operands(inst)
        )
    }

    pub fn visit_fcmp(&mut self, inst: Inst) -> Folded {
        let (pred, left, right) = self.comparison(inst.into())?;
        if self.is_misordered([left, right]) {
            return self.swap_comparison(inst);
        }
        first!(
            self.rewrite(inst),
            self.fold_compare_of_integer(pred, left, right),
            self.fold_compare_of_difference(inst, pred, left, right),
            self.fold_compare_of_rounded(inst, pred, left, right),
            self.drop_canonicalize(inst),
            self.distribute(inst),
            self.fold_shuffled_operands(inst),
            self.prefer_canonical_predicate(inst),
        )
    }

    fn float_kind(&self, value: impl Into<Value>) -> Option<FloatKind> {
        self.cx.scalar_type(self.ty(value)).float_kind().filter(|&kind| kind != FloatKind::PpcFp128)
    }

    /// The integer that a float was converted from, and whether it is signed.
    fn converted_integer(&self, value: Value) -> Option<(Value, bool)> {
        self.source(value, Opcode::SiToFp)
            .map(|integer| (integer, true))
            .or_else(|| Some((self.source(value, Opcode::UiToFp)?, false)))
    }

    /// The range of an integer, in a width where sums and products of two do not wrap.
    fn wide_range(&self, integer: Value, signed: bool) -> Range {
        let (range, width) = (self.query().range(integer), 2 * self.width(integer) + 2);
        if signed { range.sext(width) } else { range.zext(width) }
    }

    /// Whether a float format holds every integer of the range exactly.
    fn holds_exactly(kind: FloatKind, range: &Range) -> bool {
        range.smin().significant_bits().max(range.smax().significant_bits()) <= ApFloat::precision(kind) + 1
    }

    /// An integer that was converted without rounding.
    fn exact_integer(&self, value: Value) -> Option<(Value, bool)> {
        let (integer, signed) = self.converted_integer(value)?;
        Self::holds_exactly(self.float_kind(value)?, &self.wide_range(integer, signed)).then_some((integer, signed))
    }

    /// Arithmetic on converted integers that neither rounds nor wraps is done on the integers.
    fn fold_exact_arithmetic(&mut self, inst: Inst) -> Folded {
        let (op, &[left, right]) = (self.body.op(inst), self.body.operands(inst)) else { return None };
        let (a, signed) = self.exact_integer(left)?;
        let b = match self.float(right) {
            Some(constant) => constant
                .to_int(self.width(a), signed)
                .filter(|(_, clamped)| !clamped && constant.is_integer() && !constant.is_zero())
                .map(|(number, _)| self.constant(a, number))?,
            None => {
                self.exact_integer(right)
                    .filter(|&(b, is_signed)| {
                        self.ty(b) == self.ty(a) && (is_signed == signed || self.query().is_non_negative(b))
                    })?
                    .0
            }
        };
        let (x, y) = (self.wide_range(a, signed), self.wide_range(b, signed));
        // A product of zero and a negative number is -0.0.
        let has_no_negative_zero =
            x.is_all_non_negative() && y.is_all_non_negative() || !x.contains_zero() && !y.contains_zero();
        let (opcode, result) = match op.opcode {
            Opcode::FAdd => (Opcode::Add, x.add(&y)),
            Opcode::FSub => (Opcode::Sub, x.sub(&y)),
            Opcode::FMul if has_no_negative_zero => (Opcode::Mul, x.mul(&y)),
            _ => return None,
        };
        let fits = |signed| {
            let (all, width) = (Range::full(self.width(a)), result.width());
            if signed { all.sext(width) } else { all.zext(width) }.contains_range(&result)
        };
        let signed = [signed, !signed].into_iter().find(|&signed| fits(signed))?;
        let integer = self.binary(opcode, a, b);
        Some(self.cast(if signed { Opcode::SiToFp } else { Opcode::UiToFp }, integer, op.ty))
    }

    /// A comparison of a converted integer with a constant is one of integers.
    fn fold_compare_of_integer(&mut self, pred: Pred, left: Value, right: Value) -> Folded {
        let ((integer, signed), bound) =
            (self.converted_integer(left)?, self.float(right).filter(|bound| !bound.is_nan())?);
        let (kind, width) = (self.float_kind(left)?, Some(self.width(integer)).filter(|&width| width <= 128)?);
        // Conversion is monotone, so the integers below, at and above the bound form three runs. They are searched by rank.
        let lowest = if signed { ApInt::signed_min(width) } else { ApInt::zero(width) };
        let at = |rank: u128| lowest.add(&ApInt::from_u128(width, rank));
        let order = |rank| ApFloat::from_int(kind, &at(rank), signed).and_then(|(value, _)| value.compare(bound));
        let last = u128::MAX >> (128 - width);
        let first_not_below = |wanted: std::cmp::Ordering| {
            let (mut low, mut high) = (0, Some(last).filter(|&last| order(last) >= Some(wanted))?);
            while low < high {
                let middle = low + (high - low) / 2;
                if order(middle) >= Some(wanted) { high = middle } else { low = middle + 1 }
            }
            Some(low)
        };
        let from = |rank: Option<u128>| rank.map_or(Range::empty(width), |rank| Range::inclusive(at(rank), at(last)));
        let (not_less, greater) =
            (from(first_not_below(std::cmp::Ordering::Equal)), from(first_not_below(std::cmp::Ordering::Greater)));
        let equal = not_less.exact_intersect(&greater.inverse())?;
        let region = match pred as u8 & 7 {
            0 => Range::empty(width),
            1 => equal,
            2 => greater,
            3 => not_less,
            4 => not_less.inverse(),
            5 => greater.inverse(),
            6 => equal.inverse(),
            _ => Range::full(width),
        };
        (region.is_empty() || region.is_full() || region.to_comparison().2.is_zero())
            .then(|| self.test_region(integer, &region))
    }

    /// `x - y pred 0` is `x pred y`, unless both can be the same infinity or the difference can be flushed.
    fn fold_compare_of_difference(&mut self, inst: Inst, pred: Pred, left: Value, right: Value) -> Folded {
        let [x, y] = self.parts(left, Opcode::FSub).filter(|_| self.cx.is_zero(right) && self.one_use(left))?;
        let query = self.query();
        let is_finite = |value| !query.float_classes(value).intersects(FloatClass::INF);
        let is_safe = matches!(pred, Pred::Ogt | Pred::Olt | Pred::One | Pred::Ueq | Pred::FUge | Pred::FUle)
            || self.has_flags(left, Flags::NINF)
            || self.has_flags(left, Flags::NNAN)
            || is_finite(x)
            || is_finite(y);
        (is_safe && !query.may_flush_subnormals()).then(|| self.make(Op::compare(pred, self.ty(inst)), &[x, y]))
    }

    /// `value` in the narrower type `ty`, if it is an extension from there or below, or a constant that fits.
    fn narrower(&self, value: Value, ty: Type) -> Option<Value> {
        let kind = self.cx.scalar_type(ty).float_kind()?;
        if let Some(constant) = self.float(value) {
            return constant
                .convert(kind)
                .filter(|(_, rounded)| !rounded)
                .map(|(constant, _)| self.cx.float(ty, constant.bits));
        }
        let source = self.source(value, Opcode::FpExt)?;
        (self.ty(source) == ty || self.float_kind(source)?.bits() < kind.bits()).then_some(source)
    }

    pub fn fold_float_cast(&mut self, inst: Inst, source: Value) -> Folded {
        let op = self.body.op(inst);
        if let Some((integer, signed)) = self.exact_integer(source) {
            return Some(match op.opcode {
                Opcode::FpToSi | Opcode::FpToUi => self.resize(integer, op.ty, signed),
                _ => self.cast(if signed { Opcode::SiToFp } else { Opcode::UiToFp }, integer, op.ty),
            });
        }
        if op.opcode != Opcode::FpTrunc {
            return None;
        }
        let (narrow, wide) = (self.float_kind(inst)?, self.float_kind(source)?);
        if let Some(inner) = self.source(source, Opcode::FpExt) {
            let from = self.float_kind(inner).filter(|from| from.bits() != narrow.bits())?;
            return Some(self.cast(
                if from.bits() < narrow.bits() { Opcode::FpExt } else { Opcode::FpTrunc },
                inner,
                op.ty,
            ));
        }
        // Rounding twice is rounding once if the first keeps more than twice the digits, and nothing underflows early.
        let def = self.sole(source)?;
        let (inner, operands) = (self.body.op(def), self.body.operands(def));
        let is_basic = inner.opcode.is_binary() || inner.intrinsic() == Some(Intrinsic::Sqrt);
        if !is_basic
            || ApFloat::precision(wide) < 2 * ApFloat::precision(narrow) + 2
            || ApFloat::max_exponent(wide) <= ApFloat::max_exponent(narrow)
        {
            return None;
        }
        let (first, last) = (
            self.narrower(operands[usize::from(inner.opcode == Opcode::Call)], op.ty)?,
            self.narrower(operands[1], op.ty)?,
        );
        let flags = inner.flags - (Flags::NINF - op.flags);
        let first = self.cast(Opcode::FpExt, first, op.ty);
        if inner.opcode == Opcode::Call {
            return Some(self.intrinsic(Intrinsic::Sqrt, &[op.ty], flags, &[first]));
        }
        let last = self.cast(Opcode::FpExt, last, op.ty);
        Some(self.binary_with(inner.opcode, flags, first, last))
    }

    pub fn fold_float_intrinsic(&mut self, call: Inst, intrinsic: Intrinsic) -> Folded {
        let first = self.body.arg(call, 0);
        match intrinsic {
            Intrinsic::IsFpClass => self.fold_class_call(call),
            Intrinsic::CopySign => {
                let sign = self.query().float_classes(self.body.arg(call, 1));
                let is_negative = FloatClass::NEGATIVE.contains(sign);
                let magnitude = (is_negative || FloatClass::POSITIVE.contains(sign))
                    .then(|| self.simple_intrinsic(Intrinsic::Fabs, &[first]))?;
                Some(if is_negative {
                    self.make(Op::new(Opcode::FNeg, self.ty(call)), &[magnitude])
                } else {
                    magnitude
                })
            }
            _ => None,
        }
    }

    /// A comparison takes a value as its canonical form.
    fn drop_canonicalize(&mut self, compare: Inst) -> Folded {
        (0..2).find_map(|index| {
            let [inner] = self.call_of(self.body.operand(compare, index), Intrinsic::Canonicalize)?;
            (!self.query().may_flush_subnormals()).then(|| self.replace_operand(compare, index, inner))?
        })
    }

    /// An order of a truncated float and a constant is one of the original and the last value that rounds that way.
    fn fold_compare_of_rounded(&mut self, inst: Inst, pred: Pred, left: Value, right: Value) -> Folded {
        let (wide, bound) = (self.source(left, Opcode::FpTrunc).filter(|_| self.one_use(left))?, self.float(right)?);
        let kind = self.float_kind(wide).filter(|kind| kind.bits() != 80 && !self.query().may_flush_subnormals())?;
        let (exact, _) = bound.convert(kind).filter(|_| bound.class().intersects(FloatClass::NORMAL))?;
        // `>` and `<=` turn on the greatest value that rounds to the bound, `<` and `>=` on the least.
        let is_greatest = match pred as u8 & 7 {
            2 | 5 => true,
            3 | 4 => false,
            _ => return None,
        };
        let at = |steps: u128| {
            ApFloat::new(kind, if is_greatest == bound.is_negative() { exact.bits - steps } else { exact.bits + steps })
        };
        let extra_bits = ApFloat::precision(kind).checked_sub(ApFloat::precision(bound.kind))?;
        let rounds_to_bound = |steps| at(steps).convert(bound.kind).is_some_and(|(rounded, _)| rounded == bound);
        let steps = (0..extra_bits)
            .rev()
            .fold(0, |steps, bit| if rounds_to_bound(steps | 1 << bit) { steps | 1 << bit } else { steps });
        Some(self.make(Op::compare(pred, self.ty(inst)), &[wide, self.cx.float(self.ty(wide), at(steps).bits)]))
    }
}
