//! Turns the forms that other releases of LLVM write into those of LLVM 22. Both readers use it.
//!
//! Only what the optimizer gives a meaning to is upgraded. The rest, such as a target's own intrinsics, passes through
//! as it is, and LLVM upgrades it when it reads the output.

mod debug_info;
mod expressions;
mod intrinsics;
mod newer;

pub use debug_info::{dereferenced, strip_debug_info};

pub use expressions::{expand_removed_expressions, is_removed_expression};
pub use intrinsics::{ImplicitCall, adopt_implicit_declarations, debug_intrinsic_kind, declare_implicitly};
pub use newer::{DENORMAL_MODES, NewerAttr, keep_lasting_dereferenceability};

use self::newer::is_dropped_attachment;
use crate::attributes::{Captures, MemoryKind, ModRef};
use crate::{Attrs, Context, Md, MdKind, MemoryEffects, Module, Type};

/// The version of debug metadata that LLVM has written since release 3.6.
const DEBUG_INFO_VERSION: u64 = 3;

/// The last step of reading a module.
pub fn finish_module(module: &mut Module) {
    intrinsics::upgrade_declarations(module);
    let cx = module.globals.cx().clone();
    let described = module.globals.iter().filter(|(_, global)| !global.metadata.is_empty());
    for id in described.map(|(id, _)| id).collect::<Vec<_>>() {
        module.globals[id].metadata.retain(|&(kind, _)| !is_dropped_attachment(&cx, kind));
    }
    if module_flag(module, "Debug Info Version") != Some(DEBUG_INFO_VERSION) {
        strip_debug_info(module);
    }
    module.globals.semantic_interposition = module_flag(module, "SemanticInterposition").is_some_and(|flag| flag != 0);
}

fn module_flag(module: &Module, name: &str) -> Option<u64> {
    let cx = module.cx();
    module.named_metadata("llvm.module.flags").iter().find_map(|&flag| match *cx.md_operands(flag) {
        [_, key, value] if cx.md_bytes(key) == Some(name.as_bytes()) => cx.md_int(value),
        _ => None,
    })
}

/// An attribute that has become part of `captures` or `memory`.
#[derive(Clone, Copy, Debug)]
pub enum OldAttr {
    NoCapture,
    Memory(MemoryEffects),
}

impl OldAttr {
    /// The bitcode code and the name of each.
    const CODES: [(u64, &str); 7] = [
        (11, "nocapture"),
        (20, "readnone"),
        (21, "readonly"),
        (52, "writeonly"),
        (45, "argmemonly"),
        (49, "inaccessiblememonly"),
        (50, "inaccessiblemem_or_argmemonly"),
    ];

    #[inline]
    pub fn from_name(name: &[u8], of_function: bool) -> Option<OldAttr> {
        let only = |kind| MemoryEffects::only(kind, ModRef::READ_WRITE);
        Some(OldAttr::Memory(match name {
            b"nocapture" => return Some(OldAttr::NoCapture),
            _ if !of_function => return None,
            b"readnone" => MemoryEffects::NONE,
            b"readonly" => MemoryEffects::READ,
            b"writeonly" => MemoryEffects::WRITE,
            b"argmemonly" => only(MemoryKind::Argument),
            b"inaccessiblememonly" => only(MemoryKind::Inaccessible),
            b"inaccessiblemem_or_argmemonly" => only(MemoryKind::Argument) | only(MemoryKind::Inaccessible),
            _ => return None,
        }))
    }

    pub fn from_code(code: u64, of_function: bool) -> Option<OldAttr> {
        OldAttr::from_name(OldAttr::CODES.iter().find(|row| row.0 == code)?.1.as_bytes(), of_function)
    }

    pub fn apply(self, attrs: &mut Attrs) {
        match self {
            OldAttr::NoCapture => attrs.set_captures(Captures::NONE),
            OldAttr::Memory(effects) => attrs.set_memory(attrs.memory() & effects),
        }
    }
}

/// An instruction's attachment in its present form, if it is kept.
pub fn attachment(cx: &Context, kind: MdKind, node: Md) -> Option<Md> {
    (!is_dropped_attachment(cx, kind)).then(|| if kind == MdKind::TBAA { access_tag(cx, node) } else { node })
}

/// A scalar TBAA type once stood for its own tag.
fn access_tag(cx: &Context, node: Md) -> Md {
    let offset = || cx.md_value(cx.zero(Type::I64));
    match *cx.md_operands(node) {
        [] => node,
        [base, _, _, ..] if base.is_node() => node,
        [name, parent, is_constant] => {
            let scalar = cx.md_tuple(&[name, parent]);
            cx.md_tuple(&[scalar, scalar, offset(), is_constant])
        }
        _ => cx.md_tuple(&[node, node, offset()]),
    }
}

/// The layout that LLVM gives old bitcode: since release 18 it aligns `i128` to 16 bytes on several targets.
pub fn data_layout(layout: &str, triple: &str) -> String {
    const I128: &str = "i128:128";
    let mut parts: Vec<&str> = layout.split('-').collect();
    let arch = triple.split('-').next().unwrap_or_default();
    let is_x86 = matches!(arch, "x86_64" | "x86_64h" | "amd64" | "i386" | "i486" | "i586" | "i686");
    let position = if is_x86 && !triple.contains("elfiamcu") {
        let is_early = |part: &&str| part.starts_with(['m', 'p', 'i']);
        let position = 1 + parts[1..].iter().copied().take_while(is_early).count();
        (parts[0] == "e" && !parts[position..].iter().any(is_early)).then_some(position)
    } else if ["sparc", "powerpc64", "ppc64", "wasm"].iter().any(|family| arch.starts_with(family))
        || arch.starts_with("mips64") && !parts.contains(&"m:m")
    {
        parts.iter().position(|part| *part == "i64:64").map(|position| position + 1)
    } else {
        None
    };
    if let Some(position) = position.filter(|_| !parts.contains(&I128)) {
        parts.insert(position, I128);
    }
    if is_x86 && arch.starts_with('i') && triple.contains("msvc") {
        parts.iter_mut().filter(|part| **part == "f80:32").for_each(|part| *part = "f80:128");
    }
    parts.join("-")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_x86_layouts_align_i128() {
        let upgraded = data_layout("e-m:e-i64:64-f80:128-n8:16:32:64-S128", "x86_64-pc-linux-gnu");
        assert_eq!(upgraded, "e-m:e-i64:64-i128:128-f80:128-n8:16:32:64-S128");
        assert_eq!(data_layout(&upgraded, "x86_64-pc-linux-gnu"), upgraded);
        assert_eq!(data_layout("", "x86_64-pc-linux-gnu"), "");
        assert_eq!(data_layout("e-m:e-i64:64", "riscv32"), "e-m:e-i64:64");
    }
}
