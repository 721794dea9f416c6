//! A list that any thread can add to, and whose early entries read as fast as a plain vector's.

use std::ops::Index;

pub struct SharedList<T> {
    settled: Vec<T>,
    later: boxcar::Vec<T>,
}

impl<T> Default for SharedList<T> {
    fn default() -> Self {
        Self { settled: Vec::new(), later: boxcar::Vec::new() }
    }
}

impl<T> SharedList<T> {
    /// Returns its index.
    pub fn push(&self, item: T) -> usize {
        self.settled.len() + self.later.push(item)
    }

    pub fn len(&self) -> usize {
        self.settled.len() + self.later.count()
    }

    /// Makes the entries so far quick to read. They keep their indices.
    pub fn settle(&mut self) {
        self.settled.reserve_exact(self.later.count());
        self.settled.extend(std::mem::take(&mut self.later));
    }
}

impl<T> Index<usize> for SharedList<T> {
    type Output = T;

    #[inline]
    fn index(&self, index: usize) -> &T {
        self.settled.get(index).unwrap_or_else(|| &self.later[index - self.settled.len()])
    }
}
