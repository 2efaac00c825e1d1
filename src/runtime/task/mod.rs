//! A task: one shuffle partition, its share of the inputs, and the engine that they feed.
//!
//! It is a *sender* of the events that it reads, and a *receiver* of the events whose keys are its
//! own. All that it does between two calls of [`Task::seal`] is committed or lost as one.

pub mod checkpoint;
pub mod dead_letter;
pub mod matcher;
mod outputs;

use std::sync::Arc;

use self::checkpoint::{Change, Head, Slot, Stored};
use self::matcher::Matcher;
use super::log::{Fetch, Fetched, LogError};
use super::pace::Pace;
use super::records::Records;
use super::shuffle::{Inbox, Receiver};
use crate::engine::Engine;
use crate::event::{Corrupt, Event, SECOND, StreamId};
use crate::runtime::source::assignment::Assignment;
use crate::runtime::source::partition::Scratch;
use crate::runtime::time::progress::{
    Activity, BEGINNING, NEVER, Report, StreamReport, WatermarkTable,
};
use crate::runtime::versions::deployment::Deployment;
use crate::runtime::versions::starts::{Starts, Switch};
use crate::runtime::worker::commit::Sealed;
use crate::runtime::worker::context::Context;

const SHUFFLE_RECORDS_A_STEP: usize = 8;
/// How much the engine does before the worker looks at its commits and its group again.
const ENGINE_STEPS_A_STEP: u64 = 200_000;

pub struct Task {
    pub id: u32,
    pub inputs: Assignment,
    pub matcher: Matcher,
    pub watermark_table: WatermarkTable,
    pub inbox: Inbox,
    pub shuffle_end: Option<i64>,
    /// Whether there is anything to commit.
    pub dirty: bool,
    /// Whether a clock may have moved, or the engine has yet to reach one.
    pub needs_advance: bool,
    /// Whether the clock has made matches due, which should not wait a whole commit interval.
    pub urgent: bool,
    /// Whether it has committed a first position for every input. Later inputs don't undo that.
    pub ready: bool,
    starts: Starts,
    starts_changed: bool,
    /// The catalog version that the next shuffle record needs.
    awaited_version: u64,
    receiving: bool,
    last_report: Option<Report>,
    stalled: Pace,
    head_slot: Slot,
    starts_slot: Slot,
    changes: Vec<Change>,
}

impl Task {
    /// The context's deployment must be at least as new as the stored one.
    pub fn new(
        id: u32,
        stored: Stored,
        log: &mut impl Fetch,
        context: &mut Context,
    ) -> Result<Self, Corrupt> {
        let (shared, deployment, head) = (&context.shared, &context.deployment, stored.head);
        let (tables, limits, tasks) =
            (shared.tables.clone(), shared.config.limits, shared.config.tasks);
        let engine = Engine::new(deployment.plan.clone(), tables, limits, id, tasks);
        let mut matcher = Matcher::new(engine, id, tasks);
        matcher.place_groups(deployment);
        matcher.engine.restore(stored.engine)?;
        let mut task = Self {
            id,
            inputs: Assignment::new(id, head.inputs, head.growth),
            matcher,
            watermark_table: WatermarkTable::new(head.reports, tasks),
            inbox: Inbox::at(head.shuffle_position),
            shuffle_end: None,
            dirty: true,
            needs_advance: true,
            urgent: false,
            ready: false,
            starts: stored.starts.unwrap_or_else(|| Starts::new(tasks)),
            starts_changed: false,
            awaited_version: 0,
            receiving: false,
            last_report: None,
            stalled: Pace::default(),
            head_slot: stored.slots.0,
            starts_slot: stored.slots.1,
            changes: stored.repairs,
        };
        task.adopt(head.catalog_version, log, context);
        task.matcher.resume_clocks(&head.clocks, context);
        Ok(task)
    }

    /// Moves from `old` to the context's deployment.
    pub fn switch(&mut self, old: &Deployment, log: &mut impl Fetch, context: &mut Context) {
        context.counters.commits.dropped_matches += self.matcher.replan(old, &context.deployment);
        self.adopt(old.version, log, context);
    }

    fn adopt(&mut self, from: u64, log: &mut impl Fetch, context: &Context) {
        let deployment = &context.deployment;
        if from < deployment.version {
            let switch =
                Switch { version: deployment.version, greatest: self.inputs.greatest(context) };
            self.matcher.outbox.switch(&switch);
        }
        self.inputs.all.iter_mut().for_each(|input| input.bind(BEGINNING, log, context));
        self.set_starts(deployment);
        self.watermark_table.conclude(deployment);
        self.grow(log, context);
        (self.dirty, self.needs_advance) = (true, true);
    }

    fn set_starts(&mut self, deployment: &Deployment) {
        self.matcher.engine.set_starts(&|pattern| self.starts.of(pattern, deployment));
    }

    /// Opens the input partitions that are new.
    pub fn grow(&mut self, log: &mut impl Fetch, context: &Context) {
        self.dirty |= self.inputs.grow(&self.watermark_table, log, context);
    }

    pub fn close(&mut self, log: &mut impl Fetch, context: &Context) {
        self.inputs.all.iter_mut().for_each(|input| input.close(log));
        if std::mem::take(&mut self.receiving) {
            log.stop(&context.shared.topics.shuffle, self.id as i32);
        }
    }

    /// Reads and matches for a bounded while. Returns whether there was anything to do.
    pub fn work(
        &mut self,
        log: &mut impl Fetch,
        scratch: &mut Scratch,
        context: &mut Context,
    ) -> Result<bool, LogError> {
        if self.matcher.is_stalled() {
            if self.stalled.is_due(SECOND, context.now) {
                self.matcher.drain(context);
            }
            return Ok(false);
        }
        // The engine catches up first, so that the backlog stays in Kafka and not in memory.
        if !self.needs_advance {
            let received = self.receive(log, context);
            self.tolerate(received, context)?;
            self.read_inputs(log, scratch, context)?;
        }
        let needs_advance = self.needs_advance;
        if needs_advance && !self.matcher.is_stalled() {
            self.advance(context);
        }
        Ok(needs_advance)
    }

    fn tolerate(
        &self,
        result: Result<(), LogError>,
        context: &mut Context,
    ) -> Result<(), LogError> {
        match result {
            Err(LogError::Retry(why)) => context.warn("cannot read", "", &why),
            Err(LogError::OutOfRange(why)) => {
                let id = self.id;
                return Err(LogError::Stop(format!(
                    "{why}. The shuffle topic no longer fits the state of task {id}: an internal \
                     topic was deleted, or lost records. Run `sequela reset` to start afresh"
                )));
            }
            other => return other,
        }
        Ok(())
    }

    fn read_inputs(
        &mut self,
        log: &mut impl Fetch,
        scratch: &mut Scratch,
        context: &mut Context,
    ) -> Result<(), LogError> {
        let allowance = self.allowance(context);
        for index in 0..self.inputs.all.len() {
            let input = &mut self.inputs.all[index];
            match input.read(
                log,
                (&self.watermark_table, allowance),
                &mut self.matcher,
                scratch,
                context,
            ) {
                Ok(false) => {}
                Ok(true) => (self.dirty, self.needs_advance) = (true, true),
                Err(LogError::OutOfRange(why)) => self.inputs.lost(index, why, log)?,
                Err(error) => self.tolerate(Err(error), context)?,
            }
        }
        Ok(())
    }

    /// The bytes that one busy partition may be ahead by: together, a quarter of the memory budget.
    fn allowance(&self, context: &Context) -> u64 {
        (context.shared.config.memory / 4 / self.watermark_table.busy().max(1)).min(64 << 20)
    }

    fn receive(&mut self, log: &mut impl Fetch, context: &mut Context) -> Result<(), LogError> {
        let (deployment, topic) = (&context.deployment, &context.shared.topics.shuffle);
        if self.awaited_version > deployment.version {
            return Ok(());
        }
        let partition = self.id as i32;
        if !self.receiving {
            log.start(topic, partition, Some(self.inbox.position))?;
            self.receiving = true;
        }
        let batch = log.take(topic, partition, SHUFFLE_RECORDS_A_STEP)?;
        let mut delivery = Delivery {
            engine: &mut self.matcher.engine,
            watermark_table: &mut self.watermark_table,
            starts: &mut self.starts,
            starts_changed: false,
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
            self.matcher.admitted += value.len();
        }
        let (any, position) = (!batch.records.is_empty(), batch.position);
        let starts_changed = delivery.starts_changed;
        if self.awaited_version > deployment.version {
            self.receiving = false;
            log.stop(topic, partition);
        } else {
            self.inbox.position = self.inbox.position.max(position);
        }
        if any {
            if starts_changed {
                self.starts_changed = true;
                self.set_starts(deployment);
            }
            self.watermark_table.conclude(deployment);
            self.grow(log, context);
            (self.dirty, self.needs_advance) = (true, true);
        }
        Ok(())
    }

    fn advance(&mut self, context: &mut Context) {
        let deployment = context.deployment.clone();
        let (own, settled) = (self.inputs.watermarks(context), self.starts.settled());
        let Matcher { engine, output, .. } = &mut self.matcher;
        let mut budget = ENGINE_STEPS_A_STEP;
        self.needs_advance = false;
        for (id, (group, wiring)) in
            deployment.plan.groups.iter().zip(&deployment.wiring.groups).enumerate()
        {
            let watermark = |stream: &StreamId| match own[stream.index()] {
                // Until every sender has switched, it isn't known where the newest pattern starts.
                _ if wiring.newest_incarnation > settled => BEGINNING,
                own if wiring.in_place && own != NEVER => own,
                _ => self.watermark_table.watermark(*stream),
            };
            let clock = group.inputs.iter().map(watermark).min().unwrap_or(BEGINNING);
            if clock > BEGINNING
                && !engine.advance(id, clock.max(engine.clock(id)), &mut budget, output)
            {
                self.needs_advance = true;
                break;
            }
        }
        self.urgent |= !output.matches.is_empty();
        self.dirty = true;
        self.matcher.drain(context);
    }

    fn report(&self, context: &Context) -> Report {
        let (deployment, engine) = (&context.deployment, &self.matcher.engine);
        let own = self.inputs.watermarks(context);
        let mut activities = vec![Activity::NONE; own.len()];
        for tracker in self.inputs.trackers() {
            activities[tracker.id.index()].merge(&tracker.activity());
        }
        for (id, group) in deployment.plan.groups.iter().enumerate() {
            let due = engine.next_due(id).unwrap_or(NEVER);
            for input in &group.inputs {
                activities[input.index()].merge(&Activity { due, ..Activity::NONE });
            }
        }
        let of_stream = |id: &StreamId| {
            let stream = deployment.stream(*id);
            let (partitions, watermark) = match &stream.topic {
                Some(topic) if !stream.fed_by_patterns => {
                    (self.inputs.opened(topic), own[id.index()])
                }
                _ => (0, engine.produced_watermark(*id, &|input| own[input.index()])),
            };
            let activity = activities[id.index()];
            StreamReport { stream: stream.name.clone(), partitions, watermark, activity }
        };
        let mut streams: Vec<_> = deployment.wiring.read.iter().map(of_stream).collect();
        streams.sort_by(|a, b| a.stream.cmp(&b.stream));
        let topics = self.inputs.growth.iter().filter(|_| self.id == 0);
        let topics = topics.map(|(topic, growth)| (topic.clone(), growth.clone())).collect();
        Report { streams, topics }
    }

    /// Closes the batch: all that it has done since the last one, ready to be committed.
    pub fn seal(&mut self, context: &Context) -> Sealed {
        let (topics, version) = (&context.shared.topics, context.deployment.version);
        let report = self.report(context);
        if self.last_report.as_ref() != Some(&report) {
            self.matcher.outbox.report(&report);
            self.last_report = Some(report);
        }
        let shuffle_position = self.inbox.resume_position();
        let mut offsets = vec![(topics.shuffle.clone(), self.id as i32, shuffle_position)];
        for input in self.inputs.all.iter_mut().filter(|input| !input.trackers.is_empty()) {
            input.anchored = input.position.is_some();
            offsets.extend(input.position.map(|at| (input.topic.clone(), input.partition, at)));
        }

        self.matcher.engine.checkpoint(&mut self.changes);
        if std::mem::take(&mut self.starts_changed) {
            self.starts_slot.store(&self.starts, &mut self.changes);
        }
        let head = Head {
            catalog_version: version,
            shuffle_position,
            growth: self.inputs.growth.clone(),
            inputs: self.inputs.all.iter().map(|input| input.stored()).collect(),
            reports: self.watermark_table.reports.clone(),
            clocks: self.matcher.clocks(&context.deployment),
        };
        self.head_slot.store(&head, &mut self.changes);
        let mut state = Records::default();
        for (key, value) in self.changes.drain(..) {
            state.push_to(&topics.changelog, self.id, &key, value.as_deref());
        }

        (self.dirty, self.urgent, self.matcher.admitted) = (false, false, 0);
        let outputs = std::mem::take(&mut self.matcher.outputs);
        Sealed {
            task: self.id,
            owned: true,
            all_open: self.ready || self.inputs.are_open(context),
            outputs: Arc::new(outputs.records),
            frames: self.matcher.outbox.take(version),
            state: Arc::new(state),
            shuffle_position,
            offsets,
            printed: outputs.printed,
            match_times: outputs.match_times,
        }
    }
}

struct Delivery<'a> {
    engine: &'a mut Engine,
    watermark_table: &'a mut WatermarkTable,
    starts: &'a mut Starts,
    starts_changed: bool,
    /// The catalog version of the record being read.
    version: u64,
    deployment: &'a Deployment,
}

impl Receiver for Delivery<'_> {
    #[inline]
    fn event(&mut self, event: Event) {
        self.engine.admit(event);
    }

    fn switch(&mut self, sender: u32, mut switch: Switch) {
        // Without transactions, a sender may have told of more than its restored state remembers.
        let told = self
            .watermark_table
            .reports
            .get(sender as usize)
            .into_iter()
            .flat_map(|last| &last.streams);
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
        if let Some(last) = self.watermark_table.reports.get_mut(sender as usize) {
            *last = report;
        }
    }
}
