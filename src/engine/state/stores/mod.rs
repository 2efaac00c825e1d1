//! A group's stored events, by store and key.

mod expiry;
mod spilling;

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::ops::Range;

use crate::engine::output::Usage;
use crate::engine::row::Row;
use crate::event::Micros;
use crate::plan::{Group, prefetch};

use super::armed::Armed;
use super::buffer::Buffer;
use super::directory::{Address, Directory};
use super::keys::Keys;
use super::ledger::{Entry, Ledger};
use super::pane::Pane;

/// What a buffer costs beyond its rows.
pub const BUFFER_BYTES: u64 = 112;

/// A buffer of this many rows can wait for a few of them to expire, so few of them are queued.
const LONG: usize = 64;
const QUEUED_ONE_IN: u64 = 7;

/// Up to about this much is in the processor's cache as it is, and fetching ahead only costs time.
const CACHED_BYTES: u64 = if cfg!(test) { 1_000 } else { 2 << 20 };
const CACHED_STORES: usize = 256;

/// Rows that are kept equally long expire in the order in which they came.
#[derive(Debug, Default)]
struct Queue {
    /// For each row, its expiry and the number of its buffer.
    entries: VecDeque<(Micros, u32)>,
}

/// A buffer with its address, aligned to fill one cache line.
#[derive(Debug)]
#[repr(align(64))]
struct Slot(Address, Buffer);

const _: () = assert!(size_of::<Slot>() == 64);

#[derive(Debug)]
pub struct Stores {
    numbers: Directory,
    buffers: Vec<Slot>,
    free: Vec<u32>,
    ledgers: Vec<Ledger>,
    armed: Armed,
    total: Usage,
    queues: Vec<Queue>,
    /// The queues that aren't empty, by their first expiry.
    due: BinaryHeap<Reverse<(Micros, u32)>>,
    /// The buffers that hold what no queue lists, each with a time by which all that had expired.
    watched: BinaryHeap<Reverse<(Micros, u32)>>,
    /// By buffer number.
    is_watched: Vec<bool>,
}

impl Stores {
    pub fn new(group: &Group) -> Self {
        let (ledgers, mut armed) = (Ledger::all(group), Armed::all(group.wakes.len()));
        ledgers.iter().filter_map(|ledger| ledger.guarded).for_each(|wake| armed.set(wake, false));
        let queues = ledgers.iter().map(|ledger| ledger.queue + 1).max().unwrap_or(0);
        Self {
            ledgers,
            queues: (0..queues).map(|_| Queue::default()).collect(),
            numbers: Directory::new(group.stores.len()),
            buffers: Vec::new(),
            free: Vec::new(),
            armed,
            total: Usage::default(),
            due: BinaryHeap::new(),
            watched: BinaryHeap::new(),
            is_watched: Vec::new(),
        }
    }

    #[inline]
    pub fn outgrows_cache(&self) -> bool {
        self.total.bytes > CACHED_BYTES || self.ledgers.len() > CACHED_STORES
    }

    #[inline]
    pub fn is_occupied(&self, store: u32) -> bool {
        self.ledgers[store as usize].entries > 0
    }

    #[inline(always)]
    pub fn entry(&self, store: u32) -> Entry {
        self.ledgers[store as usize].entry
    }

    #[inline(always)]
    pub fn has_alarms(&self, store: u32) -> bool {
        self.ledgers[store as usize].has_alarms
    }

    /// The store's part of the group's wakes.
    #[inline(always)]
    pub fn wakes(&self, store: u32) -> Range<u32> {
        self.ledgers[store as usize].wakes.clone()
    }

    /// Goes through the numbers of the store's wakes that may find their guards occupied.
    #[inline(always)]
    pub fn each_armed(&self, store: u32, visit: impl FnMut(usize)) {
        self.armed.each(self.wakes(store), visit);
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
    #[inline(always)]
    pub fn push(&mut self, address: Address, row: &Row, keys: &mut Keys) -> &Buffer {
        let number = self.numbers.get(address).unwrap_or_else(|| self.add(address, keys));
        let (ledger, bytes) = (&mut self.ledgers[address.store as usize], row.bytes());
        if let (0, Some(wake)) = (ledger.entries, ledger.guarded) {
            self.armed.set(wake, true);
        }
        (ledger.entries, ledger.bytes) = (ledger.entries + 1, ledger.bytes + bytes);
        (self.total.entries, self.total.bytes) = (self.total.entries + 1, self.total.bytes + bytes);
        ledger.newest = row.time;
        let expires = row.time.saturating_add(ledger.retention);
        let buffer = &mut self.buffers[number as usize].1;
        let is_long = buffer.rows.held().len() >= LONG;
        buffer.rows.push(row);
        if ledger.is_condensed || is_long && !ledger.fed.is_multiple_of(QUEUED_ONE_IN) {
            if !std::mem::replace(&mut self.is_watched[number as usize], true) {
                self.watched.push(Reverse((expires, number)));
            }
        } else {
            let queue = &mut self.queues[ledger.queue as usize].entries;
            if queue.is_empty() {
                self.due.push(Reverse((expires, ledger.queue)));
            }
            queue.push_back((expires, number));
        }
        buffer
    }

    /// Adds an empty buffer, which the caller fills.
    #[inline(never)]
    fn add(&mut self, address: Address, keys: &mut Keys) -> u32 {
        keys.hold(address.key);
        keys.hold(address.index);
        let number = self.free.pop().unwrap_or_else(|| {
            self.buffers.push(Slot(address, Buffer::default()));
            self.is_watched.push(false);
            self.buffers.len() as u32 - 1
        });
        self.buffers[number as usize].0 = address;
        self.numbers.insert(address, number);
        self.charge(address.store, 0, BUFFER_BYTES as i64);
        number
    }

    #[inline(never)]
    fn remove(&mut self, number: u32, keys: &mut Keys) {
        let address = self.buffers[number as usize].0;
        self.numbers.remove(address);
        self.free.push(number);
        keys.drop_hold(address.key);
        keys.drop_hold(address.index);
        self.charge(address.store, 0, -(BUFFER_BYTES as i64));
    }

    #[inline(always)]
    fn charge(&mut self, store: u32, entries: i64, bytes: i64) {
        let ledger = &mut self.ledgers[store as usize];
        ledger.entries = ledger.entries.wrapping_add_signed(entries);
        ledger.bytes = ledger.bytes.wrapping_add_signed(bytes);
        self.total.entries = self.total.entries.wrapping_add_signed(entries);
        self.total.bytes = self.total.bytes.wrapping_add_signed(bytes);
        let is_turned = ledger.entries == 0 || ledger.entries == entries as u64;
        if let Some(wake) = ledger.guarded.filter(|_| is_turned) {
            self.armed.set(wake, ledger.entries > 0);
        }
    }

    #[inline]
    pub fn retention(&self, store: u32) -> Micros {
        self.ledgers[store as usize].retention
    }

    /// Starts to load the way to a buffer.
    #[inline(always)]
    pub fn prefetch_entry(&self, address: Address) {
        prefetch(&self.ledgers[address.store as usize]);
        self.numbers.prefetch(address);
    }

    /// The buffer that an event will enter, and if it may cause a search, the others of its key.
    #[inline(always)]
    pub fn near<'a>(&'a self, address: Address, mut visit: impl FnMut(&'a Buffer)) {
        let visit = |number: u32| visit(&self.buffers[number as usize].1);
        match self.numbers.of_key(address.key).filter(|_| !self.wakes(address.store).is_empty()) {
            Some(numbers) => numbers.for_each(visit),
            None => self.numbers.get(address).into_iter().for_each(visit),
        }
    }

    /// The time of the last row that a store took.
    #[inline]
    pub fn newest(&self, store: u32) -> Micros {
        self.ledgers[store as usize].newest
    }

    /// Drops what a buffer has of the times below `time`.
    pub fn trim(&mut self, address: Address, time: Micros, keys: &mut Keys) {
        if let Some(number) = self.numbers.get(address) {
            self.drop_stale(number, time, keys);
        }
    }

    #[inline(always)]
    fn drop_stale(&mut self, number: u32, time: Micros, keys: &mut Keys) {
        let Slot(Address { store, .. }, ref mut buffer) = self.buffers[number as usize];
        let Some(rows) = buffer.bare_rows() else {
            return self.drop_stale_of_any(number, time, keys);
        };
        let (count, bytes) = rows.drop_held_below(time);
        let is_emptied = count > 0 && rows.is_empty();
        self.charge(store, -(count as i64), -(bytes as i64));
        if is_emptied {
            self.remove(number, keys);
        }
    }

    #[inline(never)]
    fn drop_stale_of_any(&mut self, number: u32, time: Micros, keys: &mut Keys) {
        let buffer = &self.buffers[number as usize].1;
        let rows = buffer.rows.count_stale(time);
        if buffer.panes().first().is_some_and(|pane| pane.last.time < time) {
            self.replace(number, rows, |panes| panes.retain(|pane| pane.last.time >= time), keys);
        } else if rows > 0 {
            self.drop_first(number, rows, keys);
        }
    }

    pub fn drop_first_at(&mut self, address: Address, rows: usize, keys: &mut Keys) {
        if let Some(number) = self.numbers.get(address) {
            self.drop_first(number, rows, keys);
        }
    }

    #[inline]
    fn drop_first(&mut self, number: u32, rows: usize, keys: &mut Keys) {
        let Slot(Address { store, .. }, ref mut buffer) = self.buffers[number as usize];
        let (bytes, is_empty) = (buffer.drop_first(rows), buffer.is_empty());
        self.charge(store, -(rows as i64), -(bytes as i64));
        if is_empty {
            self.remove(number, keys);
        }
    }

    /// Drops a buffer's first rows, and changes its panes.
    pub fn condense(
        &mut self,
        address: Address,
        rows: usize,
        change: impl FnOnce(&mut Vec<Pane>),
        keys: &mut Keys,
    ) {
        let number = self.numbers.get(address).unwrap_or_else(|| self.add(address, keys));
        self.replace(number, rows, change, keys);
        self.watch_all(number);
    }

    fn replace(
        &mut self,
        number: u32,
        rows: usize,
        change: impl FnOnce(&mut Vec<Pane>),
        keys: &mut Keys,
    ) {
        let Slot(Address { store, .. }, ref mut buffer) = self.buffers[number as usize];
        let size = |buffer: &Buffer| (buffer.entries() as i64, buffer.pane_bytes() as i64);
        let before = size(buffer);
        buffer.change_panes(change);
        let after = size(buffer);
        self.charge(store, after.0 - before.0, after.1 - before.1);
        self.drop_first(number, rows, keys);
    }

    /// The buffers in memory, each with its number, in no order.
    pub fn buffers(&self) -> impl Iterator<Item = (u32, Address, &Buffer)> {
        let buffers = (0..).zip(&self.buffers).filter(|(_, slot)| !slot.1.is_empty());
        buffers.map(|(number, Slot(address, buffer))| (number, *address, buffer))
    }

    pub fn usage(&self) -> Usage {
        self.total
    }

    pub fn usage_of(&self, store: u32) -> Usage {
        let Ledger { entries, bytes, .. } = self.ledgers[store as usize];
        Usage { entries, bytes, ..Usage::default() }
    }
}
