//! Schemas and records as real registries and their clients have them.

use base64::Engine;
use prost_reflect::prost::Message;
use serde_json::json;

use super::schemas::framed;
use super::*;

/// The `columns` of a record with schema 1, which is this one.
fn read(kind: SchemaKind, text: &str, references: &[(&str, &str)], body: &[u8]) -> String {
    let registry = Arc::new(InMemory::default());
    registry.add("s-value", kind, text, references);
    let value = framed(1, body);
    let record = Record { timestamp: Some(0), ..Record::bare(&value, 0) };
    shown(&mut decoder("{format: avro}", &["*"], registry), &record)
}

#[test]
fn avro_names_and_defaults_are_not_checked() {
    let schema = json!({"type": "record", "name": "order-v1", "namespace": "my-db.public", "fields": [
        {"name": "first name", "type": "string", "default": null},
        {"name": "id", "type": {"type": "string", "logicalType": "uuid"}, "default": ""},
        {"name": "2nd", "type": ["null", "long"], "default": "none"},
        {"name": "état", "type": {"type": "enum", "name": "A-B", "symbols": ["n/a", "1"], "default": "x"}},
        {"name": "again", "type": "my-db.public.A-B", "default": 7},
        {"name": "odd", "type": {"type": "int", "logicalType": 5}}]});
    let id = "00000000-0000-0000-0000-000000000001";
    let body = [b"\x02a\x48", id.as_bytes(), b"\x02\x06\x00\x02\x08"].concat();
    assert_eq!(
        read(SchemaKind::Avro, &schema.to_string(), &[], &body),
        format!(r#"0 [{{"first name":"a","id":"{id}","2nd":3,"état":"n/a","again":"1","odd":4}}]"#)
    );
}

#[test]
fn an_avro_schema_that_gives_no_layout_names_its_fault() {
    let record = |fields| json!({"type": "record", "name": "R", "fields": fields});
    let field = json!({"name": "a", "type": "int"});
    for (schema, fault) in [
        (record(json!([{"name": "a", "type": "bool"}])), "the field `a`: `bool` is not defined"),
        (record(json!([{"name": "a"}])), "the field `a`: `type` is missing"),
        (record(json!([field, field])), "a record has two fields `a`"),
        (record(json!(null)), "a record needs `fields`"),
        (json!({"type": "array"}), "`items` is missing"),
        (json!({"type": "fixed", "name": "F", "size": -1}), "a `fixed` needs a `size` below 2^32"),
        (json!(7), "`type` is missing"),
    ] {
        let said = avro::Types::parse(&schema.to_string(), &[]).unwrap_err();
        assert_eq!(said, format!("the Avro schema is invalid: {fault}"));
    }
}

#[test]
fn avro_references_may_nest_repeat_and_come_in_any_order() {
    let suit = r#"{"type": "enum", "name": "Suit", "symbols": ["X", "Y"]}"#;
    let record = |name, of| {
        format!(
            r#"{{"type": "record", "name": "{name}", "fields": [{{"name": "f", "type": {of}}}]}}"#
        )
    };
    let (card, twin, user) =
        (record("a.Card", suit), record("a.Twin", suit), record("b.User", r#""a.Suit""#));
    let (bare, outer) = (record("Bare", r#""b.User""#), record("c.Outer", r#""Bare""#));
    let mut references = [&card, &twin, &user, &bare].map(|text| ("", text.as_str()));
    for turn in 0..8 {
        references.rotate_left(1);
        references.swap(0, turn / 4);
        assert_eq!(
            read(SchemaKind::Avro, &outer, &references, &[2]),
            r#"0 [{"f":{"f":{"f":"Y"}}}]"#
        );
    }
}

#[test]
fn every_built_in_import_needs_no_reference() {
    let google = "calendar_period color date datetime dayofweek decimal expr fraction interval latlng \
                  localized_text money month phone_number postal_address quaternion timeofday";
    let google = google.split(' ').map(|file| format!("google/type/{file}"));
    let confluent = ["meta", "type/decimal", "type/variant"].map(|it| format!("confluent/{it}"));
    let imports: String =
        google.chain(confluent).map(|it| format!("import '{it}.proto';")).collect();
    let text = format!(
        "syntax = 'proto3'; {imports} message M {{
           google.type.DayOfWeek day = 1 [(confluent.field_meta) = {{rules: [{{name: 'r'}}]}}];
           google.type.Interval during = 2; google.type.Fraction part = 3; }}"
    );
    assert_eq!(
        read(SchemaKind::Protobuf, &text, &[], b"\0\x08\x05\x1a\x04\x08\x01\x10\x03"),
        r#"0 [{"day":"FRIDAY","during":null,"part":{"numerator":1,"denominator":3}}]"#
    );
}

#[test]
fn message_indexes_after_a_map_are_read_as_java_and_python_write_them() {
    let nested =
        "message A { int32 a = 1; } message B { int32 b = 1; } message C { string c = 2; }";
    let java = format!("syntax = 'proto3'; message O {{ map<string, int32> tags = 1; {nested} }}");
    // Python registers a descriptor, which Confluent's registry gives back as this text.
    let spelt_out = format!(
        "syntax = 'proto3'; message O {{ repeated .O.TagsEntry tags = 1;
         message TagsEntry {{ option map_entry = true; string key = 1; int32 value = 2; }} {nested} }}"
    );
    let descriptor = protobuf::compile(&java, &[]).unwrap().file_descriptor_proto().encode_to_vec();
    let descriptor = base64::prelude::BASE64_STANDARD.encode(descriptor);
    let at = |text: &str, index: u8, body: &[u8]| {
        read(SchemaKind::Protobuf, text, &[], &[&[4, 0, 2 * index], body].concat())
    };
    let (number, text) = (b"\x08\x07", b"\x12\x01x");
    let [a, b, c] = [r#"0 [{"a":7}]"#, r#"0 [{"b":7}]"#, r#"0 [{"c":"x"}]"#];
    assert_eq!([at(&java, 0, number), at(&java, 1, number), at(&java, 2, text)], [a, b, c]);
    // The other client's indexes, wherever the record shows that.
    assert_eq!([at(&java, 2, number), at(&java, 3, text)], [b, c]);
    for python in [&spelt_out, &descriptor] {
        assert_eq!([at(python, 1, number), at(python, 2, number), at(python, 3, text)], [a, b, c]);
        assert_eq!([at(python, 0, number), at(python, 2, text)], [a, c]);
    }
}

#[test]
fn a_file_that_only_passes_on_an_import_has_its_messages() {
    let inner = [("m.proto", "syntax = 'proto3'; message M { int32 m = 1; }")];
    let text = "syntax = 'proto3'; import public 'm.proto';";
    assert_eq!(read(SchemaKind::Protobuf, text, &inner, b"\0\x08\x07"), r#"0 [{"m":7}]"#);
}

#[test]
fn a_java_long_key_is_not_taken_for_a_frame() {
    let text = r#"{"type": "record", "name": "R", "fields": [{"name": "n", "type": "long"}]}"#;
    let key_of = |subjects: [&str; 2], key: &[u8]| {
        let registry = Arc::new(InMemory::default());
        registry.add(subjects[0], SchemaKind::Avro, text, &[]);
        registry.add(subjects[1], SchemaKind::Avro, r#""long""#, &[]);
        let value = framed(1, &[2]);
        let record = Record { key: Some(key), timestamp: Some(0), ..Record::bare(&value, 0) };
        shown(&mut decoder("{format: avro}", &["@"], registry), &record)
    };
    // Each is also a whole record of schema 1 or 2.
    let [first, second] = [1, 2].map(|id| framed(id, b"\x80\x80\x01"));
    assert_eq!(key_of(["s-value", "other-key"], &first), "0 [25198593]");
    assert_eq!(key_of(["s-value", "other-key"], &second), "0 [41975809]");
    assert_eq!(key_of(["s-value", "s-key"], &second), "0 [8192]");
    // A mirrored topic, or one whose subjects are named for their records.
    assert_eq!(key_of(["eu.s-value", "eu.s-key"], &first), "0 [25198593]");
    assert_eq!(key_of(["eu.s-value", "eu.s-key"], &second), "0 [8192]");
    assert_eq!(key_of(["s-value", "other-key"], &framed(2, &[2])), "0 [1]");
}
