//! Sets of consecutive integers that may wrap around, such as `250..=3` in eight bits.
//!
//! An operation whose exact result is not one such set returns a superset, unless it says otherwise.

mod compare;
#[cfg(test)]
mod tests;
mod transfer;

pub use transfer::NoWrap;

use crate::apint::ApInt;
use std::fmt;

/// The integers met counting up from `first` to `last`. Empty and full ranges run from zero to all ones, so equal sets
/// are equal values.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Range {
    first: ApInt,
    last: ApInt,
    empty: bool,
}

impl Range {
    #[inline]
    pub fn full(width: u32) -> Self {
        Self { first: ApInt::zero(width), last: ApInt::all_ones(width), empty: false }
    }

    #[inline]
    pub fn empty(width: u32) -> Self {
        Self { empty: true, ..Self::full(width) }
    }

    #[inline]
    pub fn single(value: ApInt) -> Self {
        Self { first: value.clone(), last: value, empty: false }
    }

    /// `first..=last`, wrapping if `last` is below `first`. Never empty.
    #[inline]
    pub fn inclusive(first: ApInt, last: ApInt) -> Self {
        if last.add_i64(1) == first { Self::full(first.width()) } else { Self { first, last, empty: false } }
    }

    /// `lower..upper`; empty if they are equal.
    #[inline]
    pub fn half_open(lower: ApInt, upper: ApInt) -> Self {
        if lower == upper { Self::empty(lower.width()) } else { Self::inclusive(lower, upper.add_i64(-1)) }
    }

    pub fn non_negative(width: u32) -> Self {
        Self::inclusive(ApInt::zero(width), ApInt::signed_max(width))
    }

    #[inline]
    pub fn width(&self) -> u32 {
        self.first.width()
    }

    /// The first element.
    #[inline]
    pub fn lower(&self) -> &ApInt {
        &self.first
    }

    #[inline]
    pub fn last(&self) -> &ApInt {
        &self.last
    }

    /// One past the last element.
    #[inline]
    pub fn upper(&self) -> ApInt {
        self.last.add_i64(1)
    }

    /// The number of elements less one, for a range that is not empty.
    #[inline]
    pub fn span(&self) -> ApInt {
        self.last.sub(&self.first)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.empty
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.first.is_zero() && self.last.is_all_ones() && !self.empty
    }

    #[inline]
    pub fn as_single(&self) -> Option<&ApInt> {
        (self.first == self.last).then_some(&self.first)
    }

    /// The only value that is not in the range.
    pub fn single_missing(&self) -> Option<ApInt> {
        self.inverse().as_single().cloned()
    }

    /// Whether it steps from all ones to zero.
    #[inline]
    pub fn wraps_unsigned(&self) -> bool {
        self.last.ult(&self.first)
    }

    /// Whether it steps from the signed maximum to the signed minimum.
    #[inline]
    pub fn wraps_signed(&self) -> bool {
        self.last.slt(&self.first)
    }

    #[inline]
    pub fn umin(&self) -> ApInt {
        if self.wraps_unsigned() { ApInt::zero(self.width()) } else { self.first.clone() }
    }

    #[inline]
    pub fn umax(&self) -> ApInt {
        if self.wraps_unsigned() { ApInt::all_ones(self.width()) } else { self.last.clone() }
    }

    #[inline]
    pub fn smin(&self) -> ApInt {
        if self.wraps_signed() { ApInt::signed_min(self.width()) } else { self.first.clone() }
    }

    #[inline]
    pub fn smax(&self) -> ApInt {
        if self.wraps_signed() { ApInt::signed_max(self.width()) } else { self.last.clone() }
    }

    pub fn is_all_non_negative(&self) -> bool {
        self.empty || !self.smin().is_negative()
    }

    pub fn is_all_negative(&self) -> bool {
        self.empty || self.smax().is_negative()
    }

    #[inline]
    pub fn contains(&self, value: &ApInt) -> bool {
        !self.empty && value.sub(&self.first).ule(&self.span())
    }

    #[inline]
    pub fn contains_zero(&self) -> bool {
        !self.empty && (self.first.is_zero() || self.wraps_unsigned())
    }

    pub fn contains_range(&self, other: &Self) -> bool {
        if other.empty || self.is_full() {
            return true;
        }
        let end = other.last.sub(&self.first);
        !self.empty && other.first.sub(&self.first).ule(&end) && end.ule(&self.span())
    }

    pub fn is_disjoint(&self, other: &Self) -> bool {
        self.empty || other.empty || !self.contains(&other.first) && !other.contains(&self.first)
    }

    /// Whether it has fewer elements than `other`.
    pub fn is_smaller_than(&self, other: &Self) -> bool {
        !other.empty && (self.empty || self.span().ult(&other.span()))
    }

    /// Exactly the values that are not in the range.
    pub fn inverse(&self) -> Self {
        if self.empty { Self::full(self.width()) } else { Self::half_open(self.upper(), self.first.clone()) }
    }

    /// The common elements, if they form one range and not two.
    pub fn exact_intersect(&self, other: &Self) -> Option<Self> {
        if self.contains_range(other) {
            return Some(other.clone());
        }
        if other.contains_range(self) {
            return Some(self.clone());
        }
        let piece = |start: &Self, end: &Self| Self::inclusive(start.first.clone(), end.last.clone());
        match (self.contains(&other.first), other.contains(&self.first)) {
            (false, false) => Some(Self::empty(self.width())),
            (true, false) => Some(piece(other, self)),
            (false, true) => Some(piece(self, other)),
            (true, true) => None,
        }
    }

    /// The smaller range; between equals, one that does not wrap.
    fn tighter(self, other: Self) -> Self {
        if other.is_smaller_than(&self) || !self.is_smaller_than(&other) && self.wraps_unsigned() {
            other
        } else {
            self
        }
    }

    /// The smallest range that holds the common elements.
    pub fn intersect(&self, other: &Self) -> Self {
        self.exact_intersect(other).unwrap_or_else(|| self.clone().tighter(other.clone()))
    }

    /// The smallest range that holds both.
    pub fn union(&self, other: &Self) -> Self {
        if self.contains_range(other) {
            return self.clone();
        }
        // Ranges that overlap, or lie close together, have no better union than their signed hull.
        if !(self.empty || self.wraps_signed() || other.wraps_signed()) {
            let hull = Self::inclusive(self.first.smin(&other.first), self.last.smax(&other.last));
            if !hull.span().is_negative() {
                return hull;
            }
        }
        let bridging = |start: &Self, end: &Self| Self::inclusive(start.first.clone(), end.last.clone());
        self.exact_union(other).unwrap_or_else(|| bridging(self, other).tighter(bridging(other, self)))
    }

    /// The elements of both, if they form one range.
    pub fn exact_union(&self, other: &Self) -> Option<Self> {
        Some(self.inverse().exact_intersect(&other.inverse())?.inverse())
    }

    pub fn difference(&self, other: &Self) -> Self {
        self.intersect(&other.inverse())
    }

    /// Exactly the elements plus `amount`.
    pub fn offset(&self, amount: &ApInt) -> Self {
        if self.empty { self.clone() } else { Self::inclusive(self.first.add(amount), self.last.add(amount)) }
    }

    /// The values with the bits of `zeros` clear and those of `ones` set.
    pub fn from_known_bits(zeros: &ApInt, ones: &ApInt) -> Self {
        if zeros.intersects(ones) {
            return Self::empty(zeros.width());
        }
        Self::inclusive(ones.clone(), zeros.not())
    }

    /// The bits that are clear, and those that are set, in every element.
    pub fn known_bits(&self) -> (ApInt, ApInt) {
        let (min, max) = (self.umin(), self.umax());
        let shared = ApInt::high_bits(self.width(), min.xor(&max).leading_zeros());
        (shared.and_not(&min), shared.and(&min))
    }
}

impl fmt::Debug for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.empty { write!(f, "i{} empty", self.width()) } else { write!(f, "{:?}..={}", self.first, self.last) }
    }
}
