//! The wire format, references, sinks, and the check against schemas.

use serde_json::json;

use super::*;

const PAYMENT: &str = r#"{"type": "record", "name": "Payment", "fields": [{"name": "ts", "type": "long"}, {"name": "user", "type": "string"}]}"#;

pub fn framed(id: u32, body: &[u8]) -> Vec<u8> {
    [&[0][..], &id.to_be_bytes(), body].concat()
}

#[test]
fn the_schema_is_named_by_id_or_guid_in_the_payload_or_a_header() {
    let registry = Arc::new(InMemory::default());
    registry.add("s-value", SchemaKind::Avro, PAYMENT, &[]);
    registry.add("s-key", SchemaKind::Avro, r#""string""#, &[]);
    let mut decoder = decoder("{format: avro, time: ts}", &["user", "@"], registry);
    let (body, key) = (b"\x02\x02u", framed(2, b"\x02k"));
    for id in [framed(1, b""), [&[1][..], &1_u128.to_be_bytes()].concat()] {
        let (value, headers) = ([&id[..], body].concat(), vec![("__value_schema_id", Some(&id))]);
        for record in
            [Record::bare(&value, 0), Record { headers: &headers, ..Record::bare(body, 0) }]
        {
            assert_eq!(
                shown(&mut decoder, &Record { key: Some(&key), ..record }),
                r#"1000 ["u","k"]"#
            );
        }
    }
    let value = framed(1, body);
    for (key, expected) in [(&b"text"[..], r#""text""#), (&300_i64.to_be_bytes(), "300")] {
        let record = Record { key: Some(key), ..Record::bare(&value, 0) };
        assert_eq!(shown(&mut decoder, &record), format!(r#"1000 ["u",{expected}]"#));
    }
    assert_eq!(
        shown(&mut decoder, &Record::bare(&framed(9, body), 0)),
        "unknown_schema: no schema 9"
    );
    assert!(
        shown(&mut decoder, &Record::bare(b"{}", 0))
            .starts_with("unknown_schema: the record names no schema")
    );
    assert!(
        shown(&mut decoder, &Record::bare(&framed(1, b"\x02\x02uu"), 0))
            .ends_with("bytes are left over")
    );
}

#[test]
fn without_a_registry_records_wait_unless_the_schema_is_given() {
    let mut waiting = decoder("{format: avro, time: ts}", &[], Arc::new(NoRegistry));
    assert!(shown(&mut waiting, &Record::bare(&framed(1, b""), 0)).starts_with("Unavailable"));
    let mut plain = decoder(
        &format!("{{format: avro, time: ts, schema: '{PAYMENT}'}}"),
        &["user"],
        Arc::new(NoRegistry),
    );
    assert_eq!(shown(&mut plain, &Record::bare(b"\0\x08user", 0)), r#"0 ["user"]"#);
}

#[test]
fn a_stream_with_its_own_schema_still_reads_the_wire_format() {
    let registry = Arc::new(InMemory::default());
    registry.add("s-value", SchemaKind::Avro, PAYMENT, &[]);
    let settings = format!("{{format: avro, time: ts, schema: '{PAYMENT}'}}");
    let mut decoder = decoder(&settings, &["user"], registry);
    for value in [b"\0\x08user".to_vec(), framed(1, b"\0\x08user")] {
        assert_eq!(shown(&mut decoder, &Record::bare(&value, 0)), r#"0 ["user"]"#);
    }
}

#[test]
fn avro_references_are_followed() {
    let registry = Arc::new(InMemory::default());
    let suit = r#"{"type": "enum", "name": "a.Suit", "symbols": ["X", "Y"]}"#;
    let card =
        r#"{"type": "record", "name": "a.Card", "fields": [{"name": "suit", "type": "Suit"}]}"#;
    let hand = r#"{"type": "record", "name": "b.Hand", "fields": [{"name": "ts", "type": "long"}, {"name": "card", "type": ["null", "a.Card"]}]}"#;
    registry.add("s-value", SchemaKind::Avro, hand, &[("a.Suit", suit), ("a.Card", card)]);
    // A topic of several kinds of event has a union of references.
    registry.add(
        "s-value",
        SchemaKind::Avro,
        r#"["a.Card", "b.Hand"]"#,
        &[("a.Suit", suit), ("a.Card", card), ("b.Hand", hand)],
    );
    let mut decoder = decoder("{format: avro, time: ts}", &["card.suit"], registry);
    for value in [framed(1, &[2, 2, 2]), framed(2, &[2, 2, 2, 2])] {
        assert_eq!(shown(&mut decoder, &Record::bare(&value, 0)), r#"1000 ["Y"]"#);
    }
}

#[test]
fn a_few_bytes_cannot_claim_an_endless_list() {
    let types = avro::Types::parse(r#"{"type": "array", "items": "null"}"#, &[]).unwrap();
    let refusal = types.parse_record(&[0xfe, 0xff, 0xff, 0xff, 0x7f, 0]).unwrap_err();
    assert_eq!(refusal.to_string(), "the record has too many values for its size");
}

#[test]
fn protobuf_messages_are_picked_by_their_indexes() {
    let registry = Arc::new(InMemory::default());
    let text = r#"syntax = "proto3"; import "geo.proto"; import "google/protobuf/struct.proto";
        import "confluent/type/decimal.proto"; import "google/type/date.proto";
        message First { int64 ts = 1; Geo x = 2; }
        message Second {
          message Inner { google.type.Date ts = 1; confluent.type.Decimal x = 2; }
          int64 ts = 1; google.protobuf.Struct x = 2;
        }"#;
    registry.add(
        "s-value",
        SchemaKind::Protobuf,
        text,
        &[("geo.proto", "syntax = 'proto3'; message Geo { int32 lat = 1; }")],
    );
    let mut decoder = decoder("{format: protobuf, time: ts}", &["x"], registry);
    let cases: [(&[u8], &[u8], &str); 4] = [
        (&[0], b"\x08\x01\x12\x00", r#"1000 [{"lat":0}]"#),
        (&[2, 2], b"\x12\x09\x0a\x07\x0a\x01k\x12\x02\x20\x01", r#"0 [{"k":true}]"#),
        (
            &[4, 2, 0],
            b"\x0a\x07\x08\xb2\x0f\x10\x01\x18\x02\x12\x05\x0a\x01\x85\x18\x02",
            "86400000000 [-1.23]",
        ),
        (&[2, 8], b"", "unknown_schema: the schema has no message at [4]"),
    ];
    for (indexes, body, expected) in cases {
        let headers = vec![("__value_schema_id", Some(framed(1, indexes)))];
        assert_eq!(
            shown(&mut decoder, &Record { headers: &headers, ..Record::bare(body, 0) }),
            expected
        );
        assert_eq!(
            shown(&mut decoder, &Record::bare(&framed(1, &[indexes, body].concat()), 0)),
            expected
        );
    }
}

fn with_sink(sink: &str, clauses: &str) -> Catalog {
    let streams =
        format!("streams:\n  s: {{format: avro, time: ts, fields: {{n: float}}}}\n  out: {sink}");
    Catalog::from_yaml(&format!(
        "{streams}\npatterns:\n- |\n  PATTERN p := A FROM s AS A {clauses} INTO out"
    ))
    .unwrap()
}

/// What apache-avro reads from the sink's record.
fn written(catalog: &Catalog, record: &Value) -> Result<Value, DecodeError> {
    let (registry, mut bytes) = (Arc::new(InMemory::default()), Vec::new());
    Encoder::new(&catalog.streams["out"], catalog, registry.clone()).encode(record, &mut bytes)?;
    assert_eq!(bytes[..5], framed(1, b""));
    let schema = registry.latest("out-value")?.unwrap();
    Ok(crate::testing::agreement::avro_library::Both::new(&schema.text)
        .compare(&bytes[5..])
        .unwrap())
}

#[test]
fn a_sink_derives_its_schema_from_select() {
    let catalog = with_sink("{format: avro}", "SELECT TIME(A) AS at, A.n, A.x, A.y, A.z");
    let record = |y| {
        let fields = [
            ("at", Value::Timestamp(1)),
            ("n", Value::Float(1.5)),
            ("x", Value::Int(2)),
            ("y", y),
            ("z", Value::Null),
        ];
        Value::Object(fields.map(|(name, value)| (name.into(), value)).into())
    };
    assert_eq!(
        written(&catalog, &record(Value::from(&json!([1])))),
        Ok(record(Value::text("[1]")))
    );
    let whole = Value::from(
        &json!({"pattern": "p", "key": {}, "start": null, "end": null, "events": {"A": {"n": 1.5}}}),
    );
    assert_eq!(written(&with_sink("{format: avro}", ""), &whole), Ok(whole));
}

#[test]
fn a_derived_schema_has_the_objects_and_lists_that_select_builds() {
    let select = "SELECT {n: A.n, day: DATE_TRUNC('day', TIME(A))} AS who, [{id: 1}, {id: 2}] AS ids, \
                  SPLIT(A.x, ',') AS parts, ANY(A.x, x -> x > 1) AS big, MEDIAN(1) OVER 1h AS median";
    let catalog = with_sink("{format: avro}", select);
    let who = Value::Object(
        [("n".into(), Value::Float(1.5)), ("day".into(), Value::Timestamp(0))].into(),
    );
    let Value::Object(rest) = Value::from(
        &json!({"ids": [{"id": 1}, {"id": 2}], "parts": ["a"], "big": true, "median": 1.5}),
    ) else {
        panic!("an object")
    };
    let record =
        Value::Object([("who".into(), who)].into_iter().chain(rest.iter().cloned()).collect());
    assert_eq!(written(&catalog, &record), Ok(record));
}

#[test]
fn decimals_pass_through_avro_whole_at_any_scale() {
    let decimal = |precision, scale| json!({"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale});
    for (of, digits, read) in [
        (decimal(38, 0), "-99999999999999999999999999999999999999", None),
        (decimal(38, 18), "12345678901234567890.123456789012345678", None),
        (decimal(200, 127), "42.5", None),
        (decimal(2, 5), "-0.00042", None),
        (decimal(5, -2), "1250", Some("1300")),
        (json!(["double", "long"]), "9007199254740993", None),
        (json!(["double", decimal(30, 0)]), "12345678901234567001", None),
    ] {
        let schema = json!({"type": "record", "name": "R", "fields": [{"name": "n", "type": of}]});
        let types = crate::format::avro::Types::parse(&schema.to_string(), &[]).unwrap();
        let (record, mut bytes) = ([("n".into(), Value::decimal(digits).unwrap())], Vec::new());
        types.write(&Value::Object(record.into()), &mut bytes).unwrap();
        let back = types.parse_record(&bytes).unwrap().value;
        assert_eq!(back.field("n").unwrap().to_string(), read.unwrap_or(digits), "{schema}");
    }
}

#[test]
fn a_given_schema_converts_what_fits_and_refuses_the_rest() {
    let schema = json!({"type": "record", "name": "Alert", "fields": [
        {"name": "sum", "type": {"type": "bytes", "logicalType": "decimal", "precision": 5, "scale": 2}},
        {"name": "level", "type": {"type": "enum", "name": "Level", "symbols": ["LOW", "HIGH"]}, "default": "LOW"},
        {"name": "count", "type": ["null", "int"]}]});
    let catalog =
        with_sink(&format!("{{format: avro, schema: '{schema}'}}"), "SELECT A.sum, A.count");
    let outcome = |record| {
        written(&catalog, &Value::from(&record))
            .map_or_else(|it| it.to_string(), |it| it.to_string())
    };
    for (sum, rounded) in
        [(1.005, 1.01), (-1.28, -1.28), (1.28, 1.28), (-1.29, -1.29), (0.0, 0.0), (999.99, 999.99)]
    {
        assert_eq!(
            outcome(json!({"sum": sum, "count": 2.0})),
            format!(r#"{{"sum":{rounded},"level":"LOW","count":2}}"#)
        );
    }
    assert_eq!(outcome(json!({"sum": 1000})), "`sum`: 1000 doesn't fit the schema's decimal");
    assert_eq!(
        outcome(json!({"sum": 1, "count": 3e9 as i64})),
        "`count`: 3000000000 doesn't fit the schema's int"
    );
    assert_eq!(outcome(json!({})), "`sum`: null doesn't fit the schema's decimal");
}

#[test]
fn known_schemas_show_misspelt_fields_and_wrong_types() {
    let protobuf = "syntax = 'proto3'; message P { int64 ts = 1; string user = 2; string n = 3; }";
    let json_schema = json!({"$ref": "#/$defs/p", "$defs": {"p": {"type": "object", "properties": {
        "ts": {"type": "integer"}, "user": {"type": ["null", "string"]}, "n": {"type": "string"}}}}});
    let avro = PAYMENT.replace("]}", r#", {"name": "n", "type": "string"}]}"#);
    for (kind, text) in [
        (SchemaKind::Avro, &*avro),
        (SchemaKind::Protobuf, protobuf),
        (SchemaKind::Json, &json_schema.to_string()),
    ] {
        let registry = InMemory::default();
        registry.add("s-value", kind, text, &[]);
        let errors = |clauses| check_against_schemas(&with_sink("{}", clauses), &registry);
        assert_eq!(errors("WHERE A.user LIKE 'a%' AND A.n > 1 AND A.ts IS NOT NULL"), [""; 0]);
        assert_eq!(
            errors("SELECT A.* EXCEPT (n, usr)"),
            ["pattern `p`: EXCEPT: `s` has no field `usr`; did you mean `user`?"]
        );
        assert_eq!(
            errors("WHERE A.usr = 'a' AND A.user > 1 SELECT LOWER(A.ts) AS x"),
            [
                "pattern `p`: `A.usr`: the schema of `s` has no field `usr`; did you mean `user`?",
                "pattern `p`: `A.user` (text) can't be compared with `1` (number)",
                "pattern `p`: `A.ts` is of type number, where text is due",
            ]
        );
    }
    let sink = format!("{{format: avro, schema: '{PAYMENT}'}}");
    assert_eq!(
        check_against_schemas(&with_sink(&sink, "SELECT TRUE AS ts, A.usr"), &InMemory::default()),
        [
            "stream `out`: `ts` is of type boolean, and number in its schema",
            "stream `out`: its schema has no field `usr`; did you mean `user`?",
            "stream `out`: its schema requires `user`, which no pattern writes",
        ]
    );
}
