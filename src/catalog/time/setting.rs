//! Reads a stream's `time`.

use super::layout::Layout;
use crate::catalog::model::{TimeFormat, TimeSource, TimeUnit};
use crate::catalog::report::Report;
use crate::catalog::yaml::Node;
use crate::language::{parse_zone, zone_trap};

pub const TIME_KEYS: &[&str] = &["field", "fields", "header", "unit", "format", "zone", "year"];
pub const UNITS: &[(&str, TimeUnit)] = &[
    ("s", TimeUnit::Seconds),
    ("ms", TimeUnit::Milliseconds),
    ("us", TimeUnit::Microseconds),
    ("ns", TimeUnit::Nanoseconds),
    ("seconds", TimeUnit::Seconds),
    ("milliseconds", TimeUnit::Milliseconds),
    ("microseconds", TimeUnit::Microseconds),
    ("nanoseconds", TimeUnit::Nanoseconds),
];

pub fn read(node: &Node, report: &mut Report) -> Option<TimeSource> {
    if !node.is_map() {
        return Some(TimeSource::Field(report.path(node, "`time`")?, TimeFormat::default()));
    }
    let spelt_well = report.known_keys(node, "`time`", TIME_KEYS);
    let format = TimeFormat {
        unit: node.get("unit").and_then(|unit| report.choice(unit, "`unit`", UNITS)),
        format: node.get("format").and_then(|format| time_format(format, report)).map(Into::into),
        zone: node.get("zone").and_then(|name| zone(name, report)).map(Into::into),
        year: node.get("year").and_then(|given| year(given, node.get("format"), report)),
    };
    if let (Some(unit), Some(_)) = (node.get("unit"), node.get("format")) {
        report.error(unit.place, "a time has a `unit` or a `format`, not both");
    }
    match (node.get("field"), node.get("fields"), node.get("header")) {
        (Some(field), None, None) => {
            Some(TimeSource::Field(report.path(field, "`field`")?, format))
        }
        (None, Some(list), None) => fields(list, format, report),
        (None, None, Some(name)) => {
            Some(TimeSource::Header(report.text(name, "`header`")?.into(), format))
        }
        (None, None, None) if !spelt_well => None,
        _ => {
            report
                .error(node.place, "`time` needs one of `field`, `fields` and `header`")
                .help("leave `time` out to use the timestamps of the Kafka records");
            None
        }
    }
}

fn fields(node: &Node, format: TimeFormat, report: &mut Report) -> Option<TimeSource> {
    if !node.is_list() || node.one_or_many().is_empty() {
        report
            .error(node.place, "the time's `fields` must be a list of fields")
            .help("write it like `time: {fields: [date, clock], format: \"%d.%m.%Y %H:%M\"}`");
        return None;
    }
    let paths =
        node.one_or_many().iter().map(|field| report.path(field, "each of the time's `fields`"));
    Some(TimeSource::Fields(paths.collect::<Option<_>>()?, format))
}

fn time_format<'n>(node: &'n Node, report: &mut Report) -> Option<&'n str> {
    let format = report.text(node, "`format`")?;
    let Err(reason) = Layout::new(format, None).try_out() else { return Some(format) };
    // Release 0.1.0 stored sets with such formats, and their other streams must go on.
    if report.is_accepted {
        return Some(format);
    }
    report
        .error(node.place, format!("`{format}` is not a time format: {reason}"))
        .help("write it as for strptime, such as \"%Y-%m-%d %H:%M:%S\"; RFC 3339 needs no format");
    None
}

fn zone<'n>(node: &'n Node, report: &mut Report) -> Option<&'n str> {
    let zone = report.text(node, "`zone`")?;
    if parse_zone(zone).is_none() {
        report
            .error(node.place, format!("unknown time zone `{zone}`"))
            .help("give a name such as Europe/Berlin, or an offset such as \"+05:30\"");
    } else if let Some(trap) = zone_trap(zone) {
        report.warning(node.place, trap).help("an offset such as UTC+8 counts to the east");
    }
    Some(zone)
}

fn year(node: &Node, format: Option<&Node>, report: &mut Report) -> Option<i16> {
    let year = node.written().parse().ok().filter(|year| (1000..=9999).contains(year));
    if year.is_none() {
        report.error(node.place, "`year` must be a year of four digits, such as 2017");
    } else if format.is_none_or(|format| Layout::new(format.written(), None).has_year()) {
        report
            .error(node.place, "`year` is for a `format` that has no year")
            .help("a syslog time is read by `format: \"%b %e %H:%M:%S\"`");
    }
    year
}
