//! Reads one entry of `tables`.

use super::dialect;
use super::model::{FieldType, Format, KeyMatch, Table, TableSource};
use super::read::{FORMATS, beside};
use super::report::Report;
use super::streams::Declared;
use super::yaml::Node;
use crate::event::{Text, Value};
use crate::language::parse_network;

pub const TABLE_KEYS: &[&str] = &[
    "topic",
    "file",
    "rows",
    "key",
    "match",
    "format",
    "fields",
    "connect",
    "encoding",
    "key_format",
    "null_values",
];

pub const KEY_MATCHES: &[(&str, KeyMatch)] = &[
    ("exact", KeyMatch::Exact),
    ("cidr", KeyMatch::Cidr),
    ("prefix", KeyMatch::Prefix),
    ("suffix", KeyMatch::Suffix),
    ("contains", KeyMatch::Contains),
];

pub fn read(name: &Node, node: &Node, report: &mut Report) -> Declared<Table> {
    let errors = report.errors();
    let mut fields = report.field_types(node.get("fields"));
    let what = format!("table `{}`", name.written());
    let spelt_well = report.known_keys(node, &what, TABLE_KEYS);
    let key = node.get("key").and_then(|key| report.path(key, "`key`"));
    let format = node.get("format").and_then(|format| report.choice(format, "`format`", FORMATS));
    let matching = node
        .get("match")
        .and_then(|it| report.choice(it, "`match`", KEY_MATCHES))
        .unwrap_or_default();
    // A cell such as `+49` or `1.10` must keep its spelling to be part of a text.
    if let Some(key) = key
        .as_ref()
        .filter(|key| matching != KeyMatch::Exact && fields.iter().all(|it| it.0 != **key))
    {
        fields.push((key.clone(), FieldType::String));
    }
    if let (KeyMatch::Cidr, Some(key), Some(listed)) =
        (matching, &key, node.get("rows").filter(|it| it.is_list()))
    {
        check_networks(listed, key, report);
    }
    let source = match (node.get("topic"), node.get("file"), node.get("rows")) {
        (Some(topic), None, None) => report
            .topic(topic)
            .map(|topic| TableSource::Topic(topic, format.unwrap_or(Format::Json))),
        (None, Some(file), None) => report.text(file, "`file`").map(|written| {
            TableSource::File(beside(report.file_name(file.place.file), written).into())
        }),
        (None, None, Some(listed)) => Some(TableSource::Rows(rows(
            listed,
            key.as_deref(),
            declares_decimals(&fields),
            report,
        ))),
        (None, None, None) if !spelt_well => None,
        _ => {
            report.error(
                name.place,
                format!("{what} needs exactly one of `topic`, `file` and `rows`"),
            );
            None
        }
    };
    if matches!(source, Some(TableSource::File(_) | TableSource::Rows(_))) {
        if node.get("key").is_none() && spelt_well {
            report
                .error(name.place, format!("{what} needs `key`"))
                .help("name the field that `LOOKUP` finds a row by");
        }
        if let Some(format) = node.get("format") {
            report
                .error(format.place, "`format` is for a table on a topic")
                .help("remove it: the format of a file is recognised");
        }
    }
    let table = Table {
        name: name.written().into(),
        key,
        matching,
        source: source.unwrap_or(TableSource::Rows(Vec::new())),
        columns: Vec::new(),
        dialect: dialect::read(node, report),
        fields,
    };
    Declared { value: table, place: name.place, sound: report.errors() == errors }
}

fn check_networks(rows: &Node, key: &[Text], report: &mut Report) {
    let keys = rows
        .one_or_many()
        .iter()
        .filter_map(|row| key.iter().try_fold(row, |node, name| node.get(name)));
    for bad in keys.filter(|key| parse_network(key.written()).is_none()) {
        report
            .error(bad.place, format!("the key {} is not a network", bad.to_value(false)))
            .help("write it like 10.0.0.0/8 or \"2001:db8::/32\"");
    }
}

/// A list of rows, each of which must hold `key`. With `exact`, fractions keep all their digits.
pub fn rows(node: &Node, key: Option<&[Text]>, exact: bool, report: &mut Report) -> Vec<Value> {
    let mut rows = Vec::new();
    for row in report.list(node, "a table's rows") {
        let key = key.unwrap_or_default();
        if !row.is_map() {
            report.error(row.place, "a row must be a map of `field: value`");
        } else if key.iter().try_fold(row, |node, name| node.get(name)).is_none() {
            report.error(row.place, format!("this row lacks the table's key, `{}`", key.join(".")));
        }
        rows.push(row.to_value(exact));
    }
    rows
}

pub fn declares_decimals(fields: &[(Vec<Text>, FieldType)]) -> bool {
    fields.iter().any(|(_, to)| *to == FieldType::Decimal)
}
