//! What each integer operation can yield, given ranges for its operands. Results that are poison or undefined
//! behaviour are left out.

use super::Range;
use crate::apint::ApInt;

/// Which kinds of overflow are ruled out.
#[derive(Clone, Copy, PartialEq, Eq, Default, Debug)]
pub struct NoWrap {
    pub unsigned: bool,
    pub signed: bool,
}

/// Returns the empty range from the enclosing function if one of the operands is empty.
macro_rules! unless_empty {
    ($first:expr $(, $other:expr)*) => {
        if $first.empty $(|| $other.empty)* {
            return Range::empty($first.width());
        }
    };
}

type Bounds = (ApInt, ApInt);

impl Range {
    fn unsigned_bounds(&self) -> Bounds {
        (self.umin(), self.umax())
    }

    fn signed_bounds(&self) -> Bounds {
        (self.smin(), self.smax())
    }

    /// The image under an operation that rises with both operands, in the order that `bounds` uses.
    fn rising(&self, other: &Self, bounds: fn(&Self) -> Bounds, op: fn(&ApInt, &ApInt) -> ApInt) -> Self {
        unless_empty!(self, other);
        let (a, b) = (bounds(self), bounds(other));
        Self::inclusive(op(&a.0, &b.0), op(&a.1, &b.1))
    }

    /// The image under an operation whose signed extremes lie at the corners.
    fn signed_corners(a: &Bounds, b: &Bounds, op: impl Fn(&ApInt, &ApInt) -> ApInt) -> Self {
        let [p, q, r, s] = [op(&a.0, &b.0), op(&a.0, &b.1), op(&a.1, &b.0), op(&a.1, &b.1)];
        Self::inclusive(p.smin(&q).smin(&r).smin(&s), p.smax(&q).smax(&r).smax(&s))
    }

    /// The bounds of the negative elements and of the positive ones.
    fn nonzero_halves(&self) -> impl Iterator<Item = Bounds> {
        let width = self.width();
        let negative = Self::inclusive(ApInt::signed_min(width), ApInt::all_ones(width));
        let positive = Self::half_open(ApInt::one(width), ApInt::signed_min(width));
        [negative, positive].into_iter().filter_map(|half| {
            let part = self.exact_intersect(&half).unwrap_or(half);
            (!part.empty).then_some((part.first, part.last))
        })
    }

    pub fn add(&self, other: &Self) -> Self {
        unless_empty!(self, other);
        if self.span().uadd_overflow(&other.span()).1 {
            return Self::full(self.width());
        }
        Self::inclusive(self.first.add(&other.first), self.last.add(&other.last))
    }

    pub fn neg(&self) -> Self {
        unless_empty!(self);
        Self::inclusive(self.last.neg(), self.first.neg())
    }

    pub fn not(&self) -> Self {
        unless_empty!(self);
        Self::inclusive(self.last.not(), self.first.not())
    }

    pub fn sub(&self, other: &Self) -> Self {
        self.add(&other.neg())
    }

    pub fn mul(&self, other: &Self) -> Self {
        unless_empty!(self, other);
        for (factor, rest) in [(self, other), (other, self)] {
            match (factor.as_single(), rest.as_single()) {
                (Some(a), Some(b)) => return Self::single(a.mul(b)),
                (Some(factor), _) if factor.is_all_ones() => return rest.neg(),
                (Some(factor), _) if factor.is_one() => return rest.clone(),
                _ => {}
            }
        }
        Self::full(self.width()).narrowed(self, other, self.mul_never_wraps(other), Self::umul_sat, Self::smul_sat)
    }

    /// Where an operation does not wrap, it agrees with its saturating form.
    fn narrowed(
        mut self,
        a: &Self,
        b: &Self,
        no_wrap: NoWrap,
        unsigned: fn(&Self, &Self) -> Self,
        signed: fn(&Self, &Self) -> Self,
    ) -> Self {
        if no_wrap.signed {
            self = self.intersect(&signed(a, b));
        }
        if no_wrap.unsigned {
            self = self.intersect(&unsigned(a, b));
        }
        self
    }

    pub fn add_no_wrap(&self, other: &Self, no_wrap: NoWrap) -> Self {
        // Stepping an unknown value is by far the most common case.
        if self.is_full() && no_wrap.signed != no_wrap.unsigned {
            return if no_wrap.signed { self.sadd_sat(other) } else { self.uadd_sat(other) };
        }
        self.add(other).narrowed(self, other, no_wrap, Self::uadd_sat, Self::sadd_sat)
    }

    pub fn sub_no_wrap(&self, other: &Self, no_wrap: NoWrap) -> Self {
        self.sub(other).narrowed(self, other, no_wrap, Self::usub_sat, Self::ssub_sat)
    }

    pub fn mul_no_wrap(&self, other: &Self, no_wrap: NoWrap) -> Self {
        self.mul(other).narrowed(self, other, no_wrap, Self::umul_sat, Self::smul_sat)
    }

    pub fn shl_no_wrap(&self, amount: &Self, no_wrap: NoWrap) -> Self {
        self.shl(amount).narrowed(self, amount, no_wrap, Self::ushl_sat, Self::sshl_sat)
    }

    pub fn add_never_wraps(&self, other: &Self) -> NoWrap {
        NoWrap {
            unsigned: !self.umax().uadd_overflow(&other.umax()).1,
            signed: !self.smax().sadd_overflow(&other.smax()).1 && !self.smin().sadd_overflow(&other.smin()).1,
        }
    }

    pub fn sub_never_wraps(&self, other: &Self) -> NoWrap {
        NoWrap {
            unsigned: self.umin().uge(&other.umax()),
            signed: !self.smax().ssub_overflow(&other.smin()).1 && !self.smin().ssub_overflow(&other.smax()).1,
        }
    }

    pub fn mul_never_wraps(&self, other: &Self) -> NoWrap {
        let (a, b) = (self.signed_bounds(), other.signed_bounds());
        NoWrap {
            unsigned: !self.umax().umul_overflow(&other.umax()).1,
            signed: [&a.0, &a.1].into_iter().all(|a| !a.smul_overflow(&b.0).1 && !a.smul_overflow(&b.1).1),
        }
    }

    pub fn shl_never_wraps(&self, amount: &Self) -> NoWrap {
        let most = amount.umax().limited(self.width() - 1);
        NoWrap {
            unsigned: !self.umax().ushl_overflow(most).1,
            signed: !self.smin().sshl_overflow(most).1 && !self.smax().sshl_overflow(most).1,
        }
    }

    pub fn udiv(&self, other: &Self) -> Self {
        let divisor = other.difference(&Self::single(ApInt::zero(self.width())));
        unless_empty!(self, divisor);
        let least = divisor.umin().umax(&ApInt::one(self.width()));
        Self::inclusive(self.umin().udiv(&divisor.umax()), self.umax().udiv(&least))
    }

    pub fn sdiv(&self, other: &Self) -> Self {
        unless_empty!(self);
        let dividend = self.signed_bounds();
        let saturating = |a: &ApInt, b: &ApInt| match a.sdiv_overflow(b) {
            (_, true) => ApInt::signed_max(a.width()),
            (quotient, false) => quotient,
        };
        other.nonzero_halves().fold(Self::empty(self.width()), |result, divisor| {
            result.union(&Self::signed_corners(&dividend, &divisor, saturating))
        })
    }

    pub fn urem(&self, other: &Self) -> Self {
        unless_empty!(self, other);
        let (min, max) = self.unsigned_bounds();
        match other.as_single() {
            Some(divisor) if divisor.is_zero() => Self::empty(self.width()),
            Some(divisor) if min.udiv(divisor) == max.udiv(divisor) => {
                Self::inclusive(min.urem(divisor), max.urem(divisor))
            }
            _ if max.ult(&other.umin()) => self.clone(),
            _ => Self::inclusive(ApInt::zero(self.width()), max.umin(&other.umax().add_i64(-1))),
        }
    }

    pub fn srem(&self, other: &Self) -> Self {
        unless_empty!(self, other);
        let (divisor, zero) = (other.abs(false), ApInt::zero(self.width()));
        if self.is_all_non_negative() || divisor.umax().is_zero() {
            return self.urem(&divisor);
        }
        if self.is_all_negative() {
            return self.neg().urem(&divisor).neg();
        }
        let most = divisor.umax().add_i64(-1);
        Self::inclusive(self.smin().smax(&most.neg()), self.smax().smin(&most).smax(&zero))
    }

    /// The least and greatest shift amounts that are below the width.
    fn shift_amounts(&self) -> Option<(u32, u32)> {
        let width = self.width();
        let least = self.umin().limited(width);
        (!self.empty && least < width).then(|| (least, self.umax().limited(width - 1)))
    }

    fn shifted(&self, amount: &Self, image: impl FnOnce(u32, u32) -> Self) -> Self {
        unless_empty!(self);
        amount.shift_amounts().map_or_else(|| Self::empty(self.width()), |(least, most)| image(least, most))
    }

    fn shifted_signed(&self, amount: &Self, shift: fn(&ApInt, u32) -> ApInt) -> Self {
        self.shifted(amount, |least, most| {
            let (min, max) = self.signed_bounds();
            Self::inclusive(shift(&min, least).smin(&shift(&min, most)), shift(&max, least).smax(&shift(&max, most)))
        })
    }

    pub fn shl(&self, amount: &Self) -> Self {
        self.shifted(amount, |least, most| {
            if least == most && !self.span().ushl_overflow(least).1 {
                return Self::inclusive(self.first.shl(least), self.last.shl(least));
            }
            let multiples = Self::inclusive(ApInt::zero(self.width()), ApInt::all_ones(self.width()).shl(least));
            multiples.narrowed(self, amount, self.shl_never_wraps(amount), Self::ushl_sat, Self::sshl_sat)
        })
    }

    pub fn lshr(&self, amount: &Self) -> Self {
        self.shifted(amount, |least, most| Self::inclusive(self.umin().lshr(most), self.umax().lshr(least)))
    }

    pub fn ashr(&self, amount: &Self) -> Self {
        self.shifted_signed(amount, ApInt::ashr)
    }

    pub fn ushl_sat(&self, amount: &Self) -> Self {
        self.shifted(amount, |least, most| Self::inclusive(self.umin().ushl_sat(least), self.umax().ushl_sat(most)))
    }

    pub fn sshl_sat(&self, amount: &Self) -> Self {
        self.shifted_signed(amount, ApInt::sshl_sat)
    }

    pub fn and(&self, other: &Self) -> Self {
        unless_empty!(self, other);
        let (a, b) = (self.known_bits(), other.known_bits());
        let most = a.0.or(&b.0).not().umin(&self.umax()).umin(&other.umax());
        Self::inclusive(a.1.and(&b.1), most)
    }

    pub fn or(&self, other: &Self) -> Self {
        self.not().and(&other.not()).not()
    }

    pub fn xor(&self, other: &Self) -> Self {
        unless_empty!(self, other);
        for (mask, rest) in [(self, other), (other, self)] {
            match mask.as_single() {
                Some(mask) if mask.is_all_ones() => return rest.not(),
                Some(mask) if mask.is_zero() || mask.is_signed_min() => return rest.offset(mask),
                _ => {}
            }
        }
        let (a, b) = (self.known_bits(), other.known_bits());
        Self::from_known_bits(&a.0.and(&b.0).or(&a.1.and(&b.1)), &a.0.and(&b.1).or(&a.1.and(&b.0)))
    }

    pub fn uadd_sat(&self, other: &Self) -> Self {
        self.rising(other, Self::unsigned_bounds, ApInt::uadd_sat)
    }

    pub fn sadd_sat(&self, other: &Self) -> Self {
        self.rising(other, Self::signed_bounds, ApInt::sadd_sat)
    }

    pub fn usub_sat(&self, other: &Self) -> Self {
        unless_empty!(self, other);
        Self::inclusive(self.umin().usub_sat(&other.umax()), self.umax().usub_sat(&other.umin()))
    }

    pub fn ssub_sat(&self, other: &Self) -> Self {
        unless_empty!(self, other);
        Self::inclusive(self.smin().ssub_sat(&other.smax()), self.smax().ssub_sat(&other.smin()))
    }

    pub fn umul_sat(&self, other: &Self) -> Self {
        self.rising(other, Self::unsigned_bounds, ApInt::umul_sat)
    }

    pub fn smul_sat(&self, other: &Self) -> Self {
        unless_empty!(self, other);
        Self::signed_corners(&self.signed_bounds(), &other.signed_bounds(), ApInt::smul_sat)
    }

    /// The range of `llvm.umin`.
    pub fn min_unsigned(&self, other: &Self) -> Self {
        self.rising(other, Self::unsigned_bounds, ApInt::umin)
    }

    /// The range of `llvm.umax`.
    pub fn max_unsigned(&self, other: &Self) -> Self {
        self.rising(other, Self::unsigned_bounds, ApInt::umax)
    }

    /// The range of `llvm.smin`.
    pub fn min_signed(&self, other: &Self) -> Self {
        self.rising(other, Self::signed_bounds, ApInt::smin)
    }

    /// The range of `llvm.smax`.
    pub fn max_signed(&self, other: &Self) -> Self {
        self.rising(other, Self::signed_bounds, ApInt::smax)
    }

    pub fn abs(&self, min_is_poison: bool) -> Self {
        let (width, zero) = (self.width(), ApInt::zero(self.width()));
        let start = if self.contains_zero() { Self::single(zero) } else { Self::empty(width) };
        let magnitudes = self.nonzero_halves().fold(start, |result, (low, high)| {
            let (a, b) = (low.abs(), high.abs());
            result.union(&Self::inclusive(a.umin(&b), a.umax(&b)))
        });
        if min_is_poison { magnitudes.intersect(&Self::non_negative(width)) } else { magnitudes }
    }

    fn counts(&self, least: u32, most: u32) -> Self {
        unless_empty!(self);
        Self::inclusive(ApInt::new(self.width(), least.into()), ApInt::new(self.width(), most.max(least).into()))
    }

    pub fn ctlz(&self, zero_is_poison: bool) -> Self {
        let most = self.umin().leading_zeros().min(self.width() - u32::from(zero_is_poison));
        self.counts(self.umax().leading_zeros(), most)
    }

    pub fn cttz(&self, zero_is_poison: bool) -> Self {
        match self.as_single() {
            Some(value) => self.counts(value.trailing_zeros(), 0),
            None if self.contains_zero() && !zero_is_poison => self.counts(0, self.width()),
            None => self.counts(0, self.umax().active_bits() - 1),
        }
    }

    pub fn ctpop(&self) -> Self {
        let (zeros, ones) = self.known_bits();
        self.counts(ones.count_ones().max((!self.contains_zero()).into()), self.width() - zeros.count_ones())
    }

    pub fn zext(&self, width: u32) -> Self {
        if self.empty { Self::empty(width) } else { Self::inclusive(self.umin().zext(width), self.umax().zext(width)) }
    }

    pub fn sext(&self, width: u32) -> Self {
        if self.empty { Self::empty(width) } else { Self::inclusive(self.smin().sext(width), self.smax().sext(width)) }
    }

    pub fn trunc(&self, width: u32) -> Self {
        match self.empty {
            true => Self::empty(width),
            false if self.span().active_bits() > width => Self::full(width),
            false => Self::inclusive(self.first.trunc(width), self.last.trunc(width)),
        }
    }

    pub fn trunc_no_wrap(&self, width: u32, no_wrap: NoWrap) -> Self {
        let mut kept = self.clone();
        if no_wrap.unsigned {
            kept = kept.intersect(&Self::full(width).zext(self.width()));
        }
        if no_wrap.signed {
            kept = kept.intersect(&Self::full(width).sext(self.width()));
        }
        kept.trunc(width)
    }
}
