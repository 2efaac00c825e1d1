//! What is counted for each pattern, and the probe orders that follow from it.

use crate::plan::{BranchCounts, PatternId, PatternPlan, Plan, order_joins, prefetch};

use super::Engine;
use super::output::Counts;

/// Searches before the first revision of a probe order, and between later ones.
const FIRST_REVISION: u64 = 32;
const REVISION_INTERVAL: u64 = 2048;

#[derive(Debug)]
pub struct Tally {
    pub counts: Counts,
    pub branches: Vec<BranchCounts>,
    /// The counts at the last revision. Orders follow what happened since, so they track change.
    revised: Vec<BranchCounts>,
}

/// A tally for each pattern, made on first use: in a large set, most patterns never search.
#[derive(Debug, Default)]
pub struct Tallies(Vec<Option<Box<Tally>>>);

impl Engine {
    /// How many deadlines and ends of windows the pattern waits for.
    pub fn waiting_deadlines(&self, pattern: PatternId) -> u64 {
        let Some((group, member)) = self.plan.placement(pattern) else { return 0 };
        self.groups[group].waiting_deadlines(|other| other as usize == member)
    }
}

impl Tallies {
    pub fn new(plan: &Plan) -> Self {
        Self(plan.patterns.iter().map(|_| None).collect())
    }

    /// Starts to load the way to a tally.
    #[inline]
    pub fn prefetch_entry(&self, pattern: PatternId) {
        prefetch(&self.0[pattern]);
    }

    #[inline]
    pub fn get(&self, pattern: PatternId) -> Option<&Tally> {
        self.0[pattern].as_deref()
    }

    #[inline(always)]
    pub fn of(&mut self, pattern: PatternId, plan: &Plan) -> &mut Tally {
        self.0[pattern].get_or_insert_with(|| Box::new(Tally::new(&plan.patterns[pattern])))
    }

    /// Carries the counts over to the patterns of the same names.
    pub fn replan(&mut self, old: &Plan, new: &Plan) {
        let tallies = std::mem::replace(self, Self::new(new)).0.into_iter().zip(&old.patterns);
        for (tally, was) in tallies {
            let Some(tally) = tally else { continue };
            let same = new.version_id(was.name(), was.incarnation);
            let Some(now) = same.or(new.pattern_id(was.name())) else { continue };
            let mut counts = tally.counts;
            counts.add(self.get(now).map(|former| former.counts).unwrap_or_default());
            if std::sync::Arc::ptr_eq(was, &new.patterns[now]) {
                self.0[now] = Some(tally);
            }
            self.of(now, new).counts = counts;
        }
    }
}

impl Tally {
    #[inline(never)]
    fn new(pattern: &PatternPlan) -> Self {
        let branches = pattern.branches.iter().map(|branch| BranchCounts {
            order: branch.first_order.to_vec(),
            ..BranchCounts::new(branch)
        });
        Self { counts: Counts::default(), branches: branches.collect(), revised: Vec::new() }
    }

    /// The counts for a branch's next search, with its order revised if that is due.
    #[inline]
    pub fn for_search(
        &mut self,
        branch: usize,
        pattern: &PatternPlan,
        plan: &Plan,
    ) -> &mut BranchCounts {
        let counts = &self.branches[branch];
        if counts.searches % REVISION_INTERVAL == FIRST_REVISION && counts.order.len() > 1 {
            self.revise(branch, pattern, plan);
        }
        &mut self.branches[branch]
    }

    fn revise(&mut self, branch: usize, pattern: &PatternPlan, plan: &Plan) {
        self.revised.resize_with(self.branches.len(), BranchCounts::default);
        let counts = &mut self.branches[branch];
        let recent = counts.since(&self.revised[branch]);
        let order =
            order_joins(pattern, &pattern.branches[branch], Some(&recent), plan.rules.order_joins);
        counts.order = order.iter().map(|probe| probe.variable as u8).collect();
        self.revised[branch].clone_from(counts);
    }
}
