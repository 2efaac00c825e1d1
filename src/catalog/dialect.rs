//! Reads the settings that streams and tables share, which say how their records were written.

use encoding_rs::{Encoding, UTF_8};

use super::model::{Dialect, KeyFormat};
use super::report::Report;
use super::yaml::Node;
use crate::event::{StoredFormat, Text, Value};

pub const KEY_FORMATS: &[(&str, KeyFormat)] = &[
    ("string", KeyFormat::String),
    ("int", KeyFormat::Int),
    ("long", KeyFormat::Long),
    ("json", KeyFormat::Json),
];
const FLAGS: &[(&str, bool)] = &[("true", true), ("false", false)];

pub fn read(node: &Node, report: &mut Report) -> Dialect {
    let connect = node.get("connect").and_then(|flag| report.choice(flag, "`connect`", FLAGS));
    let key_format = node.get("key_format");
    let nulls = node.entries().iter().find(|(key, _)| key.written() == "null_values");
    Dialect {
        connect: connect.unwrap_or_default(),
        null_values: nulls.map(|(_, nulls)| null_values(nulls, report)).unwrap_or_default(),
        encoding: node.get("encoding").and_then(|name| encoding(name, report)),
        key_format: key_format.and_then(|name| report.choice(name, "`key_format`", KEY_FORMATS)),
    }
}

/// Each is taken as it is written: `NULL` is the word, and not YAML's null.
fn null_values(node: &Node, report: &mut Report) -> Vec<Text> {
    let is_word = node.is_null() && node.written() == "NULL";
    let listed = if is_word { std::slice::from_ref(node) } else { node.one_or_many() };
    for item in listed.iter().filter(|item| item.is_list() || item.is_map()) {
        report
            .error(item.place, "`null_values` is a list of texts")
            .help("write it as [NA, \"-\"]");
    }
    let mut texts: Vec<Text> = listed.iter().map(|item| item.written().into()).collect();
    texts.sort();
    texts.dedup();
    texts
}

fn encoding(node: &Node, report: &mut Report) -> Option<&'static Encoding> {
    let name = report.text(node, "`encoding`")?;
    let encoding = Encoding::for_label_no_replacement(name.as_bytes());
    if encoding.is_none() {
        report
            .error(node.place, format!("unknown encoding `{name}`"))
            .help("give a name such as windows-1252, latin1, iso-8859-2, shift_jis or utf-16le");
    }
    encoding.filter(|encoding| *encoding != UTF_8)
}

/// The oldest stored format whose release knows all these settings of a stream or a table. An
/// earlier one refuses a key that it doesn't know even where the value changes nothing.
pub fn format_needed(node: &Node) -> StoredFormat {
    const KEYS: &[&str] =
        &["parse", "explode", "connect", "null_values", "encoding", "key_format", "match"];
    let is = |node: &Node, word: &str| node.written().eq_ignore_ascii_case(word);
    let is_new = |(key, value): &(Node, Node)| match key.written() {
        "format" => is(value, "text"),
        "fields" => value.entries().iter().any(|(_, to)| is(to, "json")),
        key => KEYS.contains(&key),
    };
    if node.entries().iter().any(is_new) { StoredFormat::V2 } else { StoredFormat::V1 }
}

/// What to do about `NA`, `-`, `\N` and their like where a number or a time belongs. To declare the
/// field's type, and no more, would make each such record bad.
pub fn null_advice(value: &Value) -> Option<String> {
    let text = value.as_str()?;
    (text.len() <= 16 && !text.contains(|character: char| character.is_ascii_digit()))
        .then(|| format!("if that means no value, set `null_values: [{value}]`"))
}
