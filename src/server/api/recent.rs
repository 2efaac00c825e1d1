//! Reads a bounded stretch of some topics into memory.

use std::ops::Range;
use std::time::{Duration, Instant};

use super::error::{Code, Error, unavailable};
use crate::event::Micros;
use crate::format::Record;
use crate::server::clock::now;
use crate::server::topics::{Place, TopicReader, TopicRecord, Topics};

pub const USUAL_RECORDS: usize = 10_000;
pub const MOST_RECORDS: usize = 500_000;
const MOST_BYTES: usize = 128 << 20;
const PATIENCE: Duration = Duration::from_secs(20);

/// The offsets to read in one partition.
#[derive(Clone, Debug, PartialEq)]
pub struct Stretch {
    pub from: Place,
    pub end: i64,
    /// How many earlier offsets the partition holds.
    pub passed_over: i64,
}

impl Stretch {
    pub fn holds(&self, place: &Place) -> bool {
        place.partition == self.from.partition
            && place.topic == self.from.topic
            && place.offset < self.end
    }

    pub fn is_read(&self, reader: &dyn TopicReader) -> bool {
        reader.position(&self.from.topic, self.from.partition).unwrap_or(self.from.offset)
            >= self.end
    }
}

/// Each partition's stretch, so that together they hold the last `most` offsets of the topic.
pub fn last_offsets(topics: &dyn Topics, topic: &str, most: usize) -> Result<Vec<Stretch>, String> {
    let held = topics.offsets(topic)?;
    let share = fair_share(&held, most as i64);
    let stretch = |(partition, held): (i32, Range<i64>)| {
        let offset = held.start.max(held.end - share);
        Stretch {
            from: Place { topic: topic.into(), partition, offset },
            end: held.end,
            passed_over: offset - held.start,
        }
    };
    Ok((0..).zip(held).map(stretch).collect())
}

/// The most to take of one partition. What a short one leaves unused goes to the others.
fn fair_share(held: &[Range<i64>], mut most: i64) -> i64 {
    let mut lengths: Vec<_> = held.iter().map(|range| range.end - range.start).collect();
    lengths.sort_unstable();
    for (done, length) in lengths.iter().enumerate() {
        let share = (most as u64).div_ceil((lengths.len() - done) as u64) as i64;
        if *length > share {
            return share;
        }
        most -= length;
    }
    lengths.last().copied().unwrap_or(0)
}

pub struct Excerpt {
    /// In order within each partition.
    pub records: Vec<TopicRecord>,
    stretches: Vec<Stretch>,
    /// When the ends of the stretches were known.
    pub read_at: Micros,
}

impl Excerpt {
    /// The last `most` offsets, shared evenly among the topics.
    pub fn last(topics: &dyn Topics, names: &[&str], most: usize) -> Result<Self, Error> {
        let mut stretches = Vec::new();
        for name in names {
            stretches.extend(
                last_offsets(topics, name, most.div_ceil(names.len())).map_err(unavailable)?,
            );
        }
        Self::read(topics, stretches)
    }

    /// The records stamped within `times`, found by the broker's index. If no topic has any, as
    /// when timestamps and event times differ, the last `otherwise` offsets.
    pub fn around(
        topics: &dyn Topics,
        names: &[&str],
        times: Range<Micros>,
        otherwise: usize,
    ) -> Result<Self, Error> {
        let mut stretches = Vec::new();
        for &name in names {
            let at = |time: Micros| topics.offsets_at(name, time.max(0)).map_err(unavailable);
            let bounds = at(times.start)?.into_iter().zip(at(times.end)?);
            let held = (0..).zip(topics.offsets(name).map_err(unavailable)?);
            stretches.extend(held.zip(bounds).map(|((partition, held), (start, end))| Stretch {
                from: Place { topic: name.into(), partition, offset: start.unwrap_or(held.end) },
                end: end.unwrap_or(held.end),
                // The caller chose the times to hold all that matters.
                passed_over: 0,
            }));
        }
        match stretches.iter().any(|stretch| stretch.from.offset < stretch.end) {
            true => Self::read(topics, stretches),
            false => Self::last(topics, names, otherwise),
        }
    }

    fn read(topics: &dyn Topics, stretches: Vec<Stretch>) -> Result<Self, Error> {
        let mut unread: Vec<_> =
            stretches.iter().filter(|each| each.from.offset < each.end).collect();
        let read_at = now();
        if unread.is_empty() {
            return Ok(Self { records: Vec::new(), stretches, read_at });
        }
        let places: Vec<_> = unread.iter().map(|stretch| stretch.from.clone()).collect();
        let mut reader = topics.read(&places).map_err(unavailable)?;
        let (started, mut records, mut bytes) = (Instant::now(), Vec::new(), 0);
        while !unread.is_empty() {
            match reader.next(Duration::from_millis(20)).map_err(unavailable)? {
                Some(record) if unread.iter().any(|stretch| stretch.holds(&record.place)) => {
                    bytes += record.value.as_ref().map_or(0, Vec::len);
                    records.push(record);
                }
                _ => unread.retain(|stretch| !stretch.is_read(&*reader)),
            }
            if bytes > MOST_BYTES || records.len() > 2 * MOST_RECORDS {
                return Err(Code::TooLarge
                    .because("that is more input than is read again: at most 128 MiB"));
            }
            if let Some(late) = unread.first().filter(|_| started.elapsed() > PATIENCE) {
                return Err(unavailable(format!(
                    "the topic `{}` was not read in time",
                    late.from.topic
                )));
            }
        }
        Ok(Self { records, stretches, read_at })
    }

    /// Without its tombstones.
    pub fn of_topic(&self, topic: &str) -> impl Iterator<Item = Record<'_>> {
        let records = self.records.iter().filter(move |record| record.place.topic == topic);
        records.filter_map(TopicRecord::for_decoding)
    }

    /// How many offsets lie before those read.
    pub fn passed_over(&self) -> i64 {
        self.stretches.iter().map(|stretch| stretch.passed_over).sum()
    }

    /// Whether the partition holds records before those read.
    pub fn is_cut(&self, topic: &str, partition: i32) -> bool {
        let mut cut = self.stretches.iter().filter(|stretch| stretch.passed_over > 0);
        cut.any(|stretch| stretch.from.topic == topic && stretch.from.partition == partition)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_partitions_leave_their_share_to_long_ones() {
        assert_eq!(fair_share(&[0..1000, 0..1000], 100), 50);
        assert_eq!(fair_share(&[5..5, 0..1000, 90..100], 100), 90);
        assert_eq!(fair_share(&[0..3, 0..7], 100), 7);
        assert_eq!(fair_share(&[0..9, 0..9, 0..9], 1), 1);
        assert_eq!(fair_share(&[0..9, 0..9], 0), 0);
        assert_eq!(fair_share(&[], 100), 0);
    }
}
