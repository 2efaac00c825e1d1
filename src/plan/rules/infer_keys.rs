//! Gives a pattern without `PARTITION BY` a key, when equalities tie all its variables together.
//!
//! A key hides other keys' events. That is harmless for a plain variable if any equality links it,
//! but a selective one must be linked by its own qualifiers, which would reject those events anyway.
//!
//! Keys place state on tasks, so a change to what is inferred is a change of the stored format.

use crate::language::{Comparison, Element, members};
use crate::plan::expr::Expr;
use crate::plan::pattern::{Branch, Condition, KeyPart, PatternPlan};
use crate::plan::print::Printer;

/// An expression of one variable's events.
#[derive(Clone)]
struct Term {
    variable: usize,
    text: String,
    expr: Expr,
}

impl PartialEq for Term {
    fn eq(&self, other: &Self) -> bool {
        (self.variable, &self.text) == (other.variable, &other.text)
    }
}

/// One part of a key: a term for each variable.
struct Part {
    terms: Vec<Term>,
    /// No equality that every match meets rules out a null.
    may_be_null: bool,
}

pub fn apply(plan: &mut PatternPlan, printer: Printer) {
    let keys: Vec<Vec<Part>> = plan.branches.iter().map(|branch| parts(branch, printer)).collect();
    if keys.iter().any(Vec::is_empty) {
        return;
    }
    plan.inferred_key = true;
    for (branch, key) in plan.branches.iter_mut().zip(keys) {
        let not_implied = |condition: &Condition| {
            !equality(condition, printer).is_some_and(|sides| {
                key.iter().any(|part| sides.iter().all(|side| part.terms.contains(side)))
            })
        };
        branch.tests.retain(not_implied);
        for (index, variable) in branch.variables.iter_mut().enumerate() {
            variable.qualifiers.retain(not_implied);
            let searched = branch.searched >> index & 1 == 1;
            let parts = key.iter().map(|part| KeyPart {
                expr: part.terms[index].expr.clone(),
                keeps_null: part.may_be_null && searched,
            });
            plan.needs.feeds[variable.feed].key = parts.collect();
        }
    }
}

/// The sides of `A.x = B.y`, or twice the term of `A[i].x = A[i-1].x`.
fn equality(condition: &Condition, printer: Printer) -> Option<[Term; 2]> {
    let Expr::Compare(Comparison::Equal, sides) = &condition.expr else { return None };
    let places = [sides[0].sole_place()?, sides[1].sole_place()?];
    let terms = [0, 1].map(|side| Term {
        variable: places[side].variable.into(),
        text: printer.show(&sides[side]),
        expr: sides[side].clone(),
    });
    let fits = match places.map(|place| place.element) {
        [Element::Each, Element::Each] => !condition.from_second && places[0] != places[1],
        [Element::Each, Element::Previous] | [Element::Previous, Element::Each] => {
            terms[0] == terms[1]
        }
        _ => false,
    };
    fits.then_some(terms)
}

fn parts(branch: &Branch, printer: Printer) -> Vec<Part> {
    let searched = |term: &Term| branch.searched >> term.variable & 1 == 1;
    let qualifiers = |index: usize| {
        branch.variables[index].qualifiers.iter().filter_map(move |one| equality(one, printer))
    };
    let tests = branch.tests.iter().filter_map(|condition| equality(condition, printer));
    let links = tests.chain(members(branch.searched).flat_map(qualifiers)).filter(|[a, b]| {
        // A chain of one element compares nothing.
        searched(a) && searched(b) && (a != b || branch.variables[a.variable].counts().0 > 1)
    });

    // Classes of terms that are equal, and not null, in every match.
    let mut classes: Vec<Vec<Term>> = Vec::new();
    for link in links {
        let touched = classes.extract_if(.., |class| link.iter().any(|term| class.contains(term)));
        let merged = touched.flatten().chain(link.clone()).collect();
        classes.push(merged);
    }
    let certain = classes.len();
    // With one variable searched, the others can be tied to any term of it.
    let unsearched = (0..branch.variables.len()).filter(|index| branch.searched >> index & 1 == 0);
    for term in unsearched.flat_map(qualifiers).flatten().filter(searched) {
        if !classes.iter().any(|class| class.contains(&term)) {
            classes.push(vec![term]);
        }
    }

    let term = |class: &[Term], index: usize| {
        let variable = &branch.variables[index];
        if !variable.is_selective() {
            return class.iter().find(|term| term.variable == index).cloned();
        }
        // A chain says nothing about which event comes NEXT.
        let chain_suffices = variable.role == crate::language::Role::Positive;
        qualifiers(index).find_map(|[a, b]| {
            let (own, other) = if a.variable == index { (a, b) } else { (b, a) };
            let tied = own.variable == index && (own != other || chain_suffices);
            (tied && class.contains(&other)).then_some(own)
        })
    };
    let mut parts: Vec<Part> = (classes.iter().enumerate())
        .filter_map(|(number, class)| {
            let terms = (0..branch.variables.len()).map(|index| term(class, index));
            Some(Part { terms: terms.collect::<Option<_>>()?, may_be_null: number >= certain })
        })
        .collect();
    parts.sort_by_cached_key(|part| Printer::stored(printer.streams).show(&part.terms[0].expr));
    parts
}
