//! Calls: which function is meant, whether it has its arguments, and whether its constants are valid.

use super::Checker;
use super::aggregates::FOLDS;
use super::expression::Scope;
use crate::event::Value;
use crate::language::calendar::{CalendarUnit, DatePart};
use crate::language::diagnostic::nearest;
use crate::language::function::{Function, SIGNATURES};
use crate::language::notation::parse_network;
use crate::language::syntax::{Call, Form, Name, Node};
use crate::language::tree::{Attribute, Expr, ExprKind, Span};
use crate::language::zone::{parse_zone, zone_trap};

const OF_A_RECORD: &[(&str, Attribute)] = &[
    ("TIME", Attribute::Time),
    ("KEY", Attribute::RecordKey),
    ("TOPIC", Attribute::Topic),
    ("PARTITION", Attribute::Partition),
    ("OFFSET", Attribute::Offset),
];

/// Names from other dialects, and what to write for each.
const ELSEWHERE: &[(&str, &str)] = &[
    ("NOW", "matches don't depend on the wall clock; TIME(A) is the time of an event"),
    ("PREV", "the element before is A[i-1]"),
    ("LAG", "the element before is A[i-1]"),
    ("IFNULL", "write COALESCE"),
    ("NVL", "write COALESCE"),
    ("LEN", "write LENGTH"),
    ("SIZE", "write LENGTH"),
    ("REGEXP_LIKE", "write MATCHES"),
    ("ARRAY_AGG", "write LIST"),
    ("COLLECT", "write LIST"),
    ("MOD", "write a % b"),
    ("EXISTS", "write ANY(list, item -> condition)"),
    ("ANY_MATCH", "write ANY(list, item -> condition)"),
    ("ARG_MAX", "write MAX_BY"),
    ("ARG_MIN", "write MIN_BY"),
    ("QUANTILE", "write PERCENTILE(A.field, 0.95)"),
    ("PERCENTILE_CONT", "write PERCENTILE(A.field, 0.95)"),
    ("JSON_EXTRACT", "write PARSE_JSON(text).field"),
    ("JSON_VALUE", "write PARSE_JSON(text).field"),
    ("DURATION", "write DURATION without parentheses"),
];

impl Checker<'_> {
    pub(super) fn call(&mut self, call: &Call, span: Span, scope: Scope) -> Option<ExprKind> {
        let is = |name: &str| call.name.is_keyword(name);
        if let Some((_, fold)) = FOLDS.iter().find(|(name, _)| is(name)) {
            return self.aggregate(*fold, call, span, scope);
        }
        let kind = if let Some(known) = SIGNATURES.iter().find(|known| is(known.name)) {
            self.count_arguments(call, span, (known.least, known.most), known.arguments)?;
            if known.function == Function::DateTrunc
                && let Form::Name(unit) = &call.arguments[0].form
                && CalendarUnit::parse(&unit.text).is_some()
            {
                let help =
                    format!("put it in quotes: DATE_TRUNC('{}', ...)", unit.text.to_lowercase());
                return self.refuse(unit.span, "the unit of DATE_TRUNC is text", help);
            }
            let arguments = self.resolve_all(&call.arguments, scope)?;
            self.check_constants(known.function, &arguments);
            ExprKind::Call(known.function, arguments)
        } else if is("COALESCE") {
            self.count_arguments(call, span, (1, usize::MAX), "value, ...")?;
            ExprKind::Coalesce(self.resolve_all(&call.arguments, scope)?)
        } else if is("IF") {
            self.conditional(call, span, scope)?
        } else {
            self.of_a_record(call, span, scope)?
        };
        self.refuse_modifiers(call, span)?;
        Some(kind)
    }

    fn refuse_modifiers(&mut self, call: &Call, span: Span) -> Option<()> {
        if !call.distinct && call.filter.is_none() && call.over.is_none() {
            return Some(());
        }
        let name = call.name.text.to_uppercase();
        let message =
            format!("{name} is not an aggregate, so it takes no DISTINCT, FILTER or OVER");
        self.refuse(span, message, "they go with an aggregate, as in ROUND(AVG(A.x) OVER 1 HOUR)")
    }

    pub(super) fn count_arguments(
        &mut self,
        call: &Call,
        span: Span,
        (least, most): (usize, usize),
        arguments: &str,
    ) -> Option<()> {
        let given = call.arguments.len();
        if (least..=most).contains(&given) {
            return Some(());
        }
        let name = call.name.text.to_uppercase();
        let plural = if least == 1 { "" } else { "s" };
        let wanted = match most {
            usize::MAX => format!("at least {least} argument{plural}"),
            _ if least == most => format!("{least} argument{plural}"),
            _ => format!("{least} or {most} arguments"),
        };
        let help = match name.as_str() {
            "MIN" if given > 1 => "for the smallest of several values, write LEAST".into(),
            "MAX" if given > 1 => "for the largest of several values, write GREATEST".into(),
            _ => format!("write {name}({arguments})"),
        };
        self.refuse(span, format!("{name} takes {wanted}, not {given}"), help)
    }

    /// `IF(condition, then [, otherwise])`
    fn conditional(&mut self, call: &Call, span: Span, scope: Scope) -> Option<ExprKind> {
        self.count_arguments(call, span, (2, 3), "condition, then, otherwise")?;
        let mut arguments = self.resolve_all(&call.arguments, scope)?.into_iter();
        let arm = arguments.next().zip(arguments.next())?;
        let otherwise =
            arguments.next().unwrap_or(Expr { kind: ExprKind::Literal(Value::Null), span });
        Some(ExprKind::Case(vec![arm], otherwise.into()))
    }

    /// `TIME(A)`, `HEADER(A[2], 'name')` and their like.
    fn of_a_record(&mut self, call: &Call, span: Span, scope: Scope) -> Option<ExprKind> {
        let attribute = if call.name.is_keyword("HEADER") {
            self.count_arguments(call, span, (2, 2), "A, 'name'")?;
            let name = &call.arguments[1];
            let Form::Literal(Value::Str(header)) = &name.form else {
                let message = "a header's name must be text in quotes";
                return self.refuse(name.span, message, "write it like HEADER(A, 'trace-id')");
            };
            Attribute::Header(header.clone())
        } else {
            let known = OF_A_RECORD.iter().find(|(name, _)| call.name.is_keyword(name));
            let (_, attribute) = known.or_else(|| self.unknown_function(&call.name))?;
            self.count_arguments(call, span, (1, 1), "A")?;
            attribute.clone()
        };
        match self.event_argument(&call.arguments[0], scope)?.kind {
            ExprKind::Of { variable, element, attribute: Attribute::Field(path) }
                if path.is_empty() =>
            {
                Some(ExprKind::Of { variable, element, attribute })
            }
            other => {
                let (name, first) = (call.name.text.to_uppercase(), self.called(0));
                let help = match other {
                    ExprKind::Aggregate(_) => {
                        "put the aggregate outside, as in FIRST(TIME(A))".into()
                    }
                    _ => format!("give it one of the variables, such as {first}"),
                };
                self.refuse(call.arguments[0].span, format!("{name} takes a variable"), help)
            }
        }
    }

    /// An argument where a variable's name stands for its event.
    pub(super) fn event_argument(&mut self, node: &Node, scope: Scope) -> Option<Expr> {
        match self.variable_at(node) {
            Some(_) => self.root(node, scope),
            None => self.resolve(node, scope),
        }
    }

    fn unknown_function<T>(&mut self, name: &Name) -> Option<T> {
        let known = (SIGNATURES.iter().map(|known| known.name))
            .chain(FOLDS.iter().map(|(name, _)| *name))
            .chain(OF_A_RECORD.iter().map(|(name, _)| *name))
            .chain(["ALL", "ANY", "CAST", "COALESCE", "HEADER", "IF", "LOOKUP"]);
        let help = match ELSEWHERE.iter().find(|(foreign, _)| name.is_keyword(foreign)) {
            Some((_, help)) => (*help).into(),
            None => match nearest(&name.text, known) {
                Some(meant) => format!("did you mean {meant}?"),
                None => "docs/language.md lists the functions".into(),
            },
        };
        self.refuse(name.span, format!("there is no function `{}`", name.text), help)
    }

    fn check_constants(&mut self, function: Function, arguments: &[Expr]) {
        let constants = arguments.iter().skip(1).filter_map(constant);
        match function {
            Function::Matches | Function::RegexpExtract => self.check_regex(arguments),
            Function::InCidr => {
                constants.for_each(|(value, span)| self.check_networks(value, span));
                let lists = arguments.iter().filter(|it| matches!(it.kind, ExprKind::List(_)));
                let items = lists.flat_map(Expr::children).filter_map(constant);
                items.for_each(|(value, span)| self.check_networks(value, span));
            }
            Function::Hour | Function::Weekday => {
                constants.for_each(|(zone, span)| self.check_zone(zone, span));
            }
            Function::DateTrunc | Function::DatePart => {
                if let Some((unit, span)) = arguments.first().and_then(constant) {
                    let name = unit.as_str().unwrap_or_default();
                    let (is_known, advice) = match function {
                        Function::DatePart => (DatePart::parse(name).is_some(), DatePart::ADVICE),
                        _ => (CalendarUnit::parse(name).is_some(), CalendarUnit::ADVICE),
                    };
                    if !is_known {
                        self.error(
                            span,
                            format!("{unit} is not a unit of {}", function.name()),
                            advice,
                        );
                    }
                }
                arguments
                    .iter()
                    .skip(2)
                    .filter_map(constant)
                    .for_each(|(zone, span)| self.check_zone(zone, span));
            }
            _ => {}
        }
    }

    pub(super) fn check_zone(&mut self, zone: &Value, span: Span) {
        if zone.as_str().and_then(parse_zone).is_none() {
            let help = "write it like 'Europe/Berlin', 'UTC' or '+05:30'";
            self.error(span, format!("{zone} is not a time zone"), help);
        } else if let Some(trap) = zone.as_str().and_then(zone_trap) {
            self.warn(span, trap, "an offset such as 'UTC+8' counts to the east");
        }
    }

    fn check_networks(&mut self, value: &Value, span: Span) {
        let networks = match value {
            Value::List(items) => items,
            one => std::slice::from_ref(one),
        };
        if let Some(bad) = networks.iter().find(|it| it.as_str().and_then(parse_network).is_none())
        {
            let help = "write it like '10.0.0.0/8' or '2001:db8::/32'";
            self.error(span, format!("{bad} is not a network"), help);
        }
    }
}

fn constant(argument: &Expr) -> Option<(&Value, Span)> {
    match &argument.kind {
        ExprKind::Literal(value) if !value.is_null() => Some((value, argument.span)),
        _ => None,
    }
}
