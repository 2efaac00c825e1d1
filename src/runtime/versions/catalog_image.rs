//! A catalog record's *image*: its bytes before compression, laid out so that a small change of the
//! record is a small change of the image.
//!
//! In format 1 it is the record as JSON, under zlib. From format 2 on it is under zstd, which may
//! take the image of the version before as a prefix, and then holds only the difference.

use std::io::{self, Read, Write};
use std::sync::Arc;

use ahash::AHashMap;
use serde::{Deserialize, Serialize};

use super::catalog_record::{CatalogRecord, Entry};
use crate::event::{StoredFormat, Text};

/// An image and the one before it must fit in zstd's largest window together.
const MOST_WINDOW_LOG: u32 = 31;
const MOST_BYTES: usize = 1 << (MOST_WINDOW_LOG - 1);
const LEVEL: i32 = 3;

/// An edit of a stream changes the entries of all its readers, so patterns with equal entries share
/// one, and the hashes that would make each unique are left out.
#[derive(Serialize, Deserialize)]
struct Image {
    /// Without its entries.
    record: CatalogRecord,
    names: Vec<Text>,
    /// Each distinct entry, in the order of its first name.
    entries: Vec<Entry>,
    /// For each entry, the steps through `names` that lead to its patterns. The first step is from
    /// the first name of the entry before, so that a new name moves few of them.
    steps: Vec<Vec<usize>>,
}

impl Image {
    fn of(record: &CatalogRecord) -> Self {
        let CatalogRecord { sources, files, patterns, seating, .. } = record;
        let (sources, files, seating) = (Arc::clone(sources), files.clone(), seating.clone());
        let mut image = Self {
            record: CatalogRecord {
                sources,
                files,
                seating,
                patterns: Default::default(),
                ..*record
            },
            names: patterns.keys().cloned().collect(),
            entries: Vec::new(),
            steps: Vec::new(),
        };
        // By entry, its number and the place of its last name.
        let (mut known, mut first) = (AHashMap::new(), 0);
        for (place, entry) in patterns.values().enumerate() {
            let entry = Entry { meaning: 0, wording: 0, ..entry.clone() };
            let (number, last) = known.entry(entry).or_insert_with_key(|entry| {
                image.entries.push(entry.clone());
                image.steps.push(Vec::new());
                (image.entries.len() - 1, std::mem::replace(&mut first, place))
            });
            image.steps[*number].push(place - std::mem::replace(last, place));
        }
        image
    }

    fn into_record(self) -> Option<CatalogRecord> {
        let (mut owners, mut first) = (vec![None; self.names.len()], 0usize);
        for (entry, steps) in self.entries.iter().zip(&self.steps) {
            let mut place = first;
            first = first.checked_add(*steps.first()?)?;
            for step in steps {
                place = place.checked_add(*step)?;
                *owners.get_mut(place)? = Some(entry);
            }
        }
        let named = self.names.into_iter().zip(owners);
        let patterns = named.map(|(name, entry)| Some((name, entry?.clone())));
        Some(CatalogRecord { patterns: patterns.collect::<Option<_>>()?, ..self.record })
    }
}

pub fn write(record: &CatalogRecord) -> io::Result<Vec<u8>> {
    let image = match record.format {
        StoredFormat::V1 => serde_json::to_vec(record)?,
        _ => serde_json::to_vec(&Image::of(record))?,
    };
    if image.len() > MOST_BYTES {
        return Err(io::Error::other(format!("the patterns take over {} MiB", MOST_BYTES >> 20)));
    }
    Ok(image)
}

pub fn read(format: StoredFormat, image: &[u8]) -> Option<CatalogRecord> {
    let record = match format {
        StoredFormat::V1 => serde_json::from_slice(image).ok()?,
        _ => serde_json::from_slice::<Image>(image).ok()?.into_record()?,
    };
    Some(CatalogRecord { format, ..record })
}

/// Appends the compressed image to `out`. `base` is an earlier image, or empty.
pub fn pack(format: StoredFormat, image: &[u8], base: &[u8], out: Vec<u8>) -> io::Result<Vec<u8>> {
    if format == StoredFormat::V1 {
        let mut packer = flate2::write::ZlibEncoder::new(out, flate2::Compression::fast());
        packer.write_all(image)?;
        return packer.finish();
    }
    let mut packer = zstd::Encoder::with_ref_prefix(out, LEVEL, base)?;
    packer.set_pledged_src_size(Some(image.len() as u64))?;
    // The checksum refuses a difference that is applied to another base.
    packer.include_checksum(true)?;
    if !base.is_empty() {
        packer.long_distance_matching(true)?;
        packer.window_log((base.len() + image.len()).next_power_of_two().ilog2().max(10))?;
    }
    packer.write_all(image)?;
    packer.finish()
}

pub fn unpack(format: StoredFormat, packed: &[u8], base: &[u8]) -> io::Result<Vec<u8>> {
    let mut image = Vec::with_capacity(base.len() + base.len() / 8);
    if format == StoredFormat::V1 {
        flate2::read::ZlibDecoder::new(packed).read_to_end(&mut image)?;
    } else {
        let mut unpacker = zstd::Decoder::with_ref_prefix(packed, base)?;
        unpacker.window_log_max(MOST_WINDOW_LOG)?;
        unpacker.read_to_end(&mut image)?;
    }
    Ok(image)
}
