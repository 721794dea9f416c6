//! Float arithmetic and comparison of scalars, in the default environment.

use crate::float::ApFloat;
use crate::{Context, Op, Opcode, Pred, Value};
use std::cmp::Ordering;

pub(super) fn arithmetic(cx: &Context, op: Op, operands: &[Value]) -> Option<Value> {
    let ty = op.ty;
    if operands.iter().any(|&operand| cx.is_poison(operand)) {
        return Some(cx.poison(ty));
    }
    match operands.iter().filter(|&&operand| cx.is_undef_or_poison(operand)).count() {
        0 => {}
        count if count == operands.len() => return Some(operands[0]),
        // The undefined operand may be a NaN.
        _ => return Some(cx.float(ty, ApFloat::nan(ty.float_kind()?).bits)),
    }
    let a = cx.as_ap_float(operands[0])?;
    let operation = match op.opcode {
        Opcode::FNeg => return Some(cx.float(ty, a.negated().bits)),
        Opcode::FAdd => ApFloat::add,
        Opcode::FSub => ApFloat::sub,
        Opcode::FMul => ApFloat::mul,
        Opcode::FDiv => ApFloat::div,
        _ => ApFloat::rem,
    };
    Some(cx.float(ty, operation(a, cx.as_ap_float(operands[1])?)?.bits))
}

/// Whether a float predicate holds for operands in this order; `None` is unordered.
pub fn compare_floats(pred: Pred, order: Option<Ordering>) -> bool {
    let outcome = match order {
        Some(Ordering::Equal) => Pred::Oeq,
        Some(Ordering::Greater) => Pred::Ogt,
        Some(Ordering::Less) => Pred::Olt,
        None => Pred::Uno,
    };
    pred as u8 & outcome as u8 != 0
}

pub(super) fn compare(cx: &Context, op: Op, operands: &[Value]) -> Option<Value> {
    if operands.iter().any(|&operand| cx.is_poison(operand)) {
        return Some(cx.poison(op.ty));
    }
    let order = match operands.iter().any(|&operand| cx.is_undef_or_poison(operand)) {
        true => None,
        false => cx.as_ap_float(operands[0])?.compare(cx.as_ap_float(operands[1])?),
    };
    Some(Value::bool(compare_floats(op.pred(), order)))
}
