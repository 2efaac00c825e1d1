//! The questions that are answered by running a pattern again: the events of a match, and `why`.

use serde::Deserialize;
use serde_json::json;

use super::error::{Code, unavailable};
use super::handler::{Answer, Api, Call, bounded, definition, ok};
use super::recent::{Excerpt, MOST_RECORDS, USUAL_RECORDS};
use super::rerun::{Input, lateness, run, topics};
use super::timeline;
use crate::event::{MILLISECOND, Micros, SECOND};
use crate::format::parse_time;
use crate::plan::{Plan, Rules};
use crate::server::waits::Waits;
use crate::why::{Question, Why};

/// How far a record's timestamp is taken to differ from its event's time, beyond `lateness`.
const STAMP_SLACK: Micros = 10 * SECOND;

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
    let (deployment, name) = (api.deployment()?, &call.name);
    definition(&deployment, name)?;
    let catalog = timeline::selecting_events(&deployment.catalog.with_upstream(name), name);
    let slack = lateness(&catalog).saturating_add(STAMP_SLACK);
    let first = time.saturating_sub(timeline::reach(&catalog));
    let times = first.saturating_sub(slack)..time.saturating_add(slack);
    let excerpt = Excerpt::around(&*api.backend.topics, &topics(&catalog), times, USUAL_RECORDS)?;

    // A record's timestamp has lost the microseconds of the match's time.
    let before = time.saturating_add(MILLISECOND);
    for catalog in std::iter::successors(Some(catalog), |last| timeline::loosened(last, name)) {
        let mut events = None;
        run(api, &catalog, name, &excerpt, before, |found| {
            if found.id == id {
                events = Some(timeline::events(&found.record));
            }
        })?;
        if let Some(events) = events {
            return ok(json!({"events": events}));
        }
    }
    Err(Code::NotFound.because(
        "the input that can still be read doesn't give this match again; the pattern may have changed",
    ))
}

pub fn why(api: &Api, call: &Call) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Asked {
        key: Option<String>,
        records: Option<usize>,
    }
    let (Asked { key, records }, deployment) = (call.query()?, api.deployment()?);
    definition(&deployment, &call.name)?;
    let catalog = deployment.catalog.with_upstream(&call.name);
    let records = bounded("records", records, USUAL_RECORDS, MOST_RECORDS)?;
    let excerpt = Excerpt::last(&*api.backend.topics, &topics(&catalog), records)?;
    let input =
        Input::decode(api, &catalog, &Plan::new(&catalog, Rules::default()), &excerpt, |_, _| {})?;
    let question = Question {
        pattern: call.name.clone(),
        key,
        start: input.unknown_until,
        until: input.newest.map(|_| input.until(&catalog, excerpt.read_at)),
        limits: api.backend.service.config().limits,
        ..Question::default()
    };
    let mut why = Why::new(&catalog, question, api.backend.service.tables())
        .map_err(|error| Code::BadRequest.because(error))?;
    for stream in why.inputs() {
        for record in excerpt.of_topic(stream.topic.as_deref().unwrap_or_default()) {
            why.read(&stream.name, &record, &api.backend.schemas).map_err(unavailable)?;
        }
    }
    let report = why.finish();
    // The report is of a copy, which runs whatever keeps the pattern itself from running.
    let overview = api.overview();
    let stopped = deployment.stopped.get(call.name.as_str()).map(|stopped| &stopped.reason);
    let waits = Waits::new(&overview, &deployment).of(&call.name);
    let notes = stopped.iter().map(|why| format!("It is stopped, and matches nothing: {why}.\n\n"));
    let notes =
        notes.chain(waits.iter().map(|wait| format!("It is waiting: {}.\n\n", wait.message)));
    ok(json!({
        "input": input.describe(),
        "stopped": stopped,
        "waiting_for": waits,
        "text": format!("{}{report}", notes.collect::<String>()),
        "report": report,
    }))
}
