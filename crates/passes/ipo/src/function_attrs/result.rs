//! What holds for every value that a function returns.

use ferropt_analysis::{Query, capture};
use ferropt_ir::{Attr, Attrs, Body, Env, Inst, Opcode, Value};

use crate::origins::for_each_origin;

fn returns(body: &Body) -> impl Iterator<Item = (Inst, Value)> {
    let rets = body.blocks().map(|block| body.terminator(block)).filter(|last| body.opcode(*last) == Opcode::Ret);
    rets.take(body.count_of(Opcode::Ret)).filter_map(|ret| Some((ret, *body.operands(ret).first()?)))
}

fn has_result(body: &Body, env: Env<'_>) -> bool {
    !env.cx.signature(env.function.value_type).0.is_void() && body.count_of(Opcode::Ret) != 0
}

/// The parameter that the function always returns.
pub(super) fn returned_param(body: &Body, env: Env<'_>) -> Option<usize> {
    if !has_result(body, env) || env.cx.param_with_attr(env.function.attrs, Attr::Returned).is_some() {
        return None;
    }
    let mut values = returns(body).map(|entry| entry.1);
    let first = values.next()?;
    // A parameter that is passed in memory is the callee's own copy.
    let is_plain = |index: &usize| {
        !env.param_attrs(*index).has_any(Attrs::PASSED_IN_MEMORY) && !env.param_attrs(*index).has(Attr::StructRet)
    };
    first.as_arg().filter(is_plain).filter(|_| values.all(|value| value == first))
}

pub(super) fn infer(body: &Body, env: Env<'_>) -> Attrs {
    let mut attrs = Attrs::default();
    let (known, ty) = (env.cx.ret_attrs(env.function.attrs), env.cx.signature(env.function.value_type).0);
    if !ty.is_ptr() || !has_result(body, env) {
        return attrs;
    }
    let query = Query::new(env, body);
    if !known.has(Attr::NonNull) && returns(body).all(|(_, value)| query.is_non_zero(value)) {
        attrs.add(Attr::NonNull);
    }
    if !known.has(Attr::NoAlias) && returns(body).all(|(_, value)| is_fresh(body, env, value)) {
        attrs.add(Attr::NoAlias);
    }
    attrs
}

/// Whether a pointer is null, or to new memory that only the return lets out.
fn is_fresh(body: &Body, env: Env<'_>, pointer: Value) -> bool {
    let mut is_fresh = true;
    let is_complete = for_each_origin(body, pointer, |origin| {
        is_fresh = is_fresh
            && match origin.as_inst() {
                Some(call) if body.opcode(call).is_call() && env.result_has(body, call, Attr::NoAlias) => {
                    let mut escapes = false;
                    let is_walked = capture::walk(env, body, origin, |slot, parts| {
                        escapes |= parts.any_provenance() && body.opcode(body.user(slot)) != Opcode::Ret;
                        !escapes
                    });
                    is_walked && !escapes
                }
                _ => origin == Value::NULL && !env.is_null_valid(0) || env.cx.is_undef_or_poison(origin),
            };
    });
    is_complete && is_fresh
}
