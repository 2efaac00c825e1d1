//! Drops the rows that are needed no longer.

use std::cmp::Reverse;

use crate::engine::state::keys::Keys;
use crate::event::Micros;
use crate::plan::prefetch;

use super::{Slot, Stores};

impl Stores {
    /// Watches a buffer until all that it now holds has expired.
    pub(super) fn watch_all(&mut self, number: u32) {
        let Slot(address, buffer) = &self.buffers[number as usize];
        if let Some(newest) = buffer.newest()
            && !std::mem::replace(&mut self.is_watched[number as usize], true)
        {
            let expires = newest.saturating_add(self.retention(address.store));
            self.watched.push(Reverse((expires, number)));
        }
    }

    /// The last time at which the oldest row is needed.
    #[inline]
    pub fn next_expiry(&self) -> Option<Micros> {
        let firsts = self.due.peek().into_iter().chain(self.watched.peek());
        firsts.map(|Reverse((expires, _))| *expires).min()
    }

    /// Drops the rows that nothing at or after `now` needs.
    #[inline]
    pub fn expire(&mut self, now: Micros, keys: &mut Keys) {
        let prefetches = self.outgrows_cache();
        while let Some(&Reverse((expires, queue))) = self.due.peek()
            && expires < now
        {
            while let Some((_, number)) =
                self.queues[queue as usize].entries.pop_front_if(|(expires, _)| *expires < now)
            {
                if prefetches {
                    self.prefetch_expiring(queue);
                }
                self.expire_buffer(number, now, keys);
            }
            self.due.pop();
            let next = self.queues[queue as usize].entries.front();
            self.due.extend(next.map(|(expires, _)| Reverse((*expires, queue))));
        }
        while let Some(&Reverse((expires, number))) = self.watched.peek()
            && expires < now
        {
            self.watched.pop();
            self.is_watched[number as usize] = false;
            self.expire_buffer(number, now, keys);
            self.watch_all(number);
        }
    }

    /// The buffer may be another store's by now, or free.
    #[inline(always)]
    pub(super) fn expire_buffer(&mut self, number: u32, now: Micros, keys: &mut Keys) {
        let retention = self.retention(self.buffers[number as usize].0.store);
        self.drop_stale(number, now.saturating_sub(retention), keys);
    }

    /// An expiry goes through a buffer to a row: each is fetched a stage ahead.
    #[inline]
    fn prefetch_expiring(&self, queue: u32) {
        let entries = &self.queues[queue as usize].entries;
        let slot = |ahead: usize| Some(&self.buffers[entries.get(ahead)?.1 as usize]);
        slot(16).into_iter().for_each(prefetch);
        if let Some(Slot(address, buffer)) = slot(8) {
            prefetch(&self.ledgers[address.store as usize]);
            buffer.rows.held().iter().take(2).for_each(|row| prefetch(&row.time));
        }
    }
}
