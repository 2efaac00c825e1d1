//! YAML text to a tree whose nodes know their places.
//!
//! Scalars stay text until a reader asks for something else, so `no`, `on`, `007` and dates are
//! never reinterpreted on the way.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_saphyr::granit_parser::{ErrorKind, Event, Options, Parser, ScalarStyle, ScanError};

use super::report::{Place, Report};
use crate::event::Value;

/// The largest pattern file.
pub const MAX_FILE_BYTES: usize = 256 << 20;
const MAX_DEPTH: usize = 100;
/// What aliases may add to a file, in bytes, with each node counted as [`NODE_BYTES`].
const MAX_ALIASED_BYTES: usize = 32 << 20;
const NODE_BYTES: usize = 32;

/// Text copied from a web page often has these, and they look like spaces.
pub const NO_BREAK_SPACE: char = '\u{a0}';
pub const NO_BREAK_HELP: &str = "there are no-break spaces here: replace them by plain ones";

#[derive(Clone, Debug)]
pub struct Node {
    pub place: Place,
    pub kind: Kind,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Scalar(Arc<str>, Style),
    List(Arc<[Node]>),
    /// Keys are distinct scalars.
    Map(Arc<[(Node, Node)]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// Unquoted, so it may stand for null, a boolean or a number.
    Plain,
    SingleQuoted,
    DoubleQuoted,
    /// `|`, `>` or `!!str`.
    Verbatim,
}

impl Node {
    /// A scalar as it is written, whatever it looks like. Empty for a list or a map.
    pub fn written(&self) -> &str {
        match &self.kind {
            Kind::Scalar(text, _) => text,
            _ => "",
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(&self.kind, Kind::Scalar(text, Style::Plain)
            if matches!(&**text, "" | "~" | "null" | "Null" | "NULL"))
    }

    pub fn is_map(&self) -> bool {
        matches!(self.kind, Kind::Map(_))
    }

    pub fn is_list(&self) -> bool {
        matches!(self.kind, Kind::List(_))
    }

    /// A map's entries. Other nodes have none.
    pub fn entries(&self) -> &[(Node, Node)] {
        match &self.kind {
            Kind::Map(entries) => entries,
            _ => &[],
        }
    }

    /// A list's items; or else the node itself, unless it is null.
    pub fn one_or_many(&self) -> &[Node] {
        match &self.kind {
            Kind::List(items) => items,
            _ if self.is_null() => &[],
            _ => std::slice::from_ref(self),
        }
    }

    /// The value under `key`, unless it is null.
    pub fn get(&self, key: &str) -> Option<&Node> {
        let (_, value) = self.entries().iter().find(|(name, _)| name.written() == key)?;
        (!value.is_null()).then_some(value)
    }

    /// With `exact`, a fraction that a float would change is a decimal. A long integer always is.
    pub fn to_value(&self, exact: bool) -> Value {
        match &self.kind {
            Kind::Scalar(text, _) => match Value::from(&self.to_json()) {
                Value::Float(float)
                    if float != 0.0
                        && let Ok(whole) = text.parse() =>
                {
                    Value::whole(whole)
                }
                float @ Value::Float(_) if exact => float.or_exactly(text),
                other => other,
            },
            Kind::List(items) => Value::List(items.iter().map(|it| it.to_value(exact)).collect()),
            Kind::Map(entries) => Value::Object(
                entries
                    .iter()
                    .map(|(key, value)| (key.written().into(), value.to_value(exact)))
                    .collect(),
            ),
        }
    }

    pub fn to_json(&self) -> serde_json::Value {
        use serde_json::Value as Json;
        match &self.kind {
            _ if self.is_null() => Json::Null,
            Kind::Scalar(text, Style::Plain) => match &**text {
                "true" | "True" | "TRUE" => Json::Bool(true),
                "false" | "False" | "FALSE" => Json::Bool(false),
                text => number(text).map_or_else(|| text.into(), Json::Number),
            },
            Kind::Scalar(text, _) => (**text).into(),
            Kind::List(items) => items.iter().map(Self::to_json).collect(),
            Kind::Map(entries) => {
                entries.iter().map(|(key, value)| (key.written(), value.to_json())).collect()
            }
        }
    }
}

/// A number as JSON spells it, or in YAML's short forms `+1`, `.5` and `5.`.
fn number(text: &str) -> Option<serde_json::Number> {
    let digits = text.strip_prefix(['+', '-']).unwrap_or(text);
    if !digits.starts_with(|c: char| c.is_ascii_digit() || c == '.') || digits == "." {
        return None;
    }
    let sign = if text.starts_with('-') { "-" } else { "" };
    let before = if digits.starts_with('.') { "0" } else { "" };
    let after = if digits.ends_with('.') { "0" } else { "" };
    format!("{sign}{before}{digits}{after}").parse().ok()
}

/// The documents of a file; none if it is not well-formed.
pub fn parse(file: u32, text: &str, report: &mut Report) -> Vec<Node> {
    if text.len() > MAX_FILE_BYTES {
        let message = format!("this file is larger than {} MiB", MAX_FILE_BYTES >> 20);
        report.error(Place::new(file, 0..0), message).help("split it into several");
        return Vec::new();
    }
    let mut options = Options::default();
    options.set_emit_comments(false);
    let mut tree = Tree::default();
    for event in Parser::new_from_str_with_options(text, options) {
        let taken = match event {
            Ok((event, span)) => {
                tree.take(event, Place::new(file, span.byte_range().unwrap_or(0..0)), report)
            }
            Err(error) => {
                report_malformed(file, text, &error, report);
                None
            }
        };
        if taken.is_none() {
            return Vec::new();
        }
    }
    tree.documents
}

fn report_malformed(file: u32, text: &str, error: &ScanError, report: &mut Report) {
    let at = text.floor_char_boundary(error.marker().byte_offset().unwrap_or(0));
    let line_start = text[..at].rfind('\n').map_or(0, |end| end + 1);
    let line = text[line_start..].lines().next().unwrap_or_default();
    let previous = text[..line_start].lines().next_back().unwrap_or_default();
    let is_tab =
        matches!(error.kind(), ErrorKind::TabInBlockIndentation | ErrorKind::TabInIndentation);
    let help = if is_tab || line.trim_start_matches(' ').starts_with('\t') {
        "YAML is indented with spaces: replace the tabs"
    } else if [line, previous].iter().any(|line| line.contains(NO_BREAK_SPACE)) {
        NO_BREAK_HELP
    } else if line.starts_with("```") {
        "remove this Markdown fence, and the one at the end"
    } else if text[at..].starts_with(['%', '@', '`', '*']) {
        "put double quotes around a value that begins with this character"
    } else {
        "check the indentation; text that holds `: ` or ` #` needs quotes, or a `|` block"
    };
    let message = format!("this is not valid YAML: {}", error.info());
    report.error(Place::new(file, at..at), message).help(help);
}

/// How much a node holds once its aliases are followed.
#[derive(Clone, Copy, Default)]
struct Extent {
    bytes: usize,
    depth: usize,
}

/// A list or a map whose end hasn't come yet.
struct Open {
    start: Place,
    anchor: usize,
    children: Vec<Node>,
    extent: Extent,
}

#[derive(Default)]
struct Tree {
    documents: Vec<Node>,
    open: Vec<Open>,
    anchors: HashMap<usize, (Node, Extent)>,
    aliased_bytes: usize,
}

impl Tree {
    /// None once the file is refused.
    fn take(&mut self, event: Event, place: Place, report: &mut Report) -> Option<()> {
        let (node, anchor, extent) = match event {
            Event::SequenceStart { anchor_id: anchor, .. }
            | Event::MappingStart { anchor_id: anchor, .. } => {
                let extent = Extent { bytes: NODE_BYTES, depth: 1 };
                self.open.push(Open { start: place, anchor, children: Vec::new(), extent });
                return self.check_depth(0, place, report);
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Open { start, anchor, children, extent } = self.open.pop()?;
                let end = children.last().map_or(place.end, |last| last.place.end).max(start.end);
                let kind = match event {
                    Event::SequenceEnd { .. } => Kind::List(children.into()),
                    _ => Kind::Map(pair_up(children, report).into()),
                };
                (Node { place: Place { end, ..start }, kind }, anchor, extent)
            }
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                if let Some(tag) = tag.as_ref().filter(|tag| !tag.is_yaml_core_schema()) {
                    let message = format!("YAML reads `{}` as a tag", tag.original());
                    report
                        .error(place, message)
                        .help("put quotes around text that begins with `!`");
                }
                let is_text = tag.is_some_and(|tag| tag.is_yaml_core_schema_tag("str"));
                let style = match style {
                    ScalarStyle::Plain { .. } if !is_text => Style::Plain,
                    ScalarStyle::SingleQuoted { .. } => Style::SingleQuoted,
                    ScalarStyle::DoubleQuoted { .. } => Style::DoubleQuoted,
                    _ => Style::Verbatim,
                };
                // The parser spells a value that is left out as `~`.
                let is_left_out =
                    style == Style::Plain && value == "~" && report.source(place) != "~";
                let value = if is_left_out { "".into() } else { value };
                let extent = Extent { bytes: NODE_BYTES + value.len(), depth: 0 };
                (Node { place, kind: Kind::Scalar(value.into(), style) }, anchor_id, extent)
            }
            Event::Alias { anchor_id, .. } => {
                let Some((node, extent)) = self.anchors.get(&anchor_id).cloned() else {
                    report.error(place, "this alias stands inside its own anchor");
                    return None;
                };
                self.aliased_bytes += extent.bytes;
                if self.aliased_bytes > MAX_ALIASED_BYTES {
                    let limit = MAX_ALIASED_BYTES >> 20;
                    report.error(place, format!("the aliases expand to more than {limit} MiB"));
                    return None;
                }
                self.check_depth(extent.depth, place, report)?;
                (node, 0, extent)
            }
            _ => return Some(()),
        };
        if anchor != 0 {
            self.anchors.insert(anchor, (node.clone(), extent));
        }
        match self.open.last_mut() {
            Some(parent) => {
                parent.children.push(node);
                parent.extent.bytes += extent.bytes;
                parent.extent.depth = parent.extent.depth.max(extent.depth + 1);
            }
            None => self.documents.push(node),
        }
        Some(())
    }

    fn check_depth(&self, below: usize, place: Place, report: &mut Report) -> Option<()> {
        if self.open.len() + below > MAX_DEPTH {
            report.error(place, format!("this is nested more than {MAX_DEPTH} levels deep"));
            return None;
        }
        Some(())
    }
}

/// Makes entries of a map's keys and values, with those that `<<` merges in.
fn pair_up(children: Vec<Node>, report: &mut Report) -> Vec<(Node, Node)> {
    let mut entries = Vec::with_capacity(children.len() / 2);
    let mut merged = Vec::new();
    let mut names = HashSet::new();
    let mut children = children.into_iter();
    while let (Some(key), Some(value)) = (children.next(), children.next()) {
        match &key.kind {
            Kind::Scalar(name, Style::Plain) if &**name == "<<" => {
                for other in value.one_or_many() {
                    merged.extend_from_slice(report.map(other, "what `<<` merges"));
                }
            }
            // `{ts:1000}` is one key with no value, which nobody means.
            Kind::Scalar(name, Style::Plain)
                if value.is_null()
                    && name.contains(':')
                    && !report.is_followed_by(key.place, ':') =>
            {
                let spaced = name.replace(NO_BREAK_SPACE, "").replacen(':', ": ", 1);
                report
                    .error(key.place, format!("YAML reads `{name}` as one word"))
                    .help(format!("put a plain space after the colon: `{spaced}`"));
            }
            Kind::Scalar(name, _) if names.insert(name.clone()) => entries.push((key, value)),
            Kind::Scalar(name, _) => {
                report.error(key.place, format!("`{name}` is given twice")).help("join the two");
            }
            _ => _ = report.error(key.place, "a key must be a name, not a list or a map"),
        }
    }
    entries.extend(merged.into_iter().filter(|(key, _)| names.insert(key.written().into())));
    entries
}
