//! The events of a pattern: what stands between `:=` and `FROM`.

use super::{Parse, Parser, or_help};
use crate::event::Micros;
use crate::language::diagnostic::Diagnostic;
use crate::language::lexer::Kind;
use crate::language::limits;
use crate::language::syntax::{Events, EventsForm, Form, Node, Operator};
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
        let (reach, wait) = self.eat_keyword("FOR").then(|| self.reach()).transpose()?.unzip();
        let form = EventsForm::Not(negated.into(), reach, wait.flatten());
        Ok(Events { form, span: self.since(start) })
    }

    /// ```text
    /// 5s    LOOKUP(sla, A.tier).limit UP TO 1 DAY
    /// ```
    fn reach(&mut self) -> Parse<(Micros, Option<Box<Node>>)> {
        let (position, repeated) = (self.position, self.repeated);
        let is_computed = self.at_name() && matches!(self.ahead(1).kind, Kind::Dot | Kind::Open);
        match self.sum() {
            Ok(wait) if self.at("UP") || !matches!(wait.form, Form::Literal(_) | Form::Name(_)) => {
                Ok((self.bound("NOT B FOR A.timeout UP TO 1 DAY")?, Some(wait.into())))
            }
            Err(error) if is_computed => Err(error),
            _ => {
                (self.position, self.repeated) = (position, repeated);
                Ok((self.duration()?, None))
            }
        }
    }

    fn group_or_variable(&mut self) -> Parse<Events> {
        let start = self.span();
        if self.eat(Kind::Open) {
            let group = self.nested(Self::events)?;
            self.expect(Kind::Close, "SEQ, NEXT, AND, OR or `)`")?;
            let after = self.span();
            if self.eat(Kind::Question) {
                let message = "`?` applies to a variable, not to a group";
                let help = "for one of several, use one variable and put the OR in WHERE; \
                            for several steps, write one pattern with them and one without";
                self.diagnostics.push(Diagnostic::error(after, message).help(help));
            } else if self.quantifier()? != Repeat::Once {
                let message = "a count applies to a variable, not to a group";
                self.diagnostics.push(Diagnostic::error(self.since(after), message).help(match group.form {
EventsForm::Pair(Operator::Or, ..) => "use one variable for all the choices, as in X+, and put the OR in WHERE",
EventsForm::Variable(..) => "put the count right after the variable, as in B+",
_ => "give the group a pattern of its own, as in `PATTERN pair := B SEQ C ... INTO pairs`, \
                          and count its matches here: `P+ FROM pairs AS P`",
}));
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
        let form = match self.eat(Kind::Question) {
            true => EventsForm::Optional(name),
            false => EventsForm::Variable(name, self.quantifier()?),
        };
        if self.kind() == Kind::Question {
            let error = Diagnostic::error(self.span(), "`?` goes on a variable that has no count");
            return Err(error.help("for any number of events, or none, write B*").into());
        }
        Ok(Events { form, span: self.since(start) })
    }

    fn quantifier(&mut self) -> Parse<Repeat> {
        let start = self.span();
        if self.eat(Kind::Plus) {
            return Ok(Repeat::Collection { min: 1, max: None });
        } else if self.eat(Kind::Star) {
            return Ok(Repeat::Collection { min: 0, max: None });
        } else if self.kind() == Kind::OpenBrace {
            let error = Diagnostic::error(start, "unexpected character `{`");
            return Err(error
                .help("a count goes in square brackets: A[3], A[3+] or A[3:5]")
                .into());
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
