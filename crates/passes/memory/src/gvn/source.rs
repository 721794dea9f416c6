//! Getting what a load would give out of something that is known to cover its bytes.

use ferropt_analysis::Query;
use ferropt_ir::fold::{fold, read_constant};
use ferropt_ir::{ApInt, Body, Builder, Context, Env, Inst, Op, Opcode, Type, TypeKind, Value};
use ferropt_utils::bytes::is_non_integral;

/// Wider integers are not made just to take a part of them.
const WIDEST_BYTES: u64 = 64;

/// Where the bytes of a load come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    /// A value that was stored, or a constant, and the load's offset in it.
    Stored(Value, u64),
    Loaded(Inst, u64),
    /// One byte, repeated.
    Filled(Value),
}

/// Whether the bits of the type fill its bytes, and can be seen as an integer.
fn is_plain_bits(cx: &Context, ty: Type) -> bool {
    let scalar = cx.scalar_type(ty);
    matches!(scalar.kind(), TypeKind::Int | TypeKind::Float | TypeKind::Ptr)
        && !is_non_integral(cx, ty)
        && cx.size_in_bits(ty).is_some_and(|bits| bits % 8 == 0 && bits <= 8 * WIDEST_BYTES)
        && cx.size_in_bits(scalar).is_some_and(|bits| bits % 8 == 0 || !cx.data_layout().big_endian)
}

impl Source {
    /// A `ty` at `offset` in a value that is in memory.
    pub fn within(body: &Body, value: Value, offset: i64, ty: Type) -> Option<Self> {
        let (cx, whole) = (body.cx(), body.ty(value));
        if whole == ty && offset == 0 {
            return Some(Self::Stored(value, 0));
        }
        let offset = u64::try_from(offset).ok()?;
        if offset.checked_add(cx.store_size(ty)?)? > cx.store_size(whole)? || cx.size_in_bits(whole)? % 8 != 0 {
            return None;
        }
        let folded = value.is_const().then(|| read_constant(cx, value, offset, ty)).flatten();
        let is_readable = is_plain_bits(cx, ty) || ty.is_int() && !cx.data_layout().big_endian;
        folded
            .map(|part| Self::Stored(part, 0))
            .or((is_plain_bits(cx, whole) && is_readable).then_some(Self::Stored(value, offset)))
    }

    /// A `ty` in memory that holds one byte throughout.
    pub fn filled(body: &Body, byte: Value, ty: Type) -> Option<Self> {
        let cx = body.cx();
        if cx.is_zero(byte) && !matches!(ty.kind(), TypeKind::TargetExt | TypeKind::X86Amx) {
            return Some(Self::Stored(cx.zero(ty), 0));
        }
        is_plain_bits(cx, ty).then_some(Self::Filled(byte))
    }

    /// A `ty` at `offset` from a pointer into a constant global.
    pub fn in_constant(env: Env, body: &Body, pointer: Value, offset: i64, ty: Type) -> Option<Self> {
        let (base, start) = Query::new(env, body).strip_offsets(pointer);
        let contents = env.globals.constant_initializer(base.as_global()?)?;
        Self::within(body, contents, start.checked_add(offset)?, ty).filter(|source| source.value(body, ty).is_some())
    }

    /// The value, if getting it takes no instruction.
    pub fn value(self, body: &Body, ty: Type) -> Option<Value> {
        match self {
            Self::Stored(value, 0) => Some(value),
            Self::Loaded(load, 0) => Some(load.into()),
            _ => None,
        }
        .filter(|&value| body.ty(value) == ty)
    }

    pub fn materialize(self, builder: &mut Builder, ty: Type) -> Value {
        if let Some(value) = self.value(builder.body, ty) {
            return value;
        }
        let bits = |builder: &Builder, ty| builder.body.cx().size_in_bits(ty).expect("the type is plain bits") as u32;
        let (whole, offset) = match self {
            Self::Stored(value, offset) => (value, offset),
            Self::Loaded(load, offset) => (load.into(), offset),
            Self::Filled(byte) => {
                let width = bits(builder, ty);
                let ones = ApInt::all_ones(width).udiv(&ApInt::all_ones(8).zext(width));
                let wide = cast(builder, Opcode::ZExt, byte, Type::int(width));
                let ones = builder.body.cx().ap_int(Type::int(width), ones);
                (if width == 8 { byte } else { build(builder, Opcode::Mul, Type::int(width), &[wide, ones]) }, 0)
            }
        };
        let (whole_bits, part_bits) = (bits(builder, builder.body.ty(whole)), bits(builder, ty));
        let mut value = whole;
        if builder.body.cx().scalar_type(builder.body.ty(value)).is_ptr() {
            value = cast(builder, Opcode::PtrToInt, value, builder.body.cx().int_ptr_type(builder.body.ty(value)));
        }
        if whole_bits != part_bits {
            let cx = builder.body.cx();
            let low_bit = 8 * offset as u32;
            let shift = if cx.data_layout().big_endian { whole_bits - part_bits - low_bit } else { low_bit };
            let (wide, amount) = (Type::int(whole_bits), cx.uint(Type::int(whole_bits), shift.into()));
            value = cast(builder, Opcode::BitCast, value, wide);
            if shift != 0 {
                value = build(builder, Opcode::LShr, wide, &[value, amount]);
            }
            value = cast(builder, Opcode::Trunc, value, Type::int(part_bits));
        }
        if !builder.body.cx().scalar_type(ty).is_ptr() {
            return cast(builder, Opcode::BitCast, value, ty);
        }
        value = cast(builder, Opcode::BitCast, value, builder.body.cx().int_ptr_type(ty));
        cast(builder, Opcode::IntToPtr, value, ty)
    }
}

fn cast(builder: &mut Builder, opcode: Opcode, value: Value, ty: Type) -> Value {
    if builder.body.ty(value) == ty { value } else { build(builder, opcode, ty, &[value]) }
}

fn build(builder: &mut Builder, opcode: Opcode, ty: Type, operands: &[Value]) -> Value {
    let op = Op::new(opcode, ty);
    let folded = operands.iter().all(|operand| operand.is_const()).then(|| fold(builder.body.cx(), op, operands));
    folded.flatten().unwrap_or_else(|| builder.value(op, operands))
}
