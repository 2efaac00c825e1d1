//! Offers the pattern files to the service, at the start and whenever they change.
//!
//! The files are read and hashed again and again. Kubernetes updates a ConfigMap by swapping a
//! link, which a file watcher would miss.

use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::failure::Failure;
use super::files;
use super::instance::now;
use crate::catalog::Sources;
use crate::event::Micros;
use crate::runtime::Service;

const INTERVAL: Duration = Duration::from_millis(500);
/// Very large sets are read less often, so that reading takes no more than this share of a core.
const REST_PER_WORK: u32 = 50;

/// `sources` are what `path` held a moment ago.
pub fn watch(service: Service, path: PathBuf, sources: Sources) -> Result<(), Failure> {
    let hasher = RandomState::new();
    let modified = last_modified(&path, &sources);
    let first: Result<Sources, String> = Ok(sources);
    let mut offered = hasher.hash_one(&first);
    service.offer_files(first, modified);
    let poll = move || {
        let (mut seen, mut rest) = (offered, INTERVAL);
        loop {
            std::thread::sleep(rest);
            let started = Instant::now();
            let read = files::read(std::slice::from_ref(&path)).map_err(|error| error.to_string());
            let hash = hasher.hash_one(&read);
            rest = INTERVAL.max(started.elapsed() * REST_PER_WORK);
            // Only what is read twice running counts. A half-written file may be valid, and the
            // patterns that it lacks would lose their state.
            if hash == seen && hash != offered {
                service.offer_files(read, now());
                offered = hash;
            }
            seen = hash;
        }
    };
    std::thread::Builder::new().name("reload".into()).spawn(poll)?;
    Ok(())
}

/// `path` itself counts too, since deleting a file changes only its folder.
fn last_modified(path: &Path, sources: &Sources) -> Micros {
    let names = sources.files.iter().map(|file| &file.name).chain(sources.referenced.keys());
    let times = names.map(Path::new).chain([path]).filter_map(|path| {
        jiff::Timestamp::try_from(std::fs::metadata(path).ok()?.modified().ok()?).ok()
    });
    times.max().map_or(0, jiff::Timestamp::as_microsecond)
}
