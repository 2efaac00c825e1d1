//! Which patterns a stored event wakes.

use std::cell::LazyCell;

use crate::engine::context::Work;
use crate::engine::operators::Occasion;
use crate::engine::row::Row;
use crate::engine::state::{Address, Holder, KeyId, Stores, Waiting};
use crate::event::Micros;
use crate::plan::{Cause, Group, Wake};

use super::Processor;

impl Processor {
    /// Searches each pattern that the event could complete, and applies its resets. Returns the
    /// steps taken.
    #[inline(always)]
    pub fn wake(&mut self, group: &Group, waiting: &Waiting, work: &mut Work) -> u64 {
        let stores = self.state.stores();
        let steps = match waiting.hits[..] {
            [(store, _)] if stores.wakes(store).is_empty() => 0,
            [hit @ (store, key)] if stores.wakes(store).len() == 1 => {
                let only = &group.wakes[stores.wakes(store).start as usize];
                let passes = is_open(only, stores, &previous(stores, hit, &waiting.row));
                match passes {
                    true => self.wake_one(&[((only.member, key), only.cause)], &waiting.row, work),
                    false => 0,
                }
            }
            _ => self.wake_many(group, waiting, work),
        };
        steps + self.state.take_disk_steps()
    }

    #[inline(never)]
    fn wake_many(&mut self, group: &Group, waiting: &Waiting, work: &mut Work) -> u64 {
        let stores = self.state.stores();
        for &hit @ (store, key) in &waiting.hits {
            let previous = previous(stores, hit, &waiting.row);
            stores.each_armed(store, |number| {
                let wake = &group.wakes[number];
                if is_open(wake, stores, &previous) {
                    self.wakes.push(((wake.member, key), wake.cause));
                }
            });
        }
        if self.wakes.is_empty() {
            return 0;
        }
        let mut wakes = std::mem::take(&mut self.wakes);
        wakes.sort_unstable();
        let each = wakes.chunk_by(|a, b| a.0 == b.0);
        let steps = each.map(|causes| self.wake_one(causes, &waiting.row, work)).sum();
        wakes.clear();
        self.wakes = wakes;
        steps
    }

    /// Wakes one pattern for one key. The causes are sorted.
    #[inline(always)]
    fn wake_one(&mut self, causes: &[(Holder, Cause)], row: &Row, work: &mut Work) -> u64 {
        let (holder, last) = causes[causes.len() - 1];
        let steps = match &causes[..causes.len() - usize::from(last == Cause::Resets)] {
            [] => 0,
            ends => {
                self.operators.report(&mut self.state, holder, Occasion::Event(row, ends), work)
            }
        };
        if last == Cause::Resets {
            self.operators.reset(&mut self.state, holder, row);
        }
        steps
    }
}

/// The time of the key's event before `row` in the store that it has just entered, if that is earlier.
#[inline(always)]
fn previous<'a>(
    stores: &'a Stores,
    (store, key): (u32, KeyId),
    row: &'a Row,
) -> LazyCell<Option<Micros>, impl FnOnce() -> Option<Micros> + 'a> {
    LazyCell::new(move || {
        let rows = &stores.get(Address { store, key, index: key })?.rows;
        rows.previous().filter(|time| *time < row.time)
    })
}

/// Whether the wake's guard lets it through.
#[inline(always)]
fn is_open(
    wake: &Wake,
    stores: &Stores,
    previous: &LazyCell<Option<Micros>, impl FnOnce() -> Option<Micros>>,
) -> bool {
    wake.guard.is_none_or(|guard| {
        stores.is_occupied(guard)
            && !(wake.fenced && previous.is_some_and(|time| stores.newest(guard) < time))
    })
}
