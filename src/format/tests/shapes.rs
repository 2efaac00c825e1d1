//! The shapes that records come in, and the settings that make events of them.

use super::*;

#[test]
fn a_path_is_found_nested_dotted_or_mixed_and_the_nested_one_wins() {
    let cases = [
        (r#"{"t":1,"a":{"b":{"c":1}}}"#, "1000 [1]"),
        (r#"{"t":1,"a.b.c":2}"#, "1000 [2]"),
        (r#"{"t":1,"a":{"b.c":3}}"#, "1000 [3]"),
        (r#"{"t":1,"a.b":{"c":4},"a":{"x":0}}"#, "1000 [4]"),
        (r#"{"t":1,"a":{"b":{"c":5}},"a.b.c":0}"#, "1000 [5]"),
        (r#"{"t":1,"a.b.c":0,"a.b":{"c":0},"a":{"b.c":6}}"#, "1000 [6]"),
        (r#"{"t":1,"a":"text","a.b.c":7}"#, "1000 [7]"),
        (r#"[{"t":1,"a.b":{"c":8}}]"#, "1000 [8]"),
        (r#"{"t":1,"a.bc":0,"a.b.c.d":0}"#, "1000 [null]"),
    ];
    check("{time: t}", &["a.b.c"], &cases);
    check(
        "{time: at.t, unnest: a.b, fields: {x.n: integer}}",
        &["x.n", "*"],
        &[(r#"{"a.b":[{"at.t":1,"x.n":"2"}]}"#, r#"1000 [2,{"at.t":1,"x.n":2}]"#)],
    );
}

#[test]
fn a_record_may_be_several_objects_or_a_string_that_holds_one() {
    check(
        "{time: t}",
        &[],
        &[
            ("{\"t\":1}{\"t\":2}\r\n {\"t\":3}\n", "1000 []; 2000 []; 3000 []"),
            (r#"[{"t":1}][{"t":2}]"#, "1000 []; 2000 []"),
            (r#""{\"t\":1}""#, "1000 []"),
            (r#""\"{\\\"t\\\":1}\"""#, "1000 []"),
            (r#"["{\"t\":1}",{"t":2}]"#, "1000 []; 2000 []"),
            (r#"{"t":1}{"t":"#, "malformed: invalid JSON: it ends too early"),
            (r#"{"t":1}2"#, "malformed: invalid JSON at byte 8: more text after the value"),
            (r#""{t""#, r#"not_an_object: an event must be an object, not "{t""#),
        ],
    );
}

#[test]
fn a_line_is_an_event_with_a_field_for_each_named_group() {
    let settings = r"{format: text, parse: '^(?P<t>\d+) (?P<n>\S+)( (?<a.b>.*))?$', time: t,
        null_values: '-', fields: {n: integer}}";
    check(
        settings,
        &["a.b", "*"],
        &[
            ("1 07 é\r\n", r#"1000 ["é",{"line":"1 07 é","t":"1","n":7,"a.b":"é"}]"#),
            ("1 -", r#"1000 [null,{"line":"1 -","t":"1","n":null,"a.b":null}]"#),
            (r#"{"t":1}"#, r#"unparsed: the line doesn't fit `parse`: "{\"t\":1}""#),
        ],
    );
    check(
        r"{format: text, parse: ' (?P<m>\{.*)', fields: {m: json}, time: m.t}",
        &["m.x"],
        &[(r#"app[7]: {"t":1,"x":true}"#, "1000 [true]")],
    );
}

#[test]
fn a_json_field_is_read_as_what_its_text_holds() {
    check(
        "{time: m.t, fields: {m: json, m.n: integer, m.inner: json}, null_values: [NA]}",
        &["m.n", "m.inner.x"],
        &[
            (r#"{"m":"{\"t\":1,\"n\":\"2\",\"inner\":\"{\\\"x\\\":3}\"}"}"#, "1000 [2,3]"),
            (r#"{"m":{"t":1,"n":"NA","inner":"NA"}}"#, "1000 [null,null]"),
            (r#"{"m":" "}"#, "missing_time: the time field `m.t` is missing"),
            (
                r#"{"m":"started"}"#,
                r#"wrong_type: `m` is declared JSON, and holds "started": invalid JSON at byte 1: expected a value"#,
            ),
        ],
    );
}

#[test]
fn explode_gives_the_whole_record_for_each_innermost_element() {
    check(
        "{time: t, explode: a.b}",
        &["a"],
        &[
            (
                r#"{"t":1,"a":[{"k":1,"b":[1,null]},{"b":[]},{"k":3},null,{"k":4,"b":"x"}]}"#,
                r#"1000 [{"k":1,"b":1}]; 1000 [{"k":1,"b":null}]; 1000 [{"k":4,"b":"x"}]"#,
            ),
            (r#"{"t":1,"a":{"b":[[1,2]]}}"#, r#"1000 [{"b":[1,2]}]"#),
            (r#"{"t":1,"a":[]}"#, ""),
            (r#"{"t":1,"a":{"b":null}}"#, ""),
            (r#"{"t":1}"#, ""),
        ],
    );
    let wide =
        format!(r#"{{"t":1,"x":"{}","a":[{}0]}}"#, "x".repeat(1 << 20), "0,".repeat(1 << 10));
    let refusal = "too_large: the events of `explode: a` would repeat more than 1024 MiB";
    check("{time: t, explode: a}", &[], &[(&wide, refusal)]);
}

#[test]
fn a_path_that_explodes_nothing_is_told_of_once() {
    let warnings = |records: &[&str]| -> Vec<String> {
        let mut decoder = decoder("{explode: order.lines}", &[], Arc::new(NoRegistry));
        let warning = |record: &&str| {
            shown(
                &mut decoder,
                &Record { timestamp: Some(0), ..Record::bare(record.as_bytes(), 0) },
            );
            decoder.take_warning()
        };
        records.iter().filter_map(warning).collect()
    };
    let said = "stream `s`: `explode: order.lines` has given no event:";
    let misspelt = format!("{said} there is no `lines`; did you mean `line`?");
    assert_eq!(warnings(&[r#"{"order":[{"line":[1]}]}"#; 2]), [misspelt]);
    assert_eq!(warnings(&["{}"; 200]), [format!("{said} 100 records had no element there")]);
    assert!(warnings(&[&["{}", r#"{"order":{"lines":1}}"#][..], &["{}"; 200]].concat()).is_empty());
}

#[test]
fn the_settings_apply_in_their_order_and_each_event_has_its_own_index() {
    let settings = "{connect: true, unnest: u, explode: m.l, null_values: [NA], time: m.l.t,
        fields: {m: json, m.l.n: float}}";
    let record = r#"{"schema":null,"payload":{"u":[
        {"m":"{\"l\":[{\"t\":1,\"n\":\"NA\"},{\"t\":2,\"n\":\"2\"}]}"},{"m":{"l":{"t":3}}}]}}"#;
    check(settings, &["m.l.n"], &[(record, "1000 [null]; 2000 [2.0]; 3000 [null]")]);
    let mut events = Vec::new();
    let mut decoder = decoder(settings, &[], Arc::new(NoRegistry));
    for offset in [0, 1] {
        decoder.decode(&Record::bare(record.as_bytes(), offset), &|_| true, &mut events).unwrap();
    }
    assert_eq!(events.iter().map(|it| it.origin.index).collect::<Vec<_>>(), [0, 1, 2, 0, 1, 2]);
}

#[test]
fn null_values_hold_at_any_depth() {
    check(
        "{time: t, null_values: [NA, NULL, '', -1]}",
        &["a", "*"],
        &[
            (
                r#"{"t":1,"a":["NULL","na",{"b":""}],"c":"-1","d":-1}"#,
                r#"1000 [[null,"na",{"b":null}],{"t":1,"a":[null,"na",{"b":null}],"c":null,"d":-1}]"#,
            ),
            (r#"{"t":"NA"}"#, "missing_time: the time field `t` is missing"),
        ],
    );
}

#[test]
fn key_format_overrules_the_guess() {
    let cases: [(&str, &[u8], &str); 11] = [
        ("key_format: int", b"1234", "1000 [825373492]"),
        ("key_format: long", &[0xff; 8], "1000 [-1]"),
        ("key_format: string", b"a\tbc", r#"1000 ["a\tbc"]"#),
        ("key_format: string", b"[1]", r#"1000 ["[1]"]"#),
        ("key_format: json", b"1234", "1000 [1234]"),
        ("key_format: json", br#""a""#, r#"1000 ["a"]"#),
        ("key_format: json", b"a", "malformed: the key: invalid JSON at byte 1: expected a value"),
        ("encoding: latin1", b"K\xf6ln", r#"1000 ["Köln"]"#),
        ("connect: true", br#""42""#, r#"1000 ["42"]"#),
        ("connect: true", br#"{"schema":null,"payload":{"id":4}}"#, r#"1000 [{"id":4}]"#),
        (
            "key_format: long",
            b"42",
            "wrong_type: `key_format: long` takes a key of 8 bytes, and this has 2; for a number that is written out, set `key_format: json`",
        ),
    ];
    for (setting, key, expected) in cases {
        let mut decoder = decoder(&format!("{{time: t, {setting}}}"), &["@"], Arc::new(NoRegistry));
        let record = Record { key: Some(key), ..Record::bare(br#"{"t":1}"#, 0) };
        assert_eq!(shown(&mut decoder, &record), expected);
    }
}
