//! Topics that the service creates, and topics made beforehand.

use integration_tests::{TASKS, block_on, shared_kafka, wait_until};
use rdkafka::admin::{AdminOptions, AlterConfig, ResourceSpecifier};
use rdkafka::{Offset, TopicPartitionList};

use crate::shop::{Shop, events};
use crate::{assert_finds_a_pair, assert_refuses_to_run, pair, pairs_app};

#[test]
fn internal_topics_are_created_so_that_they_lose_nothing() {
    let mut app = pairs_app(shared_kafka());
    assert_finds_a_pair(&app);
    for (topic, partitions, name, value) in [
        ("APP-shuffle", 4, "retention.ms", "-1"),
        ("APP-changelog", 4, "cleanup.policy", "compact"),
        ("APP-catalog", 1, "retention.ms", "-1"),
        ("APP-status", 1, "cleanup.policy", "compact"),
    ] {
        assert_eq!(app.kafka.ranges(&app.name(topic)).len(), partitions);
        assert_eq!(app.kafka.setting(&app.name(topic), name), value);
    }
    assert_refuses_to_run(app.set("tasks", "5"), "`tasks`");
}

#[test]
fn topics_made_beforehand_are_checked() {
    for (topic, partitions, setting, message) in [
        (
            "APP-changelog",
            4,
            ("cleanup.policy", "delete"),
            "`cleanup.policy=delete`, and needs `compact`",
        ),
        ("APP-shuffle", 4, ("retention.ms", "60000"), "`retention.ms=60000`, and needs `-1`"),
        ("APP-changelog", 3, ("cleanup.policy", "compact"), "3 partitions"),
        ("APP-catalog", 2, ("retention.ms", "-1"), "2 partitions"),
    ] {
        let app = pairs_app(shared_kafka());
        app.kafka.create_topic_with(&app.name(topic), partitions, &[setting]);
        assert_refuses_to_run(&app, message);
    }
}

#[test]
fn a_replication_factor_that_the_cluster_lacks_is_named() {
    let mut app = pairs_app(shared_kafka());
    assert_refuses_to_run(
        app.set("topics/replication_factor", "99"),
        "`topics.replication_factor`",
    );
}

#[test]
fn retention_that_would_delete_a_backfills_matches_is_warned_of() {
    let app = pairs_app(shared_kafka());
    app.kafka.create_topic_with(&app.name("APP.pairs"), 1, &[("retention.ms", "86400000")]);
    app.produce("APP.events", &pair("ann", 0));
    app.start().wait_for_log(&app.name("topic `APP.pairs` keeps records for 1d"));
}

#[test]
fn a_sink_with_a_small_size_limit_gets_small_batches() {
    let mut shop = Shop::open(shared_kafka());
    shop.app.kafka.create_topic_with(
        &shop.app.name("APP.alerts"),
        1,
        &[("max.message.bytes", "8000")],
    );
    shop.feed(events() / 2);
    let service = shop.app.start();
    shop.close_and_compare(&mut [service]);
}

#[test]
fn the_shuffle_is_purged() {
    let mut shop = Shop::open(shared_kafka());
    let _service = shop.app.start();
    shop.feed_until_matching(events() / 10);
    wait_until("the shuffle to be purged", || {
        shop.app.kafka.ranges(&shop.app.name("APP-shuffle")).iter().all(|held| held.start > 0)
    });
}

#[test]
fn a_changelog_that_no_longer_begins_at_zero_is_restored() {
    let app = pairs_app(shared_kafka());
    let (changelog, mut below) = (app.name("APP-changelog"), TopicPartitionList::new());
    app.kafka.create_topic(&changelog, TASKS);
    app.produce("APP-changelog", &["gone"]);
    below.add_partition_offset(&changelog, 0, Offset::Offset(1)).unwrap();
    let (admin, options) = (app.kafka.admin(), AdminOptions::new());
    block_on(admin.delete_records(&below, &options)).unwrap();
    let compact = AlterConfig::new(ResourceSpecifier::Topic(&changelog));
    block_on(admin.alter_configs([&compact.set("cleanup.policy", "compact")], &options)).unwrap();
    wait_until("compaction", || app.kafka.setting(&changelog, "cleanup.policy") == "compact");
    assert_eq!(app.kafka.ranges(&changelog)[0], 1..1);
    assert_finds_a_pair(&app);
}

#[test]
fn offsets_lost_to_retention_are_an_error_and_never_skipped() {
    let app = pairs_app(shared_kafka());
    assert_finds_a_pair(&app);
    app.produce("APP.events", &[pair("lost", 10), pair("kept", 20)].concat());
    let mut below = TopicPartitionList::new();
    below.add_partition_offset(&app.name("APP.events"), 0, Offset::Offset(4)).unwrap();
    block_on(app.kafka.admin().delete_records(&below, &AdminOptions::new())).unwrap();
    assert_refuses_to_run(&app, "offset 2 of APP.events[0] is no longer there");
}
