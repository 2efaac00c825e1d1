//! Numbers the keys in use, so that an event's key is hashed once and never copied.

use ahash::RandomState;
use hashbrown::HashTable;

use crate::event::{Micros, Value, canonical, short_text};

pub type KeyId = u32;

#[derive(Debug, Default)]
pub struct Keys {
    /// Each key's number, after its [`Keys::print`].
    ids: HashTable<(u64, KeyId)>,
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
const KEY_BYTES: u64 = 40;

/// The highest byte of a print tells its kind. Below these, it is the length of a short text.
const INTEGER: u64 = 8 << 56;
const NULL: u64 = 9 << 56;
const HASHED: u64 = 0x80 << 56;

impl Keys {
    /// A short text or a small integer is its own print, and is then found without a comparison.
    #[inline(always)]
    fn print(&self, key: &Value) -> u64 {
        let small = |number: i64| {
            (number << 8 >> 8 == number).then_some(INTEGER | (number as u64) << 8 >> 8)
        };
        let own = if let Some(text) = key.as_str() {
            short_text(text.as_bytes())
        } else if key.is_null() {
            Some(NULL)
        } else {
            key.as_i64().and_then(small)
        };
        own.unwrap_or_else(|| self.hash(key))
    }

    #[inline(never)]
    fn hash(&self, key: &Value) -> u64 {
        HASHED | self.hasher.hash_one(key)
    }

    #[inline(always)]
    pub fn find(&self, key: &Value) -> Option<KeyId> {
        let print = self.print(key);
        let hash = self.hasher.hash_one(print);
        if print >= HASHED {
            return self.find_hashed(hash, print, key);
        }
        self.ids.find(hash, |known| known.0 == print).map(|(_, id)| *id)
    }

    #[inline(never)]
    fn find_hashed(&self, hash: u64, print: u64, key: &Value) -> Option<KeyId> {
        let is_it = |known: &(u64, KeyId)| known.0 == print && self.keys[known.1 as usize] == *key;
        self.ids.find(hash, is_it).map(|(_, id)| *id)
    }

    /// The key's number, with one more holder.
    #[inline(always)]
    pub fn acquire(&mut self, key: &Value) -> KeyId {
        let id = self.find(key).unwrap_or_else(|| self.insert(key));
        self.hold(id);
        id
    }

    #[inline(never)]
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
        let (entry, hash) = ((self.print(key), id), |it: &(u64, KeyId)| self.hasher.hash_one(it.0));
        self.ids.insert_unique(hash(&entry), entry, hash);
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
        let key = std::mem::take(&mut self.keys[id as usize]);
        let hash = self.hasher.hash_one(self.print(&key));
        if let Ok(entry) = self.ids.find_entry(hash, |known| known.1 == id) {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_share_a_number_exactly_when_they_are_equal() {
        let texts = ["", "\0", "1", "abcdefg", "abcdefgh", "abcdefgi"].map(Value::text);
        let integers = [0, 1, -1, 49, (1 << 55) - 1, 1 << 55, -(1 << 55), (1 << 56) + 1, i64::MIN];
        let floats = [0.0, -0.0, 1.0, 0.5, (1_u64 << 55) as f64].map(Value::Float);
        let others = [Value::Null, Value::Bool(true), Value::Timestamp(1), Value::Duration(1)];
        let decimals = ["1.00", "0.5"].map(|digits| Value::decimal(digits).unwrap());
        let all = [&texts[..], &integers.map(Value::Int), &floats, &others, &decimals].concat();
        let mut keys = Keys::default();
        let ids = Vec::from_iter(all.iter().map(|key| keys.acquire(key)));
        for (a, b) in (0..all.len()).flat_map(|a| (0..a).map(move |b| (a, b))) {
            assert_eq!(ids[a] == ids[b], all[a] == all[b], "{} and {}", all[a], all[b]);
        }
        ids.into_iter().for_each(|id| keys.drop_hold(id));
        assert!(keys.is_empty());
    }
}
