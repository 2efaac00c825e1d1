//! The half of a task that reads its shuffle partition: the events whose keys are its own, and what
//! every task has told of its progress, from which follow the clocks.

use std::sync::Arc;

use super::matcher::Matcher;
use crate::engine::Engine;
use crate::event::{Event, Micros, StreamId};
use crate::plan::{GroupId, Plan};
use crate::runtime::log::{Fetch, Fetched, LogError};
use crate::runtime::read_size::ReadSize;
use crate::runtime::shuffle::{FrameHandler, Inbox};
use crate::runtime::time::progress::{BEGINNING, NEVER, Report, WatermarkTable};
use crate::runtime::versions::deployment::Deployment;
use crate::runtime::versions::handover::HandoverId;
use crate::runtime::versions::notes::Notes;
use crate::runtime::versions::starts::{Starts, Switch};
use crate::runtime::warming::Warming;
use crate::runtime::worker::context::Context;

const RECORDS_A_STEP: usize = 8;

pub struct Receiver {
    task: u32,
    inbox: Inbox,
    /// The end of the shuffle partition, as last fetched.
    end: Option<i64>,
    watermarks: WatermarkTable,
    starts: Starts,
    /// Whether the changelog lacks a change of `starts`.
    starts_changed: bool,
    /// The catalog version that the next shuffle record needs.
    awaited_version: u64,
    fetching: bool,
    read_size: ReadSize,
}

impl Receiver {
    pub fn new(task: u32, position: i64, watermarks: WatermarkTable, starts: Starts) -> Self {
        Self {
            task,
            inbox: Inbox::at(position),
            end: None,
            watermarks,
            starts,
            starts_changed: false,
            awaited_version: 0,
            fetching: false,
            read_size: ReadSize::default(),
        }
    }

    pub fn watermarks(&self) -> &WatermarkTable {
        &self.watermarks
    }

    /// The offset to commit, from which a restore reads on.
    pub fn resume_position(&self) -> i64 {
        self.inbox.resume_position()
    }

    pub fn note_end(&mut self, end: Option<i64>) {
        self.end = end;
    }

    /// The offsets that it has yet to read.
    pub fn lag(&self) -> u64 {
        self.end.map_or(0, |end| (end - self.inbox.position).max(0) as u64)
    }

    pub fn has_new_starts(&self) -> bool {
        self.starts_changed
    }

    /// The starts, if they have changed since the last call.
    pub fn take_changed_starts(&mut self) -> Option<&Starts> {
        std::mem::take(&mut self.starts_changed).then_some(&self.starts)
    }

    /// Call it when the engine has moved to `deployment`.
    pub fn adopt(&mut self, engine: &mut Engine, deployment: &Deployment) {
        engine.set_starts(&|pattern| self.starts.of(pattern, deployment));
        self.watermarks.conclude(deployment);
    }

    pub fn close(&mut self, log: &mut impl Fetch, context: &Context) {
        if std::mem::take(&mut self.fetching) {
            log.stop(&context.shared.topics.shuffle, self.task as i32);
        }
    }

    /// The time to which a group may advance. `own` is the task's own watermark of each stream,
    /// which is all that a group in place waits for, unless it is to wait `for_all` tasks.
    pub fn clock(
        &self,
        group: GroupId,
        own: &[Micros],
        for_all: bool,
        deployment: &Deployment,
    ) -> Micros {
        let wiring = &deployment.wiring.groups[group];
        // Until every sender has switched, it isn't known where the newest pattern starts.
        if wiring.newest_incarnation > self.starts.settled() {
            return BEGINNING;
        }
        let watermark = |stream: &StreamId| match own[stream.index()] {
            own if wiring.in_place && !for_all && own != NEVER => own,
            // Without transactions, a restored task may find a report of its own that it is behind.
            own => self.watermarks.watermark(*stream).min(own),
        };
        deployment.plan.groups[group].inputs.iter().map(watermark).min().unwrap_or(BEGINNING)
    }

    /// Reads what has arrived. Returns whether there was anything.
    pub fn read(
        &mut self,
        log: &mut impl Fetch,
        (matcher, warming): (&mut Matcher, &mut Warming),
        context: &mut Context,
    ) -> Result<bool, LogError> {
        match self.deliver(log, (matcher, warming), context) {
            Err(LogError::Retry(why)) => {
                context.warn("cannot read", "", &why);
                Ok(false)
            }
            Err(LogError::OutOfRange(why)) => Err(LogError::Stop(format!(
                "{why}. The shuffle topic no longer fits the state of task {}: an internal topic \
                 was deleted, or lost records. Run `sequela reset` to start afresh",
                self.task
            ))),
            other => other,
        }
    }

    fn deliver(
        &mut self,
        log: &mut impl Fetch,
        (matcher, warming): (&mut Matcher, &mut Warming),
        context: &Context,
    ) -> Result<bool, LogError> {
        let (deployment, topic) = (&context.deployment, &context.shared.topics.shuffle);
        if self.awaited_version > deployment.version {
            return Ok(false);
        }
        let partition = self.task as i32;
        if !self.fetching {
            log.start(topic, partition, Some(self.inbox.position))?;
            self.fetching = true;
        }
        let most = self.read_size.records(context.batch_bytes / 2, RECORDS_A_STEP);
        let batch = log.take(topic, partition, most)?;
        let mut delivery = Delivery {
            engine: &mut matcher.engine,
            watermarks: &mut self.watermarks,
            starts: &mut self.starts,
            starts_changed: false,
            warming,
            has_notes: false,
            admitted: 0,
            version: 0,
            deployment,
        };
        for record in batch.records {
            let (offset, value) = (record.offset(), record.value().unwrap_or_default());
            let damaged =
                |error| LogError::Stop(format!("{topic}[{partition}] at {offset}: {error}"));
            self.awaited_version = Inbox::version_needed(value).map_err(damaged)?;
            if self.awaited_version > deployment.version {
                break;
            }
            delivery.version = self.awaited_version;
            self.inbox.read(offset, value, deployment, &mut delivery).map_err(damaged)?;
        }
        self.read_size.note(most, batch.records.len(), delivery.admitted);
        matcher.admitted += delivery.admitted;
        let (any, position) = (!batch.records.is_empty(), batch.position);
        let Delivery { starts_changed, has_notes, .. } = delivery;
        if has_notes {
            warming.conclude(matcher, context);
        }
        if starts_changed {
            self.starts_changed = true;
            self.adopt(&mut matcher.engine, deployment);
        } else if any {
            self.watermarks.conclude(deployment);
        }
        if self.awaited_version > deployment.version {
            self.close(log, context);
        } else {
            self.inbox.position = self.inbox.position.max(position);
        }
        Ok(any)
    }
}

struct Delivery<'a> {
    engine: &'a mut Engine,
    watermarks: &'a mut WatermarkTable,
    starts: &'a mut Starts,
    starts_changed: bool,
    warming: &'a mut Warming,
    has_notes: bool,
    /// What its events add to the batch. Reports add nothing, or they could fill batch after batch.
    admitted: usize,
    /// The catalog version of the record being read.
    version: u64,
    deployment: &'a Deployment,
}

impl FrameHandler for Delivery<'_> {
    #[inline]
    fn event(&mut self, event: &Event) {
        self.admitted += self.engine.admit(event);
    }

    fn notes(&mut self, sender: u32, notes: Notes) {
        self.warming.hear(sender, notes, self.watermarks.reports.len() as u32);
        self.has_notes = true;
    }

    fn rehearsal(&self, id: HandoverId) -> Option<Arc<Plan>> {
        self.warming.rehearsal_plan(id)
    }

    #[inline]
    fn history(&mut self, id: HandoverId, event: &Event) {
        self.admitted += self.warming.admit(id, event);
    }

    fn switch(&mut self, sender: u32, mut switch: Switch) {
        // Without transactions, a sender may have told of more than its restored state remembers.
        let told =
            self.watermarks.reports.get(sender as usize).into_iter().flat_map(|last| &last.streams);
        for report in told.filter(|report| report.partitions > 0 && report.watermark != NEVER) {
            let greatest = report.activity.newest.max(report.watermark.saturating_sub(1));
            switch
                .greatest
                .extend((greatest != BEGINNING).then(|| (report.stream.clone(), greatest)));
        }
        self.starts.told(sender, &switch, self.deployment);
        self.starts_changed = true;
    }

    fn report(&mut self, sender: u32, report: Report) {
        self.starts_changed |= self.starts.fell_back(sender, self.version);
        if let Some(last) = self.watermarks.reports.get_mut(sender as usize) {
            *last = report;
        }
    }
}
