//! The outlines of streams: from their schemas, or from the patterns that write them.

use ahash::AHashMap;

use super::infer::Scope;
use super::{Outline, json_schema};
use crate::catalog::{Catalog, Format, Stream};
use crate::event::Text;
use crate::format::{DecodeError, Reason, SchemaKind, Schemas, avro, protobuf};
use crate::language::{Pattern, Sink};

pub struct Outlines<'a> {
    catalog: &'a Catalog,
    schemas: &'a dyn Schemas,
    events: AHashMap<Text, Result<Outline, DecodeError>>,
}

impl<'a> Outlines<'a> {
    pub fn new(catalog: &'a Catalog, schemas: &'a dyn Schemas) -> Self {
        Self { catalog, schemas, events: AHashMap::new() }
    }

    /// What the stream's own schema, or the newest of its subject, says of its records.
    pub fn of_records(&self, stream: &Stream) -> Result<Outline, DecodeError> {
        let outline = match (&stream.schema, &stream.topic) {
            (Some(schema), _) => of_schema(SchemaKind::of(stream.format), &schema.0, &[]),
            (None, Some(topic)) if stream.format != Format::Json => {
                match self.schemas.latest(&format!("{topic}-value"))? {
                    Some(schema) => of_schema(schema.kind, &schema.text, &schema.references),
                    None => Ok(Outline::Unknown),
                }
            }
            _ => Ok(Outline::Unknown),
        };
        outline.map_err(|cause| Reason::UnknownSchema.because(cause))
    }

    /// The outline of the stream's events, before `fields` is applied.
    pub fn of_events(&mut self, stream: &Stream) -> Result<Outline, DecodeError> {
        if let Some(known) = self.events.get(&stream.name) {
            return known.clone();
        }
        let item = |outline| match outline {
            Outline::List(item) => *item,
            other => other,
        };
        let outline = match (stream.fed_by_patterns, &stream.unnest) {
            (true, _) => self.of_matches(stream),
            (false, None) => self.of_records(stream).map(item),
            (false, Some(path)) => self.of_records(stream).and_then(|records| {
                let fault =
                    |fault| Reason::NotAnObject.because(format!("`unnest`: the schema {fault}"));
                item(records).at(path).map(item).map_err(fault)
            }),
        };
        self.events.insert(stream.name.clone(), outline.clone());
        outline
    }

    fn of_matches(&mut self, stream: &Stream) -> Result<Outline, DecodeError> {
        let sink = Sink::Stream(stream.name.clone());
        let patterns = self.catalog.patterns.iter().map(|definition| &definition.pattern);
        let writers = patterns.filter(|pattern| pattern.sinks.iter().any(|it| it.0 == sink));
        let records = writers.map(|pattern| Ok(self.scope(pattern)?.record()));
        records.collect::<Result<Vec<_>, _>>().map(Outline::any_of)
    }

    pub(super) fn scope<'p>(&mut self, pattern: &'p Pattern) -> Result<Scope<'p>, DecodeError>
    where
        'a: 'p,
    {
        let mut variables = Vec::new();
        for variable in &pattern.variables {
            variables.push(match self.catalog.streams.get(&variable.stream) {
                Some(stream) => (self.of_events(stream)?, &stream.fields[..]),
                None => (Outline::Unknown, &[][..]),
            });
        }
        Ok(Scope { pattern, variables })
    }
}

fn of_schema(
    kind: SchemaKind,
    text: &str,
    references: &[(String, String)],
) -> Result<Outline, String> {
    match kind {
        SchemaKind::Avro => Ok(avro::Types::parse(text, references)?.outline()),
        SchemaKind::Json => json_schema::outline(text, references),
        SchemaKind::Protobuf => {
            // Each record says which message it holds. One that is a field of another is unlikely.
            let file = protobuf::compile(text, references)?;
            let held: Vec<_> = file
                .messages()
                .flat_map(|outer| {
                    let kinds = outer.fields().map(|field| field.kind());
                    kinds.filter(|kind| kind.as_message() != Some(&outer)).collect::<Vec<_>>()
                })
                .collect();
            let is_held = |message: &_| held.iter().any(|kind| kind.as_message() == Some(message));
            let roots =
                file.messages().enumerate().filter(|(i, message)| *i == 0 || !is_held(message));
            Ok(Outline::any_of(roots.map(|(_, root)| protobuf::Messages::new(root).outline())))
        }
    }
}
