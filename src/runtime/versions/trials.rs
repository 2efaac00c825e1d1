//! Sets that are checked against a deployment. Checking a large one is slow, so none is done twice.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use crate::catalog::{Catalog, Checked, Sources};

pub struct Trials {
    sources: Arc<Sources>,
    catalog: Arc<Catalog>,
    /// The last sound set, which the controller may be about to publish.
    last: Mutex<Option<(Sources, Catalog)>>,
    /// Shared by the deployments with the same files.
    files_alone: Arc<OnceLock<Arc<Catalog>>>,
}

impl Trials {
    /// `earlier` are those of the deployment before.
    pub fn new(sources: &Arc<Sources>, catalog: &Arc<Catalog>, earlier: Option<&Self>) -> Self {
        let alike = earlier.filter(|earlier| earlier.sources.has_the_files_of(sources));
        let files_alone = alike.map(|earlier| earlier.files_alone.clone()).unwrap_or_default();
        Self {
            sources: sources.clone(),
            catalog: catalog.clone(),
            last: Mutex::default(),
            files_alone,
        }
    }

    /// Checks the set with this pattern put in through the API.
    pub fn try_pattern(&self, name: &str, text: &str) -> Checked {
        let mut sources = Sources::clone(&self.sources);
        sources.put(name, text);
        let checked = self.catalog.rebuild(&sources);
        let sound = checked.catalog.clone().map(|catalog| (sources, catalog));
        *self.last.lock().unwrap_or_else(PoisonError::into_inner) = sound;
        checked
    }

    /// The catalog of `sources`, if they were the last to be tried.
    pub fn take_tried(&self, sources: &Sources) -> Option<Catalog> {
        let last = self.last.lock().unwrap_or_else(PoisonError::into_inner).take();
        last.filter(|(tried, _)| tried == sources).map(|(_, catalog)| catalog)
    }

    /// The catalog without the patterns that came through the API.
    pub fn files_alone(&self) -> &Catalog {
        self.files_alone.get_or_init(|| {
            if self.sources.patterns.is_empty() {
                return self.catalog.clone();
            }
            let files = Sources { patterns: Vec::new(), ..Sources::clone(&self.sources) };
            self.catalog.rebuild(&files).catalog.unwrap_or_default().into()
        })
    }
}
