//! What the comparison with the naive matcher can't see: limits, costs, changes of plan and the
//! stored bytes.

mod changes;
mod costs;
mod decimals;
mod filters;
mod limits;
mod long_state;
mod slices;
mod splits;
mod stored;
mod text_filters;

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::catalog::Catalog;
use crate::event::{MILLISECOND, Micros};
use crate::format::{Decoder, Record};
use crate::plan::{Plan, Rules};

use super::{Engine, Limits, Output, Tables};

/// One task that reads the stream `e`, timed by `t` in milliseconds, with its changelog.
struct Rig {
    engine: Engine,
    out: Output,
    log: BTreeMap<Vec<u8>, Vec<u8>>,
    offset: i64,
}

fn catalog(patterns: &[&str]) -> Catalog {
    let tables = "tables: {caps: {key: k, rows: []}}";
    let yaml =
        format!("streams: {{e: {{time: t}}}}\n{tables}\npatterns: {}", serde_json::json!(patterns));
    Catalog::from_yaml(&yaml).unwrap_or_else(|problems| panic!("{problems}"))
}

impl Rig {
    fn new(patterns: &[&str]) -> Self {
        Self::limited(patterns, Limits::default())
    }

    fn limited(patterns: &[&str], limits: Limits) -> Self {
        let plan = Arc::new(Plan::new(&catalog(patterns), Rules::default()));
        let engine = Engine::new(plan, Tables::default(), limits, 0, 1);
        Self { engine, out: Output::default(), log: BTreeMap::new(), offset: 0 }
    }

    /// Sends an event through the shuffle. `fields` is JSON without its braces.
    fn push(&mut self, time: i64, fields: &str) {
        let plan = Arc::clone(&self.engine.plan);
        let id = plan.stream_id("e").unwrap();
        let stream = &plan.streams[id.index()];
        let (line, mut events) = (format!(r#"{{"t":{time},{fields}}}"#), Vec::new());
        let mut decoder = Decoder::for_json(&stream.definition, id, &stream.projection);
        decoder
            .decode(&Record::bare(line.as_bytes(), self.offset), &|_| true, &mut events)
            .unwrap();
        self.offset += 1;
        let mut shuffled = Vec::new();
        self.engine.route(&mut events[..1], false, &mut self.out, &mut |_, event| {
            shuffled.push(event.clone())
        });
        shuffled.into_iter().for_each(|event| _ = self.engine.admit(&event));
    }

    /// Moves the clock, and returns the records of the matches since the last call.
    fn advance(&mut self, time: i64) -> Vec<String> {
        for group in 0..self.engine.groups.len() {
            assert!(self.engine.advance(
                group,
                time * MILLISECOND,
                &mut { u64::MAX },
                &mut self.out
            ));
        }
        self.out.matches.drain(..).map(|one| one.record.to_string()).collect()
    }

    /// Returns the bytes written.
    fn checkpoint(&mut self) -> usize {
        let mut changes = Vec::new();
        self.engine.checkpoint(&mut changes);
        let written = changes.iter().flat_map(|(_, value)| value).map(Vec::len).sum();
        for (key, value) in changes {
            match value {
                Some(value) => self.log.insert(key, value),
                None => self.log.remove(&key),
            };
        }
        written
    }

    fn restart(&mut self) {
        self.checkpoint();
        let Engine { plan, tables, limits, .. } = &self.engine;
        self.engine = Engine::new(Arc::clone(plan), tables.clone(), *limits, 0, 1);
        self.engine.restore(self.log.clone()).unwrap();
    }

    /// Switches to other patterns, of which those named `new` start after `start`.
    fn replan(&mut self, patterns: &[&str], start: i64) -> u64 {
        let plan = self.engine.plan.update(&catalog(patterns), &|_| Some(0));
        let dropped = self.engine.replan(Arc::new(plan));
        self.engine
            .set_starts(&|one| if one.name() == "new" { start * MILLISECOND } else { Micros::MIN });
        dropped
    }
}

const NONE: [&str; 0] = [];
