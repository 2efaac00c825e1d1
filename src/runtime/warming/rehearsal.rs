//! A task's *rehearsal* of a handover: a second engine that runs the new versions, and the patterns
//! upstream of them, on their history. It has a shuffle and watermarks of its own.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::ledger::Standing;
use super::shares::Shares;
use crate::engine::{Engine, Output};
use crate::event::{Corrupt, Event, Micros, StreamId};
use crate::plan::GroupId;
use crate::runtime::shuffle::Outbox;
use crate::runtime::task::checkpoint::Live;
use crate::runtime::task::matcher::{Matcher, Routed, new_engine};
use crate::runtime::time::progress::{BEGINNING, NEVER};
use crate::runtime::versions::deployment::Deployment;
use crate::runtime::versions::handover::HandoverId;
use crate::runtime::versions::lineup::{HandoverPlan, RehearsalPlan, VersionPlan};
use crate::runtime::versions::notes::StreamTimes;
use crate::runtime::worker::context::Context;

/// The engine's steps in one turn of a group: some milliseconds' work.
const LONGEST_TURN: u64 = 20_000;
/// With this, the matches of one turn are a fraction of the batch.
const BATCH_BYTES_A_STEP: u64 = 128;

pub struct Rehearsal {
    pub plan: Arc<RehearsalPlan>,
    pub engine: Engine,
    /// By stream, over all tasks.
    pub watermarks: Vec<Micros>,
    /// The least clock of the groups that have yet to reach their targets.
    pub behind: Option<Micros>,
    /// By source: its members' clock at the change, the time from which they need its events, and
    /// that from which those are read.
    pub openings: BTreeMap<StreamId, Micros>,
    pub needed: BTreeMap<StreamId, Micros>,
    pub beginnings: BTreeMap<StreamId, Micros>,
    /// The gaps that its engine was last told of.
    pub gaps: Option<StreamTimes>,
    /// By group, how far before the switch its members' shares begin.
    leads: BTreeMap<GroupId, Micros>,
    outbox: Outbox,
    output: Output,
    /// The bytes of events kept since the last drain.
    admitted: usize,
}

impl Rehearsal {
    pub fn new(task: u32, id: HandoverId, plan: Arc<RehearsalPlan>, context: &Context) -> Self {
        let (openings, needed, beginnings, leads) = Default::default();
        let mut rehearsal = Self {
            engine: new_engine(plan.plan.clone(), task, context),
            plan,
            watermarks: Vec::new(),
            behind: None,
            openings,
            needed,
            beginnings,
            gaps: None,
            leads,
            outbox: Outbox::of_history(task, context.shared.config.tasks, id),
            output: Output::default(),
            admitted: 0,
        };
        rehearsal.configure(context);
        rehearsal
    }

    pub fn replanned(mut self, plan: Arc<RehearsalPlan>, context: &Context) -> Self {
        self.engine.replan(plan.plan.clone());
        (self.plan, self.gaps) = (plan, None);
        self.configure(context);
        self
    }

    /// `clocks` is what [`Self::clocks`] gave.
    pub fn restore(
        &mut self,
        records: Live,
        clocks: &BTreeMap<u64, Micros>,
    ) -> Result<(), Corrupt> {
        self.engine.restore(records)?;
        for (index, group) in self.plan.plan.groups.iter().enumerate() {
            if let Some(clock) = clocks.get(&group.id) {
                self.engine.advance(index, *clock, &mut { u64::MAX }, &mut self.output);
            }
        }
        Ok(())
    }

    /// Call it when the shares have changed.
    pub fn follow(&mut self, handover: &HandoverPlan, shares: &Shares, deployment: &Deployment) {
        self.openings = beginnings(handover, shares, deployment, |_| 0);
        self.needed = beginnings(handover, shares, deployment, |version| version.reach);
        self.beginnings = beginnings(handover, shares, deployment, |version| version.depth);
        self.leads.clear();
        for (pattern, member) in self.plan.members.iter().enumerate() {
            let Some((member, group)) = member.zip(self.plan.plan.group_of(pattern)) else {
                continue;
            };
            let lead = self.leads.entry(group).or_default();
            *lead = shares.all[member].lead.max(*lead);
        }
    }

    /// Returns whether they have changed.
    pub fn hear(&mut self, watermarks: Vec<Micros>) -> bool {
        std::mem::replace(&mut self.watermarks, watermarks) != self.watermarks
    }

    fn configure(&mut self, context: &Context) {
        self.watermarks.resize(self.plan.plan.streams.len(), BEGINNING);
        self.engine.allow_stops_within_time();
        self.engine.keep_own_events();
        for (group, twin) in self.plan.twins.iter().enumerate() {
            self.engine.set_in_place(group, context.deployment.wiring.groups[*twin].in_place);
        }
    }

    /// Its group with the same id as one of the deployment's.
    pub fn twin_of(&self, group: GroupId) -> Option<GroupId> {
        self.plan.twins.iter().position(|twin| *twin == group)
    }

    /// Returns an estimate of the memory that the event will take.
    #[inline]
    pub fn route(&mut self, event: &mut Event) -> u64 {
        let engine = (&mut self.engine, &*self.plan.plan);
        let routed = Routed::of(
            std::slice::from_mut(event),
            false,
            engine,
            &mut self.output,
            &mut self.outbox,
        );
        self.admitted += routed.kept;
        routed.memory
    }

    /// Gives each group a turn. No clock passes a match whose version isn't known yet: `bid` is the
    /// greatest so far, and `undecided` has the ceilings of the deployment's groups. Returns whether
    /// any clock moved or has yet to.
    pub fn advance(
        &mut self,
        standing: &Standing,
        bid: Micros,
        undecided: &BTreeMap<GroupId, Micros>,
        batch_bytes: usize,
    ) -> bool {
        let turn = (batch_bytes as u64 / BATCH_BYTES_A_STEP).clamp(1, LONGEST_TURN);
        let (mut moved, mut behind) = (false, None);
        for (group, twin) in self.plan.twins.iter().enumerate() {
            let inputs = self.plan.plan.groups[group].inputs.iter();
            let ceiling = undecided.get(twin).copied().unwrap_or(NEVER);
            let reached = inputs.map(|it| self.watermarks[it.index()]).fold(ceiling, Micros::min);
            let target = match standing.switch {
                Some(switch) => reached.min(switch),
                None => {
                    reached.min(bid).saturating_sub(self.leads.get(&group).copied().unwrap_or(0))
                }
            };
            if target > self.engine.clock(group) {
                moved = true;
                if !self.engine.advance(group, target, &mut { turn }, &mut self.output) {
                    behind = behind.into_iter().chain([self.engine.clock(group)]).min();
                }
            }
        }
        moved | (std::mem::replace(&mut self.behind, behind) != behind)
    }

    /// Routes the matches that its other patterns read. Those in the shares of its members are real,
    /// and go to `matcher` as the deployment's own, as do its frames.
    pub fn drain(&mut self, shares: &Shares, matcher: &mut Matcher, context: &Context) {
        let live = &mut matcher.output;
        let (plan, versions) = (self.plan.clone(), &context.deployment.lineup.versions);
        let real = |pattern: usize, time: Micros| {
            let member =
                plan.members[pattern].filter(|it| shares.all[*it].times.contains(&time))?;
            Some(versions[member].pattern)
        };
        let Output { withheld, resets, mismatches, .. } = &mut self.output;
        live.withheld.extend(withheld.drain(..).filter_map(|(id, at)| Some((real(id, at)?, at))));
        for mut reset in resets.drain(..) {
            let Some(pattern) = real(reset.pattern, reset.time) else { continue };
            reset.pattern = pattern;
            live.resets.push(reset);
        }
        mismatches.clear();
        while !self.output.matches.is_empty() {
            let mut derived = std::mem::take(&mut self.output.derived).into_iter();
            for mut found in std::mem::take(&mut self.output.matches) {
                let reported = real(found.pattern, found.time);
                // Each match has made one event for each stream that it feeds.
                for mut event in derived.by_ref().take(plan.plan.chained(found.pattern).len()) {
                    live.derived.extend(reported.map(|_| event.clone()));
                    self.route(&mut event);
                }
                if let Some(pattern) = reported {
                    found.pattern = pattern;
                    live.matches.push(found);
                }
            }
        }
        matcher.outbox.append(&mut self.outbox);
        matcher.admitted += std::mem::take(&mut self.admitted);
    }

    /// By the id of each group.
    pub fn clocks(&self) -> BTreeMap<u64, Micros> {
        let groups = self.plan.plan.groups.iter().enumerate();
        groups.map(|(index, group)| (group.id, self.engine.clock(index))).collect()
    }
}

/// By source, the earliest time that some member needs, as `depth` measures that. Empty until the
/// members' openings are known.
fn beginnings(
    handover: &HandoverPlan,
    shares: &Shares,
    deployment: &Deployment,
    depth: impl Fn(&VersionPlan) -> Micros,
) -> BTreeMap<StreamId, Micros> {
    let mut beginnings = BTreeMap::new();
    for &member in &handover.members {
        let version = &deployment.lineup.versions[member];
        let Some(earliest) = shares.all[member].earliest else { return BTreeMap::new() };
        for source in &version.sources {
            let known = beginnings.entry(*source).or_insert(Micros::MAX);
            *known = earliest.saturating_sub(depth(version)).min(*known);
        }
    }
    let rehearsed = handover.rehearsal.as_ref().map_or(&[][..], |it| &it.sources);
    beginnings.retain(|source, _| rehearsed.contains(source));
    beginnings
}
