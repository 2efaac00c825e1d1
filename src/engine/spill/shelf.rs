//! One group's file. It holds *records*, which are found by their keys' hashes, and *blobs*, which are
//! found by whoever kept their numbers.
//!
//! A failure isn't returned where it happens, which may be deep in a search. The shelf remembers it,
//! and from then on has nothing.

use std::cell::{Cell, OnceCell, RefCell};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::sync::Arc;

use super::budget::DISK_BYTES_A_BYTE;
use super::{Budget, DiskError, DiskFile};
use crate::event::{Corrupt, Reader, Value, wide_hash};

/// Blobs sort after records.
const FIRST_BLOB: u128 = 1 << 127;

/// What an entry costs beyond its value.
const ENTRY_BYTES: u64 = 24;

/// Writes gather up to this size, so that they reach the file in the order of their keys.
const BATCH_BYTES: u64 = if cfg!(test) { 500 } else { 1 << 20 };

const SCANNED_BYTES: usize = if cfg!(test) { 200 } else { 512 << 10 };

/// What a read costs beyond its bytes, and how many of those count as a step of work.
const READ_BYTES: u64 = 256;
const BYTES_A_STEP: u64 = 32;

#[derive(Debug)]
pub struct Shelf {
    budget: Arc<Budget>,
    file: RefCell<Option<Box<dyn DiskFile>>>,
    unwritten: RefCell<BTreeMap<u128, Option<Vec<u8>>>>,
    unwritten_bytes: Cell<u64>,
    bytes: Cell<u64>,
    blobs: Cell<u64>,
    /// The bytes read since they were last taken as steps.
    read: Cell<u64>,
    /// The memory of the pages that searches have read, and that are still held.
    pub cached: Cell<u64>,
    failure: OnceCell<DiskError>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Blob {
    pub number: u64,
    pub bytes: u64,
}

impl Shelf {
    pub fn new(budget: Arc<Budget>) -> Self {
        let (file, unwritten, unwritten_bytes, bytes, blobs, read, cached, failure) =
            Default::default();
        Self { budget, file, unwritten, unwritten_bytes, bytes, blobs, read, cached, failure }
    }

    pub fn failure(&self) -> Option<&DiskError> {
        self.failure.get()
    }

    pub fn bytes(&self) -> u64 {
        self.bytes.get()
    }

    /// What it counts for against the disk's limit.
    pub fn charged(&self) -> u64 {
        self.bytes() * DISK_BYTES_A_BYTE
    }

    /// The work of reading since the last call. It also bounds what one turn can bring into memory.
    #[inline]
    pub fn take_steps(&self) -> u64 {
        self.read.take() / BYTES_A_STEP
    }

    /// The name of a key's record, or with `index` that of one buffer of a hash join.
    pub fn name(&self, key: &Value, index: Option<(u32, &Value)>) -> u128 {
        let name = wide_hash(key, self.budget.seed());
        let name = index.map_or(name, |(store, values)| {
            wide_hash(values, name as u64 ^ u64::from(store)) ^ name.rotate_left(1)
        });
        name & !FIRST_BLOB
    }

    /// The name must not be in use.
    pub fn put_record(&self, name: u128, bytes: Vec<u8>) {
        self.bytes.set(self.bytes() + bytes.len() as u64 + ENTRY_BYTES);
        self.budget.charge_disk(bytes.len() as u64 + ENTRY_BYTES);
        self.change(name, Some(bytes));
    }

    pub fn take_record(&self, name: u128) -> Option<Vec<u8>> {
        self.record(name).inspect(|bytes| self.remove_record(name, bytes.len() as u64))
    }

    pub fn remove_record(&self, name: u128, bytes: u64) {
        let bytes = (bytes + ENTRY_BYTES).min(self.bytes());
        self.bytes.set(self.bytes() - bytes);
        self.budget.refund_disk(bytes);
        self.change(name, None);
    }

    /// The next few records from `name` on. There are no more once it gives none.
    pub fn records(&self, name: u128) -> Vec<(u128, Vec<u8>)> {
        self.flush();
        self.use_file(|file| file.scan(name..FIRST_BLOB, SCANNED_BYTES)).unwrap_or_default()
    }

    pub fn put(&self, bytes: Vec<u8>) -> Blob {
        let blob = Blob { number: self.blobs.get(), bytes: bytes.len() as u64 };
        self.blobs.set(blob.number + 1);
        self.put_record(FIRST_BLOB | u128::from(blob.number), bytes);
        blob
    }

    /// None after a failure.
    pub fn read(&self, blob: Blob) -> Option<Vec<u8>> {
        let bytes = self.record(FIRST_BLOB | u128::from(blob.number));
        self.checked(bytes.ok_or(Corrupt("a blob is missing")))
    }

    pub fn remove(&self, blob: Blob) {
        self.remove_record(FIRST_BLOB | u128::from(blob.number), blob.bytes);
    }

    pub fn take(&self, blob: Blob) -> Option<Vec<u8>> {
        self.read(blob).inspect(|_| self.remove(blob))
    }

    /// Takes a blob that holds entries one after another.
    pub fn take_each(&self, blob: Blob, mut entry: impl FnMut(&mut Reader) -> Result<(), Corrupt>) {
        let bytes = self.take(blob).unwrap_or_default();
        let mut reader = Reader(&bytes);
        while !reader.is_empty() && self.checked(entry(&mut reader)).is_some() {}
    }

    /// Takes damage for a failure of the disk.
    pub fn checked<T>(&self, read: Result<T, Corrupt>) -> Option<T> {
        let damaged = |Corrupt(why)| DiskError(format!("what was spilled is damaged: {why}"));
        read.map_err(|error| self.fail(damaged(error))).ok()
    }

    pub fn record(&self, name: u128) -> Option<Vec<u8>> {
        let unwritten = self.unwritten.borrow().get(&name).cloned();
        let bytes = unwritten.or_else(|| self.use_file(|file| file.get(name))).flatten();
        let length = bytes.as_ref().map_or(0, Vec::len) as u64;
        self.read.set(self.read.get() + READ_BYTES + length);
        bytes
    }

    fn change(&self, name: u128, value: Option<Vec<u8>>) {
        let bytes = 2 * ENTRY_BYTES + value.as_ref().map_or(0, Vec::len) as u64;
        self.unwritten.borrow_mut().insert(name, value);
        self.unwritten_bytes.set(self.unwritten_bytes.get() + bytes);
        if self.unwritten_bytes.get() >= BATCH_BYTES {
            self.flush();
        }
    }

    pub fn flush(&self) {
        let changes = self.unwritten.take();
        if self.unwritten_bytes.take() == 0 || self.failure().is_some() {
            return;
        }
        if self.bytes() == 0 {
            // A file doesn't shrink, so an empty one is given up.
            self.file.take();
            return;
        }
        if self.file.borrow().is_none() {
            self.file.replace(self.budget.create_file().map_err(|error| self.fail(error)).ok());
        }
        self.use_file(|file| file.write(&mut changes.into_iter()));
    }

    fn use_file<T>(
        &self,
        act: impl FnOnce(&mut dyn DiskFile) -> Result<T, DiskError>,
    ) -> Option<T> {
        let result = act(self.file.borrow_mut().as_deref_mut()?);
        result.map_err(|error| self.fail(error)).ok()
    }

    #[cold]
    fn fail(&self, error: DiskError) {
        if self.failure.set(error).is_ok() {
            self.budget.distrust_disk();
            self.file.take();
        }
    }
}

impl Drop for Shelf {
    fn drop(&mut self) {
        self.budget.refund_disk(self.bytes());
    }
}

/// Sorted entries on a shelf, in chunks that are taken back when the first entry of each is due.
#[derive(Debug)]
pub struct Chunks<K>(BinaryHeap<Reverse<(K, Blob)>>);

/// Small, since the first chunk of every run that overlaps is in memory at once.
const CHUNK_BYTES: usize = if cfg!(test) { 100 } else { 7 << 10 };

impl<K: Ord> Default for Chunks<K> {
    fn default() -> Self {
        Self(BinaryHeap::new())
    }
}

impl<K: Ord + Copy> Chunks<K> {
    /// `write` writes an entry, and gives what it is sorted by.
    pub fn put<T>(
        &mut self,
        shelf: &Shelf,
        sorted: impl Iterator<Item = T>,
        mut write: impl FnMut(T, &mut Vec<u8>) -> K,
    ) {
        let (mut entries, mut bytes, mut first) = (sorted.peekable(), Vec::new(), None);
        while let Some(entry) = entries.next() {
            let start = *first.get_or_insert(write(entry, &mut bytes));
            if bytes.len() >= CHUNK_BYTES || entries.peek().is_none() {
                self.0.push(Reverse((start, shelf.put(std::mem::take(&mut bytes)))));
                first = None;
            }
        }
    }

    #[inline]
    pub fn first(&self) -> Option<K> {
        self.0.peek().map(|Reverse((first, _))| *first)
    }

    /// The first chunk, if it begins at or before `last`.
    #[inline]
    pub fn pop_up_to(&mut self, last: K) -> Option<Blob> {
        self.first().filter(|first| *first <= last)?;
        self.0.pop().map(|Reverse((_, blob))| blob)
    }

    pub fn blobs(&self) -> impl Iterator<Item = Blob> {
        self.0.iter().map(|Reverse((_, blob))| *blob)
    }
}
