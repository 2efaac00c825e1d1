//! Where real producers put keys, and what that spares the shuffle.

use integration_tests::{App, shared_kafka, wait_until};
use rdkafka::producer::BaseRecord;

use crate::{PAIRS, pair, users};

#[test]
fn no_event_is_shuffled_if_either_client_has_keyed_it() {
    let names = Vec::from_iter((0..200).map(|number| format!("user-{number:03}")));
    for (partitioner, is_keyed) in [("murmur2", true), ("consistent", true), ("fnv1a", false)] {
        let app = App::new(shared_kafka(), &PAIRS.replace("lateness: 0s", "lateness: 1s"));
        app.create_topic("APP.events", 4);
        let (writer, topic) =
            (app.kafka.writer_with(&[("partitioner", partitioner)]), app.name("APP.events"));
        for (name, event) in
            names.iter().flat_map(|it| pair(it, 0).map(|event| (it, event.to_string())))
        {
            writer
                .send_record(BaseRecord::to(&topic).key(name.as_bytes()).payload(event.as_bytes()));
        }
        writer.flush();
        let mut service = app.start();
        let mut found = users(app.reader("APP.pairs").at_least(names.len()));
        found.sort();
        assert_eq!(found, names);
        wait_until("the figures", || service.metric("sequela_events_total") == Some(400.0));
        let shuffled = service.metric("sequela_shuffled_events_total").unwrap();
        assert_eq!(shuffled == 0.0, is_keyed, "{partitioner}: {shuffled}");
    }
}
