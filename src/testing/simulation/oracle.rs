//! What the committed output may be when patterns change. It knows only `replay` and the sinks.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::catalog::Catalog;
use crate::engine::{Limits, Pipeline, Tables};
use crate::event::Micros;
use crate::format::{Decoder, Record, write_json};
use crate::plan::{Plan, Rules};

/// Times and JSON records, sorted.
pub type Timed = Vec<(Micros, String)>;

/// The matches of one pattern, given all of its inputs.
pub fn replay(text: &str, streams: &BTreeMap<String, Timed>) -> Timed {
    let catalog = Catalog::from_yaml(&format!("patterns:\n  - {text}\n")).unwrap();
    let plan = Arc::new(Plan::new(&catalog, Rules::default()));
    let mut pipeline = Pipeline::new(plan.clone(), Tables::default(), Limits::default());
    for id in &plan.patterns[0].inputs {
        let (stream, mut events) = (&plan.streams[id.index()], Vec::new());
        let mut decoder = Decoder::for_json(&stream.definition, *id, &stream.projection);
        for (offset, (time, value)) in (0..).zip(&streams[stream.definition.name.as_str()]) {
            let record =
                Record { timestamp: Some(*time), ..Record::bare(value.as_bytes(), offset) };
            decoder.decode(&record, &|_| true, &mut events).unwrap();
        }
        events.into_iter().for_each(|event| assert!(!pipeline.push(event)));
    }
    pipeline.finish();
    let matches = pipeline.output.matches.iter().map(|found| {
        let mut record = Vec::new();
        write_json(&found.record, &mut record);
        (found.time, String::from_utf8(record).unwrap())
    });
    let mut matches: Timed = matches.collect();
    matches.sort();
    matches
}

/// All that one version of a pattern would report alone.
pub struct Replayed {
    pub matches: Timed,
    /// How long it waits for a deadline. Versions divide deadlines by the events that they follow.
    pub wait: Micros,
}

/// Whether there are switch times, in order and none after `latest`, such that `found` is each
/// version's matches from its switch up to the next. Each record must tell its version.
pub fn is_divided(found: &Timed, versions: &[Replayed], latest: Micros) -> bool {
    let anchors = versions.iter().flat_map(|it| it.matches.iter().map(|(time, _)| time - it.wait));
    let candidates = BTreeSet::from_iter(anchors.filter(|time| *time < latest).chain([latest]));
    let (mut switches, mut explained) = (BTreeSet::from([Micros::MIN]), 0);
    for (number, Replayed { matches, wait }) in versions.iter().enumerate() {
        let own: Vec<_> = found.iter().filter(|one| matches.contains(one)).collect();
        let is_share = |from: Micros, to: Micros| {
            let share = matches.iter().filter(|(time, _)| (from..to).contains(&(time - wait)));
            from <= to && share.eq(own.iter().copied())
        };
        let last = BTreeSet::from([Micros::MAX]);
        let ends = if number + 1 < versions.len() { &candidates } else { &last };
        let ends = ends.iter().filter(|to| switches.iter().any(|from| is_share(*from, **to)));
        (switches, explained) = (ends.copied().collect(), explained + own.len());
    }
    !switches.is_empty() && explained == found.len()
}

/// Whether `found` has only matches of `all`, none twice, and each one from `complete_from` on.
pub fn is_part(found: &Timed, all: &Timed, complete_from: Micros) -> bool {
    let late = |matches: &Timed| matches.iter().filter(|(time, _)| *time >= complete_from).count();
    let mut unused = all.iter();
    found.iter().all(|one| unused.any(|it| it == one)) && late(found) == late(all)
}
