//! `/api/v1`: the routes, and the limits that every request passes.
//!
//! Handlers are plain blocking functions. Each runs on a thread of its own, so that the health
//! checks are answered whatever it waits for.

mod access;
mod application;
mod changes;
mod dead_letters;
mod dry_run;
mod error;
mod field_check;
mod figures;
mod finding;
mod handler;
mod instances;
mod last_sample;
mod precondition;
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

use axum::Router;
use axum::extract::Request;
use axum::response::IntoResponse;
use axum::routing::{MethodFilter, any, on};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::backend::Backend;
use super::settings::Settings;
use access::Access;
use error::Code;
use handler::{Answer, Api, Call, PATIENCE};

const PREFIX: &str = "/api/v1";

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
        (M::GET, "/instances", Look, instances::list),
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
        (M::POST, "/dry-run", Rerun, dry_run::answer),
        (M::GET, "/streams", Look, streams::list),
        (M::GET, "/streams/{name}/sample", Read, streams::sample),
        (M::GET, "/dead-letters", Read, tail::dead_letters),
        (M::GET, "/dead-letters/search", Rerun, dead_letters::search),
    ]
};

/// Decides whether and when a request is handled.
struct Gate {
    api: Api,
    access: Access,
    turns: [Arc<Semaphore>; AT_ONCE.len()],
}

pub fn router(backend: Backend, settings: Settings, address: SocketAddr) -> Router {
    let gate = Arc::new(Gate {
        access: Access::new(&settings, address),
        turns: AT_ONCE.map(|most| Arc::new(Semaphore::new(most))),
        api: Api {
            backend,
            settings,
            tails: Arc::new(Semaphore::new(tail::MOST_TAILS)),
            last_sample: Default::default(),
        },
    });
    let handle = |kind, handler: Handler| {
        let gate = gate.clone();
        move |request| async move { gate.answer(kind, handler, request).await.into_response() }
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

impl Gate {
    async fn answer(self: Arc<Self>, kind: Kind, handler: Handler, request: Request) -> Answer {
        self.access.admit(request.headers())?;
        if kind == Kind::Change && self.api.settings.read_only {
            return Err(Code::ReadOnly.because("the API is read-only (`http.read_only`)"));
        }
        let call = Call::read(request).await?;
        let Ok(Ok(turn)) =
            timeout(PATIENCE, self.turns[kind as usize].clone().acquire_owned()).await
        else {
            return Err(Code::Busy.because("too many such requests are running; try again"));
        };
        // The turn ends with the work, not with the request: a client that hangs up frees nothing.
        let work = tokio::task::spawn_blocking(move || (handler(&self.api, &call), turn).0);
        work.await.unwrap_or_else(|error| Err(Code::Internal.because(error.to_string())))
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
