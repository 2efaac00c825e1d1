//! The API on a real cluster, with more than one instance.

use integration_tests::{Api, App, Process, Service, sequela, shared_kafka, wait_until};
use serde_json::json;

const STREAMS: &str = "
streams:
  logins: {topic: APP.logins, time: ts, lateness: 0s}
  alerts: {topic: APP.alerts}
";
const PATTERN: &str =
    "PATTERN second_try := Fail SEQ Ok FROM logins AS Fail, logins AS Ok PARTITION BY user
    WHERE NOT Fail.ok AND Ok.ok WITHIN 1 MINUTE SELECT user INTO alerts";

fn wait_until_both_run_it(instances: &mut [Service; 2]) -> [Api; 2] {
    let apis = instances.each_mut().map(|instance| Api::at(instance.url()));
    for api in &apis {
        wait_until("each instance to see the pattern running on both", || {
            let runners = api.call("GET", "/patterns/second_try").1["instances"].clone();
            let runs = |api: &Api| {
                runners
                    .as_array()
                    .is_some_and(|all| all.contains(&api.get("/application")["instance"]))
            };
            apis.iter().all(runs)
        });
    }
    apis
}

#[test]
fn a_pattern_sent_to_one_of_two_instances_runs_on_both_after_a_restart() {
    let app = App::new(shared_kafka(), STREAMS);
    app.create_topic("APP.logins", 1);
    let mut instances = [app.spawn(), app.spawn()];
    let first = Api::at(instances[0].url());
    wait_until("the files to be published", || {
        first.call("GET", "/streams").1["streams"][1].is_object()
    });
    let (status, answer) = first.put_pattern("second_try", PATTERN);
    assert_eq!(status, 201, "{answer}");
    wait_until_both_run_it(&mut instances);
    instances.iter_mut().for_each(Service::stop);

    let mut instances = [app.spawn(), app.spawn()];
    let apis = wait_until_both_run_it(&mut instances);
    let users: Vec<_> = (0..40).map(|n| format!("user{n:02}")).collect();
    let logins = users.iter().flat_map(|user| [(user, false), (user, true)]);
    let logins: Vec<_> = logins
        .zip(1000..)
        .map(|((user, ok), ts)| json!({"ts": ts, "user": user, "ok": ok}))
        .collect();
    app.produce("APP.logins", &logins);

    let mut matched: Vec<_> =
        app.reader("APP.alerts").at_least(users.len()).iter().map(|record| record.text()).collect();
    matched.sort();
    assert_eq!(
        matched,
        users.iter().map(|user| json!({"user": user}).to_string()).collect::<Vec<_>>()
    );
    for (instance, api) in instances.iter_mut().zip(&apis) {
        wait_until("the instance's own matches", || {
            instance.metric("sequela_matches_total") > Some(0.0)
        });
        wait_until("the matches of both", || api.get("/patterns/second_try")["matches"] == 40);
    }

    let found = apis[1].tail("/patterns/second_try/matches").unwrap().next("match");
    let (id, time) = (found["id"].as_str().unwrap(), found["time"].as_str().unwrap());
    let events =
        apis[0].get(&format!("/patterns/second_try/matches/{id}?time={time}"))["events"].take();
    assert_eq!((&events[0]["value"], &events[1]["value"]), (&logins[0], &logins[1]));
    assert_eq!(apis[1].get("/patterns/second_try/why?key=user07")["report"]["matches"], 1);
}

#[test]
fn the_demo_runs_on_a_real_cluster() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let arguments = ["demo", "--listen", "127.0.0.1:0", "--brokers", shared_kafka().servers()];
    let mut demo = Process::start(sequela().args(arguments), log.path());
    demo.wait_for_log("  load_spike  ");
    assert!(!demo.log().contains("not durable"));
    demo.signal("TERM");
    assert!(demo.wait_for_exit().success());
}
