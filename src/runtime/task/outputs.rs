//! Turns what the engine found into output records.

use std::ops::Range;

use ahash::{AHashMap, AHashSet};
use smallvec::SmallVec;

use super::dead_letter::DeadLetter;
use super::deferred::Deferred;
use crate::catalog::Format;
use crate::engine::{KeyReset, Match, Output};
use crate::event::{Micros, Rfc3339, SECOND, Text, Value};
use crate::format::{DecodeError, Encoder, Reason, write_json, write_key};
use crate::runtime::records::{Header, Outgoing, Records};
use crate::runtime::versions::deployment::Deployment;
use crate::runtime::worker::context::Context;

const PATTERN: &[u8] = b"sequela.pattern";
const MATCH_ID: &[u8] = b"sequela.match_id";
/// A sink's first match always waits for its schema's id, which is no cause for a warning.
const USUAL_REGISTRY_WAIT: Micros = 2 * SECOND;

/// What a task will write for others to read, with its next commit.
#[derive(Default)]
pub struct Outputs {
    /// Matches and dead letters.
    pub records: Records,
    /// By index of `records`, the matches that aren't JSON there, in case they become dead letters.
    pub originals: AHashMap<usize, Value>,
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
    /// Drains `output`. The matches that must wait for the schema registry go to `deferred`.
    pub fn write(&mut self, output: &mut Output, deferred: &mut Deferred, context: &mut Context) {
        let deployment = context.deployment.clone();
        let name_of = |pattern: usize| deployment.plan.patterns[pattern].name();
        output.mismatches.drain(..).for_each(|mismatch| context.log_mismatch(&mismatch));
        for reset in output.resets.drain(..) {
            self.write_reset(name_of(reset.pattern), &reset, context);
        }
        for (pattern, _) in output.withheld.drain(..) {
            context.counters.pattern(name_of(pattern)).withheld += 1;
        }
        let report_from = context.shared.config.report_from.unwrap_or(Micros::MIN);
        let mut encoded = Encoded::default();
        for found in output.matches.drain(..).filter(|found| found.time >= report_from) {
            if !deferred.has(found.pattern) && encoded.fill(&found, context).is_ok() {
                self.write_match(&found, &encoded, &deployment, context);
                continue;
            }
            if deferred.is_empty() {
                deferred.since = context.now;
            }
            deferred.push(found, &deployment.plan);
        }
    }

    /// Writes the deferred matches whose schemas have come. Returns whether there were any.
    pub fn write_deferred(&mut self, deferred: &mut Deferred, context: &mut Context) -> bool {
        let (deployment, since) = (context.deployment.clone(), deferred.since);
        let (mut encoded, mut waiting) = (Encoded::default(), AHashSet::new());
        let written = deferred.retain(&deployment.plan, |found| {
            if waiting.contains(&found.pattern) {
                return true;
            }
            let name = deployment.plan.patterns[found.pattern].name();
            let Err(why) = encoded.fill(found, context) else {
                self.write_match(found, &encoded, &deployment, context);
                return false;
            };
            if context.now - since >= USUAL_REGISTRY_WAIT {
                let why = format!("the matches of `{name}`: {why}");
                context.warn("waiting for the schema registry", "", &why);
            }
            waiting.insert(found.pattern)
        });
        written > 0
    }

    fn write_match(
        &mut self,
        found: &Match,
        encoded: &Encoded,
        deployment: &Deployment,
        context: &mut Context,
    ) {
        let name = deployment.plan.patterns[found.pattern].name();
        match self.match_times.get_mut(name) {
            Some(times) => times.push(found.time),
            None => drop(self.match_times.insert(name.clone(), vec![found.time])),
        }
        let sinks = &deployment.wiring.sinks[found.pattern];
        if sinks.print {
            write_json(&found.record, &mut self.printed);
            self.printed.push(b'\n');
        }
        let (key, id) = (write_key(&found.key), hexadecimal(found.id));
        let mut headers: SmallVec<[Header; 2]> =
            [(PATTERN, Some(name.as_bytes())), (MATCH_ID, Some(&id[..]))].into();
        headers.extend(
            found.headers.iter().map(|(name, text)| (name.as_bytes(), Some(text.as_bytes()))),
        );
        for (outlet, value) in sinks.outlets.iter().zip(&encoded.values) {
            let stream = &deployment.wiring.outlets[*outlet];
            let topic = stream.topic.as_deref().unwrap_or_default();
            let mut record = Outgoing {
                topic,
                timestamp: Some(found.time),
                key: key.as_deref(),
                ..Outgoing::default()
            };
            let fits = value.clone().and_then(|value| {
                record.value = Some(&encoded.bytes[value]);
                context.sinks.fit(&mut record, &headers, context.now)
            });
            let Err(refusal) = fits else {
                if stream.format != Format::Json {
                    self.originals.insert(self.records.len(), found.record.clone());
                }
                self.records.push(record, headers.iter().copied());
                continue;
            };
            let json = to_json(&found.record);
            set_aside(
                &stream.name,
                Outgoing { value: Some(&json), ..record },
                headers.to_vec(),
                refusal,
                context,
                &mut self.records,
            );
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
        let value = to_json(&Value::Object(fields.into()));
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
            headers: vec![(PATTERN, Some(name.as_bytes()))],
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

/// Makes a dead letter of a match that `stream`'s topic would refuse. Its value must be JSON.
pub fn set_aside(
    stream: &str,
    record: Outgoing,
    headers: Vec<Header>,
    (reason, why): (Reason, String),
    context: &mut Context,
    records: &mut Records,
) {
    let pattern = headers.iter().find(|(name, _)| *name == PATTERN).and_then(|(_, value)| *value);
    let (pattern, topic) = (String::from_utf8_lossy(pattern.unwrap_or_default()), record.topic);
    let letter = DeadLetter {
        stream,
        reason: reason.as_str(),
        message: &format!("a match of `{pattern}` can't be written to {topic}: {why}"),
        topic: Some(topic),
        place: None,
        key: record.key,
        value: record.value.unwrap_or_default(),
        headers,
    };
    letter.post(context, records);
}

pub fn to_json(record: &Value) -> Vec<u8> {
    let mut json = Vec::new();
    write_json(record, &mut json);
    json
}

fn hexadecimal(id: u128) -> [u8; 32] {
    let digit = |half: u8| b"0123456789abcdef"[usize::from(half)];
    let mut digits = [0; 32];
    for (pair, byte) in digits.as_chunks_mut().0.iter_mut().zip(id.to_be_bytes()) {
        *pair = [digit(byte >> 4), digit(byte & 15)];
    }
    digits
}
