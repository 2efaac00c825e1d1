//! The `schema_registry` section of the settings.

use std::sync::LazyLock;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use reqwest::Url;
use reqwest::blocking::{Client, ClientBuilder};
use reqwest::header::{HeaderMap, HeaderValue};
use serde::Deserialize;

use super::http::{Http, Last, Login, cause};
use crate::kafka::oauth::{Issuer, Tokens};
use crate::secret::Secret;

/// How long one request may take.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// One URL, or several with commas between. It may hold a user and a password.
    url: Secret,
    username: Option<String>,
    password: Option<Secret>,
    token: Option<Secret>,
    oauth: Option<OAuth>,
    /// The authorities to trust in place of the system's, in PEM.
    ca: Option<String>,
    /// The client's certificate and its PKCS #8 key, in PEM.
    certificate: Option<String>,
    key: Option<Secret>,
}

/// Client credentials.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct OAuth {
    token_url: Secret,
    client_id: String,
    client_secret: Secret,
    scope: Option<String>,
    /// The authorities to trust for `token_url`.
    ca: Option<String>,
    /// Confluent Cloud wants these two with every token.
    logical_cluster: Option<String>,
    identity_pool_id: Option<String>,
}

impl Settings {
    pub(super) fn http(&self) -> Result<Http, String> {
        let mut basic = match (&self.username, &self.password) {
            (None, Some(_)) => return Err("`schema_registry.password` needs a `username`".into()),
            (name, password) => name.clone().map(|name| (name, password.clone())),
        };
        let mut urls = Vec::new();
        for text in self.url.expose().split(',') {
            let mut url = parse_url(text, "url", "http://localhost:8081")?;
            if !url.username().is_empty() {
                let password = url.password().map(|password| unescaped(password).as_str().into());
                basic = basic.or(Some((unescaped(url.username()), password)));
            }
            // These fail only for URLs that have no host.
            let _ = (url.set_username(""), url.set_password(None));
            urls.push((url.as_str().trim_end_matches('/').to_owned(), Last::default()));
        }
        let (login, headers) = match (basic, &self.token, &self.oauth) {
            (None, None, None) => (Login::Nobody, HeaderMap::new()),
            (Some((name, password)), None, None) => {
                (Login::Basic(name, password), HeaderMap::new())
            }
            (None, Some(token), None) => (Login::Bearer(token.clone()), HeaderMap::new()),
            (None, None, Some(oauth)) => (oauth.login()?, oauth.headers()?),
            _ => return Err("give `schema_registry` one of `username`, `token` and `oauth`".into()),
        };
        let client = identified(trusting(self.ca.as_deref(), "ca")?, self)?;
        Ok(Http { client: build(client.default_headers(headers))?, urls, login })
    }
}

impl OAuth {
    fn login(&self) -> Result<Login, String> {
        let example = "https://login.example.com/oauth2/token";
        let url = parse_url(self.token_url.expose(), "oauth.token_url", example)?;
        // A redirect would carry the secret elsewhere.
        let client = trusting(self.ca.as_deref(), "oauth.ca")?;
        let client = build(client.redirect(reqwest::redirect::Policy::none()))?;
        let credentials = (self.client_id.as_str(), self.client_secret.expose());
        let issuer = Issuer::new(url, credentials, self.scope.as_deref(), client);
        Ok(Login::OAuth(LazyLock::new(Box::new(|| Tokens::start(issuer))), Last::default()))
    }

    fn headers(&self) -> Result<HeaderMap, String> {
        let mut headers = HeaderMap::new();
        for (header, setting, value) in [
            ("target-sr-cluster", "logical_cluster", &self.logical_cluster),
            ("confluent-identity-pool-id", "identity_pool_id", &self.identity_pool_id),
        ] {
            let Some(value) = value else { continue };
            let fault = |_| format!("`schema_registry.oauth.{setting}` must be one line of text");
            headers.insert(header, HeaderValue::from_str(value).map_err(fault)?);
        }
        Ok(headers)
    }
}

fn parse_url(text: &str, setting: &str, example: &str) -> Result<Url, String> {
    match Url::parse(text.trim()) {
        Ok(url) if url.scheme() == "https" && !cfg!(feature = "tls") => Err(NO_TLS.into()),
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        _ => Err(format!("`schema_registry.{setting}` must be a URL such as {example}")),
    }
}

fn build(client: ClientBuilder) -> Result<Client, String> {
    client
        .timeout(PATIENCE)
        .build()
        .map_err(|error| format!("`schema_registry`: {}", cause(&error)))
}

const NO_TLS: &str = "`schema_registry` needs TLS, and this build lacks the `tls` feature";

#[cfg(feature = "tls")]
fn trusting(pem: Option<&str>, setting: &str) -> Result<ClientBuilder, String> {
    let Some(pem) = pem else { return Ok(Client::builder()) };
    let authorities = reqwest::Certificate::from_pem_bundle(pem.as_bytes()).unwrap_or_default();
    if authorities.is_empty() {
        return Err(format!(
            "`schema_registry.{setting}` holds no PEM certificate; for a path, use `ca_file`"
        ));
    }
    Ok(Client::builder().tls_certs_only(authorities))
}

#[cfg(feature = "tls")]
fn identified(client: ClientBuilder, settings: &Settings) -> Result<ClientBuilder, String> {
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
fn trusting(pem: Option<&str>, _: &str) -> Result<ClientBuilder, String> {
    pem.map_or(Ok(Client::builder()), |_| Err(NO_TLS.into()))
}

#[cfg(not(feature = "tls"))]
fn identified(client: ClientBuilder, settings: &Settings) -> Result<ClientBuilder, String> {
    match (&settings.certificate, &settings.key) {
        (None, None) => Ok(client),
        _ => Err(NO_TLS.into()),
    }
}

fn unescaped(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}
