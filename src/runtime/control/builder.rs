//! Builds the catalogs of versions, each from the one before, so that only what changed is parsed.

use std::sync::Arc;

use crate::catalog::{Catalog, Problems, Sources};

#[derive(Default)]
pub struct Builder {
    /// The newest version that counted and was built.
    last: Option<(Arc<Sources>, Arc<Catalog>)>,
}

impl Builder {
    /// The catalog of a version that was admitted.
    pub fn stored(&mut self, sources: &Arc<Sources>) -> Result<Arc<Catalog>, Problems> {
        let checked = match &self.last {
            Some((known, catalog)) if known == sources => return Ok(catalog.clone()),
            Some((_, catalog)) => catalog.reopen(sources),
            None => Catalog::default().reopen(sources),
        };
        let catalog = Arc::new(checked.into_result()?);
        self.keep(sources, &catalog);
        Ok(catalog)
    }

    /// The catalog of a version to be, whose new and changed patterns have limits of their own.
    pub fn proposed(
        &mut self,
        current: &Arc<Sources>,
        sources: &Arc<Sources>,
    ) -> Result<Arc<Catalog>, Problems> {
        match self.stored(current) {
            catalog if current == sources => catalog,
            catalog => {
                let checked = catalog.unwrap_or_default().rebuild(sources);
                // A change through the API leaves the files as they were.
                if current.patterns == sources.patterns {
                    for skipped in checked.problems.iter().filter(|problem| problem.is_skip) {
                        tracing::warn!("{}:{}: {}", skipped.file, skipped.line, skipped.message);
                    }
                }
                checked.into_result().map(Arc::new)
            }
        }
    }

    pub fn keep(&mut self, sources: &Arc<Sources>, catalog: &Arc<Catalog>) {
        self.last = Some((sources.clone(), catalog.clone()));
    }
}
