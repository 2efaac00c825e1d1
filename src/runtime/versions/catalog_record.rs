//! The catalog topic: a chain of catalog records, each of them the whole set.
//!
//! A catalog record names the version that it was based on, and counts only if that is still
//! current. It is compressed JSON, cut into pieces that each begin with the same head: the
//! application's stored format; from format 2 on, the first release that reads that; and the
//! proposal's id, its base, and the piece's index and count. Later formats must keep this head, so
//! that every release can say which one it needs.

use std::collections::BTreeMap;
use std::io::{BufWriter, Read};
use std::sync::Arc;

use flate2::Compression;
use serde::{Deserialize, Serialize};

use crate::catalog::Sources;
use crate::event::{Corrupt, Micros, Reader, StoredFormat, Text, Writer};
use crate::runtime::records::{PIECE_BYTES, Records};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CatalogRecord {
    /// Stored in the head. It never goes back.
    #[serde(skip)]
    pub format: StoredFormat,
    pub sources: Arc<Sources>,
    pub files: FileSet,
    pub patterns: BTreeMap<Text, Entry>,
}

/// Which pattern files a catalog record holds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FileSet {
    pub hash: u64,
    /// The latest modification time among them.
    pub modified: Micros,
    pub published_at: Micros,
    /// The hashes of the sets that it replaced, oldest first.
    pub earlier: Vec<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub meaning: u64,
    /// A hash of its text and its streams' declared keys, to tell that someone edited it.
    pub wording: u64,
    /// The version at which it last started empty.
    pub incarnation: u64,
    /// Its topics' partition count, if it runs in place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub in_place: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stopped: Option<Stopped>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stopped {
    pub cause: Cause,
    /// In words for the user.
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// Asked for through the API. It lasts until the pattern is started.
    Request,
    /// The memory budget. It lasts until the pattern is started or edited.
    Memory,
    /// A stream's declared `key` is false. It lasts until the pattern is started or edited.
    FalseKey,
    /// It reads the matches of a stopped pattern, and starts when that does.
    Upstream,
}

impl CatalogRecord {
    /// `id` tells this proposal from all others.
    pub fn encode(&self, topic: &str, id: u64, based_on: u64) -> std::io::Result<Records> {
        let packer = flate2::write::ZlibEncoder::new(Vec::new(), Compression::fast());
        let mut packer = BufWriter::with_capacity(1 << 16, packer);
        serde_json::to_writer(&mut packer, self)?;
        let packed = packer.into_inner().map_err(|error| error.into_error())?.finish()?;
        let mut records = Records::default();
        let pieces = packed.chunks(PIECE_BYTES);
        let count = pieces.len() as u64;
        for (index, piece) in (0..).zip(pieces) {
            let mut value = vec![self.format.0];
            let mut writer = Writer(&mut value);
            if self.format > StoredFormat::V1 {
                writer.text(self.format.release().unwrap_or_default());
            }
            [id, based_on, index, count].into_iter().for_each(|number| writer.unsigned(number));
            value.extend_from_slice(piece);
            records.push_to(topic, 0, format!("{id:016x}-{index}").as_bytes(), Some(&value));
        }
        Ok(records)
    }
}

/// Follows the catalog topic. Only the catalog record that is current need ever be unpacked.
#[derive(Default)]
pub struct CatalogLog {
    /// 0 before the first catalog record.
    pub version: u64,
    /// The current format, and the first release that reads it.
    format: (StoredFormat, Text),
    packed: Vec<u8>,
    /// By proposal, the number of pieces so far and their bytes.
    partial: BTreeMap<u64, (u64, Vec<u8>)>,
}

impl CatalogLog {
    /// Returns the proposal that this record made count, if it did.
    pub fn apply(&mut self, value: &[u8]) -> Result<Option<u64>, Corrupt> {
        let mut reader = Reader(value);
        let format = StoredFormat(reader.byte()?);
        let release = if format > StoredFormat::V1 { reader.text()? } else { "" };
        let (id, based_on) = (reader.unsigned()?, reader.unsigned()?);
        let (index, count) = (reader.unsigned()?, reader.unsigned()?);
        // A later base is seen only if the start of the topic is gone. Each catalog record is whole.
        if based_on < self.version {
            return Ok(None);
        }
        let (pieces, packed) = self.partial.entry(id).or_default();
        if index != *pieces {
            return Ok(None);
        }
        *pieces += 1;
        packed.extend_from_slice(reader.0);
        if *pieces < count {
            return Ok(None);
        }
        (self.version, self.packed) = (based_on.saturating_add(1), std::mem::take(packed));
        self.format = (format, release.into());
        self.partial.clear();
        Ok(Some(id))
    }

    /// Refuses a current format that is newer than `newest`.
    pub fn check_format(&self, newest: StoredFormat) -> Result<(), String> {
        let (format, release) = &self.format;
        match *format <= newest {
            true => Ok(()),
            false => Err(format!(
                "the application has moved to stored format {format}, which needs sequela {release} \
                 or later. This release reads formats up to {newest}"
            )),
        }
    }

    pub fn catalog_record(&self) -> Result<CatalogRecord, Corrupt> {
        let mut json = Vec::new();
        let unpacked = flate2::read::ZlibDecoder::new(&self.packed[..]).read_to_end(&mut json);
        unpacked.map_err(|_| Corrupt("a catalog record can't be unpacked"))?;
        let read =
            serde_json::from_slice(&json).map_err(|_| Corrupt("a catalog record can't be read"))?;
        Ok(CatalogRecord { format: self.format.0, ..read })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(catalog_record: &CatalogRecord, id: u64, based_on: u64) -> Vec<Vec<u8>> {
        let records = catalog_record.encode("catalog", id, based_on).unwrap();
        records.iter().map(|(record, _)| record.value.unwrap().to_vec()).collect()
    }

    fn holding(text: &str) -> CatalogRecord {
        CatalogRecord {
            sources: Sources::of_file("a.yaml", text).into(),
            ..CatalogRecord::default()
        }
    }

    #[test]
    fn the_bytes_are_pinned() {
        let stopped = Some(Stopped { cause: Cause::FalseKey, reason: "why".into() });
        let entry = Entry { meaning: 1, wording: 2, incarnation: 3, in_place: Some(4), stopped };
        let files = FileSet { hash: 5, modified: 0, published_at: 6, earlier: vec![7] };
        let catalog_record =
            CatalogRecord { files, patterns: [("p".into(), entry)].into(), ..holding("x") };
        let value = &values(&catalog_record, 300, 9)[0];
        let (head, packed) = value.split_at(6);
        assert_eq!(head, [1, 172, 2, 9, 0, 1]);
        let json = std::io::read_to_string(flate2::read::ZlibDecoder::new(packed)).unwrap();
        let pinned = concat!(
            r#"{"sources":{"files":[{"name":"a.yaml","text":"x"}],"referenced":{},"#,
            r#""patterns":[]},"files":{"hash":5,"modified":0,"published_at":6,"earlier":[7]},"patterns":{"p":"#,
            r#"{"meaning":1,"wording":2,"incarnation":3,"in_place":4,"#,
            r#""stopped":{"cause":"false_key","reason":"why"}}}}"#,
        );
        assert_eq!(json, pinned);
    }

    #[test]
    fn of_two_large_records_on_one_base_the_first_to_be_whole_counts() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut large =
            || holding(&(0..800_000).map(|_| random.alphanumeric()).collect::<String>());
        let (loser, winner) = (large(), large());
        let (lost, won) = (values(&loser, 1, 0), values(&winner, 2, 0));
        assert!(lost.len() > 1 && won.iter().all(|value| value.len() < 600 << 10));
        let mut catalog_log = CatalogLog::default();
        let log = lost[..1].iter().chain(&won).chain(&lost[1..]);
        let counted: Vec<_> = log.filter_map(|value| catalog_log.apply(value).unwrap()).collect();
        assert_eq!((counted, catalog_log.version), (vec![2], 1));
        assert!(catalog_log.catalog_record().unwrap() == winner);
    }

    #[test]
    fn the_head_of_later_formats_is_pinned() {
        let newer = CatalogRecord { format: StoredFormat::V2, ..holding("x") };
        assert_eq!(values(&newer, 3, 9)[0][..11], *b"\x02\x050.2.0\x03\x09\x00\x01");
    }

    #[test]
    fn a_newer_format_is_refused_by_its_release_once_it_counts() {
        let mut log = CatalogLog::default();
        log.apply(&values(&holding("x"), 1, 0)[0]).unwrap();
        log.apply(b"\x09\x034.1\x02\x00\x00\x01").unwrap();
        assert_eq!(log.check_format(StoredFormat::NEWEST), Ok(()));
        log.apply(b"\x09\x034.1\x03\x01\x00\x01").unwrap();
        let refusal = log.check_format(StoredFormat::NEWEST).unwrap_err();
        assert!(refusal.contains("format 9, which needs sequela 4.1 or later"), "{refusal}");
    }
}
