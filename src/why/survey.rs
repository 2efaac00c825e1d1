//! The pass over the whole input. Beside the pattern run *taps*: patterns of one variable that
//! report every event, so that the engine itself works out keys and conditions.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::fields::Fields;
use super::probe::{Probe, holds, is_negated, of, selected};
use super::question::Question;
use super::report::*;
use super::sample::{Sample, Seen};
use crate::catalog::{Catalog, Definition};
use crate::engine::{self, ABSURD_LATENESS, Engine, Mismatch, Output, Tables};
use crate::event::{Micros, Rfc3339, Spelled, Text, Value};
use crate::language::*;
use crate::plan::{Plan, Rules};

/// How many keys are named when the one asked for isn't found.
const EXAMPLE_KEYS: usize = 3;

pub struct Survey {
    definition: Arc<Definition>,
    /// Whether late events are lost to the pattern.
    ordered: bool,
    /// The plan's number for the pattern. Each variable's tap follows it, then each stream's.
    number: usize,
    /// For each stream tap, the variables on that stream.
    taps: Vec<Vec<VariableId>>,
    headers: Vec<Text>,
    streams: BTreeMap<Text, Input>,
    variables: Vec<VariableCounts>,
    matches: u64,
    other_keys: BTreeSet<String>,
    limit: Option<String>,
    fields: Fields,
    sample: Sample,
    pub notes: Vec<String>,
}

#[derive(Default)]
struct Input {
    counts: StreamCounts,
    writers: Vec<Text>,
    first_unreadable: Option<String>,
    furthest_behind: Micros,
}

impl Survey {
    /// Adds the taps to `catalog`, whose last pattern is the one in question.
    pub fn new(catalog: &mut Catalog, question: &Question) -> Result<Self, String> {
        let number = catalog.patterns.len().saturating_sub(1);
        let definition = catalog.patterns.last().cloned().ok_or("there is no pattern")?;
        let pattern = &definition.pattern;
        if pattern.keys.is_empty() && question.key.is_some() {
            return Err(format!(
                "`{}` has no PARTITION BY, so it has no keys to ask about",
                pattern.name
            ));
        }
        let mut taps: BTreeMap<&Text, Vec<VariableId>> = BTreeMap::new();
        for (id, variable) in pattern.variables.iter().enumerate() {
            taps.entry(&variable.stream).or_default().push(id);
        }
        let mut survey = Self {
            ordered: Plan::new(catalog, Rules::default())
                .patterns
                .last()
                .is_some_and(|it| it.ordered),
            number,
            headers: headers_of(pattern),
            streams: inputs_of(catalog),
            variables: Vec::new(),
            matches: 0,
            other_keys: BTreeSet::new(),
            limit: None,
            fields: Fields::of(pattern),
            sample: Sample::new(catalog, definition.clone(), taps.len(), question.start),
            taps: taps.into_values().collect(),
            notes: Vec::new(),
            definition: definition.clone(),
        };
        // Matches are only counted, so their records need not be built.
        let counting = Probe::selecting(pattern.clone(), []);
        catalog.patterns[number] = Arc::new(definition.with_pattern(counting));
        let mut taps: Vec<_> =
            (0..pattern.variables.len()).map(|id| survey.variable_tap(id)).collect();
        taps.extend(survey.taps.iter().map(|variables| survey.stream_tap(variables)));
        for (index, mut tap) in taps.into_iter().enumerate() {
            tap.name = format!("\0tap {index}").into();
            // This drops nothing, and makes the tap see just what a pattern that needs order sees.
            tap.suppress = survey.ordered.then_some(0);
            catalog.patterns.push(Arc::new(definition.with_pattern(tap)));
        }
        Ok(survey)
    }

    /// Selects whether each condition on the variable alone holds.
    fn variable_tap(&mut self, variable: VariableId) -> Pattern {
        let pattern = &self.definition.pattern;
        let has_it = |branch: &&Branch| {
            !branch.members.iter().any(|it| it.skipped && it.variable == variable)
        };
        let owned = pattern.branches.iter().filter(has_it).flat_map(|branch| &branch.parts);
        let owned = owned.filter(|(_, owner)| *owner == Owner::Variable(variable)).map(|it| it.0);
        let resets = pattern.reset.iter().filter(|reset| reset.variable == variable);
        let parts: BTreeSet<_> = owned.chain(resets.flat_map(|it| it.parts.clone())).collect();
        let parts = parts.iter().map(|part| &pattern.parts[*part]);
        let parts: Vec<_> = parts.filter(|part| is_about_one_event(part)).collect();
        let unfailed = |part: &&Expr| ConditionCounts { condition: part.show(pattern), failed: 0 };
        self.variables.push(VariableCounts {
            variable: pattern.variables[variable].name.clone(),
            stream: pattern.variables[variable].stream.clone(),
            conditions: parts.iter().map(unfailed).collect(),
            ..VariableCounts::default()
        });
        Probe::selecting(Probe::of_variable(pattern, variable).0, parts.into_iter().map(holds))
    }

    /// Selects all of each event, with or without a key, and then its key for each variable.
    fn stream_tap(&self, variables: &[VariableId]) -> Pattern {
        let (pattern, own) = (&self.definition.pattern, variables[0]);
        let mut tap = Probe::of_variable(pattern, own).0;
        tap.keys.clear();
        tap.variables.iter_mut().for_each(|variable| variable.key.clear());
        let whole = Attribute::Field(Vec::new());
        let attributes = [whole, Attribute::Partition, Attribute::Offset, Attribute::RecordKey];
        let headers = self.headers.iter().cloned().map(Attribute::Header);
        let keys = variables.iter().flat_map(|id| pattern.variables[*id].key.clone());
        let keys = keys.map(|mut key| {
            move_to(own, &mut key);
            key
        });
        Probe::selecting(
            tap,
            attributes.into_iter().chain(headers).map(|it| of(own, it)).chain(keys),
        )
    }

    /// `late_by` is how far a late event is behind the newest of its partition.
    pub fn arrived(&mut self, stream: &str, late_by: Option<Micros>) {
        let Some(input) = self.streams.get_mut(stream) else { return };
        input.counts.read += 1;
        input.counts.late += u64::from(late_by.is_some());
        input.furthest_behind = input.furthest_behind.max(late_by.unwrap_or(0));
    }

    pub fn unreadable(&mut self, stream: &str, count: u64, first: &str) {
        let Some(input) = self.streams.get_mut(stream) else { return };
        input.counts.unreadable += count;
        input.first_unreadable.get_or_insert_with(|| first.into());
    }

    pub fn take(&mut self, output: &mut Output, plan: &Plan, question: &Question) {
        for found in output.matches.drain(..) {
            let Some(place) = found.pattern.checked_sub(self.number) else {
                let writer = &plan.patterns[found.pattern].definition;
                writer.written_streams().for_each(|stream| self.arrived(stream, None));
                continue;
            };
            match place.checked_sub(1) {
                None => self.matches += u64::from(question.covers(&found.key)),
                Some(variable) if variable < self.variables.len() => {
                    self.count(variable, &found.key, &selected(&found.record), question);
                }
                Some(tap) => {
                    self.see(
                        tap - self.variables.len(),
                        found.time,
                        &selected(&found.record),
                        question,
                    );
                }
            }
        }
        for reset in output.resets.drain(..).filter(|reset| reset.pattern <= self.number) {
            let name = &plan.patterns[reset.pattern].definition.pattern.name;
            let (key, time) = (excerpt(&reset.key), Rfc3339(reset.time));
            self.limit.get_or_insert(format!(
                "`{name}` passed the limit {} for key {key} at {time}, and forgot that key's events",
                reset.limit
            ));
        }
        output.mismatches.clear();
    }

    fn count(&mut self, variable: VariableId, key: &Value, held: &[Value], question: &Question) {
        if !question.covers(key) {
            if self.other_keys.len() < EXAMPLE_KEYS {
                self.other_keys.insert(excerpt(key));
            }
            return;
        }
        let counts = &mut self.variables[variable];
        let fails = |held: &Value| *held != Value::Bool(true);
        counts.events += 1;
        counts.qualified += u64::from(!held.iter().any(fails));
        for (condition, held) in counts.conditions.iter_mut().zip(held) {
            condition.failed += u64::from(fails(held));
        }
    }

    fn see(&mut self, tap: usize, time: Micros, values: &[Value], question: &Question) {
        let [whole, partition, offset, record_key, rest @ ..] = values else { return };
        let Some((headers, keys)) = rest.split_at_checked(self.headers.len()) else { return };
        let pattern = &self.definition.pattern;
        let stream = &pattern.variables[self.taps[tap][0]].stream;
        self.fields.see(stream, whole);
        let mut is_wanted = keys.is_empty();
        for (variable, parts) in self.taps[tap].iter().zip(keys.chunks(pattern.keys.len().max(1))) {
            let key = match parts {
                [lone] => lone.clone(),
                _ => Value::Object(pattern.keys.iter().cloned().zip(parts.to_vec()).collect()),
            };
            let is_keyless = parts.iter().any(Value::is_null);
            self.variables[*variable].keyless += u64::from(is_keyless);
            is_wanted |= !is_keyless && question.covers(&key);
        }
        if is_wanted {
            let seen = Seen {
                stream: stream.clone(),
                time,
                partition: partition.as_i64().unwrap_or(0) as i32,
                offset: offset.as_i64().unwrap_or(0),
                whole: whole.clone(),
                record_key: record_key.clone(),
                headers: Value::Object(
                    self.headers.iter().cloned().zip(headers.to_vec()).collect(),
                ),
            };
            self.sample.keep(tap, seen);
        }
    }

    pub fn finish(self, question: &Question, engine: &Engine, tables: Tables) -> (Report, Sample) {
        let mut mismatches = engine.take_mismatches();
        mismatches.extend(engine.audit(engine::Input::Ended));
        mismatches.retain(|mismatch| mismatch.pattern == self.number);
        Mismatch::merge(&mut mismatches);
        let mut findings: Vec<_> = self.streams.values().flat_map(|it| self.of_input(it)).collect();
        findings.extend(self.fields.findings(mismatches));
        findings.extend(self.of_variables(question));
        findings.extend(self.limit.map(|message| Cause::LimitReached.because(message)));
        let report = Report {
            pattern: self.definition.pattern.name.clone(),
            key: question.key.clone(),
            matches: self.matches,
            streams: self.streams.into_values().map(|input| input.counts).collect(),
            variables: self.variables,
            findings,
            attempts: Vec::new(),
            notes: self.notes,
        };
        (report, self.sample.sorted(tables))
    }

    fn of_input(&self, input: &Input) -> Vec<Reason> {
        let StreamCounts { stream, read, late, unreadable } = &input.counts;
        let mut findings = Vec::new();
        if let Some(first) = &input.first_unreadable {
            let records = counted(*unreadable, "record");
            let message =
                format!("{records} of `{stream}` could not be read; the first is at {first}");
            findings.push(Cause::Unreadable.because(message));
        } else if *read == 0 {
            let ask = input.writers.iter().map(|name| format!("; ask why `{name}` wrote none"));
            let ask: String = ask.collect();
            findings.push(Cause::NoEvent.because(format!("`{stream}` had no events{ask}")));
        }
        if *late > 0 && (self.ordered || self.number > 0) {
            let (events, lateness) = (counted(*late, "event"), Spelled(input.furthest_behind));
            let message = match input.furthest_behind {
                ..ABSURD_LATENESS => format!(
                    "{events} of `{stream}` came late; `lateness: {lateness}` would admit all"
                ),
                _ => format!(
                    "{events} of `{stream}` came late, so far behind that a date must be wrong"
                ),
            };
            findings.push(Cause::Late.because(message));
        }
        findings
    }

    fn of_variables(&self, question: &Question) -> Vec<Reason> {
        let pattern = &self.definition.pattern;
        let mut findings = Vec::new();
        for (id, counts) in self.variables.iter().enumerate() {
            let VariableCounts { variable, stream, .. } = counts;
            let is_alike =
                |it: &VariableCounts| it.stream == stream && it.keyless == counts.keyless;
            if counts.keyless > 0 && !self.variables[..id].iter().any(is_alike) {
                let key: Vec<_> =
                    pattern.variables[id].key.iter().map(|it| it.show(pattern)).collect();
                let (events, key) = (counted(counts.keyless, "event"), key.join(" or "));
                let message =
                    format!("{events} of `{stream}` had no key: {key} is null or missing");
                findings.push(Cause::Keyless.because(message));
            }
            let mut members = pattern.branches.iter().flat_map(|branch| &branch.members);
            let is_positive = members.any(|it| it.variable == id && !is_negated(it));
            if is_positive && counts.events > 0 && counts.qualified == 0 {
                findings.push(Cause::NoEvent.because(format!("no event qualified as {variable}")));
            }
        }
        if let Some(key) = &question.key
            && !self.other_keys.is_empty()
            && self.variables.iter().all(|counts| counts.events == 0)
        {
            let others = Vec::from_iter(self.other_keys.iter().cloned()).join(", ");
            let message = format!("no event has the key {key}; keys look like {others}");
            findings.push(Cause::UnknownKey.because(message));
        }
        findings
    }
}

fn inputs_of(catalog: &Catalog) -> BTreeMap<Text, Input> {
    let read = catalog.patterns.iter().flat_map(|it| &it.pattern.variables);
    let input = |stream: &Text| {
        let writers =
            catalog.patterns.iter().filter(|it| it.written_streams().any(|to| to == stream));
        let writers = writers.map(|writer| writer.pattern.name.clone()).collect();
        let counts = StreamCounts { stream: stream.clone(), ..StreamCounts::default() };
        Input { counts, writers, ..Input::default() }
    };
    read.map(|variable| (variable.stream.clone(), input(&variable.stream))).collect()
}

fn headers_of(pattern: &Pattern) -> Vec<Text> {
    let mut headers = BTreeSet::new();
    for expr in pattern.expressions() {
        expr.walk(&mut |inner| {
            if let ExprKind::Of { attribute: Attribute::Header(name), .. } = &inner.kind {
                headers.insert(name.clone());
            }
        });
    }
    headers.into_iter().collect()
}

fn is_about_one_event(part: &Expr) -> bool {
    let mut is_plain = part.variables().is_power_of_two();
    part.walk(&mut |inner| match &inner.kind {
        ExprKind::Of { element, .. } => is_plain &= *element == Element::Each,
        ExprKind::Rolling(rolling) => is_plain &= rolling.element == Element::Each,
        _ => {}
    });
    is_plain
}

/// Makes an expression of one variable speak of another.
fn move_to(other: VariableId, expr: &mut Expr) {
    if let ExprKind::Of { variable, .. } = &mut expr.kind {
        *variable = other;
    }
    expr.for_each_child_mut(&mut |child| move_to(other, child));
}
