//! What operators apply to: literals, names, paths, calls and `CASE`.

use super::{Parse, Parser, or_help};
use crate::event::Value;
use crate::language::diagnostic::{Diagnostic, nearest};
use crate::language::function::Type;
use crate::language::function::{Function, TYPES};
use crate::language::lexer::Kind;
use crate::language::syntax::{Call, Form, Node};
use crate::language::tree::Comparison;

impl Parser<'_> {
    /// ```text
    /// A.geo.lat    A.tags[1]    A[i-1].x    A.*    (a + b)
    /// ```
    pub(super) fn operand(&mut self) -> Parse<Node> {
        let start = self.span();
        let mut node = if self.eat(Kind::Open) {
            let inner = self.expression()?;
            self.expect(Kind::Close, "an operator or `)`")?;
            inner
        } else {
            let form = self.atom()?;
            self.node(start, form)?
        };
        while matches!(self.kind(), Kind::Dot | Kind::OpenBracket) {
            let form = self.accessor(node.into())?;
            node = self.node(start, form)?;
        }
        Ok(node)
    }

    /// ```text
    /// .name    .*    [index]
    /// ```
    fn accessor(&mut self, of: Box<Node>) -> Parse<Form> {
        if self.take().kind == Kind::OpenBracket {
            let index = self.expression()?;
            self.expect(Kind::CloseBracket, "`]`")?;
            return Ok(Form::Index(of, index.into()));
        }
        if self.eat(Kind::Star) {
            return Ok(Form::Star(Some(of)));
        }
        let touches = self.span().start == self.previous().span.end;
        if self.at_name() || touches && self.kind() == Kind::Word {
            return Ok(Form::Member(of, self.any_name()?.text));
        }
        let help = "put a name that isn't a plain word in backticks, as in A.`2fa`";
        Err(self.expected("a field's name").help(help).into())
    }

    fn atom(&mut self) -> Parse<Form> {
        let next = self.ahead(1).kind;
        match self.kind() {
            Kind::Word if self.at("CASE") && self.at_case() => self.case(),
            Kind::Word if next == Kind::Open && self.at("CAST") => self.cast(),
            Kind::Word if next == Kind::Open && self.at("LOOKUP") => self.lookup(),
            Kind::Word
                if next == Kind::Open
                    && let Some(quantifier) = self.quantifier_word() =>
            {
                self.quantified(quantifier)
            }
            Kind::Word if next == Kind::Open => self.call(),
            Kind::OpenBracket => self.list_literal(),
            Kind::OpenBrace => self.fields().map(Form::Object),
            _ => self.leaf(next),
        }
    }

    fn leaf(&mut self, next: Kind) -> Parse<Form> {
        if let Some(value) = self.constant_word().filter(|_| next != Kind::Dot) {
            self.take();
            return Ok(Form::Literal(value));
        }
        match self.kind() {
            Kind::Number | Kind::Parameter => self.quantity(false).map(Form::Literal),
            Kind::Word if next == Kind::Number && self.eat_keyword("INTERVAL") => {
                Ok(Form::Literal(Value::Duration(self.duration()?)))
            }
            Kind::Text => {
                let span = self.take().span;
                Ok(Form::Literal(Value::Str(self.unquote(span))))
            }
            Kind::Star if self.eat(Kind::Star) => Ok(Form::Star(None)),
            Kind::Dot if next == Kind::Number => {
                Err(self.expected("a value").help("begin a fraction with 0, as in 0.5").into())
            }
            Kind::Word if (self.at("AND") || self.at("OR")) && self.at_word_with_operand() => {
                Err(self.expected("a value").into())
            }
            _ => self.name("a value").map(Form::Name),
        }
    }

    /// The value of `NULL`, `TRUE` or `FALSE`, if one of them is next.
    pub(super) fn constant_word(&self) -> Option<Value> {
        if self.at("NULL") {
            return Some(Value::Null);
        }
        (self.at("TRUE") || self.at("FALSE")).then(|| Value::Bool(self.at("TRUE")))
    }

    /// Whether the word `case` here opens an expression, and is not a field's name.
    fn at_case(&self) -> bool {
        let (next, after) = (self.ahead(1), self.ahead(2));
        let has_subject =
            next.kind == Kind::Open || self.is(after, "WHEN") && !self.is(next, "END");
        self.is(next, "WHEN") || has_subject || self.at_word_with_operand()
    }

    /// ```text
    /// CASE WHEN a > 1 THEN x ELSE y END    CASE a WHEN 1 THEN x END
    /// ```
    fn case(&mut self) -> Parse<Form> {
        const SHAPE: &str = "write it like CASE WHEN A.x > 1 THEN 'high' ELSE 'low' END";
        self.take();
        let repeated_before = self.repeated;
        let subject = (!self.at("WHEN")).then(|| self.expression()).transpose()?;
        let repeated_within = self.repeated - repeated_before;
        let mut arms = Vec::new();
        while arms.is_empty() || self.at("WHEN") {
            or_help(self.expect_keyword("WHEN"), SHAPE)?;
            let mut condition = self.expression()?;
            if let Some(subject) = &subject {
                self.repeat(subject.span.len() + repeated_within, subject.span)?;
                condition = self.equality(subject, condition)?;
            }
            or_help(self.expect_keyword("THEN"), SHAPE)?;
            arms.push((condition, self.expression()?));
        }
        let otherwise = match self.eat_keyword("ELSE") {
            true => self.expression()?,
            false => Node { form: Form::Literal(Value::Null), span: self.span(), depth: 1 },
        };
        or_help(self.expect_keyword("END"), SHAPE)?;
        Ok(Form::Case(arms, otherwise.into()))
    }

    fn equality(&self, subject: &Node, value: Node) -> Parse<Node> {
        let start = value.span;
        self.node(start, Form::Compare(Comparison::Equal, subject.clone().into(), value.into()))
    }

    /// `CAST(A.x AS FLOAT)`
    fn cast(&mut self) -> Parse<Form> {
        self.position += 2;
        let mut value = self.expression()?;
        let function = or_help(self.target_type(), "write it like CAST(A.amount AS FLOAT)")?;
        // A literal keeps the digits that a float has no room for.
        if let (Function::Cast(Type::Decimal(_)), Form::Literal(float @ Value::Float(_))) =
            (function, &mut value.form)
        {
            *float = float.clone().or_exactly(self.slice(value.span));
        }
        Ok(Form::Special(function, vec![value]))
    }

    /// `AS FLOAT)`
    fn target_type(&mut self) -> Parse<Function> {
        self.expect_keyword("AS")?;
        let name = self.name("a type")?;
        let Some((_, to)) = TYPES.iter().find(|(known, _)| name.is_keyword(known)) else {
            let help = match nearest(&name.text, TYPES.iter().map(|(known, _)| *known)) {
                Some(known) => format!("did you mean {known}?"),
                None => {
                    "write BOOLEAN, INTEGER, DECIMAL, FLOAT, STRING, TIMESTAMP or DURATION".into()
                }
            };
            let error = Diagnostic::error(name.span, format!("there is no type `{}`", name.text));
            return Err(error.help(help).into());
        };
        let to = match to {
            Type::Decimal(_) if self.eat(Kind::Open) => {
                Type::Decimal(Some(self.precision_and_scale()?))
            }
            plain => *plain,
        };
        self.expect(Kind::Close, "`)`")?;
        Ok(Function::Cast(to))
    }

    /// `LOOKUP(limits, P.customer)`
    fn lookup(&mut self) -> Parse<Form> {
        const SHAPE: &str = "write it like LOOKUP(limits, A.customer).cap";
        self.position += 2;
        let table = or_help(self.name_or_text("a table's name"), SHAPE)?;
        or_help(self.expect(Kind::Comma, "a comma and the key"), SHAPE)?;
        let key = self.expression()?;
        or_help(self.expect(Kind::Close, "`)`"), SHAPE)?;
        Ok(Form::Lookup(table, key.into()))
    }

    /// ```text
    /// ABS(x)    COUNT(DISTINCT A.user)    COUNT(A) FILTER (WHERE A.failed) OVER 1m
    /// ```
    fn call(&mut self) -> Parse<Form> {
        let name = self.any_name()?;
        self.take();
        let before_operand = matches!(
            self.ahead(1).kind,
            Kind::Word
                | Kind::QuotedName
                | Kind::Open
                | Kind::Number
                | Kind::Text
                | Kind::Parameter
        );
        let distinct = before_operand && self.eat_keyword("DISTINCT");
        let arguments = match self.kind() {
            Kind::Close => Vec::new(),
            _ => self.list(Self::expression)?,
        };
        self.expect(Kind::Close, "a comma or `)`")?;
        let mut call = Box::new(Call {
            name,
            distinct,
            arguments,
            filter: None,
            over: None,
            step: None,
            last: None,
            excluding_current: false,
        });
        or_help(
            self.rolling(&mut call),
            "write it like COUNT(A) FILTER (WHERE A.failed) OVER 1 HOUR EXCLUDING CURRENT",
        )?;
        Ok(Form::Call(call))
    }

    /// `[FILTER (WHERE condition)] [OVER duration [STEP duration] [LAST n] [EXCLUDING CURRENT]]`
    fn rolling(&mut self, call: &mut Call) -> Parse<()> {
        if self.eat_keyword("FILTER") {
            self.expect(Kind::Open, "`(`")?;
            self.expect_keyword("WHERE")?;
            call.filter = Some(self.expression()?);
            self.expect(Kind::Close, "`)`")?;
        }
        if self.eat_keyword("OVER") {
            call.over = Some(self.duration()?);
            call.step = self.eat_keyword("STEP").then(|| self.duration()).transpose()?;
            call.last = self.eat_keyword("LAST").then(|| self.count()).transpose()?;
            if call.step.is_none() && self.eat_keyword("STEP") {
                call.step = Some(self.duration()?);
            }
            call.excluding_current = self.eat_keyword("EXCLUDING");
            if call.excluding_current {
                self.expect_keyword("CURRENT")?;
            }
            if self.at("STEP") || self.at("LAST") {
                let message =
                    "after OVER's duration come one STEP or LAST, and then EXCLUDING CURRENT";
                let help = "write it like OVER 7 DAYS LAST 24 EXCLUDING CURRENT";
                return Err(Diagnostic::error(self.span(), message).help(help).into());
            }
        }
        Ok(())
    }
}
