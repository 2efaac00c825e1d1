//! One key's events in one store, in processing order, with the summaries that searches ask for.

use std::cell::{OnceCell, RefCell};
use std::ops::Range;
use std::rc::Rc;

use ahash::AHashMap;

use crate::engine::aggregate::{Running, Total};
use crate::engine::row::Row;
use crate::engine::spill::Shelf;
use crate::event::{Corrupt, Micros, Reader, Value, Writer};
use crate::language::{Comparison, Fold};
use crate::plan::{prefetch, prefetch_with_next};

use super::pane::{Pane, Panes};
use super::rows::Rows;

/// Events in a block, and blocks in a larger block.
pub const BLOCK: usize = 64;

/// Up to this many rows, a scan from each end is quicker than a binary search.
const SCANNED: usize = if cfg!(test) { 3 } else { 8 };

/// Up to here, floats hold integers exactly.
const EXACT: f64 = (1u64 << 53) as f64;

/// When a buffer is spilled, rows up to this size stay in its key's record, and need no second read.
const INLINE_BYTES: u64 = if cfg!(test) { 250 } else { 3 << 10 };

#[derive(Debug, Default)]
pub struct Buffer {
    pub rows: Rows,
    /// What few buffers have, so that the others fill one cache line.
    extra: OnceCell<Box<Extra>>,
}

#[derive(Debug, Default)]
struct Extra {
    panes: Panes,
    summaries: RefCell<Summaries>,
}

/// Derived from the rows and panes, so never stored.
#[derive(Debug, Default)]
struct Summaries {
    /// How many rows have left the front. A row's index plus this number never changes.
    expired: usize,
    totals: AHashMap<u64, Box<Running>>,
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

/// What a buffer holds.
impl Buffer {
    #[inline]
    pub fn panes(&self) -> &[Pane] {
        self.extra.get().map_or(&[], |extra| extra.panes.all())
    }

    /// How many events some of its panes stand for.
    pub fn events_in(&self, panes: Range<usize>) -> usize {
        let count = |all: &Panes| all.events_before(panes.end) - all.events_before(panes.start);
        self.extra.get().map_or(0, |extra| count(&extra.panes))
    }

    /// How many events it stands for.
    #[inline]
    pub fn events(&self) -> usize {
        match self.extra.get() {
            None => self.rows.len(),
            Some(extra) => self.rows.len() + extra.panes.events_before(extra.panes.all().len()),
        }
    }

    /// What counts against `entries_per_key`.
    #[inline]
    pub fn entries(&self) -> u64 {
        self.rows.len() as u64 + self.extra.get().map_or(0, |extra| extra.panes.entries)
    }

    /// As [`Buffer::entries`], from `time` on.
    pub fn entries_since(&self, time: Micros) -> u64 {
        let mut rows = 0..self.rows.len();
        self.skip(&mut rows, |row| row.time < time);
        let panes = self.panes().iter().filter(|pane| pane.last.time >= time);
        rows.len() as u64 + panes.map(|pane| pane.entries).sum::<u64>()
    }

    #[inline]
    pub fn pane_bytes(&self) -> u64 {
        self.extra.get().map_or(0, |extra| extra.panes.bytes)
    }

    pub(super) fn bytes(&self) -> u64 {
        self.rows.bytes() + self.pane_bytes()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty() && self.panes().is_empty()
    }

    pub fn newest(&self) -> Option<Micros> {
        self.rows.newest().or_else(|| Some(self.panes().last()?.last.time))
    }

    /// Its rows, if they are all that it has and none is on disk.
    #[inline(always)]
    pub(super) fn bare_rows(&mut self) -> Option<&mut Rows> {
        (self.extra.get().is_none() && !self.rows.is_paged()).then_some(&mut self.rows)
    }

    /// Drops the first rows. Returns the memory that this frees.
    #[inline]
    pub(super) fn drop_first(&mut self, count: usize) -> u64 {
        let bytes = self.rows.drop_first(count);
        if let Some(extra) = self.extra.get_mut() {
            extra.summaries.get_mut().expired += count;
            if self.is_empty() {
                self.extra.take();
            }
        }
        bytes
    }

    /// Changes the panes. The running totals are worked out anew.
    pub(super) fn change_panes(&mut self, change: impl FnOnce(&mut Vec<Pane>)) {
        let mut panes = self.extra.take().map(|extra| extra.panes.into_vec()).unwrap_or_default();
        change(&mut panes);
        if !panes.is_empty() {
            self.extra = Box::new(Extra { panes: Panes::new(panes), ..Extra::default() }).into();
        }
    }

    pub(super) fn spill(mut self, shelf: &Rc<Shelf>, out: &mut Writer) {
        self.rows.forget_cached();
        if self.rows.held().iter().map(Row::bytes).sum::<u64>() > INLINE_BYTES {
            self.rows.page_out(self.rows.held().len(), shelf);
        }
        self.rows.spill(out);
        out.unsigned(self.panes().len() as u64);
        self.panes().iter().for_each(|pane| pane.write(out, Row::spill));
    }

    pub(super) fn recall(reader: &mut Reader, shelf: &Rc<Shelf>) -> Result<Self, Corrupt> {
        let mut buffer = Self { rows: Rows::recall(reader, shelf)?, extra: OnceCell::new() };
        let panes = (0..reader.count()?).map(|_| Pane::read(reader, Row::recall));
        let panes = panes.collect::<Result<_, _>>()?;
        buffer.change_panes(|none| *none = panes);
        Ok(buffer)
    }
}

/// What searches ask of it.
impl Buffer {
    /// Starts to load the newest few rows, so that a search waits for them all at once.
    #[inline]
    pub fn prefetch_newest(&self) {
        self.rows.held().iter().rev().take(4).for_each(prefetch);
    }

    /// Starts to load the last row, and the place after it.
    #[inline(always)]
    pub fn prefetch_end(&self) {
        self.rows.held().back().into_iter().for_each(prefetch_with_next);
    }

    /// The panes whose first events are neither `early` nor `late`.
    pub fn panes_between(
        &self,
        early: impl Fn(&Row) -> bool,
        late: impl Fn(&Row) -> bool,
    ) -> Range<usize> {
        let start = self.panes().partition_point(|pane| early(pane.first()));
        start..start + self.panes()[start..].partition_point(|pane| !late(pane.first()))
    }

    /// The rows from time `from` to `to`, and the times of the first and the last if there are any.
    #[inline(always)]
    pub fn between(&self, from: Micros, to: Micros) -> (Range<usize>, Micros, Micros) {
        const NONE: (Range<usize>, Micros, Micros) = (0..0, Micros::MAX, Micros::MIN);
        let held = self.rows.held();
        if self.rows.is_paged() || held.len() > SCANNED {
            let range = self.search_between(from, to);
            let time = |index: usize| self.rows[index].time;
            return if range.is_empty() {
                NONE
            } else {
                (range.clone(), time(range.start), time(range.end - 1))
            };
        }
        let (mut start, mut end) = (0, held.len());
        let first = loop {
            match held.get(start) {
                Some(row) if row.time < from => start += 1,
                Some(row) if row.time <= to => break row.time,
                _ => return NONE,
            }
        };
        while held[end - 1].time > to {
            end -= 1;
        }
        (start..end, first, held[end - 1].time)
    }

    #[inline(never)]
    fn search_between(&self, from: Micros, to: Micros) -> Range<usize> {
        let mut range = 0..self.rows.len();
        self.skip(&mut range, |row| row.time < from);
        self.keep(&mut range, |row| row.time <= to);
        range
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
        self.total_with_panes(id, function, (0..0, 0), range, value)
    }

    /// As [`Buffer::total`], with some panes' totals at one place.
    #[inline]
    pub fn total_with_panes(
        &self,
        id: u64,
        function: Fold,
        (panes, place): (Range<usize>, usize),
        range: Range<usize>,
        value: impl Fn(usize) -> Value,
    ) -> Value {
        let Summaries { expired, totals, .. } = &mut *self.summaries().borrow_mut();
        let running = totals.entry(id).or_insert_with(|| match self.panes() {
            [] => Running::new(function).into(),
            _ => Running::of(Total::mergeable(function)).into(),
        });
        running.cover(panes, |total, pane, sign| self.panes()[pane].join(total, place, pane, sign));
        // A row's place is past that of every pane.
        let shift = *expired + self.panes().len();
        running.over(range.start + shift..range.end + shift, |row| value(row - shift))
    }

    /// The first index from `index` on that doesn't begin a block in which no row can pass.
    pub fn skip_blocks(&self, mut index: usize, end: usize, tests: &[BlockTest]) -> usize {
        let expired = self.summaries().borrow().expired;
        while index < end {
            let hopeless = |length: &usize| {
                (index + expired).is_multiple_of(*length)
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
        &self.extra.get_or_init(Box::default).summaries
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
        let expired = self.summaries().borrow().expired;
        let name = (slot, length, index + expired);
        if let Some(known) = self.summaries().borrow().blocks.get(&name) {
            return *known;
        }
        let step = length / BLOCK;
        let parts = (index..index + length).step_by(step).map(|part| self.extent(slot, part, step));
        let extent = parts.fold(EMPTY, |a, b| (a.0.min(b.0), a.1.max(b.1)));
        let blocks = &mut self.summaries().borrow_mut().blocks;
        if blocks.len() == blocks.capacity() {
            blocks.retain(|(.., first), _| *first >= expired);
            let room = blocks.len();
            blocks.reserve(room);
        }
        blocks.insert(name, extent);
        extent
    }
}
