//! A disk for tests, which can be made to fail.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{Disk, DiskError, DiskFile, DiskSpace};

#[derive(Clone, Debug, Default)]
pub struct MemoryDisk(Arc<Counters>);

#[derive(Debug, Default)]
struct Counters {
    operations: AtomicU64,
    /// The number of the operation that fails. Zero for none.
    failing: AtomicU64,
}

impl MemoryDisk {
    pub fn space(&self, bytes: u64) -> DiskSpace {
        DiskSpace { disk: Arc::new(self.clone()), bytes, seed: 0 }
    }

    pub fn operations(&self) -> u64 {
        self.0.operations.load(Relaxed)
    }

    /// Makes one operation fail, after this many more have succeeded.
    pub fn fail_after(&self, operations: u64) {
        self.0.failing.store(self.operations() + operations + 1, Relaxed);
    }

    fn operate(&self) -> Result<(), DiskError> {
        match self.0.operations.fetch_add(1, Relaxed) + 1 == self.0.failing.load(Relaxed) {
            true => Err(DiskError("the simulated disk failed".into())),
            false => Ok(()),
        }
    }
}

impl Disk for MemoryDisk {
    fn create(&self) -> Result<Box<dyn DiskFile>, DiskError> {
        self.operate()?;
        Ok(Box::new(MemoryFile(self.clone(), BTreeMap::new())))
    }
}

#[derive(Debug)]
struct MemoryFile(MemoryDisk, BTreeMap<u128, Vec<u8>>);

impl DiskFile for MemoryFile {
    fn get(&self, key: u128) -> Result<Option<Vec<u8>>, DiskError> {
        self.0.operate().map(|()| self.1.get(&key).cloned())
    }

    fn scan(&self, keys: Range<u128>, bytes: usize) -> Result<Vec<(u128, Vec<u8>)>, DiskError> {
        let mut read = 0;
        let fits = |(_, value): &(_, &Vec<u8>)| {
            read += value.len();
            read - value.len() < bytes
        };
        let entries = self.1.range(keys).take_while(fits).map(|(key, value)| (*key, value.clone()));
        self.0.operate().map(|()| entries.collect())
    }

    fn write(
        &mut self,
        changes: &mut dyn Iterator<Item = (u128, Option<Vec<u8>>)>,
    ) -> Result<(), DiskError> {
        self.0.operate()?;
        for (key, value) in changes {
            match value {
                Some(value) => self.1.insert(key, value),
                None => self.1.remove(&key),
            };
        }
        Ok(())
    }
}
