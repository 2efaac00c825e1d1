//! Withholds the matches that could be false because part of their inputs' history is missing.
//!
//! A stream's *gap* is the time up to which some of its events may be unknown. The events that are
//! known still match. Only what rests on having seen every event is withheld.

use crate::event::{Micros, StreamId};
use crate::language::{Repeat, Role, Window, members};
use crate::plan::{Branch, Ending, PatternPlan, Variable, history_start};

use super::search::Found;

/// The gaps of a group's inputs, where they have any.
#[derive(Debug, Default)]
pub struct Gaps(pub Vec<(StreamId, Micros)>);

impl Gaps {
    fn of(&self, stream: StreamId) -> Micros {
        self.0.iter().find(|(own, _)| *own == stream).map_or(Micros::MIN, |(_, gap)| *gap)
    }

    /// Whether an unknown event could undo the match.
    pub fn put_in_doubt(&self, pattern: &PatternPlan, found: &Found) -> bool {
        let branch = &pattern.branches[found.branch];
        let window_start = match (pattern.window(), found.window) {
            (Window::Session { gap, .. }, _) => found.first.time - gap,
            (_, Some((start, _))) => start,
            (window, None) => found.last.time - window.span(),
        };
        let looks_from = |variable: &Variable| {
            let earlier = members(variable.earlier).filter_map(|one| found.bound[one].last());
            earlier.map(|row| row.time).max().unwrap_or(match variable.role {
                Role::Negated { reach: Some(reach) } => found.first.time - reach,
                _ => window_start,
            })
        };
        let mut histories = branch.histories.iter();
        exhaustive(branch).any(|variable| looks_from(variable) <= self.of(variable.stream))
            || histories.any(|&(variable, reach, step)| {
                let variable = usize::from(variable);
                let time = found.bound[variable].first().unwrap_or(found.first).time;
                history_start(time, reach, step) <= self.of(branch.variables[variable].stream)
            })
    }

    /// The last time at which a match of the pattern may be in doubt, if any may.
    pub fn last_doubt(&self, pattern: &PatternPlan) -> Option<Micros> {
        let streams = pattern.branches.iter().flat_map(|branch| {
            let histories = branch.histories.iter().map(|it| &branch.variables[usize::from(it.0)]);
            exhaustive(branch).chain(histories).map(|variable| variable.stream)
        });
        let gap = streams.map(|stream| self.of(stream)).max().filter(|gap| *gap != Micros::MIN)?;
        Some(gap.saturating_add(pattern.horizon()))
    }
}

/// The variables for which one more event could undo a match. A collection that only needs enough
/// events is not among them.
fn exhaustive(branch: &Branch) -> impl Iterator<Item = &Variable> {
    let is_judged_whole = branch.ending == Ending::WindowClose
        || branch.tests.iter().any(|test| !test.is_of_each_event());
    branch.variables.iter().filter(move |variable| match (variable.role, variable.repeat) {
        (Role::Positive, Repeat::Collection { max, .. }) => is_judged_whole || max.is_some(),
        (Role::Positive, Repeat::Once | Repeat::Times(_)) => false,
        _ => true,
    })
}
