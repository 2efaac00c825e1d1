//! How far a group has got within one time, when that time's work is too much for one call.

use crate::event::{Corrupt, Origin, Reader, Writer};

use super::row::Row;

/// The last piece of work that is done at the clock's own time. Its order is that of the work, and
/// is the same in every process, so that a restore goes on where the checkpoint stopped.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cursor {
    /// An event has woken its patterns.
    Event { input: u32, origin: Origin },
    /// The timers of all keys with this hash have fired.
    Timers { key_hash: u64 },
}

impl Cursor {
    pub fn at(row: &Row) -> Self {
        Self::Event { input: row.input().into(), origin: row.origin() }
    }

    /// 0 and the hash, or the input's number plus one and the origin.
    pub fn write(&self, out: &mut Writer) {
        match self {
            Self::Event { input, origin } => {
                out.unsigned(u64::from(*input) + 1);
                out.origin(origin);
            }
            Self::Timers { key_hash } => [0, *key_hash].into_iter().for_each(|it| out.unsigned(it)),
        }
    }

    pub fn read(reader: &mut Reader) -> Result<Self, Corrupt> {
        Ok(match reader.unsigned()?.checked_sub(1) {
            Some(input) => Self::Event { input: input as u32, origin: reader.origin()? },
            None => Self::Timers { key_hash: reader.unsigned()? },
        })
    }
}
