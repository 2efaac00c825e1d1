//! Finds the buffer of a store and a key.

use ahash::AHashMap;

use super::keys::KeyId;

/// Up to this many stores, each key has a place for all of them.
const FEW_STORES: usize = 8;

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub store: u32,
    pub key: KeyId,
    /// The index values of a hash join's store. Otherwise the key again.
    pub index: KeyId,
}

impl std::hash::Hash for Address {
    #[inline]
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        let [store, key, index] = [self.store, self.key, self.index].map(u128::from);
        state.write_u128(store << 64 | key << 32 | index);
    }
}

/// Buffer numbers: in an array where that is small, which needs no hash and less of the cache.
#[derive(Debug)]
pub struct Directory {
    /// Places for each key in `dense`. Zero when there are too many stores.
    width: usize,
    dense: Vec<u32>,
    sparse: AHashMap<Address, u32>,
}

impl Directory {
    pub fn new(stores: usize) -> Self {
        let width = if stores <= FEW_STORES { stores } else { 0 };
        Self { width, dense: Vec::new(), sparse: AHashMap::new() }
    }

    #[inline]
    fn place(&self, address: Address) -> Option<usize> {
        (self.width > 0 && address.index == address.key)
            .then(|| address.key as usize * self.width + address.store as usize)
    }

    #[inline]
    pub fn get(&self, address: Address) -> Option<u32> {
        match self.place(address) {
            Some(place) => self.dense.get(place).copied().filter(|number| *number != NONE),
            None => self.get_sparse(address),
        }
    }

    #[inline(never)]
    fn get_sparse(&self, address: Address) -> Option<u32> {
        self.sparse.get(&address).copied()
    }

    /// Those of a key's buffers that can be listed without a search.
    #[inline]
    pub fn of_key(&self, key: KeyId) -> impl Iterator<Item = u32> {
        let places = self.dense.iter().skip(key as usize * self.width).take(self.width);
        places.copied().filter(|number| *number != NONE)
    }

    pub fn insert(&mut self, address: Address, number: u32) {
        let Some(place) = self.place(address) else {
            self.sparse.insert(address, number);
            return;
        };
        self.dense.resize(self.dense.len().max(place + 1), NONE);
        self.dense[place] = number;
    }

    pub fn remove(&mut self, address: Address) {
        match self.place(address) {
            Some(place) => self.dense[place] = NONE,
            None => {
                self.sparse.remove(&address);
            }
        }
    }
}
