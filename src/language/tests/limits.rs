//! Each limit admits a pattern at it and refuses one past it, on a thread's default stack.

use super::written_out;
use crate::language::{limits, parse};

fn errors(line: &str) -> Vec<String> {
    let text = written_out(line);
    let parsing = move || {
        let parsed = parse(&text);
        if let Some(pattern) = &parsed.pattern {
            assert_eq!(pattern.clone().meaning(), pattern.meaning());
            assert!(pattern.parts.iter().all(|part| !part.show(pattern).is_empty()));
        }
        parsed.diagnostics.into_iter().filter(|it| it.is_error()).map(|it| it.message).collect()
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(parsing).unwrap().join().unwrap()
}

#[track_caller]
fn assert_limit(most: usize, message: &str, pattern: impl Fn(usize) -> String) {
    assert_eq!(errors(&pattern(most)), [""; 0]);
    assert_eq!(errors(&pattern(most + 1)), [message]);
}

fn joined(count: usize, separator: &str, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(separator)
}

const TOO_DEEP: &str = "this nests deeper than the limit of 100 levels";

#[test]
fn nesting() {
    for (open, close) in [
        ("(", ")"),
        ("NOT ", ""),
        ("- ", ""),
        ("ABS(", ")"),
        ("x[", "]"),
        ("IF(x, 1, ", ")"),
        ("CASE WHEN x THEN ", " END"),
        ("CAST(", " AS INT)"),
        ("LOOKUP(t, ", ")"),
        ("x IN (", ")"),
        ("", " + 1"),
        ("", ".y"),
        ("", " IS NULL"),
    ] {
        let pattern = |depth| format!("A | WHERE {}x{}", open.repeat(depth), close.repeat(depth));
        assert_limit(limits::NESTING - 1, TOO_DEEP, pattern);
        assert_eq!(errors(&pattern(5_000)), [TOO_DEEP], "{open}{close}");
    }
    assert_limit(limits::NESTING, TOO_DEEP, |n| format!("{}A{} |", "(".repeat(n), ")".repeat(n)));
}

#[test]
fn long_lists_and_tokens_do_not_nest() {
    let choices = joined(10_000, ", ", |n| n.to_string());
    let either = joined(10_000, " OR ", |n| format!("x = {n}"));
    let (text, comments) = ("é''".repeat(50_000), "-- c\n".repeat(20_000));
    let condition =
        format!("x IN ({choices}) AND ({either}) AND {} = '{text}'", "é".repeat(50_000));
    assert_eq!(errors(&format!("A | {comments} WHERE {condition}")), [""; 0]);
}

#[test]
fn length() {
    let short = "PATTERN p := a FROM a INTO b";
    let message = "the text is 1048577 bytes long, and the limit is 1048576";
    assert_limit(limits::TEXT_BYTES, message, |n| short.to_owned() + &" ".repeat(n - short.len()));
}

#[test]
fn the_subject_of_case_counts_once_for_each_arm() {
    let arms = " WHEN 1 THEN 1 WHEN 2 THEN 2 END".repeat(40);
    let message = "written out, the pattern grows by more than the limit of 1048576 bytes";
    assert_eq!(
        errors(&format!("A | WHERE {}x{arms}", "CASE (".repeat(40)).replace(" WHEN 1", ") WHEN 1")),
        [message]
    );
}

fn of_variables(count: usize, events: &str, clauses: &str) -> String {
    let sources = joined(count, ", ", |n| format!("s AS V{n}"));
    format!("PATTERN p := {events} FROM {sources} WITHIN 1m {clauses} INTO out")
}

#[test]
fn variables() {
    let message = "a pattern may have at most 64 variables";
    let chain = |count| joined(count, " SEQ ", |n| format!("V{n}"));
    assert_limit(limits::VARIABLES, message, |n| of_variables(n, &chain(n), "WHERE V63.x"));
    assert_limit(limits::VARIABLES - 1, message, |n| {
        of_variables(n + 1, &chain(n), &format!("RESET ON V{n}"))
    });
    assert_eq!(errors(&of_variables(1, &chain(10_000), "")), [message]);
}

#[test]
fn branches() {
    assert_limit(
        8,
        "the ORs and optional steps make more than the limit of 256 branches",
        |pairs| {
            let events = joined(pairs, " SEQ ", |n| format!("(V{} OR V{})", 2 * n, 2 * n + 1));
            of_variables(2 * pairs, &events, "")
        },
    );
}

#[test]
fn combinations_and_windows() {
    assert_limit(400, "a branch may combine at most 1000 events by [n]", |n| {
        format!("(A[600] SEQ B[{n}]) OR C[1000] | WITHIN 1m")
    });
    assert_limit(10_000, "each event would be in 10001 windows, and the limit is 10000", |n| {
        format!("A | WITHIN SLIDING {n}s EVERY 1s")
    });
}

#[test]
fn parts_keys_and_regular_expressions() {
    assert_limit(limits::PARTS, "conditions may have at most 1000 parts joined by AND", |count| {
        format!("A | WHERE {}", joined(count, " AND ", |n| format!("x != {n}")))
    });
    assert_limit(limits::KEYS, "a pattern may have at most 32 keys", |count| {
        format!("A | PARTITION BY {}", joined(count, ", ", |n| format!("k{n}")))
    });
    assert_limit(limits::KEY_BYTES, "a key may be at most 4096 bytes long", |length| {
        format!("A | PARTITION BY {}", "k".repeat(length))
    });
    assert_limit(limits::REGEXES, "a pattern may hold at most 256 regular expressions", |count| {
        format!("A | WHERE {}", joined(count, " OR ", |n| format!("MATCHES(x, '{n}')")))
    });
}

#[test]
fn errors_stop_at_fifty() {
    let unknown = joined(1_000, " OR ", |n| format!("x{n}"));
    assert_eq!(errors(&format!("A OR B | WHERE {unknown}")).len(), limits::DIAGNOSTICS);
}
