//! Routes the events that a task has read: runs the patterns that need no order, keeps what its own
//! groups need, and names the tasks that need the rest.

use std::collections::BTreeMap;
use std::ops::Range;

use smallvec::SmallVec;

use crate::event::{Event, Micros, Value, canonical};
use crate::plan::{Group, PatternId, Plan, StreamPlan, Taker, prefetch};

use super::Engine;
use super::context::{Alone, Context, Work};
use super::filtering::{same_group, takers, try_filter};
use super::group::GroupState;
use super::lookahead::AHEAD;
use super::mismatch::Culprit;
use super::output::Output;
use super::placement::Placement;
use super::record::emit;
use super::row::Row;
use super::search::{Bindings, Found, View};

/// What a task kept of some events.
#[derive(Clone, Copy, Default)]
pub struct Kept {
    pub events: u64,
    /// About what they add to a checkpoint.
    pub bytes: usize,
}

/// What stays the same for a batch of one stream's events.
struct Router<'a> {
    work: Work<'a>,
    groups: &'a mut [GroupState],
    unordered_shares: &'a BTreeMap<PatternId, Range<Micros>>,
    placement: Placement,
    keeps_own: bool,
    late: bool,
    send: &'a mut dyn FnMut(u32, &Event),
    kept: Kept,
    keyless: u64,
}

impl Engine {
    /// Takes events that this task read or derived. Runs the patterns that need no order, and unless
    /// they are `late`, keeps each or calls `send` once for each task that needs it.
    pub fn route(
        &mut self,
        events: &mut [Event],
        late: bool,
        out: &mut Output,
        send: &mut dyn FnMut(u32, &Event),
    ) -> Kept {
        let context = Context { plan: &self.plan, tables: &self.tables, ledger: &self.ledger };
        let mut router = Router {
            work: Work {
                context,
                limits: self.limits,
                stops_within_time: self.stops_within_time,
                tallies: &mut self.tallies,
                out,
            },
            groups: &mut self.groups,
            unordered_shares: &self.unordered_shares,
            placement: self.placement,
            keeps_own: false,
            late,
            send,
            kept: Kept::default(),
            keyless: 0,
        };
        for batch in events.chunk_by_mut(|a, b| a.stream == b.stream) {
            let id = batch[0].stream.index();
            let (stream, counts) = (&context.plan.streams[id], &mut self.streams[id]);
            router.keeps_own = self.keeps_own && !stream.definition.fed_by_patterns;
            router.route(stream, batch, &mut self.takers);
            counts.read += batch.len() as u64;
            counts.keyless += std::mem::take(&mut router.keyless);
        }
        router.kept
    }
}

impl Router<'_> {
    /// `room` is for the takers of an event.
    fn route(&mut self, stream: &StreamPlan, batch: &mut [Event], room: &mut Vec<Taker>) {
        let context = self.work.context;
        if !stream.lookups.is_empty() || context.plan.floats_only {
            batch.iter_mut().for_each(|event| self.complete(stream, event));
        }
        if stream.index.outgrows_cache() {
            return self.route_by_steps(stream, batch, room);
        }
        for event in batch {
            let id = event.stream;
            let blame = |filter| self.work.blame_shared(Culprit::Filter(id, filter));
            // Most events have one taker at most, and a copy of the code for that has no loops.
            match takers(stream, event, false, room, context, blame) {
                [] => {}
                [only] => self.deal(event, std::array::from_ref(only)),
                several => self.deal_to_several(event, several),
            }
        }
    }

    /// As [`Router::route`], with each step taken for several events, whose cache misses then overlap.
    #[inline(never)]
    fn route_by_steps(&mut self, stream: &StreamPlan, batch: &mut [Event], room: &mut Vec<Taker>) {
        let (context, mut candidates) = (self.work.context, Vec::new());
        for events in batch.chunks_mut(AHEAD) {
            candidates.clear();
            stream.index.candidates_of_all(events, |at, filter, sure| {
                prefetch(&stream.filters[filter as usize]);
                candidates.push((at, filter, sure));
            });
            for own in candidates.chunk_by(|a, b| a.0 == b.0) {
                let event = &mut events[own[0].0];
                room.clear();
                for &(_, filter, sure) in own {
                    try_filter(&stream.filters[filter as usize], sure, event, room, context);
                    self.work.blame_shared(Culprit::Filter(event.stream, filter));
                }
                match &mut room[..] {
                    [only] => self.deal(event, std::array::from_ref(only)),
                    several => {
                        several.sort_unstable();
                        self.deal_to_several(event, several);
                    }
                }
            }
        }
    }

    /// Fills in the columns that decoders leave null, and takes out what the stored format lacks.
    #[inline(never)]
    fn complete(&mut self, stream: &StreamPlan, event: &mut Event) {
        let context = self.work.context;
        for (slot, lookup) in &stream.lookups {
            let row = lookup.value(&Alone { context, event });
            event.values.get_mut(*slot).into_iter().for_each(|value| *value = row.clone());
            self.work.blame_shared(Culprit::Column(event.stream, *slot as u32));
        }
        if context.plan.floats_only {
            let decimals = event.values.iter_mut().filter(|value| value.has_decimals());
            decimals.for_each(|value| *value = value.without_decimals());
        }
    }

    #[inline(never)]
    fn deal_to_several(&mut self, event: &mut Event, takers: &[Taker]) {
        self.deal(event, takers);
    }

    /// Gives an event to its takers here, and sends it to the tasks of the others.
    #[inline(always)]
    fn deal(&mut self, event: &mut Event, takers: &[Taker]) {
        let (context, placement) = (self.work.context, &self.placement);
        let (mut keyless, mut kept, mut tasks) = (false, 0, SmallVec::<[u32; 8]>::new());
        let mut rest = takers;
        while let [first, others @ ..] = rest {
            let own;
            (own, rest) =
                rest.split_at(1 + others.iter().take_while(|it| same_group(first, it)).count());
            let has_key = match *first {
                Taker::Branch { pattern, branch } => {
                    let (pattern, branch) = (pattern as PatternId, branch as usize);
                    let share = self.unordered_shares.get(&pattern);
                    share.is_some_and(|share| !share.contains(&event.time))
                        || report_at_once(pattern, branch, event, self.late, &mut self.work)
                }
                Taker::Store { .. } if self.late => true,
                Taker::Store { group, .. } => {
                    let is_ours = |group: &Group, route, key: &Value| {
                        let owner = placement.owner(group, route, key);
                        let is_ours = self.keeps_own && owner == placement.task;
                        if !is_ours && !tasks.contains(&owner) {
                            tasks.push(owner);
                        }
                        is_ours
                    };
                    let taken = self.groups[group as usize].take_new(event, own, is_ours, context);
                    kept += taken.bytes;
                    taken.has_keys
                }
            };
            if !has_key {
                keyless = true;
                self.work.blame_shared(Culprit::Key(*first));
            }
        }
        if !tasks.is_empty() {
            shed_whole(event, takers, context.plan);
            tasks.iter().for_each(|task| (self.send)(*task, event));
        }
        self.kept.bytes += kept;
        self.kept.events += u64::from(kept > 0);
        self.keyless += u64::from(keyless);
    }
}

/// Spares the shuffle the whole event, unless a group that takes it reads that.
#[inline]
fn shed_whole(event: &mut Event, takers: &[Taker], plan: &Plan) {
    let Some(slot) = plan.streams[event.stream.index()].spare_whole else { return };
    let reads = |taker: &Taker| match *taker {
        Taker::Store { group, .. } => plan.groups[group as usize].reads(event.stream, slot as u32),
        Taker::Branch { .. } => false,
    };
    if !takers.iter().any(reads) {
        event.values.get_mut(slot).map(std::mem::take);
    }
}

/// Runs one branch of a pattern that needs no order. False if the event has no key.
#[inline(never)]
fn report_at_once(
    id: PatternId,
    number: usize,
    event: &Event,
    late: bool,
    work: &mut Work,
) -> bool {
    let context = work.context;
    let pattern = &*context.plan.patterns[id];
    let branch = &pattern.branches[number];
    let feed = &pattern.needs.feeds[branch.variables[0].feed];
    let Some(key) = context.owned_key(&feed.key, event).map(canonical) else { return false };
    let view = View::stateless(context, pattern, &key);
    let input = pattern.inputs.iter().position(|input| *input == event.stream).unwrap_or(0);
    let columns = pattern.needs.columns.iter().filter(|(stream, _)| *stream == event.stream);
    let slots: SmallVec<[u32; 16]> = columns.map(|(_, slot)| *slot).collect();
    let row = Row::new(event, input as u8, &slots);
    let found = Found::single(number, &row);
    let scope = Bindings::of_match(&view, &found);
    let tally = work.tallies.of(id, context.plan);
    let counts = &mut tally.branches[number];
    counts.searches += 1;
    if feed.gate.iter().all(|gate| gate.holds(&scope))
        && branch.tests.iter().all(|test| scope.meets(test))
    {
        counts.variables[0].joined += 1;
        counts.found += 1;
        tally.counts.matches += 1;
        emit(&view, id, &found, number as u64, !late, work.out);
    }
    work.blame(id);
    true
}
