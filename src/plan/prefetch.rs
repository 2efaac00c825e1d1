//! Keeps the processor from waiting on memory.
//!
//! A long window's rows don't fit its cache, nor do the plans of many patterns, and a miss costs more
//! than matching an event does. So a batch's misses are started together, a level of pointers at a time.

use prefetch_index::prefetch_index;

const LINE: usize = 64;
/// The processor follows longer arrays by itself.
const MOST_BYTES: usize = 12 * LINE;

/// Starts to load `value`.
#[inline(always)]
pub fn prefetch<T: ?Sized>(value: &T) {
    // The library takes an element's index, and any byte has one in an empty list of bytes.
    let none: &[u8] = &[];
    let start = std::ptr::from_ref(value).addr().wrapping_sub(none.as_ptr().addr());
    let Some(last) = size_of_val(value).min(MOST_BYTES).checked_sub(1) else { return };
    (0..=last / LINE).for_each(|line| prefetch_index(none, start.wrapping_add(line * LINE)));
    if align_of_val(value) <= last % LINE {
        prefetch_index(none, start.wrapping_add(last));
    }
}

/// The same, and the element that follows it or will.
#[inline(always)]
pub fn prefetch_with_next<T>(value: &T) {
    (0..2).for_each(|index| prefetch_index(std::slice::from_ref(value), index));
}
