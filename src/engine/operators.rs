//! What happens between a pattern's joins and its output: ranking, `CONSUMING`, `SUPPRESS`,
//! `RESET`, and the limits on one key.

use std::ops::Range;
use std::sync::Arc;

use crate::event::Micros;
use crate::language::{Window, members};
use crate::plan::{Cause, Ending, Group, GroupId, PatternId, Plan, prefetch};

use super::context::Work;
use super::gaps::Gaps;
use super::output::KeyReset;
use super::record::{emit, output_key};
use super::row::Row;
use super::search::{Anchor, Exceeded, Harvest, Horizon, Search, View, Waits, windows};
use super::sessions::{Session, closing};
use super::state::{Address, Holder, KeyedState, Mark};
use super::tally::Tally;

/// What a match costs to build and write, in steps of a search. A budget thus bounds the output too.
pub const STEPS_A_MATCH: u64 = 8;

/// The reason for a search: something that may end matches.
#[derive(Clone, Copy)]
pub enum Occasion<'a> {
    /// An event, with the variables that could hold it as a match's last.
    Event(&'a Row, &'a [(Holder, Cause)]),
    /// The clock passing a time.
    Clock(Micros),
    /// The same, where the time is a computed deadline, with the times of the last events that it follows.
    Deadline(Micros, &'a [Micros]),
    /// The same, where it closes the session between these two times.
    Session(Micros, (Micros, Micros)),
}

impl Occasion<'_> {
    fn time(self) -> Micros {
        match self {
            Self::Event(row, _) => row.time,
            Self::Clock(time) | Self::Deadline(time, _) | Self::Session(time, _) => time,
        }
    }
}

/// What one occasion has cost and yielded so far.
#[derive(Default)]
struct Spent {
    steps: u64,
    reported: u64,
}

/// What `CONSUMING` and `SUPPRESS` need to know of the first match in rank.
struct First {
    last: Row,
    suppressed: bool,
}

/// A group's patterns, its *members*, as one task runs them. All that they remember of a key is in
/// the [`KeyedState`] that each call is given.
#[derive(Debug)]
pub struct Operators {
    id: GroupId,
    plan: Arc<Group>,
    /// For each member, the time up to which events are invisible to it.
    starts: Vec<Micros>,
    /// For each member, the times of the matches that it reports. Empty if all report all.
    shares: Vec<Range<Micros>>,
    pub gaps: Gaps,
}

impl Operators {
    pub fn new(id: GroupId, plan: Arc<Group>) -> Self {
        let (shares, gaps) = Default::default();
        Self { id, starts: vec![Micros::MIN; plan.members.len()], shares, gaps, plan }
    }

    /// Follows the group to its place in a new plan.
    pub fn renumber(&mut self, id: GroupId) {
        self.id = id;
    }

    pub fn start(&self, member: usize) -> Micros {
        self.starts[member]
    }

    pub fn set_start(&mut self, member: usize, start: Micros) {
        self.starts[member] = start;
    }

    pub fn set_share(&mut self, member: usize, times: Range<Micros>) {
        self.shares.resize(self.starts.len(), Micros::MIN..Micros::MAX);
        self.shares[member] = times;
    }

    #[inline]
    pub fn pattern(&self, member: u32, whole: &Plan) -> PatternId {
        whole.members(self.id)[member as usize]
    }

    /// Starts to load what it has of a member.
    #[inline]
    pub fn prefetch(&self, member: u32, whole: &Plan) {
        prefetch(&self.starts[member as usize]);
        prefetch(&whole.members(self.id)[member as usize]);
        prefetch(&self.plan.members[member as usize]);
    }

    /// Reports one key's matches of one pattern that the occasion ends. Returns the steps taken.
    pub fn report(
        &self,
        state: &mut KeyedState,
        holder: Holder,
        occasion: Occasion,
        work: &mut Work,
    ) -> u64 {
        let time = occasion.time();
        if self.shares.get(holder.0 as usize).is_some_and(|share| !share.contains(&time)) {
            return 0;
        }
        let whole = work.context.plan;
        let id = self.pattern(holder.0, whole);
        let plan = &*self.plan.members[holder.0 as usize].plan;
        let mut spent = Spent::default();
        loop {
            let harvested = self.harvest(state, holder, occasion, &mut spent, work);
            if state.recall_missed(time) {
                continue;
            }
            let first = match harvested {
                Ok(Some(first)) => first,
                Ok(None) => break,
                Err(Exceeded(limit)) => {
                    self.cut(state, holder, time, limit, work);
                    break;
                }
            };
            let pattern = &plan.definition.pattern;
            if let Some(quiet) = pattern.suppress.filter(|quiet| *quiet > 0 && !first.suppressed) {
                let until = time.saturating_add(quiet);
                state.update_mark(holder, until, |mark| mark.suppressed_until = until);
            }
            if !pattern.consuming {
                break;
            }
            let expires = first.last.time.saturating_add(plan.retention);
            state.update_mark(holder, expires, |mark| mark.floor = Some(first.last));
            // An event that ends a match is used up by it, but one deadline can end several.
            if matches!(occasion, Occasion::Event(..)) {
                break;
            }
        }
        work.blame(id);
        let steps = spent.steps + spent.reported * STEPS_A_MATCH;
        work.tallies.of(id, whole).counts.steps += 1 + steps;
        steps
    }

    /// Reports what a timer ends. `lasts` is as in [`Occasion::Deadline`]. Returns the steps taken.
    #[inline]
    pub fn fire(
        &self,
        state: &mut KeyedState,
        holder: Holder,
        due: Micros,
        lasts: &[Micros],
        work: &mut Work,
    ) -> u64 {
        let member = &self.plan.members[holder.0 as usize];
        let Window::Session { gap, longest } = member.plan.window() else {
            let occasion = if lasts.is_empty() {
                Occasion::Clock(due)
            } else {
                Occasion::Deadline(due, lasts)
            };
            return self.report(state, holder, occasion, work);
        };
        let (view, horizon) =
            (View::of_key(work.context, member, state, holder.1), self.horizon(state, holder));
        let Some(Session { first, last }) = closing(&view, horizon, due, gap, longest) else {
            return 0;
        };
        // A session that may have begun in times of which nothing is known is withheld.
        let is_whole = first - gap > horizon.start;
        let occasion = Occasion::Session(due, (first, last.time));
        let steps = if is_whole { self.report(state, holder, occasion, work) } else { 0 };
        let expires = last.time.saturating_add(member.plan.retention);
        state.update_mark(holder, expires, |mark| mark.floor = Some(last));
        steps
    }

    /// The waits of the matches of a branch that could have `end` as their last event.
    pub fn waits(
        &self,
        state: &KeyedState,
        holder: Holder,
        branch: usize,
        end: (usize, &Row),
        work: &mut Work,
    ) -> Result<Waits, Exceeded> {
        let (context, member) = (work.context, &self.plan.members[holder.0 as usize]);
        let (id, view) =
            (self.pattern(holder.0, context.plan), View::of_key(context, member, state, holder.1));
        // The floor is not yet what it will be at the deadline, and a lower one only adds waits.
        let horizon = Horizon { floor: None, ..self.horizon(state, holder) };
        let anchor = Anchor::ending(Some(end), end.1.time, member.plan.window().span());
        let waits = Some(Waits::default());
        let mut harvest =
            Harvest { found: Vec::new(), first_only: false, waits, steps: 0, limits: work.limits };
        let tally = work.tallies.of(id, context.plan);
        let counts = tally.for_search(branch, &member.plan, context.plan);
        let outcome = Search::run(&view, branch, &horizon, &anchor, &mut harvest, counts);
        tally.counts.steps += harvest.steps;
        work.blame(id);
        outcome.map(|()| harvest.waits.unwrap_or_default())
    }

    pub fn horizon<'a>(&self, state: &'a KeyedState, holder: Holder) -> Horizon<'a> {
        let mark = state.mark(holder).unwrap_or(&Mark::NONE);
        Horizon {
            start: self.starts[holder.0 as usize].max(mark.cut),
            floor: mark.floor.as_ref(),
            rows: mark.rows.as_deref(),
        }
    }

    /// Searches, and emits what is found in the order of rank. Gives the first, if only that is wanted.
    #[inline]
    fn harvest(
        &self,
        state: &KeyedState,
        holder: Holder,
        occasion: Occasion,
        spent: &mut Spent,
        work: &mut Work,
    ) -> Result<Option<First>, Exceeded> {
        let context = work.context;
        let id = self.pattern(holder.0, context.plan);
        let member = &self.plan.members[holder.0 as usize];
        let mark = state.mark(holder).unwrap_or(&Mark::NONE);
        let start = self.starts[holder.0 as usize].max(mark.cut);
        let horizon = Horizon { start, floor: mark.floor.as_ref(), rows: mark.rows.as_deref() };
        let view = View::of_key(context, member, state, holder.1);
        let first_only = member.plan.wants_first_only();
        let mut harvest = Harvest {
            found: Vec::new(),
            first_only,
            waits: None,
            steps: spent.steps,
            limits: work.limits,
        };
        let tally = work.tallies.of(id, context.plan);
        let outcome = search(&view, horizon, occasion, &mut harvest, tally, context.plan);
        if state.has_missed() {
            return Ok(None);
        }
        spent.steps = harvest.steps;
        outcome?;

        let found = &mut harvest.found;
        if !self.gaps.0.is_empty() {
            let doubtful = found.extract_if(.., |one| self.gaps.put_in_doubt(&member.plan, one));
            work.out.withheld.extend(doubtful.map(|one| (id, one.time)));
        }
        if found.len() > 1 {
            found.sort_unstable_by(|a, b| a.rank(b));
            found.truncate(if first_only { 1 } else { usize::MAX });
        }
        let Some(first) = found.first() else { return Ok(None) };
        let suppressed = occasion.time() < mark.suppressed_until;
        if suppressed {
            tally.counts.suppressed += 1;
        } else {
            tally.counts.matches += found.len() as u64;
            for one in found.iter() {
                emit(&view, id, one, spent.reported, true, work.out);
                spent.reported += 1;
            }
        }
        Ok(first_only.then(|| First { last: first.last.clone(), suppressed }))
    }

    /// `RESET ON`. It drops waiting matches too, since their events can no longer be bound.
    pub fn reset(&self, state: &mut KeyedState, holder: Holder, row: &Row) {
        let (member, key) = (&self.plan.members[holder.0 as usize], holder.1);
        let stored =
            |&store: &u32| state.stores().get(Address { store, key, index: key }).is_some();
        if member.stores.iter().any(stored) || state.mark(holder).is_some() {
            let expires = row.time.saturating_add(member.plan.retention);
            state.update_mark(holder, expires, |mark| {
                mark.floor = Some(row.clone());
                mark.suppressed_until = Micros::MIN;
            });
        }
    }

    /// Makes one pattern forget a key's events up to `time`, and reports that the key passed `limit`.
    #[cold]
    pub fn cut(
        &self,
        state: &mut KeyedState,
        holder: Holder,
        time: Micros,
        limit: &'static str,
        work: &mut Work,
    ) {
        if state.mark(holder).is_some_and(|mark| mark.cut >= time) {
            return;
        }
        let plan = &self.plan.members[holder.0 as usize].plan;
        let pattern = self.pattern(holder.0, work.context.plan);
        let key = match state.keys().get(holder.1) {
            key if plan.inferred_key => key.clone(),
            key => output_key(&plan.definition.pattern.keys, key),
        };
        work.out.resets.push(KeyReset { pattern, key, time, limit });
        work.tallies.of(pattern, work.context.plan).counts.resets += 1;
        let expires = time.saturating_add(plan.horizon());
        state.update_mark(holder, expires, |mark| mark.cut = time);
    }
}

/// Searches every branch, and every window, in which the occasion can end a match.
#[inline]
fn search<'a>(
    view: &'a View<'a>,
    horizon: Horizon<'a>,
    occasion: Occasion<'a>,
    harvest: &mut Harvest<'a>,
    tally: &mut Tally,
    whole: &Plan,
) -> Result<(), Exceeded> {
    let plan = view.pattern;
    let mut run = |branch: usize, anchor: Anchor<'a>| {
        Search::run(view, branch, &horizon, &anchor, harvest, tally.for_search(branch, plan, whole))
    };
    match occasion {
        Occasion::Event(row, causes) => {
            for (_, cause) in causes {
                let Cause::Ends { branch, variable } = *cause else { continue };
                let (branch, end) = (branch.into(), Some((variable.into(), row)));
                match plan.window() {
                    Window::Interval(length) => run(branch, Anchor::ending(end, row.time, length))?,
                    Window::Aligned { size, slide } => windows(row.time, size, slide)
                        .try_for_each(|start| run(branch, Anchor::window(end, start, size)))?,
                    Window::Local { size, .. } => {
                        let (start, close) = plan.local_window(row.time, size);
                        run(branch, Anchor::window(end, start, close - start))?;
                    }
                    Window::Session { .. } => {}
                }
            }
        }
        Occasion::Session(close, (first, last)) => {
            (0..plan.branches.len())
                .try_for_each(|branch| run(branch, Anchor::session(first, last, close)))?;
        }
        Occasion::Clock(time) | Occasion::Deadline(time, _) => {
            for (number, branch) in plan.branches.iter().enumerate() {
                match (branch.ending, plan.window()) {
                    (Ending::WindowClose, Window::Aligned { size, .. }) => {
                        run(number, Anchor::window(None, time - size + 1, size))?;
                    }
                    (Ending::WindowClose, Window::Local { size, .. }) => {
                        let (start, close) = plan.local_window(time, size);
                        run(number, Anchor::window(None, start, close - start))?;
                    }
                    (Ending::Deadline { after_first, after_last }, Window::Interval(length)) => {
                        if let Some(wait) = after_first {
                            run(number, Anchor::starting(time - wait, length).due(time))?;
                        }
                        let fixed = after_last.map(|wait| time - wait);
                        let lasts = match (branch.waits_on, occasion) {
                            (None, _) => fixed.as_slice(),
                            (Some(_), Occasion::Deadline(_, lasts)) => lasts,
                            (Some(_), _) => continue,
                        };
                        for (end, &last) in members(branch.ends)
                            .flat_map(|end| lasts.iter().map(move |last| (end, last)))
                        {
                            for row in view.rows_at(branch.variables[end].feed, last) {
                                run(
                                    number,
                                    Anchor::ending(Some((end, row)), last, length).due(time),
                                )?;
                            }
                        }
                    }
                    _ => {}
                }
            }
        }
    }
    Ok(())
}
