//! Sums up a stream's late events, by their causes.

use std::collections::BTreeMap;

use crate::cli::files::counted;
use crate::engine::ABSURD_LATENESS;
use crate::event::{Micros, Rfc3339, Spelled};
use crate::offline::Leap;

/// Of the leaps, those that are furthest ahead are told.
const MOST_LEAPS_TOLD: usize = 3;

#[derive(Default)]
pub struct Lateness {
    /// The events that a `lateness` could save, and the one that would save them all.
    savable: (usize, Micros),
    /// By the time and place of each leap, the events that it made late.
    overtaken: BTreeMap<(Micros, String), usize>,
    /// The other events, and the time and place of the first.
    stale: (usize, Micros, String),
}

impl Lateness {
    pub fn add(
        &mut self,
        time: Micros,
        behind: Micros,
        leap: Option<&Leap>,
        place: &dyn Fn() -> String,
    ) {
        if let Some(leap) = leap {
            *self.overtaken.entry((leap.time, leap.place.clone())).or_default() += 1;
            if self.overtaken.len() > MOST_LEAPS_TOLD {
                self.overtaken.pop_first();
            }
        }
        if behind < ABSURD_LATENESS {
            self.savable = (self.savable.0 + 1, self.savable.1.max(behind));
        } else if leap.is_none() {
            if self.stale.0 == 0 {
                self.stale = (0, time, place());
            }
            self.stale.0 += 1;
        }
    }

    /// The events whose dates look wrong.
    pub fn wrong_dates(&self) -> impl Iterator<Item = String> {
        let leaps = self.overtaken.iter().rev().map(|((time, place), count)| {
            format!(
                "{place}: the event at {} is far ahead of those after it, and made {} late; mend or \
                 remove it, or pass --sort. The service sets aside an event that is more than \
                 `max_future` ahead of its clock",
                Rfc3339(*time),
                counted(*count, "event")
            )
        });
        let (count, time, place) = &self.stale;
        leaps.chain((*count > 0).then(|| {
            format!(
                "{place}: the event at {} is the first of {} that came over {} late; mend the dates, \
                 or pass --sort",
                Rfc3339(*time),
                counted(*count, "event"),
                Spelled(ABSURD_LATENESS)
            )
        }))
    }

    pub fn advice(&self) -> Option<String> {
        let (count, most) = self.savable;
        (count > 0).then(|| {
            format!(
                "{} came too far out of order; set `lateness: {}` or pass --sort to keep all",
                counted(count, "event"),
                Spelled(most)
            )
        })
    }
}
