//! Any bytes, under the settings of a stream: as a file, as records, as a dump and as times.

use std::sync::{Arc, LazyLock};

use super::{PATHS, file_of, path, projection};
use crate::catalog::{Catalog, FieldType, Sources, Stream, TimeFormat, TimeReader};
use crate::event::{Column, Event, StreamId, Value};
use crate::format::{DecodeError, Decoder, Dump, NoRegistry, Record, TableDecoder, parse_json};
use crate::language::parse_zone;

/// The first byte of an input picks one of these by its name.
const SETTINGS: &str = r#"
streams:
  a: {time: {field: ts, zone: Europe/Berlin}}
  b: {time: ts, null_values: [NA, "-"], fields: {g: duration, b.a: integer}, key_format: json}
  c: {time: ts, connect: true}
  d: {time: ts, explode: b.b, fields: {b: json, b.b.c: timestamp}, key_format: long}
  e: {time: ts, unnest: d, encoding: shift_jis, key_format: string}
  f: {format: text, parse: '^(?<ts>\S+) (?<a>\w+)?(?<c>\{.*)?', fields: {c: json}, time: ts, connect: true}
  g: {time: {fields: [a, ts], format: "%b %e %H:%M:%S %Z", year: 2024, zone: America/New_York}}
  h: {time: {field: ts, unit: s}, encoding: windows-1252}
tables:
  t: {topic: t, connect: true, null_values: NA, fields: {b: json}}
"#;

static CATALOG: LazyLock<Catalog> = LazyLock::new(|| {
    let streams =
        "abcdefgh".chars().map(|it| format!("  - PATTERN {it} := A FROM {it} AS A INTO o\n"));
    let text = format!("{SETTINGS}patterns:\n{}", streams.collect::<String>());
    Catalog::build(&Sources::of_file("f.yaml", &text)).into_result().unwrap()
});

/// Nothing panics, and the ways of reading a record agree.
pub fn inputs(bytes: &[u8]) {
    let Some((&choice, bytes)) = bytes.split_first() else { return };
    let Some(stream) = CATALOG.streams.get(char::from(choice).to_string().as_str()) else {
        return time(&String::from_utf8_lossy(bytes));
    };
    file_of(stream, bytes);
    // A `json` field, even one that no record has, makes the decoder build each record whole.
    let mut whole = Stream::clone(stream);
    whole.fields.push((path(&"z".repeat(64)), FieldType::Json));
    let mut projection = projection();
    projection.require(Column::RecordKey);
    let mut decoders =
        [stream, &whole].map(|it| Decoder::new(it, StreamId(0), &projection, Arc::new(NoRegistry)));
    let mut table = TableDecoder::new(&CATALOG.tables["t"], Arc::new(NoRegistry));
    let mut key = None;
    for line in bytes.split(|byte| *byte == b'\n') {
        let dumped = Dump::of(line, choice == b'f').and_then(|dump| dump.read(line).ok());
        let record = match &dumped {
            Some(dumped) => dumped.record(0, 0),
            None => Record { key: key.replace(line), ..Record::bare(line, 0) },
        };
        let record = Record { timestamp: record.timestamp.or(Some(0)), ..record };
        let [picked, built] = decoders.each_mut().map(|decoder| events(decoder, &record));
        assert_eq!(picked, built);
        picked.iter().flatten().for_each(assert_fields_are_those_of_the_whole);
        table.decode(&record).ok();
    }
}

fn events(decoder: &mut Decoder, record: &Record) -> Result<Vec<Event>, DecodeError> {
    let mut events = Vec::new();
    let outcome = decoder.decode(record, &|_| true, &mut events);
    assert!(outcome.is_ok() || events.is_empty());
    outcome.map(|()| events)
}

/// Where one spelling of a path holds text that means null, another may show through.
fn assert_fields_are_those_of_the_whole(event: &Event) {
    for (slot, dotted) in PATHS.iter().enumerate() {
        let inside = event.value(PATHS.len()).at(&path(dotted)).unwrap_or(&Value::Null);
        assert!(event.value(slot).is_null() || event.value(slot) == inside, "{dotted}");
    }
}

/// `TIME|FORMAT|ZONE`, where the time may be JSON and the rest may be left out.
fn time(text: &str) {
    let mut parts = text.trim_end_matches('\n').split('|');
    let (written, format, zone) = (parts.next().unwrap_or_default(), parts.next(), parts.next());
    let value = parse_json(written.as_bytes()).unwrap_or_else(|_| Value::text(written));
    let format = TimeFormat {
        format: format.filter(|format| !format.is_empty()).map(Into::into),
        zone: zone.filter(|zone| parse_zone(zone).is_some()).map(Into::into),
        ..TimeFormat::default()
    };
    let reader = TimeReader::new(&format);
    reader.is_implausible(&value);
    if let Ok(time) = reader.read(&value) {
        // What is read can be written, and is then read as the same time.
        let written = parse_json(Value::Timestamp(time).to_string().as_bytes()).unwrap();
        assert_eq!(TimeReader::new(&TimeFormat::default()).read(&written), Ok(time));
    }
}

#[test]
fn the_seeds_pass_whole_and_cut_short() {
    let seeds = include_str!("../../../integration-tests/fuzz/seeds/inputs.txt");
    for seed in seeds.lines().map(str::as_bytes) {
        inputs(seed);
        inputs(&seed[..seed.len() * 2 / 3]);
    }
}
