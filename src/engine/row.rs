//! An event as a group holds it, and the two orders of the language.
//!
//! A row has only the columns that its group reads. If those are few and small they are packed into
//! the row itself, so that a search reads neighbours in one array and follows no pointer.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::rc::Rc;

use crate::event::{Corrupt, Event, Micros, Origin, Reader, StreamId, Value, Values, Writer};

use super::cells::{Cells, Number};

#[derive(Clone, Debug)]
pub struct Row {
    pub time: Micros,
    pub partition: i32,
    pub offset: i64,
    /// The event's place in its record.
    pub index: u32,
    body: Body,
}

/// Each form begins with the stream's place among the group's inputs, which are in the order of
/// their names. Nulls are left out.
#[derive(Clone, Debug)]
#[repr(u8)]
enum Body {
    Packed { input: u8, cells: Cells },
    Listed { input: u8, bytes: u32, values: Rc<[(u32, Value)]>, lineage: Option<Rc<[u8]>> },
}

const _: () = assert!(size_of::<Row>() <= 72);

impl Row {
    /// The event's values in `slots`.
    pub fn new(event: &Event, input: u8, slots: &[u32]) -> Self {
        let mut row = Self::bare(event, input);
        row.fill(event, slots);
        row
    }

    /// The first half of [`Row::new`], so that the second can happen where the row will stay.
    #[inline(always)]
    pub fn bare(event: &Event, input: u8) -> Self {
        let Origin { partition, offset, index, .. } = event.origin;
        let body = Body::Packed { input, cells: Cells::EMPTY };
        Self { time: event.time, partition, offset, index, body }
    }

    #[inline(always)]
    pub fn fill(&mut self, event: &Event, slots: &[u32]) {
        let is_packed = match (&mut self.body, &event.origin.lineage) {
            (Body::Packed { cells, .. }, None) => cells.pack(&event.values, slots),
            _ => false,
        };
        if !is_packed {
            self.body = Body::listed(self.input(), event, slots);
        }
    }

    /// A place in processing order, with no values.
    pub fn at(time: Micros, input: u8, origin: Origin) -> Self {
        Self::new(&Event { time, ..Event::blank(StreamId::default(), origin, 0) }, input, &[])
    }

    pub fn event(&self, stream: StreamId) -> Event {
        let mut values = Values::new();
        let mut put = |slot: usize, value: Value| {
            values.resize(values.len().max(slot + 1), Value::Null);
            values[slot] = value;
        };
        match &self.body {
            Body::Packed { cells, .. } => cells.slots().for_each(|at| put(at, cells.value(at))),
            Body::Listed { values, .. } => {
                values.iter().for_each(|(slot, value)| put(*slot as usize, value.clone()));
            }
        }
        Event { time: self.time, stream, origin: self.origin(), values }
    }

    #[inline]
    pub fn input(&self) -> u8 {
        let (Body::Packed { input, .. } | Body::Listed { input, .. }) = self.body;
        input
    }

    /// See [`Origin::lineage`].
    #[inline]
    pub fn lineage(&self) -> Option<&[u8]> {
        match &self.body {
            Body::Packed { .. } => None,
            Body::Listed { lineage, .. } => lineage.as_deref(),
        }
    }

    pub fn origin(&self) -> Origin {
        let Self { partition, offset, index, .. } = *self;
        Origin { lineage: self.lineage().map(Box::from), partition, offset, index }
    }

    #[inline(always)]
    pub fn value(&self, slot: usize) -> Cow<'_, Value> {
        match &self.body {
            Body::Packed { cells, .. } => Cow::Owned(cells.value(slot)),
            Body::Listed { values, .. } => match values.iter().find(|it| it.0 as usize == slot) {
                Some((_, value)) => Cow::Borrowed(value),
                None => Cow::Owned(Value::Null),
            },
        }
    }

    /// None unless it is a packed integer or float.
    #[inline(always)]
    pub fn number(&self, slot: usize) -> Option<Number> {
        let Body::Packed { cells, .. } = &self.body else { return None };
        cells.number(slot)
    }

    /// Hands a copy to `keep`. One of a packed row is then made where it will stay.
    #[inline(always)]
    pub fn copy_to(&self, mut keep: impl FnMut(Self)) {
        match self.body {
            Body::Packed { input, cells } => {
                keep(Self { body: Body::Packed { input, cells }, ..*self })
            }
            Body::Listed { .. } => keep(self.clone_listed()),
        }
    }

    #[inline(never)]
    fn clone_listed(&self) -> Self {
        self.clone()
    }

    /// How many of its values aren't null.
    pub fn known(&self) -> usize {
        match &self.body {
            Body::Packed { cells, .. } => cells.slots().count(),
            Body::Listed { values, .. } => values.len(),
        }
    }

    /// The memory that it is charged with: itself, spare room in its array and its expiry.
    #[inline]
    pub fn bytes(&self) -> u64 {
        const OVERHEAD: u64 = 32;
        let apart = match self.body {
            Body::Packed { .. } => 0,
            Body::Listed { bytes, .. } => bytes,
        };
        size_of::<Self>() as u64 + OVERHEAD + u64::from(apart)
    }

    /// As [`Writer::event`] writes an event whose columns are `slots`.
    pub fn write(&self, slots: &[u32], out: &mut Writer) {
        out.signed(self.time);
        out.coordinates(self.lineage(), self.partition, self.offset, self.index);
        out.unsigned(slots.len() as u64);
        match &self.body {
            Body::Packed { cells, .. } => cells.write(slots, out),
            _ => slots.iter().for_each(|slot| out.value(&self.value(*slot as usize))),
        }
    }

    /// For this process alone, since its slots are not another's.
    pub fn spill(&self, out: &mut Writer) {
        out.signed(self.time);
        out.coordinates(self.lineage(), self.partition, self.offset, self.index);
        out.byte(self.input());
        match &self.body {
            Body::Packed { cells, .. } => {
                out.unsigned(0);
                out.bytes(cells.bytes());
            }
            Body::Listed { values, .. } => {
                out.unsigned(values.len() as u64 + 1);
                for (slot, value) in values.iter() {
                    out.unsigned((*slot).into());
                    out.value(value);
                }
            }
        }
    }

    pub fn recall(reader: &mut Reader) -> Result<Self, Corrupt> {
        let (time, origin, input) = (reader.signed()?, reader.origin()?, reader.byte()?);
        let Origin { lineage, partition, offset, index } = origin;
        let body = match reader.unsigned()?.checked_sub(1) {
            None => Body::Packed { input, cells: Cells::from_bytes(reader.bytes()?)? },
            Some(count) => {
                let values = (0..count).map(|_| Ok((reader.unsigned()? as u32, reader.value()?)));
                Body::of(input, values.collect::<Result<_, _>>()?, lineage.as_deref())
            }
        };
        Ok(Self { time, partition, offset, index, body })
    }

    /// Processing order.
    #[inline]
    pub fn order(&self, other: &Self) -> Ordering {
        match self.time.cmp(&other.time) {
            Ordering::Equal if !std::ptr::eq(self, other) => self.order_within_time(other),
            decided => decided,
        }
    }

    fn order_within_time(&self, other: &Self) -> Ordering {
        let place = |row: &Self| (row.partition, row.offset, row.index);
        (self.input().cmp(&other.input()))
            .then_with(|| self.lineage().cmp(&other.lineage()))
            .then_with(|| place(self).cmp(&place(other)))
    }

    /// "Comes before": equal times on different streams are simultaneous.
    #[inline]
    pub fn is_before(&self, other: &Self) -> bool {
        self.time < other.time
            || (self.time == other.time
                && self.input() == other.input()
                && self.order_within_time(other).is_lt())
    }

    /// Whether both are the same event.
    #[inline]
    pub fn is(&self, other: &Self) -> bool {
        self.offset == other.offset && self.order(other).is_eq()
    }
}

impl Body {
    #[inline(never)]
    fn listed(input: u8, event: &Event, slots: &[u32]) -> Self {
        let values = slots.iter().map(|slot| (*slot, event.value(*slot as usize)));
        let (mut known, lineage) =
            (values.filter(|(_, value)| !value.is_null()), event.origin.lineage.as_deref());
        // A range has a trusted length, which spares a second allocation.
        let values = (0..known.clone().count()).map(|_| known.next());
        let values = values.map(|it| it.map(|(slot, value)| (slot, value.clone())));
        Self::of(input, values.map(Option::unwrap_or_default).collect(), lineage)
    }

    fn of(input: u8, values: Rc<[(u32, Value)]>, lineage: Option<&[u8]>) -> Self {
        const ALLOCATION: usize = 32;
        let bytes = values.iter().map(|(_, value)| size_of::<u64>() + value.bytes()).sum::<usize>()
            + lineage.map_or(ALLOCATION, |lineage| 2 * ALLOCATION + lineage.len());
        let bytes = bytes.try_into().unwrap_or(u32::MAX);
        Self::Listed { input, bytes, values, lineage: lineage.map(Rc::from) }
    }
}
