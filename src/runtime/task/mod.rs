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
use crate::runtime::source::assignment::Inputs;
use crate::runtime::source::partition::Scratch;
use crate::runtime::time::progress::{Activity, BEGINNING, Board, NEVER, Report, StreamReport};
use crate::runtime::versions::deployment::Release;
use crate::runtime::versions::starts::{Starts, Switch};
use crate::runtime::worker::commit::Sealed;
use crate::runtime::worker::context::Context;

const SHUFFLE_RECORDS_A_STEP: usize = 8;
/// How much the engine does before the worker looks at its commits and its group again.
const ENGINE_STEPS_A_STEP: u64 = 200_000;

pub struct Task {
    pub id: u32,
    pub inputs: Inputs,
    pub matcher: Matcher,
    pub board: Board,
    pub inbox: Inbox,
    pub shuffle_end: Option<i64>,
    /// Whether there is anything to commit.
    pub dirty: bool,
    /// Whether a clock may have moved, or the engine has yet to reach one.
    pub stirred: bool,
    /// Whether the clock has released results, which should not wait a whole commit interval.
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
    /// The context's release must be at least as new as the stored one.
    pub fn new(
        id: u32,
        stored: Stored,
        log: &mut impl Fetch,
        context: &mut Context,
    ) -> Result<Self, Corrupt> {
        let (shared, release, head) = (&context.shared, &context.release, stored.head);
        let (tables, limits, tasks) =
            (shared.tables.clone(), shared.config.limits, shared.config.tasks);
        let engine = Engine::new(release.plan.clone(), tables, limits, id, tasks);
        let mut matcher = Matcher::new(engine, id, tasks);
        matcher.place_groups(release);
        matcher.engine.restore(stored.engine)?;
        let mut task = Self {
            id,
            inputs: Inputs::new(id, head.inputs, head.growth),
            matcher,
            board: Board::new(head.reports, tasks),
            inbox: Inbox::at(head.shuffle_position),
            shuffle_end: None,
            dirty: true,
            stirred: true,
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

    /// Moves from `old` to the context's release.
    pub fn switch(&mut self, old: &Release, log: &mut impl Fetch, context: &mut Context) {
        context.tally.commits.dropped_matches += self.matcher.replan(old, &context.release);
        self.adopt(old.version, log, context);
    }

    fn adopt(&mut self, from: u64, log: &mut impl Fetch, context: &Context) {
        let release = &context.release;
        if from < release.version {
            let switch =
                Switch { version: release.version, greatest: self.inputs.greatest(context) };
            self.matcher.outbox.switch(&switch);
        }
        self.inputs.all.iter_mut().for_each(|input| input.bind(BEGINNING, log, context));
        self.set_starts(release);
        self.board.conclude(release);
        self.grow(log, context);
        (self.dirty, self.stirred) = (true, true);
    }

    fn set_starts(&mut self, release: &Release) {
        self.matcher.engine.set_starts(&|pattern| self.starts.of(pattern, release));
    }

    /// Opens the input partitions that are new.
    pub fn grow(&mut self, log: &mut impl Fetch, context: &Context) {
        self.dirty |= self.inputs.grow(&self.board, log, context);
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
        if !self.stirred {
            let received = self.receive(log, context);
            self.tolerate(received, context)?;
            self.read_inputs(log, scratch, context)?;
        }
        let stirred = self.stirred;
        if stirred && !self.matcher.is_stalled() {
            self.advance(context);
        }
        Ok(stirred)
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
            match input.read(log, (&self.board, allowance), &mut self.matcher, scratch, context) {
                Ok(false) => {}
                Ok(true) => (self.dirty, self.stirred) = (true, true),
                Err(LogError::OutOfRange(why)) => self.inputs.lost(index, why, log)?,
                Err(error) => self.tolerate(Err(error), context)?,
            }
        }
        Ok(())
    }

    /// The bytes that one busy partition may be ahead by: together, a quarter of the memory budget.
    fn allowance(&self, context: &Context) -> u64 {
        (context.shared.config.memory / 4 / self.board.busy().max(1)).min(64 << 20)
    }

    fn receive(&mut self, log: &mut impl Fetch, context: &mut Context) -> Result<(), LogError> {
        let (release, topic) = (&context.release, &context.shared.topics.shuffle);
        if self.awaited_version > release.version {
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
            board: &mut self.board,
            starts: &mut self.starts,
            starts_changed: false,
            version: 0,
            release,
        };
        for record in batch.records {
            let (offset, value) = (record.offset(), record.value().unwrap_or_default());
            let damaged =
                |error| LogError::Stop(format!("{topic}[{partition}] at {offset}: {error}"));
            self.awaited_version = Inbox::version_needed(value).map_err(damaged)?;
            if self.awaited_version > release.version {
                break;
            }
            delivery.version = self.awaited_version;
            self.inbox.read(offset, value, release, &mut delivery).map_err(damaged)?;
            self.matcher.admitted += value.len();
        }
        let (any, position) = (!batch.records.is_empty(), batch.position);
        let starts_changed = delivery.starts_changed;
        if self.awaited_version > release.version {
            self.receiving = false;
            log.stop(topic, partition);
        } else {
            self.inbox.position = self.inbox.position.max(position);
        }
        if any {
            if starts_changed {
                self.starts_changed = true;
                self.set_starts(release);
            }
            self.board.conclude(release);
            self.grow(log, context);
            (self.dirty, self.stirred) = (true, true);
        }
        Ok(())
    }

    fn advance(&mut self, context: &mut Context) {
        let release = context.release.clone();
        let (own, settled) = (self.inputs.watermarks(context), self.starts.settled());
        let Matcher { engine, output, .. } = &mut self.matcher;
        let mut budget = ENGINE_STEPS_A_STEP;
        self.stirred = false;
        for (id, (group, wiring)) in
            release.plan.groups.iter().zip(&release.wiring.groups).enumerate()
        {
            let watermark = |stream: &StreamId| match own[stream.index()] {
                // Until every sender has switched, it isn't known where the newest pattern starts.
                _ if wiring.newest_incarnation > settled => BEGINNING,
                own if wiring.in_place && own != NEVER => own,
                _ => self.board.watermark(*stream),
            };
            let clock = group.inputs.iter().map(watermark).min().unwrap_or(BEGINNING);
            if clock > BEGINNING
                && !engine.advance(id, clock.max(engine.clock(id)), &mut budget, output)
            {
                self.stirred = true;
                break;
            }
        }
        self.urgent |= !output.matches.is_empty();
        self.dirty = true;
        self.matcher.drain(context);
    }

    fn report(&self, context: &Context) -> Report {
        let (release, engine) = (&context.release, &self.matcher.engine);
        let own = self.inputs.watermarks(context);
        let mut activities = vec![Activity::NONE; own.len()];
        for track in self.inputs.tracks() {
            activities[track.id.index()].merge(&track.activity());
        }
        for (id, group) in release.plan.groups.iter().enumerate() {
            let due = engine.next_due(id).unwrap_or(NEVER);
            for input in &group.inputs {
                activities[input.index()].merge(&Activity { due, ..Activity::NONE });
            }
        }
        let of_stream = |id: &StreamId| {
            let stream = release.stream(*id);
            let (partitions, watermark) = match &stream.topic {
                Some(topic) if !stream.fed_by_patterns => {
                    (self.inputs.opened(topic), own[id.index()])
                }
                _ => (0, engine.produced_watermark(*id, &|input| own[input.index()])),
            };
            let activity = activities[id.index()];
            StreamReport { stream: stream.name.clone(), partitions, watermark, activity }
        };
        let mut streams: Vec<_> = release.wiring.read.iter().map(of_stream).collect();
        streams.sort_by(|a, b| a.stream.cmp(&b.stream));
        let topics = self.inputs.growth.iter().filter(|_| self.id == 0);
        let topics = topics.map(|(topic, growth)| (topic.clone(), growth.clone())).collect();
        Report { streams, topics }
    }

    /// Closes the batch: all that it has done since the last one, ready to be committed.
    pub fn seal(&mut self, context: &Context) -> Sealed {
        let (topics, version) = (&context.shared.topics, context.release.version);
        let report = self.report(context);
        if self.last_report.as_ref() != Some(&report) {
            self.matcher.outbox.report(&report);
            self.last_report = Some(report);
        }
        let shuffle_position = self.inbox.resume_position();
        let mut offsets = vec![(topics.shuffle.clone(), self.id as i32, shuffle_position)];
        for input in self.inputs.all.iter_mut().filter(|input| !input.tracks.is_empty()) {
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
            reports: self.board.reports.clone(),
            clocks: self.matcher.clocks(&context.release),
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
    board: &'a mut Board,
    starts: &'a mut Starts,
    starts_changed: bool,
    /// The catalog version of the record being read.
    version: u64,
    release: &'a Release,
}

impl Receiver for Delivery<'_> {
    #[inline]
    fn event(&mut self, event: Event) {
        self.engine.admit(event);
    }

    fn switch(&mut self, sender: u32, mut switch: Switch) {
        // Without transactions, a sender may have told of more than its restored state remembers.
        let told =
            self.board.reports.get(sender as usize).into_iter().flat_map(|last| &last.streams);
        for report in told.filter(|report| report.partitions > 0 && report.watermark != NEVER) {
            let greatest = report.activity.newest.max(report.watermark.saturating_sub(1));
            switch
                .greatest
                .extend((greatest != BEGINNING).then(|| (report.stream.clone(), greatest)));
        }
        self.starts.told(sender, &switch, self.release);
        self.starts_changed = true;
    }

    fn report(&mut self, sender: u32, report: Report) {
        self.starts_changed |= self.starts.fell_back(sender, self.version);
        if let Some(last) = self.board.reports.get_mut(sender as usize) {
            *last = report;
        }
    }
}
