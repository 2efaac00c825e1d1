//! What an instance is asked to do: to run new pattern files, or to make a change through the API.

use std::collections::VecDeque;
use std::sync::mpsc;

use crate::catalog::{Problems, Sources};
use crate::event::Micros;

const MOST_WAITING: usize = 1_000;

/// What waits for the controller.
#[derive(Default)]
pub struct Requests {
    /// Only the last offer of files counts.
    pub offer: Option<Offer>,
    changes: VecDeque<Request>,
}

impl Requests {
    /// Refuses the request if too many wait.
    pub fn push(&mut self, request: Request) {
        match self.changes.len() < MOST_WAITING {
            true => self.changes.push_back(request),
            false => request.turn_away("this instance has too many changes waiting"),
        }
    }

    pub fn pop(&mut self) -> Option<Request> {
        self.changes.pop_front()
    }
}

impl Request {
    pub fn turn_away(self, why: &str) {
        self.reply.send(Err(Refusal::Unavailable(why.into()))).ok();
    }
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
