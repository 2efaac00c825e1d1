//! Text to tokens. There are no keyword tokens: a word is a keyword only where the parser expects it.

use logos::{Lexer, Logos};

use super::tree::Span;

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub kind: Kind,
    pub span: Span,
}

/// Long tokens are finished by plain loops: the generated code would recurse in a debug build.
#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    #[regex(r"[ \t\r\n\x0C]+")]
    #[token("--", rest_of_line)]
    Blank,
    #[regex(r"[a-zA-Z_]", rest_of_word)]
    #[regex(r"[^\x00-\x7F]", rest_of_foreign_word)]
    Word,
    #[token("`", rest_of_quotation)]
    QuotedName,
    #[regex(r#"['"]"#, rest_of_quotation)]
    Text,
    /// With any letters that touch it: `12`, `1e6`, `500ms`.
    #[regex(r"[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?", rest_of_word)]
    Number,
    #[token("$", rest_of_word)]
    Parameter,
    #[token(":=")]
    Define,
    #[token("::")]
    DoubleColon,
    #[token(":")]
    Colon,
    #[token(";")]
    Semicolon,
    #[token(",")]
    Comma,
    #[token(".")]
    Dot,
    #[token("(")]
    Open,
    #[token(")")]
    Close,
    #[token("[")]
    OpenBracket,
    #[token("]")]
    CloseBracket,
    #[token("{")]
    OpenBrace,
    #[token("}")]
    CloseBrace,
    #[token("->")]
    Arrow,
    #[token("?")]
    Question,
    #[token("+")]
    Plus,
    #[token("-")]
    Minus,
    #[token("*")]
    Star,
    #[token("/")]
    Slash,
    #[token("%")]
    Percent,
    #[token("=")]
    #[token("==")]
    Equal,
    #[token("!=")]
    #[token("<>")]
    NotEqual,
    #[token("<")]
    Less,
    #[token("<=")]
    LessOrEqual,
    #[token(">")]
    Greater,
    #[token(">=")]
    GreaterOrEqual,
    #[token("&&")]
    And,
    #[token("||")]
    Or,
    #[token("!")]
    Not,
    /// A stray character, or a quotation that is never closed.
    Invalid,
    End,
}

/// The tokens of `text` without blanks and comments. The last is [`Kind::End`].
pub fn tokens(text: &str) -> Vec<Token> {
    let mut tokens = Vec::with_capacity(text.len() / 3 + 1);
    for (kind, range) in Kind::lexer(text).spanned() {
        let span = Span { start: range.start as u32, end: range.end as u32 };
        // Text pasted from a page often holds a no-break space or a byte order mark.
        let is_blank = || text[range].chars().all(|c| c.is_whitespace() || c == '\u{feff}');
        match kind {
            Ok(Kind::Blank) => {}
            Ok(kind) => tokens.push(Token { kind, span }),
            Err(()) if is_blank() => {}
            Err(()) => tokens.push(Token { kind: Kind::Invalid, span }),
        }
    }
    let end = tokens.last().map_or(0, |last| last.span.end);
    tokens.push(Token { kind: Kind::End, span: Span { start: end, end } });
    tokens
}

fn take_while(lexer: &mut Lexer<Kind>, wanted: impl Fn(char) -> bool) {
    let rest = lexer.remainder();
    lexer.bump(rest.find(|c| !wanted(c)).unwrap_or(rest.len()));
}

fn rest_of_line(lexer: &mut Lexer<Kind>) {
    take_while(lexer, |c| c != '\n' && c != '\r');
}

fn rest_of_word(lexer: &mut Lexer<Kind>) {
    take_while(lexer, |c| c.is_alphanumeric() || c == '_');
}

fn rest_of_foreign_word(lexer: &mut Lexer<Kind>) -> bool {
    let is_letter = lexer.slice().chars().all(char::is_alphabetic);
    if is_letter {
        rest_of_word(lexer);
    }
    is_letter
}

/// Takes all up to the closing quote. A doubled quote doesn't close.
fn rest_of_quotation(lexer: &mut Lexer<Kind>) -> bool {
    let quote = lexer.slice();
    loop {
        let Some(length) = lexer.remainder().find(quote) else {
            rest_of_line(lexer);
            return false;
        };
        lexer.bump(length + 1);
        if !lexer.remainder().starts_with(quote) {
            return true;
        }
        lexer.bump(1);
    }
}
