//! Runs a proposed text on recent input, and compares it with the saved text of that name.

use std::collections::{BTreeMap, VecDeque};

use ahash::AHashMap;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::error::Error;
use super::handler::{Answer, Api, Call, bounded, definition, ok};
use super::proposal::Proposal;
use super::recent::{Excerpt, MOST_RECORDS, USUAL_RECORDS};
use super::rerun::{Rerun, run, topics};
use super::{shown, timeline};
use crate::catalog::Catalog;
use crate::engine::Match;
use crate::event::Micros;
use crate::format::{write_json, write_key};

const MATCHES_SHOWN: usize = 100;

pub fn answer(api: &Api, call: &Call) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Depth {
        records: Option<usize>,
    }
    let (Depth { records }, text) = (call.query()?, Proposal::text_of(call)?);
    let deployment = api.deployment()?;
    let proposal = Proposal::check(api, &deployment, &text, None);
    let (catalog, name) = (proposal.catalog()?.with_upstream(&proposal.name), &*proposal.name);
    let is_edit = definition(&deployment, name).is_ok_and(|saved| *saved.text != text);
    let saved = is_edit.then(|| deployment.catalog.with_upstream(name));
    let mut read: Vec<_> = saved.iter().chain([&catalog]).flat_map(topics).collect();
    read.sort_unstable();
    read.dedup();
    let records = bounded("records", records, USUAL_RECORDS, MOST_RECORDS)?;
    let trial = Trial { api, name, excerpt: Excerpt::last(&*api.backend.topics, &read, records)? };

    let mut all = Newest::default();
    let Rerun { input, plan, mismatches } = trial.run(&catalog, |found| all.add(found))?;
    let mut answer = trial.show(&catalog, all)?;
    answer["input"] = input.describe();
    answer["plan"] = plan;
    answer["data_mismatches"] = json!(mismatches);
    // Where the saved text can't be run again, as when it takes too long, the edit may be the cure.
    answer["against_saved"] = json!(saved.and_then(|saved| trial.compare(&saved, &catalog).ok()));
    ok(answer)
}

/// The matches that are shown, of all that were added.
#[derive(Default)]
struct Newest {
    total: u64,
    matches: VecDeque<Match>,
}

impl Newest {
    fn add(&mut self, found: Match) {
        self.total += 1;
        self.matches.truncate(MATCHES_SHOWN - 1);
        self.matches.push_front(found);
    }
}

struct Trial<'a> {
    api: &'a Api,
    name: &'a str,
    excerpt: Excerpt,
}

impl Trial<'_> {
    fn run(&self, catalog: &Catalog, found: impl FnMut(Match)) -> Result<Rerun, Error> {
        run(self.api, catalog, self.name, &self.excerpt, Micros::MAX, found)
    }

    /// Two matches are the same if they have the same id, which follows from their events.
    fn compare(&self, saved: &Catalog, edited: &Catalog) -> Result<Json, Error> {
        let digest = |found: &Match| {
            let mut bytes = Vec::new();
            write_json(&found.record, &mut bytes);
            xxhash_rust::xxh3::xxh3_64(&bytes)
        };
        let mut before = AHashMap::new();
        self.run(saved, |found| _ = before.insert(found.id, digest(&found)))?;
        let (mut gained, mut same, mut reworded) = (Newest::default(), 0_u64, 0_u64);
        self.run(edited, |found| match before.remove(&found.id) {
            None => gained.add(found),
            Some(record) if record == digest(&found) => same += 1,
            Some(_) => reworded += 1,
        })?;
        let mut lost = Newest::default();
        if !before.is_empty() {
            self.run(saved, |found| {
                if before.contains_key(&found.id) {
                    lost.add(found)
                }
            })?;
        }
        let (gained, lost) = (self.show(edited, gained)?, self.show(saved, lost)?);
        Ok(json!({"gained": gained, "lost": lost, "reworded": reworded, "same": same}))
    }

    fn show(&self, catalog: &Catalog, Newest { total, matches }: Newest) -> Result<Json, Error> {
        let mut events: BTreeMap<_, _> = matches.iter().map(|it| (it.id, Vec::new())).collect();
        if total > 0 {
            self.run(&timeline::selecting_events(catalog, self.name), |found| {
                events.entry(found.id).and_modify(|it| *it = timeline::events(&found.record));
            })?;
        }
        let matches = matches.iter().map(|found| {
            json!({
                "time": shown::time(Some(found.time)),
                "key": write_key(&found.key).as_deref().map(shown::text),
                "value": shown::value(&found.record),
                "events": events.get(&found.id),
            })
        });
        Ok(json!({"total": total, "matches": matches.collect::<Vec<_>>()}))
    }
}
