//! Writes a group's changes as changelog records, and reads them back.
//!
//! New events and changed marks are appended as *segments*, which are never rewritten: each is
//! tombstoned when all that it holds has expired. Entries that are kept about equally long share a
//! segment, so that a few long-lived ones don't keep many short-lived ones stored. An event that
//! expires between two checkpoints is never written at all.
//!
//! | Key | Value, after the version byte |
//! |---|---|
//! | `e`, group id | the group's clock; there only while the group has segments |
//! | `e`, group id, segment number, chunk number | a chunk of the segment |
//!
//! Key numbers are big-endian, of 8, 8 and 4 bytes. A segment is its expiry, then a kind: 0, the
//! columns of each input and events, each after its input's number; or 1 and marks.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use crate::event::{Corrupt, Event, Micros, Reader, StreamId, Writer};
use crate::plan::{Group, Plan};

use super::Engine;
use super::memory::{Spares, prefetch_event};
use super::row::Row;
use super::state::{GroupState, Holder, Mark, Waiting};

const PREFIX: u8 = b'e';
const VERSION: u8 = 1;
const EVENTS: u8 = 0;
const MARKS: u8 = 1;

/// A segment is closed at this size. Only one huge entry makes it need a second chunk.
const SEGMENT_BYTES: usize = 256 << 10;
const CHUNK_BYTES: usize = 448 << 10;

/// Keys with their new values. None is a tombstone.
pub type Changes = Vec<(Vec<u8>, Option<Vec<u8>>)>;

/// What the changelog holds of one group, and what it lacks.
#[derive(Debug, Default)]
pub struct Journal {
    /// New events with how long they are kept. None while all are to be written, which costs
    /// nothing where no checkpoint is ever taken.
    unwritten: Option<VecDeque<(Row, Micros)>>,
    /// The chunks of each segment, by its expiry and number.
    segments: BTreeMap<(Micros, u64), u32>,
    next_segment: u64,
    has_clock: bool,
    /// The stored clock may lag, so long as nothing was processed in between.
    progressed: bool,
}

impl Journal {
    #[inline]
    pub fn note(&mut self, waiting: &Waiting, group: &Group) {
        if let Some(unwritten) = &mut self.unwritten {
            let retentions =
                waiting.hits.iter().map(|(store, _)| group.stores[*store as usize].retention);
            unwritten.push_back((waiting.row.clone(), retentions.flatten().max().unwrap_or(0)));
        }
    }

    /// Lets go of events that expired unwritten while they are still in the cache.
    pub fn forget_expired(&mut self, now: Micros, spares: &mut Spares) {
        let Some(unwritten) = &mut self.unwritten else { return };
        while let Some((row, _)) =
            unwritten.pop_front_if(|(row, kept)| row.time.saturating_add(*kept) < now)
        {
            unwritten.get(8).into_iter().for_each(|(row, _)| prefetch_event(&row.event));
            spares.recycle(row.event);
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
            let mut bytes = Vec::with_capacity(10 + head.len() + body.len());
            Writer(&mut bytes).signed(expires);
            bytes.extend_from_slice(head);
            bytes.extend_from_slice(&body);
            for (number, chunk) in (0..).zip(bytes.chunks(CHUNK_BYTES)) {
                let value = [&[VERSION], chunk].concat();
                changes.push((chunk_key(group, self.next_segment, number), Some(value)));
            }
            self.segments
                .insert((expires, self.next_segment), bytes.len().div_ceil(CHUNK_BYTES) as u32);
            self.next_segment += 1;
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
}

fn clock_key(group: u64) -> Vec<u8> {
    [&[PREFIX][..], &group.to_be_bytes()].concat()
}

fn chunk_key(group: u64, segment: u64, chunk: u32) -> Vec<u8> {
    [&clock_key(group)[..], &segment.to_be_bytes(), &chunk.to_be_bytes()].concat()
}

/// The group, and unless it is the clock's key, the segment and chunk.
fn parse_key(key: &[u8]) -> Option<(u64, Option<(u64, u32)>)> {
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

impl GroupState {
    fn checkpoint(&mut self, plan: &Plan, changes: &mut Changes) {
        let (group, clock) = (self.plan.id, self.clock);
        let rows =
            self.journal.unwritten.replace(VecDeque::new()).unwrap_or_else(|| self.rows().into());
        if !rows.is_empty() {
            let mut head = vec![EVENTS];
            for input in &self.plan.inputs {
                Writer(&mut head).columns(&plan.streams[input.index()].projection);
            }
            let rows = rows.iter().enumerate().map(|(index, (row, kept))| {
                rows.get(index + 8).into_iter().for_each(|(row, _)| prefetch_event(&row.event));
                (row, row.time.saturating_add(*kept), *kept)
            });
            let write = |out: &mut Writer, row: &Row| {
                out.unsigned(row.input.into());
                out.event(&row.event);
            };
            self.journal.append((group, &head), rows.filter(|row| row.1 >= clock), write, changes);
        }

        let mut holders: Vec<Holder> = match self.marks.changed.replace(Default::default()) {
            Some(changed) => changed.into_iter().collect(),
            None => self.marks.iter().map(|(holder, _)| holder).collect(),
        };
        holders.sort_unstable();
        let marks =
            holders.into_iter().filter_map(|holder| Some((holder, self.marks.get(holder)?)));
        let marks =
            marks.map(|entry| (entry, entry.1.expires, entry.1.expires.saturating_sub(clock)));
        let write = |out: &mut Writer, ((member, key), mark): (Holder, &Mark)| {
            let pattern = &self.plan.members[member as usize].plan;
            out.text(pattern.name());
            out.unsigned(pattern.incarnation);
            out.value(self.keys.get(key));
            write_mark(out, mark);
        };
        self.journal.append((group, &[MARKS]), marks, write, changes);

        let journal = &mut self.journal;
        while let Some(segment) =
            journal.segments.first_entry().filter(|first| first.key().0 < clock)
        {
            let ((_, number), chunks) = segment.remove_entry();
            changes.extend((0..chunks).map(|chunk| (chunk_key(group, number, chunk), None)));
        }
        let needs_clock = !journal.segments.is_empty();
        if needs_clock != journal.has_clock || (needs_clock && journal.progressed) {
            let mut value = vec![VERSION];
            Writer(&mut value).signed(clock);
            changes.push((clock_key(group), needs_clock.then_some(value)));
        }
        (journal.has_clock, journal.progressed) = (needs_clock, false);
    }
}

fn write_mark(out: &mut Writer, mark: &Mark) {
    [mark.expires, mark.suppressed_until, mark.cut].into_iter().for_each(|time| out.signed(time));
    out.unsigned(mark.floor.as_ref().map_or(0, |floor| u64::from(floor.input) + 1));
    if let Some(floor) = &mark.floor {
        out.signed(floor.time);
        out.origin(&floor.event.origin);
    }
}

fn read_mark(reader: &mut Reader) -> Result<Mark, Corrupt> {
    let (expires, suppressed_until, cut) = (reader.signed()?, reader.signed()?, reader.signed()?);
    let floor = match reader.unsigned()?.checked_sub(1) {
        Some(input) => {
            let (time, origin) = (reader.signed()?, reader.origin()?);
            let place =
                Event { time, stream: StreamId::default(), origin, values: Default::default() };
            Some(Row::new(Rc::new(place), input as u32))
        }
        None => None,
    };
    Ok(Mark { floor, suppressed_until, cut, expires })
}

impl Engine {
    /// Adds all that changed since the last call. Later entries replace earlier ones of their key.
    pub fn checkpoint(&mut self, changes: &mut Changes) {
        changes.append(&mut self.retired);
        self.groups.iter_mut().for_each(|group| group.checkpoint(&self.plan, changes));
    }

    /// Gives a new engine the state in these records, which an older plan may have written.
    pub fn restore(&mut self, records: BTreeMap<Vec<u8>, Vec<u8>>) -> Result<(), Corrupt> {
        let groups: BTreeMap<_, _> =
            self.groups.iter().map(|group| (group.plan.id, group.id)).collect();
        let mut records = records.into_iter().peekable();
        while let Some((key, value)) = records.next() {
            let (id, chunk) = parse_key(&key).ok_or(Corrupt("a state key has an unknown form"))?;
            let mut bytes = payload(&value)?.to_vec();
            match (groups.get(&id), chunk) {
                (None, _) => self.retired.push((key, None)),
                (Some(&group), None) => {
                    self.groups[group].clock = Reader(&bytes).signed()?;
                    self.groups[group].journal.has_clock = true;
                }
                (Some(&group), Some((number, 0))) => {
                    let mut chunks = 1;
                    while let Some((_, more)) =
                        records.next_if(|(key, _)| *key == chunk_key(id, number, chunks))
                    {
                        bytes.extend_from_slice(payload(&more)?);
                        chunks += 1;
                    }
                    let expires = self.restore_segment(group, &mut Reader(&bytes))?;
                    let journal = &mut self.groups[group].journal;
                    journal.segments.insert((expires, number), chunks);
                    journal.next_segment = number + 1;
                }
                (Some(_), Some(_)) => return Err(Corrupt("a chunk of a segment is missing")),
            }
        }
        for group in 0..self.groups.len() {
            self.catch_up(group);
            self.groups[group].journal.unwritten = Some(VecDeque::new());
            self.groups[group].marks.changed = Some(Default::default());
        }
        Ok(())
    }

    /// Returns the segment's expiry.
    fn restore_segment(&mut self, group: usize, reader: &mut Reader) -> Result<Micros, Corrupt> {
        let plan = std::sync::Arc::clone(&self.plan);
        let expires = reader.signed()?;
        match reader.byte()? {
            EVENTS => {
                let inputs = plan.groups[group].inputs.iter().map(|input| {
                    Ok((*input, reader.columns(&plan.streams[input.index()].projection)?))
                });
                let inputs = inputs.collect::<Result<Vec<_>, _>>()?;
                while !reader.is_empty() {
                    let input = inputs.get(reader.unsigned()? as usize);
                    let (stream, columns) =
                        input.ok_or(Corrupt("an event has an unknown stream"))?;
                    self.readmit(group, &Rc::new(reader.event(*stream, columns)?), |_| true);
                }
            }
            MARKS => {
                while !reader.is_empty() {
                    let (name, incarnation, key) =
                        (reader.text()?, reader.unsigned()?, reader.value()?);
                    let mark = read_mark(reader)?;
                    let pattern = plan
                        .pattern_id(name)
                        .filter(|&id| plan.patterns[id].incarnation == incarnation);
                    if let Some((own, member)) = pattern.and_then(|id| plan.placement(id))
                        && own == group
                    {
                        self.groups[group].put_mark(member as u32, &key, mark);
                    }
                }
            }
            _ => return Err(Corrupt("a segment has an unknown kind")),
        }
        Ok(expires)
    }
}

fn payload(value: &[u8]) -> Result<&[u8], Corrupt> {
    value.strip_prefix(&[VERSION]).ok_or(Corrupt("a state record has an unknown version"))
}
