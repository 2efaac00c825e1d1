//! Reads an application's internal topics from outside, without joining its group.

use std::ops::{ControlFlow, Range};
use std::time::{Duration, Instant};

use super::backtest::Broker;
use super::source::Failure;
use crate::event::MILLISECOND;
use crate::runtime::task::checkpoint::Stored;
use crate::runtime::versions::catalog_log::CatalogLog;
use crate::runtime::{
    Deployment, Fetch, Fetched, LogError, PartitionReader, Restore, Seek, open_catalog,
};

const BATCH_RECORDS: usize = 64;
/// The transaction of an instance that was killed holds its partitions until it times out.
const PATIENCE: Duration = Duration::from_secs(120);

/// The version that the application runs, or would if it were started. None if it never ran.
pub fn read_catalog(broker: &impl Broker, topic: &str) -> Result<Option<Deployment>, Failure> {
    let offsets = broker.offsets_from(topic, Seek::Earliest)?.and_then(|all| all.first().cloned());
    let mut log = CatalogLog::default();
    read_partition(&mut broker.fetcher()?, (topic, 0), offsets.unwrap_or_default(), |record| {
        log.apply(record.offset(), record.key().unwrap_or_default(), record.value())?;
        Ok(())
    })?;
    let opened = (log.version > 0).then(|| open_catalog(&mut log)).transpose();
    Ok(opened.map_err(|why| format!("{topic}: {why}"))?)
}

/// A task's last whole checkpoint below `end`.
pub fn read_task(
    fetcher: &mut impl Fetch,
    (topic, task): (&str, u32),
    end: i64,
) -> Result<Stored, Failure> {
    let mut restore = Restore::default();
    restore.end = Some(end);
    until_done(fetcher, (topic, task as i32), |fetcher| {
        Ok((restore.read(fetcher, (topic, task), 0)?, restore.is_done()))
    })?;
    Ok(Stored::new(restore.finish()).map_err(|why| format!("{topic}[{task}]: {why}"))?)
}

/// Gives `take` the committed records at these offsets.
pub fn read_partition<F: Fetch>(
    fetcher: &mut F,
    (topic, partition): (&str, i32),
    offsets: Range<i64>,
    mut take: impl FnMut(&F::Record) -> Result<(), Failure>,
) -> Result<(), Failure> {
    if offsets.is_empty() {
        return Ok(());
    }
    let mut reader = PartitionReader::new(topic, partition, offsets);
    until_done(fetcher, (topic, partition), |fetcher| {
        let read = reader.read(fetcher, BATCH_RECORDS, |record| match take(record) {
            Ok(()) => ControlFlow::Continue(()),
            Err(why) => {
                let offset = record.offset();
                ControlFlow::Break(LogError::Stop(format!(
                    "{topic}[{partition}] at {offset}: {why}"
                )))
            }
        });
        Ok((read?, reader.is_done()))
    })
}

/// `read` returns whether it read anything, and whether it is done.
fn until_done<F: Fetch>(
    fetcher: &mut F,
    (topic, partition): (&str, i32),
    mut read: impl FnMut(&mut F) -> Result<(bool, bool), LogError>,
) -> Result<(), Failure> {
    let mut heard = Instant::now();
    loop {
        let cause = match read(fetcher) {
            Ok((_, true)) => break,
            Ok((true, _)) => {
                heard = Instant::now();
                continue;
            }
            Ok(_) => "the broker is unreachable, or a transaction is open there".to_owned(),
            Err(LogError::Retry(cause)) => cause,
            Err(lasting) => return Err(lasting.into()),
        };
        if heard.elapsed() > PATIENCE {
            return Err(
                format!("{topic}[{partition}] gave nothing for {PATIENCE:?}: {cause}").into()
            );
        }
        fetcher.wait(100 * MILLISECOND);
    }
    fetcher.stop(topic, partition);
    Ok(())
}
