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
//! columns of each input and events, each after its input's number; 1 and marks; 2 and keys, each
//! with its head start; or 3, the columns, and for each key the id of its totals, itself and its panes.
//! `split` must be able to find the key of every entry.

use std::collections::VecDeque;
use std::iter::Peekable;

use super::cursor::Cursor;
use crate::event::{ColumnMap, Corrupt, Event, Micros, Reader, StreamId, Value, Writer};
use crate::plan::{Group, Plan};

use super::row::Row;
use super::segments::{Life, Segment, Segments};
use super::state::{Mark, Pane, Waiting};

const PREFIX: u8 = b'e';
const VERSION: u8 = 1;
/// Of a clock that stands within a time.
const WITH_CURSOR: u8 = 2;
pub const EVENTS: u8 = 0;
pub const MARKS: u8 = 1;
pub const HEAD_STARTS: u8 = 2;
pub const TOTALS: u8 = 3;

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
    unwritten: Option<VecDeque<(Row, Life)>>,
    pub segments: Segments,
    /// The clock of the checkpoint that is being written.
    clock: Micros,
    has_clock: bool,
    /// Whether an event or timer was processed since the last checkpoint. If not, the stored clock
    /// may lag behind the real one, since a restore gives the same state from either.
    progressed: bool,
}

impl Journal {
    /// Notes a new event for the next checkpoint.
    #[inline(always)]
    pub fn note(&mut self, waiting: &Waiting, group: &Group) {
        if let Some(unwritten) = &mut self.unwritten {
            let life = life(waiting, group);
            waiting.row.copy_to(|row| unwritten.push_back((row, life)));
        }
    }

    /// Drops the events that expired before a checkpoint wrote them.
    pub fn forget_expired(&mut self, now: Micros) {
        let Some(unwritten) = &mut self.unwritten else { return };
        while unwritten.pop_front_if(|(_, life)| life.expires < now).is_some() {}
    }

    #[inline]
    pub fn note_progress(&mut self) {
        self.progressed = true;
    }

    pub fn next_expiry(&self) -> Option<Micros> {
        self.segments.next_expiry()
    }

    /// Tombstones all that the group has stored.
    pub fn erase(mut self, group: u64, changes: &mut Changes) {
        tombstone(group, self.segments.take_expired(None), changes);
        changes.extend(self.has_clock.then(|| (clock_key(group), None)));
    }

    /// Notes that the changelog has the group's clock.
    pub fn restore_clock(&mut self) {
        self.has_clock = true;
    }

    /// The events noted since the last call, which then count as written. The first call gives
    /// None: no event was noted, and all are unwritten.
    pub fn take_unwritten(&mut self) -> Option<VecDeque<(Row, Life)>> {
        self.unwritten.replace(VecDeque::new())
    }

    /// Takes back the room of the events that were written, since about as many will follow.
    pub fn reuse(&mut self, mut written: VecDeque<(Row, Life)>) {
        let room = 4 * written.len();
        written.clear();
        written.shrink_to(room);
        self.unwritten = Some(written);
    }

    /// Begins a checkpoint.
    pub fn begin(&mut self, clock: Micros) {
        self.clock = clock;
    }

    /// Writes those of the events that are still needed.
    pub fn write_events<'a>(
        &mut self,
        (plan, group): (&Plan, &Group),
        rows: impl ExactSizeIterator<Item = &'a (Row, Life)>,
        changes: &mut Changes,
    ) {
        if rows.len() == 0 {
            return;
        }
        let clock = self.clock;
        let needed = rows.filter(|(_, life)| life.expires >= clock);
        let rows = needed.map(|(row, life)| (row, *life, life.expires.saturating_sub(row.time)));
        let write = |out: &mut Writer, row: &Row| write_row(group, row, out);
        self.append((group.id, &head(EVENTS, plan, group)), rows, write, changes);
    }

    /// Writes entries that [`totals_entry`] made, each with its expiry.
    pub fn write_totals(
        &mut self,
        (plan, group): (&Plan, &Group),
        entries: &[(Vec<u8>, Micros)],
        changes: &mut Changes,
    ) {
        let clock = self.clock;
        let entries = entries.iter().map(|(bytes, expires)| {
            let life = Life { expires: *expires, condensed: Micros::MIN };
            (bytes, life, expires.saturating_sub(clock))
        });
        let write = |out: &mut Writer, bytes: &Vec<u8>| out.0.extend_from_slice(bytes);
        self.append((group.id, &head(TOTALS, plan, group)), entries, write, changes);
    }

    /// Writes marks, each after its member and key.
    pub fn write_marks(
        &mut self,
        group: &Group,
        marks: &[(u32, Value, Mark)],
        changes: &mut Changes,
    ) {
        let clock = self.clock;
        let marks = marks.iter().map(|entry @ (.., mark)| {
            (entry, Life::until(mark.expires), mark.expires.saturating_sub(clock))
        });
        let write = |out: &mut Writer, (member, key, mark): &(u32, Value, Mark)| {
            let pattern = &group.members[*member as usize].plan;
            out.text(pattern.name());
            out.unsigned(pattern.incarnation);
            out.value(key);
            mark.write(out);
        };
        self.append((group.id, &[MARKS]), marks, write, changes);
    }

    /// Ends a checkpoint.
    pub fn write_clock(
        &mut self,
        group: u64,
        clock: Micros,
        cursor: Option<&Cursor>,
        changes: &mut Changes,
    ) {
        let needs_clock = !self.segments.is_empty();
        if needs_clock != self.has_clock || (needs_clock && self.progressed) {
            let mut value = vec![cursor.map_or(VERSION, |_| WITH_CURSOR)];
            Writer(&mut value).signed(clock);
            cursor.into_iter().for_each(|cursor| cursor.write(&mut Writer(&mut value)));
            changes.push((clock_key(group), needs_clock.then_some(value)));
        }
        (self.has_clock, self.progressed) = (needs_clock, false);
    }

    /// Writes entries into segments that begin with `head`. Each comes with its life and its length.
    fn append<T>(
        &mut self,
        (group, head): (u64, &[u8]),
        entries: impl Iterator<Item = (T, Life, Micros)>,
        write: impl Fn(&mut Writer, T),
        changes: &mut Changes,
    ) {
        // There are few classes, and most entries are of the first.
        let mut open: Vec<((u32, bool), Life, Vec<u8>)> = Vec::new();
        for (entry, life, lifetime) in entries {
            // Lifetimes under some seconds are all alike, and above that within a factor of four.
            let class = (lifetime.max(1 << 24).ilog2() / 2, life.condensed < life.expires);
            let place = open.iter().position(|segment| segment.0 == class).unwrap_or_else(|| {
                open.push((class, Life::NONE, Vec::new()));
                open.len() - 1
            });
            let (_, longest, body) = &mut open[place];
            *longest = longest.max(life);
            write(&mut Writer(body), entry);
            if body.len() >= SEGMENT_BYTES {
                self.write_segment(
                    (group, head),
                    std::mem::replace(longest, Life::NONE),
                    body,
                    changes,
                );
                body.clear();
            }
        }
        open.sort_unstable_by_key(|(class, ..)| *class);
        for (_, life, body) in open.iter().filter(|(.., body)| !body.is_empty()) {
            self.write_segment((group, head), *life, body, changes);
        }
    }

    pub fn write_segment(
        &mut self,
        (group, head): (u64, &[u8]),
        life: Life,
        body: &[u8],
        changes: &mut Changes,
    ) {
        let mut bytes = Vec::with_capacity(10 + head.len() + body.len());
        Writer(&mut bytes).signed(life.expires);
        bytes.extend_from_slice(head);
        bytes.extend_from_slice(body);
        let segment = self.segments.next_number;
        for (number, chunk) in (0..).zip(bytes.chunks(CHUNK_BYTES)) {
            let value = [&[VERSION], chunk].concat();
            changes.push((chunk_key(group, segment, number), Some(value)));
        }
        let chunks = bytes.len().div_ceil(CHUNK_BYTES) as u32;
        self.segments.add(Segment { number: segment, chunks }, bytes.len(), life, self.clock);
    }
}

/// How long the stores that an event is to enter need it.
#[inline]
pub fn life(waiting: &Waiting, group: &Group) -> Life {
    let lives = waiting.hits.iter().map(|(store, _)| life_in(group, *store));
    lives.fold(Life::until(0), Life::max).from(waiting.row.time)
}

/// How long a store needs an event of time zero.
#[inline]
pub fn life_in(group: &Group, store: u32) -> Life {
    let store = &group.stores[store as usize];
    let expires = store.retention.unwrap_or(0);
    Life { expires, condensed: if store.condensing.is_some() { 0 } else { expires } }
}

pub fn tombstone(group: u64, segments: Vec<Segment>, changes: &mut Changes) {
    for Segment { number, chunks } in segments {
        changes.extend((0..chunks).map(|chunk| (chunk_key(group, number, chunk), None)));
    }
}

/// The kind, and the columns that the group has of each input.
fn head(kind: u8, plan: &Plan, group: &Group) -> Vec<u8> {
    let mut head = vec![kind];
    for (input, slots) in group.inputs.iter().zip(&group.columns) {
        let columns = &plan.streams[input.index()].projection.columns;
        Writer(&mut head).some_columns(slots.iter().map(|slot| &columns[*slot as usize]));
    }
    head
}

#[inline]
fn write_row(group: &Group, row: &Row, out: &mut Writer) {
    out.unsigned(row.input().into());
    row.write(&group.columns[usize::from(row.input())], out);
}

/// By input, its stream and the columns that a segment has of it.
pub type Inputs = [(StreamId, ColumnMap)];

pub fn read_event(reader: &mut Reader, inputs: &Inputs) -> Result<Event, Corrupt> {
    let input = inputs.get(reader.unsigned()? as usize);
    let (stream, columns) = input.ok_or(Corrupt("an event has an unknown stream"))?;
    reader.event(*stream, columns)
}

pub fn totals_entry(group: &Group, id: u64, key: &Value, panes: &[Pane]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let out = &mut Writer(&mut bytes);
    out.unsigned(id);
    out.value(key);
    out.unsigned(panes.len() as u64);
    panes.iter().for_each(|pane| pane.write(out, |row, out| write_row(group, row, out)));
    bytes
}

/// Reads what [`totals_entry`] wrote: the id, the key and the panes.
pub fn read_totals(
    reader: &mut Reader,
    inputs: &Inputs,
) -> Result<(u64, Value, Vec<Pane>), Corrupt> {
    let row = |reader: &mut Reader| {
        let event = read_event(reader, inputs)?;
        let input = inputs.iter().position(|(stream, _)| *stream == event.stream).unwrap_or(0);
        Ok(Row::new(&event, input as u8, &Vec::from_iter(0..event.values.len() as u32)))
    };
    let (id, key) = (reader.unsigned()?, reader.value()?);
    let panes = (0..reader.count()?).map(|_| Pane::read(reader, row));
    Ok((id, key, panes.collect::<Result<_, _>>()?))
}

/// For a key that ends with that of a chunk: all up to the group's id, and the rest.
pub fn split_chunk_key(key: &[u8]) -> Option<(&[u8], &[u8; 12])> {
    parse_key(key.last_chunk::<21>()?).and(key.split_last_chunk())
}

/// Whether it is the key of a segment's first chunk.
pub fn begins_segment(key: &[u8]) -> bool {
    matches!(parse_key(key), Some((_, Some((_, 0)))))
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
