use super::*;
use crate::language::{parse, parse_regex};

const LIMIT: &str = "a pattern's regular expressions may compile to at most 32 MiB together";

fn condition(count: usize, call: impl Fn(usize) -> String) -> String {
    (0..count).map(call).collect::<Vec<_>>().join(" OR ")
}

fn pattern(condition: &str) -> String {
    format!("PATTERN p := A FROM s AS A WHERE {condition} INTO out")
}

fn errors(checked: Checked) -> Vec<String> {
    checked.problems.into_iter().filter(|it| it.is_error).map(|it| it.message).collect()
}

#[test]
fn large_regexes_are_refused_without_compiling_the_rest() {
    let large = condition(250, |n| match n % 2 {
        0 => format!(r"MATCHES(A.x, '{n}\w{{60}}')"),
        _ => format!(r"REGEXP_EXTRACT(A.x, '{n}\w{{60}}') = 'a'"),
    });
    // It would be a second error if it were compiled.
    assert!(parse_regex("(").is_err());
    let text = format!("patterns:\n- |\n  {}", pattern(&format!("{large} OR MATCHES(A.x, '(')")));
    assert_eq!(errors(Catalog::build(&Sources::of_file("f.yaml", &text))), [LIMIT]);
}

#[test]
fn ordinary_and_repeated_regexes_are_within_the_limit() {
    let ordinary =
        condition(256, |n| format!(r"MATCHES(A.x, '(?i)tool{n}\.exe\s+-[[:word:]]{{60}}')"));
    for condition in [ordinary, condition(250, |_| r"MATCHES(A.x, '1\w{60}')".into())] {
        assert!(parse(&pattern(&condition)).pattern.unwrap().regex_excess.is_none());
    }
}

#[test]
fn a_flow_and_the_api_have_the_limit_unless_the_pattern_runs_unchanged() {
    let computed = condition(9, |n| format!("MATCHES(A.x, A.r{n})"));
    let flow = |regex: &str| {
        let text = pattern(&format!("{computed} OR MATCHES(A.x, $regex)"));
        let yaml = format!(
            "composites:\n  c:\n    parameters: {{regex: string}}\n    flow:\n      - source: s\n      \
             - pattern: {text}\n      - sink: {{from: out, into: alerts}}\n\
             flow:\n  - composite: {{use: c, as: one, with: {{regex: {regex}}}}}"
        );
        Sources::of_file("f.yaml", &yaml)
    };
    let api = |regex: &str| {
        let text = pattern(&format!("{computed} OR MATCHES(A.x, '{regex}')"));
        Sources { patterns: vec![Source::new("p", text)], ..Sources::default() }
    };
    for (old, new) in [(flow("a"), flow("b")), (api("a"), api("b"))] {
        assert_eq!(errors(Catalog::build(&old)), [LIMIT]);
        let running = Catalog::default().reopen(&old).into_result().unwrap();
        assert_eq!(errors(running.rebuild(&old)), [""; 0]);
        assert_eq!(errors(running.rebuild(&new)), [LIMIT]);
    }
}
