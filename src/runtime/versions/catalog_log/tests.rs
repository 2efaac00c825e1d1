use std::io::Read;
use std::sync::Arc;

use super::*;
use crate::catalog::{Source, Sources};
use crate::runtime::versions::catalog_record::{Cause, Entry, FileSet, Stopped};

/// The records of a topic, and a log that has read them.
#[derive(Default)]
struct Topic {
    values: Vec<Vec<u8>>,
    log: CatalogLog,
}

impl Topic {
    fn proposal(&mut self, next: &CatalogRecord, id: u64) -> Vec<Vec<u8>> {
        let records = self.log.propose(next, "catalog", id).unwrap();
        records.iter().map(|(record, _)| record.value.unwrap().to_vec()).collect()
    }

    fn append(&mut self, value: &[u8]) -> Option<u64> {
        self.values.push(value.into());
        self.log.apply(self.values.len() as i64 - 1, &[], Some(value)).unwrap()
    }

    /// Returns the bytes that it added.
    fn publish(&mut self, next: &CatalogRecord) -> usize {
        let values = self.proposal(next, self.log.version + 1);
        values.iter().for_each(|value| _ = self.append(value));
        values.iter().map(Vec::len).sum()
    }

    fn read_from(&self, offset: i64) -> CatalogLog {
        let mut log = CatalogLog::default();
        for (offset, value) in (0..).zip(&self.values).skip(offset as usize) {
            log.apply(offset, &[], Some(value)).unwrap();
        }
        log
    }
}

fn holding(format: StoredFormat, text: &str) -> CatalogRecord {
    let sources = Sources::of_file("a.yaml", text).into();
    CatalogRecord { format, sources, ..CatalogRecord::default() }
}

fn entry(incarnation: u64) -> Entry {
    Entry { incarnation, ..Entry::default() }
}

fn noise(length: usize, random: &mut fastrand::Rng) -> String {
    (0..length).map(|_| random.alphanumeric()).collect()
}

/// A file of `count` patterns that look alike.
fn many(count: usize) -> CatalogRecord {
    let mut random = fastrand::Rng::with_seed(3);
    let line = |n| {
        let (key, low) = (random.u32(..1000), random.u32(..1000));
        format!(
            "  - PATTERN p{n} := A FROM events AS A WHERE A.id = 'k{key}' AND A.value > {low}\n"
        )
    };
    let patterns = (0..count).map(|n| (format!("p{n}").into(), entry(1))).collect();
    let text: String = (0..count).map(line).collect();
    CatalogRecord { patterns, ..holding(StoredFormat::V2, &text) }
}

fn pinned(format: StoredFormat) -> CatalogRecord {
    let stopped = Some(Stopped { cause: Cause::FalseKey, reason: "why".into() });
    let entry = Entry { meaning: 1, wording: 2, in_place: Some(4), stopped, ..entry(3) };
    let files = FileSet { hash: 5, modified: 0, published_at: 6, earlier: vec![7] };
    CatalogRecord { files, patterns: [("p".into(), entry)].into(), ..holding(format, "x") }
}

const PINNED_START: &str = concat!(
    r#"{"sources":{"files":[{"name":"a.yaml","text":"x"}],"referenced":{},"patterns":[]},"#,
    r#""files":{"hash":5,"modified":0,"published_at":6,"earlier":[7]},"patterns":"#,
);
const PINNED_END: &str =
    r#""incarnation":3,"in_place":4,"stopped":{"cause":"false_key","reason":"why"}}"#;

#[test]
fn the_bytes_of_format_1_are_pinned() {
    let mut topic = Topic::default();
    topic.log.version = 9;
    let value = &topic.proposal(&pinned(StoredFormat::V1), 300)[0];
    let (head, packed) = value.split_at(6);
    assert_eq!(head, [1, 172, 2, 9, 0, 1]);
    let json = io::read_to_string(flate2::read::ZlibDecoder::new(packed)).unwrap();
    assert_eq!(
        json,
        [PINNED_START, r#"{"p":{"meaning":1,"wording":2,"#, PINNED_END, "}}"].concat()
    );
}

#[test]
fn the_bytes_of_format_2_are_pinned() {
    let (mut topic, mut record) = (Topic::default(), pinned(StoredFormat::V2));
    record.patterns.extend([("a".into(), entry(1)), ("q".into(), entry(1))]);
    topic.publish(&record);
    let (head, packed) = topic.values[0].split_at(12);
    assert_eq!(head, b"\x02\x050.2.0\x01\x00\x00\x01\x00");
    let json = String::from_utf8(zstd::decode_all(packed).unwrap()).unwrap();
    let entries = r#"{"meaning":0,"wording":0,"incarnation":1},{"meaning":0,"wording":0,"#;
    let names = r#"{}},"names":["a","p","q"],"entries":["#;
    let steps = r#"],"steps":[[0,2],[1]]}"#;
    assert_eq!(json, [r#"{"record":"#, PINNED_START, names, entries, PINNED_END, steps].concat());

    topic.publish(&record);
    let (head, packed) = topic.values[1].split_at(12);
    assert_eq!(head, b"\x02\x050.2.0\x02\x01\x00\x01\x01");
    let (mut unpacker, mut again) =
        (zstd::Decoder::with_ref_prefix(packed, json.as_bytes()).unwrap(), String::new());
    unpacker.read_to_string(&mut again).unwrap();
    assert_eq!(again, json);
}

#[test]
fn the_names_that_format_2_adds_are_pinned() {
    let (old, hashes) = (r#""incarnation":1"#, r#""meaning":0,"wording":0"#);
    let sinks = r#"[{"stream":"s"},{"topic":"t"},"print","null"]"#;
    let script = format!(r#"{{"text":"x","parameters":[["n",[3,2]]],"sinks":{sinks}}}"#);
    let placed = [("murmur2", "text", "queued"), ("crc32", "quoted", "rehearsing")].into_iter();
    let others = [("crc32", "long", "switching"), ("crc32", "integer", "switching")];
    for (partitioner, serializer, phase) in placed.chain(others) {
        let entry = [
            &format!(
                r#"{{{hashes},"incarnation":3,"partitioning":{{"partitioner":"{partitioner}","#
            ),
            &format!(r#""serializer":"{serializer}","part":1,"partitions":4,"readers":2}},"#),
            r#""footing":{"salt":5,"start":6},"handover":{"id":{"version":7,"number":8},"#,
            &format!(r#""phase":"{phase}","replaces":true,"rejoins":true}},"#),
            &format!(r#""formers":[{{"script":{script},"entry":{{{hashes},{old}}}}}]}}"#),
        ];
        let end = r#"},"seating":{"t":{"start":2,"end":6}},"settlings":9}"#;
        let json = [PINNED_START, r#"{"p":"#, &entry.concat(), end].concat();
        let record: CatalogRecord = serde_json::from_str(&json).unwrap();
        assert_eq!(serde_json::to_string(&record).unwrap(), json);
    }
}

#[test]
fn of_two_large_proposals_on_one_base_the_first_to_be_whole_counts() {
    let (mut random, mut topic) = (fastrand::Rng::with_seed(1), Topic::default());
    let mut large = || holding(StoredFormat::V2, &noise(800_000, &mut random));
    let (loser, winner) = (large(), large());
    let (lost, won) = (topic.proposal(&loser, 1), topic.proposal(&winner, 2));
    assert!(lost.len() > 1 && won.iter().all(|value| value.len() < 600 << 10));
    let log = lost[..1].iter().chain(&won).chain(&lost[1..]);
    let counted: Vec<_> = log.filter_map(|value| topic.append(value)).collect();
    assert_eq!((counted, topic.log.version, topic.log.needed_from()), (vec![2], 1, 1));
    assert!(topic.log.catalog_record().unwrap() == winner);
    assert!(topic.read_from(1).catalog_record().unwrap() == winner);
}

#[test]
fn a_newer_format_is_refused_by_its_release_once_it_counts() {
    let mut topic = Topic::default();
    topic.publish(&holding(StoredFormat::V1, "x"));
    topic.append(b"\x09\x034.1\x02\x00\x00\x01");
    assert_eq!(topic.log.check_format(StoredFormat::NEWEST), Ok(()));
    topic.append(b"\x09\x034.1\x03\x01\x00\x01");
    let refusal = topic.log.check_format(StoredFormat::NEWEST).unwrap_err();
    assert!(refusal.contains("format 9, which needs sequela 4.1 or later"), "{refusal}");
}

#[test]
fn among_100_000_patterns_each_kind_of_edit_adds_under_100_kb() {
    let (mut topic, mut record) = (Topic::default(), many(100_000));
    topic.publish(&record);
    let edit_file = |record: &mut CatalogRecord, old: &str, new: &str| {
        let file = &mut Arc::make_mut(&mut record.sources).files[0];
        file.text = file.text.replace(old, new).into();
    };
    type Edit<'a> = &'a dyn Fn(&mut CatalogRecord);
    let edits: [(&str, Edit); 3] = [
        ("one pattern of a file, and one through the API", &|record| {
            edit_file(record, "p50000 :=", "renamed :=");
            Arc::make_mut(&mut record.sources).patterns.push(Source::new("new", "PATTERN new"));
            record.patterns.remove("p50000");
            record.patterns.extend([("new".into(), entry(2)), ("renamed".into(), entry(2))]);
        }),
        ("a stream that half of the patterns read", &|record| {
            let mut random = fastrand::Rng::with_seed(1);
            record.patterns.values_mut().filter(|_| random.bool()).for_each(|it| *it = entry(3));
        }),
        ("a stop of all", &|record| {
            let stopped = Stopped { cause: Cause::FalseKey, reason: "why".into() };
            record.patterns.values_mut().for_each(|it| it.stopped = Some(stopped.clone()));
        }),
    ];
    for (what, edit) in edits {
        edit(&mut record);
        let added = topic.publish(&record);
        assert!(added < 100_000, "{what}: {added} bytes");
    }
    assert!(topic.read_from(0).catalog_record().unwrap() == record);
}

#[test]
fn what_is_needed_stays_within_twice_one_set_and_gives_every_version() {
    let (mut random, mut topic) = (fastrand::Rng::with_seed(2), Topic::default());
    let mut record = many(100);
    for version in 1..60 {
        let text = noise(100, &mut random);
        Arc::make_mut(&mut record.sources).patterns = vec![Source::new("new", text)];
        record.patterns.insert(format!("p{}", random.u32(..120)).into(), entry(version));
        topic.publish(&record);

        let from = topic.log.needed_from();
        let needed: usize = topic.values[from as usize..].iter().map(Vec::len).sum();
        assert!(needed <= 2 * Topic::default().publish(&record) + 200);
        let mut fresh = topic.read_from(from);
        assert_eq!((fresh.version, fresh.catalog_record().unwrap()), (version, record.clone()));
    }
    assert!(topic.log.needed_from() > 40);
}

#[test]
fn a_patch_without_its_base_is_damage_until_a_whole_version_follows() {
    let (mut topic, record) = (Topic::default(), many(100));
    (0..2).for_each(|_| _ = topic.publish(&record));
    let mut late = topic.read_from(1);
    assert_eq!(late.catalog_record(), Err(Corrupt("the last whole version is missing")));
    let other = holding(StoredFormat::V2, &noise(9_000, &mut fastrand::Rng::with_seed(1)));
    topic.publish(&other);
    assert_eq!(topic.read_from(1).catalog_record(), Ok(other));
}
