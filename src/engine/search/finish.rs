//! Judges a complete binding: its deadline, its anti joins, its `NEXT`s and its last tests.

use crate::engine::row::Row;
use crate::event::Micros;
use crate::language::{Role, Window, members};
use crate::plan::{Condition, Ending, history_start};

use super::found::Found;
use super::scope::Bindings;
use super::{Exceeded, Flow, Search};

impl<'a> Search<'a, '_> {
    #[inline(never)]
    pub(super) fn finish(&mut self) -> Flow {
        let Some((lead, first, last, count)) = self.extent() else { return Ok(()) };
        let anchor = self.anchor;
        if self.lead.is_some_and(|wanted| wanted != lead)
            || (anchor.starting && first.time != anchor.from)
        {
            return Ok(());
        }
        let Some(time) = self.time(first, last) else { return Ok(()) };
        let unknown_history = |&(variable, reach, step): &(u8, Micros, Option<Micros>)| {
            let time = self.bound[usize::from(variable)].first().unwrap_or(first).time;
            history_start(time, reach, step) <= self.horizon.start
        };
        if self.branch.histories.iter().any(unknown_history) {
            return Ok(());
        }
        for index in members(self.branch.traits.checked) {
            match self.branch.variables[index].role {
                Role::Positive => {}
                Role::Next => {
                    let (next, taken) = (self.next_qualifying(index)?, self.bound[index].first());
                    if !next.zip(taken).is_some_and(|(next, taken)| next.is(taken)) {
                        return Ok(());
                    }
                }
                Role::Negated { .. } if self.is_blocked(index, first, last)? => {
                    return Ok(());
                }
                Role::Negated { .. } => self.counts.variables[index].joined += 1,
            }
        }
        let found = Found {
            branch: self.number,
            bound: Found::copy(self.bound),
            first,
            last,
            count,
            time,
            ended_by_event: self.branch.ending == Ending::Event,
            window: anchor.aligned.then_some((anchor.from, anchor.due.unwrap_or(anchor.to + 1))),
        };
        let scope = Bindings::of_match(self.view, &found);
        let mut tests = self.branch.tests.iter();
        if tests.all(|test| test.needs != Condition::FINISHED || scope.meets(test)) {
            self.keep(found)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn keep(&mut self, found: Found<'a>) -> Flow {
        self.counts.found += 1;
        if !self.harvest.first_only {
            if self.harvest.found.len() >= self.harvest.limits.matches_per_event {
                return Err(Exceeded("matches_per_event"));
            }
            self.harvest.found.push(found);
        } else if self.best.as_ref().is_none_or(|best| found.rank(best).is_lt()) {
            *self.best = Some(found);
        }
        Ok(())
    }

    /// The variable that holds the first event, that event, the last, and how many there are.
    #[inline(always)]
    pub(super) fn extent(&self) -> Option<(usize, &'a Row, &'a Row, usize)> {
        let (mut opening, mut closing): (Option<(usize, &Row)>, Option<&Row>) = (None, None);
        for lead in members(self.branch.leads) {
            if let Some(row) = self.bound[lead].first()
                && opening.is_none_or(|(_, first)| row.order(first).is_lt())
            {
                opening = Some((lead, row));
            }
        }
        for end in members(self.branch.ends) {
            if let Some(row) = self.bound[end].last()
                && closing.is_none_or(|last| row.order(last).is_ge())
            {
                closing = Some(row);
            }
        }
        let (lead, first) = opening?;
        Some((lead, first, closing?, self.bound.iter().map(|rows| rows.len()).sum()))
    }

    /// The match's time. None if the match belongs to the search from another anchor.
    #[inline]
    fn time(&self, first: &Row, last: &Row) -> Option<Micros> {
        match self.branch.ending {
            Ending::Event => Some(last.time),
            Ending::WindowClose => Some(self.anchor.due.unwrap_or(self.anchor.to)),
            Ending::Deadline { after_first, mut after_last } => {
                if self.branch.waits_on.is_some() {
                    after_last = self.longest_wait(first.time, last.time);
                }
                let from_first = after_first.map(|wait| first.time + wait);
                let deadline = from_first.max(after_last.map(|wait| last.time + wait));
                // If both waits end together, the match belongs to the search from its first event.
                let ours = self.anchor.starting == (from_first == deadline);
                deadline.filter(|_| ours && deadline == self.anchor.due)
            }
        }
    }

    /// The anti join. It also blocks where it would reach into times of which nothing is known.
    fn is_blocked(&mut self, index: usize, first: &Row, last: &Row) -> Result<bool, Exceeded> {
        let variable = &self.branch.variables[index];
        let (back, on) =
            match (self.reach(variable, first.time, last.time), self.view.pattern.window()) {
                (Some(reach), _) => (first.time - reach, last.time + reach),
                (None, Window::Interval(length)) => (last.time - length, first.time + length),
                (None, _) => (self.anchor.from, self.anchor.to),
            };
        let earlier = || members(variable.earlier).filter_map(|one| self.bound[one].last());
        let later = || members(variable.later).filter_map(|one| self.bound[one].first());
        let leading = earlier().next().is_none();
        if leading && back <= self.horizon.start {
            return Ok(true);
        }
        let Some(buffer) = self.buffer(index) else { return Ok(false) };
        let mut range = 0..buffer.rows.len();
        if leading {
            buffer.skip(&mut range, |row| row.time < back);
        }
        if later().next().is_none() {
            buffer.keep(&mut range, |row| row.time <= on);
        }
        earlier().for_each(|event| buffer.skip(&mut range, |row| row.is_before(event)));
        later().for_each(|event| buffer.keep(&mut range, |row| !event.is_before(row)));

        if variable.skipped {
            // An event that is simultaneous with a neighbour, or used up, couldn't be bound.
            buffer.skip(&mut range, |row| !self.horizon.allows(row));
            earlier().for_each(|event| buffer.skip(&mut range, |row| !event.is_before(row)));
            later().for_each(|event| buffer.keep(&mut range, |row| row.is_before(event)));
        }
        let scope = self.scope();
        let blocks = |row: &Row| {
            !self.bound.iter().any(|rows| rows.contains(row))
                && scope.qualifies(index, &variable.qualifiers, row, None)
        };
        let harmless = buffer.rows.range(range.clone()).take_while(|row| !blocks(row)).count();
        self.spend(harmless)?;
        Ok(harmless < range.len())
    }
}
