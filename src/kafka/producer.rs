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
use crate::event::MILLISECOND;
use crate::runtime::Records;

pub struct Producer {
    cluster: Arc<Cluster>,
    pub client: Arc<BaseProducer<Deliveries>>,
    /// What the smallest topic accepted when this producer was made.
    batch_bytes: usize,
    /// Topics sent to since the last `acknowledged`, and those known to take our records.
    untried: BTreeSet<String>,
    proven: BTreeSet<String>,
}

impl Producer {
    pub fn new(cluster: &Arc<Cluster>, transactional_id: Option<&str>) -> Result<Self, Error> {
        let batch_bytes = cluster.limits.batch_bytes();
        let deliveries =
            Deliveries { context: Context::new(&cluster.connection), failure: Mutex::new(None) };
        let config = cluster.connection.producer(transactional_id, batch_bytes);
        let client: BaseProducer<_> =
            config.create_with_context(deliveries).map_err(Error::creating)?;
        client.context().context.authorize(client.client());
        let (untried, proven) = Default::default();
        Ok(Self {
            cluster: cluster.clone(),
            client: Arc::new(client),
            batch_bytes,
            untried,
            proven,
        })
    }

    /// librdkafka never splits a batch that a topic refuses, so a topic with a smaller limit
    /// needs a new producer.
    pub fn is_outdated(&self) -> bool {
        self.batch_bytes != self.cluster.limits.batch_bytes()
    }

    /// Queues the records. They are stored only once `flush` has succeeded.
    pub fn send(&mut self, records: &Records) -> Result<(), Error> {
        let (mut topic, mut kept_from) = ("", None);
        for (record, headers) in records.iter() {
            if record.topic != topic {
                topic = record.topic;
                kept_from = self.cluster.limits.kept_from(topic);
                if !self.proven.contains(topic) {
                    self.untried.insert(topic.into());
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
        let failure = &self.client.context().failure;
        match failure.lock().unwrap_or_else(PoisonError::into_inner).take() {
            Some((code, topic)) => Err(self.describe(code, &topic)),
            None => Ok(()),
        }
    }

    /// Aborts the open transaction. If that is slow or fails, this producer is of no more use.
    pub fn abort(&self) -> bool {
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
        self.proven.append(&mut self.untried);
        self.client.context().context.answered();
    }

    /// A broker that refuses a transaction's topics doesn't say which.
    pub fn denied(&self) -> Error {
        let suspects = if self.untried.is_empty() { &self.proven } else { &self.untried };
        let names: Vec<&str> = suspects.iter().map(String::as_str).collect();
        Error::denied_topic("Write", &names.join("`, `"))
    }

    pub fn no_answer(&self) -> Error {
        self.client.context().context.no_answer()
    }

    fn describe(&self, code: RDKafkaErrorCode, topic: &str) -> Error {
        use RDKafkaErrorCode::*;
        let lasting =
            |why: &str| Error::Lasting(format!("topic `{topic}` refuses a record: {why}"));
        match code {
            TopicAuthorizationFailed => Error::denied_topic("Write", topic),
            MessageSizeTooLarge | MessageBatchTooLarge => lasting(
                "it is too large; raise the topic's `max.message.bytes` and the property \
                 `message.max.bytes`",
            ),
            InvalidTimestamp => lasting(
                "its timestamp is outside the topic's `message.timestamp.before.max.ms` or \
                 `message.timestamp.after.max.ms`",
            ),
            InvalidRecord => lasting("it is invalid, as one without a key is in a compacted topic"),
            UnsupportedCompressionType | PolicyViolation => lasting(&code.to_string()),
            MessageTimedOut => match self.no_answer() {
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

pub struct Deliveries {
    context: Context,
    /// The first delivery that failed, with its topic. Those after it are purged because of it.
    failure: Mutex<Option<(RDKafkaErrorCode, String)>>,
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
            let mut failure = self.failure.lock().unwrap_or_else(PoisonError::into_inner);
            failure.get_or_insert_with(|| (code_of(error), message.topic().into()));
        }
    }
}
