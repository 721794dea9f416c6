//! Merges constant variables with equal contents, where no program could rely on their addresses being different.

use ferropt_analysis::facts::global_align;
use ferropt_ir::{GlobalId, Globals, IdMap, MdKind, Module, ThreadLocal, UnnamedAddr, Value};
use ferropt_pass::{ModulePass, PassError, Run};
use rustc_hash::FxHashMap;

use crate::references::marked_used;
use crate::substitute::substitute_globals;

/// Each round may make equal the constants that point to those of the round before.
const ROUND_BUDGET: usize = 4;

pub struct ConstMerge;

impl ModulePass for ConstMerge {
    fn run(&self, module: &mut Module, run: &Run) -> Result<(), PassError> {
        for _ in 0..ROUND_BUDGET {
            let (substitutes, count) = choose(&mut module.globals);
            if count == 0 {
                break;
            }
            substitute_globals(module, &substitutes, |_| true);
            module.remove_globals(|id, _| substitutes[id].is_some());
            run.count("constmerge", "constants merged", count);
        }
        Ok(())
    }
}

fn contents(globals: &Globals, id: GlobalId) -> Option<Value> {
    let (global, info) = (&globals[id], globals[id].as_variable()?);
    let is_plain = global.address_space == 0
        && global.section.is_empty()
        && global.partition.is_empty()
        && global.comdat.is_none()
        && global.thread_local == ThreadLocal::No
        && global.attrs.is_empty()
        && global.metadata.iter().all(|entry| entry.0 == MdKind::DBG)
        && !(info.sanitize_memtag || info.no_sanitize_address || info.no_sanitize_hwaddress);
    globals.constant_initializer(id).filter(|_| is_plain && globals.has_exact_definition(id))
}

/// Picks a survivor for each value, and gives it what the others needed.
fn choose(globals: &mut Globals) -> (IdMap<GlobalId, Option<Value>>, usize) {
    let used = marked_used(globals);
    let unused = globals.ids().iter().filter(|id| !used.contains(**id));
    let mut candidates: Vec<(GlobalId, Value)> = unused.filter_map(|&id| Some((id, contents(globals, id)?))).collect();
    candidates.sort_by_key(|entry| globals[entry.0].linkage.is_local());
    let mut survivors: FxHashMap<Value, GlobalId> = FxHashMap::default();
    let (mut substitutes, mut count) = (IdMap::default(), 0);
    for (id, value) in candidates {
        let survivor = *survivors.entry(value).or_insert(id);
        let is_nameless = |id: GlobalId| globals[id].unnamed_addr == UnnamedAddr::Global;
        if survivor == id || !globals[id].linkage.is_local() || !(is_nameless(id) || is_nameless(survivor)) {
            continue;
        }
        if !is_nameless(id) {
            globals[survivor].unnamed_addr = UnnamedAddr::No;
        }
        if globals[id].align != globals[survivor].align {
            globals[survivor].align = Some(global_align(globals, id).max(global_align(globals, survivor)));
        }
        let descriptions = std::mem::take(&mut globals[id].metadata);
        globals[survivor].metadata.extend(descriptions);
        substitutes[id] = Some(survivor.into());
        count += 1;
    }
    (substitutes, count)
}
