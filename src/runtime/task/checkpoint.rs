//! A task's own records in the changelog, beside the engine's.
//!
//! Each is the format, the number of its pieces, and postcard. The first piece has a one-byte key.
//! The others, which only a large set needs, have that byte and their index.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::engine::LiveRecords;
use crate::event::{Corrupt, Micros, Reader, Text, Writer};
use crate::runtime::records::{PIECE_BYTES, Records, append, parse};
use crate::runtime::time::progress::{Growth, Report};
use crate::runtime::time::watermark::Times;
use crate::runtime::versions::starts::Starts;

const FORMAT: u8 = 1;

/// The key of the [`Head`], which is the last record of every checkpoint.
pub const HEAD: u8 = b't';
/// The key of the task's `Starts`.
const STARTS: u8 = b's';
/// The key of its deferred matches, from stored format 2 on.
const DEFERRED: u8 = b'd';
/// The key of its ledger of handovers and gaps, from stored format 2 on.
const LEDGER: u8 = b'w';

/// A key, and its value or a tombstone.
pub type Change = (Vec<u8>, Option<Vec<u8>>);
/// The live records of a changelog partition.
pub type Live = LiveRecords;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Head {
    pub catalog_version: u64,
    pub shuffle_position: i64,
    /// By topic, as far as the task has opened it.
    pub growth: BTreeMap<Text, Vec<Growth>>,
    pub inputs: Vec<StoredInput>,
    /// By task.
    pub reports: Vec<Report>,
    /// By the id of each group. The engine keeps a clock only while the group has state.
    pub clocks: BTreeMap<u64, Micros>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredInput {
    pub topic: Text,
    pub partition: i32,
    pub position: Option<i64>,
    /// Whether nothing is lost if retention has passed the position.
    pub lenient: bool,
    /// By stream.
    pub times: BTreeMap<Text, Times>,
}

/// A changelog partition, read and taken apart.
pub struct Stored {
    pub head: Head,
    pub starts: Option<Starts>,
    pub deferred: Vec<u8>,
    pub ledger: Vec<u8>,
    pub engine: Live,
    pub checkpointer: Checkpointer,
}

impl Stored {
    pub fn new((mut live, repairs): (Live, Vec<Change>)) -> Result<Self, Corrupt> {
        let (head_slot, head) = Slot::load::<Head>(HEAD, &mut live)?;
        let (starts_slot, starts) = Slot::load(STARTS, &mut live)?;
        let (deferred_slot, deferred) = Slot::load(DEFERRED, &mut live)?;
        let (ledger_slot, ledger) = Slot::load(LEDGER, &mut live)?;
        let checkpointer = Checkpointer {
            head: head_slot,
            starts: starts_slot,
            deferred: deferred_slot,
            ledger: ledger_slot,
            changes: repairs,
        };
        Ok(Self {
            head: head.unwrap_or_default(),
            starts,
            deferred: deferred.unwrap_or_default(),
            ledger: ledger.unwrap_or_default(),
            engine: live,
            checkpointer,
        })
    }
}

/// Writes a task's checkpoints. Each ends with the head, so a restore can tell a whole one.
pub struct Checkpointer {
    head: Slot,
    starts: Slot,
    deferred: Slot,
    ledger: Slot,
    /// Until the first checkpoint, the changes that undo a torn one.
    changes: Vec<Change>,
}

impl Checkpointer {
    /// The changelog records of all that has changed. `starts`, `deferred` and `ledger` are None if
    /// they have not.
    pub fn checkpoint(
        &mut self,
        (topic, task): (&str, u32),
        mut engine: Vec<Change>,
        starts: Option<&Starts>,
        (deferred, ledger): (Option<Vec<u8>>, Option<Vec<u8>>),
        head: &Head,
    ) -> Records {
        self.changes.append(&mut engine);
        if let Some(starts) = starts {
            self.starts.store(starts, &mut self.changes);
        }
        for (slot, bytes) in [(&mut self.deferred, deferred), (&mut self.ledger, ledger)] {
            match bytes {
                Some(none) if none.is_empty() => slot.clear(&mut self.changes),
                Some(some) => slot.store(&some, &mut self.changes),
                None => {}
            }
        }
        self.head.store(head, &mut self.changes);
        let mut records = Records::default();
        for (key, value) in self.changes.drain(..) {
            records.push_to(topic, task, &key, value.as_deref());
        }
        records
    }
}

/// One of the task's own records, however many pieces it takes.
pub struct Slot {
    key: u8,
    pieces: u64,
}

impl Slot {
    /// Takes its pieces out of `live`.
    pub fn load<T: DeserializeOwned>(
        key: u8,
        live: &mut Live,
    ) -> Result<(Self, Option<T>), Corrupt> {
        let mut slot = Self { key, pieces: 0 };
        let Some(first) = live.set(slot.key_of(0), None) else { return Ok((slot, None)) };
        let mut reader = Reader(&first);
        if reader.byte()? != FORMAT {
            return Err(Corrupt("a task's record has an unknown format"));
        }
        slot.pieces = reader.unsigned()?;
        let mut bytes = reader.0.to_vec();
        for index in 1..slot.pieces {
            let piece = live.set(slot.key_of(index), None);
            bytes.extend(piece.ok_or(Corrupt("a piece of a task's record is missing"))?);
        }
        Ok((slot, Some(parse(&bytes)?)))
    }

    pub fn store(&mut self, value: &impl Serialize, changes: &mut Vec<Change>) {
        let bytes = append(Vec::new(), value);
        let pieces = bytes.len().div_ceil(PIECE_BYTES) as u64;
        changes.extend((pieces..self.pieces).map(|index| (self.key_of(index), None)));
        self.pieces = pieces;
        for (index, piece) in bytes.chunks(PIECE_BYTES).enumerate().rev() {
            let mut value = Vec::with_capacity(piece.len() + 4);
            if index == 0 {
                value.push(FORMAT);
                Writer(&mut value).unsigned(pieces);
            }
            value.extend_from_slice(piece);
            changes.push((self.key_of(index as u64), Some(value)));
        }
    }

    fn clear(&mut self, changes: &mut Vec<Change>) {
        changes.extend((0..self.pieces).map(|index| (self.key_of(index), None)));
        self.pieces = 0;
    }

    fn key_of(&self, index: u64) -> Vec<u8> {
        let mut key = vec![self.key];
        if index > 0 {
            Writer(&mut key).unsigned(index);
        }
        key
    }
}
