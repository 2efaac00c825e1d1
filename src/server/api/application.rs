//! The application as a whole: what it is, what is wrong with it, and the demo's weather.

use std::sync::{Mutex, PoisonError};

use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::error::{Code, Error};
use super::handler::{Answer, Api, Call, ok};
use super::shown;
use crate::server::backend::Weather;
use crate::server::problems::Problems;

pub fn openapi_document() -> Result<Json, Error> {
    let document = serde_saphyr::from_str(include_str!("openapi.yaml"));
    document.map_err(|error| Code::Internal.because(error.to_string()))
}

pub fn openapi(_: &Api, _: &Call) -> Answer {
    ok(openapi_document()?)
}

pub fn about(api: &Api, _: &Call) -> Answer {
    let (service, overview) = (&api.backend.service, api.overview());
    let starts = overview.instances.iter().map(|status| status.started_at);
    ok(json!({
        "id": service.config().application_id,
        "version": env!("CARGO_PKG_VERSION"),
        "instance": service.config().instance,
        "ready": service.ready(),
        "problems": Problems::of(&overview).list(),
        "figures_as_of": shown::time(overview.unreachable_since),
        "counted_since": {
            "earliest": shown::time(starts.clone().min()),
            "latest": shown::time(starts.max()),
        },
        "catalog_version": service.deployment().map(|deployment| deployment.edition),
        "dead_letter_topic": service.config().dead_letter_topic,
        "read_only": api.settings.read_only,
        "demo": api.backend.city.is_some(),
    }))
}

fn city(api: &Api) -> Result<&Mutex<Weather>, Error> {
    api.backend
        .city
        .as_deref()
        .ok_or_else(|| Code::NotFound.because("only `sequela demo` has a city"))
}

pub fn weather(api: &Api, _: &Call) -> Answer {
    ok(json!(*city(api)?.lock().unwrap_or_else(PoisonError::into_inner)))
}

/// What the body leaves out stays as it is, so that two people can each move one control.
pub fn set_weather(api: &Api, call: &Call) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Change {
        wind: Option<u8>,
        sun: Option<u8>,
    }
    let city = city(api)?;
    let Change { wind, sun } = call.json(r#"{"wind": 60, "sun": 80}"#)?;
    if wind.max(sun).is_none_or(|most| most > 100) {
        return Err(Code::BadRequest.because("give `wind` or `sun`, from 0 to 100"));
    }
    let mut weather = city.lock().unwrap_or_else(PoisonError::into_inner);
    *weather = Weather { wind: wind.unwrap_or(weather.wind), sun: sun.unwrap_or(weather.sun) };
    ok(json!(*weather))
}
