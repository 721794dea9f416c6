//! Gives the forms of LLVM 23, which rustc writes, the meaning and the spelling that they have in LLVM 22.

use crate::{Attr, Attrs, Context, MdKind, Symbol};

/// By code: the word of `denormal_fpenv`, and that of `"denormal-fp-math"`.
pub const DENORMAL_MODES: [(&str, &str); 4] =
    [("ieee", "ieee"), ("preservesign", "preserve-sign"), ("positivezero", "positive-zero"), ("dynamic", "dynamic")];

/// An attribute that LLVM 22 spells otherwise, or not at all.
#[derive(Clone, Copy, Debug)]
pub enum NewerAttr {
    Flatten,
    NoOutline,
    /// The count of dead bytes, if not all are.
    DeadOnReturn(Option<u64>),
    /// Each holds the mode of results in two bits, and that of operands above them.
    Denormals {
        general: u8,
        single: u8,
    },
}

impl NewerAttr {
    pub fn apply(self, cx: &Context, attrs: &mut Attrs) {
        match self {
            NewerAttr::Flatten | NewerAttr::DeadOnReturn(Some(_)) => {}
            NewerAttr::DeadOnReturn(None) => attrs.add(Attr::DeadOnReturn),
            NewerAttr::NoOutline => attrs.set_string(cx.symbol("nooutline"), Symbol::EMPTY),
            NewerAttr::Denormals { general, single } => {
                let mut set = |key: &str, modes: u8| {
                    let [results, operands] = [modes, modes >> 2].map(|code| DENORMAL_MODES[usize::from(code & 3)].1);
                    attrs.set_string(cx.symbol(key), cx.symbol(format!("{results},{operands}")));
                };
                set("denormal-fp-math", general);
                if single != general {
                    set("denormal-fp-math-f32", single);
                }
            }
        }
    }
}

/// In LLVM 23 an object may be freed right after `dereferenceable` held. In LLVM 22 it may not, so the attribute stays
/// only where others rule that out.
pub fn keep_lasting_dereferenceability(attrs: &mut Attrs) {
    const PROMISES: &[Attr] = &[Attr::Dereferenceable, Attr::DereferenceableOrNull];
    let lasts = attrs.has(Attr::NoAlias) && attrs.has_any(&[Attr::NoFree, Attr::ReadOnly]) || attrs.has(Attr::ByVal);
    if !lasts && attrs.has_any(PROMISES) {
        attrs.remove_all(PROMISES);
        attrs.add(Attr::NoUndef);
    }
}

/// Whether it is a hint that no pass keeps true.
pub(super) fn is_dropped_attachment(cx: &Context, kind: MdKind) -> bool {
    kind.fixed_number().is_none() && matches!(cx.md_kind_name(kind), b"guid" | b"inline_history" | b"nofpclass")
}
