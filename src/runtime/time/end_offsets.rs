//! Fetches the end offsets of a worker's partitions, which show its lag and prove its idleness.

use std::collections::BTreeMap;

use crate::event::{MILLISECOND, Micros, SECOND, Text};
use crate::runtime::log::{Question, Seek};
use crate::runtime::pace::Pace;
use crate::runtime::task::Task;
use crate::runtime::worker::context::Context;

/// How often it asks when no clock depends on the answer.
const LEISURE: Micros = SECOND;
/// A longer wait between two answers means that the broker was out of reach.
const LONGEST_GAP: Micros = 4 * SECOND;

#[derive(Default)]
pub struct EndOffsets {
    /// The question that is out.
    asking: Option<(u64, Vec<(Text, i32)>)>,
    asked: Pace,
    answered_at: Option<Micros>,
}

impl EndOffsets {
    pub fn ask(
        &mut self,
        tasks: &mut BTreeMap<u32, Task>,
        ask: &mut impl FnMut(Question) -> u64,
        context: &Context,
    ) {
        let now = context.now;
        if tasks.is_empty() {
            self.answered_at = None;
            return;
        }
        let haste = context.shared.config.commit_interval.clamp(20 * MILLISECOND, LEISURE / 4);
        let wanted = |task: &Task| {
            let caught_up = task.inputs().active().filter(|input| input.is_at_end());
            let mut trackers = caught_up.flat_map(|input| &input.trackers);
            trackers.any(|tracker| {
                tracker.wants_end(task.watermarks().component(tracker.component), now)
            })
        };
        let due = self.asked.has_passed(LEISURE, now)
            || self.asked.has_passed(haste, now) && tasks.values().any(wanted);
        if self.asking.is_some() || !due {
            return;
        }
        let mut partitions = Vec::new();
        for task in tasks.values_mut() {
            partitions.push((context.shared.topics.shuffle.clone(), task.id() as i32));
            // A topic that was deleted must not fail the question for all the others.
            let exists = |topic: &Text| context.known_topics.contains_key(topic);
            let inputs = task.inputs().active().filter(|input| exists(&input.topic));
            partitions.extend(inputs.map(|input| (input.topic.clone(), input.partition)));
            task.propose_watermarks(now);
        }
        self.asking = Some((ask(Question::Offsets(partitions.clone(), Seek::End)), partitions));
        self.asked.mark(now);
    }

    /// Returns whether the answer was for it. None is a failed question.
    pub fn answer(
        &mut self,
        ticket: u64,
        offsets: Option<&[i64]>,
        tasks: &mut BTreeMap<u32, Task>,
        context: &Context,
    ) -> bool {
        let Some((_, partitions)) = self.asking.take_if(|(asked, _)| *asked == ticket) else {
            return false;
        };
        let Some(offsets) = offsets else { return true };
        let now = context.now;
        let outage =
            self.answered_at.replace(now).map(|last| now - last).filter(|gap| *gap > LONGEST_GAP);
        let ends: BTreeMap<_, _> = partitions.into_iter().zip(offsets.iter().copied()).collect();
        let end_of = |topic: &Text, partition| ends.get(&(topic.clone(), partition)).copied();
        tasks.values_mut().for_each(|task| task.take_ends(end_of, outage, context));
        true
    }
}
