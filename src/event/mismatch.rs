//! The kinds of *mismatch*: the ways in which a pattern and its data fail to fit, so that a
//! condition is null or false without a word.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum MismatchKind {
    /// No event has had a field that a pattern reads.
    UnknownField,
    /// Values that can't be compared, added or summed.
    UnlikeTypes,
    /// A function, an operator or a path met a type that it doesn't take.
    WrongType,
    /// A function or a cast has no result for a value of the right type.
    UnfitValue,
    Overflow,
    PathIntoList,
    /// Keys are numbers on one side and text on the other.
    UnlikeKeys,
    /// Texts that spell numbers or times are ordered by their characters.
    TextOrder,
    /// A backslash in `LIKE` escapes a character that needs no escaping.
    Backslash,
    /// Text in double quotes stands where a field was meant.
    QuotedName,
    /// `||` stands between texts.
    OrOfTexts,
    UnknownColumn,
    BadNetwork,
    TableAsValue,
}

impl MismatchKind {
    /// Its name in metrics, the API and `why`.
    pub fn name(self) -> &'static str {
        match self {
            Self::UnknownField => "unknown_field",
            Self::UnlikeTypes => "unlike_types",
            Self::WrongType => "wrong_type",
            Self::UnfitValue => "unfit_value",
            Self::Overflow => "overflow",
            Self::PathIntoList => "path_into_list",
            Self::UnlikeKeys => "unlike_keys",
            Self::TextOrder => "text_order",
            Self::Backslash => "backslash",
            Self::QuotedName => "quoted_name",
            Self::OrOfTexts => "or_of_texts",
            Self::UnknownColumn => "unknown_column",
            Self::BadNetwork => "bad_network",
            Self::TableAsValue => "table_as_value",
        }
    }
}

/// Whether the text is a number in digits, such as `12`, `-0.5` or `007`.
pub fn is_numeral(text: &str) -> bool {
    matches!(text.as_bytes().first(), Some(b'0'..=b'9' | b'-' | b'+' | b'.'))
        && text.parse::<f64>().is_ok_and(f64::is_finite)
}

/// The integer that is written just so: `12`, but not `012`.
pub fn spelt_integer(text: &str) -> Option<i64> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    text.parse().ok().filter(|_| text == "0" || !digits.starts_with(['0', '+']))
}
