//! The timers that a stored event sets.

use crate::engine::search::windows;
use crate::engine::state::{Address, Timers};
use crate::event::Micros;
use crate::plan::{Due, Group};

/// Sets the timers of an event at `time`. `previous` is the time of the one before it in its buffer.
#[inline(never)]
pub fn set_alarms(
    group: &Group,
    Address { store, key, .. }: Address,
    (previous, time): (Option<Micros>, Micros),
    timers: &mut Timers,
    clock: Micros,
) {
    let previous = previous.unwrap_or(Micros::MIN);
    for alarm in &group.stores[store as usize].alarms {
        let mut set = |due: Micros| {
            if due >= clock {
                timers.set(due, (alarm.member, key));
            }
        };
        match alarm.due {
            Due::AfterNewest(wait) if previous.saturating_add(wait) > clock.max(time) => {}
            Due::After(wait) | Due::AfterNewest(wait) => set(time.saturating_add(wait)),
            Due::Computed { .. } => {}
            Due::LocalClose(size) => {
                let plan = &group.members[alarm.member as usize].plan;
                let (start, close) = plan.local_window(time, size);
                if previous < start {
                    set(close - 1);
                }
            }
            Due::WindowClose { size, slide } => {
                // Windows that also hold the buffer's previous event already have timers.
                let fresh = windows(time, size, slide).take_while(|start| *start > previous);
                fresh.for_each(|start| set(start + size - 1));
            }
        }
    }
}
