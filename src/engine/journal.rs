//! A group's changelog records: their format, and which of them exist.
//!
//! New events and changed marks are appended as *segments*, which are never rewritten: each is
//! tombstoned when all that it holds has expired. Entries that are kept about equally long share a
//! segment, so that a few long-lived ones don't keep many short-lived ones stored. An event that
//! expires between two checkpoints is never written at all.
//!
//! | Key | Value, after the version byte |
//! |---|---|
//! | `e`, group id | the group's clock, and in version 2 a cursor; there only while the group has segments |
//! | `e`, group id, segment number, chunk number | a chunk of the segment |
//!
//! Key numbers are big-endian, of 8, 8 and 4 bytes. A segment is its expiry, then a kind: 0, the
//! columns of each input and events, each after its input's number; 1 and marks; or 2 and keys, each
//! with its head start. `split` must be able to find the key of every entry.

use std::collections::{BTreeMap, VecDeque};
use std::iter::Peekable;

use super::cursor::Cursor;
use crate::event::{Corrupt, Micros, Reader, Value, Writer};
use crate::plan::{Group, Plan};

use super::row::Row;
use super::state::{Mark, Waiting};

const PREFIX: u8 = b'e';
const VERSION: u8 = 1;
/// Of a clock that stands within a time.
const WITH_CURSOR: u8 = 2;
pub const EVENTS: u8 = 0;
pub const MARKS: u8 = 1;
pub const HEAD_STARTS: u8 = 2;

/// A segment is closed at this size. Only one huge entry makes it need a second chunk.
pub const SEGMENT_BYTES: usize = 256 << 10;
const CHUNK_BYTES: usize = 448 << 10;

/// Keys with their new values. None is a tombstone.
pub type Changes = Vec<(Vec<u8>, Option<Vec<u8>>)>;

/// What the changelog holds of one group, and what it lacks.
#[derive(Debug, Default)]
pub struct Journal {
    /// The events since the last checkpoint, each with how long it is kept. None before the first
    /// checkpoint, which writes all events: so tracking costs nothing where none is ever taken.
    unwritten: Option<VecDeque<(Row, Micros)>>,
    /// The chunks of each segment, by its expiry and number.
    segments: BTreeMap<(Micros, u64), u32>,
    next_segment: u64,
    has_clock: bool,
    /// Whether an event or timer was processed since the last checkpoint. If not, the stored clock
    /// may lag behind the real one, since a restore gives the same state from either.
    progressed: bool,
}

impl Journal {
    /// Notes a new event for the next checkpoint.
    #[inline]
    pub fn note(&mut self, waiting: &Waiting, group: &Group) {
        if let Some(unwritten) = &mut self.unwritten {
            let retentions =
                waiting.hits.iter().map(|(store, _)| group.stores[*store as usize].retention);
            unwritten.push_back((waiting.row.clone(), retentions.flatten().max().unwrap_or(0)));
        }
    }

    /// Drops the events that expired before a checkpoint wrote them.
    pub fn forget_expired(&mut self, now: Micros) {
        let Some(unwritten) = &mut self.unwritten else { return };
        while unwritten.pop_front_if(|(row, kept)| row.time.saturating_add(*kept) < now).is_some() {
        }
    }

    #[inline]
    pub fn note_progress(&mut self) {
        self.progressed = true;
    }

    pub fn next_expiry(&self) -> Option<Micros> {
        self.segments.keys().next().map(|(expires, _)| *expires)
    }

    /// Tombstones all that the group has stored.
    pub fn erase(self, group: u64, changes: &mut Changes) {
        for ((_, number), chunks) in self.segments {
            changes.extend((0..chunks).map(|chunk| (chunk_key(group, number, chunk), None)));
        }
        changes.extend(self.has_clock.then(|| (clock_key(group), None)));
    }

    /// Notes that the changelog has the group's clock.
    pub fn restore_clock(&mut self) {
        self.has_clock = true;
    }

    /// Notes a segment that the changelog has. Segments must come in the order of their numbers.
    pub fn restore_segment(&mut self, number: u64, expires: Micros, chunks: u32) {
        self.segments.insert((expires, number), chunks);
        self.next_segment = number + 1;
    }

    /// The events noted since the last call, which then count as written. The first call gives
    /// None: no event was noted, and all are unwritten.
    pub fn take_unwritten(&mut self) -> Option<VecDeque<(Row, Micros)>> {
        self.unwritten.replace(VecDeque::new())
    }

    /// Writes the events that are still needed at `clock`. Each comes with how long it is kept.
    pub fn write_events(
        &mut self,
        plan: &Plan,
        group: &Group,
        rows: &VecDeque<(Row, Micros)>,
        clock: Micros,
        changes: &mut Changes,
    ) {
        if rows.is_empty() {
            return;
        }
        let mut head = vec![EVENTS];
        for (input, slots) in group.inputs.iter().zip(&group.columns) {
            let columns = &plan.streams[input.index()].projection.columns;
            Writer(&mut head).some_columns(slots.iter().map(|slot| &columns[*slot as usize]));
        }
        let rows = rows.iter().map(|(row, kept)| (row, row.time.saturating_add(*kept), *kept));
        let write = |out: &mut Writer, row: &Row| {
            out.unsigned(row.input().into());
            row.write(&group.columns[usize::from(row.input())], out);
        };
        self.append((group.id, &head), rows.filter(|row| row.1 >= clock), write, changes);
    }

    /// Writes marks, each with its member and key.
    pub fn write_marks<'a>(
        &mut self,
        group: &Group,
        marks: impl Iterator<Item = (u32, &'a Value, &'a Mark)>,
        clock: Micros,
        changes: &mut Changes,
    ) {
        let marks =
            marks.map(|entry| (entry, entry.2.expires, entry.2.expires.saturating_sub(clock)));
        let write = |out: &mut Writer, (member, key, mark): (u32, &Value, &Mark)| {
            let pattern = &group.members[member as usize].plan;
            out.text(pattern.name());
            out.unsigned(pattern.incarnation);
            out.value(key);
            write_mark(out, mark);
        };
        self.append((group.id, &[MARKS]), marks, write, changes);
    }

    /// Ends a checkpoint: tombstones the segments that expired below `clock`, and writes the clock.
    pub fn write_clock(
        &mut self,
        group: u64,
        clock: Micros,
        cursor: Option<&Cursor>,
        changes: &mut Changes,
    ) {
        while let Some(segment) = self.segments.first_entry().filter(|first| first.key().0 < clock)
        {
            let ((_, number), chunks) = segment.remove_entry();
            changes.extend((0..chunks).map(|chunk| (chunk_key(group, number, chunk), None)));
        }
        let needs_clock = !self.segments.is_empty();
        if needs_clock != self.has_clock || (needs_clock && self.progressed) {
            let mut value = vec![cursor.map_or(VERSION, |_| WITH_CURSOR)];
            Writer(&mut value).signed(clock);
            cursor.into_iter().for_each(|cursor| cursor.write(&mut Writer(&mut value)));
            changes.push((clock_key(group), needs_clock.then_some(value)));
        }
        (self.has_clock, self.progressed) = (needs_clock, false);
    }

    /// Writes entries into segments that begin with `head`. Each comes with its expiry and lifetime.
    fn append<T>(
        &mut self,
        (group, head): (u64, &[u8]),
        entries: impl Iterator<Item = (T, Micros, Micros)>,
        write: impl Fn(&mut Writer, T),
        changes: &mut Changes,
    ) {
        let mut open: BTreeMap<u32, (Micros, Vec<u8>)> = BTreeMap::new();
        let mut close = |(expires, body): (Micros, Vec<u8>)| {
            self.write_segment((group, head), expires, &body, changes)
        };
        for (entry, expires, lifetime) in entries {
            // Lifetimes under some seconds are all alike, and above that within a factor of four.
            let class = lifetime.max(1 << 24).ilog2() / 2;
            let segment = open.entry(class).or_insert((expires, Vec::new()));
            segment.0 = segment.0.max(expires);
            write(&mut Writer(&mut segment.1), entry);
            if segment.1.len() >= SEGMENT_BYTES {
                open.remove(&class).into_iter().for_each(&mut close);
            }
        }
        open.into_values().for_each(close);
    }

    pub fn write_segment(
        &mut self,
        (group, head): (u64, &[u8]),
        expires: Micros,
        body: &[u8],
        changes: &mut Changes,
    ) {
        let mut bytes = Vec::with_capacity(10 + head.len() + body.len());
        Writer(&mut bytes).signed(expires);
        bytes.extend_from_slice(head);
        bytes.extend_from_slice(body);
        for (number, chunk) in (0..).zip(bytes.chunks(CHUNK_BYTES)) {
            let value = [&[VERSION], chunk].concat();
            changes.push((chunk_key(group, self.next_segment, number), Some(value)));
        }
        self.restore_segment(self.next_segment, expires, bytes.len().div_ceil(CHUNK_BYTES) as u32);
    }
}

fn clock_key(group: u64) -> Vec<u8> {
    [&[PREFIX][..], &group.to_be_bytes()].concat()
}

pub fn chunk_key(group: u64, segment: u64, chunk: u32) -> Vec<u8> {
    [&clock_key(group)[..], &segment.to_be_bytes(), &chunk.to_be_bytes()].concat()
}

/// A segment's bytes, and the number of its chunks. Those after the `first` are next in `records`.
pub fn join_chunks(
    (group, segment): (u64, u64),
    first: &[u8],
    records: &mut Peekable<impl Iterator<Item = (Vec<u8>, Vec<u8>)>>,
) -> Result<(Vec<u8>, u32), Corrupt> {
    let (mut bytes, mut chunks) = (payload(first)?.to_vec(), 1);
    while let Some((_, more)) =
        records.next_if(|(key, _)| *key == chunk_key(group, segment, chunks))
    {
        bytes.extend_from_slice(payload(&more)?);
        chunks += 1;
    }
    Ok((bytes, chunks))
}

/// The id of the group that a changelog record belongs to.
pub fn group_of_key(key: &[u8]) -> Option<u64> {
    Some(u64::from_be_bytes(*key.strip_prefix(&[PREFIX])?.first_chunk()?))
}

/// The group, and unless it is the clock's key, the segment and chunk.
pub fn parse_key(key: &[u8]) -> Option<(u64, Option<(u64, u32)>)> {
    let (group, rest) = key.strip_prefix(&[PREFIX])?.split_first_chunk()?;
    let chunk = match rest.split_first_chunk() {
        None if rest.is_empty() => None,
        None => return None,
        Some((segment, chunk)) => {
            Some((u64::from_be_bytes(*segment), u32::from_be_bytes(chunk.try_into().ok()?)))
        }
    };
    Some((u64::from_be_bytes(*group), chunk))
}

fn write_mark(out: &mut Writer, mark: &Mark) {
    [mark.expires, mark.suppressed_until, mark.cut].into_iter().for_each(|time| out.signed(time));
    out.unsigned(mark.floor.as_ref().map_or(0, |floor| u64::from(floor.input()) + 1));
    if let Some(floor) = &mark.floor {
        out.signed(floor.time);
        out.origin(&floor.origin());
    }
}

pub fn read_mark(reader: &mut Reader) -> Result<Mark, Corrupt> {
    let (expires, suppressed_until, cut) = (reader.signed()?, reader.signed()?, reader.signed()?);
    let floor = match reader.unsigned()?.checked_sub(1) {
        Some(input) => Some(Row::at(reader.signed()?, input as u8, reader.origin()?)),
        None => None,
    };
    Ok(Mark { floor, suppressed_until, cut, expires })
}

pub fn read_clock(value: &[u8]) -> Result<(Micros, Option<Cursor>), Corrupt> {
    let Some(mut reader) = value.strip_prefix(&[WITH_CURSOR]).map(Reader) else {
        return Ok((Reader(payload(value)?).signed()?, None));
    };
    Ok((reader.signed()?, Some(Cursor::read(&mut reader)?)))
}

/// A record's value after its version byte.
pub fn payload(value: &[u8]) -> Result<&[u8], Corrupt> {
    value.strip_prefix(&[VERSION]).ok_or(Corrupt("a state record has an unknown version"))
}
