//! What is counted for each store, beside all that an event needs of the store's plan.

use std::ops::Range;

use ahash::AHashMap;

use crate::event::Micros;
use crate::plan::{Group, Stage};

/// It fills one cache line, which among many stores is the only one that most events touch.
#[derive(Clone, Debug)]
#[repr(align(64))]
pub struct Ledger {
    /// In memory and on disk.
    pub entries: u64,
    pub bytes: u64,
    pub fed: u64,
    pub newest: Micros,
    pub retention: Micros,
    /// Stores of one retention share a queue.
    pub queue: u32,
    /// Its part of the group's wakes.
    pub wakes: Range<u32>,
    /// The wake that it is the guard of, if there is just one.
    pub guarded: Option<u32>,
    pub entry: Entry,
    pub has_alarms: bool,
    /// A condensed store's rows mostly leave before they expire, so its buffers are watched instead.
    pub is_condensed: bool,
}

const _: () = assert!(size_of::<Ledger>() == 64);

/// What becomes of an event that passed a store's filter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    Counted,
    Kept,
    /// That is up to a gate, an index or the store's condensing.
    OnTerms,
}

impl Ledger {
    /// One for each of the group's stores.
    pub fn all(group: &Group) -> Vec<Self> {
        let mut queues = AHashMap::new();
        let ledgers = group.stores.iter().map(|store| {
            let (retention, next) = (store.retention.unwrap_or(0), queues.len() as u32);
            let is_condensed = store.condensing.is_some();
            Self {
                entries: 0,
                bytes: 0,
                fed: 0,
                newest: 0,
                retention,
                queue: *queues.entry(retention).or_insert(next),
                wakes: 0..0,
                guarded: None,
                entry: match store.retention {
                    _ if store.stage != Stage::Plain || is_condensed => Entry::OnTerms,
                    Some(_) => Entry::Kept,
                    None => Entry::Counted,
                },
                has_alarms: !store.alarms.is_empty(),
                is_condensed,
            }
        });
        let (mut ledgers, mut guarded) = (Vec::from_iter(ledgers), vec![0_u32; group.stores.len()]);
        for (number, wake) in (0..).zip(&group.wakes) {
            let own = &mut ledgers[wake.store as usize].wakes;
            *own = number - own.len() as u32..number + 1;
            if let Some(guard) = wake.guard.map(|guard| guard as usize) {
                guarded[guard] += 1;
                ledgers[guard].guarded = (guarded[guard] == 1).then_some(number);
            }
        }
        ledgers
    }
}
