//! State that is larger than `limits.memory`.

use std::time::Duration;

use integration_tests::{Api, App, Service, shared_kafka, wait_for, wait_up_to};

use crate::{LONG_AGO, PAIRS, size_from, step, users};

const MIB: u64 = 1 << 20;
/// What the process may take beyond the budget.
const ALLOWANCE: u64 = 256 * MIB;
const LONG: Duration = Duration::from_secs(600);

/// `PAIRS`, which keeps a note of each first step for a day.
fn noting() -> String {
    PAIRS.replace("1 MINUTE SELECT user", "1 DAY SELECT user, LENGTH(A.note) AS length")
}

fn fill(app: &App, count: usize, note_bytes: usize) {
    let writer = app.kafka.writer_with(&[("compression.type", "zstd")]);
    let (topic, note) = (app.name("APP.events"), "x".repeat(note_bytes));
    for index in 0..count {
        let time = LONG_AGO + index as i64;
        writer.send(
            &topic,
            0,
            &format!(r#"{{"ts":{time},"user":"u{index}","step":1,"note":"{note}"}}"#),
        );
    }
    writer.flush();
}

fn wait_for_entries(service: &mut Service, count: usize) {
    wait_up_to(LONG, "every event to be stored", || {
        (service.metric("sequela_state_entries") == Some(count as f64)).then_some(())
    });
}

/// Sends the second step of every hundredth user, and checks that each makes its one pair.
fn assert_remembers(app: &App, count: usize, first_second: i64) {
    let mut expected: Vec<_> = (0..count).step_by(100).map(|index| format!("u{index}")).collect();
    let steps: Vec<_> = expected.iter().map(|user| step(2, user, first_second)).collect();
    app.produce("APP.events", &steps);
    let mut pairs = app.reader("APP.pairs");
    pairs.at_least(expected.len());
    let mut found = users(pairs.to_end());
    [&mut found, &mut expected].into_iter().for_each(|all| all.sort());
    assert_eq!(found, expected);
}

#[test]
fn fifteen_times_the_budget_outlasts_a_sigkill() {
    let count = size_from("SEQUELA_TEST_STORED", 15_000);
    let budget = (count * 4_000 / 15) as u64;
    let mut app = App::new(shared_kafka(), &noting());
    app.set("limits/memory", &budget.to_string());
    app.create_topic("APP.events", 1);
    fill(&app, count, 4_000);
    for is_restored in [false, true] {
        let mut service = app.start();
        wait_for_entries(&mut service, count);
        if is_restored {
            assert_remembers(&app, count, count as i64);
        }
        assert!(service.metric("sequela_state_disk_bytes") > Some(14.0 * budget as f64));
        assert!(service.metric("sequela_state_bytes") <= Some(budget as f64));
        assert!(service.memory("VmHWM") < budget + ALLOWANCE, "{}", service.memory("VmHWM"));
        service.kill();
    }
}

#[test]
fn a_backlog_that_compresses_very_well_is_fetched_within_the_budget() {
    let mut app = App::new(shared_kafka(), PAIRS);
    app.set("limits/memory", "64MiB");
    app.create_topic("APP.events", 1);
    fill(&app, 6_400, 100_000);
    let mut service = app.start();
    wait_for_entries(&mut service, 6_400);
    assert!(service.memory("VmHWM") < 64 * MIB + ALLOWANCE, "{}", service.memory("VmHWM"));
}

#[test]
fn without_a_folder_a_task_that_does_not_fit_waits_and_no_pattern_stops() {
    let mut app = App::new(shared_kafka(), &noting());
    // Each of two instances holds four fifths of this.
    app.set("limits/memory", "2800000").set("state_dir", "/dev/null/state").set("tasks", "4");
    app.create_topic("APP.events", 1);
    let (mut first, mut second) = (app.start(), app.start());
    first.wait_for_log("state stays in memory");
    let owns_two = |service: &mut Service| service.metric("sequela_tasks ") == Some(2.0);
    wait_for("the tasks to be shared", || {
        (owns_two(&mut first) && owns_two(&mut second)).then_some(())
    });
    fill(&app, 1_000, 4_000);
    wait_for("every event to be stored", || {
        let entries =
            [&mut first, &mut second].map(|it| it.metric("sequela_state_entries").unwrap_or(0.0));
        (entries[0] + entries[1] == 1_000.0).then_some(())
    });

    second.stop();
    first.wait_for_log("waits for memory");
    let api = Api::at(first.url());
    wait_for("the API to say so", || {
        let problems = api.get("/application")["problems"].clone();
        problems.as_array()?.iter().any(|it| it["kind"] == "memory_spent").then_some(())
    });
    let _second = app.start();
    assert_remembers(&app, 1_000, 2);
    assert!(!first.log().contains("stopped:"), "{}", first.log());
}
