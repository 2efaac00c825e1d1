//! The last value of each key of a changelog that is being read. A later record may tombstone any of
//! them, so none can be restored before the end, and segments that don't fit in memory wait on disk.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use super::journal::split_chunk_key;
use super::spill::{Account, Budget, DiskError, Shelf};

/// What a record in memory costs beyond its value.
const RECORD_BYTES: u64 = 120;

/// A record's name on the shelf is the number of its family, and then this many bits of its key.
const OWN_BITS: u32 = 96;

#[derive(Debug, Default)]
pub struct LiveRecords {
    /// All but the segments that are on disk.
    held: BTreeMap<Vec<u8>, Vec<u8>>,
    bytes: u64,
    account: Option<Account>,
    /// Once there is one, it has every segment.
    shelf: Option<Rc<Shelf>>,
    /// A *family* is the keys of one group's segments, by how they begin. Each has a number.
    families: BTreeMap<Vec<u8>, u128>,
}

/// Tells whether the disk has failed, and so records are missing.
pub struct Witness(Option<Rc<Shelf>>);

impl Witness {
    pub fn failure(&self) -> Option<DiskError> {
        self.0.as_ref()?.failure().cloned()
    }
}

impl LiveRecords {
    pub fn within(budget: Arc<Budget>) -> Self {
        Self { account: Some(Account::new(budget)), ..Self::default() }
    }

    /// None is a tombstone. Returns the last value.
    pub fn set(&mut self, key: Vec<u8>, value: Option<Vec<u8>>) -> Option<Vec<u8>> {
        if let Some((shelf, name)) = self.place(&key) {
            let last = shelf.take_record(name);
            value.into_iter().for_each(|value| shelf.put_record(name, value));
            return last;
        }
        self.bytes += value.as_ref().map_or(0, |value| size(value));
        let last = match value {
            Some(value) => self.held.insert(key, value),
            None => self.held.remove(&key),
        };
        last.inspect(|last| self.bytes = self.bytes.saturating_sub(size(last)))
    }

    pub fn get(&mut self, key: &[u8]) -> Option<Vec<u8>> {
        match self.place(key) {
            Some((shelf, name)) => shelf.record(name),
            None => self.held.get(key).cloned(),
        }
    }

    fn place(&mut self, key: &[u8]) -> Option<(&Shelf, u128)> {
        let (shelf, (family, own)) = (self.shelf.as_ref()?, split_chunk_key(key)?);
        let next = (self.families.len() as u128) << OWN_BITS;
        let family = *self.families.entry(family.into()).or_insert(next);
        Some((shelf, own.iter().fold(0, |name, byte| name << 8 | u128::from(*byte)) | family))
    }

    /// Tells the budget what it holds, and moves the segments to disk if memory is tight.
    pub fn fit(&mut self) {
        let Some(account) = &mut self.account else { return };
        account.set(self.bytes);
        if self.shelf.is_none() && account.excess().is_some() {
            (self.shelf, self.bytes) = (Some(Shelf::new(account.budget().clone()).into()), 0);
            std::mem::take(&mut self.held)
                .into_iter()
                .for_each(|(key, it)| _ = self.set(key, Some(it)));
            self.fit();
        }
    }

    /// What it holds in memory.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn witness(&self) -> Witness {
        Witness(self.shelf.clone())
    }

    /// Takes some records out. `is_wanted` may be shown only how the key of a segment begins.
    pub fn extract(&mut self, is_wanted: impl Fn(&[u8]) -> bool) -> Self {
        Self {
            held: self.held.extract_if(.., |key, _| is_wanted(key)).collect(),
            families: self.families.extract_if(.., |family, _| is_wanted(family)).collect(),
            shelf: self.shelf.clone(),
            ..Self::default()
        }
    }

    /// Takes back records that were extracted, without the first `prefix` bytes of their keys.
    pub fn append(&mut self, other: Self, prefix: usize) {
        self.held.extend(other.held.into_iter().map(|(key, it)| (key[prefix..].into(), it)));
        self.families
            .extend(other.families.into_iter().map(|(key, it)| (key[prefix..].into(), it)));
    }

    pub fn keys(&self) -> impl Iterator<Item = Vec<u8>> {
        let spilled = spilled(self.shelf.clone(), self.families.clone()).map(|(key, ..)| key);
        self.held.keys().cloned().chain(spilled)
    }
}

fn size(value: &[u8]) -> u64 {
    value.len() as u64 + RECORD_BYTES
}

/// The key, name and value of each record of these families.
fn spilled(
    shelf: Option<Rc<Shelf>>,
    families: BTreeMap<Vec<u8>, u128>,
) -> impl Iterator<Item = (Vec<u8>, u128, Vec<u8>)> {
    families.into_iter().flat_map(move |(family, first)| {
        let (shelf, mut next) = (shelf.clone(), first);
        let batches = std::iter::from_fn(move || {
            let records = shelf.as_ref()?.records(next);
            next = records.last()?.0 + 1;
            Some(records)
        });
        let own = batches.flatten().take_while(move |(name, _)| name - first < 1 << OWN_BITS);
        own.map(move |(name, value)| {
            ([&family, &name.to_be_bytes()[16 - OWN_BITS as usize / 8..]].concat(), name, value)
        })
    })
}

/// Each group's clock, and after it its segments in order. Their room is given back as they go.
impl IntoIterator for LiveRecords {
    type Item = (Vec<u8>, Vec<u8>);
    type IntoIter = Box<dyn Iterator<Item = Self::Item>>;

    fn into_iter(self) -> Self::IntoIter {
        let Self { held, mut bytes, mut account, shelf, families } = self;
        let held = held.into_iter().inspect(move |(_, value)| {
            bytes = bytes.saturating_sub(size(value));
            account.iter_mut().for_each(|account| account.set(bytes));
        });
        let spilled = spilled(shelf.clone(), families).map(move |(key, name, value)| {
            shelf.iter().for_each(|shelf| shelf.remove_record(name, value.len() as u64));
            (key, value)
        });
        Box::new(held.chain(spilled))
    }
}
