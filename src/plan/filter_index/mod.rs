//! Finds the filters that an event passes without trying them all: filters are hashed by their
//! constant equalities, and those alike in that are searched by one numeric range. Filters that
//! differ mostly in their tests of text are found by their literals instead.

mod finder;
mod formula;
mod needle;
mod text;

use std::hash::{BuildHasher, Hash, Hasher};

use ahash::{AHashMap, RandomState};
use hashbrown::HashTable;
use smallvec::SmallVec;

use crate::event::{Event, Value};
use crate::language::Comparison;

use super::expr::Expr;
use formula::{Vocabulary, tests_text};
use text::{Cover, TextIndex};

/// Up to this many filters are tried one by one, which is quicker than hashing.
const FEW: usize = 6;

#[derive(Debug, Default)]
pub struct FilterIndex {
    unindexed: Vec<(u32, Option<Word>)>,
    shapes: Vec<Shape>,
    hasher: RandomState,
    text: Option<Box<TextIndex>>,
    /// Whether a filter can't be judged before the whole event is read.
    pub needs_whole_event: bool,
}

/// A filter's first condition, if it is the commonest kind, such as `type = 'login'`.
#[derive(Debug)]
struct Word {
    slot: usize,
    text: Value,
    is_whole_filter: bool,
}

impl Word {
    fn of(conditions: &[Expr]) -> Option<Self> {
        let (slot, text) = equality(conditions.first()?).filter(|it| it.1.as_str().is_some())?;
        Some(Self { slot, text, is_whole_filter: conditions.len() == 1 })
    }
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
    /// Filters are numbered as they come. `whole` is the slot of the whole event.
    pub fn new<'a>(
        filters: impl Iterator<Item = &'a [Expr]>,
        whole: Option<usize>,
        enabled: bool,
    ) -> Self {
        let mut filters: Vec<_> = (0..).zip(filters).collect();
        let text = enabled.then(|| take_text_filters(&mut filters, whole)).flatten();
        let is_whole = |it: &Expr| matches!(it, Expr::Field(it) if Some(it.slot as usize) == whole);
        let needs_whole_event = text.as_ref().is_some_and(|text| text.needs_whole_event())
            || filters.iter().flat_map(|it| it.1).any(|condition| condition.any(&is_whole));
        let mut index = Self { text, needs_whole_event, ..Self::default() };
        if !enabled || filters.len() <= FEW {
            index.unindexed = filters
                .iter()
                .map(|(filter, conditions)| (*filter, Word::of(conditions).filter(|_| enabled)))
                .collect();
            return index;
        }
        let mut shapes = AHashMap::new();
        for (filter, conditions) in filters {
            let equalities = equalities(conditions);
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

    #[inline]
    pub fn may_pass_by_text(&self, event: &Event) -> bool {
        self.text.as_ref().is_some_and(|text| !text.candidates(event).is_empty())
    }

    /// Whether the decoder left out the whole event, which it does only if it
    /// [can't pass](Self::may_pass_by_text). The texts then needn't be searched again.
    #[inline]
    pub fn has_ruled_out(&self, decoded: &Event) -> bool {
        let whole = self.text.as_ref().and_then(|text| decoded.values.get(text.whole?));
        whole.is_some_and(Value::is_null)
    }

    /// Calls `candidate` once with each filter that the event may pass, and whether it surely does.
    /// Without `by_text`, those in the index of text are left out.
    #[inline]
    pub fn candidates(&self, event: &Event, by_text: bool, mut candidate: impl FnMut(u32, bool)) {
        if let Some(text) = self.text.as_ref().filter(|_| by_text) {
            text.candidates(event).into_iter().for_each(|(filter, sure)| candidate(filter, sure));
        }
        for (filter, word) in &self.unindexed {
            match word.as_ref().map(|word| (word, event.value(word.slot))) {
                Some((word, found @ Value::Str(_))) if *found != word.text => {}
                Some((word, Value::Str(_))) => candidate(*filter, word.is_whole_filter),
                _ => candidate(*filter, false),
            }
        }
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

/// Takes out the filters that their literals tell apart better than their equalities and range do.
fn take_text_filters(
    filters: &mut Vec<(u32, &[Expr])>,
    whole: Option<usize>,
) -> Option<Box<TextIndex>> {
    let (mut words, mut alike) = (Vocabulary { whole, ..Vocabulary::default() }, AHashMap::new());
    let mut restated = Vec::new();
    for &(filter, conditions) in filters.iter().filter(|it| it.1.iter().any(tests_text)) {
        *alike.entry(equalities(conditions)).or_insert(0) += 1;
        restated.push((filter, conditions, words.restate(conditions)));
    }
    let mut taken = Vec::new();
    for (filter, conditions, formula) in restated {
        let (cover, equalities) = (Cover::of(&formula, &words), equalities(conditions));
        let has_range = conditions.iter().any(|condition| bounds(condition).is_some());
        let (alike, cost) = (alike[&equalities], cover.as_ref().map_or(u64::MAX, |it| it.cost));
        let is_better = match has_range {
            false if equalities.is_empty() => true,
            _ => alike > FEW as u64 && cost < if has_range { FEW as u64 } else { alike },
        };
        taken.extend(is_better.then_some((filter, formula, cover)));
    }
    if taken.is_empty() || taken.len().max(words.literals.items.len()) <= FEW {
        return None;
    }
    filters.retain(|(filter, _)| taken.binary_search_by_key(filter, |it| it.0).is_err());
    Some(Box::new(TextIndex::new(&words, taken)))
}

/// By slot.
fn equalities(conditions: &[Expr]) -> Vec<(usize, Value)> {
    let mut equalities: Vec<_> = conditions.iter().filter_map(equality).collect();
    equalities.sort_by_key(|(slot, _)| *slot);
    equalities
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
