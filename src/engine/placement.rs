//! Which task owns a key.

use crate::event::{Ring, Value, stable_hash};
use crate::plan::Group;

/// This task's number, and the tasks that share the keys.
#[derive(Clone, Copy, Debug)]
pub struct Placement {
    pub task: u32,
    pub ring: Ring,
}

impl Placement {
    pub fn new(task: u32, tasks: u32) -> Self {
        Self { task, ring: Ring::new(tasks) }
    }

    /// The task that owns `key`. A group without a key is placed whole.
    #[inline(never)]
    pub fn owner(self, group: &Group, route: u32, key: &Value) -> u32 {
        if let Some(topic) = group.partitioning.filter(|it| it.suits(self.ring.tasks()))
            && let Some(partition) = topic.partition_of(key)
        {
            return self.ring.reader(topic.readers, partition);
        }
        let hash =
            if group.routes[route as usize].key.is_empty() { group.home } else { stable_hash(key) };
        (hash % u64::from(self.ring.tasks())) as u32
    }

    /// Tells whether a key of a group's route is this task's.
    #[inline]
    pub fn local(self) -> impl Fn(&Group, u32, &Value) -> bool {
        move |group, route, key| self.owner(group, route, key) == self.task
    }
}
