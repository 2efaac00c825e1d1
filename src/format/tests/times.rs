//! Zones, years, times in parts, and the hour that the clocks show twice.

use super::*;
use crate::event::{Rfc3339, StoredFormat};

/// The time of each record in turn, or its fault.
fn times(settings: &str, timestamp: Option<&str>, records: &[String]) -> Vec<String> {
    let mut decoder = decoder(settings, &[], Arc::new(NoRegistry));
    let timestamp = timestamp.map(|text| parse_time(text).unwrap());
    let time = |json: &String| {
        let shown = shown(&mut decoder, &Record { timestamp, ..Record::bare(json.as_bytes(), 0) });
        shown.trim_end_matches(" []").parse().map_or(shown, |time| Rfc3339(time).to_string())
    };
    records.iter().map(time).collect()
}

/// A spelling is text unless it begins with a bracket.
fn time_of(time: &str, timestamp: Option<&str>, spelling: &str) -> String {
    let json = match spelling.starts_with(['[', '{']) {
        true => format!(r#"{{"t":{spelling}}}"#),
        false => format!(r#"{{"t":{}}}"#, Value::text(spelling)),
    };
    times(&format!("{{time: {{field: t, {time}}}}}"), timestamp, &[json]).remove(0)
}

#[track_caller]
fn check_eight(time: &str, spellings: &[&str]) {
    for spelling in spellings {
        assert_eq!(time_of(time, None, spelling), "2025-01-15T08:00:00.000Z", "{spelling}");
    }
}

#[test]
fn a_zone_may_follow_in_any_spelling() {
    for zone in ["UTC+8", "GMT+08:00", "GMT +8", "+0800", "+8", "+0800 CST", "+0800 +08", "SGT"] {
        check_eight(
            "",
            &[&format!("2025-01-15 16:00:00 {zone}"), &format!("2025-01-15T16:00{zone}")],
        );
    }
    for zone in ["UTC+8", "GMT+08:00", "+08:00", "+8", "Asia/Shanghai"] {
        check_eight(&format!("zone: {zone}"), &["2025-01-15 16:00"]);
        check_eight("", &[&format!("2025-01-15T16:00:00[{zone}]")]);
    }
    check_eight("zone: America/Chicago", &["2025-01-15 02:00:00 CST"]);
    assert!(
        time_of("", None, "2025-01-15 02:00:00 CST").contains("`CST`, which names no one zone")
    );
    for unclear in ["2025-01-15 08:00:00 PM", "2025-01-15 08:00:00 CET+1", "2025-01-15 08:00 soon"]
    {
        assert!(time_of("", None, unclear).starts_with("bad_time"), "{unclear}");
    }
}

#[test]
fn what_other_languages_print_needs_no_format() {
    check_eight(
        "",
        &[
            "2025-01-15 09:00:00 +0100 CET m=+0.000123",
            "2025-01-15 05:00:00 -0300 -03",
            "/Date(1736928000000)/",
            "/Date(1736928000000-0500)/",
            "2025-01-15T16:00+08:00[GMT+08:00]",
            "Wed, 15 Jan 2025 08:00:00 GMT",
            "Wed Jan 15 09:00:00 CET 2025",
            "Wed Jan 15 2025 09:00:00 GMT+0100 (Central European Standard Time)",
            "15/Jan/2025:01:00:00 -0700",
            "[2025,1,15,8,0]",
            r#"[2025,1,15,9,0,0,999,"+01:00"]"#,
            r#"{"seconds":"1736928000"}"#,
            r#"{"_seconds":1736927999,"_nanoseconds":1000000000}"#,
            r#"{"$date":{"$numberLong":"1736928000000"}}"#,
        ],
    );
    check_eight(
        "zone: Europe/Berlin",
        &["[2025,1,15,9,0]", r#"{"epochSecond":1736928000,"nano":0}"#],
    );
    assert_eq!(time_of("", None, "/Date(-1000)/"), "1969-12-31T23:59:59.000Z");
    for unfit in ["[2025,13,1]", "[8,0,0]", r#"{"nanos":1}"#, r#"{"seconds":1,"minutes":2}"#] {
        assert!(time_of("", None, unfit).ends_with("is not a time"), "{unfit}");
    }
}

#[test]
fn each_directive_of_a_zone_takes_every_spelling() {
    for directive in ["%z", "%:z", "%Z", "%Q"] {
        for zone in ["+0100", "+01:00", "+01", "CET", "GMT+1", "Europe/Berlin"] {
            check_eight(
                &format!("format: '%F %T {directive}'"),
                &[&format!("2025-01-15 09:00:00 {zone}")],
            );
            check_eight(
                &format!("format: '%b %d %R {directive}: %Y'"),
                &[&format!("Jan 15 09:00 {zone}: 2025")],
            );
        }
    }
    check_eight("format: '%F %T %z %Z'", &["2025-01-15 13:30:00 +05:30 IST"]);
    let twice = |name| time_of("format: '%F %R %Z', zone: Europe/London", None, name);
    assert_eq!(twice("2025-10-26 01:30 BST"), "2025-10-26T00:30:00.000Z");
    assert_eq!(twice("2025-10-26 01:30 GMT"), "2025-10-26T01:30:00.000Z");
}

#[test]
fn a_missing_year_is_the_given_one_or_the_nearest() {
    let year = |more: &str, timestamp, text| {
        time_of(&format!("format: '%b %e %T', {more}"), timestamp, text)[..4].to_owned()
    };
    assert_eq!(year("year: 2017", Some("2025-01-01"), "Jan  5 08:00:00"), "2017");
    assert_eq!(year("", Some("2025-01-01"), "Dec 31 23:59:59"), "2024");
    assert_eq!(year("", Some("2024-12-31"), "Jan  1 00:00:01"), "2025");
    assert_eq!(year("", Some("2026-01-01"), "Feb 29 00:00:00"), "2024");
    assert_eq!(year("year: 2017", None, "Feb 29 00:00:00"), "bad_");
    let now = jiff::Timestamp::now();
    assert_eq!(
        year("", None, &now.strftime("%b %e %T").to_string()),
        now.strftime("%Y").to_string()
    );
}

#[test]
fn fields_are_joined_by_spaces() {
    let records = [r#"{"d":15,"m":"Jan","at":{"t":"08:00"}}"#, r#"{"d":15,"m":"Jan"}"#];
    let settings = "{time: {fields: [m, d, at.t], format: '%b %d %R', year: 2025}}";
    assert_eq!(
        times(settings, None, &records.map(String::from)),
        ["2025-01-15T08:00:00.000Z", "missing_time: the time field `at.t` is missing"]
    );
}

#[test]
fn a_time_shown_twice_keeps_its_partition_in_order() {
    let utc = |clocks: &[&str]| {
        let records: Vec<_> =
            clocks.iter().map(|it| format!(r#"{{"t":"2025-10-26 {it}"}}"#)).collect();
        let times = times("{time: {field: t, zone: Europe/Berlin}}", None, &records);
        times.iter().map(|time| &time[11..16]).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(
        utc(&["02:00", "02:40", "02:20", "02:59", "03:00"]),
        "00:00 00:40 01:20 01:59 02:00"
    );
    // Stragglers stay in their own pass, also across the change.
    assert_eq!(
        utc(&["02:30", "02:29", "02:59", "02:00", "02:58"]),
        "00:30 00:29 00:59 01:00 00:58"
    );
    assert_eq!(utc(&["02:50", "02:10+02:00"]), "00:50 00:10");
}

#[test]
fn digits_that_spell_a_date_are_told() {
    for (digits, format) in [("20250115", "%Y%m%d"), ("202501150800", "%Y%m%d%H%M")] {
        let mut decoder = decoder("{time: t}", &[], Arc::new(NoRegistry));
        shown(&mut decoder, &Record::bare(format!(r#"{{"t":{digits}}}"#).as_bytes(), 0));
        assert!(decoder.take_warning().unwrap().ends_with(&format!("format: \"{format}\"}}`")));
    }
}

#[test]
fn a_format_that_no_text_satisfies_is_refused_unless_it_was_stored() {
    for format in ["%H:%M:%S", "%Y-%M-%d", "%F %H:%m:%S", "%c", "%d %T", "%Y", "yyyy-MM-dd"] {
        let yaml = format!("streams: {{s: {{time: {{field: t, format: '{format}'}}}}}}");
        let refusal = Catalog::from_yaml(&yaml).unwrap_err().to_string();
        assert!(refusal.contains("is not a time format"), "{refusal}");
        let stored = crate::catalog::Sources::of_file("patterns.yaml", &yaml);
        assert!(Catalog::default().reopen(&stored).catalog.is_some());
    }
}

#[test]
fn new_settings_have_their_own_meaning_and_need_the_new_format() {
    let sets = [
        ("field: t, format: '%m %d', zone: '+08:00'", StoredFormat::V1),
        ("field: t, format: '%m %d', zone: UTC+8", StoredFormat::V2),
        ("field: t, format: '%m %d', year: 2017", StoredFormat::V2),
        ("field: t, format: '%m %d', year: 2018", StoredFormat::V2),
        ("fields: [t, u], format: '%m %d'", StoredFormat::V2),
        ("fields: [t.u], format: '%m %d'", StoredFormat::V2),
    ];
    let mut meanings = std::collections::HashSet::new();
    for (time, needed) in sets {
        let catalog = catalog(&format!("{{time: {{{time}}}}}"));
        assert_eq!(catalog.format_needed(), needed, "{time}");
        assert!(meanings.insert(catalog.patterns[0].meaning), "{time}");
    }
    let yaml = r#"patterns: ["PATTERN p := A FROM s AS A WHERE HOUR(A.t, 'UTC+8') = 1 INTO out"]"#;
    assert_eq!(Catalog::from_yaml(yaml).unwrap().format_needed(), StoredFormat::V2);
}

#[test]
fn a_zone_that_counts_westward_gets_a_warning() {
    let yaml = r#"{streams: {s: {time: {field: t, zone: Etc/GMT+8}}}, patterns: ["PATTERN p := A FROM s AS A WHERE HOUR(A.t, 'JST+9') = 1 INTO out"]}"#;
    let checked = Catalog::build(&crate::catalog::Sources::of_file("patterns.yaml", yaml));
    let told = checked.problems.iter().filter(|it| it.to_string().contains("west of Greenwich"));
    assert!(told.count() == 2 && checked.catalog.is_some());
}
