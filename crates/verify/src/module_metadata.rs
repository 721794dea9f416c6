//! Module flags and other named metadata.

use ferropt_ir::{Context, Md, Module};
use rustc_hash::FxHashSet;

use crate::Check;

/// The ways in which the linker merges a module flag.
const REQUIRE: u64 = 3;
const APPEND: u64 = 5;
const APPEND_UNIQUE: u64 = 6;
const MAX: u64 = 7;
const MIN: u64 = 8;

pub(crate) fn check(module: &Module) -> Check {
    let cx = module.cx();
    for name in ["llvm.ident", "llvm.commandline"] {
        let is_string = |&entry: &Md| matches!(cx.md_operands(entry), [text] if text.as_symbol().is_some());
        ensure!(module.named_metadata(name).iter().all(is_string), "each entry of !{name} must hold one string");
    }
    let mut keys = FxHashSet::default();
    module.named_metadata("llvm.module.flags").iter().try_for_each(|&flag| check_flag(cx, flag, &mut keys))
}

fn check_flag(cx: &Context, flag: Md, keys: &mut FxHashSet<Md>) -> Check {
    let operands = cx.md_operands(flag);
    ensure!(operands.len() == 3, "a module flag has a behaviour, a key and a value");
    let (behaviour, key, value) = (cx.md_int(operands[0]).unwrap_or(0), operands[1], operands[2]);
    ensure!((1..=MIN).contains(&behaviour), "a module flag has an unknown behaviour");
    ensure!(key.as_symbol().is_some(), "the key of a module flag must be a string");
    let name = String::from_utf8_lossy(cx.md_bytes(key).unwrap_or_default());
    ensure!(behaviour == REQUIRE || keys.insert(key), "the module flag \"{name}\" is set twice");
    let fits = match (behaviour, &*name) {
        (REQUIRE, _) => matches!(cx.md_operands(value), [other, _] if other.as_symbol().is_some()),
        (_, "CG Profile") => cx.md_operands(value).iter().all(|&edge| cx.md_operands(edge).len() == 3),
        (APPEND | APPEND_UNIQUE, _) => value.is_node(),
        (MAX | MIN, _) | (_, "wchar_size" | "SemanticInterposition") => cx.md_int(value).is_some(),
        _ => true,
    };
    ensure!(fits, "the module flag \"{name}\" has an invalid value");
    Ok(())
}
