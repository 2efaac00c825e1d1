//! What a worker's log and the controller's client have in common: they read partitions.

use std::time::Duration;

use super::error::Error;
use super::fetcher::Fetcher;
use super::message::Message;
use crate::event::Micros;
use crate::runtime::{Batch, Fetch, LogError};

pub struct Client<Role> {
    pub(super) role: Role,
    pub(super) fetcher: Fetcher,
}

impl<Role> Fetch for Client<Role> {
    type Record = Message;

    fn start(&mut self, topic: &str, partition: i32, offset: Option<i64>) -> Result<(), LogError> {
        Ok(self.fetcher.start_at(topic, partition, offset)?)
    }

    fn stop(&mut self, topic: &str, partition: i32) {
        self.fetcher.stop(topic, partition);
    }

    fn take(
        &mut self,
        topic: &str,
        partition: i32,
        most: usize,
    ) -> Result<Batch<'_, Message>, LogError> {
        self.fetcher.take(topic, partition, most).map_err(|error| match error {
            // Reading goes on once it is granted, and patterns on other topics run meanwhile.
            Error::Denied { .. } => LogError::Retry(error.to_string()),
            other => other.into(),
        })
    }

    fn wait(&mut self, longest: Micros) {
        self.fetcher.wait(Duration::from_micros(longest.max(0) as u64));
    }
}

/// For a reader that a person waits for: unlike a [`Client`], it doesn't wait out a missing ACL.
impl Fetch for Fetcher {
    type Record = Message;

    fn start(&mut self, topic: &str, partition: i32, offset: Option<i64>) -> Result<(), LogError> {
        Ok(self.start_at(topic, partition, offset)?)
    }

    fn stop(&mut self, topic: &str, partition: i32) {
        Fetcher::stop(self, topic, partition);
    }

    fn take(
        &mut self,
        topic: &str,
        partition: i32,
        most: usize,
    ) -> Result<Batch<'_, Message>, LogError> {
        Ok(Fetcher::take(self, topic, partition, most)?)
    }

    fn wait(&mut self, longest: Micros) {
        Fetcher::wait(self, Duration::from_micros(longest.max(0) as u64));
    }
}
