//! The meaning of the integers that attributes carry. Each encoding is the one that bitcode uses.

use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign};

/// Gives a tuple struct of bits the operators of a set.
macro_rules! set_operators {
    ($name:ident) => {
        impl BitAnd for $name {
            type Output = Self;
            #[inline]
            fn bitand(self, other: Self) -> Self {
                Self(self.0 & other.0)
            }
        }
        impl BitOr for $name {
            type Output = Self;
            #[inline]
            fn bitor(self, other: Self) -> Self {
                Self(self.0 | other.0)
            }
        }
        impl BitAndAssign for $name {
            #[inline]
            fn bitand_assign(&mut self, other: Self) {
                self.0 &= other.0;
            }
        }
        impl BitOrAssign for $name {
            #[inline]
            fn bitor_assign(&mut self, other: Self) {
                self.0 |= other.0;
            }
        }
    };
}

/// Whether some memory may be read, written, both or neither.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ModRef(u8);
set_operators!(ModRef);

impl ModRef {
    pub const NONE: Self = Self(0);
    pub const READ: Self = Self(1);
    pub const WRITE: Self = Self(2);
    pub const READ_WRITE: Self = Self(3);
    const NAMES: [&str; 4] = ["none", "read", "write", "readwrite"];

    #[inline]
    pub const fn reads(self) -> bool {
        self.0 & Self::READ.0 != 0
    }

    #[inline]
    pub const fn writes(self) -> bool {
        self.0 & Self::WRITE.0 != 0
    }

    #[inline]
    pub const fn is_none(self) -> bool {
        self.0 == 0
    }

    pub fn name(self) -> &'static str {
        Self::NAMES[usize::from(self.0)]
    }

    pub fn from_name(name: &[u8]) -> Option<Self> {
        (0..4).map(Self).find(|access| access.name().as_bytes() == name)
    }
}

/// The disjoint kinds of memory that `memory(...)` tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MemoryKind {
    /// Reached through pointer arguments.
    Argument,
    /// Not reachable from this module.
    Inaccessible,
    Errno,
    Other,
    Target0,
    Target1,
}

impl MemoryKind {
    pub const ALL: [Self; 6] =
        [Self::Argument, Self::Inaccessible, Self::Errno, Self::Other, Self::Target0, Self::Target1];

    /// `Other` has no name: it takes the access that is written without one.
    pub fn name(self) -> Option<&'static str> {
        match self {
            Self::Argument => Some("argmem"),
            Self::Inaccessible => Some("inaccessiblemem"),
            Self::Errno => Some("errnomem"),
            Self::Other => None,
            Self::Target0 => Some("target_mem0"),
            Self::Target1 => Some("target_mem1"),
        }
    }

    pub fn from_name(name: &[u8]) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name().is_some_and(|known| known.as_bytes() == name))
    }

    const fn shift(self) -> u32 {
        2 * self as u32
    }
}

/// What a call may do to each kind of memory. `&` combines two promises; `|` combines two effects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MemoryEffects(u16);
set_operators!(MemoryEffects);

impl MemoryEffects {
    pub const NONE: Self = Self::all(ModRef::NONE);
    pub const READ: Self = Self::all(ModRef::READ);
    pub const WRITE: Self = Self::all(ModRef::WRITE);
    pub const UNKNOWN: Self = Self::all(ModRef::READ_WRITE);

    /// The same access to every kind of memory.
    pub const fn all(access: ModRef) -> Self {
        Self(access.0 as u16 * 0x555)
    }

    pub const fn only(kind: MemoryKind, access: ModRef) -> Self {
        Self::NONE.with(kind, access)
    }

    #[inline]
    pub const fn get(self, kind: MemoryKind) -> ModRef {
        ModRef((self.0 >> kind.shift()) as u8 & 3)
    }

    #[inline]
    pub const fn with(self, kind: MemoryKind, access: ModRef) -> Self {
        Self(self.0 & !(3 << kind.shift()) | (access.0 as u16) << kind.shift())
    }

    #[inline]
    pub const fn without(self, kind: MemoryKind) -> Self {
        self.with(kind, ModRef::NONE)
    }

    #[inline]
    pub const fn reads(self) -> bool {
        self.0 & Self::READ.0 != 0
    }

    #[inline]
    pub const fn writes(self) -> bool {
        self.0 & Self::WRITE.0 != 0
    }

    #[inline]
    pub const fn is_none(self) -> bool {
        self.0 == 0
    }

    /// The access to all kinds of memory together.
    #[inline]
    pub const fn access(self) -> ModRef {
        ModRef(self.reads() as u8 | (self.writes() as u8) << 1)
    }

    /// Whether no memory but that of `kind` is touched.
    #[inline]
    pub const fn is_confined_to(self, kind: MemoryKind) -> bool {
        self.without(kind).is_none()
    }

    pub const fn bits(self) -> u64 {
        self.0 as u64
    }

    pub const fn from_bits(bits: u64) -> Self {
        Self(bits as u16 & Self::UNKNOWN.0)
    }
}

/// Which parts of a pointer may be captured.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CaptureParts(u8);
set_operators!(CaptureParts);

impl CaptureParts {
    pub const NONE: Self = Self(0);
    pub const ADDRESS_IS_NULL: Self = Self(1);
    pub const ADDRESS: Self = Self(3);
    pub const READ_PROVENANCE: Self = Self(4);
    pub const PROVENANCE: Self = Self(12);
    pub const ALL: Self = Self(15);
    const NAMES: [(Self, &str); 5] = [
        (Self::NONE, "none"),
        (Self::ADDRESS_IS_NULL, "address_is_null"),
        (Self::ADDRESS, "address"),
        (Self::READ_PROVENANCE, "read_provenance"),
        (Self::PROVENANCE, "provenance"),
    ];

    #[inline]
    pub const fn is_none(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub const fn contains(self, parts: Self) -> bool {
        self.0 & parts.0 == parts.0
    }

    /// Whether memory may later be accessed through a captured copy.
    #[inline]
    pub const fn any_provenance(self) -> bool {
        self.contains(Self::READ_PROVENANCE)
    }

    pub fn from_name(name: &[u8]) -> Option<Self> {
        Self::NAMES.iter().find(|row| row.1.as_bytes() == name).map(|row| row.0)
    }

    /// The words that spell these parts.
    pub fn names(self) -> impl Iterator<Item = &'static str> {
        let spells = move |part: Self| match part {
            Self::NONE => self.is_none(),
            _ => part == self & Self::ADDRESS || part == self & Self::PROVENANCE,
        };
        Self::NAMES.into_iter().filter(move |row| spells(row.0)).map(|row| row.1)
    }
}

/// The payload of `captures(...)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Captures(u8);
set_operators!(Captures);

impl Captures {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self(0xff);

    pub const fn new(other: CaptureParts, returned: CaptureParts) -> Self {
        Self(other.0 << 4 | returned.0)
    }

    /// What is captured through the return value.
    #[inline]
    pub const fn returned(self) -> CaptureParts {
        CaptureParts(self.0 & 15)
    }

    /// What is captured in any other way.
    #[inline]
    pub const fn other(self) -> CaptureParts {
        CaptureParts(self.0 >> 4)
    }

    #[inline]
    pub const fn is_none(self) -> bool {
        self.0 == 0
    }

    pub const fn bits(self) -> u64 {
        self.0 as u64
    }

    pub const fn from_bits(bits: u64) -> Self {
        Self(bits as u8)
    }
}

/// The payload of `allocsize`: the parameters whose product is the size of the allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AllocSize {
    pub size_param: u32,
    pub count_param: Option<u32>,
}

impl AllocSize {
    pub fn bits(self) -> u64 {
        u64::from(self.size_param) << 32 | u64::from(self.count_param.unwrap_or(u32::MAX))
    }

    pub fn from_bits(bits: u64) -> Self {
        Self { size_param: (bits >> 32) as u32, count_param: Some(bits as u32).filter(|&param| param != u32::MAX) }
    }
}

/// The payload of `vscale_range`. A `max` of zero means that there is no upper bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VScaleRange {
    pub min: u32,
    pub max: u32,
}

impl VScaleRange {
    pub fn bits(self) -> u64 {
        u64::from(self.min) << 32 | u64::from(self.max)
    }

    pub fn from_bits(bits: u64) -> Self {
        Self { min: (bits >> 32) as u32, max: bits as u32 }
    }
}

/// The words of `allockind`; each stands for the bit at its index.
pub const ALLOC_KIND_NAMES: [&str; 6] = ["alloc", "realloc", "free", "uninitialized", "zeroed", "aligned"];

/// The words of `nofpclass` and their bits, each group before its members.
pub const FP_CLASS_NAMES: [(&str, u64); 16] = [
    ("all", 0x3ff),
    ("nan", 0x3),
    ("snan", 0x1),
    ("qnan", 0x2),
    ("inf", 0x204),
    ("ninf", 0x4),
    ("pinf", 0x200),
    ("zero", 0x60),
    ("nzero", 0x20),
    ("pzero", 0x40),
    ("sub", 0x90),
    ("nsub", 0x10),
    ("psub", 0x80),
    ("norm", 0x108),
    ("nnorm", 0x8),
    ("pnorm", 0x100),
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_effects_keep_kinds_apart() {
        let effects = MemoryEffects::READ.with(MemoryKind::Argument, ModRef::WRITE);
        assert_eq!(effects.get(MemoryKind::Argument), ModRef::WRITE);
        assert_eq!(effects.get(MemoryKind::Target1), ModRef::READ);
        assert_eq!(effects.access(), ModRef::READ_WRITE);
        assert!((effects & MemoryEffects::WRITE).is_confined_to(MemoryKind::Argument));
    }

    #[test]
    fn capture_parts_are_spelled_with_the_widest_words() {
        let parts = CaptureParts::ADDRESS | CaptureParts::READ_PROVENANCE;
        assert_eq!(parts.names().collect::<Vec<_>>(), ["address", "read_provenance"]);
        assert_eq!(CaptureParts::NONE.names().collect::<Vec<_>>(), ["none"]);
    }
}
