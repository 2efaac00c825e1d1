//! Reads one entry of `streams`.

use super::dialect;
use super::model::{Clock, Format, Schema, Stream};
use super::read::{FORMATS, beside};
use super::report::{Place, Report};
use super::sources::Sources;
use super::time::setting;
use super::yaml::Node;

pub const STREAM_KEYS: &[&str] = &[
    "topic",
    "format",
    "time",
    "lateness",
    "idle_after",
    "clock",
    "max_future",
    "key",
    "connect",
    "encoding",
    "key_format",
    "parse",
    "unnest",
    "explode",
    "null_values",
    "fields",
    "schema",
    "schema_file",
];
pub const CLOCKS: &[(&str, Clock)] = &[("auto", Clock::Auto), ("event", Clock::Event)];

/// A stream or a table, with the place of its name.
pub struct Declared<T> {
    pub value: T,
    pub place: Place,
    /// False if its settings had errors, so that nothing more should be said of them.
    pub sound: bool,
}

pub fn read(name: &Node, node: &Node, sources: &Sources, report: &mut Report) -> Declared<Stream> {
    let errors = report.errors();
    let mut stream = Stream::undeclared(report.text(name, "a stream's name").unwrap_or_default());
    report.known_keys(node, &format!("stream `{}`", stream.name), STREAM_KEYS);
    for (key, value) in node.entries().iter().filter(|(_, value)| !value.is_null()) {
        set(&mut stream, key.written(), value, report);
    }
    stream.dialect = dialect::read(node, report);
    if report.errors() == errors {
        check_text_settings(node, stream.format, report);
    }
    stream.schema = schema(node, stream.format, sources, report);
    Declared { value: stream, place: name.place, sound: report.errors() == errors }
}

fn set(stream: &mut Stream, key: &str, value: &Node, report: &mut Report) -> Option<()> {
    let what = &format!("`{key}`");
    match key {
        "topic" => stream.topic = Some(report.topic(value)?),
        "format" => stream.format = report.choice(value, what, FORMATS)?,
        "time" => stream.time = setting::read(value, report)?,
        "lateness" => stream.lateness = report.duration(value, what)?,
        "idle_after" if value.written().eq_ignore_ascii_case("never") => stream.idle_after = None,
        "idle_after" => stream.idle_after = Some(report.duration(value, what)?),
        "clock" => stream.clock = report.choice(value, what, CLOCKS)?,
        "max_future" => stream.max_future = report.duration(value, what)?,
        "key" => stream.key = report.path(value, what),
        "unnest" => stream.unnest = report.path(value, what),
        "explode" => stream.explode = report.path(value, what),
        "parse" => stream.parse = Some(regular_expression(value, report)?.into()),
        "fields" => stream.fields = report.field_types(Some(value)),
        _ => {}
    }
    Some(())
}

/// A YAML block ends with a line break, which no line holds.
fn regular_expression<'n>(node: &'n Node, report: &mut Report) -> Option<&'n str> {
    let text = report.text(node, "`parse`")?.trim_end_matches('\n');
    if let Err(error) = regex::Regex::new(text) {
        let error = error.to_string();
        let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        report
            .error(node.place, format!("`parse` is not a regular expression: {cause}"))
            .help(r"write it in single quotes, and name each field, as in '(?P<user>\S+)'");
    }
    Some(text)
}

fn check_text_settings(node: &Node, format: Format, report: &mut Report) {
    match (format, node.get("parse"), node.get("unnest")) {
        (Format::Text, _, Some(unnest)) => {
            report.error(unnest.place, "a line of text has no list to unnest").help(
                "for a list in JSON inside the line, use `fields` with `json`, and `explode`",
            );
        }
        (Format::Text, ..) | (_, None, _) => {}
        (_, Some(parse), _) => {
            report.error(parse.place, "`parse` is for lines of text").help("add `format: text`");
        }
    }
}

fn schema(node: &Node, format: Format, sources: &Sources, report: &mut Report) -> Option<Schema> {
    let (given, text) = match (node.get("schema"), node.get("schema_file")) {
        (None, None) => return None,
        (Some(_), Some(file)) => {
            report.error(file.place, "give `schema` or `schema_file`, not both");
            return None;
        }
        (Some(inline), None) if inline.is_map() || inline.is_list() => {
            (inline, inline.to_json().to_string().into())
        }
        (Some(inline), None) if !inline.written().contains(['{', '[', '"']) => {
            report
                .error(inline.place, "`schema` holds the schema itself")
                .help("to read it from a file, use `schema_file`");
            return None;
        }
        (Some(inline), None) => (inline, inline.written().into()),
        (None, Some(file)) => {
            let path =
                beside(report.file_name(file.place.file), report.text(file, "`schema_file`")?);
            let Some(text) = sources.referenced.get(&path) else {
                report
                    .error(file.place, format!("there is no file {path}"))
                    .help("the path is relative to this file's folder");
                return None;
            };
            (file, text.clone())
        }
    };
    let json_is_meant = node.get("format").is_none_or(|f| f.written().eq_ignore_ascii_case("json"));
    if format == Format::Json && json_is_meant {
        report.error(given.place, "plain JSON has no schema").help("add `format: avro`");
    } else if format == Format::Text {
        report.error(given.place, "text has no schema").help("name its fields with `parse`");
    }
    Some(Schema(text))
}
