//! Commands, their arguments and flags, and the values that those take, as `-h` shows them.

use std::path::Path;

use super::{Surface, printed};

/// Lists the subcommand that `words` name, and those under it.
pub fn list(binary: &Path, words: &[&str], surface: &mut Surface) {
    let command = [&["command sequela"], words].concat().join(" ");
    let help = printed(binary, &[words, &["-h"]].concat());
    let (mut section, mut subject, mut positions) = ("", String::new(), 0);
    for line in help.lines() {
        if !line.starts_with(' ') {
            section = line;
            continue;
        }
        // Two spaces part a name from its description, which may also have the next line to itself.
        let names = line.trim_start().split("  ").next().unwrap();
        if section == "Commands:" {
            if names != "help" {
                list(binary, &[words, &[names]].concat(), surface);
            }
            continue;
        } else if names.starts_with('-') {
            let takes = match names {
                _ if names.ends_with("...") => " VALUE...",
                _ if names.ends_with('>') => " VALUE",
                _ => "",
            };
            let flags = names.split([',', ' ']).filter(|word| word.starts_with('-'));
            for flag in noted(line, "alias").chain(noted(line, "aliases")).chain(flags) {
                subject = format!("{command} {flag}");
                surface.insert(format!("{subject}{takes}"));
            }
        } else if section == "Arguments:" && names.starts_with(['<', '[']) {
            positions += 1;
            subject = format!("{command} ARGUMENT{positions}");
            surface.insert(subject.clone());
            surface.extend(names.ends_with("...").then(|| format!("{subject}...")));
        }
        surface.extend(noted(line, "possible values").map(|it| format!("{subject} = {it}")));
    }
    surface.insert(command);
}

/// The items of a note such as `[possible values: text, json]`.
fn noted<'a>(line: &'a str, label: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    let note = line.split_once(&format!("[{label}: ")).and_then(|(_, rest)| rest.split_once(']'));
    note.into_iter().flat_map(|(items, _)| items.split(", "))
}
