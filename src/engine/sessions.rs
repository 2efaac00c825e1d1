//! Finds the session that a timer closes.
//!
//! Each event of a session sets a timer for the gap after it, and only that of the last closes
//! anything. Where a bound ended the session before, the stored events don't show it, so a close
//! raises the floor of the key's mark to the session's last event.

use std::ops::Range;

use smallvec::SmallVec;

use crate::event::Micros;

use super::row::Row;
use super::search::{Horizon, View};
use super::state::{Buffer, Pane};

pub struct Session {
    /// The time of its first event.
    pub first: Micros,
    pub last: Row,
}

/// A key's events that pass some variable's own conditions, and are in no closed session. A pane
/// lies within one session.
struct Open<'a>(SmallVec<[Part<'a>; 2]>);

/// Some of a buffer's panes and rows.
type Part<'a> = (&'a Buffer, &'a [Pane], Range<usize>);

impl<'a> Open<'a> {
    /// The time of the first event after `time`.
    fn after(&self, time: Micros) -> Option<Micros> {
        let times = self.0.iter().filter_map(|(buffer, panes, range)| {
            if let Some(pane) = panes.iter().find(|pane| pane.first().time > time) {
                return Some(pane.first().time);
            }
            let mut range = range.clone();
            buffer.skip(&mut range, |row| row.time <= time);
            Some(buffer.rows[range.next()?].time)
        });
        times.min()
    }

    /// The last event up to `time`, or the last of a pane that has begun by then.
    fn up_to(&self, time: Micros) -> Option<&'a Row> {
        let rows = self.0.iter().filter_map(|(buffer, panes, range)| {
            let mut range = range.clone();
            buffer.keep(&mut range, |row| row.time <= time);
            let begun = || Some(&panes.iter().rfind(|pane| pane.first().time <= time)?.last);
            range.next_back().map(|last| &buffer.rows[last]).or_else(begun)
        });
        rows.max_by(|a, b| a.order(b))
    }
}

/// The session that closes at `due`, if one does.
pub fn closing(
    view: &View,
    horizon: Horizon,
    due: Micros,
    gap: Micros,
    longest: Micros,
) -> Option<Session> {
    let last = due - gap;
    let buffers = view.pattern.session.iter().filter_map(|&feed| view.buffer(feed, None));
    let open = buffers.map(|buffer| {
        let mut range = 0..buffer.rows.len();
        let is_closed = |row: &Row| row.time < last - longest || !horizon.allows(row);
        buffer.skip(&mut range, is_closed);
        (buffer, &buffer.panes()[buffer.panes_between(is_closed, |_| false)], range)
    });
    let open = Open(open.collect());
    let mut first = open.after(Micros::MIN)?;
    let next = open.after(last).filter(|next| *next <= due);
    let goes_on = |first: Micros| next.is_some_and(|next| next <= first + longest);
    if goes_on(first) {
        return None;
    }
    let row = open.up_to(last).filter(|row| row.time == last)?;
    // A pattern that took over stored events has no mark yet, so they may span several sessions.
    let mut reached = first;
    while reached < last {
        let furthest = open.up_to(reached + gap)?.time;
        if furthest == reached {
            first = open.after(reached)?;
        }
        reached = furthest.max(first);
    }
    (!goes_on(first)).then(|| Session { first, last: row.clone() })
}
