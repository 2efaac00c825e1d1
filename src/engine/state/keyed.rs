//! All that a group keeps by key: its stored events and its marks.

use ahash::AHashSet;

use crate::engine::output::Usage;
use crate::engine::row::Row;
use crate::event::{Micros, Value};
use crate::plan::Group;

use super::buffer::Buffer;
use super::directory::Address;
use super::keys::{KeyId, Keys};
use super::marks::{Holder, Mark, Marks, Unwritten};
use super::stores::Stores;

/// A key has a number exactly as long as something *holds* it: a buffer, a mark or a waiting event.
/// Every change goes through this type, which keeps the holds of buffers and marks. Whoever
/// acquires a key for a waiting event drops that hold when the event has been processed.
#[derive(Debug)]
pub struct KeyedState {
    keys: Keys,
    stores: Stores,
    marks: Marks,
}

impl KeyedState {
    pub fn new(group: &Group) -> Self {
        Self { keys: Keys::default(), stores: Stores::new(group), marks: Marks::default() }
    }

    #[inline]
    pub fn keys(&self) -> &Keys {
        &self.keys
    }

    #[inline]
    pub fn stores(&self) -> &Stores {
        &self.stores
    }

    /// The key's number, with one more hold on it.
    #[inline]
    pub fn acquire(&mut self, key: &Value) -> KeyId {
        self.keys.acquire(key)
    }

    #[inline]
    pub fn hold(&mut self, key: KeyId) {
        self.keys.hold(key);
    }

    #[inline]
    pub fn drop_hold(&mut self, key: KeyId) {
        self.keys.drop_hold(key);
    }

    /// Counts an event that entered a store's feed, whether or not the store keeps it.
    #[inline]
    pub fn count_fed(&mut self, store: u32) {
        self.stores.count_fed(store);
    }

    /// Appends a row to its buffer. Rows must come in processing order.
    #[inline]
    pub fn push(&mut self, address: Address, row: Row) -> &Buffer {
        self.stores.push(address, row, &mut self.keys)
    }

    /// Drops a buffer's rows with times below `time`.
    pub fn trim(&mut self, address: Address, time: Micros) {
        self.stores.trim(address, time, &mut self.keys);
    }

    #[inline]
    pub fn mark(&self, holder: Holder) -> Option<&Mark> {
        self.marks.get(holder)
    }

    /// Changes a mark, and keeps it at least until `expires`.
    #[inline]
    pub fn update_mark(&mut self, holder: Holder, expires: Micros, change: impl FnOnce(&mut Mark)) {
        self.marks.update(holder, expires, &mut self.keys, change);
    }

    /// Replaces a member's mark for a key.
    pub fn put_mark(&mut self, member: u32, key: &Value, mark: Mark) -> Holder {
        self.change_mark(member, key, mark.expires, |known| *known = mark)
    }

    /// As [`Self::update_mark`], for a key that may have no number yet.
    pub fn change_mark(
        &mut self,
        member: u32,
        key: &Value,
        expires: Micros,
        change: impl FnOnce(&mut Mark),
    ) -> Holder {
        let holder = (member, self.acquire(key));
        self.update_mark(holder, expires, change);
        self.drop_hold(holder.1);
        holder
    }

    /// A copy of each mark of one member, with its key.
    pub fn marks_of(&self, member: u32) -> Vec<(Value, Mark)> {
        let mut own: Vec<_> = self.marks.iter().filter(|((own, _), _)| *own == member).collect();
        own.sort_unstable_by_key(|(holder, _)| *holder);
        own.into_iter().map(|((_, key), mark)| (self.keys.get(key).clone(), mark.clone())).collect()
    }

    /// Copies the marks of each member of `old` to its heir, if it has one. Returns the copies that
    /// the old group's changelog records lack.
    pub fn inherit_marks(&mut self, old: &Self, heirs: &[Option<u32>]) -> Unwritten {
        let mut copies = AHashSet::new();
        for (holder @ (member, key), mark) in old.marks.iter() {
            let Some(heir) = heirs[member as usize] else { continue };
            let copy = self.put_mark(heir, old.keys.get(key), mark.clone());
            if matches!(old.marks.unwritten(), Unwritten::Only(some) if some.contains(&holder)) {
                copies.insert(copy);
            }
        }
        match old.marks.unwritten() {
            Unwritten::All => Unwritten::All,
            Unwritten::Only(_) => Unwritten::Only(copies),
        }
    }

    pub fn set_unwritten_marks(&mut self, unwritten: Unwritten) {
        self.marks.replace_unwritten(unwritten);
    }

    /// The marks that the changelog lacks, each with its member and key. They then count as written.
    pub fn take_unwritten_marks(&mut self) -> impl Iterator<Item = (u32, &Value, &Mark)> {
        let mut holders: Vec<Holder> =
            match self.marks.replace_unwritten(Unwritten::Only(AHashSet::new())) {
                Unwritten::Only(changed) => changed.into_iter().collect(),
                Unwritten::All => self.marks.iter().map(|(holder, _)| holder).collect(),
            };
        holders.sort_unstable();
        let Self { keys, marks, .. } = &*self;
        holders.into_iter().filter_map(|holder @ (member, key)| {
            marks.get(holder).map(|mark| (member, keys.get(key), mark))
        })
    }

    /// Drops the rows and marks that nothing at or after `now` needs.
    #[inline]
    pub fn expire(&mut self, now: Micros) {
        self.stores.expire(now, &mut self.keys);
        self.marks.expire(now, &mut self.keys);
    }

    pub fn next_expiry(&self) -> Option<Micros> {
        [self.stores.next_expiry(), self.marks.next_expiry()].into_iter().flatten().min()
    }

    pub fn usage(&self) -> Usage {
        [self.stores.usage(), self.marks.usage(None)].into_iter().sum()
    }

    /// The usage of one member's marks and of all the stores that it reads, shared or not.
    pub fn usage_of(&self, group: &Group, member: usize) -> Usage {
        let mut stores = group.members[member].stores.to_vec();
        stores.sort_unstable();
        stores.dedup();
        let stored = stores.into_iter().map(|store| self.stores.usage_of(store));
        stored.chain([self.marks.usage(Some(member as u32))]).sum()
    }
}
