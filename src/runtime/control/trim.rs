//! Deletes the catalog topic's records that a later whole version has replaced.

use crate::event::{MINUTE, Micros, SECOND, Text};
use crate::runtime::log::Admin;
use crate::runtime::records::Records;
use crate::runtime::versions::catalog_log::CatalogLog;

/// The other instances get this long to read what is to go. One that is slower begins again.
const GRACE: Micros = 2 * SECOND;
const RETRY_INTERVAL: Micros = 10 * MINUTE;

#[derive(Default)]
pub struct Trimmer {
    /// The offset to delete up to, and when.
    next: Option<(i64, Micros)>,
}

impl Trimmer {
    pub fn step(
        &mut self,
        admin: &mut impl Admin,
        (topic, compacted): (&Text, bool),
        log: &mut CatalogLog,
        now: Micros,
    ) {
        let needed_from = log.needed_from();
        if self.next.is_none() && log.keys_below(needed_from).next().is_some() {
            self.next = Some((needed_from, now + GRACE));
        }
        let Some((offset, _)) = self.next.take_if(|(_, due)| *due <= now) else { return };
        // A broker deletes no records of a compacted topic on request.
        let trimmed = if compacted {
            let mut tombstones = Records::default();
            log.keys_below(offset).for_each(|key| tombstones.push_to(topic, 0, key, None));
            admin.append(&tombstones)
        } else {
            admin.purge(topic, &[(0, offset)])
        };
        match trimmed {
            Ok(()) => log.forget_below(offset),
            // Matching is unharmed, so even a missing ACL only warns.
            Err(why) => {
                tracing::warn!("cannot trim {topic}, which grows until it can be: {why}");
                self.next = Some((offset, now + RETRY_INTERVAL));
            }
        }
    }
}
