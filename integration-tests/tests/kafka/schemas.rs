//! Schema formats with a real registry, written and read back by an independent client.

use std::process::Command;

use integration_tests::{App, Process, free_port, repository, shared_kafka, wait_up_to};

const PATTERNS: &str = r#"
streams:
  avro: {topic: APP.avro, format: avro, time: at, lateness: 0s, idle_after: 200ms}
  protobuf: {topic: APP.protobuf, format: protobuf, time: at, lateness: 0s, idle_after: 200ms}
  json: {topic: APP.json, format: json-schema, time: at, lateness: 0s, idle_after: 200ms}
  derived: {topic: APP.derived, format: avro}
  given:
    topic: APP.given
    format: avro
    schema: |
      {"type": "record", "name": "Alert", "fields": [
        {"name": "amount", "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}},
        {"name": "day", "type": {"type": "int", "logicalType": "date"}},
        {"name": "id", "type": {"type": "string", "logicalType": "uuid"}},
        {"name": "tags", "type": {"type": "map", "values": "int"}},
        {"name": "note", "type": ["null", "string"]}]}
patterns:
  - PATTERN rich := B FROM avro AS B WHERE B.amount > 500 SELECT amount, day, id, tags, note INTO given
"#;

/// What a command printed. It must succeed.
#[track_caller]
fn printed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().into()
}

fn installed(what: &str) -> String {
    printed(Command::new(repository().join("integration-tests/registry/install.sh")).arg(what))
}

/// Apicurio, and the URL at which it speaks Confluent's protocol.
fn start_registry(app: &App) -> (Process, String) {
    let (port, mut java) = (free_port(), Command::new("java"));
    java.args(["-Xmx256m", "-XX:TieredStopAtLevel=1", "-Dquarkus.http.host=127.0.0.1"]);
    java.arg(format!("-Dquarkus.http.port={port}")).args(["-jar", &installed("registry")]);
    let mut registry = Process::start(java.current_dir(app.path("")), &app.path("registry.log"));
    let url = format!("http://127.0.0.1:{port}/apis/ccompat/v6");
    let client = reqwest::blocking::Client::builder().no_proxy().build().unwrap();
    wait_up_to(std::time::Duration::from_secs(180), "the registry", || {
        assert!(registry.exited().is_none());
        client.get(format!("{url}/subjects")).send().ok()?.error_for_status().ok()
    });
    (registry, url)
}

#[test]
fn a_real_clients_records_match_and_it_reads_our_avro() {
    let pattern = |stream| {
        format!(
            "  - PATTERN {stream}_spike := A SEQ B FROM {stream} AS A, {stream} AS B PARTITION BY user \
             WHERE A.amount < 1 AND A.kind = 'CASH' AND B.amount > 500 WITHIN 1m \
             SELECT '{stream}' AS format, user, B.amount, B.kind, B.place, TIME(B) AS at, KEY(B) AS till \
             INTO derived\n"
        )
    };
    let formats = ["avro", "json", "protobuf"];
    let patterns = PATTERNS.to_owned() + &formats.map(pattern).concat();
    let mut app = App::new(shared_kafka(), &patterns);
    let (_registry, url) = start_registry(&app);
    app.set("schema_registry/url", &url);
    let python = installed("client");
    let client = |arguments: &[&str]| {
        let mut client = Command::new(&python);
        client.arg("-B").arg(repository().join("integration-tests/registry/client.py"));
        printed(
            client.args([app.kafka.servers(), &url]).args(arguments.iter().map(|it| app.name(it))),
        )
    };
    formats.iter().for_each(|format| app.create_topic(&format!("APP.{format}"), 1));
    client(&["write", "APP"]);
    app.produce("APP.avro", &["\0\0\0\x7f\x7f"]);

    printed(&mut app.command("check"));
    let mut service = app.start();
    app.reader("APP.derived").at_least(3);
    let letter = app.reader("APP-dead-letters").at_least(1)[0].clone();
    assert_eq!(letter.headers["sequela.error.reason"], "unknown_schema");
    service.stop();

    let mut derived: Vec<_> =
        client(&["read", "APP.derived", "3"]).lines().map(String::from).collect();
    derived.sort();
    let rest = r#""user":"ann","amount":900.1,"kind":"CARD","place":{"city":"Z\u00fcrich"},"at":"2025-01-15 08:00:02+00:00","till":"till-1""#;
    assert_eq!(derived, formats.map(|format| format!(r#"{{"format":"{format}",{rest}}}"#)));
    assert_eq!(app.reader("APP.derived").to_end().len(), 3);
    assert_eq!(
        client(&["read", "APP.given", "1"]),
        r#"{"amount":"900.10","day":"2025-01-15","id":"00000000-0000-0000-0000-000000000001","tags":{"risk":3},"note":"new"}"#
    );

    app.write(
        "patterns/main.yaml",
        &patterns.replace("A.kind = 'CASH'", "A.knd = 1 AND A.user = 1"),
    );
    let checked = app.command("check").output().unwrap();
    let said = String::from_utf8_lossy(&checked.stderr);
    assert_eq!(checked.status.code(), Some(1));
    assert_eq!(said.matches("has no field `knd`; did you mean `kind`?").count(), 3, "{said}");
    assert_eq!(said.matches("`A.user` (text) can't be compared").count(), 3, "{said}");
}
