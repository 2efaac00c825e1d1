//! Sigma rules in files and folders.

use integration_tests::{repository, sequela};

use crate::support::{Folder, run};

const RULE: &str = "title: shell\ndetection: {s: {Image|endswith: '\\cmd.exe'}, condition: s}\n";

#[test]
fn the_cases_and_the_example_pass_and_raise_no_warning() {
    let cases = ["rules", "fitted", "correlations"];
    let cases = cases.map(|name| format!("integration-tests/cases/sigma/{name}.yaml"));
    for path in cases.iter().map(String::as_str).chain(["config/sigma"]) {
        for command in [&["test"][..], &["check", "--deny-warnings"]] {
            let ran = run(sequela().args(command).arg(path).current_dir(repository()));
            assert_eq!(ran.code, 0, "{}{}", ran.stdout, ran.stderr);
        }
    }
}

#[test]
fn the_page_shows_the_example_and_its_first_alert() {
    let read = |path: &str| std::fs::read_to_string(repository().join(path)).unwrap();
    let (page, example) = (read("docs/sigma.md"), read("config/sigma/detections.yaml"));
    assert!(page.contains(example.split("tests:").next().unwrap()));
    let command = page.lines().find_map(|line| line.strip_prefix("sequela replay ")).unwrap();
    let ran = run(sequela().arg("replay").args(command.split(' ')).current_dir(repository()));
    let squeezed = |text: &str| text.split_whitespace().collect::<String>();
    assert!(ran.stdout.lines().count() == 1, "{}", ran.stderr);
    assert!(squeezed(&page).contains(&squeezed(&ran.stdout)), "{}", ran.stdout);
}

#[test]
fn rules_may_share_a_folder_with_pattern_files_and_a_bad_one_is_only_skipped() {
    for rules in [".", "all/used", "[all/used/a.yml, all/used/torn.yml, all/used/latin.yml]"] {
        let main = format!("sigma: [{{rules: {rules}, from: e, into: out}}]");
        let folder = Folder::with(&[
            ("main.yaml", &main),
            ("streams.yaml", "streams: {e: {time: t}}"),
            ("all/used/a.yml", RULE),
            ("all/used/torn.yml", "title: [torn"),
            ("all/other/b.yml", &RULE.replace("shell", "other").replace("cmd", "other")),
            ("e.jsonl", r#"{"t":1,"Image":"C:\\CMD.exe"}"#),
        ]);
        folder.write("all/used/latin.yml", b"title: x\nauthor: Jos\xe9\n");
        let ran = folder.run(&["check", "."]);
        let causes = ["torn.yml:1:", "latin.yml: line 2 is not valid UTF-8"];
        assert!(ran.code == 0 && causes.iter().all(|it| ran.stderr.contains(it)), "{ran:?}");
        assert_eq!(folder.run(&["check", "--deny-warnings", "."]).code, 1);
        let ran = folder.run(&["replay", ".", "--input", "e=e.jsonl"]);
        let rule = r#"{"id":null,"title":"shell","level":null,"author":null,"tags":[]}"#;
        let alert = format!(r#"{{"rule":{rule},"event":{{"t":1,"Image":"C:\\CMD.exe"}}}}"#);
        assert_eq!(ran.stdout.trim(), alert, "{}", ran.stderr);
        assert!(ran.stderr.contains("torn.yml"), "{}", ran.stderr);
    }
}

#[test]
fn explain_shows_the_pattern_that_a_rule_became() {
    let main = "sigma: [{rules: a.yml, from: e, into: out}]";
    let folder = Folder::with(&[("main.yaml", main), ("a.yml", RULE)]);
    let ran = folder.run(&["explain", "main.yaml", "--pattern", "shell"]);
    assert!(ran.stdout.contains(r"ILIKE '%\\cmd.exe'"), "{ran:?}");
}
