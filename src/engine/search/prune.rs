//! Keeps a search away from choices that can't be finished, or can't be first in rank.

use std::cmp::Ordering;

use smallvec::{SmallVec, smallvec};

use crate::engine::row::Row;
use crate::language::{Repeat, members};

use super::Search;

/// Below this many events to choose, running into dead ends costs less than ruling them out.
const WIDE: usize = 4;

impl<'a> Search<'a, '_> {
    #[inline(always)]
    pub(super) fn is_wide(&self) -> bool {
        self.branch.traits.least_events >= WIDE
    }

    /// Works back from the end to the latest event that each variable can take and still leave room
    /// for the later steps. None if some step has no room at all.
    #[inline(never)]
    pub(super) fn leave_room(&self) -> Option<SmallVec<[Option<&'a Row>; 8]>> {
        let variables = &self.branch.variables;
        let mut latest_firsts: SmallVec<[Option<&Row>; 8]> = smallvec![None; variables.len()];
        let mut caps = latest_firsts.clone();
        for (index, variable) in variables.iter().enumerate().rev() {
            let least = variable.counts().0;
            if self.is_lone(index) && self.pinned(index).is_some() {
                latest_firsts[index] = self.pinned(index);
            } else if let Some(buffer) = self.buffers[index].filter(|_| least > 0) {
                let mut range = self.range(index, buffer, self.anchor.from);
                for first in members(variable.later).filter_map(|later| latest_firsts[later]) {
                    buffer.keep(&mut range, |row| row.is_before(first));
                }
                if range.len() < least {
                    return None;
                }
                caps[index] = Some(&buffer.rows[range.end - 1]);
                latest_firsts[index] = Some(&buffer.rows[range.end - least]);
            }
        }
        Some(caps)
    }

    /// Whether no way to finish what is bound can outrank the best match so far. `opening` is the
    /// event about to be tried as a variable's first; any that are tried after it are later.
    pub(super) fn is_beaten(&self, opening: Option<(usize, &Row)>) -> bool {
        let (Some(best), Some(lead)) = (&*self.best, self.lead) else { return false };
        let room = |index: usize| {
            let buffer = self.buffers[index]?;
            Some((buffer, self.range(index, buffer, self.anchor.from)))
        };
        let earliest = match opening {
            Some((index, row)) if index == lead => Some(row),
            _ => self.bound[lead].first().or_else(|| {
                room(lead).and_then(|(buffer, mut range)| Some(&buffer.rows[range.next()?]))
            }),
        };
        match earliest.map(|earliest| best.first.order(earliest)) {
            None | Some(Ordering::Less) => return true,
            Some(Ordering::Greater) => return false,
            Some(Ordering::Equal) => {}
        }
        let most = self.branch.variables.iter().enumerate().map(|(index, variable)| match variable
            .counts()
        {
            _ if self.complete >> index & 1 == 1 => self.bound[index].len(),
            (min, max) if min == max => max,
            (_, max) => max.min(room(index).map_or(0, |(_, range)| range.len())),
        });
        match most.sum::<usize>().cmp(&best.count) {
            Ordering::Equal => self.tries_in_rank(lead),
            other => other.is_lt(),
        }
    }

    /// Whether matches with one first event and one count are found in the order of their rank.
    fn tries_in_rank(&self, lead: usize) -> bool {
        let variables = &self.branch.variables;
        let mut varying =
            variables.iter().filter(|one| one.is_collection() || one.counts().0 != one.counts().1);
        let plain_count = varying.next().is_none_or(|one| {
            matches!(one.repeat, Repeat::Collection { .. })
                && one.qualifiers.is_empty()
                && one.indexes.is_empty()
        });
        let in_written_order = self.is_lone(lead) || self.branch.searched & ((1 << lead) - 1) == 0;
        let traced = variables.iter().any(|one| one.is_run() && !one.qualifiers.is_empty());
        plain_count && !traced && varying.next().is_none() && in_written_order
    }
}
