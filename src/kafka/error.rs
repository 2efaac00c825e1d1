//! Kafka's errors, in words that name the cause.

use rdkafka::error::{KafkaError, RDKafkaErrorCode};

use crate::runtime::{LogError, TopicRefusal};

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot reach Kafka at {servers}: {reason}")]
    Unreachable { servers: String, reason: String },
    #[error("cannot authenticate to Kafka at {servers}: {reason}")]
    Authentication { servers: String, reason: String },
    #[error("missing ACL: this client needs {operation} on {resource} `{name}`")]
    Denied { operation: &'static str, resource: &'static str, name: String },
    #[error(
        "offset {offset} of {topic}[{partition}] is no longer there: retention deleted it, or the \
         topic was made anew"
    )]
    OutOfRange { topic: String, partition: i32, offset: i64 },
    #[error("{}", .0.iter().map(|refusal| &*refusal.why).collect::<Vec<_>>().join("; "))]
    Refused(Vec<TopicRefusal>),
    /// May pass by itself.
    #[error("{0}")]
    Passing(String),
    /// Needs a person.
    #[error("{0}")]
    Lasting(String),
}

impl Error {
    /// Refused credentials may pass too: they may be in the middle of a rotation.
    pub fn may_pass(&self) -> bool {
        matches!(self, Self::Unreachable { .. } | Self::Authentication { .. } | Self::Passing(_))
    }

    pub(super) fn denied_topic(operation: &'static str, topic: &str) -> Self {
        Self::Denied { operation, resource: "topic", name: topic.into() }
    }

    pub(super) fn denied_group(operation: &'static str, group: &str) -> Self {
        Self::Denied { operation, resource: "group", name: group.into() }
    }

    /// For a client that could not be made.
    pub(super) fn creating(error: KafkaError) -> Self {
        Self::Lasting(match error {
            // Its own `Display` would show the value.
            KafkaError::ClientConfig(_, _, name, _) => {
                format!("Kafka property `{name}` is refused")
            }
            KafkaError::ClientCreation(why) => format!("`kafka.properties` are refused: {why}"),
            other => other.to_string(),
        })
    }
}

impl From<Error> for LogError {
    fn from(error: Error) -> Self {
        match error {
            Error::OutOfRange { .. } => Self::OutOfRange(error.to_string()),
            _ if error.may_pass() => Self::Retry(error.to_string()),
            _ => Self::Stop(error.to_string()),
        }
    }
}

/// rdkafka has no code for some of its own errors, such as a failed admin request.
pub(super) fn code_of(error: &KafkaError) -> RDKafkaErrorCode {
    match error {
        KafkaError::AdminOp(code) => *code,
        other => other.rdkafka_error_code().unwrap_or(RDKafkaErrorCode::Unknown),
    }
}
