//! What a handler is given, and what it answers with.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{FromRequestParts, Query, RawPathParams, Request};
use axum::http::Uri;
use axum::response::{IntoResponse, Response};
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::error::{Code, Error};
use super::last_sample::LastSample;
use super::precondition::Precondition;
use crate::catalog::Definition;
use crate::runtime::Deployment;
use crate::server::backend::Backend;
use crate::server::overview::Overview;
use crate::server::settings::Settings;

const MAX_BODY_BYTES: usize = 1 << 20;
/// How long a request may take to send its body, and to get its turn.
pub const PATIENCE: Duration = Duration::from_secs(10);

pub type Answer = Result<Response, Error>;

/// What every handler works on.
pub struct Api {
    pub backend: Backend,
    pub settings: Settings,
    pub tails: Arc<Semaphore>,
    pub last_sample: LastSample,
}

/// What a handler gets of a request.
pub struct Call {
    /// The path's `{name}` and `{id}`. Empty where it has none.
    pub name: String,
    pub id: String,
    uri: Uri,
    pub precondition: Precondition,
    pub body: Bytes,
}

impl Api {
    pub fn overview(&self) -> Overview {
        Overview::of(&self.backend.service)
    }

    pub fn deployment(&self) -> Result<Arc<Deployment>, Error> {
        let deployment = self.backend.service.deployment();
        deployment
            .ok_or_else(|| Code::Unavailable.because("the catalog is not yet loaded from Kafka"))
    }
}

impl Call {
    pub async fn read(request: Request) -> Result<Self, Error> {
        let (mut head, body) = request.into_parts();
        let parts = RawPathParams::from_request_parts(&mut head, &()).await;
        let parts = parts.map_err(|error| Code::BadRequest.because(error.body_text()))?;
        let part =
            |wanted| parts.iter().find(|(name, _)| *name == wanted).map_or("", |part| part.1);
        let body = timeout(PATIENCE, axum::body::to_bytes(body, MAX_BODY_BYTES))
            .await
            .map_err(|_| Code::BadRequest.because("the body did not arrive in time"))?
            .map_err(|_| Code::TooLarge.because("the body is larger than the limit of 1 MiB"))?;
        let precondition = Precondition::of(&head.headers);
        Ok(Self {
            name: part("name").into(),
            id: part("id").into(),
            uri: head.uri,
            precondition,
            body,
        })
    }

    pub fn query<T: DeserializeOwned>(&self) -> Result<T, Error> {
        let query = Query::try_from_uri(&self.uri);
        query.map(|query| query.0).map_err(|error| Code::BadRequest.because(error.body_text()))
    }

    /// `shape` shows the caller what was expected.
    pub fn json<T: DeserializeOwned>(&self, shape: &str) -> Result<T, Error> {
        let body = self.body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.body);
        serde_json::from_slice(body).map_err(|error| {
            Code::BadRequest.because(format!("the body must be JSON like {shape}: {error}"))
        })
    }
}

pub fn definition<'r>(
    deployment: &'r Deployment,
    name: &str,
) -> Result<&'r Arc<Definition>, Error> {
    let found = deployment.catalog.patterns.iter().find(|each| each.pattern.name == name);
    found.ok_or_else(|| Code::NotFound.because(format!("there is no pattern `{name}`")))
}

pub fn ok(body: serde_json::Value) -> Answer {
    Ok(axum::Json(body).into_response())
}

/// A number from the query, which is `usual` unless given.
pub fn bounded(
    name: &str,
    given: Option<usize>,
    usual: usize,
    most: usize,
) -> Result<usize, Error> {
    match given.unwrap_or(usual) {
        value if value <= most => Ok(value),
        _ => Err(Code::BadRequest.because(format!("`{name}` may be at most {most}"))),
    }
}
