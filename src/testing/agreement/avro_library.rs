//! What `apache-avro` reads, as our values.

use std::collections::HashMap;

use apache_avro::Schema;
use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::schema::{Name, ResolvedSchema};
use apache_avro::types::Value as Theirs;

use crate::event::{DAY, Value};
use crate::format::avro::{Projector, Types};
use crate::format::binary::blob;
use crate::format::stray::Parsed;

pub const EVERY_TYPE: &str = r#"{"type": "record", "name": "Node", "fields": [
    {"name": "a", "type": ["null", "boolean", "int", "long", "float", "double", "string", "bytes"]},
    {"name": "b", "type": ["null", "Node"]},
    {"name": "c", "type": {"type": "map", "values": ["null", "string", "Node"]}},
    {"name": "d", "type": {"type": "record", "name": "Inner", "fields": [
        {"name": "a", "type": {"type": "enum", "name": "Suit", "symbols": ["X", "Y", "Z"]}},
        {"name": "b", "type": {"type": "array", "items": ["long", "Suit", "Inner"]}}]}},
    {"name": "e", "type": ["null", {"type": "fixed", "name": "Pair", "size": 2},
        {"type": "int", "logicalType": "date"}, {"type": "long", "logicalType": "timestamp-millis"},
        {"type": "bytes", "logicalType": "decimal", "precision": 30, "scale": 2}]},
    {"name": "f", "type": ["null", {"type": "int", "logicalType": "time-millis"},
        {"type": "long", "logicalType": "timestamp-nanos"}, {"type": "string", "logicalType": "uuid"},
        {"type": "fixed", "name": "Span", "size": 12, "logicalType": "duration"}]},
    {"name": "g", "type": ["null", {"type": "long", "logicalType": "time-micros"},
        {"type": "fixed", "name": "Id", "size": 16, "logicalType": "uuid"},
        {"type": "bytes", "logicalType": "big-decimal"}]},
    {"name": "ts", "type": ["null", {"type": "long", "logicalType": "local-timestamp-micros"},
        {"type": "fixed", "name": "Money", "size": 5, "logicalType": "decimal", "precision": 10, "scale": 3}]}
]}"#;

pub struct Both {
    pub schema: Schema,
    pub names: HashMap<Name, Schema>,
    pub ours: Projector,
}

impl Both {
    pub fn new(text: &str) -> Self {
        let schema = Schema::parse_str(text).unwrap();
        let resolved = ResolvedSchema::new(&schema).unwrap();
        let names =
            resolved.get_names().iter().map(|(name, it)| (name.clone(), (*it).clone())).collect();
        Self {
            names,
            ours: Projector::new(Types::parse(text, &[]).unwrap(), &super::shape()),
            schema,
        }
    }

    /// The record, if both read it. The library is asked second, since it trusts the lengths.
    pub fn compare(&self, bytes: &[u8]) -> Option<Value> {
        let Ok(Parsed { value: ours, has_strays: false }) = self.ours.types().parse_record(bytes)
        else {
            self.ours.project(bytes, &mut vec![Value::Null; super::PATHS.len()]).ok();
            return None;
        };
        super::assert_projects(&ours, |slots| self.ours.project(bytes, slots));
        assert_eq!(self.ours.types().length(bytes), Ok(bytes.len()));
        let reader = GenericDatumReader::builder(&self.schema).build().unwrap();
        let theirs = reader.read_value(&mut &*bytes).ok()?;
        assert_eq!(ours, self.converted(&theirs, &self.schema, &ours));
        Some(ours)
    }

    /// `ours` decides only where the library loses something.
    fn converted(&self, value: &Theirs, schema: &Schema, ours: &Value) -> Value {
        static NULL: Value = Value::Null;
        let field = |name: &str, value, schema| {
            (name.into(), self.converted(value, schema, ours.field(name).unwrap_or(&NULL)))
        };
        match (value, schema) {
            (_, Schema::Ref { name }) => self.converted(value, &self.names[name], ours),
            (Theirs::Union(index, inner), Schema::Union(union)) => {
                self.converted(inner, &union.variants()[*index as usize], ours)
            }
            (Theirs::Array(items), Schema::Array(array)) => {
                let Value::List(own) = ours else { return Value::Null };
                assert_eq!(own.len(), items.len());
                let items = items.iter().zip(own.iter());
                Value::List(items.map(|(it, own)| self.converted(it, &array.items, own)).collect())
            }
            (Theirs::Map(entries), Schema::Map(map)) => Value::Object(
                entries.iter().map(|(name, it)| field(name, it, &map.types)).collect(),
            ),
            (Theirs::Record(fields), Schema::Record(record)) => {
                let fields = fields.iter().zip(&record.fields);
                Value::Object(fields.map(|((name, it), of)| field(name, it, &of.schema)).collect())
            }
            (Theirs::Decimal(number), Schema::Decimal(decimal)) => {
                held(&apache_avro::BigDecimal::new(number.clone().into(), decimal.scale as i64))
            }
            (Theirs::BigDecimal(number), _) => held(number),
            (Theirs::Null, _) => Value::Null,
            (Theirs::Boolean(flag), _) => Value::Bool(*flag),
            (Theirs::Int(number), _) => Value::Int((*number).into()),
            (Theirs::Long(number), _) => Value::Int(*number),
            (Theirs::Float(number), _) => super::single(*number, ours),
            (Theirs::Double(number), _) => Value::float(*number),
            (Theirs::Bytes(bytes) | Theirs::Fixed(_, bytes), _) => blob(bytes),
            (Theirs::String(text) | Theirs::Enum(_, text), _) => Value::text(text),
            // We leave a UUID that is text as it was spelled.
            (Theirs::Uuid(_), Schema::Uuid(apache_avro::schema::UuidSchema::String)) => {
                ours.clone()
            }
            (Theirs::Uuid(uuid), _) => Value::text(uuid.to_string()),
            (Theirs::Date(days), _) => Value::Timestamp(i64::from(*days) * DAY),
            (Theirs::TimeMillis(time), _) => Value::Duration(i64::from(*time) * 1_000),
            (Theirs::TimeMicros(time), _) => Value::Duration(*time),
            (Theirs::TimestampMillis(t) | Theirs::LocalTimestampMillis(t), _) => {
                Value::Timestamp(t * 1_000)
            }
            (Theirs::TimestampMicros(t) | Theirs::LocalTimestampMicros(t), _) => {
                Value::Timestamp(*t)
            }
            (Theirs::TimestampNanos(t) | Theirs::LocalTimestampNanos(t), _) => {
                Value::Timestamp(t.div_euclid(1_000))
            }
            (Theirs::Duration(span), _) => Value::from(&serde_json::json!({
                "months": u32::from(span.months()),
                "days": u32::from(span.days()),
                "milliseconds": u32::from(span.millis()),
            })),
            unfit => panic!("{unfit:?}"),
        }
    }
}

/// Their number to 38 digits and 400 places, or as a float if its whole part is longer.
fn held(number: &apache_avro::BigDecimal) -> Value {
    let (digits, scale) = number.as_bigint_and_exponent();
    let before_point = i128::from(number.digits()) - i128::from(scale);
    if digits.bits() == 0 || before_point < -400 {
        return Value::Int(0);
    }
    if before_point > 38 {
        return format!("{digits}e{}", -i128::from(scale))
            .parse()
            .map_or(Value::Null, Value::float);
    }
    let rounded = number
        .with_scale_round((38 - before_point as i64).min(400), bigdecimal::RoundingMode::HalfUp);
    Value::exact(&rounded).unwrap_or_default()
}
