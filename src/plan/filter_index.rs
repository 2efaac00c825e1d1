//! Finds the filters that an event passes without trying them all: filters are hashed by their
//! constant equalities, and those alike in that are searched by one numeric range.

use std::hash::{BuildHasher, Hash, Hasher};

use ahash::{AHashMap, RandomState};
use hashbrown::HashTable;
use smallvec::SmallVec;

use crate::event::{Event, Value};
use crate::language::Comparison;

use super::expr::Expr;

/// Up to this many filters are tried one by one, which is quicker than hashing.
const FEW: usize = 6;

#[derive(Debug, Default)]
pub struct FilterIndex {
    unindexed: Vec<u32>,
    shapes: Vec<Shape>,
    hasher: RandomState,
}

/// The filters with equalities on the same slots.
#[derive(Debug)]
struct Shape {
    slots: Vec<usize>,
    /// For each slot, the kinds of its constants as bits.
    kinds: Vec<u8>,
    /// Any one of the filters: it is tried on a value of another kind, so that this is reported.
    witness: u32,
    buckets: HashTable<Bucket>,
}

#[derive(Debug, Default)]
struct Bucket {
    values: SmallVec<[Value; 2]>,
    /// Filters, each with whether the equalities are its only conditions.
    unranged: SmallVec<[(u32, bool); 2]>,
    ranged: SmallVec<[(usize, Vec<Interval>); 1]>,
}

/// Sorted by `low`, and read as a balanced tree whose root is the middle one.
#[derive(Clone, Copy, Debug)]
struct Interval {
    low: f32,
    high: f32,
    /// The greatest `high` under this one.
    reach: f32,
    filter: u32,
    /// Whether the bucket's equalities and these bounds are all that the filter asks.
    exact: bool,
}

impl Interval {
    /// A number that rounds to a bound may lie on either side of it.
    #[inline]
    fn offer(&self, number: f32, candidate: &mut impl FnMut(u32, bool)) {
        if (self.low <= number) & (number <= self.high) {
            candidate(self.filter, self.exact && self.low < number && number < self.high);
        }
    }
}

impl FilterIndex {
    /// Filters are numbered as they come.
    pub fn new<'a>(filters: impl ExactSizeIterator<Item = &'a [Expr]>, enabled: bool) -> Self {
        let mut index = Self::default();
        if !enabled || filters.len() <= FEW {
            index.unindexed = (0..filters.len() as u32).collect();
            return index;
        }
        let mut shapes = AHashMap::new();
        for (filter, conditions) in (0..).zip(filters) {
            let mut equalities: Vec<_> = conditions.iter().filter_map(equality).collect();
            equalities.sort_by_key(|(slot, _)| *slot);
            let exact = equalities.len() == conditions.len();
            let (slots, values): (Vec<usize>, SmallVec<[Value; 2]>) =
                equalities.into_iter().unzip();
            let number = *shapes.entry(slots).or_insert_with_key(|slots| {
                let (slots, kinds) = (slots.clone(), vec![0; slots.len()]);
                index.shapes.push(Shape {
                    slots,
                    kinds,
                    witness: filter,
                    buckets: HashTable::new(),
                });
                index.shapes.len() - 1
            });
            let (shape, hasher) = (&mut index.shapes[number], &index.hasher);
            shape
                .kinds
                .iter_mut()
                .zip(&values)
                .for_each(|(kinds, value)| *kinds |= kind_bit(value));
            let entry = shape.buckets.entry(
                hash(hasher, &values),
                |bucket| bucket.values == values,
                |bucket| hash(hasher, &bucket.values),
            );
            let bucket = entry.or_insert(Bucket { values, ..Bucket::default() }).into_mut();
            bucket.add(filter, conditions, exact);
        }
        for bucket in index.shapes.iter_mut().flat_map(|shape| shape.buckets.iter_mut()) {
            for (_, intervals) in &mut bucket.ranged {
                intervals.sort_by(|a, b| a.low.total_cmp(&b.low));
                measure_reach(intervals);
            }
        }
        index
    }

    /// Calls `candidate` once with each filter that the event may pass, and whether it surely does.
    #[inline]
    pub fn candidates(&self, event: &Event, mut candidate: impl FnMut(u32, bool)) {
        self.unindexed.iter().for_each(|&filter| candidate(filter, false));
        for shape in &self.shapes {
            let values = || shape.slots.iter().map(|&slot| event.value(slot));
            let same = |bucket: &Bucket| bucket.values.iter().eq(values());
            let Some(bucket) = shape.buckets.find(hash(&self.hasher, values()), same) else {
                let unlike = |(value, kinds): (&Value, &u8)| {
                    !value.is_null() && kind_bit(value) & kinds == 0
                };
                if values().zip(&shape.kinds).any(unlike) {
                    candidate(shape.witness, false);
                }
                continue;
            };
            bucket.unranged.iter().for_each(|&(filter, exact)| candidate(filter, exact));
            for (slot, intervals) in &bucket.ranged {
                let value = event.value(*slot);
                match value.as_f64() {
                    Some(number) => stab(intervals, number as f32, &mut candidate),
                    None if value.is_null() => {}
                    None => candidate(intervals[0].filter, false),
                }
            }
        }
    }
}

impl Bucket {
    fn add(&mut self, filter: u32, conditions: &[Expr], exact: bool) {
        let Some((slot, ..)) = conditions.iter().find_map(bounds) else {
            return self.unranged.push((filter, exact));
        };
        let (mut low, mut high) = (f32::NEG_INFINITY, f32::INFINITY);
        for (_, from, to) in conditions.iter().filter_map(bounds).filter(|range| range.0 == slot) {
            // Rounding keeps order, so a value within the bounds stays within them.
            (low, high) = (low.max(from as f32), high.min(to as f32));
        }
        let exact = conditions.iter().all(|condition| {
            equality(condition).is_some() || bounds(condition).is_some_and(|range| range.0 == slot)
        });
        let interval = Interval { low, high, reach: high, filter, exact };
        match self.ranged.iter_mut().find(|(known, _)| *known == slot) {
            Some((_, intervals)) => intervals.push(interval),
            None => self.ranged.push((slot, vec![interval])),
        }
    }
}

fn equality(condition: &Expr) -> Option<(usize, Value)> {
    match condition.as_field_test()? {
        (field, Comparison::Equal, value) if !value.is_null() => {
            Some((field.slot as usize, value.clone()))
        }
        _ => None,
    }
}

/// A slot with the least and the greatest number that can pass.
fn bounds(condition: &Expr) -> Option<(usize, f64, f64)> {
    if let Expr::Between(operands) = condition
        && let [Expr::Field(field), Expr::Constant(low), Expr::Constant(high)] = &**operands
    {
        return Some((field.slot as usize, low.as_f64()?, high.as_f64()?));
    }
    let (field, comparison, value) = condition.as_field_test()?;
    let (slot, number) = (field.slot as usize, value.as_f64()?);
    match comparison {
        Comparison::Less | Comparison::LessOrEqual => Some((slot, f64::NEG_INFINITY, number)),
        Comparison::Greater | Comparison::GreaterOrEqual => Some((slot, number, f64::INFINITY)),
        Comparison::Equal | Comparison::NotEqual => None,
    }
}

fn kind_bit(value: &Value) -> u8 {
    1 << value.kind() as u8
}

#[inline]
fn hash<'a>(hasher: &RandomState, values: impl IntoIterator<Item = &'a Value>) -> u64 {
    let mut state = hasher.build_hasher();
    values.into_iter().for_each(|value| value.hash(&mut state));
    state.finish()
}

fn measure_reach(intervals: &mut [Interval]) -> f32 {
    let (below, rest) = intervals.split_at_mut(intervals.len() / 2);
    let Some((root, above)) = rest.split_first_mut() else { return f32::NEG_INFINITY };
    root.reach = root.high.max(measure_reach(below)).max(measure_reach(above));
    root.reach
}

fn stab(intervals: &[Interval], number: f32, candidate: &mut impl FnMut(u32, bool)) {
    if intervals.len() <= 64 {
        return intervals.iter().for_each(|one| one.offer(number, candidate));
    }
    let middle = intervals.len() / 2;
    let root = &intervals[middle];
    if root.reach >= number {
        stab(&intervals[..middle], number, candidate);
        root.offer(number, candidate);
        if root.low <= number {
            stab(&intervals[middle + 1..], number, candidate);
        }
    }
}
