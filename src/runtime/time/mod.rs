//! Event time: each partition's watermark, what tasks tell each other of theirs, and idleness.

pub mod end_offsets;
pub mod progress;
pub mod watermark;
