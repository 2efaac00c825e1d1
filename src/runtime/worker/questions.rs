//! Numbers a worker's questions, so that each answer finds its way back.

use crate::runtime::log::{Log, Question};

#[derive(Default)]
pub struct Tickets(u64);

impl Tickets {
    pub fn ask(&mut self, log: &mut impl Log, question: Question) -> u64 {
        self.0 += 1;
        log.ask(self.0, question);
        self.0
    }
}
