//! Shares a worker's time between its slow groups and all its other work.

use crate::event::{Micros, SECOND};

/// What one step of a worker is given to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Lane {
    /// Reading, and the groups that keep up.
    #[default]
    Prompt,
    Slow,
}

/// The slow lane gets half of the time, and all that the prompt one leaves unused.
#[derive(Default)]
pub struct TimeShare {
    last: Lane,
    /// When the last step began. None if it found nothing to do.
    began: Option<Micros>,
    /// The time that the prompt lane is owed.
    owed: Micros,
}

impl TimeShare {
    pub fn next(&mut self, any_slow: bool, now: Micros) -> Lane {
        let took = self.began.replace(now).map(|began| (now - began).max(0));
        self.owed = match (self.last, took) {
            (Lane::Slow, took) => took.unwrap_or(0).min(SECOND),
            (Lane::Prompt, Some(took)) => (self.owed - took).max(0),
            (Lane::Prompt, None) => 0,
        };
        let slow = any_slow && self.last == Lane::Prompt && self.owed == 0;
        self.last = if slow { Lane::Slow } else { Lane::Prompt };
        self.last
    }

    pub fn found_nothing(&mut self) {
        self.began = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_slow_step_is_paid_back_in_short_prompt_ones() {
        let (mut share, mut now, mut slow) = (TimeShare::default(), 0, 0);
        while now < 2_000 {
            let took = if share.next(true, now) == Lane::Slow { 100 } else { 1 };
            slow += took / 100 * 100;
            now += took;
        }
        assert_eq!(slow, 1_000);
    }
}
