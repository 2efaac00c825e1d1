mod cells;
mod connect;
mod decoding;
mod files;
mod properties;
mod registries;
mod schemas;
mod shapes;
mod strays;
mod tables;
mod times;

use std::sync::{Arc, Mutex};

use super::*;
use crate::catalog::Catalog;
use crate::event::{Column, Event, Projection, StreamId, Text, Value};

/// A set whose one stream, `s`, has these settings.
fn catalog(settings: &str) -> Catalog {
    let pattern = "PATTERN p := A FROM s AS A INTO out";
    Catalog::from_yaml(&format!("streams:\n  s: {settings}\npatterns: ['{pattern}']")).unwrap()
}

/// Dotted paths; `*` is the whole event, `@` the record's key and `@name` a header.
fn projection(columns: &[&str]) -> Projection {
    let column = |name: &&str| match name.split_at(1) {
        ("*", _) => Column::Whole,
        ("@", "") => Column::RecordKey,
        ("@", header) => Column::Header(header.into()),
        _ => Column::Field(name.split('.').map(Text::from).collect()),
    };
    Projection { columns: columns.iter().map(column).collect() }
}

fn decoder(settings: &str, columns: &[&str], schemas: Arc<dyn Schemas>) -> Decoder {
    Decoder::new(&catalog(settings).streams["s"], StreamId(0), &projection(columns), schemas)
}

/// Each event as its time and its values, or else the reason and the message.
fn shown(decoder: &mut Decoder, record: &Record) -> String {
    let mut events = Vec::new();
    let show =
        |event: &Event| format!("{} {}", event.time, Value::List(event.values.to_vec().into()));
    match decoder.decode(record, &|_| true, &mut events) {
        Ok(()) => events.iter().map(show).collect::<Vec<_>>().join("; "),
        Err(DecodeError::Bad { reason, message }) if events.is_empty() => {
            format!("{}: {message}", reason.as_str())
        }
        Err(other) => format!("{other:?}"),
    }
}

#[track_caller]
fn check(settings: &str, columns: &[&str], cases: &[(&str, &str)]) {
    let mut decoder = decoder(settings, columns, Arc::new(NoRegistry));
    for (json, expected) in cases {
        assert_eq!(shown(&mut decoder, &Record::bare(json.as_bytes(), 0)), *expected, "{json}");
    }
}

/// Subjects and schemas, whose ids count from 1.
#[derive(Default)]
struct InMemory(Mutex<Vec<(String, Arc<Registered>)>>);

impl InMemory {
    fn add(&self, subject: &str, kind: SchemaKind, text: &str, references: &[(&str, &str)]) -> u32 {
        let references = references.iter().map(|(name, text)| (name.to_string(), text.to_string()));
        let schema = Registered { kind, text: text.into(), references: references.collect() };
        let mut all = self.0.lock().unwrap();
        all.push((subject.into(), Arc::new(schema)));
        all.len() as u32
    }
}

impl Schemas for InMemory {
    fn by_id(&self, id: SchemaId, _: &str) -> Result<Arc<Registered>, DecodeError> {
        let number = match id {
            SchemaId::Number(number) => number as usize,
            SchemaId::Guid(guid) => guid as usize,
        };
        let found = self.0.lock().unwrap().get(number.wrapping_sub(1)).map(|it| it.1.clone());
        found.ok_or_else(|| Reason::UnknownSchema.because(format!("no schema {id}")))
    }

    fn latest(&self, subject: &str) -> Result<Option<Arc<Registered>>, DecodeError> {
        Ok(self.0.lock().unwrap().iter().rfind(|it| it.0 == subject).map(|it| it.1.clone()))
    }

    fn register(&self, subject: &str, schema: &str) -> Result<u32, DecodeError> {
        Ok(self.add(subject, SchemaKind::Avro, schema, &[]))
    }
}
