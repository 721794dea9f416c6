//! An append-only table that threads share. Reading takes no lock.

use std::hash::{BuildHasher, Hash};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Mutex, PoisonError};

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use crate::shared_list::SharedList;

const SHARDS: usize = 32;
const RECENT: usize = 1024;

/// An entry's index, with part of its hash so that growing a shard never reads the entries.
#[derive(Clone, Copy)]
struct Slot {
    index: u32,
    hash: u32,
}

/// Aligned so that two threads' locks do not share a cache line.
#[derive(Default)]
#[repr(align(64))]
struct Shard(Mutex<HashTable<Slot>>);

/// Gives equal values one index. Indices depend on thread timing, so nothing may be ordered by them.
pub struct Interner<T> {
    items: SharedList<T>,
    shards: Box<[Shard; SHARDS]>,
    /// By hash, an entry that was asked for again. Most look-ups end here, without a lock.
    recent: Box<[AtomicU32; RECENT]>,
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self {
            items: SharedList::default(),
            shards: Box::default(),
            recent: Box::new([const { AtomicU32::new(u32::MAX) }; RECENT]),
        }
    }
}

fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl<T> Interner<T> {
    #[inline]
    pub fn get(&self, index: u32) -> &T {
        &self.items[index as usize]
    }

    pub(crate) fn settle(&mut self) {
        self.items.settle();
    }

    /// Adds an entry that no look-up will find.
    pub fn push(&self, item: T) -> u32 {
        u32::try_from(self.items.push(item)).expect("a table has fewer than 2^32 entries")
    }

    /// One more than the largest index, once no other thread is adding.
    pub fn len(&self) -> usize {
        self.items.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Interns without building the entry unless it is new. Equal entries must be looked up by keys that hash alike.
    #[inline]
    pub fn intern_with<K: Hash + ?Sized>(&self, key: &K, eq: impl Fn(&T) -> bool, make: impl FnOnce() -> T) -> u32 {
        self.find_or_add(FxBuildHasher.hash_one(key), (), |(), item| eq(item), |()| make())
    }

    pub fn intern(&self, item: T) -> u32
    where
        T: Hash + Eq,
    {
        self.find_or_add(FxBuildHasher.hash_one(&item), item, |item, other| item == other, |item| item)
    }

    #[inline]
    fn find_or_add<K>(&self, full: u64, key: K, eq: impl Fn(&K, &T) -> bool, make: impl FnOnce(K) -> T) -> u32 {
        let (hash, recent) = (full as u32, &self.recent[(full >> 20) as usize % RECENT]);
        let guess = recent.load(Acquire);
        if guess != u32::MAX && eq(&key, self.get(guess)) {
            return guess;
        }
        let mut shard = self.shards[(full >> 40) as usize % SHARDS].0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(slot) = shard.find(spread(hash), |slot| slot.hash == hash && eq(&key, self.get(slot.index))) {
            recent.store(slot.index, Release);
            return slot.index;
        }
        let index = self.push(make(key));
        shard.insert_unique(spread(hash), Slot { index, hash }, |slot| spread(slot.hash));
        index
    }
}
