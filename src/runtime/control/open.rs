//! Opens the catalog for a command that looks at an application from outside.

use super::amend;
use super::builder::Builder;
use crate::event::StoredFormat;
use crate::plan::Plan;
use crate::runtime::versions::catalog_log::CatalogLog;
use crate::runtime::versions::deployment::Deployment;

/// The current version, planned as an instance that starts now would plan it.
pub fn open_catalog(log: &mut CatalogLog) -> Result<Deployment, String> {
    log.check_format(StoredFormat::NEWEST)?;
    let (version, record) = (log.version, log.catalog_record().map_err(|why| why.to_string())?);
    let catalog = Builder::default().stored(&record.sources).map_err(|problems| {
        format!("this release of sequela can't run version {version}:\n{problems}")
    })?;
    let plan = amend::plan(&Plan::default(), record.format, &catalog, &record.patterns);
    Ok(Deployment::new(version, &record, catalog, plan))
}
