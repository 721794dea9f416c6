//! Integer arithmetic and comparison of scalars.

use super::split_offset;
use crate::{ApInt, Context, Op, Opcode, Pred, Value};

/// The result of an integer binary operation; `None` where it is poison or undefined whatever its flags.
#[inline]
pub fn int_binary(opcode: Opcode, a: &ApInt, b: &ApInt) -> Option<ApInt> {
    let amount = || Some(b.limited(a.width())).filter(|&amount| amount < a.width());
    Some(match opcode {
        Opcode::Add => a.add(b),
        Opcode::Sub => a.sub(b),
        Opcode::Mul => a.mul(b),
        Opcode::And => a.and(b),
        Opcode::Or => a.or(b),
        Opcode::Xor => a.xor(b),
        Opcode::Shl => a.shl(amount()?),
        Opcode::LShr => a.lshr(amount()?),
        Opcode::AShr => a.ashr(amount()?),
        _ if b.is_zero() => return None,
        Opcode::UDiv => a.udiv(b),
        Opcode::URem => a.urem(b),
        _ if b.is_all_ones() && a.is_signed_min() => return None,
        Opcode::SDiv => a.sdiv(b),
        Opcode::SRem => a.srem(b),
        _ => unreachable!("{opcode:?} is not an integer operation"),
    })
}

pub(super) fn binary(cx: &Context, op: Op, operands: &[Value]) -> Option<Value> {
    let (a, b, ty) = (operands[0], operands[1], op.ty);
    if let (Some(a), Some(b)) = (cx.as_int(a), cx.as_int(b)) {
        return Some(int_binary(op.opcode, &a, &b).map_or_else(|| cx.poison(ty), |result| cx.ap_int(ty, result)));
    }
    if cx.is_poison(a) || cx.is_poison(b) {
        return Some(cx.poison(ty));
    }
    if cx.is_undef_or_poison(a) || cx.is_undef_or_poison(b) {
        return Some(with_undef(cx, op, a, b));
    }
    match op.opcode {
        Opcode::Sub if a == b => Some(cx.zero(ty)),
        Opcode::Add | Opcode::Sub | Opcode::Xor | Opcode::Or if cx.is_zero(b) => Some(a),
        Opcode::Add | Opcode::Xor | Opcode::Or if cx.is_zero(a) => Some(b),
        Opcode::Sub => address_difference(cx, op, a, b),
        _ => None,
    }
}

fn with_undef(cx: &Context, op: Op, a: Value, b: Value) -> Value {
    let (ty, right_is_undef) = (op.ty, cx.is_undef_or_poison(b));
    let known = cx.as_int(if right_is_undef { a } else { b });
    match op.opcode {
        Opcode::Xor if a == b => cx.zero(ty),
        Opcode::Add | Opcode::Sub | Opcode::Xor => cx.undef(ty),
        Opcode::And | Opcode::Or | Opcode::Mul if a == b => a,
        Opcode::Mul if known.is_some_and(|factor| factor.bit(0)) => cx.undef(ty),
        Opcode::And | Opcode::Mul => cx.zero(ty),
        Opcode::Or => cx.all_ones(ty),
        _ if right_is_undef || op.opcode.is_division() && cx.is_zero(b) => cx.poison(ty),
        Opcode::UDiv | Opcode::SDiv if cx.is_one(b) => a,
        opcode if opcode.is_shift() && cx.is_zero(b) => a,
        _ => cx.zero(ty),
    }
}

/// The distance between two addresses that have one base.
fn address_difference(cx: &Context, op: Op, a: Value, b: Value) -> Option<Value> {
    let address = |value| {
        let expr = cx.as_expr(value).filter(|expr| matches!(expr.op.opcode, Opcode::PtrToInt | Opcode::PtrToAddr))?;
        let pointer = expr.operands[0];
        (op.ty.int_width()? <= cx.index_width(cx.const_type(pointer))).then(|| split_offset(cx, pointer))
    };
    let (a, b) = (address(a)?, address(b)?);
    (a.0 == b.0).then(|| cx.int(op.ty, a.1.wrapping_sub(b.1)))
}

pub(super) fn compare(cx: &Context, op: Op, operands: &[Value]) -> Option<Value> {
    let (a, b, pred) = (operands[0], operands[1], op.pred());
    if let (Some(a), Some(b)) = (as_address(cx, a), as_address(cx, b)) {
        return Some(Value::bool(a.compare(pred, &b)));
    }
    if cx.is_poison(a) || cx.is_poison(b) {
        return Some(cx.poison(op.ty));
    }
    let has_undef = cx.is_undef_or_poison(a) || cx.is_undef_or_poison(b);
    if has_undef && (pred.is_equality() || a == b) {
        return Some(cx.undef(op.ty));
    }
    (has_undef || a == b).then(|| Value::bool(pred != Pred::Ne && !pred.is_strict()))
}

/// An integer, or the address of a pointer that was made from one.
pub(super) fn as_address(cx: &Context, value: Value) -> Option<ApInt> {
    cx.as_int(value).or_else(|| {
        let space = cx.const_type(value).address_space()?;
        let width = cx.data_layout().pointer(space).bits;
        if cx.is_zero(value) {
            return Some(ApInt::zero(width));
        }
        let expr = cx.as_expr(value).filter(|expr| expr.op.opcode == Opcode::IntToPtr)?;
        let is_stable = !cx.data_layout().is_non_integral(space) && cx.index_width(expr.op.ty) == width;
        Some(cx.as_int(expr.operands[0]).filter(|_| is_stable)?.zext_or_trunc(width))
    })
}
