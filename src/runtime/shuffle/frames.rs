//! The bytes of a shuffle record.
//!
//! A record is the format, the newest catalog version among its frames, and the frames, each with
//! its length. A frame is its kind, its sender and a body. A frame too long for one record is cut
//! into fragments, which are frames themselves.

use crate::event::{Corrupt, Reader, Writer};
use crate::runtime::records::{Outgoing, PIECE_BYTES, Records};

const FORMAT: u8 = 1;

/// The stream's name, its columns, and events to the end.
pub const EVENTS: u8 = 0;
pub const SWITCH: u8 = 1;
pub const REPORT: u8 = 2;
/// Its index, the count, and bytes to the end.
pub const FRAGMENT: u8 = 3;
/// From stored format 2 on: a handover's version and number, and then as [`EVENTS`].
pub const HISTORY: u8 = 4;
/// From stored format 2 on.
pub const NOTES: u8 = 5;

/// Frames in the order of sending, each with its task, or None for every task.
#[derive(Default)]
pub struct Frames {
    pub(super) version: u64,
    pub(super) frames: Vec<(Option<u32>, Vec<u8>)>,
}

/// The start of a frame.
pub fn head(kind: u8, sender: u32) -> Vec<u8> {
    let mut frame = vec![kind];
    Writer(&mut frame).unsigned(sender.into());
    frame
}

/// A frame's kind, sender and body.
pub fn open(frame: &[u8]) -> Result<(u8, u32, Reader<'_>), Corrupt> {
    let mut reader = Reader(frame);
    let (kind, sender) = (reader.byte()?, reader.unsigned()?);
    Ok((kind, sender.try_into().map_err(|_| Corrupt("a sender is out of range"))?, reader))
}

/// Reads the start of a record: the catalog version that a task needs before it may read the rest.
pub fn open_record(reader: &mut Reader) -> Result<u64, Corrupt> {
    match reader.byte()? {
        FORMAT => reader.unsigned(),
        _ => Err(Corrupt("a shuffle record has an unknown format")),
    }
}

/// Packs the frames of a worker's tasks into as few records as will hold them.
pub fn pack(senders: &[&Frames], topic: &str, tasks: u32) -> Records {
    let mut head = vec![FORMAT];
    Writer(&mut head).unsigned(senders.iter().map(|frames| frames.version).max().unwrap_or(0));
    let mut values = vec![head.clone(); tasks as usize];
    let mut records = Records::default();
    let mut flush = |task: u32, value: &mut Vec<u8>| {
        if value.len() > head.len() {
            let (partition, whole) = (Some(task as i32), Some(&value[..]));
            records.push(Outgoing { topic, partition, value: whole, ..Outgoing::default() }, []);
            value.truncate(head.len());
        }
    };
    for (to, frame) in senders.iter().flat_map(|sender| &sender.frames) {
        for task in to.map_or(0..tasks, |task| task..task + 1) {
            let value = &mut values[task as usize];
            if value.len() + frame.len() > PIECE_BYTES {
                flush(task, value);
            }
            Writer(value).bytes(frame);
        }
    }
    (0..).zip(&mut values).for_each(|(task, value)| flush(task, value));
    records
}
