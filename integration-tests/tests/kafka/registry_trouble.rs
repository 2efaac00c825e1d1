//! A registry that is slow or says no holds up only those who need it, and loses no good record.

use std::sync::atomic::{AtomicUsize, Ordering};

use integration_tests::{App, free_port, shared_kafka, wait_until};
use rdkafka::producer::BaseRecord;
use serde_json::json;

use crate::registry_stub::{Stub, Switch, error, found, record_of, user_schema};
use crate::{PAIRS, pair, users};

/// The bystander `pair`, and a pattern that copies the users of two Avro topics.
fn app_with(url: &str) -> App {
    let avro = "
---
streams:
  one: {topic: APP.one, format: avro}
  two: {topic: APP.two, format: avro}
patterns:
  - PATTERN first := E FROM one AS E SELECT user INTO APP.first
  - PATTERN second := E FROM two AS E SELECT user INTO APP.second
";
    let mut app = App::new(shared_kafka(), &format!("{PAIRS}{avro}"));
    app.set("schema_registry/url", url);
    ["APP.events", "APP.one", "APP.two"].iter().for_each(|topic| app.create_topic(topic, 1));
    app
}

/// Writes records of these schemas, each with these one-letter fields.
fn produce<'a>(app: &App, topic: &str, records: impl IntoIterator<Item = (u32, &'a str)>) {
    let (topic, writer) = (app.name(topic), app.kafka.writer());
    for (id, fields) in records {
        let body = fields.bytes().flat_map(|letter| [2, letter]);
        let value: Vec<u8> = [0].into_iter().chain(id.to_be_bytes()).chain(body).collect();
        writer.send_record(BaseRecord::to(&topic).payload(&value[..]));
    }
    writer.flush();
}

/// Waits for a record of each letter, in any order, and for no others.
#[track_caller]
fn assert_users(app: &App, topic: &str, letters: &str) {
    let mut reader = app.reader(topic);
    reader.at_least(letters.len());
    let mut users = users(reader.to_end());
    users.sort();
    assert_eq!(users.concat(), letters);
}

fn reasons(app: &App) -> Vec<String> {
    let mut letters = app.reader("APP-dead-letters");
    letters.to_end().iter().map(|letter| letter.headers["sequela.error.reason"].clone()).collect()
}

#[test]
fn other_topics_go_on_while_answers_are_held_back_and_junk_costs_few_requests() {
    let released = Switch::default();
    let gate = released.clone();
    let stub = Stub::start(move |request| {
        if request.path.starts_with("/schemas/ids/1?") {
            return user_schema();
        }
        wait_until("the release", || gate.is_on());
        error(40403)
    });
    let app = app_with(&stub.url);
    let junk = [9; 1000].into_iter().chain(1000..2000).map(|id| (id, "x"));
    produce(&app, "APP.one", junk.chain([(1, "a")]));
    let mut service = app.start();
    stub.await_request("/schemas/ids/9?");

    app.produce("APP.events", &pair("p", 0));
    produce(&app, "APP.two", [(1, "b")]);
    assert_users(&app, "APP.pairs", "p");
    assert_users(&app, "APP.second", "b");
    assert_eq!((reasons(&app).len(), app.reader("APP.first").to_end().len()), (0, 0));

    let held = stub.requests("/schemas/ids/9?").len();
    released.turn_on();
    assert_users(&app, "APP.first", "a");
    service.stop();
    assert_eq!(reasons(&app), ["unknown_schema"; 2000]);
    let asked = stub.requests("/schemas/ids/9?").len() - held;
    assert!(asked < 10, "{asked} requests for one unknown id");
}

#[test]
fn contexts_deleted_references_a_lagging_follower_and_a_dead_url_lose_nothing() {
    let asked = AtomicUsize::new(0);
    let stub = Stub::start(move |request| {
        let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
        match path {
            "/schemas/ids/1" if query.ends_with(".two-value") => found(json!({
                "schema": r#""E""#,
                "subject": ":.eu:two-value",
                "references": [{"name": "E", "subject": "e", "version": 3}],
            })),
            "/subjects/:.eu:e/versions/3" if query == "deleted=true" => {
                found(json!({"schema": record_of(&["town", "user"])}))
            }
            "/schemas/ids/1" => found(json!({"schema": record_of(&["user", "town"])})),
            "/schemas/ids/2" if asked.fetch_add(1, Ordering::Relaxed) >= 2 => user_schema(),
            // An older registry doesn't look beyond the subject.
            "/schemas/ids/3" if query.is_empty() => user_schema(),
            "/schemas/ids/8" => error(40301),
            _ => error(40403),
        }
    });
    let app = app_with(&format!("{},http://127.0.0.1:{}", stub.url, free_port()));
    produce(&app, "APP.one", [(8, "x"), (1, "at"), (2, "b"), (9, "x"), (3, "c")]);
    produce(&app, "APP.two", [(1, "td")]);
    let mut service = app.start();
    assert_users(&app, "APP.first", "abc");
    assert_users(&app, "APP.second", "d");
    service.stop();
    assert_eq!(reasons(&app), ["unknown_schema"; 2]);
}

#[test]
fn a_missing_acl_is_waited_out_whichever_way_the_registry_says_it() {
    let granted = Switch::default();
    let acl = granted.clone();
    let stub = Stub::start(move |request| match &request.path {
        _ if acl.is_on() => user_schema(),
        path if path.starts_with("/schemas/ids/1") => error(40403),
        _ => error(40301),
    });
    let app = app_with(&stub.url);
    produce(&app, "APP.one", [(1, "a")]);
    produce(&app, "APP.two", [(2, "b")]);
    let mut service = app.start();
    for topic in ["one", "two"] {
        service.wait_for_log(&app.name(&format!("reading `APP.{topic}-value`: status 403")));
    }
    granted.turn_on();
    assert_users(&app, "APP.first", "a");
    assert_users(&app, "APP.second", "b");
    service.stop();
    assert_eq!(reasons(&app), [""; 0]);
}

#[test]
fn a_table_that_waits_for_a_schema_holds_up_no_other() {
    let released = Switch::default();
    let gate = released.clone();
    let stub = Stub::start(move |request| {
        wait_until("the release", || gate.is_on() || request.path.starts_with("/schemas/ids/1?"));
        user_schema()
    });
    let patterns = "
streams:
  events: {topic: APP.events}
tables:
  one: {topic: APP.one, format: avro, key: user}
  two: {topic: APP.two, format: avro, key: user}
patterns:
  - PATTERN known := E FROM events AS E SELECT LOOKUP(one, 'a').user AS a, LOOKUP(two, 'b').user AS b INTO APP.out
";
    let mut app = App::new(shared_kafka(), patterns);
    app.set("schema_registry/url", &stub.url);
    ["APP.events", "APP.one", "APP.two"].iter().for_each(|topic| app.create_topic(topic, 1));
    let mut service = app.start();
    let mut out = app.reader("APP.out");
    let mut await_rows = |rows: serde_json::Value| {
        wait_until("the rows", || {
            let next = out.records.len();
            app.produce("APP.events", &["{}"]);
            out.at_least(next + 1)[next].json() == rows
        })
    };
    produce(&app, "APP.one", [(2, "a")]);
    stub.await_request("/schemas/ids/2?");
    produce(&app, "APP.two", [(1, "b")]);
    await_rows(json!({"a": null, "b": "b"}));
    released.turn_on();
    await_rows(json!({"a": "a", "b": "b"}));
    service.stop();
}

#[test]
fn a_refused_sink_schema_makes_dead_letters_until_the_registry_is_mended() {
    let mended = Switch::default();
    let state = mended.clone();
    let stub = Stub::start(move |request| match &request.path {
        path if !path.ends_with("/versions") => error(40401),
        _ if state.is_on() => found(json!({"id": 5})),
        path if path.contains("incompatible") => {
            (409, json!({"error_code": 409, "message": "no"}).to_string())
        }
        path if path.contains("forbidden") => error(40301),
        _ => error(42205),
    });
    let sinks = ["incompatible", "forbidden", "frozen"];
    let streams =
        sinks.map(|sink| format!("  {sink}: {{topic: APP.{sink}, format: avro}}\n")).concat();
    let patterns = format!(
        "{PAIRS}---\nstreams:\n  one: {{topic: APP.one, fields: {{user: string}}}}\n{streams}patterns:\n  \
         - PATTERN copy := E FROM one AS E SELECT user INTO {}",
        sinks.join(", ")
    );
    let mut app = App::new(shared_kafka(), &patterns);
    app.set("schema_registry/url", &stub.url);
    ["APP.events", "APP.one"].iter().for_each(|topic| app.create_topic(topic, 1));
    let mut service = app.start();
    app.produce("APP.one", &[json!({"user": "a"})]);
    app.reader("APP-dead-letters").at_least(3);
    app.produce("APP.events", &pair("p", 0));
    assert_users(&app, "APP.pairs", "p");
    assert_eq!(reasons(&app), ["unwritable"; 3]);

    mended.turn_on();
    for sink in sinks {
        let mut written = app.reader(&format!("APP.{sink}"));
        wait_until("the sink to mend", || {
            app.produce("APP.one", &[json!({"user": "b"})]);
            !written.poll().is_empty()
        });
        assert_eq!(written.records[0].value.as_deref(), Some(&b"\0\0\0\0\x05\x02\x02b"[..]));
    }
    service.stop();
}

#[test]
fn a_token_is_renewed_when_it_is_refused_and_before_it_expires() {
    let issued = AtomicUsize::new(0);
    let stub = Stub::start(move |request| match &*request.headers["authorization"] {
        _ if request.path == "/token" => {
            let number = issued.fetch_add(1, Ordering::Relaxed);
            found(json!({"access_token": format!("t{number}"), "expires_in": 5}))
        }
        "Bearer t0" => error(40101),
        _ => user_schema(),
    });
    let mut app = app_with(&stub.url);
    app.write("secret", "s3cret\n");
    for (name, value) in [
        ("token_url", &*format!("{}/token", stub.url)),
        ("client_id", "ann"),
        ("client_secret_file", "secret"),
        ("scope", "read all"),
        ("logical_cluster", "lsrc-1"),
        ("identity_pool_id", "pool-1"),
    ] {
        app.set(&format!("schema_registry/oauth/{name}"), value);
    }
    produce(&app, "APP.one", [(1, "a")]);
    let mut service = app.start();
    assert_users(&app, "APP.first", "a");
    let used = stub.requests("/token").len();
    wait_until("two more tokens", || stub.requests("/token").len() > used + 1);
    produce(&app, "APP.one", [(2, "b")]);
    assert_users(&app, "APP.first", "ab");
    service.stop();

    let asked = &stub.requests("/token")[0];
    assert_eq!(asked.headers["authorization"], "Basic YW5uOnMzY3JldA==");
    assert_eq!(asked.body, "grant_type=client_credentials&scope=read+all");
    let sent = &stub.requests("/schemas/ids/2")[0].headers;
    assert!(sent["authorization"]["Bearer t".len()..].parse::<usize>().unwrap() >= used);
    assert_eq!(
        [&sent["target-sr-cluster"], &sent["confluent-identity-pool-id"]],
        ["lsrc-1", "pool-1"]
    );
    assert!(!service.log().contains("s3cret"));
}
