//! Live tails of matches and dead letters, as server-sent events.
//!
//! A tail is a reader of its own on a topic, so a slow client holds up nothing but its tail. A tail
//! that can't keep up jumps to the end of the topic, and says how much it skipped.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use serde::Deserialize;
use serde_json::{Value as Json, json};
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;

use super::dead_letters::Streams;
use super::error::{Code, unavailable};
use super::handler::{Answer, Api, Call, bounded, definition};
use super::recent::{Stretch, last_offsets};
use super::shown::{self, WholeEvents};
use crate::catalog::Stream;
use crate::format::Headers;
use crate::language::Sink;
use crate::server::topics::{Place, TopicReader, TopicRecord, Topics};

pub const MOST_TAILS: usize = 32;
/// How many offsets are searched for the records that a tail begins with.
const LOOK_BACK: usize = 10_000;
const SENT_PER_SECOND: usize = 200;
const READ_PER_SECOND: usize = 20_000;
/// A tail that has used up a second's allowance may stay this many offsets behind.
const MOST_BEHIND: i64 = 2_000;
/// A client that takes nothing for this long is dropped.
const CLIENT_PATIENCE: Duration = Duration::from_secs(30);

/// Which records a tail follows, and the name of their events.
struct Subject {
    topic: String,
    event: &'static str,
    /// Only the records of this pattern.
    pattern: Option<String>,
}

pub fn matches(api: &Api, call: &Call) -> Answer {
    let deployment = api.deployment()?;
    let mut sinks = definition(&deployment, &call.name)?.pattern.sinks.iter().map(|(sink, _)| sink);
    let Some((sink, topic)) =
        sinks.find_map(|sink| Some((sink, deployment.catalog.topic_of(sink)?)))
    else {
        return Err(Code::NotFound.because(format!("`{}` writes to no topic", call.name)));
    };
    let stream = match sink {
        Sink::Stream(name) => deployment.catalog.streams.get(name).cloned(),
        _ => None,
    };
    let stream = stream.unwrap_or_else(|| Arc::new(Stream::undeclared(topic)));
    let schemas = api.backend.schemas.clone();
    let subject =
        Subject { topic: topic.to_string(), event: "match", pattern: Some(call.name.clone()) };
    open(api, call, subject, move || {
        let mut decoder = WholeEvents::new(&stream, schemas);
        move |record: &TopicRecord| {
            let value = match decoder.of(record).as_deref() {
                Ok([event]) => shown::value(event.value(0)),
                _ => json!(record.value.as_deref().map(shown::text)),
            };
            let id = shown::header(record, "sequela.match_id");
            shown::placed(record, json!({"id": id, "value": value}))
        }
    })
}

pub fn dead_letters(api: &Api, call: &Call) -> Answer {
    let topic = api.backend.service.config().dead_letter_topic.to_string();
    let streams = Streams::of(api.backend.service.deployment().as_deref());
    let subject = Subject { topic, event: "dead_letter", pattern: None };
    open(api, call, subject, || move |record: &TopicRecord| streams.describe(record))
}

/// `describer` is called on the tail's own thread, and gives what shows one record.
fn open<D>(
    api: &Api,
    call: &Call,
    subject: Subject,
    describer: impl FnOnce() -> D + Send + 'static,
) -> Answer
where
    D: FnMut(&TopicRecord) -> Json,
{
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Beginning {
        last: Option<usize>,
    }
    let last = bounded("last", call.query::<Beginning>()?.last, 50, SENT_PER_SECOND)?;
    let place = api.tails.clone().try_acquire_owned();
    let place =
        place.map_err(|_| Code::Busy.because(format!("{MOST_TAILS} tails are already open")))?;
    let topics = api.backend.topics.clone();
    let look_back = if subject.pattern.is_some() && last > 0 { LOOK_BACK } else { 4 * last };
    let stretches = last_offsets(&*topics, &subject.topic, look_back).map_err(unavailable)?;
    if stretches.is_empty() {
        return Err(unavailable(format!("the topic `{}` doesn't exist yet", subject.topic)));
    }
    let (sender, receiver) = mpsc::channel(16);
    let client = Client { sender, runtime: Handle::current() };
    tokio::task::spawn_blocking(move || {
        let mut tail = Tail { subject, describe: describer(), topics, client };
        if let Err(message) = tail.follow(stretches, last) {
            let _ = tail.client.send("error", &json!({"message": message}));
        }
        drop(place);
    });
    let events = Sse::new(ReceiverStream::new(receiver)).keep_alive(KeepAlive::default());
    // Without this header, nginx holds events back until its buffer is full.
    Ok(([("x-accel-buffering", "no")], events).into_response())
}

struct Client {
    sender: mpsc::Sender<Result<Event, Infallible>>,
    runtime: Handle,
}

impl Client {
    fn send(&self, event: &str, data: &Json) -> Result<(), String> {
        let event = Event::default().event(event).data(data.to_string());
        let sent = self.runtime.block_on(self.sender.send_timeout(Ok(event), CLIENT_PATIENCE));
        sent.map_err(|_| "the client takes no events".into())
    }
}

struct Tail<D> {
    subject: Subject,
    describe: D,
    topics: Arc<dyn Topics>,
    client: Client,
}

impl<D: FnMut(&TopicRecord) -> Json> Tail<D> {
    fn follow(&mut self, stretches: Vec<Stretch>, last: usize) -> Result<(), String> {
        let mut from: Vec<_> = stretches.iter().map(|stretch| stretch.from.clone()).collect();
        let mut reader = self.topics.read(&from)?;
        self.begin(&mut *reader, &stretches, last)?;
        self.client.send("live", &json!({}))?;
        while !self.client.sender.is_closed() {
            let kept_up = self.one_second(&mut *reader)?;
            // Asking each second also finds new partitions, and a broker that has gone.
            let ends = self.topics.offsets(&self.subject.topic)?;
            let position = |place: &Place| {
                reader.position(&place.topic, place.partition).unwrap_or(place.offset)
            };
            let behind: i64 = from
                .iter()
                .zip(&ends)
                .map(|(place, held)| (held.end - position(place)).max(0))
                .sum();
            if ends.len() > from.len() || (!kept_up && behind > MOST_BEHIND) {
                let topic = &self.subject.topic;
                from = (0..)
                    .zip(ends)
                    .map(|(partition, held)| Place {
                        topic: topic.clone(),
                        partition,
                        offset: held.end,
                    })
                    .collect();
                reader = self.topics.read(&from)?;
                self.client.send("skipped", &json!({"records": behind}))?;
            }
        }
        Ok(())
    }

    /// Sends the `last` newest records of the stretches, and all that are written meanwhile.
    fn begin(
        &mut self,
        reader: &mut dyn TopicReader,
        stretches: &[Stretch],
        last: usize,
    ) -> Result<(), String> {
        let keep_newest = |records: &mut Vec<TopicRecord>| {
            records.sort_by_key(|record| record.timestamp);
            records.drain(..records.len().saturating_sub(last));
        };
        let (started, mut earlier) = (Instant::now(), Vec::new());
        while !stretches.iter().all(|stretch| stretch.is_read(reader))
            && started.elapsed() < CLIENT_PATIENCE
        {
            match reader.next(Duration::from_millis(20))?.filter(|record| self.wants(record)) {
                Some(record) if stretches.iter().any(|stretch| stretch.holds(&record.place)) => {
                    earlier.push(record)
                }
                Some(record) => self.send(&record)?,
                None if self.client.sender.is_closed() => break,
                None => {}
            }
            if earlier.len() > 2 * last {
                keep_newest(&mut earlier);
            }
        }
        keep_newest(&mut earlier);
        earlier.iter().try_for_each(|record| self.send(record))
    }

    /// False if the second's allowance was used up, or the client was the slower.
    fn one_second(&mut self, reader: &mut dyn TopicReader) -> Result<bool, String> {
        let end = Instant::now() + Duration::from_secs(1);
        let (mut read, mut sent) = (0, 0);
        while let Some(left) = end.checked_duration_since(Instant::now()) {
            if read == READ_PER_SECOND || sent == SENT_PER_SECOND {
                std::thread::sleep(left);
                break;
            }
            let Some(record) = reader.next(left)? else { return Ok(true) };
            read += 1;
            if self.wants(&record) {
                self.send(&record)?;
                sent += 1;
            }
        }
        Ok(false)
    }

    fn wants(&self, record: &TopicRecord) -> bool {
        let pattern = self.subject.pattern.as_ref();
        pattern.is_none_or(|name| record.last("sequela.pattern") == Some(name.as_bytes()))
    }

    fn send(&mut self, record: &TopicRecord) -> Result<(), String> {
        let data = (self.describe)(record);
        self.client.send(self.subject.event, &data)
    }
}
