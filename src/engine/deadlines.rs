//! The deadlines of `FOR e UP TO bound`, each with the time of the last event that it follows.
//!
//! They are worked out when that event is stored, and so again after a restore. With them a timer
//! searches from a few events, and not from all within the bound.

use std::collections::BTreeSet;

use crate::event::Micros;
use crate::plan::{Due, Group};

use super::context::Work;
use super::operators::Operators;
use super::output::Usage;
use super::search::Exceeded;
use super::state::{Holder, KeyedState, Timers, Waiting};

/// An entry with its share of the tree, and its timer.
const DEADLINE_BYTES: u64 = 64;

#[derive(Debug, Default)]
pub struct Deadlines(BTreeSet<(Micros, Holder, Micros)>);

/// What [`Deadlines::set`] works on.
pub struct Stored<'a> {
    pub group: &'a Group,
    pub operators: &'a Operators,
    pub state: &'a mut KeyedState,
    /// Deadlines below this have passed.
    pub clock: Micros,
}

impl Deadlines {
    /// Sets a timer for each deadline of the matches in which an event, just stored, is the last.
    #[inline(never)]
    pub fn set(&mut self, event: &Waiting, stored: Stored, timers: &mut Timers, work: &mut Work) {
        let (Stored { group, operators, state, clock }, time) = (stored, event.row.time);
        for &(store, key) in &event.hits {
            for alarm in &group.stores[store as usize].alarms {
                let Due::Computed { branch, variable } = alarm.due else { continue };
                let (holder, end) = ((alarm.member, key), (variable.into(), &event.row));
                let waits = loop {
                    let waits = operators.waits(state, holder, branch.into(), end, work);
                    if !state.recall_missed(time) {
                        break waits;
                    }
                };
                match waits {
                    Ok(waits) => {
                        let retention = group.members[alarm.member as usize].plan.retention;
                        for found in waits.rows.into_inner() {
                            state.update_mark(holder, time.saturating_add(retention), |mark| {
                                mark.rows.get_or_insert_default().keep(
                                    found,
                                    time,
                                    time.saturating_sub(retention),
                                );
                            });
                        }
                        for due in waits.lengths.into_iter().map(|wait| time.saturating_add(wait)) {
                            if due >= clock && self.0.insert((due, holder, time)) {
                                timers.set(due, holder);
                            }
                        }
                    }
                    Err(Exceeded(limit)) if time >= clock => {
                        operators.cut(state, holder, time, limit, work)
                    }
                    Err(_) => {}
                }
            }
        }
    }

    /// The times of the last events whose deadline this timer is.
    #[inline]
    pub fn take(&mut self, due: Micros, holder: Holder) -> Vec<Micros> {
        if self.0.is_empty() {
            return Vec::new();
        }
        // These had fired before a restore, within the time of its cursor.
        while self.0.first().is_some_and(|first| first.0 < due) {
            self.0.pop_first();
        }
        self.remove(due, holder)
    }

    /// For a timer that leaves memory.
    pub fn remove(&mut self, due: Micros, holder: Holder) -> Vec<Micros> {
        let own = (due, holder, Micros::MIN)..=(due, holder, Micros::MAX);
        self.0.extract_if(own, |_| true).map(|(.., last)| last).collect()
    }

    /// For a timer that comes back.
    pub fn put_back(&mut self, due: Micros, holder: Holder, lasts: Vec<Micros>) {
        self.0.extend(lasts.into_iter().map(|last| (due, holder, last)));
    }

    pub fn usage(&self) -> Usage {
        Usage { bytes: self.0.len() as u64 * DEADLINE_BYTES, ..Usage::default() }
    }
}
