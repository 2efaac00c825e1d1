//! Follows one partition for the controller, and knows when it has caught up.

use std::ops::ControlFlow;

use crate::event::Text;
use crate::runtime::log::{Admin, LogError, Seek};
use crate::runtime::partition_reader::PartitionReader;

const RECORDS_A_STEP: usize = 4_096;

pub struct Follower {
    place: [(Text, i32); 1],
    /// How far before the end it begins.
    look_back: i64,
    /// None until the first offset is known, and again after retention has passed the reader.
    reader: Option<PartitionReader>,
    /// The end as it was when last asked for. None if it must be asked for.
    end: Option<i64>,
}

impl Follower {
    pub fn new(topic: &Text, partition: i32, look_back: Option<i64>) -> Self {
        let (place, look_back) = ([(topic.clone(), partition)], look_back.unwrap_or(i64::MAX));
        Self { place, look_back, reader: None, end: None }
    }

    pub fn has_caught_up(&self) -> bool {
        self.reader.as_ref().zip(self.end).is_some_and(|(reader, end)| reader.position() >= end)
    }

    /// Makes the next step fetch the end again, so that catching up covers all written until then.
    pub fn forget_end(&mut self) {
        self.end = None;
    }

    /// Gives `take` the records that have arrived. The one that it breaks at is given again later.
    /// Returns whether there were any.
    pub fn step<A: Admin>(
        &mut self,
        admin: &mut A,
        take: impl FnMut(&A::Record) -> ControlFlow<LogError>,
    ) -> Result<bool, LogError> {
        let mut offset = |seek| Ok(admin.offsets(&self.place, seek)?.first().copied().unwrap_or(0));
        let end = self.end.map_or_else(|| offset(Seek::End), Ok::<_, LogError>)?;
        let [(topic, partition)] = &self.place;
        let reader = match &mut self.reader {
            Some(reader) => reader,
            none => {
                let start = offset(Seek::Earliest)?.max(end - self.look_back);
                none.insert(PartitionReader::new(topic, *partition, start..i64::MAX))
            }
        };
        self.end = Some(end);
        let read = reader.read(admin, RECORDS_A_STEP, take);
        if matches!(read, Err(LogError::OutOfRange(_))) {
            (self.reader, self.end) = (None, None);
        }
        read
    }

    pub fn close(&self, admin: &mut impl Admin) {
        admin.stop(&self.place[0].0, self.place[0].1);
    }
}
