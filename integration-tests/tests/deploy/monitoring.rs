//! The alert rules and the dashboard, on a real Prometheus.

use integration_tests::{App, Process, free_port, repository, shared_kafka, wait_for, wait_until};
use serde_json::{Value, json};

use crate::support::{Folder, LOGINS, PATTERNS, chart_path, items, succeed, tool, yaml};

fn read(path: &str) -> String {
    std::fs::read_to_string(repository().join(path)).unwrap()
}

fn rules() -> Vec<Value> {
    items(&yaml(&read("helm/sequela/files/alerts.yaml"))["groups"][0]["rules"]).to_vec()
}

#[test]
fn every_alert_fires_when_it_should_and_has_its_advice() {
    let tests = "integration-tests/tests/deploy/alerts.yaml";
    succeed(tool("promtool").args(["test", "rules"]).arg(repository().join(tests)));
    for rule in rules() {
        let name = rule["alert"].as_str().unwrap();
        assert!(read(tests).contains(&format!("alertname=\"{name}\"")), "{name} has no test");
        assert!(read("docs/operations.md").contains(&format!("`{name}`")), "{name} has no advice");
    }
}

#[test]
fn every_query_finds_data_from_a_running_service() {
    let app = App::new(shared_kafka(), PATTERNS);
    app.create_topic("APP.logins", 1);
    let mut service = app.start();

    let (folder, address) = (Folder::new(), format!("127.0.0.1:{}", free_port()));
    let target = json!({"targets": [service.url().replace("http://", "")]});
    let config = json!({
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [chart_path().join("files/alerts.yaml")],
        "scrape_configs": [{"job_name": "sequela", "static_configs": [target]}],
    });
    let mut command = tool("prometheus");
    command.arg("--config.file").arg(folder.write("prometheus.json", config));
    command.args(["--web.listen-address", &address]).current_dir(folder.path());
    let mut prometheus = Process::start(&mut command, &folder.path().join("log"));
    prometheus.wait_for_log("ready to receive");

    let client = reqwest::blocking::Client::builder().no_proxy().build().unwrap();
    let ask = |path: &str, query: &str| -> Value {
        let url = format!("http://{address}/api/v1/{path}");
        let url = reqwest::Url::parse_with_params(&url, [("query", query)]).unwrap();
        let mut answer: Value = client.get(url).send().unwrap().json().unwrap();
        assert_eq!(answer["status"], "success", "{query}: {answer}");
        answer["data"].take()
    };
    let has_data = |query: &str| {
        items(&ask("query", query)["result"]).iter().any(|series| series["value"][1] != "NaN")
    };
    // A latency has a quantile only once matches have come between two scrapes.
    wait_until("the first scrape", || has_data("sequela_build_info"));
    app.produce("APP.logins", &LOGINS);

    let dashboard: Value =
        serde_json::from_str(&read("helm/sequela/files/dashboard.json")).unwrap();
    let targets = items(&dashboard["panels"]).iter().flat_map(|panel| items(&panel["targets"]));
    let queries: Vec<_> = targets.map(|target| target["expr"].as_str().unwrap()).collect();
    assert!(queries.len() > 20);
    for query in queries {
        let query = query.replace("$job", "sequela").replace("$namespace", ".*");
        wait_until(&query, || has_data(&query.replace("$__rate_interval", "5m")));
    }

    for rule in rules() {
        let words = rule["expr"].as_str().unwrap().split(['(', '{', ' ']);
        for metric in words.filter(|word| word.starts_with("sequela_")) {
            let absent_while_well = [
                "sequela_topic_missing",
                "sequela_data_mismatches_total",
                "sequela_warm_up_progress_ratio",
            ];
            assert!(has_data(metric) || absent_while_well.contains(&metric), "{metric}");
        }
    }
    let live = wait_for("the rules to be evaluated", || {
        let live = items(&ask("rules", "")["groups"][0]["rules"]).to_vec();
        live.iter()
            .all(|rule| rule["health"] == "ok" && rule["state"] == "inactive")
            .then_some(live)
    });
    assert_eq!(live.len(), rules().len());

    app.write("patterns/more.yaml", "patterns: [PATTERN p := A FROM APP.absent AS A INTO PRINT]");
    wait_until("an alert", || has_data(r#"ALERTS{alertname="SequelaTopicMissing"}"#));
}
