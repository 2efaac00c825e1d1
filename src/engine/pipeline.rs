//! One engine that holds every key, for input that needs no shuffle. A match that is another
//! pattern's input goes straight back into the engine.

use std::sync::Arc;

use crate::event::{Event, Micros, StreamId};
use crate::plan::Plan;

use super::Engine;
use super::arrival::{PartitionTime, WallClock};
use super::output::{Limits, Output};
use super::tables::Tables;

pub struct Pipeline {
    /// The caller drains all but `derived`.
    pub output: Output,
    engine: Engine,
    /// By stream.
    times: Vec<PartitionTime>,
    until: Micros,
}

impl Pipeline {
    pub fn new(plan: Arc<Plan>, tables: Tables, limits: Limits) -> Self {
        let times = vec![PartitionTime::default(); plan.streams.len()];
        let mut engine = Engine::new(plan, tables, limits, 0, 1);
        (0..engine.groups.len()).for_each(|group| engine.set_in_place(group, true));
        Self { output: Output::default(), engine, times, until: Micros::MAX }
    }

    /// Takes an event of a stream that is one partition. True if it was late.
    #[inline]
    pub fn push(&mut self, mut event: Event) -> bool {
        let index = event.stream.index();
        let stream = &self.engine.plan.streams[index].definition;
        let late = self.times[index].judge(event.time, stream, WallClock::Ignored).is_late();
        self.push_judged(&mut event, late);
        late
    }

    /// Takes an event that the caller has judged, by a [`PartitionTime`] of its own.
    #[inline]
    pub fn push_judged(&mut self, event: &mut Event, late: bool) {
        self.route_one(event, late);
        self.route_derived();
    }

    /// Takes events that are all on time.
    pub fn push_on_time(&mut self, events: &mut [Event]) {
        // The matches that other patterns read follow each event at once.
        let mut streams = self.engine.plan.streams.iter();
        if streams.any(|it| it.read && !it.writers.is_empty()) || self.until < Micros::MAX {
            return events.iter_mut().for_each(|event| self.push_judged(event, false));
        }
        self.route(events, false);
    }

    #[inline]
    fn route_one(&mut self, event: &mut Event, late: bool) {
        // An event that the clock will never reach needn't wait for it.
        let unwanted = late || event.time >= self.until;
        self.route(std::slice::from_mut(event), unwanted);
    }

    /// The groups of a later plan are not in place, and take their events as if from a shuffle.
    #[inline]
    fn route(&mut self, events: &mut [Event], late: bool) {
        let mut sent = Vec::new();
        self.engine.route(events, late, &mut self.output, &mut |_, event| sent.push(event.clone()));
        sent.iter().for_each(|event| _ = self.engine.admit(event));
    }

    #[inline]
    fn route_derived(&mut self) {
        while !self.output.derived.is_empty() {
            std::mem::take(&mut self.output.derived)
                .iter_mut()
                .for_each(|event| self.route_one(event, false));
        }
    }

    #[inline]
    pub fn watermark(&self, stream: StreamId) -> Micros {
        self.times[stream.index()].watermark
    }

    #[inline]
    pub fn raise_watermark(&mut self, stream: StreamId, time: Micros) {
        self.times[stream.index()].raise(time);
    }

    /// No clock passes this time. Call it before the first event.
    pub fn stop_at(&mut self, until: Micros) {
        self.until = until;
    }

    /// No more events will come on the stream.
    pub fn close(&mut self, stream: StreamId) {
        self.raise_watermark(stream, Micros::MAX);
    }

    /// Processes every event and deadline that the watermarks have passed.
    pub fn advance(&mut self) {
        while !self.advance_by(u64::MAX) {}
    }

    /// As [`Pipeline::advance`], in slices of about `budget` steps. True when there is no more to do.
    pub fn advance_by(&mut self, mut budget: u64) -> bool {
        for group in 0..self.engine.groups.len() {
            let inputs = self.engine.plan.groups[group].inputs.iter();
            let watermarks = inputs
                .map(|&input| self.engine.produced_watermark(input, &|own| self.watermark(own)));
            let clock = watermarks.fold(self.until, Micros::min);
            let done = self.engine.advance(group, clock, &mut budget, &mut self.output);
            self.route_derived();
            // One group at a time, so that the order of matches doesn't depend on the budget.
            if !done {
                self.engine.fit();
                return false;
            }
        }
        self.engine.fit();
        true
    }

    /// Closes every stream, and processes all that is left.
    pub fn finish(&mut self) {
        self.times.iter_mut().for_each(|time| time.raise(Micros::MAX));
        self.advance();
    }

    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    pub fn engine_mut(&mut self) -> &mut Engine {
        &mut self.engine
    }
}
