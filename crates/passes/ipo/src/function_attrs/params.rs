//! What a function does with a pointer parameter: whether it captures it, reads through it or writes through it.

use ferropt_analysis::capture;
use ferropt_ir::attributes::{CaptureParts, Captures, MemoryKind, ModRef};
use ferropt_ir::{Attr, Attrs, Body, Env, Flags, IdSet, Inst, Opcode, Use, Value};
use smallvec::SmallVec;

/// Uses looked at for one parameter.
const USE_BUDGET: usize = 400;

pub(super) fn infer(body: &Body, env: Env<'_>, index: usize) -> Attrs {
    let (param, mut attrs) = (Value::arg(index), Attrs::default());
    if !body.ty(param).is_ptr() || env.param_attrs(index).has_any(&[Attr::InAlloca, Attr::Preallocated]) {
        return attrs;
    }
    let (mut access, mut escaped, mut returned) = (ModRef::NONE, CaptureParts::NONE, CaptureParts::NONE);
    let (mut pending, mut seen): (SmallVec<Value, 16>, IdSet<Inst>) = ([param].into(), IdSet::default());
    let (mut budget, mut recurses) = (USE_BUDGET, false);
    while let Some(pointer) = pending.pop() {
        for slot in body.uses(pointer) {
            let user = body.user(slot);
            budget -= 1;
            if body.opcode(user) == Opcode::Ret {
                returned = CaptureParts::ALL;
            } else if pointer == param && is_passed_to_itself(body, env, slot, index) {
                recurses = true;
            } else {
                let captures = capture::of_use(env, body, slot);
                escaped |= captures.other();
                access |= access_at(body, env, slot);
                if !captures.returned().is_none() && seen.insert(user) {
                    pending.push(user.into());
                }
            }
            if budget == 0 || escaped == CaptureParts::ALL {
                return attrs;
            }
        }
    }
    if recurses && !returned.is_none() {
        return attrs;
    }
    if escaped.contains(CaptureParts::PROVENANCE) {
        access = ModRef::READ_WRITE;
    } else if escaped.any_provenance() {
        access |= ModRef::READ;
    }
    attrs.set_captures(Captures::new(escaped, returned | escaped));
    set_access(&mut attrs, access);
    attrs
}

fn is_passed_to_itself(body: &Body, env: Env<'_>, slot: Use, index: usize) -> bool {
    let call = body.user(slot);
    env.called_function(body, call) == Some(env.id)
        && body.operand_index(slot) == index + 1
        && !env.param_attrs(index).has(Attr::ByVal)
        && !body.op(call).has(Flags::BUNDLES)
}

fn access_at(body: &Body, env: Env<'_>, slot: Use) -> ModRef {
    let (user, operand) = (body.user(slot), body.operand_index(slot));
    let op = body.op(user);
    match op.opcode {
        Opcode::Load if op.is_unordered() => ModRef::READ,
        Opcode::Store if operand == 0 => ModRef::NONE,
        Opcode::Store if op.is_unordered() => ModRef::WRITE,
        opcode if opcode.is_pure() || opcode == Opcode::Phi => ModRef::NONE,
        opcode if opcode.is_call() && operand == 0 => ModRef::READ,
        opcode if opcode.is_call() && operand <= body.args(user).len() => {
            let [site, callee] = env.call_attrs(body, user).map(|list| env.cx.param_attrs(list, operand - 1));
            if site.has(Attr::ByVal) || callee.has(Attr::ByVal) {
                return ModRef::READ;
            }
            let memory = env.call_memory(body, user);
            (memory.get(MemoryKind::Argument) | memory.get(MemoryKind::Other))
                & site.pointer_access()
                & callee.pointer_access()
        }
        _ => ModRef::READ_WRITE,
    }
}

/// Says with `readnone`, `readonly` or `writeonly` what may be done through a pointer.
pub(super) fn set_access(attrs: &mut Attrs, access: ModRef) {
    attrs.remove_all(&[Attr::ReadNone, Attr::ReadOnly, Attr::WriteOnly]);
    match access {
        ModRef::NONE => attrs.add(Attr::ReadNone),
        ModRef::READ => attrs.add(Attr::ReadOnly),
        ModRef::WRITE => attrs.add(Attr::WriteOnly),
        _ => {}
    }
    if !access.writes() {
        attrs.remove(Attr::Writable);
    }
}
