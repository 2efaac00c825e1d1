//! Lets the server and backtests read topics, without their knowing of rdkafka.

use std::collections::VecDeque;
use std::ops::{ControlFlow, Range};
use std::time::{Duration, Instant};

use crate::event::{Micros, Text};
use crate::kafka::{Cluster, Fetcher, Message, Seek};
use crate::offline::Broker;
use crate::runtime::{LogError, PartitionReader};
use crate::server::{Place, TopicReader, TopicRecord, Topics};

/// Few, so that the partitions take turns.
const RECORDS_PER_TURN: usize = 64;

impl Broker for Cluster {
    type Fetcher = Fetcher;

    fn fetcher(&self) -> Result<Fetcher, LogError> {
        Ok(Cluster::fetcher(self)?)
    }

    fn offsets_from(&self, topic: &str, start: Seek) -> Result<Option<Vec<Range<i64>>>, LogError> {
        let Some(count) = self.partitions(topic)? else { return Ok(None) };
        let partitions: Vec<_> = (0..count).map(|partition| (topic, partition)).collect();
        let (starts, ends) =
            (self.offsets(&partitions, start)?, self.offsets(&partitions, Seek::End)?);
        Ok(Some(starts.into_iter().zip(ends).map(|(start, end)| start..end).collect()))
    }
}

impl Topics for Cluster {
    fn offsets(&self, topic: &str) -> Result<Vec<Range<i64>>, String> {
        self.ranges(topic).map_err(|error| error.to_string())
    }

    fn offsets_at(&self, topic: &str, time: Micros) -> Result<Vec<Option<i64>>, String> {
        let ranges = Topics::offsets(self, topic)?;
        let partitions: Vec<_> = (0..ranges.len() as i32).map(|number| (topic, number)).collect();
        let found =
            self.offsets(&partitions, Seek::Time(time)).map_err(|error| error.to_string())?;
        Ok(found.into_iter().zip(ranges).map(|(at, held)| (at < held.end).then_some(at)).collect())
    }

    fn read(&self, from: &[Place]) -> Result<Box<dyn TopicReader>, String> {
        let mut fetcher = self.fetcher().map_err(|error| error.to_string())?;
        let mut partitions = Vec::new();
        for Place { topic, partition, offset } in from {
            let mut reader = PartitionReader::new(topic, *partition, *offset..i64::MAX);
            reader.start(&mut fetcher).map_err(|error| error.to_string())?;
            partitions.push(reader);
        }
        Ok(Box::new(Reader { fetcher, partitions, ready: VecDeque::new() }))
    }
}

/// Takes from its partitions in turn.
struct Reader {
    fetcher: Fetcher,
    partitions: Vec<PartitionReader>,
    ready: VecDeque<TopicRecord>,
}

impl TopicReader for Reader {
    fn next(&mut self, wait: Duration) -> Result<Option<TopicRecord>, String> {
        let started = Instant::now();
        while self.ready.is_empty() {
            for reader in &mut self.partitions {
                let (topic, partition) = (Text::from(reader.topic()), reader.partition());
                let keep = |record: &Message| {
                    self.ready.push_back(copy(record, &topic, partition));
                    ControlFlow::Continue(())
                };
                reader
                    .read(&mut self.fetcher, RECORDS_PER_TURN, keep)
                    .map_err(|error| error.to_string())?;
            }
            match wait.checked_sub(started.elapsed()) {
                Some(left) if self.ready.is_empty() => self.fetcher.wait(left),
                _ => break,
            }
        }
        Ok(self.ready.pop_front())
    }

    fn position(&self, topic: &str, partition: i32) -> Option<i64> {
        let mut unread = self.ready.iter().map(|record| &record.place);
        let next = unread.find(|place| place.topic == topic && place.partition == partition);
        next.map(|place| place.offset).or_else(|| {
            let mut readers = self.partitions.iter();
            Some(readers.find(|it| it.topic() == topic && it.partition() == partition)?.position())
        })
    }
}

fn copy(record: &Message, topic: &str, partition: i32) -> TopicRecord {
    let header = |(name, value): (&[u8], Option<&[u8]>)| {
        (String::from_utf8_lossy(name).into_owned(), value.unwrap_or_default().to_vec())
    };
    TopicRecord {
        place: Place { topic: topic.into(), partition, offset: record.offset() },
        timestamp: record.timestamp(),
        key: record.key().map(Vec::from),
        value: record.value().map(Vec::from),
        headers: record.headers().map(header).collect(),
    }
}
