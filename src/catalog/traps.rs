//! The mismatches that only the whole set shows: a table's name used as a value, and a field that
//! the patterns before don't write.

use ahash::{AHashMap, AHashSet};

use super::draft::Draft;
use super::report::Report;
use crate::event::{MismatchKind, Text};
use crate::language::{Attribute, ExprKind, Item, Pattern, Span, Trap, nearest};

/// The fields of a match that has no `SELECT`.
const DEFAULT_RECORD: [&str; 7] =
    ["pattern", "key", "start", "end", "events", "window_start", "window_end"];

/// `tables` holds the names of the tables, which may be the same as in the previous catalog.
pub fn warn(
    drafts: &mut [Draft],
    (tables, same_tables): (&AHashSet<&Text>, bool),
    report: &mut Report,
) {
    let written = written_fields(drafts);
    for draft in drafts.iter_mut().filter(|it| !it.definition.defined_in.is_generated()) {
        let reads_matches = draft.reads().any(|(stream, _)| written.contains_key(stream));
        if (tables.is_empty() || draft.is_reused && same_tables) && !reads_matches {
            continue;
        }
        for (span, kind, field, message, help) in find(draft, tables, &written) {
            let trap = Trap { kind, field, message: format!("{message}; {help}") };
            if !draft.pattern().traps.contains(&trap) {
                report.warning(draft.place(span, report), message).help(help);
                draft.pattern_mut().traps.push(trap);
            }
        }
    }
}

/// The fields of each stream that patterns both write and read. None where `A.*` hides them.
type Written = AHashMap<Text, Option<Vec<Text>>>;

fn written_fields(drafts: &[Draft]) -> Written {
    let read: AHashSet<_> = drafts.iter().flat_map(Draft::reads).map(|it| it.0).collect();
    let mut fields: AHashMap<&Text, Option<AHashSet<&str>>> = AHashMap::new();
    for draft in drafts {
        for (stream, _) in draft.writes().filter(|(stream, _)| read.contains(stream)) {
            let known = fields.entry(stream).or_insert_with(|| Some(AHashSet::new()));
            match (known.as_mut(), record_fields(draft.pattern())) {
                (Some(known), Some(more)) => known.extend(more),
                _ => *known = None,
            }
        }
    }
    let sorted = |names: AHashSet<&str>| {
        let mut names: Vec<_> = names.into_iter().map(Text::from).collect();
        names.sort_unstable();
        names
    };
    fields.into_iter().map(|(stream, names)| (stream.clone(), names.map(sorted))).collect()
}

fn record_fields(pattern: &Pattern) -> Option<Vec<&str>> {
    let Some(items) = &pattern.select else { return Some(DEFAULT_RECORD.into()) };
    let names = items.iter().map(|item| match item {
        Item::Named(name, _) => Some(name.as_str()),
        Item::Spread(..) => None,
    });
    names.collect()
}

/// A place, the kind and the field, what is wrong, and its cure.
type Found = (Span, MismatchKind, Text, String, String);

fn find(draft: &Draft, tables: &AHashSet<&Text>, written: &Written) -> Vec<Found> {
    let (pattern, mut found) = (draft.pattern(), Vec::new());
    // In `LOOKUP(user, user)` the table is named after its key, which is a field.
    let mut keys = Vec::new();
    for expr in pattern.expressions() {
        expr.walk(&mut |inner| {
            if let ExprKind::Lookup(_, key) = &inner.kind
                && let ExprKind::Of { attribute, .. } = &key.kind
            {
                keys.push(attribute);
            }
        });
    }
    for read in pattern.reads() {
        let Attribute::Field(path) = read.attribute else { continue };
        let Some(name) = path.first() else { continue };
        let text = draft.definition.text.get(read.span.start as usize..read.span.end as usize);
        let is_bare = text.is_some_and(|text| text == path.join("."));
        if is_bare && tables.contains(name) && !keys.contains(&read.attribute) {
            let message = format!("`{name}` is a table, but here it is read as a field");
            let help = format!(
                "write LOOKUP({name}, key) for a row, and IS NOT NULL after it to ask whether \
                 there is one; for the field, write {}.{name}",
                pattern.variables[0].name
            );
            found.push((read.span, MismatchKind::TableAsValue, name.clone(), message, help));
        } else if let Some(Some(names)) = written.get(read.stream)
            && !read.is_optional
            && names.binary_search(name).is_err()
            && !names.contains(&path.join(".").into())
        {
            let message = format!("no pattern that writes `{}` selects `{name}`", read.stream);
            let help = match nearest(name, names.iter().map(Text::as_str)) {
                Some(meant) => format!("did you mean `{meant}`?"),
                None => "add it to the SELECT there".into(),
            };
            found.push((read.span, MismatchKind::UnknownField, name.clone(), message, help));
        }
    }
    found
}
