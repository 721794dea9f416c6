//! A quick test of whether any access so far can have a known distance to, and overlap, a new one.

use ferropt_analysis::alias::Location;
use ferropt_ir::{Body, Value, ValueMap};

/// The bytes that one bit stands for. Offsets wrap around after 64 bits.
const GRAIN: i64 = 4;

pub struct Footprints {
    by_root: ValueMap<u64>,
    /// All constant roots together.
    of_constants: u64,
}

impl Footprints {
    pub fn new(body: &Body) -> Self {
        Self { by_root: ValueMap::new(body, 0), of_constants: 0 }
    }

    #[inline]
    pub fn add(&mut self, location: &Location) {
        let root = location.address.root;
        *if root.is_local() { &mut self.by_root[root] } else { &mut self.of_constants } |= grains(location);
    }

    #[inline]
    pub fn may_overlap(&self, location: &Location) -> bool {
        self.of_root(location.address.root) & grains(location) != 0
    }

    #[inline]
    fn of_root(&self, root: Value) -> u64 {
        if root.is_local() { self.by_root[root] } else { self.of_constants }
    }
}

#[inline]
fn grains(location: &Location) -> u64 {
    let offset = location.address.offset;
    match location.size.limit().map(|bytes| (offset.rem_euclid(GRAIN) as u64 + bytes).div_ceil(GRAIN as u64)) {
        Some(count @ ..64) => ((1u64 << count) - 1).rotate_left(offset.div_euclid(GRAIN).rem_euclid(64) as u32),
        _ => u64::MAX,
    }
}
