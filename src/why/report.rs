//! The answer, as data and as text.

use std::fmt::{self, Display, Formatter};

use serde::Serialize;

use crate::event::{MismatchKind, Text, Value};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    pub pattern: Text,
    pub key: Option<String>,
    /// The matches that the pattern does report, for the key if one is given.
    pub matches: u64,
    pub streams: Vec<StreamCounts>,
    pub variables: Vec<VariableCounts>,
    /// What is wrong with the input or the pattern as a whole.
    pub findings: Vec<Reason>,
    /// Closest first.
    pub attempts: Vec<Attempt>,
    /// What limits this answer.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct StreamCounts {
    pub stream: Text,
    /// Events, the late ones included.
    pub read: u64,
    pub late: u64,
    /// Records.
    pub unreadable: u64,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct VariableCounts {
    pub variable: Text,
    pub stream: Text,
    /// Those of its stream that have a key; if one is given, that key.
    pub events: u64,
    pub keyless: u64,
    /// Those of `events` that meet all of `conditions`.
    pub qualified: u64,
    /// The conditions on one event alone. An event may fail several.
    pub conditions: Vec<ConditionCounts>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ConditionCounts {
    pub condition: String,
    pub failed: u64,
}

/// Events that nearly made a match.
#[derive(Clone, Debug, Serialize)]
pub struct Attempt {
    pub key: Value,
    pub events: Vec<Bound>,
    pub reasons: Vec<Reason>,
}

/// The events of one variable in an attempt.
#[derive(Clone, Debug, Serialize)]
pub struct Bound {
    pub variable: Text,
    pub count: usize,
    /// Timestamps.
    pub first: Value,
    pub last: Value,
    /// Of the first few. Other patterns' matches have none.
    pub offsets: Vec<i64>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Reason {
    pub kind: Cause,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Unreadable,
    Late,
    Keyless,
    UnknownKey,
    UnknownField,
    UnlikeTypes,
    WrongType,
    UnfitValue,
    Overflow,
    PathIntoList,
    UnlikeKeys,
    TextOrder,
    Backslash,
    QuotedName,
    OrOfTexts,
    UnknownColumn,
    BadNetwork,
    TableAsValue,
    NoEvent,
    LimitReached,
    Condition,
    Window,
    Order,
    NotNext,
    Count,
    Blocked,
    Deadline,
    Suppressed,
    Consumed,
    Reset,
}

impl From<MismatchKind> for Cause {
    fn from(kind: MismatchKind) -> Self {
        match kind {
            MismatchKind::UnknownField => Self::UnknownField,
            MismatchKind::UnlikeTypes => Self::UnlikeTypes,
            MismatchKind::WrongType => Self::WrongType,
            MismatchKind::UnfitValue => Self::UnfitValue,
            MismatchKind::Overflow => Self::Overflow,
            MismatchKind::PathIntoList => Self::PathIntoList,
            MismatchKind::UnlikeKeys => Self::UnlikeKeys,
            MismatchKind::TextOrder => Self::TextOrder,
            MismatchKind::Backslash => Self::Backslash,
            MismatchKind::QuotedName => Self::QuotedName,
            MismatchKind::OrOfTexts => Self::OrOfTexts,
            MismatchKind::UnknownColumn => Self::UnknownColumn,
            MismatchKind::BadNetwork => Self::BadNetwork,
            MismatchKind::TableAsValue => Self::TableAsValue,
        }
    }
}

impl Cause {
    pub(super) fn because(self, message: String) -> Reason {
        Reason { kind: self, message }
    }
}

/// `1 event`, `2 events`
pub(super) fn counted(count: u64, noun: &str) -> String {
    let plural = if noun.ends_with("ch") { "es" } else { "s" };
    format!("{count} {noun}{}", if count == 1 { "" } else { plural })
}

/// A value as JSON, cut short if it is long.
pub(super) fn excerpt(value: &Value) -> String {
    const LONGEST: usize = 80;
    let mut text = value.to_string();
    if text.len() > LONGEST {
        text.replace_range(text.floor_char_boundary(LONGEST).., "…");
    }
    text
}

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let key = self.key.as_ref().map(|key| format!(" for key {key}")).unwrap_or_default();
        writeln!(f, "{}{key}: {}", self.pattern, counted(self.matches, "match"))?;
        section(f, "Streams", &self.streams)?;
        section(f, "Variables", &self.variables)?;
        section(f, "Findings", self.findings.iter().map(|finding| &finding.message))?;
        let numbered = self.attempts.iter().zip(1..).map(|(attempt, n)| format!("{n}. {attempt}"));
        section(f, "Closest attempts", numbered)?;
        section(f, "Notes", &self.notes)
    }
}

fn section(
    f: &mut Formatter<'_>,
    title: &str,
    lines: impl IntoIterator<Item: Display>,
) -> fmt::Result {
    for (index, line) in lines.into_iter().enumerate() {
        if index == 0 {
            writeln!(f, "\n{title}")?;
        }
        writeln!(f, "  {line}")?;
    }
    Ok(())
}

impl Display for StreamCounts {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { stream, read, late, unreadable } = self;
        write!(f, "{stream}: {read} read, {late} late, {unreadable} unreadable")
    }
}

impl Display for VariableCounts {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { variable, events, keyless, qualified, .. } = self;
        write!(f, "{variable}: {qualified} of {} qualified", counted(*events, "event"))?;
        if *keyless > 0 {
            write!(f, ", {keyless} more without a key")?;
        }
        self.conditions
            .iter()
            .try_for_each(|it| write!(f, "\n    {} failed {}", it.failed, it.condition))
    }
}

impl Display for Attempt {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if !self.key.is_null() {
            write!(f, "key {}: ", excerpt(&self.key))?;
        }
        let messages: Vec<_> = self.reasons.iter().map(|reason| reason.message.as_str()).collect();
        f.write_str(&messages.join("\n     and "))?;
        self.events.iter().try_for_each(|bound| write!(f, "\n       {bound}"))
    }
}

impl Display for Bound {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let [first, last] = [&self.first, &self.last].map(|time| time.to_string().replace('"', ""));
        let offsets: Vec<_> = self.offsets.iter().map(i64::to_string).collect();
        let (offsets, more) = (offsets.join(", "), self.count > offsets.len());
        match self.count {
            1 => write!(f, "{} at {first}", self.variable)?,
            count => write!(f, "{count} × {} from {first} to {last}", self.variable)?,
        }
        match self.count {
            _ if offsets.is_empty() => Ok(()),
            1 => write!(f, ", offset {offsets}"),
            _ => write!(f, ", offsets {offsets}{}", if more { ", …" } else { "" }),
        }
    }
}
