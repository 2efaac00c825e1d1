//! What JSON or UTF-8 forbids spoils a record only in a field that is read.

use super::*;

fn read(settings: &str, columns: &[&str], bytes: &[u8]) -> String {
    shown(&mut decoder(settings, columns, Arc::new(NoRegistry)), &Record::bare(bytes, 0))
}

/// Each record has `t` of 1, `a` of `ok`, and one stray in `x`.
#[track_caller]
fn check_stray(settings: &str, record: &[u8]) {
    assert_eq!(read(settings, &["a"], record), r#"1000 ["ok"]"#);
    assert!(read(settings, &["*"], record).contains("\"x\":\"\u{fffd}\""));
    assert_eq!(
        read(settings, &["a", "x"], record),
        "invalid_utf8: `x` holds bytes that aren't text; \
         if its text isn't UTF-8, name what it is, as in `encoding: windows-1252`"
    );
}

#[test]
fn a_stray_spoils_only_its_own_field_in_every_format() {
    for stray in [&b"\xe9"[..], b"\xf0\x9f\x98", br"\ud83d", br"\ude00", b"\0", b"\t"] {
        let record = [br#"{"t":1,"x":""#, stray, br#"","a":"ok"}"#].concat();
        for settings in ["{time: t}", "{time: t, explode: a}", "{time: t, connect: true}"] {
            check_stray(settings, &record);
        }
    }
    check_stray(r"{time: t, format: text, parse: '(?<t>.) (?<x>.) (?<a>..)'}", b"1 \xe9 ok");
    check_stray(
        "{time: t, format: avro, schema: {type: record, name: R, fields:
            [{name: t, type: long}, {name: x, type: string}, {name: a, type: string}]}}",
        b"\x02\x02\xe9\x04ok",
    );
    check_stray(
        "{time: t, format: protobuf, schema: 'syntax = \"proto3\";
            message R { int64 t = 1; string x = 2; string a = 3; }'}",
        b"\x08\x01\x12\x01\xe9\x1a\x02ok",
    );
}

#[test]
fn a_stray_may_stand_beside_what_is_read_and_not_outside_a_string() {
    let inner = br#"{"t":1,"m":"{\"a\":1,\"x\":\"\\ud83d\"}"}"#;
    assert_eq!(read("{time: t, fields: {m: json}}", &["m.a"], inner), "1000 [1]");
    assert!(read("{time: t, fields: {m: json}}", &["m.x"], inner).starts_with("invalid_utf8"));
    assert_eq!(read("{time: t}", &[], b"{\"t\":1,\"\xe9\":\"\\\\\"}"), "1000 []");
    assert_eq!(read("{time: t}", &[], b"{\"t\":1\xe9}"), "invalid_utf8: invalid UTF-8 at byte 7");
    assert_eq!(
        read("{time: t}", &["a"], "{\"t\":1,\"a\":\"\u{fffd}\"}".as_bytes()),
        "1000 [\"\u{fffd}\"]"
    );
}

#[test]
fn strays_that_are_let_through_are_told_of_once() {
    let mut decoder = decoder("{time: t}", &[], Arc::new(NoRegistry));
    let mut warning = |x: &[u8]| {
        let record = [br#"{"t":"2025-01-15","x":""#, x, br#""}"#].concat();
        shown(&mut decoder, &Record::bare(&record, 0));
        decoder.take_warning()
    };
    assert_eq!(warning(b"ok"), None);
    assert!(warning(b"\xe9").unwrap().contains("`encoding: windows-1252`"));
    assert_eq!(warning(b"\xe9"), None);
}

#[test]
fn a_declared_encoding_is_read() {
    let expected = r#"1000 ["€é"]"#;
    assert_eq!(
        read("{time: t, encoding: cp1252}", &["x"], b"{\"t\":1,\"x\":\"\x80\xe9\"}"),
        expected
    );
    let text = "{time: t, encoding: cp1252, format: text, parse: '(?<t>.)(?<x>.*)'}";
    assert_eq!(read(text, &["x"], b"1\x80\xe9"), expected);
    // The second byte of this character is a backslash in ASCII.
    assert_eq!(
        read("{time: t, encoding: sjis}", &["x"], b"{\"t\":1,\"x\":\"\x95\x5c\"}"),
        r#"1000 ["表"]"#
    );
}

#[test]
fn numbers_that_are_not_finite_are_null() {
    for number in ["NaN", "Infinity", "-Infinity", "+Inf", "-nan", "inf", "1e999"] {
        let record = format!(r#"{{"x":{number},"l":[{number}],"t":1}}"#);
        check("{time: t}", &[], &[(&record, "1000 []")]);
        check("{time: t}", &["x", "l"], &[(&record, "1000 [null,[null]]")]);
    }
    let refusal = "malformed: invalid JSON at byte 6: expected a value";
    check("{time: t}", &[], &[(r#"{"x":Nano,"t":1}"#, refusal)]);
}
