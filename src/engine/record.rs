//! Turns a match into its output record, its id, and events for the patterns that read it.

use xxhash_rust::xxh3::xxh3_128;

use crate::event::{Column, Event, Micros, Origin, Text, Value, canonical, stable_hash};
use crate::language::Repeat;
use crate::plan::{PatternId, Record, Selected, as_text};

use super::output::{Match, Output, Turn};
use super::row::Row;
use super::search::{Bindings, Bound, Found, View};

/// `rank` counts the key's matches that end together. `chain` is false for a late event's match.
pub fn emit(
    view: &View,
    pattern: PatternId,
    found: &Found,
    rank: u64,
    chain: bool,
    out: &mut Output,
) {
    let (key, headers) = key_and_headers(view, found);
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
            Column::Header(name) => headers
                .iter()
                .find(|it| it.0 == name)
                .map_or(Value::Null, |(_, text)| Value::Str(text.clone())),
            Column::Derived(_) | Column::Unused => Value::Null,
        });
        let origin =
            Origin { lineage: Some(lineage(view, pattern, found, rank)), ..found.last.origin() };
        out.derived.push(Event { time: found.time, stream, origin, values: values.collect() });
    }
    let (id, turn) = (id(view, found), turn(found));
    out.matches.push(Match { pattern, key, headers, time: found.time, id, record, turn });
}

#[inline]
fn key_and_headers(view: &View, found: &Found) -> (Value, Vec<(Text, Text)>) {
    let partition_key = || match view.pattern.named_keys {
        0 => Value::Null,
        1 => view.key.clone(),
        _ => named_key(&view.pattern.definition.pattern.keys, view.key),
    };
    let Some(alert) = &view.pattern.branches[found.branch].alert else {
        return (partition_key(), Vec::new());
    };
    let scope = Bindings::of_match(view, found);
    let headers = alert
        .headers
        .iter()
        .filter_map(|(name, value)| Some((name.clone(), as_text(&value.value(&scope))?)));
    (
        alert.key.as_ref().map_or_else(partition_key, |key| canonical(key.value(&scope))),
        headers.collect(),
    )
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
        Value::Object(items.iter().map(|(name, expr)| (name.clone(), scope.value(expr))).collect())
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
        Record::Spreading(items) => spread(items, &scope),
    }
}

/// A field stands where its name first comes. An item with a name wins over a field of an event,
/// and of two events the later one does.
fn spread(items: &[Selected], scope: &Bindings) -> Value {
    let is_named = |name: &Text| {
        items.iter().any(|item| matches!(item, Selected::Named(own, _) if own == name))
    };
    let mut fields: Vec<(Text, Value)> = Vec::new();
    for item in items {
        let earlier = fields.len();
        let mut put = |name: &Text, value: Value, may_yield: bool| match fields[..earlier]
            .iter_mut()
            .find(|(known, _)| known == name)
        {
            Some(_) if may_yield && is_named(name) => {}
            Some((_, known)) => *known = value,
            None => fields.push((name.clone(), value)),
        };
        match item {
            Selected::Named(name, expr) => put(name, expr.value(scope), false),
            Selected::Spread(event, except) => {
                let event =
                    except.iter().fold(event.value(scope), |event, path| event.without(path));
                let Value::Object(own) = event else { continue };
                own.iter().for_each(|(name, value)| put(name, value.clone(), true));
            }
        }
    }
    Value::Object(fields.into())
}

/// Consumers deduplicate by it, so it must stay the same from release to release.
fn id(view: &View, found: &Found) -> u128 {
    let mut bytes = Vec::with_capacity(256);
    bytes.extend_from_slice(view.pattern.name().as_bytes());
    bytes.push(0);
    bytes.extend_from_slice(&(found.branch as u16).to_be_bytes());
    put_time(&mut bytes, found.window.map_or(0, |(start, _)| start));
    let put = |bytes: &mut Vec<u8>, row: &Row| {
        // A lineage tells apart only matches of one time.
        if row.lineage().is_some() {
            put_time(bytes, row.time);
        }
        put_origin(bytes, row);
    };
    for (index, rows) in found.bound.iter().enumerate() {
        bytes.extend_from_slice(&(rows.len() as u32).to_be_bytes());
        if let Bound::One(row) = rows {
            put(&mut bytes, row);
            continue;
        }
        // The rest of a run or a collection follows from its ends, and there may be very many.
        let variable = &view.pattern.branches[found.branch].variables[index];
        let is_told_by_ends =
            variable.is_selective() && !matches!(variable.repeat, Repeat::Times(_));
        let inner = if is_told_by_ends { rows.len().saturating_sub(2) } else { 0 };
        let told = (0..rows.len()).step_by(inner + 1).filter_map(|index| rows.get(index));
        told.for_each(|row| put(&mut bytes, row));
    }
    xxh3_128(&bytes)
}

/// Sorts matches of equal times by their last events, then by the pattern's name, then by rank.
fn lineage(view: &View, pattern: PatternId, found: &Found, rank: u64) -> Box<[u8]> {
    let plan = view.context.plan;
    let mut bytes = Vec::with_capacity(256);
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
fn put_rank_across_keys(bytes: &mut Vec<u8>, view: &View, found: &Found) {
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
fn put_position(bytes: &mut Vec<u8>, view: &View, row: &Row) {
    let stream = view.pattern.inputs[usize::from(row.input())];
    put_time(bytes, row.time);
    bytes.extend_from_slice(view.context.plan.streams[stream.index()].definition.name.as_bytes());
    bytes.push(0);
    put_origin(bytes, row);
}

fn put_time(bytes: &mut Vec<u8>, time: Micros) {
    bytes.extend_from_slice(&(time ^ Micros::MIN).to_be_bytes());
}

#[inline(always)]
fn put_origin(bytes: &mut Vec<u8>, row: &Row) {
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
