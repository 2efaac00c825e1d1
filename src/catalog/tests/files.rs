//! What sound files become.

use std::sync::Arc;

use serde_json::json;

use super::*;
use crate::event::{MINUTE, SECOND, Text};
use crate::language::Sink;

fn path(names: &[&str]) -> Vec<Text> {
    names.iter().copied().map(Text::from).collect()
}

#[test]
fn every_setting_of_a_stream_is_read() {
    let mut sources = sources(&[(
        "rules/f.yaml",
        r#"
streams:
  full:
    topic: auth.logins
    format: avro
    schema_file: ../schemas/login.avsc
    time: {field: meta.day, format: "%d.%m.%Y", zone: Europe/Berlin}
    lateness: 2m
    idle_after: never
    clock: event
    max_future: 10 SECONDS
    key: "`user.id`"
    unnest: batch.records
    fields: {b: int, a.x: float}
  headed: {time: {header: sent, unit: ns}, format: avro, schema: {type: long}}
  bare:
"#,
    )]);
    assert_eq!(sources.files[0].references(), ["schemas/login.avsc"]);
    sources.referenced.insert("schemas/login.avsc".into(), "{}".into());
    let streams = Catalog::build(&sources).into_result().unwrap().streams;
    let format = TimeFormat {
        year: None,
        unit: None,
        format: Some("%d.%m.%Y".into()),
        zone: Some("Europe/Berlin".into()),
    };
    let full = Stream {
        name: "full".into(),
        topic: Some("auth.logins".into()),
        fed_by_patterns: false,
        format: Format::Avro,
        schema: Some(Schema("{}".into())),
        time: TimeSource::Field(path(&["meta", "day"]), format),
        lateness: 2 * MINUTE,
        idle_after: None,
        clock: Clock::Event,
        max_future: 10 * SECOND,
        key: Some(path(&["user.id"])),
        unnest: Some(path(&["batch", "records"])),
        explode: None,
        parse: None,
        dialect: Dialect::default(),
        fields: vec![(path(&["a", "x"]), FieldType::Float), (path(&["b"]), FieldType::Integer)],
    };
    assert_eq!(*streams["full"], full);
    let nanoseconds = TimeFormat { unit: Some(TimeUnit::Nanoseconds), ..TimeFormat::default() };
    assert_eq!(streams["headed"].time, TimeSource::Header("sent".into(), nanoseconds));
    assert_eq!(streams["headed"].schema, Some(Schema(r#"{"type":"long"}"#.into())));
    assert_eq!(*streams["bare"], Stream::undeclared("bare"));
}

#[test]
fn only_json_spellings_are_anything_but_text() {
    let catalog = catalog(
        "
streams: {no: {time: on}, 007: {}}
patterns: [PATTERN p := A FROM no AS A INTO n]
tests:
  - given:
      - no: {y: no, on: off, zip: 007, hex: 0x1F, day: 2025-01-15, clock: 12:30, big: 1_000, nan: .nan,
             1: '1', cast: !!str 2, t: true, nil: ~, half: .5, k: 1e3, minus: -2, dot: .}
    expect: {n: []}
",
    );
    assert_eq!(catalog.streams.keys().collect::<Vec<_>>(), ["007", "n", "no"]);
    let record = json!({
        "y": "no", "on": "off", "zip": "007", "hex": "0x1F", "day": "2025-01-15", "clock": "12:30",
        "big": "1_000", "nan": ".nan", "1": "1", "cast": "2", "t": true, "nil": null, "half": 0.5,
        "k": 1000.0, "minus": -2, "dot": ".",
    });
    assert_eq!(catalog.tests[0].given, [("no".into(), (&record).into())]);
}

#[test]
fn anchors_merges_and_documents_work() {
    let streams = catalog("streams:\n  a: &usual {time: t, lateness: 1m}\n  b: {lateness: 2m, <<: *usual}\n---\nstreams: {c: {}}\n---\n").streams;
    assert_eq!((&streams["b"].time, streams["b"].lateness), (&streams["a"].time, 2 * MINUTE));
    assert_eq!(streams.len(), 3);
    assert!(catalog("# nothing yet\n").patterns.is_empty());
}

#[test]
fn a_record_without_at_comes_a_millisecond_after_the_last() {
    let catalog = catalog(
        "
patterns: [PATTERN p := A FROM key AS A INTO o]
tests:
  - given: [key: {}, key: {}, {key: {}, at: 1970-01-01T00:01:00Z}, key: {}]
    until: 1.5
    expect: {o: []}
",
    );
    let times: Vec<_> =
        catalog.tests[0].envelopes.iter().map(|envelope| envelope.timestamp).collect();
    assert_eq!(times, [0, 1_000, MINUTE, MINUTE + 1_000]);
    assert_eq!(catalog.tests[0].until, Some(1_500));
}

#[test]
fn patterns_stand_after_all_that_they_read() {
    let catalog = catalog(
        "
streams: {mid: {topic: the.middle}}
patterns:
  - PATTERN last := A FROM late AS A INTO KAFKA(topic elsewhere)
  - PATTERN middle := A FROM mid AS A INTO KAFKA(topic late)
  - PATTERN first := A FROM a AS A INTO mid
  - PATTERN also_first := A FROM a AS A INTO the.middle, mid
",
    );
    assert_eq!(names(&catalog), ["first", "also_first", "middle", "last"]);
    let sinks =
        catalog.patterns.iter().flat_map(|d| &d.pattern.sinks).map(|(sink, _)| sink.clone());
    let stream = |name: &str| Sink::Stream(name.into());
    let expected = [stream("mid"), stream("mid"), stream("late"), Sink::Topic("elsewhere".into())];
    assert_eq!(sinks.collect::<Vec<_>>(), expected);
    let fed = catalog.streams.values().filter(|stream| stream.fed_by_patterns);
    assert_eq!(fed.map(|stream| &stream.name).collect::<Vec<_>>(), ["late", "mid"]);
}

#[test]
fn a_bracketed_window_times_the_streams_that_declare_no_time() {
    let streams = catalog(
        "
streams: {a: {lateness: 1s}}
patterns:
  - PATTERN feed := C FROM c AS C INTO b
  - PATTERN p := A SEQ B FROM a AS A, b AS B WITHIN TUMBLING [ts, SIZE 1 MINUTE] INTO o
",
    )
    .streams;
    assert_eq!(streams["a"].time, TimeSource::Field(path(&["ts"]), TimeFormat::default()));
    assert_eq!([&streams["b"].time, &streams["c"].time], [&TimeSource::Record; 2]);
}

#[test]
fn meaning_follows_only_what_decides_the_matches() {
    let meanings = |a: &str, b: &str, upstream: &str| {
        let catalog = catalog(&format!(
            "streams: {{a: {{{a}}}, b: {{{b}}}}}\npatterns:\n  - PATTERN up := A FROM a AS A {upstream}\n  \
             - PATTERN down := B FROM b AS B INTO c"
        ));
        [catalog.patterns[0].meaning, catalog.patterns[1].meaning]
    };
    let [up, down] = meanings("time: t", "", "INTO b");
    let tuned =
        "time: {field: t, unit: ms}, lateness: 1h, idle_after: never, clock: event, max_future: 1d";
    assert_eq!(meanings(tuned, "topic: t, format: avro", "INTO  b, z -- remark"), [up, down]);
    for settings in [
        "time: u",
        "time: {field: t, unit: s}",
        "time: {header: t}",
        "time: t, topic: x",
        "time: t, key: k",
        "time: t, unnest: k",
        "time: t, fields: {k: int}",
    ] {
        let [changed, same] = meanings(settings, "", "INTO b");
        assert!(changed != up && same == down, "{settings}");
    }
    assert_eq!(meanings("time: t", "", "WHERE A.x INTO b")[1], down);
}

#[test]
fn rebuilding_shares_what_is_unchanged_and_equals_building() {
    let file = |streams: &str, threshold: u32| {
        let text = format!(
            "streams: {{{streams}}}\npatterns:\n  - PATTERN same := A FROM a AS A INTO o\n  \
             - PATTERN edited := A FROM a AS A WHERE A.x > {threshold} INTO o\n  \
             - PATTERN retimed := B FROM b AS B INTO o\n  - PATTERN aliased := A FROM a AS A INTO t"
        );
        Sources::of_file("f.yaml", &text)
    };
    let old = Catalog::build(&file("out: {topic: t}", 1)).into_result().unwrap();
    let next = file("b: {time: t}", 2);
    let new = old.rebuild(&next).into_result().unwrap();
    let shared: Vec<_> =
        old.patterns.iter().zip(&new.patterns).map(|(a, b)| Arc::ptr_eq(a, b)).collect();
    assert_eq!(shared, [true, false, false, false]);
    assert_eq!(format!("{new:?}"), format!("{:?}", Catalog::build(&next).into_result().unwrap()));
}

#[test]
fn rebuilding_looks_again_at_what_a_change_in_another_file_touches() {
    let uses = "patterns: ['PATTERN p := A FROM a AS A WHERE LOOKUP(t, A.x).y > 1 INTO o']";
    let set = |first: &str| Sources {
        files: vec![Source::new("first.yaml", first), Source::new("uses.yaml", uses)],
        ..Sources::default()
    };
    let table = "tables: {t: {key: x, rows: [{x: 1, y: 2}]}}";
    let old = Catalog::build(&set(table)).into_result().unwrap();
    for first in ["streams: {a: {}}", &format!("{table}\nstreams: {{a: {{time: ts}}}}"), "a: [b"] {
        let [rebuilt, built] = [old.rebuild(&set(first)), Catalog::build(&set(first))];
        assert_eq!(format!("{rebuilt:?}"), format!("{built:?}"));
    }
}
