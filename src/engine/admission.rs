//! Admits events that were routed before: from the shuffle, the changelog or a warm-up.

use crate::event::Event;
use crate::plan::Taker;

use super::Engine;
use super::context::Context;
use super::filtering::{filter, same_group, takers};
use super::segments::Life;

impl Engine {
    /// Takes an event from the shuffle into the groups that want it. Returns about the bytes that it
    /// adds to a checkpoint.
    pub fn admit(&mut self, event: &Event) -> usize {
        let context = Context { plan: &self.plan, tables: &self.tables, ledger: &self.unheard };
        let stream = &context.plan.streams[event.stream.index()];
        let (groups, is_ours) = (&mut self.groups, self.placement.local());
        let mut take = |takers: &[Taker]| match takers[0] {
            Taker::Store { group, .. } if !groups[group as usize].is_in_place() => {
                groups[group as usize].take_new(event, takers, &is_ours, context).bytes
            }
            _ => 0,
        };
        match takers(stream, event, true, &mut self.takers, context, |_| {}) {
            [only] => take(std::array::from_ref(only)),
            all => all.chunk_by(same_group).map(take).sum(),
        }
    }

    /// Takes an event that is new to one group, and that the others have had.
    pub(super) fn admit_to(&mut self, group: usize, event: &Event) {
        let context = Context { plan: &self.plan, tables: &self.tables, ledger: &self.unheard };
        takers_in(group, |_| true, event, &mut self.takers, context);
        self.groups[group].take_new(event, &self.takers, self.placement.local(), context);
    }

    /// Puts an event that a group had before back into its sequencer, for the `wanted` stores.
    /// Returns how long they need it.
    pub(super) fn readmit(
        &mut self,
        group: usize,
        event: &Event,
        wanted: impl Fn(u32) -> bool,
    ) -> Life {
        let context = Context { plan: &self.plan, tables: &self.tables, ledger: &self.unheard };
        takers_in(group, wanted, event, &mut self.takers, context);
        self.groups[group].take_again(event, &self.takers, self.placement, context)
    }
}

/// Lists the `wanted` stores of one group whose filters the event passes.
fn takers_in(
    group: usize,
    wanted: impl Fn(u32) -> bool,
    event: &Event,
    takers: &mut Vec<Taker>,
    context: Context,
) {
    filter(&context.plan.streams[event.stream.index()], event, true, takers, context, |_| {});
    takers.retain(|taker| {
        matches!(*taker, Taker::Store { group: own, store } if own as usize == group && wanted(store))
    });
}
