//! A match before it becomes a record, and the rank of matches.

use std::cmp::Ordering;

use smallvec::SmallVec;

use crate::engine::row::Row;
use crate::event::Micros;

use super::bound::Bound;

#[derive(Debug)]
pub struct Found<'a> {
    pub branch: usize,
    /// By variable. Empty for a negated one.
    pub bound: SmallVec<[Bound<'a>; 4]>,
    pub first: &'a Row,
    pub last: &'a Row,
    pub count: usize,
    pub time: Micros,
    pub ended_by_event: bool,
    /// The start and the exclusive end of an aligned window.
    pub window: Option<(Micros, Micros)>,
}

impl<'a> Found<'a> {
    /// The match of a branch that is one plain variable.
    pub fn single(branch: usize, row: &'a Row) -> Self {
        Self {
            branch,
            bound: smallvec::smallvec![Bound::One(row)],
            first: row,
            last: row,
            count: 1,
            time: row.time,
            ended_by_event: true,
            window: None,
        }
    }

    /// What `bound` holds. Most matches have a few lone events, which are copied without a loop.
    #[inline(always)]
    pub fn copy(bound: &[Bound<'a>]) -> SmallVec<[Bound<'a>; 4]> {
        let at = |index: usize| match bound.get(index) {
            Some(Bound::One(row)) => Bound::One(row),
            None | Some(Bound::None) => Bound::None,
            Some(several) => several.clone(),
        };
        match bound.len() {
            length @ ..=4 => SmallVec::from_buf_and_len([at(0), at(1), at(2), at(3)], length),
            _ => SmallVec::from_vec(bound.to_vec()),
        }
    }

    /// The rank of two matches that the same event, or the same deadline, ends.
    pub fn rank(&self, other: &Self) -> Ordering {
        let counts =
            |found: &'_ Self| found.bound.iter().map(Bound::len).collect::<SmallVec<[_; 8]>>();
        (self.first.order(other.first))
            .then(other.count.cmp(&self.count))
            .then_with(|| self.order_of_rows(other))
            .then(self.window.cmp(&other.window))
            .then(self.branch.cmp(&other.branch))
            .then_with(|| counts(self).cmp(&counts(other)))
    }

    /// By the first place at which their events differ.
    fn order_of_rows(&self, other: &Self) -> Ordering {
        for pair in self.bound.iter().zip(&other.bound) {
            match pair {
                (Bound::One(a), Bound::One(b)) if std::ptr::eq(*a, *b) => {}
                (Bound::One(a), Bound::One(b)) if a.time != b.time => return a.time.cmp(&b.time),
                (Bound::None, Bound::None) => {}
                _ => break,
            }
        }
        let mut orders = self.rows().zip(other.rows()).map(|(a, b)| a.order(b));
        orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    }

    pub fn rows(&self) -> impl Iterator<Item = &'a Row> {
        self.bound.iter().flat_map(Bound::iter)
    }
}
