//! The half of a task that reads its input partitions, and tells all tasks how far it has got.

use std::collections::BTreeMap;

use super::matcher::Matcher;
use crate::engine::Engine;
use crate::event::{Micros, StreamId, Text};
use crate::plan::GroupId;
use crate::runtime::log::{Fetch, LogError};
use crate::runtime::source::assignment::Assignment;
use crate::runtime::source::intake::Scratch;
use crate::runtime::time::progress::{
    Activity, BEGINNING, NEVER, Report, StreamReport, WatermarkTable,
};
use crate::runtime::versions::starts::Switch;
use crate::runtime::worker::context::Context;

/// The most that one partition may be ahead of those connected to it.
const MOST_BYTES_AHEAD: u64 = 64 << 20;

/// The same, while memory is tight and nothing can be spilled.
const CROWDED_BYTES_AHEAD: u64 = 1 << 20;

const WAY_OUT: &str = "The patterns that read the topic wait, and the others run on. To give up its \
                       lost records alone, stop those patterns and start them again";

pub struct Sender {
    pub inputs: Assignment,
    last_report: Option<Report>,
}

impl Sender {
    pub fn new(inputs: Assignment) -> Self {
        Self { inputs, last_report: None }
    }

    /// Moves from catalog version `from` to the context's, and tells all tasks if that is newer.
    pub fn adopt(
        &mut self,
        from: u64,
        matcher: &mut Matcher,
        log: &mut impl Fetch,
        context: &Context,
    ) {
        let version = context.deployment.version;
        if from < version {
            matcher.outbox.switch(&Switch { version, greatest: self.inputs.greatest(context) });
        }
        self.inputs.all.iter_mut().for_each(|input| input.bind(BEGINNING, log, context));
    }

    pub fn close(&mut self, log: &mut impl Fetch) {
        self.inputs.all.iter_mut().for_each(|input| input.close(log));
    }

    /// Reads what has arrived in each partition. Returns whether any position moved.
    pub fn read(
        &mut self,
        log: &mut impl Fetch,
        watermarks: &WatermarkTable,
        matcher: &mut Matcher,
        scratch: &mut Scratch,
        context: &mut Context,
    ) -> Result<bool, LogError> {
        // Together, the busy partitions may be ahead by a quarter of the memory budget.
        let share = context.shared.config.memory / 4 / watermarks.busy().max(1);
        let budget = &context.shared.budget;
        let is_crowded = budget.is_tight() && !budget.can_spill();
        let most =
            if is_crowded { (share / 16).min(CROWDED_BYTES_AHEAD) } else { MOST_BYTES_AHEAD };
        let (allowance, mut moved) = (share.min(most), false);
        for index in 0..self.inputs.all.len() {
            let input = &mut self.inputs.all[index];
            let failure = match input.read(log, (watermarks, allowance), matcher, scratch, context)
            {
                Ok(read) => {
                    moved |= read;
                    None
                }
                Err(LogError::Retry(why)) => {
                    context.warn("cannot read", "", &why);
                    None
                }
                Err(LogError::OutOfRange(why)) => self.inputs.lost(index, why, log).err(),
                Err(lasting) => Some(lasting),
            };
            let input = &mut self.inputs.all[index];
            match failure {
                // Where all streams are connected, no pattern could go on without this one.
                Some(error) if context.deployment.wiring.components == 1 => return Err(error),
                Some(error) => {
                    input.halted = Some(format!("{error}. {WAY_OUT}"));
                    input.close(log);
                }
                None => {}
            }
            if let Some(why) = &input.halted
                && context.throttle.admit("halted", &input.topic, context.now).is_some()
            {
                tracing::error!("{why}");
            }
        }
        Ok(moved)
    }

    /// Sends its report after its events, if that has changed. Returns the offsets to commit.
    /// `lags` tells the groups that can't keep up, and `reported` those whose matches trail their clocks.
    pub fn seal(
        &mut self,
        matcher: &mut Matcher,
        lags: impl Fn(GroupId) -> bool,
        reported: &BTreeMap<GroupId, Micros>,
        context: &Context,
    ) -> Vec<(Text, i32, i64)> {
        let report = self.report(
            &matcher.engine,
            |group| lags(group) || matcher.deferred.holds_group(group),
            reported,
            context,
        );
        if self.last_report.as_ref() != Some(&report) {
            matcher.outbox.report(&report);
            self.last_report = Some(report);
        }
        let mut offsets = Vec::new();
        for input in self.inputs.all.iter_mut().filter(|input| !input.trackers.is_empty()) {
            input.anchored = input.position.is_some();
            offsets.extend(input.position.map(|at| (input.topic.clone(), input.partition, at)));
        }
        offsets
    }

    fn report(
        &self,
        engine: &Engine,
        lags: impl Fn(GroupId) -> bool,
        reported: &BTreeMap<GroupId, Micros>,
        context: &Context,
    ) -> Report {
        let deployment = &context.deployment;
        let own = self.inputs.watermarks(context);
        let mut activities = vec![Activity::NONE; own.len()];
        for tracker in self.inputs.trackers() {
            activities[tracker.id.index()].merge(&tracker.activity());
        }
        for (id, group) in deployment.plan.groups.iter().enumerate() {
            let due = engine.next_due(id).unwrap_or(NEVER);
            for input in &group.inputs {
                // A group that lags counts as a partition that is behind, so its senders pause in time.
                let seen = || engine.clock(id).saturating_add(deployment.stream(*input).lateness);
                let least_seen = if lags(id) { seen() } else { NEVER };
                activities[input.index()].merge(&Activity { due, least_seen, ..Activity::NONE });
            }
        }
        let of_stream = |id: &StreamId| {
            let stream = deployment.stream(*id);
            let (partitions, watermark) = match &stream.topic {
                Some(topic) if !stream.fed_by_patterns => {
                    (self.inputs.opened(topic), own[id.index()])
                }
                _ => {
                    let writers = deployment.plan.streams[id.index()].upstream.0.iter();
                    let produced = engine.produced_watermark(*id, &|input| own[input.index()]);
                    (
                        0,
                        writers
                            .filter_map(|it| reported.get(it).copied())
                            .fold(produced, Micros::min),
                    )
                }
            };
            let activity = activities[id.index()];
            StreamReport { stream: stream.name.clone(), partitions, watermark, activity }
        };
        let mut streams: Vec<_> = deployment.wiring.read.iter().map(of_stream).collect();
        streams.sort_by(|a, b| a.stream.cmp(&b.stream));
        let topics = self.inputs.growth.iter().filter(|(it, _)| self.inputs.reads(it, 0, context));
        let topics = topics.map(|(topic, growth)| (topic.clone(), growth.clone())).collect();
        Report { streams, topics }
    }
}
