//! Finds the buffer of a store and a key.

use ahash::AHashMap;

use crate::plan::prefetch;

use super::keys::KeyId;

/// Up to this many stores, each key has a place for all of them.
const FEW_STORES: usize = if cfg!(test) { 3 } else { 8 };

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
    /// Where there are too many, each store has a place for one key. Most such groups have no other.
    lodgers: Vec<(KeyId, u32)>,
    sparse: AHashMap<Address, u32>,
}

impl Directory {
    pub fn new(stores: usize) -> Self {
        let width = if stores <= FEW_STORES { stores } else { 0 };
        let lodgers = vec![(NONE, NONE); stores - width];
        Self { width, dense: Vec::new(), lodgers, sparse: AHashMap::new() }
    }

    #[inline(always)]
    fn place(&self, address: Address) -> Option<usize> {
        (self.width > 0 && address.index == address.key)
            .then(|| address.key as usize * self.width + address.store as usize)
    }

    /// The store's own place, if the address may have it.
    #[inline(always)]
    fn lodging(&mut self, address: Address) -> Option<&mut (KeyId, u32)> {
        self.lodgers.get_mut(address.store as usize).filter(|_| address.index == address.key)
    }

    #[inline(always)]
    pub fn get(&self, address: Address) -> Option<u32> {
        match self.place(address) {
            Some(place) => self.dense.get(place).copied().filter(|number| *number != NONE),
            None => self.get_sparse(address),
        }
    }

    #[inline(never)]
    fn get_sparse(&self, address: Address) -> Option<u32> {
        match self.lodgers.get(address.store as usize) {
            Some(&(key, number)) if key == address.key && key == address.index => Some(number),
            _ => self.sparse.get(&address).copied(),
        }
    }

    #[inline(always)]
    pub fn prefetch(&self, address: Address) {
        match self.place(address) {
            Some(place) => self.dense.get(place).into_iter().for_each(prefetch),
            None => self.lodgers.get(address.store as usize).into_iter().for_each(prefetch),
        }
    }

    /// A key's buffers, if they can be listed without a search. Those of hash joins are left out.
    #[inline(always)]
    pub fn of_key(&self, key: KeyId) -> Option<impl Iterator<Item = u32>> {
        let places = self.dense.get(key as usize * self.width..).filter(|_| self.width > 0)?;
        Some(places.iter().take(self.width).copied().filter(|number| *number != NONE))
    }

    pub fn insert(&mut self, address: Address, number: u32) {
        if let Some(place) = self.place(address) {
            self.dense.resize(self.dense.len().max(place + 1), NONE);
            self.dense[place] = number;
        } else if let Some(vacant @ (NONE, _)) = self.lodging(address) {
            *vacant = (address.key, number);
        } else {
            self.sparse.insert(address, number);
        }
    }

    pub fn remove(&mut self, address: Address) {
        if let Some(place) = self.place(address) {
            self.dense[place] = NONE;
        } else if let Some(own) = self.lodging(address).filter(|own| own.0 == address.key) {
            *own = (NONE, NONE);
        } else {
            self.sparse.remove(&address);
        }
    }
}
