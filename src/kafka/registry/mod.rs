//! The schema registry's client.
//!
//! Only the registry's own word that a schema doesn't exist makes a record bad. Every other
//! failure, a refused login or a proxy's 404 among them, is an outage to wait out.

use std::collections::HashMap;
use std::error::Error;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use reqwest::Url;
use reqwest::blocking::{Client, ClientBuilder};
use schema_registry_converter::blocking::schema_registry::{SrSettings, perform_sr_call};
use schema_registry_converter::error::SRCError;
use schema_registry_converter::schema_registry_common::{RawError, RawRegisteredSchema, SrCall};
use serde::Deserialize;

use crate::format::{DecodeError, NoRegistry, Reason, Registered, SchemaId, SchemaKind, Schemas};
use crate::secret::Secret;

/// A worker waits this long for an answer, so it must be well within the group's patience.
const PATIENCE: Duration = Duration::from_secs(5);
/// After a failure, callers get the same error for this long without a request.
const REST: Duration = Duration::from_secs(1);
const MAX_REFERENCES: usize = 1_000;

const NO_SUCH_SUBJECT: u32 = 40401;
const NO_SUCH_VERSION: u32 = 40402;
const NO_SUCH_SCHEMA: u32 = 40403;

/// The `schema_registry` section of the settings.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// One URL, or several with commas between. It may hold a user and a password.
    url: Secret,
    username: Option<String>,
    password: Option<Secret>,
    token: Option<Secret>,
    /// The authorities to trust in place of the system's, in PEM.
    ca: Option<String>,
    /// The client's certificate and its PKCS #8 key, in PEM.
    certificate: Option<String>,
    key: Option<Secret>,
}

struct Registry {
    client: SrSettings,
    /// The URLs without credentials, for messages.
    shown: String,
    known: Mutex<HashMap<SchemaId, Arc<Registered>>>,
    outage: Mutex<Option<(Instant, DecodeError)>>,
}

/// Checks the settings. It makes no request yet.
pub fn connect(settings: Option<&Settings>) -> Result<Arc<dyn Schemas>, String> {
    let Some(settings) = settings else { return Ok(Arc::new(NoRegistry)) };
    let mut login = match (&settings.username, &settings.password) {
        (None, Some(_)) => return Err("`schema_registry.password` needs a `username`".into()),
        (name, password) => name.clone().map(|name| (name, password.clone())),
    };
    let mut urls = Vec::new();
    for text in settings.url.expose().split(',') {
        let url =
            Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url =
            url.ok_or("`schema_registry.url` must be a URL such as http://localhost:8081")?;
        if !url.username().is_empty() {
            let password = url.password().map(|password| unescaped(password).as_str().into());
            login = login.or(Some((unescaped(url.username()), password)));
        }
        // These fail only for URLs that have no host.
        let _ = (url.set_username(""), url.set_password(None));
        urls.push(url.as_str().trim_end_matches('/').to_owned());
    }
    let mut builder = SrSettings::new_builder(urls[0].clone());
    for url in &urls[1..] {
        builder.add_url(url.clone());
    }
    match (&login, &settings.token) {
        (Some(_), Some(_)) => {
            return Err("give `schema_registry` a `username` or a `token`, not both".into());
        }
        (Some((name, password)), None) => {
            builder.set_basic_authorization(name, password.as_ref().map(Secret::expose))
        }
        (None, Some(token)) => builder.set_token_authorization(token.expose()),
        (None, None) => &mut builder,
    };
    let client = builder.set_timeout(PATIENCE).build_with(secured(settings)?);
    let client = client.map_err(|error| format!("`schema_registry`: {}", causes(&error)))?;
    let (known, outage) = Default::default();
    Ok(Arc::new(Registry { client, shown: urls.join(", "), known, outage }))
}

#[cfg(feature = "tls")]
fn secured(settings: &Settings) -> Result<ClientBuilder, String> {
    let mut client = Client::builder();
    if let Some(pem) = &settings.ca {
        let authorities = reqwest::Certificate::from_pem_bundle(pem.as_bytes()).unwrap_or_default();
        if authorities.is_empty() {
            return Err(
                "`schema_registry.ca` holds no PEM certificate; for a path, use `ca_file`".into()
            );
        }
        client = client.tls_certs_only(authorities);
    }
    match (&settings.certificate, &settings.key) {
        (None, None) => Ok(client),
        (Some(certificate), Some(key)) => {
            let identity =
                reqwest::Identity::from_pkcs8_pem(certificate.as_bytes(), key.expose().as_bytes());
            let fault = "`schema_registry.certificate` and `key` must be PEM, the key as unencrypted PKCS #8";
            Ok(client.identity(identity.map_err(|_| fault)?))
        }
        _ => Err("`schema_registry.certificate` and `key` go together".into()),
    }
}

#[cfg(not(feature = "tls"))]
fn secured(settings: &Settings) -> Result<ClientBuilder, String> {
    let is_asked =
        settings.ca.is_some() || settings.certificate.is_some() || settings.key.is_some();
    match is_asked || settings.url.expose().contains("https:") {
        true => Err("`schema_registry` needs TLS, and this build lacks the `tls` feature".into()),
        false => Ok(Client::builder()),
    }
}

impl Schemas for Registry {
    fn by_id(&self, id: SchemaId) -> Result<Arc<Registered>, DecodeError> {
        if let Some(known) = lock(&self.known).get(&id) {
            return Ok(known.clone());
        }
        // An unknown id is never remembered: it may be the next one that the registry gives out.
        let found = match id {
            SchemaId::Number(number) if i32::try_from(number).is_err() => None,
            SchemaId::Number(number) => self.ask(SrCall::GetById(number), &[NO_SUCH_SCHEMA])?,
            SchemaId::Guid(_) => self.by_guid(&id.to_string())?,
        };
        let unknown = || Reason::UnknownSchema.because(format!("the registry has no schema {id}"));
        let schema = self.complete(found.ok_or_else(unknown)?)?;
        lock(&self.known).insert(id, schema.clone());
        Ok(schema)
    }

    fn latest(&self, subject: &str) -> Result<Option<Arc<Registered>>, DecodeError> {
        let found =
            self.ask(SrCall::GetLatest(&escaped(subject)), &[NO_SUCH_SUBJECT, NO_SUCH_VERSION])?;
        found.map(|schema| self.complete(schema)).transpose()
    }

    fn register(&self, subject: &str, schema: &str) -> Result<u32, DecodeError> {
        let body = serde_json::json!({"schema": schema, "schemaType": "AVRO"}).to_string();
        let path = escaped(subject);
        // Looking it up first serves a client that may only read, once someone has registered it.
        let id = match self
            .ask(SrCall::PostForVersion(&path, &body), &[NO_SUCH_SUBJECT, NO_SUCH_SCHEMA])?
        {
            Some(known) => known.id,
            None => self.ask(SrCall::PostNew(&path, &body), &[])?.and_then(|new| new.id),
        };
        id.ok_or_else(|| self.failure("its answer has no id"))
    }
}

impl Registry {
    /// None if the answer is one of the error codes `absent`.
    fn ask(
        &self,
        call: SrCall,
        absent: &[u32],
    ) -> Result<Option<RawRegisteredSchema>, DecodeError> {
        if let Some((since, error)) = &*lock(&self.outage)
            && since.elapsed() < REST
        {
            return Err(error.clone());
        }
        match perform_sr_call(&self.client, call) {
            Ok(schema) => Ok(Some(schema)),
            Err(error) if code(&error).is_some_and(|code| absent.contains(&code)) => Ok(None),
            Err(error) => {
                let failure = self.failure(&describe(&error, call));
                *lock(&self.outage) = Some((Instant::now(), failure.clone()));
                Err(failure)
            }
        }
    }

    /// A registry from before GUIDs answers with a bare 404, just as a wrong URL does. If it
    /// answers properly for a number, the URL is right.
    fn by_guid(&self, guid: &str) -> Result<Option<RawRegisteredSchema>, DecodeError> {
        self.ask(SrCall::GetByGuid(guid), &[NO_SUCH_SCHEMA]).or_else(|failure| {
            let is_up = || match perform_sr_call(&self.client, SrCall::GetById(i32::MAX as u32)) {
                Ok(_) => true,
                Err(error) => code(&error) == Some(NO_SUCH_SCHEMA),
            };
            let again = || perform_sr_call(&self.client, SrCall::GetByGuid(guid));
            if !failure.to_string().contains(NOT_FOUND) || !is_up() {
                return Err(failure);
            }
            *lock(&self.outage) = None;
            match again() {
                Err(error) if error.error.contains(NOT_FOUND) => Ok(None),
                answer => answer.map(Some).map_err(|_| failure),
            }
        })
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
        let text = self.text(schema, &mut Vec::new(), &mut references)?;
        Ok(Arc::new(Registered { kind, text, references }))
    }

    /// The schema's text. All that it refers to and that isn't `begun` goes to `references`.
    fn text(
        &self,
        schema: RawRegisteredSchema,
        begun: &mut Vec<String>,
        references: &mut Vec<(String, String)>,
    ) -> Result<String, DecodeError> {
        for reference in schema.references.unwrap_or_default() {
            if begun.contains(&reference.name) {
                continue;
            }
            if begun.len() == MAX_REFERENCES {
                let message = format!("the schema has more than {MAX_REFERENCES} references");
                return Err(Reason::UnknownSchema.because(message));
            }
            begun.push(reference.name.clone());
            let subject = escaped(&reference.subject);
            let found =
                self.ask(SrCall::GetBySubjectAndVersion(&subject, reference.version), &[])?;
            let text = found.map(|found| self.text(found, begun, references)).transpose()?;
            references.extend(text.map(|text| (reference.name, text)));
        }
        schema.schema.ok_or_else(|| self.failure("its answer has no schema"))
    }

    fn failure(&self, cause: &str) -> DecodeError {
        DecodeError::Unavailable(format!("schema registry {}: {cause}", self.shown))
    }
}

/// The library gives an answer's status only in its message.
const NOT_FOUND: &str = "status 404";

fn code(error: &SRCError) -> Option<u32> {
    error.source()?.downcast_ref::<RawError>().map(|answer| answer.error_code)
}

fn describe(error: &SRCError, call: SrCall) -> String {
    let Some((_, status)) = error.error.split_once("failed with ") else {
        return format!("no usable answer: {}", causes(error));
    };
    let answer = error.source().and_then(|source| source.downcast_ref::<RawError>());
    let said = answer.filter(|answer| answer.error_code != 0).map(|answer| &answer.message);
    let said = said.map(|message| format!(" ({message})")).unwrap_or_default();
    let advice = match (status.split(' ').nth(1), call) {
        (Some("401" | "403"), _) => {
            "; check `schema_registry.username` and `password`, or `token`".into()
        }
        (Some("409" | "422"), SrCall::PostNew(subject, _)) => {
            format!("; the sink's schema doesn't fit the subject `{subject}`")
        }
        (Some("404"), _) if code(error).is_none_or(|code| code < NO_SUCH_SUBJECT) => {
            "; check the path in `schema_registry.url`".into()
        }
        _ => String::new(),
    };
    format!("{status}{said}{advice}")
}

/// The innermost causes, which name the refused connection or the untrusted certificate.
fn causes(error: &SRCError) -> String {
    let chain = std::iter::successors(error.source(), |cause| (*cause).source());
    chain.last().map_or_else(|| error.error.clone(), ToString::to_string)
}

/// A subject as one segment of a path.
fn escaped(subject: &str) -> String {
    const RESERVED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':');
    utf8_percent_encode(subject, RESERVED).to_string()
}

fn unescaped(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
