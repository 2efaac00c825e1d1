//! Numbers the keys in use, so that an event's key is hashed once and never copied.

use ahash::RandomState;
use hashbrown::HashTable;

use crate::event::{Value, canonical};

pub type KeyId = u32;

#[derive(Debug, Default)]
pub struct Keys {
    ids: HashTable<KeyId>,
    keys: Vec<Value>,
    /// For each key, how many waiting events, buffers and marks hold it. At zero it is forgotten.
    holders: Vec<u32>,
    free: Vec<KeyId>,
    hasher: RandomState,
}

impl Keys {
    #[inline]
    pub fn find(&self, key: &Value) -> Option<KeyId> {
        self.ids.find(self.hasher.hash_one(key), |&id| self.keys[id as usize] == *key).copied()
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
            self.keys.push(Value::Null);
            self.holders.push(0);
            self.keys.len() as KeyId - 1
        });
        self.keys[id as usize] = canonical(key.clone());
        let rehash = |&id: &KeyId| self.hasher.hash_one(&self.keys[id as usize]);
        self.ids.insert_unique(self.hasher.hash_one(key), id, rehash);
        id
    }

    #[inline]
    pub fn hold(&mut self, id: KeyId) {
        self.holders[id as usize] += 1;
    }

    #[inline]
    pub fn drop_hold(&mut self, id: KeyId) {
        self.holders[id as usize] -= 1;
        if self.holders[id as usize] == 0 {
            self.forget(id);
        }
    }

    #[inline(never)]
    fn forget(&mut self, id: KeyId) {
        let hash = self.hasher.hash_one(std::mem::take(&mut self.keys[id as usize]));
        if let Ok(entry) = self.ids.find_entry(hash, |&other| other == id) {
            entry.remove();
        }
        self.free.push(id);
    }

    #[inline]
    pub fn get(&self, id: KeyId) -> &Value {
        &self.keys[id as usize]
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.ids.is_empty()
    }
}
