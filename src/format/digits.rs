//! Fractions whose digits are kept as written, because `fields` declares them decimals.

use std::sync::Arc;

use crate::catalog::FieldType;
use crate::event::Text;

/// The last name of each such field. Envelopes and lists may stand above it, at any depth.
#[derive(Clone, Debug, Default)]
pub struct Digits(Option<Arc<[Text]>>);

impl Digits {
    pub const NONE: &Self = &Self(None);

    pub fn of(fields: &[(Vec<Text>, FieldType)]) -> Self {
        let decimals = fields.iter().filter(|(_, to)| *to == FieldType::Decimal);
        let names: Arc<[_]> = decimals.filter_map(|(path, _)| path.last().cloned()).collect();
        Self(Some(names).filter(|names| !names.is_empty()))
    }

    /// Whether they are kept in a member of this name, which may hold several steps of a path.
    #[inline]
    pub fn are_kept(&self, name: &str) -> bool {
        let is_last = |last: &Text| {
            name.strip_suffix(last.as_str()).is_some_and(|it| it.is_empty() || it.ends_with('.'))
        };
        self.0.as_ref().is_some_and(|names| names.iter().any(is_last))
    }
}
