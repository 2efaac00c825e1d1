//! One running instance: the controller's thread and the workers', on Kafka.

use std::collections::HashMap;
use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use super::failure::Failure;
use super::settings::{OnChange, Settings};
use crate::catalog::{Table, TableSource};
use crate::event::{Micros, Text};
use crate::format::Schemas;
use crate::kafka::{AdminLog, Cluster, WorkerLog};
use crate::runtime::{Config, Controller, Fault, LogError, Next, ReadTable, Service, Worker};
use crate::server::Backend;

/// How long a stop may take. Past it the last batch is left uncommitted, and is done again.
const DRAIN: Duration = Duration::from_secs(15);
const RETRY_AFTER: Duration = Duration::from_secs(1);
/// Deeply nested expressions and values are walked by recursion.
const STACK_BYTES: usize = 16 << 20;

pub fn now() -> Micros {
    jiff::Timestamp::now().as_microsecond()
}

pub struct Instance {
    pub service: Service,
    cluster: Arc<Cluster>,
    schemas: Arc<dyn Schemas>,
    stopping: Arc<AtomicBool>,
    /// Each thread holds a sender, so this disconnects when the last has ended.
    faults: Receiver<Fault>,
}

/// Starts the instance's threads. Each has a clone, with all that they share.
#[derive(Clone)]
struct InstanceThreads {
    settings: Arc<Settings>,
    config: Config,
    service: Service,
    cluster: Arc<Cluster>,
    stopping: Arc<AtomicBool>,
    faults: Sender<Fault>,
}

impl Instance {
    /// Returns at once, and waits for the broker in the background. The caller offers the
    /// pattern files to `service`.
    pub fn start(settings: &Settings) -> Result<Self, Failure> {
        let registry = crate::kafka::registry::callers(settings.schema_registry.as_ref())?;
        let config = runtime_config(settings);
        let service = Service::new(config.clone(), registry.polling, now());
        let cluster = Arc::new(Cluster::new(&settings.kafka)?);
        let stopping = Arc::<AtomicBool>::default();
        let (sender, faults) = mpsc::channel();
        let threads = InstanceThreads {
            settings: Arc::new(settings.clone()),
            config,
            service: service.clone(),
            cluster: cluster.clone(),
            stopping: stopping.clone(),
            faults: sender,
        };
        threads.spawn("controller".into(), InstanceThreads::controller)?;
        Ok(Self { service, cluster, schemas: registry.blocking, stopping, faults })
    }

    /// What the HTTP server needs of this instance.
    pub fn backend(&self) -> Backend {
        Backend {
            service: self.service.clone(),
            topics: self.cluster.clone(),
            schemas: self.schemas.clone(),
            city: None,
        }
    }

    /// Why the instance can't go on, once that is so.
    pub fn fault(&self) -> Option<Fault> {
        self.faults.try_recv().ok()
    }

    /// Turns unready, commits what has been done, and leaves the group.
    pub fn stop(self) -> Result<(), Fault> {
        self.stopping.store(true, Ordering::Relaxed);
        self.service.stop();
        let deadline = Instant::now() + DRAIN;
        let mut outcome = Ok(());
        loop {
            match self.faults.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(fault) => outcome = outcome.and(Err(fault)),
                Err(RecvTimeoutError::Disconnected) => return outcome,
                Err(RecvTimeoutError::Timeout) => {
                    tracing::warn!("stopping without a last commit; its work will be done again");
                    return outcome;
                }
            }
        }
    }
}

fn runtime_config(settings: &Settings) -> Config {
    let defaults = Config::new(&settings.application_id, &instance_name());
    Config {
        workers: settings.threads().min(settings.tasks as usize),
        tasks: settings.tasks,
        commit_interval: settings.commit_interval,
        start_from: settings.start_from,
        report_from: settings.report_from,
        warms_up: settings.on_change == OnChange::WarmUp,
        dead_letter_topic: settings.dead_letter_topic().into(),
        memory: settings.limits.memory,
        disk: settings.open_disk().and_then(|opened| {
            let warn = |why| tracing::warn!("{why}; so state stays in memory. Set `state_dir`");
            opened.map_err(warn).ok()
        }),
        limits: settings.limits.of_engine(),
        ..defaults
    }
}

/// The host's name for people, and a random part that makes it unique.
fn instance_name() -> String {
    let host = std::env::var("HOSTNAME").or_else(|_| std::fs::read_to_string("/etc/hostname"));
    let mut host = host.unwrap_or_default();
    host.retain(|c| c.is_ascii_alphanumeric() || "-.".contains(c));
    format!("{}-{:08x}", if host.is_empty() { "sequela" } else { &host }, fastrand::u32(..))
}

fn fault(error: impl ToString) -> Fault {
    Fault(error.to_string())
}

impl InstanceThreads {
    fn spawn(
        &self,
        name: String,
        work: impl FnOnce(&Self) -> Result<(), Fault> + Send + 'static,
    ) -> Result<(), Fault> {
        let threads = self.clone();
        let run = move || {
            // A broken invariant must stop the process, not leave it running without one thread.
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| work(&threads)));
            if let Err(fault) = outcome.unwrap_or_else(|_| Err(fault("a thread has panicked"))) {
                threads.faults.send(fault).ok();
            }
        };
        let spawned = thread::Builder::new().name(name).stack_size(STACK_BYTES).spawn(run);
        spawned.map(drop).map_err(|error| fault(format!("cannot start a thread: {error}")))
    }

    fn controller(&self) -> Result<(), Fault> {
        let Some(mut controller) = self.connect()? else { return Ok(()) };
        for index in 0..self.config.workers {
            self.spawn(format!("worker-{index}"), move |threads| threads.worker(index))?;
        }
        while controller.step(now())? == Next::Step {}
        Ok(())
    }

    /// Waits for the broker, and makes the internal topics. None if stopped meanwhile.
    fn connect(&self) -> Result<Option<Controller<AdminLog>>, Fault> {
        let mut said = String::new();
        while !self.stopping.load(Ordering::Relaxed) {
            let admin =
                AdminLog::new(&self.cluster, self.settings.topics, self.settings.exactly_once())
                    .map_err(fault)?;
            match Controller::new(self.service.clone(), admin, table_reader()) {
                Ok(controller) => return Ok(Some(controller)),
                Err(LogError::Retry(why)) => {
                    if std::mem::replace(&mut said, why).is_empty() {
                        tracing::warn!("waiting to start: {said}");
                    }
                    thread::sleep(RETRY_AFTER);
                }
                Err(error) => return Err(fault(error)),
            }
        }
        Ok(None)
    }

    fn worker(&self, index: usize) -> Result<(), Fault> {
        let exactly_once = self.settings.exactly_once();
        let log =
            WorkerLog::join(&self.cluster, &self.config, index, exactly_once).map_err(fault)?;
        let mut worker = Worker::new(self.service.clone(), index, log);
        loop {
            let next = worker.step(now())?;
            let printed = worker.take_printed();
            if !printed.is_empty() {
                // A closed standard output must not stop the other sinks.
                std::io::stdout().lock().write_all(&printed).ok();
            }
            if next == Next::Done {
                return Ok(());
            }
        }
    }
}

/// Reads a table's file again only when its time or size has changed.
fn table_reader() -> ReadTable {
    let mut stamps: HashMap<Text, Option<(SystemTime, u64)>> = HashMap::new();
    Box::new(move |table: &Table, again: bool| {
        let TableSource::File(path) = &table.source else { return Ok(None) };
        let stamp = std::fs::metadata(path).and_then(|it| Ok((it.modified()?, it.len()))).ok();
        if !again && stamp.is_some() && stamps.get(&table.name) == Some(&stamp) {
            return Ok(None);
        }
        let rows = super::tables::rows(table).map_err(|failure| failure.to_string())?;
        stamps.insert(table.name.clone(), stamp);
        Ok(Some(rows))
    })
}
