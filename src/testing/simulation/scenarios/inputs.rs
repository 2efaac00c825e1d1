use super::*;
use crate::event::MINUTE;
use crate::runtime::{Outgoing, Seek};
use crate::testing::simulation::client::{CHANGELOG, SHUFFLE};

#[test]
fn a_missing_topic_is_waited_for_and_holds_the_clock() {
    let mut world = World::new(0);
    world.broker().create("orders", 1);
    world.event("orders", 0, LONG_AGO, "paid");
    world.event("orders", 0, LONG_AGO, "unpaid");
    world.event("orders", 0, LONG_AGO + MINUTE, "last");
    world.start(&file("", &[UNPAID, EACH]));
    world.run_for(2 * SETTLE);
    assert!(world.service(0).ready() && world.ids("unpaid").is_empty());
    assert_eq!(world.ids("each").len(), 3);
    assert_eq!(world.service(0).status().missing_topics, ["payments"]);

    world.broker().create("payments", 5);
    world.event("payments", 4, LONG_AGO + SECOND, "paid");
    world.run_for(2 * SETTLE);
    assert_eq!((world.ids("unpaid"), world.reasons()), (vec!["unpaid".into()], vec![]));
    assert!(world.service(0).status().missing_topics.is_empty());
}

#[test]
fn new_partitions_are_read_and_what_is_behind_the_clock_there_is_late() {
    let mut world = running("", &[PAID]);
    world.event("orders", 0, LONG_AGO + MINUTE, "a");
    world.run_for(SETTLE);
    world.broker().create("payments", 4);
    // Task 2 had no partition before.
    world.event("payments", 2, LONG_AGO, "late");
    world.event("payments", 2, LONG_AGO + MINUTE + SECOND, "a");
    world.event("payments", 3, LONG_AGO + MINUTE + 2 * SECOND, "a");
    world.run_for(2 * SETTLE);
    assert_eq!(world.ids("paid"), ["a", "a"]);
    assert_eq!(world.ids(DEAD_LETTERS), ["late"]);
}

#[test]
fn offsets_lost_to_retention_stop_the_service() {
    let mut world = running("", &[EACH]);
    world.event("orders", 0, LONG_AGO, "read");
    world.run_for(SECOND);
    world.stop(0);
    world.event("orders", 0, LONG_AGO, "lost");
    world.broker().partition("orders", 0).delete_below(2);
    world.start(&file("", &[EACH]));
    world.run_for(SECOND);
    assert!(world.faults[0].0.starts_with("offset 1 of orders is gone"), "{:?}", world.faults);
}

#[test]
fn a_topic_that_no_pattern_was_reading_may_have_lost_its_offsets() {
    let other = "PATTERN other := P FROM payments AS P INTO other";
    let mut world = running("", &[EACH, other]);
    world.event("orders", 0, LONG_AGO, "before");
    world.run_for(SECOND);
    world.edit(0, &file("", &[other]));
    world.event("orders", 0, LONG_AGO, "expired");
    world.event("orders", 0, LONG_AGO, "kept");
    world.broker().partition("orders", 0).delete_below(2);
    world.edit(0, &file("", &[EACH, other]));
    world.run_for(SECOND);
    assert_eq!(world.ids("each"), ["before", "kept"]);
}

#[test]
fn start_from_is_decided_once() {
    for (seek, expected) in [(Seek::End, &["c"][..]), (Seek::Time(START + SECOND), &["b", "c"])] {
        let mut world = shop();
        world.config.start_from = seek;
        world.event("orders", 0, LONG_AGO, "a");
        world.run_for(SECOND);
        world.event("orders", 0, LONG_AGO, "b");
        world.start(&file("", &[EACH]));
        while !world.service(0).ready() {
            world.tick();
        }
        world.kill(0);
        world.event("orders", 1, LONG_AGO, "c");
        world.start(&file("", &[EACH]));
        world.run_for(SETTLE);
        assert_eq!(world.ids("each"), expected);
    }
}

#[test]
fn the_number_of_tasks_cannot_change() {
    let mut world = running("", &[EACH]);
    world.config.tasks = 4;
    world.start(&file("", &[EACH]));
    assert!(
        world.faults[0].0.contains("`tasks` is 4, but app-shuffle has 3"),
        "{:?}",
        world.faults
    );
}

#[test]
fn a_tombstone_is_counted_and_an_unreadable_record_is_kept_whole() {
    let mut world = running("", &[EACH]);
    let record =
        Outgoing { topic: "orders", partition: Some(1), key: Some(b"k"), ..Outgoing::default() };
    world.broker().append(record, [], None);
    let headers = [(&b"trace"[..], Some(&b"7"[..])), (b"empty", None)];
    world.broker().append(Outgoing { value: Some(b"{\xff"), ..record }, headers, None);
    world.event("orders", 1, LONG_AGO, "a");
    world.run_for(SECOND);
    assert_eq!(world.ids("each"), ["a"]);
    assert_eq!(world.service(0).status().streams["orders"].tombstones, 1);
    let [letter] = &world.records(DEAD_LETTERS)[..] else { panic!("not one dead letter") };
    assert_eq!(
        (letter.key.as_deref(), letter.value.as_deref()),
        (Some(&b"k"[..]), Some(&b"{\xff"[..]))
    );
    assert_eq!(
        letter.headers[..2],
        [(b"trace".into(), Some(b"7".into())), (b"empty".into(), None)]
    );
    let place = ["topic", "partition", "offset"]
        .map(|it| world.headers(DEAD_LETTERS, &format!("sequela.error.{it}")));
    assert_eq!(place.concat(), ["orders", "1", "1"]);
}

#[test]
fn two_streams_may_read_one_topic() {
    let mut world = shop();
    let yaml =
        file("topic: orders", &[PAID]).replacen("payments: {time: ts", "payments: {time: paid", 1);
    world.start(&yaml);
    world.produce("orders", 0, r#"{"id":"a","ts":1000,"paid":2000}"#);
    world.produce("orders", 1, r#"{"id":"b","ts":1000}"#);
    world.run_for(2 * SETTLE);
    assert_eq!(
        (world.ids("paid"), world.reasons()),
        (vec!["a".into()], vec!["missing_time".into()])
    );
}

#[test]
fn an_event_far_above_the_size_of_a_record_crosses_the_shuffle_and_restarts() {
    let pattern = PAID.replace("SELECT id", "WHERE O.blob = P.blob SELECT id");
    let (yaml, blob) = (file("", &[&pattern]), "x".repeat(6 << 20));
    let mut world = shop();
    world.produce("orders", 0, &format!(r#"{{"id":"a","ts":1000,"blob":"{blob}"}}"#));
    world.produce("payments", 0, &format!(r#"{{"id":"a","ts":2000,"blob":"{blob}"}}"#));
    // With short batches, some checkpoint falls between two fragments.
    world.broker().stormy = true;
    for instance in 0..4 {
        world.start(&yaml);
        world.run_for(SECOND);
        world.kill(instance);
    }
    world.broker().stormy = false;
    world.start(&yaml);
    world.run_for(2 * SETTLE);
    assert_eq!(world.ids("paid"), ["a"]);
}

#[test]
fn an_internal_record_of_a_newer_format_stops_the_service() {
    for topic in [CHANGELOG, SHUFFLE, "app-catalog"] {
        let mut world = running("", &[EACH]);
        world.stop(0);
        let record =
            Outgoing { topic, key: Some(b"t"), value: Some(&[2, 0]), ..Outgoing::default() };
        world.broker().append(record, [], None);
        world.start(&file("", &[EACH]));
        world.run_for(SECOND);
        assert!(world.faults[0].0.contains("newer release"), "{:?}", world.faults);
    }
}
