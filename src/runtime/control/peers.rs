//! The status topic: each instance writes its figures there, and reads those of the others.
//!
//! A record's key is the instance's name. Its value is `{"format": 1, "status": {...}}`.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::follower::Follower;
use crate::event::{MINUTE, Micros, SECOND, Text};
use crate::runtime::log::{Admin, Fetched, LogError};
use crate::runtime::metrics::status::Status;
use crate::runtime::pace::Pace;
use crate::runtime::records::{PIECE_BYTES, Records};
use crate::runtime::service::Service;
use crate::runtime::shared::SharedState;

const FORMAT: u32 = 1;
/// An instance with no news writes this often.
const HEARTBEAT: Micros = 2 * SECOND;
/// One with very many patterns may be this slow, and so is one of release 0.1.0.
const SLOWEST_HEARTBEAT: Micros = 5 * SECOND;
/// An instance that hasn't written for this long is taken to be gone.
const EXPIRY: Micros = 3 * SLOWEST_HEARTBEAT;
/// After this long, whoever notices removes its record.
const BURIAL: Micros = 10 * MINUTE;
/// Enough records to hold the last of every running instance.
const LOOK_BACK: i64 = 256;
const MOST_PATTERNS: usize = 1_000;

#[derive(Serialize, Deserialize)]
struct Posted {
    format: u32,
    status: Status,
}

pub struct Peers {
    follower: Follower,
    others: BTreeMap<Text, Arc<Status>>,
    looked: Pace,
    /// Gathering takes longer with many patterns, and is then done less often.
    interval: Micros,
    written: Pace,
    news: u64,
}

impl Peers {
    pub fn new(shared: &SharedState) -> Self {
        let follower = Follower::new(&shared.topics.status, 0, Some(LOOK_BACK));
        let (others, looked, written) = Default::default();
        Self { follower, others, looked, interval: SECOND, written, news: 0 }
    }

    /// The other instances that have written lately. None until that is known.
    pub fn running(&self, now: Micros) -> Option<impl Iterator<Item = &Arc<Status>>> {
        let running = self.others.values().filter(move |status| now - status.at < EXPIRY);
        self.follower.has_caught_up().then_some(running)
    }

    pub fn step(
        &mut self,
        admin: &mut impl Admin,
        service: &Service,
        now: Micros,
    ) -> Result<bool, LogError> {
        let shared = &service.0;
        let is_live = self.follower.has_caught_up();
        let busy = self.follower.step(admin, |record| {
            let name = Text::from_utf8_lossy(record.key().unwrap_or_default());
            if name != shared.config.instance {
                match record.value().and_then(decode) {
                    Some(status) => {
                        // Going by this instance's clock, a peer's may be wrong and do no harm.
                        let heard_at = if is_live { now } else { status.at };
                        let overdue_at = Some(heard_at + patience_with(&status));
                        self.others.insert(name, Status { overdue_at, ..status }.into())
                    }
                    None => self.others.remove(&name),
                };
            }
            ControlFlow::Continue(())
        });
        shared.control().peers = self.running(now).into_iter().flatten().cloned().collect();
        let busy = busy?;
        if !self.looked.is_due(self.interval, now) {
            return Ok(busy);
        }
        let status = service.status();
        self.interval = (status.patterns.len() as Micros * 50).clamp(SECOND, SLOWEST_HEARTBEAT);
        let news = news_in(&status);
        if news == self.news && !self.written.has_passed(HEARTBEAT, now) {
            return Ok(busy);
        }
        let (topic, mut records) = (&shared.topics.status, Records::default());
        records.push_to(
            topic,
            0,
            status.instance.as_bytes(),
            Some(&encode(&status, self.interval.max(HEARTBEAT), now)),
        );
        for (name, _) in self.others.extract_if(.., |_, status| now - status.at > BURIAL) {
            records.push_to(topic, 0, name.as_bytes(), None);
        }
        shared.control().unanswered_since.get_or_insert(now);
        admin.append(&records)?;
        shared.control().unanswered_since = None;
        self.news = news;
        self.written.mark(now);
        Ok(busy)
    }

    /// Removes this instance's record, unless the broker is plainly out of reach.
    pub fn leave(&mut self, admin: &mut impl Admin, shared: &SharedState, now: Micros) {
        if !self.written.has_passed(EXPIRY, now) {
            let mut records = Records::default();
            records.push_to(&shared.topics.status, 0, shared.config.instance.as_bytes(), None);
            admin.append(&records).ok();
        }
    }
}

/// How long after a report the next is overdue.
fn patience_with(status: &Status) -> Micros {
    let heartbeat = if status.heartbeat > 0 { status.heartbeat } else { SLOWEST_HEARTBEAT };
    2 * heartbeat.min(SLOWEST_HEARTBEAT) + SECOND
}

/// A hash of the figures that change only when something happens.
fn news_in(status: &Status) -> u64 {
    let tasks =
        status.tasks.iter().map(|task| (task.task, task.entries, task.restoring.map(|it| it.done)));
    let streams = status.streams.values().map(|it| (it.bytes, it.events_per_second.to_bits()));
    let matches = status.commits.detection_latency.count();
    let instance = (status.ready, status.catalog_version, status.files, &status.reload_error);
    let news = (tasks.collect::<Vec<_>>(), streams.collect::<Vec<_>>(), matches, instance);
    ahash::RandomState::with_seeds(1, 2, 3, 4).hash_one(news)
}

/// Names fewer patterns, and at last no partitions or streams, until it fits in a record.
fn encode(status: &Status, heartbeat: Micros, now: Micros) -> Vec<u8> {
    let mut posted = Posted {
        format: FORMAT,
        status: Status { at: now, heartbeat, ..status.bounded(MOST_PATTERNS) },
    };
    loop {
        let bytes = serde_json::to_vec(&posted).unwrap_or_default();
        let status = &mut posted.status;
        if bytes.len() <= PIECE_BYTES {
            return bytes;
        } else if !status.patterns.is_empty() {
            *status = status.bounded(status.patterns.len() / 2);
        } else if status.tasks.iter().any(|task| !task.partitions.is_empty()) {
            for task in &mut status.tasks {
                task.partitions.sort_by_key(|it| std::cmp::Reverse((it.holds_clock, it.lag)));
                task.partitions.truncate(task.partitions.len() / 2);
            }
        } else {
            let instance = std::mem::take(&mut status.instance);
            let Status { files, newest_format, .. } = *status;
            *status = Status { instance, at: now, files, newest_format, ..Status::default() };
        }
    }
}

fn decode(value: &[u8]) -> Option<Status> {
    let posted: Posted = serde_json::from_slice(value).ok()?;
    (posted.format == FORMAT).then_some(posted.status)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::metrics::status::PatternStatus;

    #[test]
    fn the_format_is_pinned_and_unknown_fields_are_passed_over() {
        let pinned = br#"{"format":1,"status":{"instance":"a","at":5,"files":7,"later":true,
            "tasks":[{"task":2,"partitions":[{"topic":"t","lag":3}]}],"patterns":{"p":{"matches":4}}}}"#;
        let status = decode(pinned).unwrap();
        assert_eq!((status.instance.as_str(), status.at, status.files), ("a", 5, 7));
        assert_eq!((status.tasks[0].partitions[0].lag, status.patterns["p"].matches), (3, 4));
        assert!(decode(br#"{"format":2,"status":{}}"#).is_none());
    }

    #[test]
    fn many_patterns_fit_in_one_record_and_none_of_their_matches_is_lost() {
        let pattern =
            |n| (format!("{n:0>900}").into(), PatternStatus { matches: 1, ..Default::default() });
        let status = Status { patterns: (0..3_000).map(pattern).collect(), ..Status::default() };
        let bytes = encode(&status, HEARTBEAT, 0);
        let read = decode(&bytes).unwrap();
        assert!(bytes.len() <= PIECE_BYTES && !read.patterns.is_empty());
        assert_eq!(read.patterns.len() as u64 + read.other_patterns.matches, 3_000);
    }
}
