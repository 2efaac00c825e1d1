//! Takes events in: filters them, runs the patterns that need no order, and finds the tasks and
//! stores that need the rest.

use smallvec::SmallVec;

use super::mismatch::Culprit;
use crate::event::{Event, Value, canonical};
use crate::plan::{Group, PatternId, Plan, Taker};

use super::Engine;
use super::context::{Alone, Context, Work};
use super::output::Output;
use super::record::emit;
use super::row::Row;
use super::search::{Bindings, Found, View};
use super::segments::Life;

impl Engine {
    /// Takes an event that this task read or derived. Runs the patterns that need no order, and
    /// unless the event is `late`, keeps it or calls `send` once for each task that needs it.
    /// Returns about the bytes that what it kept adds to a checkpoint.
    pub fn route(
        &mut self,
        event: &mut Event,
        late: bool,
        out: &mut Output,
        send: &mut dyn FnMut(u32, &Event),
    ) -> usize {
        let context = Context { plan: &self.plan, tables: &self.tables, ledger: &self.ledger };
        let mut work = Work {
            context,
            limits: self.limits,
            stops_within_time: self.stops_within_time,
            tallies: &mut self.tallies,
            out,
        };
        let stream = event.stream.index();
        self.streams[stream].read += 1;
        for (slot, lookup) in &context.plan.streams[stream].lookups {
            let row = lookup.value(&Alone { context, event });
            event.values.get_mut(*slot).into_iter().for_each(|value| *value = row.clone());
            work.blame_shared(Culprit::Column(event.stream, *slot as u32));
        }
        if context.plan.floats_only {
            let decimals = event.values.iter_mut().filter(|value| value.has_decimals());
            decimals.for_each(|value| *value = value.without_decimals());
        }
        let by_text = !context.plan.streams[stream].index.has_ruled_out(event);
        let id = event.stream;
        filter(event, by_text, &mut self.takers, context, |filter| {
            work.blame_shared(Culprit::Filter(id, filter))
        });

        let placement = self.placement;
        let keeps_own = self.keeps_own && !context.plan.streams[stream].definition.fed_by_patterns;
        let (mut keyless, mut kept, mut tasks) = (false, 0, SmallVec::<[u32; 8]>::new());
        for takers in self.takers.chunk_by(same_group) {
            let has_key = match takers[0] {
                Taker::Branch { pattern, branch } => {
                    let pattern = pattern as PatternId;
                    let share = self.unordered_shares.get(&pattern);
                    share.is_some_and(|share| !share.contains(&event.time))
                        || report_at_once(pattern, branch as usize, event, late, &mut work)
                }
                Taker::Store { .. } if late => true,
                Taker::Store { group, .. } => {
                    let is_ours = |group: &Group, route, key: &Value| {
                        let owner = placement.owner(group, route, key);
                        let is_ours = keeps_own && owner == placement.task;
                        if !is_ours && !tasks.contains(&owner) {
                            tasks.push(owner);
                        }
                        is_ours
                    };
                    let taken =
                        self.groups[group as usize].take_new(event, takers, is_ours, context);
                    kept += taken.bytes;
                    taken.has_keys
                }
            };
            if !has_key {
                keyless = true;
                work.blame_shared(Culprit::Key(takers[0]));
            }
        }
        if !tasks.is_empty() {
            shed_whole(event, &self.takers, context.plan);
            tasks.iter().for_each(|task| send(*task, event));
        }
        self.streams[stream].keyless += u64::from(keyless);
        kept
    }

    /// Takes an event from the shuffle into the groups that want it. Returns what [`Self::route`] does.
    pub fn admit(&mut self, event: &Event) -> usize {
        let context = Context { plan: &self.plan, tables: &self.tables, ledger: &self.unheard };
        filter(event, true, &mut self.takers, context, |_| {});
        let mut kept = 0;
        for takers in self.takers.chunk_by(same_group) {
            let Taker::Store { group, .. } = takers[0] else { continue };
            let group = &mut self.groups[group as usize];
            if !group.is_in_place() {
                kept += group.take_new(event, takers, self.placement.local(), context).bytes;
            }
        }
        kept
    }

    /// Takes an event that is new to one group, and that the others have had.
    pub(super) fn admit_to(&mut self, group: usize, event: &Event) {
        let context = Context { plan: &self.plan, tables: &self.tables, ledger: &self.unheard };
        filter(event, true, &mut self.takers, context, |_| {});
        let is_its = |taker: &Taker| matches!(*taker, Taker::Store { group: own, .. } if own as usize == group);
        self.takers.retain(is_its);
        self.groups[group].take_new(event, &self.takers, self.placement.local(), context);
    }

    /// Puts an event that a group had before back into its sequencer, for the `wanted` stores.
    /// Returns how long they need it.
    pub(super) fn readmit(
        &mut self,
        group: usize,
        event: &Event,
        wanted: impl Fn(u32) -> bool,
    ) -> Life {
        let context = Context { plan: &self.plan, tables: &self.tables, ledger: &self.unheard };
        filter(event, true, &mut self.takers, context, |_| {});
        self.takers.retain(|taker| {
            matches!(*taker, Taker::Store { group: own, store } if own as usize == group && wanted(store))
        });
        self.groups[group].take_again(event, &self.takers, self.placement, context)
    }
}

/// Lists the stores and branches whose filters the event passes, sorted by group. `tried` is called
/// after each filter, with its number. Without `by_text`, none in the index of text is tried.
#[inline]
fn filter(
    event: &Event,
    by_text: bool,
    takers: &mut Vec<Taker>,
    context: Context,
    mut tried: impl FnMut(u32),
) {
    takers.clear();
    let stream = &context.plan.streams[event.stream.index()];
    let scope = Alone { context, event };
    stream.index.candidates(event, by_text, |number, sure| {
        let filter = &stream.filters[number as usize];
        if sure || context.plan.conditions(filter).iter().all(|condition| condition.holds(&scope)) {
            match filter.takers[..] {
                [only] => takers.push(only),
                ref all => takers.extend_from_slice(all),
            }
        }
        tried(number);
    });
    if takers.len() > 1 {
        takers.sort_unstable();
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

fn same_group(a: &Taker, b: &Taker) -> bool {
    matches!((a, b), (Taker::Store { group: a, .. }, Taker::Store { group: b, .. }) if a == b)
}

/// Runs one branch of a pattern that needs no order. False if the event has no key.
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
    let row = Row::new(event, input as u8, columns.map(|(_, slot)| *slot));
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
