//! Turns the state of a stopped application's tasks into that of another number of tasks.
//!
//! The events in the shuffle become waiting events, so the new shuffle begins empty. Each input
//! partition's position and watermark go to the task that will read it.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::records::Records;
use super::shuffle::{FrameHandler, Inbox};
use super::task::checkpoint::{Head, Stored, StoredInput};
use super::time::progress::{Growth, Report};
use super::time::watermark::Times;
use super::versions::deployment::Deployment;
use super::versions::starts::{Starts, Switch};
use super::warming::ledger::Ledger;
use crate::engine::Splitter;
use crate::event::{Corrupt, Event, Ring, StoredFormat, Text};

const UNSETTLED: &str = "a change of the patterns had yet to take effect in every task. Start the \
                         application, wait until all its patterns are running, and stop it again";

pub struct Rescaler {
    deployment: Arc<Deployment>,
    splitter: Splitter,
    /// The last old task's place in its shuffle partition.
    inbox: Inbox,
    /// Task 0's.
    starts: Option<Starts>,
    /// By topic, the most that any old task knew.
    growth: BTreeMap<Text, Vec<Growth>>,
    /// The oldest among the old tasks.
    catalog_version: u64,
    inputs: BTreeMap<(Text, i32), StoredInput>,
    /// By new task.
    deferred: Vec<Vec<u8>>,
    /// The gaps of all old tasks.
    ledger: Ledger,
}

impl Rescaler {
    pub fn new(deployment: Arc<Deployment>, old: u32, new: u32) -> Result<Self, String> {
        if deployment.format < StoredFormat::V2 {
            return Err(
                "the application is in stored format 1, which can't hold a rescaled state. \
                        Run this release on every instance until the log says `format=2`, stop \
                        it, and try again"
                    .into(),
            );
        }
        let (plan, wired) = (deployment.plan.clone(), deployment.clone());
        let in_place = move |group: usize, key: &_, ring: Ring| {
            let input = wired.plan.groups[group].inputs.first()?;
            let is_in_place = |_: &_| wired.wiring.groups[group].in_place;
            let key_check = wired.wiring.key_checks[input.index()].filter(is_in_place)?;
            let readers = wired.seating.readers(wired.plan.streams[input.index()].input_topic()?);
            Some(ring.reader(readers, key_check.partition_of(key, &mut Vec::new())? as u32))
        };
        Ok(Self {
            splitter: Splitter::new(plan, Box::new(in_place), old, new),
            inbox: Inbox::default(),
            starts: None,
            growth: BTreeMap::new(),
            catalog_version: deployment.version,
            inputs: BTreeMap::new(),
            deferred: vec![Vec::new(); new as usize],
            ledger: Ledger::default(),
            deployment,
        })
    }

    /// Takes the old tasks in order. Returns the offset from which the task's shuffle must follow.
    pub fn take_task(&mut self, task: u32, stored: Stored) -> Result<i64, String> {
        let Stored { head, starts, deferred, ledger, engine, checkpointer: _ } = stored;
        let Head { catalog_version, shuffle_position, growth, inputs, reports: _, clocks } = head;
        let newest = self.deployment.wiring.incarnations.last().copied().unwrap_or(0);
        let ledger = Ledger::from_bytes(&ledger).map_err(|error| error.to_string())?;
        let is_changing = !self.deployment.lineup.handovers.is_empty() || ledger.is_rehearsing();
        if is_changing || starts.as_ref().map_or(0, Starts::settled) < newest {
            return Err(UNSETTLED.into());
        }
        if task == 0 {
            self.starts = starts;
        }
        for (topic, growth) in growth {
            let known = self.growth.entry(topic).or_default();
            known.extend_from_slice(growth.get(known.len()..).unwrap_or_default());
        }
        self.ledger.gaps.absorb(ledger.gaps);
        self.catalog_version = self.catalog_version.min(catalog_version);
        self.inputs.extend(inputs.into_iter().map(|it| ((it.topic.clone(), it.partition), it)));
        let heir = task as usize % self.deferred.len();
        self.deferred[heir].extend(deferred);
        self.inbox = Inbox::at(shuffle_position);
        self.splitter.take_task(task, engine, &clocks).map_err(|error| error.to_string())?;
        Ok(shuffle_position)
    }

    /// Takes a record that the last task taken had yet to read.
    pub fn take_shuffled(&mut self, offset: i64, value: &[u8]) -> Result<(), Corrupt> {
        self.inbox.read(offset, value, &self.deployment, &mut self.splitter)
    }

    /// The new changelog's records since the last call.
    pub fn take_records(&mut self, topic: &str) -> Records {
        let mut records = Records::default();
        for (task, changes) in (0..).zip(self.splitter.take_changes()) {
            for (key, value) in changes {
                records.push_to(topic, task, &key, value.as_deref());
            }
        }
        records
    }

    /// The last records, which end with each new task's head.
    pub fn finish(mut self, topic: &str) -> Result<Vec<Records>, Corrupt> {
        let (clocks, tasks) = (self.splitter.finish(), self.deferred.len() as u32);
        let mut records = vec![self.take_records(topic)];
        self.open_the_rest();
        let starts = self.starts.map(|starts| starts.rescaled(tasks));
        let ring = Ring::new(tasks);
        for (task, deferred) in (0..).zip(self.deferred) {
            let own = |input: &&StoredInput| {
                let readers = self.deployment.seating.readers(&input.topic);
                ring.reader(readers, input.partition as u32) == task
            };
            let head = Head {
                catalog_version: self.catalog_version,
                shuffle_position: 0,
                growth: self.growth.clone(),
                inputs: self.inputs.values().filter(own).cloned().collect(),
                // Every clock waits until all the new tasks have reported.
                reports: Vec::new(),
                clocks: clocks.clone(),
            };
            let mut checkpointer = Stored::new(Default::default())?.checkpointer;
            let (place, starts) = ((topic, task), starts.as_ref());
            let own = (Some(deferred), Some(self.ledger.to_bytes()));
            records.push(checkpointer.checkpoint(place, Vec::new(), starts, own, &head));
        }
        Ok(records)
    }

    /// Adds the partitions that had been found, and that their own tasks had yet to open.
    fn open_the_rest(&mut self) {
        for (topic, growth) in &self.growth {
            let streams = self.deployment.wiring.topics.get(topic).into_iter().flatten();
            let names: Vec<_> = streams.map(|id| &self.deployment.stream(*id).name).collect();
            for Growth { partitions, floor } in growth {
                for partition in 0..*partitions as i32 {
                    let times = |name: &&Text| ((*name).clone(), Times::starting_at(*floor));
                    self.inputs.entry((topic.clone(), partition)).or_insert_with(|| StoredInput {
                        topic: topic.clone(),
                        partition,
                        position: None,
                        lenient: true,
                        times: names.iter().map(times).collect(),
                    });
                }
            }
        }
    }
}

/// The new tasks tell of their progress afresh, and no switch starts a pattern any longer.
impl FrameHandler for Splitter {
    fn event(&mut self, event: &Event) {
        self.admit(event);
    }

    fn switch(&mut self, _: u32, _: Switch) {}

    fn report(&mut self, _: u32, _: Report) {}
}
