//! What a running pattern has counted: the basis of its probe order, and the rows in `explain`.

use serde::{Deserialize, Serialize};

use super::pattern::Branch;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Observed {
    /// Events read from each of the pattern's inputs.
    pub read: Vec<u64>,
    /// Events that entered each of its feeds.
    pub fed: Vec<u64>,
    /// Empty until it first searches.
    pub branches: Vec<BranchCounts>,
    /// Matches before `SUPPRESS` drops any.
    pub kept: u64,
    pub matches: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct BranchCounts {
    pub searches: u64,
    pub found: u64,
    pub variables: Vec<VariableCounts>,
    pub tests: Vec<TestCounts>,
    /// The probe order in use.
    pub order: Vec<u8>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct VariableCounts {
    /// The key's stored events, summed over the searches.
    pub stored: u64,
    /// Partial matches that left its join.
    pub joined: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TestCounts {
    pub tested: u64,
    pub passed: u64,
}

impl Observed {
    /// Adds another task's counts. The order shown is that of the task that searched most.
    pub fn merge(&mut self, other: &Self) {
        combine(&mut self.read, &other.read, |sum, more| *sum += more);
        combine(&mut self.fed, &other.fed, |sum, more| *sum += more);
        combine(&mut self.branches, &other.branches, |sum, more| {
            if more.searches > sum.searches {
                sum.order.clone_from(&more.order);
            }
            sum.apply(more, u64::saturating_add);
        });
        self.kept += other.kept;
        self.matches += other.matches;
    }

    /// What was counted after `earlier`.
    pub fn since(&self, earlier: &Self) -> Self {
        let mut recent = self.clone();
        let less = |own: &mut u64, before: &u64| *own = own.saturating_sub(*before);
        combine(&mut recent.read, &earlier.read, less);
        combine(&mut recent.fed, &earlier.fed, less);
        combine(&mut recent.branches, &earlier.branches, |own, before| *own = own.since(before));
        less(&mut recent.kept, &earlier.kept);
        less(&mut recent.matches, &earlier.matches);
        recent
    }
}

impl BranchCounts {
    pub fn new(branch: &Branch) -> Self {
        Self {
            variables: vec![VariableCounts::default(); branch.variables.len()],
            tests: vec![TestCounts::default(); branch.tests.len()],
            ..Self::default()
        }
    }

    /// Counts may come from an instance that runs another version of the pattern.
    pub fn fits(&self, branch: &Branch) -> bool {
        (self.variables.len(), self.tests.len()) == (branch.variables.len(), branch.tests.len())
    }

    /// What was counted after `earlier`.
    pub fn since(&self, earlier: &Self) -> Self {
        let mut recent = self.clone();
        recent.apply(earlier, u64::saturating_sub);
        recent
    }

    fn apply(&mut self, other: &Self, how: fn(u64, u64) -> u64) {
        self.searches = how(self.searches, other.searches);
        self.found = how(self.found, other.found);
        combine(&mut self.variables, &other.variables, |own, other| {
            own.stored = how(own.stored, other.stored);
            own.joined = how(own.joined, other.joined);
        });
        combine(&mut self.tests, &other.tests, |own, other| {
            own.tested = how(own.tested, other.tested);
            own.passed = how(own.passed, other.passed);
        });
    }
}

fn combine<T: Default>(own: &mut Vec<T>, other: &[T], how: impl Fn(&mut T, &T)) {
    own.resize_with(own.len().max(other.len()), T::default);
    own.iter_mut().zip(other).for_each(|(own, other)| how(own, other));
}

impl TestCounts {
    /// Counts one test, and hands its outcome on.
    #[inline]
    pub fn record(&mut self, passed: bool) -> bool {
        self.tested += 1;
        self.passed += u64::from(passed);
        passed
    }
}
