//! The limits that hold for new and changed patterns only. One that already runs may be from a
//! release without them, and must go on.

use super::draft::Draft;
use super::model::{Catalog, Definition};
use super::report::Report;

pub fn check(drafts: &[Draft], running: &Catalog, report: &mut Report) {
    for draft in drafts {
        let Some(excess) = &draft.pattern().regex_excess else { continue };
        if !running.patterns.iter().any(|old| is_unchanged(old, &draft.definition)) {
            draft.locator.report(vec![excess.diagnostic()], report);
        }
    }
}

/// A flow's parameters are not in its patterns' text, so the regular expressions are compared too.
fn is_unchanged(old: &Definition, new: &Definition) -> bool {
    let [before, after] =
        [old, new].map(|it| it.pattern.regex_excess.as_ref().map(|excess| &excess.sources));
    old.text == new.text && before == after
}
