//! Gives the rehearsals of a worker's tasks their turns. They leave half of a batch to live work.

use std::collections::BTreeMap;

use super::context::Context;
use crate::runtime::log::{Fetch, Log};
use crate::runtime::task::Task;
use crate::runtime::warming::fetchers::Fetchers;

pub struct Rehearser<F> {
    fetchers: Fetchers<F>,
    /// The task that is first in the next round.
    first: u32,
}

impl<F: Fetch> Rehearser<F> {
    pub fn new() -> Self {
        Self { fetchers: Fetchers::new(), first: 0 }
    }

    /// `bytes` is the size of the batch so far. Returns whether there was anything to do.
    pub fn work(
        &mut self,
        tasks: &mut BTreeMap<u32, Task>,
        mut bytes: usize,
        log: &mut impl Log<History = F>,
        context: &mut Context,
    ) -> bool {
        self.fetchers.tidy(&context.deployment, context.now);
        if context.deployment.lineup.handovers.is_empty() {
            return false;
        }
        let mut busy = false;
        let (earlier, later): (Vec<_>, Vec<_>) =
            tasks.values_mut().partition(|it| it.id() < self.first);
        for task in later.into_iter().chain(earlier) {
            if 2 * bytes > context.batch_bytes {
                self.first = task.id();
                break;
            }
            bytes -= task.sealable_bytes();
            busy |= task.rehearse((log, &mut self.fetchers), context);
            bytes += task.sealable_bytes();
        }
        busy
    }
}
