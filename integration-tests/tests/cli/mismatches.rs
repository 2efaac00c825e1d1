//! Patterns that don't fit their data say so, and those that fit say nothing.

use std::fs;

use integration_tests::{repository, sequela};

use crate::support::{Folder, Ran, run};

const DECLARATIONS: &str = "\
streams:
  e: {time: ts}
  f: {time: ts}
tables:
  limits: {key: id, rows: [{id: 1, cap: 5}, {id: 2, cap: 6, note: x}]}
  names: {key: name, rows: [{name: '7'}, {name: ada}]}
  nets: {key: name, rows: [{name: office, ranges: [10.0.0.0/33, 10.0.0.0/8]}]}
patterns:
";

/// The pattern `p`, of `A` alone unless `clauses` begin with its events and a bar.
fn pattern(clauses: &str) -> String {
    let (events, clauses) = clauses.split_once(" | ").unwrap_or(("A", clauses));
    let from = if events.contains('F') { "e AS A, f AS F" } else { "e AS A" };
    format!("PATTERN p := {events} FROM {from} {clauses} INTO out")
}

/// Each event is its fields, after `f ` if it is of that stream.
fn folder(patterns: &[&str], events: &[&str]) -> Folder {
    let patterns: String = patterns.iter().map(|text| format!("  - |\n    {text}\n")).collect();
    let mut files = [String::new(), String::new()];
    for (number, event) in (1_736_928_000_000_i64..).zip(events) {
        let (file, fields) = event.strip_prefix("f ").map_or((0, *event), |fields| (1, fields));
        files[file] += &format!("{{\"ts\": {number}, {fields}}}\n");
    }
    let rules = format!("{DECLARATIONS}{patterns}");
    Folder::with(&[("p.yaml", &rules), ("e", &files[0]), ("f", &files[1])])
}

fn replay(folder: &Folder) -> Ran {
    let has_f = !fs::read(folder.path().join("f")).unwrap().is_empty();
    let arguments = ["replay", "p.yaml", "--threads", "2", "--input", "e=e", "f=f"];
    let ran = folder.run(&arguments[..arguments.len() - usize::from(!has_f)]);
    assert_eq!(ran.code, 0, "{}", ran.stderr);
    ran
}

fn warnings(ran: &Ran) -> Vec<&str> {
    ran.stderr.lines().filter_map(|line| line.strip_prefix("warning: ")).collect()
}

#[test]
fn each_mismatch_is_named_with_its_cure_and_nothing_else_is() {
    let path = repository().join("integration-tests/cases/mismatches.txt");
    let written = fs::read_to_string(&path).unwrap();
    let mut lines = written.lines().filter(|line| !line.starts_with("  > ")).peekable();
    let mut actual = String::new();
    while let Some(line) = lines.next() {
        actual += &format!("{line}\n");
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let events = std::iter::from_fn(|| lines.next_if(|line| line.starts_with(' ')));
        let events: Vec<_> = events.map(str::trim).collect();
        let ran = replay(&folder(&[&pattern(line)], &events));
        actual.extend(events.iter().map(|event| format!("  {event}\n")));
        let told = warnings(&ran).into_iter().map(|it| it.trim_start_matches("pattern `p`: "));
        actual.extend(told.map(|warning| format!("  > {warning}\n")));
    }
    let kept = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("mismatches.txt");
    fs::write(&kept, &actual).unwrap();
    assert!(actual == written, "compare {} with {}", path.display(), kept.display());
}

#[test]
fn a_bad_network_leaves_the_others_in_force() {
    let text = pattern("SELECT IN_CIDR(A.ip, LOOKUP(nets, 'office').ranges) AS inside");
    let ran = replay(&folder(&[&text], &[r#""ip": "10.0.0.1""#, r#""ip": "11.0.0.1""#]));
    assert_eq!(ran.stdout, "{\"inside\":true}\n{\"inside\":false}\n");
}

#[test]
fn every_pattern_that_shares_a_filter_is_named_and_no_other() {
    let shared = pattern("WHERE LOWER(A.n) = 'x'");
    let (second, sound) = (shared.replace(" p ", " q "), pattern("").replace(" p ", " r "));
    let ran = replay(&folder(&[&shared, &sound, &second], &[r#""n": 1"#, r#""n": 2"#]));
    let told = "`LOWER(n)` met the number 1, where it takes text, and gave null; \
                declare `fields: {n: string}` on stream `e` (seen 2 times)";
    assert_eq!(warnings(&ran), [format!("pattern `p`: {told}"), format!("pattern `q`: {told}")]);
}

#[test]
fn a_field_in_one_event_of_thousands_is_not_unknown() {
    let mut events = vec![r#""n": 1"#; 5_000];
    events[4_321] = r#""rare": 1"#;
    let ran = replay(&folder(&[&pattern("WHERE A.rare = 1 SELECT A.rare")], &events));
    assert_eq!((ran.stdout.as_str(), warnings(&ran)), ("{\"rare\":1}\n", vec![]));
}

#[test]
fn check_warns_of_what_it_can_see_and_refuses_nothing() {
    let first = "PATTERN first := A FROM e AS A SELECT A.amount INTO mid";
    let cases = [
        (pattern(r"WHERE A.x ILIKE '%\cmd.exe'"), "the backslash before `c`"),
        (pattern(r#"WHERE "status" = 'new'"#), "use backticks: A.`status`"),
        (pattern(r#"PARTITION BY "user" AS k"#), "use backticks: A.`user`"),
        (pattern("SELECT A.a || '-' AS id"), "join texts with CONCAT"),
        (pattern("WHERE A.x = 'a' OR 'b'"), "write x IN ('a', 'b')"),
        (pattern("WHERE A.amount > '100'"), "ordered by its characters"),
        (pattern("WHERE A.day >= '2025-01-15'"), "CAST(... AS TIMESTAMP)"),
        (pattern("WHERE CONTAINS(names, A.user)"), "`names` is a table"),
        (pattern("WHERE limits.cap > 1"), "`limits` is a table"),
        (pattern("WHERE LOOKUP(limits, A.id).capp > 1"), "did you mean `cap`?"),
        (
            "PATTERN p := M FROM mid AS M WHERE M.amont > 1 INTO out".into(),
            "did you mean `amount`?",
        ),
    ];
    for (text, words) in cases {
        let ran = folder(&[first, &text], &[]).run(&["check", "p.yaml"]);
        assert!(ran.code == 0 && ran.stderr.contains(words), "{text}: {ran:?}");
        assert!(ran.stdout.ends_with(", 1 warning\n"), "{text}: {ran:?}");
    }
}

#[test]
fn a_test_that_passes_by_silence_is_told_why() {
    let folder = folder(&[&pattern("WHERE A.userId = 'u' AND A.other = 1")], &[]);
    let rules = fs::read_to_string(folder.path().join("p.yaml")).unwrap();
    let test = "tests: [{name: spelt, given: [e: {ts: 1, userId: u}], expect: {out: []}}, \
                {name: quiet, given: [e: {ts: 1, userid: u}], expect: {out: []}}]";
    folder.write("p.yaml", rules + test);
    let note =
        "note: in `p`, no event of stream `e` has had a field `userId`; did you mean `userid`?";
    let expected =
        format!("p.yaml\n  ok    spelt\n  ok    quiet\n        {note}\n\n2 passed, 0 failed\n");
    assert_eq!(folder.run(&["test", "p.yaml"]).stdout, expected);
}

#[test]
fn why_names_each_kind() {
    let text = pattern(
        r#"WHERE LOWER(A.n) = 'x' OR 1 / A.zero > 1 OR A.s LIKE '\a' OR LOOKUP(limits, A.s).capp"#,
    );
    let folder = folder(&[&text], &[r#""n": 1, "zero": 0, "s": "1""#]);
    let ran = folder.run(&["why", "p.yaml", "--format", "json", "--input", "e=e"]);
    let report: serde_json::Value = serde_json::from_str(&ran.stdout).unwrap();
    let kinds: Vec<_> =
        report["findings"].as_array().unwrap().iter().map(|it| &it["kind"]).collect();
    assert_eq!(
        kinds,
        ["wrong_type", "unfit_value", "unlike_keys", "backslash", "unknown_column", "no_event"]
    );
}

/// `test` notes all that `replay` would warn of, but for the fields that one short test leaves out.
#[test]
fn the_recipes_on_their_own_events_raise_none() {
    let ran =
        run(sequela().args(["test", "config/recipes", "config/flows"]).current_dir(repository()));
    assert!(ran.code == 0 && ran.stdout.contains("  ok  "), "{}", ran.stdout);
    assert!(!ran.stdout.contains("note: in `"), "{}", ran.stdout);
}
