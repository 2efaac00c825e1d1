//! What the API refuses. The rules themselves have unit tests; these show that every route obeys.

use integration_tests::{Api, wait_for};
use serde_json::{Value, json};

use crate::demo::Demo;

/// Every method and path in the OpenAPI document.
fn operations(api: &Api) -> Vec<(String, String)> {
    let mut operations = Vec::new();
    for (path, item) in api.get("/openapi.json")["paths"].as_object().unwrap() {
        let methods = item.as_object().unwrap().keys().filter(|key| *key != "parameters");
        let path = format!("/api/v1{}", path.replace("{name}", "storm").replace("{id}", "0"));
        operations.extend(methods.map(|method| (method.to_uppercase(), path.clone())));
    }
    operations
}

fn refusal((status, body): (u16, Value)) -> (u16, String) {
    (status, body["error"]["code"].as_str().unwrap_or_default().into())
}

#[test]
fn the_api_is_guarded() {
    let demo = Demo::start(&[("token", "open-sesame"), ("read_only", "true")]);
    let api = &demo.api;
    let mut stranger = api.clone();
    stranger.token = None;

    for (method, path) in operations(api) {
        let refused = |request| refusal(Api::answer(request));
        let (own, strange) = (|| api.request(&method, &path), || stranger.request(&method, &path));
        assert_eq!(refused(strange()), (401, "unauthorized".into()), "{method} {path}");
        assert_eq!(refused(strange().bearer_auth("open-sesamE")), (401, "unauthorized".into()));
        assert_eq!(
            refused(own().header("origin", "https://other.example")),
            (403, "cross_site".into())
        );
        assert_eq!(
            refused(own().header("sec-fetch-site", "cross-site")),
            (403, "cross_site".into())
        );
        assert_eq!(refused(own().header("host", "other.example")), (403, "unknown_host".into()));
        if method != "GET" && !path.ends_with("/validate") && !path.ends_with("/dry-run") {
            assert_eq!(refused(own()), (403, "read_only".into()), "{method} {path}");
        }
    }
    assert_eq!(api.get("/patterns/storm")["status"], "running");

    for path in ["/", "/main.js", "/healthz", "/readyz", "/metrics"] {
        let response = stranger.request("GET", path).send().unwrap();
        assert_eq!(response.status(), 200, "{path}");
        let policy = response.headers()["content-security-policy"].to_str().unwrap();
        assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"));
    }
    assert_eq!(stranger.request("GET", "/..%2Fmod.rs").send().unwrap().status(), 404);

    topics_out_of_reach_are_not_even_tried(api);
    bodies_and_tails_are_bounded(api);
    assert!(!demo.process.log().contains("open-sesame"));
}

fn topics_out_of_reach_are_not_even_tried(api: &Api) {
    for clauses in [
        "FROM salaries AS A INTO PRINT",
        "FROM sequela-demo-catalog AS A INTO PRINT",
        "FROM offices AS A INTO KAFKA(topic payments)",
    ] {
        let text = json!({"text": format!("PATTERN p := A {clauses}")});
        assert_eq!(
            refusal(api.send("POST", "/dry-run", &text)),
            (403, "not_allowed".into()),
            "{clauses}"
        );
        assert_eq!(api.send("POST", "/validate", &text).1["valid"], false);
    }
}

fn bodies_and_tails_are_bounded(api: &Api) {
    let large = json!({"text": "x".repeat(1 << 20)});
    assert_eq!(refusal(api.send("POST", "/validate", &large)), (413, "too_large".into()));

    // Nobody reads these tails, and matching goes on.
    let tails: Vec<_> =
        (0..32).map(|_| api.tail("/patterns/load_spike/matches?last=0").unwrap()).collect();
    assert_eq!(api.tail("/dead-letters").err(), Some(429));
    let matches = || api.get("/patterns/load_spike")["matches"].as_u64();
    let before = matches();
    wait_for("more matches", || (matches() > before).then_some(()));
    drop(tails);
    wait_for("a place for a tail", || api.tail("/dead-letters").ok());
}
