//! The patterns and the input that a seed picks, and the matches that one engine finds in them.

use std::fmt::Write;
use std::sync::Arc;

use fastrand::Rng;

use super::world::START;
use crate::catalog::Catalog;
use crate::engine::{Limits, Pipeline, Tables};
use crate::event::{DAY, MILLISECOND, Micros, Partitioner};
use crate::format::{Decoder, Record, write_json};
use crate::plan::{Plan, Rules};

/// How long the input takes to happen.
pub const SPAN: Micros = 1_200 * MILLISECOND;
const LATENESS: Micros = 100 * MILLISECOND;
const WIDEST_WINDOW: Micros = 1_000 * MILLISECOND;

/// Each is a pattern without its name and its sink. It selects `n`, `k` and `v`, so that any can
/// feed any other. `{x}` is a stream that may be fed by a pattern.
const PATTERNS: [&str; 13] = [
    "A SEQ B FROM {x} AS A, b AS B PARTITION BY k WITHIN 300ms SELECT A.n * 100 + B.n AS n, k, B.v",
    "A AND B FROM {x} AS A, b AS B WHERE A.v = B.v WITHIN 100ms SELECT A.n * 100 + B.n AS n, A.k, B.v",
    "A SEQ NOT B FROM {x} AS A, b AS B PARTITION BY k WITHIN 200ms SELECT A.n, k, A.v",
    "A SEQ NOT B FROM b AS A, {x} AS B PARTITION BY v WITHIN 150ms SELECT A.n, A.k, v",
    "NOT A SEQ B FROM {x} AS A, b AS B PARTITION BY k WITHIN 200ms SELECT B.n, k, B.v",
    "A[2+] FROM {x} AS A PARTITION BY k WITHIN 400ms CONSUMING ALL SELECT SUM(A.n) AS n, k, MAX(A.v) AS v",
    "A FROM {x} AS A PARTITION BY k SUPPRESS FOR 250ms SELECT A.n, k, A.v",
    "A FROM {x} AS A PARTITION BY k WHERE COUNT(A) OVER 300ms > 1 SELECT A.n, k, A.v",
    "A+ FROM {x} AS A PARTITION BY v WITHIN TUMBLING 250ms SELECT SUM(A.n) AS n, MIN(A.k) AS k, v",
    "A+ FROM {x} AS A WITHIN SLIDING 400ms EVERY 200ms SELECT SUM(A.n) AS n, MIN(A.k) AS k, COUNT(A) AS v",
    "A FROM {x} AS A WHERE A.v > 0 SELECT A.n, A.k, A.v",
    "B NEXT A FROM {x} AS A, b AS B PARTITION BY k WITHIN 400ms SELECT A.n * 100 + B.n AS n, k, A.v",
    "A[2] FROM {x} AS A, b AS R PARTITION BY k WITHIN 400ms RESET ON R SELECT SUM(A.n) AS n, k, MAX(A.v) AS v",
];

/// Those that are added, removed, stopped and started while the rest run. However that goes, each
/// of their matches must be a true one.
const GUESTS: [&str; 3] = [
    "A SEQ NOT B FROM a AS A, b AS B PARTITION BY k WHERE B.w > 0 WITHIN 250ms SELECT A.n, A.w",
    "NOT A SEQ B FROM a AS A, b AS B PARTITION BY w WITHIN 150ms SELECT B.n",
    "NOT A SEQ B FROM s0 AS A, b AS B PARTITION BY k WITHIN 150ms SELECT B.n",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrival {
    /// Old events, all written before the service starts. Partitions go idle as they end.
    Backfill,
    /// Old events, written bit by bit, on partitions that are never idle.
    Trickle,
    /// Events written as they happen. Time runs on through the silence after them.
    Live,
}

/// How the producers choose an event's partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keying {
    /// By `k`, and the streams say so.
    Declared,
    /// By `k`, for so many events in four. The rest go anywhere.
    Undeclared(Partitioner, u8),
}

impl Keying {
    fn partition(self, key: &str, count: u32, random: &mut Rng) -> i32 {
        match self {
            Self::Declared => Partitioner::Murmur2.partition(key.as_bytes(), count) as i32,
            Self::Undeclared(partitioner, share) => {
                let any = random.i32(0..count as i32);
                let is_keyed = random.clone().u8(..4) < share;
                if is_keyed { partitioner.partition(key.as_bytes(), count) as i32 } else { any }
            }
        }
    }
}

#[derive(Debug)]
pub struct Input {
    pub topic: &'static str,
    key: Option<String>,
    pub partition: i32,
    pub time: Micros,
    pub written_at: Micros,
    pub value: String,
}

#[derive(Debug)]
pub struct Workload {
    pub arrival: Arrival,
    pub keying: Keying,
    pub partitions: [(&'static str, u32); 2],
    /// The patterns are `p0`, `p1`..., and write `s0`, `s1`...
    pub yaml: String,
    /// In the order of writing.
    pub inputs: Vec<Input>,
}

pub fn guest(number: usize) -> (String, String) {
    let name = format!("guest{}", number % GUESTS.len());
    let text = format!("PATTERN {name} := {} INTO {name}", GUESTS[number % GUESTS.len()]);
    (name, text)
}

impl Workload {
    pub fn new(random: &mut Rng) -> Self {
        let arrival = [Arrival::Backfill, Arrival::Trickle, Arrival::Live][random.usize(..3)];
        let keyed = random.u8(..3) == 0;
        let count = random.u32(1..=4);
        let partitions = [("a", count), ("b", if keyed { count } else { random.u32(1..=4) })];
        let idle_after = if arrival == Arrival::Trickle { "never" } else { "150ms" };
        let key = if keyed { ", key: k" } else { "" };
        let stream = format!("{{time: ts, lateness: 100ms, idle_after: {idle_after}{key}}}");
        let mut yaml = format!("streams:\n  a: {stream}\n  b: {stream}\npatterns:\n");
        let patterns = random.usize(1..=3);
        for number in 0..patterns {
            let chained = number > 0 && random.bool();
            let input = if chained { format!("s{}", random.usize(..number)) } else { "a".into() };
            let body = PATTERNS[random.usize(..PATTERNS.len())].replace("{x}", &input);
            writeln!(yaml, "  - PATTERN p{number} := {body} INTO s{number}").unwrap();
        }
        let mut more = random.clone().fork();
        let partitioner = if more.bool() { Partitioner::Murmur2 } else { Partitioner::Crc32 };
        let keying = match keyed {
            true => Keying::Declared,
            false => Keying::Undeclared(partitioner, [0, 3, 4][more.usize(..3)]),
        };
        let mut workload = Self { arrival, keying, partitions, yaml, inputs: Vec::new() };
        workload.add_events(random);
        workload
    }

    fn epoch(&self) -> Micros {
        if self.arrival == Arrival::Live { START } else { START - DAY }
    }

    /// After it every window of every chain has closed.
    pub fn end(&self) -> Micros {
        self.epoch() + SPAN + 3 * WIDEST_WINDOW
    }

    fn add_events(&mut self, random: &mut Rng) {
        let mut times: Vec<_> =
            (0..random.usize(8..32)).map(|_| random.i64(0..SPAN / MILLISECOND)).collect();
        times.sort_unstable();
        times.dedup();
        for (n, since) in times.into_iter().map(|ms| ms * MILLISECOND).enumerate() {
            let (topic, count) = self.partitions[random.usize(..2)];
            let key = format!("k{}", random.u8(..3));
            let partition = self.keying.partition(&key, count, random);
            let (time, v, w) = (self.epoch() + since, random.u8(..3), random.u8(..2));
            let value =
                format!(r#"{{"ts":{},"n":{n},"k":"{key}","v":{v},"w":{w}}}"#, time / MILLISECOND);
            // Out of order by up to half the lateness. A tick may add the other half.
            let written_at = START + since + random.i64(0..LATENESS / 2);
            self.inputs.push(Input { topic, key: Some(key), partition, time, written_at, value });
        }
        self.inputs.sort_by_key(|input| input.written_at);
        self.add_last_events();
    }

    /// These have no key, and so only move the clock.
    fn add_last_events(&mut self) {
        if self.arrival == Arrival::Live {
            return;
        }
        for (topic, count) in self.partitions {
            let ended = if self.arrival == Arrival::Trickle { count } else { 1 };
            for partition in 0..ended as i32 {
                let (time, written_at) = (self.end(), START + SPAN + LATENESS);
                let value = format!(r#"{{"ts":{}}}"#, time / MILLISECOND + LATENESS / MILLISECOND);
                self.inputs.push(Input { topic, key: None, partition, time, written_at, value });
            }
        }
    }

    /// Gives the topics more partitions, and takes out the second half of the input, to be written
    /// to all of them.
    pub fn grow(&mut self, random: &mut Rng) -> Vec<Input> {
        self.partitions.iter_mut().for_each(|(_, count)| *count += random.u32(1..=3));
        self.inputs.retain(|input| input.key.is_some());
        let half = self.inputs.len() / 2;
        for input in &mut self.inputs[half..] {
            let (_, count) = self.partitions.iter().find(|it| it.0 == input.topic).unwrap();
            input.partition = self.keying.partition(input.key.as_ref().unwrap(), *count, random);
        }
        self.add_last_events();
        self.inputs.split_off(half)
    }

    /// By sink, the sorted records that one engine gives, with all the guests there from the start.
    pub fn expected(&self, with_guests: bool) -> Vec<(String, Vec<String>)> {
        let mut yaml = self.yaml.clone();
        // Which matches these clauses pick depends on where a history begins, so a guest that warms
        // up on them has no single right answer.
        let first = self.yaml.lines().find(|line| line.ends_with("INTO s0")).unwrap();
        let is_picked = ["CONSUMING", "SUPPRESS"].iter().any(|clause| first.contains(clause));
        let is_certain = |number: &usize| !(is_picked && GUESTS[*number].contains("s0"));
        for number in (0..GUESTS.len()).filter(|_| with_guests).filter(is_certain) {
            writeln!(yaml, "  - {}", guest(number).1).unwrap();
        }
        let plan = Arc::new(Plan::new(&Catalog::from_yaml(&yaml).unwrap(), Rules::default()));
        let mut pipeline = Pipeline::new(plan.clone(), Tables::default(), Limits::default());
        let mut inputs: Vec<_> =
            self.inputs.iter().filter(|input| input.time < self.end()).collect();
        inputs.sort_by_key(|input| input.time);
        for (name, _) in self.partitions {
            let Some(id) = plan.stream_id(name).filter(|id| plan.streams[id.index()].read) else {
                continue;
            };
            let (stream, mut events) = (&plan.streams[id.index()], Vec::new());
            let mut decoder = Decoder::for_json(&stream.definition, id, &stream.projection);
            for (offset, input) in (0..).zip(inputs.iter().filter(|input| input.topic == name)) {
                decoder
                    .decode(&Record::bare(input.value.as_bytes(), offset), &|_| true, &mut events)
                    .unwrap();
            }
            events.into_iter().for_each(|event| assert!(!pipeline.push(event)));
        }
        pipeline.finish();
        let mut records = vec![Vec::new(); plan.patterns.len()];
        for found in &pipeline.output.matches {
            let mut record = Vec::new();
            write_json(&found.record, &mut record);
            records[found.pattern].push(String::from_utf8(record).unwrap());
        }
        let sinks = plan.patterns.iter().map(|it| it.definition.pattern.name.replacen('p', "s", 1));
        records.iter_mut().for_each(|records| records.sort());
        sinks.zip(records).collect()
    }
}
