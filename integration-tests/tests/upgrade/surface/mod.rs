//! Nothing that a release offered has gone missing. A binary's *surface* is a set of lines, one
//! for each thing that a program or a script may rely on. A later one may only add lines.

mod commands;
mod schemas;
mod service;

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use integration_tests::sequela_path;

use crate::{last_release, old_binary, read, releases, write};

type Surface = BTreeSet<String>;

#[test]
fn all_that_each_release_offered_is_still_there() {
    let today = surface_of(&sequela_path());
    for release in releases() {
        let recorded = read(&release.join("surface.txt"));
        let gone: Vec<_> = recorded.lines().filter(|line| !today.contains(*line)).collect();
        assert!(gone.is_empty(), "gone since {}:\n{}", release.display(), gone.join("\n"));
    }
}

#[test]
#[ignore = "writes the test data: `make record-release`"]
fn record_what_the_last_release_offers() {
    let lines: String = surface_of(&old_binary()).into_iter().map(|line| line + "\n").collect();
    write(&last_release().join("surface.txt"), &lines);
}

fn surface_of(binary: &Path) -> Surface {
    let mut surface = Surface::new();
    commands::list(binary, &[], &mut surface);
    for (kind, label) in [("settings", "setting "), ("patterns", "pattern-file ")] {
        let schema = printed(binary, &["schema", kind]).parse().unwrap();
        schemas::list_file(&schema, label, &mut surface);
    }
    service::list(binary, &mut surface);
    surface
}

fn printed(binary: &Path, arguments: &[&str]) -> String {
    let output = Command::new(binary).args(arguments).output().unwrap();
    assert!(output.status.success(), "{arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
