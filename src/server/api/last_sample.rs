//! Keeps the records that a pattern's fields were last checked against.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::recent::Excerpt;
use crate::server::topics::Topics;

const RECORDS_A_TOPIC: usize = 100;
/// The editor asks after every pause in typing.
const KEPT_FOR: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct LastSample(Mutex<Option<Sample>>);

struct Sample {
    topics: Vec<String>,
    taken: Instant,
    /// None if they couldn't be read.
    excerpt: Option<Arc<Excerpt>>,
}

impl LastSample {
    pub fn of(&self, broker: &dyn Topics, topics: &[&str]) -> Option<Arc<Excerpt>> {
        let mut last = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if last.as_ref().is_none_or(|last| last.topics != topics || last.taken.elapsed() > KEPT_FOR)
        {
            let read = Excerpt::last(broker, topics, RECORDS_A_TOPIC * topics.len());
            let topics = topics.iter().map(|topic| topic.to_string()).collect();
            *last =
                Some(Sample { topics, taken: Instant::now(), excerpt: read.ok().map(Arc::new) });
        }
        last.as_ref()?.excerpt.clone()
    }
}
