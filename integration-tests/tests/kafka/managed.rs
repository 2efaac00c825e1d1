//! Clusters that cap retention and refuse settings, as a real broker's create-topic policy does.

use std::sync::OnceLock;

use integration_tests::{App, Broker, Cluster, Kafka, block_on, wait_until};
use rdkafka::admin::AdminOptions;
use rdkafka::{Offset, TopicPartitionList};

use crate::shop::{Shop, events};
use crate::{PAIRS, assert_finds_a_pair, assert_refuses_to_run, now_ms, pair, pairs_app, users};

const POLICY: &str =
    "create.topic.policy.class.name=plugins.ManagedPolicy\nlog.retention.ms=86400000";

fn managed() -> &'static Kafka {
    static SHARED: OnceLock<Broker> = OnceLock::new();
    let configure = |folder: &std::path::Path, _: &mut _| {
        std::fs::write(folder.join("extra.properties"), POLICY).unwrap();
    };
    &SHARED.get_or_init(|| Broker::start_with(configure)).kafka
}

/// Retention would delete the test's old events and matches.
fn app_on(kafka: &Kafka) -> App {
    let app = App::new(kafka, PAIRS);
    for topic in ["APP.events", "APP.pairs"] {
        kafka.create_topic_with(
            &app.name(topic),
            1,
            &[("message.timestamp.type", "LogAppendTime")],
        );
    }
    app
}

/// Does what retention would, given time.
fn expire_the_shuffle(app: &App) {
    let (shuffle, mut below) = (app.name("APP-shuffle"), TopicPartitionList::new());
    for (partition, held) in (0..).zip(app.kafka.ranges(&shuffle)) {
        below.add_partition_offset(&shuffle, partition, Offset::Offset(held.end)).unwrap();
    }
    block_on(app.kafka.admin().delete_records(&below, &AdminOptions::new())).unwrap();
}

#[test]
fn the_settings_that_are_allowed_are_kept_and_the_catalog_cannot_expire() {
    let (app, started) = (app_on(managed()), now_ms());
    let log = assert_finds_a_pair(&app);
    for (topic, name, value) in [
        ("APP-shuffle", "retention.ms", "604800000"),
        ("APP-shuffle", "segment.bytes", "52428800"),
        ("APP-changelog", "segment.bytes", "52428800"),
        ("APP-changelog", "segment.ms", "600000"),
        ("APP-changelog", "min.compaction.lag.ms", "60000"),
        ("APP-catalog", "cleanup.policy", "compact"),
    ] {
        assert_eq!(app.kafka.setting(&app.name(topic), name), value, "{name} of {topic}");
    }
    assert!(log.contains(&app.name("topic `APP-shuffle` keeps records for only 7d.")), "{log}");
    assert!(log.contains("delete.retention.ms is not supported"), "{log}");
    // Retention goes by these, so they must not be the events' old times.
    let mut shuffle = app.reader("APP-shuffle");
    assert!(shuffle.to_end().iter().all(|record| record.timestamp >= Some(started)));
}

#[test]
fn a_shuffle_that_expired_is_harmless_if_it_was_read_and_an_error_if_not() {
    let app = app_on(managed());
    let (mut service, mut pairs) = (app.start(), app.reader("APP.pairs"));
    app.produce("APP.events", &pair("ann", 0));
    pairs.at_least(1);
    let (mut ends, mut changed) = (Vec::new(), now_ms());
    wait_until("the application to be idle", || {
        let now = ["APP-shuffle", "APP-changelog"].map(|it| app.kafka.ranges(&app.name(it)));
        let now = now.iter().flatten().map(|held| held.end).collect();
        if std::mem::replace(&mut ends, now) != ends {
            changed = now_ms();
        }
        now_ms() > changed + 3000
    });
    service.kill();
    expire_the_shuffle(&app);
    let mut service = app.start();
    app.produce("APP.events", &pair("bob", 10));
    assert_eq!(users(pairs.at_least(2)), ["ann", "bob"]);
    service.stop();

    app.produce("APP-shuffle", &["never read"]);
    expire_the_shuffle(&app);
    assert_refuses_to_run(&app, "Run `sequela reset`");
}

#[test]
fn what_the_service_cannot_do_without_is_refused_in_the_clusters_words() {
    let app = App::with_id(managed(), "basic", PAIRS);
    assert_refuses_to_run(&app, "topic `basic-changelog`: this plan has no compaction");
}

#[test]
#[ignore = "`make faults` runs it"]
fn an_even_replication_factor_is_refused_in_the_clusters_words_and_never_insisted_on() {
    let mut cluster = Cluster::start_with(POLICY);
    let mut app = pairs_app(&cluster.kafka);
    app.set("topics/replication_factor", "2");
    assert_refuses_to_run(&app, "the replication factor must be odd");

    cluster.broker(3).stop();
    let app = app_on(&cluster.kafka);
    let log = assert_finds_a_pair(&app);
    assert!(log.contains(&app.name("topic `APP-changelog` has a single copy")), "{log}");
}

#[test]
#[ignore = "`make faults` runs it"]
fn five_new_connections_a_second_are_enough() {
    let broker = Broker::start_with(|folder, _| {
        std::fs::write(folder.join("extra.properties"), "max.connection.creation.rate=5").unwrap();
    });
    let mut shop = Shop::open(&broker.kafka);
    shop.app.set("threads", "4");
    shop.feed(events());
    let mut instances = [shop.app.spawn(), shop.app.spawn()];
    shop.close_and_compare(&mut instances);
}
