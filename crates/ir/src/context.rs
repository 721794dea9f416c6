//! The tables that all functions of a module share.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;

use crate::attributes::AttributeTables;
use crate::intern::Interner;
use crate::metadata::MetadataTables;
use crate::shared_list::SharedList;
use crate::types::TypeEntry;
use crate::{Const, DataLayout, Target};

/// An interned string of bytes.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub struct Symbol(u32);

impl Symbol {
    pub const EMPTY: Self = Self(0);

    #[inline]
    pub fn is_empty(self) -> bool {
        self == Self::EMPTY
    }

    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    #[inline]
    pub const fn from_index(index: usize) -> Self {
        Self(index as u32)
    }
}

/// Everything interned for one module. All methods take `&self`, and any thread may call them.
pub struct Context {
    symbols: Interner<Box<[u8]>>,
    pub(crate) types: Interner<TypeEntry>,
    pub(crate) constants: Interner<Const>,
    /// For each global, what a body needs without its header: the address space, above the intrinsic's code.
    pub(crate) global_facts: SharedList<AtomicU32>,
    pub attributes: AttributeTables,
    pub metadata: MetadataTables,
    target: OnceLock<Target>,
}

impl Context {
    pub(crate) fn new() -> Self {
        let cx = Self {
            symbols: Interner::default(),
            types: Interner::default(),
            constants: Interner::default(),
            global_facts: SharedList::default(),
            attributes: AttributeTables::default(),
            metadata: MetadataTables::default(),
            target: OnceLock::new(),
        };
        cx.symbol("");
        cx.global_facts.push(AtomicU32::new(0));
        cx.intern_well_known_constants();
        cx
    }

    /// Only tables that are read all the time, and whose busiest entries come before any body.
    pub(crate) fn settle(&mut self) {
        self.types.settle();
        self.constants.settle();
        self.global_facts.settle();
        self.attributes.settle();
    }

    pub fn symbol(&self, text: impl AsRef<[u8]>) -> Symbol {
        let bytes = text.as_ref();
        Symbol(self.symbols.intern_with(bytes, |known| **known == *bytes, || bytes.into()))
    }

    #[inline]
    pub fn bytes(&self, symbol: Symbol) -> &[u8] {
        self.symbols.get(symbol.0)
    }

    /// The symbol as text, for messages.
    pub fn text(&self, symbol: Symbol) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(self.bytes(symbol))
    }

    /// The first call fixes the default target if the module has set none.
    #[inline]
    pub fn target(&self) -> &Target {
        self.target.get_or_init(Target::default)
    }

    #[inline]
    pub fn data_layout(&self) -> &DataLayout {
        &self.target().data_layout
    }

    /// Fails once a target is in use, because sizes are cached.
    pub(crate) fn set_target(&self, target: Target) -> bool {
        self.target.set(target).is_ok()
    }
}
