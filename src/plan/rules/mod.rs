//! The rewrite rules. Each changes the work, and never the matches.

pub(super) mod condense;
mod derive_conditions;
mod hash_joins;
mod infer_keys;
mod narrow_ranges;
mod order_joins;
mod push_filters;

pub use order_joins::{Probe, order_joins};

use super::pattern::{Branch, PatternPlan};
use super::print::Printer;

/// Which rules are in force. Only tests turn any off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rules {
    pub infer_keys: bool,
    pub derive_conditions: bool,
    pub push_filters: bool,
    pub hash_joins: bool,
    pub narrow_ranges: bool,
    pub order_joins: bool,
    pub share_feeds: bool,
    pub index_filters: bool,
    pub keep_totals: bool,
    pub keep_nearest_blockers: bool,
}

impl Rules {
    #[cfg(test)]
    pub const COUNT: u32 = 10;

    pub fn from_bits(bits: u32) -> Self {
        let on = |bit: u32| bits >> bit & 1 == 1;
        Self {
            infer_keys: on(0),
            derive_conditions: on(1),
            push_filters: on(2),
            hash_joins: on(3),
            narrow_ranges: on(4),
            order_joins: on(5),
            share_feeds: on(6),
            index_filters: on(7),
            keep_totals: on(8),
            keep_nearest_blockers: on(9),
        }
    }
}

impl Default for Rules {
    fn default() -> Self {
        Self::from_bits(u32::MAX)
    }
}

/// `unscoped` says that no clause of the pattern depends on what its key is.
pub fn rewrite(plan: &mut PatternPlan, rules: Rules, unscoped: bool, printer: Printer) {
    if rules.derive_conditions {
        plan.branches.iter_mut().for_each(|branch| derive_conditions::apply(branch, printer));
    }
    if rules.infer_keys && unscoped {
        infer_keys::apply(plan, printer);
    }
    for branch in &mut plan.branches {
        if rules.push_filters {
            push_filters::apply(branch, &mut plan.needs.feeds);
        }
        if rules.hash_joins {
            hash_joins::apply(branch, &mut plan.needs.feeds);
        }
        if rules.narrow_ranges {
            narrow_ranges::apply(branch);
        }
        test_qualifiers(branch);
    }
}

/// A searched variable's qualifiers are also tests of the match, since only events that qualify
/// are bound.
fn test_qualifiers(branch: &mut Branch) {
    for variable in crate::language::members(branch.searched) {
        branch.tests.extend_from_slice(&branch.variables[variable].qualifiers);
    }
    branch.tests.shrink_to_fit();
    branch.variables.iter_mut().for_each(|variable| variable.qualifiers.shrink_to_fit());
}
