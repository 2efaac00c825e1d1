//! Finds an event's *takers*: the stores and branches whose filters it passes.

use crate::event::Event;
use crate::plan::{Expr, Filter, StreamPlan, Taker};

use super::context::{Alone, Context};

/// What [`filter`] lists, without a copy where one filter's takers are all.
#[inline(always)]
pub fn takers<'a>(
    stream: &'a StreamPlan,
    event: &Event,
    is_shuffled: bool,
    room: &'a mut Vec<Taker>,
    context: Context,
    tried: impl FnMut(u32),
) -> &'a [Taker] {
    match stream.index.at_a_glance(event) {
        Some(Some(only)) => &stream.filters[only as usize].takers,
        Some(None) => &[],
        None => {
            let by_text = is_shuffled || !stream.index.has_ruled_out(event);
            filter(stream, event, by_text, room, context, tried);
            room
        }
    }
}

/// Lists the stores and branches whose filters the event passes, sorted by group. `tried` is called
/// after each filter, with its number. Without `by_text`, none in the index of text is tried.
#[inline(never)]
pub fn filter(
    stream: &StreamPlan,
    event: &Event,
    by_text: bool,
    takers: &mut Vec<Taker>,
    context: Context,
    mut tried: impl FnMut(u32),
) {
    takers.clear();
    stream.index.candidates(event, by_text, |number, sure| {
        try_filter(&stream.filters[number as usize], sure, event, takers, context);
        tried(number);
    });
    if takers.len() > 1 {
        takers.sort_unstable();
    }
}

/// Adds the filter's takers if the event passes, as it does if that is `sure`.
#[inline(always)]
pub fn try_filter(
    filter: &Filter,
    sure: bool,
    event: &Event,
    takers: &mut Vec<Taker>,
    context: Context,
) {
    let holds = |condition: &Expr| condition.holds(&Alone { context, event });
    if sure || context.plan.conditions(filter).iter().all(holds) {
        match filter.takers[..] {
            [only] => takers.push(only),
            ref all => takers.extend_from_slice(all),
        }
    }
}

#[inline]
pub fn same_group(a: &Taker, b: &Taker) -> bool {
    matches!((a, b), (Taker::Store { group: a, .. }, Taker::Store { group: b, .. }) if a == b)
}
