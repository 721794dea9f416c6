//! Addresses: GEPs, casts, loads, differences and comparisons.

use crate::facts::Outcomes;
use crate::fold;
use crate::query::Query;
use ferropt_ir::{Attr, Flags, Intrinsic, Op, Opcode::*, Pred, Value};

impl Query<'_> {
    pub(super) fn simplify_gep(&self, op: Op, operands: &[Value]) -> Option<Value> {
        let (cx, base, indices) = (self.cx(), operands[0], &operands[1..]);
        if operands.iter().any(|&operand| cx.is_poison(operand)) {
            return Some(cx.poison(op.ty));
        }
        if self.is_undef(base) {
            return Some(cx.undef(op.ty));
        }
        if indices.iter().all(|&index| self.is_zero(index) || self.is_undef(index)) {
            return (self.ty(base) == op.ty).then_some(base);
        }
        let &[index] = indices else { return None };
        if index.is_const() {
            // A step back to where an earlier one started.
            let inner = self.operands_of(base, Gep).filter(|inner| inner.len() == 2 && inner[1].is_const())?;
            let offset = |op: Op, index| ferropt_ir::fold::constant_gep_offset(cx, op.inner_type, &[index]);
            let total = offset(op, index)?.wrapping_add(offset(self.def(base)?.0, inner[1])?);
            return (total == 0 && self.ty(inner[0]) == op.ty).then_some(inner[0]);
        }
        let size = cx.alloc_size(op.inner_type)?;
        if size == 0 {
            return (self.ty(base) == op.ty).then_some(base);
        }
        // `base + (target - base)`, where that keeps the provenance.
        let bytes = match self.def(index)? {
            (scale, &[bytes, by]) if scale.has(Flags::EXACT) && scale.opcode == SDiv && cx.as_u64(by) == Some(size) => {
                bytes
            }
            (scale, &[bytes, by]) if scale.has(Flags::EXACT) && scale.opcode == AShr && size.is_power_of_two() => {
                (cx.as_u64(by) == Some(size.ilog2().into())).then_some(bytes)?
            }
            _ => (size == 1).then_some(index)?,
        };
        let (end, start) = self.binary(bytes, Sub)?;
        let target = self.address_of(end).filter(|_| self.address_of(start) == Some(base))?;
        let is_whole = self.width(index) >= cx.index_width(op.ty) && self.ty(target) == op.ty;
        (is_whole && self.underlying_object(target) == self.underlying_object(base)).then_some(target)
    }

    fn address_of(&self, value: Value) -> Option<Value> {
        self.unary(value, PtrToInt).or_else(|| self.unary(value, PtrToAddr))
    }

    pub(super) fn pointer_distance(&self, op: Op, a: Value, b: Value) -> Option<Value> {
        let (a, b) = (self.address_of(a)?, self.address_of(b)?);
        let is_narrow = self.cx().scalar_int_width(op.ty)? <= self.cx().index_width(self.ty(a));
        let flags = if is_narrow { Flags::empty() } else { Flags::INBOUNDS };
        let (a, b) = (self.strip_offsets_with(a, flags), self.strip_offsets_with(b, flags));
        (a.0 == b.0).then(|| self.cx().int(op.ty, a.1.wrapping_sub(b.1)))
    }

    pub(super) fn simplify_cast(&self, op: Op, value: Value) -> Option<Value> {
        if op.opcode == BitCast && self.ty(value) == op.ty {
            return Some(value);
        }
        let (inner, operands) = self.def(value)?;
        if inner.opcode == Gep && matches!(op.opcode, PtrToInt | PtrToAddr) {
            // The address of `base + (x - base)`.
            let (x, start) = self.binary(*operands.get(1).filter(|_| operands.len() == 2)?, Sub)?;
            let is_bytes = inner.inner_type == ferropt_ir::Type::I8 && self.width(x) == self.cx().index_width(inner.ty);
            return (is_bytes && self.ty(x) == op.ty && self.unary(start, op.opcode) == Some(operands[0])).then_some(x);
        }
        let source = *operands.first().filter(|&&source| inner.opcode.is_cast() && self.ty(source) == op.ty)?;
        let is_undone = match (inner.opcode, op.opcode) {
            (ZExt | SExt, Trunc) | (FpExt, FpTrunc) | (BitCast, BitCast) | (AddrSpaceCast, AddrSpaceCast) => true,
            (Trunc, ZExt) => inner.has(Flags::NUW),
            (Trunc, SExt) => inner.has(Flags::NSW),
            (IntToPtr, PtrToInt | PtrToAddr) | (PtrToInt, IntToPtr) => self.width(value) >= self.width(source),
            _ => false,
        };
        is_undone.then_some(source)
    }

    pub(super) fn simplify_load(&self, op: Op, pointer: Value) -> Option<Value> {
        let mut base = pointer;
        // Most loads are from memory that is not constant, which the first few steps show.
        for _ in 0..4 {
            base = match base.as_inst() {
                Some(inst) if self.body.opcode(inst) == Gep => self.body.operand(inst, 0),
                Some(inst)
                    if matches!(
                        self.body.intrinsic(inst),
                        Some(Intrinsic::LaunderInvariantGroup | Intrinsic::StripInvariantGroup)
                    ) =>
                {
                    self.body.arg(inst, 0)
                }
                _ => break,
            };
        }
        if !base.is_const() || op.is_volatile() {
            return None;
        }
        let global = fold::resolve(self.env.globals, base).0.as_global()?;
        let contents = self.env.globals.constant_initializer(global)?;
        match self.strip_offsets(pointer) {
            (base, offset) if base == global.into() => fold::load_at(self.env, global, offset, op.ty),
            _ => ferropt_ir::fold::uniform_value(self.cx(), contents, op.ty),
        }
    }

    pub(super) fn compare_pointers(&self, pred: Pred, a: Value, b: Value) -> Option<bool> {
        if self.is_zero(b) {
            let outcomes = Outcomes::of(Pred::Uge);
            return outcomes
                .decide(pred)
                .or_else(|| Outcomes::of(Pred::Ugt).decide(pred).filter(|_| self.non_zero(a, 0)));
        }
        if pred.is_signed() {
            return None;
        }
        // Addresses within one object do not wrap, so they are ordered as their offsets are.
        let flags = if pred.is_equality() { Flags::empty() } else { Flags::INBOUNDS };
        let (left, right) = (self.strip_offsets_with(a, flags), self.strip_offsets_with(b, flags));
        if left.0 == right.0 {
            return Outcomes::of([Pred::Ult, Pred::Eq, Pred::Ugt][(left.1.cmp(&right.1) as i8 + 1) as usize])
                .decide(pred);
        }
        (pred.is_equality() && self.are_in_different_objects(left, right)).then_some(pred == Pred::Ne)
    }

    fn are_in_different_objects(&self, left: (Value, i64), right: (Value, i64)) -> bool {
        let is_inside =
            |(base, offset): (Value, i64)| self.object_size(base).is_some_and(|size| (offset as u64) < size);
        let is_on_stack = |base: Value| self.body.def(base, Alloca).is_some() || base.as_arg().is_some();
        let is_heap = |(base, offset): (Value, i64)| {
            let call = base.as_inst().filter(|&inst| self.body.opcode(inst).is_call());
            offset == 0
                && call.is_some_and(|call| {
                    self.env.result_has(self.body, call, Attr::NoAlias)
                        && crate::LibFunc::of_call(self.env, self.body, call).is_some()
                })
        };
        // Two dynamic allocas can have one address, if the stack was restored between them.
        let is_fixed = |base: Value| {
            base.as_inst()
                .is_none_or(|alloca| self.body.is_placed(alloca) && self.body.block_of(alloca) == self.body.entry())
        };
        [(left, right), (right, left)].into_iter().any(|(local, other)| {
            is_on_stack(local.0)
                && is_inside(local)
                && (is_inside(other) && (is_fixed(local.0) || other.0.is_const()) || is_heap(other))
        })
    }
}
