//! Follows one partition for the controller, and knows when it has caught up.

use std::ops::ControlFlow;

use crate::event::Text;
use crate::runtime::log::{Admin, Fetched, LogError, Seek};

const RECORDS_A_STEP: usize = 4_096;

pub struct Follower {
    place: [(Text, i32); 1],
    /// How far before the end it begins.
    look_back: i64,
    position: Option<i64>,
    /// The end as it was when last asked for. None if it must be asked for.
    end: Option<i64>,
    fetching: bool,
}

impl Follower {
    pub fn new(topic: &Text, partition: i32, look_back: Option<i64>) -> Self {
        let (place, look_back) = ([(topic.clone(), partition)], look_back.unwrap_or(i64::MAX));
        Self { place, look_back, position: None, end: None, fetching: false }
    }

    pub fn has_caught_up(&self) -> bool {
        self.position.zip(self.end).is_some_and(|(position, end)| position >= end)
    }

    /// It will have caught up only when it has read all that is written by its next step.
    pub fn forget_end(&mut self) {
        self.end = None;
    }

    /// Gives `take` the records that have arrived. The one that it breaks at is given again later.
    /// Returns whether there were any.
    pub fn step<A: Admin>(
        &mut self,
        admin: &mut A,
        mut take: impl FnMut(&A::Record) -> ControlFlow<LogError>,
    ) -> Result<bool, LogError> {
        let mut offset = |seek| Ok(admin.offsets(&self.place, seek)?.first().copied().unwrap_or(0));
        let end = self.end.map_or_else(|| offset(Seek::End), Ok::<_, LogError>)?;
        let position = match self.position {
            Some(position) => position,
            None => offset(Seek::Earliest)?.max(end - self.look_back),
        };
        (self.position, self.end) = (Some(position), Some(end));
        let [(topic, partition)] = &self.place;
        if !self.fetching {
            admin.start(topic, *partition, Some(position))?;
            self.fetching = true;
        }
        let batch = admin.take(topic, *partition, RECORDS_A_STEP).inspect_err(|error| {
            if matches!(error, LogError::OutOfRange(_)) {
                (self.position, self.end, self.fetching) = (None, None, false);
            }
        })?;
        for record in batch.records {
            if let ControlFlow::Break(error) = take(record) {
                (self.position, self.fetching) = (Some(record.offset()), false);
                return Err(error);
            }
        }
        self.position = Some(position.max(batch.position));
        Ok(!batch.records.is_empty())
    }

    pub fn close(&self, admin: &mut impl Admin) {
        admin.stop(&self.place[0].0, self.place[0].1);
    }
}
