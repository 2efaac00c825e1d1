//! On three brokers, the matches stay those of `replay` and soon come again.

use integration_tests::{Cluster, Coordinator};

use crate::shop::{Shop, events};

#[test]
#[ignore = "`make faults` runs it"]
fn leader_elections() {
    let cluster = Cluster::start();
    let mut shop = Shop::open(&cluster.kafka);
    let service = shop.app.start();
    let topics = ["APP.orders", "APP-shuffle", "APP-changelog", "APP.alerts"];
    let coordinators = [Coordinator::Groups, Coordinator::Transactions].map(Coordinator::topic);
    for topic in topics.into_iter().chain(coordinators) {
        shop.feed_until_matching(events() / 12);
        shop.send(events() / 12);
        cluster.rotate_leaders(&shop.app.name(topic));
    }
    assert_eq!(cluster.coordinator(Coordinator::Groups), 2);
    shop.close_and_compare(&mut [service]);
}
