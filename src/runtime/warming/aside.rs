//! Keeps the changelog records of a task's two engines apart during a rehearsal.
//!
//! A group that warms up is in both. The rehearsal's copy writes the group's real records from the
//! start, so taking it over writes nothing again. The deployment's copy is a *stand-in* until then.
//! Its records, and those of the rehearsal's other groups, go *aside*: under `h` and the handover.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::engine::group_of_key;
use crate::runtime::task::checkpoint::{Change, Live};
use crate::runtime::versions::handover::HandoverId;

const ASIDE: u8 = b'h';

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Aside {
    /// The ids of the groups that have stand-ins.
    pub stand_ins: BTreeSet<u64>,
    /// The keys that are live aside.
    #[serde(skip)]
    keys: BTreeSet<Vec<u8>>,
    /// The real keys of the groups that have stand-ins.
    #[serde(skip)]
    rehearsed: BTreeSet<Vec<u8>>,
}

fn prefix(id: HandoverId) -> Vec<u8> {
    [&[ASIDE][..], &id.version.to_be_bytes(), &id.number.to_be_bytes()].concat()
}

impl Aside {
    fn stands_in(&self, key: &[u8]) -> bool {
        group_of_key(key).is_some_and(|group| self.stand_ins.contains(&group))
    }

    /// Takes a change of the deployment's engine.
    pub fn of_live(&mut self, id: HandoverId, change: &mut Change) {
        if self.stands_in(&change.0) {
            self.put_aside(id, change);
        }
    }

    /// Takes a change of the rehearsal's engine.
    pub fn of_rehearsal(&mut self, id: HandoverId, change: &mut Change) {
        match self.stands_in(&change.0) {
            true => note(&mut self.rehearsed, change),
            false => self.put_aside(id, change),
        }
    }

    fn put_aside(&mut self, id: HandoverId, change: &mut Change) {
        change.0.splice(..0, prefix(id));
        note(&mut self.keys, change);
    }

    /// The two engines have exchanged their copies of the group.
    pub fn taken_over(&mut self, group: u64) {
        self.stand_ins.remove(&group);
        self.rehearsed.retain(|key| group_of_key(key) != Some(group));
    }

    /// Leaves the deployment's records in `live`, and returns the rehearsal's.
    pub fn sort(&mut self, id: HandoverId, live: &mut Live) -> Live {
        let mut rehearsal = live.extract(|key| self.stands_in(key));
        self.rehearsed = rehearsal.keys().collect();
        let prefix = prefix(id);
        let mut aside = live.extract(|key| key.starts_with(&prefix));
        self.keys.extend(aside.keys());
        live.append(aside.extract(|key| self.stands_in(&key[prefix.len()..])), prefix.len());
        rehearsal.append(aside, prefix.len());
        rehearsal
    }

    /// Tombstones all that the rehearsal has left.
    pub fn clear(&mut self, changes: &mut Vec<Change>) {
        let Self { keys, rehearsed, .. } = std::mem::take(self);
        changes.extend(keys.into_iter().chain(rehearsed).map(|key| (key, None)));
    }
}

fn note(keys: &mut BTreeSet<Vec<u8>>, (key, value): &Change) {
    match value {
        Some(_) => keys.insert(key.clone()),
        None => keys.remove(key),
    };
}
