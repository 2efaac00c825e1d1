//! What the runtime is told when it starts.

use super::log::{Purpose, Seek};
use crate::engine::{DiskSpace, Limits};
use crate::event::{MILLISECOND, Micros, StoredFormat, Text};

#[derive(Clone, Debug)]
pub struct Config {
    pub application_id: Text,
    /// Names this process in the status topic. No other running instance may have the same name.
    pub instance: Text,
    /// How many workers this instance runs.
    pub workers: usize,
    pub tasks: u32,
    pub commit_interval: Micros,
    /// About the largest that a worker's transaction may grow.
    pub batch_bytes: usize,
    /// Where an input that was never read begins.
    pub start_from: Seek,
    /// Earlier matches only warm up the state.
    pub report_from: Option<Micros>,
    /// Whether a new or changed pattern without a `WARM UP` clause warms up, or starts empty.
    pub warms_up: bool,
    pub dead_letter_topic: Text,
    /// The bytes of state that this instance may hold.
    pub memory: u64,
    /// Where the rest goes.
    pub disk: Option<DiskSpace>,
    pub limits: Limits,
    /// The newest stored format that it reads. The simulation lowers it, to stand for an older release.
    pub newest_format: StoredFormat,
}

impl Config {
    /// The defaults, with one worker.
    pub fn new(application_id: &str, instance: &str) -> Self {
        Self {
            application_id: application_id.into(),
            instance: instance.into(),
            workers: 1,
            tasks: 8,
            commit_interval: 100 * MILLISECOND,
            batch_bytes: 16 << 20,
            start_from: Seek::Earliest,
            report_from: None,
            warms_up: true,
            dead_letter_topic: format!("{application_id}-dead-letters").into(),
            memory: 2 << 30,
            disk: None,
            limits: Limits::default(),
            newest_format: StoredFormat::NEWEST,
        }
    }

    /// The name of one of its workers. The worker's client id in the group ends with it.
    pub fn member_name(&self, worker: usize) -> String {
        format!("{}-{}-{worker}", self.application_id, self.instance)
    }

    /// Whether a client id of the group is that of a worker of `instance`.
    pub fn is_member_of(&self, instance: &str, client_id: &str) -> bool {
        let name = format!("{}-{instance}", self.application_id);
        client_id.rsplit_once('-').is_some_and(|(start, _)| start.ends_with(&name))
    }
}

/// The names of an application's internal topics.
#[derive(Clone, Debug)]
pub struct InternalTopics {
    pub shuffle: Text,
    pub changelog: Text,
    pub catalog: Text,
    pub status: Text,
    /// It exists only during `sequela rescale`, and holds the new state.
    pub staging: Text,
}

impl InternalTopics {
    pub fn of(application_id: &str) -> Self {
        let named = |suffix| format!("{application_id}-{suffix}").into();
        Self {
            shuffle: named("shuffle"),
            changelog: named("changelog"),
            catalog: named("catalog"),
            status: named("status"),
            staging: named("rescale"),
        }
    }

    pub fn with_purposes(&self, tasks: u32) -> [(&Text, Purpose); 4] {
        [
            (&self.shuffle, Purpose::Shuffle { tasks }),
            (&self.changelog, Purpose::Changelog { tasks }),
            (&self.catalog, Purpose::Catalog),
            (&self.status, Purpose::Status),
        ]
    }
}
