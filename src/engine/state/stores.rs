//! A group's stored events, by store and key, and their expiry.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use ahash::AHashMap;

use crate::engine::memory::prefetch;
use crate::engine::output::Usage;
use crate::engine::row::Row;
use crate::event::Micros;
use crate::plan::Group;

use super::buffer::Buffer;
use super::directory::{Address, Directory};
use super::keys::{KeyId, Keys};

/// What a buffer with its key costs beyond its rows.
const BUFFER_BYTES: u64 = 240;

#[derive(Clone, Copy, Debug, Default)]
struct Ledger {
    entries: u64,
    bytes: u64,
    fed: u64,
    newest: Micros,
    queue: u32,
}

/// Rows that are kept equally long expire in the order in which they came.
#[derive(Debug)]
struct Queue {
    retention: Micros,
    /// For each row, its expiry and the number of its buffer.
    entries: VecDeque<(Micros, u32)>,
}

/// A buffer with its address, aligned to fill one cache line.
#[derive(Debug)]
#[repr(align(64))]
struct Slot(Address, Buffer);

#[derive(Debug)]
pub struct Stores {
    numbers: Directory,
    buffers: Vec<Slot>,
    free: Vec<u32>,
    ledgers: Vec<Ledger>,
    /// Whether each store has rows. Kept out of the ledgers, so that 100,000 flags fit the cache.
    occupied: Vec<bool>,
    total: Usage,
    queues: Vec<Queue>,
    /// The queues that aren't empty, by their first expiry.
    due: BinaryHeap<Reverse<(Micros, u32)>>,
}

impl Stores {
    pub fn new(group: &Group) -> Self {
        let (mut queues, mut numbers) = (Vec::new(), AHashMap::new());
        let ledgers = group.stores.iter().map(|store| {
            let retention = store.retention.unwrap_or(0);
            let queue = *numbers.entry(retention).or_insert_with(|| {
                queues.push(Queue { retention, entries: VecDeque::new() });
                queues.len() as u32 - 1
            });
            Ledger { queue, ..Ledger::default() }
        });
        Self {
            ledgers: ledgers.collect(),
            queues,
            numbers: Directory::new(group.stores.len()),
            buffers: Vec::new(),
            free: Vec::new(),
            occupied: vec![false; group.stores.len()],
            total: Usage::default(),
            due: BinaryHeap::new(),
        }
    }

    #[inline]
    pub fn is_occupied(&self, store: u32) -> bool {
        self.occupied[store as usize]
    }

    #[inline]
    pub fn get(&self, address: Address) -> Option<&Buffer> {
        self.numbers.get(address).map(|number| &self.buffers[number as usize].1)
    }

    /// Counts an event that entered a store's feed, whether or not it is kept.
    #[inline]
    pub fn count_fed(&mut self, store: u32) {
        self.ledgers[store as usize].fed += 1;
    }

    pub fn fed(&self, store: u32) -> u64 {
        self.ledgers[store as usize].fed
    }

    /// Rows must come in processing order.
    #[inline]
    pub fn push(&mut self, address: Address, row: Row, keys: &mut Keys) -> &Buffer {
        let mut bytes = row.bytes();
        let number = self.numbers.get(address).unwrap_or_else(|| {
            bytes += BUFFER_BYTES;
            keys.hold(address.key);
            keys.hold(address.index);
            let number = self.free.pop().unwrap_or_else(|| {
                self.buffers.push(Slot(address, Buffer::default()));
                self.buffers.len() as u32 - 1
            });
            self.buffers[number as usize].0 = address;
            self.numbers.insert(address, number);
            number
        });
        let ledger = &mut self.ledgers[address.store as usize];
        (ledger.entries, ledger.bytes) = (ledger.entries + 1, ledger.bytes + bytes);
        (self.total.entries, self.total.bytes) = (self.total.entries + 1, self.total.bytes + bytes);
        self.occupied[address.store as usize] = true;
        ledger.newest = row.time;

        let queue = &mut self.queues[ledger.queue as usize];
        let expires = row.time.saturating_add(queue.retention);
        if queue.entries.is_empty() {
            self.due.push(Reverse((expires, ledger.queue)));
        }
        queue.entries.push_back((expires, number));
        let buffer = &mut self.buffers[number as usize].1;
        buffer.push(row);
        buffer
    }

    /// The last time at which the oldest row is needed.
    #[inline]
    pub fn next_expiry(&self) -> Option<Micros> {
        self.due.peek().map(|Reverse((expires, _))| *expires)
    }

    /// Drops the rows that nothing at or after `now` needs.
    #[inline]
    pub fn expire(&mut self, now: Micros, keys: &mut Keys) {
        while let Some(&Reverse((expires, queue))) = self.due.peek()
            && expires < now
        {
            while let Some((_, number)) =
                self.queues[queue as usize].entries.pop_front_if(|(expires, _)| *expires < now)
            {
                self.prefetch_expiring(queue);
                // After a trim, the buffer may be another store's by now.
                let store = self.buffers[number as usize].0.store;
                let retention = self.queues[self.ledgers[store as usize].queue as usize].retention;
                self.drop_rows(number, now.saturating_sub(retention), keys);
            }
            self.due.pop();
            let next = self.queues[queue as usize].entries.front();
            self.due.extend(next.map(|(expires, _)| Reverse((*expires, queue))));
        }
    }

    /// An expiry goes through a buffer to a row: each is fetched a stage ahead.
    #[inline]
    fn prefetch_expiring(&self, queue: u32) {
        let entries = &self.queues[queue as usize].entries;
        let buffer =
            |ahead: usize| entries.get(ahead).map(|(_, number)| &self.buffers[*number as usize].1);
        buffer(12).into_iter().for_each(|buffer| prefetch(&buffer.rows));
        buffer(6).and_then(|buffer| buffer.rows.front()).into_iter().for_each(prefetch);
    }

    /// Starts to load the buffer that a row will soon be pushed to.
    #[inline]
    pub fn prefetch(&self, address: Address) {
        self.get(address).into_iter().for_each(|buffer| prefetch(&buffer.rows));
    }

    /// The buffers that a search of this key is likely to read.
    #[inline]
    pub fn of_key(&self, key: KeyId) -> impl Iterator<Item = &Buffer> {
        self.numbers.of_key(key).map(|number| &self.buffers[number as usize].1)
    }

    /// The time of the last row that a store took.
    #[inline]
    pub fn newest(&self, store: u32) -> Micros {
        self.ledgers[store as usize].newest
    }

    /// Drops a buffer's rows with times below `time`.
    pub fn trim(&mut self, address: Address, time: Micros, keys: &mut Keys) {
        if let Some(number) = self.numbers.get(address) {
            self.drop_rows(number, time, keys);
        }
    }

    #[inline]
    fn drop_rows(&mut self, number: u32, time: Micros, keys: &mut Keys) {
        let Slot(address, buffer) = &mut self.buffers[number as usize];
        let (mut entries, mut bytes) = (0, 0);
        while let Some(row) = buffer.pop_if(|row| row.time < time) {
            (entries, bytes) = (entries + 1, bytes + row.bytes());
        }
        if entries > 0 && buffer.rows.is_empty() {
            bytes += BUFFER_BYTES;
            self.numbers.remove(*address);
            self.free.push(number);
            keys.drop_hold(address.key);
            keys.drop_hold(address.index);
        }
        let ledger = &mut self.ledgers[address.store as usize];
        (ledger.entries, ledger.bytes) = (ledger.entries - entries, ledger.bytes - bytes);
        (self.total.entries, self.total.bytes) =
            (self.total.entries - entries, self.total.bytes - bytes);
        self.occupied[address.store as usize] = ledger.entries > 0;
    }

    /// Every row, with its store, in no order.
    pub fn rows(&self) -> impl Iterator<Item = (u32, &Row)> {
        let buffers = self.buffers.iter();
        buffers.flat_map(|Slot(address, buffer)| buffer.rows.iter().map(|row| (address.store, row)))
    }

    pub fn usage(&self) -> Usage {
        self.total
    }

    pub fn usage_of(&self, store: u32) -> Usage {
        let Ledger { entries, bytes, .. } = self.ledgers[store as usize];
        Usage { entries, bytes, waiting: 0 }
    }
}
