//! Brings keys back from the disk when they are needed, and goes through all keys wherever they are.

use std::rc::Rc;
use std::sync::Arc;

use crate::engine::spill::{Budget, Shelf};
use crate::event::{Micros, Value};
use crate::plan::Group;

use super::buffer::Buffer;
use super::directory::Address;
use super::keyed::KeyedState;
use super::keys::KeyId;
use super::marks::Mark;
use super::spilled::Spilled;

impl KeyedState {
    /// Gives it a shelf, unless it has one.
    pub fn prepare_to_spill(&mut self, budget: &Arc<Budget>) {
        self.spilled.get_or_insert_with(|| Box::new(Spilled::new(Shelf::new(budget.clone()))));
        self.keys.track_use();
    }

    #[inline]
    pub fn shelf(&self) -> Option<&Rc<Shelf>> {
        self.spilled.as_ref().map(|spilled| &spilled.shelf)
    }

    /// The work of reading from the disk since the last call.
    #[inline]
    pub fn take_disk_steps(&self) -> u64 {
        self.shelf().map_or(0, |shelf| shelf.take_steps())
    }

    /// Notes that a key is in use at `now`, and makes sure that its state is in memory.
    #[inline]
    pub fn touch(&mut self, key: KeyId, now: Micros) {
        if self.spilled.is_some() {
            self.touch_once(key, now);
            self.keys.set_used(key, Some(now));
        }
    }

    /// As [`KeyedState::touch`], for a use that says nothing of the next.
    #[inline(never)]
    pub fn touch_once(&mut self, key: KeyId, now: Micros) {
        let Some(spilled) = self.spilled.as_ref().filter(|_| self.keys.used(key).is_none()) else {
            return;
        };
        let name = (spilled.keys > 0).then(|| spilled.shelf.name(self.keys.get(key), None));
        self.keys.set_used(key, Some(Micros::MIN));
        name.into_iter().for_each(|name| self.recall(name, now));
    }

    /// Acquires the index values of a hash join's buffer, which is then in memory if it exists.
    #[inline]
    pub fn acquire_index(&mut self, store: u32, key: KeyId, values: &Value, now: Micros) -> KeyId {
        let index = self.acquire(values);
        if let Some(spilled) = self.spilled.as_ref().filter(|spilled| spilled.indexed > 0)
            && self.stores.get(Address { store, key, index }).is_none()
        {
            self.recall(spilled.shelf.name(self.keys.get(key), Some((store, values))), now);
        }
        index
    }

    /// A hash join's buffer. One that may be on disk is *missed*: the search goes on without it, and
    /// is made again once [`KeyedState::recall_missed`] has looked for it.
    #[inline]
    pub fn indexed(&self, store: u32, key: KeyId, values: &Value) -> Option<&Buffer> {
        let index = self.keys.find(values);
        let found = index.and_then(|index| self.stores.get(Address { store, key, index }));
        if let Some(spilled) = self.spilled.as_ref().filter(|it| found.is_none() && it.indexed > 0)
        {
            let name = spilled.shelf.name(self.keys.get(key), Some((store, values)));
            if !spilled.sought.contains(&name) {
                spilled.missed.borrow_mut().insert(name);
            }
        }
        found
    }

    #[inline]
    pub fn has_missed(&self) -> bool {
        self.spilled.as_ref().is_some_and(|spilled| !spilled.missed.borrow().is_empty())
    }

    /// Looks for the buffers that a search has missed. False if there were none, so its result stands.
    #[inline]
    pub fn recall_missed(&mut self, now: Micros) -> bool {
        let Some(spilled) = &mut self.spilled else { return false };
        let missed = spilled.missed.take();
        if missed.is_empty() {
            spilled.sought.clear();
            return false;
        }
        spilled.sought.extend(&missed);
        missed.into_iter().for_each(|name| self.recall(name, now));
        true
    }

    #[inline(never)]
    fn recall(&mut self, name: u128, now: Micros) {
        let Some(record) = self.spilled.as_mut().and_then(|it| it.take(name)) else { return };
        let key = self.acquire(&record.key);
        let index = self.acquire(record.index.as_ref().unwrap_or(&record.key));
        for (store, buffer) in record.buffers {
            self.stores.recall(Address { store, key, index }, buffer, now, &mut self.keys);
        }
        for (member, mark) in record.marks {
            self.marks.recall((member, key), mark, &mut self.keys);
        }
        [key, index].into_iter().for_each(|held| self.drop_hold(held));
    }

    /// Drops the pages that searches have read. Returns the memory that this frees.
    pub fn forget_cached(&mut self) -> u64 {
        let cached = self.shelf().map_or(0, |shelf| shelf.cached.get());
        if cached > 0 {
            self.stores.forget_cached();
        }
        cached
    }

    /// Drops some of what has expired on disk.
    #[inline]
    pub fn expire_spilled(&mut self, now: Micros) {
        let Self { stores, marks, spilled: Some(spilled), .. } = self else { return };
        spilled.expire(now, |record| {
            record.buffers.into_iter().for_each(|(store, it)| stores.forget_spilled(store, it));
            record.marks.iter().for_each(|(member, _)| marks.forget_spilled(*member));
        });
        if spilled.shelf.bytes() == 0 {
            spilled.shelf.flush();
        }
    }

    /// Goes through the buffers, each after its store and key. Those of hash joins, which repeat the
    /// events of others, are left out.
    pub fn each_buffer(&self, group: &Group, visit: &mut dyn FnMut(u32, &Value, &Buffer)) {
        for (_, Address { store, key, .. }, buffer) in self.stores.buffers() {
            if !group.stores[store as usize].is_indexed {
                visit(store, self.keys.get(key), buffer);
            }
        }
        self.spilled.iter().for_each(|spilled| {
            spilled.for_each(|it| {
                it.buffers.iter().for_each(|(store, own)| visit(*store, &it.key, own))
            })
        });
    }

    /// Goes through the marks, each after its member and key.
    pub fn each_mark(&self, visit: &mut dyn FnMut(u32, &Value, &Mark)) {
        let mut held: Vec<_> = self.marks.iter().collect();
        held.sort_unstable_by_key(|(holder, _)| *holder);
        held.into_iter().for_each(|((member, key), mark)| visit(member, self.keys.get(key), mark));
        self.spilled.iter().filter(|_| self.marks.has_spilled()).for_each(|spilled| {
            spilled.for_each(|it| {
                it.marks.iter().for_each(|(member, own)| visit(*member, &it.key, own))
            })
        });
    }
}
