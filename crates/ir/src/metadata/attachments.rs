//! Metadata attached to instructions and globals.

use smallvec::SmallVec;

use super::Md;
use crate::{Context, Symbol};

/// The kind of an attachment, such as `!tbaa`. Kinds that LLVM predefines have its numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MdKind(u32);

macro_rules! fixed_kinds {
    ($($constant:ident $name:literal)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Fixed { $($constant),* }

        impl MdKind {
            $(pub const $constant: MdKind = MdKind(Fixed::$constant as u32);)*

            /// The names of the predefined kinds, by number.
            pub const FIXED_NAMES: &[&str] = &[$($name),*];
        }
    };
}

fixed_kinds! {
    DBG "dbg" TBAA "tbaa" PROF "prof" FPMATH "fpmath" RANGE "range" TBAA_STRUCT "tbaa.struct"
    INVARIANT_LOAD "invariant.load" ALIAS_SCOPE "alias.scope" NOALIAS "noalias" NONTEMPORAL "nontemporal"
    MEM_PARALLEL_LOOP_ACCESS "llvm.mem.parallel_loop_access" NONNULL "nonnull" DEREFERENCEABLE "dereferenceable"
    DEREFERENCEABLE_OR_NULL "dereferenceable_or_null" MAKE_IMPLICIT "make.implicit" UNPREDICTABLE "unpredictable"
    INVARIANT_GROUP "invariant.group" ALIGN "align" LOOP "llvm.loop" TYPE "type" SECTION_PREFIX "section_prefix"
    ABSOLUTE_SYMBOL "absolute_symbol" ASSOCIATED "associated" CALLEES "callees" IRR_LOOP "irr_loop"
    ACCESS_GROUP "llvm.access.group" CALLBACK "callback" PRESERVE_ACCESS_INDEX "llvm.preserve.access.index"
    VCALL_VISIBILITY "vcall_visibility" NOUNDEF "noundef" ANNOTATION "annotation" NOSANITIZE "nosanitize"
    FUNC_SANITIZE "func_sanitize" EXCLUDE "exclude" MEMPROF "memprof" CALLSITE "callsite" KCFI_TYPE "kcfi_type"
    PCSECTIONS "pcsections" ASSIGN_ID "DIAssignID" CORO_OUTSIDE_FRAME "coro.outside.frame" MMRA "mmra"
    NOALIAS_ADDRSPACE "noalias.addrspace" CALLEE_TYPE "callee_type" NOFREE "nofree" CAPTURES "captures"
    ALLOC_TOKEN "alloc_token" IMPLICIT_REF "implicit.ref"
}

const FIXED_COUNT: u32 = MdKind::FIXED_NAMES.len() as u32;

impl MdKind {
    /// LLVM's number for a predefined kind.
    pub fn fixed_number(self) -> Option<u32> {
        (self.0 < FIXED_COUNT).then_some(self.0)
    }

    #[inline]
    fn is_rare(self) -> bool {
        !matches!(self, Self::TBAA | Self::ALIAS_SCOPE | Self::NOALIAS | Self::NOUNDEF)
    }
}

/// An interned list of attachments: predefined kinds by number, then others in the order in which they were added.
/// Only globals have several attachments of one kind.
/// The lowest bit says whether it has a rare kind, which spares most searches for one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct MdSet(u32);

impl MdSet {
    pub const EMPTY: MdSet = MdSet(0);

    #[inline]
    pub fn is_empty(self) -> bool {
        self == MdSet::EMPTY
    }

    /// A small number for side tables. It depends on thread timing.
    pub fn index(self) -> usize {
        (self.0 >> 1) as usize
    }
}

type Attachments = SmallVec<(MdKind, Md), 8>;

impl Context {
    /// The attachment kind with the given name.
    pub fn md_kind(&self, name: &[u8]) -> MdKind {
        match MdKind::FIXED_NAMES.iter().position(|fixed| fixed.as_bytes() == name) {
            Some(number) => MdKind(number as u32),
            None => MdKind(FIXED_COUNT + self.symbol(name).index() as u32),
        }
    }

    pub fn md_kind_name(&self, kind: MdKind) -> &[u8] {
        match kind.fixed_number() {
            Some(number) => MdKind::FIXED_NAMES[number as usize].as_bytes(),
            None => self.bytes(Symbol::from_index((kind.0 - FIXED_COUNT) as usize)),
        }
    }

    /// Interns attachments given in any order.
    pub fn md_set(&self, attachments: &[(MdKind, Md)]) -> MdSet {
        if attachments.is_empty() {
            return MdSet::EMPTY;
        }
        let mut sorted = Attachments::from(attachments);
        sorted.sort_by_key(|(kind, _)| kind.0.min(FIXED_COUNT));
        let key = &sorted[..];
        let index = self.metadata.sets.intern_with(&key, |stored| **stored == *key, || key.into()) + 1;
        MdSet(index << 1 | u32::from(key.iter().any(|entry| entry.0.is_rare())))
    }

    #[inline]
    pub fn attachments(&self, set: MdSet) -> &[(MdKind, Md)] {
        if set.is_empty() { &[] } else { self.metadata.sets.get(set.index() as u32 - 1) }
    }

    /// The first attachment of the given kind.
    #[inline]
    pub fn attachment(&self, set: MdSet, kind: MdKind) -> Option<Md> {
        if kind.is_rare() && set.0 & 1 == 0 {
            return None;
        }
        self.attachments(set).iter().find(|entry| entry.0 == kind).map(|entry| entry.1)
    }

    /// `set` with its attachments of `kind` replaced by `md`, or removed.
    pub fn with_attachment(&self, set: MdSet, kind: MdKind, md: Option<Md>) -> MdSet {
        if md.is_none() && self.attachment(set, kind).is_none() {
            return set;
        }
        let others = self.attachments(set).iter().copied().filter(|entry| entry.0 != kind);
        self.md_set(&others.chain(md.map(|md| (kind, md))).collect::<Attachments>())
    }

    /// `set` with each attachment replaced by what `map` returns for it, or removed.
    pub fn map_attachments(&self, set: MdSet, mut map: impl FnMut(MdKind, Md) -> Option<Md>) -> MdSet {
        let old = self.attachments(set);
        let new: Attachments = old.iter().filter_map(|&(kind, md)| Some((kind, map(kind, md)?))).collect();
        if *new == *old { set } else { self.md_set(&new) }
    }

    /// `set` with only the kinds that `keep` accepts.
    pub fn retain_attachments(&self, set: MdSet, mut keep: impl FnMut(MdKind) -> bool) -> MdSet {
        self.map_attachments(set, |kind, md| keep(kind).then_some(md))
    }
}
