//! Runs a case through the real engine, interrupted in random ways.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use fastrand::Rng;

use super::case::{Arrival, Input, Outcome};
use super::datum::Datum;
use super::exact::Exact;

use super::random_conditions::{chance, pick};
use crate::catalog::{Catalog, Definition, TableSource};
use crate::engine::{Budget, Engine, Limits, MemoryDisk, Pipeline, Tables};
use crate::event::{Column, Event, Origin, Value};
use crate::plan::{Plan, Rules};

/// All that may differ between two runs without changing a match.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Schedule {
    /// One bit for each rewrite rule.
    pub rules: u32,
    /// The chance, in percent, that the engine advances after an event.
    pub advance: u32,
    /// The steps in one slice of work, if it is sliced.
    pub budget: Option<u64>,
    /// The chance of a checkpoint at each pause; every other one is restored.
    pub checkpoint: u32,
    /// The chance, at each pause, that one pattern is stopped or started again. The others must not notice.
    pub replan: u32,
    /// Whether nearly all state is spilled at each pause.
    pub spills: bool,
    pub seed: u64,
}

impl Schedule {
    pub const ALL_RULES: u32 = (1 << Rules::COUNT) - 1;

    fn stops_within_time(self) -> bool {
        !self.seed.is_multiple_of(4)
    }

    fn configure(self, engine: &mut Engine) {
        if self.stops_within_time() {
            engine.allow_stops_within_time();
        }
        if self.spills {
            let memory = self.seed / 4 % 3 * 400;
            engine.set_budget(Budget::new(memory, Some(MemoryDisk::default().space(u64::MAX))));
        }
    }

    pub fn random(rng: &mut Rng) -> Self {
        let some = rng.u32(..=Self::ALL_RULES);
        Self {
            rules: pick(rng, &[Self::ALL_RULES, Self::ALL_RULES, some, some, 0]),
            advance: pick(rng, &[0, 30, 100, 100]),
            budget: pick(rng, &[None, None, Some(1), Some(7)]),
            checkpoint: pick(rng, &[0, 0, 10, 40]),
            replan: pick(rng, &[0, 0, 15]),
            seed: rng.u64(..),
            spills: chance(rng, 35),
        }
    }
}

/// The pattern that comes and goes under `schedule`, and whose own matches therefore mean nothing.
pub fn bystander(catalog: &Catalog, schedule: Schedule) -> Option<&str> {
    let mut unread = catalog.patterns.iter().filter(|it| it.text.contains("INTO z"));
    let chosen = unread.next().filter(|_| schedule.replan > 0 && catalog.patterns.len() > 1)?;
    Some(&chosen.pattern.name)
}

struct Run<'a> {
    catalog: &'a Catalog,
    version: u64,
    outcomes: Vec<Outcome>,
    ids: HashSet<u128>,
    plan: Arc<Plan>,
    tables: Tables,
    pipeline: Pipeline,
    schedule: Schedule,
    rng: Rng,
    changelog: BTreeMap<Vec<u8>, Vec<u8>>,
}

/// The engine's sorted records.
pub fn run(catalog: &Catalog, input: &Input, schedule: Schedule) -> Result<Vec<Outcome>, String> {
    let plan = Arc::new(Plan::new(catalog, Rules::from_bits(schedule.rules)));
    let tables = Tables::default();
    for table in catalog.tables.values() {
        let TableSource::Rows(rows) = &table.source else { continue };
        tables.replace(
            table,
            rows.iter().filter_map(|row| Some((row.field("k")?.clone(), row.clone()))),
        );
    }
    let mut pipeline = Pipeline::new(plan.clone(), tables.clone(), Limits::default());
    if let Some(until) = input.until {
        pipeline.stop_at(until);
    }
    schedule.configure(pipeline.engine_mut());
    let rng = Rng::with_seed(schedule.seed);
    let mut run = Run {
        catalog,
        version: 0,
        outcomes: Vec::new(),
        ids: HashSet::new(),
        plan,
        tables,
        pipeline,
        schedule,
        rng,
        changelog: BTreeMap::new(),
    };
    for (offset, arrival) in input.arrivals.iter().enumerate() {
        run.push(offset, arrival);
        run.pause()?;
        if chance(&mut run.rng, schedule.advance) {
            run.advance()?;
        }
    }
    run.pipeline.finish();
    run.take_matches()?;
    Ok(Outcome::sorted(run.outcomes))
}

impl Run<'_> {
    fn push(&mut self, offset: usize, arrival: &Arrival) {
        let Some(stream) = self.plan.stream_id(&arrival.stream.to_string()) else { return };
        let value = |column: &Column| match column {
            Column::Field(path) => to_value(&arrival.record.field(&path[0])),
            Column::Whole => to_value(&arrival.record),
            _ => Value::Null,
        };
        let values =
            self.plan.streams[stream.index()].projection.columns.iter().map(value).collect();
        let origin = Origin::at(0, offset as i64);
        self.pipeline.push(Event { time: arrival.time, stream, origin, values });
    }

    fn advance(&mut self) -> Result<(), String> {
        match self.schedule.budget {
            None => self.pipeline.advance(),
            Some(budget) => {
                while !self.pipeline.advance_by(budget) {
                    self.pause()?;
                    if chance(&mut self.rng, 5) {
                        break;
                    }
                }
            }
        }
        self.pause()
    }

    fn pause(&mut self) -> Result<(), String> {
        // Each round spills only a part.
        (0..3).for_each(|_| self.pipeline.engine_mut().fit());
        let replans = chance(&mut self.rng, self.schedule.replan) && self.change_plan()?;
        let checkpoints = chance(&mut self.rng, self.schedule.checkpoint);
        let restores = checkpoints && self.rng.bool();
        // A new plan reaches the engine in place, or by a restore of what the old plan stored.
        if replans && (!restores || self.rng.bool()) {
            self.pipeline.engine_mut().replan(self.plan.clone());
        }
        if checkpoints {
            self.checkpoint();
        }
        if restores { self.restore() } else { Ok(()) }
    }

    fn change_plan(&mut self) -> Result<bool, String> {
        let Some(name) = bystander(self.catalog, self.schedule) else { return Ok(false) };
        self.take_matches()?;
        self.version += 1;
        let own = self.version.is_multiple_of(2).then_some(self.version);
        let incarnation = |it: &Definition| if it.pattern.name == name { own } else { Some(0) };
        self.plan = Arc::new(self.plan.update(self.catalog, &incarnation));
        Ok(true)
    }

    fn checkpoint(&mut self) {
        let mut changes = Vec::new();
        self.pipeline.engine_mut().checkpoint(&mut changes);
        for (key, value) in changes {
            match value {
                Some(value) => self.changelog.insert(key, value),
                None => self.changelog.remove(&key),
            };
        }
    }

    fn restore(&mut self) -> Result<(), String> {
        let mut engine =
            Engine::new(self.plan.clone(), self.tables.clone(), Limits::default(), 0, 1);
        for group in 0..self.plan.groups.len() {
            engine.set_in_place(group, self.rng.bool());
        }
        self.schedule.configure(&mut engine);
        let restored = engine.restore(self.changelog.clone());
        *self.pipeline.engine_mut() = engine;
        restored.map_err(|error| format!("the state can't be restored: {error:?}"))
    }

    fn take_matches(&mut self) -> Result<(), String> {
        if let Some(failure) = self.pipeline.engine().failure() {
            return Err(failure.to_string());
        }
        if !self.pipeline.output.resets.is_empty() {
            return Err("a key passed a limit".to_owned());
        }
        for found in self.pipeline.output.matches.drain(..) {
            let name = self.plan.patterns[found.pattern].definition.pattern.name.as_str();
            if Some(name) == bystander(self.catalog, self.schedule) {
                continue;
            }
            let (key, record) = (to_datum(&found.key), to_datum(&found.record));
            let outcome =
                Outcome::new(name, found.time, key, record, to_datum(&found.header_object()));
            if !self.ids.insert(found.id) {
                return Err(format!("this match has the id of an earlier one: {outcome}"));
            }
            self.outcomes.push(outcome);
        }
        Ok(())
    }
}

fn to_value(datum: &Datum) -> Value {
    match datum {
        Datum::Null => Value::Null,
        Datum::Bool(flag) => Value::Bool(*flag),
        Datum::Int(number) => Value::Int(*number),
        Datum::Float(number) => Value::Float(*number),
        Datum::Decimal(number) => Value::decimal(&number.to_string()).expect("a number"),
        Datum::Text(text) => Value::text(text.as_str()),
        Datum::Time(time) => Value::Timestamp(*time),
        Datum::Span(length) => Value::Duration(*length),
        Datum::List(items) => Value::List(items.iter().map(to_value).collect()),
        Datum::Object(fields) => {
            Value::Object(fields.iter().map(|(name, it)| (name.into(), to_value(it))).collect())
        }
    }
}

fn to_datum(value: &Value) -> Datum {
    match value {
        Value::Null => Datum::Null,
        Value::Bool(flag) => Datum::Bool(*flag),
        Value::Int(number) => Datum::Int(*number),
        Value::Float(number) => Datum::Float(*number),
        Value::Decimal(number) => Datum::Decimal(Exact::parse(&number.to_string())),
        Value::Str(text) => Datum::text(text),
        Value::Timestamp(time) => Datum::Time(*time),
        Value::Duration(length) => Datum::Span(*length),
        Value::List(items) => Datum::List(items.iter().map(to_datum).collect()),
        Value::Object(fields) => {
            Datum::object(fields.iter().map(|(name, it)| (name.as_str(), to_datum(it))))
        }
    }
}
