//! Makes a pattern report the events of its matches, each with its variable and time.

use std::sync::Arc;

use serde_json::{Value as Json, json};

use super::shown;
use crate::catalog::Catalog;
use crate::event::{Micros, Value};
use crate::language::{Aggregate, Attribute, Element, Expr, ExprKind, Fold, Item, Pattern};
use crate::language::{Repeat, Role, Sink, Span, Window};

/// Of a longer match, the first and the last half of this many are listed.
const MOST_EVENTS: usize = 50;

/// The catalog with one pattern's `SELECT` replaced by what [`events`] reads.
pub fn selecting_events(catalog: &Catalog, name: &str) -> Catalog {
    let mut catalog = catalog.clone();
    for definition in catalog.patterns.iter_mut().filter(|each| each.pattern.name == name) {
        let pattern = &mut Arc::make_mut(definition).pattern;
        pattern.select = Some(selection(pattern));
        pattern.sinks = vec![(Sink::Print, Span::default())];
    }
    catalog
}

/// Which matches `SUPPRESS` and `CONSUMING` let through depends on all that came before, so a run
/// that starts midway may report others. This takes one of them away; None when both are gone.
pub fn loosened(catalog: &Catalog, name: &str) -> Option<Catalog> {
    let mut catalog = catalog.clone();
    let definition = catalog.patterns.iter_mut().find(|each| each.pattern.name == name)?;
    let pattern = &mut Arc::make_mut(definition).pattern;
    (pattern.suppress.take().is_some() || std::mem::take(&mut pattern.consuming)).then_some(catalog)
}

/// Two items for each variable that can be bound: its events, then their times.
fn selection(pattern: &Pattern) -> Vec<Item> {
    let expression = |kind| Expr { kind, span: Span::default() };
    let members = pattern.branches.iter().flat_map(|branch| &branch.members);
    let bound: Vec<_> =
        members.filter(|member| !matches!(member.role, Role::Negated { .. })).collect();
    let mut items = Vec::new();
    for (variable, declared) in pattern.variables.iter().enumerate() {
        if !bound.iter().any(|member| member.variable == variable) {
            continue;
        }
        for (suffix, attribute) in [("", Attribute::Field(Vec::new())), ("\0time", Attribute::Time)]
        {
            let each = expression(ExprKind::Of { variable, element: Element::Each, attribute });
            let all =
                |each| Box::new(Aggregate { function: Fold::List, variable, argument: Some(each) });
            let item = if declared.repeat == Repeat::Once {
                each
            } else {
                expression(ExprKind::Aggregate(all(each)))
            };
            items.push(Item::Named(format!("{}{suffix}", declared.name).into(), item));
        }
    }
    items
}

/// The events in a record of [`selecting_events`], in the order of time.
pub fn events(record: &Value) -> Vec<Json> {
    fn listed(value: &Value) -> &[Value] {
        match value {
            Value::List(values) => values,
            lone => std::slice::from_ref(lone),
        }
    }
    let Value::Object(items) = record else { return Vec::new() };
    let mut events = Vec::new();
    for [(variable, values), (_, times)] in items.as_chunks().0 {
        for (value, time) in listed(values).iter().zip(listed(times)) {
            if let Value::Timestamp(time) = time {
                events.push((*time, variable, value));
            }
        }
    }
    events.sort_by_key(|(time, ..)| *time);
    if events.len() > MOST_EVENTS {
        events.drain(MOST_EVENTS / 2..events.len() - MOST_EVENTS / 2);
    }
    let describe = |(time, variable, value)| json!({"variable": variable, "time": shown::time(Some(time)), "value": shown::value(value)});
    events.into_iter().map(describe).collect()
}

/// How far before a match's time the events that decide it can lie, along a chain of patterns.
pub fn reach(catalog: &Catalog) -> Micros {
    let mut lengths = Vec::new();
    for pattern in catalog.patterns.iter().map(|each| &each.pattern) {
        if let Some(size) = pattern.window.map(Window::span) {
            // A negation at either end reaches a window further, as may what `CONSUMING` used up.
            lengths.extend([size, size]);
        }
        for member in pattern.branches.iter().flat_map(|branch| &branch.members) {
            if let Role::Negated { reach: Some(reach) } = member.role {
                lengths.push(reach);
            }
        }
        for part in &pattern.parts {
            part.walk(&mut |part| {
                if let ExprKind::Rolling(rolling) = &part.kind {
                    lengths.push(rolling.history());
                }
            });
        }
    }
    lengths.into_iter().fold(0, Micros::saturating_add)
}
