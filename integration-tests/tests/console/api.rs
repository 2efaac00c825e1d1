//! What the API does. One demo serves all of it, since each costs seconds to start.

use integration_tests::{Api, wait_until};
use serde_json::{Value, json};

use crate::demo::Demo;

#[test]
fn the_api_changes_shows_and_tries_patterns() {
    let demo = Demo::start(&[("read_topics", "orders, sequela-demo.*")]);
    errors_name_their_place(&demo.api);
    a_name_has_one_owner(&demo.api);
    a_pattern_is_saved_stopped_and_deleted(&demo.api);
    a_cycle_is_refused(&demo.api);
    dry_runs_give_exact_matches_and_no_false_absence(&demo);
    a_dead_letter_keeps_its_reason_and_source(&demo);
    the_figures_cover_the_whole_application(&demo.api);
}

fn errors_name_their_place(api: &Api) {
    let text = "PATTERN p := A\nFROM offices AS A WHERE 'é' = NOBODY(1) INTO alerts";
    let (status, verdict) = api.send("POST", "/validate", &json!({"text": text}));
    assert_eq!((status, &verdict["valid"], &verdict["plan"]), (200, &json!(false), &Value::Null));
    let problem = &verdict["problems"][0];
    assert_eq!((&problem["line"], &problem["column"]), (&json!(2), &json!(31)));
    assert_eq!(problem["span"]["start"], text.find("NOBODY").unwrap());

    let (status, refusal) = api.put_pattern("p", text);
    assert_eq!((status, &refusal["error"]["problems"]), (400, &verdict["problems"]));
    for (method, path, status) in [
        ("GET", "/patterns/p", 404),
        ("DELETE", "/patterns/p", 404),
        ("POST", "/patterns/p/stop", 404),
        ("GET", "/patterns/%FF", 400),
        ("GET", "/patterns?limit=-1", 400),
        ("GET", "/patterns/storm/why?records=500001", 400),
        ("GET", "/patterns/storm/matches/xyz?time=0", 400),
        ("GET", "/streams/sequela-demo-changelog/sample", 404),
        ("PUT", "/patterns/p", 400),
        ("PATCH", "/patterns/p", 405),
        ("GET", "/nothing", 404),
    ] {
        let answer = api.call(method, path);
        assert_eq!(answer.0, status, "{method} {path}: {}", answer.1);
        assert!(answer.1["error"]["message"].is_string(), "{method} {path}");
    }
}

fn a_name_has_one_owner(api: &Api) {
    let storm = "PATTERN storm := A FROM offices AS A INTO alerts";
    assert_eq!(api.put_pattern("storm", storm).0, 409);
    assert_eq!(api.call("DELETE", "/patterns/storm").0, 409);
    let (status, refusal) =
        api.put_pattern("other", "PATTERN p := A FROM offices AS A INTO alerts");
    assert_eq!(status, 400);
    assert_eq!(
        refusal["error"]["problems"][0]["message"],
        "the text names `p`, but the address names `other`"
    );
}

fn a_pattern_is_saved_stopped_and_deleted(api: &Api) {
    let (name, path) = ("größe%20%2F1", "/patterns/größe%20%2F1");
    let text = "PATTERN `größe /1` := F FROM factories AS F WHERE F.id = 'factory-2' SELECT F.id INTO alerts";
    assert_eq!(api.send("POST", "/validate", &json!({"text": text})).1["valid"], true);
    assert_eq!(api.call("GET", path).0, 404);
    assert_eq!(api.put_pattern(name, text).0, 201);
    assert_eq!(api.put_pattern(name, text).0, 200);
    let found = api.get("/patterns?search=GRÖ");
    assert_eq!((&found["total"], &found["patterns"][0]["text"]), (&json!(1), &json!(text)));

    let mut tail = api.tail(&format!("{path}/matches")).unwrap();
    assert_eq!(tail.next("match")["value"], json!({"id": "factory-2"}));
    assert_eq!(api.call("POST", &format!("{path}/stop")).1["status"], "stopped");
    assert_eq!(api.call("POST", &format!("{path}/start")).0, 200);
    wait_until("it to run again", || api.get(path)["status"] == "running");
    assert_eq!(api.call("DELETE", path).0, 204);
    assert_eq!(api.get("/patterns")["total"], 5);
}

fn a_cycle_is_refused(api: &Api) {
    let (status, refusal) = api.put_pattern("p", "PATTERN p := A FROM alerts AS A INTO alerts");
    assert_eq!((status, &refusal["error"]["code"]), (400, &json!("invalid_pattern")));
}

fn dry_runs_give_exact_matches_and_no_false_absence(demo: &Demo) {
    // The broker makes a topic when it is first written.
    let event = |ts: u32, id: u32, kind| json!({"ts": ts * 1000, "id": id, "kind": kind});
    let events = [
        event(1, 1, "paid"),
        event(2, 9, "other"),
        event(3, 1, "sent"),
        event(20, 2, "sent"),
        event(21, 2, "sent"),
    ];
    demo.kafka.produce("orders", &events);
    let text = "PATTERN unpaid := NOT Paid SEQ Sent FROM orders AS Paid, orders AS Sent PARTITION BY id
        WHERE Paid.kind = 'paid' AND Sent.kind = 'sent' WITHIN INTERVAL [ts, INTERVAL 10 SECOND] SELECT id INTO alerts";
    // Of the last four records, order 1 would seem unpaid.
    for (records, read) in [(100, 5), (4, 4)] {
        let (status, run) =
            demo.api.send("POST", &format!("/dry-run?records={records}"), &json!({"text": text}));
        assert_eq!((status, &run["input"]["events"]), (200, &json!(read)), "{run}");
        let expected = |second: usize, index: usize| {
            let time = format!("1970-01-01T00:00:{second}.000Z");
            let bound = json!([{"variable": "Sent", "time": time, "value": events[index]}]);
            json!({"time": time, "key": "2", "value": {"id": 2}, "events": bound})
        };
        assert_eq!(run["matches"], json!([expected(21, 4), expected(20, 3)]));
    }
    assert_eq!(demo.api.call("GET", "/patterns/unpaid").0, 404);
}

fn a_dead_letter_keeps_its_reason_and_source(demo: &Demo) {
    let mut tail = demo.api.tail("/dead-letters").unwrap();
    tail.next("live");
    demo.kafka.produce("sequela-demo.offices", &["{not\njson"]);
    let letter = tail.next("dead_letter");
    assert_eq!((&letter["reason"], &letter["value"]), (&json!("malformed"), &json!("{not\njson")));
    assert_eq!(letter["source"]["topic"], "sequela-demo.offices");
}

fn the_figures_cover_the_whole_application(api: &Api) {
    let topology = api.get("/instances");
    assert_eq!(topology["instances"][0]["tasks"].as_array().unwrap().len(), 4);
    assert_eq!(topology["partitions"].as_array().unwrap().len(), 12);
    let sample = api.get("/streams/wind_turbines/sample");
    let fields: Vec<_> =
        sample["fields"].as_array().unwrap().iter().map(|field| &field["name"]).collect();
    assert_eq!(fields, ["district", "id", "kw", "ts", "wind_speed"]);
    wait_until("the dead letter in the metrics", || {
        let metrics = api.request("GET", "/metrics").send().unwrap().text().unwrap();
        metrics
            .contains("\nsequela_dead_letters_total{stream=\"offices\",reason=\"malformed\"} 1\n")
    });
}
