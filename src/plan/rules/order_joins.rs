//! Picks the order in which a branch's variables are probed: at each step, the one that is expected
//! to leave the fewest partial matches. The engine asks again as its counts change.

use crate::language::{Comparison, Repeat, Role, VariableSet, members};
use crate::plan::expr::Expr;
use crate::plan::observed::BranchCounts;
use crate::plan::pattern::{Branch, Ending, PatternPlan};

/// Guesses, until there are counts.
const STORED_PER_KEY: f64 = 100.0;
const EQUALITY_PASSES: f64 = 0.1;
const OTHER_PASSES: f64 = 0.4;

/// One step of a probe order, with the estimates that put it there.
#[derive(Clone, Copy, Debug)]
pub struct Probe {
    pub variable: usize,
    /// Stored events of a key.
    pub stored: f64,
    /// Partial matches out, for each one in.
    pub fanout: f64,
}

/// `by_cost` is false to keep the written order.
pub fn order_joins(
    plan: &PatternPlan,
    branch: &Branch,
    counts: Option<&BranchCounts>,
    by_cost: bool,
) -> Vec<Probe> {
    let mut order = Vec::new();
    let mut bound = 0;
    let anchor = match branch.ending {
        Ending::Deadline { after_first: Some(_), .. } => branch.leads,
        Ending::WindowClose => 0,
        _ => branch.ends,
    };
    let asked = plan.definition.pattern.order.iter();
    let asked = asked.filter_map(|id| branch.variables.iter().position(|one| one.id == *id));
    let mut fixed = members(anchor).filter(|_| anchor.is_power_of_two()).chain(asked);
    while branch.searched & !bound != 0 {
        let open = branch.searched & !bound;
        let estimate = |variable| estimate(plan, branch, counts, variable, bound);
        let next = match fixed.find(|variable| open >> variable & 1 == 1) {
            Some(variable) => Some(estimate(variable)),
            None if by_cost => {
                members(open).map(estimate).min_by(|a, b| a.fanout.total_cmp(&b.fanout))
            }
            None => members(open).next().map(estimate),
        };
        let Some(next) = next else { break };
        bound |= 1 << next.variable;
        order.push(next);
    }
    order
}

fn estimate(
    plan: &PatternPlan,
    branch: &Branch,
    counts: Option<&BranchCounts>,
    index: usize,
    bound: VariableSet,
) -> Probe {
    let variable = &branch.variables[index];
    let counts = counts.filter(|counts| counts.searches > 0);
    let stored = match counts {
        Some(counts) => counts.variables[index].stored as f64 / counts.searches as f64,
        None => {
            let feed = &plan.needs.feeds[variable.feed];
            STORED_PER_KEY * feed.filter.iter().chain(&feed.gate).map(guess).product::<f64>()
        }
    };
    let with = bound | 1 << index;
    let mut fanout = match variable.repeat {
        Repeat::Times(count) => stored.powi(count.min(4) as i32),
        _ => stored,
    };
    for (number, test) in branch.tests.iter().enumerate() {
        if test.needs & !with == 0 && test.needs >> index & 1 == 1 {
            let indexed = matches!(test.expr, Expr::Compare(Comparison::Equal, _));
            fanout *= match counts.map(|counts| counts.tests[number]) {
                // An index hides how much its equality rejects.
                Some(count) if count.tested > 0 && !indexed => {
                    count.passed as f64 / count.tested as f64
                }
                _ => guess(&test.expr),
            };
        }
    }
    let picked = variable.role == Role::Next && variable.earlier & branch.searched & !bound == 0;
    if picked || variable.fences.iter().any(|fence| bound >> fence.until & 1 == 1) {
        fanout = fanout.min(1.0);
    }
    Probe { variable: index, stored, fanout }
}

fn guess(condition: &Expr) -> f64 {
    match condition {
        Expr::Compare(Comparison::Equal, _) | Expr::In(_) => EQUALITY_PASSES,
        _ => OTHER_PASSES,
    }
}
