//! Under each fault, the committed matches are exactly those of `replay`.

use std::collections::BTreeSet;
use std::time::Duration;

use integration_tests::{
    Broker, Record, Service, TASKS, await_shared_tasks, shared_kafka, wait_until,
};
use rdkafka::producer::Producer;
use serde_json::json;

use crate::shop::{PATTERNS, Shop, events};

fn three_instances(shop: &mut Shop) -> Vec<Service> {
    shop.app.set("kafka/properties/session.timeout.ms", "3000");
    let mut instances: Vec<_> = (0..3).map(|_| shop.app.spawn()).collect();
    await_shared_tasks(&mut instances);
    instances
}

/// So that a fault may meet any step of a commit.
fn at_a_random_moment() {
    std::thread::sleep(Duration::from_millis(fastrand::u64(..150)));
}

/// With the default time-outs and idleness, so the clock stops just past the newest event.
#[test]
fn sigkill_and_a_restart() {
    let patterns = PATTERNS.replace(", idle_after: never", "");
    let mut shop = Shop::with_patterns(shared_kafka(), &patterns);
    shop.app.set("threads", "2");
    shop.feed(events() / 2);
    let mut first = shop.app.spawn();
    shop.alerts().at_least(1);
    first.kill();
    shop.feed(events() / 2);
    let second = shop.app.spawn();
    let expected = shop.replay(&["--until", &shop.time.to_string()]);
    shop.assert_matches(&expected, &mut [second]);
}

#[test]
fn sigkill_at_random_moments() {
    kill_at_random_moments(0);
}

#[test]
#[ignore = "`make faults` runs it"]
fn sigkill_at_random_moments_on_keyed_input() {
    kill_at_random_moments(4);
}

fn kill_at_random_moments(keyed_in_four: u8) {
    let mut shop = Shop::open(shared_kafka());
    shop.keyed_in_four = keyed_in_four;
    shop.feed(1_000);
    let mut instances = three_instances(&mut shop);
    let rounds = (events() / 100_000).max(4);
    for _ in 0..rounds {
        shop.feed_until_matching(events() / rounds / 2);
        shop.feed(events() / rounds / 2);
        at_a_random_moment();
        let victim = &mut instances[fastrand::usize(..3)];
        victim.kill();
        *victim = shop.app.spawn();
    }
    await_shared_tasks(&mut instances);
    shop.close_and_compare(&mut instances);
}

#[test]
fn sigstop_past_the_session_timeout_on_partly_keyed_input() {
    let mut shop = Shop::open(shared_kafka());
    shop.keyed_in_four = 3;
    let mut instances = three_instances(&mut shop);
    for _ in 0..2 {
        shop.feed_until_matching(events() / 6);
        shop.feed(events() / 6);
        at_a_random_moment();
        instances.rotate_left(1);
        instances[0].signal("STOP");
        await_shared_tasks(&mut instances[1..]);
        shop.feed_until_matching(events() / 6);
        instances[0].signal("CONT");
        await_shared_tasks(&mut instances);
    }
    shop.close_and_compare(&mut instances);
}

#[test]
fn keyed_topics_that_gain_partitions_between_sigkills() {
    let mut shop = Shop::open(shared_kafka());
    shop.keyed_in_four = 4;
    let mut instances = three_instances(&mut shop);
    shop.feed_until_matching(events() / 3);
    instances.remove(0).kill();
    shop.grow(&mut instances);
    shop.feed_until_matching(events() / 3);
    shop.feed(events() / 3);
    at_a_random_moment();
    instances.remove(0).kill();
    shop.close_and_compare(&mut instances);
}

#[test]
fn scaling_from_one_to_three_to_two() {
    let mut shop = Shop::open(shared_kafka());
    let mut instances = vec![shop.app.start()];
    shop.feed_until_matching(events() / 4);
    instances.extend([shop.app.spawn(), shop.app.spawn()]);
    shop.feed(events() / 4);
    await_shared_tasks(&mut instances);
    shop.feed_until_matching(events() / 4);
    instances.remove(0).stop();
    shop.feed(events() / 4);
    await_shared_tasks(&mut instances);
    shop.close_and_compare(&mut instances);
}

#[test]
fn a_broker_restart() {
    restart_the_broker(None);
}

/// With this setting, librdkafka's call that sends a transaction's offsets may never return.
#[test]
fn a_broker_restart_that_hangs_the_producers() {
    restart_the_broker(Some(("kafka/properties/metadata.recovery.strategy", "rebootstrap")));
}

fn restart_the_broker(setting: Option<(&str, &str)>) {
    // The sweep for timed-out transactions must not run before the partitions have leaders again.
    let mut broker = Broker::start_with(|folder, _| {
        let sweep = "transaction.abort.timed.out.transaction.cleanup.interval.ms=30000";
        std::fs::write(folder.join("extra.properties"), sweep).unwrap();
    });
    let mut shop = Shop::open(&broker.kafka);
    if let Some((name, value)) = setting {
        shop.app.set(name, value);
    }
    let mut instances = three_instances(&mut shop);
    shop.feed_until_matching(events() / 3);
    shop.feed(events() / 3);
    at_a_random_moment();
    // Kafka 4.4.0 drops the markers of a transaction that ends while its partitions have no
    // leader. So none may end just now, though some stay open.
    instances.iter().for_each(|instance| instance.signal("STOP"));
    broker.stop();
    for instance in &mut instances {
        instance.signal("CONT");
        instance.wait_for_log(&format!("cannot reach Kafka at {}", broker.kafka.servers()));
        assert_eq!(instance.get("/healthz").0, 200);
    }
    broker.revive();
    shop.feed(events() / 3);
    shop.close_and_compare(&mut instances);
}

#[test]
fn a_restore_from_a_compacted_changelog() {
    let mut shop = Shop::open(shared_kafka());
    let eager = [
        ("cleanup.policy", "compact"),
        ("segment.ms", "100"),
        ("min.cleanable.dirty.ratio", "0.01"),
    ];
    shop.app.kafka.create_topic_with(&shop.app.name("APP-changelog"), TASKS, &eager);
    let mut as_written = shop.app.reader("APP-changelog");
    let mut instances = three_instances(&mut shop);
    for _ in 0..10 {
        shop.feed_until_matching(events() / 20);
        as_written.poll();
    }
    instances.iter_mut().for_each(|instance| instance.kill());

    let places = |records: &[Record]| -> BTreeSet<_> {
        records.iter().map(|record| (record.partition, record.offset)).collect()
    };
    let written = places(as_written.to_end());
    wait_until("compaction to remove records from every partition", || {
        let left = places(shop.app.reader("APP-changelog").to_end());
        let thinned: BTreeSet<_> = written.difference(&left).map(|place| place.0).collect();
        thinned.len() == TASKS as usize
    });
    let mut instances = three_instances(&mut shop);
    shop.feed(events() / 2);
    shop.close_and_compare(&mut instances);
}

#[test]
fn an_upstream_producer_that_aborts() {
    const WAIT: Duration = Duration::from_secs(60);
    let mut shop = Shop::open(shared_kafka());
    let mut instances = three_instances(&mut shop);
    let id = shop.app.name("APP.upstream");
    shop.writer = shop.app.kafka.writer_with(&[("transactional.id", &id)]);
    shop.writer.0.init_transactions(WAIT).unwrap();
    for _ in 0..10 {
        shop.writer.0.begin_transaction().unwrap();
        shop.feed(events() / 10);
        shop.writer.0.commit_transaction(WAIT).unwrap();
        // If these were read they would match, and make all that follows late.
        shop.writer.0.begin_transaction().unwrap();
        shop.send_everywhere(&json!({"ts": shop.time + 30_000, "customer": "c1", "amount": 999}));
        shop.writer.0.abort_transaction(WAIT).unwrap();
    }
    shop.writer = shop.app.kafka.writer();
    shop.close_and_compare(&mut instances);
}

#[test]
fn at_least_once_loses_nothing_to_sigkill() {
    let mut shop = Shop::open(shared_kafka());
    shop.app.set("guarantee", "at_least_once");
    let mut instances = three_instances(&mut shop);
    shop.feed_until_matching(events() / 2);
    shop.feed(events() / 2);
    at_a_random_moment();
    instances.remove(0).kill();
    shop.close();

    let expected: BTreeSet<String> = shop.replay(&[]).into_iter().collect();
    let mut readers = ["APP.alerts", "APP.unpaid"].map(|topic| shop.app.reader(topic));
    let mut found = BTreeSet::new();
    while found.len() < expected.len() {
        let known = found.len();
        wait_until("more matches", || {
            for reader in &mut readers {
                found.extend(reader.poll().iter().map(Record::text));
                reader.records.clear();
            }
            found.len() > known
        });
    }
    assert!(found == expected, "unexpected: {:?}", found.difference(&expected).next());
}
