//! Whether a pattern is still warming up, by the figures of the tasks.

use super::status::Status;
use crate::event::Micros;
use crate::runtime::versions::deployment::Deployment;
use crate::runtime::versions::handover::Phase;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Warming {
    /// It waits for other warm-ups to end.
    Queued,
    /// It has read this part of its history, from 0 to 1.
    Reading(f64),
    /// Part of its history is missing. Until this time it withholds the matches that could be false.
    Withholding(Micros),
}

impl Warming {
    pub const PHASES: [&str; 3] = ["queued", "reading", "withholding"];

    pub fn phase(self) -> &'static str {
        match self {
            Self::Queued => Self::PHASES[0],
            Self::Reading(_) => Self::PHASES[1],
            Self::Withholding(_) => Self::PHASES[2],
        }
    }

    /// The part of its history that it has read, from 0 to 1.
    pub fn progress(self) -> f64 {
        match self {
            Self::Queued => 0.0,
            Self::Reading(progress) => progress,
            Self::Withholding(_) => 1.0,
        }
    }

    /// None for a pattern that is warm or stopped. `status` may be that of any tasks.
    pub fn of(name: &str, deployment: &Deployment, status: &Status) -> Option<Self> {
        let pattern = deployment.plan.pattern_id(name)?;
        if let Some(id) = deployment.lineup.handover_of(pattern) {
            let told = status.handovers.iter().find(|handover| handover.id == id);
            match (deployment.lineup.handovers.get(&id)?.phase, told) {
                (_, Some(told)) if told.switch.is_some() => {}
                (Phase::Queued, _) => return Some(Self::Queued),
                (Phase::Switching, _) => return Some(Self::Reading(1.0)),
                (Phase::Rehearsing, told) => {
                    return Some(Self::Reading(told.map_or(0.0, |told| told.progress())));
                }
            }
        }
        status.patterns.get(name)?.withholds_until.map(Self::Withholding)
    }
}
