//! The few functions that matter when only `alwaysinline` calls are inlined.

use ferropt_ir::{Attr, Body, GlobalId, IdSet, Module, Value};
use rayon::prelude::*;

/// The marked functions, those that may mention one, and both ends of each marked call.
pub fn concerned_functions(module: &Module) -> IdSet<GlobalId> {
    let cx = module.cx();
    let is_marked = |id: &GlobalId| cx.fn_has(module.globals[*id].attrs, Attr::AlwaysInline);
    let mut marked: IdSet<GlobalId> = module.globals.ids().iter().copied().filter(is_marked).collect();
    let may_be_marked = |value: Value| match value.as_global() {
        Some(id) => marked.contains(id),
        None => !cx.const_operands(value).is_empty(),
    };
    let concerned_by = |(id, body): (GlobalId, &Body)| {
        let forced = body.calls().filter(|&call| cx.fn_has(body.op(call).attrs(), Attr::AlwaysInline));
        let mut found: Vec<GlobalId> = forced.filter_map(|call| body.direct_callee(call)).collect();
        if !found.is_empty() || body.symbolic_uses().any(|(_, value)| may_be_marked(value)) {
            found.push(id);
        }
        found
    };
    let found: Vec<GlobalId> = module.bodies.par_iter().flat_map_iter(concerned_by).collect();
    found.into_iter().for_each(|id| _ = marked.insert(id));
    marked
}
