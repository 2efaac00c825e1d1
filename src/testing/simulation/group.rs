//! A model of a cooperative consumer group. A task is given to a member only after its last owner
//! gave it up or was expelled, and each such change is a new generation.

use std::collections::{BTreeMap, BTreeSet};

use crate::event::{MILLISECOND, Micros};
use crate::runtime::Notice;

pub const SESSION: Micros = 400 * MILLISECOND;

#[derive(Default)]
pub struct Group {
    pub tasks: u32,
    generation: u64,
    /// When each member was last heard of, and its client id.
    members: BTreeMap<u64, (Micros, String)>,
    /// By task: who has it, and who should.
    owners: BTreeMap<u32, u64>,
    targets: BTreeMap<u32, u64>,
    /// Open transactions, each with a task whose offset it has sent, and who sent it.
    pub pending: Vec<(usize, u32, String)>,
    /// By task, the client that made its last transaction.
    pub last_committers: BTreeMap<u32, String>,
}

/// What a member believes.
#[derive(Clone, Default)]
pub struct Membership {
    pub client_id: String,
    id: Option<u64>,
    generation: u64,
    tasks: BTreeSet<u32>,
}

impl Group {
    /// Moves only the tasks that must move.
    fn rebalance(&mut self, random: &mut fastrand::Rng) {
        self.generation += 1;
        let mut loads: BTreeMap<u64, u32> = self.members.keys().map(|id| (*id, 0)).collect();
        let most = self.tasks.div_ceil(loads.len().max(1) as u32);
        self.targets.retain(|_, member| {
            loads.get_mut(member).filter(|load| **load < most).map(|load| *load += 1).is_some()
        });
        for task in 0..self.tasks {
            let least = loads.iter_mut().min_by_key(|(_, load)| (**load, random.u8(..)));
            if let Some((member, load)) = least.filter(|_| !self.targets.contains_key(&task)) {
                self.targets.insert(task, *member);
                *load += 1;
            }
        }
    }

    pub fn settle(&mut self, transaction: usize, committed: bool) {
        let settled = self.pending.extract_if(.., |it| it.0 == transaction);
        self.last_committers
            .extend(settled.filter(|_| committed).map(|(_, task, client)| (task, client)));
    }

    /// Every member is thrown out, as when the coordinator's broker dies.
    pub fn lose_all(&mut self, random: &mut fastrand::Rng) {
        self.members.clear();
        self.owners.clear();
        self.rebalance(random);
    }

    pub fn client_ids(&self) -> Vec<String> {
        self.members.values().map(|(_, id)| id.clone()).collect()
    }

    /// Deals the tasks out anew, for no reason.
    pub fn reshuffle(&mut self, random: &mut fastrand::Rng) {
        self.targets.retain(|_, _| random.bool());
        self.rebalance(random);
    }

    pub fn expire(&mut self, now: Micros, random: &mut fastrand::Rng) {
        let silent = self.members.iter().filter(|(_, (heard, _))| now - *heard > SESSION);
        for id in silent.map(|(id, _)| *id).collect::<Vec<_>>() {
            self.leave(&Membership { id: Some(id), ..Membership::default() }, random);
        }
    }

    pub fn leave(&mut self, member: &Membership, random: &mut fastrand::Rng) {
        self.members.retain(|id, _| Some(*id) != member.id);
        self.owners.retain(|_, owner| Some(*owner) != member.id);
        self.rebalance(random);
    }

    pub fn heartbeat(&mut self, member: &Membership, now: Micros) {
        if let Some((heard, _)) = member.id.and_then(|id| self.members.get_mut(&id)) {
            *heard = now;
        }
    }

    /// Brings the member's beliefs one step nearer the truth.
    pub fn serve(
        &mut self,
        member: &mut Membership,
        now: Micros,
        random: &mut fastrand::Rng,
    ) -> Option<Notice> {
        let Some(id) = member.id.filter(|id| self.members.contains_key(id)) else {
            member.id = Some(self.generation);
            self.members.insert(self.generation, (now, member.client_id.clone()));
            self.rebalance(random);
            return Some(Notice::Lost(std::mem::take(&mut member.tasks).into_iter().collect()));
        };
        if member.generation == self.generation {
            return None;
        }
        let revoked: Vec<_> =
            member.tasks.extract_if(.., |task| self.targets[task] != id).collect();
        if !revoked.is_empty() {
            self.owners.retain(|task, _| !revoked.contains(task));
            self.generation += 1;
            return Some(Notice::Revoked(revoked));
        }
        let free = |task: &u32| self.targets[task] == id && !self.owners.contains_key(task);
        let assigned: Vec<_> = (0..self.tasks).filter(free).collect();
        self.owners.extend(assigned.iter().map(|task| (*task, id)));
        member.tasks.extend(&assigned);
        member.generation = self.generation;
        Some(Notice::Assigned(assigned))
    }

    /// Like Kafka, it checks the generation and not who owns what.
    pub fn accepts_offsets_from(&self, member: &Membership) -> bool {
        member.generation == self.generation
            && member.id.is_some_and(|id| self.members.contains_key(&id))
    }
}
