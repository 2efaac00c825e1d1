//! Finds the event to blame when a wrong date makes those after it late.

use std::ops::Range;

use crate::catalog::Stream;
use crate::event::{Event, Micros, SECOND};

/// Once this many events have followed a leap on time, it was only a pause in the partition.
const FOLLOWERS: usize = 100;
const MOST_BLAMED: usize = 16;
/// The start of 2001. Clocks that were never set show 1970 or 2000, and a partition's first event is
/// not to blame for those.
const UNSET_CLOCKS: Micros = 978_307_200 * SECOND;

/// An event that is more than `max_future` ahead of all before it in its partition.
#[derive(Clone, Debug)]
pub struct Leap {
    pub place: String,
    pub time: Micros,
    /// The times that it made late.
    overtaken: Range<Micros>,
}

/// The leaps of one partition.
#[derive(Default)]
pub struct Leaps {
    /// The latest that made an event late, in order.
    blamed: Vec<Leap>,
    /// The latest others, in order, each with how many events were on time before it.
    suspects: Vec<(usize, Leap)>,
    on_time: usize,
}

impl Leaps {
    /// Takes events that were all on time. `greatest` is the greatest time before them.
    pub fn pass(
        &mut self,
        events: &[Event],
        mut greatest: Micros,
        stream: &Stream,
        place: &dyn Fn(&Event) -> String,
    ) -> Micros {
        let (older, recent) = events.split_at(events.len().saturating_sub(FOLLOWERS));
        greatest = older.iter().fold(greatest, |most, event| most.max(event.time));
        self.on_time += older.len();
        for event in recent {
            if event.time.saturating_sub(greatest) > stream.max_future {
                let from = if greatest == Micros::MIN { UNSET_CLOCKS } else { greatest };
                let overtaken =
                    from.saturating_sub(stream.lateness)..event.time - stream.max_future;
                let leap = Leap { place: place(event), time: event.time, overtaken };
                self.suspects.push((self.on_time, leap));
            }
            (greatest, self.on_time) = (greatest.max(event.time), self.on_time + 1);
        }
        self.suspects.retain(|(before, _)| self.on_time - before <= FOLLOWERS);
        greatest
    }

    /// As [`Leaps::pass`], for events among which there is no leap.
    pub fn skip(&mut self, count: usize) {
        self.on_time += count;
    }

    /// The leap without which a late event at `time` would have been on time.
    pub fn blame(&mut self, time: Micros) -> Option<&Leap> {
        let is_to_blame = |leap: &Leap| leap.overtaken.contains(&time);
        let suspect = |(before, leap): &(usize, Leap)| {
            self.on_time - before <= FOLLOWERS && is_to_blame(leap)
        };
        if let Some(at) = self.suspects.iter().position(suspect) {
            self.blamed.drain(..self.blamed.len().saturating_sub(MOST_BLAMED));
            self.blamed.push(self.suspects.remove(at).1);
        }
        self.blamed.iter().rfind(|leap| is_to_blame(leap))
    }
}
