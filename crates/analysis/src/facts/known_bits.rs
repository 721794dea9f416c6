//! Which bits of an integer are known, and how operations carry that knowledge.

use ferropt_ir::range::Range;
use ferropt_ir::{ApInt, Flags, Opcode};

/// What holds of a value, or of every lane of a vector, unless it is poison.
///
/// No bit at or above `width` is set in either mask. A bit that is in both means that there is no such value. Beyond
/// [`KnownBits::MAX_WIDTH`] nothing is ever known, and the transfer functions must not be used.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct KnownBits {
    pub zeros: u128,
    pub ones: u128,
    pub width: u32,
}

#[inline]
fn low_bits(count: u32) -> u128 {
    !u128::MAX.unbounded_shl(count)
}

#[allow(clippy::should_implement_trait, reason = "these are named after instructions")]
impl KnownBits {
    pub const MAX_WIDTH: u32 = 128;

    #[inline]
    pub fn unknown(width: u32) -> Self {
        Self { zeros: 0, ones: 0, width }
    }

    /// `value`, truncated to a width of at most 128.
    #[inline]
    pub fn constant(width: u32, value: u128) -> Self {
        Self::new(width, !value, value)
    }

    /// Ignores bits beyond the width.
    #[inline]
    pub fn new(width: u32, zeros: u128, ones: u128) -> Self {
        Self { zeros: zeros & low_bits(width), ones: ones & low_bits(width), width }
    }

    /// Every claim at once: true of no value, and neutral for [`Self::common`].
    #[inline]
    pub fn impossible(width: u32) -> Self {
        Self::new(width, u128::MAX, u128::MAX)
    }

    pub fn from_range(range: &Range) -> Self {
        if range.width() > Self::MAX_WIDTH {
            return Self::unknown(range.width());
        }
        let (zeros, ones) = range.known_bits();
        Self::new(range.width(), zeros.low_u128(), ones.low_u128())
    }

    pub fn to_range(self) -> Range {
        if self.is_unknown() {
            return Range::full(self.width);
        }
        Range::from_known_bits(&ApInt::from_u128(self.width, self.zeros), &ApInt::from_u128(self.width, self.ones))
    }

    /// All bits of the width.
    #[inline]
    pub fn mask(self) -> u128 {
        low_bits(self.width)
    }

    #[inline]
    pub fn sign_bit(self) -> u128 {
        1u128.unbounded_shl(self.width - 1)
    }

    /// The `count` highest bits.
    #[inline]
    fn high_bits(self, count: u32) -> u128 {
        self.mask() & !low_bits(self.width.saturating_sub(count))
    }

    #[inline]
    pub fn known(self) -> u128 {
        self.zeros | self.ones
    }

    #[inline]
    pub fn is_unknown(self) -> bool {
        self.known() == 0
    }

    #[inline]
    pub fn as_constant(self) -> Option<u128> {
        (self.known() == self.mask()).then_some(self.ones)
    }

    #[inline]
    pub fn is_zero(self) -> bool {
        self.zeros == self.mask()
    }

    #[inline]
    pub fn is_negative(self) -> bool {
        self.ones & self.sign_bit() != 0
    }

    #[inline]
    pub fn is_non_negative(self) -> bool {
        self.zeros & self.sign_bit() != 0
    }

    /// The bits that may be set, which are also the unsigned maximum.
    #[inline]
    pub fn maybe_ones(self) -> u128 {
        !self.zeros & self.mask()
    }

    #[inline]
    fn leading(self, bits: u128) -> u32 {
        bits.unbounded_shl(128u32.wrapping_sub(self.width)).leading_ones()
    }

    /// At least this many.
    #[inline]
    pub fn leading_zeros(self) -> u32 {
        self.leading(self.zeros)
    }

    /// At least this many.
    #[inline]
    pub fn leading_ones(self) -> u32 {
        self.leading(self.ones)
    }

    /// At least this many.
    #[inline]
    pub fn trailing_zeros(self) -> u32 {
        self.zeros.trailing_ones()
    }

    #[inline]
    pub fn max_leading_zeros(self) -> u32 {
        self.width - self.ones.bit_width()
    }

    #[inline]
    pub fn max_trailing_zeros(self) -> u32 {
        if self.ones == 0 { self.width } else { self.ones.trailing_zeros() }
    }

    /// At least this many leading bits equal the sign.
    #[inline]
    pub fn sign_bits(self) -> u32 {
        self.leading_zeros().max(self.leading_ones()).max(1)
    }

    /// What holds of a value that is one or the other.
    #[inline]
    pub fn common(self, other: Self) -> Self {
        Self { zeros: self.zeros & other.zeros, ones: self.ones & other.ones, ..self }
    }

    /// What holds of a value that both describe.
    #[inline]
    pub fn combined(self, other: Self) -> Self {
        Self { zeros: self.zeros | other.zeros, ones: self.ones | other.ones, ..self }
    }

    #[inline]
    pub fn with_leading_zeros(self, count: u32) -> Self {
        Self { zeros: self.zeros | self.high_bits(count), ..self }
    }

    #[inline]
    pub fn with_leading_ones(self, count: u32) -> Self {
        Self { ones: self.ones | self.high_bits(count), ..self }
    }

    #[inline]
    pub fn with_trailing_zeros(self, count: u32) -> Self {
        Self { zeros: self.zeros | low_bits(count.min(self.width)), ..self }
    }

    /// Only what is known of the bits of `mask`.
    #[inline]
    pub fn only(self, mask: u128) -> Self {
        Self { zeros: self.zeros & mask, ones: self.ones & mask, ..self }
    }

    /// A number that is at most `most`.
    #[inline]
    pub fn at_most(width: u32, most: u128) -> Self {
        Self::new(width, !low_bits(most.bit_width()), 0)
    }

    #[inline]
    pub fn not(self) -> Self {
        Self { zeros: self.ones, ones: self.zeros, ..self }
    }

    #[inline]
    pub fn and(self, other: Self) -> Self {
        Self { zeros: self.zeros | other.zeros, ones: self.ones & other.ones, ..self }
    }

    #[inline]
    pub fn or(self, other: Self) -> Self {
        Self { zeros: self.zeros & other.zeros, ones: self.ones | other.ones, ..self }
    }

    #[inline]
    pub fn xor(self, other: Self) -> Self {
        Self::constant(self.width, self.ones ^ other.ones).only(self.known() & other.known())
    }

    #[inline]
    pub fn zext_or_trunc(self, width: u32) -> Self {
        Self::new(width, self.zeros | !self.mask(), self.ones)
    }

    #[inline]
    pub fn sext_or_trunc(self, width: u32) -> Self {
        let extend = |bits: u128| ((bits << (128 - self.width)) as i128 >> (128 - self.width)) as u128;
        Self::new(width, extend(self.zeros), extend(self.ones))
    }

    /// A sum's bit is known where both operands' bits are, and the least and the greatest sum carry alike into it.
    #[inline]
    fn add_with_carry(self, other: Self, carry: u128) -> Self {
        let sum = |a: u128, b: u128| a.wrapping_add(b).wrapping_add(carry);
        let (least, most) = (sum(self.ones, other.ones), sum(!self.zeros, !other.zeros));
        Self::constant(self.width, least).only(self.known() & other.known() & !(least ^ most))
    }

    #[inline]
    pub fn add(self, other: Self) -> Self {
        self.add_with_carry(other, 0)
    }

    #[inline]
    pub fn sub(self, other: Self) -> Self {
        self.add_with_carry(other.not(), 1)
    }

    pub fn mul(self, other: Self) -> Self {
        let (zeros, known) = (Self::trailing_zeros, |bits: Self| bits.known().trailing_ones());
        let exact = (known(self) + zeros(other)).min(known(other) + zeros(self));
        let low = Self::constant(self.width, self.ones.wrapping_mul(other.ones)).only(low_bits(exact));
        match self.maybe_ones().checked_mul(other.maybe_ones()) {
            Some(most) => low.combined(Self::at_most(self.width, most)),
            None => low,
        }
    }

    /// `amount` must be below the width.
    #[inline]
    pub fn shl(self, amount: u32) -> Self {
        Self::new(self.width, self.zeros << amount | low_bits(amount), self.ones << amount)
    }

    /// `amount` must be below the width.
    #[inline]
    pub fn lshr(self, amount: u32) -> Self {
        Self { zeros: self.zeros >> amount, ones: self.ones >> amount, ..self }.with_leading_zeros(amount)
    }

    /// `amount` must be below the width.
    #[inline]
    pub fn ashr(self, amount: u32) -> Self {
        Self::new(self.width - amount, self.zeros >> amount, self.ones >> amount).sext_or_trunc(self.width)
    }

    fn shift(self, opcode: Opcode, amount: Self) -> Self {
        /// With more possible amounts than this, only the least is considered.
        const FEW: u32 = 8;
        let by = |amount: u128| match opcode {
            Opcode::Shl => self.shl(amount as u32),
            Opcode::LShr => self.lshr(amount as u32),
            _ => self.ashr(amount as u32),
        };
        let (least, limit) = (amount.ones, u128::from(self.width));
        if least >= limit {
            return Self::constant(self.width, 0);
        }
        let mut result = by(least);
        let free = !amount.known() & (limit.next_power_of_two() - 1);
        if 1 << free.count_ones() > FEW {
            let unknown = Self::unknown(self.width);
            return match opcode {
                Opcode::Shl => unknown.with_trailing_zeros(result.trailing_zeros()),
                Opcode::LShr => unknown.with_leading_zeros(result.leading_zeros()),
                _ => result.only(self.high_bits(result.sign_bits())),
            };
        }
        let mut extra = free;
        while extra != 0 {
            if least | extra < limit {
                result = result.common(by(least | extra));
            }
            extra = (extra - 1) & free;
        }
        result
    }

    fn remainder(self, opcode: Opcode, divisor: Self) -> Self {
        let low = self.only(low_bits(divisor.trailing_zeros()));
        let is_power_of_two = divisor.as_constant().is_some_and(u128::is_power_of_two);
        if opcode == Opcode::URem || self.is_non_negative() && divisor.is_non_negative() {
            let most = self.maybe_ones().min(divisor.maybe_ones().saturating_sub(1));
            low.combined(Self::at_most(self.width, most))
        } else if self.is_non_negative() {
            low.with_leading_zeros(self.leading_zeros())
        } else if is_power_of_two && low.trailing_zeros() == divisor.trailing_zeros() {
            Self::constant(self.width, 0)
        } else if is_power_of_two && self.is_negative() && low.ones != 0 {
            low.with_leading_ones(self.width - divisor.trailing_zeros())
        } else {
            low
        }
    }

    fn quotient(self, opcode: Opcode, flags: Flags, divisor: Self) -> Self {
        let mut result = Self::unknown(self.width);
        if opcode == Opcode::UDiv || self.is_non_negative() && divisor.is_non_negative() {
            result = Self::at_most(self.width, self.maybe_ones() / divisor.ones.max(1));
        } else if self.is_negative() && divisor.is_negative() {
            result = result.with_leading_zeros(1);
        }
        if flags.contains(Flags::EXACT) {
            result = result.with_trailing_zeros(self.trailing_zeros().saturating_sub(divisor.max_trailing_zeros()));
            result.ones |= self.ones & 1;
        }
        result
    }

    /// The result of an integer binary operation.
    pub fn binary(opcode: Opcode, flags: Flags, a: Self, b: Self) -> Self {
        let result = match opcode {
            Opcode::And => return a.and(b),
            Opcode::Or => return a.or(b),
            Opcode::Xor => return a.xor(b),
            Opcode::URem | Opcode::SRem => return a.remainder(opcode, b),
            Opcode::UDiv | Opcode::SDiv => return a.quotient(opcode, flags, b),
            Opcode::LShr | Opcode::AShr => return a.shift(opcode, b),
            Opcode::Shl => a.shift(opcode, b),
            Opcode::Add => a.add(b),
            Opcode::Sub => a.sub(b),
            _ => a.mul(b),
        };
        let sign = |bits: Self| bits.only(bits.sign_bit());
        let mut implied = Self::unknown(a.width);
        if flags.contains(Flags::NSW) {
            implied = match opcode {
                Opcode::Add => sign(a.common(b)),
                Opcode::Sub => sign(a.common(b.not())),
                Opcode::Shl => sign(a),
                _ if a.xor(b).is_non_negative() => implied.with_leading_zeros(1),
                _ => implied,
            };
        }
        if flags.contains(Flags::NUW) {
            implied = match opcode {
                Opcode::Add => implied.with_leading_ones(a.leading_ones().max(b.leading_ones())),
                Opcode::Sub => implied.with_leading_zeros(a.leading_zeros()),
                _ => implied,
            };
        }
        result.combined(implied.only(!result.known()))
    }

    /// The magnitude, which for the signed minimum is itself.
    pub fn abs(self, min_is_poison: bool) -> Self {
        if self.is_non_negative() {
            return self;
        }
        let negated = Self::constant(self.width, 0).sub(self);
        let result = if self.is_negative() { negated } else { self.common(negated) };
        let is_never_min = min_is_poison || self.ones & !self.sign_bit() != 0;
        if is_never_min && !result.is_negative() { result.with_leading_zeros(1) } else { result }
    }

    /// Applies a permutation of the bits.
    pub fn permuted(self, permute: fn(u128) -> u128) -> Self {
        let apply = |bits| permute(bits) >> (128 - self.width);
        Self::new(self.width, apply(self.zeros), apply(self.ones))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use ferropt_ir::fold::int_binary;

    const WIDTH: u32 = 4;

    fn all() -> impl Iterator<Item = (KnownBits, Vec<ApInt>)> {
        let masks =
            (0..1 << WIDTH).flat_map(|zeros| (0..1 << WIDTH).map(move |ones| KnownBits::new(WIDTH, zeros, ones)));
        masks.filter(|bits| bits.zeros & bits.ones == 0).map(|bits| {
            (bits, (0..1 << WIDTH).map(|value| ApInt::new(WIDTH, value)).filter(|value| admits(bits, value)).collect())
        })
    }

    fn admits(bits: KnownBits, value: &ApInt) -> bool {
        value.low_u128() & bits.zeros == 0 && value.low_u128() & bits.ones == bits.ones
    }

    fn keeps_its_flags(opcode: Opcode, flags: Flags, x: &ApInt, y: &ApInt) -> bool {
        let (unsigned, signed) = match opcode {
            Opcode::Add => (x.uadd_overflow(y), x.sadd_overflow(y)),
            Opcode::Sub => (x.usub_overflow(y), x.ssub_overflow(y)),
            Opcode::Mul => (x.umul_overflow(y), x.smul_overflow(y)),
            Opcode::Shl => (x.ushl_overflow(y.limited(WIDTH)), x.sshl_overflow(y.limited(WIDTH))),
            Opcode::UDiv => return flags != Flags::EXACT || x.urem(y).is_zero(),
            Opcode::SDiv => return flags != Flags::EXACT || x.srem(y).is_zero(),
            _ => return true,
        };
        !(flags == Flags::NUW && unsigned.1 || flags == Flags::NSW && signed.1)
    }

    #[test]
    fn binary_operations_admit_every_result() {
        let all: Vec<_> = all().collect();
        for &opcode in Opcode::ALL.iter().filter(|opcode| opcode.is_int_binary()) {
            for flags in [Flags::EXACT, Flags::NSW, Flags::NUW] {
                for ((a, xs), (b, ys)) in all.iter().flat_map(|a| all.iter().map(move |b| (a, b))) {
                    let bits = KnownBits::binary(opcode, flags, *a, *b);
                    for (x, y) in xs.iter().flat_map(|x| ys.iter().map(move |y| (x, y))) {
                        let result = int_binary(opcode, x, y).filter(|_| keeps_its_flags(opcode, flags, x, y));
                        assert!(result.is_none_or(|result| admits(bits, &result)), "{opcode:?} {flags:?} {x} {y}");
                    }
                }
            }
        }
    }

    #[test]
    fn unary_operations_admit_every_result() {
        for (bits, values) in all() {
            for value in values {
                assert!(admits(bits.abs(!value.is_signed_min()), &value.abs()));
                assert!(admits(bits.sext_or_trunc(7), &value.sext(7)));
                assert!(admits(bits.permuted(u128::reverse_bits), &value.reverse_bits()));
                assert!((bits.leading_zeros()..=bits.max_leading_zeros()).contains(&value.leading_zeros()));
                assert!(bits.to_range().contains(&value));
            }
        }
    }
}
