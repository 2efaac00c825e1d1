//! The rows that a table's records set and delete.

use super::*;

fn changes(settings: &str, records: &[(&str, &str)]) -> String {
    let catalog = Catalog::from_yaml(&format!("tables:\n  t: {{topic: t, {settings}}}")).unwrap();
    let mut decoder = TableDecoder::new(&catalog.tables["t"], Arc::new(NoRegistry));
    let decode = |(key, value): &(&str, &str)| {
        let record = Record { key: Some(key.as_bytes()), ..Record::bare(value.as_bytes(), 0) };
        decoder.decode(&record).unwrap()
    };
    let changes = records.iter().flat_map(decode);
    changes
        .map(|(key, row)| format!("{key}={} ", row.map_or("gone".into(), |it| it.to_string())))
        .collect()
}

#[test]
fn a_tombstone_deletes_the_row_that_its_record_key_set() {
    assert_eq!(changes("key: id", &[("k", r#"{"id":7}"#), ("k", "")]), r#"7={"id":7} 7=gone "#);
    assert_eq!(changes("", &[("7", "{}"), ("07", "")]), r#""7"={} 7={} "07"=gone "#);
}

#[test]
fn a_row_is_found_by_what_connect_put_in_its_key() {
    assert_eq!(changes("", &[(r#"{"id": 42}"#, "{}")]), r#"{"id":42}={} 42={} "42"={} "#);
    assert_eq!(changes("", &[(r#""42""#, "")]), r#""\"42\""=gone "42"=gone 42=gone "#);
    assert_eq!(changes("", &[(r#"{"a":1,"b":2}"#, "{}")]), r#"{"a":1,"b":2}={} "#);
    assert_eq!(changes("key_format: string", &[("42", "{}")]), r#""42"={} "#);
    let key = r#"{"schema":{"type":"struct"},"payload":{"id":"a"}}"#;
    let [row, nothing] =
        [r#"{"n":1}"#, "null"].map(|it| format!(r#"{{"schema":null,"payload":{it}}}"#));
    assert_eq!(
        changes("connect: true", &[(key, &row), (key, &nothing)]),
        r#"{"id":"a"}={"n":1} "a"={"n":1} {"id":"a"}=gone "a"=gone "#
    );
}

#[test]
fn a_row_has_json_fields_and_null_values_too() {
    let settings = "key: m.id, null_values: [NA], fields: {m: json, n: float}";
    let row = r#"{"m":"{\"id\":7}","n":"NA"}"#;
    assert_eq!(changes(settings, &[("k", row)]), r#"7={"m":{"id":7},"n":null} "#);
    assert_eq!(changes("format: text", &[("k", "{a")]), r#""k"={"line":"{a"} "#);
}
