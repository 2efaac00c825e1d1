//! The lazy join of one branch, for one key: it runs only when an event or a deadline could end a
//! match, and binds the variables one at a time, in the probe order.
//!
//! The anchor fixes a frame of times that holds the whole match, so no order of binding needs to
//! look at the window again.

mod bound;
mod collections;
mod finish;
mod found;
mod join;
mod memo;
mod prune;
mod ranges;
mod runs;
mod scope;
mod waits;

use smallvec::SmallVec;

use crate::event::Micros;
use crate::language::{VariableSet, members};
use crate::plan::{Branch, BranchCounts};

use super::output::Limits;
use super::row::Row;
use super::state::Buffer;
use super::state::KeptRows;

pub use bound::Bound;
pub use found::Found;
pub use scope::{Bindings, View, index_value};
pub use waits::Waits;

/// The starts of the aligned windows that hold `time`, latest first.
pub fn windows(time: Micros, size: Micros, slide: Micros) -> impl Iterator<Item = Micros> {
    let latest = time - time.rem_euclid(slide);
    (0..).map(move |back| latest - back * slide).take_while(move |start| start + size > time)
}

/// The name of the limit that a search passed.
pub struct Exceeded(pub &'static str);

type Flow = Result<(), Exceeded>;

/// Which of a key's events are left to the pattern.
#[derive(Clone, Copy)]
pub struct Horizon<'a> {
    /// Nothing is known up to this time: no event is bound, and no absence is claimed.
    pub start: Micros,
    /// Events up to this one are consumed: they can block a match, but not be bound.
    pub floor: Option<&'a Row>,
    /// What a computed `FOR` has looked up.
    pub rows: Option<&'a KeptRows>,
}

/// What all matches of one search have in common: their frame of times, and maybe their last event.
#[derive(Clone, Copy)]
pub struct Anchor<'a> {
    /// The frame, inclusive.
    from: Micros,
    to: Micros,
    /// The last event, and the variable that holds it.
    end: Option<(usize, &'a Row)>,
    /// The first event is at `from`.
    starting: bool,
    /// The frame is an aligned window.
    aligned: bool,
    due: Option<Micros>,
}

impl<'a> Anchor<'a> {
    #[inline]
    pub fn ending(end: Option<(usize, &'a Row)>, time: Micros, length: Micros) -> Self {
        Self { from: time - length, to: time, end, starting: false, aligned: false, due: None }
    }

    pub fn starting(time: Micros, length: Micros) -> Self {
        Self { starting: true, ..Self::ending(None, time + length, length) }
    }

    pub fn window(end: Option<(usize, &'a Row)>, start: Micros, size: Micros) -> Self {
        Self { aligned: true, ..Self::ending(end, start + size - 1, size - 1) }
    }

    /// A session, by the times of its first and last event, and of its close.
    pub fn session(first: Micros, last: Micros, close: Micros) -> Self {
        Self::window(None, first, last - first + 1).due(close)
    }

    /// Only the matches with this deadline.
    pub fn due(self, time: Micros) -> Self {
        Self { due: Some(time), ..self }
    }
}

/// What the searches of one occasion have found, and what they have spent.
pub struct Harvest<'a> {
    pub found: Vec<Found<'a>>,
    /// Each search then adds no more than its first match in rank.
    pub first_only: bool,
    /// Some where the searches are for no matches, but for the waits of their computed `FOR`s.
    pub waits: Option<Waits>,
    pub steps: u64,
    pub limits: Limits,
}

pub struct Search<'a, 's> {
    view: &'a View<'a>,
    number: usize,
    branch: &'a Branch,
    horizon: Horizon<'a>,
    anchor: Anchor<'a>,
    harvest: &'s mut Harvest<'a>,
    counts: &'s mut BranchCounts,
    /// By variable, all of the key's events.
    buffers: SmallVec<[Option<&'a Buffer>; 4]>,
    /// By variable, the last event that leaves room for the later steps. Empty if not worked out.
    caps: SmallVec<[Option<&'a Row>; 4]>,
    /// The variable that must hold the first event.
    lead: Option<usize>,
    order: SmallVec<[u8; 8]>,
    bound: SmallVec<[Bound<'a>; 4]>,
    /// The variables whose events are all bound.
    complete: VariableSet,
    best: Option<Found<'a>>,
}

impl<'a, 's> Search<'a, 's> {
    #[inline]
    pub fn run(
        view: &'a View<'a>,
        number: usize,
        horizon: Horizon<'a>,
        anchor: Anchor<'a>,
        harvest: &'s mut Harvest<'a>,
        counts: &'s mut BranchCounts,
    ) -> Flow {
        let branch = &view.pattern.branches[number];
        counts.searches += 1;
        let mut possible = anchor.end.is_none_or(|(_, row)| horizon.allows(row));
        let mut buffers: SmallVec<[_; 4]> = SmallVec::new();
        for (index, (variable, count)) in
            branch.variables.iter().zip(&mut counts.variables).enumerate()
        {
            let at_hand =
                anchor.end.is_some_and(|(end, _)| end == index) && !variable.is_selective();
            let least = variable.counts().0;
            let buffer =
                if at_hand && least == 1 { None } else { view.buffer(variable.feed, None) };
            let stored = buffer.map_or(usize::from(at_hand), Buffer::events);
            count.stored += stored as u64;
            possible &= stored >= least;
            buffers.push(buffer);
        }
        if !possible {
            return Ok(());
        }
        if view.outgrows_cache() {
            buffers.iter().flatten().for_each(|buffer: &&Buffer| buffer.prefetch_newest());
        }
        let mut search = Self {
            view,
            number,
            branch,
            horizon,
            anchor,
            harvest,
            counts,
            buffers,
            caps: SmallVec::new(),
            lead: None,
            order: SmallVec::new(),
            bound: SmallVec::new(),
            complete: 0,
            best: None,
        };
        branch.variables.iter().for_each(|_| search.bound.push(Bound::default()));
        if !search.leave_room() {
            return Ok(());
        }
        if !anchor.starting && !search.harvest.first_only {
            return search.led_by(None);
        }
        members(branch.leads).try_for_each(|lead| search.led_by(Some(lead)))
    }

    #[inline]
    fn led_by(&mut self, lead: Option<usize>) -> Flow {
        self.lead = lead;
        self.order.clear();
        let first_only = self.harvest.first_only;
        // Rank goes by written order, and only a lone event at hand leaves that undisturbed.
        let end = self.anchor.end.map(|(end, _)| end);
        let end = end.filter(|&end| !first_only || self.is_lone(end));
        let searched = self.branch.searched;
        for fixed in [end, lead].into_iter().flatten().filter(|one| searched >> one & 1 == 1) {
            self.order.push(fixed as u8);
        }
        if first_only {
            self.order.extend(members(searched).map(|variable| variable as u8));
        } else {
            self.order.extend_from_slice(&self.counts.order);
        }
        self.descend()?;
        if let Some(best) = self.best.take() {
            self.harvest.found.push(best);
        }
        Ok(())
    }

    /// Whether the variable is one event that needs no other to be chosen.
    #[inline]
    fn is_lone(&self, index: usize) -> bool {
        let variable = &self.branch.variables[index];
        variable.counts() == (1, 1) && !variable.is_run() && !variable.is_collection()
    }

    /// The match's last event, if this variable is to hold it.
    #[inline]
    fn pinned(&self, variable: usize) -> Option<&'a Row> {
        self.anchor.end.filter(|(end, _)| *end == variable).map(|(_, row)| row)
    }

    #[inline]
    fn scope(&self) -> Bindings<'_> {
        Bindings::new(self.view, &self.bound)
    }

    #[inline]
    fn spend(&mut self, steps: usize) -> Flow {
        self.harvest.steps += steps as u64;
        if self.harvest.steps > self.harvest.limits.steps_per_event {
            return Err(Exceeded("steps_per_event"));
        }
        Ok(())
    }
}

impl Horizon<'_> {
    #[inline]
    pub fn allows(&self, row: &Row) -> bool {
        row.time > self.start && self.floor.is_none_or(|floor| floor.order(row).is_lt())
    }
}
