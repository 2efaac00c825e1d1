//! The service on a real broker.

mod access;
mod api;
mod backtest;
mod catalog;
mod changes;
mod connect;
mod diff;
mod faults;
mod flows;
mod isolation;
#[cfg(feature = "kerberos")]
mod kerberos;
mod long_state;
mod managed;
mod manual;
#[cfg(feature = "aws-msk-iam")]
mod msk_iam;
mod operating;
mod outage;
mod placement;
mod records;
mod recovery;
mod registry;
mod registry_stub;
mod registry_trouble;
mod rescale;
mod reset;
mod schemas;
mod secure_broker;
mod security;
mod shop;
mod sigma;
mod soak;
mod three_brokers;
mod time;
mod topics;

use integration_tests::{App, Kafka, Record};
use serde_json::{Value, json};

/// The smallest application that uses every internal topic: two events of one user make a match.
const PAIRS: &str = "
streams:
  events: {topic: APP.events, time: ts, lateness: 0s, idle_after: 200ms}
patterns:
  - |
    PATTERN pair := A SEQ B FROM events AS A, events AS B PARTITION BY user
    WHERE A.step = 1 AND B.step = 2 WITHIN 1 MINUTE SELECT user INTO APP.pairs
";

/// In January 2025, so that it is a backfill.
const LONG_AGO: i64 = 1_736_899_200_000;

fn pairs_app(kafka: &Kafka) -> App {
    let app = App::new(kafka, PAIRS);
    app.create_topic("APP.events", 1);
    app
}

fn step(step: i64, user: &str, second: i64) -> Value {
    json!({"ts": LONG_AGO + 1000 * second, "user": user, "step": step})
}

fn pair(user: &str, second: i64) -> [Value; 2] {
    [step(1, user, second), step(2, user, second + 1)]
}

fn users(records: &[Record]) -> Vec<String> {
    records.iter().map(|record| record.json()["user"].as_str().unwrap().to_owned()).collect()
}

/// Runs a `pairs_app` once, and returns its log.
#[track_caller]
fn assert_finds_a_pair(app: &App) -> String {
    app.produce("APP.events", &pair("ann", 0));
    let mut service = app.start();
    let mut pairs = app.reader("APP.pairs");
    pairs.at_least(1);
    service.stop();
    assert_eq!(users(pairs.to_end()), ["ann"]);
    service.log()
}

/// Starts an instance that must end with status 1, and say this.
#[track_caller]
fn assert_refuses_to_run(app: &App, message: &str) {
    let mut service = app.spawn();
    service.wait_for_log(&app.name(message));
    assert_eq!(service.wait_for_exit().code(), Some(1));
}

/// Does what retention would do to the topic's first partition.
fn delete_below(app: &App, topic: &str, offset: i64) {
    let mut list = rdkafka::TopicPartitionList::new();
    list.add_partition_offset(&app.name(topic), 0, rdkafka::Offset::Offset(offset)).unwrap();
    let (admin, options) = (app.kafka.admin(), rdkafka::admin::AdminOptions::new());
    integration_tests::block_on(admin.delete_records(&list, &options)).unwrap();
}

fn now_ms() -> i64 {
    std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64
}

/// A size that long runs raise.
fn size_from(variable: &str, default: usize) -> usize {
    std::env::var(variable).map_or(default, |size| size.parse().expect("a whole number"))
}
