//! Finds the filters on text that an event passes, in one pass over each of its fields.
//!
//! Each filter has a *cover*: terms of which one must be true for it to pass. The literals that are
//! found make their terms true, and only the filters that those cover have their formulas evaluated.

use std::borrow::Cow;
use std::cell::Cell;

use smallvec::{SmallVec, smallvec};

use super::finder::Finder;
use super::formula::{Formula, Reach, Subject, Vocabulary};
use crate::event::{Event, Micros, Value};
use crate::plan::expr::{Expr, Place};
use crate::plan::scalar::{Flaw, as_text, for_each_leaf};
use crate::plan::scope::Scope;

#[derive(Debug)]
pub struct TextIndex {
    /// The slot of the whole event.
    pub whole: Option<usize>,
    /// Each with its number among all the stream's filters.
    filters: Vec<(u32, Formula)>,
    /// The filters without a cover.
    uncovered: Vec<u32>,
    /// By subject.
    searches: Vec<Search>,
    /// The subjects of covers, with their slots. The others are searched only if a formula asks.
    leading: Vec<(u32, u32)>,
    /// By literal.
    terms: Vec<SmallVec<[u32; 4]>>,
    /// By term.
    covered: Vec<SmallVec<[u32; 4]>>,
}

#[derive(Debug)]
struct Search {
    subject: Subject,
    finder: Option<Finder>,
    /// By the finder's own numbers.
    literals: Vec<u32>,
    /// The filters whose covers have this subject.
    filters: Vec<u32>,
}

pub struct Cover {
    /// Each term with its subject.
    terms: Vec<(u32, u32)>,
    /// A guess at the work that it causes, in filters tried for an event.
    pub cost: u64,
}

impl Cover {
    /// The cheapest one.
    pub fn of(formula: &Formula, words: &Vocabulary) -> Option<Self> {
        match formula {
            Formula::Term { term, subject } => {
                let literals = words.terms.items[*term as usize].iter();
                let cost = literals.map(|&literal| cost(literal as usize, words)).sum();
                Some(Self { terms: vec![(*term, *subject)], cost })
            }
            Formula::All(parts) => {
                parts.iter().filter_map(|part| Self::of(part, words)).min_by_key(|it| it.cost)
            }
            Formula::Any(parts) => {
                parts.iter().try_fold(Self { terms: Vec::new(), cost: 0 }, |mut all, part| {
                    let Self { terms, cost } = Self::of(part, words)?;
                    all.terms.extend(terms);
                    Some(Self { cost: all.cost + cost, ..all })
                })
            }
            Formula::Not(_) | Formula::Rest(..) | Formula::Unknown => None,
        }
    }
}

/// A literal is taken to be common in events if it is short, or if many tests have it.
fn cost(literal: usize, words: &Vocabulary) -> u64 {
    const OF_WHOLE_EVENT: u64 = 10_000;
    let (subject, bytes) = &words.literals.items[literal];
    let is_whole = Some(words.subjects.items[*subject as usize].slot) == words.whole;
    let shortness = [1024, 1024, 64, 8, 2].get(bytes.len()).unwrap_or(&1);
    u64::from(words.uses[literal]) * shortness * if is_whole { OF_WHOLE_EVENT } else { 1 }
}

impl TextIndex {
    pub fn new(words: &Vocabulary, filters: Vec<(u32, Formula, Option<Cover>)>) -> Self {
        let mut literals = vec![Vec::new(); words.subjects.items.len()];
        for (literal, (subject, _)) in (0..).zip(&words.literals.items) {
            literals[*subject as usize].push(literal);
        }
        let search = |(subject, literals): (&Subject, Vec<u32>)| {
            let texts = literals.iter().map(|&it| &words.literals.items[it as usize].1[..]);
            let finder = Finder::new(&texts.collect::<Vec<_>>());
            Search { subject: *subject, finder, literals, filters: Vec::new() }
        };
        let mut index = Self {
            whole: words.whole,
            filters: Vec::with_capacity(filters.len()),
            uncovered: Vec::new(),
            searches: words.subjects.items.iter().zip(literals).map(search).collect(),
            leading: Vec::new(),
            terms: vec![SmallVec::new(); words.literals.items.len()],
            covered: vec![SmallVec::new(); words.terms.items.len()],
        };
        for (term, literals) in (0..).zip(&words.terms.items) {
            literals.iter().for_each(|&literal| index.terms[literal as usize].push(term));
        }
        for (own, (number, formula, cover)) in (0..).zip(filters) {
            index.filters.push((number, formula));
            index.uncovered.extend(cover.is_none().then_some(own));
            for (term, subject) in cover.into_iter().flat_map(|cover| cover.terms) {
                index.covered[term as usize].push(own);
                index.searches[subject as usize].filters.push(own);
            }
        }
        let leading = (0..).zip(&index.searches).filter(|(_, search)| !search.filters.is_empty());
        index.leading = leading.map(|(number, it)| (number, it.subject.slot as u32)).collect();
        index
    }

    /// Whether the fields alone never rule out all filters.
    pub fn needs_whole_event(&self) -> bool {
        self.leading.iter().any(|(_, slot)| Some(*slot as usize) == self.whole)
    }

    /// Each filter that the event may pass, and whether it surely does. The whole event may still
    /// be missing.
    #[inline(never)]
    pub fn candidates(&self, event: &Event) -> Vec<(u32, bool)> {
        let mut pass = Pass {
            index: self,
            event,
            searched: Bits::new(self.searches.len()),
            unsearchable: Bits::new(self.searches.len()),
            literals: Bits::new(self.terms.len()),
            terms: Bits::new(self.covered.len()),
            tried: Bits::new(self.filters.len()),
            waiting: SmallVec::from_slice(&self.uncovered),
        };
        for &(subject, slot) in &self.leading {
            if !event.value(slot as usize).is_null() || Some(slot as usize) == self.whole {
                pass.search(subject as usize);
            }
        }
        let mut candidates = Vec::new();
        while let Some(filter) = pass.waiting.pop() {
            let (number, formula) = &self.filters[filter as usize];
            if pass.tried.insert(filter as usize) {
                match pass.truth(formula) {
                    Some(false) => {}
                    truth => candidates.push((*number, truth.is_some())),
                }
            }
        }
        candidates
    }
}

/// What is known of one event.
struct Pass<'a> {
    index: &'a TextIndex,
    event: &'a Event,
    searched: Bits,
    /// The subjects that are no text. Their filters are tried, so that this is reported.
    unsearchable: Bits,
    literals: Bits,
    terms: Bits,
    tried: Bits,
    waiting: SmallVec<[u32; 128]>,
}

impl Pass<'_> {
    fn search(&mut self, number: usize) {
        let (index, event) = (self.index, self.event);
        let search = &index.searches[number];
        let Subject { slot, reach, is_cast } = search.subject;
        self.searched.insert(number);
        let value = event.value(slot);
        let mut is_searchable = !value.is_null() || Some(slot) != index.whole;
        let mut found = |own: usize| self.found(search.literals[own] as usize);
        let mut look = |value: &Value| match (value, &search.finder) {
            (Value::Null, _) => {}
            (Value::Str(text), Some(finder)) => finder.find(text, &mut found),
            (other, Some(finder)) if is_cast => {
                finder.find(&as_text(other).unwrap_or_default(), &mut found)
            }
            _ => is_searchable = false,
        };
        match (reach, value) {
            (Reach::Leaves, _) => for_each_leaf(value, &mut look),
            (Reach::Items, Value::List(items)) => items.iter().for_each(look),
            _ => look(value),
        }
        if !is_searchable {
            self.unsearchable.insert(number);
            self.waiting.extend_from_slice(&search.filters);
        }
    }

    #[inline(never)]
    fn found(&mut self, literal: usize) {
        if !self.literals.insert(literal) {
            return;
        }
        for &term in &self.index.terms[literal] {
            if self.terms.insert(term as usize) {
                self.waiting.extend(self.index.covered[term as usize].iter().copied());
            }
        }
    }

    /// None if only the filter's own conditions can tell.
    #[inline]
    fn truth(&mut self, formula: &Formula) -> Option<bool> {
        let Formula::Term { term, subject } = *formula else { return self.compound_truth(formula) };
        if !self.searched.has(subject as usize) {
            self.search(subject as usize);
        }
        (!self.unsearchable.has(subject as usize)).then(|| self.terms.has(term as usize))
    }

    fn compound_truth(&mut self, formula: &Formula) -> Option<bool> {
        let (parts, decisive) = match formula {
            Formula::All(parts) => (parts, false),
            Formula::Any(parts) => (parts, true),
            Formula::Not(inner) => return self.truth(inner).map(|truth| !truth),
            Formula::Rest(_, true) if self.lacks_whole() => return None,
            Formula::Rest(condition, _) => {
                let scope = Wary { event: self.event, has_heard: Cell::new(false) };
                return Some(condition.holds(&scope)).filter(|_| !scope.has_heard.get());
            }
            Formula::Term { .. } | Formula::Unknown => return None,
        };
        let mut result = Some(!decisive);
        for part in parts {
            match self.truth(part) {
                Some(truth) if truth == decisive => return Some(decisive),
                Some(_) => {}
                None => result = None,
            }
        }
        result
    }

    fn lacks_whole(&self) -> bool {
        self.index.whole.is_some_and(|slot| self.event.value(slot).is_null())
    }
}

/// Notes whether there was a mismatch, which only the filter's own conditions can report.
struct Wary<'a> {
    event: &'a Event,
    has_heard: Cell<bool>,
}

impl Scope for Wary<'_> {
    fn field(&self, place: Place, slot: usize) -> Option<Cow<'_, Value>> {
        self.event.field(place, slot)
    }

    fn position(&self, place: Place) -> Option<(Micros, i32, i64)> {
        self.event.position(place)
    }

    fn look_up(&self, _: &Expr, _: &str, _: &Value) -> Value {
        Value::Null
    }

    fn state(&self, _: &Expr) -> Value {
        Value::Null
    }

    fn unlike(&self, _: &Expr, _: &Value, _: &Value) {
        self.has_heard.set(true);
    }

    fn flawed(&self, _: &Expr, _: Flaw, _: &Value) {
        self.has_heard.set(true);
    }

    fn excuse(&self, _: &Expr) {}
}

struct Bits(SmallVec<[u64; 8]>);

impl Bits {
    fn new(count: usize) -> Self {
        Self(smallvec![0; count.div_ceil(64)])
    }

    #[inline]
    fn has(&self, bit: usize) -> bool {
        self.0[bit / 64] >> (bit % 64) & 1 == 1
    }

    /// False if it was set already.
    #[inline]
    fn insert(&mut self, bit: usize) -> bool {
        let (word, mask) = (&mut self.0[bit / 64], 1 << (bit % 64));
        std::mem::replace(word, *word | mask) & mask == 0
    }
}
