//! Decides whether this instance's pattern files should replace those in the catalog.
//!
//! Files that the catalog has never held do, and so do files that change while the instance runs.
//! Files that it held once and has since replaced are either stale or a deliberate return. They
//! count as a return only if they were written after they were replaced, and no running instance
//! still has the current ones.

use std::sync::Arc;

use xxhash_rust::xxh3::Xxh3;

use super::roster::Roster;
use crate::catalog::Sources;
use crate::event::Micros;
use crate::runtime::edition::FileSet;
use crate::runtime::service::Offer;

/// How many replaced sets are remembered.
const REMEMBERED: usize = 256;

#[derive(Default)]
pub struct Files {
    /// The last files that were published, found to be current, or found to be stale.
    settled: Option<(u64, Arc<Sources>)>,
    pending: Option<Pending>,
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
        match offer.files {
            Ok(sources) => {
                let (hash, modified) = (hash_of(&sources), offer.modified);
                self.pending = Some(Pending { hash, sources: sources.into(), modified });
            }
            Err(why) => self.refuse(why),
        }
    }

    /// The files to publish, if there are any now.
    pub fn to_publish(
        &mut self,
        current: &FileSet,
        roster: &Roster,
        (started_at, now): (Micros, Micros),
    ) -> Option<(Arc<Sources>, FileSet)> {
        let pending = self.pending.as_ref()?;
        // Files that are back to what they were have not changed, whatever was published since.
        if pending.hash == current.hash || pending.hash == self.hash() {
            self.settle(pending.hash);
            return None;
        }
        if !self.started && current.earlier.contains(&pending.hash) {
            let holders = roster.running(now)?.filter(|other| other.files == current.hash);
            let last_heard = holders.map(|holder| holder.at).max();
            if pending.modified <= current.published_at || last_heard > Some(started_at) {
                self.settle(pending.hash);
                self.refuse(
                    "these files were replaced by newer ones, which go on running. To return to \
                     them, change them in any way, such as by adding a comment"
                        .into(),
                );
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
        Some((pending.sources.clone(), FileSet { hash: pending.hash, published_at: now, earlier }))
    }

    /// The files with this hash have been dealt with. Others may have been offered since.
    pub fn settle(&mut self, hash: u64) {
        if let Some(pending) = self.pending.take_if(|pending| pending.hash == hash) {
            (self.settled, self.error) = (Some((hash, pending.sources)), None);
        }
        self.started = true;
    }

    pub fn refuse(&mut self, why: String) {
        tracing::error!("the pattern files are refused, and the running patterns stay: {why}");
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
