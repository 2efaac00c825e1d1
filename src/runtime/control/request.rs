//! What a change through the API means for the current catalog record.

use std::sync::Arc;

use super::amend::Amendment;
use crate::catalog::Sources;
use crate::runtime::requests::{Change, Refusal, Request};
use crate::runtime::versions::catalog_record::{CatalogRecord, Cause, Stopped};

pub fn draft_request(
    request: &Request,
    catalog_record: &CatalogRecord,
    version: u64,
) -> Result<(Arc<Sources>, Amendment), Refusal> {
    let current = catalog_record.edition(version)..=version;
    if let Some(based_on) = request.based_on.filter(|based_on| !current.contains(based_on)) {
        let why = format!(
            "the change is based on version {based_on}, and the catalog is at {}",
            current.start()
        );
        return Err(Refusal::Conflict(why));
    }
    let (Change::Put { name, .. }
    | Change::Delete(name)
    | Change::Stop(name)
    | Change::Start(name)) = &request.change;
    let known = catalog_record.patterns.contains_key(name.as_str());
    let place = catalog_record.sources.patterns.iter().position(|source| source.name == *name);
    let mut sources = catalog_record.sources.clone();
    let amendment = match (&request.change, place) {
        (Change::Put { .. } | Change::Delete(_), None) if known => {
            let why = format!("pattern `{name}` belongs to the pattern files: change it there");
            return Err(Refusal::Conflict(why));
        }
        (Change::Put { text, .. }, _) => {
            Arc::make_mut(&mut sources).put(name, text);
            Amendment::Regroup
        }
        (Change::Delete(_), Some(place)) => {
            Arc::make_mut(&mut sources).patterns.remove(place);
            Amendment::Regroup
        }
        (Change::Stop(_), _) if known => {
            let reason = "it was stopped through the API".into();
            Amendment::Stop(vec![name.into()], Stopped { cause: Cause::Request, reason })
        }
        (Change::Start(_), _) if known => Amendment::Start(name.into()),
        _ => return Err(Refusal::Unknown(name.clone())),
    };
    Ok((sources, amendment))
}
