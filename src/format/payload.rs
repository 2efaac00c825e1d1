//! Picks the reader for a record's key or value: by the stream's format, or by the record's schema.

use std::sync::Arc;

use ahash::AHashMap;

use super::error::{DecodeError, Reason};
use super::json;
use super::record::Record;
use super::schemas::{SchemaId, SchemaKind, Schemas};
use super::shape::Shape;
use super::wire::{self, Frame, Part};
use super::{avro, connect, protobuf};
use crate::catalog::{Format, Schema};
use crate::event::Value;

pub struct Payloads {
    format: Format,
    shape: Shape,
    json: json::Projector,
    /// The stream's own schema, which stands in for the registry's.
    given: Option<Result<Compiled, DecodeError>>,
    schemas: Arc<dyn Schemas>,
    has_registry: bool,
    /// By [`Part`].
    subjects: [String; 2],
    /// By [`Part`] too, as the key's subject may be in another context than the value's.
    compiled: [AHashMap<SchemaId, Result<Compiled, DecodeError>>; 2],
    keys: Option<Keys>,
}

/// What a topic's subjects say of its keys.
#[derive(Clone, Copy)]
enum Keys {
    Registered,
    /// Only its values have a subject.
    Plain,
    /// Its subjects are not named for it.
    Unknown,
}

enum Compiled {
    Json,
    Avro(avro::Projector, connect::Conversion),
    Protobuf(protobuf::Readers),
}

/// Bytes without their frame, and what reads them.
pub enum Body<'a> {
    Json(&'a mut json::Projector, &'a [u8]),
    Avro(&'a avro::Projector, &'a connect::Conversion, &'a [u8]),
    Protobuf(&'a protobuf::Projector, &'a [u8]),
}

impl Payloads {
    pub fn new(
        format: Format,
        schema: Option<&Schema>,
        shape: &Shape,
        (schemas, topic): (Arc<dyn Schemas>, &str),
    ) -> Self {
        let given =
            schema.map(|schema| Compiled::new(SchemaKind::of(format), &schema.0, &[], shape));
        let json = json::Projector::new(shape);
        Self {
            format,
            shape: shape.clone(),
            json,
            given,
            has_registry: schemas.is_configured(),
            schemas,
            subjects: [format!("{topic}-key"), format!("{topic}-value")],
            compiled: Default::default(),
            keys: None,
        }
    }

    /// Fills `slots` from the value. False if that is no object, and must be read whole.
    #[inline(always)]
    pub fn project(&mut self, record: &Record, slots: &mut [Value]) -> Result<bool, DecodeError> {
        if self.format == Format::Json && record.value.first() == Some(&b'{') {
            return self.json.project(record.value, slots);
        }
        self.project_other(record, slots)
    }

    #[inline(never)]
    fn project_other(&mut self, record: &Record, slots: &mut [Value]) -> Result<bool, DecodeError> {
        if let Some(Ok(Compiled::Avro(plain, _))) = &self.given
            && !self.has_registry
        {
            return plain.project(record.value, slots);
        }
        match self.body(record)? {
            Body::Json(projector, bytes) => projector.project(bytes, slots),
            Body::Avro(projector, _, bytes) => projector.project(bytes, slots),
            Body::Protobuf(projector, bytes) => projector.project(bytes, slots),
        }
    }

    /// What `read` makes of the record's key, if that was written through the registry.
    pub fn registered_key<T>(
        &mut self,
        record: &Record,
        read: impl FnOnce(Body) -> Result<T, DecodeError>,
    ) -> Result<Option<T>, DecodeError> {
        let Some(key) = record.key else { return Ok(None) };
        if let Some(frame) = wire::frame(Part::Key, key, record.headers)
            && self.has_registry
            && frame.id != SchemaId::Number(0)
            && (self.format != Format::Json || frame.in_header.is_some())
        {
            // A binary number's or UUID's leading zero bytes look like a frame.
            let may_be_binary = frame.in_header.is_none() && matches!(key.len(), 8 | 16);
            if !may_be_binary || self.may_name_a_key(frame.id, record)? {
                match self.registered(Part::Key, frame).and_then(read) {
                    Err(DecodeError::Bad { .. }) if may_be_binary => {}
                    read => return read.map(Some).map_err(|error| error.within("the key")),
                }
            }
        }
        Ok(None)
    }

    /// Such bytes often fit some schema by chance, so the topic's subjects decide.
    fn may_name_a_key(&mut self, id: SchemaId, record: &Record) -> Result<bool, DecodeError> {
        let exists = |part: Part| match self.schemas.latest(&self.subjects[part as usize]) {
            Err(DecodeError::Bad { .. }) => Ok(false),
            found => found.map(|schema| schema.is_some()),
        };
        let keys = match self.keys {
            Some(keys) => keys,
            None if exists(Part::Key)? => Keys::Registered,
            None if exists(Part::Value)? => Keys::Plain,
            None => Keys::Unknown,
        };
        Ok(match self.keys.insert(keys) {
            Keys::Registered => true,
            Keys::Plain => false,
            Keys::Unknown => {
                wire::frame(Part::Value, record.value, record.headers).is_none_or(|it| it.id != id)
            }
        })
    }

    #[inline]
    pub fn body<'a>(&'a mut self, record: &Record<'a>) -> Result<Body<'a>, DecodeError> {
        let bytes = record.value;
        let frame = wire::frame(Part::Value, bytes, record.headers);
        // Plain Avro may begin with any byte, so a frame counts only if the record doesn't fit.
        let frame = frame.filter(|_| match &self.given {
            Some(Ok(Compiled::Avro(plain, _))) => {
                self.has_registry && plain.types().length(bytes) != Ok(bytes.len())
            }
            _ => true,
        });
        match (self.format, frame) {
            (Format::Json, Some(Frame { id, in_header: None, .. })) => Err(Reason::Malformed
                .because(format!(
                    "the record is not JSON, but names schema {id}; \
                 set the stream's `format` to avro, protobuf or json-schema"
                ))),
            (Format::Json, _) | (Format::JsonSchema, None) => {
                Ok(Body::Json(&mut self.json, bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes)))
            }
            (Format::JsonSchema, Some(frame)) if !self.has_registry => {
                Ok(Body::Json(&mut self.json, frame.body))
            }
            (format, Some(frame)) if self.given.is_none() || format == Format::Avro => {
                self.registered(Part::Value, frame)
            }
            (_, frame) => match &mut self.given {
                Some(Ok(given)) => {
                    let (indexes, bytes) =
                        frame.map_or((Some(&[][..]), bytes), |f| (f.in_header, f.body));
                    given.body(indexes, bytes, &self.shape, &mut self.json)
                }
                Some(Err(error)) => Err(error.clone()),
                None => Err(Reason::UnknownSchema.because(
                    "the record names no schema, in its first bytes or in a header; \
                     if it was written without a registry, set the stream's `schema`",
                )),
            },
        }
    }

    #[inline]
    fn registered<'a>(&'a mut self, part: Part, frame: Frame<'a>) -> Result<Body<'a>, DecodeError> {
        use std::collections::hash_map::Entry;
        let compiled = match self.compiled[part as usize].entry(frame.id) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                let schema = self.schemas.by_id(frame.id, &self.subjects[part as usize])?;
                // A new schema may be of a new producer, with other keys.
                self.keys = None;
                let compiled =
                    Compiled::new(schema.kind, &schema.text, &schema.references, &self.shape);
                place.insert(
                    compiled.map_err(|error| error.within(format_args!("schema {}", frame.id))),
                )
            }
        };
        match compiled {
            Ok(compiled) => compiled.body(frame.in_header, frame.body, &self.shape, &mut self.json),
            Err(error) => Err(error.clone()),
        }
    }
}

impl Compiled {
    fn new(
        kind: SchemaKind,
        text: &str,
        references: &[(String, String)],
        shape: &Shape,
    ) -> Result<Self, DecodeError> {
        let compiled = match kind {
            SchemaKind::Json => Ok(Self::Json),
            SchemaKind::Avro => avro::Types::parse(text, references).map(|types| {
                Self::Avro(
                    avro::Projector::new(types, shape),
                    connect::Conversion::of_avro(text, references),
                )
            }),
            SchemaKind::Protobuf => protobuf::Readers::new(text, references).map(Self::Protobuf),
        };
        compiled.map_err(|cause| Reason::UnknownSchema.because(cause))
    }

    /// Protobuf's message indexes are `apart`, where none means the first, or else lead `bytes`.
    #[inline]
    fn body<'a>(
        &'a mut self,
        apart: Option<&[u8]>,
        mut bytes: &'a [u8],
        shape: &Shape,
        json: &'a mut json::Projector,
    ) -> Result<Body<'a>, DecodeError> {
        let readers = match self {
            Self::Json => return Ok(Body::Json(json, bytes)),
            Self::Avro(projector, named) => return Ok(Body::Avro(projector, named, bytes)),
            Self::Protobuf(readers) => readers,
        };
        let indexes = match apart {
            Some([]) => protobuf::read_indexes(&mut &[0][..]),
            Some(mut apart) => protobuf::read_indexes(&mut apart),
            None => protobuf::read_indexes(&mut bytes),
        };
        let indexes = indexes.map_err(|fault| fault.explain("Protobuf"))?;
        Ok(Body::Protobuf(readers.pick(indexes, bytes, shape)?, bytes))
    }
}
