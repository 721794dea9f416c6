//! Constant addresses, in the canonical form of a base and a byte offset.

use super::int::as_address;
use crate::{ApInt, Const, ConstExpr, Context, Flags, Op, Opcode, Type, Value};

/// The bytes that a GEP over `source` adds, wrapped to 64 bits, if its indices are constants or splats.
#[inline]
pub fn constant_gep_offset(cx: &Context, source: Type, indices: &[Value]) -> Option<i64> {
    let (mut ty, mut offset) = (source, 0i64);
    for (position, &index) in indices.iter().enumerate() {
        let index = match index.as_small_int() {
            Some((_, index)) => index,
            None if index.is_const() => cx.as_i64(cx.unsplat(index))?,
            None => return None,
        };
        let is_field = position > 0 && ty.is_struct();
        let outer = ty;
        if position > 0 {
            ty = cx.element_type(ty, index as u64)?;
        }
        let step = match index {
            0 => 0,
            _ if is_field => *cx.field_offsets(outer).get(index as usize)? as i64,
            _ => (cx.index_stride(outer, position)? as i64).wrapping_mul(index),
        };
        offset = offset.wrapping_add(step);
    }
    Some(offset)
}

/// `offset` as the signed index type of `pointer` holds it; `None` if that is wider than 64 bits.
fn wrapped(cx: &Context, pointer: Type, offset: i64) -> Option<i64> {
    let unused = 64u32.checked_sub(cx.index_width(pointer))?;
    Some(offset << unused >> unused)
}

/// The base and offset of a scalar constant GEP.
fn as_step(cx: &Context, pointer: Value) -> Option<(&ConstExpr, i64)> {
    let expr = cx.as_expr(pointer).filter(|expr| expr.op.opcode == Opcode::Gep && expr.op.ty.is_ptr())?;
    Some((expr, wrapped(cx, expr.op.ty, constant_gep_offset(cx, expr.op.inner_type, &expr.operands[1..])?)?))
}

/// A constant pointer without its constant GEPs, and the bytes that they add.
pub fn split_offset(cx: &Context, mut pointer: Value) -> (Value, i64) {
    let mut total = 0i64;
    while let Some((expr, offset)) = as_step(cx, pointer) {
        total = wrapped(cx, expr.op.ty, total.wrapping_add(offset)).unwrap_or_default();
        pointer = expr.operands[0];
    }
    (pointer, total)
}

/// The constant `offset` bytes from the scalar pointer `base`, with GEP `flags`.
pub fn with_offset(cx: &Context, mut base: Value, offset: i64, mut flags: Flags) -> Option<Value> {
    let ty = cx.const_type(base);
    let mut offset = wrapped(cx, ty, offset)?;
    if offset == 0 {
        return Some(base);
    }
    let mut in_range = None;
    while let Some((expr, step)) = as_step(cx, base) {
        // The range is relative to the result.
        let shifted = |(start, end): (i64, i64)| (start.wrapping_sub(offset), end.wrapping_sub(offset));
        in_range = in_range.or(expr.in_range.map(shifted));
        flags &= expr.op.flags;
        if !flags.contains(Flags::INBOUNDS) {
            flags &= Flags::NUW;
        }
        offset = wrapped(cx, ty, offset.wrapping_add(step))?;
        base = expr.operands[0];
    }
    if offset == 0 {
        return Some(base);
    }
    if let Some(address) = as_address(cx, base).filter(|address| address.width() == cx.index_width(ty))
        && !cx.data_layout().is_non_integral(ty.address_space()?)
    {
        let sum = cx.ap_int(Type::int(address.width()), address.add(&ApInt::from_i64(address.width(), offset)));
        return super::fold_or_expression(cx, Op::new(Opcode::IntToPtr, ty), &[sum]);
    }
    if flags.contains(Flags::NUSW) && offset > 0 {
        flags |= Flags::NUW;
    }
    let operands = [base, cx.int(Type::int(cx.index_width(ty)), offset)].into();
    Some(cx.intern_constant(Const::Expr(Box::new(ConstExpr { op: Op::gep(Type::I8, ty, flags), operands, in_range }))))
}

pub(super) fn gep(cx: &Context, op: Op, operands: &[Value]) -> Option<Value> {
    let (base, indices) = (operands[0], &operands[1..]);
    if operands.iter().any(|&operand| cx.is_poison(operand)) {
        return Some(cx.poison(op.ty));
    }
    if cx.is_undef_or_poison(base) {
        return Some(cx.undef(op.ty));
    }
    if indices.iter().all(|&index| cx.is_zero(index) || cx.is_undef_or_poison(index)) {
        return Some(if cx.const_type(base) == op.ty { base } else { cx.splat(op.ty, base) });
    }
    if op.ty.is_vector() {
        return None;
    }
    with_offset(cx, base, constant_gep_offset(cx, op.inner_type, indices)?, op.flags)
}
