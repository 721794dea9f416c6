//! Getting what a load would give out of something that is known to cover its bytes.

use ferropt_analysis::Query;
use ferropt_ir::fold::read_constant;
use ferropt_ir::{Body, Context, Env, Inst, Type, TypeKind, Value};

use crate::sroa::bits::{Bits, has_bits};

/// Where the bytes of a load come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    /// A value that was stored, or a constant, and the load's offset in it.
    Stored(Value, u64),
    Loaded(Inst, u64),
    /// One byte, repeated.
    Filled(Value),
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
        folded
            .map(|part| Self::Stored(part, 0))
            .or((has_bits(cx, whole) && has_bits(cx, ty)).then_some(Self::Stored(value, offset)))
    }

    /// A `ty` in memory that holds one byte throughout.
    pub fn filled(body: &Body, byte: Value, ty: Type) -> Option<Self> {
        let cx = body.cx();
        if cx.is_zero(byte) && !matches!(ty.kind(), TypeKind::TargetExt | TypeKind::X86Amx) {
            return Some(Self::Stored(cx.zero(ty), 0));
        }
        has_bits(cx, ty).then_some(Self::Filled(byte))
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

    /// Builds the value before an instruction.
    pub fn materialize(self, cx: &Context, body: &mut Body, before: Inst, ty: Type) -> Value {
        if let Some(value) = self.value(body, ty) {
            return value;
        }
        let mut bits = Bits { cx, build: body.before(before) };
        match self {
            Self::Stored(value, offset) => bits.extract(value, offset, ty),
            Self::Loaded(load, offset) => bits.extract(load.into(), offset, ty),
            Self::Filled(byte) => bits.repeat(byte, ty),
        }
    }
}
