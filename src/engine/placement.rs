//! Which task owns a key.

use crate::event::{Value, stable_hash};
use crate::plan::Group;

/// This task's number, and how many tasks share the keys.
#[derive(Clone, Copy, Debug)]
pub struct Placement {
    task: u32,
    tasks: u32,
}

impl Placement {
    pub fn new(task: u32, tasks: u32) -> Self {
        Self { task, tasks: tasks.max(1) }
    }

    /// The task that owns `key`. A group without a key is placed whole.
    #[inline]
    pub fn owner(self, group: &Group, route: u32, key: &Value) -> u32 {
        let hash =
            if group.routes[route as usize].key.is_empty() { group.home } else { stable_hash(key) };
        (hash % u64::from(self.tasks)) as u32
    }

    #[inline]
    pub fn is_local(self, group: &Group, route: u32, key: &Value) -> bool {
        self.owner(group, route, key) == self.task
    }
}
