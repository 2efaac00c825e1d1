//! Turns the equalities that the key doesn't cover into hash joins: a variable's events are also
//! stored by their side of the equality, and probed with the other side.

use crate::language::{Comparison, Element, VariableSet};
use crate::plan::expr::Expr;
use crate::plan::pattern::{Branch, Condition, Ending, Feed, Index};

/// Each index is one more entry for each stored event.
const MOST_INDEXES: usize = 4;

pub fn apply(branch: &mut Branch, feeds: &mut Vec<Feed>) {
    for index in 0..branch.variables.len() {
        let variable = &branch.variables[index];
        let mut joins: Vec<(VariableSet, Vec<[Expr; 2]>)> = Vec::new();
        if variable.is_selective() {
            let searched = branch.searched >> index & 1 == 1;
            let qualifiers = &mut branch.variables[index].qualifiers;
            let taken: Vec<_> =
                qualifiers.extract_if(.., |one| sides(one, index).is_some()).collect();
            let sides: Vec<_> = taken.iter().filter_map(|one| sides(one, index)).collect();
            let needs = sides.iter().fold(0, |needs, [_, probe]| needs | probe.variables());
            joins.extend((!sides.is_empty()).then_some((needs, sides)));
            // The event at hand is bound without a probe.
            branch.tests.extend(taken.into_iter().filter(|_| searched));
        } else if branch.ending != Ending::Event || branch.sole_end() != Some(index) {
            let qualifiers = crate::language::members(branch.searched)
                .flat_map(|other| &branch.variables[other].qualifiers);
            for sides in branch.tests.iter().chain(qualifiers).filter_map(|one| sides(one, index)) {
                let needs = sides[1].variables();
                match joins.iter_mut().find(|(known, _)| *known == needs) {
                    Some((_, known)) => known.push(sides),
                    None if needs & !branch.searched == 0 => joins.push((needs, vec![sides])),
                    None => {}
                }
            }
        }
        let variable = &mut branch.variables[index];
        for (needs, sides) in joins.into_iter().take(MOST_INDEXES) {
            let (index, probe) = sides.into_iter().map(|[own, probe]| (own, probe)).unzip();
            feeds.push(Feed { index, ..feeds[variable.feed].clone() });
            variable.indexes.push(Index { feed: feeds.len() - 1, probe, needs });
        }
    }
}

fn sides(condition: &Condition, variable: usize) -> Option<[Expr; 2]> {
    match super::narrow_ranges::facing(condition, variable)? {
        (own, Comparison::Equal, other) if own.sole_place()?.element == Element::Each => {
            Some([own.clone(), other.clone()])
        }
        _ => None,
    }
}
