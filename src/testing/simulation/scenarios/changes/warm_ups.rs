use super::*;
use crate::event::{HOUR, MINUTE};
use crate::runtime::{Outgoing, Warming};

const FIRST_SEEN: &str = "PATTERN first := NOT A SEQ B FROM orders AS A, orders AS B PARTITION BY id \
                          WITHIN 1h SELECT id INTO first";

const PARTITIONS: [(&str, i32); 4] =
    [("orders", 0), ("orders", 1), ("payments", 0), ("payments", 1)];

impl World {
    fn warming(&self, name: &str) -> Option<Warming> {
        let service = self.service(0);
        Warming::of(name, &service.deployment().unwrap(), &service.status())
    }

    fn empty_the_inputs(&self) {
        for (topic, partition) in PARTITIONS {
            let mut broker = self.broker();
            let partition = broker.partition(topic, partition);
            partition.delete_below(partition.end);
        }
    }

    fn is_settled(&self) -> bool {
        self.service(0).deployment().unwrap().lineup.versions.is_empty()
    }
}

#[test]
fn another_wait_loses_and_repeats_no_deadline() {
    for wait in ["3s", "20s"] {
        let mut world = running("", &[UNPAID]);
        for id in ["reported", "waiting", "young"] {
            world.event("orders", 0, world.now, id);
            world.run_for(if id == "young" { SECOND } else { 6 * SECOND });
        }
        assert_eq!(world.ids("unpaid"), ["reported"]);
        world.edit(0, &file("", &[&UNPAID.replace("10s", wait)]));
        world.run_for(3 * SECOND / 2);
        assert_eq!(world.ids("unpaid").contains(&"waiting".into()), wait == "3s", "it is overdue");
        world.run_for(25 * SECOND);
        assert_eq!(world.ids("unpaid"), ["reported", "waiting", "young"]);
        assert_eq!(world.service(0).status().commits.dropped_matches, 0);
        assert!(world.is_settled());
        assert_eq!(world.service(0).status().catalog_version, 2);
    }
}

#[test]
fn stored_events_that_suffice_are_not_read_again() {
    let mut world = running("", &[UNPAID]);
    world.event("orders", 0, world.now, "a");
    world.run_for(SETTLE);
    world.empty_the_inputs();
    world.edit(0, &file("", &[&UNPAID.replace("SELECT id", "SELECT id, 2 AS v")]));
    assert_eq!(world.warming("unpaid"), None);
    world.run_for(10 * SECOND);
    assert_eq!(world.values("unpaid"), [r#"{"id":"a","v":2}"#]);
}

#[test]
fn only_a_match_that_was_reported_suppresses_after_an_edit() {
    let text = PAID.replace("WITHIN 10s", "WHERE O.id != 'new' WITHIN 10s SUPPRESS FOR 1h");
    let mut world = running("", &[&text]);
    let pay = |world: &mut World| {
        for id in ["new", "old"] {
            world.event("orders", 0, world.now, id);
            world.event("payments", 0, world.now + MILLISECOND, id);
        }
        world.run_for(SETTLE);
    };
    pay(&mut world);
    world.edit(0, &file("", &[&text.replace("'new'", "'none'")]));
    world.run_for(SETTLE);
    assert_eq!(world.ids("paid"), ["old"]);
    pay(&mut world);
    assert_eq!(world.ids("paid"), ["new", "old"]);
}

#[test]
fn the_old_version_reports_until_the_new_one_is_warm() {
    let mut world = running("", &[PAID]);
    world.event("orders", 0, world.now, "a");
    world.run_for(SECOND);
    let refunded = PAID.replace("SEQ P FROM", "SEQ P SEQ R FROM refunds AS R,");
    world.edit(0, &file("", &[&refunded]));
    world.event("payments", 0, world.now, "a");
    world.run_for(2 * SECOND);
    for (topic, partition) in PARTITIONS {
        world.event(topic, partition, world.now, topic);
    }
    world.run_for(SETTLE);
    assert!(matches!(world.warming("paid"), Some(Warming::Reading(_))), "its topic is missing");
    assert_eq!(world.ids("paid"), ["a"]);
}

#[test]
fn an_added_pattern_reports_from_its_inputs_clock() {
    let mut world = running("clock: event, idle_after: never", &[EACH]);
    for (second, id) in [(0, "before"), (10, "waits out lateness")] {
        (0..2).for_each(|at| world.event("orders", at, LONG_AGO + second * SECOND, id));
    }
    world.run_for(SECOND);
    world.edit(0, &file("clock: event, idle_after: never", &[EACH, FIRST_SEEN]));
    (0..2).for_each(|at| world.event("orders", at, LONG_AGO + 20 * SECOND, "before"));
    world.run_for(SETTLE);
    assert_eq!(world.ids("first"), ["waits out lateness"]);
    assert_eq!((world.reasons().len(), world.is_settled()), (0, true));
}

#[test]
fn history_is_found_whatever_the_records_timestamps_say() {
    let mut world = running("", &[EACH]);
    for number in 0..3_000 {
        let time = START - HOUR + (number - 1_000) * SECOND;
        let value = format!(r#"{{"ts":{},"id":"{number}"}}"#, time / MILLISECOND);
        let (value, timestamp) = (Some(value.as_bytes()), Some(MILLISECOND));
        let record = Outgoing { topic: "orders", value, timestamp, ..Outgoing::default() };
        world.broker().append(record, [], None);
    }
    world.produce("orders", 0, "no JSON");
    world.event("orders", 0, world.now, "now");
    world.run_for(SETTLE);
    world.edit(0, &file("", &[EACH, FIRST_SEEN]));
    world.run_for(SETTLE);
    ["900", "1100", "2999"].iter().for_each(|id| world.event("orders", 0, world.now, id));
    world.run_for(SETTLE);
    assert_eq!((world.ids("first"), world.warming("first")), (vec!["900".into()], None));
    assert_eq!(world.reasons().len(), 1, "history gives no dead letters");
}

#[test]
fn what_deleted_history_could_make_false_is_withheld_and_counted() {
    for is_new_application in [true, false] {
        let mut world = if is_new_application { shop() } else { running("", &[EACH]) };
        world.event("orders", 0, LONG_AGO, "deleted");
        world.run_for(SETTLE);
        world.empty_the_inputs();
        world.event("orders", 0, LONG_AGO + MINUTE, "kept");
        world.run_for(SETTLE);
        let yaml = file("", &[EACH, FIRST_SEEN, PAID]);
        if is_new_application {
            world.start(&yaml);
        } else {
            world.edit(0, &yaml);
        }
        world.event("orders", 0, LONG_AGO + 2 * MINUTE, "deleted");
        world.event("payments", 0, LONG_AGO + 2 * MINUTE + SECOND, "deleted");
        world.run_for(3 * SETTLE);
        let until = LONG_AGO + MINUTE + SECOND + HOUR;
        assert_eq!(world.warming("first"), Some(Warming::Withholding(until)));
        assert_eq!((world.warming("paid"), world.ids("paid")), (None, vec!["deleted".into()]));
        let withheld = world.service(0).status().patterns["first"].withheld;
        assert_eq!(withheld, 1 + u64::from(is_new_application));

        world.stop(0);
        world.start(&yaml);
        world.event("orders", 0, until - SECOND, "too soon");
        world.event("orders", 0, until + SECOND, "surely new");
        world.run_for(3 * SETTLE);
        assert_eq!(world.ids("first"), ["surely new"]);
    }
}

#[test]
fn the_clause_and_the_setting_limit_the_history() {
    for (clause, warms_up, expected) in [
        ("", true, Some("new")),
        ("WARM UP 10 MINUTES", true, None),
        ("WARM UP NONE", true, None),
        ("", false, None),
        ("WARM UP 1 DAY", false, Some("new")),
    ] {
        let mut world = shop();
        world.config.warms_up = warms_up;
        world.event("orders", 0, START - 30 * MINUTE, "known");
        world.event("orders", 0, START, "recent");
        world.start(&file("", &[EACH]));
        world.run_for(2 * SETTLE);
        world.edit(0, &file("", &[EACH, &FIRST_SEEN.replace("INTO", &format!("{clause} INTO"))]));
        ["known", "new"].iter().for_each(|id| world.event("orders", 0, world.now, id));
        world.run_for(SETTLE);
        assert_eq!(world.ids("first"), Vec::from_iter(expected), "{clause} {warms_up}");
    }
}

#[test]
fn each_event_falls_to_one_version_whether_or_not_they_need_order() {
    let ordered = EACH.replace("SELECT", "PARTITION BY id SUPPRESS FOR 1s SELECT");
    let (mut world, mut expected) = (running("", &[EACH]), Vec::new());
    for text in [&*ordered, EACH, &EACH.replace("O.id", "O.id, 1 AS v"), &ordered] {
        world
            .service(0)
            .offer_files(Ok(Sources::of_file("patterns.yaml", &file("", &[text]))), world.now);
        for _ in 0..40 {
            expected.push(format!("{:03}", expected.len()));
            let (number, id) = (expected.len() as i64, &expected[expected.len() - 1]);
            world.event(
                "orders",
                number as i32 % 2,
                world.now - number % 5 * 100 * MILLISECOND,
                id,
            );
            world.tick();
        }
    }
    world.run_for(2 * SETTLE);
    assert_eq!((world.ids("each"), world.is_settled()), (expected, true));
}

#[test]
fn warm_ups_past_the_limit_wait_and_lose_nothing() {
    let mut world = running("", &[EACH]);
    world.event("orders", 0, world.now, "a");
    world.run_for(SECOND);
    // No task hears of another, so no warm-up can end.
    world.broker().partition("app-shuffle", 0).slow_until = world.now + 6 * SECOND;
    for number in 0..12 {
        let name = format!("unpaid{number}");
        let text = UNPAID.replacen("unpaid", &name, 1).replace("10s", "5s");
        let answer = world.request(0, Change::Put { name, text });
        world.run_for(SECOND / 5);
        assert_eq!(answer.try_recv().unwrap().unwrap(), number + 2);
    }
    assert_eq!(world.warming("unpaid11"), Some(Warming::Queued));
    world.run_for(30 * SECOND);
    assert_eq!((world.ids("unpaid").len(), world.is_settled()), (12, true));
    assert_eq!(world.service(0).deployment().unwrap().plan.groups.len(), 1, "they have rejoined");
}

#[test]
fn a_new_type_of_a_field_drops_no_deadline() {
    let mut world = running("", &[UNPAID]);
    world.event("orders", 0, world.now, "a");
    world.run_for(SETTLE);
    world.edit(0, &file("fields: {sum: float}", &[UNPAID]));
    world.run_for(10 * SECOND);
    assert_eq!((world.ids("unpaid"), world.is_settled()), (vec!["a".into()], true));
}
