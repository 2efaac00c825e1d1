//! Keeps the engine from waiting on memory.
//!
//! A window's events don't fit the processor's cache, and a miss costs more than matching an event
//! does. So queues fetch ahead of their heads, and expired events' allocations are used again.

use std::rc::Rc;

use prefetch_index::prefetch_index;

use crate::event::Event;

const LINE_WORDS: usize = 8;

/// Enough for a batch or two.
const MOST_SPARES: usize = 8192;

/// Starts to load the first line of `value`.
#[inline(always)]
pub fn prefetch<T>(value: &T) {
    prefetch_index(std::slice::from_ref(value), 0);
}

/// Starts to load an event, its inline values included.
#[inline(always)]
pub fn prefetch_event(event: &Rc<Event>) {
    // Addresses are reckoned in words from a field that is one word long.
    let words = std::slice::from_ref(&event.time);
    let start = (std::mem::offset_of!(Event, time) / size_of::<i64>()).wrapping_neg();
    for line in 0..size_of::<Event>().div_ceil(LINE_WORDS * size_of::<i64>()) {
        prefetch_index(words, start.wrapping_add(line * LINE_WORDS));
    }
}

/// Allocations that no event holds any longer, the last one freed on top.
#[derive(Debug, Default)]
pub struct Spares(Vec<Rc<Event>>);

impl Spares {
    #[inline]
    pub fn share(&mut self, event: Event) -> Rc<Event> {
        self.0.iter().nth_back(4).into_iter().for_each(prefetch_event);
        if let Some(mut spare) = self.0.pop()
            && let Some(place) = Rc::get_mut(&mut spare)
        {
            *place = event;
            return spare;
        }
        Rc::new(event)
    }

    /// Drops one reference, and keeps the allocation if that was the last.
    #[inline]
    pub fn recycle(&mut self, mut event: Rc<Event>) {
        if self.0.len() < MOST_SPARES
            && let Some(last) = Rc::get_mut(&mut event)
            && !last.values.spilled()
        {
            last.values.clear();
            self.0.push(event);
        }
    }
}
