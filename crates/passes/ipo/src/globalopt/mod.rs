//! Uses what is known once every use of a global is in sight.
//!
//! Uses of an alias go to its target. An internal function that is only called gets the fast calling convention.
//! Internal variables are simplified in [`variables`]. An address that nothing looks at is marked as unnamed.

mod accesses;
mod variables;

use ferropt_ir::attributes::calling_convention;
use ferropt_ir::{Attr, GlobalId, GlobalKind, IdMap, IdSet, Linkage, Module, UnnamedAddr};
use ferropt_pass::{ModulePass, PassError, Run};
use rayon::prelude::*;

use crate::references::{References, Users, direct_calls, marked_used};
use crate::signature::{callers_of, changeable_functions};
use crate::substitute::substitute_globals;

pub struct GlobalOpt;

impl ModulePass for GlobalOpt {
    fn run(&self, module: &mut Module, run: &Run) -> Result<(), PassError> {
        bypass_aliases(module, run);
        let users = References::scan(module).users(&module.globals);
        use_fast_convention(module, &users, run);
        for id in module.globals.ids().to_vec() {
            if module.globals[id].is_function() && !users.usage(id).is_address_taken {
                mark_address_unnamed(module, id);
            }
        }
        variables::simplify(module, &users, run);
        Ok(())
    }
}

fn mark_address_unnamed(module: &mut Module, id: GlobalId) {
    let is_reserved = module.globals.has_reserved_name(id);
    let global = &mut module.globals[id];
    if global.unnamed_addr != UnnamedAddr::Global && !is_reserved {
        global.unnamed_addr = if global.linkage.is_local() { UnnamedAddr::Global } else { UnnamedAddr::Local };
    }
}

fn bypass_aliases(module: &mut Module, run: &Run) {
    let globals = &module.globals;
    let used = marked_used(globals);
    let is_final = |id: GlobalId| {
        let global = &globals[id];
        !globals.is_interposable(id) && global.linkage != Linkage::AvailableExternally && global.is_dso_local()
    };
    let (mut substitutes, mut count) = (IdMap::default(), 0);
    for (id, global) in globals.iter() {
        // Another module's copy of a comdat may lack a local member.
        let is_reachable =
            |target: &GlobalId| globals[*target].comdat.is_none() || !globals[*target].linkage.is_local();
        if let GlobalKind::Alias(aliasee) = global.kind
            && let Some(target) = aliasee.as_global().filter(is_reachable)
            && matches!(globals[target].kind, GlobalKind::Function(_) | GlobalKind::Variable(_))
            && is_final(id)
            && is_final(target)
            && !used.contains(id)
            && global.thread_local == globals[target].thread_local
        {
            substitutes[id] = Some(aliasee);
            count += 1;
        }
    }
    if count != 0 {
        substitute_globals(module, &substitutes, |_| true);
        module.remove_globals(|id, global| substitutes[id].is_some() && global.linkage.is_local());
        run.count("globalopt", "aliases bypassed", count);
    }
}

fn use_fast_convention(module: &mut Module, users: &Users, run: &Run) {
    let changeable = changeable_functions(module, users);
    let mut changed = Vec::new();
    for id in module.globals.ids().to_vec().into_iter().filter(|id| changeable.contains(*id)) {
        let is_nested = module.cx().param_with_attr(module.globals[id].attrs, Attr::Nest).is_some();
        if let Some(info) = module.globals[id].as_function_mut()
            && info.calling_convention == calling_convention::C
            && !is_nested
        {
            info.calling_convention = calling_convention::FAST;
            changed.push(id);
        }
    }
    run.count("globalopt", "functions given the fast convention", changed.len());
    let callers = callers_of(users, changed.iter().copied());
    let changed: IdSet<GlobalId> = changed.into_iter().collect();
    module.bodies.par_iter_mut().filter(|entry| callers.contains(entry.0)).for_each(|(_, body)| {
        for (call, callee) in direct_calls(body) {
            if changed.contains(callee) {
                body.set_op(call, body.op(call).with_calling_convention(calling_convention::FAST));
            }
        }
    });
}
