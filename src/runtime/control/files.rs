//! Decides whether this instance's pattern files should replace those in the catalog.
//!
//! Files that change while the instance runs always do. The files that it starts with do unless
//! they are stale, which they are in two cases:
//!
//! - The catalog held them once, and they haven't been written since it replaced them.
//! - They are a set that it held once, or are older than its current set, and another running
//!   instance has the current set.

use std::sync::Arc;

use xxhash_rust::xxh3::Xxh3;

use super::peers::Peers;
use crate::catalog::Sources;
use crate::event::{Micros, SECOND};
use crate::runtime::requests::{Offer, Refusal};
use crate::runtime::versions::catalog_record::FileSet;

/// How many replaced sets are remembered.
const REMEMBERED: usize = 256;
const RETRY_INTERVAL: Micros = 5 * SECOND;
const STALE: &str = "they are stale: the application runs newer ones. To run these instead, change \
                     them in any way, such as by adding a comment";

#[derive(Default)]
pub struct Files {
    /// The last files that were published, found to be current, or found to be stale.
    settled: Option<(u64, Arc<Sources>)>,
    pending: Option<Pending>,
    refused: Option<Refused>,
    /// Whether the files that the instance started with have been dealt with.
    pub started: bool,
    /// Why the last files offered aren't running.
    pub error: Option<String>,
}

struct Pending {
    hash: u64,
    sources: Arc<Sources>,
    modified: Micros,
}

/// Files that were refused for a cause that may be outside them.
struct Refused {
    files: Pending,
    /// The catalog's files and version at the time.
    against: (u64, u64),
    /// When to try again, if a topic or a table's file was the cause.
    retry_at: Option<Micros>,
}

impl Files {
    pub fn hash(&self) -> u64 {
        self.settled.as_ref().map_or(0, |(hash, _)| *hash)
    }

    /// The instance's own copy of the catalog's files, whose paths lead to its own table files.
    pub fn own_copy(&self, current: &FileSet) -> Option<&Sources> {
        let pending = self.pending.iter().map(|pending| (&pending.hash, &pending.sources));
        let mut copies = pending.chain(self.settled.iter().map(|(hash, sources)| (hash, sources)));
        copies.find(|(hash, _)| **hash == current.hash).map(|(_, sources)| &**sources)
    }

    pub fn offer(&mut self, offer: Offer) {
        self.refused = None;
        match offer.files {
            Ok(sources) => {
                let (hash, modified) = (hash_of(&sources), offer.modified);
                self.pending = Some(Pending { hash, sources: sources.into(), modified });
            }
            Err(why) => self.refuse(why),
        }
    }

    /// The files to publish, if there are any now.
    pub fn publishable(
        &mut self,
        current: &FileSet,
        peers: &Peers,
        (started_at, now): (Micros, Micros),
    ) -> Option<(Arc<Sources>, FileSet)> {
        let pending = self.pending.as_ref()?;
        // Files that are back to what they were have not changed, whatever was published since.
        if pending.hash == current.hash || pending.hash == self.hash() {
            self.settle(pending.hash);
            return None;
        }
        let held_once = current.earlier.contains(&pending.hash);
        if !self.started && (held_once || pending.modified < current.modified) {
            let holders = peers.running(now)?.filter(|other| other.files == current.hash);
            let last_heard = holders.map(|holder| holder.at).max();
            let untouched = held_once && pending.modified <= current.published_at;
            if untouched || last_heard > Some(started_at) {
                self.settle(pending.hash);
                self.refuse(STALE.into());
                return None;
            } else if last_heard.is_some() {
                // It may be the process that this one replaces: see whether it writes again.
                return None;
            }
        }
        let earlier = current.earlier.iter().copied().chain([current.hash]);
        let mut earlier: Vec<_> =
            earlier.filter(|hash| *hash != pending.hash && *hash != 0).collect();
        earlier.drain(..earlier.len().saturating_sub(REMEMBERED));
        let (hash, modified) = (pending.hash, pending.modified.min(now));
        Some((pending.sources.clone(), FileSet { hash, modified, published_at: now, earlier }))
    }

    /// The files with this hash have been dealt with. Others may have been offered since.
    pub fn settle(&mut self, hash: u64) {
        if let Some(pending) = self.pending.take_if(|pending| pending.hash == hash) {
            (self.settled, self.error) = (Some((hash, pending.sources)), None);
        }
        self.started = true;
    }

    /// The files given by [`Self::publishable`] were refused.
    pub fn set_aside(&mut self, refusal: &Refusal, current: &FileSet, version: u64, now: Micros) {
        let retry_at = (!matches!(refusal, Refusal::Invalid(_))).then_some(now + RETRY_INTERVAL);
        let against = (current.hash, version);
        self.refused = self.pending.take().map(|files| Refused { files, against, retry_at });
        self.refuse(refusal.to_string());
    }

    /// Offers refused files again if their cause may have passed, unless others were published.
    pub fn reconsider(&mut self, current: &FileSet, version: u64, now: Micros) {
        let due =
            |it: &mut Refused| it.against.1 != version || it.retry_at.is_some_and(|at| at <= now);
        if let Some(refused) = self.refused.take_if(due).filter(|it| it.against.0 == current.hash) {
            self.pending = Some(refused.files);
        }
    }

    fn refuse(&mut self, why: String) {
        if self.error.as_ref() != Some(&why) {
            tracing::error!("the pattern files are refused, and the running patterns stay: {why}");
        }
        (self.pending, self.started, self.error) = (None, true, Some(why));
    }
}

/// Of the texts alone: the same files may be in another folder on each instance.
fn hash_of(sources: &Sources) -> u64 {
    let mut hasher = Xxh3::new();
    for text in sources.files.iter().map(|file| &file.text).chain(sources.referenced.values()) {
        hasher.update(&(text.len() as u64).to_le_bytes());
        hasher.update(text.as_bytes());
    }
    hasher.digest()
}
