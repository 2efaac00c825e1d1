//! Runs every kind of probe on every branch of the pattern, in turn.

use super::probe::{Probe, set_of};
use super::question::Question;
use super::report::Report;
use super::sample::Sample;
use super::search::Search;
use crate::language::Branch;

/// Adds the closest attempts in `sample` to `report`.
pub fn find(sample: &Sample, question: &Question, report: &mut Report) {
    let pattern = &sample.definition.pattern;
    // A step that is optional is never the one that an attempt lacks.
    let all_members = pattern.branches.iter().flat_map(|branch| &branch.members);
    let optional = set_of(all_members.filter(|member| member.skipped));
    let takes_an_optional_step =
        |branch: &Branch| set_of(branch.members.iter().filter(|it| !it.skipped)) & optional != 0;
    let (mut search, all) = Search::begin(sample, question);
    search.withheld(all);
    for branch in &pattern.branches {
        let probe = Probe::of_branch(pattern, branch.clone());
        let before = search.offered();
        search.blocked(&probe);
        search.failed_one_condition(&probe);
        search.outside_the_window(&probe);
        search.not_next(&probe);
        search.miscounted(&probe);
        search.out_of_order(&probe);
        if search.offered() == before {
            search.failed_several_conditions(&probe);
        }
        if !takes_an_optional_step(branch) {
            search.unfinished(&probe);
        }
    }
    report.attempts = search.closest();
    report.notes.extend(search.note());
}
