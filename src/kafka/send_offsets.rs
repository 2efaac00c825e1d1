//! Adds offsets to an open transaction, and always returns.
//!
//! librdkafka's call ignores its time-out while it waits for the group's coordinator, and waits for
//! ever if it has dropped that broker's handle. So the call runs on a thread that can be left
//! behind. Its producer then can't abort, and is replaced by one that fences it.

use std::cell::RefCell;
use std::ffi::CStr;
use std::sync::{Arc, mpsc};
use std::thread;

use rdkafka::error::RDKafkaErrorCode;
use rdkafka::producer::{BaseProducer, Producer as _, ProducerContext};
use rdkafka::{TopicPartitionList, bindings as raw};

use super::cluster::PATIENCE;
use super::member::Generation;

/// librdkafka's code, and its words.
pub type Refusal = (RDKafkaErrorCode, String);

type Call = Box<dyn FnOnce() + Send>;

/// One producer's thread, which starts with its first offer and ends with it.
#[derive(Default)]
pub struct OffsetSender(RefCell<Option<mpsc::Sender<Call>>>);

impl OffsetSender {
    pub fn offer(
        &self,
        client: &Arc<BaseProducer<impl ProducerContext + 'static>>,
        offsets: TopicPartitionList,
        generation: Generation,
    ) -> Result<(), Refusal> {
        let calls = self.0.take().map_or_else(spawn, Ok)?;
        let (client, (reply, answer)) = (client.clone(), mpsc::sync_channel(1));
        let call = move || drop(reply.send(send_offsets(&client, &offsets, &generation)));
        calls.send(Box::new(call)).ok();
        let answer = answer.recv_timeout(2 * PATIENCE);
        // A thread that gave no answer is left behind.
        self.0.replace(answer.is_ok().then_some(calls));
        answer.unwrap_or_else(|_| Err((RDKafkaErrorCode::OperationTimedOut, String::new())))
    }
}

fn spawn() -> Result<mpsc::Sender<Call>, Refusal> {
    let (calls, inbox) = mpsc::channel::<Call>();
    let serve = move || inbox.into_iter().for_each(|call| call());
    let spawned = thread::Builder::new().name("offsets".into()).spawn(serve);
    spawned.map_err(|error| (RDKafkaErrorCode::Fail, format!("cannot start a thread: {error}")))?;
    Ok(calls)
}

/// rdkafka's own call takes only metadata that can't be inspected.
fn send_offsets(
    client: &BaseProducer<impl ProducerContext>,
    offsets: &TopicPartitionList,
    generation: &Generation,
) -> Result<(), Refusal> {
    let (client, wait) = (client.client().native_ptr(), PATIENCE.as_millis() as i32);
    // SAFETY: all three outlive the call. The error is ours to read and free.
    unsafe {
        let metadata = generation.metadata;
        let error =
            raw::rd_kafka_send_offsets_to_transaction(client, offsets.ptr(), metadata, wait);
        if error.is_null() {
            return Ok(());
        }
        let reason = CStr::from_ptr(raw::rd_kafka_error_string(error)).to_string_lossy();
        let refusal = (raw::rd_kafka_error_code(error).into(), reason.into_owned());
        raw::rd_kafka_error_destroy(error);
        Err(refusal)
    }
}
