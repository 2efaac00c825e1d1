//! The memory and the disk that all engines of a process share, and what each has of them.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{Disk, DiskError, DiskFile};

/// A B-tree's pages may be only half full, so each byte that is spilled counts as this many.
pub(super) const DISK_BYTES_A_BYTE: u64 = 2;

/// What the estimates may be off by, and what can't be spilled, before that counts as trouble.
const MARGIN_BYTES: u64 = 64 << 20;

#[derive(Clone, Debug)]
pub struct DiskSpace {
    pub disk: Arc<dyn Disk>,
    pub bytes: u64,
    /// Random, so that the input can't choose keys whose names on disk collide.
    pub seed: u64,
}

#[derive(Debug, Default)]
pub struct Budget {
    memory: u64,
    space: Option<DiskSpace>,
    /// What others than engines hold of the memory.
    reserved: AtomicU64,
    memory_used: AtomicU64,
    disk_used: AtomicU64,
    /// Below the limit after the disk has failed, since it may be full.
    disk_usable: AtomicU64,
    accounts: AtomicU64,
    /// The accounts that have tried to spill, and could not.
    stuck: AtomicU64,
}

impl Budget {
    pub fn new(memory: u64, space: Option<DiskSpace>) -> Arc<Self> {
        let budget = Self { memory, space, ..Self::default() };
        budget.trust_disk();
        Arc::new(budget)
    }

    /// What the engines may hold. They keep a quarter, whatever is reserved.
    pub fn memory_limit(&self) -> u64 {
        self.memory.saturating_sub(self.reserved.load(Relaxed)).max(self.memory / 4)
    }

    pub fn reserve(&self, bytes: u64) {
        self.reserved.store(bytes, Relaxed);
    }

    pub fn memory_used(&self) -> u64 {
        self.memory_used.load(Relaxed)
    }

    /// Zero without a disk.
    pub fn disk_limit(&self) -> u64 {
        self.space.as_ref().map_or(0, |space| space.bytes)
    }

    pub fn disk_used(&self) -> u64 {
        self.disk_used.load(Relaxed)
    }

    pub fn can_spill(&self) -> bool {
        self.disk_used() < self.disk_usable.load(Relaxed)
    }

    /// Whether it is time to spill. That begins early, as the bytes in use are estimates.
    pub fn is_tight(&self) -> bool {
        self.memory_used() > self.comfortable()
    }

    fn comfortable(&self) -> u64 {
        self.memory_limit() - self.memory_limit() / 8
    }

    /// Whether the memory is used up, and spilling won't mend that.
    pub fn is_spent(&self) -> bool {
        let is_stuck = self.stuck.load(Relaxed) > 0 && self.memory_used() > self.ceiling();
        is_stuck || !self.can_spill() && self.memory_used() > self.memory_limit()
    }

    /// Whether it is spent by so much that work must wait.
    pub fn is_overdrawn(&self) -> bool {
        self.memory_used() > self.ceiling() && self.is_spent()
    }

    fn ceiling(&self) -> u64 {
        self.memory_limit().saturating_add(MARGIN_BYTES)
    }

    /// Trusts the whole disk again, some time after a failure.
    pub fn trust_disk(&self) {
        self.disk_usable.store(self.disk_limit(), Relaxed);
    }

    pub(super) fn distrust_disk(&self) {
        self.disk_usable.fetch_min(self.disk_used() / 4 * 3, Relaxed);
    }

    pub(super) fn create_file(&self) -> Result<Box<dyn DiskFile>, DiskError> {
        self.space.as_ref().ok_or_else(|| DiskError("there is no disk".into()))?.disk.create()
    }

    pub(super) fn seed(&self) -> u64 {
        self.space.as_ref().map_or(0, |space| space.seed)
    }

    pub(super) fn charge_disk(&self, bytes: u64) {
        self.disk_used.fetch_add(bytes * DISK_BYTES_A_BYTE, Relaxed);
    }

    pub(super) fn refund_disk(&self, bytes: u64) {
        self.disk_used.fetch_sub(bytes * DISK_BYTES_A_BYTE, Relaxed);
    }
}

/// What one holder has of a budget's memory. It is given back when this is dropped.
#[derive(Debug)]
pub struct Account {
    budget: Arc<Budget>,
    bytes: u64,
    /// After spilling freed too little, it isn't tried again below this.
    stuck_below: Option<u64>,
}

impl Account {
    pub fn new(budget: Arc<Budget>) -> Self {
        budget.accounts.fetch_add(1, Relaxed);
        Self { budget, bytes: 0, stuck_below: None }
    }

    pub fn budget(&self) -> &Arc<Budget> {
        &self.budget
    }

    pub fn set(&mut self, bytes: u64) {
        if bytes != self.bytes {
            self.budget.memory_used.fetch_add(bytes.wrapping_sub(self.bytes), Relaxed);
            self.bytes = bytes;
        }
    }

    /// How much it should spill now. Those that hold far less than others spill nothing.
    pub fn excess(&mut self) -> Option<u64> {
        let Self { budget, bytes, .. } = self;
        let (used, accounts) = (budget.memory_used(), budget.accounts.load(Relaxed));
        if !budget.is_tight() {
            self.set_stuck(None);
            return None;
        }
        let is_large = *bytes >= (used / accounts / 2).min(used / 16).max(1);
        let share = (*bytes as u128 * budget.comfortable() as u128 / used.max(1) as u128) as u64;
        // Choosing what to spill goes through all that is in memory, so each round takes a good part.
        let excess = bytes.saturating_sub(share).max(bytes.div_ceil(4));
        let may_try = self.stuck_below.is_none_or(|floor| *bytes >= floor);
        (is_large && may_try && budget.can_spill()).then_some(excess)
    }

    /// Notes what is left after an attempt to spill `wanted` bytes.
    pub fn spilled(&mut self, wanted: u64, left: u64) {
        let is_stuck = self.bytes.saturating_sub(left) < wanted / 8;
        self.set(left);
        self.set_stuck(is_stuck.then_some(left + left / 16));
    }

    fn set_stuck(&mut self, floor: Option<u64>) {
        let change = u64::from(floor.is_some()).wrapping_sub(self.stuck_below.is_some().into());
        if change != 0 {
            self.budget.stuck.fetch_add(change, Relaxed);
        }
        self.stuck_below = floor;
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        self.set(0);
        self.set_stuck(None);
        self.budget.accounts.fetch_sub(1, Relaxed);
    }
}
