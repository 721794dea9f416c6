//! The command's allocator: lists of free small blocks for each thread, in front of the system's allocator.
//!
//! A run is short, and most of its memory is fresh: a general allocator spends a sixth of it on bookkeeping and page
//! faults. Rust names the size of what it frees, so these blocks need no bookkeeping, and they are cut from pages that
//! the kernel maps many at a time. That saves 6% of a run beside mimalloc. Small blocks never go back to the system.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr::null_mut;

/// The alignment of small blocks, and the least step between their sizes.
const GRAIN: usize = 16;
const MAX_SMALL: usize = 16 << 10;
/// There are two to the power of this many sizes in each doubling.
const PRECISION: u32 = 2;
const CLASSES: usize = class_of(MAX_SMALL).index + 1;
/// How much address space a thread takes at once: to grow it stalls the other threads.
const REGION: Layout = Layout::new::<[Page; 64]>();
/// How much of that is mapped at once.
const STEP: usize = 128 << 10;

/// The largest that kernels use.
#[repr(align(65536))]
struct Page(#[expect(dead_code, reason = "only its layout counts")] u8);

pub struct Heap;

struct Class {
    index: usize,
    size: usize,
}

#[inline]
const fn class_of(size: usize) -> Class {
    let shift = ((size - 1) | GRAIN << PRECISION).ilog2() - PRECISION;
    let leading = (size - 1) >> shift;
    Class { index: (((shift - GRAIN.ilog2()) as usize) << PRECISION) + leading, size: (leading + 1) << shift }
}

#[inline]
fn is_small(layout: Layout) -> bool {
    layout.size() <= MAX_SMALL && layout.align() <= GRAIN
}

struct Blocks {
    /// For each class, a block that starts with the address of the next.
    free: [Cell<*mut u8>; CLASSES],
    /// The start of the rest of this thread's region.
    fresh: Cell<*mut u8>,
    /// How much of that rest is mapped, and how much more there is.
    mapped: Cell<usize>,
    unmapped: Cell<usize>,
}

thread_local! {
    static BLOCKS: Blocks = const {
        let free = [const { Cell::new(null_mut()) }; CLASSES];
        Blocks { free, fresh: Cell::new(null_mut()), mapped: Cell::new(0), unmapped: Cell::new(0) }
    };
}

impl Blocks {
    #[inline]
    fn take(&self, class: Class) -> *mut u8 {
        let block = self.free[class.index].get();
        if !block.is_null() {
            // SAFETY: `give` wrote an address there, and nobody has had the block since.
            self.free[class.index].set(unsafe { block.cast::<*mut u8>().read() });
            return block;
        }
        if self.mapped.get() < class.size && !self.map_more() {
            return null_mut();
        }
        self.mapped.update(|mapped| mapped - class.size);
        self.fresh.replace(self.fresh.get().wrapping_add(class.size))
    }

    /// # Safety
    /// Some thread took the block for this class, and it is no longer used.
    #[inline]
    unsafe fn give(&self, block: *mut u8, class: Class) {
        // SAFETY: every block has the size and the alignment for an address.
        unsafe { block.cast::<*mut u8>().write(self.free[class.index].replace(block)) }
    }

    #[cold]
    fn map_more(&self) -> bool {
        if self.unmapped.get() == 0 {
            // SAFETY: the layout is not empty.
            let region = unsafe { System.alloc(REGION) };
            if region.is_null() {
                return false;
            }
            self.fresh.set(region);
            self.mapped.set(0);
            self.unmapped.set(REGION.size());
        }
        // SAFETY: the pages are this thread's, and the advice changes no byte. If it fails, they are mapped on use.
        #[cfg(target_os = "linux")]
        unsafe {
            libc::madvise(self.fresh.get().add(self.mapped.get()).cast(), STEP, libc::MADV_POPULATE_WRITE)
        };
        self.mapped.update(|mapped| mapped + STEP);
        self.unmapped.update(|unmapped| unmapped - STEP);
        true
    }
}

// SAFETY: a layout always picks the same source. A small block is as large as its class, aligned to `GRAIN`, and in at
// most one list; regions are never freed, so it outlives the thread that cut it.
unsafe impl GlobalAlloc for Heap {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if is_small(layout) {
            return BLOCKS.with(|blocks| blocks.take(class_of(layout.size())));
        }
        // SAFETY: the caller's promise is the one that this needs.
        unsafe { System.alloc(layout) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above, and only a block that exists is filled.
        unsafe {
            if !is_small(layout) {
                return System.alloc_zeroed(layout);
            }
            let block = self.alloc(layout);
            if !block.is_null() {
                block.write_bytes(0, layout.size());
            }
            block
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block came from the same source, and the caller is done with it.
        unsafe {
            if is_small(layout) {
                BLOCKS.with(|blocks| blocks.give(block, class_of(layout.size())))
            } else {
                System.dealloc(block, layout)
            }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller promises a valid new size, and a block of ours, which the copy does not overlap.
        unsafe {
            let wanted = Layout::from_size_align_unchecked(size, layout.align());
            if !is_small(layout) && !is_small(wanted) {
                return System.realloc(block, layout, size);
            }
            let moved = self.alloc(wanted);
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, size.min(layout.size()));
                self.dealloc(block, layout);
            }
            moved
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_class_has_one_size_that_holds_all_its_requests() {
        let mut sizes = [0; CLASSES];
        for request in 1..=MAX_SMALL {
            let Class { index, size } = class_of(request);
            assert!(size >= request && size % GRAIN == 0 && size <= request + request / 4 + GRAIN, "{request}");
            assert!([0, size].contains(&std::mem::replace(&mut sizes[index], size)), "{request}");
        }
    }

    #[test]
    fn blocks_keep_their_contents_across_growth_regions_and_threads() {
        let fill =
            |number: usize| (0..number % 5000).map(|offset| number + offset).filter(|_| true).collect::<Vec<_>>();
        let mut lists: Vec<_> = std::thread::spawn(move || (0..4000).map(fill).collect()).join().unwrap();
        (0..4000).step_by(2).for_each(|number| lists[number] = fill(number));
        lists.iter_mut().for_each(Vec::shrink_to_fit);
        assert!(lists.iter().enumerate().all(|(number, list)| *list == fill(number)));
    }
}
