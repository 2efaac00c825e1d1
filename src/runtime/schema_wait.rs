//! Waiting for the schema registry, whose answers come in the background.

use super::pace::Pace;
use crate::event::{Micros, SECOND};
use crate::format::Schemas;

/// A wait that is shorter than this is ordinary, and isn't logged.
const ORDINARY: Micros = 2 * SECOND;

/// Says when a reader that needs a schema should try again.
#[derive(Default)]
pub struct SchemaWait {
    /// When the reader stopped at its present record.
    began: Option<Pace>,
    tried: Pace,
    /// [`Schemas::answers`] from before the last try, so that none is missed.
    answers: u64,
}

impl SchemaWait {
    /// Whether to read now: there is no wait, an answer has come, or it is time to ask again.
    pub fn may_try(&mut self, schemas: &dyn Schemas, now: Micros) -> bool {
        let answers = schemas.answers();
        if std::mem::replace(&mut self.answers, answers) != answers {
            self.tried = Pace::default();
        }
        self.tried.has_passed(SECOND, now)
    }

    /// The reader has moved on.
    pub fn end(&mut self) {
        self.began = None;
    }

    /// The reader lacks a schema. Returns whether that has lasted long enough to warn of.
    pub fn stall(&mut self, now: Micros) -> bool {
        self.tried.mark(now);
        self.began.get_or_insert(self.tried).has_passed(ORDINARY, now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::MILLISECOND;
    use crate::format::NoRegistry;

    #[test]
    fn a_reader_goes_on_at_an_answer_and_warns_only_of_a_long_wait() {
        let mut wait = SchemaWait::default();
        assert!(wait.may_try(&NoRegistry, 0) && !wait.stall(0));
        assert!(!wait.may_try(&NoRegistry, MILLISECOND));
        // As if the count of answers had moved.
        wait.answers += 1;
        assert!(wait.may_try(&NoRegistry, 2 * MILLISECOND) && !wait.stall(2 * MILLISECOND));
        assert!(!wait.may_try(&NoRegistry, SECOND));
        assert!(wait.may_try(&NoRegistry, ORDINARY) && wait.stall(ORDINARY));
        wait.end();
        assert!(!wait.stall(2 * ORDINARY));
    }
}
