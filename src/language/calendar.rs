//! Minutes, hours, days, weeks and months, as a time zone's clocks show them.

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

use crate::event::{DAY, HOUR, MINUTE, Micros, SECOND};

/// What `DATE_TRUNC` rounds down to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CalendarUnit {
    Minute,
    Hour,
    Day,
    /// From Monday.
    Week,
    Month,
}

impl CalendarUnit {
    pub const ADVICE: &str = "write 'minute', 'hour', 'day', 'week' or 'month'";

    pub fn parse(name: &str) -> Option<Self> {
        let units = [
            ("minute", Self::Minute),
            ("hour", Self::Hour),
            ("day", Self::Day),
            ("week", Self::Week),
            ("month", Self::Month),
        ];
        units.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, unit)| *unit)
    }

    /// The start of the unit that holds `time`. None outside the years that can be written.
    pub fn truncate(self, time: Micros, zone: &TimeZone) -> Option<Micros> {
        let instant = Timestamp::from_microsecond(time).ok()?;
        // Going back by the clock's reading keeps the two passes of a repeated hour apart.
        let reading = time + i64::from(zone.to_offset(instant).seconds()) * SECOND;
        let date = zone.to_datetime(instant).date();
        let first_day = match self {
            Self::Minute => return Some(time - reading.rem_euclid(MINUTE)),
            Self::Hour => return Some(time - reading.rem_euclid(HOUR)),
            Self::Day => date,
            Self::Week => date.checked_sub(date.weekday().to_monday_zero_offset().days()).ok()?,
            Self::Month => date.first_of_month(),
        };
        midnight(first_day, zone)
    }
}

/// What `DATE_PART` takes of a time.
#[derive(Clone, Copy)]
pub struct DatePart(pub fn(DateTime) -> i16);

impl DatePart {
    pub const ADVICE: &str = "write 'minute', 'hour', 'day', 'week', 'month' or 'year'";

    pub fn parse(name: &str) -> Option<Self> {
        Some(Self(match CalendarUnit::parse(name) {
            Some(CalendarUnit::Minute) => |time| time.minute().into(),
            Some(CalendarUnit::Hour) => |time| time.hour().into(),
            Some(CalendarUnit::Day) => |time| time.day().into(),
            Some(CalendarUnit::Week) => |time| time.iso_week_date().week().into(),
            Some(CalendarUnit::Month) => |time| time.month().into(),
            None if name.eq_ignore_ascii_case("year") => |time| time.year(),
            None => return None,
        }))
    }
}

/// The first instant of a day, which is 01:00 where clocks skip the hour before.
fn midnight(date: Date, zone: &TimeZone) -> Option<Micros> {
    let instant = zone.to_timestamp(date.at(0, 0, 0, 0)).ok()?;
    Some(instant.as_microsecond())
}

/// The start and the exclusive end of the window that holds `time`, where windows are `size` in
/// whole days, counted from 1 January 1970 in `zone`.
pub fn local_window(time: Micros, size: Micros, zone: &TimeZone) -> (Micros, Micros) {
    let start_of = |window: i64| {
        let unzoned = window.saturating_mul(size);
        let date = Timestamp::from_microsecond(unzoned).map(|it| TimeZone::UTC.to_datetime(it));
        date.ok().and_then(|date| midnight(date.date(), zone)).unwrap_or(unzoned)
    };
    // No zone is more than 26 hours from Greenwich, so this is at most two windows too early.
    let mut window = time.saturating_sub(DAY + 2 * HOUR).div_euclid(size);
    let (mut start, mut end) = (start_of(window), start_of(window + 1));
    while end <= time && end < Micros::MAX {
        window += 1;
        (start, end) = (end, start_of(window + 1));
    }
    (start, end)
}

/// How much longer than its days a window can be in `zone`: the spread of its offsets.
pub(super) fn greatest_shift(zone: &TimeZone) -> Micros {
    /// Rules repeat every year once the listed transitions end.
    const TRANSITIONS: usize = 400;
    let offsets = zone.following(Timestamp::UNIX_EPOCH).take(TRANSITIONS).map(|it| it.offset());
    let first = zone.to_offset(Timestamp::UNIX_EPOCH);
    let (least, most) = offsets.fold((first, first), |(a, b), it| (a.min(it), b.max(it)));
    i64::from(most.seconds() - least.seconds()) * SECOND
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(text: &str) -> Micros {
        text.parse::<Timestamp>().unwrap().as_microsecond()
    }

    #[test]
    fn units_begin_as_the_zones_clocks_show() {
        for (unit, zone, time, start) in [
            ("hour", "Asia/Kolkata", "2025-01-15T08:10Z", "2025-01-15T07:30Z"),
            ("hour", "Europe/Berlin", "2025-10-26T00:30Z", "2025-10-26T00:00Z"),
            ("hour", "Europe/Berlin", "2025-10-26T01:30Z", "2025-10-26T01:00Z"),
            ("minute", "UTC", "1969-12-31T23:59:59Z", "1969-12-31T23:59Z"),
            ("DAY", "America/Santiago", "2025-09-07T12:00Z", "2025-09-07T04:00Z"),
            ("week", "Europe/Berlin", "2025-10-26T22:59Z", "2025-10-19T22:00Z"),
            ("month", "Asia/Tokyo", "2025-01-31T15:00Z", "2025-01-31T15:00Z"),
        ] {
            let (unit, zone) = (CalendarUnit::parse(unit).unwrap(), TimeZone::get(zone).unwrap());
            assert_eq!(unit.truncate(at(time), &zone), Some(at(start)), "{unit:?} of {time}");
        }
    }

    #[test]
    fn local_windows_leave_no_gap_and_stay_within_their_bound() {
        for name in ["America/New_York", "America/Havana", "Pacific/Apia", "America/St_Johns"] {
            let zone = TimeZone::get(name).unwrap();
            for size in [DAY, 3 * DAY] {
                let mut time = local_window(at("2010-01-01T00:00Z"), size, &zone).0;
                while time < at("2012-06-01T00:00Z") {
                    let (start, end) = local_window(time, size, &zone);
                    assert_eq!((start, local_window(end - 1, size, &zone)), (time, (start, end)));
                    assert!(end - start <= size + greatest_shift(&zone), "{name} at {time}");
                    time = end;
                }
            }
        }
    }
}
