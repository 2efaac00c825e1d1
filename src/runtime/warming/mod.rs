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
mod conclusions;
pub mod fetchers;
pub mod gaps;
mod history;
pub mod ledger;
mod reading;
mod rehearsal;
mod shares;
mod steps;
mod switching;
mod telling;

use std::collections::BTreeMap;
use std::sync::Arc;

use self::fetchers::Fetchers;
use self::ledger::{Ledger, Standing};
use self::reading::Seeker;
use self::rehearsal::Rehearsal;
use self::shares::{Agreed, Shares};
use self::switching::Ceilings;
use self::telling::Teller;
use crate::engine::{Engine, Usage};
use crate::event::{Corrupt, Event, Micros};
use crate::plan::{PatternId, Plan};
use crate::runtime::log::{Log, Question};
use crate::runtime::metrics::status::HandoverStatus;
use crate::runtime::source::assignment::Assignment;
use crate::runtime::task::checkpoint::{Change, Live};
use crate::runtime::task::matcher::Matcher;
use crate::runtime::time::progress::{BEGINNING, NEVER, WatermarkTable};
use crate::runtime::versions::deployment::Deployment;
use crate::runtime::versions::handover::{HandoverId, Phase};
use crate::runtime::versions::notes::{Notes, Step, StreamTimes};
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
    pub fn admit(&mut self, id: HandoverId, event: &Event) -> usize {
        self.rehearsals.get_mut(&id).map_or(0, |rehearsal| rehearsal.engine.admit(event))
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
            let mut watermarks = self.ledger.watermarks((id, handover), table, &deployment);
            // Without transactions, a restored task may find notes of its own that it is behind.
            if let Some(standing) = self.ledger.standings.get(&id) {
                let own = rehearsal.own_watermarks(standing, inputs, context);
                watermarks.iter_mut().zip(own).for_each(|(all, own)| *all = own.min(*all));
            }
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
