//! The ACLs that docs/security.md lists are enough, and each one that is missing is named.

use integration_tests::App;

use crate::secure_broker::{PASSWORD, secure_broker};
use crate::{assert_finds_a_pair, assert_refuses_to_run, pair, users};

/// For a user who may create nothing.
fn app_with_topics_made_beforehand() -> App {
    let app = secure_broker().password_app("PLAIN", "limited", PASSWORD);
    for (topic, partitions, setting) in [
        ("APP-shuffle", 4, ("retention.ms", "-1")),
        ("APP-changelog", 4, ("cleanup.policy", "compact")),
        ("APP-catalog", 1, ("retention.ms", "-1")),
        ("APP-status", 1, ("cleanup.policy", "compact")),
        ("APP-dead-letters", 1, ("cleanup.policy", "delete")),
        ("APP.pairs", 1, ("cleanup.policy", "delete")),
    ] {
        app.kafka.create_topic_with(&app.name(topic), partitions, &[setting]);
    }
    app
}

fn allow(app: &App, acls: &[(&str, &str, &str)]) {
    for (operation, resource, name) in acls {
        secure_broker().allow(operation, resource, &app.name(name));
    }
    secure_broker().await_acls();
}

const INTERNAL_TOPICS: [(&str, &str, &str); 5] = [
    ("Read", "topic", "APP-*"),
    ("Write", "topic", "APP-*"),
    ("DescribeConfigs", "topic", "APP-*"),
    ("Delete", "topic", "APP-shuffle"),
    ("Delete", "topic", "APP-catalog"),
];
const GROUP: (&str, &str, &str) = ("Read", "group", "APP");
const TRANSACTIONS: (&str, &str, &str) = ("Write", "transactional id", "APP-*");
const INPUT: (&str, &str, &str) = ("Read", "topic", "APP.events");
const OUTPUT: [(&str, &str, &str); 2] =
    [("Write", "topic", "APP.pairs"), ("DescribeConfigs", "topic", "APP.pairs")];

#[test]
fn the_documented_acls_are_enough() {
    let app = app_with_topics_made_beforehand();
    allow(&app, &[&INTERNAL_TOPICS[..], &[GROUP, TRANSACTIONS, INPUT], &OUTPUT].concat());
    let log = assert_finds_a_pair(&app);
    assert!(!log.contains("WARN"), "{log}");
}

#[test]
fn the_right_to_create_is_named() {
    let app = secure_broker().password_app("PLAIN", "limited", PASSWORD);
    assert_refuses_to_run(&app, "needs Describe on topic `APP-");
    allow(&app, &INTERNAL_TOPICS);
    assert_refuses_to_run(&app, "needs Create on topic `APP-");
}

#[test]
fn each_missing_acl_is_named() {
    let app = app_with_topics_made_beforehand();
    app.produce("APP.events", &pair("ann", 0));
    allow(
        &app,
        &[&INTERNAL_TOPICS[..], &[TRANSACTIONS, ("Describe", "topic", "APP.pairs")]].concat(),
    );
    assert_refuses_to_run(&app, "needs Read on group `APP`");

    // An input is waited for, and read once that is allowed.
    allow(&app, &[GROUP]);
    let mut service = app.spawn();
    service.wait_for_log(&app.name("needs DescribeConfigs on topic `APP.pairs`"));
    service.wait_for_log(&app.name("needs Describe on topic `APP.events`"));
    allow(&app, &[INPUT]);
    service.wait_for_log(&app.name("needs Write on topic `APP.pairs`"));
    // Its match is set aside, whole, and the service runs on.
    let mut letters = app.reader("APP-dead-letters");
    assert_eq!(users(letters.at_least(1)), ["ann"]);
    service.stop();

    allow(&app, &OUTPUT);
    app.produce("APP.events", &pair("bob", 10));
    let _service = app.start();
    assert_eq!(users(app.reader("APP.pairs").at_least(1)), ["bob"]);
}

#[test]
fn an_input_that_may_not_be_read_is_named() {
    let app = app_with_topics_made_beforehand();
    let seen = ("Describe", "topic", "APP.events");
    allow(&app, &[&INTERNAL_TOPICS[..], &[GROUP, TRANSACTIONS, seen], &OUTPUT].concat());
    let mut service = app.start();
    service.wait_for_log(&app.name("needs Read on topic `APP.events`"));
    app.produce("APP.events", &pair("ann", 0));
    allow(&app, &[INPUT]);
    assert_eq!(users(app.reader("APP.pairs").at_least(1)), ["ann"]);
}

#[test]
fn only_exactly_once_needs_transactional_ids() {
    let mut app = app_with_topics_made_beforehand();
    allow(&app, &[&INTERNAL_TOPICS[..], &[GROUP, INPUT], &OUTPUT].concat());
    assert_refuses_to_run(&app, "needs Write on transactional ids with the prefix `APP-`");
    assert_finds_a_pair(app.set("guarantee", "at_least_once"));
}
