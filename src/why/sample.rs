//! The events that probes run on, and the running of one, within bounds.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::sync::Arc;

use super::probe::{
    NUMBER, Probe, expr, is_negated, list_of, literal, number_of, selected, set_of,
};
use crate::catalog::{Catalog, Definition, Stream};
use crate::engine::{Limits, Match, Pipeline, Tables};
use crate::event::{Column, Event, Micros, Origin, Text, Value};
use crate::language::{Expr, ExprKind, Pattern, Repeat};
use crate::plan::{Plan, Rules};

/// Shared equally by the pattern's streams.
const EVENTS: usize = 100_000;
const EVENT_BYTES: usize = 128 << 20;

/// Of one probe.
const MATCHES: usize = 50_000;
const MATCH_BYTES: usize = 32 << 20;
const STEPS: u64 = 10_000_000;

/// Of all probes together. Giving the engine an event counts as [`STEPS_PER_EVENT`].
const ALL_STEPS: u64 = 300_000_000;
const STEPS_PER_EVENT: u64 = 30;

/// An event's place in the sample, which is in processing order.
pub type Number = usize;

pub struct Seen {
    pub stream: Text,
    pub time: Micros,
    pub partition: i32,
    pub offset: i64,
    pub whole: Value,
    pub record_key: Value,
    /// An object of those that the pattern reads.
    pub headers: Value,
}

pub struct Sample {
    pub definition: Arc<Definition>,
    pub events: Vec<Seen>,
    /// Every event before this time is in the sample.
    pub complete_before: Micros,
    /// The pattern's streams, none of them fed by patterns: the sample feeds them.
    catalog: Catalog,
    derived: BTreeSet<Text>,
    tables: Tables,
    start: Option<Micros>,
    /// The events and bytes that each stream may still add.
    room: Vec<(usize, usize)>,
    steps_left: Cell<u64>,
}

/// A match of a probe.
#[derive(Clone)]
pub struct Found {
    pub key: Value,
    pub time: Micros,
    pub window: Option<Micros>,
    /// The events of each variable of the pattern.
    pub events: Vec<Vec<Number>>,
    /// The values of the expressions that were asked for.
    pub shown: Vec<Value>,
}

impl Found {
    pub fn numbers(&self) -> impl Iterator<Item = Number> {
        self.events.iter().flatten().copied()
    }

    pub fn first(&self) -> Number {
        self.numbers().min().unwrap_or(0)
    }

    pub fn last(&self) -> Number {
        self.numbers().max().unwrap_or(0)
    }
}

pub struct Run {
    pub found: Vec<Found>,
    /// Every match before this time was found.
    pub complete_before: Micros,
}

impl Sample {
    pub fn new(
        catalog: &Catalog,
        definition: Arc<Definition>,
        streams: usize,
        start: Option<Micros>,
    ) -> Self {
        let names = definition.pattern.variables.iter().map(|variable| &variable.stream);
        let read: Vec<_> = names.filter_map(|name| catalog.streams.get(name)).collect();
        let direct =
            |stream: &Stream| Arc::new(Stream { fed_by_patterns: false, ..stream.clone() });
        Self {
            events: Vec::new(),
            complete_before: Micros::MAX,
            catalog: Catalog {
                streams: read.iter().map(|stream| (stream.name.clone(), direct(stream))).collect(),
                tables: catalog.tables.clone(),
                ..Catalog::default()
            },
            derived: read
                .iter()
                .filter(|it| it.fed_by_patterns)
                .map(|it| it.name.clone())
                .collect(),
            tables: Tables::default(),
            start,
            room: vec![(EVENTS / streams, EVENT_BYTES / streams); streams],
            steps_left: Cell::new(ALL_STEPS),
            definition,
        }
    }

    pub fn keep(&mut self, stream: usize, seen: Seen) {
        let (events, bytes) = self.room[stream];
        match events.checked_sub(1).zip(bytes.checked_sub(seen.whole.bytes())) {
            Some(room) if seen.time < self.complete_before => {
                self.room[stream] = room;
                self.events.push(seen);
            }
            _ => self.complete_before = self.complete_before.min(seen.time),
        }
    }

    /// Makes it ready for probes.
    pub fn sorted(mut self, tables: Tables) -> Self {
        self.events.sort_by(|a, b| (a.time, &a.stream).cmp(&(b.time, &b.stream)));
        Self { tables, ..self }
    }

    /// None for a match of another pattern.
    pub fn offset(&self, number: Number) -> Option<i64> {
        let seen = &self.events[number];
        (!self.derived.contains(&seen.stream)).then_some(seen.offset)
    }

    pub fn is_exhausted(&self) -> bool {
        self.steps_left.get() == 0
    }

    /// Runs `pattern` on the events in `range`. Each match also gives the values of `shown`.
    pub fn run(&self, pattern: &Pattern, shown: &[Expr], range: std::ops::Range<Number>) -> Run {
        const BATCH: usize = 64;
        const SLICE: u64 = 20_000;
        if self.is_exhausted() {
            return Run { found: Vec::new(), complete_before: Micros::MIN };
        }
        let (plan, mut pipeline) = self.pipeline(pattern, shown);
        let mut run = Run { found: Vec::new(), complete_before: Micros::MAX };
        let (mut steps, mut bytes) = (0, 0);
        let allowed = (STEPS + range.len() as u64 * STEPS_PER_EVENT).min(self.steps_left.get());
        'events: for start in range.clone().step_by(BATCH) {
            let end = range.end.min(start + BATCH);
            (start..end)
                .filter_map(|it| self.event(it, &plan))
                .for_each(|mut it| pipeline.push_judged(&mut it, false));
            steps += (end - start) as u64 * STEPS_PER_EVENT;
            for stream in self.catalog.streams.keys().filter_map(|name| plan.stream_id(name)) {
                match self.events[..range.end].get(end) {
                    Some(next) => pipeline.raise_watermark(stream, next.time),
                    None => pipeline.close(stream),
                }
            }
            loop {
                let is_done = pipeline.advance_by(SLICE);
                steps += if is_done { 0 } else { SLICE };
                let output = &mut pipeline.output;
                bytes += output.matches.iter().map(|it| it.record.bytes()).sum::<usize>();
                run.found.extend(output.matches.drain(..).map(|it| found(it, pattern)));
                let resets = output.resets.drain(..).map(|reset| reset.time);
                run.complete_before = resets.fold(run.complete_before, Micros::min);
                if steps >= allowed || bytes > MATCH_BYTES || run.found.len() > MATCHES {
                    let reached = run.found.last().map_or(self.events[start].time, |it| it.time);
                    run.complete_before = run.complete_before.min(reached);
                    break 'events;
                }
                if is_done {
                    break;
                }
            }
        }
        self.steps_left.set(self.steps_left.get().saturating_sub(steps));
        run
    }

    fn pipeline(&self, pattern: &Pattern, shown: &[Expr]) -> (Arc<Plan>, Pipeline) {
        let members = pattern.branches.iter().flat_map(|branch| &branch.members);
        let positives = set_of(members.filter(|member| !is_negated(member)));
        let nothing = || literal(Value::Null);
        let numbers =
            pattern.variables.iter().enumerate().map(|(id, variable)| match variable.repeat {
                _ if positives >> id & 1 == 0 => nothing(),
                Repeat::Once => number_of(id),
                _ => list_of(id, number_of(id)),
            });
        let window = match pattern.window {
            Some(window) if window.has_edges() => expr(ExprKind::WindowStart),
            _ => nothing(),
        };
        let values = [window].into_iter().chain(numbers).chain(shown.iter().cloned());
        let pattern = Pattern { sinks: Vec::new(), ..Probe::selecting(pattern.clone(), values) };
        let patterns = vec![Arc::new(self.definition.with_pattern(pattern))];
        let plan =
            Arc::new(Plan::new(&Catalog { patterns, ..self.catalog.clone() }, Rules::default()));
        let limits =
            Limits { matches_per_event: MATCHES, steps_per_event: STEPS, ..Limits::default() };
        let mut pipeline = Pipeline::new(plan.clone(), self.tables.clone(), limits);
        self.start.into_iter().for_each(|start| pipeline.engine_mut().set_starts(&|_| start));
        (plan, pipeline)
    }

    fn event(&self, number: Number, plan: &Plan) -> Option<Event> {
        let seen = &self.events[number];
        let stream = plan.stream_id(&seen.stream)?;
        let value = |column: &Column| match column {
            Column::Field(path) => seen.whole.at(path).cloned(),
            Column::Whole => Some(seen.whole.clone()),
            Column::RecordKey => Some(seen.record_key.clone()),
            Column::Header(name) if name == NUMBER => Some(Value::Int(number as i64)),
            Column::Header(name) => seen.headers.field(name).cloned(),
            Column::Derived(_) | Column::Unused => None,
        };
        let columns = plan.streams[stream.index()].projection.columns.iter();
        let values = columns.map(|column| value(column).unwrap_or_default()).collect();
        // The lineage sorts first, and so keeps the sample's order among equal times.
        let lineage = Some((number as u64).to_be_bytes().into());
        let origin = Origin { lineage, ..Origin::at(seen.partition, seen.offset) };
        Some(Event { time: seen.time, stream, origin, values })
    }
}

fn found(Match { key, time, record, .. }: Match, pattern: &Pattern) -> Found {
    let mut values = selected(&record).into_iter();
    let window = match values.next() {
        Some(Value::Timestamp(start)) => Some(start),
        _ => None,
    };
    let number = |value: &Value| value.as_i64().map(|number| number as Number);
    let numbers = |value: Value| match &value {
        Value::List(items) => items.iter().filter_map(number).collect(),
        one => Vec::from_iter(number(one)),
    };
    let events = values.by_ref().take(pattern.variables.len()).map(numbers).collect();
    Found { key, time, window, events, shown: values.collect() }
}
