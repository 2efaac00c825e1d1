//! The notations that functions take as text: regular expressions and networks.
//! The checker reads constants with these, so whatever loads also runs.

use std::net::IpAddr;

use ipnet::IpNet;

use regex::{Regex, RegexBuilder};
use regex_automata::{meta, util::syntax};

use super::limits;

pub fn parse_regex(text: &str) -> Result<Regex, String> {
    RegexBuilder::new(text)
        .size_limit(limits::REGEX_BYTES)
        .nest_limit(limits::REGEX_NESTING)
        .build()
        .map_err(|error| match error {
            regex::Error::CompiledTooBig(limit) => {
                format!("it compiles to more than the limit of {} MiB", limit >> 20)
            }
            // The last line gives the cause; those above it redraw the expression.
            other => {
                let report = other.to_string();
                report.lines().last().unwrap_or_default().trim_start_matches("error: ").into()
            }
        })
}

/// The bytes that compiling takes, and the number of groups or else what [`parse_regex`] says.
pub fn measure_regex(text: &str) -> (usize, Result<usize, String>) {
    // `regex` is a wrapper of this, and doesn't tell a size.
    let compiled = meta::Builder::new()
        .configure(meta::Config::new().nfa_size_limit(Some(limits::REGEX_BYTES)))
        .syntax(syntax::Config::new().nest_limit(limits::REGEX_NESTING))
        .build(text);
    match compiled {
        Ok(regex) => (regex.memory_usage(), Ok(regex.captures_len())),
        Err(error) => {
            (error.size_limit().unwrap_or(0), parse_regex(text).map(|it| it.captures_len()))
        }
    }
}

/// `10.0.0.0/8`, `2001:db8::/32`, or one address.
pub fn parse_network(text: &str) -> Option<IpNet> {
    let text = text.trim();
    text.parse().ok().or_else(|| parse_address(text))
}

/// An address, as the network that holds only it.
pub fn parse_address(text: &str) -> Option<IpNet> {
    text.trim().parse::<IpAddr>().ok().map(IpNet::from)
}

/// The first character of a `LIKE` pattern that follows a backslash and needs none.
pub fn idle_escape(pattern: &str) -> Option<char> {
    let mut characters = pattern.chars();
    loop {
        characters.find(|character| *character == '\\')?;
        match characters.next()? {
            '%' | '_' | '\\' => {}
            idle => return Some(idle),
        }
    }
}

/// Whether the text begins with a date: `2025-01-15`, `1/15/2025`, `15/Jan/2025` or `Wed, 15 Jan 2025`.
pub fn is_time_text(text: &str) -> bool {
    const MONTHS: [&str; 12] =
        ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
    let text = if text.get(3..5) == Some(", ") { &text[5..] } else { text };
    if !text.starts_with(|first: char| first.is_ascii_digit()) {
        return false;
    }
    let digits = |part: &str| part.bytes().take_while(u8::is_ascii_digit).count();
    let is_short = |part: &str| part.len() <= 2 && digits(part) == part.len().max(1);
    let mut parts = text.splitn(3, ['-', '/', '.', ' ']);
    let (Some(first), Some(second), Some(rest)) = (parts.next(), parts.next(), parts.next()) else {
        return false;
    };
    let year_first = first.len() == 4 && digits(first) == 4 && (1..=2).contains(&digits(rest));
    (is_short(second) || MONTHS.contains(&second))
        && (year_first || (is_short(first) && digits(rest) == 4))
}
