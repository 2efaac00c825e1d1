//! Quotes, ids, nulls and encodings in CSV and TSV, and files of text.

use super::files::read;

fn rows(bytes: impl AsRef<[u8]>) -> Vec<String> {
    read("{time: ts}", &["x", "n"], bytes.as_ref())
}

#[test]
fn a_quote_that_is_left_open_loses_only_its_row() {
    for end in ["\n", "\r\n", "\r"] {
        assert_eq!(
            rows("ts,x,n\n1,\"open,1\n\n2,b,2\n3,\"c,\"\"\",3\n4,\"d,4".replace('\n', end)),
            [
                "2: a cell begins with a quote that isn't closed",
                r#"4: 2000 ["b",2]"#,
                r#"5: 3000 ["c,\"",3]"#,
                "6: a cell begins with a quote that isn't closed",
            ]
        );
    }
    let long = format!("ts,x,n\n1,\"open,1\n{}", "2,b,2\n".repeat(20_000));
    assert_eq!(rows(long).last().unwrap(), r#"20002: 2000 ["b",2]"#);
}

#[test]
fn a_quote_that_is_not_around_its_cell_is_kept() {
    assert_eq!(
        rows("ts\tx\tn\n1\t\"a b\" c\t\"1\"\n2\t\"open\t2\n3\t5\"\t3\n4\t\"a\nb\"\t4\n"),
        [
            r#"2: 1000 ["\"a b\" c",1]"#,
            r#"3: 2000 ["\"open",2]"#,
            r#"4: 3000 ["5\"",3]"#,
            r#"5: 4000 ["a\nb",4]"#,
        ]
    );
    let kept = rows("ts,x,n\n1,\"a b\" c,\"x,y\"\n");
    assert!(kept[0].starts_with("line 2: a cell goes on after its closing quote"));
    assert_eq!(kept[1..], [r#"2: 1000 ["\"a b\" c","x,y"]"#]);
    assert!(rows("ts,x,n\n1,\"a,1\n2,5\",2\n")[0].ends_with("is a quote left open?"));
}

#[test]
fn ids_that_look_like_numbers_are_told_of() {
    let doubt = |cell| {
        format!(
            "`x` has cells such as {cell} that may be numbers or hexadecimal ids; \
             set `fields: {{x: string}}`, or `float`"
        )
    };
    assert_eq!(
        rows("ts,x,n\n1,4521e87,1e3\n2,713E002,1.5e10\n"),
        [
            &doubt("4521e87"),
            r#"2: 1000 ["4521e87",1000.0]"#,
            r#"3: 2000 ["713E002",15000000000.0]"#
        ]
    );
    assert_eq!(rows("ts,x,n\n1,a3f9c21,1\n1,1234567,1\n")[0], doubt("1234567"));
    let declared = read("{time: ts, fields: {x: float}}", &["x"], b"ts,x\n1,1234e2\n");
    assert_eq!(declared, ["2: 1000 [123400.0]"]);
}

#[test]
fn a_header_may_be_wider_than_the_usual_sample() {
    let names: String = (0..20_000).map(|number| format!("column_{number};")).collect();
    let row = "0;".repeat(20_000);
    assert_eq!(rows(format!("{names}ts;x;n\n{row}1;a;2\n")), [r#"2: 1000 ["a",2]"#]);
}

#[test]
fn cells_may_be_null_values_or_json() {
    let settings = "{time: m.t, null_values: [NA, -999], fields: {m: json, m.k: string, x: float}}";
    let file = "m,x\n\"{\"\"t\"\":1,\"\"k\"\":2}\",NA\n\"{\"\"t\"\":2}\",-999\n";
    let lines = read(settings, &["m.k", "x"], file.as_bytes());
    assert_eq!(lines, [r#"2: 1000 ["2",null]"#, "3: 2000 [null,null]"]);
}

#[test]
fn a_file_is_in_its_declared_encoding_unless_it_has_a_mark() {
    for file in [
        &b"ts,x\n1,K\xf6ln"[..],
        b"\n{\"ts\":1,\"x\":\"K\xf6ln\"}",
        "\u{feff}ts,x\n1,Köln".as_bytes(),
    ] {
        assert_eq!(read("{time: ts, encoding: latin1}", &["x"], file), [r#"2: 1000 ["Köln"]"#]);
    }
    assert_eq!(rows(b"ts,x,n,city\n1,a,2,K\xf6ln"), [r#"2: 1000 ["a",2]"#]);
}

#[test]
fn a_file_of_text_is_its_lines_whatever_they_look_like() {
    let settings = "{format: text, parse: '(?<t>[0-9])', time: t}";
    for end in ["\n", "\r\n", "\r"] {
        let lines = read(settings, &["line"], "[1,\n\n 2,\"a".replace('\n', end).as_bytes());
        assert_eq!(lines, [r#"1: 1000 ["[1,"]"#, r#"3: 2000 [" 2,\"a"]"#]);
    }
    assert!(rows("Dec 10 sshd: hello\n")[0].ends_with("for a log, set `format: text` and `parse`"));
}

#[test]
fn a_first_line_of_lenient_json_is_still_json() {
    for first in [&br#"{"ts":1,"y":NaN}"#[..], b"{\"ts\":1,\"y\":\"\xe9\"}", br#""{\"ts\":1}""#] {
        assert_eq!(rows([first, b"\n"].concat()), ["1: 1000 [null,null]"]);
    }
}
