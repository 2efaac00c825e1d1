//! Fractions whose digits are kept as written, because they are decimals.

use std::sync::Arc;

use crate::catalog::FieldType;
use crate::event::Text;

#[derive(Clone, Debug, Default)]
pub enum Digits {
    #[default]
    None,
    /// The last name of each such field. Envelopes and lists may stand above it, at any depth.
    Of(Arc<[Text]>),
    /// Connect may write a decimal as a number in any field.
    All,
}

impl Digits {
    pub const NONE: &Self = &Self::None;

    pub fn of(fields: &[(Vec<Text>, FieldType)]) -> Self {
        let decimals = fields.iter().filter(|(_, to)| *to == FieldType::Decimal);
        let names: Arc<[_]> = decimals.filter_map(|(path, _)| path.last().cloned()).collect();
        if names.is_empty() { Self::None } else { Self::Of(names) }
    }

    /// Whether they are kept in a member of this name, which may hold several steps of a path.
    #[inline]
    pub fn are_kept(&self, name: &str) -> bool {
        let is_last = |last: &Text| {
            name.strip_suffix(last.as_str()).is_some_and(|it| it.is_empty() || it.ends_with('.'))
        };
        match self {
            Self::None => false,
            Self::Of(names) => names.iter().any(is_last),
            Self::All => true,
        }
    }
}
