//! The application as a whole: what it is, who runs it, and the demo's weather.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use serde_json::{Value as Json, json};

use super::error::{Code, Error};
use super::handler::{Answer, Api, Call, ok};
use super::shown;
use crate::runtime::{Stall, Status};
use crate::server::backend::Weather;
use crate::server::clock::{behind, now};

pub fn openapi_document() -> Result<Json, Error> {
    let document = serde_saphyr::from_str(include_str!("openapi.yaml"));
    document.map_err(|error| Code::Internal.because(error.to_string()))
}

pub fn openapi(_: &Api, _: &Call) -> Answer {
    ok(openapi_document()?)
}

pub fn about(api: &Api, _: &Call) -> Answer {
    let service = &api.backend.service;
    ok(json!({
        "id": service.config().application_id,
        "version": env!("CARGO_PKG_VERSION"),
        "instance": service.config().instance,
        "ready": service.ready(),
        "problems": problems(&service.instances()),
        "catalog_version": service.deployment().map(|deployment| deployment.version),
        "dead_letter_topic": service.config().dead_letter_topic,
        "read_only": api.settings.read_only,
        "demo": api.backend.city.is_some(),
    }))
}

fn problems(instances: &[Arc<Status>]) -> Vec<Json> {
    let stalled = instances.iter().filter_map(|status| {
        let Stall { since, cause } = status.stall.as_ref()?;
        let (instance, seconds) = (&status.instance, behind(now(), *since));
        let message = format!("{instance} has committed nothing for {seconds:.0} s: {cause}");
        Some(json!({"kind": "commits_stalled", "message": message}))
    });
    let partitions =
        instances.iter().flat_map(|status| &status.tasks).flat_map(|task| &task.partitions);
    let halted: BTreeMap<_, _> =
        partitions.filter_map(|it| Some((&it.topic, it.halted.as_ref()?))).collect();
    let halted = halted.into_values().map(|why| json!({"kind": "input_lost", "message": why}));
    stalled.chain(halted).collect()
}

pub fn instances(api: &Api, _: &Call) -> Answer {
    let (instances, now) = (api.backend.service.instances(), now());
    let mut partitions = Vec::new();
    for status in &instances {
        for task in &status.tasks {
            partitions
                .extend(task.partitions.iter().map(|each| (each, task.task, &status.instance)));
        }
    }
    partitions.sort_by_key(|(each, ..)| (&each.stream, each.partition));
    let partitions = partitions.iter().map(|(each, task, instance)| {
        json!({
            "stream": each.stream,
            "topic": each.topic,
            "partition": each.partition,
            "task": task,
            "instance": instance,
            "lag_records": each.lag,
            "watermark": shown::time(each.watermark),
            "watermark_lag_seconds": each.watermark.map(|watermark| behind(now, watermark)),
            "idle": each.idle,
            "paused": each.paused,
            "holds_clock": each.holds_clock,
        })
    });
    let describe = |status: &Status| {
        let tasks = status.tasks.iter().map(|task| {
            json!({
                "task": task.task,
                "restored": task.restoring.map(|offsets| offsets.done as f64 / offsets.total.max(1) as f64),
                "state_bytes": task.bytes,
                "waiting_events": task.waiting,
                "shuffle_lag_records": task.shuffle_lag,
            })
        });
        json!({
            "id": status.instance,
            "version": status.build,
            "ready": status.ready,
            "started": shown::time(Some(status.started_at)),
            "silent_seconds": behind(now, status.at),
            "catalog_version": status.catalog_version,
            "reload_error": status.reload_error,
            "tasks": tasks.collect::<Vec<_>>(),
        })
    };
    ok(json!({
        "tasks": api.backend.service.config().tasks,
        "instances": instances.iter().map(|status| describe(status)).collect::<Vec<_>>(),
        "partitions": partitions.collect::<Vec<_>>(),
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

pub fn set_weather(api: &Api, call: &Call) -> Answer {
    let city = city(api)?;
    let weather: Weather = call.json(r#"{"wind": 60, "sun": 80}"#)?;
    if weather.wind.max(weather.sun) > 100 {
        return Err(Code::BadRequest.because("`wind` and `sun` go from 0 to 100"));
    }
    *city.lock().unwrap_or_else(PoisonError::into_inner) = weather;
    ok(json!(weather))
}
