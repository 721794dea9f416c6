//! Two's-complement integers of any width.
//!
//! Up to 128 bits are held inline and never allocate. Binary operations require operands of equal width and wrap;
//! signedness belongs to the operation, not to the value.

mod arith;
mod bits;
#[cfg(test)]
mod tests;

use num_bigint::{BigInt, BigUint, Sign};
use num_traits::{One, ToPrimitive, Zero};
use smallvec::SmallVec;
use std::cmp::Ordering;
use std::fmt;

const INLINE_BITS: u32 = 128;

/// An integer of a fixed width of at least one bit. Bits at and above the width are zero, so equality is structural.
#[derive(PartialEq, Eq, Hash)]
pub struct ApInt {
    low: u64,
    /// A second word rather than a `u128`, whose alignment would add padding.
    high: u64,
    width: u32,
    /// The whole value, exactly when the width is over 128.
    wide: Option<Box<BigUint>>,
}

impl Clone for ApInt {
    #[inline(always)]
    fn clone(&self) -> Self {
        #[cold]
        fn copy(value: &BigUint) -> Box<BigUint> {
            Box::new(value.clone())
        }
        Self { wide: self.wide.as_deref().map(copy), ..*self }
    }
}

#[inline]
fn low_mask(bits: u32) -> u128 {
    if bits >= INLINE_BITS { u128::MAX } else { (1 << bits) - 1 }
}

/// Runs the code for more than one word out of line, so that what callers inline is a few instructions.
#[cold]
#[inline(never)]
fn rarely<T>(work: impl FnOnce() -> T) -> T {
    work()
}

impl ApInt {
    /// `value`, truncated to a width of at most 64.
    #[inline(always)]
    fn from_word(width: u32, value: u64) -> Self {
        Self { low: value & u64::MAX >> (64 - width), high: 0, width, wide: None }
    }

    #[inline(always)]
    fn is_one_word(&self) -> bool {
        self.width <= 64
    }

    /// The signed value, for a width of at most 64.
    #[inline(always)]
    fn signed_word(&self) -> i64 {
        (self.low << (64 - self.width)) as i64 >> (64 - self.width)
    }

    /// `value`, truncated or zero-extended to `width`.
    #[inline(always)]
    pub fn new(width: u32, value: u64) -> Self {
        if width <= 64 { Self::from_word(width, value) } else { rarely(|| Self::from_u128(width, value.into())) }
    }

    /// `value`, truncated or sign-extended to `width`.
    #[inline(always)]
    pub fn from_i64(width: u32, value: i64) -> Self {
        if width <= 64 { Self::from_word(width, value as u64) } else { rarely(|| Self::from_i128(width, value.into())) }
    }

    #[inline]
    pub fn from_u128(width: u32, value: u128) -> Self {
        if width > INLINE_BITS {
            return Self::wide_from_i128(width, value as i128, false);
        }
        let value = value & low_mask(width);
        Self { low: value as u64, high: (value >> 64) as u64, width, wide: None }
    }

    #[inline]
    pub fn from_i128(width: u32, value: i128) -> Self {
        if width > INLINE_BITS {
            Self::wide_from_i128(width, value, true)
        } else {
            Self::from_u128(width, value as u128)
        }
    }

    #[cold]
    fn wide_from_i128(width: u32, value: i128, signed: bool) -> Self {
        Self::from_bigint(width, if signed { value.into() } else { (value as u128).into() })
    }

    #[inline]
    pub fn from_bool(value: bool) -> Self {
        Self::new(1, value.into())
    }

    /// From 64-bit words, least significant first; truncated or zero-extended.
    pub fn from_words(width: u32, words: &[u64]) -> Self {
        let bytes: SmallVec<u8, 32> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        Self::from_le_bytes(width, &bytes)
    }

    /// From bytes, least significant first; truncated or zero-extended.
    pub fn from_le_bytes(width: u32, bytes: &[u8]) -> Self {
        if bytes.len() > 16 {
            return Self::from_biguint(width, BigUint::from_bytes_le(bytes));
        }
        let mut padded = [0; 16];
        padded[..bytes.len()].copy_from_slice(bytes);
        Self::from_u128(width, u128::from_le_bytes(padded))
    }

    /// Parses digits with an optional leading `-`, wrapping to `width`.
    pub fn parse_decimal(width: u32, text: &[u8]) -> Option<Self> {
        Self::parse_radix(width, text, 10)
    }

    /// Parses digits of base `radix` with an optional leading `-`, wrapping to `width`.
    pub fn parse_radix(width: u32, text: &[u8], radix: u32) -> Option<Self> {
        let text = str::from_utf8(text).ok()?;
        match i128::from_str_radix(text, radix) {
            Ok(value) => Some(Self::from_i128(width, value)),
            Err(_) => Some(Self::from_bigint(width, BigInt::parse_bytes(text.as_bytes(), radix)?)),
        }
    }

    #[inline]
    pub fn zero(width: u32) -> Self {
        Self::new(width, 0)
    }

    #[inline]
    pub fn one(width: u32) -> Self {
        Self::new(width, 1)
    }

    #[inline]
    pub fn all_ones(width: u32) -> Self {
        Self::from_i64(width, -1)
    }

    /// Only the sign bit set.
    #[inline]
    pub fn signed_min(width: u32) -> Self {
        Self::one_bit(width, width - 1)
    }

    #[inline]
    pub fn signed_max(width: u32) -> Self {
        Self::low_bits(width, width - 1)
    }

    #[inline(always)]
    pub fn one_bit(width: u32, bit: u32) -> Self {
        if width <= 64 {
            return Self::from_word(width, 1u64.unbounded_shl(bit));
        }
        rarely(|| Self::one(width).shl(bit))
    }

    /// The lowest `count` bits set.
    #[inline(always)]
    pub fn low_bits(width: u32, count: u32) -> Self {
        if width <= 64 {
            return Self::from_word(width, !u64::MAX.unbounded_shl(count));
        }
        rarely(|| Self::all_ones(width).shl(count).not())
    }

    /// The highest `count` bits set.
    #[inline(always)]
    pub fn high_bits(width: u32, count: u32) -> Self {
        if width <= 64 {
            return Self::from_word(width, u64::MAX.unbounded_shl(width.saturating_sub(count)));
        }
        rarely(|| Self::all_ones(width).lshr(count).not())
    }

    #[inline]
    pub fn width(&self) -> u32 {
        self.width
    }

    /// The unsigned value, if the width is at most 128.
    #[inline]
    fn inline(&self) -> Option<u128> {
        self.wide.is_none().then(|| self.low_u128())
    }

    /// The signed value, if the width is at most 128.
    #[inline]
    fn inline_signed(&self) -> Option<i128> {
        let value = self.inline()?;
        let unused = INLINE_BITS - self.width();
        Some((value << unused) as i128 >> unused)
    }

    fn from_biguint(width: u32, mut value: BigUint) -> Self {
        if value.bits() > u64::from(width) {
            value &= (BigUint::one() << width) - 1u8;
        }
        match value.to_u128() {
            Some(value) if width <= INLINE_BITS => Self::from_u128(width, value),
            _ => {
                let word = |index| value.iter_u64_digits().nth(index).unwrap_or(0);
                Self { low: word(0), high: word(1), width, wide: Some(Box::new(value)) }
            }
        }
    }

    fn from_bigint(width: u32, value: BigInt) -> Self {
        let value = if value.sign() == Sign::Minus { value & ((BigInt::one() << width) - 1) } else { value };
        Self::from_biguint(width, value.into_parts().1)
    }

    #[cold]
    fn to_biguint(&self) -> BigUint {
        self.wide.as_deref().map_or_else(|| self.low_u128().into(), BigUint::clone)
    }

    #[cold]
    fn to_bigint(&self) -> BigInt {
        let value = BigInt::from(self.to_biguint());
        if self.is_negative() { value - (BigInt::one() << self.width()) } else { value }
    }

    /// The unsigned value, if it fits.
    #[inline(always)]
    pub fn to_u64(&self) -> Option<u64> {
        if self.is_one_word() {
            return Some(self.low);
        }
        rarely(|| self.to_u128()?.try_into().ok())
    }

    /// The signed value, if it fits.
    #[inline(always)]
    pub fn to_i64(&self) -> Option<i64> {
        if self.is_one_word() {
            return Some(self.signed_word());
        }
        rarely(|| self.to_i128()?.try_into().ok())
    }

    #[inline]
    pub fn to_u128(&self) -> Option<u128> {
        self.inline().or_else(|| self.to_biguint().to_u128())
    }

    #[inline]
    pub fn to_i128(&self) -> Option<i128> {
        self.inline_signed().or_else(|| self.to_bigint().to_i128())
    }

    /// The unsigned value, or `limit` if that is smaller. Suits shift amounts.
    #[inline]
    pub fn limited(&self, limit: u32) -> u32 {
        self.to_u64().map_or(limit, |value| value.min(limit.into()) as u32)
    }

    #[inline]
    pub fn low_u64(&self) -> u64 {
        self.low
    }

    #[inline]
    pub fn low_u128(&self) -> u128 {
        u128::from(self.high) << 64 | u128::from(self.low)
    }

    /// The `index`th 64-bit word, least significant first; zero beyond the width.
    #[inline]
    pub fn word(&self, index: usize) -> u64 {
        match index {
            0 => self.low,
            1 => self.high,
            _ => self.wide.as_ref().and_then(|value| value.iter_u64_digits().nth(index)).unwrap_or(0),
        }
    }

    /// All `ceil(width / 64)` words, least significant first.
    pub fn words(&self) -> SmallVec<u64, 2> {
        (0..self.width().div_ceil(64) as usize).map(|index| self.word(index)).collect()
    }

    /// All `ceil(width / 8)` bytes, least significant first.
    pub fn to_le_bytes(&self) -> SmallVec<u8, 16> {
        self.words().iter().flat_map(|word| word.to_le_bytes()).take(self.width().div_ceil(8) as usize).collect()
    }

    /// The value in decimal, read as unsigned. `Display` reads it as signed.
    pub fn to_unsigned_string(&self) -> String {
        self.inline().map_or_else(|| self.to_biguint().to_string(), |value| value.to_string())
    }

    #[inline]
    pub fn is_zero(&self) -> bool {
        self.low | self.high == 0 && self.wide.as_ref().is_none_or(|value| value.is_zero())
    }

    #[inline]
    pub fn is_one(&self) -> bool {
        self.to_u64() == Some(1)
    }

    #[inline]
    pub fn is_all_ones(&self) -> bool {
        self.to_i64() == Some(-1)
    }

    #[inline(always)]
    pub fn is_negative(&self) -> bool {
        if self.is_one_word() {
            return self.signed_word() < 0;
        }
        rarely(|| self.bit(self.width() - 1))
    }

    /// Greater than zero, read as signed.
    #[inline]
    pub fn is_positive(&self) -> bool {
        !self.is_negative() && !self.is_zero()
    }

    #[inline]
    pub fn is_signed_min(&self) -> bool {
        self.trailing_zeros() == self.width() - 1
    }

    #[inline]
    pub fn is_signed_max(&self) -> bool {
        self.trailing_ones() == self.width() - 1 && !self.is_negative()
    }

    #[inline(always)]
    pub fn cmp_unsigned(&self, other: &Self) -> Ordering {
        debug_assert_eq!(self.width(), other.width());
        if self.is_one_word() {
            return self.low.cmp(&other.low);
        }
        rarely(|| match (self.inline(), other.inline()) {
            (Some(a), Some(b)) => a.cmp(&b),
            _ => self.to_biguint().cmp(&other.to_biguint()),
        })
    }

    #[inline(always)]
    pub fn cmp_signed(&self, other: &Self) -> Ordering {
        debug_assert_eq!(self.width(), other.width());
        if self.is_one_word() {
            return self.signed_word().cmp(&other.signed_word());
        }
        rarely(|| match (self.inline_signed(), other.inline_signed()) {
            (Some(a), Some(b)) => a.cmp(&b),
            _ => self.to_bigint().cmp(&other.to_bigint()),
        })
    }

    /// Zero-extends or truncates to `width`.
    #[inline(always)]
    pub fn zext_or_trunc(&self, width: u32) -> Self {
        if self.is_one_word() {
            return Self::new(width, self.low);
        }
        rarely(|| match self.inline() {
            Some(value) => Self::from_u128(width, value),
            None => Self::from_biguint(width, self.to_biguint()),
        })
    }

    /// Sign-extends or truncates to `width`.
    #[inline(always)]
    pub fn sext_or_trunc(&self, width: u32) -> Self {
        if self.is_one_word() {
            return Self::from_i64(width, self.signed_word());
        }
        rarely(|| match self.inline_signed() {
            Some(value) => Self::from_i128(width, value),
            None => Self::from_bigint(width, self.to_bigint()),
        })
    }

    #[inline]
    pub fn trunc(&self, width: u32) -> Self {
        debug_assert!(width <= self.width());
        self.zext_or_trunc(width)
    }

    #[inline]
    pub fn zext(&self, width: u32) -> Self {
        debug_assert!(width >= self.width());
        self.zext_or_trunc(width)
    }

    #[inline]
    pub fn sext(&self, width: u32) -> Self {
        debug_assert!(width >= self.width());
        self.sext_or_trunc(width)
    }
}

macro_rules! comparisons {
    ($($name:ident = $order:ident $test:ident;)*) => {
        impl ApInt {$(
            #[inline]
            pub fn $name(&self, other: &Self) -> bool {
                self.$order(other).$test()
            }
        )*}
    };
}

comparisons! {
    ult = cmp_unsigned is_lt;
    ule = cmp_unsigned is_le;
    ugt = cmp_unsigned is_gt;
    uge = cmp_unsigned is_ge;
    slt = cmp_signed is_lt;
    sle = cmp_signed is_le;
    sgt = cmp_signed is_gt;
    sge = cmp_signed is_ge;
}

/// Signed decimal, as in the text format.
impl fmt::Display for ApInt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.inline_signed() {
            Some(value) => value.fmt(f),
            None => self.to_bigint().fmt(f),
        }
    }
}

impl fmt::Debug for ApInt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "i{} {self}", self.width())
    }
}
