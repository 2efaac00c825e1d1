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
    horizon: &'s Horizon<'a>,
    anchor: &'s Anchor<'a>,
    harvest: &'s mut Harvest<'a>,
    counts: &'s mut BranchCounts,
    /// By variable, all of the key's events.
    buffers: &'s [Option<&'a Buffer>],
    /// By variable, the last event that leaves room for the later steps. Empty if not worked out.
    caps: &'s [Option<&'a Row>],
    /// The variable that must hold the first event.
    lead: Option<usize>,
    /// The variables that are bound ahead of the probe order, each as a set.
    fixed: [VariableSet; 2],
    bound: &'s mut [Bound<'a>],
    /// The variables whose events are all bound.
    complete: VariableSet,
    best: &'s mut Option<Found<'a>>,
}

/// Up to this many variables, a search allocates nothing.
const FEW: usize = 4;

impl<'a, 's> Search<'a, 's> {
    #[inline(never)]
    pub fn run(
        view: &'a View<'a>,
        number: usize,
        horizon: &'s Horizon<'a>,
        anchor: &'s Anchor<'a>,
        harvest: &'s mut Harvest<'a>,
        counts: &'s mut BranchCounts,
    ) -> Flow {
        let branch = &view.pattern.branches[number];
        let width = branch.variables.len();
        let (mut few, mut many) = ([None; FEW], Vec::new());
        let buffers = room(width, &mut few, &mut many);
        counts.searches += 1;
        let mut possible = anchor.end.is_none_or(|(_, row)| horizon.allows(row));
        let end = anchor.end.map_or(0, |(end, _)| 1 << end);
        let at_hand =
            end & !(branch.traits.checked | branch.traits.runs | branch.traits.collections);
        let variables = branch.variables.iter().zip(&mut counts.variables).zip(&mut *buffers);
        for (index, ((variable, count), buffer)) in variables.enumerate() {
            let (is_at_hand, is_lone) = (has(at_hand, index), has(branch.traits.lone, index));
            *buffer = if is_at_hand && is_lone { None } else { view.buffer(variable.feed, None) };
            let stored = buffer.map_or(usize::from(is_at_hand), Buffer::events);
            count.stored += stored as u64;
            possible &= stored >= if is_lone { 1 } else { variable.counts().0 };
        }
        if !possible {
            return Ok(());
        }
        if view.outgrows_cache() {
            buffers.iter().flatten().for_each(|buffer: &&Buffer| buffer.prefetch_newest());
        }
        let (mut few, mut many) = ([const { Bound::None }; FEW], Vec::new());
        let caps;
        let mut search = Search {
            view,
            number,
            branch,
            horizon,
            anchor,
            harvest,
            counts,
            buffers,
            caps: &[],
            lead: None,
            fixed: [end, 0],
            bound: room(width, &mut few, &mut many),
            complete: 0,
            best: &mut None,
        };
        if search.is_wide() {
            let Some(room) = search.leave_room() else { return Ok(()) };
            caps = room;
            search.caps = &caps;
        }
        if !anchor.starting && !search.harvest.first_only {
            return search.descend();
        }
        // Rank goes by written order, and only a lone event at hand leaves that undisturbed.
        if search.harvest.first_only {
            search.fixed[0] &= branch.traits.lone;
        }
        members(branch.leads).try_for_each(|lead| search.led_by(lead))
    }

    fn led_by(&mut self, lead: usize) -> Flow {
        (self.lead, self.fixed[1]) = (Some(lead), 1 << lead);
        self.descend()?;
        if self.best.is_some() {
            self.harvest.found.extend(self.best.take());
        }
        Ok(())
    }

    /// Whether the variable is one event that needs no other to be chosen.
    #[inline(always)]
    fn is_lone(&self, index: usize) -> bool {
        has(self.branch.traits.lone, index)
    }

    /// The match's last event, if this variable is to hold it.
    #[inline]
    fn pinned(&self, variable: usize) -> Option<&'a Row> {
        self.anchor.end.filter(|(end, _)| *end == variable).map(|(_, row)| row)
    }

    #[inline]
    fn scope(&self) -> Bindings<'_> {
        Bindings::new(self.view, self.bound)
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

#[inline(always)]
fn has(set: VariableSet, variable: usize) -> bool {
    set >> variable & 1 == 1
}

/// One default value for each of `width` variables: in `few`, if they are few.
#[inline(always)]
fn room<'r, T: Default>(width: usize, few: &'r mut [T; FEW], many: &'r mut Vec<T>) -> &'r mut [T] {
    if width <= FEW {
        return &mut few[..width];
    }
    many.resize_with(width, T::default);
    many
}

impl Horizon<'_> {
    #[inline]
    pub fn allows(&self, row: &Row) -> bool {
        row.time > self.start && self.floor.is_none_or(|floor| floor.order(row).is_lt())
    }
}
