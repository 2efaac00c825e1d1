//! Finds the mismatches that no evaluation meets. Each is a statement about all that has been seen
//! so far, so a later audit may take it back: a rare field comes at last, or a table gains a column.

use std::sync::Arc;

use super::describe::{column_name, declare, shown};
use super::missing::{Hint, explode, is_under_null, reveal};
use super::record::Mismatch;
use crate::engine::tables::Tables;
use crate::event::{Column, ColumnSightings, Kind, MismatchKind, Sightings, StreamId, Text};
use crate::language::nearest;
use crate::plan::{PatternId, Plan, Side};

/// The events that must lack a field, while input goes on, before that alone is worth telling.
pub const PATIENCE: u64 = 1_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Input {
    GoesOn,
    Ended,
}

/// The counts are those since the plan's streams got their present columns.
pub fn audit(plan: &Plan, tables: &Tables, input: Input) -> Vec<Mismatch> {
    let seen = plan.streams.iter().map(|stream| stream.census.lock().clone()).collect();
    let mut audit = Audit { plan, seen, input, found: Vec::new() };
    audit.traps();
    for stream in (0..plan.streams.len() as u32).map(StreamId) {
        (0..audit.seen[stream.index()].columns.len()).for_each(|slot| audit.column(stream, slot));
    }
    audit.joins();
    audit.lookups(tables);
    audit.found
}

struct Audit<'a> {
    plan: &'a Plan,
    /// By stream.
    seen: Vec<Sightings>,
    input: Input,
    found: Vec<Mismatch>,
}

impl Audit<'_> {
    fn add(
        &mut self,
        patterns: impl IntoIterator<Item = PatternId>,
        (kind, field): (MismatchKind, &Text),
        message: &str,
        count: Option<u64>,
    ) {
        let message: Arc<str> = message.into();
        for pattern in patterns {
            let inputs = self.plan.patterns[pattern].inputs.iter();
            let count =
                count.unwrap_or_else(|| inputs.map(|it| self.seen[it.index()].events).sum());
            let (field, message) = (field.clone(), message.clone());
            self.found.push(Mismatch { pattern, kind, field, message, count, is_tentative: false });
        }
    }

    fn traps(&mut self) {
        for (id, pattern) in self.plan.patterns.iter().enumerate() {
            for trap in &pattern.definition.pattern.traps {
                self.add([id], (trap.kind, &trap.field), &trap.message, None);
            }
        }
    }

    fn column(&mut self, id: StreamId, slot: usize) {
        let (plan, seen) = (self.plan, &self.seen[id.index()]);
        let (stream, sightings) = (&plan.streams[id.index()], &seen.columns[slot]);
        let column = &stream.projection.columns[slot];
        let is_decoded = matches!(column, Column::Field(_) | Column::Header(_) | Column::RecordKey);
        if !is_decoded || seen.events == 0 || (sightings.is_present && sightings.lists.count == 0) {
            return;
        }
        let Some(users) = plan.uses().columns.get(&(id, slot)) else { return };
        let (name, field) = (&stream.definition.name, column_name(column));
        if let Some(list) = sightings.lists.first.as_str() {
            let hint = reveal(&field, &seen.paths).filter(|_| !sightings.is_present);
            let cure = hint.map_or_else(|| explode(list), |hint| hint.text);
            let message =
                format!("`{field}` of stream `{name}` steps into a list, and is null; {cure}");
            let (users, count) = (users.iter().map(|user| user.0), sightings.lists.count);
            return self.add(users, (MismatchKind::PathIntoList, &field), &message, Some(count));
        }
        if is_under_null(&field, &seen.paths) {
            return;
        }
        let (what, hint) = match column {
            Column::Header(header) => (format!("a header `{header}`"), None),
            Column::RecordKey => ("a record key".into(), None),
            _ => (format!("a field `{field}`"), reveal(&field, &seen.paths)),
        };
        let cure = hint
            .as_ref()
            .map_or("check its name, or allow for it with COALESCE or IS NULL", |it| &it.text);
        let message: Arc<str> =
            format!("no event of stream `{name}` has had {what}; {cure}").into();
        let is_due = self.input == Input::Ended || seen.events >= PATIENCE;
        let meant = hint.as_ref().and_then(|hint| meant_slot(hint, &stream.projection.columns));
        for &(pattern, is_optional) in users {
            let PatternFacts { reads_both, is_told } = self.facts(pattern, id, meant, &field);
            let is_sure = hint.as_ref().is_some_and(|hint| hint.is_sure) && !reads_both;
            if !is_told && (is_sure || (is_due && !is_optional)) {
                self.found.push(Mismatch {
                    pattern,
                    kind: MismatchKind::UnknownField,
                    field: field.clone(),
                    message: message.clone(),
                    count: seen.events,
                    is_tentative: !is_sure,
                });
            }
        }
    }

    fn facts(
        &self,
        pattern: PatternId,
        id: StreamId,
        meant: Option<u32>,
        field: &str,
    ) -> PatternFacts {
        let pattern = &self.plan.patterns[pattern];
        let mut traps = pattern.definition.pattern.traps.iter();
        PatternFacts {
            reads_both: meant.is_some_and(|slot| pattern.needs.columns.contains(&(id, slot))),
            is_told: traps.any(|trap| {
                trap.kind == MismatchKind::TableAsValue
                    && field.split('.').next() == Some(&trap.field)
            }),
        }
    }

    fn joins(&mut self) {
        let columns = || self.seen.iter().flat_map(|seen| &seen.columns);
        let has_numerals = columns().any(|column| column.numerals.count > 0);
        if !has_numerals && !self.plan.computes_keys() {
            return;
        }
        for ([a, b], patterns) in &self.plan.uses().joins {
            if let Some((field, message, count)) = self.clash(*a, *b).or_else(|| self.clash(*b, *a))
            {
                let subject = (MismatchKind::UnlikeKeys, &field);
                self.add(patterns.iter().copied(), subject, &message, Some(count));
            }
        }
    }

    /// The field, the message and the count, if one side has numbers that the other has as text.
    fn clash(&self, numbers: Side, texts: Side) -> Option<(Text, String, u64)> {
        let ((stream, column, seen), example, other, wanted) =
            match (self.side(numbers), self.side(texts)) {
                (Some(own), Some((stream, column, other))) if own.2.numbers.count > 0 => {
                    let text = if other.numbers.count == 0 {
                        &other.numerals
                    } else {
                        &other.integers_as_text
                    };
                    let name = column_name(column);
                    let other = format!("`{name}` is {} in stream `{stream}`", shown(&text.first));
                    (text.count > 0).then_some((own, &own.2.numbers, other, "string"))?
                }
                (Some(own), None) if texts == Side::Computed(Kind::Text) && !own.2.has_text => {
                    (own, &own.2.numbers, "the other side gives text".into(), "string")
                }
                (None, Some(own)) if numbers == Side::Computed(Kind::Number) => {
                    (own, &own.2.numerals, "the other side gives numbers".into(), "decimal")
                }
                _ => return None,
            };
        let field = column_name(column);
        let cure = match column {
            Column::Field(_) => declare(stream, &field, wanted),
            _ => format!("use CAST(... AS {})", wanted.to_uppercase()),
        };
        let message = format!(
            "the key `{field}` is {} in stream `{stream}`, but {other}, and the two never pair; {cure}",
            shown(&example.first)
        );
        (seen.is_present && example.count > 0).then_some((field, message, example.count))
    }

    fn side(&self, side: Side) -> Option<(&str, &Column, &ColumnSightings)> {
        let Side::Column(id, slot) = side else { return None };
        let stream = &self.plan.streams[id.index()];
        let seen = self.seen[id.index()].columns.get(slot)?;
        Some((&stream.definition.name, &stream.projection.columns[slot], seen))
    }

    fn lookups(&mut self, tables: &Tables) {
        if tables.is_empty() {
            return;
        }
        for ((table, column), patterns) in &self.plan.uses().lookups {
            let Some(columns) = tables.columns_without(table, column) else { continue };
            let cure = match nearest(column, columns.iter().map(Text::as_str)) {
                Some(meant) => format!("did you mean `{}`?", meant.escape_debug()),
                None => {
                    format!("it has {}", columns.join(", ").chars().take(200).collect::<String>())
                }
            };
            let message = format!("no row of table `{table}` has a column `{column}`; {cure}");
            let field = format!("{table}.{column}").into();
            self.add(
                patterns.iter().copied(),
                (MismatchKind::UnknownColumn, &field),
                &message,
                None,
            );
        }
    }
}

struct PatternFacts {
    /// It also reads the field that seems to be meant, so it knows of both.
    reads_both: bool,
    /// A trap of its own explains the field.
    is_told: bool,
}

fn meant_slot(hint: &Hint, columns: &[Column]) -> Option<u32> {
    let meant = hint.meant.as_deref()?;
    (0..).zip(columns).find(|(_, column)| column_name(column) == meant).map(|(slot, _)| slot)
}
