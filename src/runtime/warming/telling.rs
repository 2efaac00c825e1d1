//! Sends a task's notes and stores its ledger, each only when it has changed.

use std::collections::BTreeMap;

use super::ledger::Ledger;
use crate::runtime::shuffle::Outbox;
use crate::runtime::versions::handover::HandoverId;
use crate::runtime::versions::notes::{Notes, Progress, Rehearsed, Step};

#[derive(Default)]
pub struct Teller {
    /// None if others may have any notes of this task's.
    sent: Option<Notes>,
    /// The steps as of the last checkpoint. The catalog acts on the last two, so without
    /// transactions those must be stored before they are told.
    stored_steps: BTreeMap<HandoverId, Step>,
    /// Empty for a blank ledger, which has no record.
    stored: Vec<u8>,
}

impl Teller {
    pub fn new(restored: &Ledger) -> Self {
        let sent = restored.is_blank().then(Notes::default);
        Self { sent, stored_steps: steps(restored), stored: restored.to_bytes() }
    }

    /// Returns whether it has held a step back.
    pub fn tell(
        &mut self,
        ledger: &Ledger,
        rehearsed: impl Fn(&HandoverId) -> Option<Rehearsed>,
        outbox: &mut Outbox,
    ) -> bool {
        let (stored, mut held_back) =
            (std::mem::replace(&mut self.stored_steps, steps(ledger)), false);
        let handovers = ledger.standings.iter().map(|(id, standing)| {
            let step =
                standing.step.min(stored.get(id).map_or(Step::Ready, |it| Step::Ready.max(*it)));
            held_back |= step != standing.step;
            let (bid, rehearsal, gaps) = (standing.bid, rehearsed(id), standing.gaps.clone());
            (*id, Progress { step, bid, rehearsal, gaps })
        });
        let (gaps, openings) = (ledger.gaps.own(), ledger.openings.clone());
        let notes = Notes { gaps, openings, handovers: handovers.collect() };
        if self.sent.as_ref() != Some(&notes) {
            outbox.notes(&notes);
            self.sent = Some(notes);
        }
        held_back
    }

    pub fn changed_bytes(&mut self, ledger: &Ledger) -> Option<Vec<u8>> {
        let now = Some(ledger.to_bytes()).filter(|now| *now != self.stored)?;
        self.stored.clone_from(&now);
        Some(now)
    }
}

fn steps(ledger: &Ledger) -> BTreeMap<HandoverId, Step> {
    ledger.standings.iter().map(|(id, standing)| (*id, standing.step)).collect()
}
