//! Opens the catalog for a command that looks at an application from outside.

use super::amend;
use super::builder::Builder;
use crate::event::StoredFormat;
use crate::plan::Plan;
use crate::runtime::versions::catalog_log::CatalogLog;
use crate::runtime::versions::catalog_record::{CatalogRecord, Entries};
use crate::runtime::versions::deployment::Deployment;

/// The current version, planned as an instance that starts now would plan it.
pub struct Opened {
    pub deployment: Deployment,
    pub(super) entries: Entries,
}

impl Opened {
    /// An empty log gives version 0, which has no patterns.
    pub fn new(log: &mut CatalogLog) -> Result<Self, String> {
        log.check_format(StoredFormat::NEWEST)?;
        let version = log.version;
        let mut record = match version {
            0 => CatalogRecord { format: StoredFormat::NEWEST, ..CatalogRecord::default() },
            _ => log.catalog_record().map_err(|why| why.to_string())?,
        };
        let catalog = Builder::default().stored(&record.sources).map_err(|problems| {
            format!("this release of sequela can't run version {version}:\n{problems}")
        })?;
        amend::fill_hashes(&mut record.patterns, &catalog);
        let plan = amend::plan(&Plan::default(), record.format, &catalog, &record.patterns);
        let deployment = Deployment::new(version, &record, catalog, plan);
        Ok(Self { deployment, entries: record.patterns })
    }
}
