//! Finds the bytes of an alloca that each of its uses touches.

use ferropt_ir::attributes::CaptureParts;
use ferropt_ir::fold::constant_gep_offset;
use ferropt_ir::{Align, Attr, Body, Context, Env, Flags, Inst, Intrinsic, Opcode, Type, Use, Value};

use super::merges;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Kind {
    Load(Type),
    Store(Type),
    /// A `memset`.
    Fill,
    CopyIn,
    CopyOut,
    /// Needs its bytes together in memory: a volatile access, one of unknown length, or a phi or select.
    Pinned,
}

#[derive(Clone, Copy, Debug)]
pub struct Slice {
    /// Never empty, and within the alloca.
    pub begin: u64,
    pub end: u64,
    pub inst: Inst,
    /// The operand that points into the alloca.
    pub slot: Use,
    pub kind: Kind,
    /// The alignment that the use relies on.
    pub align: Align,
    pub is_splittable: bool,
}

impl Slice {
    /// The other end of a copy.
    pub fn other_pointer(&self, body: &Body) -> Option<Value> {
        match self.kind {
            Kind::CopyIn => Some(body.arg(self.inst, 1)),
            Kind::CopyOut => Some(body.arg(self.inst, 0)),
            _ => None,
        }
    }
}

/// All uses of one alloca.
#[derive(Default)]
pub struct Slices {
    pub size: u64,
    pub slices: Vec<Slice>,
    /// A use that may read any byte, or see the address. With one, the alloca must stay whole.
    pub observer: Option<Inst>,
    /// The alloca and the pointers derived from it, each after its source, with their offsets where those are known.
    pub pointers: Vec<(Inst, Option<i64>)>,
    /// Accesses that do nothing or are out of bounds.
    pub dead: Vec<Inst>,
    /// Operands that nothing relies on.
    pub unneeded: Vec<Use>,
    pub starts: Vec<Inst>,
    pub ends: Vec<Inst>,
    /// The phis and selects that the address reaches, each after one that feeds it.
    pub merges: Vec<Inst>,
    /// GEPs whose one variable index chooses between constants, with the offset of their base.
    pub choices: Vec<(Inst, i64)>,
}

/// The alignment that a call promises for a pointer argument.
pub fn argument_align(body: &Body, call: Inst, index: usize) -> Align {
    let bytes = body.cx().param_attrs(body.op(call).attrs(), index).int(Attr::Align);
    bytes.and_then(Align::new).unwrap_or(Align::ONE)
}

/// The offset of a scalar GEP with constant indices.
pub fn constant_offset(body: &Body, gep: Inst) -> Option<i64> {
    let op = body.op(gep);
    offset_with(body.cx(), op.ty, op.inner_type, &body.operands(gep)[1..])
}

/// The offset that indices give a pointer of type `ty`, wrapped to its index width.
pub fn offset_with(cx: &Context, ty: Type, source: Type, indices: &[Value]) -> Option<i64> {
    let offset = constant_gep_offset(cx, source, indices).filter(|_| ty.is_ptr())?;
    Some(wrap_offset(cx, ty, offset))
}

fn wrap_offset(cx: &Context, pointer: Type, offset: i64) -> i64 {
    let unused = 64u32.saturating_sub(cx.index_width(pointer));
    offset << unused >> unused
}

/// The type that a load or a store moves through `slot`; `None` for any other use.
pub fn accessed_type(body: &Body, slot: Use) -> Option<Type> {
    let inst = body.user(slot);
    match body.opcode(inst) {
        Opcode::Load => Some(body.ty(inst)),
        Opcode::Store if body.operand_index(slot) == 1 => Some(body.ty(body.operand(inst, 0))),
        _ => None,
    }
}

impl Slices {
    /// Fails with the use through which unknown code may write, or with none for an alloca of no fixed size.
    pub fn collect(&mut self, body: &Body, env: Env<'_>, alloca: Inst) -> Result<(), Option<Inst>> {
        let (op, count) = (body.op(alloca), env.cx.as_u64(body.operand(alloca, 0)));
        let size = env.cx.alloc_size(op.inner_type).zip(count).and_then(|(size, count)| size.checked_mul(count));
        let is_plain = !op.flags.intersects(Flags::IN_ALLOCA | Flags::SWIFT_ERROR);
        self.size = size.filter(|size| is_plain && *size <= i64::MAX as u64).ok_or(None)?;
        self.observer = None;
        self.slices.clear();
        self.pointers.clear();
        self.unneeded.clear();
        self.choices.clear();
        for list in [&mut self.dead, &mut self.starts, &mut self.ends, &mut self.merges] {
            list.clear();
        }
        self.pointers.push((alloca, Some(0)));
        let mut next = 0;
        while let Some(&(pointer, offset)) = self.pointers.get(next) {
            for slot in body.uses(pointer) {
                self.visit(body, env, slot, offset).ok_or(Some(body.user(slot)))?;
            }
            next += 1;
        }
        self.pin_copies_within();
        Ok(())
    }

    fn visit(&mut self, body: &Body, env: Env<'_>, slot: Use, offset: Option<i64>) -> Option<()> {
        let inst = body.user(slot);
        let op = body.op(inst);
        match op.opcode {
            Opcode::Load if offset.is_none() && !op.is_volatile() => self.observe(inst),
            Opcode::Load | Opcode::Store => self.visit_access(body, slot, offset?)?,
            Opcode::Gep if op.ty.is_ptr() => {
                let step = offset.and_then(|_| constant_offset(body, inst));
                if let (Some(base), None) = (offset, step)
                    && merges::is_choice_of_offsets(body, inst)
                    && body.ty(self.pointers[0].0) == op.ty
                    && merges::reach(body, inst, &mut Vec::new()).is_some()
                {
                    self.choices.push((inst, base));
                    return Some(());
                }
                let sum = offset.zip(step).map(|(base, step)| wrap_offset(env.cx, op.ty, base.wrapping_add(step)));
                self.pointers.push((inst, sum));
            }
            Opcode::BitCast | Opcode::AddrSpaceCast if op.ty.is_ptr() => self.pointers.push((inst, offset)),
            Opcode::Phi | Opcode::Select => {
                let (extent, align) = merges::reach(body, inst, &mut self.merges)?;
                let begin = u64::try_from(offset?).ok()?;
                if extent == 0 || begin >= self.size {
                    self.unneeded.push(slot);
                } else {
                    self.add(body, slot, begin, extent, Kind::Pinned, align);
                }
            }
            Opcode::ICmp => self.observe(inst),
            Opcode::Call | Opcode::Invoke => self.visit_call(body, env, slot, offset)?,
            _ => return None,
        }
        Some(())
    }

    fn observe(&mut self, inst: Inst) {
        self.observer.get_or_insert(inst);
    }

    fn add(&mut self, body: &Body, slot: Use, begin: u64, len: u64, kind: Kind, align: Align) {
        let (inst, end) = (body.user(slot), begin.saturating_add(len).min(self.size));
        let is_splittable = match kind {
            Kind::Load(ty) | Kind::Store(ty) => is_byte_integer(ty) && body.op(inst).is_simple(),
            _ => kind != Kind::Pinned,
        };
        self.slices.push(Slice { begin, end, inst, slot, kind, align, is_splittable });
    }

    fn visit_access(&mut self, body: &Body, slot: Use, offset: i64) -> Option<()> {
        let (inst, ty) = (body.user(slot), accessed_type(body, slot)?);
        let (op, begin, len) = (body.op(inst), offset as u64, body.cx().store_size(ty)?);
        // Front ends have widened loads past the end of an object; the bytes inside keep their value.
        let may_overhang = op.opcode == Opcode::Load && is_byte_integer(ty);
        if len == 0 || begin >= self.size || len > self.size - begin && !may_overhang {
            (!op.is_volatile()).then(|| self.dead.push(inst))
        } else {
            let plain = if op.opcode == Opcode::Load { Kind::Load(ty) } else { Kind::Store(ty) };
            self.add(body, slot, begin, len, if op.is_volatile() { Kind::Pinned } else { plain }, op.align());
            Some(())
        }
    }

    fn visit_call(&mut self, body: &Body, env: Env<'_>, slot: Use, offset: Option<i64>) -> Option<()> {
        let (call, index) = (body.user(slot), body.operand_index(slot).checked_sub(1)?);
        match body.intrinsic(call) {
            Some(Intrinsic::LifetimeStart) => self.starts.push(call),
            Some(Intrinsic::LifetimeEnd) => self.ends.push(call),
            Some(Intrinsic::Assume) => self.unneeded.push(slot),
            Some(Intrinsic::LaunderInvariantGroup | Intrinsic::StripInvariantGroup) => {
                self.pointers.push((call, offset));
            }
            Some(intrinsic) if intrinsic.writes_range() && index < 2 => {
                let (len, is_volatile) = (env.cx.as_u64(body.arg(call, 2)), body.is_volatile_range(call));
                let Some(begin) = offset.map(|offset| offset as u64) else {
                    return (index == 1 && !is_volatile).then(|| self.observe(call));
                };
                if len == Some(0) || begin >= self.size {
                    return (!is_volatile).then(|| self.dead.push(call));
                }
                let kind = match index {
                    _ if is_volatile || len.is_none() => Kind::Pinned,
                    0 if intrinsic.is_memset() => Kind::Fill,
                    0 => Kind::CopyIn,
                    _ => Kind::CopyOut,
                };
                self.add(body, slot, begin, len.unwrap_or(u64::MAX), kind, argument_align(body, call, index));
            }
            _ => return only_reads(body, env, call, index).then(|| self.observe(call)),
        }
        Some(())
    }

    /// A copy with both ends in the alloca stays whole, until its ends are in different allocas.
    fn pin_copies_within(&mut self) {
        if !self.slices.iter().any(|slice| slice.kind == Kind::CopyOut) {
            return;
        }
        self.slices.sort_by_key(|slice| slice.inst);
        for index in 1..self.slices.len() {
            if let [first, second] = &mut self.slices[index - 1..=index]
                && first.inst == second.inst
                && first.kind != Kind::Pinned
            {
                if first.begin == second.begin {
                    self.dead.push(first.inst);
                }
                for slice in [first, second] {
                    (slice.kind, slice.is_splittable) = (Kind::Pinned, false);
                }
            }
        }
    }
}

fn is_byte_integer(ty: Type) -> bool {
    ty.int_width().is_some_and(|width| width % 8 == 0)
}

/// Whether a call neither writes through an argument nor lets anything else do so.
fn only_reads(body: &Body, env: Env<'_>, call: Inst, index: usize) -> bool {
    if index >= body.args(call).len() {
        return false;
    }
    let attrs = env.call_attrs(body, call).map(|list| env.cx.param_attrs(list, index));
    let keeps_no_writer = attrs.iter().map(|attrs| attrs.captures()).any(|captures| {
        !captures.other().contains(CaptureParts::PROVENANCE) && !captures.returned().contains(CaptureParts::PROVENANCE)
    });
    let reads = || attrs.iter().any(|attrs| !attrs.pointer_access().writes()) || !env.call_memory(body, call).writes();
    attrs.iter().any(|attrs| attrs.has(Attr::ByVal)) || keeps_no_writer && reads()
}
