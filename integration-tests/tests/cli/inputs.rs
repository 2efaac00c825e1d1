//! Files as people really have them, in `cases/inputs`.
//!
//! Each folder has `rules.yaml`, and an input for each stream, named after it. `expected.jsonl` is
//! the right output, and `warning.txt` lists what standard error must hold. Where a folder has
//! both, either is right.

use std::fs;
use std::path::Path;

use integration_tests::{repository, sequela};
use serde_json::Value;

use crate::support::{Ran, run};

fn replay(folder: &Path) -> Ran {
    let mut command = sequela();
    command.current_dir(folder).args(["replay", "rules.yaml"]);
    for name in names_in(folder) {
        if let Some((stream, _)) = name.split_once('.')
            && !["rules", "expected", "warning"].contains(&stream)
        {
            command.args(["--input", &format!("{stream}={name}")]);
        }
    }
    run(&mut command)
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name());
    let mut names: Vec<_> = entries.map(|name| name.into_string().unwrap()).collect();
    names.sort();
    names
}

/// `1000.00` is `1000`, but no float stands for an integer that it may have rounded.
fn normalized(value: Value) -> Value {
    match value {
        Value::Number(number) => match number.as_f64() {
            Some(float) if float.fract() == 0.0 && float.abs() < 1e15 => (float as i64).into(),
            _ => number.into(),
        },
        Value::Array(items) => items.into_iter().map(normalized).collect(),
        Value::Object(fields) => fields.into_iter().map(|(k, v)| (k, normalized(v))).collect(),
        other => other,
    }
}

fn records(lines: &str) -> Vec<Value> {
    lines.lines().map(|line| normalized(serde_json::from_str(line).unwrap())).collect()
}

fn is_right(folder: &Path, ran: &Ran) -> bool {
    let text_of = |name| fs::read_to_string(folder.join(name)).ok();
    let gives = |expected: String| ran.code == 0 && records(&ran.stdout) == records(&expected);
    let says = |words: String| words.lines().all(|word| ran.stderr.contains(word));
    text_of("expected.jsonl").is_some_and(gives) || text_of("warning.txt").is_some_and(says)
}

#[test]
fn each_file_gives_the_right_matches_or_a_message_that_names_the_cause() {
    let cases = repository().join("integration-tests/cases/inputs");
    let names = names_in(&cases);
    assert!(names.len() > 40);
    let mut complaints = Vec::new();
    for name in names {
        let folder = cases.join(&name);
        let ran = replay(&folder);
        if !is_right(&folder, &ran) {
            complaints.push(format!("=== {name}\n{}{}", ran.stdout, ran.stderr));
        }
    }
    assert!(complaints.is_empty(), "{}", complaints.join("\n"));
}
