//! `connect: true`: what Kafka Connect's converters, and so Debezium, put around and into a record.

mod envelope;
mod named;
mod schema;

pub use envelope::{Envelopes, payload};
pub use schema::Conversion;
