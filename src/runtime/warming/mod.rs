//! A task's part in handovers, by which a change of a pattern forgets nothing.
//!
//! 1. A version that needs history is rehearsed on it by a second engine, whose readers follow the
//!    live ones. Meanwhile its group in the task's own engine is a stand-in that reports nothing.
//! 2. Once all tasks are ready, each *bids* a time above all that it has read. The greatest bid is
//!    the *switch*, which no clock has passed, and from which the stand-in has missed no event.
//! 3. At the switch each group takes the marks of its formers and the state of its rehearsal.
//! 4. Task 0 sees when all have finished, and has the catalog drop the formers.
//!
//! The tasks tell each other all this in their [`Notes`], which are committed with their state.

mod aside;
pub mod fetchers;
pub mod gaps;
mod history;
pub mod ledger;
mod reading;
mod rehearsal;
mod shares;
mod switching;
mod telling;

use std::collections::BTreeMap;
use std::sync::Arc;

use self::fetchers::Fetchers;
use self::ledger::{Ledger, Standing};
use self::reading::Seeker;
use self::rehearsal::Rehearsal;
use self::shares::{Agreed, Shares};
use self::switching::{Ceilings, Switching};
use self::telling::Teller;
use crate::engine::{Engine, Usage};
use crate::event::{Corrupt, Event, Micros, StoredFormat};
use crate::plan::{GroupId, PatternId, Plan};
use crate::runtime::log::{Log, Question, Seek};
use crate::runtime::metrics::status::HandoverStatus;
use crate::runtime::source::assignment::Assignment;
use crate::runtime::task::checkpoint::{Change, Live};
use crate::runtime::task::matcher::Matcher;
use crate::runtime::time::progress::{BEGINNING, NEVER, WatermarkTable};
use crate::runtime::versions::deployment::Deployment;
use crate::runtime::versions::handover::{HandoverId, Phase};
use crate::runtime::versions::notes::{Notes, Step, StreamTimes, raise};
use crate::runtime::worker::context::Context;

#[derive(Default)]
pub struct Warming {
    task: u32,
    ledger: Ledger,
    rehearsals: BTreeMap<HandoverId, Rehearsal>,
    /// The restored records of rehearsals, until [`Self::restore`].
    restored: BTreeMap<HandoverId, Live>,
    /// What `shares` follows from. None after a change of plan.
    agreed: Option<Agreed>,
    shares: Shares,
    ceilings: Ceilings,
    /// The gaps that the engine was last told of: all tasks', its own, and those of warm-ups.
    gaps: Option<(StreamTimes, StreamTimes, BTreeMap<u64, StreamTimes>)>,
    /// Changelog records for the next checkpoint.
    changes: Vec<Change>,
    seeker: Seeker,
    teller: Teller,
}

impl Warming {
    /// Takes the rehearsals' records out of `records`. [`Self::adopt`] and [`Self::restore`] must follow.
    pub fn new(task: u32, mut ledger: Ledger, records: &mut Live) -> Self {
        let standings = ledger.standings.iter_mut();
        let restored = standings.map(|(id, it)| (*id, it.aside.sort(*id, records))).collect();
        Self { task, teller: Teller::new(&ledger), ledger, restored, ..Self::default() }
    }

    /// Call it when the engine and the inputs have moved to the context's deployment, and then
    /// [`Self::conclude`].
    pub fn adopt(&mut self, engine: &mut Engine, inputs: &Assignment, context: &Context) {
        let Deployment { plan, lineup, .. } = &*context.deployment;
        self.ledger.open(inputs, context);
        let mut rehearsals = std::mem::take(&mut self.rehearsals);
        for (id, handover) in lineup.handovers.iter().filter(|(_, it)| it.phase != Phase::Queued) {
            let standing =
                self.ledger.standings.entry(*id).or_insert_with(|| Standing::new(handover, plan));
            let Some(cast) = handover.rehearsal.clone().filter(|_| standing.step < Step::Rehearsed)
            else {
                continue;
            };
            let rehearsal = match rehearsals.remove(id) {
                Some(known) => known.replanned(cast, context),
                None => Rehearsal::new(self.task, *id, cast, context),
            };
            self.rehearsals.insert(*id, rehearsal);
        }
        if self.ledger.standings.keys().any(|id| !lineup.handovers.contains_key(id)) {
            // The tombstones of the stand-ins that are gone belong aside.
            self.checkpoint_live(engine);
            let ended =
                self.ledger.standings.extract_if(.., |id, _| !lineup.handovers.contains_key(id));
            ended.for_each(|(_, mut standing)| standing.aside.clear(&mut self.changes));
        }
        let salts = || (0..plan.groups.len()).map(|group| plan.salt(plan.members(group)[0]));
        self.ledger.gaps.of_warm_ups.retain(|salt, _| salts().any(|own| own == *salt));
        (self.agreed, self.gaps) = (None, None);
    }

    /// Gives the rehearsals the records that [`Self::new`] took.
    pub fn restore(&mut self) -> Result<(), Corrupt> {
        for (id, records) in std::mem::take(&mut self.restored) {
            if let Some((rehearsal, standing)) =
                self.rehearsals.get_mut(&id).zip(self.ledger.standings.get(&id))
            {
                rehearsal.restore(records, &standing.clocks)?;
            }
        }
        Ok(())
    }

    pub fn hear(&mut self, sender: u32, notes: Notes, tasks: u32) {
        self.ledger.told.resize_with(tasks as usize, Notes::default);
        if let Some(last) = self.ledger.told.get_mut(sender as usize) {
            *last = notes;
        }
    }

    /// The plan by which to read a handover's history, unless this task needs no more of it.
    pub fn rehearsal_plan(&self, id: HandoverId) -> Option<Arc<Plan>> {
        Some(self.rehearsals.get(&id)?.plan.plan.clone())
    }

    #[inline]
    pub fn admit(&mut self, id: HandoverId, event: Event) {
        if let Some(rehearsal) = self.rehearsals.get_mut(&id) {
            rehearsal.engine.admit(event);
        }
    }

    /// Call it after notes were heard, or the plan changed.
    pub fn conclude(&mut self, matcher: &mut Matcher, context: &Context) {
        let deployment = &*context.deployment;
        let agreed = self.ledger.agree(deployment);
        if self.agreed.as_ref() != Some(&agreed) {
            let reads_all = context.shared.config.start_from == Seek::Earliest;
            (self.shares, self.agreed) =
                (Shares::new(&agreed, deployment, reads_all), Some(agreed));
            for (version, share) in deployment.lineup.versions.iter().zip(&self.shares.all) {
                matcher.engine.set_share(version.pattern, share.live());
            }
            for (id, rehearsal) in &mut self.rehearsals {
                rehearsal.follow(&deployment.lineup.handovers[id], &self.shares, deployment);
            }
        }
        self.ceilings = Ceilings::new(&self.ledger, &self.shares, deployment);
        self.pause_for_bids(matcher, deployment);
        self.share_gaps(&mut matcher.engine, deployment);
        if self.task == 0 && !deployment.lineup.handovers.is_empty() {
            context.shared.findings().settled =
                (deployment.version, self.ledger.settled(deployment));
        }
    }

    /// A version that needs no order must know the switch before it sees an event above the bid.
    fn pause_for_bids(&self, matcher: &mut Matcher, deployment: &Deployment) {
        let bidding =
            self.ledger.standings.iter().filter(|(_, it)| it.bid.is_some() && it.switch.is_none());
        let bidding = bidding.filter_map(|(id, _)| deployment.lineup.handovers.get(id));
        let paused = bidding.filter(|it| it.has_unordered).flat_map(|it| &it.sources);
        matcher.paused = paused.copied().collect();
    }

    fn share_gaps(&mut self, engine: &mut Engine, deployment: &Deployment) {
        let ledger = &mut self.ledger;
        let all = gaps::greatest(ledger.told.iter().map(|notes| &notes.gaps));
        for (id, rehearsal) in &mut self.rehearsals {
            let (history, plan) = (ledger.history_gaps(*id), &rehearsal.plan.plan);
            let both = gaps::greatest([&history, &all].into_iter());
            if rehearsal.gaps.replace(both.clone()).as_ref() != Some(&both) {
                gaps::tell_rehearsal(&mut rehearsal.engine, plan, &both);
            }
            // A history that was cut where no match looks leaves no gap.
            let mut short = history;
            short.retain(|stream, gap| {
                plan.stream_id(stream)
                    .and_then(|id| rehearsal.needed.get(&id))
                    .is_some_and(|it| *gap >= *it)
            });
            if !short.is_empty() && ledger.standings.get(id).is_some_and(|it| it.switch.is_some()) {
                let kept = ledger.gaps.of_warm_ups.entry(id.version).or_default();
                gaps::with_derived(plan, &short)
                    .iter()
                    .for_each(|(name, gap)| raise(kept, name, *gap));
            }
        }
        let now = (all, ledger.gaps.own(), ledger.gaps.of_warm_ups.clone());
        if self.gaps.as_ref() != Some(&now) {
            gaps::tell_engine(engine, deployment, (&now.0, &now.1), &now.2);
            self.gaps = Some(now);
        }
    }

    /// Looks after the gaps of the task's own partitions. Returns whether any changed.
    pub fn follow_gaps(
        &mut self,
        engine: &mut Engine,
        (inputs, table): (&mut Assignment, &WatermarkTable),
        context: &Context,
    ) -> bool {
        if context.deployment.format < StoredFormat::V2 {
            inputs.all.iter_mut().for_each(|input| input.is_truncated = false);
            return false;
        }
        let changed = self.ledger.gaps.follow(inputs, table, context.now);
        if changed {
            self.share_gaps(engine, &context.deployment);
        }
        changed
    }

    #[inline]
    pub fn has_open_gaps(&self) -> bool {
        self.ledger.gaps.any_open()
    }

    /// If a group has one, it goes by all tasks' watermarks even in place.
    #[inline]
    pub fn ceiling(&self, group: GroupId) -> Option<Micros> {
        self.ceilings.of(group)
    }

    /// By group, a time below which its added patterns have reported all, where that is behind its
    /// clock. Their readers wait for it.
    pub fn reported(&self, deployment: &Deployment) -> BTreeMap<GroupId, Micros> {
        let mut reported = BTreeMap::new();
        for (version, share) in deployment.lineup.versions.iter().zip(&self.shares.all) {
            let group = deployment.plan.group_of(version.pattern).filter(|_| !version.replaces);
            let Some((id, group)) = version.handover.zip(group) else { continue };
            let standing = self.ledger.standings.get(&id);
            if standing.is_none_or(|it| !it.done.contains(&deployment.plan.groups[group].id)) {
                let rehearsed = self
                    .rehearsals
                    .get(&id)
                    .and_then(|it| Some(it.engine.clock(it.twin_of(group)?)));
                let time = rehearsed.max(share.earliest).unwrap_or(BEGINNING);
                reported
                    .entry(group)
                    .and_modify(|it: &mut Micros| *it = time.min(*it))
                    .or_insert(time);
            }
        }
        reported
    }

    /// Lets the groups that have reached a switch take over. Returns whether anything changed.
    #[inline]
    pub fn switch(&mut self, matcher: &mut Matcher, context: &mut Context) -> bool {
        !self.ledger.standings.is_empty() && self.switch_all(matcher, context)
    }

    fn switch_all(&mut self, matcher: &mut Matcher, context: &mut Context) -> bool {
        let (deployment, shares) = (context.deployment.clone(), std::mem::take(&mut self.shares));
        let mut changed = false;
        for (&id, handover) in &deployment.lineup.handovers {
            let standing = self.ledger.standings.get(&id).filter(|it| it.step < Step::Rehearsed);
            let Some(switch) = standing.and_then(|it| it.switch) else { continue };
            let switching =
                Switching { id, switch, handover, shares: &shares, deployment: &deployment };
            changed |= switching.carry_marks(&mut self.ledger, &mut matcher.engine);
            for group in switching.arrived(&self.ledger.standings[&id], &matcher.engine) {
                changed |= self.take_over(&switching, group, matcher);
            }
            let Some(standing) = self.ledger.standings.get_mut(&id) else { continue };
            // Other tasks may need the matches of the patterns upstream until the switch.
            let is_through = |it: &Rehearsal| it.clocks().values().all(|clock| *clock >= switch);
            if switching.have_all_taken_over(standing)
                && self.rehearsals.get(&id).is_none_or(is_through)
            {
                self.rehearsals.remove(&id);
                standing.end_rehearsal(&mut self.changes);
                changed = true;
            }
        }
        self.shares = shares;
        if changed {
            matcher.drain(context);
            // A state that was taken over comes with no shares and with the rehearsal's gaps.
            (self.agreed, self.gaps) = (None, None);
            self.conclude(matcher, context);
        }
        changed
    }

    /// False if the group's rehearsal has yet to reach the switch.
    fn take_over(&mut self, switching: &Switching, group: GroupId, matcher: &mut Matcher) -> bool {
        let (Switching { id, shares, deployment, .. }, engine) = (switching, &mut matcher.engine);
        let members = switching.members_in(group);
        let members = members.map(|it| (deployment.lineup.versions[it].pattern, &shares.all[it]));
        match self.rehearsals.get(id).and_then(|it| Some((it, it.twin_of(group)?))) {
            Some((rehearsal, twin)) if rehearsal.engine.clock(twin) < switching.switch => {
                return false;
            }
            Some((_, twin)) => {
                let carried = members.filter_map(|(pattern, share)| Some((pattern, share.marks?)));
                let carried: Vec<_> = carried.collect();
                self.checkpoint_engines(engine);
                let Some(rehearsal) = self.rehearsals.get_mut(id) else { return false };
                engine.take_over(group, (&mut rehearsal.engine, twin), &carried);
            }
            None => {
                for (pattern, share) in members.filter(|(_, it)| it.times.start < it.switch) {
                    engine.set_share(pattern, share.times.clone());
                    engine.report_overdue(pattern, share.times.start, &mut matcher.output);
                }
            }
        }
        let group = deployment.plan.groups[group].id;
        if let Some(standing) = self.ledger.standings.get_mut(id) {
            standing.aside.taken_over(group);
            standing.done.insert(group);
        }
        true
    }

    pub fn is_rehearsing(&self) -> bool {
        !self.rehearsals.is_empty()
    }

    /// Gives each rehearsal a turn. Returns whether there was anything to do.
    pub fn rehearse<L: Log>(
        &mut self,
        (inputs, table): (&Assignment, &WatermarkTable),
        matcher: &mut Matcher,
        (log, fetchers): (&mut L, &mut Fetchers<L::History>),
        context: &mut Context,
    ) -> bool {
        let (deployment, mut busy) = (context.deployment.clone(), false);
        for (&id, rehearsal) in &mut self.rehearsals {
            let handover = &deployment.lineup.handovers[&id];
            let watermarks = self.ledger.watermarks((id, handover), table, &deployment);
            busy |= rehearsal.hear(watermarks);
            let bid = self.ledger.greatest_bid(id).unwrap_or(NEVER);
            let told = self.ledger.told.iter().map(|notes| notes.handovers.get(&id));
            let digested = told.map(|it| it.map_or(BEGINNING, |it| it.digested())).min();
            let Some(standing) = self.ledger.standings.get_mut(&id) else { continue };
            let undecided = &self.ceilings.undecided;
            busy |= rehearsal.advance(standing, bid, undecided, context.batch_bytes);
            if rehearsal.behind.is_none() {
                let own = (id, &mut *standing, digested.unwrap_or(BEGINNING));
                busy |= rehearsal.read(own, inputs, (log, fetchers), context);
            }
            rehearsal.drain(&self.shares, matcher, context);
        }
        matcher.drain(context);
        busy
    }

    pub fn ask_positions(
        &mut self,
        inputs: &Assignment,
        ask: &mut impl FnMut(Question) -> u64,
        context: &Context,
    ) {
        self.seeker.ask((&mut self.ledger, &self.rehearsals), inputs, ask, context);
    }

    pub fn take_positions(
        &mut self,
        answer: (u64, Option<&[i64]>),
        inputs: &Assignment,
        now: Micros,
    ) {
        self.seeker.answer(answer, &mut self.ledger, inputs, now);
    }

    pub fn forget_questions(&mut self) {
        self.seeker.forget_question();
    }

    fn checkpoint_live(&mut self, engine: &mut Engine) {
        let first = self.changes.len();
        engine.checkpoint(&mut self.changes);
        for (id, standing) in &mut self.ledger.standings {
            self.changes[first..].iter_mut().for_each(|change| standing.aside.of_live(*id, change));
        }
    }

    fn checkpoint_engines(&mut self, engine: &mut Engine) {
        self.checkpoint_live(engine);
        for (id, rehearsal) in &mut self.rehearsals {
            let Some(standing) = self.ledger.standings.get_mut(id) else { continue };
            let first = self.changes.len();
            rehearsal.engine.checkpoint(&mut self.changes);
            self.changes[first..].iter_mut().for_each(|it| standing.aside.of_rehearsal(*id, it));
            standing.clocks = rehearsal.clocks();
        }
    }

    /// Takes each handover as far as it can go, and sends its notes if they have changed. Returns
    /// whether it will have more to tell once this batch is committed.
    pub fn seal(&mut self, inputs: &Assignment, matcher: &mut Matcher, context: &Context) -> bool {
        let deployment = &*context.deployment;
        for (&id, handover) in &deployment.lineup.handovers {
            let Some(standing) = self.ledger.standings.get(&id) else { continue };
            let rehearsal = self.rehearsals.get(&id);
            let is_over = |switch| {
                let switching =
                    Switching { id, switch, handover, shares: &self.shares, deployment };
                switching.is_over(&self.ledger, &matcher.engine)
            };
            let step = match standing.step {
                Step::Reading if rehearsal.is_none_or(|it| it.is_ready(standing, inputs)) => {
                    Step::Ready
                }
                Step::Rehearsed if standing.switch.is_some_and(is_over) => Step::Finished,
                same => same,
            };
            let may_bid = rehearsal.is_none_or(|it| {
                it.behind.is_none() && self.ledger.have_all_reached(Step::Ready, id)
            });
            let Some(standing) = self.ledger.standings.get_mut(&id) else { continue };
            standing.step = step;
            if may_bid && standing.bid.is_none() {
                let read = inputs.greatest(context).into_iter().filter(|(stream, _)| {
                    deployment
                        .plan
                        .stream_id(stream)
                        .is_some_and(|id| handover.sources.contains(&id))
                });
                standing.bid =
                    Some(read.map(|(_, time)| time.saturating_add(1)).max().unwrap_or(BEGINNING));
            }
        }
        self.pause_for_bids(matcher, deployment);
        let progress = |id: &HandoverId| {
            Some(self.rehearsals.get(id)?.progress(self.ledger.standings.get(id)?, inputs, context))
        };
        self.teller.tell(&self.ledger, progress, &mut matcher.outbox)
    }

    /// The engines' changes, and the ledger's bytes if they have changed.
    pub fn checkpoint(&mut self, engine: &mut Engine) -> (Vec<Change>, Option<Vec<u8>>) {
        self.checkpoint_engines(engine);
        (std::mem::take(&mut self.changes), self.teller.changed_bytes(&self.ledger))
    }

    /// What the rehearsals hold: all of it, or one pattern's part.
    pub fn usage(&self, of: Option<PatternId>) -> Usage {
        let usage = |rehearsal: &Rehearsal| match of {
            Some(pattern) => {
                Some(rehearsal.engine.pattern_usage(*rehearsal.plan.ids.get(&pattern)?))
            }
            None => Some(rehearsal.engine.usage()),
        };
        self.rehearsals.values().filter_map(usage).sum()
    }

    pub fn engines(&self) -> impl Iterator<Item = &Engine> {
        self.rehearsals.values().map(|rehearsal| &rehearsal.engine)
    }

    pub fn fit(&mut self) {
        self.rehearsals.values_mut().for_each(|rehearsal| rehearsal.engine.fit());
    }

    pub fn status(&self) -> impl Iterator<Item = HandoverStatus> {
        self.ledger.standings.iter().map(|(id, standing)| {
            let told =
                self.ledger.told.iter().filter_map(|it| it.handovers.get(id)?.rehearsal.as_ref());
            let (read, total) =
                told.fold((0, 0), |sum, it| (sum.0 + it.offsets.0, sum.1 + it.offsets.1));
            HandoverStatus { id: *id, read, total, switch: standing.switch }
        })
    }
}
