//! Values seen as the bytes that they occupy in memory.

use ferropt_ir::{Body, Const, Context, Type, Value};

/// The most constants that are looked at inside one aggregate.
const ELEMENT_BUDGET: usize = 4096;

/// The `i8` that every byte of a value equals, so that a `memset` can store it. It is `undef` if any byte will do.
pub fn repeated_byte(body: &Body, value: Value) -> Option<Value> {
    let cx = body.cx();
    if body.ty(value) == Type::I8 {
        return Some(value);
    } else if !value.is_const() {
        return None;
    }
    if let Some((width @ 16..=64, number)) = value.as_small_int() {
        return only_byte(&number.to_le_bytes()[..width as usize / 8]).map(|byte| cx.uint(Type::I8, byte.into()));
    }
    let mut byte = None;
    let mut pending: smallvec::SmallVec<Value, 8> = [value].into();
    for _ in 0..ELEMENT_BUDGET {
        let Some(part) = pending.pop() else {
            return Some(byte.map_or(cx.undef(Type::I8), |byte: u8| cx.uint(Type::I8, byte.into())));
        };
        let own = match cx.constant(part) {
            _ if cx.is_undef_or_poison(part) => continue,
            Some(Const::Aggregate(..) | Const::Splat(..)) => {
                pending.extend(cx.const_operands(part));
                continue;
            }
            Some(Const::Data(_, bytes)) => only_byte(bytes)?,
            _ => scalar_byte(cx, part)?,
        };
        if *byte.get_or_insert(own) != own {
            return None;
        }
    }
    None
}

fn only_byte(bytes: &[u8]) -> Option<u8> {
    bytes.first().copied().filter(|first| bytes.iter().all(|byte| byte == first))
}

fn scalar_byte(cx: &Context, constant: Value) -> Option<u8> {
    let ty = cx.const_type(constant);
    if cx.is_zero(constant) {
        return (!is_non_integral(cx, ty)).then_some(0);
    }
    let bits = cx.size_in_bits(ty).filter(|bits| bits % 8 == 0 && *bits <= 128)?;
    let pattern = cx.as_float(constant).or_else(|| cx.as_int(constant)?.to_u128())?;
    only_byte(&pattern.to_le_bytes()[..bits as usize / 8])
}

/// Whether the type is a pointer, or a vector of pointers, that has no fixed integer value.
fn is_non_integral(cx: &Context, ty: Type) -> bool {
    cx.scalar_type(ty).address_space().is_some_and(|space| cx.data_layout().is_non_integral(space))
}
