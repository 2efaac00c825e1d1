//! A record a line: JSON Lines, or text.

use std::io;

use super::{BYTE_ORDER_MARK, Bytes, CHUNK_BYTES, Chunk, Split, read_some};
use crate::format::{DecodeError, MAX_RECORD_BYTES};

pub struct Lines {
    bytes: Bytes,
    end: u8,
    /// The start of a line whose end hasn't been read.
    unfinished: Vec<u8>,
    /// Whether that line is past the limit, and is being dropped.
    oversized: bool,
    line: u64,
}

impl Lines {
    pub fn new(bytes: Bytes) -> Self {
        Self::ended_by(b'\n', bytes)
    }

    pub fn ended_by(end: u8, bytes: Bytes) -> Self {
        Self { bytes, end, unfinished: Vec::new(), oversized: false, line: 0 }
    }
}

impl Split for Lines {
    fn fill(&mut self, chunk: &mut Chunk) -> io::Result<bool> {
        let Chunk { bytes, records, .. } = chunk;
        // What the chunk held before is overwritten, not cleared: that would only cost time.
        let mut filled = self.unfinished.len();
        bytes.resize(bytes.len().max(filled), 0);
        bytes[..filled].copy_from_slice(&self.unfinished);
        let (mut start, mut more) = (0, true);
        while start == 0 && more {
            if filled > MAX_RECORD_BYTES {
                (filled, self.oversized) = (0, true);
            }
            bytes.resize(bytes.len().max(filled + CHUNK_BYTES), 0);
            let mut count = read_some(&mut self.bytes, &mut bytes[filled..][..CHUNK_BYTES])?;
            if count == 0 {
                (bytes[filled], count, more) = (self.end, 1, false);
            }
            for end in
                memchr::memchr_iter(self.end, &bytes[filled..][..count]).map(|at| filled + at)
            {
                self.line += 1;
                if std::mem::take(&mut self.oversized) {
                    records.push((self.line, Err(Box::new(DecodeError::too_large()))));
                } else if bytes[start] == b'{' {
                    records.push((self.line, Ok(start..end)));
                } else if let Some(skipped) = content(&bytes[start..end]) {
                    records.push((self.line, Ok(start + skipped..end)));
                }
                start = end + 1;
            }
            filled += count;
        }
        self.unfinished.clear();
        self.unfinished.extend_from_slice(&bytes[start..filled]);
        Ok(more)
    }
}

/// Where a line's content starts, past the mark of a file that was appended. None if it is blank.
fn content(line: &[u8]) -> Option<usize> {
    const DOS_END_OF_FILE: &[u8] = b"\x1a";
    let rest = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line);
    (!matches!(rest.trim_ascii(), b"" | DOS_END_OF_FILE)).then_some(line.len() - rest.len())
}
