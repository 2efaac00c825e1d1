//! Runs every kind of probe on every branch of the pattern, in turn.

use super::probe::Probe;
use super::question::Question;
use super::report::Report;
use super::sample::Sample;
use super::search::Search;

/// Adds the closest attempts in `sample` to `report`.
pub fn find(sample: &Sample, question: &Question, report: &mut Report) {
    let pattern = &sample.definition.pattern;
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
        search.unfinished(&probe);
    }
    report.attempts = search.closest();
    report.notes.extend(search.note());
}
