//! One pattern's trouble is its own: whatever it is, a bystander's alerts are exact and on time.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::outputs::Registry;
use super::*;
use crate::event::{HOUR, MINUTE};
use crate::testing::simulation::broker::Rules;
use crate::testing::simulation::world::TICK;

const BYSTANDER: &str = "PATTERN bystander := A[2] FROM pings AS A PARTITION BY id WITHIN 1s \
                         SELECT id INTO pongs";
/// It takes about 0.3 s when nothing is wrong.
const LONGEST_DELAY: Micros = 5 * SECOND;

/// The shop, with the bystander on a topic of its own.
fn with_bystander(mut world: World, streams: &str, patterns: &[&str]) -> World {
    world.broker().create("pings", 1);
    let pings = "streams:\n  pings: {time: ts, lateness: 0s}\n";
    let yaml = file("max_future: 2h", &[patterns, &[BYSTANDER]].concat());
    world.start(&yaml.replace("streams:\n", &format!("{pings}{streams}")));
    world.run_for(SECOND);
    assert!(world.service(0).ready(), "{:?}", world.faults);
    world
}

impl World {
    /// Has the bystander alert again and again until `done`, each time exactly and on time.
    #[track_caller]
    fn ping_until(&mut self, done: impl Fn(&Self) -> bool) {
        let began = self.now;
        loop {
            let (mut expected, sent) = (self.ids("pongs"), self.now);
            let id = format!("{:05}", expected.len());
            [(2, &*id), (1, &id), (0, "")].into_iter().for_each(|(ago, id)| {
                let id = if id.is_empty() { format!("tock{sent}") } else { id.into() };
                self.event("pings", 0, sent - ago * MILLISECOND, &id)
            });
            expected.push(id);
            while self.ids("pongs") != expected {
                assert!(self.now - sent <= LONGEST_DELAY, "no alert: {:?}", self.faults);
                self.run_for(TICK);
            }
            if done(self) {
                return assert_eq!(self.faults, []);
            }
            assert!(self.now - began < 5 * MINUTE, "the trouble never ends");
        }
    }

    fn count(&self, topic: &str) -> usize {
        self.records(topic).len()
    }
}

fn with_rules(rules: Rules, patterns: &[&str]) -> World {
    let world = shop();
    world.broker().create("each", 1);
    world.broker().rules.insert("each".into(), rules);
    with_bystander(world, "", patterns)
}

#[test]
fn a_match_without_a_key_for_a_compacted_sink_is_a_whole_dead_letter_and_those_with_keys_arrive() {
    let keyed = "PATTERN keyed := O FROM orders AS O PARTITION BY id SELECT id INTO each";
    for hidden in [false, true] {
        let mut world =
            with_rules(Rules { compacted: true, hidden, ..Rules::default() }, &[EACH, keyed]);
        world.event("orders", 0, LONG_AGO, "a");
        world.ping_until(|world| world.count("each") == 1);
        assert_eq!(world.headers("each", "sequela.pattern"), ["keyed"]);
        assert_eq!(
            (world.ids(DEAD_LETTERS), world.reasons()),
            (vec!["a".into()], vec!["unwritable".into()])
        );
        assert_eq!(world.headers(DEAD_LETTERS, "sequela.pattern"), ["each"]);
    }
}

#[test]
fn a_match_gets_the_nearest_timestamp_that_its_sink_takes() {
    let rules = Rules { max_age: Some(HOUR), max_ahead: Some(HOUR), ..Rules::default() };
    let mut world = with_rules(rules, &[EACH]);
    let now = world.now;
    for (partition, time) in [(0, LONG_AGO), (0, now - MINUTE), (0, now + 90 * MINUTE)] {
        world.event("orders", partition, time, "a");
    }
    world.ping_until(|world| world.count("each") == 3);
    let minutes = |time: Micros| (time - now + 20 * SECOND).div_euclid(MINUTE);
    assert_eq!(
        world.records("each").iter().map(|it| minutes(it.timestamp)).collect::<Vec<_>>(),
        [-60, -1, 60]
    );
    assert_eq!(world.service(0).status().commits.aborts, 0);
}

#[test]
fn settings_that_change_or_are_hidden_are_learnt_from_the_refusal() {
    for hidden in [false, true] {
        let mut world = with_rules(Rules::default(), &[EACH]);
        world
            .broker()
            .rules
            .insert("each".into(), Rules { max_age: Some(HOUR), hidden, ..Rules::default() });
        world.event("orders", 0, LONG_AGO, "a");
        world.ping_until(|world| world.count("each") == 1);
        let age = (world.now - world.records("each")[0].timestamp) / MINUTE;
        assert_eq!((age, world.reasons()), (if hidden { 0 } else { 59 }, vec![]));
    }
}

#[test]
fn a_sink_that_may_not_be_written_gives_dead_letters_until_it_may() {
    let mut world = with_rules(Rules { denied: true, ..Rules::default() }, &[EACH]);
    world.event("orders", 0, LONG_AGO, "a");
    world.ping_until(|world| world.count(DEAD_LETTERS) == 1);
    world.broker().rules.clear();
    world.run_for(20 * SECOND);
    world.event("orders", 0, LONG_AGO + SECOND, "b");
    world.ping_until(|world| world.count("each") == 1);
    assert_eq!((world.ids(DEAD_LETTERS), world.ids("each")), (vec!["a".into()], vec!["b".into()]));
}

#[test]
fn a_deleted_sink_is_made_again_or_its_matches_are_dead_letters_even_after_a_restart() {
    let mut world = with_rules(Rules::default(), &[EACH]);
    world.broker().topics.remove("each");
    world.event("orders", 0, LONG_AGO, "a");
    world.ping_until(|world| world.ids("each") == ["a"]);

    world.broker().topics.remove("each");
    world.broker().rules.insert("each".into(), Rules { denied: true, ..Rules::default() });
    world.event("orders", 0, LONG_AGO + SECOND, "b");
    world.ping_until(|world| world.ids(DEAD_LETTERS) == ["b"]);
    let yaml = world.service(0).deployment().unwrap().sources.files[0].text.clone();
    world.stop(0);
    world.start(&yaml);
    world.event("orders", 0, LONG_AGO + 2 * SECOND, "c");
    world.ping_until(|world| world.ids(DEAD_LETTERS) == ["b", "c"]);
    assert_eq!(world.reasons(), ["unwritable"; 2]);
}

#[test]
fn matches_that_wait_for_the_registry_hold_up_no_others_and_survive_a_crash() {
    let (mut world, registry) = (shop(), Arc::new(Registry::default()));
    world.schemas = registry.clone();
    let schema = r#"{type: record, name: r, fields: [{name: id, type: string}]}"#;
    let mut world =
        with_bystander(world, &format!("  each: {{format: avro, schema: {schema}}}\n"), &[EACH]);
    let ids: Vec<_> = (0..5_000).map(|n| format!("{n:04}")).collect();
    ids.iter().for_each(|id| world.event("orders", 0, LONG_AGO, id));
    let until = world.now + SETTLE;
    world.ping_until(|world| world.now > until);
    let status = world.service(0).status();
    let held = status
        .tasks
        .iter()
        .flat_map(|task| &task.partitions)
        .find(|it| it.topic == "orders" && it.partition == 0)
        .unwrap();
    assert!(held.paused && held.lag > 0 && world.count("each") == 0);

    let yaml = world.service(0).deployment().unwrap().sources.files[0].text.clone();
    world.kill(0);
    world.start(&yaml);
    world.run_for(SETTLE);
    registry.up.store(true, Ordering::Relaxed);
    world.ping_until(|world| world.count("each") >= ids.len());
    let written = world.records("each");
    let written =
        written.iter().map(|it| String::from_utf8_lossy(&it.value.as_ref().unwrap()[6..]));
    assert!(written.eq(ids.iter().map(String::as_str)));
}

#[test]
fn a_slow_pattern_holds_up_no_other_and_its_work_names_it() {
    let slow = "PATTERN slow := A SEQ B SEQ C FROM orders AS A, orders AS B, orders AS C PARTITION BY id \
                WITHIN 1m HAVING A.n + B.n + C.n = 3 SELECT id INTO slow";
    for gap in [0, 1] {
        let mut world = shop();
        (world.config.batch_bytes, world.steps_a_tick) = (10_000, Some(2));
        let mut world = with_bystander(world, "", &[slow]);
        for n in 0..150 {
            let (time, n) = (
                LONG_AGO / MILLISECOND + n * gap,
                [0, 1, 149].iter().position(|it| *it == n).unwrap_or(9),
            );
            world.produce("orders", 0, &format!(r#"{{"ts":{time},"id":"a","n":{n}}}"#));
        }
        let began = world.now;
        world.ping_until(|world| world.count("slow") == 1);
        assert!(world.now - began > LONGEST_DELAY + 3 * SECOND, "it isn't slow");
        let status = world.service(0).status();
        assert!(status.patterns["slow"].steps > 100 * status.patterns["bystander"].steps);
    }
}

#[test]
fn the_matches_of_one_instant_go_out_over_many_transactions_through_a_crash() {
    let window = |n| {
        format!(
            "PATTERN w{n} := O+ FROM orders AS O PARTITION BY id WITHIN TUMBLING 1s SELECT id, {n} AS n INTO windows"
        )
    };
    let patterns: Vec<_> = (0..10).map(window).collect();
    let mut world = shop();
    world.config.batch_bytes = 20_000;
    let mut world =
        with_bystander(world, "", &patterns.iter().map(String::as_str).collect::<Vec<_>>());
    (0..1_000).for_each(|key| world.event("orders", key % 2, LONG_AGO, &key.to_string()));
    world.event("orders", 0, LONG_AGO + 5 * SECOND, "later");
    world.ping_until(|world| world.count("windows") > 0);
    assert!(world.count("windows") < 5_000);
    let yaml = world.service(0).deployment().unwrap().sources.files[0].text.clone();
    world.kill(0);
    world.start(&yaml);
    world.ping_until(|world| world.count("windows") >= 10_000);
    let all =
        (0..1_000).flat_map(|key| (0..10).map(move |n| format!(r#"{{"id":"{key}","n":{n}}}"#)));
    let mut expected: Vec<_> = all.collect();
    expected.sort();
    assert!(world.values("windows") == expected);
    assert!(world.broker().largest_commit < 60_000);
}

#[test]
fn a_backlog_drains_under_a_quota() {
    let mut world = with_bystander(shop(), "", &[&EACH.replace("O.id", "O.id, O.blob")]);
    world.broker().quota = Some((100_000, 0));
    let (blob, ids) = ("x".repeat(1_000), (0..2_000).map(|n| format!("{n:04}")));
    for id in ids.clone() {
        world.produce("orders", 0, &format!(r#"{{"ts":1,"id":"{id}","blob":"{blob}"}}"#));
    }
    world.ping_until(|world| world.count("each") >= 2_000);
    assert!(world.ids("each").into_iter().eq(ids));
    assert!((1..=3).contains(&world.broker().timeouts));
}

#[test]
fn a_service_that_cannot_commit_says_why_until_it_can() {
    let mut world = running("", &[EACH]);
    world.broker().quota = Some((0, 0));
    world.event("orders", 0, LONG_AGO, "a");
    world.run_for(15 * SECOND);
    assert_eq!(
        world.service(0).status().stall.as_ref().unwrap().cause,
        "the transaction timed out"
    );
    world.broker().quota = None;
    world.run_for(SETTLE);
    assert_eq!((&world.service(0).status().stall, world.ids("each")), (&None, vec!["a".into()]));
}

#[test]
fn tasks_that_come_back_unchanged_go_on_without_their_changelog() {
    let mut world = running("", &[PAID]);
    world.event("orders", 0, LONG_AGO, "a");
    world.run_for(SECOND);
    {
        let broker = &mut *world.broker();
        broker
            .topics
            .get_mut("app-changelog")
            .unwrap()
            .iter_mut()
            .for_each(|it| it.slow_until = Micros::MAX);
        broker.group.lose_all(&mut broker.random);
    }
    world.event("payments", 0, LONG_AGO + SECOND, "a");
    world.run_for(2 * SETTLE);
    assert_eq!(world.ids("paid"), ["a"]);
}

#[test]
fn a_first_start_on_many_partitions_asks_few_questions_at_once() {
    let mut world = shop();
    world.broker().create("orders", 300);
    world.event("orders", 299, LONG_AGO, "a");
    world.start(&file("", &[EACH]));
    world.run_for(SECOND);
    assert_eq!(world.ids("each"), ["a"]);
    assert!(world.most_questions(0) <= world.config.tasks as usize + 1);
}

#[test]
fn an_input_that_lost_records_halts_only_its_own_patterns_until_they_are_started_again() {
    let mut world = with_bystander(shop(), "", &[EACH]);
    world.event("orders", 0, LONG_AGO, "a");
    world.ping_until(|world| world.count("each") == 1);
    ["lost", "b"].into_iter().for_each(|id| world.event("orders", 0, LONG_AGO + SECOND, id));
    world.broker().partition("orders", 0).delete_below(2);
    let until = world.now + SETTLE;
    world.ping_until(|world| world.now > until);
    let status = world.service(0).status();
    let halted =
        status.tasks.iter().flat_map(|task| &task.partitions).find_map(|it| it.halted.clone());
    assert!(halted.unwrap().contains("offset 1 of orders is gone") && world.ids("each") == ["a"]);

    world.submit(0, Change::Stop("each".into())).unwrap();
    world.submit(0, Change::Start("each".into())).unwrap();
    world.ping_until(|world| world.ids("each") == ["a", "b"]);
}
