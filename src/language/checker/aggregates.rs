//! Aggregates: of a repeated variable's elements, or rolling over a stream's history.

use super::expression::{Clause, Inside, Scope};
use super::parts::Mentions;
use super::{Checker, only};
use crate::event::Micros;
use crate::language::syntax::{Call, Form, Node};
use crate::language::tree::*;

pub(super) const FOLDS: &[(&str, Fold)] = &[
    ("COUNT", Fold::Count),
    ("SUM", Fold::Sum),
    ("AVG", Fold::Avg),
    ("MIN", Fold::Min),
    ("MAX", Fold::Max),
    ("STDDEV", Fold::Stddev),
    ("FIRST", Fold::First),
    ("LAST", Fold::Last),
    ("LIST", Fold::List),
    ("MEDIAN", Fold::Percentile(Fraction::HALF)),
    ("PERCENTILE", Fold::Percentile(Fraction::HALF)),
    ("MIN_BY", Fold::MinBy),
    ("MAX_BY", Fold::MaxBy),
];

impl Checker<'_> {
    pub(super) fn aggregate(
        &mut self,
        fold: Fold,
        call: &Call,
        span: Span,
        scope: Scope,
    ) -> Option<ExprKind> {
        let function = self.function(fold, call, span)?;
        self.check_placement(function, call, span, scope)?;
        let inside = if call.over.is_some() { Inside::Rolling } else { Inside::Aggregate };
        let scope = Scope { inside, ..scope };
        let hidden = std::mem::replace(&mut self.hidden_items, self.items.len());
        let aggregate =
            self.arguments(function, call, scope).and_then(|argument| match call.over {
                Some(reach) => self.rolling(function, argument, reach, call, span, scope),
                None => self.of_elements(function, argument, span),
            });
        self.hidden_items = hidden;
        aggregate
    }

    /// The fold that the call means, given the one that its name stands for.
    fn function(&mut self, fold: Fold, call: &Call, span: Span) -> Option<Fold> {
        let (count, arguments) = match fold {
            Fold::MinBy | Fold::MaxBy => (2, "A.field, A.by"),
            _ if call.name.is_keyword("PERCENTILE") => (2, "A.field, 0.95"),
            _ => (1, "A.field"),
        };
        self.count_arguments(call, span, (count, count), arguments)?;
        match (fold, &call.arguments[..]) {
            (Fold::Count, _) if call.distinct => Some(Fold::CountDistinct),
            (Fold::List, _) if call.distinct => Some(Fold::ListDistinct),
            (Fold::Percentile(_), [_, rank]) => {
                let number =
                    if let Form::Literal(value) = &rank.form { value.as_f64() } else { None };
                number.and_then(Fraction::new).map(Fold::Percentile).or_else(|| {
                    let message = "PERCENTILE takes a constant from 0 to 1";
                    self.refuse(rank.span, message, "for the 95th, write PERCENTILE(A.field, 0.95)")
                })
            }
            _ => Some(fold),
        }
    }

    fn arguments(&mut self, function: Fold, call: &Call, scope: Scope) -> Option<Option<Expr>> {
        let (Fold::MinBy | Fold::MaxBy, [value, by]) = (function, &call.arguments[..]) else {
            return self.argument(function, &call.arguments[0], scope);
        };
        let pair =
            [self.event_argument(value, scope), self.argument(function, by, scope).flatten()];
        let kind = ExprKind::List(pair.into_iter().collect::<Option<_>>()?);
        Some(Some(Expr { kind, span: value.span.to(by.span) }))
    }

    fn check_placement(&mut self, fold: Fold, call: &Call, span: Span, scope: Scope) -> Option<()> {
        let name = call.name.text.to_uppercase();
        let is_rolling = call.over.is_some();
        let (message, help) = if matches!(scope.clause, Clause::Partition(_)) {
            ("a key can't hold an aggregate".into(), "make the key from the event's own fields")
        } else if scope.inside == Inside::Rolling
            || scope.inside == Inside::Aggregate && !is_rolling
        {
            let help = "write the inner one INTO a stream, and aggregate that in a second pattern";
            ("an aggregate can't stand inside another".into(), help)
        } else if call.distinct && !fold.is_distinct() {
            (format!("{name} takes no DISTINCT"), "only COUNT and LIST do")
        } else if call.filter.is_some() && !is_rolling {
            let help =
                "add OVER 1 HOUR, say; among a match's own events, write COUNT(IF(A.failed, 1))";
            ("FILTER needs OVER".into(), help)
        } else if is_rolling
            && matches!(
                fold,
                Fold::First
                    | Fold::Last
                    | Fold::List
                    | Fold::ListDistinct
                    | Fold::MinBy
                    | Fold::MaxBy
            )
        {
            let help = "OVER goes with COUNT, SUM, AVG, MIN, MAX, STDDEV, MEDIAN and PERCENTILE";
            (format!("{name} takes no OVER"), help)
        } else if call.step.is_some() && call.last.is_some() {
            ("STEP and LAST don't go together".into(), "LAST needs each event, so drop STEP")
        } else if call.step.is_some() && matches!(fold, Fold::Percentile(_)) {
            (format!("{name} takes no STEP"), "it needs each value, so drop STEP")
        } else if call.step == Some(0) || call.last == Some(0) {
            ("STEP and LAST must be more than 0".into(), "write it like STEP 1 HOUR or LAST 24")
        } else {
            return Some(());
        };
        self.refuse(span, message, help)
    }

    /// Some(None) for the `*` of `COUNT(*)`.
    fn argument(&mut self, function: Fold, node: &Node, scope: Scope) -> Option<Option<Expr>> {
        let needs_values = !matches!(
            function,
            Fold::Count
                | Fold::CountDistinct
                | Fold::First
                | Fold::Last
                | Fold::List
                | Fold::ListDistinct
        );
        match node.form {
            Form::Star(None) if function == Fold::Count => Some(None),
            _ if needs_values && self.variable_at(node).is_some() => {
                let own = self.field_named_like_its_event(node).filter(|_| {
                    self.variables.iter().all(|variable| variable.name == variable.stream)
                });
                own.map(Some).or_else(|| {
                    let (name, variable) = (function.name(), self.called(self.variable_at(node)?));
                    let help = format!("name a field, as in {name}({variable}.amount)");
                    self.refuse(node.span, format!("{name} can't take whole events"), help)
                })
            }
            _ => self.event_argument(node, scope).map(Some),
        }
    }

    fn of_elements(
        &mut self,
        function: Fold,
        argument: Option<Expr>,
        span: Span,
    ) -> Option<ExprKind> {
        let name = function.name();
        let mentions =
            argument.as_ref().map(|it| Mentions::of(it, self.repeated)).unwrap_or_default();
        let candidates = if mentions.named == 0 { self.repeated } else { mentions.elements };
        if candidates == 0 {
            let message = format!("{name} needs the events of a repeated variable, or OVER");
            let help = "repeat the variable among the events, as in A+, \
                        or add OVER 1 HOUR to aggregate its stream's history";
            return self.refuse(span, message, help);
        }
        let Some(variable) = only(candidates) else {
            let message = format!("{name} can't range over {} at once", self.listed(candidates));
            return self.refuse(span, message, "give each variable an aggregate of its own");
        };
        let argument = without_whole_event(function, argument);
        Some(ExprKind::Aggregate(Aggregate { function, variable, argument }.into()))
    }

    fn rolling(
        &mut self,
        function: Fold,
        mut argument: Option<Expr>,
        reach: Micros,
        call: &Call,
        span: Span,
        scope: Scope,
    ) -> Option<ExprKind> {
        let mut filter = match &call.filter {
            Some(filter) => Some(self.resolve(filter, scope)?),
            None => None,
        };
        let mut events = Vec::new();
        argument.iter_mut().chain(&mut filter).for_each(|expr| generalize(expr, &mut events));
        events.dedup();
        let event = match events[..] {
            [] => self.implied_variable(scope).map(|variable| (variable, Element::Each)),
            [event] => Some(event),
            _ => None,
        };
        let Some((variable, element)) = event else {
            let help =
                "use one variable throughout, as in COUNT(A) FILTER (WHERE A.failed) OVER 1m";
            return self.refuse(span, "an aggregate with OVER must name exactly one event", help);
        };
        self.first_rolling.get_or_insert(span);
        let argument = without_whole_event(function, argument);
        let aggregate = Aggregate { function, variable, argument };
        let &Call { step, last, excluding_current, .. } = call;
        Some(ExprKind::Rolling(
            Rolling { aggregate, element, filter, reach, step, last, excluding_current }.into(),
        ))
    }
}

/// `COUNT(A)` counts without reading the events.
fn without_whole_event(function: Fold, argument: Option<Expr>) -> Option<Expr> {
    argument.filter(|argument| match &argument.kind {
        ExprKind::Of { element: Element::Each, attribute: Attribute::Field(path), .. } => {
            function != Fold::Count || !path.is_empty()
        }
        _ => true,
    })
}

/// Makes `expr` speak of each event of the history, and lists the events that it named.
fn generalize(expr: &mut Expr, events: &mut Vec<(VariableId, Element)>) {
    if let ExprKind::Of { variable, element, .. } = &mut expr.kind {
        events.push((*variable, std::mem::replace(element, Element::Each)));
    }
    expr.for_each_child_mut(&mut |child| generalize(child, events));
}
