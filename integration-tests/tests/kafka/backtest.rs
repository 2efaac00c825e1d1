//! `replay --config`, on real topics.

use std::time::Duration;

use integration_tests::{App, shared_kafka, wait_for};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::BaseRecord;
use serde_json::json;

use crate::LONG_AGO;

const PATTERNS: &str = "
streams:
  events: {topic: APP.events, time: ts, lateness: 0s}
  again: {topic: APP.events, time: ts, lateness: 0s}
tables:
  names: {topic: APP.names, key: user}
patterns:
  - |
    PATTERN pair := A SEQ B FROM events AS A, again AS B PARTITION BY user
    WHERE A.step = 1 AND B.step = 2 WITHIN 1 MINUTE SELECT LOOKUP(names, user).name AS name INTO APP.pairs
";

#[test]
fn a_backtest_reads_its_stretch_and_leaves_no_trace() {
    let app = App::new(shared_kafka(), PATTERNS);
    let backtest = |from: i64, to: i64| {
        let [from, to] = [from, to].map(|second| (LONG_AGO + 1000 * second).to_string());
        let output = app.command("replay").args(["--from", &from, "--to", &to]).output().unwrap();
        [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap())
    };
    assert_eq!(backtest(0, 1)[1], app.name("error: there is no topic `APP.names`\n"));

    app.create_topic("APP.names", 1);
    app.create_topic("APP.events", 3);
    let (topic, writer) = (app.name("APP.events"), app.kafka.writer());
    for number in 0..10 {
        let user = format!("u{number}");
        writer.send(&app.name("APP.names"), 0, &json!({"user": user, "name": number}).to_string());
        for (partition, event) in crate::pair(&user, number * 3_600).iter().enumerate() {
            let (value, time) = (event.to_string(), event["ts"].as_i64().unwrap());
            let record =
                BaseRecord::to(&topic).partition(partition as i32).payload(value.as_bytes());
            writer.send_record(record.timestamp(time));
        }
    }
    writer.send(&topic, 2, "broken");
    writer.flush();

    // The end falls between the two events of the seventh pair.
    let [matches, messages] = backtest(3 * 3_600, 6 * 3_600 + 1);
    assert_eq!(matches, "{\"name\":3}\n{\"name\":4}\n{\"name\":5}\n");
    assert!(
        messages.contains(&format!("warning: {topic}[2] offset 0: invalid JSON")),
        "{messages}"
    );
    assert!(messages.contains("read 14, matched 3, late 0"), "{messages}");
    assert_eq!(backtest(0, 1 << 32)[0].lines().count(), 10);

    for made in ["APP.pairs", "APP-dead-letters"] {
        assert!(!app.kafka.has_topic(&app.name(made)));
    }
    let lookup: BaseConsumer = app.kafka.config().create().unwrap();
    let groups =
        wait_for("the groups", || lookup.fetch_group_list(None, Duration::from_secs(5)).ok());
    assert!(groups.groups().iter().all(|group| !group.name().contains(&app.id)));
}

#[test]
fn a_backtest_warms_up_from_before_its_start_and_counts_what_retention_makes_it_withhold() {
    let patterns = "
streams:
  events: {topic: APP.events, time: ts, lateness: 0s}
patterns:
  - |
    PATTERN unseen := NOT B SEQ A FROM events AS A, events AS B PARTITION BY user
    WITHIN 30 DAYS SELECT user INTO APP.unseen";
    const DAY: i64 = 86_400;
    let app = App::new(shared_kafka(), patterns);
    app.create_topic("APP.events", 1);
    let visits = [("ann", 0), ("bob", 20), ("cy", 38), ("ann", 40), ("bob", 40), ("dee", 40)];
    app.produce("APP.events", &visits.map(|(user, day)| crate::step(0, user, day * DAY)));
    let backtest = || {
        let [from, to] =
            [40 * DAY, 40 * DAY + DAY / 2].map(|it| (LONG_AGO + 1000 * it).to_string());
        let output = app.command("replay").args(["--from", &from, "--to", &to]).output().unwrap();
        [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap())
    };
    let [matches, messages] = backtest();
    assert_eq!(matches, "{\"user\":\"ann\"}\n{\"user\":\"dee\"}\n");
    assert!(!messages.contains("withheld"), "{messages}");

    crate::delete_below(&app, "APP.events", 2);
    let [matches, messages] = backtest();
    assert_eq!(matches, "");
    assert!(messages.contains("pattern `unseen`: 3 matches were withheld"), "{messages}");
    assert!(messages.contains("matched 0, late 0, unreadable 0, withheld 3"), "{messages}");
}
