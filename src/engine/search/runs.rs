//! Binds a run: an event, then the next that qualifies, and so on.

use crate::engine::row::Row;

use super::bound::Bound;
use super::ranges::Candidates;
use super::{Flow, Search};

impl<'a> Search<'a, '_> {
    pub(super) fn runs(&mut self, index: usize, candidates: &Candidates<'a>) -> Flow {
        // Without qualifiers a run is neighbours in the buffer.
        let neighbours = self.branch.variables[index].qualifiers.is_empty();
        let backwards = candidates.last.len() <= candidates.first.len();
        for fixed in if backwards { candidates.last.clone() } else { candidates.first.clone() } {
            let first = (!backwards).then(|| (index, &candidates.buffer.rows[fixed]));
            if self.best.is_some() && self.is_beaten(first) {
                break;
            }
            match (backwards, neighbours) {
                (true, true) => self.grow_backwards(index, candidates, fixed)?,
                (true, false) => self.trace_backwards(index, candidates, fixed)?,
                (false, _) => self.grow_forwards(index, candidates, fixed, neighbours)?,
            }
            self.bound[index] = Bound::default();
        }
        Ok(())
    }

    fn grow_backwards(&mut self, index: usize, candidates: &Candidates<'a>, last: usize) -> Flow {
        let (min, max) = self.branch.variables[index].counts();
        let rows = &candidates.buffer.rows;
        for first in (candidates.first.start..=last).rev().take(max) {
            self.spend(1)?;
            // An element that fails ends the run at once: every longer one would hold it too.
            if !self.admits_before(index, &rows[first], (first < last).then(|| &rows[first + 1])) {
                break;
            }
            if last + 1 - first >= min && first < candidates.first.end {
                self.bound[index] = Bound::Stretch(candidates.buffer, first..last + 1);
                self.conclude(index)?;
            }
        }
        Ok(())
    }

    /// With qualifiers, an event can be the next of several, so the runs that end in it form a tree.
    fn trace_backwards(&mut self, index: usize, candidates: &Candidates<'a>, last: usize) -> Flow {
        let variable = &self.branch.variables[index];
        let (min, max) = variable.counts();
        let rows = &candidates.buffer.rows;
        // From the last element back, each with the earliest event tried as the one before it.
        let mut path: Vec<(usize, usize)> = Vec::new();
        let mut entering = Some(last);
        loop {
            if let Some(first) = entering.take()
                && self.admits_before(
                    index,
                    &rows[first],
                    path.last().map(|(next, _)| &rows[*next]),
                )
            {
                path.push((first, first));
                if path.len() >= min && first < candidates.first.end {
                    self.spend(path.len())?;
                    self.bound[index] =
                        Bound::Many(path.iter().rev().map(|(at, _)| &rows[*at]).collect());
                    self.conclude(index)?;
                }
            }
            let full = path.len() == max;
            let Some((element, tried)) = path.last_mut() else { return Ok(()) };
            if full || *tried == candidates.first.start {
                path.pop();
                continue;
            }
            *tried -= 1;
            let scope = self.scope();
            let follows = |at: usize| {
                scope.qualifies(index, &variable.qualifiers, &rows[at], Some(&rows[*tried]))
            };
            let next = follows(*element)
                .then(|| (*tried + 1..=*element).find(|at| follows(*at)))
                .flatten();
            entering = (next == Some(*element)).then_some(*tried);
            self.spend(next.map_or(1, |next| next - *tried))?;
        }
    }

    /// Whether `row` can be the run's element ahead of `next`.
    fn admits_before(&mut self, index: usize, row: &'a Row, next: Option<&'a Row>) -> bool {
        self.is_free(index, row)
            && self.passes_stepwise(index, row, None, |test| !test.from_second)
            && next.is_none_or(|next| {
                self.passes_stepwise(index, next, Some(row), |test| test.from_second)
            })
    }

    fn grow_forwards(
        &mut self,
        index: usize,
        candidates: &Candidates<'a>,
        first: usize,
        neighbours: bool,
    ) -> Flow {
        let variable = &self.branch.variables[index];
        let (min, max) = variable.counts();
        for next in first..candidates.last.end {
            self.spend(1)?;
            let (row, previous) = (&candidates.buffer.rows[next], self.bound[index].last());
            if previous.is_some()
                && !self.scope().qualifies(index, &variable.qualifiers, row, previous)
            {
                continue;
            }
            if !self.admits(index, row, previous) {
                break;
            }
            if neighbours {
                self.bound[index] = Bound::Stretch(candidates.buffer, first..next + 1);
            } else {
                self.bound[index].push(row);
            }
            let length = self.bound[index].len();
            if length >= min && next >= candidates.last.start {
                self.conclude(index)?;
            }
            if length == max {
                break;
            }
        }
        Ok(())
    }
}
