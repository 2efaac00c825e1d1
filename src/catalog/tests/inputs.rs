//! The settings that say how an input was written.

use super::*;
use crate::event::StoredFormat;

fn reading(settings: &str) -> Catalog {
    catalog(&format!(
        "streams: {{a: {{{settings}}}}}\npatterns: [PATTERN p := A FROM a AS A INTO o]"
    ))
}

#[test]
fn each_setting_that_is_set_changes_the_meaning_and_needs_the_new_format() {
    let all = [
        "format: text",
        "format: text, parse: a",
        "format: text, parse: b",
        "fields: {m: json}",
        "explode: a",
        "connect: true",
        "null_values: [a]",
        "encoding: latin1",
        "encoding: koi8-r",
        "key_format: int",
        "key_format: long",
    ]
    .map(reading);
    assert!(all.iter().all(|catalog| catalog.format_needed() == StoredFormat::V2));
    let plain = reading("");
    assert_eq!(plain.format_needed(), StoredFormat::V1);
    let meanings = all.iter().chain([&plain]).map(|catalog| catalog.patterns[0].meaning);
    assert_eq!(meanings.collect::<std::collections::BTreeSet<_>>().len(), all.len() + 1);
}

#[test]
fn a_setting_that_changes_nothing_keeps_the_meaning_but_is_unknown_to_the_first_release() {
    for settings in ["connect: false", "null_values: []", "encoding: UTF-8", "explode: null"] {
        assert_eq!(reading(settings).patterns[0].meaning, reading("").patterns[0].meaning);
        assert_eq!(reading(settings).format_needed(), StoredFormat::V2, "{settings}");
    }
    let unread = catalog("tables: {t: {topic: t, connect: true}}");
    assert_eq!(unread.format_needed(), StoredFormat::V2);
}

#[test]
fn settings_that_cannot_work_are_refused() {
    for (settings, words) in [
        ("parse: «a»", "add `format: text`"),
        ("format: text, parse: «»'(?P<a'", "not a regular expression: unclosed capture group name"),
        ("format: text, unnest: «a»", "`explode`"),
        ("format: text, schema: «»'{}'", "text has no schema"),
        ("encoding: «ebcdic»", "such as windows-1252"),
        ("key_format: «strng»", "`string`"),
        ("connect: «debezium»", "`true`"),
        ("null_values: [«»[a]]", "a list of texts"),
    ] {
        refused(&format!("streams: {{a: {{{settings}}}}}"), &[words]);
    }
}
