use super::*;
use crate::event::{HOUR, MINUTE};
use crate::runtime::Outgoing;
use crate::testing::simulation::client::{CHANGELOG, SHUFFLE};

#[test]
fn a_deadline_fires_on_silent_topics_when_it_is_due_and_not_before() {
    let mut world = running("", &[UNPAID]);
    world.event("orders", 0, world.now, "a");
    world.run_for(10_900 * MILLISECOND);
    assert!(world.ids("unpaid").is_empty());
    world.run_for(600 * MILLISECOND);
    assert_eq!(world.ids("unpaid"), ["a"]);
}

#[test]
fn a_backfill_stops_just_past_its_newest_event() {
    let mut world = running("", &[UNPAID, PAID]);
    world.event("orders", 0, LONG_AGO, "old");
    world.event("orders", 0, LONG_AGO + 15 * SECOND, "a");
    world.event("orders", 1, LONG_AGO + 16 * SECOND, "open");
    world.event("payments", 1, LONG_AGO + 17 * SECOND, "a");
    world.run_for(MINUTE);
    assert_eq!((world.ids("paid"), world.ids("unpaid")), (vec!["a".into()], vec!["old".into()]));
    assert_eq!(world.service(0).status().patterns["paid"].clock, Some(LONG_AGO + 17 * SECOND + 1));
}

#[test]
fn an_event_clock_stops_even_on_a_live_stream() {
    let mut world = running("clock: event", &[UNPAID]);
    world.event("orders", 0, world.now, "a");
    world.run_for(30 * SECOND);
    assert!(world.ids("unpaid").is_empty());
    world.event("orders", 1, world.now, "b");
    world.run_for(SETTLE);
    assert_eq!(world.ids("unpaid"), ["a"]);
}

#[test]
fn a_partition_that_is_never_idle_holds_the_clock_and_is_named() {
    let mut world = running("idle_after: never", &[UNPAID]);
    world.event("orders", 0, LONG_AGO, "a");
    for (topic, partition) in [("orders", 0), ("orders", 1), ("payments", 0)] {
        world.event(topic, partition, LONG_AGO + MINUTE, "b");
    }
    world.run_for(2 * SETTLE);
    assert!(world.ids("unpaid").is_empty());
    let status = world.service(0).status();
    let holding = status.tasks.iter().flat_map(|task| &task.partitions).filter(|it| it.holds_clock);
    assert_eq!(
        holding.map(|it| (it.topic.as_str(), it.partition)).collect::<Vec<_>>(),
        [("payments", 1)]
    );
}

#[test]
fn unread_records_are_not_silence() {
    let mut world = running("", &[UNPAID]);
    world.broker().partition("payments", 1).slow_until = world.now + 30 * SECOND;
    world.event("orders", 0, world.now, "paid");
    world.event("orders", 0, world.now, "unpaid");
    world.event("payments", 1, world.now + MILLISECOND, "paid");
    world.run_for(25 * SECOND);
    assert!(world.ids("unpaid").is_empty());
    world.run_for(20 * SECOND);
    assert_eq!((world.ids("unpaid"), world.reasons()), (vec!["unpaid".into()], vec![]));
}

#[test]
fn silence_runs_from_the_last_write_and_not_from_reading_it() {
    let mut world = shop();
    world.broker().partition("payments", 0).slow_until = START + 2 * SETTLE;
    world.event("orders", 0, LONG_AGO, "a");
    world.event("payments", 0, LONG_AGO + SECOND, "a");
    world.start(&file("", &[PAID]));
    world.run_for(2 * SETTLE + 3 * SECOND / 2);
    assert_eq!(world.ids("paid"), ["a"]);
}

#[test]
fn an_instance_is_healthy_until_a_worker_that_has_stepped_hangs() {
    let mut world = shop();
    world.start(&file("", &[PAID]));
    assert!(world.service(0).healthy(START + HOUR) && !world.service(0).ready());
    world.tick();
    assert!(world.service(0).healthy(world.now) && !world.service(0).healthy(START + HOUR));
}

#[test]
fn an_open_transaction_is_not_silence() {
    let mut world = running("idle_after: 100ms", &[&UNPAID.replace("10s", "100ms")]);
    world.event("orders", 0, world.now, "a");
    let (open, value) =
        (world.broker().begin(), format!(r#"{{"ts":{},"id":"a"}}"#, world.now / 1_000 + 1));
    let payment =
        Outgoing { topic: "payments", value: Some(value.as_bytes()), ..Outgoing::default() };
    world.broker().append(payment, [], Some(open));
    world.run_for(1_450 * MILLISECOND);
    world.broker().end(open, true);
    world.run_for(SETTLE);
    assert_eq!((world.ids("unpaid"), world.reasons()), (vec![], vec![]));
}

#[test]
fn an_unreachable_broker_is_not_silence() {
    let mut world = running("", &[UNPAID]);
    let ordered = world.now;
    world.event("orders", 0, ordered, "paid");
    world.event("orders", 0, ordered, "unpaid");
    world.run_for(SETTLE);
    world.broker().reachable = false;
    world.run_for(MINUTE);
    assert!(world.service(0).healthy(world.now));
    world.broker().reachable = true;
    // The producer takes a while to get through again.
    world.run_for(3 * SECOND);
    world.event("payments", 0, ordered + 9 * SECOND, "paid");
    world.run_for(SETTLE);
    assert_eq!((world.ids("unpaid"), world.reasons()), (vec!["unpaid".into()], vec![]));
}

#[test]
fn a_backfill_may_be_written_one_topic_after_the_other() {
    let mut world = running("", &[PAID]);
    world.run_for(SETTLE);
    world.event("orders", 0, LONG_AGO, "a");
    world.event("orders", 0, LONG_AGO + HOUR, "b");
    world.run_for(3 * SECOND / 2);
    world.event("payments", 0, LONG_AGO + SECOND, "a");
    world.run_for(SETTLE);
    assert_eq!((world.ids("paid"), world.reasons()), (vec!["a".into()], vec![]));
}

#[test]
fn a_late_event_is_a_dead_letter_that_names_the_lateness_it_needed() {
    let mut world = running("", &[UNPAID, EACH]);
    world.event("orders", 1, LONG_AGO + 20 * SECOND, "first");
    world.event("orders", 1, LONG_AGO + 19 * SECOND, "in time");
    world.event("orders", 1, LONG_AGO + 500 * MILLISECOND, "late");
    world.run_for(SETTLE);
    assert_eq!(world.ids("each"), ["first", "in time", "late"]);
    assert_eq!((world.ids("unpaid"), world.ids(DEAD_LETTERS)), (vec![], vec!["late".into()]));
    assert!(world.headers(DEAD_LETTERS, "sequela.error.message")[0].contains("`lateness: 20s`"));
    let orders = world.service(0).status().streams["orders"].clone();
    assert_eq!((orders.events, orders.late, orders.dead_letters["late"]), (3, 1, 1));
}

#[test]
fn time_that_ran_on_makes_events_late_even_before_it_is_published() {
    let mut world = running("", &[UNPAID]);
    world.event("payments", 0, world.now, "a");
    world.run_for(20 * SECOND);
    world.event("orders", 0, world.now - SETTLE, "late");
    world.event("orders", 0, world.now - SECOND / 2, "in time");
    world.run_for(SECOND);
    assert_eq!(world.ids(DEAD_LETTERS), ["late"]);
}

#[test]
fn a_clock_far_in_the_future_is_set_aside_and_a_nearer_one_waits() {
    let mut world = running("", &[UNPAID]);
    world.event("orders", 0, world.now + 2 * HOUR, "far");
    world.event("orders", 0, world.now + 20 * SECOND, "near");
    world.event("orders", 0, world.now, "now");
    world.run_for(25 * SECOND);
    assert_eq!(
        (world.ids("unpaid"), world.ids(DEAD_LETTERS)),
        (vec!["now".into()], vec!["far".into()])
    );
    assert_eq!(world.reasons(), ["future"]);
    world.run_for(8 * SECOND);
    assert_eq!(world.ids("unpaid"), ["near", "now"]);
}

#[test]
fn records_that_cannot_be_read_do_not_keep_a_partition_busy() {
    let mut world = running("", &[UNPAID]);
    world.event("orders", 0, world.now, "a");
    for _ in 0..26 {
        world.produce("payments", 0, "not json");
        world.run_for(SECOND / 2);
    }
    assert_eq!(world.ids("unpaid"), ["a"]);
}

#[test]
fn a_backlog_pauses_what_is_ahead_of_it_and_nothing_is_lost() {
    let mut world = shop();
    world.config.memory = 2 << 20;
    world.broker().partition("payments", 0).slow_until = START + 10 * SECOND;
    let (count, time) = (12_000, |n: i64| LONG_AGO + n * SECOND);
    (0..count).for_each(|n| world.event("orders", 0, time(n), &n.to_string()));
    (0..count).step_by(100).for_each(|n| world.event("payments", 0, time(n + 1), &n.to_string()));
    world.start(&file("", &[PAID]));
    world.run_for(9 * SECOND);
    let status = world.service(0).status();
    let waiting: u64 = status.tasks.iter().map(|task| task.waiting).sum();
    assert!((1..4_000).contains(&waiting), "{waiting} events wait");
    assert!(status.tasks[0].partitions.iter().any(|it| it.paused && it.lag == 12_000 - waiting));
    world.run_for(15 * SECOND);
    assert_eq!((world.ids("paid").len(), world.reasons()), (120, vec![]));
}

#[test]
fn a_long_lateness_on_an_idle_stream_does_not_pause_the_busy_one_for_ever() {
    let mut world = shop();
    world.config.memory = 4 << 20;
    (0..3_000).for_each(|n| world.event("orders", 0, LONG_AGO + n * SECOND, "a"));
    world.start(
        &file("", &[UNPAID])
            .replace("payments: {time: ts, lateness: 1s", "payments: {time: ts, lateness: 1h"),
    );
    world.run_for(10 * SECOND);
    assert_eq!(world.ids("unpaid").len(), 3_000 - 10);
}

#[test]
fn being_live_is_remembered_and_time_runs_on_through_a_restart() {
    let mut world = running("", &[UNPAID]);
    world.event("orders", 0, world.now, "a");
    world.run_for(SECOND);
    world.kill(0);
    world.now += 2 * HOUR;
    world.start(&file("", &[UNPAID]));
    world.run_for(SETTLE);
    assert_eq!(world.ids("unpaid"), ["a"]);
}

#[test]
fn a_watermark_does_not_go_back_in_a_restart() {
    let mut world = running("", &[UNPAID]);
    world.event("orders", 0, LONG_AGO + MINUTE, "a");
    world.run_for(SECOND);
    world.stop(0);
    world.event("orders", 0, LONG_AGO, "late");
    world.start(&file("", &[UNPAID]));
    world.run_for(SETTLE);
    assert_eq!(world.ids(DEAD_LETTERS), ["late"]);
}

#[test]
fn once_all_windows_have_passed_nothing_is_kept_and_little_is_written() {
    let mut world = running("", &[UNPAID, PAID]);
    (0..20).for_each(|n| world.event("orders", n % 2, world.now, &n.to_string()));
    world.run_for(SETTLE);
    assert_eq!(world.service(0).status().tasks.iter().map(|task| task.entries).sum::<u64>(), 20);
    world.run_for(30 * SECOND);
    assert!(
        world
            .service(0)
            .status()
            .tasks
            .iter()
            .all(|it| (it.entries, it.bytes, it.waiting) == (0, 0, 0))
    );
    let changelog = world.records(CHANGELOG);
    let last: std::collections::BTreeMap<_, _> = changelog
        .iter()
        .map(|it| ((it.partition, it.key.clone().unwrap()), it.value.is_some()))
        .collect();
    let of_engines: Vec<_> = last.iter().filter(|((_, key), _)| key[0] == b'e').collect();
    assert!(!of_engines.is_empty() && of_engines.iter().all(|(_, live)| !**live));

    world.run_for(MINUTE);
    let written = world.records(CHANGELOG).len() - changelog.len();
    assert!(written <= 6 * 2 * 3, "{written} records: more than two a task for each heartbeat");
    assert!(world.records(SHUFFLE).len() <= 3, "the shuffle isn't purged");
}

#[test]
fn the_hour_that_is_shown_twice_stays_in_order_through_a_restore() {
    let yaml = "streams: {orders: {time: {field: ts, zone: Europe/Berlin}}}\n\
                patterns: ['PATTERN each := O FROM orders AS O SELECT TIME(O) AS id INTO each']";
    let records = [(0, "02:40"), (0, "02:55"), (1, "02:10"), (0, "02:05"), (0, "02:50")];
    for before_restart in 0..=records.len() {
        let mut world = shop();
        for (instance, part) in <[_; 2]>::from(records.split_at(before_restart)).iter().enumerate()
        {
            for (partition, clock) in *part {
                world.produce("orders", *partition, &format!(r#"{{"ts":"2020-10-25 {clock}"}}"#));
            }
            world.start(yaml);
            world.run_for(SETTLE);
            world.stop(instance);
        }
        let utc = ["00:10", "00:40", "00:55", "01:05", "01:50"];
        assert_eq!(world.ids("each"), utc.map(|clock| format!("2020-10-25T{clock}:00.000Z")));
    }
}
