//! Numbers the keys in use, so that an event's key is hashed once and never copied.

use ahash::RandomState;
use hashbrown::HashTable;

use crate::event::{Micros, Value, canonical};

pub type KeyId = u32;

#[derive(Debug, Default)]
pub struct Keys {
    ids: HashTable<KeyId>,
    keys: Vec<Value>,
    /// For each key, how many waiting events, buffers and marks hold it. At zero it is forgotten.
    holders: Vec<u32>,
    free: Vec<KeyId>,
    hasher: RandomState,
    bytes: u64,
    /// Once keys are spilled: when each was last used, or None if its state may be on disk.
    used: Option<Vec<Option<Micros>>>,
}

/// What a key costs beyond its value.
const KEY_BYTES: u64 = 24;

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
            self.used.iter_mut().for_each(|used| used.push(None));
            self.keys.len() as KeyId - 1
        });
        self.keys[id as usize] = canonical(key.clone());
        self.bytes += KEY_BYTES + self.keys[id as usize].bytes() as u64;
        self.set_used(id, None);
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
        self.bytes -= KEY_BYTES + self.keys[id as usize].bytes() as u64;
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

    #[inline]
    pub fn is_held(&self, id: KeyId) -> bool {
        self.holders[id as usize] > 0
    }

    /// Every key's number is below this.
    pub fn bound(&self) -> usize {
        self.keys.len()
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// From now on a key that is new to memory may have state on disk.
    pub fn track_use(&mut self) {
        self.used.get_or_insert_with(|| vec![Some(Micros::MIN); self.keys.len()]);
    }

    pub fn used(&self, id: KeyId) -> Option<Micros> {
        self.used.as_ref()?[id as usize]
    }

    #[inline]
    pub fn set_used(&mut self, id: KeyId, time: Option<Micros>) {
        self.used.iter_mut().for_each(|used| used[id as usize] = time);
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.ids.is_empty()
    }
}
