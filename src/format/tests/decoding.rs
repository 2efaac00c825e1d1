//! Times, lists, declared types, keys, headers and limits, on JSON records.

use super::*;

#[track_caller]
fn check_times(time: &str, expected: i64, spellings: &[&str]) {
    for spelling in spellings {
        let case = (&*format!(r#"{{"t":{spelling}}}"#), &*format!("{expected} []"));
        check(&format!("{{time: {{field: t, {time}}}}}"), &[], &[case]);
    }
}

const EIGHT: i64 = 1_736_928_000_000_000;

#[test]
fn epoch_times_are_exact_in_every_unit() {
    check_times("", EIGHT, &["1736928000000", r#"" 1736928000000""#, "1.736928e12"]);
    check_times("unit: s", 9_999_000, &["9.999", r#""9.999""#, "9.9990009"]);
    check_times("unit: s", EIGHT + 1, &["1736928000.000001"]);
    check_times("unit: s", -1_500_000, &["-1.5", r#""-1.4999999""#]);
    check_times("unit: us", EIGHT, &["1736928000000000"]);
    check_times("unit: ns", EIGHT, &["1736928000000000999", r#""1736928000000000999""#]);
}

#[test]
fn rfc_3339_and_its_cousins_are_read() {
    check_times(
        "",
        EIGHT,
        &[
            r#""2025-01-15T08:00:00Z""#,
            r#""2025-01-15t08:00:00.000000999z""#,
            r#""2025-01-15 08:00:00""#,
            r#""2025-01-15T08:00""#,
            r#""2025-01-15T09:00:00+0100""#,
            r#""2025-01-15 09:00:00,000 +01:00""#,
            r#""2025-01-15 03:00:00-05""#,
            r#""2025/01/15 08:00:00 UTC""#,
            r#""2025-01-15 08:00:00 +0000 UTC""#,
            r#""20250115T080000Z""#,
            r#""2025-01-15T09:00:00+01:00[Europe/Berlin]""#,
        ],
    );
    check_times("zone: Europe/Berlin", EIGHT, &[r#""2025-01-15 09:00""#, r#""2025-01-15T08:00Z""#]);
}

#[test]
fn a_format_reads_text_and_numbers() {
    check_times(
        "format: '%Y%m%d%H%M'",
        EIGHT,
        &["202501150800", "202501150800.0", r#""202501150800""#],
    );
    check_times("format: '%d.%m.%Y %H:%M', zone: Europe/Berlin", EIGHT, &[r#""15.01.2025 09:00""#]);
    check_times("format: '%d/%b/%Y:%H:%M:%S %z'", EIGHT, &[r#""15/Jan/2025:01:00:00 -0700""#]);
    check_times("format: '%Y-%m-%dT%H:%M:%S%z'", EIGHT, &[r#""2025-01-15T08:00:00Z""#]);
}

#[test]
fn a_bad_time_is_never_zero() {
    check(
        "{time: at.t}",
        &[],
        &[
            (r#"{"at":{"t":5}}"#, "5000 []"),
            (r#"{"at":{}}"#, "missing_time: the time field `at.t` is missing"),
            (r#"{"at":{"t":true}}"#, "bad_time: the time field `at.t`: true is not a time"),
            (
                r#"{"at":{"t":""}}"#,
                "bad_time: the time field `at.t`: \"\" is neither an epoch time nor RFC 3339; set the time's `format`",
            ),
            (
                r#"{"at":{"t":1e300}}"#,
                "bad_time: the time field `at.t`: 1e+300 is outside the years 0 to 9999",
            ),
            (
                r#"{"at":{"t":1736928000000000}}"#,
                "bad_time: the time field `at.t`: 1736928000000000 is outside the years 0 to 9999; set the time's `unit: us`",
            ),
        ],
    );
}

#[test]
fn a_wrong_unit_is_told_once_with_its_mend() {
    let warnings = |settings, times: &[i64]| -> Vec<String> {
        let mut decoder = decoder(settings, &[], Arc::new(NoRegistry));
        let warning = |time| {
            shown(&mut decoder, &Record::bare(format!(r#"{{"t":{time}}}"#).as_bytes(), 0));
            decoder.take_warning()
        };
        times.iter().filter_map(warning).collect()
    };
    assert_eq!(
        warnings("{time: t}", &[1736928000, 1736928001]),
        [
            "stream `s`: the time 1736928000 is in 1970; its unit looks wrong: set `time: {field: t, unit: s}`"
        ]
    );
    assert!(warnings("{time: {field: t, unit: s}}", &[1736928000000])[0].ends_with("unit: ms}`"));
    assert!(warnings("{time: t}", &[0, 1736928000000, 5]).is_empty());
}

#[test]
fn lists_give_all_their_events_or_none() {
    check(
        "{time: t}",
        &["x"],
        &[
            (r#" [{"t":1,"x":1},{"t":2}]"#, "1000 [1]; 2000 [null]"),
            (
                r#"[{"t":1,"x":1},{"x":2}]"#,
                "missing_time: element 2: the time field `t` is missing",
            ),
            (r#"{"t":3}"#, "3000 [null]"),
            ("[]", ""),
            ("7", "not_an_object: an event must be an object, not 7"),
        ],
    );
    check(
        "{time: t, unnest: a.b}",
        &["*"],
        &[
            (r#"{"a":{"b":[{"t":1},{"t":2}]}}"#, r#"1000 [{"t":1}]; 2000 [{"t":2}]"#),
            (r#"{"t":1}"#, "not_an_object: there is no list `a.b` to unnest"),
        ],
    );
    let mut events = Vec::new();
    let record = Record::bare(br#"[{"t":1},{"t":1}]"#, 9);
    decoder("{time: t}", &[], Arc::new(NoRegistry))
        .decode(&record, &|_| true, &mut events)
        .unwrap();
    assert_eq!(
        events.iter().map(|it| (it.origin.offset, it.origin.index)).collect::<Vec<_>>(),
        [(9, 0), (9, 1)]
    );
}

#[test]
fn declared_types_hold_wherever_the_field_shows() {
    let settings =
        "{time: t, fields: {a.n: float, id: string, ok: boolean, d: duration, i: integer}}";
    check(
        settings,
        &["a.n", "a", "*"],
        &[
            (
                r#"{"t":1,"a":{"n":"10.5"},"id":7,"ok":"Yes","d":"1m","i":"3"}"#,
                r#"1000 [10.5,{"n":10.5},{"t":1,"a":{"n":10.5},"id":"7","ok":true,"d":60000,"i":3}]"#,
            ),
            (
                r#"{"t":1,"a":{"n":"n/a"}}"#,
                r#"wrong_type: `a.n` is declared a float, and holds "n/a"; if that means no value, set `null_values: ["n/a"]`"#,
            ),
            (r#"{"t":1,"i":1.5}"#, "wrong_type: `i` is declared an integer, and holds 1.5"),
            (r#"{"t":1,"a":{"n":""}}"#, r#"1000 [null,{"n":null},{"t":1,"a":{"n":null}}]"#),
        ],
    );
}

#[test]
fn the_whole_event_is_built_only_when_wanted() {
    let mut decoder = decoder("{time: t}", &["t", "*"], Arc::new(NoRegistry));
    let (wanted, mut events) = (|event: &Event| *event.value(0) == Value::Int(2), Vec::new());
    for json in [br#"{"t":1}"#, br#"{"t":2}"#] {
        decoder.decode(&Record::bare(json, 0), &wanted, &mut events).unwrap();
    }
    assert_eq!(
        events.iter().map(|it| it.value(1).to_string()).collect::<Vec<_>>(),
        ["null", r#"{"t":2}"#]
    );
}

#[test]
fn keys_and_headers_are_read() {
    let mut decoder = decoder("{time: {header: at}}", &["@", "@via"], Arc::new(NoRegistry));
    let keys: [(&[u8], &str); 5] = [
        (b"u1", r#""u1""#),
        (b"1234", r#""1234""#),
        (br#"{"a":1}"#, r#"{"a":1}"#),
        (&[0, 0, 1, 0], "256"),
        (&[0xff], r#""/w==""#),
    ];
    for time in [&b"5"[..], &5_i64.to_be_bytes()] {
        let headers =
            vec![("via", Some(&b"first"[..])), ("at", Some(time)), ("via", Some(b"last"))];
        for (key, expected) in keys {
            let record = Record { key: Some(key), headers: &headers, ..Record::bare(b"{}", 0) };
            assert_eq!(shown(&mut decoder, &record), format!(r#"5000 [{expected},"last"]"#));
        }
    }
}

#[test]
fn bad_bytes_and_limits_name_their_cause() {
    let nested = |levels: usize| {
        format!(r#"{{"t":1,"x":{}{}}}"#, "[".repeat(levels - 1), "]".repeat(levels - 1))
    };
    check(
        "{time: t}",
        &[],
        &[
            (&nested(MAX_DEPTH), "1000 []"),
            (&nested(MAX_DEPTH + 1), "too_deep: the record nests deeper than 100 levels"),
            (
                &" ".repeat(MAX_RECORD_BYTES + 1),
                "too_large: the record is larger than the limit of 64 MiB",
            ),
            (r#"{"t":1,}"#, "malformed: invalid JSON at byte 8: expected a name in double quotes"),
            (r#"{"t":1"#, "malformed: invalid JSON: it ends too early"),
            ("\u{feff}{\"t\":1}", "1000 []"),
            (
                "\0\0\0\0\x07x",
                "malformed: the record is not JSON, but names schema 7; set the stream's `format` to avro, protobuf or json-schema",
            ),
        ],
    );
}
