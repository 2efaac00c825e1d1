//! `sequela diff`.

use integration_tests::{App, shared_kafka};
use serde_json::json;

use crate::{LONG_AGO, delete_below, step};

const RUNNING: &str = "
streams:
  events: {topic: APP.events, time: ts, lateness: 0s, idle_after: never}
patterns:
  - PATTERN large := A FROM events AS A WHERE A.step > 2 SELECT A.user INTO APP.large
  - |
    PATTERN pair := A SEQ B FROM events AS A, events AS B PARTITION BY user
    WHERE A.step = 1 AND B.step = 2 WITHIN 10 SECONDS SELECT user INTO APP.pairs
  - |
    PATTERN tagged := A SEQ B FROM events AS A, events AS B PARTITION BY user
    WHERE A.step = 1 AND B.step = 3 WITHIN 1 MINUTE SELECT user INTO APP.tagged
  - |
    PATTERN stuck := A SEQ NOT B FROM events AS A, events AS B PARTITION BY user
    WHERE A.step = 1 AND B.step = 9 WITHIN 1 HOUR SELECT user INTO APP.stuck
  - |
    PATTERN busy := A[2+] FROM events AS A PARTITION BY user
    WITHIN TUMBLING 1 HOUR SELECT user INTO APP.busy
";

#[track_caller]
fn diff(app: &App, arguments: &[&str]) -> String {
    let output = app.command("diff").args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().replace(&app.id, "APP")
}

#[test]
fn it_says_what_each_edit_costs_and_which_matches_it_gains_and_loses() {
    let app = App::new(shared_kafka(), RUNNING);
    app.create_topic("APP.events", 1);
    assert!(diff(&app, &[]).contains("has never run"));
    let events = [
        step(0, "gone", 0),
        step(0, "first", 5),
        step(1, "ann", 100),
        step(1, "bob", 101),
        step(2, "ann", 105),
        step(2, "bob", 115),
        step(3, "ann", 120),
        json!({"ts": LONG_AGO + 125_000}),
    ];
    app.produce("APP.events", &events);
    let mut service = app.start();
    app.reader("APP.tagged").at_least(1);
    service.stop();
    assert!(diff(&app, &[]).ends_with("0 added, 0 changed, 0 reworded, 0 removed, 5 unchanged\n"));

    let (start, end) =
        (RUNNING.find("    PATTERN stuck").unwrap(), RUNNING.find("    PATTERN busy").unwrap());
    let added = "    PATTERN back := NOT B SEQ A FROM events AS A, events AS B PARTITION BY user
    WHERE A.step = 1 WITHIN 30 MINUTES SELECT user INTO APP.back\n  - |\n";
    let edited = [&RUNNING[..start], added, &RUNNING[end..]]
        .concat()
        .replace("A.step > 2", "A.step  >  2")
        .replace("10 SECONDS", "20 SECONDS")
        .replace("user INTO APP.tagged", "user, 'x' AS tag INTO APP.tagged")
        .replace("TUMBLING 1 HOUR", "TUMBLING 1 MINUTE");
    app.write("edited.yaml", &edited);
    delete_below(&app, "APP.events", 1);

    let [from, to] = [110_000, 125_000].map(|time| (LONG_AGO + time).to_string());
    let expected = r#"compared with version 1 of `APP`
+ back: added
    warms up on 30m of history
    warning: topic `APP.events` is whole only since 2025-01-15T00:00:05.000Z, so matches that could be false are withheld for about 28m
~ busy: changed
    warms up on 1m of history
    topic `APP.events` holds all of it
    warning: its matches' times move, so one near the switch may be lost or repeated
= large: reworded, and keeps its state
~ pair: changed
    warms up on 20s of history
    topic `APP.events` holds all of it
- stuck: removed
    drops 2 waiting deadlines
~ tagged: changed
    takes over the stored events, and reads nothing again
1 added, 3 changed, 1 reworded, 1 removed, 0 unchanged

from 2025-01-15T00:01:50.000Z to 2025-01-15T00:02:05.000Z
back: 0 gained, 0 lost, 0 altered, 0 the same
busy: 2 gained, 0 lost, 0 altered, 0 the same
    + 2025-01-15T00:01:59.999999Z {"user":"ann"}
    + 2025-01-15T00:01:59.999999Z {"user":"bob"}
pair: 1 gained, 0 lost, 0 altered, 0 the same
    + 2025-01-15T00:01:55.000Z {"user":"bob"}
stuck: 0 gained, 0 lost, 0 altered, 0 the same
tagged: 0 gained, 0 lost, 1 altered, 0 the same
    < 2025-01-15T00:02:00.000Z {"user":"ann"}
    > 2025-01-15T00:02:00.000Z {"user":"ann","tag":"x"}
"#;
    assert_eq!(diff(&app, &["edited.yaml", "--from", &from, "--to", &to]), expected);

    app.write("edited.yaml", &RUNNING.replace("10 SECONDS", "4 SECONDS"));
    let said = diff(&app, &["edited.yaml", "--from", &LONG_AGO.to_string(), "--to", &to]);
    let lost = "pair: 0 gained, 1 lost, 0 altered, 0 the same
    - 2025-01-15T00:01:45.000Z {\"user\":\"ann\"}\n";
    assert!(said.ends_with(lost), "{said}");
}
