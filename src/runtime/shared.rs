//! What the threads of one instance share.
//!
//! Each part has one kind of writer and a lock of its own, which is never held for long, nor
//! together with another.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::config::{Config, InternalTopics};
use super::log::TopicInfo;
use super::metrics::status::{Stall, Status};
use super::requests::Requests;
use super::versions::deployment::Deployment;
use super::versions::handover::Settled;
use crate::engine::{Budget, Tables};
use crate::event::{Micros, SECOND, Text};
use crate::format::Schemas;

/// The time allowed for connecting and for making the internal topics.
const FIRST_CONTACT: Micros = 5 * SECOND;

pub struct SharedState {
    pub config: Config,
    pub topics: InternalTopics,
    pub schemas: Arc<dyn Schemas>,
    pub tables: Tables,
    pub budget: Arc<Budget>,
    pub started_at: Micros,
    stopping: AtomicBool,
    control: Mutex<ControlState>,
    workers: Vec<Mutex<WorkerState>>,
    findings: Mutex<Findings>,
    requests: Mutex<Requests>,
}

/// Written by the controller.
#[derive(Default)]
pub struct ControlState {
    pub deployment: Option<Arc<Deployment>>,
    /// The inputs that exist, and the outputs.
    pub known_topics: Arc<BTreeMap<Text, TopicInfo>>,
    /// The outputs that don't exist and can't be made, with the cause.
    pub broken_sinks: Arc<BTreeMap<Text, String>>,
    /// The parts of the status that the controller knows.
    pub instance: Status,
    /// The other running instances.
    pub peers: Vec<Arc<Status>>,
    /// Since when the controller has asked Kafka in vain. A status that is written ends that.
    pub unanswered_since: Option<Micros>,
}

/// Written by one worker, after each step.
#[derive(Clone, Default)]
pub struct WorkerState {
    /// None until it first steps: workers start only once the broker has been reached.
    pub stepped_at: Option<Micros>,
    pub ready: bool,
    pub done: bool,
    pub stall: Option<Stall>,
    /// Tasks, streams and commits.
    pub figures: Arc<Status>,
    /// Patterns, which are gathered less often when there are many.
    pub pattern_figures: Arc<Status>,
    /// While the budget is spent: a catalog version, and the memory and disk that each of its patterns
    /// answers for.
    pub burdens: (u64, Arc<[(Text, u64)]>),
}

/// Left by the workers, and taken by the controller to act on.
#[derive(Default)]
pub struct Findings {
    pub false_key: Option<FalseKey>,
    /// Sinks that refused a match, so that their settings may have changed.
    pub refusing_sinks: BTreeSet<Text>,
    /// By task, the shuffle offset below which no restore will read.
    pub purgeable: BTreeMap<u32, i64>,
    /// From task 0, with the catalog version that it ran.
    pub settled: (u64, Settled),
}

/// A worker found an event where its stream's declared key says that it can't be.
pub struct FalseKey {
    pub version: u64,
    pub stream: Text,
    pub evidence: String,
}

impl SharedState {
    pub fn new(config: Config, schemas: Arc<dyn Schemas>, now: Micros) -> Self {
        let instance = Status {
            instance: config.instance.clone(),
            build: env!("CARGO_PKG_VERSION").into(),
            started_at: now,
            newest_format: config.newest_format,
            workers: config.workers,
            memory_budget: config.memory,
            disk_budget: config.disk.as_ref().map_or(0, |disk| disk.bytes),
            ..Status::default()
        };
        Self {
            topics: InternalTopics::of(&config.application_id),
            workers: (0..config.workers).map(|_| Mutex::default()).collect(),
            budget: Budget::new(config.memory, config.disk.clone()),
            config,
            schemas,
            tables: Tables::default(),
            started_at: now,
            stopping: AtomicBool::new(false),
            control: Mutex::new(ControlState {
                instance,
                unanswered_since: Some(now + FIRST_CONTACT),
                ..ControlState::default()
            }),
            findings: Mutex::default(),
            requests: Mutex::default(),
        }
    }

    pub fn stop(&self) {
        self.stopping.store(true, Ordering::Relaxed);
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.load(Ordering::Relaxed)
    }

    pub fn control(&self) -> MutexGuard<'_, ControlState> {
        lock(&self.control)
    }

    pub fn worker(&self, index: usize) -> MutexGuard<'_, WorkerState> {
        lock(&self.workers[index])
    }

    /// A copy of each worker's state.
    pub fn workers(&self) -> impl Iterator<Item = WorkerState> {
        self.workers.iter().map(|worker| lock(worker).clone())
    }

    pub fn findings(&self) -> MutexGuard<'_, Findings> {
        lock(&self.findings)
    }

    /// Written by the service's handles, and taken by the controller.
    pub fn requests(&self) -> MutexGuard<'_, Requests> {
        lock(&self.requests)
    }
}

/// A thread that panics stops the process, so a poisoned lock need not be an error too.
fn lock<T>(part: &Mutex<T>) -> MutexGuard<'_, T> {
    part.lock().unwrap_or_else(PoisonError::into_inner)
}
