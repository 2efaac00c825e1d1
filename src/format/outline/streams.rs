//! The outlines of streams: from their schemas, or from the patterns that write them.

use ahash::AHashMap;

use super::infer::Scope;
use super::{Outline, json_schema};
use crate::catalog::{Catalog, FieldType, Format, Stream};
use crate::event::Text;
use crate::format::connect::Conversion;
use crate::format::text::LineParser;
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
        let of_schema = |kind, text: &str, references: &[_]| {
            let mut outline = of_schema(kind, text, references)?;
            if stream.dialect.connect && kind == SchemaKind::Avro {
                Conversion::of_avro(text, references).apply_to_outline(&mut outline);
            }
            Ok::<_, String>(outline)
        };
        let outline = match (&stream.schema, &stream.topic) {
            _ if stream.format == Format::Text => {
                let parser = LineParser::new(stream.parse.as_deref());
                Ok(Outline::Object(parser.names().map(|name| (name, Outline::Text)).collect()))
            }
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

    /// The outline of the stream's events, before `fields` gives them their types.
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
        let outline = outline.map(|events| reshaped(events, stream));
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

/// The outline after `json` fields and `explode`. A record that is a string may hold any object.
fn reshaped(events: Outline, stream: &Stream) -> Outline {
    let mut events = if events == Outline::Text { Outline::Unknown } else { events };
    for (path, _) in stream.fields.iter().filter(|(_, to)| *to == FieldType::Json) {
        events.change_along(path, &|field, is_last| {
            if is_last {
                *field = Outline::Unknown;
            }
        });
    }
    events.change_along(stream.explode.as_deref().unwrap_or_default(), &|field, is_last| {
        while let Outline::List(item) = field {
            *field = std::mem::take(item);
            if is_last {
                break;
            }
        }
    });
    events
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
