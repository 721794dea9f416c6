//! The constant folder, as far as it needs only the [`Context`]. `ferropt_analysis::fold` adds what depends on globals
//! and on the enclosing function.
//!
//! A result may be more defined than the operation: flags are ignored, and `undef` becomes whatever suits. Immediate
//! undefined behaviour, such as a division by zero, becomes `poison`.

mod address;
mod bits;
mod cast;
mod elements;
mod float;
mod int;
mod int_intrinsic;
mod math;
#[cfg(test)]
mod tests;
mod vector_intrinsic;

pub use address::{constant_gep_offset, split_offset, with_offset};
pub use bits::{read_constant, uniform_value};
pub use elements::{lanes, shuffle_mask};
pub use float::compare_floats;
pub use int::int_binary;
pub use math::{float_intrinsic, host_math};

use crate::float::ApFloat;
use crate::{Const, Context, Intrinsic, Op, Opcode, Type, Value};
use smallvec::SmallVec;

/// Vectors longer than this are folded only if they are splats.
const MAX_LANES: u64 = 4096;

/// The value of `op` on constant `operands`, if it is simpler than the expression itself. For a call of an intrinsic,
/// the first operand is the callee, and is not looked at.
pub fn fold(cx: &Context, op: Op, operands: &[Value]) -> Option<Value> {
    let lanewise = |scalar: fn(&Context, Op, &[Value]) -> Option<Value>| {
        map_lanes(cx, op.ty, operands, &|ty, operands| {
            let mut op = op;
            op.ty = ty;
            scalar(cx, op, operands).or_else(|| is_expression(op.opcode).then(|| cx.expr(op, operands)))
        })
        .filter(|&result| cx.as_expr(result).is_none_or(|expr| *expr.operands != *operands))
    };
    let apply = |scalar: fn(&Context, Op, &[Value]) -> Option<Value>| {
        if op.ty.is_vector() { lanewise(scalar) } else { scalar(cx, op, operands) }
    };
    match op.opcode {
        opcode if opcode.is_int_binary() => apply(int::binary),
        opcode if opcode.is_binary() || opcode == Opcode::FNeg => apply(float::arithmetic),
        Opcode::BitCast => bits::bitcast(cx, op.ty, operands[0]),
        opcode if opcode.is_cast() => apply(cast::cast),
        Opcode::ICmp => apply(int::compare),
        Opcode::FCmp => apply(float::compare),
        Opcode::Select if cx.const_type(operands[0]).is_vector() => apply(elements::select),
        Opcode::Select => elements::select(cx, op, operands),
        Opcode::Gep => address::gep(cx, op, operands),
        Opcode::ExtractElement => elements::extract_element(cx, op.ty, operands[0], operands[1]),
        Opcode::InsertElement => elements::insert_element(cx, op.ty, operands),
        Opcode::ShuffleVector => elements::shuffle(cx, op.ty, operands),
        Opcode::ExtractValue => {
            operands[1..].iter().try_fold(operands[0], |value, &index| cx.element(value, cx.as_u64(index)?))
        }
        Opcode::InsertValue => elements::insert_value(cx, operands[0], operands[1], &operands[2..]),
        Opcode::Freeze => is_plain(cx, operands[0]).then_some(operands[0]),
        Opcode::Call => intrinsic(cx, op.intrinsic()?, op.ty, &operands[1..]),
        _ => None,
    }
}

/// Like [`fold`], but falls back on a constant expression where the IR has one.
pub fn fold_or_expression(cx: &Context, op: Op, operands: &[Value]) -> Option<Value> {
    fold(cx, op, operands).or_else(|| expression(cx, op, operands))
}

/// The constant expression for `op`, if the IR has one that back ends handle well.
pub fn expression(cx: &Context, op: Op, operands: &[Value]) -> Option<Value> {
    // Without a limit, a chain of instructions would become an expression that is as deep, or exponentially long.
    const MAX_DEPTH: u32 = 6;
    fn is_shallow(cx: &Context, operands: &[Value], depth: u32) -> bool {
        let mut inner = operands.iter().filter_map(|&operand| cx.as_expr(operand));
        inner.all(|expr| depth > 0 && is_shallow(cx, &expr.operands, depth - 1))
    }
    let op = if op.opcode == Opcode::Gep { op } else { op.without_optional_flags() };
    let is_scalable = op.opcode == Opcode::Gep && cx.alloc_size(op.inner_type).is_none();
    (is_expression(op.opcode) && !is_scalable && is_shallow(cx, operands, MAX_DEPTH)).then(|| cx.expr(op, operands))
}

fn is_expression(opcode: Opcode) -> bool {
    use Opcode::*;
    matches!(opcode, Add | Sub | Xor | Trunc | PtrToInt | PtrToAddr | IntToPtr | BitCast | AddrSpaceCast | Gep)
}

/// The value of a call of `intrinsic` that returns `ty`, on constant `args`.
pub fn intrinsic(cx: &Context, intrinsic: Intrinsic, ty: Type, args: &[Value]) -> Option<Value> {
    if let Some(result) = vector_intrinsic::fold(cx, intrinsic, ty, args) {
        return Some(result);
    }
    let scalar = |ty: Type, args: &[Value]| match cx.const_type(*args.first()?) {
        operand if operand.is_int() => int_intrinsic::fold(cx, intrinsic, ty, args),
        operand if operand.is_float() => math::fold(cx, intrinsic, ty, args),
        _ => None,
    };
    let fields = cx.fields(ty);
    if !fields.first().is_some_and(|field| field.is_vector()) {
        return map_lanes(cx, ty, args, &scalar);
    }
    // A pair of vectors is assembled from the pairs of its lanes.
    let pair = cx.struct_type(&[cx.scalar_type(fields[0]), cx.scalar_type(*fields.get(1)?)], false);
    let field =
        |index: usize| map_lanes(cx, fields[index], args, &|_, args| cx.element(scalar(pair, args)?, index as u64));
    Some(cx.aggregate(ty, &[field(0)?, field(1)?]))
}

/// Builds a `ty` by applying `scalar` to each lane of the operands; scalar operands go to every lane.
pub fn map_lanes(
    cx: &Context,
    ty: Type,
    operands: &[Value],
    scalar: &dyn Fn(Type, &[Value]) -> Option<Value>,
) -> Option<Value> {
    if !ty.is_vector() {
        return scalar(ty, operands);
    }
    let element = cx.scalar_type(ty);
    let lane = |index: u64| {
        let pick = |&operand: &Value| match cx.const_type(operand).is_vector() {
            true => cx.element(operand, index),
            false => Some(operand),
        };
        scalar(element, &operands.iter().map(pick).collect::<Option<SmallVec<Value, 4>>>()?)
    };
    if !operands.iter().any(|&operand| matches!(cx.constant(operand), Some(Const::Aggregate(..)))) {
        return Some(cx.splat(ty, lane(0)?));
    }
    let count = cx.element_count(ty).filter(|&count| count <= MAX_LANES)?;
    Some(cx.aggregate(ty, &(0..count).map(lane).collect::<Option<SmallVec<Value, 16>>>()?))
}

/// Whether a constant is free of `undef`, `poison` and expressions, which might be poison.
pub fn is_plain(cx: &Context, value: Value) -> bool {
    match cx.constant(value) {
        Some(Const::Undef(_) | Const::Poison(_) | Const::Expr(_)) => false,
        Some(constant) => constant.operands().iter().all(|&operand| is_plain(cx, operand)),
        None => true,
    }
}

impl Context {
    /// A scalar float constant.
    pub fn as_ap_float(&self, value: Value) -> Option<ApFloat> {
        match self.constant(value)? {
            Const::Float(ty, bits) => Some(ApFloat::new(ty.float_kind()?, *bits)),
            _ => None,
        }
    }

    /// `value`, rounded to the float type `ty`, or a splat of it.
    pub fn float_from_f64(&self, ty: Type, value: f64) -> Value {
        let kind = self.scalar_type(ty).float_kind().expect("a float type");
        self.float(ty, ApFloat::from_f64(kind, value).bits)
    }

    /// `true` or `false`, or a splat of it.
    #[inline]
    pub fn bool_of(&self, ty: Type, value: bool) -> Value {
        self.splat(ty, Value::bool(value))
    }
}
