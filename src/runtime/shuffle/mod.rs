//! Shuffle records: how events, switches and reports travel from task to task.
//!
//! A record is the format, the newest catalog version among its frames, and the frames, each with
//! its length. A frame is its kind, its sender and a body. A frame too long for one record is cut
//! into fragments, which are frames themselves.

use std::collections::BTreeMap;

use serde::Serialize;

use super::records::{Outgoing, PIECE_BYTES, Records};
use crate::event::{Corrupt, Event, Reader, StreamId, Writer};
use crate::plan::Plan;
use crate::runtime::time::progress::Report;
use crate::runtime::versions::deployment::Deployment;
use crate::runtime::versions::starts::Switch;

const FORMAT: u8 = 1;

/// The stream's name, its columns, and events to the end.
const EVENTS: u8 = 0;
const SWITCH: u8 = 1;
const REPORT: u8 = 2;
/// Its index, the count, and bytes to the end.
const FRAGMENT: u8 = 3;

/// A frame of events is closed when it reaches this size.
const FRAME_BYTES: usize = PIECE_BYTES / 2;

/// Frames in the order of sending, each with its task, or None for every task.
#[derive(Default)]
pub struct Frames {
    version: u64,
    frames: Vec<(Option<u32>, Vec<u8>)>,
}

/// What a task will send with its next commit.
pub struct Outbox {
    sender: u32,
    tasks: u32,
    /// By stream and then by task: frames of events that still grow.
    open: Vec<Vec<Vec<u8>>>,
    closed: Frames,
    bytes: usize,
}

impl Outbox {
    pub fn new(sender: u32, tasks: u32) -> Self {
        Self { sender, tasks, open: Vec::new(), closed: Frames::default(), bytes: 0 }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    #[inline]
    pub fn event(&mut self, to: u32, event: &Event, plan: &Plan) {
        let stream = event.stream.index();
        if self.open.get(stream).is_none_or(Vec::is_empty) {
            self.open.resize_with(self.open.len().max(stream + 1), Vec::new);
            self.open[stream].resize_with(self.tasks as usize, Vec::new);
        }
        let frame = &mut self.open[stream][to as usize];
        let before = frame.len();
        if before == 0 {
            *frame = head(EVENTS, self.sender);
            Writer(frame).text(&plan.streams[stream].definition.name);
            Writer(frame).columns(&plan.streams[stream].projection);
        }
        Writer(frame).event(event);
        self.bytes += frame.len() - before;
        if frame.len() >= FRAME_BYTES {
            let frame = std::mem::take(frame);
            self.close(Some(to), frame);
        }
    }

    pub fn switch(&mut self, switch: &Switch) {
        self.tell_all(SWITCH, switch);
    }

    pub fn report(&mut self, report: &Report) {
        self.tell_all(REPORT, report);
    }

    /// Whatever is told follows the events that were sent before it.
    fn tell_all(&mut self, kind: u8, body: &impl Serialize) {
        self.close_events();
        self.close(None, crate::runtime::task::checkpoint::append(head(kind, self.sender), body));
    }

    fn close_events(&mut self) {
        for frames in std::mem::take(&mut self.open) {
            for (to, frame) in (0..).zip(frames).filter(|(_, frame)| !frame.is_empty()) {
                self.close(Some(to), frame);
            }
        }
    }

    fn close(&mut self, to: Option<u32>, frame: Vec<u8>) {
        if frame.len() <= PIECE_BYTES {
            return self.closed.frames.push((to, frame));
        }
        let pieces = frame.chunks(PIECE_BYTES);
        let count = pieces.len() as u64;
        for (index, piece) in (0..).zip(pieces) {
            let mut fragment = head(FRAGMENT, self.sender);
            Writer(&mut fragment).unsigned(index);
            Writer(&mut fragment).unsigned(count);
            fragment.extend_from_slice(piece);
            self.closed.frames.push((to, fragment));
        }
    }

    pub fn take(&mut self, version: u64) -> Frames {
        self.close_events();
        self.bytes = 0;
        Frames { version, ..std::mem::take(&mut self.closed) }
    }
}

fn head(kind: u8, sender: u32) -> Vec<u8> {
    let mut frame = vec![kind];
    Writer(&mut frame).unsigned(sender.into());
    frame
}

/// Packs the frames of a worker's tasks into as few records as will hold them.
pub fn pack(senders: &[&Frames], topic: &str, tasks: u32) -> Records {
    let mut head = vec![FORMAT];
    Writer(&mut head).unsigned(senders.iter().map(|frames| frames.version).max().unwrap_or(0));
    let mut values = vec![head.clone(); tasks as usize];
    let mut records = Records::default();
    let mut flush = |task: u32, value: &mut Vec<u8>| {
        if value.len() > head.len() {
            let (partition, whole) = (Some(task as i32), Some(&value[..]));
            records.push(Outgoing { topic, partition, value: whole, ..Outgoing::default() }, []);
            value.truncate(head.len());
        }
    };
    for (to, frame) in senders.iter().flat_map(|sender| &sender.frames) {
        for task in to.map_or(0..tasks, |task| task..task + 1) {
            let value = &mut values[task as usize];
            if value.len() + frame.len() > PIECE_BYTES {
                flush(task, value);
            }
            Writer(value).bytes(frame);
        }
    }
    (0..).zip(&mut values).for_each(|(task, value)| flush(task, value));
    records
}

/// Takes what a shuffle record holds.
pub trait Receiver {
    fn event(&mut self, event: Event);
    fn switch(&mut self, sender: u32, switch: Switch);
    fn report(&mut self, sender: u32, report: Report);
}

/// A task's place in its shuffle partition.
#[derive(Default)]
pub struct Inbox {
    pub position: i64,
    /// By sender, the frames of which only some fragments have come.
    partial: BTreeMap<u32, Partial>,
}

struct Partial {
    first_offset: i64,
    pieces: u64,
    frame: Vec<u8>,
}

impl Inbox {
    pub fn at(position: i64) -> Self {
        Self { position, ..Self::default() }
    }

    /// Where a restore must start. Fragments aren't stored, and reading a frame twice is harmless.
    pub fn resume_position(&self) -> i64 {
        self.partial.values().map(|partial| partial.first_offset).fold(self.position, i64::min)
    }

    /// The catalog version that a task needs before it may read this record.
    pub fn version_needed(value: &[u8]) -> Result<u64, Corrupt> {
        Self::head(&mut Reader(value))
    }

    fn head(reader: &mut Reader) -> Result<u64, Corrupt> {
        match reader.byte()? {
            FORMAT => reader.unsigned(),
            _ => Err(Corrupt("a shuffle record has an unknown format")),
        }
    }

    pub fn read(
        &mut self,
        offset: i64,
        value: &[u8],
        deployment: &Deployment,
        receiver: &mut impl Receiver,
    ) -> Result<(), Corrupt> {
        let mut record = Reader(value);
        Self::head(&mut record)?;
        while !record.is_empty() {
            let frame = record.bytes()?;
            let (kind, sender, mut body) = open(frame)?;
            // Without transactions a sender may die between fragments. It then starts again.
            let partial = self.partial.remove(&sender);
            if kind != FRAGMENT {
                deliver(frame, deployment, receiver)?;
                continue;
            }
            let (index, count) = (body.unsigned()?, body.unsigned()?);
            let mut partial = match partial {
                _ if index == 0 => Partial { first_offset: offset, pieces: 0, frame: Vec::new() },
                Some(partial) if partial.pieces == index => partial,
                _ => continue,
            };
            partial.pieces += 1;
            partial.frame.extend_from_slice(body.0);
            if partial.pieces == count {
                deliver(&partial.frame, deployment, receiver)?;
            } else {
                self.partial.insert(sender, partial);
            }
        }
        self.position = offset + 1;
        Ok(())
    }
}

fn open(frame: &[u8]) -> Result<(u8, u32, Reader<'_>), Corrupt> {
    let mut reader = Reader(frame);
    let (kind, sender) = (reader.byte()?, reader.unsigned()?);
    Ok((kind, sender.try_into().map_err(|_| Corrupt("a sender is out of range"))?, reader))
}

fn deliver(
    frame: &[u8],
    deployment: &Deployment,
    receiver: &mut impl Receiver,
) -> Result<(), Corrupt> {
    let (kind, sender, mut body) = open(frame)?;
    match kind {
        EVENTS => {
            let plan = &deployment.plan;
            let read = |id: &StreamId| plan.streams[id.index()].read;
            // The sender may still run a pattern that is gone.
            let Some(stream) = plan.stream_id(body.text()?).filter(read) else { return Ok(()) };
            let columns = body.columns(&plan.streams[stream.index()].projection)?;
            while !body.is_empty() {
                receiver.event(body.event(stream, &columns)?);
            }
        }
        SWITCH => receiver.switch(sender, crate::runtime::task::checkpoint::parse(body.0)?),
        REPORT => receiver.report(sender, crate::runtime::task::checkpoint::parse(body.0)?),
        _ => return Err(Corrupt("a shuffle frame has an unknown kind")),
    }
    Ok(())
}
