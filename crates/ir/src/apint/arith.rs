//! Wrapping, overflow-reporting and saturating arithmetic.

use super::ApInt;

macro_rules! binary {
    ($($(#[$doc:meta])* $name:ident($inline:ident, $from_inline:ident, $wide:ident, $from_wide:ident) = $small:expr, $big:expr;)*) => {
        impl ApInt {$(
            $(#[$doc])*
            #[inline]
            pub fn $name(&self, other: &Self) -> Self {
                #[cold]
                fn wide(a: &ApInt, b: &ApInt) -> ApInt {
                    ApInt::$from_wide(a.width(), $big(a.$wide(), b.$wide()))
                }
                debug_assert_eq!(self.width(), other.width());
                match (self.$inline(), other.$inline()) {
                    (Some(a), Some(b)) => Self::$from_inline(self.width(), $small(a, b)),
                    _ => wide(self, other),
                }
            }
        )*}
    };
}

binary! {
    add(inline, from_u128, to_biguint, from_biguint) = u128::wrapping_add, std::ops::Add::add;
    sub(inline, from_u128, to_bigint, from_bigint) = u128::wrapping_sub, std::ops::Sub::sub;
    mul(inline, from_u128, to_biguint, from_biguint) = u128::wrapping_mul, std::ops::Mul::mul;
    and(inline, from_u128, to_biguint, from_biguint) = std::ops::BitAnd::bitand, std::ops::BitAnd::bitand;
    or(inline, from_u128, to_biguint, from_biguint) = std::ops::BitOr::bitor, std::ops::BitOr::bitor;
    xor(inline, from_u128, to_biguint, from_biguint) = std::ops::BitXor::bitxor, std::ops::BitXor::bitxor;
    /// Panics if `other` is zero.
    udiv(inline, from_u128, to_biguint, from_biguint) = u128::wrapping_div, std::ops::Div::div;
    /// Panics if `other` is zero.
    urem(inline, from_u128, to_biguint, from_biguint) = u128::wrapping_rem, std::ops::Rem::rem;
    /// Rounds toward zero, and wraps on `MIN / -1`. Panics if `other` is zero.
    sdiv(inline_signed, from_i128, to_bigint, from_bigint) = i128::wrapping_div, std::ops::Div::div;
    /// Has the sign of `self`. Panics if `other` is zero.
    srem(inline_signed, from_i128, to_bigint, from_bigint) = i128::wrapping_rem, std::ops::Rem::rem;
}

/// The `_overflow` operations return the wrapped result and whether it differs from the exact one.
impl ApInt {
    #[inline]
    pub fn neg(&self) -> Self {
        Self::zero(self.width()).sub(self)
    }

    /// Wraps on the signed minimum, which is then right when read as unsigned.
    #[inline]
    pub fn abs(&self) -> Self {
        if self.is_negative() { self.neg() } else { self.clone() }
    }

    #[inline]
    pub fn add_i64(&self, value: i64) -> Self {
        self.add(&Self::from_i64(self.width(), value))
    }

    #[inline]
    pub fn umin(&self, other: &Self) -> Self {
        if self.ule(other) { self } else { other }.clone()
    }

    #[inline]
    pub fn umax(&self, other: &Self) -> Self {
        if self.uge(other) { self } else { other }.clone()
    }

    #[inline]
    pub fn smin(&self, other: &Self) -> Self {
        if self.sle(other) { self } else { other }.clone()
    }

    #[inline]
    pub fn smax(&self, other: &Self) -> Self {
        if self.sge(other) { self } else { other }.clone()
    }

    #[inline]
    pub fn uadd_overflow(&self, other: &Self) -> (Self, bool) {
        let sum = self.add(other);
        let overflow = sum.ult(self);
        (sum, overflow)
    }

    #[inline]
    pub fn sadd_overflow(&self, other: &Self) -> (Self, bool) {
        let sum = self.add(other);
        let overflow = self.is_negative() == other.is_negative() && sum.is_negative() != self.is_negative();
        (sum, overflow)
    }

    #[inline]
    pub fn usub_overflow(&self, other: &Self) -> (Self, bool) {
        (self.sub(other), self.ult(other))
    }

    #[inline]
    pub fn ssub_overflow(&self, other: &Self) -> (Self, bool) {
        let difference = self.sub(other);
        let overflow = self.is_negative() != other.is_negative() && difference.is_negative() != self.is_negative();
        (difference, overflow)
    }

    pub fn umul_overflow(&self, other: &Self) -> (Self, bool) {
        let width = self.width();
        let overflow = match (self.inline(), other.inline()) {
            (Some(a), Some(b)) => a.checked_mul(b).is_none_or(|exact| exact > super::low_mask(width)),
            _ => (self.to_biguint() * other.to_biguint()).bits() > u64::from(width),
        };
        (self.mul(other), overflow)
    }

    pub fn smul_overflow(&self, other: &Self) -> (Self, bool) {
        let product = self.mul(other);
        let overflow = match (self.inline_signed(), other.inline_signed()) {
            (Some(a), Some(b)) => a.checked_mul(b) != product.inline_signed(),
            _ => self.to_bigint() * other.to_bigint() != product.to_bigint(),
        };
        (product, overflow)
    }

    pub fn sdiv_overflow(&self, other: &Self) -> (Self, bool) {
        (self.sdiv(other), self.is_signed_min() && other.is_all_ones())
    }

    /// An amount of the width or more counts as overflow.
    pub fn ushl_overflow(&self, amount: u32) -> (Self, bool) {
        (self.shl(amount), amount >= self.width() || amount > self.leading_zeros())
    }

    /// An amount of the width or more counts as overflow.
    pub fn sshl_overflow(&self, amount: u32) -> (Self, bool) {
        (self.shl(amount), amount >= self.sign_bits())
    }

    fn clamp_unsigned((value, overflow): (Self, bool)) -> Self {
        if overflow { Self::all_ones(value.width()) } else { value }
    }

    fn clamp_signed((value, overflow): (Self, bool), negative: bool) -> Self {
        match (overflow, negative) {
            (false, _) => value,
            (true, true) => Self::signed_min(value.width()),
            (true, false) => Self::signed_max(value.width()),
        }
    }

    pub fn uadd_sat(&self, other: &Self) -> Self {
        Self::clamp_unsigned(self.uadd_overflow(other))
    }

    pub fn sadd_sat(&self, other: &Self) -> Self {
        Self::clamp_signed(self.sadd_overflow(other), self.is_negative())
    }

    pub fn usub_sat(&self, other: &Self) -> Self {
        self.umax(other).sub(other)
    }

    pub fn ssub_sat(&self, other: &Self) -> Self {
        Self::clamp_signed(self.ssub_overflow(other), self.is_negative())
    }

    pub fn umul_sat(&self, other: &Self) -> Self {
        Self::clamp_unsigned(self.umul_overflow(other))
    }

    pub fn smul_sat(&self, other: &Self) -> Self {
        Self::clamp_signed(self.smul_overflow(other), self.is_negative() != other.is_negative())
    }

    pub fn ushl_sat(&self, amount: u32) -> Self {
        if self.is_zero() { self.clone() } else { Self::clamp_unsigned(self.ushl_overflow(amount)) }
    }

    pub fn sshl_sat(&self, amount: u32) -> Self {
        if self.is_zero() { self.clone() } else { Self::clamp_signed(self.sshl_overflow(amount), self.is_negative()) }
    }

    /// The greatest common divisor, read as unsigned.
    pub fn gcd(&self, other: &Self) -> Self {
        let (mut a, mut b) = (self.clone(), other.clone());
        while !b.is_zero() {
            (a, b) = (b.clone(), a.urem(&b));
        }
        a
    }

    /// The `x` with `self * x == 1`, which exists when `self` is odd.
    pub fn multiplicative_inverse(&self) -> Option<Self> {
        if !self.bit(0) {
            return None;
        }
        // Each Newton step doubles the number of correct low bits.
        let two = Self::new(self.width(), 2);
        let mut inverse = self.clone();
        while !inverse.mul(self).is_one() {
            inverse = inverse.mul(&two.sub(&self.mul(&inverse)));
        }
        Some(inverse)
    }
}
