//! The whole application at one moment, as this instance knows it.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::clock::now;
use crate::event::{Micros, Text};
use crate::runtime::{Deployment, PartitionStatus, Service, Status, TaskStatus, Warming};

pub struct Overview {
    pub now: Micros,
    /// None until the catalog is loaded.
    pub deployment: Option<Arc<Deployment>>,
    /// The instances whose figures are current, this one included, by name.
    pub instances: Vec<Arc<Status>>,
    /// Those whose report is overdue. Others take their tasks over, so their figures would count twice.
    pub silent: Vec<Arc<Status>>,
    /// Since when Kafka has left this instance without an answer. All else is as it was then.
    pub unreachable_since: Option<Micros>,
    pub tasks: u32,
}

impl Overview {
    pub fn of(service: &Service) -> Self {
        let now = now();
        let (silent, instances) = service.instances().into_iter().partition(|it| it.is_silent(now));
        Self {
            now,
            deployment: service.deployment(),
            instances,
            silent,
            unreachable_since: service.unreachable_since(now),
            tasks: service.config().tasks,
        }
    }

    pub fn tasks(&self) -> impl Iterator<Item = &TaskStatus> + Clone {
        self.instances.iter().flat_map(|status| &status.tasks)
    }

    pub fn partitions(&self) -> impl Iterator<Item = &PartitionStatus> {
        self.tasks().flat_map(|task| &task.partitions)
    }

    /// The newest word of any instance on how far the pattern has warmed up.
    pub fn warming(&self, name: &Text, deployment: &Deployment) -> Option<Warming> {
        let mut known = Status::default();
        for status in &self.instances {
            known.add_handovers(status.handovers.iter().copied());
            let until = status.patterns.get(name).and_then(|it| it.withholds_until);
            let own = known.patterns.entry(name.clone()).or_default();
            own.withholds_until = own.withholds_until.max(until);
        }
        Warming::of(name, deployment, &known)
    }

    /// How many tasks have no instance.
    pub fn unplaced(&self) -> usize {
        let placed: BTreeSet<_> = self.tasks().map(|task| task.task).collect();
        (self.tasks as usize).saturating_sub(placed.len())
    }
}
