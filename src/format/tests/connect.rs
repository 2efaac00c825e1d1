//! Connect's envelope, and its and Debezium's named types.

use super::*;

/// The kind and the value that a field of this schema gives, which is the same however the envelope
/// is laid out.
fn read(schema: &str, payload: &str) -> String {
    let schema = format!(r#"{{"type":"struct","fields":[{{"field":"x",{schema}}}]}}"#);
    let payload = format!(r#"{{"t":1,"x":{payload}}}"#);
    let mut decoder = decoder("{time: t, connect: true}", &["x"], Arc::new(NoRegistry));
    let compact = format!(r#"{{"schema":{schema},"payload":{payload}}}"#);
    let mut events = Vec::new();
    for record in
        [&compact, &compact, &format!(r#"{{ "payload": {payload}, "schema": {schema} }}"#)]
    {
        decoder.decode(&Record::bare(record.as_bytes(), 0), &|_| true, &mut events).unwrap();
    }
    let show = |event: &Event| format!("{} {}", event.value(0).kind().name(), event.value(0));
    assert!(events.len() == 3 && events.iter().all(|event| show(event) == show(&events[0])));
    show(&events[0])
}

#[test]
fn named_times_become_timestamps_and_durations() {
    const DAY: &str = r#"timestamp "2025-01-15T00:00:00.000Z""#;
    const EIGHT: &str = r#"timestamp "2025-01-15T08:00:00.000Z""#;
    const HOURS: &str = "duration 28800000";
    for (name, payload, expected) in [
        ("org.apache.kafka.connect.data.Date", "20103", DAY),
        ("org.apache.kafka.connect.data.Time", "28800000", HOURS),
        ("org.apache.kafka.connect.data.Timestamp", "1736928000000", EIGHT),
        ("io.debezium.time.Date", "20103", DAY),
        ("io.debezium.time.IsoDate", r#""2025-01-15Z""#, DAY),
        ("io.debezium.time.Timestamp", "1736928000000", EIGHT),
        ("io.debezium.time.MicroTimestamp", "1736928000000000", EIGHT),
        ("io.debezium.time.NanoTimestamp", "1736928000000000999", EIGHT),
        ("io.debezium.time.ZonedTimestamp", r#""2025-01-15T09:00:00+01:00""#, EIGHT),
        ("io.debezium.time.IsoTimestamp", r#""2025-01-15T08:00:00Z""#, EIGHT),
        ("io.debezium.time.Time", "28800000", HOURS),
        ("io.debezium.time.MicroTime", "28800000000", HOURS),
        ("io.debezium.time.NanoTime", "28800000000000", HOURS),
        ("io.debezium.time.ZonedTime", r#""08:00:00Z""#, HOURS),
        ("io.debezium.time.MicroDuration", "2.88e10", HOURS),
        ("io.debezium.time.Interval", r#""P0Y0M1DT-16H0M0.5S""#, "duration 28800500"),
        ("io.debezium.time.Year", "2025", "number 2025"),
        ("io.debezium.time.MicroTimestamp", "9223372036825200000", "null null"),
        ("io.debezium.time.ZonedTimestamp", r#""infinity""#, "null null"),
        ("io.debezium.time.Timestamp", "null", "null null"),
    ] {
        assert_eq!(read(&format!(r#""name":"{name}""#), payload), expected, "{name}");
    }
}

#[test]
fn decimals_are_exact_wherever_they_stand() {
    let cents = r#""name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}"#;
    assert_eq!(read(cents, r#""/fM=""#), "number -5.25");
    assert_eq!(read(cents, r#""AKtUqYzrHwrS""#), "number 123456789012345678.9");
    assert_eq!(read(cents, "123456789012345678.91"), "number 123456789012345678.91");
    let variable = r#""type":"struct","name":"io.debezium.data.VariableScaleDecimal""#;
    assert_eq!(read(variable, r#"{"scale":1,"value":"Ag0="}"#), "number 52.5");
    assert_eq!(
        read(&format!(r#""type":"array","items":{{{cents}}}"#), r#"["Ag0=",null]"#),
        "list [5.25,null]"
    );
    let map = format!(r#""type":"map","keys":{{"type":"int32"}},"values":{{{cents}}}"#);
    assert_eq!(read(&map, r#"{"a":"Ag0="}"#), r#"object {"a":5.25}"#);
    assert_eq!(read(&map, r#"[[1,"Ag0="]]"#), "list [[1,5.25]]");
}

#[test]
fn only_an_envelope_is_taken_off() {
    check(
        "{time: t, connect: true}",
        &["payload"],
        &[
            (r#"{"t":1}"#, "1000 [null]"),
            (r#"{"schema":null,"payload":2,"t":1}"#, "1000 [2]"),
            (r#"{"schema":{"type":"string"},"payload":"{\"t\":1}"}"#, "1000 [null]"),
            (r#"{"schema":null,"payload":null}"#, ""),
        ],
    );
    check(
        "{time: t, connect: true, format: text, parse: '^(?<t>.) '}",
        &["line"],
        &[
            (r#"{"schema":{"type":"string"},"payload":"1 a"}"#, r#"1000 ["1 a"]"#),
            ("1 b", r#"1000 ["1 b"]"#),
        ],
    );
}

#[test]
fn avro_names_its_types_in_attributes_and_defines_a_row_once() {
    let schema = r#"{"type":"record","name":"Envelope","namespace":"shop","fields":[
        {"name":"before","type":["null",{"type":"record","name":"Value","fields":[
            {"name":"at","type":{"type":"long","connect.name":"io.debezium.time.MicroTimestamp"}},
            {"name":"sum","type":{"type":"record","name":"VariableScaleDecimal",
                "namespace":"io.debezium.data","connect.name":"io.debezium.data.VariableScaleDecimal",
                "fields":[{"name":"scale","type":"int"},{"name":"value","type":"bytes"}]}},
            {"name":"fee","type":["null","io.debezium.data.VariableScaleDecimal"]}]}]},
        {"name":"after","type":["null","Value"]}]}"#;
    let schemas = Arc::new(InMemory::default());
    schemas.add("s-value", SchemaKind::Avro, schema, &[]);
    let settings = "{format: avro, connect: true, time: after.at}";
    let record = Record::bare(b"\0\0\0\0\x01\0\x02\x0e\x04\x04\x02\x0d\x02\x02\x02\x03", 0);
    let mut decoder = decoder(settings, &["after.sum", "after.fee"], schemas.clone());
    assert_eq!(shown(&mut decoder, &record), "7 [5.25,0.3]");
    let pattern =
        "PATTERN p := A FROM s AS A WHERE A.after.sum > 1 AND A.after.at < TIME(A) INTO out";
    let catalog =
        Catalog::from_yaml(&format!("streams: {{s: {settings}}}\npatterns: ['{pattern}']"));
    assert_eq!(check_against_schemas(&catalog.unwrap(), &*schemas), [""; 0]);
}
