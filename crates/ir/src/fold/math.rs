//! Intrinsics on scalar floats. Those that IEEE 754 does not pin down are computed by the host, in double precision.

use crate::Intrinsic::{self, *};
use crate::float::{ApFloat, Round as Rounding};
use crate::{Context, FloatKind, Type, Value};
use smallvec::SmallVec;
use std::cmp::Ordering;

pub(super) fn fold(cx: &Context, intrinsic: Intrinsic, ty: Type, args: &[Value]) -> Option<Value> {
    if args.iter().any(|&arg| cx.is_poison(arg)) && intrinsic.has_attr(crate::Attr::Speculatable) {
        return Some(cx.poison(ty));
    }
    let kind = cx.const_type(args[0]).float_kind()?;
    // An undefined operand may be taken to be zero.
    let float = |&value: &Value| match cx.is_undef_or_poison(value) && cx.const_type(value).is_float() {
        true => Some(ApFloat::zero(kind)),
        false => cx.as_ap_float(value),
    };
    let a = float(&args[0])?;
    let scalar = |value: ApFloat| cx.float(Type::float(kind), value.bits);
    let pair = |first: ApFloat, second: Value| Some(cx.aggregate(ty, &[scalar(first), second]));
    let exponent = || Some(cx.as_i64(args[1])?.clamp(-100_000, 100_000) as i32);
    match intrinsic {
        IsFpClass => Some(Value::bool(u64::from(a.class().bits()) & cx.as_u64(args[1])? != 0)),
        FpToSiSat | FpToUiSat => Some(cx.ap_int(ty, a.to_int(ty.int_width()?, intrinsic == FpToSiSat)?.0)),
        Lround | Llround | Lrint | Llrint => {
            let rounded = float_intrinsic(if matches!(intrinsic, Lround | Llround) { Round } else { Rint }, &[a])?;
            let (result, out_of_range) = rounded.to_int(ty.int_width()?, true)?;
            (!out_of_range).then(|| cx.ap_int(ty, result))
        }
        Ldexp => Some(scalar(a.scale(exponent()?)?.quieted())),
        Powi => {
            let exponent = cx.as_i64(args[1])? as f64;
            Some(scalar(host_math(a, |base| base.powf(exponent))?))
        }
        Frexp => a.frexp().and_then(|(fraction, exponent)| pair(fraction, cx.int(cx.fields(ty)[1], exponent.into()))),
        Modf => {
            let whole = a.round_to_integral(Rounding::TowardZero)?;
            let fraction = if a.is_infinite() { ApFloat::zero(kind) } else { a.sub(whole)? };
            pair(fraction.with_sign(a.is_negative()), scalar(whole))
        }
        SinCos => pair(float_intrinsic(Sin, &[a])?, scalar(float_intrinsic(Cos, &[a])?)),
        _ => Some(scalar(float_intrinsic(intrinsic, &args.iter().map(float).collect::<Option<SmallVec<_, 3>>>()?)?)),
    }
}

/// The result of an intrinsic whose operands and result have one float type.
pub fn float_intrinsic(intrinsic: Intrinsic, args: &[ApFloat]) -> Option<ApFloat> {
    let a = args[0];
    let host = |function: fn(f64) -> f64| host_math(a, function);
    let host_binary = |function: fn(f64, f64) -> f64| host_math(a, |a| function(a, args[1].to_f64()));
    match intrinsic {
        Fabs => Some(a.abs()),
        CopySign => Some(a.with_sign(args[1].is_negative())),
        Floor => a.round_to_integral(Rounding::TowardNegative),
        Ceil => a.round_to_integral(Rounding::TowardPositive),
        Trunc => a.round_to_integral(Rounding::TowardZero),
        Round => a.round_to_integral(Rounding::NearestTiesToAway),
        Rint | NearbyInt | RoundEven => a.round_to_integral(Rounding::NearestTiesToEven),
        Fma | FMulAdd => a.mul_add(args[1], args[2]),
        // The other formats have several encodings of some values.
        Canonicalize if matches!(a.kind, FloatKind::X86Fp80 | FloatKind::PpcFp128) => {
            a.is_zero().then(|| ApFloat::zero(a.kind).with_sign(a.is_negative()))
        }
        Canonicalize => (!a.is_nan()).then_some(a),
        MinNum | MaxNum if a.is_signaling() || args[1].is_signaling() => None,
        MinNum | MinimumNum | Minimum => Some(extremum(a, args[1], Ordering::Less, intrinsic == Minimum)),
        MaxNum | MaximumNum | Maximum => Some(extremum(a, args[1], Ordering::Greater, intrinsic == Maximum)),
        Sqrt => host(f64::sqrt),
        Sin => host(f64::sin),
        Cos => host(f64::cos),
        Tan => host(f64::tan),
        Asin => host(f64::asin),
        Acos => host(f64::acos),
        Atan => host(f64::atan),
        Sinh => host(f64::sinh),
        Cosh => host(f64::cosh),
        Tanh => host(f64::tanh),
        Exp => host(f64::exp),
        Exp2 => host(f64::exp2),
        Exp10 => host(|exponent| 10f64.powf(exponent)),
        Log => host(f64::ln),
        Log2 => host(f64::log2),
        Log10 => host(f64::log10),
        Pow => host_binary(f64::powf),
        Atan2 => host_binary(f64::atan2),
        _ => None,
    }
}

/// Applies a function of the host's, for formats no wider than a double. A NaN result does not depend on the host.
pub fn host_math(value: ApFloat, function: impl FnOnce(f64) -> f64) -> Option<ApFloat> {
    if value.kind.bits() > 64 {
        return None;
    }
    Some(match function(value.to_f64()) {
        result if result.is_nan() => ApFloat::nan(value.kind),
        result => ApFloat::from_f64(value.kind, result),
    })
}

/// The operand that compares as `wanted` to the other, with -0 below +0.
fn extremum(a: ApFloat, b: ApFloat, wanted: Ordering, nan_wins: bool) -> ApFloat {
    match a.compare(b) {
        Some(order) if order.then(b.is_negative().cmp(&a.is_negative())) == wanted => a,
        Some(_) => b,
        None if a.is_nan() == nan_wins => a.quieted(),
        None => b.quieted(),
    }
}
