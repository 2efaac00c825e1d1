//! OAUTHBEARER with client credentials, under librdkafka's names for the properties.
//!
//! librdkafka can do this itself only where it finds libcurl when it is built, and then each of an
//! instance's many clients asks for a token. Here one thread keeps one token fresh for them all.

use std::ffi::{CString, c_char};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use rdkafka::bindings as raw;
use rdkafka::types::{RDKafka, RDKafkaRespErr};
use reqwest::Url;
use reqwest::blocking::Client;
use serde_json::Value as Json;

use crate::secret::Secret;

const METHOD: &str = "sasl.oauthbearer.method";
const URL: &str = "sasl.oauthbearer.token.endpoint.url";
const ID: &str = "sasl.oauthbearer.client.id";
const SECRET: &str = "sasl.oauthbearer.client.secret";
const SCOPE: &str = "sasl.oauthbearer.scope";
const EXTENSIONS: &str = "sasl.oauthbearer.extensions";
const CA: &str = "https.ca.location";

/// These never reach librdkafka.
pub const PROPERTIES: [&str; 7] = [METHOD, URL, ID, SECRET, SCOPE, EXTENSIONS, CA];

const PATIENCE: Duration = Duration::from_secs(10);
const RETRY_AFTER: Duration = Duration::from_secs(2);
/// For a token that doesn't say.
const USUAL_LIFETIME_SECONDS: i64 = 300;

pub struct Issuer {
    url: Url,
    id: String,
    secret: Secret,
    form: String,
    extensions: Vec<CString>,
    client: Client,
}

pub struct Token {
    pub value: CString,
    pub expires_ms: i64,
}

/// Where tokens come from.
pub trait Source: Send + Sync + 'static {
    fn fetch(&self) -> Result<Token, String>;

    /// For the broker, beside each token: names and values, in turn.
    fn extensions(&self) -> &[CString] {
        &[]
    }
}

/// Looks up one of `kafka.properties`.
pub type Property<'a> = &'a dyn Fn(&str) -> Option<&'a str>;

impl Issuer {
    /// None unless the properties ask for OIDC.
    pub fn of(property: Property) -> Result<Option<Self>, String> {
        if !property(METHOD).is_some_and(|method| method.eq_ignore_ascii_case("oidc")) {
            let stray = PROPERTIES[1..].iter().find(|name| property(name).is_some());
            return stray.map_or(Ok(None), |name| Err(format!("`{name}` needs `{METHOD}: oidc`")));
        }
        let needed = |name| property(name).ok_or_else(|| format!("OIDC needs `{name}`"));
        let url = Url::parse(needed(URL)?).map_err(|why| format!("`{URL}` is not a URL: {why}"))?;
        let mut extensions = Vec::new();
        for pair in property(EXTENSIONS).into_iter().flat_map(|list| list.split(',')) {
            let parts =
                pair.trim().split_once('=').map(|(name, value)| [name, value].map(CString::new));
            let Some([Ok(name), Ok(value)]) = parts else {
                return Err(format!("`{EXTENSIONS}` must be a list of NAME=VALUE"));
            };
            extensions.extend([name, value]);
        }
        let client = http_client(property).map_err(|why| format!("`{CA}`: {why}"))?;
        let issuer = Self::new(url, (needed(ID)?, needed(SECRET)?), property(SCOPE), client);
        Ok(Some(Self { extensions, ..issuer }))
    }

    pub fn new(url: Url, (id, secret): (&str, &str), scope: Option<&str>, client: Client) -> Self {
        let mut form = url.clone();
        form.query_pairs_mut()
            .clear()
            .append_pair("grant_type", "client_credentials")
            .extend_pairs(scope.map(|scope| ("scope", scope)));
        let form = form.query().unwrap_or_default().into();
        Self { url, id: id.into(), secret: secret.into(), form, extensions: Vec::new(), client }
    }

    fn ask(&self) -> reqwest::Result<Json> {
        let request = self.client.post(self.url.clone());
        let request = request.basic_auth(&self.id, Some(self.secret.expose()));
        let request = request.header("content-type", "application/x-www-form-urlencoded");
        request.body(self.form.clone()).send()?.error_for_status()?.json()
    }
}

impl Source for Issuer {
    fn extensions(&self) -> &[CString] {
        &self.extensions
    }

    fn fetch(&self) -> Result<Token, String> {
        let host = self.url.host_str().unwrap_or_default();
        let answer = self.ask().map_err(|error| {
            let error = error.without_url();
            let causes =
                std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source());
            format!("no token from {host}: {}", causes.last().unwrap_or(&error))
        })?;
        Token::read(&answer, now_ms()).ok_or_else(|| format!("{host} gave no `access_token`"))
    }
}

fn http_client(property: Property) -> Result<Client, Box<dyn std::error::Error>> {
    // A redirect would carry the secret elsewhere.
    let client = Client::builder().redirect(reqwest::redirect::Policy::none()).timeout(PATIENCE);
    let client = match property(CA).map(std::fs::read).transpose()? {
        None => client,
        #[cfg(feature = "tls")]
        Some(pem) => client.tls_certs_only(reqwest::Certificate::from_pem_bundle(&pem)?),
        #[cfg(not(feature = "tls"))]
        Some(_) => return Err("this build has no TLS".into()),
    };
    Ok(client.build()?)
}

fn now_ms() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

impl Token {
    fn read(answer: &Json, now_ms: i64) -> Option<Self> {
        let value = answer["access_token"].as_str()?;
        let claims =
            value.split('.').nth(1).and_then(|part| BASE64_URL_SAFE_NO_PAD.decode(part).ok());
        let claims: Json =
            claims.and_then(|it| serde_json::from_slice(&it).ok()).unwrap_or_default();
        let lifetime = answer["expires_in"].as_i64().unwrap_or(USUAL_LIFETIME_SECONDS);
        let expires = claims["exp"].as_i64().unwrap_or((now_ms / 1000).saturating_add(lifetime));
        Some(Self { value: CString::new(value).ok()?, expires_ms: expires.saturating_mul(1000) })
    }
}

/// The newest token, for as long as any client needs one.
pub struct Tokens {
    source: Box<dyn Source>,
    /// With why the last attempt failed, if it did.
    newest: Mutex<(Option<Arc<Token>>, Option<String>)>,
    first_attempt: OnceLock<()>,
}

impl std::fmt::Debug for Tokens {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("<hidden>")
    }
}

impl Tokens {
    /// Returns after the first attempt.
    pub fn start(source: impl Source) -> Arc<Self> {
        let source = Box::new(source);
        let tokens =
            Arc::new(Self { source, newest: Mutex::default(), first_attempt: OnceLock::new() });
        let weak = Arc::downgrade(&tokens);
        let refresh = move || {
            while let Some(rest) = weak.upgrade().map(|tokens| tokens.refresh()) {
                std::thread::sleep(rest);
            }
        };
        if std::thread::Builder::new().name("oauth".into()).spawn(refresh).is_ok() {
            tokens.first_attempt.wait();
        }
        tokens
    }

    /// Returns how long to wait before the next time.
    pub fn refresh(&self) -> Duration {
        let fetched = self.source.fetch();
        let mut newest = self.newest.lock().unwrap_or_else(PoisonError::into_inner);
        let left_ms = fetched.as_ref().map_or(0, |token| token.expires_ms.saturating_sub(now_ms()));
        match fetched {
            Ok(token) => *newest = (Some(Arc::new(token)), None),
            Err(why) if newest.1.is_none() => tracing::warn!("{}", newest.1.insert(why)),
            Err(why) => newest.1 = Some(why),
        }
        self.first_attempt.set(()).ok();
        Duration::from_millis(left_ms.max(0) as u64 / 2).max(RETRY_AFTER)
    }

    /// The token for an HTTP request, or why there is none.
    pub fn bearer(&self) -> Result<Secret, String> {
        match &*self.newest.lock().unwrap_or_else(PoisonError::into_inner) {
            (Some(token), why) if why.is_none() || token.expires_ms > now_ms() => {
                Ok((*token.value.to_string_lossy()).into())
            }
            (_, why) => Err(why.clone().unwrap_or_else(|| "there is no token".into())),
        }
    }

    pub fn trouble(&self) -> Option<String> {
        self.newest.lock().unwrap_or_else(PoisonError::into_inner).1.clone()
    }

    /// Hands the newest token to a client, unless it is the one that was `given` last.
    ///
    /// # Safety
    /// The client is alive.
    pub unsafe fn give(&self, client: *mut RDKafka, given: &mut Option<Arc<Token>>) {
        let mut newest = self.newest.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(token) = newest.0.clone() else { return };
        if given.replace(token.clone()).is_some_and(|last| Arc::ptr_eq(&last, &token)) {
            return;
        }
        let mut extensions: Vec<_> =
            self.source.extensions().iter().map(|it| it.as_ptr()).collect();
        let mut unread: [c_char; 1] = [0];
        // SAFETY: all the texts outlive the call, which copies them.
        let outcome = unsafe {
            raw::rd_kafka_oauthbearer_set_token(
                client,
                token.value.as_ptr(),
                token.expires_ms,
                c"sequela".as_ptr(),
                extensions.as_mut_ptr(),
                extensions.len(),
                unread.as_mut_ptr(),
                unread.len(),
            )
        };
        if outcome != RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR {
            newest.1 = Some("the token has expired, or `sasl.mechanism` is not OAUTHBEARER".into());
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_token_expires_by_its_claim_or_else_by_the_answer() {
        let expiry = |answer| Token::read(&answer, 1_000_000).map(|token| token.expires_ms);
        let jwt = format!("e30.{}.", BASE64_URL_SAFE_NO_PAD.encode(r#"{"exp":1234}"#));
        assert_eq!(expiry(json!({"access_token": jwt, "expires_in": 60})), Some(1_234_000));
        assert_eq!(expiry(json!({"access_token": "opaque", "expires_in": 60})), Some(1_060_000));
        assert_eq!(expiry(json!({"access_token": "opaque"})), Some(1_300_000));
        assert_eq!(expiry(json!(["error"])), None);
    }
}
