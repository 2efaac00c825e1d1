//! The two admin requests whose answers rdkafka cuts short.
//!
//! It drops the error of a resource that can't be described, so a broker that lags looks like a
//! missing ACL. And it drops the words in which a cluster's policy says what it would allow.

use std::collections::HashMap;
use std::ffi::{CStr, CString, c_char, c_int};
use std::ptr;

use rdkafka::bindings::{self as raw, rd_kafka_ResourceType_t, rd_kafka_admin_op_t};
use rdkafka::client::Client;
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::types::{RDKafkaAdminOptions, RDKafkaEvent, RDKafkaQueue, RDKafkaRespErr};

use super::cluster::PATIENCE;
use super::context::Context;

/// The settings of a topic or a broker, as the broker reports them.
pub type Described = HashMap<String, String>;

/// The broker's code, and its words.
pub type Refusal = (RDKafkaErrorCode, String);

/// As a count of partitions or replicas.
pub const BROKERS_CHOICE: i32 = -1;

#[derive(Clone, Debug, PartialEq)]
pub struct NewTopic<'a> {
    pub name: &'a str,
    pub partitions: i32,
    pub replicas: i32,
    pub settings: Vec<(&'static str, &'static str)>,
}

pub enum Resource<'a> {
    Topic(&'a str),
    Broker(i32),
}

/// With `rehearsal`, the broker only says whether it would.
pub fn create_topic(
    client: &Client<Context>,
    topic: &NewTopic,
    rehearsal: bool,
) -> Result<(), Refusal> {
    let name = c_text(topic.name)?;
    let settings = topic.settings.iter().map(|(name, value)| Ok((c_text(name)?, c_text(value)?)));
    let settings = settings.collect::<Result<Vec<_>, Refusal>>()?;
    let mut why: [c_char; 256] = [0; _];
    let (words, room) = (why.as_mut_ptr(), why.len());
    // SAFETY: the texts outlive the calls, which copy them. The results live as long as `answer`.
    unsafe {
        let mut new = raw::rd_kafka_NewTopic_new(
            name.as_ptr(),
            topic.partitions,
            topic.replicas,
            words,
            room,
        );
        if new.is_null() {
            return Err((RDKafkaErrorCode::InvalidRequest, text(words).unwrap_or_default()));
        }
        for (name, value) in &settings {
            raw::rd_kafka_NewTopic_set_config(new, name.as_ptr(), value.as_ptr());
        }
        let kind = rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_CREATETOPICS;
        let answer = Answer::to(client, kind, |options, queue| {
            let wait = PATIENCE.as_millis() as c_int;
            raw::rd_kafka_AdminOptions_set_operation_timeout(options, wait, words, room);
            raw::rd_kafka_AdminOptions_set_validate_only(options, rehearsal.into(), words, room);
            raw::rd_kafka_CreateTopics(client.native_ptr(), &mut new, 1, options, queue);
            raw::rd_kafka_NewTopic_destroy(new);
        })?;
        let result = raw::rd_kafka_event_CreateTopics_result(answer.0);
        list(|count| raw::rd_kafka_CreateTopics_result_topics(result, count)).try_for_each(|it| {
            outcome(
                raw::rd_kafka_topic_result_error(it),
                raw::rd_kafka_topic_result_error_string(it),
            )
        })
    }
}

pub fn describe(client: &Client<Context>, resource: Resource) -> Result<Described, Refusal> {
    use rd_kafka_ResourceType_t::*;
    let (kind, name) = match resource {
        Resource::Topic(name) => (RD_KAFKA_RESOURCE_TOPIC, c_text(name)?),
        Resource::Broker(id) => (RD_KAFKA_RESOURCE_BROKER, c_text(&id.to_string())?),
    };
    // SAFETY: the name outlives the call, which copies it. The results live as long as `answer`.
    unsafe {
        let mut resource = raw::rd_kafka_ConfigResource_new(kind, name.as_ptr());
        if resource.is_null() {
            return Err((RDKafkaErrorCode::InvalidRequest, "the name is empty".into()));
        }
        let kind = rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_DESCRIBECONFIGS;
        let answer = Answer::to(client, kind, |options, queue| {
            raw::rd_kafka_DescribeConfigs(client.native_ptr(), &mut resource, 1, options, queue);
            raw::rd_kafka_ConfigResource_destroy(resource);
        })?;
        let result = raw::rd_kafka_event_DescribeConfigs_result(answer.0);
        let mut described = Described::new();
        for found in list(|count| raw::rd_kafka_DescribeConfigs_result_resources(result, count)) {
            outcome(
                raw::rd_kafka_ConfigResource_error(found),
                raw::rd_kafka_ConfigResource_error_string(found),
            )?;
            for entry in list(|count| raw::rd_kafka_ConfigResource_configs(found, count)) {
                let name = text(raw::rd_kafka_ConfigEntry_name(entry));
                described.extend(name.zip(text(raw::rd_kafka_ConfigEntry_value(entry))));
            }
        }
        Ok(described)
    }
}

struct Answer(*mut RDKafkaEvent);

impl Answer {
    /// Waits for the one answer that `request` puts on the queue.
    fn to(
        client: &Client<Context>,
        kind: rd_kafka_admin_op_t,
        request: impl FnOnce(*mut RDKafkaAdminOptions, *mut RDKafkaQueue),
    ) -> Result<Self, Refusal> {
        let wait = 2 * PATIENCE.as_millis() as c_int;
        // SAFETY: the client is borrowed, and the options and the queue are made and freed here.
        unsafe {
            let options = raw::rd_kafka_AdminOptions_new(client.native_ptr(), kind);
            raw::rd_kafka_AdminOptions_set_request_timeout(options, wait, ptr::null_mut(), 0);
            let queue = raw::rd_kafka_queue_new(client.native_ptr());
            request(options, queue);
            let event = raw::rd_kafka_queue_poll(queue, 2 * wait);
            raw::rd_kafka_queue_destroy(queue);
            raw::rd_kafka_AdminOptions_destroy(options);
            if event.is_null() {
                return Err((RDKafkaErrorCode::OperationTimedOut, String::new()));
            }
            let answer = Self(event);
            outcome(raw::rd_kafka_event_error(event), raw::rd_kafka_event_error_string(event))?;
            Ok(answer)
        }
    }
}

impl Drop for Answer {
    fn drop(&mut self) {
        // SAFETY: the event is ours.
        unsafe { raw::rd_kafka_event_destroy(self.0) }
    }
}

fn c_text(text: &str) -> Result<CString, Refusal> {
    CString::new(text).map_err(|why| (RDKafkaErrorCode::InvalidRequest, why.to_string()))
}

/// # Safety
/// `text` is null, or ends in a NUL.
unsafe fn text(text: *const c_char) -> Option<String> {
    // SAFETY: the caller's promise.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned())
}

/// # Safety
/// As for [`text`].
unsafe fn outcome(code: RDKafkaRespErr, words: *const c_char) -> Result<(), Refusal> {
    match RDKafkaErrorCode::from(code) {
        RDKafkaErrorCode::NoError => Ok(()),
        // SAFETY: the caller's promise.
        code => Err((code, unsafe { text(words) }.unwrap_or_else(|| code.to_string()))),
    }
}

/// # Safety
/// `get` returns an array that outlives the iterator, and sets its length.
unsafe fn list<T>(get: impl FnOnce(&mut usize) -> *mut *const T) -> impl Iterator<Item = *const T> {
    let mut count = 0;
    let first = get(&mut count);
    // SAFETY: the caller's promise.
    (0..count).map(move |index| unsafe { *first.add(index) })
}
