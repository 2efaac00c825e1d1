//! The worked cases of the language, the examples under `config/`, and the blocks in the docs.

use std::fs;

use integration_tests::{repository, sequela};

use crate::support::{Folder, Ran, run};

fn in_repository(arguments: &[&str]) -> Ran {
    run(sequela().args(arguments).current_dir(repository()))
}

/// Checks that every test that is written in these files is run, and passes.
#[track_caller]
fn all_pass(paths: &[&str]) {
    let ran = in_repository(&[&["test"], paths].concat());
    assert_eq!(ran.code, 0, "{}{}", ran.stdout, ran.stderr);
    let files = paths.iter().flat_map(|path| fs::read_dir(repository().join(path)).unwrap());
    let texts = files.filter_map(|entry| fs::read_to_string(entry.unwrap().path()).ok());
    let written: usize = texts.map(|text| text.matches("\n  - name: ").count()).sum();
    assert!(ran.stdout.ends_with(&format!("\n{written} passed, 0 failed\n")), "{}", ran.stdout);
}

#[test]
fn the_core_cases_pass() {
    all_pass(&["integration-tests/cases/core"]);
}

#[test]
fn the_full_cases_pass() {
    all_pass(&["integration-tests/cases/full"]);
}

#[test]
fn the_cases_of_lists_ranks_and_sessions_pass() {
    all_pass(&["integration-tests/cases/language"]);
}

#[test]
fn the_cases_of_values_and_stream_settings_pass() {
    all_pass(&["integration-tests/cases/values"]);
}

#[test]
fn the_cases_of_flows_and_test_files_pass() {
    all_pass(&["integration-tests/cases/files"]);
}

#[test]
fn the_examples_pass_and_raise_no_warning() {
    all_pass(&["config/recipes", "config/flows"]);
    assert_eq!(in_repository(&["test", "config"]).code, 0);
    let ran = in_repository(&["check", "--deny-warnings", "config/recipes"]);
    assert_eq!(ran.code, 0, "{}", ran.stderr);
}

#[test]
fn each_refused_pattern_has_its_place_marked_and_a_way_out() {
    let lines =
        fs::read_to_string(repository().join("integration-tests/cases/refused.txt")).unwrap();
    let patterns: Vec<_> = lines.lines().filter(|line| !line.starts_with('#')).collect();
    assert!(patterns.len() > 20);
    for pattern in patterns {
        let file = format!("patterns:\n  - |\n    {pattern}\n");
        let ran = Folder::with(&[("f.yaml", &file)]).run(&["check", "f.yaml"]);
        let is_explained =
            ["--> f.yaml:3:", "^", "help: "].iter().all(|part| ran.stderr.contains(part));
        assert!(ran.code == 1 && is_explained, "{pattern}\n{}", ran.stderr);
    }
}

#[test]
fn explain_names_optional_steps_waits_windows_items_and_labels() {
    let files = ["windows", "expressions", "edges"];
    let explain = |name| {
        let file = repository().join(format!("integration-tests/cases/language/{name}.yaml"));
        Folder::with(&[]).run(&["explain", file.to_str().unwrap()]).stdout
    };
    let plans = files.map(explain).concat();
    for operator in [
        "Anti join: no event could be B after A before C; within 1m",
        "Anti join: Reply after Open; for LOOKUP(sla, Open.tier).limit up to 1m",
        "Window aggregate: 1 or more R; tumbling 1d in Europe/Berlin",
        "Window aggregate: 1 or more C; session 10s up to 25s",
        "Filter: ANY(E.rules, r -> r.allow AND ANY(r.from, net -> net = '0.0.0.0/0'))",
        "Project: card, E.* EXCEPT (cvv)",
        "Sink: keyed; keyed by E.user; headers {took: E.millis * 1ms, tags: E.tags}; labels {rank: 2}",
    ] {
        assert!(plans.lines().any(|line| line.ends_with(operator)), "{operator}\n{plans}");
    }
}

/// A fenced block of a page: where it is, the words after its opening fence, and its text.
fn blocks_of_the_docs() -> Vec<(String, String, String)> {
    let docs = fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = docs.chain([repository().join("README.md")]);
    let mut blocks = Vec::new();
    for page in pages.filter(|path| path.is_file() && path.extension().is_some_and(|e| e == "md")) {
        let text = fs::read_to_string(&page).unwrap();
        let mut lines = text.lines().zip(1..);
        while let Some((line, number)) = lines.next() {
            if let Some((indent, kind)) =
                line.split_once("```").filter(|(indent, _)| indent.trim().is_empty())
            {
                let body =
                    lines.by_ref().map(|(line, _)| line).take_while(|line| line.trim() != "```");
                let body =
                    body.map(|line| format!("{}\n", line.strip_prefix(indent).unwrap_or(line)));
                blocks.push((format!("{}:{number}", page.display()), kind.into(), body.collect()));
            }
        }
    }
    blocks
}

/// A pattern file of the patterns in `text`, with an empty table for each that they look up.
fn file_of_patterns(text: &str) -> String {
    let mut file = String::from("patterns:\n  - |\n");
    for (index, pattern) in text.split("\nPATTERN ").enumerate() {
        let is_next = index > 0 && file.contains("PATTERN ");
        file += if is_next {
            "  - |\n    PATTERN "
        } else if index > 0 {
            "    PATTERN "
        } else {
            "    "
        };
        file += &(pattern.replace('\n', "\n    ") + "\n");
    }
    let tables = text.split("LOOKUP(").skip(1).filter_map(|rest| rest.split(',').next());
    let tables: std::collections::BTreeSet<_> =
        tables.map(|name| format!("  {name}: {{key: k, rows: []}}\n")).collect();
    file + "tables:\n" + &tables.into_iter().collect::<String>()
}

/// A block marked `sql` is whole patterns, and one marked `yaml` is a pattern file or settings if it
/// has their keys. `sql fragment` and `yaml fragment` are left alone.
#[test]
fn every_pattern_and_file_in_the_docs_is_accepted() {
    let mut complaints = Vec::new();
    let mut checked = 0;
    for (place, kind, text) in blocks_of_the_docs() {
        let has =
            |keys: &[&str]| text.lines().any(|line| keys.iter().any(|key| line.starts_with(key)));
        let (file, arguments) = match kind.as_str() {
            "sql" => (file_of_patterns(&text), &["check", "f.yaml"][..]),
            "yaml" if has(&["application_id:"]) => {
                (text.clone(), &["check", "--config", "f.yaml"][..])
            }
            "yaml" if has(&["tests:"]) => (text.clone(), &["test", "f.yaml"][..]),
            "yaml"
                if has(&["streams:", "tables:", "flow:", "composites:"])
                    || text.contains("patterns:\n  - ") =>
            {
                (text.clone(), &["check", "f.yaml"][..])
            }
            _ => continue,
        };
        let ran = Folder::with(&[("f.yaml", &file), ("patterns/none.yaml", "")]).run(arguments);
        // The files that a block names are the reader's own.
        let is_missing_file =
            |line: &str| ["no file", "No such file"].iter().any(|words| line.contains(words));
        let mut errors = ran.stderr.lines().filter(|line| line.starts_with("error")).peekable();
        if ran.code != 0 && (errors.peek().is_none() || !errors.all(is_missing_file)) {
            complaints.push(format!("{place}\n{}{}", ran.stdout, ran.stderr));
        }
        checked += 1;
    }
    assert!(checked > 12 && complaints.is_empty(), "{}", complaints.join("\n"));
}

#[test]
fn the_recipes_page_shows_the_patterns_that_are_tested() {
    let squeezed = |text: &str| text.split_whitespace().collect::<String>();
    let page = squeezed(&fs::read_to_string(repository().join("docs/recipes.md")).unwrap());
    for entry in fs::read_dir(repository().join("config/recipes")).unwrap() {
        let file = fs::read_to_string(entry.unwrap().path()).unwrap();
        let patterns = file.split("\ntests:").next().unwrap().split("  - |\n").skip(1);
        patterns.for_each(|pattern| assert!(page.contains(&squeezed(pattern)), "{pattern}"));
    }
}

#[test]
fn the_diagram_on_the_flows_page_is_that_of_its_first_flow() {
    let blocks = blocks_of_the_docs();
    let mut on_page =
        blocks.iter().filter(|(place, ..)| place.contains("flows.md")).map(|(.., text)| text);
    let folder = Folder::with(&[("payments.yaml", on_page.next().unwrap())]);
    let ran = folder.run(&["explain", "payments.yaml", "--format", "diagram"]);
    assert_eq!(&ran.stdout, on_page.next().unwrap());
}
