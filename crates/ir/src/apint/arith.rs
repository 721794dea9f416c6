//! Wrapping, overflow-reporting and saturating arithmetic.

use super::{ApInt, rarely};
use num_bigint::BigInt;
use std::ops::{BitAnd, BitOr, BitXor};

/// Each row gives the method of the primitive integers, and the operator of the big ones.
macro_rules! binary {
    ($word:ident, $inline:ident, $from_inline:ident: $($(#[$doc:meta])* $name:ident = $method:ident, $operator:tt;)*) => {
        impl ApInt {$(
            $(#[$doc])*
            #[inline(always)]
            pub fn $name(&self, other: &Self) -> Self {
                debug_assert_eq!(self.width, other.width);
                if self.is_one_word() {
                    return Self::from_word(self.width, self.$word().$method(other.$word()) as u64);
                }
                rarely(|| match (self.$inline(), other.$inline()) {
                    (Some(a), Some(b)) => Self::$from_inline(self.width, a.$method(b)),
                    _ => Self::from_bigint(self.width, binary!(@big $word self) $operator binary!(@big $word other)),
                })
            }
        )*}
    };
    (@big low_u64 $value:ident) => { BigInt::from($value.to_biguint()) };
    (@big signed_word $value:ident) => { $value.to_bigint() };
}

binary! { low_u64, inline, from_u128:
    add = wrapping_add, +;
    sub = wrapping_sub, -;
    mul = wrapping_mul, *;
    and = bitand, &;
    or = bitor, |;
    xor = bitxor, ^;
    /// Panics if `other` is zero.
    udiv = wrapping_div, /;
    /// Panics if `other` is zero.
    urem = wrapping_rem, %;
}

binary! { signed_word, inline_signed, from_i128:
    /// Rounds toward zero, and wraps on `MIN / -1`. Panics if `other` is zero.
    sdiv = wrapping_div, /;
    /// Has the sign of `self`. Panics if `other` is zero.
    srem = wrapping_rem, %;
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

    #[inline(always)]
    pub fn add_i64(&self, value: i64) -> Self {
        if self.is_one_word() {
            return Self::from_word(self.width, self.low.wrapping_add(value as u64));
        }
        rarely(|| self.add(&Self::from_i64(self.width(), value)))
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

    #[inline]
    fn clamp_unsigned((value, overflow): (Self, bool)) -> Self {
        if overflow { Self::all_ones(value.width()) } else { value }
    }

    #[inline]
    fn clamp_signed((value, overflow): (Self, bool), negative: bool) -> Self {
        match (overflow, negative) {
            (false, _) => value,
            (true, true) => Self::signed_min(value.width()),
            (true, false) => Self::signed_max(value.width()),
        }
    }

    #[inline]
    pub fn uadd_sat(&self, other: &Self) -> Self {
        Self::clamp_unsigned(self.uadd_overflow(other))
    }

    #[inline]
    pub fn sadd_sat(&self, other: &Self) -> Self {
        Self::clamp_signed(self.sadd_overflow(other), self.is_negative())
    }

    #[inline]
    pub fn usub_sat(&self, other: &Self) -> Self {
        self.umax(other).sub(other)
    }

    #[inline]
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
