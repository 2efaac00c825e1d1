//! Records that Kafka Connect's own `JsonConverter` wrote, with Debezium's own types.

use std::process::Command;

use integration_tests::{App, repository, shared_kafka};

const MODES: [&str; 3] = ["base64", "numeric", "bare"];

const TYPED: &str = concat!(
    r#"{"amount":-12345678901234567890.05,"fees":[0.1],"rate":1.125,"#,
    r#""day":"2025-01-15T00:00:00.000Z","time":28800123,"at":"2025-01-15T08:00:00.123Z","#,
    r#""epoch_day":"2025-01-15T00:00:00.000Z","micro_at":"2025-01-15T08:00:00.123Z","#,
    r#""nano_at":"2025-01-15T08:00:00.123Z","zoned_at":"2025-01-15T08:00:00.123Z","#,
    r#""micro_time":28800123,"zoned_time":28800123,"micro_span":2629801500,"span":2629801500}"#,
);

/// With no schema nothing names the types, so the stream declares those that it needs.
const DECLARED: &str = r#"{"amount":-12345678901234567890.05,"at":"2025-01-15T08:00:00.123Z"}"#;

fn patterns(mode: &str) -> String {
    let (fields, row) = match mode {
        "bare" => ("after.amount: decimal, after.at: timestamp", "O.after.amount, O.after.at"),
        _ => ("", "O.after"),
    };
    format!(
        "
streams:
  {mode}: {{topic: APP.{mode}.orders, connect: true, time: after.at, fields: {{{fields}}}}}
tables:
  {mode}_customers: {{topic: APP.{mode}.customers, connect: true}}
patterns:
  - |
    PATTERN {mode} := O FROM {mode} AS O WHERE O.op = 'c'
    SELECT KEY(O).id AS id, LOOKUP({mode}_customers, KEY(O).id).limit AS limit, {row}
    INTO APP.{mode}.out
"
    )
}

#[test]
fn changes_are_read_with_schemas_and_without() {
    let app = App::new(shared_kafka(), &MODES.map(patterns).join("---"));
    for mode in MODES {
        app.create_topic(&format!("APP.{mode}.orders"), 1);
        app.create_topic(&format!("APP.{mode}.customers"), 1);
    }
    let mut writer = Command::new(repository().join("integration-tests/connect/write.sh"));
    let written = writer.args([app.kafka.servers(), &app.name("APP")]).output().unwrap();
    assert!(written.status.success(), "{written:?}");

    let mut service = app.start();
    for mode in MODES {
        let row = match mode {
            "bare" => DECLARED[1..].to_owned(),
            _ => format!(r#""after":{TYPED}}}"#),
        };
        let expected = [(42, "99.95"), (43, "99.95"), (44, "null")]
            .map(|(id, limit)| format!(r#"{{"id":{id},"limit":{limit},{row}"#));
        let mut out = app.reader(&format!("APP.{mode}.out"));
        let found: Vec<_> = out.at_least(3).iter().map(|record| record.text()).collect();
        assert_eq!(found, expected, "{mode}");
    }
    service.stop();
    assert!(app.reader("APP-dead-letters").to_end().is_empty());
}
