//! Gathers the frames that a task sends with its next commit.

use serde::Serialize;

use super::frames::{EVENTS, FRAGMENT, Frames, HISTORY, NOTES, REPORT, SWITCH, head};
use crate::event::{Event, Writer};
use crate::plan::Plan;
use crate::runtime::records::{PIECE_BYTES, append};
use crate::runtime::time::progress::Report;
use crate::runtime::versions::handover::HandoverId;
use crate::runtime::versions::notes::Notes;
use crate::runtime::versions::starts::Switch;

/// A frame of events is closed when it reaches this size.
const FRAME_BYTES: usize = PIECE_BYTES / 2;

/// What a task will send with its next commit.
pub struct Outbox {
    sender: u32,
    tasks: u32,
    /// How its frames of events begin.
    events_head: Vec<u8>,
    /// By stream and then by task: frames of events that still grow.
    open: Vec<Vec<Vec<u8>>>,
    closed: Frames,
    bytes: usize,
}

impl Outbox {
    pub fn new(sender: u32, tasks: u32) -> Self {
        let events_head = head(EVENTS, sender);
        Self { sender, tasks, events_head, open: Vec::new(), closed: Frames::default(), bytes: 0 }
    }

    /// One for the events of a rehearsal.
    pub fn of_history(sender: u32, tasks: u32, id: HandoverId) -> Self {
        let mut events_head = head(HISTORY, sender);
        [id.version, id.number.into()]
            .into_iter()
            .for_each(|it| Writer(&mut events_head).unsigned(it));
        Self { events_head, ..Self::new(sender, tasks) }
    }

    /// Takes all that `other` has gathered.
    pub fn append(&mut self, other: &mut Self) {
        self.bytes += other.bytes;
        self.closed.frames.append(&mut other.take(0).frames);
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn is_empty(&self) -> bool {
        self.bytes == 0 && self.closed.frames.is_empty()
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
            frame.clone_from(&self.events_head);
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

    pub fn notes(&mut self, notes: &Notes) {
        self.tell_all(NOTES, notes);
    }

    /// Whatever is told follows the events that were sent before it.
    fn tell_all(&mut self, kind: u8, body: &impl Serialize) {
        self.close_events();
        self.close(None, append(head(kind, self.sender), body));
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
