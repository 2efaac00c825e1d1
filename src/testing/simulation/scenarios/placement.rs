//! Which events cross the shuffle, and which tasks read.

use std::collections::BTreeSet;

use super::*;
use crate::event::{MINUTE, Partitioner, StoredFormat, java_partition};
use crate::runtime::{Cause, Seek};
use crate::testing::simulation::client::{CHANGELOG, SHUFFLE};
use crate::testing::simulation::world::TICK;

fn ids(numbers: std::ops::Range<u32>) -> Vec<String> {
    numbers.map(|number| format!("key-{number:03}")).collect()
}

impl World {
    /// Writes an order and its payment for each id, where `partition` puts it among so many.
    fn pay(&self, ids: &[String], time: Micros, partition: impl Fn(&[u8], u32) -> u32) {
        for (topic, time) in [("orders", time), ("payments", time + SECOND)] {
            let count = self.broker().topics[topic].len() as u32;
            ids.iter()
                .for_each(|id| self.event(topic, partition(id.as_bytes(), count) as i32, time, id));
        }
    }

    /// Those of the ids that the shuffle has held, purged or not.
    fn shuffled_while(&mut self, ids: &[String], length: Micros) -> Vec<String> {
        let mut values = BTreeSet::new();
        for _ in 0..length / TICK {
            self.tick();
            values.extend(self.records(SHUFFLE).iter().filter_map(|it| it.value.clone()));
        }
        let is_held = |id: &&String| {
            values.iter().any(|value| value.windows(id.len()).any(|part| part == id.as_bytes()))
        };
        ids.iter().filter(is_held).cloned().collect()
    }
}

fn by_java(key: &[u8], count: u32) -> u32 {
    Partitioner::Murmur2.partition(key, count)
}

#[test]
fn keyed_topics_are_not_shuffled_under_either_partitioner() {
    for partitioner in [Partitioner::Murmur2, Partitioner::Crc32] {
        let (mut world, ids) = (shop(), ids(0..40));
        world.pay(&ids, LONG_AGO, |key, count| partitioner.partition(key, count));
        world.start(&file("", &[PAID]));
        assert_eq!(world.shuffled_while(&ids, SETTLE), [""; 0], "{partitioner:?}");
        assert_eq!(world.ids("paid"), ids);
    }
}

#[test]
fn only_the_strays_of_a_keyed_topic_are_shuffled() {
    let (mut world, all) = (shop(), ids(0..40));
    let (strays, keyed) = all.split_at(4);
    world.pay(keyed, LONG_AGO, by_java);
    world.pay(strays, LONG_AGO + SECOND, |key, count| 1 - by_java(key, count));
    world.start(&file("", &[PAID]));
    assert_eq!(world.shuffled_while(&all, SETTLE), strays);
    assert_eq!(world.ids("paid"), all);
}

#[test]
fn an_empty_topic_is_taken_to_be_keyed_and_a_wrong_guess_loses_nothing() {
    let (mut world, all) = (running("", &[PAID]), ids(0..40));
    let (strays, keyed) = all.split_at(20);
    world.pay(keyed, LONG_AGO, by_java);
    world.pay(strays, LONG_AGO + SECOND, |key, count| 1 - by_java(key, count));
    assert_eq!(world.shuffled_while(&all, SETTLE), strays);
    assert_eq!(world.ids("paid"), all);
}

#[test]
fn the_keys_of_an_unkeyed_topic_are_spread_over_all_tasks() {
    let (mut world, ids) = (shop(), ids(0..60));
    world.pay(&ids, LONG_AGO, |_, _| 0);
    world.start(&file("", &[PAID]));
    world.run_for(SETTLE);
    assert_eq!(world.ids("paid"), ids);
    assert!(world.service(0).status().tasks.iter().all(|task| task.entries > 0));
}

#[test]
fn waiting_events_outlast_the_growth_of_an_undeclared_topic() {
    let (mut world, ids) = (running("", &[PAID]), ids(0..20));
    let send = |world: &World, topic, time, count| {
        ids.iter().for_each(|id| world.event(topic, java_partition(id.as_bytes(), count), time, id))
    };
    send(&world, "orders", LONG_AGO, 2);
    world.run_for(SETTLE);
    world.broker().create("payments", 7);
    world.run_for(SETTLE);
    send(&world, "payments", LONG_AGO + 5 * SECOND, 7);
    world.run_for(SETTLE);
    assert_eq!((world.ids("paid"), world.reasons()), (ids, vec![]));
}

#[test]
fn a_group_of_the_first_stored_format_keeps_its_placement() {
    let (mut world, ids) = (shop(), ids(0..20));
    let send = |world: &World, topic, time| {
        ids.iter().for_each(|id| world.event(topic, java_partition(id.as_bytes(), 2), time, id))
    };
    world.config.newest_format = StoredFormat::V1;
    world.start(&file("", &[PAID]));
    send(&world, "orders", LONG_AGO);
    world.run_for(SETTLE);
    world.stop(0);
    world.config.newest_format = StoredFormat::NEWEST;
    let new = world.start(&file("", &[PAID]));
    world.run_for(2 * SETTLE);
    assert_eq!(world.format(new), StoredFormat::NEWEST);
    send(&world, "payments", LONG_AGO + 5 * SECOND);
    world.run_for(SETTLE);
    assert_eq!(world.ids("paid"), ids);
    assert_eq!(world.service(new).deployment().unwrap().plan.groups[0].partitioning, None);
}

#[test]
fn topics_of_one_partition_are_read_by_all_tasks() {
    let (mut world, mut streams, mut patterns) = (World::new(0), String::new(), String::new());
    for n in 0..12 {
        world.broker().create(&format!("t{n}"), 1);
        streams += &format!("  t{n}: {{time: ts}}\n");
        patterns += &format!("  - PATTERN p{n} := A FROM t{n} AS A INTO out\n");
    }
    world.start(&format!("streams:\n{streams}patterns:\n{patterns}"));
    world.run_for(SETTLE);
    let status = world.service(0).status();
    assert_eq!(Vec::from_iter(status.tasks.iter().map(|task| task.partitions.len())), [4, 4, 4]);
}

#[test]
fn a_task_that_only_listens_checkpoints_once_a_second() {
    let mut world = World::new(0);
    world.broker().create("orders", 1);
    world.start(&file("", &[EACH]));
    world.run_for(SETTLE);
    let ends =
        |world: &World| [0, 1, 2].map(|task| world.broker().offset(CHANGELOG, task, Seek::End));
    let before = ends(&world);
    for tick in 0..4 * SECOND / TICK {
        world.event("orders", 0, LONG_AGO + tick * TICK, "a");
        world.tick();
    }
    let [reader, second, third] = [0, 1, 2].map(|task| ends(&world)[task] - before[task]);
    assert!(second.max(third) * 5 <= reader, "{reader}, {second} and {third}");
}

#[test]
fn declared_keys_spare_the_shuffle_only_if_the_partition_counts_agree() {
    for (payments, is_shuffled) in [(2, false), (3, true)] {
        let (mut world, ids) = (shop(), ids(0..20));
        world.broker().create("payments", payments);
        world.pay(&ids, LONG_AGO, by_java);
        world.start(&file("key: id", &[PAID]));
        assert_eq!(!world.shuffled_while(&ids, SETTLE).is_empty(), is_shuffled);
        assert_eq!(world.ids("paid"), ids);
    }
}

#[test]
fn a_false_key_stops_its_patterns_alone_until_it_is_removed() {
    let mut world = running("key: id", &[UNPAID, EACH]);
    world.event("orders", 1 - java_partition(b"a", 2), LONG_AGO, "a");
    world.run_for(SETTLE);
    let stopped = world.service(0).deployment().unwrap().stopped["unpaid"].clone();
    assert!(
        stopped.cause == Cause::FalseKey && stopped.reason.contains("`key: id`"),
        "{stopped:?}"
    );
    assert_eq!((world.patterns(0), world.ids("each")), (vec!["each".into()], vec!["a".into()]));
    world.edit(0, &file("", &[UNPAID, EACH]));
    assert_eq!(world.patterns(0), ["each", "unpaid"]);
}

#[test]
fn a_declared_topic_that_grows_is_shuffled_from_then_on() {
    let (mut world, ids) = (running("key: id", &[PAID]), ids(0..20));
    world.broker().create("payments", 7);
    for id in (0..9).map(|number| number.to_string()) {
        world.event("payments", java_partition(id.as_bytes(), 7), LONG_AGO, &id);
    }
    world.run_for(SETTLE);
    world.pay(&ids, LONG_AGO + MINUTE, by_java);
    assert!(!world.shuffled_while(&ids, SETTLE).is_empty());
    assert_eq!(world.ids("paid"), ids);
}

#[test]
fn a_pattern_without_select_adds_nothing_to_the_shuffled_events_of_others() {
    let whole = ["PATTERN all := O FROM orders AS O INTO all", &PAID.replace(" SELECT id", "")];
    for (patterns, is_shuffled) in [([PAID, whole[0]], false), ([whole[1], EACH], true)] {
        let mut world = running("", &patterns);
        let order = format!(r#"{{"ts":{},"id":"a","note":"unread"}}"#, LONG_AGO / MILLISECOND);
        world.produce("orders", 1 - java_partition(b"a", 2), &order);
        world.event("payments", 0, LONG_AGO + SECOND, "a");
        assert_eq!(!world.shuffled_while(&["unread".into()], SETTLE).is_empty(), is_shuffled);
        let paid = world.values("paid");
        assert_eq!((paid.len(), paid[0].contains("unread")), (1, is_shuffled));
        assert_eq!(world.values("all").concat().contains(&order), !is_shuffled);
    }
}
