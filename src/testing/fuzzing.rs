//! What the targets of `integration-tests/fuzz` call. Each function panics on a broken promise.

use crate::catalog::{Catalog, Source, Sources};
use crate::event::Value;
use crate::language::{Diagnostic, check_expression, parse_with};
use crate::plan::{Plan, Rules, explain};
pub use crate::testing::agreement::inputs::inputs;
pub use crate::testing::agreement::{avro, file, json, protobuf};

/// Any text is either refused, with a place and a way out, or loads and is planned.
pub fn pattern(text: &str) {
    let parsed = parse_with(text, &|name| (name == "p").then_some(Value::Int(3)));
    assert_eq!(parsed.pattern.is_none(), parsed.diagnostics.iter().any(Diagnostic::is_error));
    for diagnostic in parsed.diagnostics.iter().chain(&check_expression(text)) {
        let place = diagnostic.span.start as usize..diagnostic.span.end as usize;
        assert!(text.get(place).is_some(), "no such place: {diagnostic:?}");
        assert!(diagnostic.help.is_some(), "no way out: {diagnostic:?}");
    }
    let Some(pattern) = parsed.pattern else { return };
    for shown in pattern.parts.iter().map(|part| part.show(&pattern)) {
        // Written out in full, an expression may be deeper than it was.
        let mut errors = check_expression(&shown).into_iter();
        assert!(errors.all(|error| error.message.contains("limit")), "unreadable: {shown}");
    }
    let source = Source { name: pattern.name.to_string(), text: text.into() };
    let checked = Catalog::build(&Sources { patterns: vec![source], ..Sources::default() });
    assert!(checked.problems.iter().all(|problem| !problem.to_string().is_empty()));
    let Some(catalog) = checked.catalog else { return };
    assert!(!explain(&Plan::new(&catalog, Rules::default()), 0, None).to_string().is_empty());
}

#[cfg(test)]
mod tests {
    const SEEDS: &str = include_str!("../../integration-tests/fuzz/seeds/parser.txt");
    const DICTIONARY: &str = include_str!("../../integration-tests/fuzz/dictionaries/parser.dict");

    #[test]
    fn mutated_patterns_are_refused_or_load() {
        let seeds: Vec<_> = SEEDS.lines().collect();
        let mut pieces: Vec<_> = DICTIONARY.lines().map(|line| line.trim_matches('"')).collect();
        pieces.extend(["(", ")", "[", "]", ",", ".", "'", "`", "-", "*", "+", "0", "é", "\u{a0}"]);
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5_000 {
            let seed = seeds[random.usize(..seeds.len())];
            let mut words: Vec<_> = seed.split_inclusive(|c: char| !c.is_alphanumeric()).collect();
            for _ in 0..random.usize(1..3) {
                let (here, there) = (random.usize(..words.len()), random.usize(..words.len()));
                match random.u8(..4) {
                    0 => words[here] = "",
                    1 => words[here] = words[there],
                    2 => words[here] = pieces[random.usize(..pieces.len())],
                    _ => words.insert(here, pieces[random.usize(..pieces.len())]),
                }
            }
            super::pattern(&words.concat());
        }
    }
}
