//! One engine that holds every key, with its chains wired: for input that needs no shuffle.

use std::sync::Arc;

use crate::event::{Event, Micros, StreamId};
use crate::plan::Plan;

use super::Engine;
use super::output::{Limits, Output};
use super::tables::Tables;

pub struct Pipeline {
    /// The caller drains all but `derived`.
    pub output: Output,
    engine: Engine,
    watermarks: Vec<Micros>,
    until: Micros,
}

impl Pipeline {
    pub fn new(plan: Arc<Plan>, tables: Tables, limits: Limits) -> Self {
        let watermarks = vec![Micros::MIN; plan.streams.len()];
        let mut engine = Engine::new(plan, tables, limits, 0, 1);
        (0..engine.groups.len()).for_each(|group| engine.set_in_place(group, true));
        Self { output: Output::default(), engine, watermarks, until: Micros::MAX }
    }

    /// Takes an event of a stream that is one partition. True if it was late.
    #[inline]
    pub fn push(&mut self, event: Event) -> bool {
        let late = event.time < self.watermark(event.stream);
        let lateness = self.engine.plan.streams[event.stream.index()].definition.lateness;
        self.raise_watermark(event.stream, event.time.saturating_sub(lateness));
        self.push_judged(event, late);
        late
    }

    /// Takes an event whose partition's watermark the caller keeps.
    #[inline]
    pub fn push_judged(&mut self, event: Event, late: bool) {
        self.route(event, late);
        self.route_derived();
    }

    #[inline]
    fn route(&mut self, event: Event, late: bool) {
        // An event that the clock will never reach needn't wait for it.
        let unwanted = late || event.time >= self.until;
        let mut shuffled = None;
        self.engine.route(event, unwanted, &mut self.output, &mut |_, event| {
            shuffled = Some(event.clone())
        });
        if let Some(event) = shuffled {
            self.engine.admit(event);
        }
    }

    #[inline]
    fn route_derived(&mut self) {
        while !self.output.derived.is_empty() {
            std::mem::take(&mut self.output.derived)
                .into_iter()
                .for_each(|event| self.route(event, false));
        }
    }

    #[inline]
    pub fn watermark(&self, stream: StreamId) -> Micros {
        self.watermarks[stream.index()]
    }

    #[inline]
    pub fn raise_watermark(&mut self, stream: StreamId, time: Micros) {
        self.watermarks[stream.index()] = self.watermark(stream).max(time);
    }

    /// No clock passes this time. Call it before the first event.
    pub fn stop_at(&mut self, until: Micros) {
        self.until = until;
    }

    /// No more events will come on the stream.
    pub fn close(&mut self, stream: StreamId) {
        self.raise_watermark(stream, Micros::MAX);
    }

    /// Releases all that the watermarks allow.
    pub fn advance(&mut self) {
        while !self.advance_by(u64::MAX) {}
    }

    /// The same in slices of about `budget` steps. True when there is no more to do.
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
                return false;
            }
        }
        true
    }

    /// Closes every stream, and releases all that is left.
    pub fn finish(&mut self) {
        self.watermarks.fill(Micros::MAX);
        self.advance();
    }

    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    pub fn engine_mut(&mut self) -> &mut Engine {
        &mut self.engine
    }
}
