//! Reads one input partition, for each stream of its topic.

use std::collections::BTreeMap;

use super::intake::{Blocked, Intake, Scratch};
use crate::event::{Micros, SECOND, Text};
use crate::runtime::log::{Fetch, Fetched, LogError};
use crate::runtime::pace::Pace;
use crate::runtime::read_size::ReadSize;
use crate::runtime::schema_wait::SchemaWait;
use crate::runtime::task::checkpoint::StoredInput;
use crate::runtime::task::matcher::Matcher;
use crate::runtime::time::progress::WatermarkTable;
use crate::runtime::time::watermark::{Times, WatermarkTracker};
use crate::runtime::worker::context::Context;

const RECORDS_A_STEP: usize = 1_024;
/// Records this old are a backlog, if more of them wait.
const BACKLOG_AGE: Micros = 2 * SECOND;

pub struct SourcePartition {
    pub topic: Text,
    pub partition: i32,
    /// The next offset to read. None until it is known where to begin.
    pub position: Option<i64>,
    /// Whether retention passing the position loses nothing: no record was read yet, or none since
    /// the last pattern that read the topic went away.
    pub lenient: bool,
    /// Reading waits until a checkpoint holds the first position, so that a restart can't choose
    /// another.
    pub anchored: bool,
    /// One for each stream that patterns read. Without any the input is dormant.
    pub trackers: Vec<WatermarkTracker>,
    /// The times of streams that were read once.
    pub dormant: BTreeMap<Text, Times>,
    pub end: Option<i64>,
    /// When the end was first found where it is now, and when last.
    end_seen: (Micros, Micros),
    pub paused: bool,
    /// Whether the last records that it read were old, and not the last in the partition.
    pub has_backlog: bool,
    /// Whether it has just found that retention deleted records which were never read.
    pub is_truncated: bool,
    /// Whether it reads one record at a time, so that the time of its next event shows.
    pub reads_singly: bool,
    /// Why it can't be read on. It then holds its clocks, until the next deployment tries again.
    pub halted: Option<String>,
    fetching: bool,
    read_size: ReadSize,
    /// When it last met something that it must wait out.
    setback: Pace,
    schema_wait: SchemaWait,
}

impl SourcePartition {
    pub fn new(stored: StoredInput) -> Self {
        let StoredInput { topic, partition, position, lenient, times } = stored;
        Self {
            topic,
            partition,
            position,
            lenient,
            anchored: position.is_some(),
            trackers: Vec::new(),
            dormant: times,
            end: None,
            end_seen: (0, 0),
            paused: false,
            has_backlog: false,
            is_truncated: false,
            reads_singly: false,
            halted: None,
            fetching: false,
            read_size: ReadSize::default(),
            setback: Pace::default(),
            schema_wait: SchemaWait::default(),
        }
    }

    pub fn stored(&self) -> StoredInput {
        let Self { partition, position, lenient, .. } = *self;
        let times = self.all_times().map(|(stream, times)| (stream.clone(), *times)).collect();
        StoredInput { topic: self.topic.clone(), partition, position, lenient, times }
    }

    pub fn all_times(&self) -> impl Iterator<Item = (&Text, &Times)> {
        self.trackers
            .iter()
            .map(|tracker| (&tracker.stream.name, &tracker.times))
            .chain(&self.dormant)
    }

    /// Gives it a tracker for each stream that the deployment reads from its topic. A stream that it
    /// never had starts at `floor`.
    pub fn bind(&mut self, floor: Micros, log: &mut impl Fetch, context: &Context) {
        let deployment = &context.deployment;
        let mut old = std::mem::take(&mut self.trackers);
        for id in deployment.wiring.topics.get(&self.topic).into_iter().flatten() {
            let (stream, component) =
                (deployment.stream(*id), deployment.wiring.component[id.index()]);
            let mut tracker =
                match old.iter().position(|tracker| tracker.stream.name == stream.name) {
                    Some(index) => old.swap_remove(index),
                    None => {
                        let times =
                            self.dormant.remove(&stream.name).unwrap_or(Times::starting_at(floor));
                        WatermarkTracker::new(*id, stream.clone(), component, times, context.now)
                    }
                };
            (tracker.id, tracker.stream, tracker.component) = (*id, stream.clone(), component);
            let mut handovers = deployment.lineup.handovers.values();
            tracker.is_awaited =
                handovers.any(|it| it.rejoins_after.is_none() && it.sources.contains(id));
            // An added pattern reports from this watermark on, so it must not be a heartbeat old.
            if tracker.is_awaited {
                tracker.publish();
            }
            self.trackers.push(tracker);
        }
        self.dormant
            .extend(old.into_iter().map(|tracker| (tracker.stream.name.clone(), tracker.times)));
        self.setback = Pace::default();
        self.halted = None;
        if self.trackers.is_empty() {
            self.lenient = true;
            self.close(log);
        }
    }

    pub fn close(&mut self, log: &mut impl Fetch) {
        if std::mem::take(&mut self.fetching) {
            log.stop(&self.topic, self.partition);
        }
    }

    /// Takes a fresh end offset.
    pub fn note_end(&mut self, end: Option<i64>, now: Micros) {
        let (first, last) = &mut self.end_seen;
        if std::mem::replace(&mut self.end, end) != end {
            // What was read since the last look may be of a transaction that has only just ended.
            let read_since =
                self.trackers.iter_mut().filter(|tracker| tracker.times.last_read >= *last);
            read_since.filter(|_| *last > 0).for_each(|tracker| tracker.break_silence(now));
            *first = now;
        }
        *last = now;
    }

    /// Whether it has read all that it knows of.
    pub fn is_at_end(&self) -> bool {
        self.halted.is_none()
            && self.position.zip(self.end).is_some_and(|(position, end)| position >= end)
    }

    /// Whether more than `allowance` bytes of its events wait for other partitions.
    fn is_too_far_ahead(&mut self, watermark_table: &WatermarkTable, allowance: u64) -> bool {
        let ahead = |tracker: &mut WatermarkTracker| {
            tracker.bytes_ahead(watermark_table.component(tracker.component))
        };
        self.trackers.iter_mut().map(ahead).sum::<Option<u64>>().is_some_and(|sum| sum > allowance)
    }

    /// Reads what has arrived, unless it is paused. Returns whether its position moved.
    pub fn read(
        &mut self,
        log: &mut impl Fetch,
        (watermark_table, allowance): (&WatermarkTable, u64),
        matcher: &mut Matcher,
        scratch: &mut Scratch,
        context: &mut Context,
    ) -> Result<bool, LogError> {
        let Some(start) = self.position.filter(|_| self.anchored && !self.trackers.is_empty())
        else {
            return Ok(false);
        };
        self.paused = !self.setback.has_passed(SECOND, context.now)
            || !self.schema_wait.may_try(&*context.shared.schemas, context.now)
            || self.halted.is_some()
            || self.trackers.iter().any(|tracker| matcher.holds_stream(tracker.id))
            || self.is_too_far_ahead(watermark_table, allowance);
        self.has_backlog &= !self.paused;
        if self.paused {
            return Ok(false);
        }
        if !self.fetching {
            log.start(&self.topic, self.partition, Some(start))?;
            self.fetching = true;
        }
        // Every busy partition gets its share of a batch.
        let share = context.batch_bytes / watermark_table.busy().max(1) as usize;
        let most =
            if self.reads_singly { 1 } else { self.read_size.records(share, RECORDS_A_STEP) };
        let before = matcher.bytes();
        let batch = log.take(&self.topic, self.partition, most)?;
        let mut intake = Intake {
            topic: &self.topic,
            partition: self.partition,
            end: self.end.map(|end| (end, self.end_seen.0)),
            trackers: &mut self.trackers,
            matcher,
            scratch,
            context,
        };
        let blocked = intake.take_all(batch.records);
        self.lenient &= batch.records.is_empty();
        let position = blocked.as_ref().map_or(batch.position, |(offset, _)| *offset).max(start);
        if let Some(last) = batch.records.last() {
            self.has_backlog = self.end.is_some_and(|end| position + (most as i64) < end)
                && last.timestamp().is_some_and(|written| written < context.now - BACKLOG_AGE);
            self.trackers[0].handed_on(matcher.drain(context));
            self.read_size.note(most, batch.records.len(), matcher.bytes() - before);
        }
        if position != start {
            self.schema_wait.end();
        }
        if let Some((_, blocked)) = blocked {
            match blocked {
                Blocked::Deployment => self.setback.mark(context.now),
                Blocked::Schema(why) if self.schema_wait.stall(context.now) => {
                    context.warn("waiting for the schema registry", &self.topic, &why)
                }
                Blocked::Schema(_) => {}
            }
            self.close(log);
        }
        self.position = Some(position);
        Ok(position != start)
    }
}
