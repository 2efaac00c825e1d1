//! The requests that answer a question, and what each failure of them means.
//!
//! Registries disagree. For an id that doesn't exist Redpanda may answer 403, and for one that the
//! login may not read Karapace answers 40403. So neither makes a record bad until the login has
//! been seen to work for that topic.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use schema_registry_converter::schema_registry_common::RawRegisteredSchema;

use super::http::{Failure, Http};
use crate::format::{DecodeError, Reason, Registered, SchemaId, SchemaKind};

const MAX_REFERENCES: usize = 1_000;
/// One proof that the login works serves the unknown ids of this long.
const PROOF_HOLDS: Duration = Duration::from_secs(1);

/// About one subject.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Question {
    Schema(SchemaId),
    Latest,
    /// With an Avro schema.
    Register(String),
}

/// An id for [`Question::Register`], and else a schema if there is one.
#[derive(Clone, Debug, Default)]
pub struct Answer {
    pub schema: Option<Arc<Registered>>,
    pub id: Option<u32>,
}

pub struct Client {
    http: Http,
    /// The URLs, for messages.
    shown: String,
    /// By topic.
    access: Mutex<HashMap<String, Access>>,
}

#[derive(Clone, Default)]
struct Access {
    /// A request that has given a schema. Not by GUID, which some nodes of a registry may not know.
    good_path: Option<String>,
    proven: Option<Instant>,
}

impl Client {
    pub fn new(http: Http) -> Self {
        let urls: Vec<_> = http.urls.iter().map(|(url, _)| url.as_str()).collect();
        Self { shown: urls.join(", "), http, access: Mutex::default() }
    }

    /// Unless it `is_final`, a refused id costs one request, and isn't looked into.
    pub fn ask(
        &self,
        subject: &str,
        what: &Question,
        is_final: bool,
    ) -> Result<Answer, DecodeError> {
        let (schema, id) = match what {
            Question::Schema(id) => (Some(self.by_id(*id, subject, is_final)?), None),
            Question::Latest => (self.latest(subject)?, None),
            Question::Register(schema) => (None, Some(self.register(subject, schema)?)),
        };
        Ok(Answer { schema, id })
    }

    pub fn failure(&self, cause: &str) -> DecodeError {
        DecodeError::Unavailable(format!("schema registry {}: {cause}", self.shown))
    }

    fn by_id(
        &self,
        id: SchemaId,
        subject: &str,
        is_final: bool,
    ) -> Result<Arc<Registered>, DecodeError> {
        let unknown = format!("the registry has no schema {id}");
        // Each context has its own ids, and the subject tells the registry which is meant. Some
        // releases then find only the ids of that very subject, which a mirrored topic has none of.
        let paths = match id {
            SchemaId::Number(number) if i32::try_from(number).is_err() => {
                return Err(Reason::UnknownSchema.because(unknown));
            }
            SchemaId::Number(_) => vec![
                format!("/schemas/ids/{id}?subject={}", escaped(subject)),
                format!("/schemas/ids/{id}"),
            ],
            SchemaId::Guid(_) => vec![format!("/schemas/guids/{id}")],
        };
        // A registry from before GUIDs answers with a bare 404, just as a wrong URL does.
        let is_too_old = |it: &Failure| matches!(id, SchemaId::Guid(_)) && it.status == Some(404);
        let mut refusal = None;
        for path in paths.into_iter().take(if is_final { 2 } else { 1 }) {
            match self.http.send(&path, None) {
                Ok(schema) if matches!(id, SchemaId::Guid(_)) => return self.complete(schema),
                Ok(schema) => {
                    self.access().entry(topic_of(subject).into()).or_default().good_path =
                        Some(path);
                    return self.complete(schema);
                }
                Err(it) if it.is_refusal() || is_too_old(&it) => refusal = Some(it),
                Err(outage) => return Err(self.failure(&outage.cause)),
            }
        }
        let unclear = refusal.filter(|refusal| !refusal.is_absent());
        if is_final {
            self.prove_access(subject, unclear.is_none())?;
        }
        Err(Reason::UnknownSchema.because(match unclear {
            Some(refusal) => format!("the registry gives no schema {id}: {}", refusal.cause),
            None => unknown,
        }))
    }

    /// Asks for something else of the subject's topic. After the registry `has_spoken` in its own
    /// words, only the login is in doubt, and not the URL.
    fn prove_access(&self, subject: &str, has_spoken: bool) -> Result<(), DecodeError> {
        let access = self.access().get(topic_of(subject)).cloned().unwrap_or_default();
        if access.proven.is_some_and(|time| time.elapsed() < PROOF_HOLDS) {
            return Ok(());
        }
        let path = access.good_path.unwrap_or_else(|| latest_path(subject));
        match self.http.send(&path, None) {
            Err(it) if has_spoken && it.status == Some(404) => {}
            Err(it) if !it.is_absent() => {
                return Err(self.failure(&format!("reading `{subject}`: {}", it.cause)));
            }
            _ => {}
        }
        self.access().entry(topic_of(subject).into()).or_default().proven = Some(Instant::now());
        Ok(())
    }

    fn access(&self) -> MutexGuard<'_, HashMap<String, Access>> {
        self.access.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn latest(&self, subject: &str) -> Result<Option<Arc<Registered>>, DecodeError> {
        match self.http.send(&latest_path(subject), None) {
            Ok(schema) => self.complete(schema).map(Some),
            Err(it) if it.is_absent() => Ok(None),
            Err(it) if it.is_refusal() => Err(Reason::UnknownSchema
                .because(format!("the registry doesn't give `{subject}`: {}", it.cause))),
            Err(outage) => Err(self.failure(&outage.cause)),
        }
    }

    fn register(&self, subject: &str, schema: &str) -> Result<u32, DecodeError> {
        let body = serde_json::json!({"schema": schema, "schemaType": "AVRO"}).to_string();
        let path = format!("/subjects/{}", escaped(subject));
        // Looking it up first serves a client that may only read, once someone has registered it.
        let found = self.http.send(&path, Some(&body)).or_else(|it| match it.is_refusal() {
            true => self.http.send(&format!("{path}/versions"), Some(&body)),
            false => Err(it),
        });
        match found {
            Ok(found) => found.id.ok_or_else(|| self.failure("its answer has no id")),
            Err(it) if it.is_refusal() => Err(Reason::Unwritable.because(format!(
                "the registry refuses the sink's schema for the subject `{subject}`: {}",
                it.cause
            ))),
            Err(outage) => Err(self.failure(&outage.cause)),
        }
    }

    fn complete(&self, schema: RawRegisteredSchema) -> Result<Arc<Registered>, DecodeError> {
        let kind = match schema.schema_type.as_deref() {
            None | Some("AVRO") => SchemaKind::Avro,
            Some("PROTOBUF") => SchemaKind::Protobuf,
            Some("JSON") => SchemaKind::Json,
            Some(other) => {
                return Err(
                    Reason::UnknownSchema.because(format!("schemas of type {other} are not read"))
                );
            }
        };
        let mut references = Vec::new();
        let text = self.text(schema, "", &mut Vec::new(), &mut references)?;
        Ok(Arc::new(Registered { kind, text, references }))
    }

    /// The schema's text. All that it refers to and that isn't `begun` goes to `references`.
    /// `subject` is where it was found, for a registry whose answer doesn't say.
    fn text(
        &self,
        schema: RawRegisteredSchema,
        subject: &str,
        begun: &mut Vec<String>,
        references: &mut Vec<(String, String)>,
    ) -> Result<String, DecodeError> {
        let context = schema.subject.as_deref().and_then(context_of).or(context_of(subject));
        for reference in schema.references.unwrap_or_default() {
            if begun.contains(&reference.name) {
                continue;
            }
            if begun.len() == MAX_REFERENCES {
                let message = format!("the schema has more than {MAX_REFERENCES} references");
                return Err(Reason::UnknownSchema.because(message));
            }
            begun.push(reference.name.clone());
            let context = context.filter(|_| context_of(&reference.subject).is_none());
            let subject = format!("{}{}", context.unwrap_or_default(), reference.subject);
            let place = format!("version {} of `{subject}`", reference.version);
            // A version that was soft-deleted still serves the schemas that refer to it.
            let path = format!(
                "/subjects/{}/versions/{}?deleted=true",
                escaped(&subject),
                reference.version
            );
            let found = self.http.send(&path, None).map_err(|it| match it.is_absent() {
                true => Reason::UnknownSchema
                    .because(format!("the schema refers to {place}, which the registry lacks")),
                false => self.failure(&format!("reading {place}: {}", it.cause)),
            })?;
            let text = self.text(found, &subject, begun, references)?;
            references.push((reference.name, text));
        }
        schema.schema.ok_or_else(|| self.failure("its answer has no schema"))
    }
}

fn latest_path(subject: &str) -> String {
    format!("/subjects/{}/versions/latest", escaped(subject))
}

fn topic_of(subject: &str) -> &str {
    subject.rsplit_once('-').map_or(subject, |(topic, _)| topic)
}

/// The `:.eu:` of `:.eu:orders-value`.
fn context_of(subject: &str) -> Option<&str> {
    let length = subject.strip_prefix(":.")?.find(':')?;
    subject.get(..length + 3)
}

/// A subject as one segment of a path, or as a value in a query.
fn escaped(subject: &str) -> String {
    const RESERVED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':');
    utf8_percent_encode(subject, RESERVED).to_string()
}
