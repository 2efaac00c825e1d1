//! A flow on real Kafka.

use integration_tests::{App, Record, shared_kafka};
use serde_json::{Value, json};

use crate::LONG_AGO;

const FLOW: &str = "
streams:
  left: {topic: APP.left, time: ts, idle_after: 200ms}
  right: {topic: APP.right, time: ts, idle_after: 200ms}
composites:
  sum_pairs:
    parameters: {within: duration}
    inputs: numbers
    outputs: sums
    flow:
      - pattern: |
          PATTERN pairs := N[2] FROM numbers AS N PARTITION BY game
          WITHIN $within CONSUMING ALL SELECT SUM(N.value) AS value INTO sums
flow:
  - source: left
  - source: right
  - mixer: {from: [left, right], into: numbers}
  - composite: {use: sum_pairs, with: {within: 1h}}
  - splitter: {from: sums, into: {odd: value % 2 = 1, even: value % 2 = 0}}
  - sink: {from: odd, into: APP.odd}
  - sink: {from: even, into: APP.even}
";

fn number(minute: i64, value: i64) -> Value {
    json!({"ts": LONG_AGO + 60_000 * minute, "game": "g", "value": value})
}

fn sums(records: &[Record]) -> Vec<i64> {
    let mut sums: Vec<_> = records.iter().map(|r| r.json()["value"].as_i64().unwrap()).collect();
    sums.sort_unstable();
    sums
}

#[test]
fn a_flow_keeps_its_state_across_a_restart_and_makes_no_topics_of_its_own() {
    let app = App::new(shared_kafka(), FLOW);
    app.create_topic("APP.left", 2);
    app.create_topic("APP.right", 1);
    app.produce("APP.left", &[number(0, 1), number(2, 10)]);
    app.produce("APP.right", &[number(1, 2)]);
    let mut service = app.start();
    let (mut odd, mut even) = (app.reader("APP.odd"), app.reader("APP.even"));
    odd.at_least(1);
    service.stop();

    // The 10 is still waiting for its partner.
    app.produce("APP.right", &[number(3, 20), number(5, 201)]);
    app.produce("APP.left", &[number(4, 100)]);
    let mut service = app.start();
    odd.at_least(2);
    even.at_least(1);
    service.stop();
    assert_eq!((sums(odd.to_end()), sums(even.to_end())), (vec![3, 301], vec![30]));

    let timeout = std::time::Duration::from_secs(30);
    let metadata = app.kafka.admin().inner().fetch_metadata(None, timeout).unwrap();
    let names = metadata.topics().iter().map(|topic| topic.name());
    let mut names = names.filter(|name| name.starts_with(&app.id) || name.starts_with("main"));
    assert_eq!(names.find(|name| name.contains("numbers") || name.contains("sums")), None);
}
