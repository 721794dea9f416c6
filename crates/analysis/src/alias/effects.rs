//! What an instruction may do to a location.

use ferropt_ir::attributes::{MemoryKind, ModRef};
use ferropt_ir::{Attr, Block, Body, Env, Inst, Intrinsic, MdKind, MemoryEffects, Opcode, Ordering, TailKind, Value};

use super::{AliasAnalysis, Location, Object, Origin, Size};
use crate::LibFunc;
use crate::heap::only_allocates;

/// `errno` is an `int`, so no wider access is one of it.
const ERRNO_BYTES: u64 = 4;

/// What an instruction may do to any memory that loads and stores can name. Markers that only claim effects to keep
/// their place have none here, and an atomic access that orders others counts as both a read and a write.
#[inline]
pub fn any_effect(env: Env, body: &Body, inst: Inst) -> ModRef {
    use Opcode::*;
    match body.opcode(inst) {
        Load if body.op(inst).ordering() <= Ordering::Unordered => ModRef::READ,
        Store if body.op(inst).ordering() <= Ordering::Unordered => ModRef::WRITE,
        Load | Store | Fence | CmpXchg | AtomicRmw | VaArg | CatchPad | CatchRet => ModRef::READ_WRITE,
        Call | Invoke | CallBr => match body.intrinsic(inst) {
            Some(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd | Intrinsic::Memset) => ModRef::WRITE,
            Some(Intrinsic::Memcpy | Intrinsic::Memmove) => ModRef::READ_WRITE,
            Some(Intrinsic::Assume | Intrinsic::NoAliasScopeDecl | Intrinsic::SideEffect | Intrinsic::PseudoProbe) => {
                ModRef::NONE
            }
            _ => match call_effects(env, body, inst).access() {
                access if !access.reads() && body.intrinsic(inst).is_none() && env.may_read(body, inst) => {
                    access | ModRef::READ
                }
                access => access,
            },
        },
        _ => ModRef::NONE,
    }
}

#[inline]
fn call_effects(env: Env, body: &Body, call: Inst) -> MemoryEffects {
    match body.intrinsic(call) {
        Some(Intrinsic::Guard) => MemoryEffects::READ,
        Some(Intrinsic::InvariantStart | Intrinsic::Prefetch) => {
            MemoryEffects::only(MemoryKind::Argument, ModRef::READ)
        }
        _ => env.call_memory(body, call),
    }
}

/// What the attributes of a call say. Reading them takes longer than most of a query.
#[derive(Clone, Copy)]
pub(super) struct CallSummary {
    effects: MemoryEffects,
    returns_twice: bool,
}

impl CallSummary {
    fn of(env: Env, body: &Body, call: Inst) -> Self {
        let mut effects = call_effects(env, body, call);
        // `operator new` has no attribute that says so.
        if effects == MemoryEffects::UNKNOWN
            && body.ty(call).is_ptr()
            && env.result_has(body, call, Attr::NoAlias)
            && only_allocates(env, body, call)
        {
            effects = MemoryEffects::only(MemoryKind::Errno, ModRef::WRITE);
        }
        Self {
            effects,
            returns_twice: env.cx.mentions(Attr::ReturnsTwice) && env.call_has(body, call, Attr::ReturnsTwice),
        }
    }
}

#[inline]
fn when(condition: bool, effect: ModRef) -> ModRef {
    if condition { effect } else { ModRef::NONE }
}

impl AliasAnalysis<'_> {
    /// What an instruction may do to a location. Starting or ending its lifetime counts as a write.
    #[inline]
    pub fn effect(&mut self, body: &Body, inst: Inst, location: &Location) -> ModRef {
        self.effect_among(body, inst, location, ModRef::READ_WRITE)
    }

    #[inline]
    pub fn may_write(&mut self, body: &Body, inst: Inst, location: &Location) -> bool {
        self.effect_among(body, inst, location, ModRef::WRITE).writes()
    }

    #[inline]
    pub fn may_read(&mut self, body: &Body, inst: Inst, location: &Location) -> bool {
        self.effect_among(body, inst, location, ModRef::READ).reads()
    }

    /// Does not look for effects outside `wanted`.
    fn effect_among(&mut self, body: &Body, inst: Inst, location: &Location, wanted: ModRef) -> ModRef {
        use Opcode::*;
        let op = body.op(inst);
        let effect = match op.opcode {
            Load | Store | CmpXchg | AtomicRmw => {
                let own = match op.opcode {
                    _ if op.ordering() > Ordering::Unordered => ModRef::READ_WRITE,
                    Load => ModRef::READ,
                    _ => ModRef::WRITE,
                } & wanted;
                let is_barrier = op.ordering().max(op.failure_ordering()) > Ordering::Monotonic;
                let own = when(!own.is_none() && self.is_accessed_by(body, inst, location), own);
                if is_barrier { own | self.exposure_at(body, location, inst) } else { own }
            }
            Fence | CatchRet => self.exposure_at(body, location, inst),
            CatchPad => ModRef::READ_WRITE,
            VaArg => {
                let list = self.locate(body, body.operand(inst, 0), Size::Onward);
                when(self.may_alias(body, &list, location), ModRef::READ_WRITE)
                    | self.exposure_at(body, location, inst) & ModRef::READ
            }
            Call | Invoke | CallBr => self.call_effect(body, inst, location, wanted),
            _ => ModRef::NONE,
        } & wanted;
        if effect.writes() && self.is_constant(location) { effect & ModRef::READ } else { effect }
    }

    #[inline]
    fn is_accessed_by(&mut self, body: &Body, inst: Inst, location: &Location) -> bool {
        let own = self.location(body, inst);
        self.may_alias(body, &own, location)
    }

    /// What other threads, and callees that are not given a pointer to it, may do to the location at `point`.
    #[inline]
    fn exposure_at(&mut self, body: &Body, location: &Location, point: Inst) -> ModRef {
        let mut exposure = ModRef::NONE;
        let is_local = self.all_choices(location.object(), |this, object| {
            if object.origin.is_local() {
                exposure |= this.exposure(body, object.value, point.into(), false);
            }
            (object.origin.is_local() || object.origin == Origin::Nowhere) && object.value != point.into()
        });
        if is_local { exposure } else { ModRef::READ_WRITE }
    }

    fn call_effect(&mut self, body: &Body, call: Inst, location: &Location, wanted: ModRef) -> ModRef {
        let env = self.env;
        match body.intrinsic(call) {
            Some(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd) => {
                let (slot, object) = (body.arg(call, 0), location.object());
                // A marker names an alloca itself, or nothing.
                let is_other = object.origin <= Origin::Outside
                    && object.value != slot
                    && body.def(slot, Opcode::Alloca).is_some();
                return when(wanted.writes() && !is_other && !self.points_elsewhere(body, slot, object), ModRef::WRITE);
            }
            Some(Intrinsic::Assume | Intrinsic::NoAliasScopeDecl | Intrinsic::StackSave) => return ModRef::NONE,
            Some(Intrinsic::StackRestore) => {
                let is_safe = self.all_choices(location.object(), |_, object| match object.value.as_inst() {
                    Some(alloca) if object.origin == Origin::Alloca => {
                        body.is_placed(alloca)
                            && body.block_of(alloca) == body.entry()
                            && body.operand(alloca, 0).is_const()
                    }
                    _ => object.origin <= Origin::Outside,
                });
                return when(!is_safe, ModRef::READ_WRITE);
            }
            Some(intrinsic) if intrinsic.writes_range() => {
                let writes = wanted.writes()
                    && self.written_by(body, call).is_some_and(|own| self.may_alias(body, &own, location));
                let reads = wanted.reads() && intrinsic.is_mem_transfer() && {
                    let source = self.source_of(body, call);
                    self.may_alias(body, &source, location)
                };
                return when(writes, ModRef::WRITE) | when(reads, ModRef::READ);
            }
            _ => {}
        }
        let object = location.object();
        let CallSummary { mut effects, returns_twice } =
            *self.calls[call].get_or_insert_with(|| CallSummary::of(env, body, call));
        if returns_twice {
            return ModRef::READ_WRITE;
        }
        if self.are_tags_disjoint(body, body.metadata(call), location.tags, location.scopes_across) {
            return ModRef::NONE;
        }
        if object.origin == Origin::Alloca && body.op(call).tail_kind() == TailKind::Tail {
            effects = MemoryEffects::NONE;
        }
        let may_be_errno = !object.origin.is_local() && location.size.exact().is_none_or(|bytes| bytes <= ERRNO_BYTES);
        let mut effect = (effects.get(MemoryKind::Other) | when(may_be_errno, effects.get(MemoryKind::Errno))) & wanted;
        if !effect.is_none() {
            effect &= self.exposure_at(body, location, call);
        }
        // An allocation function gives its result its first contents, whatever its attributes say.
        effect |= when(object.origin == Origin::Allocation && object.value == call.into(), ModRef::WRITE & wanted);
        let through_args = effects.get(MemoryKind::Argument) & wanted;
        if effect | through_args | wanted & ModRef::READ != effect {
            for (index, &pointer) in body.args(call).iter().enumerate() {
                if body.ty(pointer).is_ptr() && self.points_elsewhere(body, pointer, object) {
                    continue;
                }
                let is_relevant = |more| effect | more & wanted != effect;
                if let Some((argument, more)) = self.argument_access(body, call, index, through_args, is_relevant)
                    && self.may_alias(body, &argument, location)
                {
                    effect |= more;
                }
            }
        }
        effect
    }

    #[inline]
    fn points_elsewhere(&mut self, body: &Body, pointer: Value, object: Object) -> bool {
        let own = self.address(body, pointer).object;
        self.are_distinct(body, own, object)
    }

    /// The memory that a call may access through one argument, and how, unless `is_relevant` refuses that.
    #[inline]
    fn argument_access(
        &mut self,
        body: &Body,
        call: Inst,
        index: usize,
        through_args: ModRef,
        is_relevant: impl Fn(ModRef) -> bool,
    ) -> Option<(Location, ModRef)> {
        let (env, pointer) = (self.env, body.arg(call, index));
        if !env.cx.scalar_type(body.ty(pointer)).is_ptr() {
            return None;
        }
        let [site, callee] = env.call_attrs(body, call).map(|list| env.cx.param_attrs(list, index));
        let copied = site.ty(Attr::ByVal).or_else(|| callee.ty(Attr::ByVal));
        let access = copied.map_or(through_args & site.pointer_access() & callee.pointer_access(), |_| ModRef::READ);
        if !is_relevant(access) {
            return None;
        }
        let size = match copied {
            Some(ty) => env.cx.alloc_size(ty).map_or(Size::Onward, Size::AtMost),
            None => argument_size(env, body, call, index),
        };
        Some((self.locate(body, pointer, size), access))
    }

    /// Where a call may write, if that is through one argument alone.
    pub fn only_write_of_call(&mut self, body: &Body, call: Inst) -> Option<Location> {
        let effects = call_effects(self.env, body, call);
        (!effects.without(MemoryKind::Argument).writes() && body.callee(call).as_global().is_some()).then_some(())?;
        let through_args = effects.get(MemoryKind::Argument);
        let mut written = (0..body.args(call).len())
            .filter_map(|index| self.argument_access(body, call, index, through_args, ModRef::writes));
        written.next().filter(|_| written.next().is_none()).map(|access| access.0)
    }

    /// Whether `writer` may change what a load, or a call that only reads, gives.
    pub fn may_change_result(&mut self, body: &Body, writer: Inst, reader: Inst) -> bool {
        self.may_change_result_across(body, writer, reader, None)
    }

    /// Like [`Self::may_change_result`], where the two may belong to any iterations of the loop with this header.
    pub fn may_change_result_across(
        &mut self,
        body: &Body,
        writer: Inst,
        reader: Inst,
        header: impl Into<Option<Block>>,
    ) -> bool {
        let (env, header) = (self.env, header.into());
        let widen = |location: Location| header.map_or(location, |header| location.across(header));
        if body.opcode(reader) == Opcode::Load {
            let location = widen(self.location(body, reader));
            return self.may_write(body, writer, &location);
        }
        if !body.opcode(reader).is_call() {
            return env.may_write(body, writer);
        }
        if let Some(written) = self
            .written_by(body, writer)
            .filter(|_| any_effect(env, body, writer) != ModRef::READ_WRITE || body.opcode(writer).is_call())
        {
            return self.may_read(body, reader, &widen(written));
        }
        if !any_effect(env, body, writer).writes() || body.attachment(reader, MdKind::INVARIANT_LOAD).is_some() {
            return false;
        }
        if body.intrinsic(writer).is_some_and(Intrinsic::is_lifetime_marker) {
            let slot = self.locate(body, body.arg(writer, 0), Size::Anywhere);
            return self.may_read(body, reader, &widen(slot));
        }
        let read = call_effects(env, body, reader);
        if self.are_tags_disjoint(body, body.metadata(writer), body.metadata(reader), header) {
            return false;
        } else if read.is_confined_to(MemoryKind::Argument) {
            return (0..body.args(reader).len()).any(|index| {
                let access = self.argument_access(body, reader, index, ModRef::READ, ModRef::reads);
                access.is_some_and(|(argument, _)| self.may_write(body, writer, &widen(argument)))
            });
        } else if body.opcode(writer).is_call() && call_effects(env, body, writer).is_confined_to(MemoryKind::Argument)
        {
            return (0..body.args(writer).len()).any(|index| {
                let access = self.argument_access(body, writer, index, ModRef::WRITE, ModRef::writes);
                access.is_some_and(|(argument, _)| self.may_read(body, reader, &widen(argument)))
            });
        }
        true
    }
}

/// How far from a pointer argument the callee may reach.
fn argument_size(env: Env, body: &Body, call: Inst, index: usize) -> Size {
    let at_most = |size: Size| size.exact().map_or(Size::Onward, Size::AtMost);
    match body.intrinsic(call) {
        Some(Intrinsic::MaskedLoad) => at_most(Size::of_type(body, body.ty(call))),
        Some(Intrinsic::MaskedStore) => at_most(Size::of_type(body, body.ty(body.arg(call, 0)))),
        Some(Intrinsic::MemcpyAtomic | Intrinsic::MemmoveAtomic | Intrinsic::MemsetAtomic) => {
            Size::of_length(body, body.arg(call, 2))
        }
        Some(_) => Size::Anywhere,
        None => match LibFunc::of_call(env, body, call) {
            Some(LibFunc::Memcmp | LibFunc::Bcmp | LibFunc::Memchr | LibFunc::Strncmp | LibFunc::Strncpy)
                if index < 2 =>
            {
                at_most(Size::of_length(body, body.arg(call, 2)))
            }
            Some(LibFunc::Strlen | LibFunc::Strcmp | LibFunc::Strcpy | LibFunc::Strchr) => Size::Onward,
            _ => Size::Anywhere,
        },
    }
}
