//! Gives a test's records to a fresh engine, and collects what reaches its sinks.

use std::collections::HashMap;
use std::sync::Arc;

use crate::catalog::{Catalog, Format, KeyFormat, Stream, Table, TableSource, Test, TestRows};
use crate::cli::failure::Failure;
use crate::cli::tables;
use crate::engine::{Input, Limits, Match, Mismatch, Pipeline, Tables};
use crate::event::{Rfc3339, Sightings, Spelled, Value};
use crate::format::{Decoder, Record, parse_json, write_key};
use crate::plan::Plan;

#[derive(Default)]
pub struct Played {
    /// For each sink of the test's `expect`.
    pub records: Vec<Vec<Value>>,
    /// Worth saying even if the test passes.
    pub warnings: Vec<String>,
    /// Likely reasons if it fails.
    pub hints: Vec<String>,
}

pub fn play(test: &Test, catalog: &Catalog, plan: &Arc<Plan>) -> Result<Played, Failure> {
    // The tests of a set share its plan, and each is judged by its own records.
    plan.streams.iter().for_each(|stream| *stream.census.lock() = Sightings::default());
    let mut pipeline = Pipeline::new(plan.clone(), tables_of(test, catalog)?, Limits::default());
    if let Some(until) = test.until {
        pipeline.stop_at(until);
    }
    let mut played = Played::default();
    give(test, plan, &mut pipeline, &mut played)?;
    pipeline.finish();

    let output = &pipeline.output;
    let definition = |pattern: usize| &plan.patterns[pattern].definition.pattern;
    for (name, expected) in &test.expect {
        let reaches = |pattern| {
            let sinks = definition(pattern).sinks.iter();
            sinks.flat_map(|(sink, _)| catalog.sink_names(sink)).any(|sink| sink == name)
        };
        let matches = output.matches.iter().filter(|found| reaches(found.pattern));
        played.records.push(as_expected(&matches.collect::<Vec<_>>(), expected));
    }
    for reset in &output.resets {
        let name = &definition(reset.pattern).name;
        played
            .warnings
            .push(format!("`{name}` reset the key {} at the limit `{}`", reset.key, reset.limit));
    }
    let mut mismatches = pipeline.engine().take_mismatches();
    mismatches.extend(pipeline.engine().audit(Input::Ended));
    Mismatch::merge(&mut mismatches);
    for mismatch in mismatches {
        // A test gives few events, and often leaves out the fields that it has no use for.
        let notes = if mismatch.is_tentative { &mut played.hints } else { &mut played.warnings };
        notes.push(format!("in `{}`, {}", definition(mismatch.pattern).name, mismatch.message));
    }
    for (id, stream) in plan.streams.iter().enumerate() {
        let keyless = pipeline.engine().keyless(crate::event::StreamId(id as u32));
        if keyless > 0 {
            let name = &stream.definition.name;
            played.hints.push(format!("events of `{name}` that lack a pattern's key: {keyless}"));
        }
    }
    Ok(played)
}

/// The matches' records, or their envelopes if that is what the test expects: `value`, with `key`,
/// `headers` or both. A record with an object of its own called `value` is never mistaken for one.
fn as_expected(matches: &[&Match], expected: &[Value]) -> Vec<Value> {
    let holds_value = |it: &Value| matches!(it.field("value"), Some(Value::Object(_)));
    let is_envelope = |it: &Value| matches!(it, Value::Object(fields) if holds_value(it) && fields.iter().all(|(name, _)| ["key", "headers", "value"].contains(&name.as_str())));
    let wanted = |part| expected.iter().any(|it| is_envelope(it) && it.field(part).is_some());
    if !wanted("value") || matches.iter().any(|found| holds_value(&found.record)) {
        return matches.iter().map(|found| found.record.clone()).collect();
    }
    let envelope = |found: &&Match| {
        let parts = [
            ("key", found.key.clone()),
            ("headers", found.header_object()),
            ("value", found.record.clone()),
        ];
        Value::Object(
            parts
                .into_iter()
                .filter(|it| wanted(it.0))
                .map(|(name, part)| (name.into(), part))
                .collect(),
        )
    };
    matches.iter().map(envelope).collect()
}

fn give(
    test: &Test,
    plan: &Plan,
    pipeline: &mut Pipeline,
    played: &mut Played,
) -> Result<(), Failure> {
    let mut inputs = HashMap::new();
    let mut events = Vec::new();
    let mut unreadable = 0;
    for (index, ((name, value), envelope)) in test.given.iter().zip(&test.envelopes).enumerate() {
        let which = || format!("record {} (`{name}`)", index + 1);
        let Some(id) = plan.stream_id(name).filter(|id| plan.streams[id.index()].read) else {
            played.hints.push(format!("no pattern reads {}", which()));
            continue;
        };
        let stream = &plan.streams[id.index()];
        let (decoder, next_offset) = inputs.entry(id).or_insert_with(|| {
            (
                Decoder::for_file(&stream.definition, id, &stream.projection, None)
                    .watching(&stream.census, &stream.projection),
                0,
            )
        });
        let offset = std::mem::replace(next_offset, *next_offset + 1);
        if value.is_null() {
            played.warnings.push(format!("{} is a tombstone, which is skipped", which()));
            continue;
        }
        let key = envelope.key.as_ref().and_then(|key| key_bytes(&stream.definition, key));
        let headers: Vec<_> = envelope
            .headers
            .iter()
            .map(|(name, value)| (name.as_str(), Some(value.as_bytes())))
            .collect();
        let record = Record {
            key: key.as_deref(),
            value: &value_bytes(&stream.definition, value),
            headers: &headers,
            timestamp: Some(envelope.timestamp),
            partition: 0,
            offset,
        };
        if let Err(error) = decoder.decode(&record, &|_| true, &mut events) {
            played.warnings.push(format!("{} would be a dead letter: {error}", which()));
            unreadable += 1;
        }
        for event in events.drain(..) {
            let time = Rfc3339(event.time);
            if test.until.is_some_and(|until| event.time >= until) {
                played.hints.push(format!(
                    "{}, at {time}, is not before `until` and was left out",
                    which()
                ));
            } else if pipeline.push(event) {
                let lateness = Spelled(stream.definition.lateness);
                played.hints.push(format!(
                    "{}, at {time}, is late: the stream's `lateness` is {lateness}",
                    which()
                ));
            }
        }
    }
    // Otherwise a misspelt time field would pass every test that expects silence.
    if unreadable > 0 && unreadable == test.given.len() {
        return Err(format!("no record could be read\n{}", played.warnings.join("\n")).into());
    }
    Ok(())
}

/// A line is given as text, or as `{line: ...}`.
fn value_bytes(stream: &Stream, value: &Value) -> Vec<u8> {
    match value.field("line").unwrap_or(value).as_str() {
        Some(line) if stream.format == Format::Text => line.into(),
        _ => value.to_string().into(),
    }
}

/// The key as the serializer that `key_format` stands for would write it.
fn key_bytes(stream: &Stream, key: &Value) -> Option<Vec<u8>> {
    match (stream.dialect.key_format, key.as_i64()) {
        (Some(KeyFormat::Long), Some(number)) => Some(number.to_be_bytes().into()),
        (Some(KeyFormat::Int), Some(number)) if let Ok(int) = i32::try_from(number) => {
            Some(int.to_be_bytes().into())
        }
        (Some(KeyFormat::Json), _) => write_key(key)
            .filter(|text| parse_json(text).is_ok())
            .or_else(|| Some(key.to_string().into())),
        _ => write_key(key),
    }
}

/// The catalog's tables, with the test's own rows in place of theirs. Topics are not read.
fn tables_of(test: &Test, catalog: &Catalog) -> Result<Tables, Failure> {
    let mut stand_in = Catalog { tables: catalog.tables.clone(), ..Catalog::default() };
    for (name, rows) in &test.tables {
        if let (TestRows::Listed(rows), Some(table)) = (rows, stand_in.tables.get_mut(name)) {
            *table =
                Arc::new(Table { source: TableSource::Rows(rows.clone()), ..Table::clone(table) });
        }
    }
    let loaded = tables::load(&stand_in)?;
    for (name, rows) in &test.tables {
        if let (TestRows::Keyed(rows), Some(table)) = (rows, catalog.tables.get(name)) {
            loaded.replace(table, rows.iter().cloned());
        }
    }
    Ok(loaded)
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::cli::files;
    use crate::plan::Rules;

    #[test]
    fn no_recipe_has_a_mismatch_on_the_records_of_all_its_tests() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("config/recipes");
        let mut recipes = 0;
        for file in files::read(&[folder]).unwrap().files {
            let catalog = files::load(&[file.name.clone().into()]).unwrap();
            let mut all = Test { until: None, ..catalog.tests[0].clone() };
            for test in &catalog.tests[1..] {
                all.given.extend(test.given.iter().cloned());
                all.envelopes.extend(test.envelopes.iter().cloned());
            }
            let plan = Arc::new(Plan::new(&catalog, Rules::default()));
            let played = play(&all, &catalog, &plan).unwrap();
            let mut notes = played.warnings.iter().chain(&played.hints);
            assert_eq!(notes.find(|note| note.starts_with("in `")), None);
            recipes += 1;
        }
        assert!(recipes >= 18);
    }
}
