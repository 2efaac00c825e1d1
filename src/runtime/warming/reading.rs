//! Finds where a rehearsal's history begins in each of a task's partitions, and reads it.

use std::collections::BTreeMap;

use super::fetchers::Fetchers;
use super::history::Reading;
use super::ledger::{Ledger, Standing};
use super::rehearsal::Rehearsal;
use crate::event::{Micros, SECOND, StreamId, Text};
use crate::runtime::log::{Log, Question, Seek};
use crate::runtime::pace::Pace;
use crate::runtime::source::assignment::Assignment;
use crate::runtime::source::partition::SourcePartition;
use crate::runtime::time::progress::BEGINNING;
use crate::runtime::versions::handover::HandoverId;
use crate::runtime::versions::notes::Rehearsed;
use crate::runtime::worker::context::Context;

/// With this, the first probe is early enough wherever timestamps are about the events' times.
const PROBE_MARGIN: Micros = 2 * SECOND;
/// The most history that all tasks together may have sent and not digested.
const MOST_BYTES_AHEAD: u64 = 256 << 20;

fn key(input: &SourcePartition) -> (Text, i32) {
    (input.topic.clone(), input.partition)
}

impl Rehearsal {
    /// The task's partitions that it reads, or will.
    fn partitions<'a>(&self, inputs: &'a Assignment) -> impl Iterator<Item = &'a SourcePartition> {
        let is_read = |id: &StreamId| self.plan.sources.contains(id);
        inputs.active().filter(move |input| input.trackers.iter().any(|it| is_read(&it.id)))
    }

    /// Reads a batch from each partition that isn't too far ahead. Returns whether anything changed.
    pub fn read<L: Log>(
        &mut self,
        (id, standing, digested): (HandoverId, &mut Standing, Micros),
        inputs: &Assignment,
        (log, fetchers): (&mut L, &mut Fetchers<L::History>),
        context: &mut Context,
    ) -> bool {
        let (plan, deployment) = (self.plan.clone(), context.deployment.clone());
        let topics = plan.sources.iter().filter_map(|id| deployment.stream(*id).topic.as_ref());
        let count = topics.filter_map(|it| context.known_topics.get(it)).map(|it| it.partitions);
        let count = count.sum::<u32>().max(1);
        let allowance = MOST_BYTES_AHEAD.min(context.shared.config.memory / 8) / u64::from(count);
        let (switch, beginnings) =
            (standing.switch.unwrap_or(Micros::MAX), self.beginnings.clone());
        let mut changed = false;
        for input in Vec::from_iter(self.partitions(inputs)) {
            let Some(reader) = standing.readers.get_mut(&key(input)) else { continue };
            let mut trackers = input.trackers.iter().filter(|it| beginnings.contains_key(&it.id));
            if trackers.all(|tracker| reader.watermark(&tracker.stream.name, input) >= switch)
                || reader.bytes_ahead(digested) > allowance
            {
                continue;
            }
            let read = fetchers.of((id, &plan), log, context).and_then(|(fetcher, decoders)| {
                let mut reading = Reading {
                    fetcher,
                    decoders,
                    plan: &plan.plan,
                    beginnings: &beginnings,
                    switch,
                    gaps: &mut standing.gaps,
                    bytes: context.batch_bytes / 2 / count as usize,
                    now: context.now,
                };
                reader.read(input, &mut reading, &mut |event| self.route(event))
            });
            match read {
                Ok(read) => changed |= read,
                Err(why) => context.warn("cannot read history", &input.topic, &why.to_string()),
            }
        }
        changed
    }

    /// Whether it has been level with the live input, and its clocks are where the live ones were.
    pub fn is_ready(&self, standing: &Standing, inputs: &Assignment) -> bool {
        let has_caught_up =
            |input| standing.readers.get(&key(input)).is_some_and(|it| it.place.has_caught_up);
        self.behind.is_none()
            && !self.beginnings.is_empty()
            && self.partitions(inputs).all(has_caught_up)
            && self.openings.iter().all(|(source, time)| self.watermarks[source.index()] >= *time)
    }

    /// By stream, the least watermark of the task's readers of history.
    pub fn own_watermarks(
        &self,
        standing: &Standing,
        inputs: &Assignment,
        context: &Context,
    ) -> Vec<Micros> {
        let mut own = inputs.watermarks(context);
        for input in self.partitions(inputs) {
            let reader = standing.readers.get(&key(input));
            for tracker in &input.trackers {
                let watermark =
                    reader.map_or(BEGINNING, |it| it.watermark(&tracker.stream.name, input));
                own[tracker.id.index()] = watermark.min(own[tracker.id.index()]);
            }
        }
        own
    }

    pub fn progress(
        &self,
        standing: &Standing,
        inputs: &Assignment,
        context: &Context,
    ) -> Rehearsed {
        let (own, mut offsets) = (self.own_watermarks(standing, inputs, context), (0, 0));
        for input in self.partitions(inputs) {
            let reader = standing.readers.get(&key(input));
            let (done, all) = reader.map_or((0, 0), |reader| reader.offsets(input));
            offsets = (offsets.0 + done, offsets.1 + all);
        }
        let watermarks = self.plan.read.iter().map(|id| {
            let watermark = self.engine.produced_watermark(*id, &|input| own[input.index()]);
            (context.deployment.stream(*id).name.clone(), watermark)
        });
        let heard = self.plan.sources.iter().map(|source| self.watermarks[source.index()]);
        let digested = heard.chain(self.behind).min().unwrap_or(BEGINNING);
        Rehearsed { watermarks: watermarks.collect(), digested, offsets }
    }
}

type Places = Vec<(Text, i32)>;

/// Asks where the readers begin, one question at a time.
#[derive(Default)]
pub struct Seeker {
    asking: Option<(u64, HandoverId, Seek, Places)>,
    failed: Pace,
}

impl Seeker {
    pub fn ask(
        &mut self,
        (ledger, rehearsals): (&mut Ledger, &BTreeMap<HandoverId, Rehearsal>),
        inputs: &Assignment,
        ask: &mut impl FnMut(Question) -> u64,
        context: &Context,
    ) {
        for (id, rehearsal) in rehearsals {
            if self.asking.is_some() || !self.failed.has_passed(SECOND, context.now) {
                return;
            }
            let standing = ledger.standings.get_mut(id).filter(|it| it.switch != Some(BEGINNING));
            let times = rehearsal.beginnings.iter().map(|(source, begins)| {
                begins.saturating_sub(context.deployment.stream(*source).lateness + PROBE_MARGIN)
            });
            let Some((standing, time)) = standing.zip(times.min()) else { continue };
            let (mut unbounded, mut unplaced) = (Vec::new(), Vec::new());
            for input in rehearsal.partitions(inputs).filter(|input| input.position.is_some()) {
                let place = &standing.readers.entry(key(input)).or_default().place;
                unbounded.extend(place.earliest.is_none().then(|| key(input)));
                unplaced.extend(place.position.is_none().then(|| key(input)));
            }
            let (seek, places) = match unbounded.is_empty() {
                true => (Seek::Time(time), unplaced),
                false => (Seek::Earliest, unbounded),
            };
            if !places.is_empty() {
                self.asking =
                    Some((ask(Question::Offsets(places.clone(), seek)), *id, seek, places));
            }
        }
    }

    pub fn forget_question(&mut self) {
        self.asking = None;
    }

    /// None is a failed question.
    pub fn answer(
        &mut self,
        (ticket, offsets): (u64, Option<&[i64]>),
        ledger: &mut Ledger,
        inputs: &Assignment,
        now: Micros,
    ) {
        let Some((_, id, seek, places)) = self.asking.take_if(|asked| asked.0 == ticket) else {
            return;
        };
        let Some(offsets) = offsets else { return self.failed.mark(now) };
        for (place, &offset) in places.iter().zip(offsets) {
            let reader = ledger.standings.get_mut(&id).and_then(|it| it.readers.get_mut(place));
            let live =
                inputs.all.iter().find(|input| key(input) == *place).and_then(|it| it.position);
            match (reader, seek, live) {
                (Some(reader), Seek::Earliest, _) => reader.place.earliest = Some(offset),
                (Some(reader), _, Some(live)) => reader.begin(offset, live),
                _ => {}
            }
        }
    }
}
