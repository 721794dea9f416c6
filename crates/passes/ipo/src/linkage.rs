//! Passes that change what other modules see: `internalize` and `elim-avail-extern`.

use ferropt_ir::{
    ComdatKind, DllStorage, FunctionInfo, Global, GlobalId, GlobalKind, Linkage, Module, Symbol, VariableInfo,
    Visibility,
};
use ferropt_pass::{Flag, FlagKind, ModulePass, Options, PassError, Run};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::references::marked_used;

pub const PUBLIC_LIST: Flag = Flag::new(
    "internalize-public-api-list",
    FlagKind::List,
    "The names that internalize leaves public; * and ? are wildcards",
);
pub const PUBLIC_FILE: Flag =
    Flag::new("internalize-public-api-file", FlagKind::List, "A file with such names, one on each line");

/// The back end may make references to these.
const NAMED_BY_BACK_END: [&str; 3] = ["__stack_chk_fail", "__stack_chk_guard", "__ssp_canary_word"];

pub struct Internalize {
    names: FxHashSet<Vec<u8>>,
    patterns: Vec<Vec<u8>>,
}

impl Internalize {
    pub fn new(options: &Options) -> Result<Self, String> {
        let mut listed: Vec<String> = options.list(&PUBLIC_LIST).map(str::to_owned).collect();
        for path in options.list(&PUBLIC_FILE) {
            let text = std::fs::read_to_string(path).map_err(|error| format!("cannot read '{path}': {error}"))?;
            let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
            listed.extend(lines.filter(|line| !line.is_empty()).map(str::to_owned));
        }
        if listed.is_empty() {
            return Err(format!("no name would stay public; list them with -{}=main", PUBLIC_LIST.name));
        }
        let all = listed.into_iter().chain(NAMED_BY_BACK_END.map(str::to_owned)).map(String::into_bytes);
        let (patterns, names): (Vec<_>, Vec<_>) = all.partition(|name| name.contains(&b'*') || name.contains(&b'?'));
        Ok(Self { names: names.into_iter().collect(), patterns })
    }

    fn keeps(&self, name: &[u8], global: &Global) -> bool {
        global.is_declaration()
            || matches!(global.linkage, Linkage::AvailableExternally | Linkage::Appending)
            || global.dll_storage == DllStorage::Export
            || global.as_variable().is_some_and(|info| info.externally_initialized)
            || self.names.contains(name)
            || self.patterns.iter().any(|pattern| matches_pattern(pattern, name))
    }
}

impl ModulePass for Internalize {
    fn run(&self, module: &mut Module, run: &Run) -> Result<(), PassError> {
        let (cx, used) = (module.globals.cx().clone(), marked_used(&module.globals));
        // For each comdat, its size and whether a member stays public.
        let mut comdats: FxHashMap<Symbol, (usize, bool)> = FxHashMap::default();
        let mut hidden = Vec::new();
        for (id, global) in module.globals.iter() {
            let is_public = !global.linkage.is_local();
            let is_special = used.contains(id) || module.globals.has_reserved_name(id);
            let stays = is_public && (is_special || self.keeps(cx.bytes(global.name), global));
            if let Some(comdat) = global.comdat {
                let entry = comdats.entry(comdat).or_default();
                *entry = (entry.0 + 1, entry.1 || stays);
            }
            if is_public && !stays {
                hidden.push(id);
            }
        }
        for id in hidden {
            let global = &mut module.globals[id];
            match global.comdat.map(|name| (name, comdats[&name])) {
                Some((_, (_, true))) => continue,
                Some((_, (1, _))) => global.comdat = None,
                // The members still live and die together, but another module's group no longer stands in for them.
                Some((name, _)) if !cx.target().triple.starts_with("wasm") => {
                    module.comdats.insert(name, ComdatKind::NoDeduplicate);
                }
                _ => {}
            }
            (global.linkage, global.visibility) = (Linkage::Internal, Visibility::Default);
            run.count("internalize", "globals made internal", 1);
        }
        Ok(())
    }
}

/// After a mismatch, the latest `*` takes one more byte.
fn matches_pattern(pattern: &[u8], name: &[u8]) -> bool {
    let (mut at, mut read, mut retry) = (0, 0, None);
    while read < name.len() {
        match (pattern.get(at), retry) {
            (Some(b'*'), _) => (at, retry) = (at + 1, Some((at + 1, read))),
            (Some(&wanted), _) if wanted == b'?' || wanted == name[read] => (at, read) = (at + 1, read + 1),
            (_, Some((after_star, taken))) => {
                (at, read, retry) = (after_star, taken + 1, Some((after_star, taken + 1)))
            }
            (_, None) => return false,
        }
    }
    pattern[at..].iter().all(|byte| *byte == b'*')
}

pub struct ElimAvailExtern;

impl ModulePass for ElimAvailExtern {
    fn run(&self, module: &mut Module, _: &Run) -> Result<(), PassError> {
        let copies = module.globals.iter().filter(|(_, global)| global.linkage == Linkage::AvailableExternally);
        for id in copies.map(|entry| entry.0).collect::<Vec<GlobalId>>() {
            make_declaration(module, id);
        }
        Ok(())
    }
}

pub fn make_declaration(module: &mut Module, id: GlobalId) {
    let global = &mut module.globals[id];
    match &mut global.kind {
        GlobalKind::Variable(info) => info.initializer = None,
        GlobalKind::Function(info) => {
            *info = FunctionInfo { personality: None, prefix: None, prologue: None, ..*info };
            global.metadata.clear();
        }
        _ if global.value_type.is_function() => global.kind = GlobalKind::Function(FunctionInfo::default()),
        _ => global.kind = GlobalKind::Variable(VariableInfo::default()),
    }
    (global.linkage, global.comdat) = (Linkage::External, None);
    module.set_body(id, None);
}

#[cfg(test)]
mod tests {
    use super::matches_pattern;

    #[test]
    fn wildcards_match_runs_and_single_bytes() {
        let check = |pattern: &str, name: &str| matches_pattern(pattern.as_bytes(), name.as_bytes());
        assert!(check("lua_*", "lua_") && check("*_v?", "open_v_v2") && check("a*b*c", "aXbbYc"));
        assert!(!check("lua_*", "luaL_x") && !check("a?", "a") && !check("*x", "xy"));
    }
}
