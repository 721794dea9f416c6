//! Removes the globals that nothing needs.
//!
//! A definition that other modules may name is a root, and so are `llvm.used` and the constructor lists, by their
//! linkage. What a live global refers to is live, and a comdat lives or dies as a whole.

use ferropt_ir::{GlobalId, IdSet, Module, Symbol};
use ferropt_pass::{ModulePass, PassError, Run};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::references::{References, Scanner};

pub struct GlobalDce;

impl ModulePass for GlobalDce {
    fn run(&self, module: &mut Module, run: &Run) -> Result<(), PassError> {
        run.count("globaldce", "globals removed", remove_dead_globals(module));
        Ok(())
    }
}

/// Returns how many there were.
pub fn remove_dead_globals(module: &mut Module) -> usize {
    let live = live_globals(module);
    let before = module.globals.ids().len();
    module.remove_globals(|id, _| !live.contains(id));
    before - module.globals.ids().len()
}

/// Scans one wave of newly found globals at a time, so that dead code is never read.
fn live_globals(module: &Module) -> IdSet<GlobalId> {
    let globals = &module.globals;
    let mut comdats: FxHashMap<Symbol, SmallVec<GlobalId, 2>> = FxHashMap::default();
    let mut wave = Vec::new();
    for (id, global) in globals.iter() {
        if let Some(comdat) = global.comdat {
            comdats.entry(comdat).or_default().push(id);
        }
        if !global.is_declaration() && !global.linkage.is_discardable() {
            wave.push(id);
        }
    }
    let mut live: IdSet<GlobalId> = wave.iter().copied().collect();
    while !wave.is_empty() {
        let scan =
            |scanner: &mut Scanner, &id: &GlobalId| scanner.scan_mentions(globals, &globals[id], module.bodies.get(id));
        let found: Vec<_> = wave.par_iter().with_min_len(16).map_init(Scanner::default, scan).collect();
        let siblings = wave.iter().filter_map(|&id| comdats.remove(&globals[id].comdat?)).flatten();
        let targets = found.iter().flatten().map(|reference| reference.target);
        wave = targets.chain(siblings).filter(|&id| live.insert(id)).collect();
    }
    live
}

pub struct StripDeadPrototypes;

impl ModulePass for StripDeadPrototypes {
    fn run(&self, module: &mut Module, _: &Run) -> Result<(), PassError> {
        let users = References::scan(module).users(&module.globals);
        module.remove_globals(|id, global| global.is_declaration() && users.of(id).is_empty());
        Ok(())
    }
}
