//! Holds the published JSON Schema of pattern files to the readers.

use std::collections::BTreeSet;

use serde_json::Value as Json;

use crate::catalog::time::setting;
use crate::catalog::{cases, dialect, flow, read, sigma, streams, tables, top_level};

#[track_caller]
fn assert_lists<'a>(pointer: &str, known: impl IntoIterator<Item = &'a str>) {
    let schema: Json =
        include_str!("../../../config/schemas/patterns.schema.json").parse().unwrap();
    let listed: BTreeSet<&str> = match schema.pointer(pointer) {
        Some(Json::Object(properties)) => properties.keys().map(String::as_str).collect(),
        Some(Json::Array(choices)) => choices.iter().filter_map(Json::as_str).collect(),
        _ => panic!("the schema has no {pointer}"),
    };
    assert_eq!(listed, known.into_iter().collect(), "{pointer}");
}

fn names<'a, T>(choices: &'a [(&'a str, T)]) -> impl Iterator<Item = &'a str> {
    choices.iter().map(|(name, _)| *name)
}

#[test]
fn the_schema_has_the_keys_that_are_read() {
    assert_lists("/properties", top_level::FILE_KEYS.iter().copied());
    for (name, keys) in [
        ("stream", streams::STREAM_KEYS),
        ("time", setting::TIME_KEYS),
        ("table", tables::TABLE_KEYS),
        ("sigma", sigma::ENTRY_KEYS),
        ("test", cases::TEST_KEYS),
        ("record", cases::ENVELOPE_KEYS),
        ("definition", flow::COMPOSITE_KEYS),
    ] {
        assert_lists(&format!("/definitions/{name}/properties"), keys.iter().copied());
    }
    assert_lists("/definitions/component/properties", names(flow::COMPONENTS).chain(["keep"]));
    for (kind, keys) in flow::COMPONENTS.iter().filter(|(_, keys)| !keys.is_empty()) {
        assert_lists(
            &format!("/definitions/component/properties/{kind}/properties"),
            keys.iter().copied(),
        );
    }
}

#[test]
fn the_schema_has_the_choices_that_are_read() {
    assert_lists("/definitions/format/enum", names(read::FORMATS));
    assert_lists("/definitions/sigma/properties/min_level/enum", names(sigma::LEVELS));
    assert_lists("/definitions/type/enum", names(read::TYPES));
    assert_lists("/definitions/time/properties/unit/enum", names(setting::UNITS));
    assert_lists("/definitions/key_format/enum", names(dialect::KEY_FORMATS));
    assert_lists("/definitions/table/properties/match/enum", names(tables::KEY_MATCHES));
    assert_lists("/definitions/stream/properties/clock/enum", names(streams::CLOCKS));
    assert_lists("/definitions/test/properties/compare/enum", names(cases::COMPARISONS));
}
