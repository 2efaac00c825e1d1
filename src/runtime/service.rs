//! What the threads of one instance share, and the handle by which others reach it.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;

use super::config::{Config, InternalTopics};
use super::log::TopicInfo;
use super::metrics::status::Status;
use super::versions::deployment::Deployment;
use crate::catalog::{Problems, Sources};
use crate::engine::Tables;
use crate::event::{MINUTE, Micros, Text};
use crate::format::Schemas;

/// Loading a large state or a slow schema registry can hold a worker in one step for a while.
const LONGEST_STEP: Micros = 2 * MINUTE;

/// One instance of the service. Clones are handles to the same instance.
#[derive(Clone)]
pub struct Service(pub Arc<SharedState>);

pub struct SharedState {
    pub config: Config,
    pub topics: InternalTopics,
    pub schemas: Arc<dyn Schemas>,
    pub tables: Tables,
    pub started_at: Micros,
    desk: Mutex<Desk>,
}

/// Where the controller, the workers and the handles leave things for each other. It is locked a few
/// times a step, and never for long.
#[derive(Default)]
pub struct Desk {
    pub stopping: bool,
    pub deployment: Option<Arc<Deployment>>,
    /// The inputs that exist, and the outputs.
    pub known_topics: Arc<BTreeMap<Text, TopicInfo>>,
    pub workers: Vec<WorkerSlot>,
    /// The parts of the status that the controller knows.
    pub instance: Status,
    /// The other running instances.
    pub peers: Vec<Arc<Status>>,
    pub offer: Option<Offer>,
    pub requests: VecDeque<Request>,
    pub false_key: Option<FalseKey>,
    /// By task, the shuffle offset below which no restore will read.
    pub purgeable: BTreeMap<u32, i64>,
}

#[derive(Clone, Default)]
pub struct WorkerSlot {
    /// None until it first steps: workers start only once the broker has been reached.
    pub stepped_at: Option<Micros>,
    pub ready: bool,
    pub done: bool,
    /// Tasks, streams and commits.
    pub figures: Arc<Status>,
    /// Patterns, which are gathered less often when there are many.
    pub pattern_figures: Arc<Status>,
}

pub struct Offer {
    pub files: Result<Sources, String>,
    pub modified: Micros,
}

pub struct Request {
    pub change: Change,
    pub based_on: Option<u64>,
    pub reply: Reply,
}

/// Takes the version at which a change counted.
pub type Reply = mpsc::Sender<Result<u64, Refusal>>;

/// A worker found an event where its stream's declared key says that it can't be.
pub struct FalseKey {
    pub version: u64,
    pub stream: Text,
    pub evidence: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    Put { name: String, text: String },
    Delete(String),
    Stop(String),
    Start(String),
}

/// Why a change didn't count.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Refusal {
    #[error("there is no pattern `{0}`")]
    Unknown(String),
    /// The name belongs to the files, the catalog is no longer at the version given, or a topic
    /// or table that the change needs can't be used.
    #[error("{0}")]
    Conflict(String),
    #[error("{0}")]
    Invalid(Problems),
    /// Kafka gave no answer in time. The change may still come to count.
    #[error("{0}")]
    Unavailable(String),
}

impl SharedState {
    pub fn desk(&self) -> MutexGuard<'_, Desk> {
        self.desk.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Desk {
    fn ready(&self) -> bool {
        !self.stopping
            && self.deployment.is_some()
            && self.workers.iter().all(|worker| worker.ready)
    }
}

impl Service {
    pub fn new(config: Config, schemas: Arc<dyn Schemas>, now: Micros) -> Self {
        let instance = Status {
            instance: config.instance.clone(),
            build: env!("CARGO_PKG_VERSION").into(),
            started_at: now,
            workers: config.workers,
            memory_budget: config.memory,
            ..Status::default()
        };
        let workers = vec![WorkerSlot::default(); config.workers];
        Self(Arc::new(SharedState {
            topics: InternalTopics::of(&config.application_id),
            config,
            schemas,
            tables: Tables::default(),
            started_at: now,
            desk: Mutex::new(Desk { instance, workers, ..Desk::default() }),
        }))
    }

    /// Offers the pattern files, before the controller's first step and whenever they change.
    /// `modified` is the latest modification time among them. An error is why they can't be read.
    pub fn offer_files(&self, files: Result<Sources, String>, modified: Micros) {
        self.0.desk().offer = Some(Offer { files, modified });
    }

    /// Turns unready, and makes the workers commit and finish, and then the controller.
    pub fn stop(&self) {
        self.0.desk().stopping = true;
    }

    /// None until the first version is loaded.
    pub fn deployment(&self) -> Option<Arc<Deployment>> {
        self.0.desk().deployment.clone()
    }

    pub fn config(&self) -> &Config {
        &self.0.config
    }

    pub fn tables(&self) -> Tables {
        self.0.tables.clone()
    }

    /// Whether every worker has stepped lately. It doesn't depend on the broker.
    pub fn healthy(&self, now: Micros) -> bool {
        let desk = self.0.desk();
        let running = desk.workers.iter().filter(|worker| !worker.done);
        running.filter_map(|worker| worker.stepped_at).all(|at| now - at < LONGEST_STEP)
    }

    /// Whether every worker has joined and restored, and the instance isn't stopping.
    pub fn ready(&self) -> bool {
        self.0.desk().ready()
    }

    /// This instance's figures, a fraction of a second old.
    pub fn status(&self) -> Arc<Status> {
        let desk = self.0.desk();
        let (mut status, workers) = (desk.instance.clone(), desk.workers.clone());
        status.ready = desk.ready();
        status.catalog_version =
            desk.deployment.as_ref().map_or(0, |deployment| deployment.version);
        drop(desk);
        for worker in workers {
            status.at = status.at.max(worker.stepped_at.unwrap_or(status.started_at));
            status.merge(&worker.figures);
            status.merge(&worker.pattern_figures);
        }
        Arc::new(status)
    }

    /// The figures of every running instance, this one included, by name.
    pub fn instances(&self) -> Vec<Arc<Status>> {
        let mut instances = self.0.desk().peers.clone();
        instances.push(self.status());
        instances.sort_by(|a, b| a.instance.cmp(&b.instance));
        instances
    }

    /// Writes the change to the catalog topic, and blocks until it is known whether it counted.
    /// Returns the version, which [`Self::deployment`] then has unless a table is still loading. With
    /// `based_on`, it counts only if that is still the current version.
    pub fn submit(
        &self,
        change: Change,
        based_on: Option<u64>,
        patience: Duration,
    ) -> Result<u64, Refusal> {
        self.request(change, based_on).recv_timeout(patience).unwrap_or_else(|_| {
            let why = "the catalog topic gave no answer in time; the change may still be made";
            Err(Refusal::Unavailable(why.into()))
        })
    }

    pub fn request(
        &self,
        change: Change,
        based_on: Option<u64>,
    ) -> mpsc::Receiver<Result<u64, Refusal>> {
        const MOST_WAITING: usize = 1_000;
        let (reply, answer) = mpsc::channel();
        let mut desk = self.0.desk();
        if desk.stopping || desk.requests.len() >= MOST_WAITING {
            let why = "this instance is stopping, or has too many changes waiting";
            reply.send(Err(Refusal::Unavailable(why.into()))).ok();
        } else {
            desk.requests.push_back(Request { change, based_on, reply });
        }
        answer
    }
}
