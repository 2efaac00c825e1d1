//! Binds plain variables and `A[n]`, testing each condition as soon as its variables are there.

use crate::engine::row::Row;
use crate::engine::state::{BLOCK, BlockTest};
use crate::language::{Repeat, VariableSet, members};
use crate::plan::{Condition, Limit};

use super::bound::Bound;
use super::ranges::Candidates;
use super::scope::{Bindings, compare_lone};
use super::{Flow, Search, has};

impl<'a> Search<'a, '_> {
    /// Binds the next variable in every way that it can be.
    pub(super) fn descend(&mut self) -> Flow {
        if self.knows_wait() {
            return self.note_wait();
        }
        let open = self.branch.searched & !self.complete;
        if open == 0 {
            return self.collect();
        }
        let Some(index) = self.choose(open) else { return Ok(()) };
        if self.branch.variables[index].repeat == Repeat::Once {
            self.bind_one(index)
        } else {
            self.bind_several(index)
        }
    }

    /// The first of the `open` variables that is ready: in the probe order, or if only the first match
    /// in rank is wanted, in written order.
    #[inline(always)]
    fn choose(&self, mut open: VariableSet) -> Option<usize> {
        if open & self.branch.traits.runs != 0 {
            open = self.ready(open);
        }
        let [end, lead] = self.fixed.map(|fixed| fixed & open);
        let due = if end != 0 {
            end
        } else if lead != 0 {
            lead
        } else {
            open
        };
        if due & due.wrapping_sub(1) == 0 || self.harvest.first_only {
            return members(due).next();
        }
        self.counts.order.iter().map(|&one| usize::from(one)).find(|&one| has(open, one))
    }

    /// A run is made by its qualifiers, so it waits for the variables that they name.
    #[inline(never)]
    fn ready(&self, open: VariableSet) -> VariableSet {
        let waiting = members(open & self.branch.traits.runs).filter(|&index| {
            let variable = &self.branch.variables[index];
            let qualifiers = variable.qualifiers.iter().map(|condition| condition.needs);
            let mut needs = qualifiers.chain(variable.indexes.iter().map(|one| one.needs));
            needs.any(|needs| needs & !(self.complete | 1 << index) != 0)
        });
        waiting.fold(open, |ready, index| ready & !(1 << index))
    }

    /// Binds a variable that isn't repeated.
    #[inline(always)]
    fn bind_one(&mut self, index: usize) -> Flow {
        if let Some(row) = self.pinned(index) {
            return self.try_one(index, row);
        }
        let Some(candidates) = self.candidates(index)? else { return Ok(()) };
        let Candidates { buffer, ref first, ref last } = candidates;
        let (mut next, end) = (first.start.max(last.start), first.end.min(last.end));
        let blocks = self.block_tests(index, &candidates);
        loop {
            if !blocks.is_empty() {
                next = buffer.skip_blocks(next, end, &blocks);
            }
            if next >= end {
                return Ok(());
            }
            let row = &buffer.rows[next];
            next += 1;
            if self.best.is_some() && self.is_beaten(Some((index, row))) {
                return Ok(());
            }
            self.spend(1)?;
            self.try_one(index, row)?;
        }
    }

    #[inline(always)]
    fn try_one(&mut self, index: usize, row: &'a Row) -> Flow {
        if self.is_free(index, row) {
            // A variable that isn't repeated never holds what must be freed.
            std::mem::forget(std::mem::replace(&mut self.bound[index], Bound::One(row)));
            self.conclude_inline(index)?;
            std::mem::forget(std::mem::take(&mut self.bound[index]));
        }
        Ok(())
    }

    #[inline(never)]
    fn bind_several(&mut self, index: usize) -> Flow {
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
    #[inline(always)]
    pub(super) fn is_free(&self, index: usize, row: &Row) -> bool {
        let rivals = self.branch.variables[index].rivals;
        rivals == 0 || !self.is_taken(rivals, row)
    }

    #[inline(never)]
    fn is_taken(&self, rivals: VariableSet, row: &Row) -> bool {
        members(rivals).any(|rival| self.bound[rival].contains(row))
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
        let scope = Bindings::new(self.view, self.bound).at(index as u8, row, previous);
        self.branch.tests.iter().zip(&mut self.counts.tests).all(|(test, count)| {
            let due = is_stepwise(test, index) && test.needs & !known == 0 && applies(test);
            !due || count.record(scope.holds(test))
        })
    }

    /// The variable has all its events: tests what was waiting for it, and goes on to the next.
    #[inline(never)]
    pub(super) fn conclude(&mut self, index: usize) -> Flow {
        self.conclude_inline(index)
    }

    #[inline(always)]
    fn conclude_inline(&mut self, index: usize) -> Flow {
        let (own, known) = (1 << index, self.complete | 1 << index);
        for (number, test) in self.branch.tests.iter().enumerate() {
            if test.needs & (own | !known) != own || test.needs == Condition::FINISHED {
                continue;
            }
            let passes = match (test.each, &test.fields) {
                (None, Some(fields)) if let Some(holds) = compare_lone(fields, self.bound) => holds,
                _ if self.branch.searched & own != 0 && is_stepwise(test, index) => continue,
                _ => self.meets(test),
            };
            if !self.counts.tests[number].record(passes) {
                return Ok(());
            }
        }
        self.counts.variables[index].joined += 1;
        self.complete = known;
        self.descend()?;
        self.complete &= !own;
        Ok(())
    }

    #[inline(never)]
    fn meets(&self, test: &Condition) -> bool {
        self.scope().meets(test)
    }

    #[inline(always)]
    fn block_tests(&self, index: usize, candidates: &Candidates) -> Vec<BlockTest> {
        let is_long = candidates.last.end - candidates.first.start >= 2 * BLOCK;
        if is_long { self.tests_of_blocks(index) } else { Vec::new() }
    }

    #[inline(never)]
    fn tests_of_blocks(&self, index: usize) -> Vec<BlockTest> {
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
