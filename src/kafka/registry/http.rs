//! Sends one request to whichever of the registry's URLs answers.

use std::error::Error;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use reqwest::StatusCode;
use reqwest::blocking::{Client, RequestBuilder};
use schema_registry_converter::schema_registry_common::{RawError, RawRegisteredSchema};

use crate::kafka::oauth::Tokens;
use crate::secret::Secret;

/// For this long after a URL has failed, it is tried only if no other answers.
const SHUNNED: Duration = Duration::from_secs(30);
/// The least time between two tokens that are fetched because the last was refused.
const RENEWAL_REST: Duration = Duration::from_secs(2);

pub struct Http {
    pub client: Client,
    /// Without credentials. Each with when it last failed.
    pub urls: Vec<(String, Last)>,
    pub login: Login,
}

pub enum Login {
    Nobody,
    Basic(String, Option<Secret>),
    Bearer(Secret),
    /// The first request starts the tokens. With when one was last refused.
    OAuth(LazyLock<Arc<Tokens>, Box<dyn FnOnce() -> Arc<Tokens> + Send>>, Last),
}

/// When something last happened.
#[derive(Default)]
pub struct Last(Mutex<Option<Instant>>);

impl Last {
    pub fn set(&self, time: Option<Instant>) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = time;
    }

    pub fn is_within(&self, length: Duration) -> bool {
        let time = *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        time.is_some_and(|time| time.elapsed() < length)
    }
}

/// Why a request gave no schema.
#[derive(Debug)]
pub struct Failure {
    /// None if there was no answer.
    pub status: Option<u16>,
    /// The registry's own, such as 40403. A proxy gives none.
    pub code: Option<u32>,
    pub cause: String,
}

impl Failure {
    fn unanswered(cause: String) -> Self {
        Self { status: None, code: None, cause }
    }

    /// Whether the registry itself says that it has no such subject, version or schema.
    pub fn is_absent(&self) -> bool {
        matches!(self.code, Some(40401..=40403))
    }

    /// Whether the request was understood and turned down, so that repeating it won't help.
    pub fn is_refusal(&self) -> bool {
        match self.status {
            Some(404) => self.code.is_some_and(|code| code > 40400),
            status => matches!(status, Some(400 | 403 | 405 | 409 | 413 | 422)),
        }
    }
}

impl Http {
    /// A `POST` if there is a body. A refusal counts before no answer, whichever URL gave it.
    pub fn send(&self, path: &str, body: Option<&str>) -> Result<RawRegisteredSchema, Failure> {
        let urls = self.urls.iter().map(|(url, failed)| (failed.is_within(SHUNNED), url, failed));
        let mut urls: Vec<_> = urls.collect();
        urls.sort_by_key(|(is_shunned, ..)| *is_shunned);
        let (mut refusal, mut failures) = (None, Vec::new());
        for (is_shunned, url, failed) in urls {
            if is_shunned && refusal.is_some() {
                break;
            }
            let reply = self.send_to(&format!("{url}{path}"), body);
            failed.set(reply.as_ref().is_err_and(|it| !it.is_refusal()).then(Instant::now));
            match reply {
                Ok(schema) => return Ok(schema),
                // The next URL may be a follower that lags less.
                Err(failure) if failure.is_refusal() => refusal = refusal.or(Some(failure)),
                Err(failure) => failures.push(failure),
            }
        }
        // An answer says more than silence.
        let failure = refusal.or(failures.into_iter().min_by_key(|it| it.status.is_none()));
        Err(failure.unwrap_or_else(|| Failure::unanswered("it has no URL".into())))
    }

    fn send_to(&self, url: &str, body: Option<&str>) -> Result<RawRegisteredSchema, Failure> {
        let request = match body {
            None => self.client.get(url),
            Some(body) => (self.client.post(url).body(body.to_owned()))
                .header("content-type", "application/vnd.schemaregistry.v1+json"),
        };
        let unusable = |error| Failure::unanswered(format!("no usable answer: {}", cause(&error)));
        let response = self.login.sign(request)?.send().map_err(unusable)?;
        let status = response.status();
        if status.is_success() {
            return response.json().map_err(unusable);
        }
        let said = response.json::<RawError>().ok();
        let code = said.as_ref().map(|said| said.error_code);
        let said = said.map(|said| format!(" ({:.500})", said.message)).unwrap_or_default();
        if status == StatusCode::UNAUTHORIZED {
            self.login.renew();
        }
        let advice = match status.as_u16() {
            401 => "; check `schema_registry.username` and `password`, `token` or `oauth`",
            403 => "; check what the login of `schema_registry` is allowed",
            404 if code.is_none_or(|code| code <= 40400) => {
                "; check the path in `schema_registry.url`"
            }
            _ => "",
        };
        let cause = format!("status {status}{said}{advice}");
        Err(Failure { status: Some(status.as_u16()), code, cause })
    }
}

impl Login {
    fn sign(&self, request: RequestBuilder) -> Result<RequestBuilder, Failure> {
        Ok(match self {
            Self::Nobody => request,
            Self::Basic(name, password) => {
                request.basic_auth(name, password.as_ref().map(Secret::expose))
            }
            Self::Bearer(token) => request.bearer_auth(token.expose()),
            Self::OAuth(tokens, _) => {
                request.bearer_auth(tokens.bearer().map_err(Failure::unanswered)?.expose())
            }
        })
    }

    /// A token may be revoked long before it expires.
    fn renew(&self) {
        if let Self::OAuth(tokens, refused) = self
            && !refused.is_within(RENEWAL_REST)
        {
            refused.set(Some(Instant::now()));
            tokens.refresh();
        }
    }
}

/// The innermost cause, which names the refused connection or the untrusted certificate.
pub fn cause(error: &reqwest::Error) -> String {
    let chain = std::iter::successors(error.source(), |cause| (*cause).source());
    chain.last().map_or_else(|| error.to_string(), ToString::to_string)
}
