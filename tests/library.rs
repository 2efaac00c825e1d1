//! The library's public API.

use std::fmt::Debug;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use sequela::{Arrival, Error, ErrorKind, Match, Matcher, Patterns};

fn matcher(yaml: &str) -> Matcher {
    Matcher::new(&Patterns::from_yaml(yaml).unwrap()).unwrap()
}

fn at(seconds: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(seconds)
}

fn records(matches: Vec<Match>) -> Vec<String> {
    matches.iter().map(Match::json).collect()
}

const UNPAID: &str = "
patterns:
  - |
    PATTERN unpaid := O SEQ NOT P FROM orders AS O, payments AS P
    PARTITION BY id WITHIN 10s SELECT id INTO reminders, PRINT
";

#[test]
fn a_deadline_fires_when_time_is_advanced_past_it() {
    let mut matcher = matcher(UNPAID);
    matcher.push_at("orders", at(100), r#"{"id": "a"}"#).unwrap();
    matcher.push_at("orders", at(100), r#"{"id": "b"}"#).unwrap();
    matcher.push_at("payments", at(105), r#"{"id": "b"}"#).unwrap();
    matcher.advance_to(at(110));
    assert!(matcher.take_matches().is_empty());

    matcher.advance_to(at(111));
    let [found] = matcher.take_matches().try_into().unwrap();
    assert_eq!((found.pattern(), found.time()), ("unpaid", at(110)));
    assert_eq!((found.key_json(), found.json()), (r#""a""#.into(), r#"{"id":"a"}"#.into()));
    assert_eq!(found.sinks().collect::<Vec<_>>(), ["reminders", "PRINT"]);

    assert_eq!(matcher.push_at("orders", at(110), r#"{"id": "c"}"#).unwrap(), Arrival::Late);
    assert_eq!(matcher.push_at("orders", at(111), r#"{"id": "d"}"#).unwrap(), Arrival::OnTime);
    assert_eq!(records(matcher.finish()), [r#"{"id":"d"}"#]);
}

#[test]
fn errors_have_kinds_and_leave_the_matcher_usable() {
    let error = Patterns::from_yaml(&UNPAID.replace("WITHIN 10s", "")).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidPatterns);
    assert!(error.to_string().contains("patterns.yaml:4:"), "{error}");

    let mut matcher = matcher(UNPAID);
    for (outcome, kind) in [
        (matcher.push_at("reminders", at(1), "{}"), ErrorKind::UnknownName),
        (matcher.push_at("orders", at(1), "{"), ErrorKind::UnreadableRecord),
        (matcher.push("orders", r#"{"id": 1}"#), ErrorKind::UnreadableRecord),
    ] {
        assert_eq!(outcome.unwrap_err().kind(), kind);
    }
    matcher.push_at("orders", at(1), r#"{"id": 2}"#).unwrap();
    matcher.advance_to(at(u64::MAX / 4));
    assert_eq!(
        (records(matcher.take_matches()), matcher.resets()),
        (vec![r#"{"id":2}"#.into()], 0)
    );
}

#[test]
fn tables_change_between_events() {
    let patterns = Patterns::from_yaml(include_str!("../config/recipes/allow-list.yaml")).unwrap();
    let warnings: Vec<_> = patterns.warnings().collect();
    assert_eq!(
        warnings,
        ["warning: table `allowed_hosts` is empty until `Matcher::set_row` fills it"]
    );
    let mut matcher = Matcher::new(&patterns).unwrap();
    let connect = |matcher: &mut Matcher, n: u32| {
        let event =
            format!(r#"{{"ts": {n}, "machine": {n}, "host": "h", "address": "192.0.2.1"}}"#);
        matcher.push("connections", event).unwrap();
    };
    matcher.set_row("allowed_hosts", r#"{"host": "h"}"#).unwrap();
    connect(&mut matcher, 1);
    matcher.remove_row("allowed_hosts", r#"{"host": "h"}"#).unwrap();
    connect(&mut matcher, 2);
    assert_eq!(records(matcher.finish()), [r#"{"machine":2,"host":"h"}"#]);
}

#[test]
fn a_flow_gives_only_what_it_sinks_and_a_mixer_gives_it_in_time_order() {
    let mut matcher =
        matcher("flow: [source: a, source: b, mixer: {from: [a, b], into: both}, sink: both]");
    for (stream, time) in [("a", 1), ("a", 4), ("b", 3), ("b", 2)] {
        matcher.push_at(stream, at(time), format!(r#"{{"n":{time}}}"#)).unwrap();
    }
    assert_eq!(records(matcher.finish()), [1, 2, 3, 4].map(|n| format!(r#"{{"n":{n}}}"#)));
}

#[test]
fn what_is_promised_to_cross_threads_does() {
    let patterns = Patterns::from_yaml(UNPAID).unwrap();
    let work = || -> Result<Vec<Match>, Error> {
        let mut matcher = Matcher::new(&patterns)?;
        matcher.push_at("orders", at(0), r#"{"id": 1}"#)?;
        Ok(matcher.finish())
    };
    let matches = std::thread::scope(|scope| scope.spawn(work).join().unwrap()).unwrap();
    assert_eq!(records(matches), [r#"{"id":1}"#]);
}

#[test]
fn lines_in_an_encoding_and_rows_from_connect_are_taken() {
    let mut matcher = matcher(
        r"
streams:
  log: {format: text, parse: '^(?P<ts>\d+) (?P<user>\S+)', time: ts, encoding: latin1}
tables:
  users: {topic: users, key: name, connect: true}
patterns:
  - PATTERN p := L FROM log AS L SELECT LOOKUP(users, L.user).home.city AS city INTO out",
    );
    let row = r#"{"schema": null, "payload": {"name": "zoë", "home.city": "Köln"}}"#;
    matcher.set_row("users", row).unwrap();
    matcher.push("log", b"1 zo\xeb").unwrap();
    assert_eq!(matcher.push("log", "-").unwrap_err().kind(), ErrorKind::UnreadableRecord);
    assert_eq!(records(matcher.finish()), [r#"{"city":"Köln"}"#]);
}

/// It stops compiling if a signature or a trait that programs rely on changes.
#[test]
fn the_released_signatures_and_traits_stand() {
    fn is_shared<T: Clone + Debug + Send + Sync + Unpin + 'static>() {}
    fn is_plain<T: Copy + Debug + Eq + Send + Sync>() {}
    fn is_error<T: std::error::Error>() {}
    fn is_debug<T: Debug>() {}
    is_shared::<(Patterns, Match, Error)>();
    is_plain::<(Arrival, ErrorKind)>();
    is_error::<Error>();
    is_debug::<Matcher>();

    type Fallible<T> = Result<T, Error>;
    let _: fn(&str) -> Fallible<Patterns> = Patterns::from_yaml;
    let _: fn(&Patterns) -> Vec<&str> = |patterns| patterns.warnings().collect();
    let _: fn(&Patterns) -> Fallible<Matcher> = Matcher::new;
    let _: fn(&mut Matcher, &str, Vec<u8>) -> Fallible<Arrival> = Matcher::push;
    let _: fn(&mut Matcher, &str, SystemTime, Vec<u8>) -> Fallible<Arrival> = Matcher::push_at;
    let _: fn(&mut Matcher, SystemTime) = Matcher::advance_to;
    let _: fn(&mut Matcher, &str, Vec<u8>) -> Fallible<()> = Matcher::set_row;
    let _: fn(&mut Matcher, &str, Vec<u8>) -> Fallible<()> = Matcher::remove_row;
    let _: fn(&mut Matcher) -> Vec<Match> = Matcher::take_matches;
    let _: fn(&Matcher) -> u64 = Matcher::resets;
    let _: fn(Matcher) -> Vec<Match> = Matcher::finish;
    let _: fn(&Match) -> &str = Match::pattern;
    let _: fn(&Match) -> Vec<&str> = |found| found.sinks().collect();
    let _: fn(&Match) -> SystemTime = Match::time;
    let _: [fn(&Match) -> String; 2] = [Match::key_json, Match::json];
    let _: fn(&Error) -> ErrorKind = Error::kind;
}
