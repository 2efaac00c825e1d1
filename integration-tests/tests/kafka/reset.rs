//! `sequela reset`.

use integration_tests::App;

use crate::operating::three_pairs;
use crate::{pair, users};

/// The exit status, and both outputs.
fn reset(app: &App, arguments: &[&str]) -> (Option<i32>, String) {
    let output = app.command("reset").args(arguments).output().unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

/// Runs until the topic has `count` matches, and returns the users of those past `known`.
fn run_until(app: &App, known: usize, count: usize) -> Vec<String> {
    let mut service = app.start();
    let mut pairs = app.reader("APP.pairs");
    pairs.at_least(count);
    service.stop();
    let mut found = users(&pairs.to_end()[known..]);
    found.sort();
    found
}

#[test]
fn it_refuses_a_live_group_and_is_a_dry_run_unless_told() {
    let app = three_pairs();
    let mut service = app.start();
    app.reader("APP.pairs").at_least(3);
    let (status, said) = reset(&app, &["--execute"]);
    assert_eq!(status, Some(1));
    assert!(said.contains(&app.name("`APP` is running")), "{said}");
    service.stop();

    let (status, said) = reset(&app, &["--to", "earliest"]);
    assert_eq!(status, Some(0));
    for line in ["delete topic `APP-changelog`", "start APP.events[0] at offset 0", "dry run"] {
        assert!(said.contains(&app.name(line)), "{said}");
    }
    app.produce("APP.events", &pair("dee", 30));
    assert_eq!(run_until(&app, 3, 4), ["dee"]);
}

#[test]
fn it_starts_again_where_it_is_told_and_deletes_only_its_own_topics() {
    let mut app = three_pairs();
    app.create_topic("APP-changelog-of-another", 1);
    run_until(&app, 0, 3);

    assert_eq!(reset(&app, &["--execute"]).0, Some(0));
    assert!(!app.kafka.has_topic(&app.name("APP-changelog")));
    assert!(app.kafka.has_topic(&app.name("APP-changelog-of-another")));
    assert_eq!(run_until(app.set("tasks", "2"), 3, 6), ["ann", "bob", "cy"]);

    assert_eq!(reset(&app, &["--to", "2025-01-15T00:00:10Z", "--execute"]).0, Some(0));
    assert_eq!(run_until(&app, 6, 8), ["bob", "cy"]);

    app.produce("APP.events", &pair("skipped", 30));
    assert_eq!(reset(&app, &["--to", "latest", "--execute"]).0, Some(0));
    app.produce("APP.events", &pair("dee", 40));
    assert_eq!(run_until(&app, 8, 9), ["dee"]);
}
