//! `SELECT` and `INTO`.

use super::{Parse, Parser, or_help};
use crate::event::Text;
use crate::language::diagnostic::Diagnostic;
use crate::language::lexer::Kind;
use crate::language::syntax::{Form, Selected};
use crate::language::tree::{Sink, Span};

/// NebulaStream's sinks that have no counterpart here.
const FOREIGN_SINKS: &[&str] = &["FILE", "MQTT", "NETWORK", "OPC", "ZMQ"];

impl Parser<'_> {
    /// ```text
    /// a, b AS c    [a, b]    out := [name = e]
    /// ```
    pub(super) fn select(&mut self) -> Parse<Vec<Selected>> {
        let groups = self.list(|parser| {
            if parser.ahead(1).kind == Kind::Define {
                parser.name("the output's name")?;
                parser.take();
                parser.expect(Kind::OpenBracket, "`[`")?;
            } else if !(parser.at_bracketed_items() && parser.eat(Kind::OpenBracket)) {
                return Ok(vec![parser.item()?]);
            }
            let items = parser.list(Self::bracketed_item)?;
            parser.expect(Kind::CloseBracket, "a comma or `]`")?;
            Ok(items)
        })?;
        Ok(groups.into_iter().flatten().collect())
    }

    /// Whether a `[` here opens items. It opens a list if `AS` or an operator follows its `]`.
    fn at_bracketed_items(&self) -> bool {
        if self.kind() != Kind::OpenBracket {
            return false;
        }
        let mut depth = 0;
        let close = self.tokens[self.position..].iter().position(|token| {
            depth += i32::from(token.kind == Kind::OpenBracket)
                - i32::from(token.kind == Kind::CloseBracket);
            depth == 0
        });
        close.is_none_or(|close| {
            matches!(self.ahead(close + 1).kind, Kind::Comma | Kind::Semicolon | Kind::End)
                || self.clause_at(close + 1).is_some()
        })
    }

    /// ```text
    /// e [AS name]    A.* EXCEPT (card, user.password)
    /// ```
    fn item(&mut self) -> Parse<Selected> {
        let (value, mut except) = (self.expression()?, Vec::new());
        if matches!(value.form, Form::Star(_)) && self.eat_keyword("EXCEPT") {
            except = or_help(self.excepted(), "write it like A.* EXCEPT (card, cvv)")?;
        }
        Ok(Selected { value, alias: self.alias()?, except })
    }

    fn excepted(&mut self) -> Parse<Vec<Vec<Text>>> {
        self.expect(Kind::Open, "`(`")?;
        let paths = self.list(|parser| {
            let mut path = vec![parser.name("a field's name")?.text];
            while parser.eat(Kind::Dot) {
                path.push(parser.name("a field's name")?.text);
            }
            Ok(path)
        })?;
        self.expect(Kind::Close, "a comma or `)`")?;
        Ok(paths)
    }

    /// `name = e`, or an ordinary item, which may itself be `x = 1 AS is_one`.
    fn bracketed_item(&mut self) -> Parse<Selected> {
        if self.at_name() && self.ahead(1).kind == Kind::Equal {
            let position = self.position;
            let alias = Some(self.any_name()?);
            self.take();
            let value = self.expression()?;
            if !self.at("AS") {
                return Ok(Selected { value, alias, except: Vec::new() });
            }
            self.position = position;
        }
        self.item()
    }

    /// ```text
    /// alerts    KAFKA(topic alerts)    PRINT    NULLOUTPUT    KAFKA :: alerts
    /// ```
    pub(super) fn sink(&mut self) -> Parse<(Sink, Span)> {
        let name = self.long_name("a stream, a topic or a sink")?;
        // `INTO network` is a fair name for a topic, and `INTO NETWORK` hardly one.
        let is_a_type = matches!(self.kind(), Kind::Open | Kind::DoubleColon)
            || !name.text.contains(char::is_lowercase);
        let sink = if name.is_keyword("PRINT") {
            self.label()?;
            Sink::Print
        } else if name.is_keyword("NULLOUTPUT") {
            self.label()?;
            Sink::Null
        } else if is_a_type && name.is_keyword("KAFKA") {
            Sink::Topic(self.topic()?)
        } else if is_a_type && FOREIGN_SINKS.iter().any(|sink| name.is_keyword(sink)) {
            let message = format!("the {} sink is not supported", name.text.to_uppercase());
            let help = "write INTO a topic, and carry it on from there with Kafka Connect";
            return Err(Diagnostic::error(name.span, message).help(help).into());
        } else {
            Sink::Stream(name.text)
        };
        Ok((sink, self.since(name.span)))
    }

    /// NebulaStream's `:: name` after a sink that has no use for one.
    fn label(&mut self) -> Parse<()> {
        if self.eat(Kind::DoubleColon) {
            self.long_name("the sink's name")?;
        }
        Ok(())
    }

    /// ```text
    /// (topic alerts)    :: alerts
    /// ```
    fn topic(&mut self) -> Parse<Text> {
        if self.eat(Kind::DoubleColon) {
            return self.name_or_text("a topic's name");
        }
        self.expect(Kind::Open, "`(topic name)`")?;
        self.expect_keyword("topic")?;
        let topic = self.name_or_text("a topic's name")?;
        if !self.eat(Kind::Close) {
            let help = "KAFKA takes only a topic; the brokers are given in the settings file";
            return Err(self.expected("`)`").help(help).into());
        }
        Ok(topic)
    }

    pub(super) fn name_or_text(&mut self, wanted: &str) -> Parse<Text> {
        if self.kind() != Kind::Text {
            return Ok(self.long_name(wanted)?.text);
        }
        let span = self.take().span;
        Ok(self.unquote(span))
    }
}
