//! `sequela test`.

use crate::support::Folder;

const STREAMS: &str = "streams:\n  a: {time: t}\n";
const PATTERNS: &str = "patterns:\n  - |\n    PATTERN p := A[2] FROM a AS A PARTITION BY k\n    WITHIN 1s SELECT k, SUM(A.v) AS sum INTO out\n";
const TESTS: &str = "tests:\n  - name: pairs are summed\n    given: [a: {t: 0, k: é, v: 1}, a: {t: 900, k: é, v: 2}, a: {t: 5000, k: é, v: 4}]\n    expect: {out: [{k: é, sum: 3}]}\n";

fn whole() -> String {
    [STREAMS, PATTERNS, TESTS].concat()
}

#[test]
fn a_failure_shows_the_difference_and_its_likely_reasons() {
    let failing = "  - name: sums & <things>
    given: [a: {t: 9000, k: x, v: 1}, a: {t: 9001, k: x, v: 2}, a: {t: 0, k: x, v: 4}]
    expect: {out: [{k: x, sum: 7}, {k: y, sum: 0}]}
";
    let folder = Folder::with(&[("f.yaml", &(whole() + failing))]);
    let ran = folder.run(&["test", "f.yaml", "--junit", "out/report.xml"]);
    let expected = r#"f.yaml
  ok    pairs are summed
  FAIL  sums & <things> (f.yaml:11)
        out: expected 2 records, got 1
        - missing     {"k":"x","sum":7}
        + unexpected  {"k":"x","sum":3}
            sum: expected 7, got 3
        - missing     {"k":"y","sum":0}
        note: record 3 (`a`), at 1970-01-01T00:00:00.000Z, is late: the stream's `lateness` is 5s

1 passed, 1 failed
"#;
    assert_eq!((ran.code, ran.stdout.as_str()), (1, expected));

    let xml = std::fs::read_to_string(folder.path().join("out/report.xml")).unwrap();
    for part in [
        r#"<testsuite name="f.yaml" tests="2" failures="1" errors="0""#,
        r#"<testcase name="sums &amp; &lt;things&gt;" classname="f.yaml" file="f.yaml" line="11""#,
        r#"<failure message="out: expected 2 records, got 1">"#,
    ] {
        assert!(xml.contains(part), "{xml}");
    }

    let ran = folder.run(&["test", "f.yaml", "--filter", "PAIRS"]);
    assert!(
        ran.code == 0 && ran.stdout.ends_with("1 passed, 0 failed, 1 filtered out\n"),
        "{ran:?}"
    );
}

#[test]
fn a_run_that_could_show_nothing_fails() {
    let silent = "tests: [{given: [a: {ts: 1}], expect: {out: []}}]";
    let folder = Folder::with(&[
        ("f.yaml", &whole()),
        ("untested.yaml", PATTERNS),
        ("mistimed.yaml", &[STREAMS, PATTERNS, silent].concat()),
    ]);
    for (arguments, words) in [
        (&["test", "f.yaml", "--filter", "absent"][..], "no test has `absent`"),
        (&["test", "untested.yaml"], "no `tests`"),
        (&["test", "mistimed.yaml"], "no record could be read"),
    ] {
        let ran = folder.run(arguments);
        assert!(ran.code == 1 && (ran.stdout.clone() + &ran.stderr).contains(words), "{ran:?}");
    }
}

#[test]
fn unlisted_fields_are_ignored_only_on_request() {
    let folder = Folder::with(&[("f.yaml", &whole().replace("{k: é, sum: 3}", "{sum: 3}"))]);
    assert!(folder.run(&["test", "f.yaml"]).stdout.contains("k: not expected, got \"é\""));
    assert_eq!(folder.run(&["test", "f.yaml", "--listed-fields"]).code, 0);
}

#[test]
fn an_application_may_be_split_over_files_in_any_way() {
    let other = "patterns: [PATTERN q := A FROM a AS A INTO other]\ntests: [{given: [a: {t: 1}], expect: {other: [{}]}, compare: listed_fields}]\n";
    for files in [
        &[("streams.yaml", STREAMS), ("patterns.yaml", PATTERNS), ("tests.yaml", TESTS)][..],
        &[("streams.yaml", STREAMS), ("p.yaml", &[PATTERNS, TESTS].concat())],
        &[("q.yaml", &[STREAMS, other].concat()), ("p.yaml", &[PATTERNS, TESTS].concat())],
    ] {
        let ran = Folder::with(files).run(&["test", "."]);
        assert!(ran.code == 0 && ran.stdout.contains("ok    pairs are summed"), "{ran:?}");
    }
}

#[test]
fn self_contained_files_do_not_disturb_each_other() {
    // The first would fit into one set with `whole`, and double its matches. The second clashes.
    for (other, fits) in [
        (whole().replace(" p ", " q "), true),
        (whole().replace("{t: ", "{u: ").replace("time: t", "time: u"), false),
    ] {
        let folder = Folder::with(&[("one.yaml", &whole()), ("two.yaml", &other)]);
        let ran = folder.run(&["test", "."]);
        assert!(ran.stdout.ends_with("2 passed, 0 failed\n"), "{ran:?}");
        assert_eq!(folder.run(&["test", "--one-set", "."]).code, 1);
        let ran = folder.run(&["check", "."]);
        assert_eq!((ran.code, ran.stderr.contains("checked apart")), (0, !fits), "{ran:?}");
        assert_eq!(folder.run(&["check", "--one-set", "."]).code, i32::from(!fits));
    }
}

#[test]
fn files_without_tests_must_fit_together_and_an_error_anywhere_fails() {
    let ran = Folder::with(&[("a.yaml", PATTERNS), ("b.yaml", PATTERNS)]).run(&["check", "."]);
    assert!(ran.code == 1 && ran.stderr.contains("two patterns are named `p`"), "{ran:?}");
    let broken = whole().replace("WITHIN 1s", "");
    let folder = Folder::with(&[("a.yaml", &whole()), ("b.yaml", &whole()), ("c.yaml", &broken)]);
    let ran = folder.run(&["test", "."]);
    assert!(
        ran.code == 1 && ran.stderr.contains("c.yaml:") && !ran.stderr.contains("b.yaml"),
        "{ran:?}"
    );
}

#[test]
fn files_may_be_saved_as_windows_saves_them() {
    let windows = whole().replace('\n', "\r\n");
    let marked = format!("\u{feff}{windows}");
    let folder = Folder::with(&[]);
    for bytes in [
        marked.clone().into_bytes(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ] {
        folder.write("f.yaml", bytes);
        assert_eq!(
            folder.run(&["test", "f.yaml"]).stdout,
            "f.yaml\n  ok    pairs are summed\n\n1 passed, 0 failed\n"
        );
    }
    folder.write("f.yaml", windows.chars().map(|latin| latin as u8).collect::<Vec<_>>());
    let expected = "error: f.yaml: line 9 is not valid UTF-8; save the file as UTF-8\n";
    assert_eq!(folder.run(&["test", "f.yaml"]).stderr, expected);
}
