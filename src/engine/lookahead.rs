//! Starts to load what a group's next events will touch, once its state has outgrown the cache.
//!
//! Each pass goes one pointer further than the last, so that the misses of all events overlap. It
//! goes by the state as it stands, and a wrong guess only costs time.

use smallvec::SmallVec;

use crate::plan::{Branch, Group, Record, Wake, prefetch};

use super::context::Work;
use super::processor::Processor;
use super::state::{Address, Buffer, KeyId, Waiting};

/// How many events are looked at together.
pub const AHEAD: usize = if cfg!(test) { 2 } else { 64 };

/// The plans of this many patterns stay in the cache.
const CACHED_MEMBERS: usize = if cfg!(test) { 1 } else { 128 };

/// Past this many searches, the first would have left the cache again.
const MOST_SEARCHES: usize = 64;

#[inline(never)]
pub fn look_ahead(events: &[Waiting], group: &Group, processor: &Processor, work: &Work) {
    let stores = processor.state().stores();
    let events = &events[..events.len().min(AHEAD)];
    let mut hits = SmallVec::<[Address; 2 * AHEAD]>::new();
    for event in events {
        for &(store, key) in event.hits.iter().take(4) {
            stores.prefetch_entry(address(store, key));
            hits.push(address(store, key));
        }
    }
    let mut buffers = SmallVec::<[&Buffer; 4 * AHEAD]>::new();
    for &hit in &hits {
        stores.near(hit, |buffer| {
            prefetch(&buffer.rows);
            buffers.push(buffer);
        });
    }
    buffers.iter().for_each(|buffer| buffer.prefetch_end());
    if group.members.len() > CACHED_MEMBERS {
        look_ahead_to_searches(&hits, group, processor, work);
    }
}

fn address(store: u32, key: KeyId) -> Address {
    Address { store, key, index: key }
}

/// Loads the plans, the counts and the rows of the patterns that these hits will wake.
fn look_ahead_to_searches(hits: &[Address], group: &Group, processor: &Processor, work: &Work) {
    let (stores, plan) = (processor.state().stores(), work.context.plan);
    let mut armed = SmallVec::<[_; 2 * MOST_SEARCHES]>::new();
    for &Address { store, key, .. } in hits {
        stores.each_armed(store, |number| {
            if armed.len() < armed.inline_size() {
                prefetch(&group.wakes[number]);
                armed.push((&group.wakes[number], key));
            }
        });
    }
    let guarded =
        || armed.iter().filter_map(|&(wake, key)| Some((wake, address(wake.guard?, key))));
    guarded().for_each(|(_, guard)| stores.prefetch_entry(guard));
    let is_open = |(wake, guard): &(&Wake, Address)| {
        let previous = || stores.get(address(wake.store, guard.key)).and_then(Buffer::newest);
        stores.is_occupied(guard.store)
            && !(wake.fenced && previous() > Some(stores.newest(guard.store)))
    };
    let open =
        SmallVec::<[_; MOST_SEARCHES]>::from_iter(guarded().filter(is_open).take(MOST_SEARCHES));
    open.iter().for_each(|(wake, _)| processor.operators().prefetch(wake.member, plan));
    let searches = SmallVec::<[_; MOST_SEARCHES]>::from_iter(open.iter().map(|&(wake, guard)| {
        let id = processor.operators().pattern(wake.member, plan);
        (&group.members[wake.member as usize], id, guard)
    }));
    for &(member, id, guard) in &searches {
        prefetch(&*member.plan);
        prefetch(&*member.stores);
        work.tallies.prefetch_entry(id);
        plan.prefetch_chained(id);
        stores.get(guard).into_iter().for_each(|buffer| prefetch(&buffer.rows));
    }
    for &(member, id, guard) in &searches {
        prefetch(&member.plan.branches[..]);
        work.tallies.get(id).into_iter().for_each(prefetch);
        stores.get(guard).into_iter().for_each(Buffer::prefetch_newest);
    }
    for &(member, id, _) in &searches {
        member.plan.branches.iter().take(2).for_each(prefetch_parts);
        work.tallies.get(id).into_iter().for_each(|tally| prefetch(&tally.branches[..]));
    }
    for &(member, id, _) in &searches {
        for counts in work.tallies.get(id).iter().flat_map(|tally| tally.branches.iter().take(2)) {
            prefetch(&counts.variables[..]);
            prefetch(&counts.tests[..]);
        }
        for branch in member.plan.branches.iter().take(2) {
            let tests = branch.tests.iter().filter(|test| test.fields.is_none());
            tests.for_each(|test| prefetch(test.expr.operands()));
            branch.variables.iter().for_each(|variable| prefetch(&variable.fences[..]));
        }
    }
}

fn prefetch_parts(branch: &Branch) {
    prefetch(&branch.variables[..]);
    prefetch(&branch.tests[..]);
    if let Record::Named(items) | Record::Default(items) = &branch.record {
        prefetch(&items[..]);
    }
}
