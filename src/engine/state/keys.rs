//! Numbers the keys in use, so that an event's key is hashed once and never copied.

use ahash::RandomState;
use hashbrown::HashTable;

use crate::event::{Value, canonical};

pub type KeyId = u32;

#[derive(Debug, Default)]
pub struct Keys {
    ids: HashTable<KeyId>,
    slots: Vec<Slot>,
    free: Vec<KeyId>,
    hasher: RandomState,
}

#[derive(Debug)]
struct Slot {
    key: Value,
    /// Waiting events, buffers and marks. The key is forgotten with the last of them.
    holders: u32,
}

impl Keys {
    #[inline]
    pub fn find(&self, key: &Value) -> Option<KeyId> {
        self.ids.find(self.hasher.hash_one(key), |&id| self.slots[id as usize].key == *key).copied()
    }

    /// The key's number, with one more holder.
    #[inline]
    pub fn acquire(&mut self, key: &Value) -> KeyId {
        let id = self.find(key).unwrap_or_else(|| self.insert(key));
        self.hold(id);
        id
    }

    fn insert(&mut self, key: &Value) -> KeyId {
        let id = self.free.pop().unwrap_or_else(|| {
            self.slots.push(Slot { key: Value::Null, holders: 0 });
            self.slots.len() as KeyId - 1
        });
        self.slots[id as usize].key = canonical(key.clone());
        let rehash = |&id: &KeyId| self.hasher.hash_one(&self.slots[id as usize].key);
        self.ids.insert_unique(self.hasher.hash_one(key), id, rehash);
        id
    }

    #[inline]
    pub fn hold(&mut self, id: KeyId) {
        self.slots[id as usize].holders += 1;
    }

    #[inline]
    pub fn release(&mut self, id: KeyId) {
        let slot = &mut self.slots[id as usize];
        slot.holders -= 1;
        if slot.holders == 0 {
            let hash = self.hasher.hash_one(std::mem::take(&mut slot.key));
            if let Ok(entry) = self.ids.find_entry(hash, |&other| other == id) {
                entry.remove();
            }
            self.free.push(id);
        }
    }

    #[inline]
    pub fn get(&self, id: KeyId) -> &Value {
        &self.slots[id as usize].key
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.ids.is_empty()
    }
}
