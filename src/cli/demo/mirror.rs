//! A copy of the demo's newest records, from which the console reads.
//!
//! The in-process broker gives one batch for each fetch and has no index by time. The city writes
//! tiny batches, so reading minutes of it again from there would take thousands of round trips.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use crate::event::Micros;
use crate::server::{Place, TopicReader, TopicRecord, Topics};

const KEPT_PER_PARTITION: usize = 10_000;

#[derive(Default)]
struct Partition {
    records: VecDeque<TopicRecord>,
    /// The next offset to be copied.
    position: i64,
}

type Partitions = BTreeMap<String, Vec<Partition>>;

#[derive(Clone)]
pub struct Mirror {
    source: Arc<dyn Topics>,
    copy: Arc<(Mutex<Partitions>, Condvar)>,
}

impl Mirror {
    /// Follows these topics, which are still empty. Others are read from `source`.
    pub fn start(source: Arc<dyn Topics>, topics: &[&str]) -> Result<Self, String> {
        let (mut partitions, mut places) = (Partitions::new(), Vec::new());
        for &topic in topics {
            for partition in 0..source.offsets(topic)?.len() as i32 {
                partitions.entry(topic.into()).or_default().push(Partition::default());
                places.push(Place { topic: topic.into(), partition, offset: 0 });
            }
        }
        let mirror = Self { source, copy: Arc::new((Mutex::new(partitions), Condvar::new())) };
        let follower = mirror.clone();
        thread::spawn(move || {
            if let Err(error) = follower.follow(&places) {
                tracing::warn!("the console gets no more events: {error}");
            }
        });
        Ok(mirror)
    }

    fn partitions(&self) -> MutexGuard<'_, Partitions> {
        self.copy.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn follow(&self, places: &[Place]) -> Result<(), String> {
        let mut reader = self.source.read(places)?;
        loop {
            let record = reader.next(Duration::from_millis(100))?;
            let mut partitions = self.partitions();
            if let Some(record) = record
                && let Some(copy) = partitions.get_mut(&record.place.topic)
                && let Some(Partition { records, .. }) =
                    copy.get_mut(record.place.partition as usize)
            {
                if records.len() == KEPT_PER_PARTITION {
                    records.pop_front();
                }
                records.push_back(record);
            }
            for (topic, copy) in partitions.iter_mut() {
                for (number, partition) in (0..).zip(copy) {
                    partition.position = reader.position(topic, number).unwrap_or(0);
                }
            }
            self.copy.1.notify_all();
        }
    }
}

impl Topics for Mirror {
    fn offsets(&self, topic: &str) -> Result<Vec<Range<i64>>, String> {
        let mut held = self.source.offsets(topic)?;
        for (held, copy) in held.iter_mut().zip(self.partitions().get(topic).into_iter().flatten())
        {
            if copy.records.len() == KEPT_PER_PARTITION {
                held.start = copy.records[0].place.offset.min(held.end);
            }
        }
        Ok(held)
    }

    fn offsets_at(&self, topic: &str, time: Micros) -> Result<Vec<Option<i64>>, String> {
        let first = |copy: &Partition| {
            let found = copy.records.iter().find(|record| record.timestamp >= Some(time));
            found.map(|record| record.place.offset)
        };
        let found = self.partitions().get(topic).map(|copy| copy.iter().map(first).collect());
        found.map_or_else(|| self.source.offsets_at(topic, time), Ok)
    }

    fn read(&self, from: &[Place]) -> Result<Box<dyn TopicReader>, String> {
        match from.iter().all(|place| self.partitions().contains_key(&place.topic)) {
            true => Ok(Box::new(Reader { mirror: self.clone(), places: from.to_vec() })),
            false => self.source.read(from),
        }
    }
}

struct Reader {
    mirror: Mirror,
    /// The next offset to read in each partition.
    places: Vec<Place>,
}

impl TopicReader for Reader {
    fn next(&mut self, wait: Duration) -> Result<Option<TopicRecord>, String> {
        let (started, mut partitions) = (Instant::now(), self.mirror.partitions());
        loop {
            for place in &mut self.places {
                let copy = partitions
                    .get(&place.topic)
                    .and_then(|copy| copy.get(place.partition as usize));
                let Some(Partition { records, position }) = copy else { continue };
                let next = records
                    .get(records.partition_point(|record| record.place.offset < place.offset));
                place.offset =
                    next.map_or(place.offset.max(*position), |record| record.place.offset + 1);
                if next.is_some() {
                    return Ok(next.cloned());
                }
            }
            let Some(left) = wait.checked_sub(started.elapsed()) else { return Ok(None) };
            let woken = self.mirror.copy.1.wait_timeout(partitions, left);
            partitions = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    fn position(&self, topic: &str, partition: i32) -> Option<i64> {
        let place =
            self.places.iter().find(|place| place.topic == topic && place.partition == partition);
        place.map(|place| place.offset)
    }
}
