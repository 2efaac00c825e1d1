//! A pattern's regular expressions: each must be usable, and all together small enough.

use ahash::{AHashMap, AHashSet};

use super::Checker;
use crate::event::{Text, Value};
use crate::language::limits;
use crate::language::notation::measure_regex;
use crate::language::tree::{Expr, ExprKind, RegexExcess, Span};

#[derive(Default)]
pub struct Regexes {
    /// How many literal ones were met, repeats included.
    count: usize,
    /// Each text with its number of groups. None if it was past the limit, and not compiled.
    literal: AHashMap<Text, Option<Result<usize, String>>>,
    /// Where the computed ones begin.
    computed: AHashSet<usize>,
    bytes: usize,
    /// The one that passed the limit.
    excess: Option<Span>,
}

impl Regexes {
    pub fn into_excess(self) -> Option<Box<RegexExcess>> {
        let span = self.excess?;
        Some(Box::new(RegexExcess {
            span,
            sources: self.literal.into_iter().map(|it| it.0).collect(),
        }))
    }

    fn charge(&mut self, bytes: usize, span: Span) {
        self.bytes += bytes;
        if self.bytes > limits::ALL_REGEX_BYTES {
            self.excess.get_or_insert(span);
        }
    }

    fn groups_of(&mut self, source: &Text, span: Span) -> Option<Result<usize, String>> {
        if let Some(known) = self.literal.get(source) {
            return known.clone();
        }
        let groups = self.excess.is_none().then(|| {
            let (bytes, groups) = measure_regex(source);
            self.charge(bytes, span);
            groups
        });
        self.literal.insert(source.clone(), groups.clone());
        groups
    }
}

impl Checker<'_> {
    /// The regular expression is the second of the `arguments`, and a third is a group of it.
    pub(super) fn check_regex(&mut self, arguments: &[Expr]) {
        let [_, Expr { kind, span }, rest @ ..] = arguments else { return };
        let ExprKind::Literal(Value::Str(source)) = kind else {
            // Its text is not known yet, so it may be of the largest size.
            if self.regexes.computed.insert(span.start as usize) {
                self.regexes.charge(limits::REGEX_BYTES, *span);
            }
            return;
        };
        self.regexes.count += 1;
        if self.regexes.count > limits::REGEXES {
            let message =
                format!("a pattern may hold at most {} regular expressions", limits::REGEXES);
            return self.error(*span, message, "join several into one with |");
        }
        match (self.regexes.groups_of(source, *span), rest) {
            (Some(Err(cause)), _) => {
                let message = format!("this regular expression can't be used: {cause}");
                let help = "the syntax is that of Rust's regex crate: \
                            \\ escapes, and there is no look-around or back-reference";
                self.error(*span, message, help);
            }
            (Some(Ok(groups)), [Expr { kind: ExprKind::Literal(Value::Int(group)), span }])
                if !(0..groups as i64).contains(group) =>
            {
                let help = "groups in parentheses count from 1, and 0 is the whole match";
                self.error(*span, format!("the regular expression has no group {group}"), help);
            }
            _ => {}
        }
    }
}
