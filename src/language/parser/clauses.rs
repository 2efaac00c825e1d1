//! The whole statement, and the clauses that decide what matches.

use super::{CLAUSES, LATER_CLAUSES, Parse, Parser, or_help};
use crate::event::{Micros, Text, Value};
use crate::language::diagnostic::{Diagnostic, nearest};
use crate::language::lexer::Kind;
use crate::language::limits;
use crate::language::syntax::{Clauses, Events, Form, Key, Name, Node, Source, Statement, Within};
use crate::language::tree::{Span, WarmUp, Window};

/// How a clause is written, for when it is written otherwise.
fn example(clause: &str) -> &'static str {
    match clause {
        "PATTERN" => "a pattern begins like `PATTERN name := A SEQ B`",
        "FROM" => "write it like `FROM orders AS A, payments AS B`",
        "PARTITION" => "write it like `PARTITION BY user, LOWER(email) AS mail`",
        "WHERE" => "write it like `WHERE A.amount > 100 AND B.user = A.user`",
        "HAVING" => "write it like `HAVING COUNT(A) > 3`",
        "WITHIN" => {
            "write it like `WITHIN 10 MINUTES`, `WITHIN TUMBLING 1m`, `WITHIN SLIDING 5m EVERY 1m` \
             or `WITHIN SESSION 5m UP TO 1d`"
        }
        "CONSUMING" => "write `CONSUMING ALL` or `CONSUMING NONE`",
        "RESET" => "write it like `RESET ON B`, where B is a variable of FROM",
        "SUPPRESS" => "write it like `SUPPRESS FOR 1 HOUR`",
        "SELECT" => "write it like `SELECT A.user, B.amount * 2 AS doubled`",
        "KEYED" => "write it like `KEYED BY A.user`",
        "HEADERS" => "write it like `HEADERS {tenant: A.tenant}`",
        "LABELS" => "write it like `LABELS {severity: 'high'}`",
        "WARM" => "write it like `WARM UP 2 DAYS` or `WARM UP NONE`",
        "INTO" => "write it like `INTO alerts`, `INTO KAFKA(topic alerts)` or `INTO PRINT`",
        _ => "write it like `ORDER B, A`",
    }
}

impl Parser<'_> {
    /// None if what could be read is too little to check without raising false errors.
    pub fn statement(&mut self) -> Option<Statement> {
        let head = self.clause("PATTERN", Self::head);
        let (mut sources, mut clauses) = (None, Clauses::default());
        let mut seen: Vec<&str> = Vec::new();
        let mut checkable = true;
        while !self.at_end() && self.diagnostics.len() <= limits::DIAGNOSTICS {
            let Some(keyword) = self.clause_at(0) else {
                self.diagnostics.push(self.not_a_clause(seen.last().copied()));
                checkable = false;
                if self.at("PATTERN") {
                    break;
                }
                self.take();
                self.skip_to_clause();
                continue;
            };
            let start = self.take().span;
            if seen.contains(&keyword) {
                let error = Diagnostic::error(start, format!("{keyword} appears twice"));
                self.diagnostics.push(error.help(match keyword {
                    "WHERE" | "HAVING" => "join the two conditions with AND",
                    _ => "keep one, or merge the two",
                }));
            }
            seen.push(keyword);
            if keyword == "FROM" {
                sources = self.clause(keyword, |parser| parser.list(Self::source));
            } else if self.clause(keyword, |it| it.body(keyword, start, &mut clauses)).is_none() {
                checkable &= !matches!(keyword, "PARTITION" | "WITHIN" | "RESET");
            }
        }
        for required in ["FROM", "INTO"] {
            // After an error, the clause may be there and have been skipped.
            if !seen.contains(&required) && !self.diagnostics.iter().any(Diagnostic::is_error) {
                let message = format!("the pattern has no {required} clause");
                let error = Diagnostic::error(self.previous().span, message);
                self.diagnostics.push(error.help(example(required)));
            }
        }
        let (name, events) = head.filter(|_| checkable)?;
        Some(Statement { name, events, sources: sources?, clauses })
    }

    fn at_end(&self) -> bool {
        self.ahead(usize::from(self.kind() == Kind::Semicolon)).kind == Kind::End
    }

    fn clause<T>(&mut self, keyword: &str, rule: impl FnOnce(&mut Self) -> Parse<T>) -> Option<T> {
        let parsed = or_help(rule(self), example(keyword));
        parsed
            .map_err(|error| {
                self.diagnostics.push(*error);
                self.skip_to_clause();
            })
            .ok()
    }

    fn skip_to_clause(&mut self) {
        while self.kind() != Kind::End {
            let before = self.previous();
            let is_inner = matches!(before.kind, Kind::Dot | Kind::Open)
                || self.is_any(before, &["AS", "DISTINCT"]);
            if !is_inner && self.kind() == Kind::Word && !self.at_name() {
                return;
            }
            self.take();
        }
    }

    fn not_a_clause(&self, after: Option<&str>) -> Diagnostic {
        let word = self.slice(self.span());
        let mut error = self.expected(match after {
            None => "SEQ, NEXT, AND, OR or FROM",
            Some("WHERE" | "HAVING") => "an operator or the next clause",
            Some("FROM" | "PARTITION" | "SELECT" | "INTO" | "ORDER") => {
                "a comma or the next clause"
            }
            Some(_) => "the next clause",
        });
        let help = if self.at("PATTERN") || self.kind() == Kind::Semicolon {
            "each pattern is an item of its own under `patterns:`".into()
        } else if self.at("GROUP") {
            "to group events by key, write PARTITION BY".into()
        } else if self.at("MATCHES") || self.at("CONTAINS") {
            format!("it is a function: {}(A.name, 'text')", word.to_uppercase())
        } else if self.at("EXCEPT") {
            "EXCEPT follows a star, as in SELECT A.* EXCEPT (card, cvv)".into()
        } else if let Some((clause, _)) = LATER_CLAUSES.iter().find(|(clause, _)| self.at(clause)) {
            example(clause).into()
        } else if let Some(clause) =
            nearest(word, CLAUSES.iter().chain(LATER_CLAUSES.iter().map(|it| &it.0)).copied())
        {
            format!("did you mean {clause}?")
        } else if let Some(clause @ ("FROM" | "SELECT" | "PARTITION")) = after
            && self.kind() == Kind::Word
        {
            self.help_for_stray_word(clause)
        } else if self.kind() == Kind::Close {
            "this `)` closes nothing: remove it, or add its `(`".into()
        } else {
            example(after.unwrap_or("PATTERN")).into()
        };
        error.help.get_or_insert(help);
        error
    }

    /// For a word after an item of a clause whose items can be named.
    fn help_for_stray_word(&self, clause: &str) -> String {
        let word = self.slice(self.span());
        let is_named = self.is(self.tokens[self.position.saturating_sub(2)], "AS");
        let ends_the_item = matches!(self.ahead(1).kind, Kind::Comma | Kind::End | Kind::Semicolon)
            || self.clause_at(1).is_some();
        let is_keyword = self.is_any(self.ahead(0), super::AFTER_A_NAME);
        if self.at("AS") && is_named {
            "this has a name already: keep one AS".into()
        } else if is_named && self.is(self.previous(), "AS") {
            "AS is written twice: drop one".into()
        } else if self.ahead(1).kind == Kind::Dot || self.is(self.ahead(1), "AS") && !is_keyword {
            format!("put a comma before `{word}`")
        } else if ends_the_item && !is_named && !is_keyword {
            format!("to give a name, write `AS {word}`")
        } else {
            example(clause).into()
        }
    }

    /// `PATTERN name := A SEQ B`
    fn head(&mut self) -> Parse<(Name, Events)> {
        self.expect_keyword("PATTERN")?;
        let name = self.long_name("the pattern's name")?;
        self.expect(Kind::Define, "`:=`")?;
        Ok((name, self.events()?))
    }

    /// `auth.logins AS Fail`
    fn source(&mut self) -> Parse<Source> {
        let stream = self.long_name("a stream's name")?;
        let variable = match self.eat_keyword("AS") {
            true => self.name("a variable's name")?,
            false => stream.clone(),
        };
        Ok(Source { stream, variable })
    }

    /// What follows a clause's first word.
    fn body(&mut self, keyword: &str, start: Span, clauses: &mut Clauses) -> Parse<()> {
        match keyword {
            "PARTITION" => {
                self.expect_keyword("BY")?;
                clauses.keys = self.list(Self::key)?;
            }
            "WHERE" => clauses.qualifying = Some(self.expression()?),
            "HAVING" => clauses.having = Some(self.expression()?),
            "WITHIN" => clauses.within = Some(self.within(start)?),
            "CONSUMING" if self.eat_keyword("ALL") => clauses.consuming = Some(self.since(start)),
            "CONSUMING" if self.eat_keyword("NONE") => {}
            "CONSUMING" => return Err(self.expected("ALL or NONE").into()),
            "RESET" => {
                self.expect_keyword("ON")?;
                clauses.reset = Some(self.long_name("a variable")?);
            }
            "SUPPRESS" => {
                self.expect_keyword("FOR")?;
                clauses.suppress = Some((self.duration()?, self.since(start)));
            }
            "SELECT" => clauses.select = Some(self.select()?),
            "KEYED" => {
                self.take();
                clauses.keyed_by = Some(self.expression()?);
            }
            "HEADERS" => clauses.headers = self.fields()?,
            "LABELS" => clauses.labels = self.fields()?,
            "WARM" => {
                self.take();
                clauses.warm_up = Some(match self.eat_keyword("NONE") {
                    true => WarmUp::None,
                    false => WarmUp::For(self.duration()?),
                });
            }
            "INTO" => clauses.sinks = self.list(Self::sink)?,
            _ if self.at("BY") && self.at_word_with_operand() => {
                let message = "ORDER takes no BY: it lists variables in the order to join them";
                return Err(Diagnostic::error(self.span(), message).into());
            }
            _ => clauses.order = self.list(|parser| parser.long_name("a variable"))?,
        }
        Ok(())
    }

    /// ```text
    /// user    LOWER(email) AS user    (O.id, P.order_id) AS order_id
    /// ```
    fn key(&mut self) -> Parse<Key> {
        let (start, position) = (self.span(), self.position);
        let mut expressions = Vec::new();
        if self.eat(Kind::Open) {
            expressions = self.list(Self::expression)?;
            self.expect(Kind::Close, "a comma or `)`")?;
        }
        // Parentheses around one expression may be only its beginning: `(a + b) % 8`.
        if expressions.len() < 2 {
            self.position = position;
            expressions = vec![self.expression()?];
        }
        let span = self.since(start);
        Ok(Key { expressions, span, alias: self.alias()? })
    }

    /// `AS name`, if it is there.
    pub(super) fn alias(&mut self) -> Parse<Option<Name>> {
        self.eat_keyword("AS").then(|| self.name("a name")).transpose()
    }

    /// ```text
    /// 10 MINUTES             INTERVAL [ts, INTERVAL 10 MINUTE]
    /// TUMBLING 1m            TUMBLING [ts, SIZE 1 MINUTE]
    /// SLIDING 5m EVERY 1m    SLIDING [ts, SIZE 5 MINUTE, SLIDE 1 MINUTE]
    /// TUMBLING 1d IN 'UTC'   SESSION 5m UP TO 1d
    /// ```
    fn within(&mut self, start: Span) -> Parse<Within> {
        if self.eat_keyword("SESSION") {
            let gap = self.duration()?;
            let window = Window::Session {
                gap,
                longest: self.bound("WITHIN SESSION 5 MINUTES UP TO 1 DAY")?,
            };
            let span = self.since(start);
            return Ok(Within { window, sliding: false, zone: None, time_field: None, span });
        }
        let sliding = self.eat_keyword("SLIDING");
        let aligned = sliding || self.eat_keyword("TUMBLING");
        if !aligned {
            self.eat_keyword("INTERVAL");
        }
        let bracketed = self.eat(Kind::OpenBracket);
        let mut time_field = None;
        if bracketed && self.at_name() && !self.at_word_with_operand() {
            time_field = Some(self.time_field()?);
        }
        if bracketed {
            self.eat_keyword(if aligned { "SIZE" } else { "INTERVAL" });
        }
        let size = self.duration()?;
        let slide = if sliding { self.slide(bracketed)? } else { size };
        if bracketed {
            self.expect(Kind::CloseBracket, "`]`")?;
        }
        let window = if aligned { Window::Aligned { size, slide } } else { Window::Interval(size) };
        let zone = self.eat_keyword("IN").then(|| self.zone()).transpose()?;
        Ok(Within { window, sliding, zone, time_field, span: self.since(start) })
    }

    /// `UP TO 1 DAY`
    pub(super) fn bound(&mut self, example: &str) -> Parse<Micros> {
        if !(self.eat_keyword("UP") && self.eat_keyword("TO")) {
            let help = format!("bound how long events are kept, as in {example}");
            return Err(self.expected("UP TO and a duration").help(help).into());
        }
        self.duration()
    }

    /// ```text
    /// 'Europe/Berlin'    $zone
    /// ```
    fn zone(&mut self) -> Parse<(Text, Span)> {
        let error = self.expected("a time zone in quotes").help("write it like IN 'Europe/Berlin'");
        if matches!(self.kind(), Kind::Text | Kind::Parameter)
            && let Node { form: Form::Literal(Value::Str(zone)), span, .. } = self.operand()?
        {
            return Ok((zone, span));
        }
        Err(error.into())
    }

    fn time_field(&mut self) -> Parse<(Text, Span)> {
        let field = self.long_name("the time field")?;
        self.expect(Kind::Comma, "a comma")?;
        Ok((field.text, field.span))
    }

    fn slide(&mut self, bracketed: bool) -> Parse<Micros> {
        if bracketed {
            self.expect(Kind::Comma, "`, SLIDE`")?;
        }
        self.expect_keyword(if bracketed { "SLIDE" } else { "EVERY" })?;
        self.duration()
    }
}
