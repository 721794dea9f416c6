//! Integer comparisons.

use super::TOP;
use crate::facts::Outcomes;
use crate::query::{Query, min_max_pred, oriented};
use ferropt_ir::range::Range;
use ferropt_ir::{ApInt, Flags, Op, Opcode::*, Pred, Value};

impl Query<'_> {
    pub(super) fn simplify_icmp(&self, op: Op, a: Value, b: Value, depth: u32) -> Option<Value> {
        let cx = self.cx();
        let (pred, a, b) = if a.is_const() && !b.is_const() { (op.pred().swapped(), b, a) } else { (op.pred(), a, b) };
        let constant = |result: bool| cx.bool_of(op.ty, result);
        if cx.is_poison(b) || pred.is_equality() && self.is_undef(b) {
            return Some(if cx.is_poison(b) { cx.poison(op.ty) } else { cx.undef(op.ty) });
        }
        if a == b || self.is_undef(b) {
            return Outcomes::of(Pred::Eq).decide(pred).map(constant);
        }
        if let Some(result) = self.compare_booleans(op, pred, a, b) {
            return Some(result);
        }
        if depth == 0 {
            return Range::full(self.int(b)?.width()).compare(pred, &Range::single(self.int(b)?)).map(constant);
        }
        let decided = match cx.scalar_type(self.ty(a)).is_ptr() {
            true => self.compare_pointers(pred, a, b),
            false if b.is_const() => self.compare_with_constant(pred, a, b),
            false => self.compare_variables(pred, a, b),
        };
        decided
            .or_else(|| (depth == TOP).then(|| self.decided_compare(pred, a, b))?)
            .map(constant)
            .or_else(|| self.compare_operands(pred, a, b, depth - 1))
            .or_else(|| self.compare_operands(pred.swapped(), b, a, depth - 1))
            .or_else(|| self.by_cases(Op::compare(pred, op.ty), a, b, depth - 1))
    }

    /// A comparison of a boolean, perhaps extended, that is that boolean.
    fn compare_booleans(&self, op: Op, pred: Pred, a: Value, b: Value) -> Option<Value> {
        let extended =
            [(ZExt, 1), (SExt, -1)].into_iter().find_map(|(opcode, value)| Some((self.unary(a, opcode)?, value)));
        let (condition, if_true) = Some(extended.unwrap_or((a, 1))).filter(|it| self.ty(it.0) == op.ty)?;
        let Some(bound) = self.int(b) else {
            // Unsigned, `a <= b` says that `a` implies `b`; signed, the reverse.
            let (premise, conclusion) = match pred {
                Pred::Ule | Pred::Sge => (a, b),
                Pred::Uge | Pred::Sle => (b, a),
                _ => return None,
            };
            return (condition == a && self.implied(premise, true, conclusion) == Some(true))
                .then(|| self.cx().bool_of(op.ty, true));
        };
        match [0, if_true].map(|value| ApInt::from_i64(bound.width(), value).compare(pred, &bound)) {
            [false, true] => Some(condition),
            [true, false] => self.not_of(condition),
            [always, _] => Some(self.cx().bool_of(op.ty, always)),
        }
    }

    fn compare_with_constant(&self, pred: Pred, a: Value, b: Value) -> Option<bool> {
        let bound = crate::facts::range_of_constant(self.cx(), b)?;
        let bits = self.known_bits(a);
        let range = self.range_with_bits(a, bits).unwrap_or_else(|| Range::full(bound.width()));
        if let Some(result) = range.compare(pred, &bound) {
            return Some(result);
        }
        let value = bound.as_single()?;
        // The comparison may turn on one value, which `a` may be known not to be.
        let differs = || {
            let wanted = value.low_u128();
            bits.zeros & wanted | bits.ones & !wanted != 0
                || value.is_zero() && self.non_zero(a, 0)
                || self.cannot_be(a, value)
        };
        match pred {
            Pred::Eq | Pred::Ne => differs().then_some(pred == Pred::Ne),
            _ if value.is_zero() => range.difference(&bound).compare(pred, &bound).filter(|_| differs()),
            _ => None,
        }
    }

    /// Values that a product or a power of two cannot take.
    fn cannot_be(&self, a: Value, value: &ApInt) -> bool {
        if let Some((_, factor)) = self.binary_by_constant(a, Mul).filter(|product| !product.1.is_zero()) {
            return self.has_flags(a, Flags::NUW) && !value.urem(&factor).is_zero()
                || self.has_flags(a, Flags::NSW) && !value.srem(&factor).is_zero();
        }
        value.count_ones() > 1 && self.binary(a, Shl).is_some() && self.is_power_of_two(a, true)
    }

    fn compare_variables(&self, pred: Pred, a: Value, b: Value) -> Option<bool> {
        let structural = match pred.is_equality() {
            true => self.differ_by_construction(a, b, 0).then_some(pred == Pred::Ne),
            false => None,
        };
        structural.or_else(|| self.order_decides(pred, a, b)).or_else(|| {
            let by_ranges = self.narrow_range(b, 1).and_then(|right| self.narrow_range(a, 1)?.compare(pred, &right));
            by_ranges.or_else(|| (pred.is_equality() && self.differ_in_a_bit(a, b)).then_some(pred == Pred::Ne))
        })
    }

    fn differ_in_a_bit(&self, a: Value, b: Value) -> bool {
        let right = self.known_bits_from(b, 3);
        !right.is_unknown() && self.known_bits_from(a, 3).xor(right).ones != 0
    }

    /// Restates the comparison in terms of the operands of `a`.
    fn compare_operands(&self, pred: Pred, a: Value, b: Value, depth: u32) -> Option<Value> {
        let (cx, (op, operands)) = (self.cx(), self.def(a)?);
        let compare = |pred, x, y| self.compare_within(pred, x, y, depth);
        let no_wrap = match pred {
            Pred::Eq | Pred::Ne => Flags::empty(),
            _ if pred.is_signed() => Flags::NSW,
            _ => Flags::NUW,
        };
        let same_cast = || self.unary(b, op.opcode).filter(|&y| self.ty(y) == self.ty(operands[0]));
        match op.opcode {
            PtrToInt | PtrToAddr if cx.int_ptr_type(self.ty(operands[0])) == op.ty => compare(
                pred,
                operands[0],
                same_cast().or_else(|| self.is_zero(b).then(|| cx.zero(self.ty(operands[0]))))?,
            ),
            ZExt if self.unary(b, SExt) == Some(operands[0]) => {
                let outcomes = Outcomes::of(Pred::Ule) & Outcomes::of(Pred::Sge);
                outcomes.decide(pred).map(|result| cx.bool_of(cx.with_scalar_type(op.ty, ferropt_ir::Type::I1), result))
            }
            ZExt => compare(pred.to_unsigned(), operands[0], same_cast()?),
            SExt => compare(pred, operands[0], same_cast()?),
            Add if op.has(no_wrap) && !b.is_const() => {
                let rest = |shared| {
                    if b == shared {
                        Some(cx.zero(op.ty))
                    } else {
                        self.other_operand(b, Add, shared).filter(|_| self.has_flags(b, no_wrap))
                    }
                };
                (0..2).find_map(|index| compare(pred, operands[1 - index], rest(operands[index])?))
            }
            Sub if op.has(no_wrap) && operands[0] == b => compare(pred, cx.zero(op.ty), operands[1]),
            Shl | LShr | AShr | UDiv | SDiv => {
                let (y, _) = self.binary(b, op.opcode).filter(|other| other.1 == operands[1])?;
                let flags = op.flags & self.def(b)?.0.flags;
                let keeps_order = match op.opcode {
                    Shl => flags.contains(Flags::NSW) || flags.contains(Flags::NUW) && !pred.is_signed(),
                    LShr | UDiv => flags.contains(Flags::EXACT) && !pred.is_signed(),
                    AShr => flags.contains(Flags::EXACT),
                    _ => flags.contains(Flags::EXACT) && pred.is_equality(),
                };
                keeps_order.then(|| compare(pred, operands[0], y))?
            }
            Select | Call => self.compare_extremum(pred, a, b, depth),
            _ => None,
        }
    }

    /// `max(b, y) == b` is `b >= y`, which the `select` of the maximum may test already.
    fn compare_extremum(&self, pred: Pred, a: Value, b: Value, depth: u32) -> Option<Value> {
        let (which, x, y) = self.min_max(a)?;
        let other = (x == b).then_some(y).or((y == b).then_some(x))?;
        let picks_b = min_max_pred(which);
        let is_b = (Outcomes::of(picks_b) & Outcomes::of(pred)) == Outcomes::of(Pred::Eq);
        let is_not_b = (Outcomes::of(picks_b) & Outcomes::of(pred.inverse())) == Outcomes::of(Pred::Eq);
        let wanted = is_b.then_some(picks_b).or(is_not_b.then_some(picks_b.inverse()))?;
        let tested = self
            .select(a)
            .map(|select| select.0)
            .filter(|&it| self.icmp(it).and_then(|it| oriented(it, b)) == Some((wanted, other)));
        tested.or_else(|| self.compare_within(wanted, b, other, depth))
    }
}
