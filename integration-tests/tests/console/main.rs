//! The demo, the HTTP API and the console. All but `stage` run on the demo's own broker, which proves
//! nothing about Kafka's guarantees: `../kafka/api.rs` has what needs a real one.

mod api;
mod browser;
mod demo;
mod node;
mod safety;
mod stage;
