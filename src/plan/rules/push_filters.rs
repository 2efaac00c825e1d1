//! Moves conditions on one event into that variable's feed, ahead of the shuffle and the state.

use crate::plan::expr::Expr;
use crate::plan::pattern::{Branch, Condition, Feed};

pub fn apply(branch: &mut Branch, feeds: &mut [Feed]) {
    for (index, variable) in branch.variables.iter_mut().enumerate() {
        // A selective variable must still see the events that fail a test: one may be its next.
        let conditions =
            if variable.is_selective() { &mut variable.qualifiers } else { &mut branch.tests };
        let feed = &mut feeds[variable.feed];
        for Condition { expr, .. } in
            conditions.extract_if(.., |one| is_about_one_event(one, index))
        {
            if expr.reads_state() { feed.gate.push(expr) } else { feed.filter.push(expr) }
        }
    }
}

fn is_about_one_event(condition: &Condition, variable: usize) -> bool {
    condition.needs == 1 << variable
        && condition.is_of_each_event()
        && !condition.expr.any(&|expr| matches!(expr, Expr::Lookup(_)))
}
