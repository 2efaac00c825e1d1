//! Decides when an application may move to a newer stored format: once every instance reads it.
//!
//! The move is a version of the catalog, and the format is written only under that version or a
//! later one. So an older release that the gate overlooks misreads nothing: it can't take up that
//! version, and stops. The gate is what keeps it from having to.

use super::peers::Peers;
use crate::event::{Micros, SECOND, StoredFormat, Text};
use crate::runtime::config::Config;
use crate::runtime::log::{Admin, LogError};
use crate::runtime::pace::{Pace, Throttle};

const INTERVAL: Micros = SECOND;

#[derive(Default)]
pub struct FormatGate {
    asked: Pace,
    throttle: Throttle,
}

/// The newest format that all instances read.
pub struct Common {
    pub format: StoredFormat,
    /// An instance that reads no newer one, or has yet to say.
    pub held_by: Text,
}

impl FormatGate {
    /// A format to move to from `current`, if there is one now.
    pub fn poll(
        &mut self,
        current: StoredFormat,
        (admin, peers, config): (&mut impl Admin, &Peers, &Config),
        now: Micros,
    ) -> Option<StoredFormat> {
        if current >= config.newest_format || !self.asked.is_due(INTERVAL, now) {
            return None;
        }
        match common_format(current, (admin, peers, config), now) {
            Ok(common) => Some(common.format).filter(|format| *format > current),
            Err(why) => {
                self.throttle.warn("keeping the older stored format", "", now, &why.to_string());
                None
            }
        }
    }
}

/// Both lists are needed: an instance is in the status topic before its workers join the group, and
/// one whose status is held up may be in the group alone.
pub fn common_format(
    current: StoredFormat,
    (admin, peers, config): (&mut impl Admin, &Peers, &Config),
    now: Micros,
) -> Result<Common, LogError> {
    let unread = || LogError::Retry("the status topic is not yet read to its end".into());
    let others = peers.running(now).ok_or_else(unread)?.map(|it| (it.newest_format, &it.instance));
    let known: Vec<_> = others.chain([(config.newest_format, &config.instance)]).collect();
    let (format, held_by) = known.iter().min().map_or((current, &config.instance), |least| *least);
    if format > current {
        let is_known = |member: &String| known.iter().any(|it| config.is_member_of(it.1, member));
        if let Some(member) = admin.members(&config.application_id)?.iter().find(|it| !is_known(it))
        {
            return Ok(Common { format: current, held_by: member.into() });
        }
    }
    Ok(Common { format: format.max(current), held_by: held_by.clone() })
}
