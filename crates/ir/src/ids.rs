//! Typed 32-bit ids, and the dense side tables that they index.

use std::fmt;
use std::marker::PhantomData;
use std::num::NonZeroU32;
use std::ops::{Index, IndexMut};

/// An index into a dense table.
pub trait Id: Copy {
    fn index(self) -> usize;
}

/// Declares an id whose indices start at 1, so that its `Option` takes no more room.
macro_rules! id {
    ($(#[$meta:meta])* $name:ident, $prefix:literal) => {
        $(#[$meta])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        pub struct $name(NonZeroU32);

        impl $name {
            /// Index 0 is never an id.
            #[inline]
            pub const fn from_index(index: usize) -> Self {
                Self(NonZeroU32::new(index as u32).expect("ids start at 1"))
            }

            #[inline]
            pub const fn index(self) -> usize {
                self.0.get() as usize
            }
        }

        impl Id for $name {
            #[inline]
            fn index(self) -> usize {
                self.0.get() as usize
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(out, "{}{}", $prefix, self.0)
            }
        }
    };
}

id!(
    /// An instruction of one body. Ids are given out in the order of creation, and not reused.
    #[derive(PartialOrd, Ord)]
    Inst,
    "inst"
);
id!(
    /// A basic block of one body.
    #[derive(PartialOrd, Ord)]
    Block,
    "block"
);
id!(
    /// One operand of one instruction.
    Use,
    "use"
);
id!(
    /// A debug record of one body.
    RecordId,
    "record"
);
id!(
    /// A natural loop of one [`LoopNest`](crate::LoopNest). Parents come before their children.
    #[derive(PartialOrd, Ord)]
    Loop,
    "loop"
);
id!(
    /// A function, variable, alias or ifunc. Ids of globals that passes add depend on thread timing.
    GlobalId,
    "global"
);

/// A total map from ids: it reads as a default where nothing was written, and grows when written.
#[derive(Clone, Debug)]
pub struct IdMap<K, V> {
    values: Vec<V>,
    default: V,
    key: PhantomData<K>,
}

impl<K: Id, V: Clone> IdMap<K, V> {
    /// Reserves room for ids below `bound`.
    pub fn new(bound: usize, default: V) -> Self {
        Self { values: vec![default.clone(); bound], default, key: PhantomData }
    }

    /// Forgets every entry, but keeps the allocation.
    pub fn reset(&mut self, bound: usize) {
        self.values.clear();
        self.values.resize(bound, self.default.clone());
    }

    #[cold]
    fn grow(&mut self, index: usize) {
        self.values.resize(index + 1 + index / 4, self.default.clone());
    }
}

impl<K, V: Default> Default for IdMap<K, V> {
    fn default() -> Self {
        Self { values: Vec::new(), default: V::default(), key: PhantomData }
    }
}

impl<K: Id, V> Index<K> for IdMap<K, V> {
    type Output = V;

    #[inline]
    fn index(&self, id: K) -> &V {
        self.values.get(id.index()).unwrap_or(&self.default)
    }
}

impl<K: Id, V: Clone> IndexMut<K> for IdMap<K, V> {
    #[inline]
    fn index_mut(&mut self, id: K) -> &mut V {
        if id.index() >= self.values.len() {
            self.grow(id.index());
        }
        &mut self.values[id.index()]
    }
}

/// A set of ids as bits. It grows on demand, and allocates nothing for ids below 256.
#[derive(Clone, Debug)]
pub struct IdSet<K> {
    words: smallvec::SmallVec<u64, 4>,
    key: PhantomData<K>,
}

impl<K> Default for IdSet<K> {
    fn default() -> Self {
        Self { words: smallvec::SmallVec::new(), key: PhantomData }
    }
}

impl<K: Id> IdSet<K> {
    /// Reserves room for ids below `bound`.
    pub fn new(bound: usize) -> Self {
        Self { words: smallvec::from_elem(0, bound.div_ceil(64)), key: PhantomData }
    }

    #[inline]
    pub fn contains(&self, id: K) -> bool {
        self.words.get(id.index() / 64).is_some_and(|word| word >> (id.index() % 64) & 1 != 0)
    }

    /// Returns whether the id is new.
    #[inline]
    pub fn insert(&mut self, id: K) -> bool {
        let (word, bit) = (id.index() / 64, 1 << (id.index() % 64));
        if word >= self.words.len() {
            self.words.resize(word + 1, 0);
        }
        let word = &mut self.words[word];
        let is_new = *word & bit == 0;
        *word |= bit;
        is_new
    }

    /// Returns whether the id was there.
    #[inline]
    pub fn remove(&mut self, id: K) -> bool {
        let was_there = self.contains(id);
        if was_there {
            self.words[id.index() / 64] &= !(1 << (id.index() % 64));
        }
        was_there
    }

    pub fn clear(&mut self) {
        self.words.clear();
    }
}

impl<K: Id> FromIterator<K> for IdSet<K> {
    fn from_iter<I: IntoIterator<Item = K>>(ids: I) -> Self {
        let mut set = Self::default();
        for id in ids {
            set.insert(id);
        }
        set
    }
}
