use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::*;
use crate::event::java_partition;
use crate::format::{DecodeError, Registered, SchemaId, SchemaKind, Schemas};
use crate::runtime::Outgoing;

#[test]
fn an_output_has_the_key_time_and_headers_of_its_match() {
    let mut world = shop();
    world.broker().create("paid", 5);
    world.start(&file("", &[&format!("{PAID}, PRINT")]));
    world.event("orders", 0, LONG_AGO, "a");
    world.event("payments", 1, LONG_AGO + SECOND, "a");
    world.run_for(SETTLE);
    let [record] = &world.records("paid")[..] else { panic!("not one match") };
    assert_eq!(
        (record.key.as_deref(), record.partition),
        (Some(&b"a"[..]), java_partition(b"a", 5))
    );
    assert_eq!(record.timestamp, LONG_AGO + SECOND);
    assert_eq!(world.headers("paid", "sequela.pattern"), ["paid"]);
    assert_eq!(world.headers("paid", "sequela.match_id")[0].len(), 32);
    assert_eq!(world.printed, b"{\"id\":\"a\"}\n");
    let status = world.service(0).status();
    assert_eq!((status.patterns["paid"].matches, status.commits.detection_latency.count()), (1, 1));
}

#[test]
fn matches_before_report_from_only_warm_up_the_state() {
    let twice =
        "PATTERN twice := E[2] FROM each AS E PARTITION BY id WITHIN 10s SELECT id INTO twice";
    let mut world = shop();
    world.config.report_from = Some(LONG_AGO + SECOND);
    world.start(&file("", &[EACH, twice]));
    world.event("orders", 0, LONG_AGO, "a");
    world.event("orders", 0, LONG_AGO + SECOND, "a");
    world.run_for(SETTLE);
    assert_eq!((world.ids("each"), world.ids("twice")), (vec!["a".into()], vec!["a".into()]));
}

#[test]
fn a_match_too_large_for_its_topic_becomes_a_dead_letter_that_fits() {
    let mut world = running("", &[&EACH.replace("O.id", "O.id, O.blob")]);
    world.produce("orders", 0, &format!(r#"{{"id":"a","ts":1,"blob":"{}"}}"#, "x".repeat(2 << 20)));
    world.produce("orders", 0, r#"{"id":"b","ts":2}"#);
    world.run_for(SECOND);
    assert_eq!((world.ids("each"), world.reasons()), (vec!["b".into()], vec!["too_large".into()]));
    assert_eq!(
        world.headers(DEAD_LETTERS, "sequela.error.truncated"),
        [((2 << 20) + 20).to_string()]
    );
    assert_eq!(world.headers(DEAD_LETTERS, "sequela.pattern"), ["each"]);
}

#[test]
fn a_key_past_its_limit_is_reset_loudly_and_the_others_go_on() {
    let mut world = shop();
    world.config.limits.entries_per_key = 5;
    world.start(&file("", &[PAID]));
    (0..6).for_each(|n| world.event("orders", 0, LONG_AGO + n * MILLISECOND, "bot"));
    world.event("orders", 0, LONG_AGO, "a");
    ["a", "bot"].into_iter().for_each(|id| world.event("payments", 0, LONG_AGO + SECOND, id));
    world.run_for(SETTLE);
    assert_eq!((world.ids("paid"), world.reasons()), (vec!["a".into()], vec!["key_reset".into()]));
    assert_eq!(world.records(DEAD_LETTERS)[0].key.as_deref(), Some(&b"bot"[..]));
    assert_eq!(world.service(0).status().patterns["paid"].resets, 1);
}

#[test]
fn a_stop_commits_what_was_read() {
    let mut world = shop();
    world.config.commit_interval = 10 * SECOND;
    world.start(&file("", &[EACH]));
    world.run_for(60 * SECOND);
    for id in ["first", "second"] {
        world.event("orders", 0, LONG_AGO, id);
        world.run_for(SECOND);
    }
    assert!(!world.ids("each").contains(&"second".into()));
    world.stop(0);
    assert_eq!(world.ids("each"), ["first", "second"]);
}

#[test]
fn a_pattern_that_reads_the_dead_letters_does_not_feed_on_its_own() {
    let mut world = shop();
    world.start(&file("", &[EACH, "PATTERN bad := D FROM app-dead-letters AS D INTO bad"]));
    world.produce("orders", 0, "not json");
    world.run_for(SETTLE);
    assert_eq!(world.reasons(), ["malformed"]);
}

/// Knows one schema, while it is up.
#[derive(Default)]
pub struct Registry {
    pub up: AtomicBool,
}

impl Registry {
    fn answer<T>(&self, answer: T) -> Result<T, DecodeError> {
        self.up
            .load(Ordering::Relaxed)
            .then_some(answer)
            .ok_or(DecodeError::Unavailable("down".into()))
    }
}

const SCHEMA: &str = r#"{"type":"record","name":"r","fields":[{"name":"id","type":"string"}]}"#;

impl Schemas for Registry {
    fn by_id(&self, _: SchemaId, _: &str) -> Result<Arc<Registered>, DecodeError> {
        self.answer(
            Registered { kind: SchemaKind::Avro, text: SCHEMA.into(), references: vec![] }.into(),
        )
    }

    fn latest(&self, _: &str) -> Result<Option<Arc<Registered>>, DecodeError> {
        self.by_id(SchemaId::Number(1), "").map(Some)
    }

    fn register(&self, _: &str, _: &str) -> Result<u32, DecodeError> {
        self.answer(1)
    }
}

#[test]
fn records_and_matches_wait_for_the_registry_even_through_a_restart() {
    let avro_a = [0, 0, 0, 0, 1, 2, b'a'];
    for (stream, input) in [("orders", &avro_a[..]), ("each", br#"{"id":"a"}"#)] {
        let (mut world, registry) = (shop(), Arc::new(Registry::default()));
        world.schemas = registry.clone();
        let yaml = format!("streams:\n  {stream}: {{format: avro}}\npatterns:\n  - {EACH}\n");
        world.broker().append(
            Outgoing { topic: "orders", value: Some(input), ..Outgoing::default() },
            [],
            None,
        );
        for instance in 0..2 {
            world.start(&yaml);
            world.run_for(SETTLE);
            assert!(world.records("each").is_empty() && world.service(instance).healthy(world.now));
            if instance == 0 {
                world.stop(0);
            }
        }
        registry.up.store(true, Ordering::Relaxed);
        world.run_for(SETTLE);
        assert_eq!((world.records("each").len(), world.reasons()), (1, vec![]), "{stream}");
    }
}
