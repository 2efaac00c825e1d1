//! Starting, stopping, and what the log says.

use std::net::TcpListener;

use integration_tests::{App, Kafka, shared_kafka};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::BaseRecord;
use rdkafka::{Offset, TopicPartitionList};
use serde_json::Value;

use crate::{LONG_AGO, PAIRS, assert_finds_a_pair, assert_refuses_to_run, pair, pairs_app, users};

/// A port of ours on which nothing speaks Kafka.
fn no_broker() -> Kafka {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let kafka = Kafka::at(&listener.local_addr().unwrap().to_string());
    std::thread::spawn(move || listener.incoming().for_each(drop));
    kafka
}

#[test]
fn an_unreachable_broker_is_named_and_waited_for() {
    let app = App::new(&no_broker(), PAIRS);
    let mut service = app.spawn();
    service.wait_for_log(&format!("cannot reach Kafka at {}", app.kafka.servers()));
    assert_eq!((service.get("/healthz").0, service.get("/readyz").0), (200, 503));
    service.stop();
}

#[test]
fn bad_settings_and_patterns_are_named_before_anything_starts() {
    let mut app = App::new(&no_broker(), &PAIRS.replace("WITHIN", "WITHN"));
    assert_refuses_to_run(&app, "WITHN");
    app.write("patterns/main.yaml", PAIRS);
    let taken = app.kafka.servers().to_owned();
    assert_refuses_to_run(app.set("http/listen", &taken), "`http.listen`");
    assert_refuses_to_run(app.set("treads", "1"), "did you mean `threads`?");
}

#[test]
fn the_log_is_json_on_request_and_quiet_when_all_is_well() {
    let mut app = pairs_app(shared_kafka());
    let log = assert_finds_a_pair(app.set("log/format", "json").set("threads", "2"));
    for line in log.lines() {
        let entry: Value = serde_json::from_str(line).unwrap();
        assert_eq!(entry["level"], "INFO", "{line}");
    }
    assert!((1..40).contains(&log.lines().count()), "{log}");
}

#[test]
fn input_offsets_are_committed_for_lag_tools() {
    let app = pairs_app(shared_kafka());
    assert_finds_a_pair(&app);
    let tool: BaseConsumer = app.kafka.config().set("group.id", &app.id).create().unwrap();
    let mut input = TopicPartitionList::new();
    input.add_partition(&app.name("APP.events"), 0);
    let committed = tool.committed_offsets(input, std::time::Duration::from_secs(60)).unwrap();
    assert_eq!(committed.elements()[0].offset(), Offset::Offset(2));
}

/// Three pairs, ten seconds apart, whose records' timestamps are their times.
pub fn three_pairs() -> App {
    let app = pairs_app(shared_kafka());
    let (topic, writer) = (app.name("APP.events"), app.kafka.writer());
    for event in [pair("ann", 0), pair("bob", 10), pair("cy", 20)].concat() {
        let (time, text) = (event["ts"].as_i64().unwrap(), event.to_string());
        writer.send_record(BaseRecord::to(&topic).timestamp(time).payload(text.as_bytes()));
    }
    writer.flush();
    app
}

#[test]
fn start_from_a_time_skips_earlier_records() {
    let mut app = three_pairs();
    // The first half of bob's pair is before it.
    let _service = app.set("start_from", "2025-01-15T00:00:11Z").start();
    assert_eq!(users(app.reader("APP.pairs").at_least(1)), ["cy"]);
}

#[test]
fn start_from_latest_counts_only_once() {
    let mut app = three_pairs();
    app.set("start_from", "latest").start().stop();
    app.produce("APP.events", &pair("dee", 30));
    let _service = app.start();
    assert_eq!(users(app.reader("APP.pairs").at_least(1)), ["dee"]);
}

#[test]
fn report_from_only_warms_up_the_state_before_it() {
    let mut app = three_pairs();
    let _service = app.set("report_from", &(LONG_AGO + 11_000).to_string()).start();
    let mut found = users(app.reader("APP.pairs").at_least(2));
    found.sort();
    assert_eq!(found, ["bob", "cy"]);
}
