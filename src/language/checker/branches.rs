//! Multiplies `OR` out into branches, and flattens each branch's `SEQ` and `NEXT` into sequences.

use super::Checker;
use crate::event::Micros;
use crate::language::limits;
use crate::language::syntax::{Events, EventsForm, Operator};
use crate::language::tree::{Branch, Member, Repeat, Role, Span, VariableId, VariableSet};

const NOT_A_GROUP: &str = "NOT applies to a variable, or to variables joined by OR";

pub(super) type Sequence = Vec<Step>;

#[derive(Clone)]
pub(super) enum Step {
    Variable {
        variable: VariableId,
        role: Role,
        span: Span,
    },
    /// A `B?` that the branch goes without.
    Skipped(VariableId, Span),
    /// The two sides of `AND`.
    Both(Sequence, Sequence),
}

impl Step {
    pub(super) fn positives(&self) -> VariableSet {
        match self {
            Self::Variable { role: Role::Negated { .. }, .. } | Self::Skipped(..) => 0,
            Self::Variable { variable, .. } => 1 << variable,
            Self::Both(left, right) => positives(left) | positives(right),
        }
    }
}

pub(super) fn positives(steps: &[Step]) -> VariableSet {
    steps.iter().fold(0, |set, step| set | step.positives())
}

impl Checker<'_> {
    /// The branches, as yet without their parts. Empty if the events are too wrong to expand.
    pub(super) fn branches(&mut self, events: &Events) -> Vec<Branch> {
        if count_branches(events) > limits::BRANCHES {
            let message = format!(
                "the ORs and optional steps make more than the limit of {} branches",
                limits::BRANCHES
            );
            let help = "where the choices share a stream, use one variable and put the OR in WHERE";
            self.error(events.span, message, help);
            return Vec::new();
        }
        let sequences = self.expand(events, &mut 0).unwrap_or_default();
        let branch = |steps: &Sequence| {
            self.check_branch(steps, events.span);
            let mut members = Vec::new();
            place(steps, (0, 0), &mut members);
            members.shrink_to_fit();
            Branch { members, parts: Vec::new() }
        };
        sequences.iter().map(branch).collect()
    }

    /// One sequence for each branch. `next` counts the variables, which are in written order.
    fn expand(&mut self, events: &Events, next: &mut VariableId) -> Option<Vec<Sequence>> {
        let (operator, left, right) = match &events.form {
            EventsForm::Variable(..) => {
                return Some(vec![vec![step(next, Role::Positive, events.span)]]);
            }
            EventsForm::Optional(_) => {
                let skipped = Step::Skipped(*next, events.span);
                return Some(vec![vec![step(next, Role::Positive, events.span)], vec![skipped]]);
            }
            EventsForm::Not(inner, reach, _) => {
                let mut steps = Vec::new();
                self.negate(inner, *reach, events.span, next, &mut steps)?;
                return Some(vec![steps]);
            }
            EventsForm::Pair(operator, left, right) => (*operator, left, right),
        };
        let mut lefts = self.expand(left, next)?;
        let rights = match (operator, &right.form) {
            (Operator::Next, EventsForm::Variable(..)) => {
                vec![vec![step(next, Role::Next, right.span)]]
            }
            (Operator::Next, form) => {
                let help = match form {
                    EventsForm::Not(..) => "write SEQ NOT here",
                    EventsForm::Optional(_) => {
                        "write SEQ here: an optional step takes any event that fits"
                    }
                    EventsForm::Pair(Operator::Or, ..) => {
                        "for whichever comes first, write A SEQ NOT (B2 OR C2) SEQ (B OR C), where B2 and C2 \
                         repeat B and C; on one stream, use one variable and put the OR in WHERE"
                    }
                    EventsForm::Pair(Operator::And, ..) => {
                        "write SEQ here, or give the two an order: A NEXT B NEXT C"
                    }
                    _ => "drop the parentheses: A NEXT B SEQ C",
                };
                self.error(right.span, "the right side of NEXT must be one variable", help);
                self.expand(right, next)?
            }
            _ => self.expand(right, next)?,
        };
        if operator == Operator::Or {
            lefts.extend(rights);
            return Some(lefts);
        }
        let join = |left: &Sequence, right: &Sequence| match operator {
            Operator::And => vec![Step::Both(left.clone(), right.clone())],
            _ => [left.as_slice(), right].concat(),
        };
        Some(lefts.iter().flat_map(|left| rights.iter().map(|right| join(left, right))).collect())
    }

    /// `NOT (M OR N)` is `NOT M SEQ NOT N`.
    fn negate(
        &mut self,
        events: &Events,
        reach: Option<Micros>,
        span: Span,
        next: &mut VariableId,
        steps: &mut Sequence,
    ) -> Option<()> {
        match &events.form {
            EventsForm::Variable(_, Repeat::Once) => {
                steps.push(step(next, Role::Negated { reach }, span));
                Some(())
            }
            EventsForm::Pair(Operator::Or, left, right) => {
                self.negate(left, reach, span, next, steps)?;
                self.negate(right, reach, span, next, steps)
            }
            EventsForm::Variable(name, _) => {
                let help = format!("for fewer than 3, say, collect them: {}[0:2]", name.text);
                self.refuse(events.span, "a negated variable takes no count", help)
            }
            EventsForm::Optional(_) => {
                self.refuse(events.span, "a negated variable can't be optional", "drop the `?`")
            }
            EventsForm::Not(..) => self.refuse(events.span, NOT_A_GROUP, "write a single NOT"),
            EventsForm::Pair(operator, ..) => {
                let help = match operator {
                    Operator::And => {
                        "for neither, write NOT (B OR C); for not both, write \
                         `PATTERN both := B AND C ... INTO pairs`, and here NOT P with `pairs AS P`"
                    }
                    _ => {
                        "write `PATTERN pair := B SEQ C ... INTO pairs`, and here NOT P with `pairs AS P`"
                    }
                };
                self.refuse(events.span, NOT_A_GROUP, help)
            }
        }
    }
}

fn step(next: &mut VariableId, role: Role, span: Span) -> Step {
    *next += 1;
    Step::Variable { variable: *next - 1, role, span }
}

fn count_branches(events: &Events) -> usize {
    match &events.form {
        EventsForm::Variable(..) | EventsForm::Not(..) => 1,
        EventsForm::Optional(_) => 2,
        EventsForm::Pair(Operator::Or, left, right) => {
            count_branches(left).saturating_add(count_branches(right))
        }
        EventsForm::Pair(_, left, right) => {
            count_branches(left).saturating_mul(count_branches(right))
        }
    }
}

/// Lists the variables of `steps`, given the positive ones before and after the whole sequence.
fn place(steps: &[Step], around: (VariableSet, VariableSet), members: &mut Vec<Member>) {
    let (mut earlier, mut later) = (around.0, around.1 | positives(steps));
    for step in steps {
        let own = step.positives();
        later &= !own;
        match *step {
            Step::Variable { variable, role, .. } => {
                members.push(Member { variable, role, earlier, later, skipped: false });
            }
            Step::Skipped(variable, _) => {
                let role = Role::Negated { reach: None };
                members.push(Member { variable, role, earlier, later, skipped: true });
            }
            Step::Both(ref left, ref right) => {
                place(left, (earlier, later), members);
                place(right, (earlier, later), members);
            }
        }
        earlier |= own;
    }
}
