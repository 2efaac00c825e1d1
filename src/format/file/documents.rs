//! JSON that isn't a value a line: one long list, or values printed over many lines.
//!
//! Only brackets and quotes are followed here. The decoder checks each record.

use std::io;

use super::{Bytes, CHUNK_BYTES, Chunk, Split, read_some};
use crate::format::{DecodeError, MAX_RECORD_BYTES, Reason};

pub struct Documents {
    bytes: Bytes,
    buffer: Vec<u8>,
    line: u64,
    /// Whether only spaces have come since the line began.
    fresh_line: bool,
    /// Whether the records are the elements of an open list.
    in_list: bool,
    /// The record being gathered, which is empty between records, and its first line.
    record: Vec<u8>,
    record_line: u64,
    /// The record's open brackets.
    open: Vec<u8>,
    in_string: bool,
    escaped: bool,
    /// The record's last byte other than a space.
    last: u8,
}

impl Documents {
    pub fn new(bytes: Bytes) -> Self {
        Self {
            bytes,
            buffer: vec![0; CHUNK_BYTES],
            line: 1,
            fresh_line: true,
            in_list: false,
            record: Vec::new(),
            record_line: 0,
            open: Vec::new(),
            in_string: false,
            escaped: false,
            last: 0,
        }
    }

    #[inline]
    fn take(&mut self, byte: u8, chunk: &mut Chunk) {
        if !self.record.is_empty() && self.is_past_record(byte) {
            self.finish(chunk);
        }
        match byte {
            _ if !self.record.is_empty() => self.gather(byte, chunk),
            b' ' | b'\t' | b'\r' | b'\n' | b',' | 0x1a => {}
            b'[' if !self.in_list => self.in_list = true,
            b']' if self.in_list => self.in_list = false,
            _ => {
                self.record_line = self.line;
                self.gather(byte, chunk);
            }
        }
        self.line += u64::from(byte == b'\n');
        self.fresh_line = byte == b'\n' || self.fresh_line && byte.is_ascii_whitespace();
    }

    /// Whether `byte` ends a record that no bracket closes: a scalar, or a broken object.
    #[inline]
    fn is_past_record(&self, byte: u8) -> bool {
        match (byte, self.open.last()) {
            (b'\n', None) => true,
            _ if self.in_string => false,
            (b',' | b']', None) => self.in_list,
            (b'{', Some(b'{')) => self.fresh_line && self.last != b':',
            _ => false,
        }
    }

    #[inline]
    fn gather(&mut self, byte: u8, chunk: &mut Chunk) {
        if self.record.len() <= MAX_RECORD_BYTES {
            self.record.push(byte);
        }
        if self.in_string {
            let escaped = std::mem::take(&mut self.escaped);
            // No string holds a line break, so one lost quote spoils only one record.
            self.in_string = byte != b'\n' && (escaped || byte != b'"');
            self.escaped = self.in_string && !escaped && byte == b'\\';
            return;
        }
        match byte {
            b' ' | b'\t' | b'\r' | b'\n' => return,
            b'"' => self.in_string = true,
            b'{' | b'[' if self.open.len() <= MAX_RECORD_BYTES => self.open.push(byte),
            b'}' | b']' if self.open.pop().is_some() && self.open.is_empty() => self.finish(chunk),
            _ => {}
        }
        self.last = byte;
    }

    fn finish(&mut self, chunk: &mut Chunk) {
        if self.record.len() > MAX_RECORD_BYTES {
            chunk.refuse(self.record_line, DecodeError::too_large());
        } else {
            let start = chunk.bytes.len();
            chunk.bytes.extend_from_slice(&self.record);
            chunk.records.push((self.record_line, Ok(start..chunk.bytes.len())));
        }
        self.record.clear();
        self.open.clear();
        (self.in_string, self.escaped) = (false, false);
    }
}

impl Split for Documents {
    fn fill(&mut self, chunk: &mut Chunk) -> io::Result<bool> {
        chunk.bytes.clear();
        let mut buffer = std::mem::take(&mut self.buffer);
        let count = read_some(&mut self.bytes, &mut buffer)?;
        buffer[..count].iter().for_each(|byte| self.take(*byte, chunk));
        self.buffer = buffer;
        if count == 0 && !self.record.is_empty() {
            self.finish(chunk);
        } else if count == 0 && self.in_list {
            let cut = Reason::Malformed.because("the list has no `]`: the file may be cut short");
            chunk.refuse(self.line, cut);
        }
        Ok(count > 0)
    }
}
