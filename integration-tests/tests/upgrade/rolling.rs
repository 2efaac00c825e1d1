//! A rolling restart from the last release's binary to today's, while events keep coming.

use std::path::Path;

use integration_tests::{App, Service, await_shared_tasks, sequela_path, wait_until};

use crate::old_binary;
use crate::workload::{Workload, assert_finishes_with, replay, send_pattern};

/// Enough that an instance is still at work on them when it is told to stop.
const BACKLOG: usize = 2_000;
/// The stored format that today's binary moves an application to.
const NEWEST_FORMAT: u8 = 2;

#[test]
#[ignore = "needs the last release's binary: `make upgrade-test`"]
fn replacing_instances_one_at_a_time_changes_no_match() {
    let (old, new) = (old_binary(), sequela_path());
    let mut workload = Workload::new("rolling");
    let mut instances = workload.start_old();
    feed_until_each_matches(&mut workload, &mut instances);
    let old_format = stored_format(&workload.app);

    replace(&mut workload, &mut instances, 0, &new);
    // The release must read the catalog that today's binary writes beside it.
    let unrelated = "PATTERN meanwhile := O FROM orders AS O WHERE O.amount < 0 INTO NULLOUTPUT";
    send_pattern(&mut instances, unrelated);
    // It must read the state too: until the last instance is replaced, one can go back.
    replace(&mut workload, &mut instances, 0, &old);
    replace(&mut workload, &mut instances, 0, &new);
    assert_eq!(stored_format(&workload.app), old_format, "the gate opened beside the release");
    replace(&mut workload, &mut instances, 1, &new);

    wait_until("the gate to open", || stored_format(&workload.app) == NEWEST_FORMAT);
    if old_format < NEWEST_FORMAT {
        workload.feed(BACKLOG);
        assert_is_refused(&workload.app, &old);
    }
    // What was written on both sides of the gate is restored together.
    replace(&mut workload, &mut instances, 0, &new);

    workload.close();
    let events = workload.app.path("events");
    workload.save_events(&events);
    assert_finishes_with(&workload.app, &mut instances, &replay(&workload.app, &events, &[]));
}

#[track_caller]
fn replace(workload: &mut Workload, instances: &mut [Service], index: usize, binary: &Path) {
    workload.feed(BACKLOG);
    instances[index].stop();
    workload.feed(BACKLOG);
    instances[index] = workload.app.spawn_binary(binary);
    workload.feed(BACKLOG);
    await_shared_tasks(instances);
    feed_until_each_matches(workload, instances);
}

#[track_caller]
fn feed_until_each_matches(workload: &mut Workload, instances: &mut [Service]) {
    for instance in instances {
        let before = instance.metric("sequela_matches_total");
        wait_until("each instance to find more matches", || {
            workload.feed(20);
            instance.metric("sequela_matches_total") > before
        });
    }
}

/// The greatest in the catalog topic, where each record begins with its format.
fn stored_format(app: &App) -> u8 {
    let mut catalog = app.reader("APP-catalog");
    catalog.to_end().iter().map(|record| record.value.as_ref().unwrap()[0]).max().unwrap()
}

#[track_caller]
fn assert_is_refused(app: &App, binary: &Path) {
    let mut instance = app.spawn_binary(binary);
    assert_eq!(instance.wait_for_exit().code(), Some(1));
    let message = instance.wait_for_log(&app.name("APP-catalog: "));
    assert!(message.contains("format"), "{message}");
    assert!(!instance.log().contains("restored and running"));
    println!("the release now stops with: {message}");
}
