//! Metadata: strings, constants, tuples and debug-info nodes.
//!
//! Every operand and every field of a node is one [`Md`]. Numbers are `i64` constants, and small ones are held in the
//! id itself, so a node is a single array of 32-bit words, and a walk over the graph needs no knowledge of fields.

mod attachments;
pub mod dwarf;
mod location;
mod node;
mod schema;

pub use attachments::{MdKind, MdSet};
pub use location::{DebugLoc, ExpressionElements, expression_operations};
pub use node::{MdNode, NodeFields};
pub use schema::{Field, FieldInfo, FieldType, MAX_FIELDS, NodeKind, Presence};

use crate::intern::Interner;
use crate::{Context, Symbol, Type, Value};

/// A reference to metadata, or `null`. Equal strings and equal constants have equal ids.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Md(u32);

const PAYLOAD_BITS: u32 = 27;
const PAYLOAD_MASK: u32 = (1 << PAYLOAD_BITS) - 1;
/// The payload is one more than the index of a node, or zero for `null`.
const NODE: u32 = 0;
/// The payload is the index of a symbol.
const STRING: u32 = 1;
/// The payload is an index into the table of constants.
const VALUE: u32 = 2;
/// The payload is the value of an `i64` constant.
const NUMBER: u32 = 3;

impl Md {
    pub const NONE: Md = Md(0);
    pub const EMPTY_STRING: Md = Md(STRING << PAYLOAD_BITS);
    /// The most nodes that a module can have.
    pub const MAX_NODES: usize = PAYLOAD_MASK as usize - 1;

    #[inline]
    const fn tagged(tag: u32, payload: usize) -> Md {
        assert!(payload <= PAYLOAD_MASK as usize, "too much metadata");
        Md(tag << PAYLOAD_BITS | payload as u32)
    }

    #[inline]
    fn payload(self, tag: u32) -> Option<u32> {
        (self.0 >> PAYLOAD_BITS == tag).then_some(self.0 & PAYLOAD_MASK)
    }

    /// The inverse of [`Md::index`].
    #[inline]
    pub const fn from_index(index: usize) -> Md {
        Md(index as u32)
    }

    /// The id as a number below 2^29. It is not dense: side tables use [`Md::node_index`].
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    #[inline]
    pub const fn from_node_index(index: usize) -> Md {
        Md::tagged(NODE, index + 1)
    }

    /// For a node, a number below [`Context::md_node_count`]. It depends on thread timing.
    #[inline]
    pub fn node_index(self) -> Option<usize> {
        (self.payload(NODE)? as usize).checked_sub(1)
    }

    #[inline]
    const fn small_number(number: u32) -> Md {
        Md::tagged(NUMBER, number as usize)
    }

    #[inline]
    pub fn from_symbol(symbol: Symbol) -> Md {
        Md::tagged(STRING, symbol.index())
    }

    /// The text of a string.
    #[inline]
    pub fn as_symbol(self) -> Option<Symbol> {
        self.payload(STRING).map(|index| Symbol::from_index(index as usize))
    }

    #[inline]
    pub fn is_none(self) -> bool {
        self == Md::NONE
    }

    #[inline]
    pub fn is_some(self) -> bool {
        self != Md::NONE
    }

    #[inline]
    pub fn option(self) -> Option<Md> {
        self.is_some().then_some(self)
    }

    #[inline]
    pub fn is_node(self) -> bool {
        self.node_index().is_some()
    }

    /// Whether this is a constant.
    #[inline]
    pub fn is_value(self) -> bool {
        self.0 >> PAYLOAD_BITS >= VALUE
    }
}

/// What an [`Md`] stands for.
#[derive(Clone, Copy, Debug)]
pub enum MdData<'a> {
    Null,
    String(&'a [u8]),
    /// A constant or a global.
    Value(Value),
    Node(&'a MdNode),
}

/// The metadata of a [`Context`].
#[derive(Default)]
pub struct MetadataTables {
    nodes: node::NodeTable,
    values: Interner<Value>,
    sets: Interner<Box<[(MdKind, Md)]>>,
}

impl Context {
    pub fn md(&self, md: Md) -> MdData<'_> {
        if let Some(node) = self.md_node(md) {
            MdData::Node(node)
        } else if let Some(bytes) = self.md_bytes(md) {
            MdData::String(bytes)
        } else {
            self.md_as_value(md).map_or(MdData::Null, MdData::Value)
        }
    }

    pub fn md_string(&self, bytes: &[u8]) -> Md {
        Md::from_symbol(self.symbol(bytes))
    }

    /// The text of a string.
    #[inline]
    pub fn md_bytes(&self, md: Md) -> Option<&[u8]> {
        md.as_symbol().map(|symbol| self.bytes(symbol))
    }

    /// A constant or a global as metadata.
    pub fn md_value(&self, value: Value) -> Md {
        match self.as_u64(value) {
            Some(number) if number <= PAYLOAD_MASK.into() && self.const_type(value) == Type::I64 => {
                Md::small_number(number as u32)
            }
            _ => Md::tagged(VALUE, self.metadata.values.intern(value) as usize),
        }
    }

    /// An `i64` constant as metadata, which is how nodes hold their numeric fields.
    #[inline]
    pub fn md_number(&self, number: u64) -> Md {
        if number <= PAYLOAD_MASK.into() {
            Md::small_number(number as u32)
        } else {
            self.md_value(self.uint(Type::I64, number))
        }
    }

    /// The constant or global that `md` wraps.
    pub fn md_as_value(&self, md: Md) -> Option<Value> {
        match md.payload(NUMBER) {
            Some(number) => Some(self.int(Type::I64, number.into())),
            None => md.payload(VALUE).map(|index| *self.metadata.values.get(index)),
        }
    }

    /// The value of an integer constant, zero-extended, if it fits.
    #[inline]
    pub fn md_int(&self, md: Md) -> Option<u64> {
        match md.payload(NUMBER) {
            Some(number) => Some(number.into()),
            None => self.as_u64(*self.metadata.values.get(md.payload(VALUE)?)),
        }
    }
}
