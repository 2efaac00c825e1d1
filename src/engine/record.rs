//! Turns a match into its output record, its id, and events for the patterns that read it.

use smallvec::SmallVec;
use xxhash_rust::xxh3::xxh3_128;

use crate::event::{Column, Event, Micros, Origin, Text, Value, stable_hash};
use crate::plan::{PatternId, Record};

use super::output::{Match, Output, Turn};
use super::row::Row;
use super::search::{Bindings, Found, View};

/// `rank` counts the key's matches that end together. `chain` is false for a late event's match.
pub fn emit(
    view: &View,
    pattern: PatternId,
    found: &Found,
    rank: u64,
    chain: bool,
    out: &mut Output,
) {
    let key = output_key(&view.pattern.definition.pattern.keys, view.key);
    let record = record(view, found);
    let plan = view.context.plan;
    for &stream in plan.chained(pattern).iter().filter(|_| chain) {
        let columns = plan.streams[stream.index()].projection.columns.iter();
        let values = columns.map(|column| match column {
            Column::Field(path) => record.at(path).cloned().unwrap_or_default(),
            Column::Whole => record.clone(),
            Column::RecordKey => key.clone(),
            Column::Header(name) if name == "sequela.pattern" => {
                Value::Str(view.pattern.name().clone())
            }
            Column::Header(_) | Column::Derived(_) | Column::Unused => Value::Null,
        });
        let origin =
            Origin { lineage: Some(lineage(view, pattern, found, rank)), ..found.last.origin() };
        out.derived.push(Event { time: found.time, stream, origin, values: values.collect() });
    }
    let (id, turn) = (id(view, found), turn(found));
    out.matches.push(Match { pattern, key, time: found.time, id, record, turn });
}

fn turn(found: &Found) -> Turn {
    let row = if found.ended_by_event { found.last } else { found.first };
    let event = (row.time, row.input().into(), row.partition, row.offset, row.index);
    Turn { by_clock: !found.ended_by_event, event }
}

/// Null without `PARTITION BY`, the lone value, or an object of the parts.
pub fn output_key(names: &[Text], key: &Value) -> Value {
    match names {
        [] => Value::Null,
        [_] => key.clone(),
        _ => named_key(names, key),
    }
}

fn named_key(names: &[Text], key: &Value) -> Value {
    let parts = match key {
        Value::List(parts) if names.len() > 1 => parts,
        lone => std::slice::from_ref(lone),
    };
    Value::Object(names.iter().cloned().zip(parts.iter().cloned()).collect())
}

fn record(view: &View, found: &Found) -> Value {
    let scope = Bindings::of_match(view, found);
    let named = |items: &[(Text, crate::plan::Expr)]| {
        Value::Object(items.iter().map(|(name, expr)| (name.clone(), expr.value(&scope))).collect())
    };
    match &view.pattern.branches[found.branch].record {
        Record::Named(items) => named(items),
        Record::Default(events) => {
            let pattern = &view.pattern.definition.pattern;
            let mut fields = vec![
                ("pattern".into(), Value::Str(pattern.name.clone())),
                ("key".into(), named_key(&pattern.keys, view.key)),
                ("start".into(), Value::Timestamp(found.first.time)),
                ("end".into(), Value::Timestamp(found.time)),
            ];
            if let Some((start, end)) = found.window {
                fields.push(("window_start".into(), Value::Timestamp(start)));
                fields.push(("window_end".into(), Value::Timestamp(end)));
            }
            fields.push(("events".into(), named(events)));
            Value::Object(fields.into())
        }
        Record::Spreading(items) => {
            let mut fields: Vec<(Text, Value)> = Vec::new();
            for (name, expr) in items {
                // A later item replaces an earlier one's field of the same name.
                let earlier = fields.len();
                let mut put = |name: &Text, value: Value| match fields[..earlier]
                    .iter_mut()
                    .find(|(known, _)| known == name)
                {
                    Some((_, known)) => *known = value,
                    None => fields.push((name.clone(), value)),
                };
                match (name, expr.value(&scope)) {
                    (Some(name), value) => put(name, value),
                    (None, Value::Object(spread)) => {
                        spread.iter().for_each(|(name, value)| put(name, value.clone()));
                    }
                    (None, _) => {}
                }
            }
            Value::Object(fields.into())
        }
    }
}

type Bytes = SmallVec<[u8; 256]>;

/// Consumers deduplicate by it, so it must stay the same from release to release.
fn id(view: &View, found: &Found) -> u128 {
    let mut bytes = Bytes::from_slice(view.pattern.name().as_bytes());
    bytes.push(0);
    bytes.extend_from_slice(&(found.branch as u16).to_be_bytes());
    put_time(&mut bytes, found.window.map_or(0, |(start, _)| start));
    let variables = &view.pattern.branches[found.branch].variables;
    for (variable, rows) in variables.iter().zip(&found.bound) {
        bytes.extend_from_slice(&(rows.len() as u32).to_be_bytes());
        // The rest of a run or a collection follows from its ends, and there may be very many.
        let inner = if variable.is_selective()
            && !matches!(variable.repeat, crate::language::Repeat::Times(_))
        {
            rows.len().saturating_sub(2)
        } else {
            0
        };
        for row in (0..rows.len()).step_by(inner + 1).filter_map(|index| rows.get(index)) {
            // A lineage tells apart only matches of one time.
            if row.lineage().is_some() {
                put_time(&mut bytes, row.time);
            }
            put_origin(&mut bytes, row);
        }
    }
    xxh3_128(&bytes)
}

/// Sorts matches of equal times by their last events, then by the pattern's name, then by rank.
fn lineage(view: &View, pattern: PatternId, found: &Found, rank: u64) -> Box<[u8]> {
    let plan = view.context.plan;
    let mut bytes = Bytes::new();
    put_position(&mut bytes, view, found.last);
    bytes.extend_from_slice(view.pattern.name().as_bytes());
    bytes.extend_from_slice(&[0, u8::from(!found.ended_by_event)]);
    // Where a stream is keyed in two ways, one event can end matches of several keys.
    let group = plan.group_of(pattern).map(|group| &plan.groups[group]);
    if group.is_some_and(|group| group.routes.len() > group.inputs.len()) {
        put_rank_across_keys(&mut bytes, view, found);
    }
    put_time(&mut bytes, found.first.time);
    bytes.extend_from_slice(&rank.to_be_bytes());
    bytes.extend_from_slice(&stable_hash(view.key).to_be_bytes());
    bytes.as_slice().into()
}

/// [`Found::rank`] as bytes. To bound them, it gives up on matches that begin with many equal events.
fn put_rank_across_keys(bytes: &mut Bytes, view: &View, found: &Found) {
    const MOST_EVENTS: usize = 16;
    put_position(bytes, view, found.first);
    bytes.extend_from_slice(&(!(found.count as u32)).to_be_bytes());
    found.rows().take(MOST_EVENTS).for_each(|row| put_position(bytes, view, row));
    if found.count <= MOST_EVENTS {
        put_time(bytes, found.window.map_or(0, |(start, _)| start));
        bytes.extend_from_slice(&(found.branch as u16).to_be_bytes());
        bytes.extend(found.bound.iter().map(|rows| rows.len() as u8));
    }
}

/// Sorts in processing order.
fn put_position(bytes: &mut Bytes, view: &View, row: &Row) {
    let stream = view.pattern.inputs[usize::from(row.input())];
    put_time(bytes, row.time);
    bytes.extend_from_slice(view.context.plan.streams[stream.index()].definition.name.as_bytes());
    bytes.push(0);
    put_origin(bytes, row);
}

fn put_time(bytes: &mut Bytes, time: Micros) {
    bytes.extend_from_slice(&(time ^ Micros::MIN).to_be_bytes());
}

fn put_origin(bytes: &mut Bytes, row: &Row) {
    match row.lineage() {
        Some(lineage) => bytes.extend_from_slice(lineage),
        None => {
            let mut place = [0; 16];
            place[..4].copy_from_slice(&(row.partition ^ i32::MIN).to_be_bytes());
            place[4..12].copy_from_slice(&(row.offset ^ i64::MIN).to_be_bytes());
            place[12..].copy_from_slice(&row.index.to_be_bytes());
            bytes.extend_from_slice(&place);
        }
    }
}
