//! `sequela check`, `schema` and `completions`.

use crate::support::Folder;

const PATTERN: &str = "patterns:\n  - PATTERN p := A FROM a AS A INTO out\n";

#[test]
fn every_error_is_shown_at_its_line_and_column() {
    let file = "streams:\n  a: {latenes: 5s}\npatterns:\n  - |\n    PATTERN p := A FROM a AS A\n    WHERE LOOKUP(vips, A.id) IS NULL INTO out\n";
    let ran = Folder::with(&[("rules/f.yaml", file)]).run(&["check", "./rules"]);
    let expected = "\
error: unknown key `latenes` in stream `a`
 --> rules/f.yaml:2:7
  |
2 |   a: {latenes: 5s}
  |       ^^^^^^^
  |
  = help: did you mean `lateness`?

error: unknown table `vips`
 --> rules/f.yaml:6:11
  |
6 |     WHERE LOOKUP(vips, A.id) IS NULL INTO out
  |           ^^^^^^^^^^^^^^^^^^
  |
  = help: declare it under `tables:`

failed: 2 errors
";
    assert_eq!((ran.code, ran.stdout.as_str(), ran.stderr.as_str()), (1, "", expected));
}

#[test]
fn warnings_fail_only_on_request() {
    let folder = Folder::with(&[("f.yaml", "flow: [source: a]")]);
    let ran = folder.run(&["check", "f.yaml"]);
    assert_eq!((ran.code, ran.stdout.as_str()), (0, "ok: 0 patterns in 1 file, 1 warning\n"));
    assert!(ran.stderr.starts_with("warning: the stream `a` is never sunk"), "{ran:?}");
    assert_eq!(folder.run(&["check", "--deny-warnings", "f.yaml"]).code, 1);
}

#[test]
fn a_folder_gives_its_pattern_files_and_nothing_else() {
    let folder = Folder::with(&[
        ("a.yaml", PATTERN),
        ("deeper/B.YML", &PATTERN.replace(" p ", " q ")),
        ("sequela.yaml", "application_id: app\npatterns: .\n"),
        (".a.yaml", "{"),
        (".git/x.yaml", "{"),
        ("a.yaml~", "{"),
    ]);
    for arguments in [&["check", ".", "a.yaml"][..], &["check", "--config", "sequela.yaml"]] {
        let ran = folder.run(arguments);
        assert_eq!(ran.stdout, "ok: 2 patterns in 2 files\n", "{ran:?}");
    }
}

#[cfg(unix)]
#[test]
fn the_links_of_a_config_map_are_followed_and_a_circle_of_links_is_not() {
    let folder = Folder::with(&[("..2025_01_15/a.yaml", PATTERN), ("..2025_01_14/a.yaml", "{")]);
    for (link, target) in [("..data", "..2025_01_15"), ("a.yaml", "..data/a.yaml"), ("again", ".")]
    {
        std::os::unix::fs::symlink(target, folder.path().join(link)).unwrap();
    }
    assert_eq!(folder.run(&["check", "."]).stdout, "ok: 1 pattern in 1 file\n");
}

#[test]
fn nothing_to_check_is_a_failure() {
    let folder = Folder::with(&[("empty/notes.txt", "")]);
    for (path, words) in
        [("empty", "no pattern files"), ("absent.yaml", "no file or folder absent.yaml")]
    {
        let ran = folder.run(&["check", path]);
        assert!(ran.code == 1 && ran.stderr.contains(words), "{ran:?}");
    }
    assert_eq!(folder.run(&["check"]).code, 2);
}

#[test]
fn what_lies_outside_the_text_is_checked_too() {
    let folder = Folder::with(&[
        ("table.yaml", "tables: {t: {file: absent.csv, key: id}}"),
        ("slash.yaml", "patterns: [PATTERN p := A FROM plant/turbines AS A INTO out]"),
        ("sequela.yaml", "application_id: app\npatterns: slash.yaml"),
        ("typo.yaml", "application_id: app\ntask: 4"),
    ]);
    assert_eq!(folder.run(&["check", "slash.yaml"]).code, 0);
    for (arguments, words) in [
        (&["check", "table.yaml"][..], "absent.csv"),
        (&["check", "--config", "sequela.yaml"], "plant/turbines"),
        (&["check", "--config", "typo.yaml"], "`tasks`"),
    ] {
        let ran = folder.run(arguments);
        assert!(ran.code == 1 && ran.stderr.contains(words), "{ran:?}");
    }
}

#[test]
fn schemas_and_completions_are_printed() {
    let folder = Folder::with(&[]);
    for (kind, key) in [("patterns", "streams"), ("settings", "application_id")] {
        let schema: serde_json::Value = folder.run(&["schema", kind]).stdout.parse().unwrap();
        assert!(schema["properties"][key].is_object());
    }
    for shell in ["bash", "zsh", "fish", "powershell"] {
        assert!(folder.run(&["completions", shell]).stdout.contains("deny-warnings"), "{shell}");
    }
}
