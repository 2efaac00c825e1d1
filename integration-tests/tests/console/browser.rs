//! The console and the OpenAPI document, on a demo.

use std::time::SystemTime;

use serde_json::json;

use crate::demo::Demo;
use crate::node::run_tests;

const TOKEN: &str = "open-sesame";
const MARKUP: &str = "<img src=x onerror=alert(1)><b>bold</b>";

#[test]
fn the_console_works_in_chromium_and_the_openapi_document_is_true() {
    let demo = Demo::start(&[("token", TOKEN)]);
    let environment =
        [("DEMO_URL", &*demo.api.url), ("DEMO_TOKEN", TOKEN), ("DEMO_MARKUP", MARKUP)];
    // While they run, one streetlight has markup for a name, and sends markup that isn't JSON.
    let writer = demo.kafka.writer();
    run_tests(&["console.test.js", "openapi.test.js"], &environment, || {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64;
        let reading = json!({"ts": now, "id": MARKUP, "district": "harbour", "kw": 0});
        writer.send("sequela-demo.streetlights", 0, &reading.to_string());
        writer.send("sequela-demo.offices", 0, MARKUP);
        writer.flush();
    });
}
