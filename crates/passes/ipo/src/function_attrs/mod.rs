//! Infers attributes from a function's code. Only an exact definition says anything.
//!
//! What is learned is an attribute list of its own. [`strengthen`] adds it to the function's header, and to calls.

mod effects;
mod params;
mod result;

use ferropt_analysis::LibFunc;
use ferropt_ir::attributes::{AttrPos, MemoryKind};
use ferropt_ir::{Attr, AttrList, Attrs, Body, Context, Env, GlobalId, Globals, Module};
use ferropt_pass::{ModulePass, PassError, Run};

pub use self::effects::Effects;

/// Gives the declarations of library functions the attributes that those are known to have.
pub struct InferAttrs;

impl ModulePass for InferAttrs {
    fn run(&self, module: &mut Module, _: &Run) -> Result<(), PassError> {
        let cx = module.globals.cx().clone();
        for id in module.globals.ids().to_vec() {
            let global = &module.globals[id];
            let attrs = cx.fn_attrs(global.attrs);
            let is_open = || {
                attrs.has_any(&[Attr::OptNone, Attr::NoBuiltin])
                    || attrs.strings().iter().any(|entry| cx.bytes(entry.0).starts_with(b"no-builtin"))
            };
            if global.is_function()
                && global.is_declaration()
                && let Some(function) = LibFunc::of_global(&module.globals, id).filter(|_| !is_open())
            {
                module.globals[id].attrs = strengthen(&cx, global.attrs, function.attributes(&cx, global.value_type));
            }
        }
        Ok(())
    }
}

/// Whether the code that we see is the code that runs, and ours to judge.
pub fn may_infer(globals: &Globals, id: GlobalId) -> bool {
    let attrs = globals.cx().fn_attrs(globals[id].attrs);
    globals.has_exact_definition(id) && !attrs.has_any(&[Attr::OptNone, Attr::Naked, Attr::PresplitCoroutine])
}

/// What the function's header does not say yet.
pub fn infer(body: &Body, env: Env<'_>) -> AttrList {
    let cx = env.cx;
    let effects = Effects::of(body, env, |callee| callee == env.id);
    let mut own = effects.attrs();
    effects::add_termination(&mut own, body, env, &effects);
    let returned = result::returned_param(body, env);
    let param = |index| {
        let mut attrs = params::infer(body, env, index);
        if returned == Some(index) {
            attrs.add(Attr::Returned);
        }
        cx.attr_set(news(attrs, env.param_attrs(index)))
    };
    let params: smallvec::SmallVec<_, 8> = (0..body.param_count()).map(param).collect();
    let own = news(own, cx.fn_attrs(env.function.attrs));
    let result = news(result::infer(body, env), cx.ret_attrs(env.function.attrs));
    cx.attr_list(cx.attr_set(own), cx.attr_set(result), &params)
}

/// The part of `facts` that `known` does not imply.
fn news(mut facts: Attrs, known: &Attrs) -> Attrs {
    let (memory, captures, access) = (facts.memory(), facts.captures(), facts.pointer_access());
    facts.retain(|attr| match attr {
        Attr::Memory => known.memory() & memory != known.memory(),
        Attr::Captures => known.captures() & captures != known.captures(),
        Attr::ReadNone | Attr::ReadOnly | Attr::WriteOnly => known.pointer_access() & access != known.pointer_access(),
        _ => !known.has(attr),
    });
    facts
}

fn positions(cx: &Context, list: AttrList) -> impl Iterator<Item = AttrPos> {
    [AttrPos::Function, AttrPos::Return].into_iter().chain((0..cx.param_attr_sets(list).len()).map(AttrPos::Param))
}

/// A list that promises what both do.
pub fn strengthen(cx: &Context, mut list: AttrList, learned: AttrList) -> AttrList {
    if list.is_empty() {
        return learned;
    }
    let had_returned = cx.param_with_attr(list, Attr::Returned).is_some();
    for position in positions(cx, learned).filter(|&position| !cx.attr_set_at(learned, position).is_empty()) {
        let more = cx.attrs_at(learned, position);
        list = cx.edit_attrs(list, position, |attrs| {
            let (memory, captures) = (attrs.memory() & more.memory(), attrs.captures() & more.captures());
            let (access, is_returned) = (attrs.pointer_access() & more.pointer_access(), attrs.has(Attr::Returned));
            attrs.merge(more);
            attrs.set_memory(memory);
            attrs.set_captures(captures);
            params::set_access(attrs, access);
            if had_returned && !is_returned {
                attrs.remove(Attr::Returned);
            }
        });
    }
    if !cx.fn_attrs(list).memory().get(MemoryKind::Argument).writes() {
        while let Some(index) = cx.param_with_attr(list, Attr::Writable) {
            list = cx.remove_attr(list, AttrPos::Param(index), Attr::Writable);
        }
    }
    list
}

/// The attributes of a call without those that it got from `learned`, which its callee's header now has.
pub fn weaken(cx: &Context, mut list: AttrList, learned: AttrList) -> AttrList {
    for position in positions(cx, learned) {
        let known = cx.attrs_at(learned, position);
        let is_repeated = |attrs: &Attrs, attr| attrs.has(attr) && attrs.payload(attr) == known.payload(attr);
        if known.iter().any(|attr| is_repeated(cx.attrs_at(list, position), attr)) {
            list = cx.edit_attrs(list, position, |attrs| {
                let repeated: Vec<Attr> = known.iter().filter(|&attr| is_repeated(attrs, attr)).collect();
                attrs.remove_all(&repeated);
            });
        }
    }
    list
}
