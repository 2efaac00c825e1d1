//! What the threads of one instance share, and the handle by which others reach it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::config::Config;
use super::status::Status;
use crate::catalog::{Catalog, Problems, Sources};
use crate::event::{Micros, Text};

/// One instance of the service. Clones are handles to the same instance.
#[derive(Clone)]
pub struct Service(Arc<Config>);

/// One version of the catalog, built and planned.
pub struct Release {
    pub version: u64,
    pub sources: Arc<Sources>,
    /// Holds the stopped patterns too.
    pub catalog: Arc<Catalog>,
    /// Leaves the stopped patterns out.
    pub plan: Arc<super::pending::Plan>,
    pub stopped: BTreeMap<Text, Stopped>,
}

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Stopped {
    pub cause: Cause,
    /// In words for the user.
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// Asked for through the API. It lasts until the pattern is started.
    Request,
    /// The memory budget. It lasts until the pattern is started or edited.
    Memory,
    /// A stream's declared `key` is false. It lasts until the pattern is started or edited.
    FalseKey,
    /// It reads the matches of a stopped pattern, and starts when that does.
    Upstream,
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
    /// The name belongs to the files, or the catalog is no longer at the version given.
    #[error("{0}")]
    Conflict(String),
    #[error("{0}")]
    Invalid(Problems),
    /// Kafka gave no answer in time. The change may still come to count.
    #[error("{0}")]
    Unavailable(String),
}

impl Service {
    /// None until the first version is loaded.
    pub fn release(&self) -> Option<Arc<Release>> {
        None
    }

    /// Whether every worker has stepped lately. It doesn't depend on the broker.
    pub fn healthy(&self, _now: Micros) -> bool {
        false
    }

    /// Whether every worker has joined and restored, and the instance isn't stopping.
    pub fn ready(&self) -> bool {
        false
    }

    /// This instance's figures, about a second old.
    pub fn status(&self) -> Arc<Status> {
        Arc::default()
    }

    /// The figures of every running instance, this one included, by name.
    pub fn instances(&self) -> Vec<Arc<Status>> {
        Vec::new()
    }

    /// Writes the change to the catalog topic, and blocks until it is known whether it counted.
    /// Returns the version, which [`Self::release`] then has. With `based_on`, it counts only if
    /// that is still the current version.
    pub fn submit(&self, _: Change, _based_on: Option<u64>, _: Duration) -> Result<u64, Refusal> {
        Err(Refusal::Unavailable("the service is starting".into()))
    }
}
