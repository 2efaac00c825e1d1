//! A *pane* stands for a key's events of one stretch of time, of which only aggregates are read.

use crate::engine::aggregate::Total;
use crate::engine::row::Row;
use crate::event::{Corrupt, Reader, Value, Writer};
use crate::language::Fold;
use crate::plan::Totals;

#[derive(Clone, Debug)]
pub struct Pane {
    /// A match's id, `DURATION`, `FIRST` and `LAST` come from these two. None where the last can
    /// stand for the first.
    pub earlier: Option<Box<Row>>,
    pub last: Row,
    pub count: u64,
    /// What counts against `entries_per_key`: the pane, and its distinct values.
    pub entries: u64,
    /// Each total's bytes, after their length.
    pub totals: Box<[u8]>,
}

impl Pane {
    #[inline]
    pub fn first(&self) -> &Row {
        self.earlier.as_deref().unwrap_or(&self.last)
    }

    fn total(&self, place: usize) -> Result<&[u8], Corrupt> {
        let mut reader = Reader(&self.totals);
        (0..place).try_for_each(|_| reader.bytes().map(drop))?;
        reader.bytes()
    }

    /// Puts the total at `place` into another, or takes it out. `number` orders the panes.
    pub fn join(&self, total: &mut Total, place: usize, number: usize, sign: i64) {
        // A restore has checked the bytes that didn't come from this process.
        let joined = self.total(place).and_then(|bytes| total.absorb(bytes, number, sign));
        debug_assert!(joined.is_ok());
    }

    /// The values of a `LIST(DISTINCT e)`.
    pub fn values(&self, place: usize) -> impl Iterator<Item = Value> {
        let mut reader = Reader(self.total(place).unwrap_or_default());
        std::iter::from_fn(move || reader.value().ok())
    }

    /// Whether its bytes are totals of these aggregates.
    pub fn check(&self, totals: &Totals) -> Result<(), Corrupt> {
        totals.each().enumerate().try_for_each(|(place, (_, aggregate))| {
            let function = match aggregate.function {
                Fold::ListDistinct => Fold::CountDistinct,
                other => other,
            };
            Total::mergeable(function).absorb(self.total(place)?, 0, 1)
        })
    }

    pub fn bytes(&self) -> u64 {
        let earlier = self.earlier.as_ref().map_or(0, |row| row.bytes());
        earlier
            + self.last.bytes()
            + (size_of::<Self>() - size_of::<Row>() + self.totals.len()) as u64
    }

    pub fn write(&self, out: &mut Writer, row: impl Fn(&Row, &mut Writer)) {
        row(self.first(), out);
        row(&self.last, out);
        out.unsigned(self.count);
        out.unsigned(self.entries);
        out.bytes(&self.totals);
    }

    pub fn read(
        reader: &mut Reader,
        row: impl Fn(&mut Reader) -> Result<Row, Corrupt>,
    ) -> Result<Self, Corrupt> {
        let (first, last) = (row(reader)?, row(reader)?);
        Ok(Self {
            earlier: (!first.is(&last)).then(|| first.into()),
            last,
            count: reader.unsigned()?,
            entries: reader.unsigned()?,
            totals: reader.bytes()?.into(),
        })
    }
}

/// A buffer's panes, in the order of time. All of its rows are later.
#[derive(Clone, Debug, Default)]
pub struct Panes {
    panes: Vec<Pane>,
    /// For each pane, the events up to its end.
    counted: Vec<u64>,
    pub entries: u64,
    pub bytes: u64,
}

impl Panes {
    pub fn new(mut panes: Vec<Pane>) -> Self {
        panes.shrink_to_fit();
        let counts = panes.iter().scan(0, |sum, pane| {
            *sum += pane.count;
            Some(*sum)
        });
        Self {
            counted: counts.collect(),
            entries: panes.iter().map(|pane| pane.entries).sum(),
            bytes: panes.iter().map(Pane::bytes).sum(),
            panes,
        }
    }

    pub fn into_vec(self) -> Vec<Pane> {
        self.panes
    }

    #[inline]
    pub fn all(&self) -> &[Pane] {
        &self.panes
    }

    /// The events in the panes before this one.
    #[inline]
    pub fn events_before(&self, pane: usize) -> usize {
        pane.checked_sub(1).map_or(0, |previous| self.counted[previous] as usize)
    }
}
