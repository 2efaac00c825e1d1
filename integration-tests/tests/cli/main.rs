//! The commands that need no broker.

mod support;
mod usage;
