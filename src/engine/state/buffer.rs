//! One key's events in one store, in processing order, with the summaries that searches ask for.

use std::cell::{OnceCell, RefCell};
use std::collections::VecDeque;
use std::ops::Range;

use ahash::AHashMap;

use crate::engine::aggregate::Running;
use crate::engine::memory::prefetch;
use crate::engine::row::Row;
use crate::event::Value;
use crate::language::{Comparison, Fold};

/// Events in a block, and blocks in a larger block.
pub const BLOCK: usize = 64;

/// Up to here, floats hold integers exactly.
const EXACT: f64 = (1u64 << 53) as f64;

#[derive(Debug, Default)]
pub struct Buffer {
    pub rows: VecDeque<Row>,
    /// How many rows have left the front. A row's index plus this number never changes.
    expired: usize,
    /// Derived from the rows, so never stored.
    summaries: OnceCell<Box<RefCell<Summaries>>>,
}

#[derive(Debug, Default)]
struct Summaries {
    totals: AHashMap<u64, Running>,
    /// The least and the greatest number in a slot, by slot, block length and first row.
    blocks: AHashMap<(usize, usize, usize), (f64, f64)>,
}

/// `slot comparison number`, to be tried on whole blocks.
#[derive(Clone, Copy, Debug)]
pub struct BlockTest {
    slot: usize,
    comparison: Comparison,
    number: f64,
}

impl BlockTest {
    pub fn new(slot: usize, comparison: Comparison, value: &Value) -> Option<Self> {
        let number = value.as_f64().filter(|number| number.abs() < EXACT)?;
        // A decimal may lie on either side of the float that is nearest to it.
        let comparison = match (value, comparison) {
            (Value::Decimal(_), Comparison::Less) => Comparison::LessOrEqual,
            (Value::Decimal(_), Comparison::Greater) => Comparison::GreaterOrEqual,
            _ => comparison,
        };
        Some(Self { slot, comparison, number })
    }

    fn may_pass(&self, (least, greatest): (f64, f64)) -> bool {
        match self.comparison {
            Comparison::Less => least < self.number,
            Comparison::LessOrEqual => least <= self.number,
            Comparison::Greater => greatest > self.number,
            Comparison::GreaterOrEqual => greatest >= self.number,
            Comparison::Equal | Comparison::NotEqual => true,
        }
    }
}

impl Buffer {
    #[inline]
    pub fn push(&mut self, row: Row) {
        // Rows are large, and doubling would leave a quarter of their memory spare.
        let length = self.rows.len();
        if length == self.rows.capacity() {
            self.rows.reserve_exact(if length == 0 { 1 } else { 3 + length / 4 });
        }
        self.rows.push_back(row);
    }

    #[inline]
    pub fn pop_if(&mut self, stale: impl FnOnce(&Row) -> bool) -> Option<Row> {
        let row = self.rows.pop_front_if(|row| stale(row))?;
        self.expired += 1;
        if self.rows.is_empty() {
            self.summaries.take();
        }
        if self.rows.capacity() > 2 * self.rows.len() + 16 {
            self.rows.shrink_to(self.rows.len() + self.rows.len() / 4 + 4);
        }
        Some(row)
    }

    /// Starts to load the newest few events, so that a search waits for them all at once.
    #[inline]
    pub fn prefetch_newest(&self) {
        self.rows.iter().rev().take(4).for_each(prefetch);
    }

    /// Moves the range's start past the `unwanted` rows, which must all precede the others.
    #[inline]
    pub fn skip(&self, range: &mut Range<usize>, unwanted: impl Fn(&Row) -> bool) {
        if range.start < range.end && unwanted(&self.rows[range.start]) {
            range.start = self.boundary(range.start + 1..range.end, unwanted);
        }
    }

    /// Moves the range's end back to the `wanted` rows, which must all precede the others.
    #[inline]
    pub fn keep(&self, range: &mut Range<usize>, wanted: impl Fn(&Row) -> bool) {
        if range.start < range.end && !wanted(&self.rows[range.end - 1]) {
            range.end = self.boundary(range.start..range.end - 1, wanted);
        }
    }

    #[inline]
    fn boundary(&self, mut range: Range<usize>, leading: impl Fn(&Row) -> bool) -> usize {
        while range.start < range.end {
            let middle = range.start + range.len() / 2;
            if leading(&self.rows[middle]) { range.start = middle + 1 } else { range.end = middle }
        }
        range.start
    }

    /// The running total `id`, moved to `range`. `value` takes an index into the rows.
    pub fn total(
        &self,
        id: u64,
        function: Fold,
        range: Range<usize>,
        value: impl Fn(usize) -> Value,
    ) -> Value {
        let totals = &mut self.summaries().borrow_mut().totals;
        let running = totals.entry(id).or_insert_with(|| Running::new(function));
        let range = range.start + self.expired..range.end + self.expired;
        running.over(function, range, |row| value(row - self.expired))
    }

    /// The first index from `index` on that doesn't begin a block in which no row can pass.
    pub fn skip_blocks(&self, mut index: usize, end: usize, tests: &[BlockTest]) -> usize {
        while index < end {
            let hopeless = |length: &usize| {
                (index + self.expired).is_multiple_of(*length)
                    && index + length <= self.rows.len()
                    && !tests
                        .iter()
                        .all(|test| test.may_pass(self.extent(test.slot, index, *length)))
            };
            match [BLOCK * BLOCK, BLOCK].into_iter().find(hopeless) {
                Some(length) => index += length,
                None => break,
            }
        }
        index
    }

    fn summaries(&self) -> &RefCell<Summaries> {
        self.summaries.get_or_init(Box::default)
    }

    fn extent(&self, slot: usize, index: usize, length: usize) -> (f64, f64) {
        const EMPTY: (f64, f64) = (f64::INFINITY, f64::NEG_INFINITY);
        if length == 1 {
            let value = self.rows[index].value(slot);
            return match value.as_f64() {
                Some(near) if matches!(*value, Value::Decimal(_)) => {
                    (near.next_down(), near.next_up())
                }
                // Rounding can't carry a large integer across a number below `EXACT`.
                Some(number) => (number, number),
                None if value.is_null() => EMPTY,
                // A block with a value of another type is never skipped, so the mismatch is reported.
                None => (f64::NEG_INFINITY, f64::INFINITY),
            };
        }
        let name = (slot, length, index + self.expired);
        if let Some(known) = self.summaries().borrow().blocks.get(&name) {
            return *known;
        }
        let step = length / BLOCK;
        let parts = (index..index + length).step_by(step).map(|part| self.extent(slot, part, step));
        let extent = parts.fold(EMPTY, |a, b| (a.0.min(b.0), a.1.max(b.1)));
        let blocks = &mut self.summaries().borrow_mut().blocks;
        if blocks.len() == blocks.capacity() {
            blocks.retain(|(.., first), _| *first >= self.expired);
            let room = blocks.len();
            blocks.reserve(room);
        }
        blocks.insert(name, extent);
        extent
    }
}
