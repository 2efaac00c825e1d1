//! Deals the lines of a dump to their partitions, in one temporary file. A dump may hold all of one
//! partition before any of the next, so no watermark is known until it has been read to its end.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex, PoisonError};

use crate::format::Chunk;

/// What each partition holds in memory.
const BLOCK_BYTES: usize = 32 << 10;
const LINE_HEAD: usize = 2 * size_of::<u64>();

/// The temporary file, which is made when the first block is full.
#[derive(Clone, Default)]
pub struct Spool(Arc<Mutex<Option<File>>>);

/// The lines of one partition. All are pushed before any is read.
pub struct Spooled {
    spool: Spool,
    /// Where each full block is, and its length.
    stored: VecDeque<(u64, usize)>,
    /// The last block. Each line follows its number and its length.
    block: Vec<u8>,
    count: i64,
}

impl Spool {
    pub fn partition(&self) -> Spooled {
        Spooled { spool: self.clone(), stored: VecDeque::new(), block: Vec::new(), count: 0 }
    }

    fn with<T>(&self, using: impl FnOnce(&mut File) -> io::Result<T>) -> io::Result<T> {
        let outcome = match &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner) {
            Some(file) => using(file),
            none => tempfile::tempfile().and_then(|file| using(none.insert(file))),
        };
        outcome.map_err(|error| {
            let folder = std::env::temp_dir();
            io::Error::other(format!(
                "cannot keep the dump in {}: {error}; set TMPDIR to a folder with room",
                folder.display()
            ))
        })
    }
}

impl Spooled {
    pub fn push(&mut self, number: u64, line: &[u8]) -> io::Result<()> {
        self.block.extend(number.to_le_bytes());
        self.block.extend((line.len() as u64).to_le_bytes());
        self.block.extend_from_slice(line);
        if self.block.len() >= BLOCK_BYTES {
            let start = self.spool.with(|file| {
                let start = file.stream_position()?;
                file.write_all(&self.block).map(|()| start)
            })?;
            self.stored.push_back((start, self.block.len()));
            self.block.clear();
        }
        Ok(())
    }

    /// Replaces `chunk` with the next lines. False if there are none.
    pub fn read(&mut self, chunk: &mut Chunk) -> io::Result<bool> {
        let block = match self.stored.pop_front() {
            None => std::mem::take(&mut self.block),
            Some((start, length)) => self.spool.with(|file| {
                let mut block = vec![0; length];
                file.seek(SeekFrom::Start(start))?;
                file.read_exact(&mut block).map(|()| block)
            })?,
        };
        let mut rest = &block[..];
        let lines = std::iter::from_fn(|| {
            let (head, after) = rest.split_first_chunk::<LINE_HEAD>()?;
            let [number, length] = [0, 1].map(|at| u64::from_le_bytes(head.as_chunks().0[at]));
            let line;
            (line, rest) = after.split_at_checked(length as usize)?;
            Some((number, line))
        });
        chunk.replace(self.count, lines);
        self.count += chunk.records().len() as i64;
        Ok(!block.is_empty())
    }
}
