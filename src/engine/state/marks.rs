//! A *mark* is what one pattern remembers of one key apart from its events: how far they are
//! consumed, and until when its matches are suppressed.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::hash_map::Entry;

use ahash::{AHashMap, AHashSet};

use crate::engine::output::Usage;
use crate::engine::row::Row;
use crate::event::{Corrupt, Micros, Reader, Writer};

use super::kept_rows::KeptRows;
use super::keys::{KeyId, Keys};

pub const MARK_BYTES: u64 = 240;

/// Added to the stored number of the floor's input, where rows follow. Format 1 has none.
const WITH_ROWS: u64 = 1 << 16;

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
    /// What a computed `FOR` has looked up.
    pub rows: Option<Box<KeptRows>>,
    /// The last time at which the mark matters. It never falls, so a mark in the changelog outlives
    /// the older ones that it replaces.
    pub expires: Micros,
}

impl Mark {
    pub const NONE: Self = Self {
        floor: None,
        suppressed_until: Micros::MIN,
        cut: Micros::MIN,
        rows: None,
        expires: Micros::MIN,
    };

    /// What it holds beyond [`MARK_BYTES`].
    pub fn row_bytes(&self) -> u64 {
        self.rows.as_ref().map_or(0, |rows| rows.bytes())
    }

    pub fn write(&self, out: &mut Writer) {
        [self.expires, self.suppressed_until, self.cut].into_iter().for_each(|it| out.signed(it));
        let input = self.floor.as_ref().map_or(0, |floor| u64::from(floor.input()) + 1);
        out.unsigned(input | if self.rows.is_some() { WITH_ROWS } else { 0 });
        if let Some(floor) = &self.floor {
            out.signed(floor.time);
            out.origin(&floor.origin());
        }
        self.rows.iter().for_each(|rows| rows.write(out));
    }

    pub fn read(reader: &mut Reader) -> Result<Self, Corrupt> {
        let (expires, suppressed_until, cut) =
            (reader.signed()?, reader.signed()?, reader.signed()?);
        let input = reader.unsigned()?;
        let floor = match (input & !WITH_ROWS).checked_sub(1) {
            Some(input) => Some(Row::at(reader.signed()?, input as u8, reader.origin()?)),
            None => None,
        };
        let rows =
            (input & WITH_ROWS != 0).then(|| KeptRows::read(reader).map(Box::new)).transpose()?;
        Ok(Self { floor, suppressed_until, cut, rows, expires })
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
    row_bytes: u64,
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
        self.row_bytes -= mark.row_bytes();
        change(mark);
        self.row_bytes += mark.row_bytes();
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
                self.row_bytes -= mark.remove().row_bytes();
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
        for ((member, _), mark) in &evicted {
            self.row_bytes -= mark.row_bytes();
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
        self.marks.len() as u64 * MARK_BYTES + self.row_bytes
    }

    /// The usage of one member's marks, or of all.
    pub fn usage(&self, member: Option<u32>) -> Usage {
        let (held, spilled) = match member {
            None => (self.marks.len() as u64, self.spilled.values().sum()),
            Some(member) => [&self.counts, &self.spilled]
                .map(|counts| counts.get(&member).copied().unwrap_or(0))
                .into(),
        };
        let bytes = member.map_or(self.bytes(), |_| held * MARK_BYTES);
        Usage { entries: held + spilled, bytes, ..Usage::default() }
    }
}
