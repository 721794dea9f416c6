//! Conversions of scalars, apart from `bitcast`.

use super::fold_or_expression;
use super::int::as_address;
use crate::float::ApFloat;
use crate::{Context, Op, Opcode, Value};

pub(super) fn cast(cx: &Context, op: Op, operands: &[Value]) -> Option<Value> {
    use Opcode::*;
    let (value, ty) = (operands[0], op.ty);
    if cx.is_poison(value) {
        return Some(cx.poison(ty));
    }
    if cx.is_undef_or_poison(value) {
        // These cannot yield every value.
        return Some(if matches!(op.opcode, ZExt | SExt | UiToFp | SiToFp) { cx.zero(ty) } else { cx.undef(ty) });
    }
    match op.opcode {
        Trunc if cx.as_expr(value).is_some() => {
            let expr = cx.as_expr(value).filter(|expr| matches!(expr.op.opcode, Trunc | PtrToInt))?;
            fold_or_expression(cx, Op::new(expr.op.opcode, ty), &expr.operands)
        }
        Trunc | ZExt => Some(cx.ap_int(ty, cx.as_int(value)?.zext_or_trunc(ty.int_width()?))),
        SExt => Some(cx.ap_int(ty, cx.as_int(value)?.sext(ty.int_width()?))),
        PtrToInt | PtrToAddr => Some(cx.ap_int(ty, as_address(cx, value)?.zext_or_trunc(ty.int_width()?))),
        IntToPtr if cx.is_zero(value) => Some(cx.zero(ty)),
        IntToPtr => {
            let expr = cx.as_expr(value).filter(|expr| expr.op.opcode == PtrToInt)?;
            let is_lossless = expr.op.ty.int_width() >= cx.int_ptr_type(ty).int_width();
            (is_lossless && cx.const_type(expr.operands[0]) == ty).then_some(expr.operands[0])
        }
        FpTrunc | FpExt => Some(cx.float(ty, cx.as_ap_float(value)?.convert(ty.float_kind()?)?.0.bits)),
        FpToUi | FpToSi => match cx.as_ap_float(value)?.to_int(ty.int_width()?, op.opcode == FpToSi)? {
            (result, false) => Some(cx.ap_int(ty, result)),
            (_, true) => Some(cx.poison(ty)),
        },
        UiToFp | SiToFp => {
            Some(cx.float(ty, ApFloat::from_int(ty.float_kind()?, &cx.as_int(value)?, op.opcode == SiToFp)?.0.bits))
        }
        _ => None,
    }
}
