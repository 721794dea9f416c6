//! The parts of `memset`, `memcpy` and `memmove` calls.

use ferropt_ir::attributes::AttrPos;
use ferropt_ir::{Align, Attr, Body, Env, Inst, Value};

/// Whether an instruction is a `memset`, a `memcpy` or a `memmove` that is not volatile.
#[inline]
pub fn is_bulk_write(body: &Body, inst: Inst) -> bool {
    body.intrinsic(inst).is_some_and(|called| called.is_memset() || called.is_mem_transfer())
        && body.arg(inst, 3) == Value::FALSE
}

#[inline]
pub fn is_copy(body: &Body, inst: Inst) -> bool {
    is_bulk_write(body, inst) && !is_fill(body, inst)
}

#[inline]
pub fn is_fill(body: &Body, inst: Inst) -> bool {
    body.intrinsic(inst).is_some_and(|called| called.is_memset()) && body.arg(inst, 3) == Value::FALSE
}

/// What the call site says of an argument's alignment.
pub fn param_align(body: &Body, call: Inst, index: usize) -> Align {
    body.cx().param_attrs(body.op(call).attrs(), index).int(Attr::Align).and_then(Align::new).unwrap_or(Align::ONE)
}

pub fn set_param_align(body: &mut Body, call: Inst, index: usize, align: Align) {
    if param_align(body, call, index) != align {
        let op = body.op(call);
        let attrs =
            body.cx().edit_attrs(op.attrs(), AttrPos::Param(index), |attrs| attrs.set_int(Attr::Align, align.bytes()));
        body.set_op(call, op.with_attrs(attrs));
    }
}

/// Whether the function may get calls of `memset`, `memcpy` and `memmove`. Those themselves must not.
pub fn may_add_calls(env: Env) -> bool {
    let attrs = env.cx.fn_attrs(env.function.attrs);
    let bans = ["no-builtins", "no-builtin-memset", "no-builtin-memcpy", "no-builtin-memmove"];
    !matches!(env.cx.bytes(env.function.name), b"memset" | b"memcpy" | b"memmove")
        && bans.iter().all(|key| attrs.string_named(env.cx, key).is_none())
}
