//! Dead letters as the API shows them, and a search of the newest ones.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::error::Code;
use super::handler::{Answer, Api, Call, bounded, ok};
use super::recent::{Excerpt, MOST_RECORDS, USUAL_RECORDS};
use super::shown;
use crate::event::{Micros, Text};
use crate::runtime::Deployment;
use crate::server::topics::TopicRecord;

const MOST_SHOWN: usize = 200;

/// Finds a letter's stream by the topic that it was read from, or was to be written to.
#[derive(Default)]
pub struct Streams(BTreeMap<Text, Text>);

impl Streams {
    /// A topic that several streams share goes by the first of their names.
    pub fn of(deployment: Option<&Deployment>) -> Self {
        let streams = deployment.iter().flat_map(|it| it.catalog.streams.values().rev());
        Self(streams.filter_map(|it| Some((it.topic.clone()?, it.name.clone()))).collect())
    }

    fn name(&self, letter: &TopicRecord) -> Option<String> {
        let topic = error(letter, "topic")?;
        Some(self.0.get(topic.as_str()).map_or(topic, Text::to_string))
    }

    pub fn describe(&self, letter: &TopicRecord) -> Json {
        let number = |part| error(letter, part)?.parse::<i64>().ok();
        let source = error(letter, "topic").map(
            |topic| json!({"topic": topic, "partition": number("partition"), "offset": number("offset")}),
        );
        let own = json!({
            "reason": error(letter, "reason"),
            "message": error(letter, "message"),
            "stream": self.name(letter),
            "source": source,
            "value": letter.value.as_deref().map(shown::text),
        });
        shown::placed(letter, own)
    }
}

fn error(letter: &TopicRecord, part: &str) -> Option<String> {
    shown::header(letter, &format!("sequela.error.{part}"))
}

/// The order of pages, which new letters don't shift.
type Rank = (Micros, i64, i64);

fn rank(letter: &TopicRecord) -> Rank {
    (letter.timestamp.unwrap_or(0), letter.place.partition.into(), letter.place.offset)
}

fn parse_rank(text: &str) -> Option<Rank> {
    let numbers: Option<Vec<i64>> = text.split('_').map(|part| part.parse().ok()).collect();
    <[i64; 3]>::try_from(numbers?).ok().map(Rank::from)
}

pub fn search(api: &Api, call: &Call) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Search {
        reason: Option<String>,
        stream: Option<String>,
        before: Option<String>,
        limit: Option<usize>,
        records: Option<usize>,
    }
    let Search { reason, stream, before, limit, records } = call.query()?;
    let limit = bounded("limit", limit, 100, MOST_SHOWN)?;
    let records = bounded("records", records, USUAL_RECORDS, MOST_RECORDS)?;
    let not_a_place = || Code::BadRequest.because("`before` must be the `older` of an answer");
    let before = before.map(|text| parse_rank(&text).ok_or_else(not_a_place)).transpose()?;

    let service = &api.backend.service;
    let deployment = service.deployment();
    let streams = Streams::of(deployment.as_deref());
    let stream = stream.map(|name| {
        let topic =
            deployment.as_ref().and_then(|it| it.catalog.streams.get(&*name)?.topic.clone());
        topic.map_or(name, String::from)
    });
    let excerpt =
        Excerpt::last(&*api.backend.topics, &[&service.config().dead_letter_topic], records)?;
    let (mut counts, mut found) = (BTreeMap::<_, u64>::new(), Vec::new());
    for letter in &excerpt.records {
        let own_reason = error(letter, "reason");
        if (reason.is_none() || reason == own_reason)
            && (stream.is_none() || stream == error(letter, "topic"))
        {
            found.push(letter);
        }
        *counts.entry((streams.name(letter), own_reason)).or_default() += 1;
    }
    let total = found.len();
    found.retain(|letter| before.is_none_or(|before| rank(letter) < before));
    found.sort_unstable_by_key(|letter| Reverse(rank(letter)));
    let page = &found[..limit.min(found.len())];
    let older = page.last().filter(|_| page.len() < found.len()).map(|last| rank(last));
    let counts = counts.iter().map(
        |((stream, reason), count)| json!({"stream": stream, "reason": reason, "count": count}),
    );
    ok(json!({
        "letters": page.iter().map(|letter| streams.describe(letter)).collect::<Vec<_>>(),
        "total": total,
        "newer": total - found.len(),
        "older": older.map(|(time, partition, offset)| format!("{time}_{partition}_{offset}")),
        "counts": counts.collect::<Vec<_>>(),
        "unsearched_offsets": excerpt.passed_over(),
    }))
}
