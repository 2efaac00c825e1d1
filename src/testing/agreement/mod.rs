//! Holds our decoders to the libraries' on any bytes. The property tests and the fuzz targets call
//! these functions, each of which panics on a difference.

pub mod avro_library;
pub mod inputs;
pub mod protobuf_library;

use std::io::Cursor;
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};

use crate::catalog::{FieldType, Stream, TimeFormat, TimeSource};
use crate::event::{Column, Projection, StreamId, Text, Value};
use crate::format::shape::Shape;
use crate::format::*;

/// Paths that the generated records of every format tend to have.
const PATHS: [&str; 9] =
    ["a", "b.a", "b.b.c", "c", "c.a", "d.a", "g", "ts", "a_long_name_of_a_field"];

fn path(dotted: &str) -> Vec<Text> {
    dotted.split('.').map(Text::from).collect()
}

fn shape() -> Shape {
    let mut shape = Shape::default();
    PATHS
        .iter()
        .zip(0..)
        .for_each(|(dotted, slot)| assert_eq!(shape.require(&path(dotted), slot), slot));
    shape
}

/// Checks that reading only some fields gives those of the whole record.
fn assert_projects(whole: &Value, project: impl FnOnce(&mut [Value]) -> Result<bool, DecodeError>) {
    let mut slots = vec![Value::Null; PATHS.len()];
    if project(&mut slots).unwrap() {
        let expected = PATHS.map(|dotted| whole.at(&path(dotted)).cloned().unwrap_or_default());
        assert_eq!(format!("{slots:?}"), format!("{expected:?}"));
    } else {
        assert!(!matches!(whole, Value::Object(_)));
    }
}

/// Each line is a record. One reader takes them all, so what it learns from one meets the next.
pub fn json(bytes: &[u8]) {
    let mut projector = crate::format::json::Projector::new(&shape());
    for record in bytes.split(|byte| *byte == b'\n').chain([bytes]) {
        match (parse_json(record), serde_json::from_slice::<serde_json::Value>(&finite(record))) {
            (Ok(ours), Ok(theirs)) => {
                // Past 64 bits theirs is a float.
                let [rounded, theirs] = [&ours, &Value::from(&theirs)].map(Value::without_decimals);
                assert_eq!(format!("{rounded:?}"), format!("{theirs:?}"));
                assert_projects(&ours, |slots| projector.project(record, slots));
                let mut written = Vec::new();
                write_json(&ours, &mut written);
                assert_eq!(written, serde_json::to_vec(&ours).unwrap());
            }
            (Err(_), Err(_)) | (Err(DecodeError::Bad { reason: Reason::TooDeep, .. }), _) => {
                assert_ne!(
                    projector.project(record, &mut vec![Value::Null; PATHS.len()]),
                    Ok(true)
                );
            }
            (ours, theirs) => panic!("{ours:?} and {theirs:?} for {}", record.escape_ascii()),
        }
    }
}

/// The text with null for each number that isn't finite.
fn finite(record: &[u8]) -> std::borrow::Cow<'_, [u8]> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let number = r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?|[+-]?(?i:nan|infinity|inf)";
        Regex::new(&format!(r#"(?s-u)"([^"\\]|\\.)*"|{number}"#)).unwrap()
    });
    TOKEN.replace_all(record, |token: &Captures| {
        let number = String::from_utf8_lossy(&token[0]).parse::<f64>();
        if number.is_ok_and(|it| !it.is_finite()) { b"null".to_vec() } else { token[0].to_vec() }
    })
}

/// A record of a schema that has every type.
pub fn avro(bytes: &[u8]) {
    static BOTH: LazyLock<avro_library::Both> =
        LazyLock::new(|| avro_library::Both::new(avro_library::EVERY_TYPE));
    BOTH.compare(bytes);
}

/// A record of each of two messages that have every type.
pub fn protobuf(bytes: &[u8]) {
    protobuf_library::EVERY_TYPE.iter().for_each(|both| drop(both.compare(bytes)));
}

/// Any file is read to its end or refused, and how its bytes arrive makes no difference to the
/// records of a file that is read.
pub fn file(bytes: &[u8]) {
    let mut stream = Stream::undeclared("s");
    stream.time = TimeSource::Field(path("ts"), TimeFormat::default());
    stream.fields = vec![(path("g"), FieldType::Duration), (path("c"), FieldType::Float)];
    file_of(&stream, bytes);
}

fn file_of(stream: &Stream, bytes: &[u8]) {
    let whole = read_file(stream, Box::new(Cursor::new(bytes.to_vec())));
    let trickled = read_file(stream, Box::new(Trickle(Cursor::new(bytes.to_vec()))));
    if let (Ok(whole), Ok(trickled)) = (whole, trickled) {
        assert_eq!(whole, trickled);
    }
}

/// Each of the paths, then the whole event.
fn projection() -> Projection {
    let columns =
        PATHS.map(|dotted| Column::Field(path(dotted))).into_iter().chain([Column::Whole]);
    Projection { columns: columns.collect() }
}

fn read_file(
    stream: &Stream,
    bytes: Box<dyn std::io::Read + Send>,
) -> std::io::Result<Vec<String>> {
    let projection = projection();
    let mut reader = FileReader::open("file", bytes, &Expected::of_stream(stream, &projection))?;
    let mut decoder = Decoder::for_file(stream, StreamId(0), &projection, reader.schema());
    let (mut chunk, mut outcomes) = (Chunk::default(), Vec::new());
    while reader.read(&mut chunk)? {
        for (line, record) in chunk.records() {
            let mut events = Vec::new();
            let outcome =
                record.map(|bytes| decoder.decode(&Record::bare(bytes, 0), &|_| true, &mut events));
            outcomes.push(format!("{line} {outcome:?} {events:?}"));
        }
    }
    Ok(outcomes)
}

/// Gives three bytes at a time.
struct Trickle(Cursor<Vec<u8>>);

impl std::io::Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let length = buffer.len().min(3);
        self.0.read(&mut buffer[..length])
    }
}

/// A 32-bit float has more than one shortest spelling, so ours stands if it is one of that float.
fn single(theirs: f32, ours: &Value) -> Value {
    match ours {
        Value::Float(number) if number.to_string().parse() == Ok(theirs) => ours.clone(),
        _ => Value::float(theirs.into()),
    }
}
