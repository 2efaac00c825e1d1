//! `/api/v1`: the routes, and the limits that every request passes.
//!
//! Handlers are plain blocking functions. Each runs on a thread of its own, so that the health
//! checks are answered whatever it waits for.

mod access;
mod application;
mod changes;
mod error;
mod figures;
mod proposal;
mod reach;
mod recent;
mod rerun;
mod shown;
mod streams;
mod tail;
mod timeline;
mod trials;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{FromRequestParts, Query, RawPathParams, Request};
use axum::http::Uri;
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, any, on};
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::{Backend, Settings};
use crate::catalog::Definition;
use crate::runtime::Deployment;
use access::Access;
use error::{Code, Error};

const PREFIX: &str = "/api/v1";
const MAX_BODY_BYTES: usize = 1 << 20;
/// How long a request may take to send its body, and to get its turn.
const PATIENCE: Duration = Duration::from_secs(10);

type Answer = Result<Response, Error>;
type Handler = fn(&Api, &Call) -> Answer;

/// Requests of one kind take turns, so that slow ones don't hold up quick ones.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// Answered from memory.
    Look,
    /// Builds a catalog, but changes nothing.
    Check,
    /// Refused in read-only mode.
    Change,
    /// Reads a little of a topic, or opens a tail.
    Read,
    /// Reads recent input again, and runs patterns on it.
    Rerun,
}

/// How many of each [`Kind`] run at once.
const AT_ONCE: [usize; 5] = [8, 2, 2, 4, 2];

const ROUTES: &[(MethodFilter, &str, Kind, Handler)] = {
    use {Kind::*, MethodFilter as M};
    &[
        (M::GET, "/openapi.json", Look, application::openapi),
        (M::GET, "/application", Look, application::about),
        (M::GET, "/instances", Look, application::instances),
        (M::GET, "/city", Look, application::weather),
        (M::PUT, "/city", Change, application::set_weather),
        (M::GET, "/patterns", Look, figures::list),
        (M::GET, "/patterns/{name}", Look, figures::one),
        (M::PUT, "/patterns/{name}", Change, changes::put),
        (M::DELETE, "/patterns/{name}", Change, changes::delete),
        (M::POST, "/patterns/{name}/stop", Change, changes::stop),
        (M::POST, "/patterns/{name}/start", Change, changes::start),
        (M::GET, "/patterns/{name}/plan", Look, figures::plan),
        (M::GET, "/patterns/{name}/matches", Read, tail::matches),
        (M::GET, "/patterns/{name}/matches/{id}", Rerun, trials::events_of_match),
        (M::GET, "/patterns/{name}/why", Rerun, trials::why),
        (M::POST, "/validate", Check, proposal::validate),
        (M::POST, "/dry-run", Rerun, trials::dry_run),
        (M::GET, "/streams", Look, streams::list),
        (M::GET, "/streams/{name}/sample", Read, streams::sample),
        (M::GET, "/dead-letters", Read, tail::dead_letters),
    ]
};

struct Api {
    backend: Backend,
    settings: Settings,
    access: Access,
    turns: [Arc<Semaphore>; AT_ONCE.len()],
    tails: Arc<Semaphore>,
}

/// What a handler gets of a request.
struct Call {
    /// The path's `{name}` and `{id}`. Empty where it has none.
    name: String,
    id: String,
    uri: Uri,
    body: Bytes,
}

pub fn router(backend: Backend, settings: Settings, address: SocketAddr) -> Router {
    let api = Arc::new(Api {
        access: Access::new(&settings, address),
        turns: AT_ONCE.map(|most| Arc::new(Semaphore::new(most))),
        tails: Arc::new(Semaphore::new(tail::MOST_TAILS)),
        backend,
        settings,
    });
    let handle = |kind, handler: Handler| {
        let api = api.clone();
        move |request| async move { api.answer(kind, handler, request).await.into_response() }
    };
    let mut router = Router::new();
    for &(method, path, kind, handler) in ROUTES {
        router = router.route(&format!("{PREFIX}{path}"), on(method, handle(kind, handler)));
    }
    let no_method: Handler =
        |_, _| Err(Code::MethodNotAllowed.because("the address has no such method"));
    let no_route: Handler =
        |_, _| Err(Code::NotFound.because(format!("no such address; see {PREFIX}/openapi.json")));
    router
        .method_not_allowed_fallback(handle(Kind::Look, no_method))
        .route("/api/{*rest}", any(handle(Kind::Look, no_route)))
}

impl Api {
    async fn answer(self: Arc<Self>, kind: Kind, handler: Handler, request: Request) -> Answer {
        self.access.admit(request.headers())?;
        if kind == Kind::Change && self.settings.read_only {
            return Err(Code::ReadOnly.because("the API is read-only (`http.read_only`)"));
        }
        let call = Call::read(request).await?;
        let Ok(Ok(turn)) =
            timeout(PATIENCE, self.turns[kind as usize].clone().acquire_owned()).await
        else {
            return Err(Code::Busy.because("too many such requests are running; try again"));
        };
        // The turn ends with the work, not with the request: a client that hangs up frees nothing.
        let work = tokio::task::spawn_blocking(move || (handler(&self, &call), turn).0);
        work.await.unwrap_or_else(|error| Err(Code::Internal.because(error.to_string())))
    }

    fn deployment(&self) -> Result<Arc<Deployment>, Error> {
        let deployment = self.backend.service.deployment();
        deployment
            .ok_or_else(|| Code::Unavailable.because("the catalog is not yet loaded from Kafka"))
    }
}

impl Call {
    async fn read(request: Request) -> Result<Self, Error> {
        let (mut head, body) = request.into_parts();
        let parts = RawPathParams::from_request_parts(&mut head, &()).await;
        let parts = parts.map_err(|error| Code::BadRequest.because(error.body_text()))?;
        let part =
            |wanted| parts.iter().find(|(name, _)| *name == wanted).map_or("", |part| part.1);
        let body = timeout(PATIENCE, axum::body::to_bytes(body, MAX_BODY_BYTES))
            .await
            .map_err(|_| Code::BadRequest.because("the body did not arrive in time"))?
            .map_err(|_| Code::TooLarge.because("the body is larger than the limit of 1 MiB"))?;
        Ok(Self { name: part("name").into(), id: part("id").into(), uri: head.uri, body })
    }

    fn query<T: DeserializeOwned>(&self) -> Result<T, Error> {
        let query = Query::try_from_uri(&self.uri);
        query.map(|query| query.0).map_err(|error| Code::BadRequest.because(error.body_text()))
    }

    /// `shape` shows the caller what was expected.
    fn json<T: DeserializeOwned>(&self, shape: &str) -> Result<T, Error> {
        let body = self.body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.body);
        serde_json::from_slice(body).map_err(|error| {
            Code::BadRequest.because(format!("the body must be JSON like {shape}: {error}"))
        })
    }
}

fn definition<'r>(deployment: &'r Deployment, name: &str) -> Result<&'r Arc<Definition>, Error> {
    let found = deployment.catalog.patterns.iter().find(|each| each.pattern.name == name);
    found.ok_or_else(|| Code::NotFound.because(format!("there is no pattern `{name}`")))
}

fn ok(body: serde_json::Value) -> Answer {
    Ok(axum::Json(body).into_response())
}

/// A number from the query, which is `usual` unless given.
fn bounded(name: &str, given: Option<usize>, usual: usize, most: usize) -> Result<usize, Error> {
    match given.unwrap_or(usual) {
        value if value <= most => Ok(value),
        _ => Err(Code::BadRequest.because(format!("`{name}` may be at most {most}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The answers' shapes are checked against the document in `integration-tests/console`.
    #[test]
    fn the_openapi_document_has_exactly_the_routes() {
        let document = application::openapi_document().unwrap();
        let mut described = Vec::new();
        for (path, item) in document["paths"].as_object().unwrap() {
            for method in item.as_object().unwrap().keys().filter(|key| *key != "parameters") {
                let method: axum::http::Method = method.to_uppercase().parse().unwrap();
                described.push((MethodFilter::try_from(method).unwrap(), path.as_str()));
            }
        }
        let served: Vec<_> = ROUTES.iter().map(|route| (route.0, route.1)).collect();
        assert_eq!(described, served);
    }
}
