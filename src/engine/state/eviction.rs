//! Chooses what a group's keyed state sends to the disk: whatever has gone unused for longest.

use std::rc::Rc;

use crate::event::Micros;
use crate::plan::Group;

use super::keyed::KeyedState;
use super::keys::KeyId;
use super::marks::{MARK_BYTES, Unwritten};
use super::spilled::Record;
use super::stores::BUFFER_BYTES;

/// From this size on, a buffer's older rows may leave while its key stays.
const LARGE_BYTES: u64 = if cfg!(test) { 400 } else { 256 << 10 };

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    /// Of a large buffer, by its number.
    OlderHalf(u32),
    /// The buffer of a hash join, by its number.
    Indexed(u32),
    Key(KeyId),
}

/// What is about to leave memory.
pub struct Eviction {
    parts: Vec<Part>,
    /// By key.
    leaves: Vec<bool>,
}

impl Eviction {
    pub fn takes(&self, key: KeyId) -> bool {
        self.leaves[key as usize]
    }
}

impl KeyedState {
    /// Chooses about `bytes` to leave. The keys that are `in_use` stay.
    pub fn choose_eviction(
        &self,
        group: &Group,
        bytes: u64,
        in_use: impl Iterator<Item = KeyId>,
    ) -> Eviction {
        let used = |key: KeyId| self.keys.used(key).unwrap_or(Micros::MIN);
        let mut keys: Vec<_> = (0..self.keys.bound()).map(|key| (used(key as KeyId), 0)).collect();
        let mut candidates = Vec::new();
        for (number, address, buffer) in self.stores.buffers() {
            let (newest, held) = (buffer.newest().unwrap_or(Micros::MIN), buffer.rows.held());
            let mut bytes = buffer.bytes() + BUFFER_BYTES;
            if bytes - buffer.pane_bytes() >= LARGE_BYTES && held.len() > 1 {
                bytes /= 2;
                candidates.push((held[held.len() / 2 - 1].time, Part::OlderHalf(number), bytes));
            }
            if group.stores[address.store as usize].is_indexed {
                candidates.push((newest, Part::Indexed(number), bytes));
            } else {
                let key = &mut keys[address.key as usize];
                *key = (key.0.max(newest), key.1 + bytes);
            }
        }
        self.marks
            .iter()
            .for_each(|((_, key), mark)| keys[key as usize].1 += MARK_BYTES + mark.row_bytes());
        in_use.for_each(|key| keys[key as usize].1 = 0);
        // The next checkpoint looks for a changed mark in memory.
        if let Unwritten::Only(changed) = self.marks.unwritten() {
            changed.iter().for_each(|(_, key)| keys[*key as usize].1 = 0);
        }
        let keys = (0..).zip(keys).filter(|(_, (_, bytes))| *bytes > 0);
        candidates.extend(keys.map(|(key, (used, bytes))| (used, Part::Key(key), bytes)));
        candidates.sort_unstable();

        let mut eviction = Eviction { parts: Vec::new(), leaves: vec![false; self.keys.bound()] };
        let mut chosen = 0;
        for (_, part, freed) in candidates {
            if chosen >= bytes {
                break;
            }
            chosen += freed;
            eviction.parts.push(part);
            if let Part::Key(key) = part {
                eviction.leaves[key as usize] = true;
            }
        }
        eviction.parts.sort_unstable();
        eviction
    }

    /// The timers of the keys that leave must have left.
    pub fn evict(&mut self, group: &Group, eviction: &Eviction) {
        let Self { keys, stores, marks, spilled: Some(spilled) } = self else { return };
        let (shelf, mut has_moved) = (Rc::clone(&spilled.shelf), vec![false; stores.bound()]);
        let own = stores.buffers().filter(|(_, address, _)| {
            eviction.takes(address.key) && !group.stores[address.store as usize].is_indexed
        });
        let mut buffers: Vec<_> = own.map(|(number, address, _)| (address.key, number)).collect();
        let mut own_marks = marks.evict(|key| eviction.takes(key));
        buffers.sort_unstable();
        own_marks.sort_unstable_by_key(|((member, key), _)| (*key, *member));
        let (mut buffers, mut own_marks) =
            (buffers.into_iter().peekable(), own_marks.into_iter().peekable());

        for &part in &eviction.parts {
            let (key, index, numbers) = match part {
                Part::OlderHalf(number) => {
                    stores.page_out(number, &shelf);
                    has_moved[number as usize] = true;
                    continue;
                }
                Part::Indexed(number) => {
                    let address = stores.address(number);
                    (address.key, Some(keys.get(address.index).clone()), vec![number])
                }
                Part::Key(key) => {
                    keys.set_used(key, None);
                    let own = std::iter::from_fn(|| buffers.next_if(|next| next.0 == key));
                    (key, None, own.map(|(_, number)| number).collect())
                }
            };
            let (value, mut expires) = (keys.get(key).clone(), Micros::MIN);
            let mut record = Record { key: value, index, buffers: Vec::new(), marks: Vec::new() };
            for number in numbers {
                let (store, buffer) = (stores.address(number).store, stores.evict(number, keys));
                let newest = buffer.newest().unwrap_or(Micros::MIN);
                expires = expires.max(newest.saturating_add(stores.retention(store)));
                has_moved[number as usize] = true;
                record.buffers.push((store, buffer));
            }
            while let Some(((member, _), mark)) = own_marks.next_if(|it| part == Part::Key(it.0.1))
            {
                expires = expires.max(mark.expires);
                record.marks.push((member, mark));
                keys.drop_hold(key);
            }
            spilled.put(record, expires);
        }
        stores.unqueue(|number| has_moved[number as usize]);
    }
}
