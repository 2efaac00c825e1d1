//! Narrows a variable's stored events, by binary search, to those that fit what is bound so far.

use std::ops::Range;

use crate::engine::row::Row;
use crate::engine::state::Buffer;
use crate::event::Micros;
use crate::language::{Comparison, Role, Window, members};
use crate::plan::{Index, Limit};

use super::scope::index_value;
use super::{Exceeded, Search, has};

/// Where a variable's first and last element may be. Neither range is empty.
pub struct Candidates<'a> {
    pub buffer: &'a Buffer,
    pub first: Range<usize>,
    pub last: Range<usize>,
}

impl<'a> Search<'a, '_> {
    /// The variable's events: through a hash join if one can be probed by now.
    #[inline(always)]
    pub(super) fn buffer(&self, index: usize) -> Option<&'a Buffer> {
        let all = self.buffers[index]?;
        match &self.branch.variables[index].indexes[..] {
            [] => Some(all),
            indexes => self.probe(indexes, all),
        }
    }

    #[inline(never)]
    fn probe(&self, indexes: &[Index], all: &'a Buffer) -> Option<&'a Buffer> {
        match indexes.iter().find(|one| one.needs & !self.complete == 0) {
            Some(one) => self.view.buffer(one.feed, Some(&index_value(&one.probe, &self.scope())?)),
            None => Some(all),
        }
    }

    /// The events from time `from` on that are in order with all that are bound. Times alone decide
    /// that, unless an event has the time of one that it is ordered with.
    #[inline(always)]
    pub(super) fn range(&self, index: usize, buffer: &Buffer, from: Micros) -> Range<usize> {
        let variable = &self.branch.variables[index];
        let mut after = self.horizon.floor.map_or(Micros::MIN, |floor| floor.time);
        for earlier in members(variable.earlier & self.complete) {
            after = self.bound[earlier].last().map_or(after, |last| after.max(last.time));
        }
        let mut before = self.anchor.end.map_or(self.anchor.to, |(_, last)| last.time);
        for later in members(variable.later & self.complete) {
            before = self.bound[later].first().map_or(before, |first| before.min(first.time));
        }
        let least = from.max(after).max(self.horizon.start.saturating_add(1));
        match buffer.between(least, before) {
            (range, first, last) if first == after || last == before => {
                self.order_ties(index, buffer, range)
            }
            (range, ..) => range,
        }
    }

    #[inline(never)]
    fn order_ties(&self, index: usize, buffer: &Buffer, mut range: Range<usize>) -> Range<usize> {
        let variable = &self.branch.variables[index];
        buffer.skip(&mut range, |row| !self.horizon.allows(row));
        match self.anchor.end {
            Some((end, last)) if end == index => {
                buffer.keep(&mut range, |row| row.order(last).is_le())
            }
            Some((_, last)) => buffer.keep(&mut range, |row| row.order(last).is_lt()),
            None => {}
        }
        for last in members(variable.earlier).filter_map(|earlier| self.bound[earlier].last()) {
            buffer.skip(&mut range, |row| !last.is_before(row));
        }
        for first in members(variable.later).filter_map(|later| self.bound[later].first()) {
            buffer.keep(&mut range, |row| row.is_before(first));
        }
        range
    }

    #[inline(always)]
    pub(super) fn candidates(&mut self, index: usize) -> Result<Option<Candidates<'a>>, Exceeded> {
        let Some(buffer) = self.buffer(index) else { return Ok(None) };
        let range = self.range(index, buffer, self.anchor.from);
        let traits = &self.branch.traits;
        if range.is_empty() {
            Ok(None)
        } else if has(traits.lone & !traits.narrowed, index)
            && self.lead.is_none()
            && self.caps.is_empty()
        {
            Ok(Some(Candidates { buffer, first: range.clone(), last: range }))
        } else {
            self.narrow(index, buffer, range)
        }
    }

    #[inline(never)]
    fn narrow(
        &mut self,
        index: usize,
        buffer: &'a Buffer,
        mut range: Range<usize>,
    ) -> Result<Option<Candidates<'a>>, Exceeded> {
        let variable = &self.branch.variables[index];
        if let Some(first) = self.lead.and_then(|lead| self.bound[lead].first()) {
            buffer.skip(&mut range, |row| row.order(first).is_le());
        }
        if let Some(Some(cap)) = self.caps.get(index) {
            buffer.keep(&mut range, |row| row.order(cap).is_le());
        }
        self.narrow_times(index, buffer, &mut range);
        if range.len() < variable.counts().0 {
            return Ok(None);
        }

        let (mut first, mut last) = (range.clone(), range);
        if self.anchor.starting && self.lead == Some(index) {
            buffer.keep(&mut first, |row| row.time <= self.anchor.from);
        }
        if variable.role == Role::Next
            && variable.earlier & self.branch.searched & !self.complete == 0
        {
            let Some(next) = self.next_qualifying(index)? else { return Ok(None) };
            only(buffer, &mut first, next);
        }
        if let Some(row) = self.pinned(index) {
            only(buffer, &mut last, row);
        }
        let earliest = self.earliest_last(index);
        buffer.skip(&mut last, |row| row.time < earliest);
        Ok((!first.is_empty() && !last.is_empty()).then_some(Candidates { buffer, first, last }))
    }

    /// The first event after all earlier steps that qualifies for the right side of `NEXT`.
    pub(super) fn next_qualifying(&mut self, index: usize) -> Result<Option<&'a Row>, Exceeded> {
        let variable = &self.branch.variables[index];
        let Some(buffer) = self.buffer(index) else { return Ok(None) };
        let mut range = 0..buffer.rows.len();
        for last in members(variable.earlier).filter_map(|earlier| self.bound[earlier].last()) {
            buffer.skip(&mut range, |row| !last.is_before(row));
        }
        buffer.keep(&mut range, |row| row.time <= self.anchor.to);
        if variable.qualifiers.is_empty() {
            return Ok(range.next().map(|next| &buffer.rows[next]));
        }
        let scope = self.scope();
        let qualifies = |row: &Row| scope.qualifies(index, &variable.qualifiers, row, None);
        let skipped = buffer.rows.range(range.clone()).take_while(|row| !qualifies(row)).count();
        self.spend(skipped)?;
        Ok(range.nth(skipped).map(|next| &buffer.rows[next]))
    }

    #[inline]
    fn narrow_times(&self, index: usize, buffer: &Buffer, range: &mut Range<usize>) {
        for condition in &self.branch.variables[index].ranges {
            let Limit::Time { other, offset } = condition.limit else { continue };
            let Some(other) = self.bound[other].first() else { continue };
            let time = other.time.saturating_add(offset);
            use Comparison::*;
            if matches!(condition.comparison, Greater | GreaterOrEqual | Equal) {
                buffer.skip(range, |row| row.time < time);
            }
            if matches!(condition.comparison, Less | LessOrEqual | Equal) {
                buffer.keep(range, |row| row.time <= time);
            }
        }
    }

    /// A time that the variable's last event can't be below.
    #[inline]
    pub(super) fn earliest_last(&self, index: usize) -> Micros {
        let fences = self.branch.variables[index].fences.iter().filter_map(|fence| {
            let until = self.bound[fence.until].first()?;
            let blocker = &self.branch.variables[fence.blocker];
            if blocker.indexes.iter().any(|one| one.needs & !self.complete != 0) {
                return None;
            }
            let buffer = self.buffer(fence.blocker)?;
            let mut range = 0..buffer.rows.len();
            buffer.keep(&mut range, |row| row.time < until.time);
            range.next_back().map(|previous| buffer.rows[previous].time)
        });
        fences.chain(self.clear_of_older_collected(index)).max().unwrap_or(Micros::MIN)
    }

    /// A leading collection begins at the anchor only if the last event is too late to reach the
    /// event before that.
    #[inline]
    fn clear_of_older_collected(&self, index: usize) -> Option<Micros> {
        let lead =
            self.lead.filter(|_| self.anchor.starting && self.branch.sole_end() == Some(index))?;
        let collection = &self.branch.variables[lead];
        let takes_all = collection.qualifiers.is_empty() && collection.indexes.is_empty();
        let buffer = self.buffers[lead].filter(|_| collection.is_collection() && takes_all)?;
        let mut range = 0..buffer.rows.len();
        buffer.keep(&mut range, |row| row.time < self.anchor.from);
        let older =
            Some(&buffer.rows[range.next_back()?]).filter(|row| self.horizon.allows(row))?;
        let Window::Interval(length) = self.view.pattern.window() else { return None };
        Some(older.time + length + 1)
    }
}

/// Narrows the range to `row`, or to nothing.
pub fn only(buffer: &Buffer, range: &mut Range<usize>, row: &Row) {
    buffer.keep(range, |one| one.order(row).is_le());
    let holds = range.clone().next_back().is_some_and(|last| buffer.rows[last].is(row));
    range.start = range.end - usize::from(holds);
}
