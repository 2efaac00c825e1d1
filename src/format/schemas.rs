//! What the formats need from a schema registry.

use std::fmt;
use std::sync::Arc;

use super::error::DecodeError;
use crate::catalog::Format;

/// How a record names its schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SchemaId {
    Number(u32),
    Guid(u128),
}

impl fmt::Display for SchemaId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(id) => write!(f, "{id}"),
            Self::Guid(guid) => write!(f, "{}", apache_avro::Uuid::from_u128(*guid)),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SchemaKind {
    Avro,
    Protobuf,
    Json,
}

impl SchemaKind {
    pub fn of(format: Format) -> Self {
        match format {
            Format::Avro => Self::Avro,
            Format::Protobuf => Self::Protobuf,
            Format::Json | Format::JsonSchema | Format::Text => Self::Json,
        }
    }
}

/// A schema with all that it refers to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Registered {
    pub kind: SchemaKind,
    pub text: String,
    /// Names and texts, direct or not, each once and after those that it refers to.
    pub references: Vec<(String, String)>,
}

/// A schema registry. Only a clear answer is [`DecodeError::Bad`]; no answer is `Unavailable`.
pub trait Schemas: Send + Sync {
    /// `subject` is that of the key or value that names the id: each context has its own ids.
    fn by_id(&self, id: SchemaId, subject: &str) -> Result<Arc<Registered>, DecodeError>;

    /// The newest schema of a subject, if the subject exists.
    fn latest(&self, subject: &str) -> Result<Option<Arc<Registered>>, DecodeError>;

    /// Registers an Avro schema and gives its id. A lasting refusal is `Bad`, until it is mended.
    fn register(&self, subject: &str, schema: &str) -> Result<u32, DecodeError>;

    /// Grows with each answer that comes in the background, after which a call that was
    /// `Unavailable` is worth repeating.
    fn answers(&self) -> u64 {
        0
    }

    fn is_configured(&self) -> bool {
        true
    }
}

/// Stands in when the settings name no registry. Records that need one wait; none is lost.
#[derive(Clone, Copy, Debug, Default)]
pub struct NoRegistry;

impl Schemas for NoRegistry {
    fn by_id(&self, id: SchemaId, _: &str) -> Result<Arc<Registered>, DecodeError> {
        Err(DecodeError::Unavailable(format!("schema {id} needs the `schema_registry` setting")))
    }

    fn latest(&self, _: &str) -> Result<Option<Arc<Registered>>, DecodeError> {
        Ok(None)
    }

    fn register(&self, subject: &str, _: &str) -> Result<u32, DecodeError> {
        let message = format!("registering `{subject}` needs the `schema_registry` setting");
        Err(DecodeError::Unavailable(message))
    }

    fn is_configured(&self) -> bool {
        false
    }
}
