//! A Sigma correlation on real Kafka.

use integration_tests::{App, shared_kafka, wait_until};
use serde_json::{Value, json};

use crate::LONG_AGO;

const MAIN: &str = "
streams:
  logins: {topic: APP.logins, time: ts, lateness: 10s, idle_after: 200ms}
sigma:
  - {rules: rules, from: logins, into: APP.alerts}
";

const RULES: &str = "
title: break-in
correlation: {type: temporal_ordered, rules: [failures, success], group-by: [user], timespan: 1h}
---
title: failures
name: failures
correlation: {type: event_count, rules: [failure], group-by: [user], timespan: 1h, condition: {gte: 3}}
---
title: failure
name: failure
detection: {s: {EventID: 4625}, condition: s}
---
title: success
name: success
detection: {s: {EventID: 4624}, condition: s}
";

/// It also raises an alert of its own once the edit runs.
const ADDED: &str = "title: lockout\ndetection: {s: {EventID: 4740}, condition: s}";

fn logins(events: &[(i64, &str, i64)]) -> Vec<Value> {
    let login = |&(second, user, id): &(i64, &str, i64)| json!({"ts": LONG_AGO + 1000 * second, "user": user, "EventID": id});
    events.iter().map(login).collect()
}

#[test]
fn a_chain_of_correlations_alerts_once_through_a_kill_and_an_edit() {
    let app = App::new(shared_kafka(), MAIN);
    app.write("patterns/rules/break_in.yml", RULES);
    app.create_topic("APP.logins", 1);
    // Bob has fired the inner correlation, Cy is one failure short, and Ann is done.
    let failures = [(3, "ann"), (1, "ann"), (2, "Bob"), (2, "ann"), (4, "bob"), (5, "bob")];
    let failures = failures.into_iter().chain([(6, "cy"), (5, "cy")]);
    app.produce(
        "APP.logins",
        &logins(&failures.map(|(s, user)| (s, user, 4625)).collect::<Vec<_>>()),
    );
    app.produce("APP.logins", &logins(&[(7, "ann", 4624), (30, "nobody", 0)]));
    let mut service = app.start();
    let mut alerts = app.reader("APP.alerts");
    alerts.at_least(1);
    service.kill();

    let mut service = app.start();
    app.produce("APP.logins", &logins(&[(61, "bob", 4624), (60, "ann", 4624), (90, "nobody", 0)]));
    alerts.at_least(2);
    let edited = RULES.replace("EventID: 4624", "EventID: [4624, 4648]");
    app.write("patterns/rules/break_in.yml", &format!("{edited}---\n{ADDED}"));
    wait_until("the edit to run", || service.metric("sequela_patterns_running") == Some(3.0));
    let last = [(201, "cy", 4625), (202, "cy", 4648), (203, "dee", 4740), (300, "nobody", 0)];
    app.produce("APP.logins", &logins(&last));
    alerts.at_least(4);
    service.stop();

    let summary =
        |alert: Value| json!([alert["rule"]["title"], alert["group"]["user"]]).to_string();
    let mut found: Vec<_> = alerts.to_end().iter().map(|it| summary(it.json())).collect();
    found.sort();
    let break_ins = ["ann", "bob", "cy"].map(|user| format!(r#"["break-in","{user}"]"#));
    assert_eq!(found, [&break_ins[..], &[r#"["lockout",null]"#.into()]].concat());
}
