//! Tokens to the [`syntax`](super::syntax) of a pattern, by recursive descent: one function a rule.
//!
//! A rule stops at its first error. Parsing then goes on at the next clause.

mod clauses;
mod collections;
mod events;
mod expression;
mod literal;
mod operand;
mod output;

use std::collections::BTreeMap;

use super::diagnostic::Diagnostic;
use super::lexer::{Kind, Token, tokens};
use super::limits;
use super::syntax::Name;
use super::tree::Span;
use crate::event::{Text, Value};

/// Boxed, to keep the frames of the recursive rules small.
type Parse<T> = Result<T, Box<Diagnostic>>;

pub type Parameters<'a> = &'a dyn Fn(&str) -> Option<Value>;

const CLAUSES: &[&str] = &[
    "FROM",
    "PARTITION",
    "WHERE",
    "HAVING",
    "WITHIN",
    "CONSUMING",
    "RESET",
    "SUPPRESS",
    "SELECT",
    "INTO",
    "ORDER",
];

/// Clauses that came later, each with the token without which its word is still a name.
const LATER_CLAUSES: &[(&str, &str)] =
    &[("KEYED", "BY"), ("HEADERS", "{"), ("LABELS", "{"), ("WARM", "UP")];

/// The keywords, besides those of clauses, that can follow a name.
const AFTER_A_NAME: &[&str] = &[
    "AND", "ANY", "AS", "BETWEEN", "ELSE", "END", "FOR", "ILIKE", "IN", "IS", "LIKE", "NEXT",
    "NOT", "OR", "SEQ", "THEN", "WHEN",
];

pub struct Parser<'a> {
    text: &'a str,
    tokens: Vec<Token>,
    position: usize,
    /// None when only the syntax is checked, and any `$name` will do.
    parameters: Option<Parameters<'a>>,
    nesting: usize,
    variables: usize,
    /// Bytes that parameters and the subjects of `CASE` add to the text by being repeated.
    repeated: usize,
    /// The parameters that the text names.
    pub used: BTreeMap<Text, Value>,
    pub diagnostics: Vec<Diagnostic>,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str, parameters: Option<Parameters<'a>>) -> Result<Self, Diagnostic> {
        if text.len() > limits::TEXT_BYTES {
            let (length, limit) = (text.len(), limits::TEXT_BYTES);
            let message = format!("the text is {length} bytes long, and the limit is {limit}");
            return Err(Diagnostic::error(Span::default(), message)
                .help("put long lists in a table, and test them with LOOKUP"));
        }
        Ok(Self {
            text,
            tokens: tokens(text),
            position: 0,
            parameters,
            nesting: 0,
            variables: 0,
            repeated: 0,
            used: BTreeMap::new(),
            diagnostics: Vec::new(),
        })
    }

    fn ahead(&self, distance: usize) -> Token {
        self.tokens[(self.position + distance).min(self.tokens.len() - 1)]
    }

    fn kind(&self) -> Kind {
        self.ahead(0).kind
    }

    fn span(&self) -> Span {
        self.ahead(0).span
    }

    fn previous(&self) -> Token {
        self.tokens[self.position.saturating_sub(1)]
    }

    /// From `start` to the last token taken.
    fn since(&self, start: Span) -> Span {
        start.to(self.previous().span)
    }

    fn slice(&self, span: Span) -> &'a str {
        &self.text[span.start as usize..span.end as usize]
    }

    fn take(&mut self) -> Token {
        let token = self.ahead(0);
        self.position += usize::from(token.kind != Kind::End);
        token
    }

    fn eat(&mut self, kind: Kind) -> bool {
        let found = self.kind() == kind;
        if found {
            self.take();
        }
        found
    }

    fn expect(&mut self, kind: Kind, wanted: &str) -> Parse<()> {
        if self.eat(kind) { Ok(()) } else { Err(self.expected(wanted).into()) }
    }

    fn is(&self, token: Token, keyword: &str) -> bool {
        token.kind == Kind::Word
            && token.span.len() == keyword.len()
            && self.slice(token.span).eq_ignore_ascii_case(keyword)
    }

    fn is_any(&self, token: Token, keywords: &[&str]) -> bool {
        token.kind == Kind::Word && keywords.iter().any(|keyword| self.is(token, keyword))
    }

    fn at(&self, keyword: &str) -> bool {
        self.is(self.ahead(0), keyword)
    }

    fn eat_keyword(&mut self, keyword: &str) -> bool {
        self.at(keyword) && self.eat(Kind::Word)
    }

    fn expect_keyword(&mut self, keyword: &str) -> Parse<()> {
        if self.eat_keyword(keyword) { Ok(()) } else { Err(self.expected(keyword).into()) }
    }

    /// The clause that the token at this distance would begin, if it is not a name.
    fn clause_at(&self, distance: usize) -> Option<&'static str> {
        let (word, next) = (self.ahead(distance), self.slice(self.ahead(distance + 1).span));
        let later = LATER_CLAUSES.iter().filter(|(_, then)| next.eq_ignore_ascii_case(then));
        CLAUSES
            .iter()
            .chain(later.map(|(clause, _)| clause))
            .copied()
            .find(|clause| self.is(word, clause))
    }

    /// Whether the word here can't be a name, since what comes next can't follow one.
    fn at_word_with_operand(&self) -> bool {
        let next = self.ahead(1);
        match next.kind {
            Kind::Number | Kind::Text | Kind::QuotedName | Kind::Parameter => true,
            Kind::Word if self.ahead(2).kind == Kind::Dot => true,
            Kind::Word => !self.is_any(next, AFTER_A_NAME) && self.clause_at(1).is_none(),
            Kind::OpenBrace => true,
            _ => false,
        }
    }

    /// Whether a name can stand here. In `SELECT a, INTO out` none does after the comma.
    fn at_name(&self) -> bool {
        match self.kind() {
            Kind::Word => !(self.at_word_with_operand() && self.clause_at(0).is_some()),
            kind => kind == Kind::QuotedName,
        }
    }

    /// ```text
    /// amount    `unit price`
    /// ```
    fn name(&mut self, wanted: &str) -> Parse<Name> {
        if self.at_name() { self.any_name() } else { Err(self.expected(wanted).into()) }
    }

    /// The token here as a name, whatever it spells.
    fn any_name(&mut self) -> Parse<Name> {
        let Token { kind, span } = self.take();
        let quoted = kind == Kind::QuotedName;
        let text = if quoted { self.unquote(span) } else { self.slice(span).into() };
        if text.is_empty() {
            let error = Diagnostic::error(span, "a name can't be empty");
            return Err(error.help("write the name between the backticks").into());
        }
        Ok(Name { text, span, quoted })
    }

    /// ```text
    /// auth.logins-v2    plant/turbines
    /// ```
    fn long_name(&mut self, wanted: &str) -> Parse<Name> {
        use Kind::{Dot, Minus, Number, Slash, Word};
        if self.kind() == Kind::QuotedName || !(self.at_name() || self.kind() == Number) {
            return self.name(wanted);
        }
        let mut span = self.take().span;
        while matches!(self.kind(), Word | Number | Dot | Minus | Slash)
            && self.span().start == span.end
        {
            span = span.to(self.take().span);
        }
        Ok(Name { text: self.slice(span).into(), span, quoted: false })
    }

    fn unquote(&self, span: Span) -> Text {
        let text = self.slice(span);
        let (quote, inside) = (&text[..1], &text[1..text.len() - 1]);
        if inside.contains(quote) {
            inside.replace(&quote.repeat(2), quote).into()
        } else {
            inside.into()
        }
    }

    /// One or more, with commas between.
    fn list<T>(&mut self, mut rule: impl FnMut(&mut Self) -> Parse<T>) -> Parse<Vec<T>> {
        let mut items = vec![rule(self)?];
        while self.eat(Kind::Comma) {
            items.push(rule(self)?);
        }
        Ok(items)
    }

    /// Runs a rule that may recurse.
    fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Parse<T>) -> Parse<T> {
        if self.nesting >= limits::NESTING {
            return Err(too_deep(self.span()));
        }
        self.nesting += 1;
        let parsed = rule(self);
        self.nesting -= 1;
        parsed
    }

    /// Accounts for `bytes` of text that the pattern holds once more than is written.
    fn repeat(&mut self, bytes: usize, span: Span) -> Parse<()> {
        self.repeated += bytes;
        if self.repeated <= limits::TEXT_BYTES {
            return Ok(());
        }
        let limit = limits::TEXT_BYTES;
        let message =
            format!("written out, the pattern grows by more than the limit of {limit} bytes");
        let help = "put long lists in a table, and test them with LOOKUP";
        Err(Diagnostic::error(span, message).help(help).into())
    }

    fn expected(&self, wanted: &str) -> Diagnostic {
        let Token { kind, span } = self.ahead(0);
        let found = self.slice(span);
        match kind {
            Kind::End => Diagnostic::error(
                self.previous().span,
                format!("expected {wanted}, but the text ends"),
            ),
            Kind::Invalid => invalid(span, found),
            _ => {
                let found: String = found.chars().take(40).collect();
                Diagnostic::error(span, format!("expected {wanted}, found `{found}`"))
            }
        }
    }
}

fn invalid(span: Span, text: &str) -> Diagnostic {
    let first = text.chars().next().unwrap_or_default();
    let help = match first {
        '\'' | '"' | '`' => {
            return Diagnostic::error(span, format!("this {first} is never closed"))
                .help(format!("end it with {first}; to include one, write it twice"));
        }
        '‘' | '’' | '“' | '”' => "write text in straight quotes, like 'this'",
        '#' => "a comment starts with --",
        '&' => "write AND or &&",
        '|' => "write OR or ||",
        _ => "put text in 'quotes', and a name with such a character in `backticks`",
    };
    Diagnostic::error(span, format!("unexpected character `{}`", first.escape_debug())).help(help)
}

fn too_deep(span: Span) -> Box<Diagnostic> {
    let message = format!("this nests deeper than the limit of {} levels", limits::NESTING);
    let help = "drop needless parentheses, or group a long chain: (a + b) + (c + d)";
    Diagnostic::error(span, message).help(help).into()
}

/// Adds `help` to an error that has none.
fn or_help<T>(parsed: Parse<T>, help: &str) -> Parse<T> {
    parsed.map_err(|mut error| {
        error.help.get_or_insert_with(|| help.into());
        error
    })
}
