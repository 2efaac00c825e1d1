//! The operators of expressions, by precedence climbing.

use super::{Parse, Parser, or_help, too_deep};
use crate::event::Value;
use crate::language::diagnostic::Diagnostic;
use crate::language::function::Function;
use crate::language::lexer::Kind;
use crate::language::limits;
use crate::language::show::Level;
use crate::language::syntax::{Form, Node};
use crate::language::tree::{Arithmetic, Comparison, Span};

#[derive(Clone, Copy, PartialEq)]
enum Infix {
    Or,
    And,
    Is,
    Compare(Comparison),
    /// `[NOT] IN`, `BETWEEN`, `LIKE` or `ILIKE`
    Test,
    Arithmetic(Arithmetic),
}

impl Infix {
    /// Its own level, and the loosest that its right side may have.
    fn levels(self) -> (Level, Level) {
        match self {
            Self::Or => (Level::Or, Level::And),
            Self::And => (Level::And, Level::Not),
            Self::Is => (Level::Is, Level::Comparison),
            Self::Compare(_) | Self::Test => (Level::Comparison, Level::Sum),
            Self::Arithmetic(Arithmetic::Add | Arithmetic::Subtract) => {
                (Level::Sum, Level::Product)
            }
            Self::Arithmetic(_) => (Level::Product, Level::Sign),
        }
    }
}

impl Parser<'_> {
    /// The whole text as one expression.
    pub fn lone_expression(&mut self) {
        let parsed = self.expression().and_then(|_| self.expect(Kind::End, "an operator"));
        let parsed = or_help(parsed, "write one expression, like `amount > 100`");
        self.diagnostics.extend(parsed.err().map(|error| *error));
    }

    pub(super) fn expression(&mut self) -> Parse<Node> {
        self.nested(|parser| parser.binding(Level::Or))
    }

    /// An expression that binds no looser than `+`.
    pub(super) fn sum(&mut self) -> Parse<Node> {
        self.nested(|parser| parser.binding(Level::Sum))
    }

    /// A node that reaches from `start` to the last token taken.
    pub(super) fn node(&self, start: Span, form: Form) -> Parse<Node> {
        let (span, depth) = (self.since(start), form.depth_below() + 1);
        if depth > limits::NESTING {
            return Err(too_deep(self.previous().span));
        }
        Ok(Node { form, span, depth })
    }

    /// An expression whose operators bind at least as tightly as `least`.
    fn binding(&mut self, least: Level) -> Parse<Node> {
        let start = self.span();
        let mut left = self.prefixed()?;
        let mut compared = false;
        while let Some(infix) = self.infix().filter(|infix| infix.levels().0 >= least) {
            let compares = infix.levels().0 == Level::Comparison;
            if std::mem::replace(&mut compared, compares) && compares {
                return Err(self.chained_comparison());
            }
            let form = self.operation(left, infix, start)?;
            left = self.node(start, form)?;
        }
        Ok(left)
    }

    fn chained_comparison(&self) -> Box<Diagnostic> {
        let error = Diagnostic::error(self.span(), "comparisons don't chain");
        error.help("write a < b AND b < c, or b BETWEEN a AND c").into()
    }

    fn infix(&self) -> Option<Infix> {
        const TESTS: &[&str] = &["IN", "BETWEEN", "LIKE", "ILIKE"];
        Some(match self.kind() {
            Kind::Or => Infix::Or,
            Kind::And => Infix::And,
            Kind::Equal => Infix::Compare(Comparison::Equal),
            Kind::NotEqual => Infix::Compare(Comparison::NotEqual),
            Kind::Less => Infix::Compare(Comparison::Less),
            Kind::LessOrEqual => Infix::Compare(Comparison::LessOrEqual),
            Kind::Greater => Infix::Compare(Comparison::Greater),
            Kind::GreaterOrEqual => Infix::Compare(Comparison::GreaterOrEqual),
            Kind::Plus => Infix::Arithmetic(Arithmetic::Add),
            Kind::Minus => Infix::Arithmetic(Arithmetic::Subtract),
            Kind::Star => Infix::Arithmetic(Arithmetic::Multiply),
            Kind::Slash => Infix::Arithmetic(Arithmetic::Divide),
            Kind::Percent => Infix::Arithmetic(Arithmetic::Remainder),
            Kind::Word if self.at("AND") => Infix::And,
            Kind::Word if self.at("OR") => Infix::Or,
            Kind::Word if self.at("IS") => Infix::Is,
            Kind::Word if self.is_any(self.ahead(self.at("NOT").into()), TESTS) => Infix::Test,
            _ => return None,
        })
    }

    /// The right side of an operator.
    fn right(&mut self, of: Infix) -> Parse<Node> {
        self.nested(|parser| parser.binding(of.levels().1))
    }

    fn operation(&mut self, left: Node, infix: Infix, start: Span) -> Parse<Form> {
        match infix {
            Infix::And | Infix::Or => self.junction(left, infix),
            Infix::Is => self.is_test(left, start),
            Infix::Test => self.test(left, start),
            Infix::Compare(how) => {
                self.take();
                Ok(Form::Compare(how, left.into(), self.right(infix)?.into()))
            }
            Infix::Arithmetic(how) => {
                self.take();
                Ok(Form::Arithmetic(how, left.into(), self.right(infix)?.into()))
            }
        }
    }

    /// `a AND b AND c` as one node, whatever parentheses there are among them.
    fn junction(&mut self, first: Node, infix: Infix) -> Parse<Form> {
        let mut items = Vec::new();
        let mut item = first;
        loop {
            match (item.form, infix) {
                (Form::And(inner), Infix::And) | (Form::Or(inner), Infix::Or) => {
                    items.extend(inner)
                }
                (form, _) => items.push(Node { form, ..item }),
            }
            if self.infix() != Some(infix) {
                return Ok(if infix == Infix::And { Form::And(items) } else { Form::Or(items) });
            }
            self.take();
            item = self.right(infix)?;
        }
    }

    fn negated_if(&self, negated: bool, form: Form, start: Span) -> Parse<Form> {
        Ok(if negated { Form::Not(self.node(start, form)?.into()) } else { form })
    }

    /// ```text
    /// IS NULL    IS NOT TRUE    IS DISTINCT FROM b
    /// ```
    fn is_test(&mut self, left: Node, start: Span) -> Parse<Form> {
        self.take();
        let mut negated = self.eat_keyword("NOT");
        let right = if self.eat_keyword("DISTINCT") {
            self.expect_keyword("FROM")?;
            negated = !negated;
            self.right(Infix::Is)?
        } else if let Some(value) = self.constant_word() {
            let span = self.take().span;
            self.node(span, Form::Literal(value))?
        } else {
            let error = self.expected("NULL, TRUE, FALSE or DISTINCT FROM");
            return Err(error.help("to compare with a value, write = or !=").into());
        };
        self.negated_if(negated, Form::Same(left.into(), right.into()), start)
    }

    /// ```text
    /// IN (1, 2)    NOT BETWEEN a AND b    LIKE 'a%'    ILIKE ANY ('a%', '%b')
    /// ```
    fn test(&mut self, left: Node, start: Span) -> Parse<Form> {
        let negated = self.eat_keyword("NOT");
        let form = if self.eat_keyword("IN") {
            Form::In(
                left.into(),
                self.choices("write x IN (1, 2), or CONTAINS(list, x) for a list in a field")?,
            )
        } else if self.eat_keyword("BETWEEN") {
            let low = self.right(Infix::Test)?;
            if !self.eat(Kind::And) {
                self.expect_keyword("AND")?;
            }
            Form::Between([left, low, self.right(Infix::Test)?].into())
        } else {
            let like = if self.at("LIKE") { Function::Like } else { Function::Ilike };
            self.take();
            let word = self.slice(self.span());
            if matches!(word, "ANY" | "ALL") && self.ahead(1).kind == Kind::OpenBracket {
                let warning = Diagnostic::warning(
                    self.span(),
                    format!("before `[`, {word} is a field's name"),
                );
                self.diagnostics.push(warning.help(format!("write LIKE {word} ('a%', '%b')")));
            }
            match self.quantifier_word() {
                Some(quantifier) => {
                    self.take();
                    let operands =
                        [left].into_iter().chain(self.choices("write x LIKE ANY ('a%', '%b')")?);
                    Form::Special(
                        Function::Likes(quantifier, like == Function::Ilike),
                        operands.collect(),
                    )
                }
                None => Form::Special(like, vec![left, self.right(Infix::Test)?]),
            }
        };
        self.negated_if(negated, form, start)
    }

    /// ```text
    /// (1, 2, 3)    ($list)    $list
    /// ```
    fn choices(&mut self, help: &str) -> Parse<Vec<Node>> {
        let written = if self.kind() == Kind::Parameter {
            vec![self.operand()?]
        } else {
            or_help(self.expect(Kind::Open, "`(`"), help)?;
            let written = self.list(Self::expression)?;
            self.expect(Kind::Close, "a comma or `)`")?;
            written
        };
        let mut choices = Vec::with_capacity(written.len());
        for choice in written {
            let literal = |value: &Value| Node { form: Form::Literal(value.clone()), ..choice };
            match &choice.form {
                Form::Literal(Value::List(values)) => choices.extend(values.iter().map(literal)),
                _ => choices.push(choice),
            }
        }
        Ok(choices)
    }

    /// ```text
    /// NOT a    !a    -a
    /// ```
    fn prefixed(&mut self) -> Parse<Node> {
        let start = self.span();
        let is_not = self.kind() == Kind::Not || self.at("NOT") && self.ahead(1).kind != Kind::Dot;
        if !is_not && !matches!(self.kind(), Kind::Minus | Kind::Plus) {
            return self.operand();
        }
        let operator = self.take().kind;
        if operator == Kind::Minus && self.kind() == Kind::Number {
            let form = Form::Literal(self.quantity(true)?);
            return self.node(start, form);
        }
        let least = if is_not { Level::Not } else { Level::Sign };
        let inner = self.nested(|parser| parser.binding(least))?;
        match operator {
            Kind::Plus => Ok(inner),
            Kind::Minus => self.node(start, Form::Negate(inner.into())),
            _ => self.node(start, Form::Not(inner.into())),
        }
    }
}
