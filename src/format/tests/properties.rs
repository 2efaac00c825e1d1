//! Generated records, whole and damaged, against serde_json, apache-avro and prost-reflect.
//! `SEQUELA_FORMAT_CASES` sets how many.

use apache_avro::Schema;
use apache_avro::schema::InnerDecimalSchema;
use apache_avro::types::Value as Avro;
use apache_avro::writer::datum::GenericDatumWriter;
use fastrand::Rng;
use prost_reflect::prost::Message;
use prost_reflect::{DynamicMessage, Kind, MessageDescriptor, Value as Proto};

use super::*;
use crate::testing::agreement::{self, avro_library, protobuf_library};

fn cases() -> impl Iterator<Item = Rng> {
    let count = std::env::var("SEQUELA_FORMAT_CASES").map_or(1_000, |text| text.parse().unwrap());
    (0..count).map(Rng::with_seed)
}

fn pick<T: Clone>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())].clone()
}

fn damaged(random: &mut Rng, bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    let (at, any) = (random.usize(..=bytes.len()), random.u8(..));
    let byte = if random.bool() { any } else { pick(random, b"\"\\{}[],:.-e0 \n") };
    match random.u8(..4) {
        0 => bytes.truncate(at),
        1 if at < bytes.len() => bytes[at] = byte,
        2 if at < bytes.len() => drop(bytes.remove(at)),
        _ => bytes.insert(at, byte),
    }
    bytes
}

/// Of any size, small ones as likely as large.
fn integer(random: &mut Rng) -> i64 {
    random.i64(..) >> random.u32(..64)
}

fn text(random: &mut Rng) -> String {
    (0..random.usize(..6))
        .map(|_| pick(random, &["a", "b", "é", "😀", "\"", "\n", "long enough"]))
        .collect()
}

fn json_text(random: &mut Rng, depth: u32) -> String {
    const NAMES: [&str; 11] =
        ["b.a", "b.b", "b.c", "a", "b", "c", "d", "ts", "\\u0061", "", "a_long_name_of_a_field"];
    const ODD: [&str; 16] = [
        "NaN",
        "-Infinity",
        "null",
        "true",
        "false",
        "-0",
        "-0.0",
        "1E400",
        "1e-400",
        "9223372036854775808",
        "-9223372036854775808",
        "0.1e+2",
        r#""\ud83d\ude00""#,
        r#""\ud83d""#,
        r#""\/\b\f\u0000""#,
        "01",
    ];
    let space = pick(random, &["", "", "", " ", "\t\r"]);
    let members = |random: &mut Rng, named: bool| {
        let count = random.usize(1..5);
        let member = |_| {
            let name =
                if named { format!("\"{}\":{space}", pick(random, &NAMES)) } else { "".into() };
            name + &json_text(random, depth + 1)
        };
        (0..count).map(member).collect::<Vec<_>>().join(&format!(",{space}"))
    };
    match if depth == 0 { 0 } else { random.u8(if depth < 4 { 0..9 } else { 3..9 }) } {
        0 | 1 => format!("{{{}{space}}}", members(random, true)),
        2 => format!("[{space}{}]", members(random, false)),
        3 => integer(random).to_string(),
        4 => format!("{}.{}", integer(random), integer(random).unsigned_abs()),
        5 => format!("{:?}", f64::from_bits(random.u64(..))),
        6 => serde_json::to_string(&text(random)).unwrap(),
        7 => pick(random, &["{}", "[]"]).into(),
        _ => pick(random, &ODD).into(),
    }
}

#[test]
fn json_agrees_with_serde_json() {
    for mut random in cases() {
        let (first, second) =
            (json_text(&mut random, 0).into_bytes(), json_text(&mut random, 0).into_bytes());
        let broken = [damaged(&mut random, &first), damaged(&mut random, &second)];
        agreement::json(&[&*first, &broken[0], &first, &second, &broken[1], &second].join(&b'\n'));
    }
}

#[test]
fn times_and_durations_are_written_as_serde_writes_them() {
    for mut random in cases() {
        let micros = integer(&mut random);
        let whole = micros / 1_000 * 1_000;
        let all = [Value::Timestamp(micros), Value::Timestamp(whole), Value::Duration(micros)];
        let (value, mut written) = (Value::List(all.into()), Vec::new());
        write_json(&value, &mut written);
        assert_eq!(String::from_utf8(written).unwrap(), value.to_string());
    }
}

fn avro_value(random: &mut Rng, schema: &Schema, both: &avro_library::Both, depth: u32) -> Avro {
    let bytes = |random: &mut Rng, count| (0..count).map(|_| random.u8(..)).collect::<Vec<_>>();
    let (number, count) = (integer(random), if depth < 5 { random.usize(..3) } else { 0 });
    let inner = |random: &mut Rng, schema| avro_value(random, schema, both, depth + 1);
    match schema {
        Schema::Null => Avro::Null,
        Schema::Boolean => Avro::Boolean(random.bool()),
        Schema::Int => Avro::Int(number as i32),
        Schema::Long => Avro::Long(number),
        Schema::Float => Avro::Float(f32::from_bits(random.u32(..))),
        Schema::Double => Avro::Double(f64::from_bits(random.u64(..))),
        Schema::String => Avro::String(text(random)),
        Schema::Bytes => Avro::Bytes(bytes(random, count)),
        Schema::Fixed(fixed) => Avro::Fixed(fixed.size, bytes(random, fixed.size)),
        Schema::Enum(choice) => Avro::Enum(count as u32, choice.symbols[count].clone()),
        Schema::Array(array) => {
            Avro::Array((0..count).map(|_| inner(random, &array.items)).collect())
        }
        Schema::Map(map) => Avro::Map(
            (0..count)
                .map(|_| (pick(random, &["a", "é"]).into(), inner(random, &map.types)))
                .collect(),
        ),
        Schema::Union(union) => {
            let index = if depth < 6 { random.usize(..union.variants().len()) } else { 0 };
            Avro::Union(index as u32, inner(random, &union.variants()[index]).into())
        }
        Schema::Record(record) => Avro::Record(
            record.fields.iter().map(|it| (it.name.clone(), inner(random, &it.schema))).collect(),
        ),
        Schema::Decimal(decimal) => match &decimal.inner {
            InnerDecimalSchema::Bytes => Avro::Decimal(bytes(random, 1 + count * 5).into()),
            InnerDecimalSchema::Fixed(_) => {
                Avro::Decimal(i64::from(number as i32).to_be_bytes()[3..].into())
            }
        },
        Schema::BigDecimal => {
            Avro::BigDecimal(apache_avro::BigDecimal::new(number.into(), random.i64(-3..20)))
        }
        Schema::Uuid(_) => Avro::Uuid(apache_avro::Uuid::from_u128(random.u128(..))),
        Schema::Date => Avro::Date(number as i16 as i32),
        Schema::TimeMillis => Avro::TimeMillis(number as i32),
        Schema::TimeMicros => Avro::TimeMicros(number),
        Schema::TimestampMillis => Avro::TimestampMillis(number >> 12),
        Schema::TimestampNanos => Avro::TimestampNanos(number),
        Schema::LocalTimestampMicros => Avro::LocalTimestampMicros(number),
        Schema::Duration(_) => {
            Avro::Duration(<[u8; 12]>::try_from(bytes(random, 12)).unwrap().into())
        }
        Schema::Ref { name } => inner(random, &both.names[name]),
        other => panic!("the schema has no {other:?}"),
    }
}

#[test]
fn avro_agrees_with_apache_avro() {
    let both = avro_library::Both::new(avro_library::EVERY_TYPE);
    let writer = GenericDatumWriter::builder(&both.schema).build().unwrap();
    for mut random in cases() {
        let bytes =
            writer.write_value_to_vec(avro_value(&mut random, &both.schema, &both, 0)).unwrap();
        let value = both.compare(&bytes).expect("both read it");
        agreement::avro(&damaged(&mut random, &bytes));
        // Periods and big decimals are only read, so some records are refused or change branch.
        let mut ours = Vec::new();
        if both.ours.types().write(&value, &mut ours).is_ok() {
            assert!(both.compare(&ours).is_some(), "both read what we write");
        }
    }
}

fn protobuf_message(
    random: &mut Rng,
    descriptor: &MessageDescriptor,
    depth: u32,
) -> DynamicMessage {
    let mut message = DynamicMessage::new(descriptor.clone());
    for field in descriptor.fields() {
        if random.u32(..2 + 3 * depth) > 0 || depth > 4 {
            continue;
        }
        let (kind, count) = (field.kind(), random.usize(..4));
        let mut value = |kind: &Kind| protobuf_value(random, kind, depth);
        let value = match kind.as_message().filter(|_| field.is_map()) {
            Some(entry) => {
                let (key, item) =
                    (entry.map_entry_key_field().kind(), entry.map_entry_value_field().kind());
                Proto::Map(
                    (0..count)
                        .map(|_| (value(&key).into_map_key().unwrap(), value(&item)))
                        .collect(),
                )
            }
            None if field.is_list() => Proto::List((0..count).map(|_| value(&kind)).collect()),
            None => value(&kind),
        };
        message.set_field(&field, value);
    }
    message
}

fn protobuf_value(random: &mut Rng, kind: &Kind, depth: u32) -> Proto {
    let number = integer(random);
    match kind {
        Kind::Double => Proto::F64(f64::from_bits(random.u64(..))),
        Kind::Float => Proto::F32(f32::from_bits(random.u32(..))),
        Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 => Proto::I32(number as i32),
        // Also a timestamp's seconds.
        Kind::Int64 => Proto::I64(number >> 22),
        Kind::Sint64 | Kind::Sfixed64 => Proto::I64(number),
        Kind::Uint32 | Kind::Fixed32 => Proto::U32(number as u32),
        Kind::Uint64 | Kind::Fixed64 => Proto::U64(number as u64),
        Kind::Bool => Proto::Bool(random.bool()),
        Kind::String => Proto::String(text(random)),
        Kind::Bytes => Proto::Bytes(text(random).into()),
        Kind::Enum(_) => Proto::EnumNumber(pick(random, &[0, 1, -5, 9])),
        Kind::Message(inner) => Proto::Message(protobuf_message(random, inner, depth + 1)),
    }
}

#[test]
fn protobuf_agrees_with_prost_reflect() {
    for mut random in cases() {
        for both in &*protobuf_library::EVERY_TYPE {
            let mut encoded = || protobuf_message(&mut random, &both.descriptor, 0).encode_to_vec();
            // Two messages in a row are one, merged.
            let (one, two) = (encoded(), [encoded(), encoded()].concat());
            assert!(both.compare(&one).is_some() && both.compare(&two).is_some());
            agreement::protobuf(&damaged(&mut random, &one));
        }
    }
}

#[test]
fn damaged_files_are_read_or_refused() {
    let seeds = concat!(env!("CARGO_MANIFEST_DIR"), "/integration-tests/fuzz/seeds/file");
    let mut seeds: Vec<_> =
        std::fs::read_dir(seeds).unwrap().map(|it| it.unwrap().path()).collect();
    seeds.sort();
    let seeds: Vec<_> = seeds.iter().map(|path| std::fs::read(path).unwrap()).collect();
    for mut random in cases().step_by(4) {
        let seed = pick(&mut random, &seeds);
        agreement::file(&damaged(&mut random, &seed));
    }
}
