//! What a group moves to its shelf when memory is short, and the timers that come back from there.

use crate::engine::context::Work;
use crate::engine::processor::Processor;
use crate::event::{Micros, stable_hash};
use crate::plan::Group;

use super::Schedule;

/// Where a time's timers can't be stopped, their keys go back to the disk after this many bytes.
const RECALLED_BYTES: u64 = if cfg!(test) { 1_000 } else { 16 << 20 };

impl Schedule {
    /// Where some of a time's timers are on disk, all of them go through there, and come back a few
    /// at a time in the order of their keys' hashes.
    #[inline(never)]
    pub(super) fn take_named_timers(
        &mut self,
        time: Micros,
        group: &Group,
        processor: &mut Processor,
        work: &Work,
    ) {
        for (_, holder) in self.firing.drain(..) {
            let Some(timer) = processor.name_timer(time, holder) else { continue };
            self.timers.set_named((time, stable_hash(&timer.key)), timer);
        }
        if self.recalled >= RECALLED_BYTES && !work.stops_within_time {
            self.spill(self.recalled, group, processor);
        }
        let Some(shelf) = processor.state().shelf().cloned() else { return };
        let before = processor.state().held_bytes();
        for (hash, timer) in self.timers.take_named(time, &shelf) {
            self.firing.extend(processor.number_timer(time, timer).map(|holder| (hash, holder)));
        }
        self.recalled += processor.state().held_bytes().saturating_sub(before);
        let mut firing = Vec::from(std::mem::take(&mut self.firing));
        firing.sort_unstable();
        firing.dedup();
        self.firing = firing.into();
    }

    /// Moves about `bytes` to the group's shelf: the pages that were read, then the events that will
    /// wait longest if they are much of the whole, then the keys that were used longest ago.
    pub fn spill(&mut self, bytes: u64, group: &Group, processor: &mut Processor) {
        let Some(shelf) = processor.state().shelf().cloned() else { return };
        let mut bytes = bytes.saturating_sub(processor.state_mut().forget_cached());
        let (waiting, timers) = (self.sequencer.usage().bytes, self.timers.bytes());
        let whole = waiting + timers + processor.state().held_bytes();
        self.recalled = 0;
        if bytes > 0 && waiting > whole / 3 {
            let spilled = bytes.min(waiting - waiting / 8);
            self.sequencer.spill(spilled, &shelf, processor.state_mut());
            bytes -= spilled;
        }
        if bytes == 0 {
            return;
        }
        let waking = self.tick.iter().flat_map(|waiting| &waiting.hits).map(|(_, key)| *key);
        let in_use = waking.chain(self.firing.iter().map(|(_, (_, key))| *key));
        let spills_timers = timers > whole / 4;
        let bytes = bytes.saturating_sub(if spills_timers { timers / 2 } else { 0 });
        let eviction = processor.state().choose_eviction(group, bytes, in_use);

        let mut leaving = self.timers.extract(spills_timers, |(_, key)| eviction.takes(key));
        let keys = processor.state().keys();
        leaving.sort_by_cached_key(|(due, (_, key))| (*due, stable_hash(keys.get(*key))));
        let named = leaving.into_iter().filter_map(|(due, holder)| {
            processor.name_timer(due, holder).map(|timer| ((due, stable_hash(&timer.key)), timer))
        });
        self.timers.spill(named, &shelf);
        processor.state_mut().evict(group, &eviction);
    }
}
