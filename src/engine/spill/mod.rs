//! State that doesn't fit in memory *spills* to a disk, which the engine knows only as [`Disk`].
//!
//! What is there is a private cache of the changelog: no other process reads it, and its formats may
//! change freely. If the disk fails, the engine's state is void, and is restored.

mod budget;
#[cfg(test)]
mod memory_disk;
mod shelf;

use std::fmt::Debug;
use std::ops::Range;

pub use budget::{Account, Budget, DiskSpace};
#[cfg(test)]
pub use memory_disk::MemoryDisk;
pub use shelf::{Blob, Chunks, Shelf};

/// The cause, for people.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct DiskError(pub String);

pub trait Disk: Debug + Send + Sync {
    /// A new, empty file. It is deleted when it is dropped.
    fn create(&self) -> Result<Box<dyn DiskFile>, DiskError>;
}

/// An ordered map.
pub trait DiskFile: Debug + Send {
    fn get(&self, key: u128) -> Result<Option<Vec<u8>>, DiskError>;

    /// The first entries among `keys`, until their values add up to `bytes`.
    fn scan(&self, keys: Range<u128>, bytes: usize) -> Result<Vec<(u128, Vec<u8>)>, DiskError>;

    /// None deletes a key. The keys come in order.
    fn write(
        &mut self,
        changes: &mut dyn Iterator<Item = (u128, Option<Vec<u8>>)>,
    ) -> Result<(), DiskError>;
}
