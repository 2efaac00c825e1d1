//! The hash that says whether a pattern may keep its state. It is stored, so the encoding below
//! must never change.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::model::{FieldType, Format, KeyFormat, Stream, TimeFormat, TimeSource, TimeUnit};
use crate::event::Text;
use crate::language::Pattern;

pub fn meaning(pattern: &Pattern, streams: &BTreeMap<Text, Arc<Stream>>) -> u64 {
    let mut bytes = Encoding(pattern.meaning().to_le_bytes().to_vec());
    for variable in &pattern.variables {
        // Of a stream that patterns feed only the name counts: its topic and format are those of
        // an output, and its writers are other patterns.
        match streams.get(&variable.stream).filter(|stream| !stream.fed_by_patterns) {
            Some(stream) => bytes.input(stream),
            None => bytes.0.push(0),
        }
    }
    xxhash_rust::xxh3::xxh3_64(&bytes.0)
}

struct Encoding(Vec<u8>);

impl Encoding {
    /// What decides which events there are, their values, and which task holds them. `lateness`,
    /// `idle_after`, `clock`, `max_future` and `schema` are left out: tuning them keeps the state.
    fn input(&mut self, stream: &Stream) {
        self.0.push(match stream.format {
            Format::Json => 1,
            Format::Avro => 2,
            Format::Protobuf => 3,
            Format::JsonSchema => 4,
            Format::Text => 5,
        });
        self.texts(stream.topic.as_slice());
        match &stream.time {
            TimeSource::Record => self.0.push(0),
            TimeSource::Field(path, format) => self.time(1, path, format),
            TimeSource::Fields(paths, format) => {
                self.time(3, &[], format);
                self.count(paths.len());
                paths.iter().for_each(|path| self.texts(path));
            }
            TimeSource::Header(name, format) => self.time(2, std::slice::from_ref(name), format),
        }
        self.texts(stream.key.as_deref().unwrap_or_default());
        self.texts(stream.unnest.as_deref().unwrap_or_default());
        self.count(stream.fields.len());
        for (path, kind) in &stream.fields {
            self.texts(path);
            self.0.push(match kind {
                FieldType::Boolean => 0,
                FieldType::Integer => 1,
                FieldType::Float => 2,
                FieldType::Decimal => 6,
                FieldType::String => 3,
                FieldType::Timestamp => 4,
                FieldType::Duration => 5,
                FieldType::Json => 16,
            });
        }
        self.later_settings(stream);
    }

    /// These add nothing unless they are set. Their tags can't be taken for the next input's format.
    fn later_settings(&mut self, stream: &Stream) {
        let dialect = &stream.dialect;
        let key_format = dialect.key_format.map(|format| match format {
            KeyFormat::String => "string",
            KeyFormat::Int => "int",
            KeyFormat::Long => "long",
            KeyFormat::Json => "json",
        });
        let word = |word: Option<&str>| word.map(Text::from).into_iter().collect::<Vec<_>>();
        let settings: [(u8, &[Text]); 6] = [
            (b'p', stream.parse.as_slice()),
            (b'x', stream.explode.as_deref().unwrap_or_default()),
            (b'c', &word(dialect.connect.then_some("true"))),
            (b'n', &dialect.null_values),
            (b'e', &word(dialect.encoding.map(|encoding| encoding.name()))),
            (b'k', &word(key_format)),
        ];
        for (tag, texts) in settings.into_iter().filter(|(_, texts)| !texts.is_empty()) {
            self.0.push(tag);
            self.texts(texts);
        }
    }

    fn time(&mut self, tag: u8, path: &[Text], format: &TimeFormat) {
        let decimals = match format.unit {
            Some(TimeUnit::Seconds) => 0,
            Some(TimeUnit::Milliseconds) | None => 3,
            Some(TimeUnit::Microseconds) => 6,
            Some(TimeUnit::Nanoseconds) => 9,
        };
        // The high bit says that a year follows.
        self.0.extend([tag | u8::from(format.year.is_some()) << 7, decimals]);
        self.0.extend(format.year.iter().flat_map(|year| year.to_le_bytes()));
        self.texts(path);
        self.texts(format.format.as_slice());
        self.texts(format.zone.as_slice());
    }

    fn texts(&mut self, texts: &[Text]) {
        self.count(texts.len());
        for text in texts {
            self.count(text.len());
            self.0.extend(text.as_bytes());
        }
    }

    fn count(&mut self, count: usize) {
        self.0.extend((count as u32).to_le_bytes());
    }
}

#[cfg(test)]
mod tests {
    use crate::catalog::Catalog;

    #[test]
    fn the_encoding_of_a_stream_is_pinned() {
        let settings =
            "time: {field: t, format: '%F', zone: UTC}, key: k, unnest: u, fields: {x: float}";
        let catalog = Catalog::from_yaml(&format!("streams: {{a: {{{settings}}}}}")).unwrap();
        let mut encoding = super::Encoding(Vec::new());
        encoding.input(&catalog.streams["a"]);
        let golden: &[&[u8]] = &[
            b"\x01\x01\0\0\0\x01\0\0\0a",
            b"\x01\x03\x01\0\0\0\x01\0\0\0t\x01\0\0\0\x02\0\0\0%F\x01\0\0\0\x03\0\0\0UTC",
            b"\x01\0\0\0\x01\0\0\0k\x01\0\0\0\x01\0\0\0u",
            b"\x01\0\0\0\x01\0\0\0\x01\0\0\0x\x02",
        ];
        assert_eq!(encoding.0, golden.concat());
    }
}
