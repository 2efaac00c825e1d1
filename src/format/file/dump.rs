//! The lines that `kcat -J` and `kafka-console-consumer` print, each of which is a Kafka record.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::Value as Json;
use serde_json::value::RawValue;

use crate::event::{MILLISECOND, Micros};
use crate::format::record::Record;

const MOST_MESSAGES: usize = 19;

/// A *dump* is a topic's records as a tool printed them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dump {
    Kcat,
    Console,
}

/// What a dump's line says of its record.
#[derive(Debug, Default, PartialEq)]
pub struct Dumped<'a> {
    pub topic: Cow<'a, str>,
    pub partition: Option<i32>,
    pub offset: Option<i64>,
    timestamp: Option<Micros>,
    key: Option<Cow<'a, [u8]>>,
    headers: Vec<(String, Option<Vec<u8>>)>,
    /// None for a tombstone.
    pub value: Option<Cow<'a, [u8]>>,
}

#[rustfmt::skip]
const KCAT_FIELDS: [&str; 13] = [
    "topic", "partition", "offset", "tstype", "ts", "broker", "headers", "key", "payload",
    "key_schema_id", "value_schema_id", "key_error", "payload_error",
];

#[derive(Deserialize)]
struct Envelope<'a> {
    topic: String,
    partition: i32,
    offset: i64,
    ts: Option<i64>,
    #[serde(default)]
    headers: Json,
    #[serde(borrow)]
    key: &'a RawValue,
    payload: &'a RawValue,
    payload_error: Option<String>,
}

impl Dump {
    /// The tool that printed these lines, and its first record, which its messages may precede.
    pub fn among<'a>(
        lines: impl Iterator<Item = &'a [u8]>,
        is_text: bool,
    ) -> Option<(Self, &'a [u8])> {
        for (number, line) in lines.take(MOST_MESSAGES + 1).enumerate() {
            let dump = Self::of(line, is_text || number > 0);
            if dump.is_some() || line.trim_ascii_start().starts_with(b"{") {
                return dump.map(|dump| (dump, line));
            }
        }
        None
    }

    /// The tool that printed this line. A line of text may hold tabs and JSON of its own, so there
    /// only the console consumer's labels count.
    pub fn of(line: &[u8], is_text: bool) -> Option<Self> {
        if is_of_kcat(line) {
            return Some(Self::Kcat);
        }
        let record = console(line).ok()?;
        let is_labelled =
            record.timestamp.is_some() || record.partition.is_some() || record.offset.is_some();
        let is_keyed = || {
            let Some(fields) = record.value.as_deref().and_then(width) else { return false };
            match line.trim_ascii_start().first() {
                // Two events may share a line too, but a key is the smaller object.
                Some(b'{') => record.key.as_deref().and_then(width).is_some_and(|key| key < fields),
                first => first != Some(&b'['),
            }
        };
        (is_labelled || !is_text && is_keyed()).then_some(Self::Console)
    }

    pub fn read(self, line: &[u8]) -> Result<Dumped<'_>, String> {
        match self {
            Self::Kcat => kcat(line),
            Self::Console => console(line),
        }
    }
}

impl Dumped<'_> {
    /// `partition` and `offset` stand in for those that the line lacks.
    pub fn record(&self, partition: i32, offset: i64) -> Record<'_> {
        Record {
            key: self.key.as_deref(),
            value: self.value.as_deref().unwrap_or_default(),
            headers: &self.headers,
            timestamp: self.timestamp,
            partition: self.partition.unwrap_or(partition),
            offset: self.offset.unwrap_or(offset),
        }
    }
}

/// Whether the line is some text and then a JSON object, as `kcat -K` and many logs print.
pub fn is_prefixed_json(line: &[u8]) -> bool {
    matches!(memchr::memchr(b'{', line), Some(at) if !line[..at].trim_ascii().is_empty() && width(&line[at..]).is_some())
}

/// How many fields a JSON object has, inside Connect's envelope if it is in one.
fn width(bytes: &[u8]) -> Option<usize> {
    let object: serde_json::Map<_, _> = serde_json::from_slice(bytes).ok()?;
    Some(
        object
            .get("payload")
            .filter(|_| object.contains_key("schema"))
            .and_then(Json::as_object)
            .unwrap_or(&object)
            .len(),
    )
}

/// Only kcat says `tstype`, so a line with that counts even if it is damaged. Without it, any field
/// that kcat doesn't write shows an event that merely has a topic and an offset.
fn is_of_kcat(line: &[u8]) -> bool {
    let text = String::from_utf8_lossy(line);
    let is_signed = ["\"tstype\"", "\"offset\"", "\"payload\""].iter().all(|it| text.contains(it));
    let has_no_others = || {
        let fields = serde_json::from_str::<serde_json::Map<_, _>>(&text);
        fields.is_ok_and(|it| it.keys().all(|name| KCAT_FIELDS.contains(&name.as_str())))
    };
    text.trim_start().starts_with('{') && (is_signed || kcat(line).is_ok() && has_no_others())
}

fn kcat(line: &[u8]) -> Result<Dumped<'_>, String> {
    // kcat copies bytes into its strings as they are. Where they aren't UTF-8, each passes through
    // the parser as the character of its own number.
    let text = std::str::from_utf8(line)
        .map_or_else(|_| encoding_rs::mem::decode_latin1(line), Cow::Borrowed);
    let bytes = |string: String| match text {
        Cow::Borrowed(_) => string.into_bytes(),
        Cow::Owned(_) => string.chars().map(|it| it as u8).collect(),
    };
    let envelope: Envelope = serde_json::from_str(&text)
        .map_err(|error| format!("this is no record of `kcat -J`: {error}"))?;
    if let Some(error) = envelope.payload_error {
        return Err(format!("kcat could not decode the record: {error}"));
    }
    // `-s avro` and `jq` leave JSON in place of a string.
    let content = |raw: &RawValue| {
        let string = serde_json::from_str(raw.get()).unwrap_or_else(|_| Some(raw.get().to_owned()));
        string.map(|string| Cow::Owned(bytes(string)))
    };
    let header =
        |name: &str, value: &Json| (name.to_owned(), value.as_str().map(|it| bytes(it.into())));
    let headers = match &envelope.headers {
        Json::Array(flat) => flat
            .as_chunks()
            .0
            .iter()
            .filter_map(|[name, value]| Some(header(name.as_str()?, value)))
            .collect(),
        Json::Object(named) => (named.iter())
            .map(|(name, value)| {
                header(name, value.as_array().and_then(|all| all.last()).unwrap_or(value))
            })
            .collect(),
        _ => Vec::new(),
    };
    Ok(Dumped {
        topic: envelope.topic.into(),
        partition: Some(envelope.partition),
        offset: Some(envelope.offset),
        timestamp: envelope.ts.and_then(timestamp),
        key: content(envelope.key),
        headers,
        value: content(envelope.payload),
    })
}

fn timestamp(milliseconds: i64) -> Option<Micros> {
    milliseconds.checked_mul(MILLISECOND).filter(|time| *time >= 0)
}

/// Between tabs, and each only if it was asked for: timestamp, partition, offset, headers, key, value.
fn console(line: &[u8]) -> Result<Dumped<'_>, String> {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    let line = line.strip_suffix(b"\r").unwrap_or(line);
    let (mut record, mut rest) = (Dumped::default(), line);
    while let Some((part, after)) = cut(rest) {
        let part = String::from_utf8_lossy(part);
        match part.split_once(':').map(|(label, number)| (label, number.parse::<i64>().ok())) {
            Some(("CreateTime" | "LogAppendTime", Some(time))) => {
                record.timestamp = timestamp(time)
            }
            Some(("Partition", Some(number))) => record.partition = number.try_into().ok(),
            Some(("Offset", Some(offset))) => record.offset = Some(offset),
            Some(("Epoch" | "Delivery", _)) => {}
            None if part == "NO_TIMESTAMP" || part == "NO_HEADERS" => {}
            _ => break,
        }
        rest = after;
    }
    let unless_null = |bytes| Some(bytes).filter(|it: &&[u8]| *it != b"null");
    let mut parts = rest.rsplitn(3, |byte| *byte == b'\t');
    let value = parts.next().unwrap_or_default();
    if value.len() == line.len() {
        return Err("this is no record of the console consumer: it has no tab".into());
    }
    record.value = unless_null(value).map(Cow::Borrowed);
    record.key = parts.next().and_then(unless_null).map(Cow::Borrowed);
    let headers = String::from_utf8_lossy(parts.next().unwrap_or_default());
    let headers = headers.split(',').filter_map(|header| header.split_once(':'));
    record.headers = headers
        .map(|(name, value)| (name.into(), (value != "null").then(|| value.into())))
        .collect();
    Ok(record)
}

fn cut(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    memchr::memchr(b'\t', bytes).map(|at| (&bytes[..at], &bytes[at + 1..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &[u8]) -> Dumped<'_> {
        Dump::of(line, false).unwrap().read(line).unwrap()
    }

    #[test]
    fn both_tools_give_the_whole_record() {
        let expected = |topic: &'static str| Dumped {
            topic: topic.into(),
            partition: Some(2),
            offset: Some(7),
            timestamp: Some(5_000),
            key: Some(b"k".into()),
            headers: vec![("a".into(), Some(b"1".into())), ("b".into(), None)],
            value: Some(br#"{"n":1}"#.into()),
        };
        let start = r#"{"topic":"t","partition":2,"offset":7,"tstype":"create","ts":5,"key":"k""#;
        for rest in [
            r#""headers":["a","1","b",null],"payload":"{\"n\":1}"}"#,
            r#""headers":{"a":["0","1"],"b":null},"payload":{"n":1},"added":0}"#,
        ] {
            assert_eq!(read(format!("{start},{rest}").as_bytes()), expected("t"));
        }
        assert_eq!(
            read(b"CreateTime:5\tPartition:2\tOffset:7\ta:1,b:null\tk\t{\"n\":1}\r"),
            expected("")
        );
    }

    #[test]
    fn bytes_that_are_not_text_are_kept() {
        let line = b"{\"topic\":\"t\",\"partition\":0,\"offset\":0,\"key\":\"\\u0000\xff\",\"payload\":\"\xc3\xa9\"}";
        assert_eq!(
            (read(line).key, read(line).value),
            (Some(b"\0\xff".into()), Some("é".as_bytes().into()))
        );
    }

    #[test]
    fn messages_may_precede_the_first_record_and_events_may_not() {
        let among = |first: &'static str| {
            Dump::among([first.as_bytes(), b"Offset:1\t{}"].into_iter(), false).map(|it| it.0)
        };
        assert_eq!(["Warning: deprecated", "{}"].map(among), [Some(Dump::Console), None]);
    }

    #[test]
    fn a_damaged_first_line_is_a_bad_record_of_a_dump() {
        let line = br#"{"topic":"t","partition":NaN,"offset":0,"tstype":"create","payload":"{"#;
        assert!(
            Dump::of(line, false)
                .unwrap()
                .read(line)
                .unwrap_err()
                .contains("no record of `kcat -J`")
        );
    }

    #[test]
    fn events_and_tables_are_no_dumps() {
        let event = r#"{"topic":"t","partition":0,"offset":0,"key":null,"payload":"x","lag":1}"#;
        for line in [
            event,
            r#"{"topic":"t","partition":0,"offset":0}"#,
            "ts\tkey\tvalue",
            "k {}",
            "\t{}",
            "[\t{}",
            "{\"a\":1}\t{\"a\":2}",
        ] {
            assert_eq!(Dump::of(line.as_bytes(), false), None, "{line}");
        }
        assert_eq!(
            [false, true].map(|is_text| Dump::of(b"k\t{}", is_text)),
            [Some(Dump::Console), None]
        );
        assert_eq!(Dump::of(b"{\"a\":1}\t{\"a\":1,\"t\":2}", false), Some(Dump::Console));
    }
}
