//! When each incarnation starts: after all that its senders had read under older patterns.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::deployment::Deployment;
use crate::event::{Micros, Text};
use crate::plan::PatternPlan;
use crate::runtime::time::progress::{BEGINNING, NEVER};

/// A task moved to a catalog version.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Switch {
    pub version: u64,
    /// The greatest time that it had read of each stream, where it had read any.
    pub greatest: Vec<(Text, Micros)>,
}

/// A pattern that runs in place goes by all tasks too: it may follow a shuffled one, whose events
/// are still about.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Starts {
    /// The version that each task has told of.
    versions: Vec<u64>,
    /// By incarnation and stream, over all tasks.
    greatest: BTreeMap<u64, BTreeMap<Text, Micros>>,
}

impl Starts {
    pub fn new(tasks: u32) -> Self {
        Self { versions: vec![0; tasks as usize], ..Self::default() }
    }

    /// The same starts for another number of tasks.
    pub fn rescaled(self, tasks: u32) -> Self {
        Self { versions: vec![self.settled(); tasks as usize], ..self }
    }

    /// A task's switch came through the shuffle. `deployment` is at least as new.
    pub fn told(&mut self, sender: u32, switch: &Switch, deployment: &Deployment) {
        let Some(version) = self.versions.get_mut(sender as usize) else { return };
        let live = &deployment.wiring.incarnations;
        self.greatest.retain(|incarnation, _| live.binary_search(incarnation).is_ok());
        for incarnation in live.iter().filter(|it| *version < **it && **it <= switch.version) {
            for (stream, time) in &switch.greatest {
                let known = self.greatest.entry(*incarnation).or_default().entry(stream.clone());
                known.and_modify(|known| *known = (*known).max(*time)).or_insert(*time);
            }
        }
        *version = switch.version.max(*version);
    }

    /// A task reported under `version`. True if that is older than one that it has told of: without
    /// transactions, it can be restored to before its switch. The starts then wait for it again.
    pub fn fell_back(&mut self, sender: u32, version: u64) -> bool {
        let told = self.versions.get_mut(sender as usize).filter(|told| version < **told);
        told.map(|told| *told = version).is_some()
    }

    /// The version that every task has reached. The starts of later incarnations aren't known.
    pub fn settled(&self) -> u64 {
        self.versions.iter().copied().min().unwrap_or(0)
    }

    pub fn of(&self, pattern: &PatternPlan, deployment: &Deployment) -> Micros {
        let incarnation = deployment.wiring.start_of(pattern);
        if !pattern.ordered {
            return BEGINNING;
        } else if incarnation > self.settled() {
            return NEVER;
        }
        let Some(greatest) = self.greatest.get(&incarnation) else { return BEGINNING };
        let inputs =
            pattern.inputs.iter().filter_map(|id| greatest.get(&deployment.stream(*id).name));
        inputs.copied().max().unwrap_or(BEGINNING)
    }
}
