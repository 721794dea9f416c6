//! Cuts a module into parts whose objects link to the same program, so that back ends can work side by side.
//!
//! Each part gets a run of the functions, and the local variables that it is the first to use. A local that another
//! part uses becomes hidden, with a suffix of the kind that demanglers drop.

use std::hash::BuildHasher;

use ferropt_ir::metadata::Field;
use ferropt_ir::{GlobalId, GlobalKind, IdMap, IdSet, Linkage, Module, Visibility};
use rustc_hash::FxBuildHasher;

use crate::linkage::make_declaration;
use crate::references::References;

/// Gives at most `count` parts, which are fit only to be written. No two modules that are split and then linked may
/// have the same `source_filename`.
pub fn split_module(mut module: Module, count: usize) -> Vec<Module> {
    if count < 2 || !can_split(&module) {
        return vec![module];
    }
    let references = References::scan(&module);
    let owners = choose_owners(&module, &references, count);
    let mut imports = vec![IdSet::default(); count];
    let suffix = FxBuildHasher.hash_one(&module.source_filename);
    for &id in module.globals.ids() {
        for target in references.of(id).iter().map(|reference| reference.target) {
            if owners[target] != owners[id] {
                imports[owners[id]].insert(target);
            }
        }
    }
    for (position, id) in module.globals.ids().to_vec().into_iter().enumerate() {
        if module.globals[id].linkage.is_local() && imports.iter().any(|imports| imports.contains(id)) {
            let (cx, global) = (module.cx(), &module.globals[id]);
            let stem =
                if global.name.is_empty() { format!("anon.{position}").into() } else { cx.bytes(global.name).to_vec() };
            module.globals.rename(id, module.cx().symbol([stem, format!(".llvm.{suffix}").into()].concat()));
            let global = &mut module.globals[id];
            (global.linkage, global.visibility) = (Linkage::External, Visibility::Hidden);
        }
    }
    let make_part = |(number, imports): (usize, &IdSet<GlobalId>)| {
        let mut part = module.copy_headers();
        part.remove_globals(|id, _| owners[id] != number && !imports.contains(id));
        for id in part.globals.ids().to_vec() {
            if owners[id] == number {
                part.set_boxed_body(id, module.take_body(id));
            } else if !part.globals[id].is_declaration() {
                make_declaration(&mut part, id);
            }
        }
        part
    };
    imports.iter().enumerate().map(make_part).filter(|part| !part.globals.ids().is_empty()).collect()
}

/// Assembly and block addresses name what cannot be exported, and each part would describe every variable to debuggers.
fn can_split(module: &Module) -> bool {
    let cx = module.cx();
    let describes_variables = |unit: &_| !cx.md_operands(cx.md_field(*unit, Field::Globals)).is_empty();
    module.inline_asm.is_empty()
        && !module.named_metadata("llvm.dbg.cu").iter().any(describes_variables)
        && !module.functions().any(|(_, body)| body.has_address_taken_blocks())
}

/// What must share an object with something else stays in the first part.
fn choose_owners(module: &Module, references: &References, count: usize) -> IdMap<GlobalId, usize> {
    let mut placed = IdSet::default();
    for (id, global) in module.globals.iter() {
        if matches!(global.kind, GlobalKind::Alias(_) | GlobalKind::IFunc(_)) || global.linkage == Linkage::Appending {
            references.of(id).iter().for_each(|reference| _ = placed.insert(reference.target));
        }
        let is_plain = global.linkage.is_local() || global.is_function() && global.linkage == Linkage::External;
        if !is_plain || global.is_declaration() || global.comdat.is_some() || !global.section.is_empty() {
            placed.insert(id);
        }
    }
    let total: usize = module.functions().map(|(_, body)| body.inst_count()).sum();
    let (mut owners, mut before, mut pending) = (IdMap::new(module.globals.bound(), 0), 0, Vec::new());
    for (function, body) in module.functions() {
        if placed.insert(function) {
            owners[function] = (before + body.inst_count() / 2) * count / total;
        }
        before += body.inst_count();
        pending.push(function);
        while let Some(user) = pending.pop() {
            for target in references.of(user).iter().map(|reference| reference.target) {
                if module.globals[target].as_variable().is_some() && placed.insert(target) {
                    owners[target] = owners[function];
                    pending.push(target);
                }
            }
        }
    }
    owners
}
