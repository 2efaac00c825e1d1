//! An event as a group holds it, and the two orders of the language.

use std::cmp::Ordering;
use std::rc::Rc;

use crate::event::{Event, Micros};

#[derive(Clone, Debug)]
pub struct Row {
    /// The event's time, at hand for searches.
    pub time: Micros,
    /// Its stream's place among the group's inputs, which are in the order of their names.
    pub input: u32,
    /// The memory that it is charged with.
    pub bytes: u32,
    pub event: Rc<Event>,
}

impl Row {
    pub fn new(event: Rc<Event>, input: u32) -> Self {
        // The reference counts, this row, its entry in the expiry queue and their spare capacity.
        const OVERHEAD: usize = 80;
        let bytes = u32::try_from(event.bytes() + OVERHEAD).unwrap_or(u32::MAX);
        Self { time: event.time, input, bytes, event }
    }

    /// Processing order.
    #[inline]
    pub fn order(&self, other: &Self) -> Ordering {
        (self.time.cmp(&other.time))
            .then_with(|| (self.input, &self.event.origin).cmp(&(other.input, &other.event.origin)))
    }

    /// "Comes before": equal times on different streams are simultaneous.
    #[inline]
    pub fn is_before(&self, other: &Self) -> bool {
        self.time < other.time
            || (self.time == other.time
                && self.input == other.input
                && self.event.origin < other.event.origin)
    }

    #[inline]
    pub fn is(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.event, &other.event)
    }
}
