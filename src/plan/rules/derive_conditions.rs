//! Adds the conditions that follow from others: `A.id = B.id AND B.id = C.id` gives `A.id = C.id`,
//! for a hash join in any order, and `A.v < B.v AND B.v < 10` gives `A.v < 10`, for a filter.

use crate::language::{Comparison, Element, Repeat, members};
use crate::plan::expr::{Expr, Field, flip};
use crate::plan::pattern::{Branch, Condition};
use crate::plan::print::Printer;

/// Past this many comparisons, the planning would cost more than the rule is likely to save.
const MOST_FACTS: usize = 64;

/// `field comparison other`, where `other` is a field or a constant.
type Fact = (Field, Comparison, Expr);

pub fn apply(branch: &mut Branch, printer: Printer) {
    let qualifiers = members(branch.searched).flat_map(|index| &branch.variables[index].qualifiers);
    let mut facts = Vec::new();
    for condition in branch.tests.iter().chain(qualifiers).filter(|one| one.each.is_none()) {
        learn(&condition.expr, branch, &mut facts);
    }
    let mut next = 0;
    while next < facts.len() && facts.len() < MOST_FACTS {
        for earlier in 0..next {
            for (link, rest) in [(earlier, next), (next, earlier)] {
                let Some(fact) = chain(&facts[link], &facts[rest]) else { continue };
                if facts.len() < MOST_FACTS
                    && !facts.iter().any(|known| same(known, &fact, printer))
                {
                    let (field, comparison, other) = fact;
                    let expr = Expr::Compare(comparison, Box::new([Expr::Field(field), other]));
                    learn(&expr, branch, &mut facts);
                    // A selective variable's tests don't narrow its feed, so they would gain nothing.
                    if members(expr.variables()).all(|one| !branch.variables[one].is_selective()) {
                        branch.tests.push(Condition::plain(expr));
                    }
                }
            }
        }
        next += 1;
    }
}

fn learn(expr: &Expr, branch: &Branch, facts: &mut Vec<Fact>) {
    let Expr::Compare(comparison, sides) = expr else { return };
    let plain = |side: &Expr| match side {
        Expr::Field(Field { place, .. }) => {
            place.element == Element::Each
                && branch.variables[usize::from(place.variable)].repeat == Repeat::Once
        }
        other => matches!(other, Expr::Constant(_)),
    };
    let [left, right] = &**sides;
    if *comparison == Comparison::NotEqual || !plain(left) || !plain(right) {
        return;
    }
    for (side, comparison, other) in [(left, *comparison, right), (right, flip(*comparison), left)]
    {
        if let Expr::Field(field) = side {
            facts.push((*field, comparison, other.clone()));
        }
    }
}

/// From `a ? b` and `b ? c`, what holds of `a` and `c`.
fn chain((a, first, middle): &Fact, (b, second, c): &Fact) -> Option<Fact> {
    use Comparison::*;
    if !matches!(middle, Expr::Field(middle) if middle == b) {
        return None;
    }
    let comparison = match (*first, *second) {
        (Equal, other) | (other, Equal) => other,
        (LessOrEqual, LessOrEqual) | (GreaterOrEqual, GreaterOrEqual) => *first,
        (Less | LessOrEqual, Less | LessOrEqual) => Less,
        (Greater | GreaterOrEqual, Greater | GreaterOrEqual) => Greater,
        _ => return None,
    };
    let useful = match c {
        Expr::Field(c) => comparison == Equal && c.place != a.place,
        _ => true,
    };
    useful.then(|| (*a, comparison, c.clone()))
}

fn same(known: &Fact, new: &Fact, printer: Printer) -> bool {
    (known.0, known.1) == (new.0, new.1)
        && known.2.place() == new.2.place()
        && printer.show(&known.2) == printer.show(&new.2)
}
