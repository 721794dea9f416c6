//! Constants seen as bits: `bitcast`, and reads of memory that holds a constant.

use super::{fold_or_expression, lanes};
use crate::constant::data_element_size;
use crate::{ApInt, Const, Context, FloatKind, Op, Opcode, Type, TypeKind, Value};
use smallvec::SmallVec;

/// The most bytes that are reinterpreted at once.
const MAX_BYTES: u64 = 256;

/// The halves of a `ppc_fp128` are not ordered as those of an integer are.
fn plain_width(ty: Type) -> Option<u32> {
    ty.int_width().or_else(|| ty.float_kind().filter(|&kind| kind != FloatKind::PpcFp128).map(FloatKind::bits))
}

fn scalar_bits(cx: &Context, value: Value) -> Option<ApInt> {
    cx.as_int(value).or_else(|| Some(ApInt::from_u128(plain_width(cx.const_type(value))?, cx.as_float(value)?)))
}

fn scalar_from_bits(cx: &Context, ty: Type, bits: ApInt) -> Option<Value> {
    match ty.kind() {
        TypeKind::Int => Some(cx.ap_int(ty, bits)),
        TypeKind::Float => plain_width(ty).map(|_| cx.float(ty, bits.low_u128())),
        _ if bits.is_zero() => Some(cx.zero(ty)),
        _ if cx.data_layout().is_non_integral(ty.address_space()?) => None,
        _ => fold_or_expression(cx, Op::new(Opcode::IntToPtr, ty), &[cx.ap_int(Type::int(bits.width()), bits)]),
    }
}

/// The `ty` in memory that holds only `value`, if all of its bytes are alike: zero, all ones or undefined.
pub fn uniform_value(cx: &Context, value: Value, ty: Type) -> Option<Value> {
    if matches!(ty.kind(), TypeKind::X86Amx | TypeKind::TargetExt | TypeKind::Token) {
        return None;
    }
    match cx.constant(value) {
        Some(Const::Poison(_)) => Some(cx.poison(ty)),
        Some(Const::Undef(_)) => Some(cx.undef(ty)),
        _ if cx.is_zero(value) => Some(cx.zero(ty)),
        _ => (cx.is_all_ones(value) && cx.scalar_type(ty).is_int()).then(|| cx.all_ones(ty)),
    }
}

pub(super) fn bitcast(cx: &Context, ty: Type, value: Value) -> Option<Value> {
    let source = cx.const_type(value);
    if source == ty {
        return Some(value);
    }
    if let Some(uniform) = uniform_value(cx, value, ty) {
        return Some(uniform);
    }
    let (from, to) = (plain_width(cx.scalar_type(source))?, plain_width(cx.scalar_type(ty))?);
    let element = cx.scalar_type(ty);
    if ty.is_scalable_vector() {
        let bits = scalar_bits(cx, cx.unsplat(value))?;
        let is_periodic = to.is_multiple_of(from) || from.is_multiple_of(to) && bits.trunc(to).splat(from) == bits;
        return scalar_from_bits(cx, element, bits.splat(to)).filter(|_| is_periodic).map(|lane| cx.splat(ty, lane));
    }
    let total = cx.size_in_bits(ty).filter(|&bits| bits <= MAX_BYTES * 8)? as u32;
    let mut parts = if source.is_vector() { lanes(cx, value)? } else { [value].into() };
    let big_endian = cx.data_layout().big_endian;
    if big_endian {
        parts.reverse();
    }
    let mut bits = ApInt::zero(total);
    for (index, &part) in parts.iter().enumerate().filter(|(_, part)| !cx.is_undef_or_poison(**part)) {
        bits = bits.insert_bits(index as u32 * from, &scalar_bits(cx, part)?);
    }
    let lane = |index: u32| {
        let covered = &parts[(index * to / from) as usize..((index + 1) * to).div_ceil(from) as usize];
        if covered.iter().all(|&part| cx.is_undef_or_poison(part)) {
            return Some(if covered.iter().any(|&part| cx.is_poison(part)) {
                cx.poison(element)
            } else {
                cx.undef(element)
            });
        }
        scalar_from_bits(cx, element, bits.extract_bits(index * to, to))
    };
    let mut result = (0..total / to).map(lane).collect::<Option<SmallVec<Value, 16>>>()?;
    if big_endian {
        result.reverse();
    }
    Some(if ty.is_vector() { cx.aggregate(ty, &result) } else { result[0] })
}

/// The index and the start of the last element of the aggregate or vector `ty` that starts at or before `offset`.
fn element_at(cx: &Context, ty: Type, offset: u64) -> Option<(u64, u64)> {
    if ty.is_struct() {
        let offsets = cx.field_offsets(ty);
        let index = offsets.partition_point(|&start| start <= offset).checked_sub(1)?;
        return Some((index as u64, offsets[index]));
    }
    let stride = stride(cx, ty)?;
    Some((offset / stride, offset / stride * stride))
}

/// The bytes between the elements of an array, or of a vector whose lanes are laid out like one.
fn stride(cx: &Context, ty: Type) -> Option<u64> {
    cx.alloc_size(cx.array_like_element(ty)?).filter(|&size| size > 0)
}

fn element_start(cx: &Context, ty: Type, index: u64) -> Option<u64> {
    if ty.is_struct() { cx.field_offsets(ty).get(index as usize).copied() } else { Some(stride(cx, ty)? * index) }
}

/// What a load of `ty` yields at `offset` in memory that holds the constant `value`. The load must lie within it.
pub fn read_constant(cx: &Context, mut value: Value, mut offset: u64, ty: Type) -> Option<Value> {
    let size = cx.store_size(ty)?;
    let mut held = cx.const_type(value);
    if offset.checked_add(size)? > cx.alloc_size(held)? {
        return None;
    }
    // Descend to the smallest part that holds all the bytes: it may be an address, which has no known bits.
    loop {
        if offset == 0 && held == ty {
            return Some(value);
        }
        let inner = element_at(cx, held, offset).and_then(|(index, start)| {
            let element = cx.element_type(held, index)?;
            (offset - start + size <= cx.store_size(element)?).then(|| Some((cx.element(value, index)?, start)))?
        });
        let Some((element, start)) = inner else { break };
        (value, held, offset) = (element, cx.const_type(element), offset - start);
    }
    if cx.is_zero(value) || cx.is_undef_or_poison(value) {
        return uniform_value(cx, value, ty);
    }
    if offset == 0 && cx.size_in_bits(held) == cx.size_in_bits(ty) {
        let is_integral =
            |pointer: Type| pointer.address_space().is_some_and(|it| !cx.data_layout().is_non_integral(it));
        if is_integral(held) && ty.is_int() || held.is_int() && is_integral(ty) {
            let opcode = if ty.is_int() { Opcode::PtrToInt } else { Opcode::IntToPtr };
            return fold_or_expression(cx, Op::new(opcode, ty), &[value]);
        }
    }
    if size > MAX_BYTES {
        return None;
    }
    if ty.is_aggregate() || ty.is_vector() && stride(cx, ty).is_some() {
        let element =
            |index| read_constant(cx, value, offset + element_start(cx, ty, index)?, cx.element_type(ty, index)?);
        return Some(cx.aggregate(ty, &(0..cx.element_count(ty)?).map(element).collect::<Option<Vec<_>>>()?));
    }
    let mut bytes: SmallVec<u8, 16> = smallvec::from_elem(0, size as usize);
    read_bytes(cx, value, offset, &mut bytes)?;
    if cx.data_layout().big_endian {
        bytes.reverse();
    }
    let bits = ApInt::from_le_bytes(cx.size_in_bits(ty)? as u32, &bytes);
    if ty.is_vector() {
        bitcast(cx, ty, cx.ap_int(Type::int(bits.width()), bits))
    } else {
        scalar_from_bits(cx, ty, bits)
    }
}

/// Copies the bytes of `value` from `offset` on into `out`, which starts as zeros: padding and `undef` stay zero.
fn read_bytes(cx: &Context, value: Value, offset: u64, out: &mut [u8]) -> Option<()> {
    if cx.is_zero(value) || cx.is_undef_or_poison(value) {
        return Some(());
    }
    let (ty, big_endian) = (cx.const_type(value), cx.data_layout().big_endian);
    let copy = |bytes: &[u8], out: &mut [u8]| {
        out.iter_mut().zip(bytes.iter().skip(offset as usize)).for_each(|(out, byte)| *out = *byte);
    };
    if let Some(Const::Data(_, bytes)) = cx.constant(value)
        && (!big_endian || data_element_size(cx.element_type(ty, 0)?) == Some(1))
    {
        copy(bytes, out);
    } else if ty.is_aggregate() || ty.is_vector() {
        let end = offset + out.len() as u64;
        for index in element_at(cx, ty, offset)?.0..cx.element_count(ty)? {
            let start = element_start(cx, ty, index)?;
            if start >= end {
                break;
            }
            let inner = offset.saturating_sub(start);
            if inner < cx.store_size(cx.element_type(ty, index)?)? {
                read_bytes(cx, cx.element(value, index)?, inner, &mut out[start.saturating_sub(offset) as usize..])?;
            }
        }
    } else {
        let bits = scalar_bits(cx, value).or_else(|| super::int::as_address(cx, value))?;
        let mut bytes = Some(bits).filter(|bits| bits.width().is_multiple_of(8))?.to_le_bytes();
        if big_endian {
            bytes.reverse();
        }
        copy(&bytes, out);
    }
    Some(())
}
