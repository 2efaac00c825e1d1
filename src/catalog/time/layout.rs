//! Reads text by a `strptime` format. Its zones are read here, since jiff takes one spelling for
//! each directive and no abbreviation.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::fmt::strtime::{self, BrokenDownTime};
use jiff::tz::TimeZone;

use super::written::{Mark, Written, micros};
use crate::event::{Micros, Text};

/// Stands for a zone that was cut out, in the format and in the text.
const CUT: char = '\u{1}';

#[derive(Clone, Debug)]
pub struct Layout {
    pub format: Text,
    /// The format with [`CUT`] for each directive of a zone.
    cut: String,
    letters: Vec<char>,
    year: Option<i16>,
}

impl Layout {
    pub fn new(format: &str, year: Option<i16>) -> Self {
        let (mut cut, mut letters, mut rest) = (String::new(), Vec::new(), format);
        while let Some((literal, directive)) = rest.split_once('%')
            && let Some(end) = directive.find(|it: char| it.is_ascii_alphabetic() || it == '%')
        {
            let letter = char::from(directive.as_bytes()[end]);
            cut.push_str(literal);
            match letter {
                'z' | 'Z' | 'Q' => cut.push(CUT),
                _ => cut.extend(["%", &directive[..=end]]),
            }
            letters.push(letter);
            rest = &directive[end + 1..];
        }
        Self { format: format.into(), cut: cut + rest, letters, year }
    }

    pub fn has_year(&self) -> bool {
        self.letters.iter().any(|letter| "YyCGgFDs".contains(*letter))
    }

    /// Writes a time by the format and reads it back. The error says why no text could fit.
    pub fn try_out(&self) -> Result<(), String> {
        let sample = DateTime::constant(2001, 11, 22, 11, 44, 55, 123_456_789);
        let sample = sample.to_zoned_datetime(TimeZone::UTC).map_err(|error| error.to_string())?;
        let text = strtime::format(&*self.format, &sample).map_err(|error| error.to_string())?;
        if self.letters.is_empty() {
            return Err("it has no `%` directive".into());
        }
        let read = self.read(text.trim(), &|| sample.timestamp().as_microsecond());
        read.map(drop).map_err(|cause| format!("no text can satisfy it: {cause}"))
    }

    /// A time with no year is put nearest to `near`.
    pub fn read(&self, text: &str, near: &dyn Fn() -> Micros) -> Result<Written, String> {
        let (mut parts, mark) = self.parse(text)?;
        if let Some(time) = parts.timestamp() {
            return Ok(Written::Instant(micros(time)));
        }
        if parts.day().is_none() && parts.month().is_some() {
            parts.set_day(Some(1)).map_err(|error| error.to_string())?;
        }
        let has_year = parts.year().is_some() || parts.iso_week_year().is_some();
        let clock = match self.year {
            _ if has_year => parts.to_datetime(),
            Some(year) => in_year(&mut parts, year),
            None => nearest(&mut parts, near()),
        };
        Ok(Written::Clock(clock.map_err(|error| error.to_string())?, mark))
    }

    fn parse(&self, text: &str) -> Result<(BrokenDownTime, Mark), String> {
        match BrokenDownTime::parse(&*self.format, text) {
            Ok(parts) => {
                let mark = match (parts.offset(), parts.iana_time_zone()) {
                    (Some(offset), _) => Mark::Offset(offset),
                    (None, Some(name)) => zone(name)?,
                    (None, None) => Mark::Nothing,
                };
                Ok((parts, mark))
            }
            Err(_) if self.cut.contains(CUT) => self.parse_around_zones(text),
            Err(error) => Err(error.to_string()),
        }
    }

    fn parse_around_zones(&self, text: &str) -> Result<(BrokenDownTime, Mark), String> {
        let (mut text, mut mark) = (text.to_owned(), Mark::Nothing);
        for (place, _) in self.cut.match_indices(CUT) {
            let before = BrokenDownTime::parse_prefix(&self.cut[..place], &text);
            let (_, start) = before.map_err(|error| error.to_string())?;
            let word = zone_word(text.get(start..).unwrap_or_default());
            mark = mark.and(zone(word)?);
            text.replace_range(start..start + word.len(), CUT.encode_utf8(&mut [0]));
        }
        Ok((BrokenDownTime::parse(&self.cut, &text).map_err(|error| error.to_string())?, mark))
    }
}

fn zone(word: &str) -> Result<Mark, String> {
    Mark::parse(word).ok_or_else(|| match word {
        "" => "the zone is missing".into(),
        _ => format!("there is no time zone `{word}`"),
    })
}

/// The offset or name that `text` begins with.
fn zone_word(text: &str) -> &str {
    let is_offset = text.starts_with(['+', '-']);
    let belongs = |(at, byte): &(usize, u8)| match is_offset {
        true => *at == 0 || byte.is_ascii_digit() || *byte == b':',
        false => byte.is_ascii_alphanumeric() || b"/_+-:".contains(byte),
    };
    let word = &text[..text.bytes().enumerate().take_while(belongs).count()];
    word.trim_end_matches(|last: char| !last.is_ascii_alphanumeric())
}

fn in_year(parts: &mut BrokenDownTime, year: i16) -> Result<DateTime, jiff::Error> {
    parts.set_year(Some(year))?;
    parts.to_datetime()
}

fn nearest(parts: &mut BrokenDownTime, near: Micros) -> Result<DateTime, jiff::Error> {
    let near = TimeZone::UTC.to_datetime(Timestamp::from_microsecond(near)?);
    let mut within = |reach: i16| {
        let years = near.year() - reach..=near.year() + reach;
        let clocks = years.filter_map(|year| in_year(parts, year).ok());
        clocks.min_by_key(|clock| clock.duration_since(near).abs())
    };
    // 29 February, or a day with its weekday, may be years away.
    within(1).or_else(|| within(6)).map_or_else(|| in_year(parts, near.year()), Ok)
}
