//! Intrinsics on scalar integers.

use crate::Intrinsic::{self, *};
use crate::{ApInt, Context, Type, Value};

pub(super) fn fold(cx: &Context, intrinsic: Intrinsic, ty: Type, args: &[Value]) -> Option<Value> {
    // An undefined operand may be taken to be zero.
    let arg = |index: usize| {
        let value = *args.get(index)?;
        let undefined = || cx.const_type(value).int_width().filter(|_| cx.is_undef_or_poison(value)).map(ApInt::zero);
        cx.as_int(value).or_else(undefined)
    };
    let a = arg(0)?;
    let width = a.width();
    let count = |count: u32| ApInt::new(width, count.into());
    let amount = |index| arg(index).map(|amount| amount.urem(&count(width).umax(&count(1))).limited(width));
    let with_flag = |(value, overflow): (ApInt, bool)| {
        cx.aggregate(ty, &[cx.ap_int(Type::int(width), value), Value::bool(overflow)])
    };
    let result = match intrinsic {
        Abs if a.is_signed_min() && arg(1)?.is_one() => return Some(cx.poison(ty)),
        Ctlz | Cttz if a.is_zero() && arg(1)?.is_one() => return Some(cx.poison(ty)),
        SShlSat | UShlSat if arg(1)?.limited(width) == width => return Some(cx.poison(ty)),
        Abs => a.abs(),
        Ctlz => count(a.leading_zeros()),
        Cttz => count(a.trailing_zeros()),
        Ctpop => count(a.count_ones()),
        Bswap => a.swap_bytes(),
        BitReverse => a.reverse_bits(),
        SMax => a.smax(&arg(1)?),
        SMin => a.smin(&arg(1)?),
        UMax => a.umax(&arg(1)?),
        UMin => a.umin(&arg(1)?),
        SAddSat => a.sadd_sat(&arg(1)?),
        UAddSat => a.uadd_sat(&arg(1)?),
        SSubSat => a.ssub_sat(&arg(1)?),
        USubSat => a.usub_sat(&arg(1)?),
        SShlSat => a.sshl_sat(arg(1)?.limited(width)),
        UShlSat => a.ushl_sat(arg(1)?.limited(width)),
        SCmp => ApInt::from_i64(ty.int_width()?, a.cmp_signed(&arg(1)?) as i64),
        UCmp => ApInt::from_i64(ty.int_width()?, a.cmp_unsigned(&arg(1)?) as i64),
        Fshl => a.funnel_shl(&arg(1)?, amount(2)?),
        Fshr => a.funnel_shr(&arg(1)?, amount(2)?),
        Clmul => {
            let b = arg(1)?;
            (0..width).filter(|&bit| b.bit(bit)).fold(count(0), |product, bit| product.xor(&a.shl(bit)))
        }
        SMulFix | UMulFix | SMulFixSat | UMulFixSat => {
            fixed_point_product(intrinsic, &a, &arg(1)?, arg(2)?.limited(width))
        }
        SAddWithOverflow => return Some(with_flag(a.sadd_overflow(&arg(1)?))),
        UAddWithOverflow => return Some(with_flag(a.uadd_overflow(&arg(1)?))),
        SSubWithOverflow => return Some(with_flag(a.ssub_overflow(&arg(1)?))),
        USubWithOverflow => return Some(with_flag(a.usub_overflow(&arg(1)?))),
        SMulWithOverflow => return Some(with_flag(a.smul_overflow(&arg(1)?))),
        UMulWithOverflow => return Some(with_flag(a.umul_overflow(&arg(1)?))),
        _ => return None,
    };
    Some(if args.iter().any(|&arg| cx.is_poison(arg)) { cx.poison(ty) } else { cx.ap_int(ty, result) })
}

/// Rounds toward negative infinity.
fn fixed_point_product(intrinsic: Intrinsic, a: &ApInt, b: &ApInt, scale: u32) -> ApInt {
    let (width, wide) = (a.width(), 2 * a.width());
    let signed = || a.sext(wide).mul(&b.sext(wide)).ashr(scale);
    let unsigned = || a.zext(wide).mul(&b.zext(wide)).lshr(scale);
    let product = match intrinsic {
        SMulFix => signed(),
        SMulFixSat => signed().smin(&ApInt::signed_max(width).sext(wide)).smax(&ApInt::signed_min(width).sext(wide)),
        UMulFixSat => unsigned().umin(&ApInt::low_bits(wide, width)),
        _ => unsigned(),
    };
    product.trunc(width)
}
