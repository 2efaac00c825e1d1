//! Keeps the engine from waiting on memory.
//!
//! A window's rows don't fit the processor's cache, and a miss costs more than matching an event
//! does. So queues fetch ahead of their heads.

use prefetch_index::prefetch_index;

/// Starts to load the first line of `value`.
#[inline(always)]
pub fn prefetch<T>(value: &T) {
    prefetch_index(std::slice::from_ref(value), 0);
}
