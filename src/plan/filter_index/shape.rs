//! Filters with equalities on the same slots: hashed by those, and then searched by one numeric range.

use std::hash::{BuildHasher, Hash, Hasher};

use ahash::{AHashMap, RandomState};
use hashbrown::HashTable;
use smallvec::SmallVec;

use crate::event::{Event, Value, short_text};
use crate::language::Comparison;
use crate::plan::expr::Expr;
use crate::plan::prefetch::prefetch;

#[derive(Debug)]
pub struct Shape {
    slots: Vec<usize>,
    /// For each slot, the kinds of its constants as bits.
    kinds: Vec<u8>,
    /// Any one of the filters: it is tried on a value of another kind, so that this is reported.
    witness: u32,
    buckets: HashTable<Bucket>,
}

/// The filters whose equalities have the same constants.
#[derive(Debug, Default)]
pub struct Bucket {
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
    /// Whether the bounds pass, and are not rounded.
    is_closed: bool,
}

/// A value as intervals are searched for it.
#[derive(Clone, Copy)]
struct Point {
    number: f32,
    is_rounded: bool,
}

impl Shape {
    pub fn all(filters: &[(u32, &[Expr])], hasher: &RandomState) -> Vec<Self> {
        let (mut shapes, mut numbers) = (Vec::new(), AHashMap::new());
        for &(filter, conditions) in filters {
            let equalities = equalities(conditions);
            let exact = equalities.len() == conditions.len();
            let (slots, values): (Vec<usize>, SmallVec<[Value; 2]>) =
                equalities.into_iter().unzip();
            let number = *numbers.entry(slots).or_insert_with_key(|slots| {
                let (slots, kinds) = (slots.clone(), vec![0; slots.len()]);
                shapes.push(Self { slots, kinds, witness: filter, buckets: HashTable::new() });
                shapes.len() - 1
            });
            let Self { kinds, buckets, .. } = &mut shapes[number];
            kinds.iter_mut().zip(&values).for_each(|(kinds, value)| *kinds |= kind_bit(value));
            let entry = buckets.entry(
                hash(hasher, &values),
                |bucket| bucket.values == values,
                |bucket| hash(hasher, &bucket.values),
            );
            let bucket = entry.or_insert(Bucket { values, ..Bucket::default() }).into_mut();
            bucket.add(filter, conditions, exact);
        }
        for bucket in shapes.iter_mut().flat_map(|shape| shape.buckets.iter_mut()) {
            for (_, intervals) in &mut bucket.ranged {
                intervals.sort_by(|a, b| a.low.total_cmp(&b.low));
                measure_reach(intervals);
            }
        }
        shapes
    }

    #[inline(always)]
    fn values<'a>(&'a self, event: &'a Event) -> impl Iterator<Item = &'a Value> {
        self.slots.iter().map(|&slot| event.value(slot))
    }

    #[inline]
    pub fn hash(&self, hasher: &RandomState, event: &Event) -> u64 {
        hash(hasher, self.values(event))
    }

    /// Starts to load the bucket that [`Shape::find`] will look at first.
    #[inline]
    pub fn prefetch(&self, hash: u64) {
        self.buckets.iter_hash(hash).take(1).for_each(prefetch);
    }

    #[inline]
    pub fn find(&self, hash: u64, event: &Event) -> Option<&Bucket> {
        self.buckets.find(hash, |it| it.values.iter().zip(self.values(event)).all(|(a, b)| a == b))
    }

    /// `bucket` is what [`Shape::find`] gave.
    #[inline]
    pub fn candidates(
        &self,
        bucket: Option<&Bucket>,
        event: &Event,
        candidate: &mut impl FnMut(u32, bool),
    ) {
        let Some(bucket) = bucket else {
            let unlike =
                |(value, kinds): (&Value, &u8)| !value.is_null() && kind_bit(value) & kinds == 0;
            if self.values(event).zip(&self.kinds).any(unlike) {
                candidate(self.witness, false);
            }
            return;
        };
        bucket.unranged.iter().for_each(|&(filter, exact)| candidate(filter, exact));
        for (slot, intervals) in &bucket.ranged {
            let value = event.value(*slot);
            match Point::of(value) {
                Some(point) => stab(intervals, point, candidate),
                None if value.is_null() => {}
                None => candidate(intervals[0].filter, false),
            }
        }
    }
}

impl Bucket {
    #[inline]
    pub fn prefetch(&self) {
        self.ranged.iter().for_each(|(_, intervals)| prefetch(&intervals[..]));
    }

    fn add(&mut self, filter: u32, conditions: &[Expr], exact: bool) {
        let Some(Bounds { slot, .. }) = conditions.iter().find_map(bounds) else {
            return self.unranged.push((filter, exact));
        };
        let (mut low, mut high, mut is_closed) = (f32::NEG_INFINITY, f32::INFINITY, true);
        for own in conditions.iter().filter_map(bounds).filter(|it| it.slot == slot) {
            // Rounding keeps order, so a value within the bounds stays within them.
            (low, high) = (low.max(own.low), high.min(own.high));
            is_closed &= own.is_closed;
        }
        let exact = conditions.iter().all(|condition| {
            equality(condition).is_some() || bounds(condition).is_some_and(|it| it.slot == slot)
        });
        let interval = Interval { low, high, reach: high, filter, exact, is_closed };
        match self.ranged.iter_mut().find(|(known, _)| *known == slot) {
            Some((_, intervals)) => intervals.push(interval),
            None => self.ranged.push((slot, vec![interval])),
        }
    }
}

impl Point {
    #[inline]
    fn of(value: &Value) -> Option<Self> {
        let is_rounded = match *value {
            Value::Int(number) => number.unsigned_abs() > 1 << f32::MANTISSA_DIGITS,
            Value::Float(number) => f64::from(number as f32) != number,
            _ => true,
        };
        Some(Self { number: value.as_f64()? as f32, is_rounded })
    }
}

impl Interval {
    /// A number that rounds to a bound may lie on either side of it.
    #[inline(always)]
    fn offer(&self, Point { number, is_rounded }: Point, candidate: &mut impl FnMut(u32, bool)) {
        if (self.low <= number) & (number <= self.high) {
            let is_inside =
                self.is_closed && !is_rounded || self.low < number && number < self.high;
            candidate(self.filter, self.exact && is_inside);
        }
    }
}

/// By slot.
pub fn equalities(conditions: &[Expr]) -> Vec<(usize, Value)> {
    let mut equalities: Vec<_> = conditions.iter().filter_map(equality).collect();
    equalities.sort_by_key(|(slot, _)| *slot);
    equalities
}

pub fn equality(condition: &Expr) -> Option<(usize, Value)> {
    match condition.as_field_test()? {
        (field, Comparison::Equal, value) if !value.is_null() => {
            Some((field.slot as usize, value.clone()))
        }
        _ => None,
    }
}

/// The least and the greatest number in a slot that can pass a condition.
pub struct Bounds {
    slot: usize,
    low: f32,
    high: f32,
    is_closed: bool,
}

pub fn bounds(condition: &Expr) -> Option<Bounds> {
    if let Expr::Between(operands) = condition
        && let [Expr::Field(field), Expr::Constant(low), Expr::Constant(high)] = &**operands
    {
        let (slot, low, high) = (field.slot as usize, Point::of(low)?, Point::of(high)?);
        let is_closed = !low.is_rounded && !high.is_rounded;
        return Some(Bounds { slot, low: low.number, high: high.number, is_closed });
    }
    let (field, comparison, value) = condition.as_field_test()?;
    let Point { number, is_rounded } = Point::of(value)?;
    let (low, high) = match comparison {
        Comparison::Less | Comparison::LessOrEqual => (f32::NEG_INFINITY, number),
        Comparison::Greater | Comparison::GreaterOrEqual => (number, f32::INFINITY),
        Comparison::Equal | Comparison::NotEqual => return None,
    };
    let is_closed = !is_rounded && comparison.holds(std::cmp::Ordering::Equal);
    Some(Bounds { slot: field.slot as usize, low, high, is_closed })
}

fn kind_bit(value: &Value) -> u8 {
    1 << value.kind() as u8
}

#[inline]
fn hash<'a>(hasher: &RandomState, values: impl IntoIterator<Item = &'a Value>) -> u64 {
    let mut state = hasher.build_hasher();
    for value in values {
        match value.as_str().and_then(|text| short_text(text.as_bytes())) {
            Some(word) => state.write_u64(word),
            None => value.hash(&mut state),
        }
    }
    state.finish()
}

fn measure_reach(intervals: &mut [Interval]) -> f32 {
    let (below, rest) = intervals.split_at_mut(intervals.len() / 2);
    let Some((root, above)) = rest.split_first_mut() else { return f32::NEG_INFINITY };
    root.reach = root.high.max(measure_reach(below)).max(measure_reach(above));
    root.reach
}

fn stab(intervals: &[Interval], point: Point, candidate: &mut impl FnMut(u32, bool)) {
    if intervals.len() <= 64 {
        let begun = intervals.iter().take_while(|one| one.low <= point.number);
        return begun.for_each(|one| one.offer(point, candidate));
    }
    let middle = intervals.len() / 2;
    let root = &intervals[middle];
    if root.reach >= point.number {
        stab(&intervals[..middle], point, candidate);
        root.offer(point, candidate);
        if root.low <= point.number {
            stab(&intervals[middle + 1..], point, candidate);
        }
    }
}
