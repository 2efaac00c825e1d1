//! Keeps the changelog of condensed stores as small as the stores are.
//!
//! Their events are journalled like any others, so a commit costs what it always did. When those
//! segments have grown to several times the stores, a *snapshot* of the stores' rows and panes is
//! written, and replaces them. A restore skips the events that a key's panes already stand for, so
//! any mix of snapshots and events gives the same state, and a snapshot may take many commits.

use std::collections::VecDeque;

use crate::event::Micros;

use super::journal::{Changes, begins_segment};
use super::segments::Segments;
use super::spill::{Blob, Shelf};

/// Less than this isn't worth replacing.
const LEAST_BYTES: u64 = if cfg!(test) { 200 } else { 256 << 10 };

/// What is replaced must be this many times the memory of the stores, which is more than their bytes.
const GAIN: u64 = if cfg!(test) { 0 } else { 2 };

const BYTES_A_COMMIT: u64 = if cfg!(test) { 40 } else { 1 << 20 };

#[derive(Debug, Default)]
pub struct Snapshots {
    /// The value of [`Segments::replaceable_bytes`] at which to think again.
    next_check: u64,
    pub under_way: Option<Snapshot>,
}

#[derive(Debug)]
pub struct Snapshot {
    pub clock: Micros,
    pub first_segment: u64,
    unsent: VecDeque<(Vec<u8>, Unsent)>,
    /// Of those in memory.
    pub bytes: u64,
}

#[derive(Debug)]
enum Unsent {
    Held(Vec<u8>),
    Spilled(Blob),
}

impl Snapshots {
    /// Whether to take one now. `size` gives the bytes of the condensed stores.
    pub fn is_due(
        &mut self,
        segments: &Segments,
        clock: Micros,
        size: impl FnOnce() -> u64,
    ) -> bool {
        if self.under_way.is_some() || segments.replaceable_bytes <= self.next_check {
            return false;
        }
        let (replaced, looked_at) = segments.replaced_by(clock);
        self.next_check = segments.replaceable_bytes + LEAST_BYTES / 4 + 16 * looked_at as u64;
        replaced >= LEAST_BYTES + GAIN * size()
    }
}

impl Snapshot {
    pub fn new(clock: Micros, first_segment: u64) -> Self {
        Self { clock, first_segment, unsent: VecDeque::new(), bytes: 0 }
    }

    /// Takes some of its records. Those of a group that has spilled wait on disk.
    pub fn add(&mut self, records: Changes, shelf: Option<&Shelf>) {
        for (key, value) in records {
            let value = value.unwrap_or_default();
            self.bytes += if shelf.is_none() { value.len() as u64 } else { 0 };
            let unsent = match shelf {
                Some(shelf) => Unsent::Spilled(shelf.put(value)),
                None => Unsent::Held(value),
            };
            self.unsent.push_back((key, unsent));
        }
    }

    /// Adds one commit's share of its records. True when those were the last.
    pub fn send(&mut self, shelf: Option<&Shelf>, changes: &mut Changes) -> bool {
        let mut sent = 0;
        while let Some((key, unsent)) =
            self.unsent.pop_front_if(|(key, _)| sent < BYTES_A_COMMIT || !begins_segment(key))
        {
            let value = match unsent {
                Unsent::Held(value) => {
                    self.bytes -= value.len() as u64;
                    value
                }
                Unsent::Spilled(blob) => shelf.and_then(|it| it.take(blob)).unwrap_or_default(),
            };
            sent += value.len() as u64;
            changes.push((key, Some(value)));
        }
        self.unsent.is_empty()
    }
}
