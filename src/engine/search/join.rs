//! Binds plain variables and `A[n]`, testing each condition as soon as its variables are there.

use smallvec::SmallVec;

use crate::engine::row::Row;
use crate::engine::state::{BLOCK, BlockTest};
use crate::language::members;
use crate::plan::{Condition, Limit};

use super::ranges::Candidates;
use super::scope::Bindings;
use super::{Flow, Search};

impl<'a> Search<'a, '_> {
    /// Binds the next variable in every way that it can be.
    pub(super) fn descend(&mut self) -> Flow {
        if self.knows_wait() {
            return self.note_wait();
        }
        if self.branch.searched & !self.complete == 0 {
            return self.collect();
        }
        let mut order = self.order.iter().map(|&variable| usize::from(variable));
        let Some(index) = order.find(|&index| self.is_ready(index)) else { return Ok(()) };
        if let Some(row) = self.pinned(index).filter(|_| self.is_lone(index)) {
            return self.try_last(index, row);
        }
        let Some(candidates) = self.candidates(index)? else { return Ok(()) };
        if self.branch.variables[index].is_run() {
            return self.runs(index, &candidates);
        }
        let blocks = self.block_tests(index, &candidates);
        self.extend(index, &candidates, &blocks, candidates.first.start)
    }

    /// A run is made by its qualifiers, so it waits for the variables that they name.
    #[inline]
    fn is_ready(&self, index: usize) -> bool {
        let variable = &self.branch.variables[index];
        let awaited = || {
            let qualifiers = variable.qualifiers.iter().map(|condition| condition.needs);
            qualifiers
                .chain(variable.indexes.iter().map(|one| one.needs))
                .fold(0, |all, one| all | one)
        };
        self.complete >> index & 1 == 0
            && (!variable.is_run() || awaited() & !(self.complete | 1 << index) == 0)
    }

    /// Chooses the variable's next element from `next` on.
    fn extend(
        &mut self,
        index: usize,
        candidates: &Candidates<'a>,
        blocks: &[BlockTest],
        mut next: usize,
    ) -> Flow {
        let chosen = self.bound[index].len();
        let remaining = self.branch.variables[index].counts().0 - chosen;
        let mut end = (candidates.last.end + 1).saturating_sub(remaining);
        if chosen == 0 {
            end = end.min(candidates.first.end);
        }
        if remaining == 1 {
            next = next.max(candidates.last.start);
        }
        loop {
            if !blocks.is_empty() {
                next = candidates.buffer.skip_blocks(next, end, blocks);
            }
            if next >= end {
                return Ok(());
            }
            let row = &candidates.buffer.rows[next];
            next += 1;
            if self.best.is_some() && self.is_beaten((chosen == 0).then_some((index, row))) {
                return Ok(());
            }
            self.spend(1)?;
            if remaining == 1 {
                self.try_last(index, row)?;
            } else if self.admits(index, row, self.bound[index].last()) {
                self.bound[index].push(row);
                self.extend(index, candidates, blocks, next)?;
                self.bound[index].pop();
            }
        }
    }

    #[inline]
    fn try_last(&mut self, index: usize, row: &'a Row) -> Flow {
        if self.admits(index, row, self.bound[index].last()) {
            self.bound[index].push(row);
            self.conclude(index)?;
            self.bound[index].pop();
        }
        Ok(())
    }

    /// Whether `row` can be the variable's element after `previous`.
    #[inline]
    pub(super) fn admits(&mut self, index: usize, row: &'a Row, previous: Option<&'a Row>) -> bool {
        self.is_free(index, row)
            && self.passes_stepwise(index, row, previous, |test| {
                previous.is_some() || !test.from_second
            })
    }

    /// No event is bound twice.
    #[inline]
    pub(super) fn is_free(&self, index: usize, row: &Row) -> bool {
        !members(self.branch.variables[index].rivals).any(|rival| self.bound[rival].contains(row))
    }

    #[inline]
    pub(super) fn passes_stepwise(
        &mut self,
        index: usize,
        row: &'a Row,
        previous: Option<&'a Row>,
        applies: impl Fn(&Condition) -> bool,
    ) -> bool {
        let known = self.complete | 1 << index;
        let scope = Bindings::new(self.view, &self.bound).at(index as u8, row, previous);
        self.branch.tests.iter().zip(&mut self.counts.tests).all(|(test, count)| {
            let due = is_stepwise(test, index) && test.needs & !known == 0 && applies(test);
            !due || count.record(test.expr.holds(&scope))
        })
    }

    /// The variable has all its events: tests what was waiting for it, and goes on to the next.
    #[inline]
    pub(super) fn conclude(&mut self, index: usize) -> Flow {
        let known = self.complete | 1 << index;
        let stepped = self.branch.searched >> index & 1 == 1;
        let scope = Bindings::new(self.view, &self.bound);
        let passes = self.branch.tests.iter().zip(&mut self.counts.tests).all(|(test, count)| {
            let due = test.needs & !known == 0
                && test.needs >> index & 1 == 1
                && test.needs != Condition::FINISHED
                && !(stepped && is_stepwise(test, index));
            !due || count.record(scope.meets(test))
        });
        if passes {
            self.counts.variables[index].joined += 1;
            self.complete = known;
            self.descend()?;
            self.complete &= !(1 << index);
        }
        Ok(())
    }

    #[inline]
    fn block_tests(&self, index: usize, candidates: &Candidates) -> SmallVec<[BlockTest; 2]> {
        if candidates.last.end - candidates.first.start < 2 * BLOCK {
            return SmallVec::new();
        }
        let ranges = self.branch.variables[index].ranges.iter();
        let tests = ranges.filter(|range| range.needs & !self.complete == 0).filter_map(|range| {
            let Limit::Field { slot, value } = &range.limit else { return None };
            BlockTest::new(*slot, range.comparison, &value.value(&self.scope()))
        });
        tests.collect()
    }
}

#[inline]
fn is_stepwise(test: &Condition, index: usize) -> bool {
    test.stepwise && test.each == Some(index as u8)
}
