//! Stand-ins for the plan's and the engine's types, and the shape of the two loops.

use std::sync::Arc;

use super::{Admin, Config, Log, Service};
use crate::catalog::{Sources, Table};
use crate::event::{Micros, Value};
use crate::format::Schemas;

pub struct Plan;

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Observed;

impl Observed {
    pub fn merge(&mut self, _: &Self) {}
}

/// Why the service must stop, in words for the operator.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Fault(pub String);

/// What the caller of `step` does next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// Step again. The step has already waited, if there was nothing to do.
    Step,
    /// The service was stopped and all is committed: close the log.
    Done,
}

/// Reads the file of a table: its keys and rows, or None if the file is unchanged since the last
/// call for this table and `again` is false.
pub type ReadTable =
    Box<dyn FnMut(&Table, bool) -> Result<Option<Vec<(Value, Value)>>, String> + Send>;

impl Service {
    pub fn new(_: Config, _: Arc<dyn Schemas>, _now: Micros) -> Self {
        unimplemented!()
    }

    /// Offers the pattern files, at the start and whenever they change. `modified` is the latest
    /// modification time among them. An error is why they can't be read.
    pub fn offer_files(&self, _: Result<Sources, String>, _modified: Micros) {}

    /// Turns unready, and makes the workers commit and finish, and then the steward.
    pub fn stop(&self) {}
}

pub struct Worker<L>(L);

impl<L: Log> Worker<L> {
    pub fn new(_: Service, _index: usize, log: L) -> Self {
        Self(log)
    }

    pub fn step(&mut self, _now: Micros) -> Result<Next, Fault> {
        Ok(Next::Done)
    }

    /// The committed lines of `PRINT` sinks.
    pub fn take_printed(&mut self) -> Vec<u8> {
        Vec::new()
    }
}

pub struct Steward<A>(A);

impl<A: Admin> Steward<A> {
    /// Creates or checks the internal topics and the dead-letter topic.
    pub fn new(_: Service, admin: A, _: ReadTable) -> Result<Self, super::LogError> {
        Ok(Self(admin))
    }

    pub fn step(&mut self, _now: Micros) -> Result<Next, Fault> {
        Ok(Next::Done)
    }
}
