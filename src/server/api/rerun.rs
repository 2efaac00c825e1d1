//! Runs a pattern again on input read from its topics. Nothing here touches the running service's
//! state.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value as Json, json};

use super::error::{Code, Error, unavailable};
use super::handler::Api;
use super::recent::Excerpt;
use super::shown;
use crate::catalog::{Catalog, Stream};
use crate::engine::{self, Match, PartitionTime, Pipeline, Timeliness, WallClock};
use crate::event::{Event, HOUR, Micros};
use crate::format::{DecodeError, Decoder};
use crate::plan::{self, Plan, Rules};
use crate::runtime::{MismatchStatus, PatternStatus};
use crate::server::clock::now;

/// How long the patterns may run in one pass over the input.
const PATIENCE: Duration = Duration::from_secs(20);
const STEPS_PER_SLICE: u64 = 10_000;

/// The streams that the catalog's patterns read from topics, each with its topic.
fn inputs(catalog: &Catalog) -> BTreeMap<&str, (&Arc<Stream>, &str)> {
    let variables = catalog.patterns.iter().flat_map(|each| &each.pattern.variables);
    let streams = variables.filter_map(|variable| catalog.streams.get(&variable.stream));
    let from_topics = streams.filter(|stream| !stream.fed_by_patterns);
    from_topics
        .filter_map(|stream| Some((stream.name.as_str(), (stream, stream.topic.as_deref()?))))
        .collect()
}

pub fn topics(catalog: &Catalog) -> Vec<&str> {
    inputs(catalog).values().map(|(_, topic)| *topic).collect::<BTreeSet<_>>().into_iter().collect()
}

/// The greatest `lateness` of the catalog's inputs.
pub fn lateness(catalog: &Catalog) -> Micros {
    inputs(catalog).values().map(|(stream, _)| stream.lateness).max().unwrap_or(0)
}

/// What an excerpt held.
#[derive(Default)]
pub struct Input {
    events: u64,
    unreadable: u64,
    oldest: Option<Micros>,
    pub newest: Option<Micros>,
    /// Up to this time some partition has events that were not read. A pattern must not look
    /// there, or it would take them for absent.
    pub unknown_until: Option<Micros>,
}

impl Input {
    /// Decodes the excerpt as the service would, and tells `take` which events are late.
    pub fn decode(
        api: &Api,
        catalog: &Catalog,
        plan: &Plan,
        excerpt: &Excerpt,
        mut take: impl FnMut(Event, bool),
    ) -> Result<Self, Error> {
        let (mut input, mut events, now) = (Self::default(), Vec::new(), now());
        for (name, (stream, topic)) in inputs(catalog) {
            let Some(id) = plan.stream_id(name) else { continue };
            let planned = &plan.streams[id.index()];
            let mut decoder =
                Decoder::new(stream, id, &planned.projection, api.backend.schemas.clone())
                    .watching(&planned.census, &planned.projection);
            let mut partitions = BTreeMap::<i32, PartitionTime>::new();
            for record in excerpt.of_topic(topic) {
                decoder.follow(partitions.entry(record.partition).or_default().greatest);
                match decoder.decode(&record, &|event| plan.may_use(event), &mut events) {
                    Ok(()) => {}
                    Err(DecodeError::Bad { .. }) => input.unreadable += 1,
                    Err(DecodeError::Unavailable(message)) => return Err(unavailable(message)),
                }
                for event in events.drain(..) {
                    let partition = partitions.entry(record.partition).or_default();
                    let is_first = *partition == PartitionTime::default();
                    let timeliness = partition.judge(event.time, stream, WallClock::At(now));
                    if timeliness == Timeliness::Future {
                        input.unreadable += 1;
                        continue;
                    }
                    if is_first && excerpt.is_cut(topic, record.partition) {
                        input.unknown_until = input.unknown_until.max(Some(partition.greatest));
                    }
                    input.events += 1;
                    input.oldest =
                        Some(input.oldest.map_or(event.time, |oldest| oldest.min(event.time)));
                    input.newest = input.newest.max(Some(event.time));
                    take(event, timeliness.is_late());
                }
            }
        }
        Ok(input)
    }

    /// Where the clock stops: as in the service, it runs on through silence only on live streams.
    pub fn until(&self, catalog: &Catalog, read_at: Micros) -> Micros {
        let Some(newest) = self.newest else { return Micros::MIN };
        let lateness = lateness(catalog);
        let live = newest > read_at - HOUR;
        newest.saturating_add(1).max(if live {
            read_at.saturating_sub(lateness)
        } else {
            Micros::MIN
        })
    }

    pub fn describe(&self) -> Json {
        let from = shown::time(self.unknown_until.or(self.oldest));
        json!({"events": self.events, "unreadable": self.unreadable, "from": from, "to": shown::time(self.newest)})
    }
}

/// What a run tells beside its matches.
pub struct Rerun {
    pub input: Input,
    /// With its counts.
    pub plan: Json,
    pub mismatches: Vec<MismatchStatus>,
}

/// Gives `found` the matches of the pattern `name` up to the time `before`.
pub fn run(
    api: &Api,
    catalog: &Catalog,
    name: &str,
    excerpt: &Excerpt,
    before: Micros,
    mut found: impl FnMut(Match),
) -> Result<Rerun, Error> {
    let plan = Arc::new(Plan::new(catalog, Rules::default()));
    let id =
        plan.pattern_id(name).ok_or_else(|| Code::Internal.because("the pattern has no plan"))?;
    let mut events = Vec::new();
    let input =
        Input::decode(api, catalog, &plan, excerpt, |event, late| events.push((event, late)))?;

    let service = &api.backend.service;
    let mut pipeline = Pipeline::new(plan.clone(), service.tables(), service.config().limits);
    pipeline.stop_at(input.until(catalog, excerpt.read_at).min(before));
    pipeline.engine_mut().set_starts(&|_| input.unknown_until.unwrap_or(Micros::MIN));
    let started = Instant::now();
    let mut drain = |pipeline: &mut Pipeline| {
        pipeline.output.matches.drain(..).filter(|each| each.pattern == id).for_each(&mut found);
        pipeline.output.resets.clear();
        match started.elapsed() < PATIENCE {
            true => Ok(()),
            false => Err(Code::TooLarge
                .because("the pattern takes too long on this much input; try fewer records")),
        }
    };
    events.sort_by_key(|(event, _)| event.time);
    for (event, late) in events {
        pipeline.push_judged(&mut { event }, late);
        drain(&mut pipeline)?;
    }
    inputs(catalog)
        .keys()
        .filter_map(|name| plan.stream_id(name))
        .for_each(|id| pipeline.close(id));
    while !pipeline.advance_by(STEPS_PER_SLICE) {
        drain(&mut pipeline)?;
    }
    drain(&mut pipeline)?;
    let (engine, mut figures) = (pipeline.engine(), PatternStatus::default());
    let mismatches = engine.take_mismatches().into_iter().chain(engine.audit(engine::Input::Ended));
    mismatches.filter(|it| it.pattern == id).for_each(|it| figures.add_mismatch(&(&it).into()));
    let plan = json!(plan::explain(&plan, id, Some(&engine.observed(id))));
    Ok(Rerun { input, plan, mismatches: figures.data_mismatches })
}
