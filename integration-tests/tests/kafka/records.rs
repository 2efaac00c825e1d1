//! What is read and what is written, record by record.

use integration_tests::{App, shared_kafka, wait_until};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::BaseRecord;

use crate::{LONG_AGO, PAIRS, assert_finds_a_pair, pair, pairs_app, step, users};

#[test]
fn a_match_has_its_key_time_headers_and_javas_partition() {
    let mut app = pairs_app(shared_kafka());
    app.set("topics/partitions", "10");
    app.produce("APP.events", &[pair("foobar", 0), pair("abc", 2)].concat());
    let _service = app.start();
    let mut pairs = app.reader("APP.pairs").at_least(2).to_vec();
    pairs.sort_by_key(|record| record.timestamp);
    // Kafka's murmur2 of these keys is -790332482 and 479470107.
    for (record, (user, partition, second)) in pairs.iter().zip([("foobar", 6, 1), ("abc", 7, 3)]) {
        assert_eq!(record.text(), format!(r#"{{"user":"{user}"}}"#));
        assert_eq!(record.key.as_deref(), Some(user.as_bytes()));
        assert_eq!(
            (record.partition, record.timestamp),
            (partition, Some(LONG_AGO + 1000 * second))
        );
        assert_eq!(record.headers["sequela.pattern"], "pair");
    }
    assert_ne!(pairs[0].headers["sequela.match_id"], pairs[1].headers["sequela.match_id"]);
}

#[test]
fn a_match_has_the_key_headers_and_labels_that_its_pattern_gives() {
    let alert = "KEYED BY NULLIF(UPPER(user), 'BO') HEADERS {who: NULLIF(user, 'bo')} LABELS {severity: 'high'} INTO";
    let app = App::new(shared_kafka(), &PAIRS.replace("INTO", alert));
    app.create_topic("APP.events", 1);
    app.produce("APP.events", &[pair("ada", 0), pair("bo", 2)].concat());
    let _service = app.start();
    let mut pairs = app.reader("APP.pairs").at_least(2).to_vec();
    pairs.sort_by_key(|record| record.timestamp);
    for (record, (key, who)) in pairs.iter().zip([(Some(&b"ADA"[..]), Some("ada")), (None, None)]) {
        assert_eq!(record.key.as_deref(), key);
        assert_eq!(record.headers.get("who").map(|it| &**it), who);
        assert_eq!(record.headers["sequela.label.severity"], "high");
        assert_eq!(record.headers["sequela.pattern"], "pair");
    }
}

#[test]
fn a_bad_record_goes_to_the_dead_letters_and_processing_goes_on() {
    let app = pairs_app(shared_kafka());
    let (topic, writer) = (app.name("APP.events"), app.kafka.writer());
    writer.send(&topic, 0, &step(1, "ann", 10).to_string());
    let headers = OwnedHeaders::new().insert(Header { key: "trace", value: Some("t1") });
    writer
        .send_record(BaseRecord::to(&topic).key(&b"k"[..]).payload(&b"{oops"[..]).headers(headers));
    writer.send_record(BaseRecord::to(&topic).key(&b"tombstone"[..]));
    writer.send(&topic, 0, r#"{"user": "no time"}"#);
    writer.send(&topic, 0, &step(1, "late", 0).to_string());
    writer.send(&topic, 0, &step(2, "ann", 11).to_string());
    writer.flush();

    let mut service = app.start();
    assert_eq!(users(app.reader("APP.pairs").at_least(1)), ["ann"]);
    wait_until("the tombstone's count", || service.metric("sequela_tombstones_total") == Some(1.0));
    service.stop();
    let letters = app.reader("APP-dead-letters").to_end().to_vec();
    let header =
        |name: &str| -> Vec<&str> { letters.iter().map(|it| &*it.headers[name]).collect() };
    assert_eq!(header("sequela.error.offset"), ["1", "3", "4"]);
    assert_eq!(header("sequela.error.partition"), ["0"; 3]);
    assert_eq!(header("sequela.error.topic"), [&topic; 3]);
    assert_eq!(header("sequela.error.reason"), ["malformed", "missing_time", "late"]);
    assert!(header("sequela.error.message").iter().all(|message| !message.is_empty()));
    assert_eq!(letters[0].key.as_deref(), Some(&b"k"[..]));
    assert_eq!(letters[0].value.as_deref(), Some(&b"{oops"[..]));
    assert_eq!(letters[0].headers["trace"], "t1");
}

#[test]
fn a_bad_record_too_large_for_the_dead_letters_stops_nothing() {
    let app = App::new(shared_kafka(), PAIRS);
    let topic = app.name("APP.events");
    app.kafka.create_topic_with(&topic, 1, &[("max.message.bytes", "5000000")]);
    let writer = app.kafka.writer_with(&[("message.max.bytes", "5000000")]);
    let noise: String = std::iter::repeat_with(fastrand::alphanumeric).take(3_000_000).collect();
    writer.send(&topic, 0, &noise);
    writer.flush();
    assert_finds_a_pair(&app);
    let mut letters = app.reader("APP-dead-letters");
    assert_eq!(letters.to_end().len(), 1);
    assert_eq!(letters.records[0].headers["sequela.error.offset"], "0");
}

#[test]
fn all_four_codecs_are_read_and_written() {
    const CODECS: [&str; 4] = ["gzip", "snappy", "lz4", "zstd"];
    let mut app = pairs_app(shared_kafka());
    for (round, codec) in CODECS.into_iter().enumerate() {
        let writer = app.kafka.writer_with(&[("compression.type", codec)]);
        // A batch that compression doesn't shrink is sent as it is.
        for event in pair(&codec.repeat(500), 10 * round as i64) {
            writer.send(&app.name("APP.events"), 0, &event.to_string());
        }
        writer.flush();
        app.set("kafka/properties/compression.type", codec);
        let mut service = app.start();
        app.reader("APP.pairs").at_least(round + 1);
        service.stop();
    }
    assert_eq!(users(app.reader("APP.pairs").to_end()), CODECS.map(|codec| codec.repeat(500)));
}

#[test]
fn print_writes_to_standard_output() {
    let app = App::new(shared_kafka(), &PAIRS.replace("INTO APP.pairs", "INTO PRINT"));
    app.create_topic("APP.events", 1);
    app.produce("APP.events", &pair("ann", 0));
    assert_eq!(app.start().wait_for_log("ann"), r#"{"user":"ann"}"#);
}
