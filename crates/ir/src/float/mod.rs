//! Floating-point values of every IR format, with exact IEEE 754 results whatever the host.
//!
//! `ppc_fp128` has no exactly specified arithmetic, so operations that would round it return `None`. It is classified
//! by its leading double.

#[cfg(test)]
mod tests;

use crate::FloatKind;
use crate::apint::ApInt;
pub use rustc_apfloat::Round;
use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert, Status};
use std::cmp::Ordering;

/// A bit pattern and its format. Equality is bitwise; [`ApFloat::compare`] is numeric.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct ApFloat {
    pub kind: FloatKind,
    /// For `ppc_fp128`, the leading double is in the low word.
    pub bits: u128,
}

bitflags::bitflags! {
    /// A set of float classes, numbered as in `llvm.is.fpclass` and `nofpclass`.
    #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
    pub struct FloatClass: u16 {
        const SIGNALING_NAN = 1;
        const QUIET_NAN = 1 << 1;
        const NEG_INF = 1 << 2;
        const NEG_NORMAL = 1 << 3;
        const NEG_SUBNORMAL = 1 << 4;
        const NEG_ZERO = 1 << 5;
        const POS_ZERO = 1 << 6;
        const POS_SUBNORMAL = 1 << 7;
        const POS_NORMAL = 1 << 8;
        const POS_INF = 1 << 9;

        const NAN = 0b11;
        const INF = Self::NEG_INF.bits() | Self::POS_INF.bits();
        const NORMAL = Self::NEG_NORMAL.bits() | Self::POS_NORMAL.bits();
        const SUBNORMAL = Self::NEG_SUBNORMAL.bits() | Self::POS_SUBNORMAL.bits();
        const ZERO = Self::NEG_ZERO.bits() | Self::POS_ZERO.bits();
        /// With negative zero.
        const NEGATIVE = 0b1111 << 2;
        /// With positive zero.
        const POSITIVE = 0b1111 << 6;
    }
}

impl FloatClass {
    /// The classes of `-x`.
    pub fn negated(self) -> Self {
        let mirrored = ((self.bits() >> 2) as u8).reverse_bits();
        self & Self::NAN | Self::from_bits_retain(u16::from(mirrored) << 2)
    }

    /// The classes of `|x|`.
    pub fn abs(self) -> Self {
        (self | self.negated()) - Self::NEGATIVE
    }
}

/// Evaluates `$body` with `$F` naming the IEEE format of `$kind`; `ppc_fp128` stands for its leading double.
macro_rules! with_format {
    ($kind:expr, $F:ident => $body:expr) => {
        with_format!(@ $kind, $F, $body, Half: Half, BFloat: BFloat, Float: Single, Double: Double,
            X86Fp80: X87DoubleExtended, Fp128: Quad, PpcFp128: Double)
    };
    (@ $kind:expr, $F:ident, $body:expr, $($variant:ident: $format:ty),*) => {
        match $kind {$(
            FloatKind::$variant => {
                type $F = $format;
                $body
            }
        )*}
    };
}

macro_rules! arithmetic {
    ($($name:ident $operator:tt),*) => {$(
        #[allow(clippy::should_implement_trait, reason = "the result is optional")]
        pub fn $name(self, other: Self) -> Option<Self> {
            self.exact_format()?;
            Some(with_format!(self.kind, F => self.with((self.get::<F>() $operator other.get::<F>()).value)))
        }
    )*};
}

impl ApFloat {
    pub fn new(kind: FloatKind, bits: u128) -> Self {
        Self { kind, bits }
    }

    fn get<F: Float>(self) -> F {
        F::from_bits(self.bits & u128::MAX >> (128 - F::BITS))
    }

    fn with(self, value: impl Float) -> Self {
        Self::new(self.kind, value.to_bits())
    }

    fn exact_format(self) -> Option<()> {
        (self.kind != FloatKind::PpcFp128).then_some(())
    }

    pub fn zero(kind: FloatKind) -> Self {
        Self::new(kind, 0)
    }

    pub fn infinity(kind: FloatKind) -> Self {
        with_format!(kind, F => Self::new(kind, F::INFINITY.to_bits()))
    }

    /// The positive quiet NaN without payload.
    pub fn nan(kind: FloatKind) -> Self {
        with_format!(kind, F => Self::new(kind, F::NAN.to_bits()))
    }

    /// The positive NaN with this payload below its quiet bit, if there is one.
    pub fn nan_with_payload(kind: FloatKind, is_quiet: bool, payload: u128) -> Option<Self> {
        let nan = Self::nan(kind);
        let bits = if is_quiet { nan.bits } else { nan.bits ^ nan.quiet_bit() };
        (payload < nan.quiet_bit() && (is_quiet || payload != 0)).then_some(Self::new(kind, bits | payload))
    }

    /// The bits of the significand, the leading one included.
    pub fn precision(kind: FloatKind) -> u32 {
        with_format!(kind, F => F::PRECISION as u32)
    }

    /// The exponent of the largest finite value.
    pub fn max_exponent(kind: FloatKind) -> i32 {
        with_format!(kind, F => F::MAX_EXP)
    }

    /// `value` rounded to `kind`.
    pub fn from_f64(kind: FloatKind, value: f64) -> Self {
        Self::new(FloatKind::Double, value.to_bits().into()).convert_leading(kind).0
    }

    /// The value rounded to a double.
    pub fn to_f64(self) -> f64 {
        f64::from_bits(self.convert_leading(FloatKind::Double).0.bits as u64)
    }

    /// The constant of `kind` that the text format spells as the double `bits`, if there is one. Unlike a conversion,
    /// this keeps a signaling NaN signaling.
    pub fn from_double_bits(kind: FloatKind, bits: u64) -> Option<Self> {
        let double = Self::new(FloatKind::Double, bits.into());
        let (value, inexact) = double.convert_leading(kind);
        (!inexact).then(|| value.signaling_like(double))
    }

    /// The double that spells this constant in the text format: the inverse of [`Self::from_double_bits`].
    pub fn to_double_bits(self) -> u64 {
        self.convert_leading(FloatKind::Double).0.signaling_like(self).bits as u64
    }

    fn signaling_like(self, original: Self) -> Self {
        if original.is_signaling() { Self::new(self.kind, self.bits & !self.quiet_bit()) } else { self }
    }

    fn quiet_bit(self) -> u128 {
        1 << (Self::precision(self.kind) - 2)
    }

    /// Parses a decimal such as `-1.5e3`, rounding it once, to `kind`.
    pub fn parse_decimal(kind: FloatKind, text: &[u8]) -> Option<Self> {
        let text = str::from_utf8(text).ok()?;
        if kind == FloatKind::Double {
            return Some(Self::new(kind, text.parse::<f64>().ok()?.to_bits().into()));
        }
        with_format!(kind, F => Some(Self::new(kind, text.parse::<F>().ok()?.to_bits())))
    }

    fn convert_leading(self, kind: FloatKind) -> (Self, bool) {
        if kind == self.kind {
            return (self, false);
        }
        // Quad holds every other format exactly, so this rounds once.
        let mut inexact = false;
        let quad: Quad = with_format!(self.kind, F => self.get::<F>().convert(&mut false).value);
        let bits = with_format!(kind, F => FloatConvert::<F>::convert(quad, &mut inexact).value.to_bits());
        (Self::new(kind, bits), inexact)
    }

    /// The value rounded to `kind`, and whether that changed it.
    pub fn convert(self, kind: FloatKind) -> Option<(Self, bool)> {
        let (value, inexact) = self.convert_leading(kind);
        let needs_two_doubles = kind == FloatKind::PpcFp128 && inexact;
        (self.trailing_double() == 0.0 && !needs_two_doubles).then_some((value, inexact))
    }

    fn trailing_double(self) -> f64 {
        if self.kind == FloatKind::PpcFp128 { f64::from_bits((self.bits >> 64) as u64) } else { 0.0 }
    }

    /// The integer rounded to `kind`, and whether that changed it. `None` beyond 128 significant bits.
    pub fn from_int(kind: FloatKind, value: &ApInt, signed: bool) -> Option<(Self, bool)> {
        let negative = signed && value.is_negative();
        let magnitude = if negative { value.neg().to_u128() } else { value.to_u128() }?;
        let rounded = with_format!(kind, F => F::from_u128(magnitude).map(F::to_bits));
        let (result, inexact) = (Self::new(kind, rounded.value), rounded.status != Status::OK);
        let result = if negative { Self::new(kind, result.bits | result.sign_bit()) } else { result };
        (!inexact || kind != FloatKind::PpcFp128).then_some((result, inexact))
    }

    /// The value rounded toward zero and clamped to the integer type (NaN gives zero), and whether it was out of
    /// range. `None` if the result cannot be computed exactly.
    pub fn to_int(self, width: u32, signed: bool) -> Option<(ApInt, bool)> {
        if self.trailing_double() != 0.0 {
            return None;
        }
        if self.is_nan() {
            return Some((ApInt::zero(width), true));
        }
        let negative = self.is_negative();
        let magnitude = with_format!(self.kind, F => self.get::<F>().abs().to_u128(128));
        let huge = magnitude.status.contains(Status::INVALID_OP);
        if huge && width > 128 && !self.is_infinite() {
            return None;
        }
        let limit = match (signed, negative) {
            (true, true) => ApInt::signed_min(width),
            (true, false) => ApInt::signed_max(width),
            (false, true) => ApInt::zero(width),
            (false, false) => ApInt::all_ones(width),
        };
        if huge || limit.to_u128().is_some_and(|limit| magnitude.value > limit) {
            return Some((limit, true));
        }
        let value = ApInt::from_u128(width, magnitude.value);
        Some((if negative { value.neg() } else { value }, false))
    }

    arithmetic!(add +, sub -, mul *, div /, rem %);

    /// `self * factor + addend`, rounded once.
    pub fn mul_add(self, factor: Self, addend: Self) -> Option<Self> {
        self.exact_format()?;
        Some(with_format!(self.kind, F => self.with(self.get::<F>().mul_add(factor.get(), addend.get()).value)))
    }

    pub fn round_to_integral(self, round: Round) -> Option<Self> {
        self.exact_format()?;
        Some(with_format!(self.kind, F => self.with(self.get::<F>().round_to_integral(round).value)))
    }

    /// `self * 2^exponent`.
    pub fn scale(self, exponent: i32) -> Option<Self> {
        self.exact_format()?;
        Some(with_format!(self.kind, F => self.with(self.get::<F>().scalbn(exponent))))
    }

    /// A fraction in `[0.5, 1)` and the power of two that scales it to the value. The exponent of a zero, an infinity
    /// or a NaN is zero.
    pub fn frexp(self) -> Option<(Self, i32)> {
        self.exact_format()?;
        let mut exponent = 0;
        let fraction = with_format!(self.kind, F => self.with(self.get::<F>().frexp(&mut exponent)));
        Some((fraction, if self.is_finite() { exponent } else { 0 }))
    }

    /// `1 / self`, if that is exact and normal.
    pub fn exact_inverse(self) -> Option<Self> {
        self.exact_format()?;
        with_format!(self.kind, F => self.get::<F>().get_exact_inverse().map(|value| self.with(value)))
    }

    /// `None` if either is a NaN.
    pub fn compare(self, other: Self) -> Option<Ordering> {
        let leading = with_format!(self.kind, F => self.get::<F>().partial_cmp(&other.get::<F>()))?;
        Some(leading.then(self.trailing_double().partial_cmp(&other.trailing_double()).unwrap_or(Ordering::Equal)))
    }

    fn sign_bit(self) -> u128 {
        with_format!(self.kind, F => 1 << (F::BITS - 1))
    }

    /// The sign bit, of zeros and NaNs too.
    pub fn is_negative(self) -> bool {
        self.bits & self.sign_bit() != 0
    }

    pub fn negated(self) -> Self {
        let trailing_sign = if self.kind == FloatKind::PpcFp128 { 1 << 127 } else { 0 };
        Self::new(self.kind, self.bits ^ self.sign_bit() ^ trailing_sign)
    }

    pub fn with_sign(self, negative: bool) -> Self {
        if self.is_negative() == negative { self } else { self.negated() }
    }

    pub fn abs(self) -> Self {
        self.with_sign(false)
    }

    /// The same value, but quiet if it is a signaling NaN.
    pub fn quieted(self) -> Self {
        if self.is_nan() { Self::new(self.kind, self.bits | self.quiet_bit()) } else { self }
    }

    /// The one class that the value is in.
    pub fn class(self) -> FloatClass {
        fn positive_class(value: impl Float) -> FloatClass {
            match value.category() {
                rustc_apfloat::Category::NaN if value.is_signaling() => FloatClass::SIGNALING_NAN,
                rustc_apfloat::Category::NaN => FloatClass::QUIET_NAN,
                rustc_apfloat::Category::Infinity => FloatClass::POS_INF,
                rustc_apfloat::Category::Zero => FloatClass::POS_ZERO,
                rustc_apfloat::Category::Normal if value.is_denormal() => FloatClass::POS_SUBNORMAL,
                rustc_apfloat::Category::Normal => FloatClass::POS_NORMAL,
            }
        }
        let class = with_format!(self.kind, F => positive_class(self.get::<F>()));
        if self.is_negative() { class.negated() } else { class }
    }

    pub fn is_nan(self) -> bool {
        FloatClass::NAN.contains(self.class())
    }

    pub fn is_signaling(self) -> bool {
        self.class() == FloatClass::SIGNALING_NAN
    }

    pub fn is_infinite(self) -> bool {
        FloatClass::INF.contains(self.class())
    }

    pub fn is_finite(self) -> bool {
        !(FloatClass::INF | FloatClass::NAN).contains(self.class())
    }

    /// Of either sign.
    pub fn is_zero(self) -> bool {
        FloatClass::ZERO.contains(self.class())
    }

    pub fn is_subnormal(self) -> bool {
        FloatClass::SUBNORMAL.contains(self.class())
    }

    pub fn is_integer(self) -> bool {
        self.is_finite() && self.round_to_integral(Round::TowardZero) == Some(self)
    }

    /// Whether this is `value` exactly, the sign of a zero included.
    pub fn is_exactly(self, value: f64) -> bool {
        Self::from_double_bits(self.kind, value.to_bits()) == Some(self)
    }
}
