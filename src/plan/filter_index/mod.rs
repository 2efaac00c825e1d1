//! Finds the filters that an event passes without trying them all: filters are hashed by their
//! constant equalities, and those alike in that are searched by one numeric range. Filters that
//! differ mostly in their tests of text are found by their literals instead.

mod finder;
mod formula;
mod needle;
mod shape;
mod text;
mod words;

use ahash::{AHashMap, RandomState};
use smallvec::SmallVec;

use crate::event::{Event, Value};

use super::expr::Expr;
use formula::{Vocabulary, tests_text};
use shape::{Shape, bounds, equalities, equality};
use text::{Cover, TextIndex};
use words::Words;

/// Up to this many filters are tried one by one, which is quicker than hashing.
const FEW: usize = 6;

/// The index of this many filters stays in the cache.
const CACHED: usize = if cfg!(test) { 8 } else { 1_000 };

#[derive(Debug, Default)]
pub struct FilterIndex {
    unindexed: Vec<u32>,
    words: Words,
    /// Whether every filter is one of the words, and asks nothing else.
    has_only_words: bool,
    shapes: Vec<Shape>,
    /// How many filters the shapes have.
    hashed: usize,
    hasher: RandomState,
    text: Option<Box<TextIndex>>,
    /// Whether a filter can't be judged before the whole event is read.
    pub needs_whole_event: bool,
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
            for (filter, conditions) in filters {
                let first = conditions.first().filter(|_| enabled).and_then(equality);
                if !first.is_some_and(|first| index.words.add(filter, first, conditions.len() == 1))
                {
                    index.unindexed.push(filter);
                }
            }
            index.has_only_words =
                index.text.is_none() && index.unindexed.is_empty() && index.words.tell_all();
            return index;
        }
        (index.shapes, index.hashed) = (Shape::all(&filters, &index.hasher), filters.len());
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

    /// The only filter that the event passes, or none, where one look at one word tells that.
    #[inline(always)]
    pub fn at_a_glance(&self, event: &Event) -> Option<Option<u32>> {
        self.has_only_words.then(|| self.words.decide(event))?
    }

    /// Whether it is large enough for [`FilterIndex::candidates_of_all`] to pay.
    pub fn outgrows_cache(&self) -> bool {
        self.hashed > CACHED
    }

    /// Calls `candidate` once with each filter that the event may pass, and whether it surely does.
    /// Without `by_text`, those in the index of text are left out.
    #[inline]
    pub fn candidates(&self, event: &Event, by_text: bool, mut candidate: impl FnMut(u32, bool)) {
        self.unhashed_candidates(event, by_text, &mut candidate);
        for shape in &self.shapes {
            let bucket = shape.find(shape.hash(&self.hasher, event), event);
            shape.candidates(bucket, event, &mut candidate);
        }
    }

    /// The same for each of some decoded events, after its place among them. The index of many filters
    /// is larger than the cache, so each step is taken for all events before the next.
    #[inline]
    pub fn candidates_of_all(&self, events: &[Event], mut candidate: impl FnMut(usize, u32, bool)) {
        let pairs =
            || events.iter().flat_map(|it| self.shapes.iter().map(move |shape| (it, shape)));
        let mut hashes = SmallVec::<[u64; 64]>::new();
        for (event, shape) in pairs() {
            hashes.push(shape.hash(&self.hasher, event));
            shape.prefetch(hashes[hashes.len() - 1]);
        }
        let buckets = pairs().zip(hashes).map(|((event, shape), hash)| shape.find(hash, event));
        let buckets = buckets.inspect(|bucket| bucket.iter().for_each(|it| it.prefetch()));
        let mut buckets = SmallVec::<[_; 64]>::from_iter(buckets).into_iter();
        for (at, event) in events.iter().enumerate() {
            let mut candidate = |filter, sure| candidate(at, filter, sure);
            self.unhashed_candidates(event, !self.has_ruled_out(event), &mut candidate);
            for (shape, bucket) in self.shapes.iter().zip(&mut buckets) {
                shape.candidates(bucket, event, &mut candidate);
            }
        }
    }

    #[inline(always)]
    fn unhashed_candidates(
        &self,
        event: &Event,
        by_text: bool,
        candidate: &mut impl FnMut(u32, bool),
    ) {
        if let Some(text) = self.text.as_ref().filter(|_| by_text) {
            text.candidates(event).into_iter().for_each(|(filter, sure)| candidate(filter, sure));
        }
        self.unindexed.iter().for_each(|filter| candidate(*filter, false));
        self.words.candidates(event, candidate);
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
