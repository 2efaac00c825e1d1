//! Replaces a key's older rows by what its patterns need of them: panes, or the nearest blocker.
//!
//! Rows are stored like any others, and condensed a batch at a time. So a key with few events costs
//! no more than its rows, and a pane is always bytes that can be written as they are.

use std::ops::Range;

use crate::event::{Micros, Value, Writer};
use crate::language::Fold;
use crate::plan::{Condensing, Group, Panes, Totals};

use super::aggregate::{Total, distinct};
use super::context::Work;
use super::operators::Operators;
use super::search::{Bindings, View};
use super::state::{Address, Buffer, KeyedState, Pane};

/// The fewest rows that are worth the work.
const FOLDED_AT_ONCE: usize = if cfg!(test) { 2 } else { 16 };
const DROPPED_AT_ONCE: usize = if cfg!(test) { 1 } else { 3 };

/// Folding reads a key's panes again, so a batch has a row for each so many of their bytes.
const PANE_BYTES_A_ROW: u64 = if cfg!(test) { 1 << 10 } else { 512 };

/// Whether a buffer that has just taken a row at `now` has a batch to condense.
#[inline]
pub fn is_due(rule: &Condensing, buffer: &Buffer, now: Micros) -> bool {
    let batch = match rule.totals {
        Some(_) => FOLDED_AT_ONCE.max((buffer.pane_bytes() / PANE_BYTES_A_ROW) as usize),
        None => DROPPED_AT_ONCE,
    };
    let last = buffer.rows.get(batch.max(buffer.rows.len() / 4));
    last.is_some_and(|row| row.time < first_recent(rule, now))
}

#[inline]
fn first_recent(rule: &Condensing, now: Micros) -> Micros {
    rule.recent.map_or(Micros::MAX, |recent| now.saturating_sub(recent))
}

/// The newest row always stays, and with it the buffer.
#[inline(never)]
pub fn condense(
    (group, rule): (&Group, &Condensing),
    (operators, state): (&Operators, &mut KeyedState),
    address: Address,
    now: Micros,
    work: &mut Work,
) {
    state.trim(address, now.saturating_sub(state.stores().retention(address.store)));
    let Some(buffer) = state.stores().get(address) else { return };
    let mut old = 0..buffer.rows.len();
    buffer.keep(&mut old, |row| row.time < first_recent(rule, now));
    let Some(totals) = &rule.totals else {
        return state.drop_first(address, old.end.saturating_sub(1));
    };
    let old = old.end.min(buffer.rows.len().saturating_sub(1));

    // What a pattern can't see must not share a pane with what it can.
    let users = &group.stores[address.store as usize].users;
    let unseen = users.iter().flat_map(|&(member, _)| {
        let horizon = operators.horizon(state, (member, address.key));
        let closed = horizon.floor.filter(|_| matches!(totals.panes, Panes::Session { .. }));
        [horizon.start, closed.map_or(Micros::MIN, |floor| floor.time)]
    });
    let edges: Vec<Micros> = unseen.filter(|time| *time > Micros::MIN).collect();
    let end_of = |first: Micros| {
        let edges = edges.iter().filter(|edge| **edge >= first).map(|edge| edge.saturating_add(1));
        edges.fold(totals.panes.end(first), Micros::min)
    };

    let view = View::of_key(work.context, group.feed(address.store as usize).0, state, address.key);
    let (mut panes, mut start) = (Vec::new(), 0);
    let mut open = buffer.panes().last();
    let mut replaces_last = false;
    while start < old {
        let first = open.map_or(&buffer.rows[start], Pane::first).time;
        let (end, mut previous) = (end_of(first), open.map_or(first, |pane| pane.last.time));
        let rows = buffer.rows.range(start..old).take_while(|row| {
            row.time < end
                && row.time - std::mem::replace(&mut previous, row.time) <= totals.panes.gap()
        });
        let rows = start..start + rows.count();
        if let Some(next) = (!rows.is_empty()).then_some(rows.end) {
            replaces_last |= open.is_some();
            panes.push(fold(totals, &view, open, buffer, rows));
            start = next;
        }
        open = None;
    }
    work.blame(operators.pattern(users[0].0, work.context.plan));
    state.condense(address, old, |known| {
        known.truncate(known.len() - usize::from(replaces_last));
        known.reserve_exact(panes.len());
        known.append(&mut panes);
    });
}

/// The pane of some rows, and of the `open` one that they continue.
fn fold(
    totals: &Totals,
    view: &View,
    open: Option<&Pane>,
    buffer: &Buffer,
    rows: Range<usize>,
) -> Pane {
    let (mut all, mut bytes, mut entries) = (Vec::new(), Vec::new(), 1);
    for (place, (expr, aggregate)) in totals.each().enumerate() {
        let terms = buffer.rows.range(rows.clone());
        let terms = terms.map(|row| Bindings::of_row(view, row).term(expr, aggregate));
        bytes.clear();
        if aggregate.function == Fold::ListDistinct {
            let known = open.into_iter().flat_map(|pane| pane.values(place));
            let Value::List(values) = distinct(known.chain(terms)) else { continue };
            values.iter().for_each(|value| Writer(&mut bytes).value(value));
            entries += values.len();
        } else {
            let mut total = Total::mergeable(aggregate.function);
            open.into_iter().for_each(|pane| pane.join(&mut total, place, 0, 1));
            (1..).zip(terms).for_each(|(place, term)| total.change(&term, place, 1));
            total.write(&mut Writer(&mut bytes));
            entries += if let Total::Distinct(values) = &total { values.len() } else { 0 };
        }
        Writer(&mut all).bytes(&bytes);
    }
    let (first, last) =
        (open.map_or(&buffer.rows[rows.start], Pane::first), &buffer.rows[rows.end - 1]);
    Pane {
        earlier: (totals.reads_first && !first.is(last)).then(|| first.clone().into()),
        last: last.clone(),
        count: open.map_or(0, |pane| pane.count) + rows.len() as u64,
        entries: entries as u64,
        totals: all.into(),
    }
}
