//! The topology: instances, their tasks, and the input partitions that those read.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value as Json, json};

use super::handler::{Answer, Api, Call, ok};
use super::shown;
use crate::event::{Micros, Text};
use crate::runtime::Status;
use crate::server::clock::behind;
use crate::server::overview::Overview;
use crate::server::waits::{Cause, PartitionState, Waits};

/// Of the patterns that one input holds.
const MOST_NAMED: usize = 10;

/// The patterns that each input holds, by stream and partition. A missing topic has no partition.
type Held<'a> = BTreeMap<(Text, Option<i32>), BTreeSet<&'a Text>>;

pub fn list(api: &Api, _: &Call) -> Answer {
    let overview = api.overview();
    let mut held = Held::new();
    let waits = overview.deployment.iter().flat_map(|it| Waits::new(&overview, it).all());
    for (wait, patterns) in waits {
        let whole = (wait.kind == Cause::TopicMissing).then_some(None);
        for partition in wait.partitions.into_iter().map(Some).chain(whole) {
            let stream = wait.stream.clone().unwrap_or_default();
            held.entry((stream, partition)).or_default().extend(&patterns);
        }
    }
    let mut instances: Vec<_> = overview.instances.iter().chain(&overview.silent).collect();
    instances.sort_by_key(|status| &status.instance);
    ok(json!({
        "tasks": overview.tasks,
        "instances": instances.iter().map(|it| describe(it, overview.now)).collect::<Vec<_>>(),
        "partitions": partitions(&overview, &held),
        "missing_topics": missing_topics(&overview, &held),
    }))
}

fn named(patterns: &BTreeSet<&Text>) -> Json {
    json!({"count": patterns.len(), "names": patterns.iter().take(MOST_NAMED).collect::<Vec<_>>()})
}

fn missing_topics(overview: &Overview, held: &Held) -> Vec<Json> {
    let missing = overview.instances.iter().flat_map(|status| &status.missing_topics);
    let mut topics: BTreeMap<_, BTreeSet<_>> = missing.map(|it| (it, BTreeSet::new())).collect();
    for ((stream, _), patterns) in held.iter().filter(|((_, partition), _)| partition.is_none()) {
        let stream = overview.deployment.as_ref().and_then(|it| it.catalog.streams.get(stream));
        if let Some(topic) = stream.and_then(|stream| stream.topic.as_ref()) {
            topics.entry(topic).or_default().extend(patterns);
        }
    }
    topics
        .iter()
        .map(|(topic, patterns)| json!({"topic": topic, "holds": named(patterns)}))
        .collect()
}

fn partitions(overview: &Overview, held: &Held) -> Vec<Json> {
    let (now, none, mut partitions) = (overview.now, BTreeSet::new(), Vec::new());
    for status in &overview.instances {
        for task in &status.tasks {
            partitions
                .extend(task.partitions.iter().map(|each| (each, task.task, &status.instance)));
        }
    }
    partitions.sort_by_key(|(each, ..)| (&each.stream, each.partition));
    let partitions = partitions.iter().map(|(each, task, instance)| {
        let holds = held.get(&(each.stream.clone(), Some(each.partition))).unwrap_or(&none);
        json!({
            "stream": each.stream,
            "topic": each.topic,
            "partition": each.partition,
            "task": task,
            "instance": instance,
            "lag_records": each.lag,
            "watermark": shown::time(each.watermark),
            "watermark_lag_seconds": each.watermark.map(|watermark| behind(now, watermark)),
            "state": PartitionState::of(each, now),
            "idle": each.idle,
            "paused": each.paused,
            "holds_clock": !holds.is_empty(),
            "holds": named(holds),
        })
    });
    partitions.collect()
}

fn describe(status: &Status, now: Micros) -> Json {
    let tasks = status.tasks.iter().map(|task| {
        json!({
            "task": task.task,
            "restored": task.restoring.map(|offsets| offsets.done as f64 / offsets.total.max(1) as f64),
            "state_bytes": task.bytes,
            "disk_bytes": task.disk_bytes,
            "waiting_events": task.waiting,
            "shuffle_lag_records": task.shuffle_lag,
        })
    });
    json!({
        "id": status.instance,
        "version": status.build,
        "ready": status.ready && !status.is_silent(now),
        "silent": status.is_silent(now),
        "started": shown::time(Some(status.started_at)),
        "silent_seconds": behind(now, status.at),
        "catalog_version": status.catalog_version,
        "reload_error": status.reload_error,
        "memory_budget_bytes": status.memory_budget,
        "disk_budget_bytes": status.disk_budget,
        "tasks": tasks.collect::<Vec<_>>(),
    })
}
