//! Reads the small things of a pattern file: names, paths, durations, times. Each reader reports
//! what is wrong and gives nothing, so that checking goes on.

use std::path::{Component, Path, PathBuf};

use super::model::{FieldType, Format};
use super::report::Report;
use super::yaml::{Kind, NO_BREAK_HELP, NO_BREAK_SPACE, Node};
use crate::event::{MILLISECOND, Micros, Text};
use crate::language::parse_duration;

pub const FORMATS: &[(&str, Format)] = &[
    ("json", Format::Json),
    ("avro", Format::Avro),
    ("protobuf", Format::Protobuf),
    ("json-schema", Format::JsonSchema),
    ("text", Format::Text),
];

/// Each type's own name, and then other spellings.
pub const TYPES: &[(&str, FieldType)] = &[
    ("boolean", FieldType::Boolean),
    ("integer", FieldType::Integer),
    ("float", FieldType::Float),
    ("decimal", FieldType::Decimal),
    ("string", FieldType::String),
    ("timestamp", FieldType::Timestamp),
    ("duration", FieldType::Duration),
    ("json", FieldType::Json),
    ("bool", FieldType::Boolean),
    ("int", FieldType::Integer),
    ("long", FieldType::Integer),
    ("double", FieldType::Float),
    ("text", FieldType::String),
];

impl Report<'_> {
    fn misshapen(&mut self, node: &Node, what: &str, wanted: &str) {
        let found = match node.kind {
            _ if node.is_null() => "empty",
            Kind::Scalar(..) => "a single value",
            Kind::List(_) => "a list",
            Kind::Map(_) => "a map",
        };
        let finding = self.error(node.place, format!("{what} must be {wanted}, but is {found}"));
        if node.written().contains(NO_BREAK_SPACE) {
            finding.help(NO_BREAK_HELP);
        } else if node.written().contains(':') && !node.written().contains(' ') {
            finding.help("put a space after the colon");
        }
    }

    /// A map's entries. Null is an empty map.
    pub fn map<'n>(&mut self, node: &'n Node, what: &str) -> &'n [(Node, Node)] {
        if !node.is_map() && !node.is_null() {
            self.misshapen(node, what, "a map of `name: value`");
        }
        node.entries()
    }

    /// A list's items. Null is an empty list.
    pub fn list<'n>(&mut self, node: &'n Node, what: &str) -> &'n [Node] {
        if node.is_list() || node.is_null() {
            return node.one_or_many();
        }
        self.misshapen(node, what, "a list, with `- ` before each item");
        &[]
    }

    /// Checks that `node` is a map with no keys but these. False if it has another, or is no map.
    pub fn known_keys(&mut self, node: &Node, what: &str, keys: &[&str]) -> bool {
        let errors = self.errors();
        for (key, _) in self.map(node, what) {
            let name = key.written();
            if !keys.contains(&name) {
                let help = match name.contains(NO_BREAK_SPACE) {
                    true => NO_BREAK_HELP.into(),
                    false => self.suggest(name, keys.iter().copied()),
                };
                self.error(key.place, format!("unknown key `{name}` in {what}")).help(help);
            }
        }
        self.errors() == errors
    }

    /// The value under `key`, which `what` can't do without.
    pub fn required<'n>(&mut self, map: &'n Node, what: &str, key: &str) -> Option<&'n Node> {
        let value = map.get(key);
        if value.is_none() {
            self.error(map.place, format!("{what} needs `{key}`"));
        }
        value
    }

    /// A scalar that isn't empty, as it is written.
    pub fn text<'n>(&mut self, node: &'n Node, what: &str) -> Option<&'n str> {
        match &node.kind {
            Kind::Scalar(text, _) if !text.trim().is_empty() => return Some(text),
            Kind::Scalar(..) => _ = self.error(node.place, format!("{what} is empty")),
            _ => self.misshapen(node, what, "a single value"),
        }
        None
    }

    pub fn choice<T: Copy>(&mut self, node: &Node, what: &str, choices: &[(&str, T)]) -> Option<T> {
        let written = self.text(node, what)?;
        let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(written));
        if chosen.is_none() {
            let help = self.suggest(written, choices.iter().map(|(name, _)| *name));
            self.error(node.place, format!("{what} can't be `{written}`")).help(help);
        }
        chosen.map(|(_, value)| *value)
    }

    pub fn duration(&mut self, node: &Node, what: &str) -> Option<Micros> {
        parse_duration(self.text(node, what)?)
            .map_err(|reason| _ = self.error(node.place, format!("{what}: {reason}")))
            .ok()
    }

    /// Epoch milliseconds or RFC 3339.
    pub fn time(&mut self, node: &Node, what: &str) -> Option<Micros> {
        let written = self.text(node, what)?;
        let time = match (written.parse::<i64>(), written.parse::<f64>()) {
            (Ok(millis), _) => millis.checked_mul(MILLISECOND),
            (_, Ok(millis)) if millis.is_finite() => Some((millis * 1e3).round() as Micros),
            _ => written.parse().ok().map(jiff::Timestamp::as_microsecond),
        };
        let time = time.filter(|time| jiff::Timestamp::from_microsecond(*time).is_ok());
        if time.is_none() {
            self.error(node.place, format!("{what} is not a time"))
                .help("give epoch milliseconds, or RFC 3339 such as 2025-01-15T08:00:00Z");
        }
        time
    }

    /// A field's name, or a path such as `geo.lat`.
    pub fn path(&mut self, node: &Node, what: &str) -> Option<Vec<Text>> {
        let written = self.text(node, what)?;
        let path = split_path(written);
        if path.is_none() {
            self.error(node.place, format!("`{written}` is not a field"))
                .help("write a name or a path such as geo.lat; backticks quote a name with dots");
        }
        path
    }

    /// The `fields` setting, sorted by path.
    pub fn field_types(&mut self, node: Option<&Node>) -> Vec<(Vec<Text>, FieldType)> {
        let mut fields = Vec::new();
        for (name, kind) in node.map_or(&[][..], |node| self.map(node, "`fields`")) {
            let path = self.path(name, "a field's name");
            fields.extend(path.zip(self.choice(kind, "a field's type", TYPES)));
        }
        fields.sort_by(|a, b| a.0.cmp(&b.0));
        fields
    }

    pub fn topic(&mut self, node: &Node) -> Option<Text> {
        let name = self.text(node, "`topic`")?;
        if !is_topic_name(name) {
            self.error(node.place, format!("`{name}` can't be the name of a Kafka topic"))
                .help("use up to 249 letters, digits, `.`, `_` and `-`");
        }
        Some(name.into())
    }
}

fn is_topic_name(name: &str) -> bool {
    let is_legal = |c: u8| c.is_ascii_alphanumeric() || b"._-".contains(&c);
    name.len() <= 249 && name.bytes().all(is_legal) && !matches!(name, "" | "." | "..")
}

fn split_path(written: &str) -> Option<Vec<Text>> {
    let mut path = vec![Text::default()];
    let mut quoted = false;
    for character in written.chars() {
        match character {
            '`' => quoted = !quoted,
            '.' if !quoted => path.push(Text::default()),
            _ => path.last_mut()?.push(character),
        }
    }
    (!quoted && path.iter().all(|name| !name.is_empty())).then_some(path)
}

/// The path that `file` means by `written`, which is relative to its folder.
pub fn beside(file: &str, written: &str) -> String {
    tidy(&Path::new(file).parent().unwrap_or(Path::new("")).join(written))
}

/// A path without its `.` and its needless `..`, so that one file has one name.
pub fn tidy(path: &Path) -> String {
    let mut tidied = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if tidied.file_name().is_some() => _ = tidied.pop(),
            other => tidied.push(other),
        }
    }
    tidied.to_string_lossy().into_owned()
}
