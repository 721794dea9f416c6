//! Shifts, bit counts and bit fields.

use super::{ApInt, INLINE_BITS, rarely};

impl ApInt {
    #[inline(always)]
    pub fn not(&self) -> Self {
        if self.is_one_word() {
            return Self::from_word(self.width, !self.low);
        }
        rarely(|| self.xor(&Self::all_ones(self.width())))
    }

    /// `self & !other`.
    #[inline]
    pub fn and_not(&self, other: &Self) -> Self {
        self.and(&other.not())
    }

    /// Zero if `amount` is the width or more.
    #[inline(always)]
    pub fn shl(&self, amount: u32) -> Self {
        if self.is_one_word() {
            return Self::from_word(self.width, self.low.unbounded_shl(amount));
        }
        rarely(|| match self.inline() {
            Some(value) => Self::from_u128(self.width(), value.unbounded_shl(amount)),
            None => Self::from_biguint(self.width(), self.to_biguint() << amount.min(self.width())),
        })
    }

    /// Zero if `amount` is the width or more.
    #[inline(always)]
    pub fn lshr(&self, amount: u32) -> Self {
        if self.is_one_word() {
            return Self::from_word(self.width, self.low.unbounded_shr(amount));
        }
        rarely(|| match self.inline() {
            Some(value) => Self::from_u128(self.width(), value.unbounded_shr(amount)),
            None => Self::from_biguint(self.width(), self.to_biguint() >> amount),
        })
    }

    /// Copies of the sign bit if `amount` is the width or more.
    #[inline(always)]
    pub fn ashr(&self, amount: u32) -> Self {
        if self.is_one_word() {
            return Self::from_word(self.width, self.signed_word().unbounded_shr(amount) as u64);
        }
        rarely(|| match self.inline_signed() {
            Some(value) => Self::from_i128(self.width(), value.unbounded_shr(amount)),
            None => Self::from_bigint(self.width(), self.to_bigint() >> amount),
        })
    }

    /// The high half of `self:low` shifted left by `amount` modulo the width.
    pub fn funnel_shl(&self, low: &Self, amount: u32) -> Self {
        let amount = amount % self.width();
        self.shl(amount).or(&low.lshr(self.width() - amount))
    }

    /// The low half of `self:low` shifted right by `amount` modulo the width.
    pub fn funnel_shr(&self, low: &Self, amount: u32) -> Self {
        let amount = amount % self.width();
        self.shl(self.width() - amount).or(&low.lshr(amount))
    }

    pub fn rotate_left(&self, amount: u32) -> Self {
        self.funnel_shl(self, amount)
    }

    pub fn rotate_right(&self, amount: u32) -> Self {
        self.funnel_shr(self, amount)
    }

    #[inline]
    pub fn bit(&self, index: u32) -> bool {
        self.word(index as usize / 64) >> (index % 64) & 1 != 0
    }

    #[inline]
    pub fn with_bit(&self, index: u32, set: bool) -> Self {
        let bit = Self::one_bit(self.width(), index);
        if set { self.or(&bit) } else { self.and_not(&bit) }
    }

    /// The `width` bits that start at `offset`.
    pub fn extract_bits(&self, offset: u32, width: u32) -> Self {
        self.lshr(offset).zext_or_trunc(width)
    }

    /// `self` with the bits that start at `offset` replaced by `field`.
    pub fn insert_bits(&self, offset: u32, field: &Self) -> Self {
        let hole = Self::low_bits(self.width(), field.width()).shl(offset);
        self.and_not(&hole).or(&field.zext_or_trunc(self.width()).shl(offset))
    }

    /// `self` repeated to fill `width` bits.
    pub fn splat(&self, width: u32) -> Self {
        let mut result = self.zext_or_trunc(width);
        let mut filled = self.width();
        while filled < width {
            result = result.or(&result.shl(filled));
            filled *= 2;
        }
        result
    }

    /// The width must be a multiple of 8.
    pub fn swap_bytes(&self) -> Self {
        let mut bytes = self.to_le_bytes();
        bytes.reverse();
        Self::from_le_bytes(self.width(), &bytes)
    }

    pub fn reverse_bits(&self) -> Self {
        let words: smallvec::SmallVec<u64, 2> = self.words().iter().rev().map(|word| word.reverse_bits()).collect();
        let padded = words.len() as u32 * 64;
        Self::from_words(padded, &words).extract_bits(padded - self.width(), self.width())
    }

    /// The bits needed to hold the value as unsigned: 0 for zero.
    #[inline]
    pub fn active_bits(&self) -> u32 {
        self.wide.as_ref().map_or_else(|| INLINE_BITS - self.low_u128().leading_zeros(), |value| value.bits() as u32)
    }

    /// The bits needed to hold the value as signed: at least 1.
    #[inline]
    pub fn significant_bits(&self) -> u32 {
        self.width() - self.sign_bits() + 1
    }

    #[inline]
    pub fn leading_zeros(&self) -> u32 {
        self.width() - self.active_bits()
    }

    #[inline]
    pub fn leading_ones(&self) -> u32 {
        self.not().leading_zeros()
    }

    /// The leading bits that equal the sign bit, itself included.
    #[inline]
    pub fn sign_bits(&self) -> u32 {
        if self.is_negative() { self.leading_ones() } else { self.leading_zeros() }
    }

    /// The width, for zero.
    #[inline]
    pub fn trailing_zeros(&self) -> u32 {
        match &self.wide {
            None => self.low_u128().trailing_zeros().min(self.width),
            Some(value) => value.trailing_zeros().map_or(self.width, |count| count as u32),
        }
    }

    #[inline]
    pub fn trailing_ones(&self) -> u32 {
        self.not().trailing_zeros()
    }

    #[inline]
    pub fn count_ones(&self) -> u32 {
        self.wide.as_ref().map_or_else(|| self.low_u128().count_ones(), |value| value.count_ones() as u32)
    }

    /// Read as unsigned, so the sign bit alone counts.
    #[inline]
    pub fn is_power_of_two(&self) -> bool {
        self.count_ones() == 1
    }

    /// Ones above zeros, with at least one one.
    #[inline]
    pub fn is_negated_power_of_two(&self) -> bool {
        self.neg().is_power_of_two()
    }

    /// The logarithm of a power of two.
    #[inline]
    pub fn exact_log2(&self) -> Option<u32> {
        self.is_power_of_two().then(|| self.trailing_zeros())
    }

    /// Zeros above ones, with at least one one.
    #[inline]
    pub fn is_mask(&self) -> bool {
        !self.is_zero() && self.trailing_ones() == self.active_bits()
    }

    /// One unbroken run of ones.
    #[inline]
    pub fn is_shifted_mask(&self) -> bool {
        self.lshr(self.trailing_zeros()).is_mask()
    }

    /// Whether every bit set in `self` is set in `other`.
    #[inline]
    pub fn is_subset_of(&self, other: &Self) -> bool {
        self.and_not(other).is_zero()
    }

    #[inline]
    pub fn intersects(&self, other: &Self) -> bool {
        !self.and(other).is_zero()
    }
}
