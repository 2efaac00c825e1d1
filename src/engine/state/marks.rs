//! What a pattern remembers of a key apart from its events: how far they are used up, and until
//! when it keeps quiet.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::hash_map::Entry;

use ahash::{AHashMap, AHashSet};

use crate::engine::output::Usage;
use crate::engine::row::Row;
use crate::event::Micros;

use super::keys::{KeyId, Keys};

const MARK_BYTES: u64 = 320;

/// A member of the group, and a key.
pub type Holder = (u32, KeyId);

#[derive(Clone, Debug)]
pub struct Mark {
    /// Events up to this one can no longer be bound, by `CONSUMING` or `RESET`. They still block.
    pub floor: Option<Row>,
    /// Matches with an earlier time are dropped.
    pub suppressed_until: Micros,
    /// The key passed a limit: what happened up to this time is unknown.
    pub cut: Micros,
    /// The last time at which it matters. It never falls, so a stored mark outlives those it replaces.
    pub expires: Micros,
}

impl Mark {
    pub const NONE: Self =
        Self { floor: None, suppressed_until: Micros::MIN, cut: Micros::MIN, expires: Micros::MIN };
}

#[derive(Debug, Default)]
pub struct Marks {
    marks: AHashMap<Holder, Mark>,
    /// One entry a mark, which may be early: it is then put back.
    due: BinaryHeap<Reverse<(Micros, Holder)>>,
    counts: AHashMap<u32, u64>,
    /// Those changed since the last checkpoint. None while all are to be written.
    pub changed: Option<AHashSet<Holder>>,
}

impl Marks {
    #[inline]
    pub fn get(&self, holder: Holder) -> Option<&Mark> {
        self.marks.get(&holder)
    }

    /// Changes a mark, and keeps it at least until `expires`.
    pub fn update(
        &mut self,
        holder: Holder,
        expires: Micros,
        keys: &mut Keys,
        change: impl FnOnce(&mut Mark),
    ) {
        let mark = self.marks.entry(holder).or_insert_with(|| {
            keys.hold(holder.1);
            self.due.push(Reverse((expires, holder)));
            *self.counts.entry(holder.0).or_default() += 1;
            Mark::NONE
        });
        change(mark);
        mark.expires = mark.expires.max(expires);
        if let Some(changed) = &mut self.changed {
            changed.insert(holder);
        }
    }

    pub fn next_expiry(&self) -> Option<Micros> {
        self.due.peek().map(|Reverse((expires, _))| *expires)
    }

    #[inline]
    pub fn expire(&mut self, now: Micros, keys: &mut Keys) {
        while let Some(&Reverse((expires, holder))) = self.due.peek()
            && expires < now
        {
            self.due.pop();
            let Entry::Occupied(mark) = self.marks.entry(holder) else { continue };
            if mark.get().expires >= now {
                self.due.push(Reverse((mark.get().expires, holder)));
            } else {
                mark.remove();
                keys.drop_hold(holder.1);
                *self.counts.entry(holder.0).or_insert(1) -= 1;
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (Holder, &Mark)> {
        self.marks.iter().map(|(holder, mark)| (*holder, mark))
    }

    /// Of one member, or of all.
    pub fn usage(&self, member: Option<u32>) -> Usage {
        let all = self.marks.len() as u64;
        let entries = member.map_or(all, |member| self.counts.get(&member).copied().unwrap_or(0));
        Usage { entries, bytes: entries * MARK_BYTES, waiting: 0 }
    }
}
