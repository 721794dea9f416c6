//! Calls that allocate and free memory: those of the C and C++ libraries, and those with `allockind`.

use ferropt_ir::{Attr, Body, Env, Inst, Value};

use crate::LibFunc;
use crate::libfunc::Contents;

// The bits of `allockind`.
const ALLOCATES: u64 = 1;
const FREES: u64 = 1 << 2;
const UNINITIALIZED: u64 = 1 << 3;
const ZEROED: u64 = 1 << 4;

fn declared_kind(env: Env, body: &Body, call: Inst) -> Option<u64> {
    env.call_attrs(body, call).into_iter().find_map(|list| env.cx.fn_attrs(list).int(Attr::AllocKind))
}

/// What the memory holds that a call allocates, if it is an allocation.
pub fn initial_contents(env: Env, body: &Body, call: Inst) -> Option<Contents> {
    if !body.opcode(call).is_call() || !body.ty(call).is_ptr() {
        return None;
    }
    match declared_kind(env, body, call) {
        Some(kind) if kind & ALLOCATES == 0 => None,
        Some(kind) if kind & ZEROED != 0 => Some(Contents::Zeroed),
        Some(kind) => (kind & UNINITIALIZED != 0).then_some(Contents::Undefined),
        None => Some(LibFunc::of_call(env, body, call)?.allocation()?.contents),
    }
}

/// Whether a call gives fresh memory and does nothing else, so that it may go when its result is not used.
pub fn only_allocates(env: Env, body: &Body, call: Inst) -> bool {
    initial_contents(env, body, call).is_some_and(|contents| contents != Contents::Copied)
}

/// The pointer that a call frees.
pub fn freed_pointer(env: Env, body: &Body, call: Inst) -> Option<Value> {
    if !body.opcode(call).is_call() || !body.ty(call).is_void() || body.intrinsic(call).is_some() {
        return None;
    }
    let marked =
        || env.call_attrs(body, call).into_iter().find_map(|list| env.cx.param_with_attr(list, Attr::AllocPtr));
    let declared = declared_kind(env, body, call).filter(|kind| kind & FREES != 0).and_then(|_| marked());
    let index = declared.or_else(|| LibFunc::of_call(env, body, call)?.frees().map(|_| 0))?;
    body.args(call).get(index).copied()
}
