//! A task's engine, with the places where its results gather until the next commit.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::deferred::Deferred;
use super::outputs::Outputs;
use crate::engine::{Engine, Output};
use crate::event::{Event, Micros, StoredFormat, StreamId};
use crate::plan::Plan;
use crate::runtime::metrics::counters::Read;
use crate::runtime::shuffle::Outbox;
use crate::runtime::versions::deployment::Deployment;
use crate::runtime::worker::context::Context;

/// Roughly what an event takes in memory beyond its bytes in a shuffle record.
const EVENT_OVERHEAD: u64 = 128;

pub fn new_engine(plan: Arc<Plan>, task: u32, context: &Context) -> Engine {
    let (tables, config) = (context.shared.tables.clone(), &context.shared.config);
    let mut engine = Engine::new(plan, tables, config.limits, task, config.tasks);
    engine.set_budget(context.shared.budget.clone());
    engine
}

pub struct Matcher {
    pub engine: Engine,
    pub output: Output,
    pub outbox: Outbox,
    pub outputs: Outputs,
    pub deferred: Deferred,
    /// The bytes of events admitted since the last commit, which its checkpoint may have to hold.
    pub admitted: usize,
    /// The streams that may not be read until a switch is known.
    pub paused: Vec<StreamId>,
}

impl Matcher {
    pub fn new(engine: Engine, task: u32, tasks: u32) -> Self {
        let (output, outputs, deferred, paused) = Default::default();
        Self {
            engine,
            output,
            outbox: Outbox::new(task, tasks),
            outputs,
            deferred,
            admitted: 0,
            paused,
        }
    }

    pub fn holds_stream(&self, stream: StreamId) -> bool {
        self.deferred.holds_stream(stream) || self.paused.contains(&stream)
    }

    /// Takes events of one stream. Returns an estimate of the memory that they will take while they wait.
    pub fn route(&mut self, events: &mut [Event], late: bool, plan: &Plan, read: &mut Read) -> u64 {
        let routed =
            Routed::of(events, late, (&mut self.engine, plan), &mut self.output, &mut self.outbox);
        self.admitted += routed.kept;
        read.shuffled += routed.copies;
        routed.memory
    }

    /// Routes the matches that other patterns read, and writes the outputs. Returns what
    /// [`Self::route`] does.
    pub fn drain(&mut self, context: &mut Context) -> u64 {
        let mut bytes = 0;
        while !self.output.derived.is_empty() {
            let mut derived = std::mem::take(&mut self.output.derived);
            for events in derived.chunk_by_mut(|a, b| a.stream == b.stream) {
                let read = &mut context.counters.read[events[0].stream.index()];
                read.events += events.len() as u64;
                bytes += self.route(events, false, &context.deployment.plan, read);
            }
        }
        self.outputs.write(&mut self.output, &mut self.deferred, context);
        bytes
    }

    /// The size of what has gathered.
    pub fn bytes(&self) -> usize {
        self.outbox.bytes()
            + self.outputs.records.bytes()
            + self.outputs.printed.len()
            + self.admitted
    }

    /// Whether it has anything for others to read or count.
    pub fn has_records(&self) -> bool {
        !(self.outbox.is_empty()
            && self.outputs.records.is_empty()
            && self.outputs.match_times.is_empty())
    }

    /// By the id of each group.
    pub fn clocks(&self, deployment: &Deployment) -> BTreeMap<u64, Micros> {
        let groups = deployment.plan.groups.iter().enumerate();
        groups.map(|(index, group)| (group.id, self.engine.clock(index))).collect()
    }

    /// Puts the clocks of a restored engine back where [`Self::clocks`] found them.
    pub fn resume_clocks(&mut self, clocks: &BTreeMap<u64, Micros>, context: &mut Context) {
        let mut budget = u64::MAX;
        for (index, group) in context.deployment.plan.groups.iter().enumerate() {
            if let Some(clock) = clocks.get(&group.id) {
                self.engine.advance(index, *clock, &mut budget, &mut self.output);
            }
        }
        self.drain(context);
    }

    /// Tells the engine what the plan alone does not.
    pub fn configure(&mut self, deployment: &Deployment) {
        if deployment.format >= StoredFormat::V2 {
            self.engine.allow_stops_within_time();
            self.engine.keep_own_events();
        }
        for (id, group) in deployment.wiring.groups.iter().enumerate() {
            self.engine.set_in_place(id, group.in_place);
        }
    }

    /// Returns the number of waiting matches that were dropped.
    pub fn replan(&mut self, old: &Deployment, new: &Deployment) -> u64 {
        let orphaned = self.deferred.retain(&new.plan, |found| {
            let pattern = &old.plan.patterns[found.pattern];
            let same = new.plan.version_id(pattern.name(), pattern.incarnation);
            same.or(new.plan.pattern_id(pattern.name())).map(|id| found.pattern = id).is_some()
        });
        let dropped = self.engine.replan(new.plan.clone());
        self.configure(new);
        dropped + orphaned as u64
    }
}

/// Where some events went, in a task's own engine or in a rehearsal's.
pub struct Routed {
    /// About what those that were kept add to a checkpoint.
    pub kept: usize,
    /// How many were sent, counted once for each task.
    pub copies: u64,
    /// An estimate of what they will take while they wait.
    pub memory: u64,
}

impl Routed {
    pub fn of(
        events: &mut [Event],
        late: bool,
        (engine, plan): (&mut Engine, &Plan),
        output: &mut Output,
        outbox: &mut Outbox,
    ) -> Self {
        let (before, mut copies) = (outbox.bytes(), 0);
        let kept = engine.route(events, late, output, &mut |task, event| {
            outbox.event(task, event, plan);
            copies += 1;
        });
        let bytes = (outbox.bytes() - before + kept.bytes) as u64;
        Self { kept: kept.bytes, copies, memory: bytes + (copies + kept.events) * EVENT_OVERHEAD }
    }
}
