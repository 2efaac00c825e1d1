//! The events that one variable is bound to.

use std::ops::Range;

use crate::engine::row::Row;
use crate::engine::state::Buffer;

const FEW: usize = 3;

/// In processing order.
#[derive(Clone, Debug, Default)]
#[repr(u8)]
pub enum Bound<'a> {
    #[default]
    None,
    One(&'a Row),
    /// How many, and the events, of which the rest repeat one. They need no allocation.
    Few(u8, [&'a Row; FEW]),
    Many(Vec<&'a Row>),
    /// Neighbours in a buffer, which cost the same however many they are.
    Stretch(&'a Buffer, Range<usize>),
    /// Some of a buffer's panes, never none, and then some of its rows. Of the events in the panes,
    /// only the first and the last can be had.
    Condensed(&'a Buffer, Range<u32>, Range<u32>),
}

impl<'a> Bound<'a> {
    #[inline]
    pub fn stretch(buffer: &'a Buffer, panes: Range<usize>, rows: Range<usize>) -> Self {
        let short = |range: Range<usize>| range.start as u32..range.end as u32;
        match panes.is_empty() {
            true => Self::Stretch(buffer, rows),
            false => Self::Condensed(buffer, short(panes), short(rows)),
        }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        match self {
            Self::None => 0,
            Self::One(_) => 1,
            several => several.count(),
        }
    }

    #[inline(never)]
    fn count(&self) -> usize {
        match self {
            Self::None | Self::One(_) => self.len(),
            Self::Few(count, _) => usize::from(*count),
            Self::Many(rows) => rows.len(),
            Self::Stretch(_, range) => range.len(),
            Self::Condensed(buffer, panes, rows) => buffer.events_in(long(panes)) + rows.len(),
        }
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<&'a Row> {
        match self {
            Self::None => None,
            Self::One(row) => (index == 0).then_some(row),
            several => several.nth(index),
        }
    }

    #[inline(never)]
    fn nth(&self, index: usize) -> Option<&'a Row> {
        match self {
            Self::None | Self::One(_) => self.get(index),
            Self::Few(count, rows) => rows.get(index).filter(|_| index < (*count).into()).copied(),
            Self::Many(rows) => rows.get(index).copied(),
            Self::Stretch(buffer, range) => buffer.rows.get(range.clone().nth(index)?),
            Self::Condensed(buffer, panes, rows) => {
                condensed(buffer, long(panes), long(rows), index)
            }
        }
    }

    #[inline(always)]
    pub fn first(&self) -> Option<&'a Row> {
        self.get(0)
    }

    #[inline(always)]
    pub fn last(&self) -> Option<&'a Row> {
        match self {
            Self::None => None,
            Self::One(row) => Some(row),
            Self::Few(count, rows) => rows.get(usize::from(*count).wrapping_sub(1)).copied(),
            several => several.nth(several.count().checked_sub(1)?),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &'a Row> {
        (0..self.len()).filter_map(|index| self.get(index))
    }

    #[inline]
    pub fn contains(&self, row: &Row) -> bool {
        match self {
            Self::None => false,
            Self::One(one) => one.is(row),
            Self::Few(..) => self.iter().any(|one| one.is(row)),
            Self::Many(rows) => rows.binary_search_by(|one| one.order(row)).is_ok(),
            // A pattern with panes has no other variable that could ask.
            Self::Condensed(..) => false,
            Self::Stretch(buffer, range) => {
                let mut range = range.clone();
                buffer.skip(&mut range, |one| one.order(row).is_lt());
                range.next().is_some_and(|index| buffer.rows[index].is(row))
            }
        }
    }

    #[inline]
    pub fn push(&mut self, row: &'a Row) {
        match self {
            Self::None => *self = Self::One(row),
            Self::One(first) => *self = Self::Few(2, [first, row, row]),
            Self::Few(count, rows) if usize::from(*count) < FEW => {
                rows[usize::from(*count)] = row;
                *count += 1;
            }
            Self::Many(rows) => rows.push(row),
            _ => *self = Self::Many(self.iter().chain([row]).collect()),
        }
    }

    /// Undoes a [`Bound::push`].
    #[inline]
    pub fn pop(&mut self) {
        match self {
            Self::One(_) => *self = Self::None,
            Self::Few(count, _) => *count -= 1,
            Self::Many(rows) => rows.truncate(rows.len() - 1),
            Self::Stretch(_, range) => range.end -= 1,
            Self::None | Self::Condensed(..) => {}
        }
    }
}

pub fn long(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}

#[inline(never)]
fn condensed(
    buffer: &Buffer,
    panes: Range<usize>,
    mut rows: Range<usize>,
    index: usize,
) -> Option<&Row> {
    let in_panes = buffer.events_in(panes.clone());
    match index.checked_sub(in_panes) {
        Some(index) => buffer.rows.get(rows.nth(index)?),
        None if index == 0 => Some(buffer.panes()[panes.start].first()),
        None => (index + 1 == in_panes).then(|| &buffer.panes()[panes.end - 1].last),
    }
}
