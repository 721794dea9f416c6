//! Operations that move the elements of vectors and aggregates.

use super::{MAX_LANES, is_plain};
use crate::{Const, Context, Op, Type, Value};
use smallvec::SmallVec;

/// The elements of a constant fixed vector, struct or array of moderate length.
pub fn lanes(cx: &Context, value: Value) -> Option<SmallVec<Value, 16>> {
    cx.constant(value)?;
    let count = cx.element_count(cx.const_type(value)).filter(|&count| count <= MAX_LANES)?;
    (0..count).map(|index| cx.element(value, index)).collect()
}

/// The lanes that a fixed shuffle mask picks; `None` stands for poison.
pub fn shuffle_mask(cx: &Context, mask: Value) -> Option<SmallVec<Option<u32>, 16>> {
    Some(lanes(cx, mask)?.iter().map(|&lane| cx.as_u64(lane).map(|lane| lane as u32)).collect())
}

pub(super) fn select(cx: &Context, op: Op, operands: &[Value]) -> Option<Value> {
    let (condition, a, b) = (operands[0], operands[1], operands[2]);
    match condition.as_bool() {
        Some(condition) => Some(if condition { a } else { b }),
        None if cx.is_poison(condition) => Some(cx.poison(op.ty)),
        None if cx.is_undef_or_poison(condition) => Some(if cx.is_undef_or_poison(a) { a } else { b }),
        None if a == b || cx.is_poison(b) || cx.is_undef_or_poison(b) && is_plain(cx, a) => Some(a),
        None if cx.is_poison(a) || cx.is_undef_or_poison(a) && is_plain(cx, b) => Some(b),
        None => None,
    }
}

/// Whether `index` may be taken to lie beyond the vector type `ty`.
fn is_out_of_bounds(cx: &Context, ty: Type, index: Value) -> bool {
    let beyond = |(index, count): (crate::ApInt, u64)| index.to_u64().is_none_or(|index| index >= count);
    cx.is_undef_or_poison(index) || cx.as_int(index).zip(cx.element_count(ty)).is_some_and(beyond)
}

pub(super) fn extract_element(cx: &Context, ty: Type, vector: Value, index: Value) -> Option<Value> {
    if is_out_of_bounds(cx, cx.const_type(vector), index) {
        return Some(cx.poison(ty));
    }
    match cx.constant(vector)? {
        Const::Aggregate(..) => cx.element(vector, cx.as_u64(index)?),
        _ => cx.element(vector, 0),
    }
}

pub(super) fn insert_element(cx: &Context, ty: Type, operands: &[Value]) -> Option<Value> {
    let (vector, element, index) = (operands[0], operands[1], operands[2]);
    if is_out_of_bounds(cx, ty, index) {
        return Some(cx.poison(ty));
    }
    if cx.splat(ty, element) == vector {
        return Some(vector);
    }
    insert_value(cx, vector, element, &[index])
}

pub(super) fn insert_value(cx: &Context, aggregate: Value, element: Value, indices: &[Value]) -> Option<Value> {
    let Some((&index, inner)) = indices.split_first() else { return Some(element) };
    let mut elements = lanes(cx, aggregate)?;
    let slot = elements.get_mut(cx.as_u64(index)? as usize)?;
    *slot = insert_value(cx, *slot, element, inner)?;
    Some(cx.aggregate(cx.const_type(aggregate), &elements))
}

pub(super) fn shuffle(cx: &Context, ty: Type, operands: &[Value]) -> Option<Value> {
    let (left, right, mask) = (operands[0], operands[1], operands[2]);
    if cx.is_undef_or_poison(mask) {
        return Some(cx.poison(ty));
    }
    if cx.is_zero(mask) {
        // A scalable splat is spelled as a shuffle of an insertion.
        let inserted =
            cx.as_expr(left).filter(|it| it.op.opcode == crate::Opcode::InsertElement && cx.is_zero(it.operands[2]));
        return Some(cx.splat(ty, inserted.map(|expr| expr.operands[1]).or_else(|| cx.element(left, 0))?));
    }
    let count = cx.element_count(cx.const_type(left))?;
    let pick = |lane: Option<u32>| match lane.map(u64::from) {
        None => Some(cx.poison(cx.scalar_type(ty))),
        Some(lane) if lane < count => cx.element(left, lane),
        Some(lane) => cx.element(right, lane - count),
    };
    Some(cx.aggregate(ty, &shuffle_mask(cx, mask)?.into_iter().map(pick).collect::<Option<SmallVec<_, 16>>>()?))
}
