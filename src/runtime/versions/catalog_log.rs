//! The catalog topic: a chain of versions, each stored *whole* or as a *patch* of the one before.
//!
//! A proposal names the version that it was based on, and counts only if that is still current. It
//! is cut into pieces that each begin with the same head: the application's stored format; from
//! format 2 on, the first release that reads that; and the proposal's id, its base, and the piece's
//! index and count. Later formats must keep this head, so that every release can say which one it
//! needs. The pieces' bodies together are the packed image, from format 2 on after its kind.

use std::collections::BTreeMap;
use std::io;

use super::catalog_image as image;
use super::catalog_record::CatalogRecord;
use crate::event::{Corrupt, Reader, StoredFormat, Text, Writer};
use crate::runtime::records::{PIECE_BYTES, Records};

const WHOLE: u8 = 0;
const PATCH: u8 = 1;
/// A start applies each patch to the whole image, so a chain can't be long.
const MOST_PATCHES: usize = 200;

/// Follows the catalog topic. Nothing is unpacked until it is asked for.
#[derive(Default)]
pub struct CatalogLog {
    /// 0 before the first version.
    pub version: u64,
    /// The current format, and the first release that reads it.
    format: (StoredFormat, Text),
    /// None if the topic lacks a version that the current one builds on.
    chain: Option<Chain>,
    /// By proposal.
    partial: BTreeMap<u64, Partial>,
    /// The key of each record that has no tombstone, with its offset.
    keys: BTreeMap<Vec<u8>, i64>,
}

/// The last whole version, and the patches since.
#[derive(Default)]
struct Chain {
    first_offset: i64,
    patches: usize,
    /// What further patches may take before the chain is twice the size of its whole version.
    room: usize,
    /// Of the last version that was unpacked.
    image: Vec<u8>,
    /// The versions after that one.
    packed: Vec<Vec<u8>>,
}

struct Partial {
    first_offset: i64,
    pieces: u64,
    body: Vec<u8>,
}

impl CatalogLog {
    /// Takes the next record of the topic. Returns the proposal that it made count, if it did.
    pub fn apply(
        &mut self,
        offset: i64,
        key: &[u8],
        value: Option<&[u8]>,
    ) -> Result<Option<u64>, Corrupt> {
        let Some(mut reader) = value.map(Reader) else {
            self.keys.remove(key);
            return Ok(None);
        };
        self.keys.insert(key.into(), offset);
        let format = StoredFormat(reader.byte()?);
        let release = if format > StoredFormat::V1 { reader.text()? } else { "" };
        let (id, based_on) = (reader.unsigned()?, reader.unsigned()?);
        let (index, count) = (reader.unsigned()?, reader.unsigned()?);
        // A later base is seen only if the start of the topic is gone.
        if based_on < self.version {
            return Ok(None);
        }
        let empty = Partial { first_offset: offset, pieces: 0, body: Vec::new() };
        let partial = self.partial.entry(id).or_insert(empty);
        if index != partial.pieces {
            return Ok(None);
        }
        partial.pieces += 1;
        partial.body.extend_from_slice(reader.0);
        if partial.pieces < count {
            return Ok(None);
        }
        let (first_offset, mut body) = (partial.first_offset, std::mem::take(&mut partial.body));
        let has_kind = format > StoredFormat::V1 && !body.is_empty();
        if has_kind && body.remove(0) == PATCH {
            self.chain.take_if(|_| based_on != self.version);
            self.chain.iter_mut().for_each(|chain| chain.extend(std::mem::take(&mut body)));
        } else {
            let (room, packed) = (body.len(), vec![body]);
            self.chain = Some(Chain { first_offset, room, packed, ..Chain::default() });
        }
        (self.version, self.format) = (based_on.saturating_add(1), (format, release.into()));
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

    /// The current version.
    pub fn catalog_record(&mut self) -> Result<CatalogRecord, Corrupt> {
        let chain = self.chain.as_mut().ok_or(Corrupt("the last whole version is missing"))?;
        let format = self.format.0;
        let image = chain.image(format).map_err(|_| Corrupt("a version can't be unpacked"))?;
        image::read(format, image).ok_or(Corrupt("a version can't be read"))
    }

    /// The records that propose `next` as the next version. `id` tells them from all others.
    pub fn propose(&mut self, next: &CatalogRecord, topic: &str, id: u64) -> io::Result<Records> {
        let (body, mut records) = (self.pack(next)?, Records::default());
        let pieces = body.chunks(PIECE_BYTES);
        let count = pieces.len() as u64;
        for (index, piece) in (0..).zip(pieces) {
            let mut value = vec![next.format.0];
            let mut writer = Writer(&mut value);
            if next.format > StoredFormat::V1 {
                writer.text(next.format.release().unwrap_or_default());
            }
            [id, self.version, index, count].into_iter().for_each(|it| writer.unsigned(it));
            value.extend_from_slice(piece);
            records.push_to(topic, 0, format!("{id:016x}-{index}").as_bytes(), Some(&value));
        }
        Ok(records)
    }

    fn pack(&mut self, next: &CatalogRecord) -> io::Result<Vec<u8>> {
        let (format, image) = (next.format, image::write(next)?);
        if format == StoredFormat::V1 {
            return image::pack(format, &image, &[], Vec::new());
        }
        let is_open = |chain: &&mut Chain| format == self.format.0 && chain.patches < MOST_PATCHES;
        if let Some(chain) = self.chain.as_mut().filter(is_open) {
            let patch = image::pack(format, &image, chain.image(format)?, vec![PATCH])?;
            if patch.len() <= chain.room {
                return Ok(patch);
            }
        }
        image::pack(format, &image, &[], vec![WHOLE])
    }

    /// The offset below which no reader needs a record. The first release needs them all: it takes
    /// a tombstone for damage.
    pub fn needed_from(&self) -> i64 {
        let chain = self.chain.as_ref().filter(|_| self.format.0 > StoredFormat::V1);
        chain.map_or(0, |chain| chain.first_offset)
    }

    /// The keys of the records below `offset` that were not deleted yet.
    pub fn keys_below(&self, offset: i64) -> impl Iterator<Item = &[u8]> {
        self.keys.iter().filter(move |(_, own)| **own < offset).map(|(key, _)| &key[..])
    }

    /// The records below `offset` were deleted.
    pub fn forget_below(&mut self, offset: i64) {
        self.keys.retain(|_, own| *own >= offset);
    }
}

impl Chain {
    fn extend(&mut self, patch: Vec<u8>) {
        (self.patches, self.room) = (self.patches + 1, self.room.saturating_sub(patch.len()));
        self.packed.push(patch);
    }

    fn image(&mut self, format: StoredFormat) -> io::Result<&[u8]> {
        while let Some(packed) = self.packed.first() {
            self.image = image::unpack(format, packed, &self.image)?;
            self.packed.remove(0);
        }
        Ok(&self.image)
    }
}

#[cfg(test)]
mod tests;
