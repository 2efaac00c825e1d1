//! What a running instance offers: routes, metrics, and the headers of the records that it writes.

use std::path::Path;

use integration_tests::{Api, App, Service, wait_until};
use serde_json::json;

use super::{Surface, schemas};
use crate::kafka;

/// With a topic that is missing, since one metric is there only then.
const PATTERNS: &str = "
streams:
  events: {topic: APP.events, time: ts, lateness: 0s}
patterns:
  - PATTERN pair := A SEQ B FROM events AS A, events AS B PARTITION BY user WITHIN 1m INTO APP.pairs
  - PATTERN waiting := A FROM APP.missing AS A INTO NULLOUTPUT
";

/// The metrics that appear some time after the start.
const LATE_METRICS: [&str; 3] =
    ["sequela_topic_missing", "sequela_clock_lag_seconds", "sequela_watermark_lag_seconds"];

pub fn list(binary: &Path, surface: &mut Surface) {
    let app = App::new(kafka(), PATTERNS);
    app.create_topic("APP.events", 1);
    app.produce("APP.events", &[1, 2, 3].map(|ts| json!({"ts": ts * 1000, "user": "ann"})));
    app.produce("APP.events", &["unreadable"]);
    let mut service = app.spawn_binary(binary);
    for (kind, topic) in [("match", "APP.pairs"), ("dead letter", "APP-dead-letters")] {
        let record = app.reader(topic).at_least(1)[0].clone();
        surface.extend(record.headers.keys().map(|name| format!("header of a {kind}: {name}")));
    }
    for name in LATE_METRICS {
        wait_until(&format!("the metric {name}"), || service.metric(name).is_some());
    }
    list_metrics(&service.get("/metrics").1, surface);
    list_routes(&mut service, surface);
}

fn list_metrics(page: &str, surface: &mut Surface) {
    for line in page.lines() {
        if let Some((name, kind)) = line.strip_prefix("# TYPE ").and_then(|it| it.split_once(' ')) {
            surface.insert(format!("metric {name} is a {kind}"));
        } else if let Some((name, labels)) = line.split_once('{').filter(|_| !line.starts_with('#'))
        {
            let labels = labels.split(',').filter_map(|pair| pair.split_once('='));
            surface.extend(labels.map(|(label, _)| format!("metric {name} has the label {label}")));
        }
    }
}

fn list_routes(service: &mut Service, surface: &mut Surface) {
    let api = Api::at(service.url());
    let ask = |method: &str, path: &str| api.request(method, path).send().unwrap();
    for path in ["/", "/healthz", "/readyz", "/metrics"] {
        if !ask("GET", path).status().is_client_error() {
            surface.insert(format!("route GET {path}"));
        }
    }
    // With no body and no such pattern most requests are refused, but not as a wrong address is.
    let no_route = api.call("GET", "/no-such-route").1;
    for (method, path) in schemas::list_api(&api.get("/openapi.json"), surface) {
        let answer = ask(&method, &format!("/api/v1{}", path.replace(['{', '}'], "")));
        let is_served = match answer.status().as_u16() {
            404 => answer.json::<serde_json::Value>().unwrap() != no_route,
            status => status != 405,
        };
        surface.extend(is_served.then(|| format!("route {method} /api/v1{path}")));
    }
}
