//! Turns what the engine found into output records.

use std::ops::Range;

use ahash::AHashMap;

use super::dead_letter::{DeadLetter, header_bytes};
use crate::engine::{KeyReset, Match, Output};
use crate::event::{MILLISECOND, Micros, Rfc3339, Text, Value};
use crate::format::{DecodeError, Encoder, Reason, write_json, write_key};
use crate::runtime::records::{Header, Outgoing, Records};
use crate::runtime::worker::context::Context;

/// What a task will write for others to read, with its next commit.
#[derive(Default)]
pub struct Outputs {
    /// Matches and dead letters.
    pub records: Records,
    /// The lines of `PRINT` sinks.
    pub printed: Vec<u8>,
    /// By pattern.
    pub match_times: AHashMap<Text, Vec<Micros>>,
}

/// A match in the format of each of its sinks.
#[derive(Default)]
struct Encoded {
    bytes: Vec<u8>,
    values: Vec<Result<Range<usize>, (Reason, String)>>,
}

impl Outputs {
    /// Drains `output`, but for the matches that must wait for the schema registry.
    pub fn write(&mut self, output: &mut Output, context: &mut Context) {
        let deployment = context.deployment.clone();
        let name_of = |pattern: usize| &deployment.plan.patterns[pattern].definition.pattern.name;
        for mismatch in output.mismatches.drain(..) {
            let pattern = name_of(mismatch.pattern).as_str();
            // With thousands of patterns on one field, a line for each would be a flood.
            let subject = if deployment.plan.patterns.len() > 100 { "" } else { &mismatch.message };
            if context.throttle.admit("unlike types", subject, context.now).is_some() {
                tracing::warn!(pattern, "{}", mismatch.message);
            }
        }
        for reset in output.resets.drain(..) {
            self.write_reset(name_of(reset.pattern), &reset, context);
        }
        let report_from = context.shared.config.report_from.unwrap_or(Micros::MIN);
        let mut encoded = Encoded::default();
        let mut written = 0;
        for found in &output.matches {
            if found.time >= report_from {
                if let Err(why) = encoded.fill(found, context) {
                    context.warn("waiting for the schema registry", "", &why);
                    break;
                }
                self.write_match(name_of(found.pattern), found, &encoded, context);
            }
            written += 1;
        }
        output.matches.drain(..written);
    }

    fn write_match(
        &mut self,
        name: &Text,
        found: &Match,
        encoded: &Encoded,
        context: &mut Context,
    ) {
        match self.match_times.get_mut(name) {
            Some(times) => times.push(found.time),
            None => drop(self.match_times.insert(name.clone(), vec![found.time])),
        }
        let deployment = context.deployment.clone();
        let sinks = &deployment.wiring.sinks[found.pattern];
        if sinks.print {
            write_json(&found.record, &mut self.printed);
            self.printed.push(b'\n');
        }
        let (key, id) = (write_key(&found.key), hexadecimal(found.id));
        let key = key.as_deref();
        let headers: [Header; 2] =
            [(b"sequela.pattern", Some(name.as_bytes())), (b"sequela.match_id", Some(&id))];
        let beside = key.map_or(0, <[u8]>::len) + headers.iter().map(header_bytes).sum::<usize>();
        for (outlet, value) in sinks.outlets.iter().zip(&encoded.values) {
            let stream = &deployment.wiring.outlets[*outlet];
            let topic = stream.topic.as_deref().unwrap_or_default();
            let room = context.room_in(topic);
            let (reason, why) = match value {
                Ok(value) if beside + value.len() <= room => {
                    // Kafka has no timestamp before the epoch, and takes 0 to mean now.
                    let timestamp = Some(found.time.max(MILLISECOND));
                    let value = Some(&encoded.bytes[value.clone()]);
                    let record = Outgoing { topic, partition: None, timestamp, key, value };
                    self.records.push(record, headers);
                    continue;
                }
                Ok(value) => {
                    let why = format!(
                        "it takes {} bytes and the topic has room for {room}: SELECT less, or raise \
                         the topic's max.message.bytes and the producer's message.max.bytes",
                        beside + value.len()
                    );
                    (Reason::TooLarge, why)
                }
                Err(refusal) => refusal.clone(),
            };
            let mut value = Vec::new();
            write_json(&found.record, &mut value);
            let letter = DeadLetter {
                stream: &stream.name,
                reason: reason.as_str(),
                message: &format!("a match of `{name}` can't be written to {topic}: {why}"),
                topic: Some(topic),
                place: None,
                key,
                value: &value,
                headers: headers.into(),
            };
            letter.post(context, &mut self.records);
        }
    }

    fn write_reset(&mut self, name: &Text, reset: &KeyReset, context: &mut Context) {
        let deployment = context.deployment.clone();
        let Some(input) = deployment.plan.patterns[reset.pattern].inputs.first() else { return };
        context.counters.pattern(name).resets += 1;
        let fields = [
            ("pattern".into(), Value::Str(name.clone())),
            ("key".into(), reset.key.clone()),
            ("time".into(), Value::Timestamp(reset.time)),
            ("limit".into(), Value::text(reset.limit)),
        ];
        let mut value = Vec::new();
        write_json(&Value::Object(fields.into()), &mut value);
        let (limit, time, key) = (reset.limit, Rfc3339(reset.time), write_key(&reset.key));
        let letter = DeadLetter {
            stream: &deployment.stream(*input).name,
            reason: "key_reset",
            message: &format!(
                "pattern `{name}` passed the limit `{limit}` at {time}, and forgot the key {}",
                reset.key
            ),
            topic: None,
            place: None,
            key: key.as_deref(),
            value: &value,
            headers: vec![(b"sequela.pattern", Some(name.as_bytes()))],
        };
        letter.post(context, &mut self.records);
    }
}

impl Encoded {
    /// For all sinks or none, so that a match that waits is never half written.
    fn fill(&mut self, found: &Match, context: &mut Context) -> Result<(), String> {
        let Context { deployment, encoders, shared, .. } = context;
        self.bytes.clear();
        self.values.clear();
        for outlet in &deployment.wiring.sinks[found.pattern].outlets {
            let encoder = encoders[*outlet].get_or_insert_with(|| {
                let stream = &deployment.wiring.outlets[*outlet];
                Encoder::new(stream, &deployment.catalog, shared.schemas.clone())
            });
            let start = self.bytes.len();
            let encoded = encoder.encode(&found.record, &mut self.bytes);
            self.values.push(match encoded {
                Ok(()) => Ok(start..self.bytes.len()),
                Err(DecodeError::Bad { reason, message }) => Err((reason, message)),
                Err(DecodeError::Unavailable(why)) => return Err(why),
            });
        }
        Ok(())
    }
}

fn hexadecimal(id: u128) -> [u8; 32] {
    std::array::from_fn(|digit| b"0123456789abcdef"[(id >> (124 - 4 * digit)) as usize & 15])
}
