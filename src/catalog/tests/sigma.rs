//! What is said of Sigma rules that can't be run. `integration-tests/cases/sigma` has those that can.

use super::*;
use crate::event::StoredFormat;

const ENTRY: &str = "sigma: [{rules: rules, from: e, into: out}]";
const SOUND: &str = "title: sound\nname: sound\ndetection: {s: {a: 1}, condition: s}\n";

fn build(main: &str, files: &[(&str, &str)]) -> Checked {
    let referenced = files.iter().map(|(name, text)| (name.to_string(), (*text).into())).collect();
    Catalog::build(&Sources { referenced, ..Sources::of_file("main.yaml", main) })
}

/// Checks that the one problem is on the line of `file` that ends in `#!`.
#[track_caller]
fn has_problem(checked: &Checked, (file, text): (&str, &str), words: &str) {
    let line = 1 + text.lines().position(|line| line.ends_with("#!")).unwrap();
    let shown = Problems(checked.problems.clone());
    let [problem] = &checked.problems[..] else { panic!("for {text}{shown:?}") };
    assert_eq!((problem.file.as_str(), problem.line), (file, line), "{shown:?}");
    assert!(problem.message.contains(words), "no {words:?} in {shown:?}");
}

#[track_caller]
fn skipped(text: &str, cause: &str) {
    let file = ("rules/bad.yml", text);
    let checked = build(
        ENTRY,
        &[file, ("rules/a.yml", SOUND), ("rules/b.yml", &SOUND.replace("sound", "base"))],
    );
    has_problem(&checked, file, cause);
    assert!(checked.problems[0].message.contains("is skipped"));
    let catalog = checked.catalog.unwrap();
    assert!(names(&catalog).contains(&"sound") && !names(&catalog).contains(&"bad"));
}

#[test]
fn a_bad_value_is_named_with_its_line_and_the_other_rules_run() {
    for (test, cause) in [
        ("a|contain: x", "did you mean `contains`?"),
        ("a|re: '(?=x)'", "look-around"),
        ("a|cidr: 10.0.0.0/33", "not a network"),
        ("a|gt: many", "needs a number"),
        ("a|base64: 'x*'", "takes no wildcards"),
        ("a|i: x", "can't come at this place"),
        ("a|exists: perhaps", "`true` or `false`"),
        ("a|expand: '%servers%'", "no pipeline gives values for `%servers%`"),
        ("a|windash: ' -a -b -c -d -e -f -g -h'", "more than 100000 values"),
        ("a: {b: 1}", "must be a single value"),
        ("'|gt': 1", "a keyword must be text"),
        ("a: [x]]", "not valid YAML"),
    ] {
        skipped(&format!("title: bad\ndetection:\n  s:\n    {test} #!\n  condition: s\n"), cause);
    }
}

#[test]
fn a_bad_condition_is_named() {
    let deep = format!("{}s", "not ".repeat(5_000));
    for (condition, cause) in [
        ("s and t", "no such search"),
        ("1 of t*", "no such search"),
        ("2 of s*", "neither `1 of` nor `all of`"),
        ("(s", "lacks a `)`"),
        ("s and", "ends too soon"),
        ("s s", "needs `and` or `or`"),
        ("s | count() > 5", "write a correlation"),
        (&deep, "nested more than 32"),
    ] {
        skipped(&format!("title: bad\ndetection:\n  s: x\n  condition: {condition} #!\n"), cause);
    }
    skipped("#!\n", "it is empty");
    skipped("title: bad #!\n", "needs `detection`");
    skipped("title: bad\naction: global #!\n", "Sigma 1");
}

#[test]
fn a_bad_correlation_is_named() {
    let count = "type: event_count, timespan: 1m, condition: {gte: 2}";
    for (body, cause) in [
        (format!("{count}, rules: [none]"), "no rule with the id or name `none`"),
        (format!("{count}, rules: [bad]"), "rests on this correlation"),
        (format!("{count}, rules: [base], groupby: a"), "`groupby` is not supported"),
        (format!("{count}, rules: [base], aliases: {{a: {{sound: b}}}}"), "not one of its rules"),
        ("type: temporal, rules: [base], timespan: 1M".into(), "months and years"),
        (
            "type: value_sum, rules: [base], timespan: 1m, condition: {gt: 1}".into(),
            "needs `field`",
        ),
        ("type: value_percentile, condition: {field: a, gt: 1}".into(), "needs `percentile`"),
    ] {
        skipped(&format!("title: bad\nname: bad\ncorrelation: {{{body}}} #!\n"), cause);
    }
}

#[test]
fn a_bad_pipeline_is_an_error() {
    let main = "sigma: [{rules: a.yml, from: e, into: out, pipelines: p.yml}]";
    for (step, cause) in [
        ("type: hashes_fields", "not supported as a transformation"),
        ("type: field_name_mapping, mapping: {a: b}, rule_condition: []", "`rule_condition`"),
        (
            "type: drop_detection_item, rule_conditions: [{type: logsource, produkt: x}]",
            "`produkt`",
        ),
        ("type: replace_string, regex: '(', replacement: x", "regular expression"),
    ] {
        let text = format!("transformations:\n  - {{{step}}} #!\n");
        let checked = build(main, &[("a.yml", SOUND), ("p.yml", &text)]);
        has_problem(&checked, ("p.yml", &text), cause);
        assert!(checked.catalog.is_none());
    }
}

#[test]
fn a_bad_entry_is_an_error() {
    refused("sigma: [{rules: «none», from: e, into: out}]", &["no file of rules"]);
    refused("sigma: [{«rule»: a, from: e, into: out}]", &["did you mean `rules`?"]);
    refused("«title: x\ndetection: y»", &["under `sigma`"]);
}

#[test]
fn a_rule_is_named_by_its_id_and_after_that_by_its_stream() {
    let main =
        "sigma: [{rules: rules, from: e, into: out}, {rules: rules/a.yml, from: f, into: out}]";
    let (first, second) = (format!("id: one\n{SOUND}"), "id: ONE\ntitle: again #!\n");
    let checked = build(main, &[("rules/a.yml", &first), ("rules/b.yml", second)]);
    has_problem(&checked, ("rules/b.yml", second), "the same id");
    let catalog = checked.catalog.unwrap();
    assert_eq!(
        (names(&catalog), catalog.format_needed()),
        (vec!["one", "one.f"], StoredFormat::V2)
    );
}

#[test]
fn a_changed_value_changes_the_meaning_and_a_changed_description_does_not() {
    let meaning =
        |text: &str| build(ENTRY, &[("rules/a.yml", text)]).catalog.unwrap().patterns[0].meaning;
    assert_ne!(meaning(SOUND), meaning(&SOUND.replace("a: 1", "a: 2")));
    assert_eq!(meaning(SOUND), meaning(&format!("description: more\n{SOUND}")));
}
