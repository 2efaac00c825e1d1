//! Versions of the catalog: as they are stored, as they run, and when their patterns start.

pub mod catalog_record;
pub mod deployment;
pub mod starts;
