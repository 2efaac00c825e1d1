//! The real workers and stewards, on a model of Kafka, in virtual time.
//!
//! `seeds` lets a seed choose patterns, input and faults, and compares the committed output with
//! that of one engine. `edits` changes the patterns under test meanwhile, and asks its `oracle`.
//! `scenarios` shows each rule of time, of the catalog and of bad input alone.

mod broker;
mod client;
mod edits;
mod group;
mod oracle;
mod scenarios;
mod seeds;
mod workload;
mod world;
