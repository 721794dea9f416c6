//! What running a function may do: to memory, to other threads, and to the flow of control.

use ferropt_ir::attributes::{MemoryKind, ModRef};
use ferropt_ir::{Attr, Attrs, Body, Env, Flags, GlobalId, Inst, MemoryEffects, Opcode, Ordering, Value, ValueKind};

use crate::origins::for_each_origin;

/// The effects of some functions, on the assumption that calls among them add none.
#[derive(Clone, Copy)]
pub struct Effects {
    memory: MemoryEffects,
    /// The memory that the calls among them pass to each other.
    passed: MemoryEffects,
    unwinds: bool,
    frees: bool,
    synchronizes: bool,
    /// These two make no assumption.
    may_hang: bool,
    may_recurse: bool,
}

impl Effects {
    pub const NONE: Self = Self {
        memory: MemoryEffects::NONE,
        passed: MemoryEffects::NONE,
        unwinds: false,
        frees: false,
        synchronizes: false,
        may_hang: false,
        may_recurse: false,
    };

    pub fn of(body: &Body, env: Env<'_>, is_in_cycle: impl Fn(GlobalId) -> bool) -> Self {
        let mut effects = Self::NONE;
        effects.add(body, env, is_in_cycle);
        effects
    }

    pub fn add(&mut self, body: &Body, env: Env<'_>, is_in_cycle: impl Fn(GlobalId) -> bool) {
        let owns_memory = |index| env.param_attrs(index).has_any(&[Attr::InAlloca, Attr::Preallocated]);
        if (0..body.param_count()).any(owns_memory) {
            self.memory |= MemoryEffects::only(MemoryKind::Argument, ModRef::READ_WRITE);
        }
        for inst in body.insts_by_id() {
            let op = body.op(inst);
            match op.opcode {
                opcode if opcode.is_pure() => {}
                Opcode::Load => self.access(body, env, inst, 0, ModRef::READ),
                Opcode::Store => self.access(body, env, inst, 1, ModRef::WRITE),
                Opcode::AtomicRmw | Opcode::CmpXchg => self.access(body, env, inst, 0, ModRef::READ_WRITE),
                opcode if opcode.is_call() => {
                    let callee = env.called_function(body, inst).filter(|_| !op.has(Flags::BUNDLES));
                    self.call(body, env, inst, callee.is_some_and(&is_in_cycle));
                    let is_saturated = self.memory == MemoryEffects::UNKNOWN && self.frees && self.synchronizes;
                    if is_saturated && self.may_hang && self.may_recurse && (self.unwinds || env.has(Attr::NoUnwind)) {
                        return;
                    }
                }
                _ => {
                    self.unwinds |= env.may_unwind(body, inst);
                    self.may_hang |= op.opcode == Opcode::CatchPad;
                    if env.may_write(body, inst) {
                        self.memory = MemoryEffects::UNKNOWN;
                        self.synchronizes |= op.opcode == Opcode::Fence;
                    }
                }
            }
        }
    }

    fn access(&mut self, body: &Body, env: Env<'_>, inst: Inst, pointer: usize, mut access: ModRef) {
        let op = body.op(inst);
        if !op.is_unordered() {
            access = ModRef::READ_WRITE;
            self.synchronizes = true;
            self.may_hang |= !env.will_return(body, inst);
            if op.ordering() > Ordering::Monotonic || op.opcode == Opcode::CmpXchg {
                self.memory = MemoryEffects::UNKNOWN;
            } else if op.is_volatile() {
                self.memory |= MemoryEffects::only(MemoryKind::Inaccessible, access);
            }
        }
        if self.memory | anywhere(access) != self.memory {
            self.memory |= behind(body, env, body.operand(inst, pointer), access);
        }
    }

    fn call(&mut self, body: &Body, env: Env<'_>, call: Inst, is_in_cycle: bool) {
        let lists = env.call_attrs(body, call);
        let [site, callee] = lists.map(|list| env.cx.fn_attrs(list));
        let has = |attr| site.has(attr) || callee.has(attr);
        let is_declared = || body.direct_callee(call).is_some_and(|callee| env.globals[callee].is_declaration());
        self.may_hang |= !env.will_return(body, call);
        self.may_recurse |= is_in_cycle || !(has(Attr::NoRecurse) || has(Attr::NoCallback) && is_declared());
        let mut memory = env.call_memory(body, call);
        if is_in_cycle {
            memory = MemoryEffects::only(MemoryKind::Argument, ModRef::READ_WRITE);
        } else {
            let is_transfer = body.intrinsic(call).is_some_and(|known| known.writes_range());
            let is_volatile = body.is_volatile_range(call);
            if is_volatile || body.direct_callee(call).is_none() && env.may_write(body, call) && !memory.writes() {
                memory = MemoryEffects::UNKNOWN;
            }
            self.unwinds |= !has(Attr::NoUnwind) && !catches_everything(body, call);
            self.frees |= !has(Attr::NoFree) && memory.writes();
            self.synchronizes |=
                !(has(Attr::NoSync) || is_transfer && !is_volatile || memory.is_none() && !has(Attr::Convergent));
            // What the callee reaches in other ways may be a captured argument of ours.
            self.memory |= memory.without(MemoryKind::Argument)
                | MemoryEffects::only(MemoryKind::Argument, memory.get(MemoryKind::Other));
        }
        if self.memory == MemoryEffects::UNKNOWN {
            return;
        }
        for (index, &arg) in
            body.args(call).iter().enumerate().filter(|arg| env.cx.scalar_type(body.ty(*arg.1)).is_ptr())
        {
            let [site, callee] = lists.map(|list| env.cx.param_attrs(list, index));
            let access = memory.get(MemoryKind::Argument) & site.pointer_access() & callee.pointer_access();
            if site.has(Attr::ByVal) || callee.has(Attr::ByVal) {
                self.memory |= behind(body, env, arg, ModRef::READ);
            } else if !access.is_none() {
                *(if is_in_cycle { &mut self.passed } else { &mut self.memory }) |= behind(body, env, arg, access);
            }
        }
    }

    fn total_memory(&self) -> MemoryEffects {
        self.memory | self.passed & MemoryEffects::all(self.memory.get(MemoryKind::Argument))
    }

    /// What holds for every function of the cycle.
    pub fn attrs(&self) -> Attrs {
        let flags = [(self.unwinds, Attr::NoUnwind), (self.frees, Attr::NoFree), (self.synchronizes, Attr::NoSync)];
        let mut attrs: Attrs = flags.into_iter().filter(|flag| !flag.0).map(|flag| flag.1).collect();
        attrs.set_memory(self.total_memory());
        attrs
    }
}

/// Adds whether a single function ends, and how.
pub(super) fn add_termination(attrs: &mut Attrs, body: &Body, env: Env<'_>, effects: &Effects) {
    let only_reads = !(effects.total_memory() & env.cx.fn_attrs(env.function.attrs).memory()).writes();
    let has_loops = || body.block_count() > 1 && body.dominators().has_cycles();
    if env.has(Attr::MustProgress) && only_reads || !effects.may_hang && !has_loops() {
        attrs.add(Attr::WillReturn);
        attrs.add(Attr::MustProgress);
    }
    if !effects.may_recurse {
        attrs.add(Attr::NoRecurse);
    }
    if body.count_of(Opcode::Ret) == 0 {
        attrs.add(Attr::NoReturn);
    }
}

/// Whether the unwinder's search stops at the pad of an `invoke`. It looks past cleanups, and needs this frame's tables.
fn catches_everything(body: &Body, call: Inst) -> bool {
    let Some(pad) = body.unwind_target(call).map(|pad| body.first_non_phi(pad)) else { return false };
    let is_catch_all = |&clause: &Value| clause == Value::NULL || body.cx().element_count(body.ty(clause)) == Some(0);
    body.opcode(pad) == Opcode::LandingPad
        && !body.op(pad).has(Flags::CLEANUP)
        && body.operands(pad).iter().any(is_catch_all)
}

fn elsewhere(access: ModRef) -> MemoryEffects {
    MemoryEffects::only(MemoryKind::Other, access).with(MemoryKind::Errno, access)
}

fn anywhere(access: ModRef) -> MemoryEffects {
    elsewhere(access).with(MemoryKind::Argument, access)
}

/// What an access through a pointer means to the function's callers.
fn behind(body: &Body, env: Env<'_>, pointer: Value, access: ModRef) -> MemoryEffects {
    let mut effects = MemoryEffects::NONE;
    let is_complete = for_each_origin(body, pointer, |origin| {
        effects |= match origin.kind() {
            ValueKind::Arg(_) => MemoryEffects::only(MemoryKind::Argument, access),
            ValueKind::Inst(def) if body.opcode(def) == Opcode::Alloca => MemoryEffects::NONE,
            ValueKind::Inst(def) if body.opcode(def).is_call() && env.result_has(body, def, Attr::NoAlias) => {
                elsewhere(access)
            }
            ValueKind::Global(id) if env.globals[id].as_variable().is_some_and(|info| info.is_constant) => {
                MemoryEffects::NONE
            }
            ValueKind::Global(_) => elsewhere(access),
            _ => anywhere(access),
        }
    });
    if is_complete { effects } else { anywhere(access) }
}
