//! On three brokers, the matches stay those of `replay` and soon come again.
//!
//! `make test` runs the first of these, and `make faults` all.

use std::time::Duration;

use integration_tests::{Cluster, Coordinator, Service, TASKS, await_shared_tasks, wait_until};

use crate::outage::Outage;
use crate::shop::{Shop, events};
use crate::{assert_finds_a_pair, pairs_app};

const WRITTEN: [&str; 6] =
    ["APP-shuffle", "APP-changelog", "APP-catalog", "APP-status", "APP-dead-letters", "APP.alerts"];

fn two_instances(cluster: &Cluster) -> (Shop, Vec<Service>) {
    let mut shop = Shop::open(&cluster.kafka);
    let mut instances = vec![shop.app.spawn(), shop.app.spawn()];
    await_shared_tasks(&mut instances);
    shop.feed_until_matching(events() / 2);
    (shop, instances)
}

fn finish(mut shop: Shop, instances: &mut [Service]) {
    shop.feed(events() / 2);
    shop.close_and_compare(instances);
}

/// Feeds the shop until every shuffle partition has been purged past what it holds now.
fn await_purge(shop: &mut Shop) {
    let (kafka, shuffle) = (shop.app.kafka.clone(), shop.app.name("APP-shuffle"));
    let before = kafka.ranges(&shuffle);
    wait_until("the shuffle to be purged", || {
        shop.feed(40);
        kafka.ranges(&shuffle).iter().zip(&before).all(|(now, before)| now.start > before.end)
    });
}

#[test]
fn stock_defaults_a_leader_that_moves_and_a_frozen_coordinator() {
    let mut cluster = Cluster::start_with("unclean.leader.election.enable=true");
    let mut shop = Shop::open(&cluster.kafka.with_replicas(3));
    let mut service = shop.app.start();
    for topic in WRITTEN.map(|topic| shop.app.name(topic)) {
        assert!(cluster.kafka.placements(Some(&topic)).iter().all(|it| it.replicas.len() == 3));
        assert_eq!(cluster.kafka.setting(&topic, "min.insync.replicas"), "2");
        assert_eq!(cluster.kafka.setting(&topic, "unclean.leader.election.enable"), "false");
    }
    let log = service.log();
    assert!(!log.contains("missing ACL") && !log.contains("replicas"), "{log}");

    await_purge(&mut shop);
    cluster.rotate_leaders(&shop.app.name("APP-shuffle"));
    await_purge(&mut shop);

    let id = cluster.coordinator(Coordinator::Groups);
    let frozen = cluster.broker(id);
    let outage = Outage::of(&mut shop, || frozen.freeze());
    assert_eq!(service.get("/healthz").0, 200);
    frozen.thaw();
    cluster.await_in_sync();
    shop.close_and_compare(&mut [service]);
    // Other tests share the machine. A client that waits out its default time-out is still caught.
    outage.assert_within(Duration::from_secs(40));
}

#[test]
#[ignore = "`make faults` runs it"]
fn each_broker_frozen_in_turn() {
    let mut cluster = Cluster::start();
    let (mut shop, mut instances) = two_instances(&cluster);
    let outages = Cluster::IDS.map(|id| {
        let frozen = cluster.broker(id);
        let outage = Outage::of(&mut shop, || frozen.freeze());
        frozen.thaw();
        rejoin(&cluster, &shop, id);
        outage
    });
    finish(shop, &mut instances);
    outages.iter().for_each(Outage::assert_short);
}

#[test]
#[ignore = "`make faults` runs it"]
fn each_broker_killed_in_turn() {
    let mut cluster = Cluster::start();
    let (mut shop, mut instances) = two_instances(&cluster);
    let outages = Cluster::IDS.map(|id| {
        let killed = cluster.broker(id);
        let outage = Outage::of(&mut shop, || killed.kill());
        killed.revive();
        rejoin(&cluster, &shop, id);
        outage
    });
    finish(shop, &mut instances);
    outages.iter().for_each(Outage::assert_short);
}

/// Puts things back, so that the faults meet the group's coordinator, that of transactions, and
/// then a mere leader.
fn rejoin(cluster: &Cluster, shop: &Shop, id: i32) {
    cluster.await_in_sync();
    cluster.move_leader(Coordinator::Groups.topic(), 0, 1);
    cluster.move_leader(Coordinator::Transactions.topic(), 0, 2);
    cluster.move_leader(&shop.app.name("APP-shuffle"), id % TASKS, id % 3 + 1);
}

#[test]
#[ignore = "`make faults` runs it"]
fn a_rolling_restart() {
    let mut cluster = Cluster::start();
    let (mut shop, mut instances) = two_instances(&cluster);
    let outage = Outage::of(&mut shop, || {
        for id in Cluster::IDS {
            cluster.broker(id).stop();
            cluster.broker(id).revive();
            cluster.await_in_sync();
        }
    });
    await_purge(&mut shop);
    finish(shop, &mut instances);
    outage.assert_short();
}

#[test]
#[ignore = "`make faults` runs it"]
fn leader_elections() {
    let cluster = Cluster::start();
    let (mut shop, mut instances) = two_instances(&cluster);
    let coordinators = [Coordinator::Groups, Coordinator::Transactions].map(Coordinator::topic);
    let topics = WRITTEN.into_iter().chain(["APP.orders"]).chain(coordinators);
    let topics: Vec<_> = topics.map(|topic| shop.app.name(topic)).collect();
    let outage =
        Outage::of(&mut shop, || topics.iter().for_each(|topic| cluster.rotate_leaders(topic)));
    // Its successor must find the changelog's end at the new leaders.
    instances.remove(0).kill();
    finish(shop, &mut instances);
    outage.assert_short();
}

#[test]
#[ignore = "`make faults` runs it"]
fn first_starts_warn_of_real_risks_alone() {
    let cluster = Cluster::start();
    for _ in 0..5 {
        let log = assert_finds_a_pair(&pairs_app(&cluster.kafka));
        assert!(!log.contains("missing ACL") && !log.contains("replica"), "{log}");
    }
    let app = pairs_app(&cluster.kafka);
    let compact = ("cleanup.policy", "compact");
    let risks = [
        ("APP.pairs", &[1][..], ("min.insync.replicas", "1"), "has a single copy"),
        ("APP-catalog", &[1, 2, 3], ("min.insync.replicas", "1"), "has `min.insync.replicas=1`"),
        ("APP-status", &[1, 2, 3], ("unclean.leader.election.enable", "true"), "has `unclean."),
    ];
    for (topic, replicas, setting, _) in risks {
        let settings = [setting, compact];
        let count = if topic == "APP.pairs" { 1 } else { 2 };
        cluster.kafka.create_topic_on(&app.name(topic), &[replicas], &settings[..count]);
    }
    let log = assert_finds_a_pair(&app);
    for (topic, .., risk) in risks {
        assert_eq!(log.matches(&app.name(&format!("topic `{topic}` {risk}"))).count(), 1, "{log}");
    }
}
