//! Pattern text to a checked syntax tree, with spans.

mod function;
mod tree;

pub use function::Function;
pub use tree::*;
