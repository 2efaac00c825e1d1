mod warm_ups;

use super::*;
use crate::runtime::Cause;

fn put(name: &str, text: &str) -> Change {
    Change::Put { name: name.into(), text: text.into() }
}

#[test]
fn layout_sinks_and_other_patterns_leave_a_pattern_its_state() {
    let mut world = running("", &[UNPAID]);
    world.event("orders", 0, world.now, "a");
    world.run_for(SECOND);
    let moved = UNPAID.replace("INTO unpaid", "  INTO moved -- elsewhere");
    world.edit(0, &file("", &[PAID, &moved, EACH]));
    world.run_for(12 * SECOND);
    assert_eq!((world.ids("unpaid"), world.ids("moved")), (vec![], vec!["a".into()]));
}

#[test]
fn without_a_warm_up_a_changed_pattern_starts_empty_and_its_waiting_matches_are_counted() {
    let mut world = running("", &[UNPAID]);
    world.event("orders", 0, world.now, "before");
    world.run_for(SETTLE);
    world.edit(0, &file("", &[&UNPAID.replace("10s", "9s").replace("INTO", "WARM UP NONE INTO")]));
    world.event("orders", 1, world.now, "after");
    world.run_for(12 * SECOND);
    assert_eq!(world.ids("unpaid"), ["after"]);
    assert_eq!(world.service(0).status().commits.dropped_matches, 1);
}

#[test]
fn a_new_pattern_raises_no_absence_for_what_it_never_saw() {
    let orphan = "PATTERN orphan := NOT O SEQ P FROM orders AS O, payments AS P PARTITION BY id \
                  WITHIN 10s SELECT id INTO orphan";
    let mut world = running("", &[EACH]);
    world.event("orders", 0, world.now, "ordered");
    world.run_for(SECOND);
    world.edit(0, &file("", &[EACH, orphan]));
    world.event("payments", 0, world.now, "ordered");
    world.run_for(11 * SECOND);
    world.event("payments", 0, world.now, "orphan");
    world.run_for(SETTLE);
    assert_eq!(world.ids("orphan"), ["orphan"]);
}

#[test]
fn a_pattern_put_on_one_instance_runs_on_all_and_outlives_them_and_the_files() {
    let mut world = running("", &[EACH]);
    world.start(&file("", &[EACH]));
    assert_eq!(world.submit(1, put("paid", PAID)).unwrap(), 2);
    assert_eq!(world.submit(0, put("paid", PAID)).unwrap(), 2, "nothing changed");
    assert_eq!(world.patterns(0), ["each", "paid"]);
    let instances = world.service(0).instances();
    assert_eq!((instances.len(), instances.iter().map(|it| it.tasks.len()).sum::<usize>()), (2, 3));
    (0..2).for_each(|instance| world.stop(instance));
    world.start(&file("", &[UNPAID]));
    world.run_for(SECOND);
    assert_eq!(world.patterns(2), ["paid", "unpaid"]);
    assert_eq!(world.service(2).instances().len(), 1);
    world.submit(2, Change::Delete("paid".into())).unwrap();
    assert_eq!(world.patterns(2), ["unpaid"]);
}

#[test]
fn a_name_belongs_to_the_files_or_to_the_api() {
    let mut world = running("", &[EACH]);
    assert!(matches!(world.submit(0, put("each", EACH)), Err(Refusal::Conflict(_))));
    assert!(matches!(world.submit(0, Change::Delete("each".into())), Err(Refusal::Conflict(_))));
    assert!(matches!(world.submit(0, Change::Stop("nobody".into())), Err(Refusal::Unknown(_))));
    assert!(matches!(world.submit(0, put("paid", "PATTERN paid :=")), Err(Refusal::Invalid(_))));
    world.submit(0, put("paid", PAID)).unwrap();
    world.edit(0, &file("", &[PAID]));
    assert!(world.service(0).status().reload_error.is_some());
    assert_eq!(world.patterns(0), ["each", "paid"]);
    // The files are taken as soon as the name is free.
    world.submit(0, Change::Delete("paid".into())).unwrap();
    assert_eq!(world.patterns(0), ["paid"]);
    assert_eq!(world.service(0).status().reload_error, None);
}

#[test]
fn of_two_changes_to_one_version_one_counts_and_the_other_is_refused_or_made_after_it() {
    for (based_on, expected) in
        [(Some(1), &["each", "paid"][..]), (None, &["each", "paid", "unpaid"])]
    {
        let mut world = running("", &[EACH]);
        world.start(&file("", &[EACH]));
        world.run_for(SECOND);
        // Both are written before either is read back.
        world.broker().partition("app-catalog", 0).slow_until = world.now + SECOND;
        let first = world.service(0).request(put("paid", PAID), based_on);
        let second = world.service(1).request(put("unpaid", UNPAID), based_on);
        world.run_for(2 * SECOND);
        assert_eq!(first.try_recv().unwrap().ok(), Some(2));
        assert_eq!(second.try_recv().unwrap().ok(), based_on.is_none().then_some(3));
        assert_eq!(world.patterns(0), expected);
        assert_eq!(world.patterns(1), expected);
    }
}

#[test]
fn stopping_a_pattern_stops_its_readers_until_it_is_started() {
    let reader = "PATTERN reader := U FROM unpaid AS U SELECT U.id INTO reader";
    let mut world = running("", &[UNPAID, reader, EACH]);
    world.submit(0, Change::Stop("unpaid".into())).unwrap();
    world.edit(0, &file("", &[&UNPAID.replace("10s", "2s"), reader, EACH]));
    let stopped = world.service(0).deployment().unwrap().stopped.clone();
    assert_eq!(
        stopped.values().map(|it| it.cause).collect::<Vec<_>>(),
        [Cause::Upstream, Cause::Request]
    );
    world.event("orders", 0, world.now, "while stopped");
    world.run_for(SECOND);
    world.submit(0, Change::Start("unpaid".into())).unwrap();
    world.event("orders", 0, world.now, "after");
    world.run_for(SETTLE);
    assert_eq!(
        world.ids("reader"),
        ["after", "while stopped"],
        "both deadlines came after the start"
    );
    assert_eq!(world.ids("each").len(), 2);
}

#[test]
fn past_the_memory_budget_the_largest_pattern_stops_until_it_is_edited() {
    let hog =
        "PATTERN hog := A SEQ B FROM orders AS A, orders AS B PARTITION BY id WITHIN 1d INTO hog";
    let small = PAID.replace("WITHIN", "WHERE O.id = 'a' WITHIN");
    let mut world = shop();
    world.config.memory = 1 << 20;
    world.start(&file("", &[hog, &small]));
    world.event("orders", 0, LONG_AGO, "a");
    (0..8_000).for_each(|n| world.event("orders", 0, LONG_AGO + n * MILLISECOND, &n.to_string()));
    world.event("payments", 0, LONG_AGO + 9 * SECOND, "a");
    world.run_for(15 * SECOND);
    assert_eq!(world.service(0).deployment().unwrap().stopped["hog"].cause, Cause::Memory);
    assert_eq!((world.patterns(0), world.ids("paid")), (vec!["paid".into()], vec!["a".into()]));
    world.edit(0, &file("", &[hog, &small, EACH]));
    assert_eq!(world.patterns(0), ["each", "paid"]);
    world.edit(0, &file("", &[&hog.replace("1d", "1s"), &small]));
    assert_eq!(world.patterns(0), ["hog", "paid"]);
}
