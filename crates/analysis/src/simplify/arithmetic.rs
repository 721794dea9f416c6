//! Integer addition, multiplication, division and shifts.

use super::TOP;
use crate::facts::KnownBits;
use crate::query::{Query, both_orders};
use ferropt_ir::fold::lanes;
use ferropt_ir::{Flags, Op, Opcode, Opcode::*, Pred, Value};

impl Query<'_> {
    fn is_boolean(&self, op: Op) -> bool {
        self.cx().scalar_int_width(op.ty) == Some(1)
    }

    /// Whether `a` is `-b`; with `Flags::NSW`, without overflow.
    fn are_negations(&self, a: Value, b: Value, flags: Flags) -> bool {
        both_orders((a, b)).into_iter().any(|(a, b)| {
            self.binary_with(a, Sub, flags)
                .is_some_and(|(x, y)| y == b && self.is_zero(x) || self.binary_with(b, Sub, flags) == Some((y, x)))
        })
    }

    pub(super) fn simplify_add(&self, op: Op, a: Value, b: Value) -> Option<Value> {
        let cx = self.cx();
        if b.is_const() {
            if self.is_undef(b) || op.has(Flags::NUW) && self.is_all_ones(b) {
                return Some(b);
            }
            if self.is_zero(b) {
                return Some(a);
            }
            // Flipping the sign bit twice.
            if let Some(x) = self.other_operand(a, Xor, b).filter(|_| self.int(b).is_some_and(|it| it.is_signed_min()))
            {
                return Some(x);
            }
        }
        if self.are_negations(a, b, Flags::empty()) {
            return Some(cx.zero(op.ty));
        }
        for (x, y) in both_orders((a, b)) {
            if let Some((minuend, _)) = self.binary(x, Sub).filter(|difference| difference.1 == y) {
                return Some(minuend);
            }
            if self.not_of(x) == Some(y) {
                return Some(cx.all_ones(op.ty));
            }
        }
        self.is_boolean(op).then(|| self.simplify_xor(op, a, b))?
    }

    pub(super) fn simplify_sub(&self, op: Op, a: Value, b: Value, depth: u32) -> Option<Value> {
        let cx = self.cx();
        if self.is_undef(a) || self.is_undef(b) {
            return Some(cx.undef(op.ty));
        }
        if self.is_zero(b) {
            return Some(a);
        }
        if a == b || op.has(Flags::NUW) && self.is_zero(a) {
            return Some(cx.zero(op.ty));
        }
        if self.is_zero(a) && depth == TOP {
            // Zero and the signed minimum are their own negations.
            let bits = self.known_bits(b);
            if bits.trailing_zeros() >= bits.width - 1 {
                return Some(if op.has(Flags::NSW) { cx.zero(op.ty) } else { b });
            }
        }
        if let Some(x) = self.other_operand(a, Add, b).or_else(|| Some(self.binary(b, Sub).filter(|it| it.0 == a)?.1)) {
            return Some(x);
        }
        if let Some(x) =
            self.other_operand(b, Xor, a).filter(|_| op.has(Flags::NUW) && self.int(a).is_some_and(|it| it.is_mask()))
        {
            return Some(x);
        }
        if let Some(distance) = self.pointer_distance(op, a, b) {
            return Some(distance);
        }
        if self.is_boolean(op) {
            return self.simplify_xor(op, a, b);
        }
        let depth = depth.checked_sub(1)?;
        let (sub, add) = (|x, y| self.binary_within(Sub, x, y, depth), |x, y| self.binary_within(Add, x, y, depth));
        let terms = |sum| self.binary(sum, Add).into_iter().flat_map(both_orders);
        terms(a)
            .find_map(|(x, y)| add(x, sub(y, b)?))
            .or_else(|| terms(b).find_map(|(x, y)| sub(sub(a, x)?, y)))
            .or_else(|| self.binary(b, Sub).and_then(|(x, y)| add(sub(a, x)?, y)))
            .or_else(|| {
                let (x, y) = (self.unary(a, Trunc)?, self.unary(b, Trunc)?);
                let wide = (self.ty(x) == self.ty(y)).then(|| sub(x, y))??;
                self.simplify_within(Op::new(Trunc, op.ty), &[wide], depth)
            })
    }

    pub(super) fn simplify_mul(&self, op: Op, a: Value, b: Value, depth: u32) -> Option<Value> {
        // In one bit, the only product that is not zero overflows.
        if self.is_undef(b) || self.is_zero(b) || self.is_boolean(op) && op.has(Flags::NSW) {
            return Some(self.cx().zero(op.ty));
        }
        if self.is_one(b) {
            return Some(a);
        }
        let undone = both_orders((a, b)).into_iter().find_map(|(quotient, divisor)| {
            let division =
                [UDiv, SDiv].into_iter().find_map(|opcode| self.binary_with(quotient, opcode, Flags::EXACT))?;
            (division.1 == divisor).then_some(division.0)
        });
        undone.or_else(|| self.is_boolean(op).then(|| self.binary_within(And, a, b, depth))?)
    }

    pub(super) fn simplify_division(&self, op: Op, a: Value, b: Value, depth: u32) -> Option<Value> {
        let cx = self.cx();
        let (signed, is_quotient) = (matches!(op.opcode, SDiv | SRem), matches!(op.opcode, UDiv | SDiv));
        let either = |quotient: Value, remainder: Value| Some(if is_quotient { quotient } else { remainder });
        let (zero, no_wrap) = (cx.zero(op.ty), if signed { Flags::NSW } else { Flags::NUW });
        let is_invalid = |divisor| self.is_undef(divisor) || self.is_zero(divisor);
        if is_invalid(b) || cx.const_operands(b).iter().any(|&lane| cx.as_expr(b).is_none() && is_invalid(lane)) {
            return Some(cx.poison(op.ty));
        }
        if self.is_undef(a) || self.is_zero(a) {
            return Some(zero);
        }
        if a == b {
            return either(cx.int(op.ty, 1), zero);
        }
        if self.is_one(b) || self.is_boolean(op) {
            return either(a, zero);
        }
        if let Some(factor) = self.other_operand(a, Mul, b) {
            let division = if signed { SDiv } else { UDiv };
            if self.has_flags(a, no_wrap) || self.binary(factor, division).is_some_and(|it| it.1 == b) {
                return either(factor, zero);
            }
        }
        if self.binary(a, if signed { SRem } else { URem }).is_some_and(|it| it.1 == b) {
            return either(zero, a);
        }
        if signed && self.are_negations(a, b, if is_quotient { Flags::NSW } else { Flags::empty() }) {
            return either(cx.all_ones(op.ty), zero);
        }
        if !is_quotient && self.is_multiple(a, b, signed) {
            return Some(zero);
        }
        if depth < TOP {
            return None;
        }
        let divisor = self.known_bits(b);
        if divisor.leading_zeros() >= divisor.width - 1 {
            return if divisor.is_zero() { Some(cx.poison(op.ty)) } else { either(a, zero) };
        }
        if op.has(Flags::EXACT) && self.known_bits(a).max_trailing_zeros() < divisor.trailing_zeros() {
            return Some(cx.poison(op.ty));
        }
        let is_smaller = match signed {
            true => self.range(a).abs(false).compare(Pred::Ult, &self.range(b).abs(false)) == Some(true),
            false => self.is_known(Pred::Ult, a, b) == Some(true),
        };
        if is_smaller { either(zero, a) } else { None }
    }

    fn is_multiple(&self, a: Value, b: Value, signed: bool) -> bool {
        let no_wrap = if signed { Flags::NSW } else { Flags::NUW };
        let divides = |(factor, divisor): (ferropt_ir::ApInt, _)| {
            if signed { factor.srem(&divisor) } else { factor.urem(&divisor) }.is_zero()
        };
        let is_minus_one = || self.is_all_ones(b) || self.unary(b, SExt).is_some_and(|source| self.width(source) == 1);
        signed && is_minus_one()
            || self.binary_with(a, Shl, no_wrap).is_some_and(|shift| shift.0 == b)
            || self
                .binary_with(a, Mul, no_wrap)
                .and_then(|product| self.int(product.1).zip(self.int(b)))
                .is_some_and(divides)
    }

    pub(super) fn simplify_shift(&self, op: Op, a: Value, b: Value, depth: u32) -> Option<Value> {
        let (cx, width) = (self.cx(), self.width(a));
        let is_too_far =
            |amount| self.is_undef(amount) || self.int(amount).is_some_and(|it| it.limited(width) == width);
        if is_too_far(b) || op.ty.is_vector() && lanes(cx, b).is_some_and(|lanes| lanes.into_iter().all(is_too_far)) {
            return Some(cx.poison(op.ty));
        }
        if self.is_zero(a) {
            return Some(cx.zero(op.ty));
        }
        if self.is_zero(b) || width == 1 || self.unary(b, SExt).is_some_and(|source| self.width(source) == 1) {
            return Some(a);
        }
        if self.is_undef(a) {
            return Some(if op.flags.is_empty() { cx.zero(op.ty) } else { a });
        }
        if op.opcode != Shl && a == b {
            return Some(cx.zero(op.ty));
        }
        if let Some(result) = self.undo_shift(op, a, b) {
            return Some(result);
        }
        if depth < TOP || width > KnownBits::MAX_WIDTH {
            return None;
        }
        let amount = self.known_bits(b);
        if amount.ones >= width.into() {
            return Some(cx.poison(op.ty));
        }
        if amount.trailing_zeros() >= width.next_power_of_two().ilog2() {
            return Some(a);
        }
        match op.opcode {
            AShr if self.sign_bits(a) == width => Some(if self.is_all_ones(a) { cx.all_ones(op.ty) } else { a }),
            LShr | AShr if op.has(Flags::EXACT) && !b.is_const() && self.known_bits(a).ones & 1 != 0 => Some(a),
            Shl if op.has(Flags::NUW) && self.int(a).is_some_and(|it| it.is_negative()) => Some(a),
            Shl if op.has(Flags::NUW | Flags::NSW) && amount.as_constant() == Some((width - 1).into()) => {
                Some(cx.zero(op.ty))
            }
            _ => None,
        }
    }

    /// A shift of the opposite shift, by the same amount, that lost no bits.
    fn undo_shift(&self, op: Op, a: Value, amount: Value) -> Option<Value> {
        let shifted = |value, opcode: Opcode, flags| {
            self.binary_with(value, opcode, flags).filter(|it| it.1 == amount).map(|it| it.0)
        };
        match op.opcode {
            Shl => shifted(a, LShr, Flags::EXACT).or_else(|| shifted(a, AShr, Flags::EXACT)),
            AShr => shifted(a, Shl, Flags::NSW).or_else(|| {
                shifted(a, Shl, Flags::empty()).filter(|&x| self.is_all_ones(x)).map(|_| self.cx().all_ones(op.ty))
            }),
            _ => shifted(a, Shl, Flags::NUW).or_else(|| {
                // The high half of two that were packed together.
                let (x, low) = both_orders(self.binary(a, Or)?)
                    .into_iter()
                    .find_map(|(high, low)| Some((shifted(high, Shl, Flags::NUW)?, low)))?;
                let bits = self.known_bits(low);
                (bits.width - bits.leading_zeros() <= self.int(amount)?.limited(bits.width)).then_some(x)
            }),
        }
    }
}
