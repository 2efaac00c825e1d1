//! All that is built only for tests and fuzzing, and is larger than one module's own tests.

pub mod agreement;
pub mod fuzzing;
#[cfg(test)]
mod golden;
#[cfg(test)]
mod reference;
#[cfg(test)]
mod simulation;
