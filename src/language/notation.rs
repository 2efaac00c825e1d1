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
    text.parse().ok().or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from))
}
