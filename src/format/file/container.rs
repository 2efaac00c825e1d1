//! Avro container files: a header with the schema, then blocks of records.

use std::io::{self, BufRead, BufReader, Read};

use apache_avro::Codec;

use super::{Bytes, CHUNK_BYTES, Chunk, Split, invalid};
use crate::catalog::Schema;
use crate::format::MAX_RECORD_BYTES;
use crate::format::avro::Types;

pub const MAGIC: &[u8] = b"Obj\x01";

/// Writers make blocks of some 64 KiB. The library won't unpack one to more than this either.
const MAX_BLOCK_BYTES: usize = 512 << 20;

pub struct Container {
    bytes: BufReader<Bytes>,
    types: Types,
    codec: Codec,
    marker: [u8; 16],
    block: Vec<u8>,
    /// Where the block's next record starts, and how many it has left.
    at: usize,
    left: usize,
    count: u64,
}

impl Container {
    pub fn open(bytes: Bytes) -> io::Result<(Self, Schema)> {
        let mut bytes = BufReader::new(bytes);
        exactly(&mut bytes, MAGIC.len())?;
        let (mut schema, mut codec) = (String::new(), "null".to_owned());
        while let entries = long(&mut bytes)?
            && entries != 0
        {
            if entries < 0 {
                long(&mut bytes)?;
            }
            for _ in 0..entries.unsigned_abs() {
                let name = sized(&mut bytes, MAX_RECORD_BYTES)?;
                let value = String::from_utf8_lossy(&sized(&mut bytes, MAX_RECORD_BYTES)?).into();
                match name.as_slice() {
                    b"avro.schema" => schema = value,
                    b"avro.codec" => codec = value,
                    _ => {}
                }
            }
        }
        let codec = codec.parse().map_err(|_| {
            invalid(format!("the Avro codec `{codec}` is not null, deflate, snappy or zstandard"))
        })?;
        let types = Types::parse(&schema, &[]).map_err(invalid)?;
        let marker = exactly(&mut bytes, 16)?.try_into().unwrap_or_default();
        let (block, at, left, count) = (Vec::new(), 0, 0, 0);
        Ok((Self { bytes, types, codec, marker, block, at, left, count }, Schema(schema.into())))
    }

    fn next_block(&mut self) -> io::Result<()> {
        let count = long(&mut self.bytes)?;
        self.block = sized(&mut self.bytes, MAX_BLOCK_BYTES)?;
        if exactly(&mut self.bytes, 16)? != self.marker {
            return Err(damaged("a block doesn't end with the file's marker"));
        }
        self.codec.decompress(&mut self.block).map_err(damaged)?;
        let count = usize::try_from(count).ok().filter(|count| *count <= self.block.len());
        self.left = count.ok_or_else(|| damaged("a block's count of records is wrong"))?;
        self.at = 0;
        Ok(())
    }

    /// Finds where the block's next records end, and copies them all at once.
    fn take_records(&mut self, chunk: &mut Chunk) -> io::Result<()> {
        let (rest, start) = (&self.block[self.at..], chunk.bytes.len());
        let (mut taken, mut outcome) = (0, Ok(()));
        while self.left > 0 && has_room(chunk.records.len(), start + taken) {
            self.count += 1;
            let length = match self.types.length(&rest[taken..]) {
                Ok(length) => length,
                Err(why) => {
                    outcome = Err(damaged(format!("record {}: {why}", self.count)));
                    break;
                }
            };
            chunk.records.push((self.count, Ok(start + taken..start + taken + length)));
            taken += length;
            self.left -= 1;
        }
        chunk.bytes.extend_from_slice(&rest[..taken]);
        self.at += taken;
        outcome
    }
}

impl Split for Container {
    fn fill(&mut self, chunk: &mut Chunk) -> io::Result<bool> {
        chunk.bytes.clear();
        while has_room(chunk.records.len(), chunk.bytes.len()) {
            if self.left == 0 {
                if self.at < self.block.len() {
                    return Err(damaged("a block holds more than its records"));
                }
                if self.bytes.fill_buf()?.is_empty() {
                    return Ok(false);
                }
                self.next_block()?;
                continue;
            }
            self.take_records(chunk)?;
        }
        Ok(true)
    }
}

/// Avro is dense, so bytes alone would let a chunk's events outgrow the cache.
fn has_room(records: usize, bytes: usize) -> bool {
    records < 512 && bytes < CHUNK_BYTES
}

fn damaged(cause: impl std::fmt::Display) -> io::Error {
    invalid(format!("the Avro file is damaged: {cause}"))
}

fn exactly(bytes: &mut impl Read, length: usize) -> io::Result<Vec<u8>> {
    let mut read = Vec::with_capacity(length.min(1 << 20));
    if bytes.take(length as u64).read_to_end(&mut read)? < length {
        return Err(damaged("it is cut short"));
    }
    Ok(read)
}

fn sized(bytes: &mut impl Read, most: usize) -> io::Result<Vec<u8>> {
    let length = usize::try_from(long(bytes)?).ok().filter(|length| *length <= most);
    exactly(bytes, length.ok_or_else(|| damaged("a length is out of range"))?)
}

fn long(bytes: &mut impl Read) -> io::Result<i64> {
    let mut number = 0;
    for shift in (0..64).step_by(7) {
        let byte = exactly(bytes, 1)?[0];
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(crate::format::binary::unzigzag(number));
        }
    }
    Err(damaged("a number is too long"))
}
