//! Binds a run: an event, then the next that qualifies, and so on.

use super::bound::Bound;
use super::ranges::Candidates;
use super::{Flow, Search};

impl<'a> Search<'a, '_> {
    pub(super) fn runs(&mut self, index: usize, candidates: &Candidates<'a>) -> Flow {
        // Without qualifiers a run is neighbours in the buffer, and can be grown from either end.
        let neighbours = self.branch.variables[index].qualifiers.is_empty();
        let backwards = neighbours && candidates.last.len() <= candidates.first.len();
        for fixed in if backwards { candidates.last.clone() } else { candidates.first.clone() } {
            let first = (!backwards).then(|| (index, &candidates.buffer.rows[fixed]));
            if self.best.is_some() && self.is_beaten(first) {
                break;
            }
            if backwards {
                self.grow_backwards(index, candidates, fixed)?;
            } else {
                self.grow_forwards(index, candidates, fixed, neighbours)?;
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
            let row = &rows[first];
            // An element that fails ends the run at once: every longer one would hold it too.
            let fits = self.is_free(index, row)
                && self.passes_stepwise(index, row, None, |test| !test.from_second)
                && (first == last
                    || self.passes_stepwise(index, &rows[first + 1], Some(row), |test| {
                        test.from_second
                    }));
            if !fits {
                break;
            }
            if last + 1 - first >= min && first < candidates.first.end {
                self.bound[index] = Bound::Stretch(candidates.buffer, first..last + 1);
                self.conclude(index)?;
            }
        }
        Ok(())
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
