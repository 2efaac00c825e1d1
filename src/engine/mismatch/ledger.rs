//! Counts the mismatches that evaluation meets.
//!
//! An expression doesn't know its pattern. So a mismatch is first *pending*, and whoever asked for
//! the evaluation then blames all that are pending on a [`Culprit`].

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use ahash::AHashMap;

use super::record::Mismatch;
use crate::event::{MismatchKind, StreamId, Text};
use crate::plan::{Expr, PatternId, Plan, Taker};

/// What was being evaluated. All but a pattern are shared by several.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Culprit {
    Pattern(PatternId),
    /// A stream's filter, by its number.
    Filter(StreamId, u32),
    /// A derived column, by its slot.
    Column(StreamId, u32),
    /// The key of a store or a branch.
    Key(Taker),
}

#[derive(Debug, Default)]
pub struct Ledger {
    has_pending: Cell<bool>,
    book: RefCell<Book>,
}

#[derive(Debug, Default)]
struct Book {
    sites: Vec<Site>,
    /// By an expression's address, the kind, and the operand.
    numbers: AHashMap<(usize, MismatchKind, usize), usize>,
    pending: Vec<usize>,
    /// By site, since they were last taken.
    counts: AHashMap<(usize, Culprit), u64>,
}

/// One kind of mismatch at one place in the plan.
#[derive(Debug)]
struct Site {
    address: usize,
    kind: MismatchKind,
    field: Text,
    message: Arc<str>,
    pending: u64,
    is_told: bool,
}

impl Site {
    fn mismatch(&self, pattern: PatternId, count: u64) -> Mismatch {
        let (field, message) = (self.field.clone(), self.message.clone());
        Mismatch { pattern, kind: self.kind, field, message, count, is_tentative: false }
    }
}

impl Ledger {
    #[inline]
    pub fn has_pending(&self) -> bool {
        self.has_pending.get()
    }

    /// `describe` gives the field and the message, and is asked once for each site.
    pub fn note(
        &self,
        expr: &Expr,
        (kind, operand): (MismatchKind, usize),
        describe: impl FnOnce() -> (Text, String),
    ) {
        let Book { sites, numbers, pending, .. } = &mut *self.book.borrow_mut();
        let address = std::ptr::from_ref(expr).addr();
        let number = *numbers.entry((address, kind, operand)).or_insert_with(|| {
            let (field, message) = describe();
            let message = message.into();
            sites.push(Site { address, kind, field, message, pending: 0, is_told: false });
            sites.len() - 1
        });
        if sites[number].pending == 0 {
            pending.push(number);
        }
        sites[number].pending += 1;
        self.has_pending.set(true);
    }

    /// Forgets the unfit values that are pending within `expr`. A wrong type or an overflow stays,
    /// since no pattern means to meet those.
    #[cold]
    pub fn excuse(&self, expr: &Expr) {
        let Book { sites, pending, .. } = &mut *self.book.borrow_mut();
        pending.retain(|number| {
            let site = &mut sites[*number];
            let is_within = |inner: &Expr| std::ptr::from_ref(inner).addr() == site.address;
            if site.kind == MismatchKind::UnfitValue && expr.any(&is_within) {
                site.pending = 0;
            }
            site.pending > 0
        });
        self.has_pending.set(!pending.is_empty());
    }

    /// Counts all that is pending against `culprit`, and adds to `news` what was never met before.
    /// Returns the culprit's first pattern, with how many were of unlike types.
    pub fn blame(
        &self,
        culprit: Culprit,
        plan: &Plan,
        news: &mut Vec<Mismatch>,
    ) -> Option<(PatternId, u64)> {
        let Book { sites, pending, counts, .. } = &mut *self.book.borrow_mut();
        self.has_pending.set(false);
        let (first, mut unlike) = (culprit.first(plan), 0);
        for number in pending.drain(..) {
            let site = &mut sites[number];
            let count = std::mem::take(&mut site.pending);
            *counts.entry((number, culprit)).or_default() += count;
            unlike += if site.kind == MismatchKind::UnlikeTypes { count } else { 0 };
            if !std::mem::replace(&mut site.is_told, true) {
                news.extend(first.map(|pattern| site.mismatch(pattern, count)));
            }
        }
        Some((first?, unlike)).filter(|_| unlike > 0)
    }

    /// The counts since the last call, for every pattern that has a share in them.
    pub fn take(&self, plan: &Plan) -> Vec<Mismatch> {
        let Book { sites, counts, .. } = &mut *self.book.borrow_mut();
        let mut taken = Vec::new();
        for ((site, culprit), count) in counts.drain() {
            let patterns = culprit.patterns(plan).into_iter();
            taken.extend(patterns.map(|pattern| sites[site].mismatch(pattern, count)));
        }
        taken
    }
}

impl Culprit {
    fn first(self, plan: &Plan) -> Option<PatternId> {
        match self {
            Self::Pattern(pattern) => Some(pattern),
            Self::Filter(stream, filter) => {
                Some(plan.streams[stream.index()].filters[filter as usize].pattern as PatternId)
            }
            Self::Column(stream, slot) => holders(plan, stream, slot).next(),
            Self::Key(taker) => users(plan, taker).next(),
        }
    }

    fn patterns(self, plan: &Plan) -> Vec<PatternId> {
        let mut patterns: Vec<_> = match self {
            Self::Pattern(pattern) => vec![pattern],
            Self::Filter(stream, filter) => {
                let takers = &plan.streams[stream.index()].filters[filter as usize].takers;
                takers.iter().flat_map(|taker| users(plan, *taker)).collect()
            }
            Self::Column(stream, slot) => holders(plan, stream, slot).collect(),
            Self::Key(taker) => users(plan, taker).collect(),
        };
        patterns.sort_unstable();
        patterns.dedup();
        patterns
    }
}

fn holders(plan: &Plan, stream: StreamId, slot: u32) -> impl Iterator<Item = PatternId> {
    (0..plan.patterns.len())
        .filter(move |it| plan.patterns[*it].needs.columns.contains(&(stream, slot)))
}

fn users(plan: &Plan, taker: Taker) -> impl Iterator<Item = PatternId> {
    let (own, group, users) = match taker {
        Taker::Branch { pattern, .. } => (Some(pattern as PatternId), 0, &[][..]),
        Taker::Store { group, store } => {
            (None, group as usize, &plan.groups[group as usize].stores[store as usize].users[..])
        }
    };
    own.into_iter().chain(users.iter().map(move |user| plan.members(group)[user.0 as usize]))
}
