//! Dead letters: what can't be processed or written, set aside with the reason.

use crate::runtime::records::{Header, Outgoing, Records};
use crate::runtime::worker::context::Context;

const LONGEST_MESSAGE: usize = 1_000;

pub struct DeadLetter<'a> {
    /// The stream that it is counted under.
    pub stream: &'a str,
    pub reason: &'static str,
    pub message: &'a str,
    /// Where it was read, or was to be written.
    pub topic: Option<&'a str>,
    /// The partition and offset, if it was read.
    pub place: Option<(i32, i64)>,
    pub key: Option<&'a [u8]>,
    pub value: &'a [u8],
    pub headers: Vec<Header<'a>>,
}

impl DeadLetter<'_> {
    /// Counts it, logs it unless that was done lately, and adds it to `records`.
    pub fn post(self, context: &mut Context, records: &mut Records) {
        let Self { stream, reason, topic, place, mut key, mut value, mut headers, .. } = self;
        let message = &self.message[..self.message.floor_char_boundary(LONGEST_MESSAGE)];
        context.counters.dead_letter(stream, reason);
        let dead_letters = &context.shared.config.dead_letter_topic;
        if let Some(count) = context.throttle.admit(reason, stream, context.now) {
            let (partition, offset) = place.unzip();
            tracing::warn!(
                stream,
                reason,
                count,
                partition,
                offset,
                "sent to {dead_letters}: {message}"
            );
        }
        // A pattern may read the dead letters. What it can't use is there already.
        if place.is_some() && topic == Some(dead_letters) {
            return;
        }

        let (partition, offset) =
            place.map(|(p, offset)| (p.to_string(), offset.to_string())).unzip();
        let mut added = vec![
            ("sequela.error.reason", Some(reason)),
            ("sequela.error.message", Some(message)),
            ("sequela.error.topic", topic),
            ("sequela.error.partition", partition.as_deref()),
            ("sequela.error.offset", offset.as_deref()),
        ];
        let own = added.iter().map(|(name, text)| name.len() + text.map_or(0, str::len));
        let room = context.sinks.room_in(dead_letters).saturating_sub(own.sum());
        let length = value.len().to_string();
        let beside = Outgoing { key, ..Outgoing::default() }.bytes(&headers);
        if beside + value.len() > room {
            // The headers still say where the whole record is.
            added.push(("sequela.error.truncated", Some(&length)));
            let room = match beside > room / 2 {
                true => {
                    (key, headers) = (None, Vec::new());
                    room
                }
                false => room - beside,
            };
            value = &value[..value.len().min(room)];
        }
        let added = added
            .into_iter()
            .filter_map(|(name, text)| Some((name.as_bytes(), Some(text?.as_bytes()))));
        // A compacted topic takes no record without a key, and keeps only the last of each.
        let unique = (key.is_none() && context.sinks.is_compacted(dead_letters))
            .then(|| format!("{:032x}", fastrand::u128(..)));
        let key = key.or(unique.as_deref().map(str::as_bytes));
        let record =
            Outgoing { topic: dead_letters, key, value: Some(value), ..Outgoing::default() };
        records.push(record, headers.into_iter().chain(added));
    }
}
