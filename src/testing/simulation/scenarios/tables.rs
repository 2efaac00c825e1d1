use super::*;
use crate::event::Value;
use crate::runtime::Outgoing;

fn watching(table: &str) -> String {
    let pattern = "PATTERN hit := O FROM orders AS O WHERE LOOKUP(watched, O.id) IS NOT NULL SELECT O.id INTO hit";
    format!("tables:\n  watched: {table}\n{}", file("", &[pattern]))
}

fn set_row(world: &World, id: &str, row: Option<&str>) {
    let (key, value) = (Some(id.as_bytes()), row.map(str::as_bytes));
    world.broker().append(
        Outgoing { topic: "watched", key, value, ..Outgoing::default() },
        [],
        None,
    );
}

fn order_all(world: &mut World, ids: [&str; 2]) {
    ids.into_iter().for_each(|id| world.event("orders", 0, world.now, id));
    world.run_for(SECOND);
}

#[test]
fn a_topic_is_loaded_to_its_end_before_matching_and_is_then_followed() {
    let mut world = shop();
    world.start(&watching("{topic: watched}"));
    order_all(&mut world, ["a", "b"]);
    assert!(!world.service(0).ready());
    assert_eq!(world.service(0).status().missing_topics, ["watched"]);

    world.broker().create("watched", 1);
    world.broker().partition("watched", 0).slow_until = world.now + SETTLE;
    set_row(&world, "bad", Some("not json"));
    set_row(&world, "a", Some("{}"));
    world.run_for(2 * SETTLE);
    assert_eq!(world.ids("hit"), ["a"]);

    set_row(&world, "a", None);
    set_row(&world, "c", Some("{}"));
    world.run_for(SECOND);
    order_all(&mut world, ["a", "c"]);
    assert_eq!(world.ids("hit"), ["a", "c"]);
}

#[test]
fn a_file_is_read_again_and_keeps_its_rows_while_it_is_broken() {
    let rows = |id: &str| Ok(vec![(Value::text(id), Value::Object([].into()))]);
    let mut world = shop();
    *world.table_file.lock().unwrap() = rows("a");
    world.start(&watching("{file: watched.csv, key: id}"));
    order_all(&mut world, ["a", "b"]);
    for (file, failed) in [(rows("b"), false), (Err("torn".into()), true)] {
        *world.table_file.lock().unwrap() = file;
        world.run_for(SETTLE);
        order_all(&mut world, ["a", "b"]);
        assert_eq!(world.service(0).status().reload_error.is_some(), failed);
    }
    assert_eq!(world.ids("hit"), ["a", "b", "b"]);
}

#[test]
fn a_file_that_cannot_be_read_at_the_start_stops_the_service() {
    let mut world = shop();
    *world.table_file.lock().unwrap() = Err("no such file".into());
    world.start(&watching("{file: watched.csv, key: id}"));
    world.run_for(SECOND);
    assert!(
        world.faults[0].0.contains("`watched` can't be read: no such file"),
        "{:?}",
        world.faults
    );
}

#[test]
fn patterns_that_were_refused_for_a_missing_file_run_once_it_is_there() {
    let mut world = running("", &[EACH]);
    *world.table_file.lock().unwrap() = Err("no such file".into());
    world.edit(0, &watching("{file: watched.csv, key: id}"));
    assert_eq!(world.patterns(0), ["each"]);
    *world.table_file.lock().unwrap() = Ok(Vec::new());
    world.run_for(2 * SETTLE);
    assert_eq!(world.patterns(0), ["hit"]);
}

#[test]
fn rows_given_in_place_change_with_the_file() {
    let mut world = shop();
    world.start(&watching("{rows: [{id: a}], key: id}"));
    order_all(&mut world, ["a", "b"]);
    world.edit(0, &watching("{rows: [{id: b}], key: id}"));
    order_all(&mut world, ["a", "b"]);
    assert_eq!(world.ids("hit"), ["a", "b"]);
}
