//! Runs a pattern again on input read from its topics: for dry runs, for the events of a match,
//! and for `why`. Nothing here touches the running service's state.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::error::{Code, Error, unavailable};
use super::proposal::Proposal;
use super::recent::{Excerpt, MOST_RECORDS};
use super::{Answer, Api, Call, bounded, definition, ok, shown, timeline};
use crate::catalog::{Catalog, Stream};
use crate::engine::{Match, Pipeline};
use crate::event::{Event, HOUR, MINUTE, Micros, StreamId};
use crate::format::{DecodeError, Decoder, parse_time};
use crate::plan::{self, Plan, Rules};
use crate::server::now;

const USUAL_RECORDS: usize = 10_000;
const MATCHES_SHOWN: usize = 100;
/// How long the patterns may run in one pass over the input.
const PATIENCE: Duration = Duration::from_secs(20);
const STEPS_PER_SLICE: u64 = 10_000;

/// The catalog cut down to one pattern, those whose matches it reads, and their streams.
pub fn with_upstream(catalog: &Catalog, name: &str) -> Catalog {
    let (mut patterns, mut read) = (Vec::new(), BTreeSet::new());
    for each in catalog.patterns.iter().rev() {
        let feeds = |(sink, _): &(_, _)| matches!(sink, crate::language::Sink::Stream(stream) if read.contains(stream));
        if each.pattern.name == name || each.pattern.sinks.iter().any(feeds) {
            read.extend(each.pattern.variables.iter().map(|variable| &variable.stream));
            patterns.push(each.clone());
        }
    }
    patterns.reverse();
    Catalog {
        patterns,
        streams: catalog.streams.clone(),
        tables: catalog.tables.clone(),
        ..Catalog::default()
    }
}

/// The streams that the catalog's patterns read from topics, each with its topic.
fn inputs(catalog: &Catalog) -> BTreeMap<&str, (&Arc<Stream>, &str)> {
    let variables = catalog.patterns.iter().flat_map(|each| &each.pattern.variables);
    let streams = variables.filter_map(|variable| catalog.streams.get(&variable.stream));
    let from_topics = streams.filter(|stream| !stream.fed_by_patterns);
    from_topics
        .filter_map(|stream| Some((stream.name.as_str(), (stream, stream.topic.as_deref()?))))
        .collect()
}

fn topics(catalog: &Catalog) -> Vec<&str> {
    inputs(catalog).values().map(|(_, topic)| *topic).collect::<BTreeSet<_>>().into_iter().collect()
}

/// What an excerpt held.
#[derive(Default)]
struct Input {
    events: u64,
    unreadable: u64,
    oldest: Option<Micros>,
    newest: Option<Micros>,
    /// Up to this time some partition has events that were not read. A pattern must not look
    /// there, or it would take them for absent.
    unknown_until: Option<Micros>,
}

impl Input {
    /// Decodes the excerpt as the service would, and tells `take` which events are late.
    fn decode(
        api: &Api,
        catalog: &Catalog,
        plan: &Plan,
        excerpt: &Excerpt,
        mut take: impl FnMut(Event, bool),
    ) -> Result<Self, Error> {
        let (mut input, mut events, now) = (Self::default(), Vec::new(), now());
        for (name, (stream, topic)) in inputs(catalog) {
            let Some(id) = plan.stream_id(name) else { continue };
            let projection = &plan.streams[id.index()].projection;
            let mut decoder = Decoder::new(stream, id, projection, api.backend.schemas.clone());
            let mut newest = BTreeMap::new();
            for record in excerpt.of_topic(topic) {
                match decoder.decode(&record, &|event| plan.may_use(event), &mut events) {
                    Ok(()) => {}
                    Err(DecodeError::Bad { .. }) => input.unreadable += 1,
                    Err(DecodeError::Unavailable(message)) => return Err(unavailable(message)),
                }
                for event in events.drain(..) {
                    if event.time > now.saturating_add(stream.max_future) {
                        input.unreadable += 1;
                        continue;
                    }
                    let seen = newest.entry(record.partition).or_insert_with(|| {
                        let cut = excerpt.is_cut(topic, record.partition);
                        input.unknown_until =
                            input.unknown_until.max(cut.then_some(event.time.min(now)));
                        Micros::MIN
                    });
                    *seen = event.time.min(now).max(*seen);
                    input.events += 1;
                    input.oldest =
                        Some(input.oldest.map_or(event.time, |oldest| oldest.min(event.time)));
                    input.newest = input.newest.max(Some(event.time));
                    let late = event.time < seen.saturating_sub(stream.lateness);
                    take(event, late);
                }
            }
        }
        Ok(input)
    }

    /// Where the clock stops: as in the service, it runs on through silence only on live streams.
    fn until(&self, catalog: &Catalog, read_at: Micros) -> Micros {
        let Some(newest) = self.newest else { return Micros::MIN };
        let lateness =
            inputs(catalog).values().map(|(stream, _)| stream.lateness).max().unwrap_or(0);
        let live = newest > read_at - HOUR;
        newest.saturating_add(1).max(if live {
            read_at.saturating_sub(lateness)
        } else {
            Micros::MIN
        })
    }

    fn describe(&self) -> Json {
        let from = shown::time(self.unknown_until.or(self.oldest));
        json!({"events": self.events, "unreadable": self.unreadable, "from": from, "to": shown::time(self.newest)})
    }
}

/// Gives `found` the matches of the pattern `name`. Returns the input, and the plan with its counts.
fn run(
    api: &Api,
    catalog: &Catalog,
    name: &str,
    excerpt: &Excerpt,
    mut found: impl FnMut(Match),
) -> Result<(Input, Json), Error> {
    let plan = Arc::new(Plan::new(catalog, Rules::default()));
    let id =
        plan.pattern_id(name).ok_or_else(|| Code::Internal.because("the pattern has no plan"))?;
    let mut events = Vec::new();
    let input =
        Input::decode(api, catalog, &plan, excerpt, |event, late| events.push((event, late)))?;

    let service = &api.backend.service;
    let mut pipeline = Pipeline::new(plan.clone(), service.tables(), service.config().limits);
    pipeline.stop_at(input.until(catalog, excerpt.read_at));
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
        pipeline.push_judged(event, late);
        drain(&mut pipeline)?;
    }
    let read: Vec<StreamId> =
        inputs(catalog).keys().filter_map(|name| plan.stream_id(name)).collect();
    read.into_iter().for_each(|stream| pipeline.close(stream));
    while !pipeline.advance_by(STEPS_PER_SLICE) {
        drain(&mut pipeline)?;
    }
    drain(&mut pipeline)?;
    Ok((input, json!(plan::explain(&plan, id, Some(&pipeline.engine().observed(id))))))
}

fn recent(api: &Api, catalog: &Catalog, records: Option<usize>) -> Result<Excerpt, Error> {
    let records = bounded("records", records, USUAL_RECORDS, MOST_RECORDS)?;
    Excerpt::last(&*api.backend.topics, &topics(catalog), records)
}

pub fn dry_run(api: &Api, call: &Call) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Depth {
        records: Option<usize>,
    }
    let (Depth { records }, text) = (call.query()?, Proposal::text_of(call)?);
    let proposal = Proposal::check(api, &*api.release()?, &text, None);
    let (catalog, name) = (with_upstream(proposal.catalog()?, &proposal.name), &proposal.name);
    let excerpt = recent(api, &catalog, records)?;

    let (mut total, mut newest) = (0_u64, VecDeque::new());
    let (input, plan) = run(api, &catalog, name, &excerpt, |found| {
        total += 1;
        newest.truncate(MATCHES_SHOWN - 1);
        newest.push_front(found);
    })?;
    let mut events: BTreeMap<_, _> = newest.iter().map(|found| (found.id, Vec::new())).collect();
    if total > 0 {
        run(api, &timeline::selecting_events(&catalog, name), name, &excerpt, |found| {
            events.entry(found.id).and_modify(|events| *events = timeline::events(&found.record));
        })?;
    }
    let matches = newest.iter().map(|found| {
        json!({
            "time": shown::time(Some(found.time)),
            "key": crate::format::write_key(&found.key).as_deref().map(shown::text),
            "value": shown::value(&found.record),
            "events": events.get(&found.id),
        })
    });
    ok(
        json!({"input": input.describe(), "total": total, "matches": matches.collect::<Vec<_>>(), "plan": plan}),
    )
}

/// A match's record holds only what `SELECT` names. Its id depends on its events alone, so running
/// the pattern again with another `SELECT` finds them.
pub fn events_of_match(api: &Api, call: &Call) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct When {
        time: String,
    }
    let time = parse_time(&call.query::<When>()?.time)
        .map_err(|error| Code::BadRequest.because(format!("`time`: {error}")))?;
    let id = u128::from_str_radix(&call.id, 16)
        .map_err(|_| Code::BadRequest.because("that is not a match's id"))?;
    let release = api.release()?;
    definition(&release, &call.name)?;
    let catalog =
        timeline::selecting_events(&with_upstream(&release.catalog, &call.name), &call.name);
    // Records are stamped a little before or after their events' times.
    let slack = inputs(&catalog)
        .values()
        .map(|(stream, _)| stream.lateness)
        .max()
        .unwrap_or(0)
        .saturating_add(MINUTE / 6);
    let times = time.saturating_sub(timeline::reach(&catalog)).saturating_sub(slack)
        ..time.saturating_add(slack);
    let excerpt = Excerpt::around(&*api.backend.topics, &topics(&catalog), times, USUAL_RECORDS)?;
    let mut record = None;
    run(api, &catalog, &call.name, &excerpt, |found| {
        if found.id == id {
            record = Some(found.record);
        }
    })?;
    let gone = "the input that can still be read doesn't give this match again; the pattern may have changed";
    ok(json!({"events": timeline::events(&record.ok_or_else(|| Code::NotFound.because(gone))?)}))
}

pub fn why(_: &Api, _: &Call) -> Answer {
    Err(unavailable("`why` is not built in".into()))
}
