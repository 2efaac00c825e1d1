//! The events of a pattern: what stands between `:=` and `FROM`.

use super::{Parse, Parser, or_help};
use crate::language::diagnostic::Diagnostic;
use crate::language::lexer::Kind;
use crate::language::limits;
use crate::language::syntax::{Events, EventsForm, Operator};
use crate::language::tree::{Repeat, Span};

const COUNTS: &str = "write A[3], A[3+], A[3:5], A+, A* or a run such as A[NEXT 3]";

impl Parser<'_> {
    /// `A SEQ B AND C`: one precedence, grouped to the left.
    pub(super) fn events(&mut self) -> Parse<Events> {
        let start = self.span();
        let mut left = self.step()?;
        let (mut before, mut warned) = (None, false);
        loop {
            let at = self.span();
            let Some(operator) = self.operator()? else { return Ok(left) };
            let is_ordered = |operator| matches!(operator, Operator::Seq | Operator::Next);
            let differs = |other| other != operator && !(is_ordered(other) && is_ordered(operator));
            if before.replace(operator).is_some_and(differs) && !warned {
                warned = true;
                self.diagnostics.push(self.mixed_operators(self.since(at)));
            }
            let form = EventsForm::Pair(operator, left.into(), self.step()?.into());
            left = Events { form, span: self.since(start) };
        }
    }

    fn mixed_operators(&self, operator: Span) -> Diagnostic {
        let word = self.slice(operator);
        let message =
            format!("operators group to the left, so this {word} applies to all before it");
        Diagnostic::warning(operator, message)
            .help("add parentheses to say which is meant, as in (A AND B) SEQ C or A AND (B SEQ C)")
    }

    fn operator(&mut self) -> Parse<Option<Operator>> {
        Ok(if self.eat_keyword("SEQ") {
            Some(Operator::Seq)
        } else if self.eat_keyword("NEXT") {
            Some(Operator::Next)
        } else if self.eat_keyword("AND") || self.eat(Kind::And) {
            Some(Operator::And)
        } else if self.eat_keyword("OR") || self.eat(Kind::Or) {
            Some(Operator::Or)
        } else if self.eat_keyword("ANY") {
            self.expect_keyword("NEXT")?;
            Some(Operator::Seq)
        } else {
            None
        })
    }

    /// ```text
    /// A[3]    (A OR B)    NOT N FOR 5s
    /// ```
    fn step(&mut self) -> Parse<Events> {
        let start = self.span();
        if !(self.eat_keyword("NOT") || self.eat(Kind::Not)) {
            let step = self.group_or_variable()?;
            if self.at("FOR") {
                let error = Diagnostic::error(self.span(), "FOR goes only with NOT");
                let help = "for a state that lasts, say that its end doesn't come: \
                            Hot SEQ NOT Cool FOR 30 SECONDS";
                return Err(error.help(help).into());
            }
            return Ok(step);
        }
        let negated = self.group_or_variable()?;
        let reach = self.eat_keyword("FOR").then(|| self.duration()).transpose()?;
        Ok(Events { form: EventsForm::Not(negated.into(), reach), span: self.since(start) })
    }

    fn group_or_variable(&mut self) -> Parse<Events> {
        let start = self.span();
        if self.eat(Kind::Open) {
            let group = self.nested(Self::events)?;
            self.expect(Kind::Close, "SEQ, NEXT, AND, OR or `)`")?;
            let after = self.span();
            if self.quantifier()? != Repeat::Once {
                let message = "a count applies to a variable, not to a group";
                self.diagnostics.push(Diagnostic::error(self.since(after), message).help(
                    "write the group's matches INTO a stream, and count them in a second pattern",
                ));
            }
            return Ok(group);
        }
        if self.at("NOT") {
            return Err(self.expected("a variable").help("write a single NOT").into());
        }
        let name = self.long_name("a variable")?;
        self.variables += 1;
        if self.variables > limits::VARIABLES {
            return Err(limits::too_many_variables(name.span).into());
        }
        let form = EventsForm::Variable(name, self.quantifier()?);
        Ok(Events { form, span: self.since(start) })
    }

    fn quantifier(&mut self) -> Parse<Repeat> {
        let start = self.span();
        if self.eat(Kind::Plus) {
            return Ok(Repeat::Collection { min: 1, max: None });
        } else if self.eat(Kind::Star) {
            return Ok(Repeat::Collection { min: 0, max: None });
        } else if !self.eat(Kind::OpenBracket) {
            return Ok(Repeat::Once);
        }
        let repeat = or_help(self.bracketed_count(), COUNTS)?;
        let (message, help) = match repeat {
            Repeat::Run { min, max: Some(max) } | Repeat::Collection { min, max: Some(max) }
                if min > max =>
            {
                let help = match max {
                    0 => format!("for {min} or more, write [{min}+]"),
                    _ => format!("write the smaller first: [{max}:{min}]"),
                };
                (format!("no count is at least {min} and at most {max}"), help)
            }
            Repeat::Times(0) | Repeat::Run { min: 0, .. } => (
                "only a collection may have a count of 0".into(),
                "write NOT A for no such event, or A* for any number of them".into(),
            ),
            _ => return Ok(repeat),
        };
        self.diagnostics.push(Diagnostic::error(self.since(start), message).help(help));
        // Checking goes on with a count that raises no further errors.
        Ok(Repeat::Times(1))
    }

    /// ```text
    /// 3]    3+]    3:5]    NEXT 3]    ANY NEXT 3]
    /// ```
    fn bracketed_count(&mut self) -> Parse<Repeat> {
        let skips = self.eat_keyword("ANY");
        let is_run = self.eat_keyword("NEXT") && !skips;
        let min = self.count()?;
        let (is_range, max) = if self.eat(Kind::Plus) {
            (true, None)
        } else if self.eat(Kind::Colon) {
            (true, Some(self.count()?))
        } else {
            (false, Some(min))
        };
        self.expect(Kind::CloseBracket, "`]`")?;
        Ok(match (is_run, is_range) {
            (true, _) => Repeat::Run { min, max },
            (false, true) => Repeat::Collection { min, max },
            (false, false) => Repeat::Times(min),
        })
    }
}
