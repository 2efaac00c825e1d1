//! What `prost-reflect` reads, as our values.

use std::sync::LazyLock;

use prost_reflect::{
    DynamicMessage, Kind, MapKey, MessageDescriptor, ReflectMessage, Value as Theirs,
};

use crate::event::{SECOND, Value};
use crate::format::binary::{blob, single};
use crate::format::protobuf::{Messages, Projector, compile};
use crate::format::stray::Parsed;

const PROTO3: &str = r#"syntax = "proto3";
    import "google/protobuf/timestamp.proto";
    import "google/protobuf/duration.proto";
    import "google/protobuf/wrappers.proto";
    message Node {
      enum Suit { X = 0; Y = 1; Z = -5; }
      string a = 1; Node b = 2; map<string, Node> c = 3; map<sint32, Suit> d = 4;
      oneof choice { int64 e = 5; Node f = 6; bytes g = 7; }
      google.protobuf.Timestamp ts = 8; google.protobuf.Duration i = 9; google.protobuf.Int32Value j = 10;
      repeated sint64 k = 11; repeated string l = 12; repeated Node m = 13; repeated double n = 14;
      optional bool o = 15; float p = 16; uint32 q = 17; uint64 r = 18; fixed32 s = 19; fixed64 t = 20;
      sfixed32 u = 21; sfixed64 v = 22; Suit w = 100; repeated Suit x = 50; int32 y = 30;
    }"#;

const PROTO2: &str = r#"syntax = "proto2";
    message Old {
      optional string a = 1 [default = "none"]; optional Old b = 2; repeated int32 c = 3;
      optional group D = 4 { optional sint32 a = 1; repeated fixed32 b = 2 [packed = true]; }
      repeated group E = 5 { optional bool a = 1; }
      optional uint64 g = 6; optional double ts = 7 [default = 1.5];
    }"#;

pub static EVERY_TYPE: LazyLock<[Both; 2]> = LazyLock::new(|| [PROTO3, PROTO2].map(Both::new));

pub struct Both {
    pub descriptor: MessageDescriptor,
    ours: Projector,
}

impl Both {
    fn new(text: &str) -> Self {
        let descriptor = compile(text, &[]).unwrap().messages().next().unwrap();
        Self {
            ours: Projector::new(Messages::new(descriptor.clone()), &super::shape()),
            descriptor,
        }
    }

    /// The record, if both read it.
    pub fn compare(&self, bytes: &[u8]) -> Option<Value> {
        let Ok(Parsed { value: ours, has_strays: false }) = self.ours.parse_record(bytes) else {
            self.ours.project(bytes, &mut vec![Value::Null; super::PATHS.len()]).ok();
            return None;
        };
        super::assert_projects(&ours, |slots| self.ours.project(bytes, slots));
        let theirs = DynamicMessage::decode(self.descriptor.clone(), bytes).ok()?;
        assert_eq!(ours, message(&theirs));
        Some(ours)
    }
}

fn message(theirs: &DynamicMessage) -> Value {
    let descriptor = theirs.descriptor();
    let fields = descriptor.fields().map(|field| {
        let has_default = field.field_descriptor_proto().default_value.is_some();
        let is_unset = field.supports_presence() && !theirs.has_field(&field) && !has_default;
        let value = if is_unset {
            Value::Null
        } else {
            converted(&theirs.get_field(&field), &field.kind())
        };
        (field.name().into(), value)
    });
    let object = Value::Object(fields.collect());
    let part = |name| object.field(name).and_then(Value::as_i64).unwrap();
    match descriptor.name() {
        "Timestamp" => Value::Timestamp(part("seconds") * SECOND + part("nanos") / 1_000),
        "Duration" => Value::Duration(part("seconds") * SECOND + part("nanos") / 1_000),
        "Int32Value" => Value::Int(part("value")),
        _ => object,
    }
}

fn converted(value: &Theirs, kind: &Kind) -> Value {
    match value {
        Theirs::Bool(flag) => Value::Bool(*flag),
        Theirs::I32(number) => Value::Int((*number).into()),
        Theirs::I64(number) => Value::Int(*number),
        Theirs::U32(number) => Value::Int((*number).into()),
        Theirs::U64(number) => Value::from(&serde_json::json!(number)),
        Theirs::F32(number) => single(*number),
        Theirs::F64(number) => Value::float(*number),
        Theirs::String(text) => Value::text(text),
        Theirs::Bytes(bytes) => blob(bytes),
        Theirs::EnumNumber(number) => match kind.as_enum().unwrap().get_value(*number) {
            Some(symbol) => Value::text(symbol.name()),
            None => Value::Int((*number).into()),
        },
        Theirs::Message(inner) => message(inner),
        Theirs::List(items) => {
            Value::List(items.iter().map(|item| converted(item, kind)).collect())
        }
        Theirs::Map(entries) => {
            let kind = kind.as_message().unwrap().map_entry_value_field().kind();
            let name = |key: &MapKey| {
                key.as_str().map_or_else(|| key.as_i32().unwrap().to_string(), Into::into)
            };
            Value::Object(
                entries.iter().map(|(key, it)| (name(key).into(), converted(it, &kind))).collect(),
            )
        }
    }
}
