//! Reads some offsets of one partition of an input, waiting out short outages.

use std::ops::{ControlFlow, Range};
use std::time::{Duration, Instant};

use super::observer::Observer;
use super::source::Failure;
use crate::event::{MILLISECOND, Text};
use crate::format::{DecodeError, Record};
use crate::runtime::{Fetch, Fetched, LogError, PartitionReader, Seek, for_decoding};

const BATCH_RECORDS: usize = 1024;
/// How long the broker or the registry may give nothing. The service would wait for ever.
const PATIENCE: Duration = Duration::from_secs(30);

/// What a backtest needs of Kafka. Calls block.
pub trait Broker {
    type Fetcher: Fetch;

    fn fetcher(&self) -> Result<Self::Fetcher, LogError>;

    /// Each partition's offsets from `start` to its present end. None if there is no such topic.
    fn offsets_from(&self, topic: &str, start: Seek) -> Result<Option<Vec<Range<i64>>>, LogError>;
}

/// Some offsets of one partition.
pub struct Stretch<F> {
    pub reader: PartitionReader,
    /// A fetcher reads a partition at one position, so a topic's second stream needs its own.
    pub fetcher: Option<F>,
}

/// Takes a record, and whether it is a tombstone.
type Take<'a> = dyn FnMut(&Record, bool) -> Result<(), DecodeError> + 'a;

impl<F: Fetch> Stretch<F> {
    pub fn new(topic: &str, partition: i32, offsets: Range<i64>) -> Self {
        Self { reader: PartitionReader::new(topic, partition, offsets), fetcher: None }
    }

    /// Gives the next records to `take`. False if there were none left.
    pub fn read(
        &mut self,
        shared: &mut F,
        observer: &mut dyn Observer,
        take: &mut Take,
    ) -> Result<bool, Failure> {
        let Self { reader, fetcher } = self;
        if reader.is_done() {
            fetcher.take().as_mut().unwrap_or(shared).stop(reader.topic(), reader.partition());
            return Ok(false);
        }
        let fetcher = fetcher.as_mut().unwrap_or(shared);
        let (topic, partition) = (Text::from(reader.topic()), reader.partition());
        let (start, began) = (reader.position(), Instant::now());
        loop {
            let read = reader.read(fetcher, BATCH_RECORDS, |message| {
                let record = for_decoding(message, partition);
                match patiently(observer, &mut || take(&record, message.value().is_none())) {
                    Ok(None) => {}
                    Ok(Some(cause)) => {
                        observer.unreadable(None, &place(&topic, partition, record.offset), &cause)
                    }
                    Err(outage) => return ControlFlow::Break(LogError::Stop(outage.to_string())),
                }
                ControlFlow::Continue(())
            });
            let cause = match read {
                Ok(_) if reader.position() > start => break,
                Ok(_) => "the broker is unreachable, or a transaction is open there".to_owned(),
                Err(LogError::Retry(cause)) => cause,
                Err(lasting) => return Err(lasting.into()),
            };
            if began.elapsed() > PATIENCE {
                let place = place(&topic, partition, start);
                return Err(format!("{place} gave nothing for {PATIENCE:?}: {cause}").into());
            }
            fetcher.wait(100 * MILLISECOND);
        }
        observer.passed_offsets(reader.position() - start);
        Ok(true)
    }
}

pub fn place(topic: &str, partition: i32, offset: i64) -> String {
    format!("{topic}[{partition}] offset {offset}")
}

/// Waits out a short outage of the registry. Gives the cause if the record is bad.
fn patiently(
    observer: &mut dyn Observer,
    attempt: &mut dyn FnMut() -> Result<(), DecodeError>,
) -> Result<Option<String>, DecodeError> {
    let mut began = None;
    loop {
        match attempt() {
            Ok(()) => return Ok(None),
            Err(DecodeError::Bad { message, .. }) => return Ok(Some(message)),
            Err(outage) if began.get_or_insert_with(Instant::now).elapsed() > PATIENCE => {
                return Err(outage);
            }
            Err(outage) => observer.warn(format!("waiting: {outage}")),
        }
        std::thread::sleep(Duration::from_millis(250));
    }
}
