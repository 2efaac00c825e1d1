//! Streams with their figures, and samples of their events.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value as Json, json};

use super::error::{Code, unavailable};
use super::handler::{Answer, Api, Call, ok};
use super::recent::Excerpt;
use super::shown::{self, WholeEvents};
use crate::catalog::{Format, Stream};
use crate::event::{Column, Text, Value};
use crate::format::DecodeError;
use crate::language::Sink;
use crate::runtime::{Deployment, StreamStatus};
use crate::server::clock::seconds;

const SAMPLE_SIZE: usize = 10;
const MOST_FIELDS: usize = 200;

/// What the patterns and the instances say of one stream.
#[derive(Default)]
struct Use {
    readers: usize,
    writers: usize,
    lag: u64,
    figures: StreamStatus,
}

pub fn list(api: &Api, _: &Call) -> Answer {
    let (deployment, instances) = (api.deployment()?, api.overview().instances);
    let mut uses: BTreeMap<&Text, Use> = BTreeMap::new();
    for pattern in deployment.catalog.patterns.iter().map(|each| &each.pattern) {
        for name in
            pattern.variables.iter().map(|variable| &variable.stream).collect::<BTreeSet<_>>()
        {
            uses.entry(name).or_default().readers += 1;
        }
        for (sink, _) in &pattern.sinks {
            if let Sink::Stream(name) = sink {
                uses.entry(name).or_default().writers += 1;
            }
        }
    }
    for status in &instances {
        for (name, figures) in &status.streams {
            uses.entry(name).or_default().figures.merge(figures);
        }
        for partition in status.tasks.iter().flat_map(|task| &task.partitions) {
            uses.entry(&partition.stream).or_default().lag += partition.lag;
        }
    }
    let missing: BTreeSet<_> = instances.iter().flat_map(|status| &status.missing_topics).collect();
    let streams = deployment.catalog.streams.values().map(|stream| {
        let missing = stream.topic.as_ref().is_some_and(|topic| missing.contains(topic));
        describe(stream, &deployment, uses.remove(&stream.name).unwrap_or_default(), missing)
    });
    ok(json!({"streams": streams.collect::<Vec<_>>()}))
}

fn describe(
    stream: &Stream,
    deployment: &Deployment,
    Use { readers, writers, lag, figures }: Use,
    missing: bool,
) -> Json {
    let plan =
        deployment.plan.stream_id(&stream.name).map(|id| &deployment.plan.streams[id.index()]);
    let mut fields = BTreeMap::new();
    for column in plan.iter().flat_map(|plan| &plan.projection.columns) {
        if let Column::Field(path) = column {
            fields.insert(path.join("."), None);
        }
    }
    for (path, kind) in &stream.fields {
        fields.insert(path.join("."), Some(format!("{kind:?}").to_lowercase()));
    }
    let fields: Vec<_> =
        fields.iter().map(|(name, kind)| json!({"name": name, "type": kind})).collect();
    json!({
        "name": stream.name,
        "topic": stream.topic,
        "format": match stream.format {
            Format::Json => "json",
            Format::Avro => "avro",
            Format::Protobuf => "protobuf",
            Format::JsonSchema => "json-schema",
            Format::Text => "text",
        },
        "fed_by_patterns": stream.fed_by_patterns,
        "time": match &stream.time {
            _ if stream.fed_by_patterns => "the match's time".into(),
            time => time.to_string(),
        },
        "lateness_seconds": seconds(stream.lateness),
        "fields": fields,
        "readers": readers,
        "writers": writers,
        "missing": missing,
        "events": figures.events,
        "events_per_second": figures.events_per_second,
        "late": figures.late,
        "keyless": figures.keyless,
        "dead_letters": figures.dead_letters.values().sum::<u64>(),
        "lag_records": lag,
        "watermark": shown::time(figures.watermark),
    })
}

pub fn sample(api: &Api, call: &Call) -> Answer {
    let deployment = api.deployment()?;
    let stream = deployment.catalog.streams.get(call.name.as_str());
    let stream = stream
        .ok_or_else(|| Code::NotFound.because(format!("there is no stream `{}`", call.name)))?;
    let topics: Vec<_> = stream.topic.iter().map(Text::as_str).collect();
    // More offsets than records are wanted, since transaction markers take offsets too.
    let mut records = Excerpt::last(&*api.backend.topics, &topics, 10 * SAMPLE_SIZE)?.records;
    records.sort_by_key(|record| std::cmp::Reverse((record.timestamp, record.place.offset)));

    let mut decoder = WholeEvents::new(stream, api.backend.schemas.clone());
    let (mut events, mut fields) = (Vec::new(), BTreeMap::new());
    for record in records.iter().take(SAMPLE_SIZE) {
        let entry = |time, value: Json, error: Option<String>| {
            let (partition, offset) = (record.place.partition, record.place.offset);
            json!({"partition": partition, "offset": offset, "time": shown::time(time), "value": value, "error": error})
        };
        match decoder.of(record) {
            Ok(decoded) => events.extend(decoded.iter().take(SAMPLE_SIZE).map(|event| {
                gather_fields("", event.value(0), &mut fields);
                entry(Some(event.time), shown::value(event.value(0)), None)
            })),
            Err(DecodeError::Bad { message, .. }) => {
                events.push(entry(
                    record.timestamp,
                    json!(record.value.as_deref().map(shown::text)),
                    Some(message),
                ));
            }
            Err(DecodeError::Unavailable(message)) => return Err(unavailable(message)),
        }
    }
    events.truncate(SAMPLE_SIZE);
    let fields: Vec<_> =
        fields.iter().map(|(name, kind)| json!({"name": name, "type": kind})).collect();
    ok(json!({"fields": fields, "events": events}))
}

fn gather_fields(path: &str, value: &Value, fields: &mut BTreeMap<String, &'static str>) {
    match value {
        Value::Object(members) => {
            let dot = if path.is_empty() { "" } else { "." };
            members.iter().for_each(|(name, value)| {
                gather_fields(&format!("{path}{dot}{name}"), value, fields)
            });
        }
        _ if fields.len() >= MOST_FIELDS || (value.is_null() && fields.contains_key(path)) => {}
        _ => _ = fields.insert(path.into(), value.kind().name()),
    }
}
