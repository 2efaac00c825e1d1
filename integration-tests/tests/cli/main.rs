//! The commands that need no broker.

mod replay;
mod support;
mod usage;
