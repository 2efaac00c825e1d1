//! Reads a task's shuffle records, and puts fragments together.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::frames::{EVENTS, FRAGMENT, HISTORY, NOTES, REPORT, SWITCH, open, open_record};
use crate::event::{Corrupt, Event, Reader, StreamId};
use crate::plan::Plan;
use crate::runtime::records::parse;
use crate::runtime::time::progress::Report;
use crate::runtime::versions::deployment::Deployment;
use crate::runtime::versions::handover::HandoverId;
use crate::runtime::versions::notes::Notes;
use crate::runtime::versions::starts::Switch;

/// Takes what a shuffle record holds.
pub trait FrameHandler {
    fn event(&mut self, event: &Event);
    fn switch(&mut self, sender: u32, switch: Switch);
    fn report(&mut self, sender: u32, report: Report);
    fn notes(&mut self, _sender: u32, _notes: Notes) {}
    /// The plan of a handover's rehearsal. None if its history is of no more use.
    fn rehearsal(&self, _id: HandoverId) -> Option<Arc<Plan>> {
        None
    }
    fn history(&mut self, _id: HandoverId, _event: &Event) {}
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
        open_record(&mut Reader(value))
    }

    pub fn read(
        &mut self,
        offset: i64,
        value: &[u8],
        deployment: &Deployment,
        handler: &mut impl FrameHandler,
    ) -> Result<(), Corrupt> {
        let mut record = Reader(value);
        open_record(&mut record)?;
        while !record.is_empty() {
            let frame = record.bytes()?;
            let (kind, sender, mut body) = open(frame)?;
            // Without transactions a sender may die between fragments. It then starts again.
            let partial = self.partial.remove(&sender);
            if kind != FRAGMENT {
                deliver(frame, deployment, handler)?;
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
                deliver(&partial.frame, deployment, handler)?;
            } else {
                self.partial.insert(sender, partial);
            }
        }
        self.position = offset + 1;
        Ok(())
    }
}

fn deliver(
    frame: &[u8],
    deployment: &Deployment,
    handler: &mut impl FrameHandler,
) -> Result<(), Corrupt> {
    let (kind, sender, mut body) = open(frame)?;
    match kind {
        EVENTS => read_events(body, &deployment.plan, |event| handler.event(event))?,
        HISTORY => {
            let id = HandoverId { version: body.unsigned()?, number: body.unsigned()? as u32 };
            if let Some(plan) = handler.rehearsal(id) {
                read_events(body, &plan, |event| handler.history(id, event))?;
            }
        }
        NOTES => handler.notes(sender, parse(body.0)?),
        SWITCH => handler.switch(sender, parse(body.0)?),
        REPORT => handler.report(sender, parse(body.0)?),
        _ => return Err(Corrupt("a shuffle frame has an unknown kind")),
    }
    Ok(())
}

#[inline]
fn read_events(mut body: Reader, plan: &Plan, mut take: impl FnMut(&Event)) -> Result<(), Corrupt> {
    let read = |id: &StreamId| plan.streams[id.index()].read;
    // The sender may still run a pattern that is gone.
    let Some(stream) = plan.stream_id(body.text()?).filter(read) else { return Ok(()) };
    let columns = body.columns(&plan.streams[stream.index()].projection)?;
    let mut event = columns.blank(stream);
    while !body.is_empty() {
        body.event_into(&mut event, &columns)?;
        take(&event);
    }
    Ok(())
}
