//! `sequela why`, on the example of docs/debugging.md.

use serde_json::{Value, json};

use crate::support::{Folder, Ran};

const PAGE: &str = include_str!("../../../docs/debugging.md");

/// The page's first fenced block in that language.
fn block(language: &str) -> &'static str {
    let (_, rest) = PAGE.split_once(&format!("```{language}\n")).unwrap();
    rest.split_once("```").unwrap().0
}

fn run(events: &str, words: &str) -> Ran {
    let folder = Folder::with(&[("cards.yaml", block("yaml")), ("payments.jsonl", events)]);
    folder.run(&words.split_whitespace().collect::<Vec<_>>())
}

fn report(events: &str, options: &str) -> Value {
    let ran =
        run(events, &format!("why --format json {options} --input payments.jsonl cards.yaml"));
    assert_eq!(ran.code, 0, "{ran:?}");
    serde_json::from_str(&ran.stdout).unwrap()
}

#[test]
fn the_manual_shows_what_it_prints() {
    let (command, output) = block("console").split_once('\n').unwrap();
    let ran = run(block("jsonl"), command.trim_start_matches("$ sequela"));
    assert_eq!((ran.code, ran.stdout.as_str()), (0, output), "{}", ran.stderr);
}

#[test]
fn one_key_as_json() {
    let report = report(block("jsonl"), "--key c1 --attempts 1");
    let event = |variable: &str, time: &str, offset: i64| {
        let time = format!("2025-01-15T{time}.000Z");
        json!({"variable": variable, "count": 1, "first": time, "last": time, "offsets": [offset]})
    };
    let message = "Big at 10:01:01 was 1s outside the window of Small at 10:00:00";
    let attempt = json!({
        "key": "c1",
        "events": [event("Small", "10:00:00", 0), event("Big", "10:01:01", 3)],
        "reasons": [{"kind": "window", "message": message}],
    });
    assert_eq!(report["attempts"], json!([attempt]));
}

#[test]
fn late_and_unreadable_lines_are_counted() {
    let events = r#"{"ts": "2025-01-15T10:00:30Z", "card": "c", "amount": 900}
        {"ts": "2025-01-15T10:00:00Z", "card": "c", "amount": 0.5}
        {"ts": oops}"#;
    for (options, late, matches) in [("", 1, 0), ("--sort", 0, 1)] {
        let report = report(events, options);
        let counts = json!([{"stream": "payments", "read": 2, "late": late, "unreadable": 1}]);
        assert_eq!((&report["streams"], &report["matches"]), (&counts, &json!(matches)));
        assert!(report["findings"][0]["message"].as_str().unwrap().contains("payments.jsonl:3"));
    }
}

#[test]
fn a_misspelt_pattern_is_named() {
    let ran = run("", "why cards.yaml --pattern card_tset");
    let message = "error: there is no pattern `card_tset`; did you mean `card_test`?\n";
    assert_eq!((ran.code, ran.stderr.as_str()), (1, message));
}
