//! Reads an application's internal topics from outside, without joining its group.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};
use std::time::{Duration, Instant};

use super::source::Failure;
use super::stretch::Broker;
use crate::engine::{Engine, Limits, Tables};
use crate::event::MILLISECOND;
use crate::plan::PatternId;
use crate::runtime::task::checkpoint::Stored;
use crate::runtime::versions::catalog_log::CatalogLog;
use crate::runtime::{
    Deployment, Fetch, Fetched, LogError, Opened, PartitionReader, Restore, Seek,
};

const BATCH_RECORDS: usize = 64;
/// The transaction of an instance that was killed holds its partitions until it times out.
const PATIENCE: Duration = Duration::from_secs(120);

/// The version that the application runs, or would if it were started. It is 0 if it never ran.
pub fn read_catalog(broker: &impl Broker, topic: &str) -> Result<Opened, Failure> {
    let offsets = broker.offsets_from(topic, Seek::Earliest)?.and_then(|all| all.first().cloned());
    let mut log = CatalogLog::default();
    read_partition(&mut broker.fetcher()?, (topic, 0), offsets.unwrap_or_default(), |record| {
        log.apply(record.offset(), record.key().unwrap_or_default(), record.value())?;
        Ok(())
    })?;
    Ok(Opened::new(&mut log).map_err(|why| format!("{topic}: {why}"))?)
}

/// How many deadlines of each of these patterns wait in the last checkpoints. It restores one task
/// at a time.
pub fn waiting_deadlines(
    (broker, changelog): (&impl Broker, &str),
    deployment: &Deployment,
    (tables, limits): (&Tables, Limits),
    patterns: &[PatternId],
) -> Result<BTreeMap<PatternId, u64>, Failure> {
    let partitions = broker.offsets_from(changelog, Seek::Earliest)?.unwrap_or_default();
    let (mut fetcher, tasks) = (broker.fetcher()?, partitions.len() as u32);
    let mut counts: BTreeMap<_, _> = patterns.iter().map(|pattern| (*pattern, 0)).collect();
    for (task, offsets) in (0..).zip(partitions) {
        let stored = read_task(&mut fetcher, (changelog, task), offsets.end)?;
        let mut engine = Engine::new(deployment.plan.clone(), tables.clone(), limits, task, tasks);
        for (group, wiring) in deployment.wiring.groups.iter().enumerate() {
            engine.set_in_place(group, wiring.in_place);
        }
        engine.restore(stored.engine)?;
        counts.iter_mut().for_each(|(pattern, count)| *count += engine.waiting_deadlines(*pattern));
    }
    Ok(counts)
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
