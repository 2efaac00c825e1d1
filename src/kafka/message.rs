//! A record as librdkafka holds it. rdkafka's own type can't be made from a batch call.

use std::ffi::{CStr, c_void};
use std::ptr::{self, NonNull};

use rdkafka::bindings as raw;
use rdkafka::types::RDKafkaRespErr;

use crate::event::{MILLISECOND, Micros};
use crate::runtime::Fetched;

/// Only ever lent out by a `Fetcher`, which drops it before its client.
#[repr(transparent)]
pub struct Message(NonNull<raw::rd_kafka_message_t>);

// SAFETY: librdkafka lets any one thread use and destroy a message.
unsafe impl Send for Message {}

impl Message {
    fn fields(&self) -> &raw::rd_kafka_message_t {
        // SAFETY: the message is ours until `drop`.
        unsafe { self.0.as_ref() }
    }

    /// # Safety
    /// `start` is null, or points to `length` bytes that this message owns.
    unsafe fn bytes(&self, start: *const c_void, length: usize) -> Option<&[u8]> {
        // SAFETY: the caller's promise.
        (!start.is_null()).then(|| unsafe { std::slice::from_raw_parts(start.cast(), length) })
    }

    pub fn offset(&self) -> i64 {
        self.fields().offset
    }

    pub fn key(&self) -> Option<&[u8]> {
        // SAFETY: the pointer and the length are the message's own.
        unsafe { self.bytes(self.fields().key, self.fields().key_len) }
    }

    /// None for a tombstone.
    pub fn value(&self) -> Option<&[u8]> {
        // SAFETY: the pointer and the length are the message's own.
        unsafe { self.bytes(self.fields().payload, self.fields().len) }
    }

    pub fn timestamp(&self) -> Option<Micros> {
        // SAFETY: the message is alive, and the type may be left unasked.
        match unsafe { raw::rd_kafka_message_timestamp(self.0.as_ptr(), ptr::null_mut()) } {
            -1 => None,
            milliseconds => milliseconds.checked_mul(MILLISECOND),
        }
    }

    /// Names and values. librdkafka parses them only when asked.
    pub fn headers(&self) -> impl Iterator<Item = (&[u8], Option<&[u8]>)> {
        let mut list = ptr::null_mut();
        // SAFETY: the message is alive, and owns the list. Without headers the list stays null.
        unsafe { raw::rd_kafka_message_headers(self.0.as_ptr(), &mut list) };
        (0..).map_while(move |index| {
            let (mut name, mut value, mut length) = (ptr::null(), ptr::null(), 0);
            // SAFETY: on success `name` ends in NUL, and it and `value` live as long as the message.
            unsafe {
                let found = !list.is_null()
                    && raw::rd_kafka_header_get_all(
                        list,
                        index,
                        &mut name,
                        &mut value,
                        &mut length,
                    ) == RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR;
                found.then(|| (CStr::from_ptr(name).to_bytes(), self.bytes(value, length)))
            }
        })
    }

    /// librdkafka reports a partition's errors, and its end, as messages among the records.
    pub(super) fn error(&self) -> RDKafkaRespErr {
        self.fields().err
    }
}

impl Fetched for Message {
    fn offset(&self) -> i64 {
        self.offset()
    }

    fn key(&self) -> Option<&[u8]> {
        self.key()
    }

    fn value(&self) -> Option<&[u8]> {
        self.value()
    }

    fn timestamp(&self) -> Option<Micros> {
        self.timestamp()
    }

    fn headers(&self) -> impl Iterator<Item = (&[u8], Option<&[u8]>)> {
        self.headers()
    }
}

impl Drop for Message {
    fn drop(&mut self) {
        // SAFETY: the message is ours, and nothing borrows from it any more.
        unsafe { raw::rd_kafka_message_destroy(self.0.as_ptr()) }
    }
}
