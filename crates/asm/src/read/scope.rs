//! A table from the names and numbers of the text to what they stand for.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::cursor::Name;

/// Numbers may skip this far ahead and still be kept in the dense table.
const MAX_DENSE_GAP: usize = 1 << 12;

pub(super) struct Scope<'a, T> {
    dense: Vec<Option<T>>,
    /// Numbers that were far beyond `dense` when they were added.
    sparse: FxHashMap<u32, T>,
    named: FxHashMap<Cow<'a, [u8]>, T>,
    count: usize,
}

impl<T> Default for Scope<'_, T> {
    fn default() -> Self {
        Scope { dense: Vec::new(), sparse: FxHashMap::default(), named: FxHashMap::default(), count: 0 }
    }
}

impl<'a, T: Copy> Scope<'a, T> {
    #[inline]
    pub fn numbered(&self, number: u32) -> Option<T> {
        self.dense.get(number as usize).copied().flatten().or_else(|| self.sparse.get(&number).copied())
    }

    #[inline]
    pub fn get(&self, name: &Name) -> Option<T> {
        match name {
            Name::Number(number) => self.numbered(*number),
            Name::Text(text) => self.named.get(&**text).copied(),
        }
    }

    /// Returns what the name stood for before.
    #[inline]
    pub fn insert(&mut self, name: Name<'a>, value: T) -> Option<T> {
        self.count += 1;
        match name {
            Name::Text(text) => self.named.insert(text, value),
            Name::Number(number) => {
                let (index, old) = (number as usize, self.numbered(number));
                if index == self.dense.len() {
                    self.dense.push(Some(value));
                } else if index < self.dense.len().max(2 * self.count + MAX_DENSE_GAP) {
                    self.dense.resize(self.dense.len().max(index + 1), None);
                    self.dense[index] = Some(value);
                } else {
                    self.sparse.insert(number, value);
                }
                old
            }
        }
    }

    pub fn clear(&mut self) {
        self.dense.clear();
        self.sparse.clear();
        self.named.clear();
        // Clearing costs as much as the capacity, which a large function must not leave to the small ones after it.
        self.named.shrink_to(MAX_DENSE_GAP / 8);
        self.count = 0;
    }
}
