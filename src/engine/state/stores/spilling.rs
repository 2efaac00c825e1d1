//! Moves rows to the disk and back. They count as entries there too.

use std::cmp::Reverse;
use std::rc::Rc;

use crate::engine::spill::Shelf;
use crate::engine::state::keys::Keys;
use crate::engine::state::{Address, Buffer};
use crate::event::Micros;

use super::{Queue, Slot, Stores};

impl Stores {
    /// Takes a buffer out. [`Stores::unqueue`] must follow.
    pub fn evict(&mut self, number: u32, keys: &mut Keys) -> Buffer {
        let Slot(Address { store, .. }, ref mut buffer) = self.buffers[number as usize];
        let buffer = std::mem::take(buffer);
        self.charge(store, 0, -(buffer.bytes() as i64));
        self.remove(number, keys);
        buffer
    }

    /// Pages out the older half of a buffer's rows in memory. [`Stores::unqueue`] must follow.
    pub fn page_out(&mut self, number: u32, shelf: &Rc<Shelf>) {
        let Slot(Address { store, .. }, ref mut buffer) = self.buffers[number as usize];
        let before = buffer.bytes() as i64;
        buffer.rows.page_out(buffer.rows.held().len() / 2, shelf);
        let change = buffer.bytes() as i64 - before;
        self.charge(store, 0, change);
        self.watch_all(number);
    }

    /// Forgets the expiries of the rows of these buffers, which are now free or watched.
    pub fn unqueue(&mut self, has_moved: impl Fn(u32) -> bool) {
        for Queue { entries, .. } in &mut self.queues {
            entries.retain(|(_, number)| !has_moved(*number));
            entries.shrink_to(entries.len() * 3 / 2);
        }
        let firsts = (0..).zip(&self.queues).filter_map(|(number, queue)| {
            queue.entries.front().map(|(expires, _)| Reverse((*expires, number)))
        });
        self.due = firsts.collect();
        self.watched.retain(|Reverse((_, number))| {
            self.is_watched[*number as usize] = !self.buffers[*number as usize].1.is_empty();
            self.is_watched[*number as usize]
        });
    }

    /// Takes a buffer back, without what has expired by `now`.
    pub fn recall(&mut self, address: Address, buffer: Buffer, now: Micros, keys: &mut Keys) {
        let number = self.add(address, keys);
        self.charge(address.store, 0, buffer.bytes() as i64);
        self.buffers[number as usize].1 = buffer;
        self.expire_buffer(number, now, keys);
        self.watch_all(number);
    }

    /// Drops a buffer that has expired on disk.
    pub fn forget_spilled(&mut self, store: u32, mut buffer: Buffer) {
        self.charge(store, -(buffer.entries() as i64), 0);
        buffer.drop_first(buffer.rows.len());
    }

    pub fn forget_cached(&mut self) {
        self.buffers.iter_mut().for_each(|slot| slot.1.rows.forget_cached());
    }

    pub fn address(&self, number: u32) -> Address {
        self.buffers[number as usize].0
    }

    /// Every buffer's number is below this.
    pub fn bound(&self) -> usize {
        self.buffers.len()
    }
}
