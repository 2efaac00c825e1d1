//! Binds collections, which follow from the other variables: each takes all that fits between them.

use std::ops::Range;

use crate::engine::row::Row;
use crate::engine::state::Buffer;
use crate::event::Micros;
use crate::language::Window;

use super::bound::Bound;
use super::ranges::only;
use super::{Flow, Search};

impl<'a> Search<'a, '_> {
    /// The last is bound first, since a leading one reaches back from the match's last event.
    #[inline(always)]
    pub(super) fn collect(&mut self) -> Flow {
        match (self.branch.traits.collections & !self.complete).checked_ilog2() {
            Some(index) => self.bind_collection(index as usize),
            None => self.finish(),
        }
    }

    #[inline(never)]
    fn bind_collection(&mut self, index: usize) -> Flow {
        let variable = &self.branch.variables[index];
        let pinned = self.pinned(index);
        let Some(buffer) = self.buffer(index) else {
            return if pinned.is_none() {
                self.try_collection(index, Bound::default())
            } else {
                Ok(())
            };
        };
        if variable.later != 0 || self.anchor.aligned {
            let last = self.bound.iter().filter_map(Bound::last).map(|row| row.time).max();
            let range = self.range(index, buffer, self.reach_back(index, last));
            let rows = match buffer.panes() {
                [] => self.gather(index, buffer, range)?,
                _ => {
                    let early =
                        |row: &Row| row.time < self.anchor.from || !self.horizon.allows(row);
                    let panes = buffer.panes_between(early, |row| row.time > self.anchor.to);
                    Bound::stretch(buffer, panes, range)
                }
            };
            return self.try_collection(index, rows);
        }

        // With no positive step after it, it grows: each of its events ends a match.
        if pinned.is_none() {
            self.try_collection(index, Bound::default())?;
        }
        let mut tips = self.range(index, buffer, self.anchor.from);
        match pinned {
            Some(row) => only(buffer, &mut tips, row),
            None => {
                let earliest = self.earliest_last(index);
                buffer.skip(&mut tips, |row| row.time < earliest);
            }
        }
        for tip in tips {
            self.spend(1)?;
            let row = &buffer.rows[tip];
            if self.scope().qualifies(index, &variable.qualifiers, row, None) {
                let start = self.range(index, buffer, self.reach_back(index, Some(row.time))).start;
                let rows = self.gather(index, buffer, start..tip + 1)?;
                self.try_collection(index, rows)?;
            }
        }
        Ok(())
    }

    /// The earliest time that the collection takes, given that of the match's last event.
    fn reach_back(&self, index: usize, last: Option<Micros>) -> Micros {
        match (self.view.pattern.window(), last) {
            (Window::Interval(length), Some(last)) if self.branch.variables[index].earlier == 0 => {
                last - length
            }
            _ => self.anchor.from,
        }
    }

    fn gather(
        &mut self,
        index: usize,
        buffer: &'a Buffer,
        range: Range<usize>,
    ) -> Result<Bound<'a>, super::Exceeded> {
        let qualifiers = &self.branch.variables[index].qualifiers;
        if qualifiers.is_empty() {
            return Ok(Bound::Stretch(buffer, range));
        }
        self.spend(range.len())?;
        let scope = self.scope();
        let rows =
            buffer.rows.range(range).filter(|row| scope.qualifies(index, qualifiers, row, None));
        Ok(Bound::Many(rows.collect()))
    }

    fn try_collection(&mut self, index: usize, rows: Bound<'a>) -> Flow {
        let (min, max) = self.branch.variables[index].counts();
        if self.harvest.waits.is_some() {
            // By the deadline `CONSUMING` may have made it shorter, so it isn't judged yet.
            self.bound[index] = rows;
            self.complete |= 1 << index;
            self.descend()?;
            self.complete &= !(1 << index);
            self.bound[index] = Bound::default();
        } else if (min..=max).contains(&rows.len()) {
            self.bound[index] = rows;
            self.conclude(index)?;
            self.bound[index] = Bound::default();
        }
        Ok(())
    }
}
