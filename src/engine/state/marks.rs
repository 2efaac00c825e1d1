//! A *mark* is what one pattern remembers of one key apart from its events: how far they are
//! consumed, and until when its matches are suppressed.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::hash_map::Entry;

use ahash::{AHashMap, AHashSet};

use crate::engine::output::Usage;
use crate::engine::row::Row;
use crate::event::{Corrupt, Micros, Reader, Writer};

use super::keys::{KeyId, Keys};

pub const MARK_BYTES: u64 = 240;

/// Whose mark or timer it is: a pattern, by its number in the group, and a key.
pub type Holder = (u32, KeyId);

#[derive(Clone, Debug)]
pub struct Mark {
    /// Events up to this one can no longer be bound, by `CONSUMING` or `RESET`. They still block.
    pub floor: Option<Row>,
    /// Matches with an earlier time are dropped.
    pub suppressed_until: Micros,
    /// The key passed a limit: what happened up to this time is unknown.
    pub cut: Micros,
    /// The last time at which the mark matters. It never falls, so a mark in the changelog outlives
    /// the older ones that it replaces.
    pub expires: Micros,
}

impl Mark {
    pub const NONE: Self =
        Self { floor: None, suppressed_until: Micros::MIN, cut: Micros::MIN, expires: Micros::MIN };

    pub fn write(&self, out: &mut Writer) {
        [self.expires, self.suppressed_until, self.cut].into_iter().for_each(|it| out.signed(it));
        out.unsigned(self.floor.as_ref().map_or(0, |floor| u64::from(floor.input()) + 1));
        if let Some(floor) = &self.floor {
            out.signed(floor.time);
            out.origin(&floor.origin());
        }
    }

    pub fn read(reader: &mut Reader) -> Result<Self, Corrupt> {
        let (expires, suppressed_until, cut) =
            (reader.signed()?, reader.signed()?, reader.signed()?);
        let floor = match reader.unsigned()?.checked_sub(1) {
            Some(input) => Some(Row::at(reader.signed()?, input as u8, reader.origin()?)),
            None => None,
        };
        Ok(Self { floor, suppressed_until, cut, expires })
    }
}

/// The marks that the changelog lacks.
#[derive(Debug, Default)]
pub enum Unwritten {
    /// Changes aren't tracked before the first checkpoint, so they cost nothing where none is taken.
    #[default]
    All,
    Only(AHashSet<Holder>),
}

#[derive(Debug, Default)]
pub struct Marks {
    marks: AHashMap<Holder, Mark>,
    /// One entry for each mark. If the mark was extended since, the entry is queued again when due.
    due: BinaryHeap<Reverse<(Micros, Holder)>>,
    /// By member.
    counts: AHashMap<u32, u64>,
    spilled: AHashMap<u32, u64>,
    unwritten: Unwritten,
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
        if let Unwritten::Only(changed) = &mut self.unwritten {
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

    pub fn unwritten(&self) -> &Unwritten {
        &self.unwritten
    }

    pub fn replace_unwritten(&mut self, unwritten: Unwritten) -> Unwritten {
        std::mem::replace(&mut self.unwritten, unwritten)
    }

    /// Takes the marks of some keys out, for the disk. The caller drops their holds.
    pub fn evict(&mut self, leaves: impl Fn(KeyId) -> bool) -> Vec<(Holder, Mark)> {
        let evicted: Vec<_> = self.marks.extract_if(|(_, key), _| leaves(*key)).collect();
        self.due.retain(|Reverse((_, (_, key)))| !leaves(*key));
        for ((member, _), _) in &evicted {
            *self.counts.entry(*member).or_insert(1) -= 1;
            *self.spilled.entry(*member).or_default() += 1;
        }
        evicted
    }

    /// Takes a mark back from the disk. That is no change.
    pub fn recall(&mut self, holder: Holder, mark: Mark, keys: &mut Keys) {
        let unwritten = self.replace_unwritten(Unwritten::All);
        self.update(holder, mark.expires, keys, |new| *new = mark);
        self.unwritten = unwritten;
        self.forget_spilled(holder.0);
    }

    pub fn has_spilled(&self) -> bool {
        self.spilled.values().any(|count| *count > 0)
    }

    pub fn forget_spilled(&mut self, member: u32) {
        *self.spilled.entry(member).or_insert(1) -= 1;
    }

    pub fn bytes(&self) -> u64 {
        self.marks.len() as u64 * MARK_BYTES
    }

    /// The usage of one member's marks, or of all.
    pub fn usage(&self, member: Option<u32>) -> Usage {
        let (held, spilled) = match member {
            None => (self.marks.len() as u64, self.spilled.values().sum()),
            Some(member) => [&self.counts, &self.spilled]
                .map(|counts| counts.get(&member).copied().unwrap_or(0))
                .into(),
        };
        Usage { entries: held + spilled, bytes: held * MARK_BYTES, ..Usage::default() }
    }
}
