//! The functions of text and time, and the tables that match parts of keys, for the few values that
//! a case holds.

use super::datum::Datum;

pub const HOUR: i64 = 3_600_000_000;
pub const DAY: i64 = 24 * HOUR;

/// The values of the field `s`.
pub const TEXTS: [&str; 7] = [" p/q ", "pq//r", "Pq", "[1, 2]", "10.8.0.1", "10.9.0.1", "11.0.0.1"];

/// Each table's name, which is also its `match`, and its keys. A row's `row` is its place.
pub const TABLES: [(&str, [&str; 4]); 4] = [
    ("cidr", ["10.0.0.0/8", "10.8.0.0/16", "10.1.0.0/8", "12.0.0.0/8"]),
    ("prefix", ["p", "pq", "10.", "10.8"]),
    ("suffix", ["q", "/r", ".1", "8.0.1"]),
    ("contains", ["p/", "/q", "q", "10.8.0.1"]),
];

/// 30 March and 26 October 2025, in days since 1970. Berlin's clocks change at 01:00 UTC on both.
pub const CHANGES: [i64; 2] = [20_177, 20_387];

/// When a day begins in Berlin. No case lies in another year's summer.
pub fn berlin_midnight(day: i64) -> i64 {
    day * DAY - if day > CHANGES[0] && day <= CHANGES[1] { 2 * HOUR } else { HOUR }
}

/// The day in Berlin at `time`.
pub fn berlin_day(time: i64) -> i64 {
    let day = time.div_euclid(DAY);
    if berlin_midnight(day + 1) <= time { day + 1 } else { day }
}

/// Each is a call on a text, for which `@` stands.
pub const OF_TEXT: [&str; 9] = [
    "TRIM(@)",
    "REPLACE(@, '/', '--')",
    "SPLIT(@, '/')",
    "PARSE_JSON(@)[2]",
    "NULLIF(@, 'Pq')",
    "LOOKUP(cidr, @).row",
    "LOOKUP(prefix, @).row",
    "LOOKUP(suffix, @).row",
    "LOOKUP(contains, @).row",
];

pub fn of_text(call: &str, text: &str) -> Datum {
    match call.split('(').next().unwrap_or_default() {
        "TRIM" => Datum::text(text.trim()),
        "REPLACE" => Datum::text(&text.split('/').collect::<Vec<_>>().join("--")),
        "SPLIT" => Datum::List(text.split('/').map(Datum::text).collect()),
        "PARSE_JSON" if text == "[1, 2]" => Datum::Int(2),
        "NULLIF" if text != "Pq" => Datum::text(text),
        "SHA256" => Datum::text(match text {
            "p" => "148de9c5a7a44d19e56cd9ae1a554bf67847afb0c58f6e12fa29ac7ddfca9940",
            "q" => "8e35c2cd3bf6641bdb0e2050b76932cbb2e6034a0ddacc1d9bea82a6ba57f7cf",
            _ => "454349e422f05297191ead13e21d3db520e5abef52055e4964b82fb213f593a1",
        }),
        "LOOKUP" => look_up(call, text),
        _ => Datum::Null,
    }
}

/// The longest key wins, and of two equally long the later.
fn look_up(call: &str, text: &str) -> Datum {
    let (table, keys) = TABLES.into_iter().find(|it| call.contains(it.0)).expect("a table");
    let length = |key: &str| match table {
        "prefix" => text.starts_with(key).then_some(key.len()),
        "suffix" => text.ends_with(key).then_some(key.len()),
        "contains" => text.contains(key).then_some(key.len()),
        _ => {
            let (network, bits) = key.split_once('/')?;
            let octets = bits.parse::<usize>().ok()? / 8;
            network.split('.').take(octets).eq(text.split('.').take(octets)).then_some(octets)
        }
    };
    let best = (0..).zip(keys).filter_map(|(row, key)| Some((length(key)?, row))).max();
    best.map_or(Datum::Null, |(_, row)| Datum::Int(row))
}

pub fn is_like(text: &str, pattern: &str) -> bool {
    match (text.split_at_checked(1), pattern.split_at_checked(1)) {
        (_, None) => text.is_empty(),
        (_, Some(("%", rest))) => (0..=text.len()).any(|skip| is_like(&text[skip..], rest)),
        (Some((a, text)), Some((b, rest))) => (b == "_" || a == b) && is_like(text, rest),
        (None, _) => false,
    }
}
