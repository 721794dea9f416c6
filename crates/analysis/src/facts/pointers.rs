//! What pointers point to: objects, offsets, sizes and alignment.

use super::MAX_DEPTH;
use crate::query::Query;
use ferropt_ir::fold::constant_gep_offset;
use ferropt_ir::{Align, Attr, Flags, GlobalId, GlobalKind, Globals, Inst, Intrinsic, Linkage, MdKind, Opcode, Value};

/// How many GEPs and aliases are looked through. Unreachable code can have cycles of them.
const MAX_STEPS: usize = 16;

/// Whether the address of a global cannot be null.
pub fn is_never_null(globals: &Globals, id: GlobalId) -> bool {
    let global = &globals[id];
    global.linkage != Linkage::ExternWeak
        && global.address_space == 0
        && !matches!(global.kind, GlobalKind::Alias(_))
        && global.attachment(MdKind::ABSOLUTE_SYMBOL).is_none()
}

/// The size of a variable whose definition is final.
pub fn global_size(globals: &Globals, id: GlobalId) -> Option<u64> {
    let global = &globals[id];
    let is_final = !global.is_declaration() && !globals.is_interposable(id) && global.linkage != Linkage::Appending;
    global.as_variable().filter(|_| is_final).and_then(|_| globals.cx().alloc_size(global.value_type))
}

/// The alignment that the address of a global is sure to have. That of a function may carry a mode in its low bits.
pub fn global_align(globals: &Globals, id: GlobalId) -> Align {
    let global = &globals[id];
    global
        .as_variable()
        .map_or(Align::ONE, |_| global.align.unwrap_or_else(|| globals.cx().abi_align(global.value_type)))
}

impl Query<'_> {
    /// The number in an attachment such as `!align`.
    pub(super) fn metadata_number(&self, inst: Inst, kind: MdKind) -> Option<u64> {
        self.cx().md_int(*self.cx().md_operands(self.body.attachment(inst, kind)?).first()?)
    }

    fn aliasee(&self, pointer: Value) -> Option<Value> {
        let id = pointer.as_global()?;
        match self.env.globals[id].kind {
            GlobalKind::Alias(target) if !self.env.globals.is_interposable(id) => Some(target),
            _ => None,
        }
    }

    /// A pointer without its constant GEPs and aliases, and the bytes that they add, wrapped to the index width.
    #[inline]
    pub fn strip_offsets(&self, pointer: Value) -> (Value, i64) {
        self.strip_offsets_with(pointer, Flags::empty())
    }

    /// Like [`Query::strip_offsets`], through GEPs that have `flags`.
    pub fn strip_offsets_with(&self, mut pointer: Value, flags: Flags) -> (Value, i64) {
        let mut total = 0i64;
        for _ in 0..MAX_STEPS {
            let step = match self.def(pointer) {
                Some((op, operands)) if op.opcode == Opcode::Gep && op.has(flags) && self.ty(operands[0]) == op.ty => {
                    let unused = 64u32.checked_sub(self.cx().index_width(op.ty));
                    let offset = constant_gep_offset(self.cx(), op.inner_type, &operands[1..]);
                    offset
                        .zip(unused)
                        .map(|(offset, unused)| (operands[0], total.wrapping_add(offset) << unused >> unused))
                }
                Some(_) => None,
                None => self.aliasee(pointer).map(|target| (target, total)),
            };
            let Some(step) = step else { break };
            (pointer, total) = step;
        }
        (pointer, total)
    }

    /// What a pointer is derived from by GEPs, casts, aliases and calls that return an argument.
    pub fn underlying_object(&self, mut pointer: Value) -> Value {
        use Intrinsic::*;
        for _ in 0..MAX_STEPS {
            let source = match self.def(pointer) {
                None => self.aliasee(pointer),
                Some((op, operands)) => match op.opcode {
                    Opcode::Gep | Opcode::BitCast | Opcode::AddrSpaceCast => {
                        Some(operands[0]).filter(|&it| self.ty(it).is_ptr())
                    }
                    Opcode::Phi if operands.len() == 2 && operands[0] != Value::NONE => Some(operands[0]),
                    Opcode::Call
                        if matches!(op.intrinsic(), Some(LaunderInvariantGroup | StripInvariantGroup | PtrMask)) =>
                    {
                        Some(operands[1])
                    }
                    Opcode::Call | Opcode::Invoke => pointer.as_inst().and_then(|call| self.returned_arg(call)),
                    _ => None,
                },
            };
            let Some(source) = source else { break };
            pointer = source;
        }
        pointer
    }

    /// The exact size of the alloca, variable or `byval` copy that starts at `object`.
    pub fn object_size(&self, object: Value) -> Option<u64> {
        let cx = self.cx();
        if let Some(alloca) = self.body.def(object, Opcode::Alloca) {
            return cx
                .alloc_size(self.body.op(alloca).inner_type)?
                .checked_mul(cx.as_u64(self.body.operand(alloca, 0))?);
        }
        match object.as_arg() {
            Some(index) => cx.alloc_size(self.env.param_attrs(index).ty(Attr::ByVal)?),
            None => global_size(self.env.globals, object.as_global()?),
        }
    }

    pub fn known_align(&self, pointer: Value) -> Align {
        Align::from_log2(self.known_bits(pointer).trailing_zeros().min(Align::MAX.log2()))
    }

    /// Whether `size` bytes can be read at `pointer` with this alignment, without a trap.
    pub fn is_dereferenceable(&self, pointer: Value, size: u64, align: Align) -> bool {
        self.dereferenceable_bytes(pointer).is_some_and(|bytes| bytes >= size)
            && (align == Align::ONE || self.known_align(pointer).log2() >= align.log2())
    }

    /// How many bytes can be read from `pointer` on; `Some(0)` just past an object.
    pub fn dereferenceable_bytes(&self, pointer: Value) -> Option<u64> {
        self.readable_from(pointer, 0)
    }

    fn readable_from(&self, pointer: Value, depth: u32) -> Option<u64> {
        let (base, offset) = self.strip_offsets(pointer);
        let bytes = match self.select(base) {
            // A poison condition would make the address poison.
            Some((condition, a, b)) if depth < MAX_DEPTH / 2 && self.never_poison(condition) => {
                self.readable_from(a, depth + 1)?.min(self.readable_from(b, depth + 1)?)
            }
            _ => self.declared_bytes(base)?,
        };
        bytes.checked_sub(u64::try_from(offset).ok()?)
    }

    fn declared_bytes(&self, base: Value) -> Option<u64> {
        let cx = self.cx();
        if let Some(global) = base.as_global().map(|id| &self.env.globals[id]) {
            return global
                .as_variable()
                .filter(|_| global.linkage != Linkage::ExternWeak)
                .and_then(|_| cx.store_size(global.value_type));
        }
        if let Some(size) = self.object_size(base) {
            return Some(size);
        }
        let load = self.body.def(base, Opcode::Load);
        let promised = |attr, kind| {
            let attached = load.and_then(|load| self.metadata_number(load, kind));
            self.attrs_of(base).filter_map(|attrs| attrs.int(attr)).chain(attached).max()
        };
        let in_memory = self
            .attrs_of(base)
            .flat_map(|attrs| [Attr::StructRet, Attr::ByRef, Attr::InAlloca].map(|attr| attrs.ty(attr)));
        let unless_null =
            promised(Attr::DereferenceableOrNull, MdKind::DEREFERENCEABLE_OR_NULL).filter(|_| self.is_non_zero(base));
        let always = promised(Attr::Dereferenceable, MdKind::DEREFERENCEABLE);
        in_memory.filter_map(|ty| cx.store_size(ty?)).chain(always).chain(unless_null).max()
    }
}
