//! The partitions that a task reads, as the catalog's seating deals them out.
//!
//! The reader of a topic's partition 0 alone decides when its new partitions exist, and tells the others
//! with its watermark of that moment. Every clock waits from then on until their readers have opened them.

use std::collections::BTreeMap;

use super::partition::SourcePartition;
use crate::event::{Micros, SECOND, StreamId, Text};
use crate::runtime::log::{Fetch, LogError, Question, Seek};
use crate::runtime::pace::Pace;
use crate::runtime::task::checkpoint::StoredInput;
use crate::runtime::time::progress::{BEGINNING, Growth, NEVER, WatermarkTable};
use crate::runtime::time::watermark::WatermarkTracker;
use crate::runtime::worker::context::Context;

pub struct Assignment {
    task: u32,
    pub all: Vec<SourcePartition>,
    /// By topic, as far as this task has opened it.
    pub growth: BTreeMap<Text, Vec<Growth>>,
    /// The question of where to begin that is out, with the indexes of `all` that it is about, and
    /// whether it is for their earliest offsets.
    asking: Option<(u64, Vec<usize>, bool)>,
    /// The topics of failed questions, and when each failed. They are asked about one by one, so that
    /// a topic in trouble holds up no other.
    failed: BTreeMap<Text, Pace>,
    /// By index of `all`: inputs whose position retention has passed, with nothing lost.
    overtaken: Vec<usize>,
}

impl Assignment {
    pub fn new(task: u32, stored: Vec<StoredInput>, growth: BTreeMap<Text, Vec<Growth>>) -> Self {
        let all = stored.into_iter().map(SourcePartition::new).collect();
        let (asking, failed, overtaken) = Default::default();
        Self { task, all, growth, asking, failed, overtaken }
    }

    pub fn active(&self) -> impl Iterator<Item = &SourcePartition> {
        self.all.iter().filter(|input| !input.trackers.is_empty())
    }

    pub fn trackers(&self) -> impl Iterator<Item = &WatermarkTracker> {
        self.all.iter().flat_map(|input| &input.trackers)
    }

    pub fn trackers_mut(&mut self) -> impl Iterator<Item = &mut WatermarkTracker> {
        self.all.iter_mut().flat_map(|input| &mut input.trackers)
    }

    pub fn reads(&self, topic: &str, partition: u32, context: &Context) -> bool {
        context.ring.reader(context.deployment.seating.readers(topic), partition) == self.task
    }

    /// The partition count of which it has opened its share.
    pub fn opened(&self, topic: &str) -> u32 {
        self.growth.get(topic).and_then(|growth| growth.last()).map_or(0, |last| last.partitions)
    }

    /// By stream, the least watermark of its partitions here: [`NEVER`] if none is this task's.
    pub fn watermarks(&self, context: &Context) -> Vec<Micros> {
        let mut watermarks = vec![NEVER; context.deployment.plan.streams.len()];
        for (topic, streams) in &context.deployment.wiring.topics {
            if self.opened(topic) == 0 {
                streams.iter().for_each(|id| watermarks[id.index()] = BEGINNING);
            }
        }
        for tracker in self.trackers() {
            let watermark = &mut watermarks[tracker.id.index()];
            *watermark = tracker.times.watermark.min(*watermark);
        }
        watermarks
    }

    /// The greatest time read of each stream. What was read of its topic under another name counts.
    pub fn greatest(&self, context: &Context) -> Vec<(Text, Micros)> {
        let (deployment, wiring) = (&context.deployment, &context.deployment.wiring);
        let mut greatest = vec![BEGINNING; deployment.plan.streams.len()];
        for input in &self.all {
            for (name, times) in input.all_times() {
                let siblings = wiring.topics.get(&input.topic).into_iter().flatten().copied();
                for id in siblings.chain(deployment.plan.stream_id(name)) {
                    greatest[id.index()] = times.greatest().max(greatest[id.index()]);
                }
            }
        }
        for (input, derived) in &wiring.feeds {
            greatest[derived.index()] = greatest[derived.index()].max(greatest[input.index()]);
        }
        let named = |id: &StreamId| (deployment.stream(*id).name.clone(), greatest[id.index()]);
        wiring.read.iter().map(named).filter(|(_, time)| *time != BEGINNING).collect()
    }

    /// Opens the partitions that are new. Returns whether anything changed.
    pub fn grow(
        &mut self,
        watermark_table: &WatermarkTable,
        log: &mut impl Fetch,
        context: &Context,
    ) -> bool {
        let mut grown = false;
        for (topic, streams) in &context.deployment.wiring.topics {
            let known = context.known_topics.get(topic).map_or(0, |topic| topic.partitions);
            let is_noted = self.growth.get(topic).is_some_and(|growth| !growth.is_empty());
            let news = if is_noted && known <= self.opened(topic) {
                continue;
            } else if self.reads(topic, 0, context) {
                let watermarks = self.watermarks(context);
                let floor = streams.iter().map(|id| watermarks[id.index()]).max();
                vec![Growth { partitions: known, floor: floor.unwrap_or(BEGINNING) }]
            } else {
                // Without transactions, the finder may have forgotten a step that it had told of.
                let is_new = |growth: &&Growth| !is_noted || growth.partitions > self.opened(topic);
                let told = watermark_table.growth(topic).iter().filter(is_new);
                told.take_while(|growth| growth.partitions <= known).copied().collect()
            };
            for growth in news {
                let new = self.opened(topic)..growth.partitions;
                for partition in Vec::from_iter(new.filter(|it| self.reads(topic, *it, context))) {
                    let mut input = SourcePartition::new(StoredInput {
                        topic: topic.clone(),
                        partition: partition as i32,
                        position: None,
                        lenient: true,
                        times: BTreeMap::new(),
                    });
                    input.bind(growth.floor, log, context);
                    self.all.push(input);
                }
                self.growth.entry(topic.clone()).or_default().push(growth);
                grown = true;
            }
        }
        grown
    }

    /// Whether every partition that should be read here has its first position.
    pub fn are_open(&self, context: &Context) -> bool {
        let known = |topic| context.known_topics.get(topic).map_or(0, |topic| topic.partitions);
        let mut topics = context.deployment.wiring.topics.keys();
        topics.all(|topic| self.growth.contains_key(topic) && self.opened(topic) >= known(topic))
            && self.active().all(|input| input.anchored)
    }

    /// Asks where the inputs without a position begin, many in one question: each question costs the
    /// log a thread and a client.
    pub fn ask_positions(&mut self, ask: &mut impl FnMut(Question) -> u64, context: &Context) {
        let rested = |topic: &Text| {
            self.failed.get(topic).is_none_or(|at| at.has_passed(SECOND, context.now))
        };
        let lacking = self.all.iter().enumerate().filter(|(_, input)| {
            input.position.is_none() && !input.trackers.is_empty() && rested(&input.topic)
        });
        let kind = |index: usize| {
            let input = &self.all[index];
            let first = self.growth.get(&input.topic).and_then(|growth| growth.first());
            let original = first.is_some_and(|first| (input.partition as u32) < first.partitions);
            let seek = match context.shared.config.start_from {
                _ if self.overtaken.contains(&index) => None,
                // All that is in a partition which appeared later is newer than `latest`.
                Seek::End if !original => Some(Seek::Earliest),
                seek => Some(seek),
            };
            (seek, self.failed.contains_key(&input.topic).then_some(&input.topic))
        };
        let longest_ago = |index: &usize| self.failed.get(&self.all[*index].topic).copied();
        let lacking = lacking.map(|(index, _)| index);
        let Some(first) =
            self.asking.is_none().then(|| lacking.clone().min_by_key(longest_ago)).flatten()
        else {
            return;
        };
        let indexes: Vec<_> = lacking.filter(|index| kind(*index) == kind(first)).collect();
        let places = indexes.iter().map(|index| &self.all[*index]);
        let places = places.map(|input| (input.topic.clone(), input.partition)).collect();
        let question = match kind(first).0 {
            Some(seek) => Question::Start(places, seek),
            None => Question::Offsets(places, Seek::Earliest),
        };
        self.asking =
            Some((ask(question), indexes, kind(first).0.is_none_or(|it| it == Seek::Earliest)));
    }

    pub fn forget_questions(&mut self) {
        self.asking = None;
    }

    /// Returns whether the answer was for this task. None is a failed question.
    pub fn answer(&mut self, ticket: u64, offsets: Option<&[i64]>, now: Micros) -> bool {
        let Some((_, indexes, earliest)) = self.asking.take_if(|(asked, ..)| *asked == ticket)
        else {
            return false;
        };
        for (number, index) in indexes.into_iter().enumerate() {
            let input = &mut self.all[index];
            input.position = offsets.and_then(|offsets| offsets.get(number)).copied();
            input.is_truncated = earliest && input.position > Some(0);
            if input.position.is_none() {
                self.failed.entry(input.topic.clone()).or_default().mark(now);
            }
        }
        true
    }

    /// Decides what follows from an input's position being out of range.
    pub fn lost(
        &mut self,
        index: usize,
        why: String,
        log: &mut impl Fetch,
    ) -> Result<(), LogError> {
        let input = &mut self.all[index];
        if !input.lenient {
            return Err(LogError::Stop(format!(
                "{why}. Records that were never read may be lost, so matching can't go on as if \
                 they weren't. Run `sequela reset` to start afresh, and keep the topic's \
                 retention longer than any outage"
            )));
        }
        tracing::warn!("{why}; no pattern was reading there, so it starts at the earliest offset");
        input.close(log);
        (input.position, input.anchored) = (None, false);
        self.overtaken.push(index);
        Ok(())
    }
}
