//! One pattern's trouble is its own. The simulation holds a bystander's delay to its bound; here the
//! broker is real, and the bystander's alerts must be exact, and come before the trouble is over.

use std::time::Instant;

use integration_tests::{App, Kafka, Reader, Record, Service, assert_same_matches, block_on};
use integration_tests::{Broker, set_produce_quota, shared_kafka, wait_until};
use rdkafka::admin::{AdminOptions, AlterConfig, ResourceSpecifier};
use serde_json::json;

use crate::secure_broker::secure_broker;
use crate::{LONG_AGO, PAIRS, now_ms, pair, pairs_app, size_from, step, users};

const EACH: &str = "PATTERN each := O FROM orders AS O SELECT O.id INTO APP.each";
const HOUR: i64 = 3_600_000;

/// The patterns read `orders`, beside the bystander `pair`.
fn app_with(kafka: &Kafka, patterns: &[impl AsRef<str>]) -> App {
    let orders =
        "streams:\n  orders: {topic: APP.orders, time: ts, max_future: 2h, idle_after: 200ms}\n";
    let patterns: String = patterns.iter().map(|it| format!("  - {}\n", it.as_ref())).collect();
    let app = App::new(kafka, &(PAIRS.replace("streams:\n", orders) + &patterns));
    app.create_topic("APP.events", 1);
    app.create_topic("APP.orders", 1);
    app
}

/// Has the bystander alert, at least once and until `done`.
#[track_caller]
fn ping_until(app: &App, service: &mut Service, mut done: impl FnMut() -> bool) {
    let mut pairs = app.reader("APP.pairs");
    let (mut expected, mut longest) = (users(pairs.to_end()), 0.0_f32);
    loop {
        let (user, sent) = (format!("user{}", expected.len()), Instant::now());
        app.produce("APP.events", &pair(&user, 2 * expected.len() as i64));
        expected.push(user);
        assert_eq!(users(pairs.at_least(expected.len())), expected);
        assert_eq!(service.exited(), None);
        longest = longest.max(sent.elapsed().as_secs_f32());
        if done() {
            return println!("the bystander's longest wait was {longest:.1} s");
        }
    }
}

fn has(reader: &mut Reader, count: usize) -> impl FnMut() -> bool {
    move || reader.poll().len() >= count
}

fn order(id: &str, time: i64) -> serde_json::Value {
    json!({"id": id, "ts": time})
}

#[test]
fn a_match_without_a_key_for_a_compacted_topic_is_warned_of_and_is_a_dead_letter() {
    let app = app_with(shared_kafka(), &[EACH]);
    app.kafka.create_topic_with(&app.name("APP.each"), 1, &[("cleanup.policy", "compact")]);
    let checked = app.command("check").arg("--deny-warnings").output().unwrap();
    assert!(String::from_utf8_lossy(&checked.stderr).contains("the compacted topic"));
    assert_eq!(checked.status.code(), Some(1));

    app.produce("APP.orders", &[order("a", LONG_AGO)]);
    let mut service = app.start();
    service.wait_for_log("pattern `each` has no PARTITION BY");
    let mut letters = app.reader("APP-dead-letters");
    ping_until(&app, &mut service, has(&mut letters, 1));
    assert_same_matches(letters.to_end(), &[r#"{"id":"a"}"#.into()]);
    assert_eq!(letters.records[0].headers["sequela.error.reason"], "unwritable");
}

#[test]
fn a_match_gets_the_nearest_timestamp_even_where_the_bounds_have_just_changed() {
    let app = app_with(&secure_broker().broker.kafka, &[EACH]);
    let mut service = app.start();
    let topic = app.name("APP.each");
    let bounds = AlterConfig::new(ResourceSpecifier::Topic(&topic))
        .set("message.timestamp.before.max.ms", "3600000")
        .set("message.timestamp.after.max.ms", "3600000");
    block_on(app.kafka.admin().alter_configs([&bounds], &AdminOptions::new())).unwrap();
    secure_broker().await_acls();

    let now = now_ms();
    let times = [LONG_AGO, now - HOUR / 2, now + 3 * HOUR / 2];
    app.produce("APP.orders", &times.map(|time| order("a", time)));
    let mut each = app.reader("APP.each");
    ping_until(&app, &mut service, has(&mut each, 3));
    let half_hours =
        |record: &Record| ((record.timestamp.unwrap() - now) as f64 / HOUR as f64 * 2.0).round();
    let found: Vec<_> = each.to_end().iter().map(half_hours).collect();
    // Where the settings were slow to be read again, a second refusal leaves the time of writing.
    assert!(
        found == [-2.0, -1.0, 2.0]
            || service.log().matches("refuses a record").count() > 0 && found == [0.0; 3],
        "{found:?}"
    );
    assert_eq!(app.reader("APP-dead-letters").to_end().len(), 0);
}

#[test]
fn a_deleted_sink_is_created_again() {
    let app = app_with(shared_kafka(), &[EACH]);
    app.create_topic("APP.each", 3);
    let mut service = app.start();
    app.produce("APP.orders", &[order("a", LONG_AGO)]);
    app.reader("APP.each").at_least(1);
    let topic = app.name("APP.each");
    block_on(app.kafka.admin().delete_topics(&[&topic], &AdminOptions::new())).unwrap();
    // The broker applies changes in order, so once it knows a later topic the sink is gone.
    app.create_topic("APP.later", 1);
    app.produce("APP.orders", &[order("b", LONG_AGO)]);
    service.wait_for_log("is gone, and is created again");
    ping_until(&app, &mut service, || true);
    app.produce("APP.orders", &[order("c", LONG_AGO)]);
    let mut each = app.reader("APP.each");
    wait_until("the last match", || each.poll().last().is_some_and(|it| it.json()["id"] == "c"));
    assert_same_matches(each.to_end(), &[r#"{"id":"b"}"#.into(), r#"{"id":"c"}"#.into()]);
}

#[test]
fn a_slow_pattern_is_named_and_holds_up_no_other() {
    let slow = "PATTERN slow := A SEQ B SEQ C FROM orders AS A, orders AS B, orders AS C \
                PARTITION BY id WITHIN 1m HAVING A.ts + B.ts + C.ts = 3 SELECT id INTO APP.slow";
    let app = app_with(shared_kafka(), &[slow]);
    // Many minutes' work, of which the test waits for none.
    app.produce("APP.orders", &vec![order("a", LONG_AGO); 3_000]);
    let mut service = app.start();
    let steps = |service: &mut Service| {
        service.metric("sequela_search_steps_total{pattern=\"slow\"}").unwrap_or(0.0)
    };
    wait_until("the search to be under way", || steps(&mut service) > 1e6);
    ping_until(&app, &mut service, || true);
    let before = steps(&mut service);
    wait_until("the search to go on", || steps(&mut service) > before);
    service.stop();
}

#[test]
fn the_windows_of_one_instant_go_out_over_many_transactions_through_a_kill() {
    let keys = size_from("SEQUELA_TEST_EVENTS", 20_000) / 10;
    let window = |n| {
        format!(
            "PATTERN w{n} := O+ FROM orders AS O PARTITION BY id WITHIN TUMBLING 1s SELECT id, {n} AS n INTO APP.windows"
        )
    };
    let mut app = app_with(shared_kafka(), &(0..30).map(window).collect::<Vec<_>>());
    app.set("limits/memory", "128MiB").set("kafka/properties/transaction.timeout.ms", "2000");
    app.set("kafka/properties/session.timeout.ms", "2000");
    let orders = (0..keys).map(|key| order(&key.to_string(), LONG_AGO));
    app.produce("APP.orders", &orders.chain([order("later", LONG_AGO + HOUR)]).collect::<Vec<_>>());
    let mut service = app.start();
    let mut windows = app.reader("APP.windows");
    windows.at_least(1);
    service.kill();
    assert!(windows.to_end().len() < 30 * keys, "they went out at once");

    let mut service = app.start();
    ping_until(&app, &mut service, has(&mut windows, 30 * keys));
    println!("the process took at most {} MiB", service.memory("VmHWM") >> 20);
    let all =
        (0..keys).flat_map(|key| (0..30).map(move |n| format!(r#"{{"id":"{key}","n":{n}}}"#)));
    let mut expected: Vec<_> = all.collect();
    expected.sort_unstable();
    assert_same_matches(windows.to_end(), &expected);
}

#[test]
fn a_backlog_drains_under_a_produce_quota() {
    let count = size_from("SEQUELA_TEST_EVENTS", 640_000).max(640_000) / 64;
    let mut app = app_with(&secure_broker().broker.kafka, &[EACH.replace("O.id", "O.id, O.blob")]);
    app.set("kafka/properties/client.id", "APP");
    set_produce_quota(app.kafka.servers(), &app.id, 400_000.0).unwrap();
    secure_broker().await_acls();

    let blob = || (0..1_000).map(|_| fastrand::alphanumeric()).collect::<String>();
    let mut expected: Vec<_> =
        (0..count).map(|id| format!(r#"{{"id":{id},"blob":"{}"}}"#, blob())).collect();
    let timed = |line: &String| line.replacen('{', &format!(r#"{{"ts":{LONG_AGO},"#), 1);
    app.produce("APP.orders", &expected.iter().map(timed).collect::<Vec<_>>());
    let (began, mut service) = (Instant::now(), app.start());
    let mut each = app.reader("APP.each");
    ping_until(&app, &mut service, has(&mut each, count));
    // Kafka lets about 11 seconds' worth through at once.
    assert!(began.elapsed().as_secs_f64() > count as f64 / 400.0 - 15.0, "no quota held it");
    expected.sort_unstable();
    assert_same_matches(each.to_end(), &expected);
    assert!(!service.log().contains("cannot reach Kafka"), "{}", service.log());
}

#[test]
fn a_first_start_on_three_hundred_partitions_takes_few_threads() {
    let app = App::new(shared_kafka(), PAIRS);
    app.create_topic("APP.events", 300);
    let (mut service, mut most) = (app.spawn(), 0.0_f64);
    wait_until("the service to be ready", || {
        most = most.max(service.metric("process_threads").unwrap_or(0.0));
        service.get("/readyz").0 == 200
    });
    assert!(most < 100.0, "{most} threads");
    ping_until(&app, &mut service, || true);
}

#[test]
fn tasks_that_come_back_unchanged_from_a_lost_coordinator_are_not_restored() {
    let broker = Broker::start();
    let mut app = pairs_app(&broker.kafka);
    app.set("kafka/properties/session.timeout.ms", "2000");
    let mut service = app.start();
    app.produce("APP.events", &pair("ann", 0));
    app.produce("APP.events", &[step(1, "bob", 5)]);
    let mut pairs = app.reader("APP.pairs");
    pairs.at_least(1);
    // A commit whose result is unknown needs a restore, so none may be under way.
    let mut last = (0.0, Instant::now());
    wait_until("the commits to end", || {
        let commits = service.metric("sequela_commit_duration_seconds_count").unwrap_or(0.0);
        if commits != last.0 {
            last = (commits, Instant::now());
        }
        last.1.elapsed().as_secs() >= 2
    });
    let restores = service.log().matches("restored and running").count();
    broker.freeze();
    service.wait_for_log("lost the group");
    broker.thaw();
    app.produce("APP.events", &[step(2, "bob", 6)]);
    assert_eq!(users(pairs.at_least(2)), ["ann", "bob"]);
    let log = service.log();
    assert!(
        log.contains("came back unchanged")
            && log.matches("restored and running").count() == restores,
        "{log}"
    );
}
