//! The log interface on rdkafka, topic administration and the registry client.

mod cluster;
mod connection;
mod context;
mod error;
mod fetcher;
mod message;

pub use cluster::{Cluster, Seek};
pub use connection::{Connection, check_topic_name};
pub use error::Error;
pub use fetcher::{Batch, Fetcher};
pub use message::Message;
