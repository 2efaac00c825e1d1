//! What a task hands its worker to commit.

use std::sync::Arc;

use ahash::AHashMap;

use crate::event::{Micros, Text};
use crate::runtime::records::Records;
use crate::runtime::shuffle::Frames;

/// One task's part of a transaction.
pub struct Sealed {
    pub task: u32,
    /// False once the task was revoked, even if it has come back since.
    pub owned: bool,
    /// Whether it holds a position for every input of the task.
    pub all_open: bool,
    pub outputs: Arc<Records>,
    pub frames: Frames,
    pub state: Arc<Records>,
    pub shuffle_position: i64,
    /// Its shuffle offset, which is the fence, and its input offsets, which are for lag tools.
    pub offsets: Vec<(Text, i32, i64)>,
    pub printed: Vec<u8>,
    pub match_times: AHashMap<Text, Vec<Micros>>,
}
