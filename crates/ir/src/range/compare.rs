//! Ranges and integer comparisons, each in terms of the other.

use super::Range;
use crate::Pred;
use crate::apint::ApInt;

impl Range {
    /// The `x` for which `x pred y` holds for some `y` in `other`.
    pub fn allowed_region(pred: Pred, other: &Self) -> Self {
        let width = other.width();
        if other.empty {
            return Self::empty(width);
        }
        match pred {
            Pred::Eq => other.clone(),
            Pred::Ne if other.as_single().is_some() => other.inverse(),
            Pred::Ult => Self::half_open(ApInt::zero(width), other.umax()),
            Pred::Ule => Self::inclusive(ApInt::zero(width), other.umax()),
            Pred::Ugt => Self::half_open(other.umin().add_i64(1), ApInt::zero(width)),
            Pred::Uge => Self::inclusive(other.umin(), ApInt::all_ones(width)),
            Pred::Slt => Self::half_open(ApInt::signed_min(width), other.smax()),
            Pred::Sle => Self::inclusive(ApInt::signed_min(width), other.smax()),
            Pred::Sgt => Self::half_open(other.smin().add_i64(1), ApInt::signed_min(width)),
            Pred::Sge => Self::inclusive(other.smin(), ApInt::signed_max(width)),
            _ => Self::full(width),
        }
    }

    /// The `x` for which `x pred y` holds for every `y` in `other`.
    pub fn satisfying_region(pred: Pred, other: &Self) -> Self {
        Self::allowed_region(pred.inverse(), other).inverse()
    }

    /// Exactly the `x` for which `x pred value` holds.
    pub fn exact_region(pred: Pred, value: &ApInt) -> Self {
        Self::allowed_region(pred, &Self::single(value.clone()))
    }

    /// The result of `x pred y`, if it is the same for all `x` in `self` and `y` in `other`.
    pub fn compare(&self, pred: Pred, other: &Self) -> Option<bool> {
        let less = |a: &Self, b: &Self, signed: bool| {
            let (always, never) = match signed {
                true => (a.smax().slt(&b.smin()), a.smin().sge(&b.smax())),
                false => (a.umax().ult(&b.umin()), a.umin().uge(&b.umax())),
            };
            (always || never).then_some(always)
        };
        match pred {
            Pred::Eq if self.is_disjoint(other) => Some(false),
            Pred::Eq => (self.as_single().is_some() && self == other).then_some(true),
            Pred::Ult | Pred::Slt => less(self, other, pred == Pred::Slt),
            Pred::Ugt | Pred::Sgt => less(other, self, pred == Pred::Sgt),
            Pred::Ne | Pred::Uge | Pred::Sge | Pred::Ule | Pred::Sle => self.compare(pred.inverse(), other).map(|b| !b),
            _ => None,
        }
    }

    /// `(pred, bound, offset)` such that `x` is in the range exactly when `x + offset pred bound`. The offset is zero
    /// where that is possible.
    pub fn to_comparison(&self) -> (Pred, ApInt, ApInt) {
        let zero = ApInt::zero(self.width());
        let (pred, bound) = if self.empty {
            (Pred::Ult, zero.clone())
        } else if self.is_full() {
            (Pred::Uge, zero.clone())
        } else if let Some(value) = self.as_single() {
            (Pred::Eq, value.clone())
        } else if let Some(value) = self.single_missing() {
            (Pred::Ne, value)
        } else if self.first.is_signed_min() {
            (Pred::Slt, self.upper())
        } else if self.last.is_signed_max() {
            (Pred::Sgt, self.first.add_i64(-1))
        } else if self.last.is_all_ones() {
            (Pred::Ugt, self.first.add_i64(-1))
        } else {
            return (Pred::Ult, self.span().add_i64(1), self.first.neg());
        };
        (pred, bound, zero)
    }
}

impl ApInt {
    /// The result of `icmp pred self, other`.
    #[inline]
    pub fn compare(&self, pred: Pred, other: &Self) -> bool {
        match pred {
            Pred::Eq => self == other,
            Pred::Ne => self != other,
            Pred::Ult => self.ult(other),
            Pred::Ule => self.ule(other),
            Pred::Ugt => self.ugt(other),
            Pred::Uge => self.uge(other),
            Pred::Slt => self.slt(other),
            Pred::Sle => self.sle(other),
            Pred::Sgt => self.sgt(other),
            Pred::Sge => self.sge(other),
            _ => unreachable!("a float predicate on integers"),
        }
    }
}
