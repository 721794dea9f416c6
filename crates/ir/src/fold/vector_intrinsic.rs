//! Intrinsics that work across the lanes of a vector.

use super::{MAX_LANES, lanes};
use crate::Intrinsic::{self, *};
use crate::{Context, Op, Opcode, Type, Value};

pub(super) fn fold(cx: &Context, intrinsic: Intrinsic, ty: Type, args: &[Value]) -> Option<Value> {
    let by_opcode = |opcode| reduce(cx, args, &|a, b| super::fold(cx, Op::new(opcode, ty), &[a, b]));
    let by_intrinsic = |step| reduce(cx, args, &|a, b| super::intrinsic(cx, step, ty, &[a, b]));
    let count = || cx.element_count(ty).filter(|&count| count <= MAX_LANES);
    match intrinsic {
        VectorReduceAdd | VectorReduceXor if cx.is_zero(args[0]) => Some(cx.zero(ty)),
        VectorReduceAnd | VectorReduceOr | VectorReduceSMax | VectorReduceSMin | VectorReduceUMax
        | VectorReduceUMin
            if cx.unsplat(args[0]) != args[0] =>
        {
            Some(cx.unsplat(args[0]))
        }
        VectorReduceAdd => by_opcode(Opcode::Add),
        VectorReduceMul if cx.is_zero(args[0]) || cx.is_one(args[0]) => Some(cx.unsplat(args[0])),
        VectorReduceMul => by_opcode(Opcode::Mul),
        VectorReduceAnd => by_opcode(Opcode::And),
        VectorReduceOr => by_opcode(Opcode::Or),
        VectorReduceXor => by_opcode(Opcode::Xor),
        VectorReduceSMax => by_intrinsic(SMax),
        VectorReduceSMin => by_intrinsic(SMin),
        VectorReduceUMax => by_intrinsic(UMax),
        VectorReduceUMin => by_intrinsic(UMin),
        VectorReverse if cx.unsplat(args[0]) != args[0] || cx.is_undef_or_poison(args[0]) => Some(args[0]),
        VectorReverse => Some(cx.aggregate(ty, &lanes(cx, args[0])?.into_iter().rev().collect::<Vec<_>>())),
        VectorExtract if cx.unsplat(args[0]) != args[0] => Some(cx.splat(ty, cx.unsplat(args[0]))),
        VectorExtract => {
            let start = cx.as_u64(args[1])? as usize;
            Some(cx.aggregate(ty, lanes(cx, args[0])?.get(start..)?.get(..count()? as usize)?))
        }
        VectorInsert => {
            let (mut whole, part) = (lanes(cx, args[0])?, lanes(cx, args[1])?);
            whole.get_mut(cx.as_u64(args[2])? as usize..)?.get_mut(..part.len())?.copy_from_slice(&part);
            Some(cx.aggregate(ty, &whole))
        }
        GetActiveLaneMask => {
            let active = cx.as_u64(args[1])?.saturating_sub(cx.as_u64(args[0])?);
            if active == 0 {
                return Some(cx.zero(ty));
            }
            Some(cx.aggregate(ty, &(0..count()?).map(|lane| Value::bool(lane < active)).collect::<Vec<_>>()))
        }
        _ => None,
    }
}

fn reduce(cx: &Context, args: &[Value], step: &dyn Fn(Value, Value) -> Option<Value>) -> Option<Value> {
    if cx.is_poison(args[0]) {
        return cx.element(args[0], 0);
    }
    let lanes = lanes(cx, args[0])?;
    lanes[1..].iter().try_fold(lanes[0], |result, &lane| step(result, lane))
}
