//! Tells a stream's [`Census`] what a decoder sees.
//!
//! A record costs one count down. Every event is looked at only at first, and while some column has
//! never had a value. After that a sample is, and a far smaller sample is read whole for its names.

use std::sync::Arc;

use crate::event::{Census, Column, Event, Projection, Text, Value};

/// The records that are all looked at.
const FIRST: u64 = 1_000;
/// After them, one in this many. It is prime, so that no short cycle in the data hides from it.
const STRIDE: u64 = 127;
/// The records read whole thin out from all at first to one in this many.
const LONGEST_GAP: u64 = 8_192;

pub struct Watch {
    census: Arc<Census>,
    columns: Vec<Column>,
    /// The slots that have never had a value.
    unseen: Vec<usize>,
    records: u64,
    /// The records since the last look, and the events that the census hasn't heard of.
    gap: u64,
    untold: u64,
    next_sample: u64,
    next_whole: u64,
}

impl Watch {
    pub fn new(census: Arc<Census>, projection: &Projection) -> Self {
        let columns = projection.columns.clone();
        let is_decoded = |slot: &usize| {
            matches!(columns[*slot], Column::Field(_) | Column::Header(_) | Column::RecordKey)
        };
        let unseen = (0..columns.len()).filter(is_decoded).collect();
        Self {
            census,
            columns,
            unseen,
            records: 0,
            gap: 1,
            untold: 0,
            next_sample: 0,
            next_whole: 0,
        }
    }

    /// Looks at the events of one record, which `whole` gives as objects. Returns how many records
    /// on to look again.
    pub fn look(&mut self, events: &[Event], whole: impl FnOnce() -> Vec<Value>) -> u64 {
        self.records += self.gap;
        // A record that was passed over is counted as one event.
        self.untold += self.gap - 1 + events.len() as u64;
        let is_news = |event: &Event| self.unseen.iter().any(|slot| !event.value(*slot).is_null());
        if self.records >= self.next_sample || events.iter().any(is_news) {
            self.next_sample = self.records + if self.records < FIRST { 1 } else { STRIDE };
            self.sample(events, whole);
        }
        self.gap = if self.unseen.is_empty() { self.next_sample - self.records } else { 1 };
        self.gap
    }

    fn sample(&mut self, events: &[Event], whole: impl FnOnce() -> Vec<Value>) {
        let mut objects = Vec::new();
        if self.records >= self.next_whole && events.iter().any(|event| self.lacks(event)) {
            self.next_whole = self.records + (1 + self.records / 64).min(LONGEST_GAP);
            objects = whole();
        }
        let seen = &mut *self.census.lock();
        seen.events += std::mem::take(&mut self.untold);
        seen.columns.resize_with(self.columns.len(), Default::default);
        objects.iter().for_each(|object| seen.paths.add(object));
        for (slot, (column, sightings)) in self.columns.iter().zip(&mut seen.columns).enumerate() {
            events.iter().for_each(|event| sightings.add(event.value(slot)));
            if let (Column::Field(path), false) = (column, objects.is_empty()) {
                sightings.is_present |= objects.iter().any(|object| object.at(path).is_some());
                let lists = objects.iter().filter_map(|object| list_on(path, object));
                lists.for_each(|list| sightings.lists.add(&Value::text(list.join("."))));
            }
        }
        self.unseen.retain(|slot| !seen.columns[*slot].is_present);
    }

    /// Whether the event's names could explain a null in it.
    fn lacks(&self, event: &Event) -> bool {
        self.columns.iter().enumerate().any(|(slot, column)| {
            matches!(column, Column::Field(path) if event.value(slot).is_null()
                && (path.len() > 1 || self.unseen.contains(&slot)))
        })
    }
}

/// The start of `path` that ends at a list with items in it.
fn list_on<'a>(path: &'a [Text], mut value: &Value) -> Option<&'a [Text]> {
    for (depth, name) in path.iter().enumerate() {
        if matches!(value, Value::List(items) if !items.is_empty()) {
            return Some(&path[..depth]);
        }
        value = value.field(name)?;
    }
    None
}
