//! Patterns with their figures and plans, summed over all instances.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::http::header;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::error::Error;
use super::handler::{Answer, Api, Call, bounded, definition, ok};
use super::precondition::etag;
use super::shown;
use crate::catalog::{Catalog, DefinedIn, Definition};
use crate::engine::PATIENCE;
use crate::event::{MismatchKind, Text};
use crate::language::Sink;
use crate::plan::{self, Plan, Rules};
use crate::runtime::MismatchStatus;
use crate::runtime::{Deployment, PatternStatus, Status, Warming};
use crate::server::clock::behind;
use crate::server::overview::Overview;
use crate::server::waits::Waits;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Selection {
    #[serde(default)]
    search: String,
    /// `NAME=VALUE`, or `NAME` for any value.
    #[serde(default)]
    label: String,
    #[serde(default)]
    offset: usize,
    limit: Option<usize>,
}

pub fn list(api: &Api, call: &Call) -> Answer {
    let Selection { search, label, offset, limit } = call.query()?;
    let (limit, search) = (bounded("limit", limit, 1000, 10_000)?, search.to_lowercase());
    let (deployment, overview) = (api.deployment()?, api.overview());
    let (instances, mut waits) = (&overview.instances, Waits::new(&overview, &deployment));
    let all = &deployment.catalog.patterns;
    let mut found: Vec<_> =
        all.iter().filter(|each| each.pattern.name.to_lowercase().contains(&search)).collect();
    found.retain(|each| label.is_empty() || has_label(each, &label));
    found.sort_unstable_by_key(|each| &each.pattern.name);
    let work = total_work(instances);
    let page = found
        .iter()
        .skip(offset)
        .take(limit)
        .map(|each| describe(each, &deployment, &overview, (&mut waits, work)));

    let is_input =
        |name| deployment.catalog.streams.get(name).is_some_and(|stream| !stream.fed_by_patterns);
    let streams =
        instances.iter().flat_map(|status| &status.streams).filter(|(name, _)| is_input(*name));
    let patterns = all_patterns(instances);
    let tasks = instances.iter().flat_map(|status| &status.tasks);
    ok(json!({
        "patterns": page.collect::<Vec<_>>(),
        "total": found.len(),
        "totals": {
            "patterns": all.len(),
            "running": all.len().saturating_sub(deployment.stopped.len()),
            "events_per_second": streams.fold(0.0, |sum, (_, stream)| sum + stream.events_per_second),
            "matches_per_second": patterns.fold(0.0, |sum, pattern| sum + pattern.matches_per_second),
            "search_steps_per_second": work,
            "costliest": costliest(instances),
            "state_bytes": tasks.clone().map(|task| task.bytes).sum::<u64>(),
            "disk_bytes": tasks.map(|task| task.disk_bytes).sum::<u64>(),
        },
    }))
}

fn has_label(definition: &Definition, wanted: &str) -> bool {
    definition.pattern.alert.labels.iter().any(|(name, value)| {
        let rest = wanted.strip_prefix(name.as_str());
        rest.is_some_and(|rest| rest.is_empty() || rest.strip_prefix('=') == Some(value))
    })
}

fn all_patterns(instances: &[Arc<Status>]) -> impl Iterator<Item = &PatternStatus> {
    instances.iter().flat_map(|status| status.patterns.values().chain([&status.other_patterns]))
}

/// The search steps a second of all patterns.
fn total_work(instances: &[Arc<Status>]) -> f64 {
    all_patterns(instances).fold(0.0, |sum, pattern| sum + pattern.steps_per_second)
}

/// The pattern that does the most work on any instance, whichever page it is on.
fn costliest(instances: &[Arc<Status>]) -> Option<&str> {
    let working = instances
        .iter()
        .flat_map(|status| &status.patterns)
        .filter(|(_, it)| it.steps_per_second > 0.0);
    Some(working.max_by(|a, b| a.1.steps_per_second.total_cmp(&b.1.steps_per_second))?.0)
}

pub fn one(api: &Api, call: &Call) -> Answer {
    Ok(tagged(described(api, &call.name)?))
}

/// A described pattern as an answer, with its `ETag`.
pub fn tagged(pattern: Json) -> Response {
    let tag = pattern["etag"].as_str().unwrap_or_default().to_owned();
    ([(header::ETAG, tag)], axum::Json(pattern)).into_response()
}

pub fn described(api: &Api, name: &str) -> Result<Json, Error> {
    let (deployment, overview) = (api.deployment()?, api.overview());
    let shared = (&mut Waits::new(&overview, &deployment), total_work(&overview.instances));
    Ok(describe(definition(&deployment, name)?, &deployment, &overview, shared))
}

fn summed(name: &str, instances: &[Arc<Status>]) -> PatternStatus {
    let mut sum = PatternStatus::default();
    instances
        .iter()
        .filter_map(|status| status.patterns.get(name))
        .for_each(|part| sum.merge(part));
    sum
}

fn describe(
    definition: &Definition,
    deployment: &Deployment,
    overview: &Overview,
    (waits, total_work): (&mut Waits, f64),
) -> Json {
    let (pattern, instances) = (&definition.pattern, &overview.instances);
    let figures = summed(&pattern.name, instances);
    let since = deployment
        .plan
        .pattern_id(&pattern.name)
        .map(|id| deployment.plan.patterns[id].incarnation);
    let runs_it = |status: &&Arc<Status>| {
        let mut tasks = status.tasks.iter();
        tasks.any(|task| {
            task.restoring.is_none() && since.is_some_and(|since| task.catalog_version >= since)
        })
    };
    let runners: Vec<_> = instances.iter().filter(runs_it).map(|status| &status.instance).collect();
    let stopped = deployment.stopped.get(&pattern.name);
    let warming = overview.warming(&pattern.name, deployment);
    let status = match (stopped, warming) {
        (Some(_), _) => "stopped",
        _ if runners.is_empty() => "starting",
        (_, Some(_)) => "warming",
        _ => "running",
    };
    let mut inputs: Vec<_> = pattern.variables.iter().map(|variable| &variable.stream).collect();
    inputs.sort_unstable();
    inputs.dedup();
    let mut mismatches = figures.data_mismatches.iter().collect::<Vec<_>>();
    // One instance's partitions may lack a field that another's have.
    mismatches.retain(|own| {
        let is_alike = |it: &MismatchStatus| it.kind == own.kind && it.field == own.field;
        let has_field = |status: &Arc<Status>| {
            let is_sure = |input: &&Text| {
                status.streams.get(*input).is_some_and(|it| it.events > 2 * PATIENCE)
            };
            let named = status.patterns.get(&pattern.name);
            inputs.iter().all(is_sure)
                && named.is_some_and(|it| !it.data_mismatches.iter().any(is_alike))
        };
        own.kind != MismatchKind::UnknownField.name() || !instances.iter().any(has_field)
    });
    let sinks = pattern.sinks.iter().map(|(sink, _)| sink);
    let sink_names = sinks.clone().map(|sink| match sink {
        Sink::Stream(name) | Sink::Topic(name) => name.as_str(),
        Sink::Print => "PRINT",
        Sink::Null => "NULLOUTPUT",
    });
    json!({
        "name": pattern.name,
        "text": definition.text,
        "etag": etag(definition),
        "origin": if definition.defined_in == DefinedIn::Api { "api" } else { "file" },
        "status": status,
        "warm_up": warming.map(warm_up),
        "reason": stopped.map(|stopped| &stopped.reason),
        "waiting_for": waits.of(&pattern.name),
        "instances": runners,
        "labels": pattern.alert.labels.iter().cloned().collect::<BTreeMap<_, _>>(),
        "keys": pattern.keys,
        "inputs": inputs,
        "sinks": sink_names.collect::<Vec<_>>(),
        "topics": sinks.filter_map(|sink| deployment.catalog.topic_of(sink)).collect::<Vec<_>>(),
        "matches": figures.matches,
        "matches_per_second": figures.matches_per_second,
        "suppressed": figures.suppressed,
        "withheld": figures.withheld,
        "key_resets": figures.resets,
        "search_steps_per_second": figures.steps_per_second,
        "work_share": (total_work > 0.0).then(|| figures.steps_per_second / total_work),
        "type_mismatches": figures.mismatches,
        "data_mismatches": mismatches,
        "state_entries": figures.entries,
        "state_bytes": figures.bytes,
        "disk_bytes": figures.disk_bytes,
        "clock": shown::time(figures.clock),
        "clock_lag_seconds": figures.clock.map(|clock| behind(overview.now, clock)),
        "latency": {"sum_seconds": figures.latency_seconds, "count": figures.latency_count},
    })
}

fn warm_up(warming: Warming) -> Json {
    let until = if let Warming::Withholding(until) = warming { Some(until) } else { None };
    json!({"phase": warming.phase(), "progress": warming.progress(), "withholds_until": shown::time(until)})
}

pub fn plan(api: &Api, call: &Call) -> Answer {
    let deployment = api.deployment()?;
    definition(&deployment, &call.name)?;
    // Counts of another version would be of another plan, and of another period.
    let mut instances = api.overview().instances;
    instances.retain(|status| status.catalog_version == deployment.edition);
    let PatternStatus { observed, observed_since, .. } = summed(&call.name, &instances);
    ok(match deployment.plan.pattern_id(&call.name) {
        Some(id) => {
            let mut plan = json!(plan::explain(&deployment.plan, id, observed.as_ref()));
            plan["counted_since"] = shown::time(observed_since);
            plan
        }
        None => plan_alone(&deployment.catalog.with_upstream(&call.name), &call.name),
    })
}

/// The plan of a pattern that doesn't run, and so has no counts.
pub fn plan_alone(catalog: &Catalog, name: &str) -> Json {
    let plan = Plan::new(catalog, Rules::default());
    json!(plan.pattern_id(name).map(|id| plan::explain(&plan, id, None)))
}
