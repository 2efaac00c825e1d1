//! Reads committed records from partitions chosen by hand, outside any consumer group.
//!
//! Each partition has a queue of its own, which librdkafka fills up to a limit. So a partition is
//! held back by not taking from it, and nothing that was fetched is thrown away, as `pause` would.
//! Records are taken many to a call and lent to the caller, uncopied.

use std::collections::HashMap;
use std::ffi::{CString, c_void};
use std::ptr;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::types::{RDKafka, RDKafkaQueue, RDKafkaRespErr, RDKafkaTopic};
use rdkafka::{Offset, TopicPartitionList, bindings as raw};

use super::connection::Connection;
use super::context::{self, Context};
use super::error::Error;
use super::message::Message;
use crate::runtime::Batch;

pub struct Fetcher {
    // Dropped in this order: messages and partitions hold on to the client, and ring the bell.
    taken: Vec<Message>,
    topics: HashMap<String, HashMap<i32, Partition>>,
    client: BaseConsumer<Context>,
    bell: Arc<Bell>,
    /// If not, it leaves a ring for the owner to hear, and so never waits.
    owns_bell: bool,
}

impl Fetcher {
    pub(super) fn new(connection: &Connection) -> Result<Self, Error> {
        let client = connection.fetcher().create_with_context(Context::new(connection));
        let client = client.map_err(Error::creating)?;
        Ok(Self {
            taken: Vec::new(),
            topics: HashMap::new(),
            client,
            bell: Arc::default(),
            owns_bell: true,
        })
    }

    /// Has it ring another's bell. Call it before any partition is started.
    pub(super) fn ringing(mut self, bell: Arc<Bell>) -> Self {
        (self.bell, self.owns_bell) = (bell, false);
        self
    }

    /// Starts, or starts again, at `offset`. None is the earliest offset.
    pub(super) fn start_at(
        &mut self,
        topic: &str,
        partition: i32,
        offset: Option<i64>,
    ) -> Result<(), Error> {
        self.stop(topic, partition);
        let client = self.client.client().native_ptr();
        let started = Partition::start(client, &self.bell, topic, partition, offset)
            .ok_or_else(|| Error::Lasting(format!("cannot read {topic}[{partition}]")))?;
        self.topics.entry(topic.into()).or_default().insert(partition, started);
        Ok(())
    }

    pub fn stop(&mut self, topic: &str, partition: i32) {
        self.taken.clear();
        self.topics.get_mut(topic).map(|partitions| partitions.remove(&partition));
    }

    /// Takes up to `most` records that have already arrived. It never waits.
    pub fn take(
        &mut self,
        topic: &str,
        partition: i32,
        most: usize,
    ) -> Result<Batch<'_, Message>, Error> {
        self.taken.clear();
        let source = self.topics.get_mut(topic).and_then(|topic| topic.get_mut(&partition));
        let source = source
            .ok_or_else(|| Error::Lasting(format!("{topic}[{partition}] is not being read")))?;
        if source.failure.is_none() {
            source.take(self.client.client().native_ptr(), most, &mut self.taken);
        }
        source.seek_earliest();
        // The records before a failure are handed over first.
        match source.failure {
            Some(code) if self.taken.is_empty() => {
                // librdkafka keeps asking from the same offset, so a grant lets it go on.
                source.failure.take_if(|code| *code == RDKafkaErrorCode::TopicAuthorizationFailed);
                Err(describe(code, topic, partition, source))
            }
            _ => Ok(Batch { records: &self.taken, position: source.position }),
        }
    }

    /// Takes the client's logs and errors. A caller that never waits must call it now and then.
    pub(super) fn serve(&self) {
        context::serve(&self.client);
    }

    /// Returns when a partition that was empty has records, the bell is rung, or the time is up.
    pub fn wait(&self, most: Duration) {
        self.serve();
        if self.owns_bell {
            self.bell.wait(most);
        }
    }

    /// Lets another thread end a `wait`.
    pub(super) fn bell(&self) -> Arc<Bell> {
        self.bell.clone()
    }
}

fn describe(code: RDKafkaErrorCode, topic: &str, partition: i32, source: &Partition) -> Error {
    match code {
        RDKafkaErrorCode::TopicAuthorizationFailed => Error::denied_topic("Read", topic),
        RDKafkaErrorCode::AutoOffsetReset | RDKafkaErrorCode::OffsetOutOfRange => {
            Error::OutOfRange { topic: topic.into(), partition, offset: source.position }
        }
        _ => Error::Lasting(format!(
            "cannot read {topic}[{partition}] at {}: {code}",
            source.position
        )),
    }
}

struct Partition {
    topic: *mut RDKafkaTopic,
    number: i32,
    queue: *mut RDKafkaQueue,
    /// Names this partition alone, for asking librdkafka about it.
    list: TopicPartitionList,
    position: i64,
    /// Whether it begins at the earliest offset, whichever that is.
    from_earliest: bool,
    failure: Option<RDKafkaErrorCode>,
}

// SAFETY: librdkafka's handles may be used from any thread.
unsafe impl Send for Partition {}

impl Partition {
    fn start(
        client: *mut RDKafka,
        bell: &Arc<Bell>,
        name: &str,
        number: i32,
        offset: Option<i64>,
    ) -> Option<Self> {
        unsafe extern "C" fn ring(_: *mut RDKafka, bell: *mut c_void) {
            // SAFETY: the `Fetcher` keeps its bell until its partitions and client are gone.
            unsafe { &*bell.cast::<Bell>() }.ring();
        }
        let position = offset.unwrap_or(0);
        let c_name = CString::new(name).ok().filter(|_| number >= 0 && position >= 0)?;
        let mut list = TopicPartitionList::new();
        list.add_partition(name, number);
        // SAFETY: the client outlives the partition, whose `drop` frees both handles.
        unsafe {
            let topic = raw::rd_kafka_topic_new(client, c_name.as_ptr(), ptr::null_mut());
            if topic.is_null() {
                return None;
            }
            let queue = raw::rd_kafka_queue_new(client);
            raw::rd_kafka_queue_cb_event_enable(queue, Some(ring), Arc::as_ptr(bell) as *mut _);
            let (from_earliest, failure) = (offset.is_none(), None);
            let partition = Self { topic, number, queue, list, position, from_earliest, failure };
            (raw::rd_kafka_consume_start_queue(topic, number, position, queue) == 0)
                .then_some(partition)
        }
    }

    fn take(&mut self, client: *mut RDKafka, most: usize, into: &mut Vec<Message>) {
        into.reserve(most);
        // SAFETY: `into` is empty with room for `most`, and a `Message` is one non-null pointer.
        // Only this thread takes from the queue.
        let drained = unsafe {
            if raw::rd_kafka_queue_length(self.queue) == 0 {
                return;
            }
            let count =
                raw::rd_kafka_consume_batch_queue(self.queue, 0, into.as_mut_ptr().cast(), most);
            into.set_len(usize::try_from(count).unwrap_or(0));
            into.len() < most
        };
        into.retain(|message| self.accept(message));
        if drained && self.failure.is_none() {
            // Transaction markers are never delivered, but librdkafka counts them here.
            // SAFETY: the client and the list are alive.
            unsafe { raw::rd_kafka_position(client, self.list.ptr()) };
            if let Some(Offset::Offset(next)) = self.list.elements().first().map(|e| e.offset()) {
                self.position = self.position.max(next);
            }
        }
    }

    /// The earliest offset is tried as 0, and asked for only when that is gone. librdkafka gives up
    /// asking if the leader has yet to hear of the topic, so that is tried again here too.
    fn seek_earliest(&mut self) {
        use RDKafkaErrorCode::*;
        let is_lost = matches!(self.failure, Some(AutoOffsetReset | OffsetOutOfRange));
        if is_lost && self.from_earliest && self.position == 0 {
            let (topic, earliest) = (self.topic, raw::RD_KAFKA_OFFSET_BEGINNING.into());
            // SAFETY: the handles are ours.
            let started = unsafe {
                raw::rd_kafka_consume_stop(topic, self.number);
                raw::rd_kafka_consume_start_queue(topic, self.number, earliest, self.queue)
            };
            self.failure.take_if(|_| started == 0);
        }
    }

    /// Whether `message` is a record for the caller.
    fn accept(&mut self, message: &Message) -> bool {
        use RDKafkaErrorCode::*;
        if self.failure.is_some_and(|code| code != TopicAuthorizationFailed) {
            return false;
        }
        if message.error() == RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR {
            self.position = message.offset() + 1;
            return true;
        }
        match message.error().into() {
            // Only this moves past batches that compaction has emptied.
            PartitionEOF => self.position = self.position.max(message.offset()),
            // librdkafka would skip a batch that it cannot read, and records would be lost.
            code @ (AutoOffsetReset
            | OffsetOutOfRange
            | TopicAuthorizationFailed
            | BadCompression
            | BadMessage
            | NotImplemented) => self.failure = Some(code),
            code if context::is_news(code) => {
                let reason = String::from_utf8_lossy(message.value().unwrap_or_default());
                tracing::warn!("fetching failed, and is tried again: {reason}");
            }
            _ => {}
        }
        false
    }
}

impl Drop for Partition {
    fn drop(&mut self) {
        // SAFETY: the handles are ours. Stopping waits for librdkafka's own thread, not a broker.
        unsafe {
            raw::rd_kafka_consume_stop(self.topic, self.number);
            raw::rd_kafka_queue_cb_event_enable(self.queue, None, ptr::null_mut());
            raw::rd_kafka_queue_destroy(self.queue);
            raw::rd_kafka_topic_destroy(self.topic);
        }
    }
}

/// Wakes one waiting thread. A ring before the wait is not lost.
#[derive(Default)]
pub(super) struct Bell {
    rung: Mutex<bool>,
    ringing: Condvar,
}

impl Bell {
    pub fn ring(&self) {
        *self.rung.lock().unwrap_or_else(PoisonError::into_inner) = true;
        self.ringing.notify_one();
    }

    fn wait(&self, most: Duration) {
        let rung = self.rung.lock().unwrap_or_else(PoisonError::into_inner);
        let waited = self.ringing.wait_timeout_while(rung, most, |rung| !*rung);
        *waited.unwrap_or_else(PoisonError::into_inner).0 = false;
    }
}
