//! An edit forgets nothing.

use integration_tests::{Api, App, Reader, Record, Service, block_on, shared_kafka, wait_until};
use rdkafka::admin::AdminOptions;
use rdkafka::{Offset, TopicPartitionList};
use serde_json::{Value, json};

use crate::shop::{PATTERNS, Shop, events};
use crate::{LONG_AGO, users};

const HOUR: i64 = 3_600;
const DAY: i64 = 24 * HOUR;
const EACH: &str = "A FROM events AS A WHERE A.user = 'probe' SELECT A.user INTO APP.probes";

/// One rule on one stream, whose clock moves only as the test says.
struct Rig {
    app: App,
    service: Service,
    alerts: Reader,
}

fn file(lateness: &str, rule: &str) -> String {
    format!(
        "streams:\n  events: {{topic: APP.events, time: ts, lateness: {lateness}, idle_after: never}}\n\
         patterns:\n  - PATTERN each := {EACH}\n{}",
        if rule.is_empty() {
            String::new()
        } else {
            format!("  - PATTERN rule := {rule} INTO APP.alerts\n")
        }
    )
}

fn event(second: i64, user: &str, kind: &str, amount: i64) -> Value {
    json!({"ts": LONG_AGO + 1000 * second, "user": user, "kind": kind, "amount": amount})
}

fn app(lateness: &str, rule: &str, history: &[Value]) -> App {
    let app = App::new(shared_kafka(), &file(lateness, rule));
    ["APP.events", "APP.alerts"].iter().for_each(|topic| app.create_topic(topic, 1));
    app.produce("APP.events", history);
    app
}

impl Rig {
    /// Returns once all of the history has been read.
    fn start(app: App, second: i64) -> Self {
        let rig = Self { service: app.start(), alerts: app.reader("APP.alerts"), app };
        rig.app.produce("APP.events", &[event(second, "probe", "", 0)]);
        rig.app.reader("APP.probes").at_least(1);
        rig
    }

    fn rule(&mut self) -> Value {
        Api::at(self.service.url()).call("GET", "/patterns/rule").1
    }

    fn edit(&mut self, lateness: &str, rule: &str) {
        self.app.write("patterns/main.yaml", &file(lateness, rule));
        wait_until("the new version to be warm", || {
            let shown = self.rule();
            shown["text"].as_str().is_some_and(|text| text.contains(rule))
                && shown["status"] == "running"
        });
    }

    /// Moves the clock far on, and returns all alerts once there are that many.
    fn finish(mut self, more: &[Value], count: usize) -> Vec<Value> {
        self.app.produce("APP.events", more);
        self.app.produce("APP.events", &[json!({"ts": LONG_AGO + 1000 * 200 * DAY})]);
        self.alerts.at_least(count);
        assert_eq!(self.service.metric("sequela_dropped_matches_total"), Some(0.0));
        self.service.stop();
        self.alerts.to_end().iter().map(|record| record.json()).collect()
    }
}

#[test]
fn another_threshold_keeps_the_deadlines_that_qualify() {
    let rule = |least: i64| {
        format!(
            "O SEQ NOT P FROM events AS O, events AS P PARTITION BY user WHERE O.kind = 'order' AND \
             O.amount > {least} AND P.kind = 'payment' WITHIN 1 HOUR SELECT user"
        )
    };
    let orders = [(0, "ann", 500), (1, "bob", 70), (2, "cy", 10), (3, "dee", 500)];
    let orders = orders.map(|(second, user, amount)| event(second, user, "order", amount));
    let mut rig = Rig::start(app("0s", &rule(100), &orders), 60);
    rig.edit("0s", &rule(50));
    let mut alerts = rig.finish(&[event(90, "dee", "payment", 0)], 2);
    alerts.sort_by_key(Value::to_string);
    assert_eq!(alerts, [json!({"user": "ann"}), json!({"user": "bob"})]);
}

#[test]
fn a_match_that_waits_out_lateness_is_reported_once() {
    let rule = |least: i64| {
        format!(
            "O SEQ P FROM events AS O, events AS P PARTITION BY user WHERE O.kind = 'order' AND \
             O.amount > {least} AND P.kind = 'payment' WITHIN 1 MINUTE SELECT user"
        )
    };
    let pair = [event(0, "ann", "order", 9), event(1, "ann", "payment", 9)];
    let mut rig = Rig::start(app("1h", &rule(1), &pair), 2);
    rig.edit("1h", &rule(2));
    assert!(rig.alerts.poll().is_empty());
    assert_eq!(rig.finish(&[], 1), [json!({"user": "ann"})]);
}

#[test]
fn a_constant_in_select_keeps_the_suppression() {
    let rule = "A[2+] FROM events AS A PARTITION BY user WHERE A.kind = 'failure' WITHIN 1 MINUTE \
                SUPPRESS FOR 1 DAY SELECT user";
    let failures = |user, second| [second, second + 1].map(|it| event(it, user, "failure", 0));
    let mut rig = Rig::start(app("0s", rule, &failures("ann", 0)), 10);
    rig.alerts.at_least(1);
    rig.edit("0s", &format!("{rule}, 'high' AS severity"));
    let alerts = rig.finish(&[failures("ann", 20), failures("bob", 30)].concat(), 2);
    assert_eq!(alerts, [json!({"user": "ann"}), json!({"user": "bob", "severity": "high"})]);
}

#[test]
fn a_baseline_of_30_days_is_warm_when_it_is_added_and_when_it_is_tuned() {
    let rule = |days: i64| {
        format!(
            "A FROM events AS A PARTITION BY user WHERE A.amount > 3 * AVG(A.amount) OVER {days} DAYS \
             EXCLUDING CURRENT SELECT A.amount, COUNT(A) OVER {days} DAYS AS seen"
        )
    };
    let history: Vec<_> = (0..45).map(|day| event(day * DAY, "ann", "", 10)).collect();
    let mut rig = Rig::start(app("0s", "", &history), 44 * DAY + 1);
    rig.edit("0s", &rule(30));
    let (spike, after) =
        (event(44 * DAY + HOUR, "ann", "", 50), event(44 * DAY + 2 * HOUR, "bob", "", 1));
    rig.app.produce("APP.events", &[spike, after]);
    rig.alerts.at_least(1);
    rig.edit("0s", &rule(40));
    let alerts = rig.finish(&[event(44 * DAY + 3 * HOUR, "ann", "", 60)], 2);
    assert_eq!(alerts, [json!({"amount": 50, "seen": 31}), json!({"amount": 60, "seen": 42})]);
}

#[test]
fn a_rule_that_looks_back_further_than_the_topic_raises_no_false_alert() {
    let rule =
        "NOT A SEQ B FROM events AS A, events AS B PARTITION BY user WITHIN 30 DAYS SELECT user";
    let history = [(20, "ann"), (21, "bob"), (43, "ann"), (44, "bob")];
    let app = app("0s", rule, &history.map(|(day, user)| event(day * DAY, user, "", 0)));
    let mut below = TopicPartitionList::new();
    below.add_partition_offset(&app.name("APP.events"), 0, Offset::Offset(2)).unwrap();
    block_on(app.kafka.admin().delete_records(&below, &AdminOptions::new())).unwrap();
    let mut rig = Rig::start(app, 45 * DAY);
    wait_until("two matches to be withheld", || rig.rule()["withheld"] == 2);
    assert_eq!(rig.rule()["status"], "warming");
    rig.service.wait_for_log("withholds the matches that could be false");
    rig.app.produce("APP.events", &[event(74 * DAY, "cy", "", 0), event(75 * DAY, "cy", "", 0)]);
    assert_eq!(users(rig.alerts.at_least(1)), ["cy"]);
    wait_until("the rule to be warm", || rig.rule()["status"] == "running");
    assert_eq!(rig.finish(&[], 1), [json!({"user": "cy"})]);
}

/// Every pattern but one is edited so that it needs history and yet finds the same matches.
#[test]
fn a_kill_in_the_midst_of_a_warm_up_loses_and_repeats_nothing() {
    let mut shop = Shop::open(shared_kafka());
    // The switch takes several commits after the first that holds a rehearsal.
    shop.app.set("commit_interval", "300ms");
    let mut service = shop.app.start();
    shop.feed_until_matching(events() / 2);
    let edited = PATTERNS
        .replace("WHERE P.amount >=", "WHERE O.amount >= 0 AND P.amount >=")
        .replace("WITHIN 2 SECONDS", "WHERE P.amount >= 0 WITHIN 2 SECONDS")
        .replace("WITHIN 3 SECONDS", "WHERE O.amount >= 0 WITHIN 3 SECONDS")
        .replace("WITHIN 500ms", "WHERE A.unpaid > 0 WITHIN 500ms");
    shop.app.write("patterns/main.yaml", &edited);
    let mut changelog = shop.app.reader("APP-changelog");
    let is_aside = |record: &Record| record.key.as_ref().is_some_and(|key| key.starts_with(b"h"));
    wait_until("a rehearsal to be stored", || {
        shop.feed(50);
        changelog.poll().iter().any(is_aside)
    });
    service.kill();
    shop.feed(events() / 8);
    service = shop.app.start();
    let api = Api::at(service.url());
    wait_until("the switch to be known", || api.get("/patterns/paid")["status"] == "running");
    service.kill();
    service = shop.app.spawn();
    shop.feed(events() / 4);
    shop.close_and_compare(&mut [service]);
}
