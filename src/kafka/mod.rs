//! The log interface on rdkafka, topic administration and the registry client.

mod admin;
mod admin_requests;
mod client;
mod cluster;
mod committer;
mod connection;
mod context;
mod error;
mod fencing;
mod fetcher;
mod group_offsets;
mod log;
mod member;
mod message;
#[cfg(feature = "aws-msk-iam")]
mod msk_iam;
mod oauth;
mod producer;
pub mod registry;
mod replication;
mod sasl;
mod send_offsets;
mod topic_creation;
mod topic_limits;
mod topic_rules;

pub use crate::runtime::Seek;
pub use admin::{AdminLog, NewTopics};
pub use cluster::Cluster;
pub use connection::{Connection, check_topic_name};
pub use fetcher::Fetcher;
pub use group_offsets::GroupOffsets;
pub use log::WorkerLog;
pub use message::Message;
