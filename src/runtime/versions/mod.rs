//! Versions of the catalog: as they are stored, as they run, and when their patterns start.

mod catalog_image;
pub mod catalog_log;
pub mod catalog_record;
pub mod deployment;
pub mod handover;
pub mod lineup;
pub mod notes;
pub mod seating;
pub mod starts;
mod trials;
