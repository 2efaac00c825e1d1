//! The commands that need no broker.

mod cases;
mod check;
mod inputs;
mod mismatches;
mod partitions;
mod replay;
mod sigma;
mod support;
mod testing;
mod usage;
mod why;
