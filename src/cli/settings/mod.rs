//! The service's settings: a YAML file, overridden from the environment.

mod sources;
#[cfg(test)]
mod tests;
mod values;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::ValueEnum;
use serde::Deserialize;

use super::failure::Failure;
use crate::disk;
use crate::engine::{Budget, DiskError, DiskSpace};
use crate::event::{MILLISECOND, Micros, SECOND};
use crate::kafka::{Connection, NewTopics, check_topic_name};
use crate::runtime::Seek;
pub use values::{parse_size, parse_start};

pub const MAX_TASKS: u32 = 1024;
const MAX_THREADS: usize = 256;
/// Leaves room in Kafka's 249 characters for the suffixes of the internal topics.
const MAX_APPLICATION_ID: usize = 200;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The consumer group, and the prefix of the internal topics.
    pub application_id: String,
    #[serde(default)]
    pub kafka: Connection,
    pub schema_registry: Option<crate::kafka::registry::Settings>,
    /// A file or folder, already joined to the folder of the settings file. Without it, patterns
    /// come from the API alone.
    pub patterns: Option<PathBuf>,
    #[serde(default, deserialize_with = "values::start")]
    pub start_from: Seek,
    #[serde(default, deserialize_with = "values::optional_time")]
    pub report_from: Option<Micros>,
    #[serde(default, deserialize_with = "values::choice")]
    pub on_change: OnChange,
    #[serde(default = "default_tasks")]
    pub tasks: u32,
    #[serde(default, deserialize_with = "values::choice")]
    pub guarantee: Guarantee,
    #[serde(default = "default_commit_interval", deserialize_with = "values::duration")]
    pub commit_interval: Micros,
    threads: Option<usize>,
    dead_letter_topic: Option<String>,
    #[serde(default)]
    pub topics: NewTopics,
    /// Already joined to the folder of the settings file.
    pub state_dir: Option<PathBuf>,
    #[serde(default)]
    pub limits: Limits,
    #[serde(default)]
    pub http: crate::server::Settings,
    #[serde(default)]
    pub log: Log,
}

fn default_tasks() -> u32 {
    8
}

fn default_commit_interval() -> Micros {
    100 * MILLISECOND
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
#[value(rename_all = "snake_case")]
pub enum Guarantee {
    #[default]
    ExactlyOnce,
    AtLeastOnce,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
#[value(rename_all = "snake_case")]
pub enum OnChange {
    #[default]
    WarmUp,
    Empty,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// Bytes of state that one instance holds in memory.
    #[serde(deserialize_with = "values::bytes")]
    pub memory: u64,
    #[serde(deserialize_with = "values::optional_bytes")]
    pub disk: Option<u64>,
    pub entries_per_key: Option<usize>,
    pub matches_per_event: Option<usize>,
    pub steps_per_event: Option<u64>,
}

impl Limits {
    pub fn of_engine(&self) -> crate::engine::Limits {
        let default = crate::engine::Limits::default();
        crate::engine::Limits {
            entries_per_key: self.entries_per_key.unwrap_or(default.entries_per_key),
            matches_per_event: self.matches_per_event.unwrap_or(default.matches_per_event),
            steps_per_event: self.steps_per_event.unwrap_or(default.steps_per_event),
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            memory: 2 << 30,
            disk: None,
            entries_per_key: None,
            matches_per_event: None,
            steps_per_event: None,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Log {
    #[serde(deserialize_with = "values::choice")]
    pub format: LogFormat,
    #[serde(deserialize_with = "values::choice")]
    pub level: LogLevel,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
#[value(rename_all = "snake_case")]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
#[value(rename_all = "snake_case")]
pub enum LogLevel {
    Error,
    Warn,
    #[default]
    Info,
    Debug,
    Trace,
}

impl Settings {
    /// Reads the file, and applies the `SEQUELA__...` variables of this process.
    pub fn load(file: &Path) -> Result<Self, Failure> {
        let environment = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        let folder = file.parent().unwrap_or(Path::new(""));
        sources::read_small_file(file)
            .and_then(|text| Self::parse(&text, folder, environment))
            .map_err(|problem| format!("{}: {problem}", file.display()).into())
    }

    /// Relative paths in `yaml` start at `folder`.
    pub fn parse(
        yaml: &str,
        folder: &Path,
        environment: impl IntoIterator<Item = (String, String)>,
    ) -> Result<Self, String> {
        let mut settings: Self = sources::merge(yaml, folder, environment)?;
        settings.patterns = settings.patterns.map(|path| folder.join(path));
        settings.state_dir = settings.state_dir.map(|path| folder.join(path));
        settings.kafka.memory = Some(settings.limits.memory);
        settings.check()?;
        Ok(settings)
    }

    pub fn threads(&self) -> usize {
        let cores = || std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        self.threads.unwrap_or_else(cores)
    }

    /// Where state past `limits.memory` goes. None if the settings want no disk.
    pub fn open_disk(&self) -> Option<Result<DiskSpace, DiskError>> {
        (self.limits.disk != Some(0))
            .then(|| disk::open(self.state_dir.as_deref(), self.limits.disk))
    }

    /// For a command that runs patterns beside the service, perhaps where `state_dir` doesn't exist.
    pub fn budget(&self) -> Arc<Budget> {
        let disk = self.open_disk().and_then(|own| own.or_else(|_| disk::open(None, None)).ok());
        Budget::new(self.limits.memory, disk)
    }

    pub fn exactly_once(&self) -> bool {
        self.guarantee == Guarantee::ExactlyOnce
    }

    pub fn dead_letter_topic(&self) -> String {
        let default = || format!("{}-dead-letters", self.application_id);
        self.dead_letter_topic.clone().unwrap_or_else(default)
    }

    fn check(&self) -> Result<(), String> {
        check_topic_name(&self.application_id)
            .map_err(|why| format!("`application_id` is the prefix of topic names, and {why}"))?;
        check_topic_name(&self.dead_letter_topic())
            .map_err(|why| format!("`dead_letter_topic` {why}"))?;
        if self.application_id.len() > MAX_APPLICATION_ID {
            return Err(format!("`application_id` is longer than {MAX_APPLICATION_ID} characters"));
        }
        if !(MILLISECOND..=60 * SECOND).contains(&self.commit_interval) {
            return Err("`commit_interval` must be from 1ms to 60s".into());
        }
        within("tasks", Some(self.tasks), MAX_TASKS)?;
        within("threads", self.threads, MAX_THREADS)?;
        within("topics.replication_factor", self.topics.replication_factor, 100)?;
        within("topics.partitions", self.topics.partitions, 10_000)?;
        within("limits.memory", Some(self.limits.memory), u64::MAX / 2)?;
        within("limits.disk", self.limits.disk.filter(|bytes| *bytes > 0), u64::MAX / 2)?;
        within("limits.entries_per_key", self.limits.entries_per_key, u32::MAX as usize)?;
        within("limits.matches_per_event", self.limits.matches_per_event, u32::MAX as usize)?;
        within("limits.steps_per_event", self.limits.steps_per_event, u64::MAX / 2)?;
        self.kafka.check()
    }
}

fn within<N>(name: &str, value: Option<N>, most: N) -> Result<(), String>
where
    N: PartialOrd + From<u8> + std::fmt::Display,
{
    match value {
        Some(value) if value < N::from(1) => Err(format!("`{name}` must be at least 1")),
        Some(value) if value > most => Err(format!("`{name}` must be at most {most}")),
        _ => Ok(()),
    }
}
