//! Lists and objects, and the conditions on a list's items.

use super::{Parse, Parser, or_help};
use crate::language::function::Quantifier;
use crate::language::lexer::Kind;
use crate::language::syntax::{Form, Name, Node};

impl Parser<'_> {
    /// `[1, A.x]`
    pub(super) fn list_literal(&mut self) -> Parse<Form> {
        self.take();
        let items = match self.kind() {
            Kind::CloseBracket => Vec::new(),
            _ => self.list(Self::expression)?,
        };
        self.expect(Kind::CloseBracket, "a comma or `]`")?;
        Ok(Form::List(items))
    }

    /// `{user: A.user, 'trace-id': A.trace}`
    pub(super) fn fields(&mut self) -> Parse<Vec<(Name, Node)>> {
        const SHAPE: &str = "write it like {user: A.user, level: 'high'}";
        self.take();
        let fields = match self.kind() {
            Kind::CloseBrace => Vec::new(),
            _ => or_help(self.list(Self::field), SHAPE)?,
        };
        or_help(self.expect(Kind::CloseBrace, "a comma or `}`"), SHAPE)?;
        Ok(fields)
    }

    fn field(&mut self) -> Parse<(Name, Node)> {
        let start = self.span();
        let text = self.name_or_text("a name")?;
        let name = Name { text, span: self.since(start), quoted: true };
        self.expect(Kind::Colon, "`:`")?;
        Ok((name, self.expression()?))
    }

    /// `ANY` or `ALL`, if it is next and a parenthesis or a parameter follows.
    pub(super) fn quantifier_word(&self) -> Option<Quantifier> {
        let quantifier =
            [Quantifier::Any, Quantifier::All].into_iter().find(|it| self.at(it.name()));
        quantifier.filter(|_| matches!(self.ahead(1).kind, Kind::Open | Kind::Parameter))
    }

    /// `ANY(A.rules, rule -> rule.allow)`
    pub(super) fn quantified(&mut self, quantifier: Quantifier) -> Parse<Form> {
        let shape = match (self.previous().kind, quantifier) {
            (Kind::Equal, Quantifier::Any) => {
                "write x IN (1, 2), or CONTAINS(list, x) for a list in a field".into()
            }
            _ => format!("write it like {}(A.items, item -> item.price > 100)", quantifier.name()),
        };
        self.position += 2;
        let list = self.expression()?;
        or_help(self.expect(Kind::Comma, "a comma and a condition on each item"), &shape)?;
        let name = or_help(self.name("a name for the item"), &shape)?;
        or_help(self.expect(Kind::Arrow, "`->`"), &shape)?;
        let condition = self.expression()?;
        self.expect(Kind::Close, "an operator or `)`")?;
        Ok(Form::Quantified(quantifier, (list, name, condition).into()))
    }
}
