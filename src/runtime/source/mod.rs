//! The input partitions that a task reads.

pub mod assignment;
pub mod intake;
pub mod key_check;
pub mod partition;
