//! What surrounds a body, and what its instructions may do besides giving a value.

use crate::{
    Attr, AttrList, Attrs, Body, Const, Context, Flags, Global, GlobalId, Globals, Inst, Intrinsic, MemoryEffects,
    Opcode,
};

/// Everything outside a body that a function pass may read.
#[derive(Clone, Copy)]
pub struct Env<'m> {
    pub cx: &'m Context,
    pub globals: &'m Globals,
    pub id: GlobalId,
    /// The function's own header. While inlining, it may be newer than `globals[id]`.
    pub function: &'m Global,
}

impl Globals {
    pub fn env(&self, id: GlobalId) -> Env<'_> {
        Env { cx: self.cx(), globals: self, id, function: &self[id] }
    }
}

impl<'m> Env<'m> {
    /// Whether the function itself has an attribute.
    #[inline]
    pub fn has(self, attr: Attr) -> bool {
        self.cx.fn_has(self.function.attrs, attr)
    }

    /// The attributes of one of the function's own parameters.
    #[inline]
    pub fn param_attrs(self, index: usize) -> &'m Attrs {
        self.cx.param_attrs(self.function.attrs, index)
    }

    pub fn optimizes_for_size(self) -> bool {
        self.has(Attr::OptSize) || self.has(Attr::MinSize)
    }

    /// Whether a value is a `swifterror` slot, which may only be loaded, stored to and passed on: never selected.
    pub fn is_swift_error(self, body: &Body, value: crate::Value) -> bool {
        value.as_inst().is_some_and(|inst| body.op(inst).has(Flags::SWIFT_ERROR))
            || value.as_arg().is_some_and(|index| self.param_attrs(index).has(Attr::SwiftError))
    }

    /// Whether address 0 may hold an object.
    pub fn is_null_valid(self, address_space: u32) -> bool {
        address_space != 0 || self.has(Attr::NullPointerIsValid)
    }

    /// The function that an instruction calls directly, with the type that the function has.
    #[inline]
    pub fn called_function(self, body: &Body, inst: Inst) -> Option<GlobalId> {
        body.direct_callee(inst).filter(|&callee| {
            let global = &self.globals[callee];
            global.value_type == body.op(inst).inner_type && global.is_function()
        })
    }

    /// The attributes at a call site, then those of the function that it calls, or none.
    #[inline]
    pub fn call_attrs(self, body: &Body, call: Inst) -> [AttrList; 2] {
        let callee = self.called_function(body, call);
        [body.op(call).attrs(), callee.map_or(AttrList::EMPTY, |callee| self.globals[callee].attrs)]
    }

    /// Whether a call or its callee has a function attribute.
    #[inline]
    pub fn call_has(self, body: &Body, call: Inst, attr: Attr) -> bool {
        self.cx.fn_has(body.op(call).attrs(), attr)
            || self.called_function(body, call).is_some_and(|callee| self.cx.fn_has(self.globals[callee].attrs, attr))
    }

    #[inline]
    pub fn arg_has(self, body: &Body, call: Inst, index: usize, attr: Attr) -> bool {
        self.call_attrs(body, call).iter().any(|list| self.cx.param_attrs(*list, index).has(attr))
    }

    #[inline]
    pub fn result_has(self, body: &Body, call: Inst, attr: Attr) -> bool {
        self.call_attrs(body, call).iter().any(|list| self.cx.ret_attrs(*list).has(attr))
    }

    /// What a call may do to memory. Copying a `byval` argument is the caller's read, and not included.
    #[inline]
    pub fn call_memory(self, body: &Body, call: Inst) -> MemoryEffects {
        let [site, callee] = self.call_attrs(body, call).map(|list| self.cx.fn_memory(list));
        if self.has_opaque_bundles(body, call) { site } else { site & callee }
    }

    /// Whether a bundle may make the call touch memory that its callee does not.
    #[inline]
    fn has_opaque_bundles(self, body: &Body, call: Inst) -> bool {
        let is_plain = |tag| matches!(self.cx.bytes(tag), b"ptrauth" | b"kcfi" | b"convergencectrl");
        body.op(call).has(Flags::BUNDLES)
            && body.intrinsic(call) != Some(Intrinsic::Assume)
            && !body.bundles(call).iter().all(|bundle| is_plain(bundle.tag))
    }

    /// Volatile and ordered accesses count as both reads and writes.
    #[inline]
    pub fn may_read(self, body: &Body, inst: Inst) -> bool {
        use Opcode::*;
        match body.opcode(inst) {
            Load | Fence | CmpXchg | AtomicRmw | VaArg | CatchPad | CatchRet => true,
            Store => !body.op(inst).is_unordered(),
            Call | Invoke | CallBr => self.call_memory(body, inst).reads() || self.copies_arguments(body, inst),
            _ => false,
        }
    }

    fn copies_arguments(self, body: &Body, call: Inst) -> bool {
        body.intrinsic(call).is_none()
            && self.cx.mentions(Attr::ByVal)
            && (0..body.args(call).len()).any(|index| self.arg_has(body, call, index, Attr::ByVal))
    }

    #[inline]
    pub fn may_write(self, body: &Body, inst: Inst) -> bool {
        use Opcode::*;
        match body.opcode(inst) {
            Store | Fence | CmpXchg | AtomicRmw | VaArg | CatchPad | CatchRet => true,
            Load => !body.op(inst).is_unordered(),
            Call | Invoke | CallBr => self.call_memory(body, inst).writes() || self.is_volatile_asm(body, inst),
            _ => false,
        }
    }

    #[inline]
    fn is_volatile_asm(self, body: &Body, call: Inst) -> bool {
        matches!(self.cx.constant(body.callee(call)), Some(Const::InlineAsm(asm)) if asm.side_effects)
    }

    /// Whether an instruction may unwind: to the caller, or for an `invoke` to its pad.
    #[inline]
    pub fn may_unwind(self, body: &Body, inst: Inst) -> bool {
        match body.opcode(inst) {
            Opcode::Call | Opcode::Invoke => !self.call_has(body, inst, Attr::NoUnwind),
            Opcode::Resume => true,
            Opcode::CleanupRet | Opcode::CatchSwitch => body.unwind_target(inst).is_none(),
            _ => false,
        }
    }

    /// Whether an instruction ends, normally or by unwinding. A volatile access may halt the program.
    #[inline]
    pub fn will_return(self, body: &Body, inst: Inst) -> bool {
        match body.opcode(inst) {
            Opcode::Call | Opcode::Invoke | Opcode::CallBr => {
                self.call_has(body, inst, Attr::WillReturn) && !body.is_volatile_range(inst)
            }
            Opcode::Load | Opcode::Store | Opcode::AtomicRmw | Opcode::CmpXchg => !body.op(inst).is_volatile(),
            _ => true,
        }
    }

    /// Whether the next instruction, or one of the successors, is sure to run after this one.
    #[inline]
    pub fn falls_through(self, body: &Body, inst: Inst) -> bool {
        match body.opcode(inst) {
            opcode if opcode.is_pure() => true,
            Opcode::Ret | Opcode::Unreachable | Opcode::CatchPad => false,
            _ => !self.may_unwind(body, inst) && self.will_return(body, inst),
        }
    }

    /// Whether it may write, unwind or never end. Undefined behaviour is not a side effect.
    #[inline]
    pub fn has_side_effects(self, body: &Body, inst: Inst) -> bool {
        !body.opcode(inst).is_pure()
            && (self.may_write(body, inst) || self.may_unwind(body, inst) || !self.will_return(body, inst))
    }

    /// Whether it may go if its result is not used, by its opcode and attributes alone.
    #[inline]
    pub fn is_removable(self, body: &Body, inst: Inst) -> bool {
        let opcode = body.opcode(inst);
        !opcode.is_terminator() && !opcode.is_exception_pad() && !self.has_side_effects(body, inst)
    }

    /// Whether a call must not come to depend on more or other branches.
    #[inline]
    pub fn is_convergent(self, body: &Body, inst: Inst) -> bool {
        body.opcode(inst).is_call() && self.call_has(body, inst, Attr::Convergent)
    }
}
