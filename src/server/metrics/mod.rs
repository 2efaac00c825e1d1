//! `/metrics`: this instance's figures. Summing over instances is left to Prometheus.

mod page;

use std::collections::BTreeMap;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};

use super::clock::{behind, now};
use super::overview::Overview;
use super::problems::{self, Problems};
use crate::event::{Micros, Text};
use crate::runtime::{Cause, PartitionStatus, PatternStatus, Service, Status, Stopped};
use crate::runtime::{StreamStatus, TaskStatus, Warming};
use page::{Labels, Page, lone};

/// How many patterns, and how many streams, have series of their own.
const MOST_NAMED: usize = 200;
/// The label under which the rest are summed.
const OTHERS: &str = "(other)";

pub async fn serve(State(service): State<Service>) -> Response {
    let render = move || {
        let (status, deployment) = (service.status(), service.deployment());
        let mut listing = Listing::default();
        if let Some(deployment) = &deployment {
            let inputs =
                deployment.catalog.streams.values().filter(|stream| !stream.fed_by_patterns);
            listing = Listing {
                patterns: deployment
                    .catalog
                    .patterns
                    .iter()
                    .map(|each| &each.pattern.name)
                    .collect(),
                inputs: inputs.map(|stream| &stream.name).collect(),
                stopped: deployment.stopped.iter().collect(),
                warming: (deployment.catalog.patterns.iter().map(|each| &each.pattern.name))
                    .filter_map(|name| Some((name, Warming::of(name, deployment, &status)?)))
                    .collect(),
                ..listing
            };
        }
        listing.problems = Problems::of(&Overview::of(&service));
        describe(&status, listing, service.ready(), now()).render()
    };
    match tokio::task::spawn_blocking(render).await {
        Ok(Ok(text)) => {
            ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text)
                .into_response()
        }
        Ok(Err(error)) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}

/// What is known of the whole application: the names in its catalog, and its problems.
#[derive(Default)]
struct Listing<'a> {
    patterns: Vec<&'a Text>,
    inputs: Vec<&'a Text>,
    stopped: Vec<(&'a Text, &'a Stopped)>,
    warming: Vec<(&'a Text, Warming)>,
    problems: Problems,
}

fn describe(status: &Status, listing: Listing, ready: bool, now: Micros) -> Page {
    let mut page = Page::default();
    let streams = bounded(listing.inputs.clone(), &status.streams, None, StreamStatus::merge);
    instance(&mut page, status, ready, now);
    catalog(&mut page, status, &listing);
    warm_ups(&mut page, &listing.warming);
    inputs(&mut page, &streams);
    dead_letters(&mut page, status, &streams);
    partitions(&mut page, status, &streams, now);
    let others = Some(&status.other_patterns);
    patterns(
        &mut page,
        &bounded(listing.patterns, &status.patterns, others, PatternStatus::merge),
        now,
    );
    tasks(&mut page, &status.tasks);
    page
}

/// The figures of the first names in order, and the sum of the rest. A choice by name, unlike one
/// by size, stays the same between scrapes, so no counter seems to fall. Names without figures get
/// zeros, so that `increase()` sees their first event.
fn bounded<'a, T: Clone + Default>(
    mut names: Vec<&'a Text>,
    figures: &BTreeMap<Text, T>,
    already_summed: Option<&T>,
    merge: fn(&mut T, &T),
) -> BTreeMap<&'a str, T> {
    names.sort_unstable();
    let (named, rest) = names.split_at(names.len().min(MOST_NAMED));
    let own = |name: &&'a Text| (name.as_str(), figures.get(*name).cloned().unwrap_or_default());
    let mut series: BTreeMap<_, _> = named.iter().map(own).collect();
    if !rest.is_empty() {
        let sum = series.entry(OTHERS).or_default();
        let parts = rest.iter().filter_map(|name| figures.get(*name)).chain(already_summed);
        parts.for_each(|part| merge(sum, part));
    }
    series
}

/// One series for each entry, labelled by its name.
fn by<T, V>(
    label: &'static str,
    entries: &BTreeMap<&str, T>,
    figure: impl Fn(&T) -> V,
) -> Vec<(Labels, V)> {
    entries.iter().map(|(name, entry)| (vec![(label, name.to_string())], figure(entry))).collect()
}

fn instance(page: &mut Page, status: &Status, ready: bool, now: Micros) {
    let version = vec![("version", env!("CARGO_PKG_VERSION").to_string())];
    let commits = &status.commits;
    page.gauge("build_info", "Always 1, labelled by the release.", [(version, 1.0)]);
    page.gauge("ready", "Whether every worker has joined and restored.", lone(ready.into()));
    page.gauge(
        "memory_budget_bytes",
        "The most state to hold in memory.",
        lone(status.memory_budget as f64),
    );
    page.gauge(
        "disk_budget_bytes",
        "The most state to hold on disk.",
        lone(status.disk_budget as f64),
    );
    page.histogram("commit_duration_seconds", "The time that commits took.", &commits.time);
    let stalled = status.stall.as_ref().map_or(0.0, |stall| behind(now, stall.since));
    page.gauge(
        "commit_stalled_seconds",
        "How long work has waited in vain for a commit.",
        lone(stalled),
    );
    page.counter("commit_aborts_total", "Transactions that were aborted.", lone(commits.aborts));
    page.histogram(
        "detection_latency_seconds",
        "From a match's time until it was committed.",
        &commits.detection_latency,
    );
    page.counter(
        "dropped_matches_total",
        "Matches that were waiting for a deadline when their pattern changed.",
        lone(commits.dropped_matches),
    );
}

fn catalog(page: &mut Page, status: &Status, listing: &Listing) {
    let version = status.catalog_version as f64;
    let reloaded = status.reload_error.is_none();
    page.gauge("catalog_version", "The version of the catalog in use.", lone(version));
    page.gauge(
        "reload_success",
        "Whether the files were last loaded without error.",
        lone(reloaded.into()),
    );
    let running = listing.patterns.len().saturating_sub(listing.stopped.len());
    page.gauge("patterns_running", "Patterns that run.", lone(running as f64));
    let causes = [
        (Cause::Request, "request"),
        (Cause::Memory, "memory"),
        (Cause::FalseKey, "false_key"),
        (Cause::Upstream, "upstream"),
    ];
    let stopped = causes.map(|(cause, name)| {
        let count = listing.stopped.iter().filter(|(_, stopped)| stopped.cause == cause).count();
        (vec![("cause", name.to_string())], count as f64)
    });
    page.gauge("patterns_stopped", "Patterns that are stopped.", stopped);
    let problems = problems::KINDS
        .map(|kind| (vec![("kind", kind.to_string())], listing.problems.count(kind) as f64));
    page.gauge("problems", "The application's problems, as this instance sees them.", problems);
    let missing = status.missing_topics.iter().take(MOST_NAMED);
    let missing = missing.map(|topic| (vec![("topic", topic.to_string())], 1.0));
    page.gauge("topic_missing", "1 for each input or table topic that is waited for.", missing);
}

fn warm_ups(page: &mut Page, warming: &[(&Text, Warming)]) {
    let phases = Warming::PHASES.map(|phase| {
        let count = warming.iter().filter(|(_, it)| it.phase() == phase).count();
        (vec![("phase", phase.to_string())], count as f64)
    });
    page.gauge("patterns_warming", "Patterns that are warming up.", phases);
    let progress = (warming.iter().take(MOST_NAMED))
        .map(|(name, it)| (vec![("pattern", name.to_string())], it.progress()));
    page.gauge("warm_up_progress_ratio", "The part of its history that it has read.", progress);
}

fn inputs(page: &mut Page, streams: &BTreeMap<&str, StreamStatus>) {
    let mut counter = |name, help, figure: fn(&StreamStatus) -> u64| {
        page.counter(name, help, by("stream", streams, figure));
    };
    counter("events_total", "Events read.", |stream| stream.events);
    counter("read_bytes_total", "Bytes of the records read.", |stream| stream.bytes);
    counter("late_events_total", "Events below their watermark.", |stream| stream.late);
    counter("keyless_events_total", "Events with a null or missing key.", |stream| stream.keyless);
    counter("tombstones_total", "Tombstones skipped.", |stream| stream.tombstones);
    counter("shuffled_events_total", "Events sent through the shuffle.", |stream| stream.shuffled);
}

/// Sinks have dead letters too, when a match can't be written. They count among the others.
fn dead_letters(page: &mut Page, status: &Status, named: &BTreeMap<&str, StreamStatus>) {
    let mut counts: BTreeMap<_, u64> = named.keys().map(|name| ((*name, "malformed"), 0)).collect();
    for (name, stream) in &status.streams {
        let name = if named.contains_key(name.as_str()) { name } else { OTHERS };
        for (reason, count) in &stream.dead_letters {
            *counts.entry((name, reason.as_str())).or_default() += count;
        }
    }
    let series = counts.into_iter().map(|((stream, reason), count)| {
        (vec![("stream", stream.into()), ("reason", reason.into())], count)
    });
    page.counter("dead_letters_total", "Records written to the dead-letter topic.", series);
}

fn partitions(
    page: &mut Page,
    status: &Status,
    streams: &BTreeMap<&str, StreamStatus>,
    now: Micros,
) {
    let all = status.tasks.iter().flat_map(|task| &task.partitions);
    let (named, rest): (Vec<_>, Vec<_>) =
        all.partition(|each| streams.contains_key(each.stream.as_str()));
    let labels = |stream: &str, topic: &str, partition: String| {
        vec![("stream", stream.into()), ("topic", topic.into()), ("partition", partition)]
    };
    let series = |figure: &dyn Fn(&PartitionStatus) -> Option<f64>| -> Vec<(Labels, f64)> {
        let one = |each: &&PartitionStatus| {
            Some((labels(&each.stream, &each.topic, each.partition.to_string()), figure(each)?))
        };
        named.iter().filter_map(one).collect()
    };
    let mut lags = series(&|each| Some(each.lag as f64));
    if !rest.is_empty() {
        let sum = rest.iter().map(|each| each.lag as f64).sum();
        lags.push((labels(OTHERS, OTHERS, String::new()), sum));
    }
    page.gauge("consumer_lag_records", "Offsets yet to be read.", lags);
    page.gauge(
        "watermark_lag_seconds",
        "How far the partition's watermark is behind the wall clock.",
        series(&|each| each.watermark.map(|watermark| behind(now, watermark))),
    );
    page.gauge(
        "partition_holds_clock",
        "Whether its watermark is the least of all that patterns connect it to, and it isn't idle.",
        series(&|each| Some(each.holds_clock.into())),
    );
    page.gauge(
        "partition_idle",
        "Whether it counts as silent.",
        series(&|each| Some(each.idle.into())),
    );
    page.gauge(
        "partition_paused",
        "Whether it waits for other inputs or for the schema registry.",
        series(&|each| Some(each.paused.into())),
    );
}

fn patterns(page: &mut Page, patterns: &BTreeMap<&str, PatternStatus>, now: Micros) {
    let mut counter = |name, help, figure: fn(&PatternStatus) -> u64| {
        page.counter(name, help, by("pattern", patterns, figure));
    };
    counter("matches_total", "Matches reported.", |pattern| pattern.matches);
    counter("suppressed_matches_total", "Matches dropped by SUPPRESS.", |pattern| {
        pattern.suppressed
    });
    counter("withheld_matches_total", "Matches withheld for lack of history.", |it| it.withheld);
    counter("search_steps_total", "The work of its searches.", |pattern| pattern.steps);
    counter("key_resets_total", "Keys reset for passing a limit.", |pattern| pattern.resets);
    counter("type_mismatches_total", "Comparisons of unlike types.", |pattern| pattern.mismatches);
    page.counter(
        "data_mismatches_total",
        "Times that a pattern and its data didn't fit. The log and the API name the cure.",
        data_mismatches(patterns),
    );
    let mut gauge = |name, help, figure: fn(&PatternStatus) -> u64| {
        page.gauge(name, help, by("pattern", patterns, |pattern| figure(pattern) as f64));
    };
    gauge("state_entries", "Entries of state.", |pattern| pattern.entries);
    gauge("state_bytes", "Estimated bytes of state.", |pattern| pattern.bytes);
    gauge("state_disk_bytes", "Bytes of state on disk.", |pattern| pattern.disk_bytes);
    let clocks = by("pattern", patterns, |pattern| pattern.clock).into_iter();
    let lags = clocks.filter_map(|(labels, clock)| Some((labels, behind(now, clock?))));
    page.gauge("clock_lag_seconds", "How far the pattern's clock is behind the wall clock.", lags);
}

/// Fields are named by patterns, never by events. Those of the unnamed patterns are summed.
fn data_mismatches(patterns: &BTreeMap<&str, PatternStatus>) -> BTreeMap<Labels, u64> {
    let mut series = BTreeMap::new();
    for (pattern, figures) in patterns {
        for mismatch in &figures.data_mismatches {
            let field = if *pattern == OTHERS { "" } else { &mismatch.field };
            let labels = [("field", field), ("kind", &mismatch.kind), ("pattern", pattern)];
            let labels = labels.map(|(label, value)| (label, value.to_owned()));
            *series.entry(labels.into()).or_default() += mismatch.count;
        }
    }
    series
}

fn tasks(page: &mut Page, tasks: &[TaskStatus]) {
    page.gauge("tasks", "Tasks that this instance owns.", lone(tasks.len() as f64));
    let restoring = tasks.iter().filter(|task| task.restoring.is_some()).count();
    page.gauge("tasks_restoring", "Those of them that are restoring.", lone(restoring as f64));
    let mut gauge = |name, help, figure: fn(&TaskStatus) -> f64| {
        let one = |task: &TaskStatus| (vec![("task", task.task.to_string())], figure(task));
        page.gauge(name, help, tasks.iter().map(one));
    };
    gauge("restore_progress_ratio", "The share of its changelog that is restored.", |task| {
        task.restoring.map_or(1.0, |offsets| offsets.done as f64 / offsets.total.max(1) as f64)
    });
    gauge("restore_remaining_records", "Changelog offsets yet to be restored.", |task| {
        task.restoring.map_or(0.0, |offsets| offsets.total.saturating_sub(offsets.done) as f64)
    });
    gauge("task_state_bytes", "Estimated bytes of the task's state.", |task| task.bytes as f64);
    gauge("task_state_disk_bytes", "Bytes of the task's state on disk.", |task| {
        task.disk_bytes as f64
    });
    gauge("waiting_events", "Events that wait for the clock.", |task| task.waiting as f64);
    gauge("shuffle_lag_records", "Shuffle offsets yet to be read.", |task| task.shuffle_lag as f64);
}

#[cfg(test)]
mod tests;
