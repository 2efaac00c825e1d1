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
use super::pane::Pane;
use super::spilled::Spilled;
use super::stores::Stores;

/// A key has a number exactly as long as something *holds* it: a buffer, a mark or a waiting event.
/// Every change goes through this type, which keeps the holds of buffers and marks. Whoever
/// acquires a key for a waiting event drops that hold when the event has been processed.
///
/// A key that has just been acquired may have state on disk. It is *touched* before that is read.
#[derive(Debug)]
pub struct KeyedState {
    pub(super) keys: Keys,
    pub(super) stores: Stores,
    pub(super) marks: Marks,
    /// None until something is spilled.
    pub(super) spilled: Option<Box<Spilled>>,
}

impl KeyedState {
    pub fn new(group: &Group) -> Self {
        Self {
            keys: Keys::default(),
            stores: Stores::new(group),
            marks: Marks::default(),
            spilled: None,
        }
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
    #[inline(always)]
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
    #[inline(always)]
    pub fn push(&mut self, address: Address, row: &Row) -> &Buffer {
        self.stores.push(address, row, &mut self.keys)
    }

    pub fn drop_first(&mut self, address: Address, rows: usize) {
        self.stores.drop_first_at(address, rows, &mut self.keys);
    }

    /// Drops a buffer's first rows, and changes its panes.
    pub fn condense(&mut self, address: Address, rows: usize, change: impl FnOnce(&mut Vec<Pane>)) {
        self.stores.condense(address, rows, change, &mut self.keys);
    }

    /// Drops what a buffer has of the times below `time`.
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
        self.touch_once(holder.1, Micros::MIN);
        self.update_mark(holder, expires, change);
        self.drop_hold(holder.1);
        holder
    }

    /// A copy of each mark of one member, with its key.
    pub fn marks_of(&self, member: u32) -> Vec<(Value, Mark)> {
        let mut own = Vec::new();
        self.each_mark(&mut |holder, key, mark| {
            own.extend((holder == member).then(|| (key.clone(), mark.clone())));
        });
        own
    }

    /// The marks that the changelog lacks, each by its member and key. None if that is all of them.
    pub fn unwritten_marks(&self) -> Option<Vec<(u32, Value)>> {
        let Unwritten::Only(changed) = self.marks.unwritten() else { return None };
        let live = changed.iter().filter(|holder| self.marks.get(**holder).is_some());
        Some(live.map(|(member, key)| (*member, self.keys.get(*key).clone())).collect())
    }

    /// From now on, changes of marks are noted. These count as changed already.
    pub fn track_marks(&mut self, changed: impl Iterator<Item = (u32, Value)>) {
        self.marks.replace_unwritten(Unwritten::Only(AHashSet::new()));
        changed.for_each(|(member, key)| _ = self.change_mark(member, &key, Micros::MIN, |_| {}));
    }

    /// Goes through the marks that the changelog lacks, each after its member and key. They then count
    /// as written.
    pub fn take_unwritten_marks(&mut self, visit: &mut dyn FnMut(u32, &Value, &Mark)) {
        let none = Unwritten::Only(AHashSet::new());
        let Unwritten::Only(changed) = self.marks.replace_unwritten(none) else {
            return self.each_mark(visit);
        };
        let mut holders = Vec::from_iter(changed);
        holders.sort_unstable();
        for holder @ (member, key) in holders {
            self.marks.get(holder).into_iter().for_each(|it| visit(member, self.keys.get(key), it));
        }
    }

    /// Drops the rows and marks that nothing at or after `now` needs.
    #[inline]
    pub fn expire(&mut self, now: Micros) {
        self.stores.expire(now, &mut self.keys);
        self.marks.expire(now, &mut self.keys);
    }

    pub fn next_expiry(&self) -> Option<Micros> {
        let spilled = self.spilled.as_ref().and_then(|spilled| spilled.next_scan());
        [self.stores.next_expiry(), self.marks.next_expiry(), spilled].into_iter().flatten().min()
    }

    pub fn usage(&self) -> Usage {
        let entries = self.stores.usage().entries + self.marks.usage(None).entries;
        let disk = self.shelf().map_or(0, |shelf| shelf.charged());
        Usage { entries, bytes: self.held_bytes(), disk, waiting: 0 }
    }

    /// Its memory.
    pub fn held_bytes(&self) -> u64 {
        let cached = self.shelf().map_or(0, |shelf| shelf.cached.get());
        self.stores.usage().bytes + self.marks.bytes() + self.keys.bytes() + cached
    }

    pub fn marks_usage(&self, member: usize) -> Usage {
        self.marks.usage(Some(member as u32))
    }

    /// The usage of one member's marks and of all the stores that it reads, shared or not.
    pub fn usage_of(&self, group: &Group, member: usize) -> Usage {
        let mut stores = group.members[member].stores.to_vec();
        stores.sort_unstable();
        stores.dedup();
        let stored = stores.into_iter().map(|store| self.stores.usage_of(store));
        stored.chain([self.marks_usage(member)]).sum()
    }
}
