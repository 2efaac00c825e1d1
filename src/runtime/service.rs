//! The handle by which the server and the command line reach a running instance.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use super::config::Config;
use super::metrics::status::Status;
use super::requests::{Change, Offer, Refusal, Request};
use super::shared::SharedState;
use super::versions::deployment::Deployment;
use crate::catalog::Sources;
use crate::engine::Tables;
use crate::event::{MINUTE, Micros, SECOND};
use crate::format::Schemas;

/// Loading a large state or a slow schema registry can hold a worker in one step for a while.
const LONGEST_STEP: Micros = 2 * MINUTE;
/// Kafka is out of reach once it has left the controller without an answer for this long.
const LONGEST_ANSWER: Micros = 4 * SECOND;

/// One instance of the service. Clones are handles to the same instance.
#[derive(Clone)]
pub struct Service(pub(super) Arc<SharedState>);

impl Service {
    pub fn new(config: Config, schemas: Arc<dyn Schemas>, now: Micros) -> Self {
        Self(Arc::new(SharedState::new(config, schemas, now)))
    }

    /// Offers the pattern files, before the controller's first step and whenever they change.
    /// `modified` is the latest modification time among them. An error is why they can't be read.
    pub fn offer_files(&self, files: Result<Sources, String>, modified: Micros) {
        self.0.requests().offer = Some(Offer { files, modified });
    }

    /// Turns unready, and makes the workers commit and finish, and then the controller.
    pub fn stop(&self) {
        self.0.stop();
    }

    /// None until the first version is loaded.
    pub fn deployment(&self) -> Option<Arc<Deployment>> {
        self.0.control().deployment.clone()
    }

    pub fn config(&self) -> &Config {
        &self.0.config
    }

    #[cfg(test)]
    pub fn budget(&self) -> &crate::engine::Budget {
        &self.0.budget
    }

    pub fn tables(&self) -> Tables {
        self.0.tables.clone()
    }

    /// Whether every worker has stepped lately. It doesn't depend on the broker.
    pub fn healthy(&self, now: Micros) -> bool {
        let running = self.0.workers().filter(|worker| !worker.done);
        running.filter_map(|worker| worker.stepped_at).all(|at| now - at < LONGEST_STEP)
    }

    /// Whether every worker has joined and restored, and the instance isn't stopping.
    pub fn ready(&self) -> bool {
        !self.0.is_stopping() && self.deployment().is_some() && self.0.workers().all(|it| it.ready)
    }

    /// Since when Kafka has been out of reach, if it is.
    pub fn unreachable_since(&self, now: Micros) -> Option<Micros> {
        self.0.control().unanswered_since.filter(|since| now - since >= LONGEST_ANSWER)
    }

    /// This instance's figures, a fraction of a second old.
    pub fn status(&self) -> Arc<Status> {
        let mut status = self.0.control().instance.clone();
        status.ready = self.ready();
        status.catalog_version = self.deployment().map_or(0, |deployment| deployment.edition);
        for worker in self.0.workers() {
            status.at = status.at.max(worker.stepped_at.unwrap_or(status.started_at));
            status.merge(&worker.figures);
            status.merge(&worker.pattern_figures);
            status.stall = status.stall.into_iter().chain(worker.stall).min();
        }
        Arc::new(status)
    }

    /// The figures of every running instance, this one included, by name.
    pub fn instances(&self) -> Vec<Arc<Status>> {
        let mut instances = self.0.control().peers.clone();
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
        let (reply, answer) = mpsc::channel();
        let request = Request { change, based_on, reply };
        match self.0.is_stopping() {
            true => request.turn_away("this instance is stopping"),
            false => self.0.requests().push(request),
        }
        answer
    }
}
