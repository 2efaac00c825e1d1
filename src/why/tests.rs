//! One test for each reason. Times are seconds after 10:00:00, and offsets count from 0 by stream.

use serde_json::json;

use super::report::Cause;
use super::*;
use crate::engine::Limits;
use crate::event::{DAY, HOUR, SECOND};
use crate::format::NoRegistry;

/// On 15 January 2025.
const TEN_O_CLOCK: Micros = 20_103 * DAY + 10 * HOUR;

/// Each line of `input` is a stream, a time, and more fields as JSON.
fn ask(patterns: &str, input: &str, question: Question) -> Report {
    let streams = "{a: {time: t}, b: {time: t}, n: {time: t}}";
    let patterns: Vec<_> = patterns.split(';').collect();
    let catalog =
        Catalog::from_yaml(&format!("{{streams: {streams}, patterns: {}}}", json!(patterns)))
            .unwrap();
    let question = Question { pattern: "p".into(), ..question };
    let mut why = Why::new(&catalog, question, Tables::default()).unwrap();
    let schemas: Arc<dyn Schemas> = Arc::new(NoRegistry);
    let mut offsets = HashMap::new();
    for line in input.split(['\n', ';']) {
        let mut words = line.trim().splitn(3, ' ');
        let (stream, seconds) = (words.next().unwrap(), words.next().unwrap());
        let time = (TEN_O_CLOCK + seconds.parse::<i64>().unwrap() * SECOND) / 1_000;
        let fields = words.next().map(|fields| format!(", {fields}")).unwrap_or_default();
        let value = format!(r#"{{"t": {time}{fields}}}"#);
        let offset = offsets.entry(stream).and_modify(|offset| *offset += 1).or_insert(0);
        why.read(stream, &Record::bare(value.as_bytes(), *offset), &schemas).unwrap();
    }
    why.finish()
}

/// A reads stream `a`, and so on.
fn pattern(events: &str, clauses: &str) -> String {
    let used = [("A", "a"), ("B", "b"), ("C", "a"), ("N", "n")].into_iter().filter(|(name, _)| {
        events.split(|c: char| !c.is_alphabetic()).any(|word| word == *name)
            || clauses.contains(&format!("ON {name}"))
    });
    let sources: Vec<_> = used.map(|(name, stream)| format!("{stream} AS {name}")).collect();
    format!("PATTERN p := {events} FROM {} {clauses} INTO out", sources.join(", "))
}

fn why(events: &str, clauses: &str, input: &str) -> Report {
    ask(&pattern(events, clauses), input, Question::default())
}

#[track_caller]
fn assert_closest(report: &Report, kind: Cause, message: &str) {
    let reasons = report.attempts.first().map(|attempt| attempt.reasons.clone());
    assert_eq!(reasons, Some(vec![kind.because(message.into())]), "\n{report}");
}

#[track_caller]
fn assert_finding(report: &Report, kind: Cause, message: &str) {
    assert!(report.findings.contains(&kind.because(message.into())), "\n{report}");
}

#[test]
fn outside_the_window() {
    let report = why("A SEQ B", "WITHIN 10s", "a 0; b 11; b 15");
    assert_closest(
        &report,
        Cause::Window,
        "B at 10:00:11 was 1s outside the window of A at 10:00:00",
    );
    let report = why("A[3+] SEQ B", "WITHIN 10s", "a 0; a 5; a 14; a 15; b 17");
    assert_closest(
        &report,
        Cause::Window,
        "B at 10:00:17 was 2s outside the window of A at 10:00:05",
    );
    let report = why("A AND B", "WITHIN TUMBLING 1m", "b 59; a 60");
    let message = "A at 10:01:00 was outside the window of B at 10:00:59, which ended at 10:01:00";
    assert_closest(&report, Cause::Window, message);
}

#[test]
fn in_the_wrong_order() {
    let message = "B at 10:00:01 came before A at 10:00:02, and must come after it";
    assert_closest(&why("A SEQ B", "WITHIN 10s", "b 1; a 2"), Cause::Order, message);
    assert_closest(&why("A+ SEQ B", "WITHIN 10s", "b 1; a 2"), Cause::Order, message);
    let message = "A at 10:00:01 and B at 10:00:01 are simultaneous: \
                   on different streams, neither comes before the other";
    assert_closest(&why("A NEXT B", "WITHIN 10s", "a 1; b 1"), Cause::Order, message);
}

#[test]
fn blocked() {
    let input = r#"n 0 "id": 1; a 1 "id": 1; n 2 "id": 2; n 3 "id": 1; n 4 "id": 1; b 5"#;
    let message = "blocked by N at offset 2 (10:00:03)";
    for events in ["A SEQ NOT N SEQ B", "A SEQ NOT N", "A SEQ NOT (B OR N) FOR 8s"] {
        assert_closest(
            &why(events, "WHERE N.id = A.id WITHIN 10s", input),
            Cause::Blocked,
            message,
        );
    }
    let report = why("NOT N SEQ A", "WITHIN 10s", "n 0; n 20; a 25");
    assert_closest(&report, Cause::Blocked, "blocked by N at offset 1 (10:00:20)");
}

#[test]
fn a_failed_condition() {
    let report =
        why("A SEQ B", "WHERE B.x > 2 * A.x WITHIN 10s", r#"a 0 "x": 5; b 1 "x": 1; b 2 "x": 9"#);
    assert_closest(&report, Cause::Condition, "`B.x > 2 * A.x` failed: B.x is 9, 2 * A.x is 10");
    let input = r#"a 0 "x": 1; a 1 "x": 3; a 2 "x": 2"#;
    let report = why("A[NEXT 3]", "HAVING A[i].x > A[i-1].x WITHIN 10s", input);
    let message = "`A.x > A[i-1].x` failed for A at 10:00:02: A.x is 2, A[i-1].x is 3";
    assert_closest(&report, Cause::Condition, message);
    let report = why("A[3+]", "HAVING A.x >= AVG(A.x) WITHIN 10s", input);
    let message = "`A.x >= AVG(A.x)` failed for A at 10:00:00: A.x is 1, AVG(A.x) is 2.0";
    assert_closest(&report, Cause::Condition, message);
    let report = why("A", "WHERE SUM(x) OVER 1m > 6", input);
    assert_closest(
        &report,
        Cause::Condition,
        "`SUM(A.x) OVER 1m > 6` failed: SUM(A.x) OVER 1m is 6",
    );
}

#[test]
fn several_failed_conditions() {
    let report = why("A", "WHERE x > 5 AND s = 'ok' AND t > 0", r#"a 0 "x": 1"#);
    let messages: Vec<_> =
        report.attempts[0].reasons.iter().map(|it| it.message.as_str()).collect();
    assert_eq!(
        messages,
        ["`A.x > 5` failed: A.x is 1", "`A.s = 'ok'` failed: A.s is null or missing"]
    );
}

#[test]
fn not_the_next_one() {
    let report =
        why("A NEXT B", "HAVING B.ok WITHIN 10s", r#"a 0; b 1 "ok": false; b 2 "ok": true"#);
    assert_closest(&report, Cause::Condition, "`B.ok` failed: B.ok is false");
    let message = "B at 10:00:02 was not the NEXT one: B at offset 0 (10:00:01) came first";
    assert_eq!(report.attempts[1].reasons, [Cause::NotNext.because(message.into())]);
}

#[test]
fn a_count_out_of_range() {
    for events in ["A[3+] SEQ B", "A[3] SEQ B", "A[NEXT 3]", "A[3+]"] {
        let report = why(events, "WITHIN 10s", "a 0; a 1; b 2");
        assert_closest(&report, Cause::Count, "A had 2 events, and needs 3");
    }
    let report = why("A[1:2]", "WITHIN TUMBLING 1m", "a 0; a 1; a 2; a 60");
    assert_closest(&report, Cause::Count, "A had 3 events, and may have at most 2");
}

#[test]
fn a_step_with_no_event() {
    let report = why("A SEQ C SEQ B", "WITHIN 10s", "a 0; a 1");
    assert_closest(&report, Cause::NoEvent, "no B followed C at 10:00:01 within the window of 10s");
    assert_finding(&report, Cause::NoEvent, "`b` had no events");
    assert_finding(&why("A", "WHERE t < 0", "a 0"), Cause::NoEvent, "no event qualified as A");
}

#[test]
fn suppressed() {
    let report = why("A", "SUPPRESS FOR 1h", "a 0; a 5");
    assert_eq!(report.matches, 1);
    assert_closest(
        &report,
        Cause::Suppressed,
        "suppressed until 11:00:00 by the match at 10:00:00",
    );
}

#[test]
fn consumed() {
    let report = why("A SEQ B", "WITHIN 10s CONSUMING ALL", "a 0; b 1; b 2");
    assert_closest(&report, Cause::Consumed, "A at 10:00:00 was consumed by the match at 10:00:01");
}

#[test]
fn reset() {
    let report =
        why("A SEQ B", "WHERE N.go WITHIN 10s RESET ON N", r#"a 0; n 1; n 2 "go": true; b 3"#);
    assert_closest(&report, Cause::Reset, "reset by N at offset 1 (10:00:02)");
}

#[test]
fn a_deadline_not_reached() {
    let question = Question { until: Some(TEN_O_CLOCK + 5 * SECOND), ..Question::default() };
    let report = ask(&pattern("A SEQ NOT N", "WITHIN 1d"), "a 0", question);
    let message =
        "its deadline, 2025-01-16T10:00:00Z, has not passed: the clock stopped at 10:00:05";
    assert_eq!(report.matches, 0);
    assert_closest(&report, Cause::Deadline, message);
}

#[test]
fn a_limit_reached() {
    let limits = Limits { entries_per_key: 2, ..Limits::default() };
    let question = Question { limits, ..Question::default() };
    let report = ask(&pattern("A SEQ B", "WITHIN 1m"), "a 0; a 1; a 2; b 3", question);
    let message = "`p` passed the limit entries_per_key for key null at 2025-01-15T10:00:02.000Z, \
                   and forgot that key's events";
    assert_finding(&report, Cause::LimitReached, message);
}

#[test]
fn unlike_types() {
    let input = r#"a 0 "amount": "10.5", "id": "7", "zip": 10115; b 1 "id": 7"#;
    let as_text = r#"a: amount is the text "10.5"; declare `fields: {amount: float}`"#;
    assert_finding(&why("A", "WHERE amount > 10", input), Cause::UnlikeTypes, as_text);
    assert_finding(
        &why("A+", "HAVING SUM(amount) > 1 WITHIN 1s", input),
        Cause::UnlikeTypes,
        as_text,
    );
    let message = "a: zip is the number 10115; declare `fields: {zip: string}`";
    assert_finding(&why("A", "WHERE zip IN ('10115')", input), Cause::UnlikeTypes, message);
    let message = r#"a: id is the text "7"; declare `fields: {id: float}`"#;
    assert_finding(
        &why("A SEQ B", "PARTITION BY id WITHIN 5s", input),
        Cause::UnlikeTypes,
        message,
    );
}

#[test]
fn unknown_fields() {
    let input = r#"a 0 "user": "u", "geo": {"city": "x"}, "src.ip": 1; a 1 "rare": 1"#;
    let report = why("A", "WHERE usr = 'u' AND city = 'x' AND src.ip AND rare = 1", input);
    let findings: Vec<_> =
        report.findings.iter().filter(|it| it.kind == Cause::UnknownField).collect();
    assert_eq!(
        findings.iter().map(|finding| finding.message.as_str()).collect::<Vec<_>>(),
        [
            "a: no event has a field `city`; did you mean `geo.city`?",
            "a: no event has a field `usr`; did you mean `user`?",
        ]
    );
}

#[test]
fn keys() {
    let input = r#"a 0 "k": "u", "r": 1; a 1 "k": "v", "r": 1; b 2 "k": "v", "r": 1"#;
    let about = |keys: &str, key: &str| {
        let question = Question { key: Some(key.into()), ..Question::default() };
        ask(&pattern("A SEQ B", &format!("PARTITION BY {keys} WITHIN 5s")), input, question)
    };
    for (keys, key) in [("k", "v"), ("k, r", "v, 1"), ("k, r", r#"{"r": 1.0, "k": "v"}"#)] {
        let report = about(keys, key);
        assert_eq!((report.matches, report.attempts.len(), report.variables[0].events), (1, 0, 1));
    }
    assert_closest(
        &about("k", "u"),
        Cause::NoEvent,
        "no B followed A at 10:00:00 within the window of 5s",
    );
    assert_finding(
        &about("k", "w"),
        Cause::UnknownKey,
        r#"no event has the key w; keys look like "u", "v""#,
    );
}

#[test]
fn a_pattern_that_reads_another() {
    let patterns = "PATTERN big := A FROM a AS A WHERE x > 5 SELECT x INTO bigs;\
                    PATTERN p := X SEQ NOT Y FROM bigs AS X, bigs AS Y WITHIN 10s INTO out";
    let report = ask(patterns, r#"a 0 "x": 6; a 1 "x": 1; a 2 "x": 7"#, Question::default());
    assert_eq!(
        Vec::from_iter(report.streams.iter().map(|it| (&*it.stream, it.read))),
        [("a", 3), ("bigs", 2)]
    );
    assert_closest(&report, Cause::Blocked, "blocked by Y at 10:00:02");
    let report = ask(patterns, r#"a 0 "x": 1"#, Question::default());
    assert_finding(&report, Cause::NoEvent, "`bigs` had no events; ask why `big` wrote none");
}

#[test]
fn the_report_counts_what_became_of_each_event() {
    let input = r#"a 10 "k": 1, "x": 9; a 2 "k": 1; a 11 "x": 1; a 12 "k": 1, "x": 1; a 13 oops; b 21 "k": 1"#;
    let report = why("A SEQ B", "PARTITION BY k WHERE A.x > 5 WITHIN 10s", input);
    let expected = "\
p: 0 matches

Streams
  a: 4 read, 1 late, 1 unreadable
  b: 1 read, 0 late, 0 unreadable

Variables
  A: 1 of 2 events qualified, 1 more without a key
    1 failed A.x > 5
  B: 1 of 1 event qualified

Findings
  1 record of `a` could not be read; the first is at offset 4: invalid JSON at byte 22: \
expected a name in double quotes
  1 event of `a` came late; `lateness: 8s` would admit all
  1 event of `a` had no key: A.k is null or missing

Closest attempts
  1. key 1: B at 10:00:21 was 1s outside the window of A at 10:00:10
       A at 2025-01-15T10:00:10.000Z, offset 0
       B at 2025-01-15T10:00:21.000Z, offset 0
  2. key 1: `A.x > 5` failed: A.x is 1
       A at 2025-01-15T10:00:12.000Z, offset 3
       B at 2025-01-15T10:00:21.000Z, offset 0
";
    assert_eq!(report.to_string(), expected);
}

#[test]
fn the_search_is_bounded_and_says_so() {
    let input: Vec<_> = (0..330).map(|second| format!("a {second}")).collect();
    let report = why("A SEQ C", "WITHIN 1h SELECT A.t", &input.join(";"));
    assert_eq!(report.matches, 330 * 329 / 2);
    assert!(
        report.notes.iter().any(|note| note.starts_with("attempts were sought only among")),
        "{report}"
    );
}

/// Probes are built by hand, so this runs those of every shape of pattern through the engine.
#[test]
fn silence_on_random_input_is_always_explained() {
    let shapes = [
        "(A OR B) SEQ NOT N NEXT C",
        "NOT N SEQ A+ SEQ B",
        "A* SEQ B SEQ C[0:1] SEQ NOT N",
        "(A[2] AND B) NEXT C[NEXT 1:2]",
        "B AND (A NEXT C[2])",
        "A[2:3]",
        "B SEQ A[2+] SEQ C",
    ];
    let windows =
        ["3s", "4s CONSUMING ALL", "3s SUPPRESS FOR 2s RESET ON N", "SLIDING 4s EVERY 2s"];
    let mut random = fastrand::Rng::with_seed(1);
    for (events, window) in shapes.iter().flat_map(|shape| windows.map(|window| (shape, window))) {
        let joined = if events.contains('B') { "AND A.x <= B.x" } else { "" };
        let clauses =
            format!("PARTITION BY k WHERE A.x > 0 {joined} HAVING A.x < 4 WITHIN {window}");
        for _ in 0..3 {
            let event = |number: usize| {
                let (stream, key, x) =
                    (["a", "a", "b", "n"][random.usize(..4)], random.u8(..2), random.u8(..5));
                format!(r#"{stream} {} "k": {key}, "x": {x}"#, number / 2)
            };
            let input = Vec::from_iter((0..20).map(event)).join(";");
            let report = why(events, &clauses, &input);
            assert_eq!(report.notes, [""; 0]);
            assert!(
                report.matches > 0 || !report.attempts.is_empty(),
                "{input}
{report}"
            );
        }
    }
}

#[test]
fn a_session_had_ended_or_reached_its_bound() {
    let clauses = "WITHIN SESSION 10s UP TO 25s";
    let message =
        "B at 10:00:12 came 12s after A at 10:00:00, and a session ends after a gap of 10s";
    assert_closest(&why("A SEQ B", clauses, "a 0; b 12"), Cause::Window, message);
    let clauses = format!("WHERE A.x = B.x {clauses}");
    let input = r#"a 0 "x": 1; a 9 "x": 20; a 18 "x": 30; b 27 "x": 1"#;
    let message = "B at 10:00:27 came 27s after A at 10:00:00, and a session lasts at most 25s";
    assert_closest(&why("A SEQ B", &clauses, input), Cause::Window, message);
}

#[test]
fn a_blocker_still_belongs_to_the_session_that_it_holds_together() {
    let report = why("A SEQ NOT N SEQ B", "WITHIN SESSION 10s UP TO 1h", "a 0; n 8; b 16");
    assert_closest(&report, Cause::Blocked, "blocked by N at offset 0 (10:00:08)");
}

#[test]
fn outside_a_local_day() {
    let report = why("A SEQ B", "WITHIN TUMBLING 1d IN 'Pacific/Honolulu'", "a -5; b 5");
    let message = "B at 10:00:05 was outside the window of A at 09:59:55, which ended at 10:00:00";
    assert_closest(&report, Cause::Window, message);
}

#[test]
fn blocked_within_a_computed_wait() {
    let report =
        why("A SEQ NOT N FOR A.wait * 1s UP TO 1m", "", r#"a 0 "wait": 5; a 10 "wait": 20; n 25"#);
    assert_eq!(report.matches, 1);
    assert_closest(&report, Cause::Blocked, "blocked by N at offset 0 (10:00:25)");
}

#[test]
fn an_optional_step_is_neither_missed_nor_a_blocker() {
    let report = why("A SEQ N? SEQ B", "WITHIN 10s", "a 0; n 1; b 2");
    assert_eq!((report.matches, report.attempts.len()), (1, 0), "\n{report}");
    let report = why("A SEQ N? SEQ B", "WITHIN 10s", "a 0");
    assert_closest(&report, Cause::NoEvent, "no B followed A at 10:00:00 within the window of 10s");
}

#[test]
fn a_condition_on_items_shows_the_list() {
    let report = why("A", "WHERE ANY(A.ports, p -> p = 22)", r#"a 0 "ports": [80, 443]"#);
    assert_closest(
        &report,
        Cause::Condition,
        "`ANY(A.ports, p -> p = 22)` failed: A.ports is [80,443]",
    );
}
