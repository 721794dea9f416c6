//! Fetches bodies into the cache ahead of a walk that does little work on each.

use super::Body;

const CACHE_LINE: usize = 64;
/// Of each array. The processor fetches the rest of a long one by itself.
const FETCHED_BYTES: usize = 4096;

/// Gives a function to call just before each of `bodies` is worked on.
pub fn look_ahead<'b>(bodies: impl Iterator<Item = &'b Body> + Clone) -> impl FnMut() {
    // A body says where its arrays are, so it is fetched one step before them.
    let (mut next, mut after_next) = (bodies.clone().skip(1), bodies.skip(2));
    move || {
        if let Some(body) = after_next.next() {
            fetch(std::slice::from_ref(body));
        }
        if let Some(body) = next.next() {
            fetch(&body.params);
            fetch(&body.blocks);
            fetch(&body.insts);
            fetch(&body.places);
            fetch(&body.operands);
        }
    }
}

#[inline]
fn fetch<T>(array: &[T]) {
    for offset in (0..size_of_val(array).min(FETCHED_BYTES)).step_by(CACHE_LINE) {
        fetch_line(array.as_ptr().cast::<i8>().wrapping_add(offset));
    }
}

#[cfg(target_arch = "x86_64")]
#[inline]
fn fetch_line(address: *const i8) {
    use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
    // SAFETY: every x86-64 processor has the instruction, and it cannot fault. Plain loads make a short pipeline 2% slower.
    unsafe { _mm_prefetch::<_MM_HINT_T1>(address) }
}

#[cfg(not(target_arch = "x86_64"))]
fn fetch_line(_: *const i8) {}
