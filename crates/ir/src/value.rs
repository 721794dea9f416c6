//! An operand in 32 bits.

use std::fmt;
use std::num::NonZeroU32;
use std::ops::{Index, IndexMut};

use crate::{Block, GlobalId, Inst, Md, Type};

const TAG_SHIFT: u32 = 29;
const INDEX_MASK: u32 = (1 << TAG_SHIFT) - 1;
const ARG: u32 = 1;
const BLOCK: u32 = 2;
const METADATA: u32 = 3;
const GLOBAL: u32 = 4;
const INTERNED: u32 = 5;
/// Takes two tags: three bits of width, above a signed value.
const SMALL_INT: u32 = 6;
const SMALL_BITS: u32 = 27;
const SMALL_WIDTHS: [u32; 8] = [1, 8, 16, 32, 64, 128, 0, 0];

/// Anything that can be an operand. Constants are canonical, so equal constants are equal `Value`s.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Value(NonZeroU32);

/// A [`Value`], taken apart.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum ValueKind {
    Inst(Inst),
    Arg(usize),
    Block(Block),
    Metadata(Md),
    Global(GlobalId),
    /// See [`Context::constant`](crate::Context::constant).
    Interned,
    /// Sign-extended, so `true` is -1.
    SmallInt(Type, i64),
}

impl Value {
    /// No value: stands for an operand that is yet to be set.
    pub const NONE: Self = Self::new(BLOCK, 0);
    pub const FALSE: Self = Self::small_int(1, 0).unwrap();
    pub const TRUE: Self = Self::small_int(1, -1).unwrap();
    /// The null pointer of address space 0.
    pub const NULL: Self = Self::interned(0);

    #[inline]
    const fn new(tag: u32, index: u32) -> Self {
        Self(NonZeroU32::new(tag << TAG_SHIFT | index).expect("instruction ids start at 1"))
    }

    #[inline]
    const fn tag(self) -> u32 {
        self.0.get() >> TAG_SHIFT
    }

    #[inline]
    const fn payload(self) -> usize {
        (self.0.get() & INDEX_MASK) as usize
    }

    #[inline]
    pub const fn arg(index: usize) -> Self {
        Self::new(ARG, index as u32)
    }

    #[inline]
    pub fn metadata(md: Md) -> Self {
        Self::new(METADATA, md.index() as u32)
    }

    #[inline]
    pub const fn bool(value: bool) -> Self {
        if value { Self::TRUE } else { Self::FALSE }
    }

    #[inline]
    pub(crate) const fn interned(index: u32) -> Self {
        assert!(index <= INDEX_MASK, "too many constants");
        Self::new(INTERNED, index)
    }

    /// `value` must be sign-extended from `width`.
    #[inline]
    pub(crate) const fn small_int(width: u32, value: i64) -> Option<Self> {
        let code = match width {
            1 => 0,
            8 | 16 | 32 | 64 | 128 => width.trailing_zeros() - 2,
            _ => return None,
        };
        if value << (64 - SMALL_BITS) >> (64 - SMALL_BITS) != value {
            return None;
        }
        Some(Self::new(SMALL_INT, code << SMALL_BITS | value as u32 & ((1 << SMALL_BITS) - 1)))
    }

    #[inline]
    pub fn kind(self) -> ValueKind {
        match self.tag() {
            0 => ValueKind::Inst(Inst::from_index(self.payload())),
            ARG => ValueKind::Arg(self.payload()),
            BLOCK => ValueKind::Block(Block::from_index(self.payload())),
            METADATA => ValueKind::Metadata(Md::from_index(self.payload() as _)),
            GLOBAL => ValueKind::Global(GlobalId::from_index(self.payload())),
            INTERNED => ValueKind::Interned,
            _ => ValueKind::SmallInt(Type::int(self.small_width()), self.small_value()),
        }
    }

    #[inline]
    fn small_width(self) -> u32 {
        SMALL_WIDTHS[(self.0.get() >> SMALL_BITS & 7) as usize]
    }

    #[inline]
    fn small_value(self) -> i64 {
        i64::from((self.0.get() << (32 - SMALL_BITS)) as i32 >> (32 - SMALL_BITS))
    }

    /// The width and the signed value of an integer that is stored inline. Large constants are not.
    #[inline]
    pub fn as_small_int(self) -> Option<(u32, i64)> {
        (self.tag() >= SMALL_INT).then(|| (self.small_width(), self.small_value()))
    }

    #[inline]
    pub fn as_bool(self) -> Option<bool> {
        (self == Self::TRUE || self == Self::FALSE).then_some(self == Self::TRUE)
    }

    #[inline]
    pub fn as_inst(self) -> Option<Inst> {
        (self.tag() == 0).then(|| Inst::from_index(self.0.get() as usize))
    }

    #[inline]
    pub fn as_arg(self) -> Option<usize> {
        (self.tag() == ARG).then_some(self.payload())
    }

    #[inline]
    pub fn as_block(self) -> Option<Block> {
        (self.tag() == BLOCK && self.payload() != 0).then(|| Block::from_index(self.payload()))
    }

    #[inline]
    pub fn as_metadata(self) -> Option<Md> {
        (self.tag() == METADATA).then(|| Md::from_index(self.payload() as _))
    }

    #[inline]
    pub fn as_global(self) -> Option<GlobalId> {
        (self.tag() == GLOBAL).then(|| GlobalId::from_index(self.payload()))
    }

    /// The index of an interned constant, below [`Context::constant_bound`](crate::Context::constant_bound).
    #[inline]
    pub fn interned_index(self) -> Option<usize> {
        (self.tag() == INTERNED).then_some(self.payload())
    }

    /// An instruction or an argument: the values that have use lists.
    #[inline]
    pub fn is_local(self) -> bool {
        self.tag() <= ARG
    }

    /// Any constant, the address of a global included.
    #[inline]
    pub fn is_const(self) -> bool {
        self.tag() >= GLOBAL
    }

    /// The encoding, for hashing. Those of constants depend on thread timing; only local values may be ordered by it.
    #[inline]
    pub fn bits(self) -> u32 {
        self.0.get()
    }
}

impl From<Inst> for Value {
    #[inline]
    fn from(inst: Inst) -> Self {
        Self::new(0, inst.index() as u32)
    }
}

impl From<Block> for Value {
    #[inline]
    fn from(block: Block) -> Self {
        Self::new(BLOCK, block.index() as u32)
    }
}

impl From<GlobalId> for Value {
    #[inline]
    fn from(global: GlobalId) -> Self {
        Self::new(GLOBAL, global.index() as u32)
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.interned_index() {
            _ if *self == Self::NONE => write!(out, "None"),
            Some(index) => write!(out, "Interned({index})"),
            None => self.kind().fmt(out),
        }
    }
}

/// A total map from the local values of one body. Every other value reads as the default, and cannot be written.
#[derive(Clone, Debug, Default)]
pub struct ValueMap<V> {
    /// Instructions, then arguments.
    values: [Vec<V>; 2],
    default: V,
}

impl<V: Clone> ValueMap<V> {
    pub fn new(body: &crate::Body, default: V) -> Self {
        Self { values: [body.inst_bound(), body.param_count()].map(|len| vec![default.clone(); len]), default }
    }
}

impl<V> Index<Value> for ValueMap<V> {
    type Output = V;

    #[inline]
    fn index(&self, value: Value) -> &V {
        self.values.get(value.tag() as usize).and_then(|table| table.get(value.payload())).unwrap_or(&self.default)
    }
}

impl<V: Clone> IndexMut<Value> for ValueMap<V> {
    #[inline]
    fn index_mut(&mut self, value: Value) -> &mut V {
        let table = &mut self.values[value.tag() as usize];
        if value.payload() >= table.len() {
            table.resize(value.payload() + 1, self.default.clone());
        }
        &mut table[value.payload()]
    }
}
