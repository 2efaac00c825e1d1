//! Writes records, and waits for them without rdkafka's 100 ms naps.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::{Header, Message, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer as _, ProducerContext};
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{ClientContext, bindings as raw};

use super::cluster::Cluster;
use super::context::Context;
use super::error::{Error, code_of};
use super::send_offsets::OffsetSender;
use crate::event::MILLISECOND;
use crate::runtime::{Objection, Records, TopicRefusal};

pub struct Producer {
    cluster: Arc<Cluster>,
    pub client: Arc<BaseProducer<Deliveries>>,
    pub offsets: OffsetSender,
    /// That of the topics' limits when this producer was made.
    epoch: usize,
    /// The topics sent to since the last `acknowledged` or `abort`.
    sent: BTreeSet<String>,
}

impl Producer {
    pub fn new(cluster: &Arc<Cluster>, transactional_id: Option<&str>) -> Result<Self, Error> {
        let (epoch, batch_bytes) = (cluster.limits.epoch(), cluster.limits.batch_bytes());
        let deliveries =
            Deliveries { context: Context::new(&cluster.connection), failures: Mutex::default() };
        let config = cluster.connection.producer(transactional_id, batch_bytes);
        let client: BaseProducer<_> =
            config.create_with_context(deliveries).map_err(Error::creating)?;
        client.context().context.authorize(client.client());

        Ok(Self {
            cluster: cluster.clone(),
            client: Arc::new(client),
            offsets: OffsetSender::default(),
            epoch,
            sent: BTreeSet::new(),
        })
    }

    /// librdkafka never splits a batch that a topic refuses, and is slow to believe that a topic was
    /// deleted. So either needs a new producer.
    pub fn is_outdated(&self) -> bool {
        self.epoch != self.cluster.limits.epoch()
    }

    /// Queues the records. They are stored only once `flush` has succeeded.
    pub fn send(&mut self, records: &Records) -> Result<(), Error> {
        let (mut topic, mut kept_from) = ("", None);
        for (record, headers) in records.iter() {
            if record.topic != topic {
                topic = record.topic;
                kept_from = self.cluster.limits.kept_from(topic);
                if !self.sent.contains(topic) {
                    self.sent.insert(topic.into());
                }
            }
            if let Some(time) = record.timestamp.filter(|time| Some(*time) < kept_from) {
                self.cluster.limits.warn_of_retention(topic, time);
                kept_from = None;
            }
            let headers = headers.fold(None, |list: Option<OwnedHeaders>, (name, value)| {
                let list = list.unwrap_or_else(|| OwnedHeaders::new_with_capacity(2));
                Some(list.insert(Header { key: &String::from_utf8_lossy(name), value }))
            });
            self.queue(BaseRecord {
                topic,
                partition: record.partition,
                payload: record.value,
                key: record.key,
                timestamp: record.timestamp.map(|time| time / MILLISECOND),
                headers,
                delivery_opaque: (),
            })?;
        }
        Ok(())
    }

    fn queue(&self, mut record: BaseRecord<'_, [u8], [u8]>) -> Result<(), Error> {
        while let Err((error, refused)) = self.client.send(record) {
            match code_of(&error) {
                RDKafkaErrorCode::QueueFull => self.flush()?,
                code => {
                    self.serve()?;
                    return Err(self.describe(code, refused.topic));
                }
            }
            record = refused;
        }
        Ok(())
    }

    /// Waits until each record is stored or has failed. `message.timeout.ms` bounds the wait.
    pub fn flush(&self) -> Result<(), Error> {
        // SAFETY: the client is alive. The call returns as soon as nothing is outstanding.
        while unsafe { raw::rd_kafka_flush(self.client.client().native_ptr(), 20) }
            == RDKafkaRespErr::RD_KAFKA_RESP_ERR__TIMED_OUT
        {
            self.serve()?;
            if let Some(topic) = self.cluster.limits.missing(&self.sent) {
                return Err(Error::Passing(format!("topic `{topic}` is gone")));
            }
            if self.is_outdated() {
                return Err(Error::Passing("a topic that is written has changed".into()));
            }
        }
        self.serve()
    }

    /// Takes logs and reports, and fails if a delivery has.
    pub fn serve(&self) -> Result<(), Error> {
        self.client.context().context.authorize(self.client.client());
        // SAFETY: the client is alive, and the queue's handle is freed at once.
        let waiting = unsafe {
            let queue = raw::rd_kafka_queue_get_main(self.client.client().native_ptr());
            let length = raw::rd_kafka_queue_length(queue);
            raw::rd_kafka_queue_destroy(queue);
            length
        };
        (0..waiting).for_each(|_| self.client.poll(Duration::ZERO));
        let failures = &self.client.context().failures;
        let failures =
            std::mem::take(&mut *failures.lock().unwrap_or_else(PoisonError::into_inner));
        let Some((code, topic)) = failures.first() else { return Ok(()) };
        // One failure purges the records after it, and a refused timestamp makes its whole batch invalid.
        let mut refusals: Vec<_> =
            failures.iter().filter_map(|(code, topic)| refusal(*code, topic)).collect();
        refusals.sort_by_key(|it| (it.topic.clone(), it.objection != Objection::Timestamp));
        refusals.dedup_by(|a, b| a.topic == b.topic);
        Err(if refusals.is_empty() {
            self.describe(*code, topic)
        } else {
            Error::Refused(refusals)
        })
    }

    /// Aborts the open transaction. If that is slow or fails, this producer is of no more use.
    pub fn abort(&mut self) -> bool {
        self.sent.clear();
        // The call waits for the reports of the records that it purges, and doesn't serve them.
        let attempts = (0..100).map(|_| {
            let aborted = self.client.abort_transaction(Duration::from_millis(20));
            self.serve().ok();
            aborted
        });
        let mut decided = attempts.skip_while(
            |aborted| matches!(aborted, Err(KafkaError::Transaction(error)) if error.is_retriable()),
        );
        decided.next().is_some_and(|aborted| aborted.is_ok())
    }

    /// All that was sent has been committed.
    pub fn acknowledged(&mut self) {
        self.sent.clear();
        self.client.context().context.answered();
    }

    /// Whether a broker's connection has failed since the last commit.
    pub fn has_lost_a_broker(&self) -> bool {
        self.client.context().context.trouble().is_some()
    }

    pub fn no_answer(&self) -> Error {
        self.client.context().context.no_answer()
    }

    fn describe(&self, code: RDKafkaErrorCode, topic: &str) -> Error {
        if let Some(refusal) = refusal(code, topic) {
            return Error::Refused(vec![refusal]);
        }
        match code {
            RDKafkaErrorCode::MessageTimedOut => match self.no_answer() {
                Error::Unreachable { servers, reason } => {
                    let reason = format!("a write to `{topic}` timed out: {reason}");
                    Error::Unreachable { servers, reason }
                }
                other => other,
            },
            _ => Error::Passing(format!("cannot write to topic `{topic}`: {code}")),
        }
    }
}

/// None unless the topic itself is against the record.
pub fn refusal(code: RDKafkaErrorCode, topic: &str) -> Option<TopicRefusal> {
    use RDKafkaErrorCode::*;
    let refuses = |why: &str| format!("topic `{topic}` refuses a record: {why}");
    let (objection, why) = match code {
        TopicAuthorizationFailed => {
            (Objection::Any, Error::denied_topic("Write", topic).to_string())
        }
        MessageSizeTooLarge | MessageBatchTooLarge => (
            Objection::Size,
            refuses(
                "it is too large; raise the topic's `max.message.bytes` and the property \
                 `message.max.bytes`",
            ),
        ),
        InvalidTimestamp => (
            Objection::Timestamp,
            refuses(
                "its timestamp is outside the topic's `message.timestamp.before.max.ms` or \
                 `message.timestamp.after.max.ms`",
            ),
        ),
        InvalidRecord => (
            Objection::Invalid,
            refuses("it is invalid, as one without a key is in a compacted topic"),
        ),
        UnsupportedCompressionType | PolicyViolation | InvalidTopic => {
            (Objection::Any, refuses(&code.to_string()))
        }
        _ => return None,
    };
    Some(TopicRefusal { topic: topic.into(), objection, why })
}

pub struct Deliveries {
    context: Context,
    /// Each distinct failure of a delivery, with its topic, first to last.
    failures: Mutex<Vec<(RDKafkaErrorCode, String)>>,
}

impl ClientContext for Deliveries {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.context.log(level, facility, message);
    }

    fn stats_raw(&self, _: &[u8]) {}

    fn error(&self, error: KafkaError, reason: &str) {
        self.context.error(error, reason);
    }
}

impl ProducerContext for Deliveries {
    type DeliveryOpaque = ();

    fn delivery(&self, outcome: &DeliveryResult<'_>, (): ()) {
        if let Err((error, message)) = outcome {
            let (code, topic) = (code_of(error), message.topic());
            let mut failures = self.failures.lock().unwrap_or_else(PoisonError::into_inner);
            if !failures.iter().any(|known| (known.0, &*known.1) == (code, topic)) {
                failures.push((code, topic.into()));
            }
        }
    }
}
