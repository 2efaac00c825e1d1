//! Where negations, `NEXT` and collections may stand in a branch.

use super::branches::{Step, positives};
use super::{Checker, has, only};
use crate::language::limits;
use crate::language::tree::{Repeat, Role, Span, VariableId, members};

/// Past this, the combinations of `A[n]` are more than anyone means to read.
const MODEST_COMBINATION: u32 = 3;

impl Checker<'_> {
    pub(super) fn check_branch(&mut self, steps: &[Step], events: Span) {
        let positive = positives(steps);
        let mut combined = 0;
        for variable in members(positive) {
            if let Repeat::Times(count) = self.variables[variable].repeat {
                combined += u64::from(count);
                self.check_combination(variable, count, combined);
            }
        }
        if let Some(Step::Skipped(_, span)) =
            steps.iter().find(|it| matches!(it, Step::Skipped(..)))
            && positive == 0
        {
            self.refuse_optional(*span);
        } else if positive == 0 {
            let span = match steps {
                [Step::Variable { span, .. }] => *span,
                _ => events,
            };
            let help = "say what starts the wait, as in Beat SEQ NOT Later FOR 1 MINUTE";
            self.error(span, "a NOT needs an event that does happen, before or after it", help);
        } else if members(positive).all(|variable| self.may_be_empty(variable)) {
            let variable = positive.trailing_zeros() as usize;
            let help = format!("write {}+ for one or more", self.called(variable));
            self.error(self.places[variable], "this could match with no event at all", help);
        } else {
            self.check_sequence(steps, false);
        }
    }

    fn check_combination(&mut self, variable: VariableId, count: u32, combined: u64) {
        let (name, place) = (self.called(variable), self.places[variable]);
        let help = format!(
            "write {name}[{count}+] for at least {count}, or {name}[NEXT {count}] for {count} in a row"
        );
        if combined > limits::COMBINED_EVENTS {
            let limit = limits::COMBINED_EVENTS;
            self.error(place, format!("a branch may combine at most {limit} events by [n]"), help);
        } else if count > MODEST_COMBINATION {
            let message = format!(
                "{name}[{count}] matches every combination of {count} events, which multiplies matches"
            );
            self.warn(place, message, help);
        }
    }

    fn may_be_empty(&self, variable: VariableId) -> bool {
        matches!(self.variables[variable].repeat, Repeat::Collection { min: 0, .. })
    }

    fn check_sequence(&mut self, steps: &[Step], inside_and: bool) {
        // The variables of the nearest positive step so far.
        let mut before = 0;
        let mut after = positives(steps);
        let mut follows_not = false;
        let mut optional = None;
        for step in steps {
            let own = step.positives();
            after &= !own;
            let collection_before = only(before & self.collections);
            match *step {
                Step::Both(ref left, ref right) => {
                    self.check_sequence(left, true);
                    self.check_sequence(right, true);
                }
                Step::Skipped(_, span) if before == 0 || after == 0 => self.refuse_optional(span),
                Step::Skipped(_, span) => optional = Some(span),
                Step::Variable { variable, .. }
                    if let Some(span) = optional
                        && own != 0
                        && after == 0
                        && self.may_be_empty(variable) =>
                {
                    let name = self.called(variable);
                    let message =
                        format!("when {name} is empty, no event follows this optional step");
                    self.error(span, message, format!("write {name}+"));
                }
                Step::Variable { role: Role::Negated { reach }, span, .. } => {
                    let at_an_end = before == 0 || after == 0;
                    self.check_negation(span, reach.is_some(), at_an_end, inside_and);
                }
                Step::Variable { variable, role: Role::Next, span } => {
                    self.check_next(variable, span, before != 0, collection_before);
                }
                Step::Variable { variable, span, .. } if has(self.collections, variable) => {
                    let ends_after_not = follows_not && after == 0;
                    self.check_collection(
                        variable,
                        span,
                        collection_before,
                        inside_and,
                        ends_after_not,
                    );
                }
                Step::Variable { .. } => {}
            }
            follows_not = own == 0;
            optional = optional.filter(|_| own == 0);
            before = if follows_not { before } else { own };
        }
    }

    fn refuse_optional(&mut self, span: Span) {
        let message = "an optional step must stand between two positive steps";
        self.error(span, message, "at either end, write B* for all such events, or none");
    }

    fn check_negation(&mut self, span: Span, has_for: bool, at_an_end: bool, inside_and: bool) {
        if inside_and && at_an_end {
            let help = "place it in time with SEQ: A SEQ NOT B for none after A, \
                        NOT B SEQ A for none before";
            self.error(span, "a side of AND may not begin or end with NOT", help);
        } else if has_for && !at_an_end {
            let message = "FOR is allowed only before the first or after the last positive step";
            self.error(span, message, "drop the FOR: between two steps, NOT covers the whole gap");
        } else if has_for && self.has_edges() {
            let help = "drop the FOR to search to the window's edge, or use a plain WITHIN";
            self.error(span, format!("FOR is not allowed under {}", self.edged_windows()), help);
        }
    }

    fn check_next(
        &mut self,
        variable: VariableId,
        span: Span,
        has_step_before: bool,
        collection_before: Option<VariableId>,
    ) {
        let collection =
            Some(variable).filter(|it| has(self.collections, *it)).or(collection_before);
        if !has_step_before {
            self.error(span, "NEXT needs a positive step before it", "write SEQ instead of NEXT");
        } else if let Some(collection) = collection {
            let name = self.called(collection);
            let help = format!("write SEQ instead of NEXT, or make it a run: {name}[NEXT 1+]");
            self.error(self.places[collection], "a collection may not touch a NEXT", help);
        }
    }

    fn check_collection(
        &mut self,
        variable: VariableId,
        span: Span,
        collection_before: Option<VariableId>,
        inside_and: bool,
        ends_after_not: bool,
    ) {
        let name = self.called(variable);
        if inside_and {
            let help = format!("order the steps with SEQ, or ask for a fixed number: {name}[2]");
            self.error(span, "a collection may not stand inside AND", help);
        } else if let Some(other) = collection_before {
            let message = format!(
                "nothing marks where the collection {} ends and {name} begins",
                self.called(other)
            );
            let help =
                format!("put a plain variable between them, or make one a run: {name}[NEXT 1+]");
            self.error(span, message, help);
        } else if ends_after_not && self.may_be_empty(variable) {
            let message = format!("when {name} is empty, nothing ends the NOT before it");
            self.error(span, message, format!("write {name}+, or move the NOT after {name}"));
        }
    }
}
