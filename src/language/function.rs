//! The functions of values: their names, and how many arguments they take.

/// A function that gives null when any argument is null.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Function {
    Abs,
    Round,
    Floor,
    Ceil,
    Sqrt,
    Pow,
    Ln,
    Least,
    Greatest,
    Lower,
    Upper,
    Length,
    Concat,
    Substring,
    SplitPart,
    RegexpExtract,
    Contains,
    StartsWith,
    EndsWith,
    Matches,
    InCidr,
    DistanceKm,
    Seconds,
    Hour,
    Weekday,
    DateTrunc,
    DatePart,
    Leaves,
    HasField,
    Tail,
    Trim,
    Replace,
    Split,
    Sha256,
    ParseJson,
    /// It gives its first argument when the second is null.
    NullIf,
    /// `text LIKE ANY (pattern, ...)` and its kin, with whether it is `ILIKE`. It has three values.
    Likes(Quantifier, bool),
    /// `text LIKE pattern`
    Like,
    /// `text ILIKE pattern`
    Ilike,
    /// `CAST(value AS type)`
    Cast(Type),
}

/// Whether a condition must hold for some item or for every one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Quantifier {
    Any,
    All,
}

impl Quantifier {
    pub fn name(self) -> &'static str {
        match self {
            Self::Any => "ANY",
            Self::All => "ALL",
        }
    }
}

/// What `CAST` can convert to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Boolean,
    Integer,
    Float,
    /// With its precision and scale, if they are given.
    Decimal(Option<(u8, u8)>),
    String,
    Timestamp,
    Duration,
}

/// How a function is called.
pub(super) struct Signature {
    pub name: &'static str,
    pub function: Function,
    pub least: usize,
    pub most: usize,
    /// The arguments as the manual lists them.
    pub arguments: &'static str,
}

const fn takes(
    name: &'static str,
    function: Function,
    (least, most): (usize, usize),
    arguments: &'static str,
) -> Signature {
    Signature { name, function, least, most, arguments }
}

const ANY: usize = usize::MAX;

/// A function's first entry has its proper name; later ones are other spellings.
pub(super) const SIGNATURES: &[Signature] = &[
    takes("ABS", Function::Abs, (1, 1), "number"),
    takes("ROUND", Function::Round, (1, 2), "number [, digits]"),
    takes("FLOOR", Function::Floor, (1, 1), "number"),
    takes("CEIL", Function::Ceil, (1, 1), "number"),
    takes("CEILING", Function::Ceil, (1, 1), "number"),
    takes("SQRT", Function::Sqrt, (1, 1), "number"),
    takes("POW", Function::Pow, (2, 2), "base, exponent"),
    takes("POWER", Function::Pow, (2, 2), "base, exponent"),
    takes("LN", Function::Ln, (1, 1), "number"),
    takes("LEAST", Function::Least, (1, ANY), "value, ..."),
    takes("GREATEST", Function::Greatest, (1, ANY), "value, ..."),
    takes("LOWER", Function::Lower, (1, 1), "text"),
    takes("UPPER", Function::Upper, (1, 1), "text"),
    takes("LENGTH", Function::Length, (1, 1), "text or list"),
    takes("CONCAT", Function::Concat, (1, ANY), "value, ..."),
    takes("SUBSTRING", Function::Substring, (2, 3), "text, start [, length]"),
    takes("SUBSTR", Function::Substring, (2, 3), "text, start [, length]"),
    takes("SPLIT_PART", Function::SplitPart, (3, 3), "text, separator, n"),
    takes("REGEXP_EXTRACT", Function::RegexpExtract, (2, 3), "text, regex [, group]"),
    takes("CONTAINS", Function::Contains, (2, 2), "text or list, value"),
    takes("STARTS_WITH", Function::StartsWith, (2, 2), "text, prefix"),
    takes("ENDS_WITH", Function::EndsWith, (2, 2), "text, suffix"),
    takes("MATCHES", Function::Matches, (2, 2), "text, regex"),
    takes("IN_CIDR", Function::InCidr, (2, ANY), "address, network, ..."),
    takes("DISTANCE_KM", Function::DistanceKm, (4, 4), "lat, lon, lat, lon"),
    takes("SECONDS", Function::Seconds, (1, 1), "duration"),
    takes("HOUR", Function::Hour, (1, 2), "timestamp [, zone]"),
    takes("WEEKDAY", Function::Weekday, (1, 2), "timestamp [, zone]"),
    takes("DATE_TRUNC", Function::DateTrunc, (2, 3), "'day', timestamp [, zone]"),
    takes("DATE_PART", Function::DatePart, (2, 3), "'month', timestamp [, zone]"),
    takes("LEAVES", Function::Leaves, (1, 1), "value"),
    takes("HAS_FIELD", Function::HasField, (2, ANY), "object, name, ..."),
    takes("TAIL", Function::Tail, (2, 2), "list, n"),
    takes("TRIM", Function::Trim, (1, 2), "text [, characters]"),
    takes("REPLACE", Function::Replace, (3, 3), "text, from, to"),
    takes("SPLIT", Function::Split, (2, 2), "text, separator"),
    takes("SHA256", Function::Sha256, (1, 1), "text"),
    takes("PARSE_JSON", Function::ParseJson, (1, 1), "text"),
    takes("NULLIF", Function::NullIf, (2, 2), "value, other"),
];

impl Function {
    pub fn name(self) -> &'static str {
        match self {
            Self::Like => "LIKE",
            Self::Ilike => "ILIKE",
            Self::Likes(Quantifier::Any, false) => "LIKE ANY",
            Self::Likes(Quantifier::All, false) => "LIKE ALL",
            Self::Likes(Quantifier::Any, true) => "ILIKE ANY",
            Self::Likes(Quantifier::All, true) => "ILIKE ALL",
            Self::Cast(_) => "CAST",
            _ => SIGNATURES.iter().find(|known| known.function == self).map_or("", |it| it.name),
        }
    }
}

/// A type's first entry has its proper name.
pub(super) const TYPES: &[(&str, Type)] = &[
    ("BOOLEAN", Type::Boolean),
    ("BOOL", Type::Boolean),
    ("INTEGER", Type::Integer),
    ("INT", Type::Integer),
    ("BIGINT", Type::Integer),
    ("SMALLINT", Type::Integer),
    ("LONG", Type::Integer),
    ("FLOAT", Type::Float),
    ("DOUBLE", Type::Float),
    ("REAL", Type::Float),
    ("DECIMAL", Type::Decimal(None)),
    ("NUMERIC", Type::Decimal(None)),
    ("NUMBER", Type::Float),
    ("STRING", Type::String),
    ("TEXT", Type::String),
    ("VARCHAR", Type::String),
    ("TIMESTAMP", Type::Timestamp),
    ("DURATION", Type::Duration),
    ("INTERVAL", Type::Duration),
];

impl Type {
    /// What the first release meant by this type's name. Hashes that are stored go by that.
    pub fn without_decimals(self) -> Self {
        if self == Self::Decimal(None) { Self::Float } else { self }
    }
}

impl std::fmt::Display for Type {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Decimal(Some((precision, scale))) => write!(out, "DECIMAL({precision}, {scale})"),
            _ => out.write_str(TYPES.iter().find(|(_, known)| known == self).map_or("", |it| it.0)),
        }
    }
}
