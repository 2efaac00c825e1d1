//! A deliberately naive matcher, and the property test that holds the engine to it.
//!
//! The matcher follows `docs/language.md` sentence by sentence and shares no code with the rest of
//! the crate, not even the syntax tree: a case is made in the model here and printed as text, so
//! the parser and its rules are on trial too. Only `drive` and `wide_numbers` know the engine.

mod branch;
mod case;
mod coverage;
mod datum;
mod drive;
mod evaluate;
mod exact;
mod functions;
mod matcher;
mod model;
mod print;
mod random_conditions;
mod random_lists;
mod random_patterns;
mod refusal;
mod report;
mod shrink;
mod tests;
mod wide_numbers;
