//! Finds what rules out whole stretches of a variable's stored events: comparisons of times or
//! fields with other variables, and the last event that would block or come `NEXT`.

use crate::event::{Micros, Value};
use crate::language::{Arithmetic, Comparison, Element, Repeat, Role, members};
use crate::plan::expr::{Expr, flip};
use crate::plan::pattern::{Branch, Condition, Fence, Limit, Range};

pub fn apply(branch: &mut Branch) {
    for index in members(branch.searched) {
        let qualifiers = members(branch.searched).flat_map(|one| &branch.variables[one].qualifiers);
        let ranges = (branch.tests.iter().chain(qualifiers))
            .filter_map(|one| time_range(one, index, branch).or_else(|| field_range(one, index)));
        branch.variables[index].ranges = ranges.collect();
        branch.variables[index].fences = fences(branch, index);
    }
}

/// A comparison as `own op other`, where only `own` names `variable`, and `other` has one value
/// however many elements there are.
pub fn facing(condition: &Condition, variable: usize) -> Option<(&Expr, Comparison, &Expr)> {
    let Expr::Compare(comparison, sides) = &condition.expr else { return None };
    if condition.from_second
        || condition.needs == Condition::FINISHED
        || condition.each.is_some_and(|each| usize::from(each) != variable)
    {
        return None;
    }
    let [left, right] = &**sides;
    [(left, *comparison, right), (right, flip(*comparison), left)].into_iter().find(
        |(own, _, other)| {
            let others = other.variables();
            own.variables() == 1 << variable
                && others != 0
                && others >> variable & 1 == 0
                && !other.may_be_absent()
        },
    )
}

fn field_range(condition: &Condition, variable: usize) -> Option<Range> {
    match facing(condition, variable)? {
        (_, Comparison::NotEqual | Comparison::Equal, _) => None,
        (Expr::Field(field), comparison, other) if field.place.element == Element::Each => {
            let limit = Limit::Field { slot: field.slot as usize, value: other.clone() };
            Some(Range { comparison, needs: other.variables(), limit })
        }
        _ => None,
    }
}

/// Any spelling of `TIME(A) < TIME(B) + d`, such as `TIME(A) - TIME(B) < d`.
fn time_range(condition: &Condition, variable: usize, branch: &Branch) -> Option<Range> {
    let Expr::Compare(comparison, sides) = &condition.expr else { return None };
    let mut sum = Sum::default();
    sum.add(&sides[0], 1)?;
    sum.add(&sides[1], -1)?;
    let (sign, other) = match sum.times[..] {
        [(own, sign), (other, opposite)] | [(other, opposite), (own, sign)]
            if own == variable && other != variable && sign == -opposite =>
        {
            (sign, other)
        }
        _ => return None,
    };
    let usable = !condition.from_second
        && *comparison != Comparison::NotEqual
        && branch.variables[other].repeat == Repeat::Once;
    usable.then_some(Range {
        comparison: if sign > 0 { *comparison } else { flip(*comparison) },
        needs: 1 << other,
        limit: Limit::Time { other, offset: sum.offset.checked_mul(-sign)? },
    })
}

/// Signed times of variables, plus a duration.
#[derive(Default)]
struct Sum {
    times: Vec<(usize, i64)>,
    offset: Micros,
}

impl Sum {
    fn add(&mut self, expr: &Expr, sign: i64) -> Option<()> {
        match expr {
            Expr::Time(place) if place.element == Element::Each => {
                self.times.push((place.variable.into(), sign));
            }
            Expr::Constant(Value::Duration(length)) => {
                self.offset = self.offset.checked_add(length.checked_mul(sign)?)?;
            }
            Expr::Arithmetic(how @ (Arithmetic::Add | Arithmetic::Subtract), sides) => {
                self.add(&sides[0], sign)?;
                self.add(&sides[1], if *how == Arithmetic::Add { sign } else { -sign })?;
            }
            _ => return None,
        }
        Some(())
    }
}

/// Only where `variable` is the whole step ahead of the blocker, and every stored blocker counts.
fn fences(branch: &Branch, variable: usize) -> Vec<Fence> {
    let positive = branch.select(|one| !one.is_negated());
    let up_to_here = branch.variables[variable].earlier | 1 << variable;
    let fence = |(blocker, next): (usize, &crate::plan::pattern::Variable)| {
        if next.earlier != up_to_here || !next.qualifiers.is_empty() {
            return None;
        }
        let until = match next.role {
            Role::Next => blocker,
            // Otherwise the blocker might be one of the match's own events.
            Role::Negated { .. } if next.earlier | next.later == positive => {
                members(next.later & branch.searched)
                    .find(|&until| branch.variables[until].later | 1 << until == next.later)?
            }
            _ => return None,
        };
        Some(Fence { blocker, until })
    };
    branch.variables.iter().enumerate().filter_map(fence).collect()
}
