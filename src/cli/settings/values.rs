//! How times, durations and sizes are written in the settings.

use clap::ValueEnum;
use serde::de::{Deserialize, Deserializer, Error};

use crate::event::{MILLISECOND, Micros};
use crate::language::parse_duration;
use crate::runtime::Seek;

pub fn parse_start(text: &str) -> Result<Seek, String> {
    match text {
        "earliest" => Ok(Seek::Earliest),
        "latest" => Ok(Seek::End),
        _ => parse_time(text).map(Seek::Time).ok_or_else(|| {
            format!("`{text}` is not earliest, latest or a time such as 2025-01-15T00:00:00Z")
        }),
    }
}

pub fn start<'de, D: Deserializer<'de>>(input: D) -> Result<Seek, D::Error> {
    parse_start(&String::deserialize(input)?).map_err(D::Error::custom)
}

/// RFC 3339, a date (midnight in UTC), or epoch milliseconds.
fn parse_time(text: &str) -> Option<Micros> {
    let time = match text.parse::<i64>() {
        Ok(milliseconds) => return milliseconds.checked_mul(MILLISECOND),
        Err(_) if text.len() == "2025-01-15".len() => format!("{text}T00:00:00Z").parse(),
        Err(_) => text.parse(),
    };
    time.ok().map(jiff::Timestamp::as_microsecond)
}

pub fn optional_time<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Micros>, D::Error> {
    let text = String::deserialize(input)?;
    let unreadable = || format!("`{text}` is not a time such as 2025-01-15T00:00:00Z");
    parse_time(&text).map(Some).ok_or_else(|| D::Error::custom(unreadable()))
}

/// Unlike `config`'s own reading of an enum, a wrong word gets the list of right ones.
pub fn choice<'de, D: Deserializer<'de>, T: ValueEnum>(input: D) -> Result<T, D::Error> {
    let text = String::deserialize(input)?;
    T::from_str(&text, true).map_err(|_| {
        let choices = T::value_variants().iter().filter_map(T::to_possible_value);
        let names: Vec<String> = choices.map(|choice| choice.get_name().into()).collect();
        D::Error::custom(format!("`{text}` is not one of {}", names.join(", ")))
    })
}

pub fn duration<'de, D: Deserializer<'de>>(input: D) -> Result<Micros, D::Error> {
    parse_duration(&String::deserialize(input)?).map_err(D::Error::custom)
}

pub fn bytes<'de, D: Deserializer<'de>>(input: D) -> Result<u64, D::Error> {
    parse_size(&String::deserialize(input)?).map_err(D::Error::custom)
}

pub fn optional_bytes<'de, D: Deserializer<'de>>(input: D) -> Result<Option<u64>, D::Error> {
    bytes(input).map(Some)
}

pub fn parse_size(text: &str) -> Result<u64, String> {
    parse_bytes(text).ok_or_else(|| format!("`{text}` is not a size such as 512MiB or 2GiB"))
}

/// Takes Kubernetes' spellings too: `2Gi`, `500M`.
fn parse_bytes(text: &str) -> Option<u64> {
    let digits = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
    let (number, unit) = text.split_at(digits);
    let unit = unit.trim().to_ascii_lowercase();
    let unit = unit.strip_suffix('b').unwrap_or(&unit);
    let (prefix, base) = unit.strip_suffix('i').map_or((unit, 1000.0), |prefix| (prefix, 1024.0));
    let power = ["", "k", "m", "g", "t"].iter().position(|known| *known == prefix)?;
    Some((number.parse::<f64>().ok()? * f64::powi(base, power as i32)) as u64)
}
