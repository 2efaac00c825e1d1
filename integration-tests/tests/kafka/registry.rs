//! What the real registry can't show, on a stub: outages, logins, TLS and GUIDs.

use std::net::TcpStream;
use std::process::Command;
use std::sync::{Arc, Mutex};

use integration_tests::{App, Kafka, Process, free_port, shared_kafka, wait_until};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::BaseRecord;

use crate::registry_stub::{Reply, Request, Stub, error, user_schema};

const PATTERNS: &str = "
streams:
  events: {topic: APP.events, format: avro}
patterns: ['PATTERN every := E FROM events AS E SELECT user INTO APP.out']
";

const GUID: &str = "00000000-0000-0000-0000-00000000002a";

#[derive(Default)]
struct State {
    /// The status of every answer, while it is set.
    failure: Option<u16>,
    authorization: Option<&'static str>,
    knows_guids: bool,
}

fn start_stub(state: State) -> (Arc<Mutex<State>>, String) {
    let state = Arc::new(Mutex::new(state));
    let shared = state.clone();
    (state, Stub::start(move |request| answer(request, &shared.lock().unwrap())).url)
}

fn answer(request: &Request, state: &State) -> Reply {
    let path = request.path.split('?').next().unwrap();
    let given = request.headers.get("authorization").map(String::as_str);
    match (state.failure, path.rsplit_once('/').unwrap()) {
        (Some(status), _) => (status, "<html>not now</html>".into()),
        _ if given != state.authorization => (401, String::new()),
        (_, ("/schemas/guids", _)) if !state.knows_guids => (404, String::new()),
        (_, ("/schemas/ids", "1") | ("/schemas/guids", GUID) | (_, "latest")) => user_schema(),
        _ => error(40403),
    }
}

/// What `check --config` says with these settings of the registry, if it fails.
fn refusal(settings: &[(&str, &str)], app: &App) -> Option<String> {
    let variables =
        settings.iter().map(|(name, value)| (format!("SEQUELA__SCHEMA_REGISTRY__{name}"), value));
    let output = app.command("check").envs(variables).output().unwrap();
    (!output.status.success()).then(|| String::from_utf8_lossy(&output.stderr).into_owned())
}

#[test]
fn an_outage_is_waited_out_and_only_unknown_schemas_are_dead_letters() {
    let (state, url) =
        start_stub(State { failure: Some(503), knows_guids: true, ..State::default() });
    let mut app = App::new(shared_kafka(), PATTERNS);
    app.set("schema_registry/url", &url).create_topic("APP.events", 1);
    let (topic, writer) = (app.name("APP.events"), app.kafka.writer());
    let guid = |number: u128| [&[1][..], &number.to_be_bytes()].concat();
    let header =
        OwnedHeaders::new().insert(Header { key: "__value_schema_id", value: Some(&guid(42)) });
    writer.send(&topic, 0, "\0\0\0\0\x01\x02a");
    writer.send(&topic, 0, "\0\0\0\0\x09\x02x");
    writer.send_record(BaseRecord::to(&topic).payload(&b"\x02b"[..]).headers(header));
    writer.flush();

    let mut service = app.start();
    service.wait_for_log(&format!("schema registry {url}: status 503"));
    assert_eq!(service.get("/healthz").0, 200);
    assert!(app.reader("APP-dead-letters").to_end().is_empty());
    state.lock().unwrap().failure = None;
    let mut out = app.reader("APP.out");
    out.at_least(2);

    // A registry from before GUIDs must not hold up a partition for ever.
    state.lock().unwrap().knows_guids = false;
    writer.send_record(BaseRecord::to(&topic).payload(&guid(43)[..]));
    writer.flush();
    let mut letters = app.reader("APP-dead-letters");
    letters.at_least(2);
    service.stop();
    let mut users = crate::users(out.to_end());
    users.sort();
    assert_eq!(users, ["a", "b"]);
    let reasons = letters.to_end().iter().map(|letter| &letter.headers["sequela.error.reason"]);
    assert_eq!(reasons.collect::<Vec<_>>(), ["unknown_schema"; 2]);
}

/// These tests reach no broker.
fn app_to_check() -> App {
    App::new(&Kafka::at("127.0.0.1:1"), PATTERNS)
}

#[test]
fn logins_are_sent_and_never_shown() {
    let (state, url) =
        start_stub(State { authorization: Some("Basic YW5uOnNAY3JldA=="), ..State::default() });
    let (app, in_url) = (app_to_check(), |login: &str| url.replace("//", &format!("//{login}@")));
    assert_eq!(refusal(&[("URL", &url), ("USERNAME", "ann"), ("PASSWORD", "s@cret")], &app), None);
    assert_eq!(refusal(&[("URL", &in_url("ann:s%40cret"))], &app), None);
    let said = refusal(&[("URL", &in_url("ann:hunter2"))], &app).unwrap();
    assert!(said.contains("status 401 Unauthorized; check") && !said.contains("hunter2"), "{said}");

    state.lock().unwrap().authorization = Some("Bearer t0ken");
    let second = format!("http://127.0.0.1:{},{url}", free_port());
    assert_eq!(refusal(&[("URL", &second), ("TOKEN", "t0ken")], &app), None);
    state.lock().unwrap().failure = Some(404);
    assert!(
        refusal(&[("URL", &url)], &app)
            .unwrap()
            .contains("check the path in `schema_registry.url`")
    );
    assert!(refusal(&[], &app).unwrap().contains("needs the `schema_registry` setting"));
}

#[test]
fn tls_checks_both_sides() {
    let (app, port) = (app_to_check(), free_port());
    let openssl = |arguments: &str| {
        let mut command = Command::new("openssl");
        command.args(arguments.split(' ')).current_dir(app.path(""));
        command
    };
    for name in ["server", "client"] {
        let made = openssl(&format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} \
             -addext subjectAltName=IP:127.0.0.1 -keyout {name}.key -out {name}.pem"
        ))
        .output();
        assert!(made.unwrap().status.success());
    }
    app.write(&app.name("subjects/APP.events-value/versions/latest"), &user_schema().1);
    let serve = format!(
        "s_server -WWW -accept 127.0.0.1:{port} -cert server.pem -key server.key \
         -CAfile client.pem -Verify 1 -verify_return_error"
    );
    let _server = Process::start(&mut openssl(&serve), &app.path("server.log"));
    wait_until("the TLS server", || TcpStream::connect(("127.0.0.1", port)).is_ok());
    let url = format!("https://127.0.0.1:{port}");
    let all = [
        ("URL", &*url),
        ("CA_FILE", "server.pem"),
        ("CERTIFICATE_FILE", "client.pem"),
        ("KEY_FILE", "client.key"),
    ];
    assert_eq!(refusal(&all, &app), None);
    assert!(refusal(&all[..2], &app).unwrap().contains("no usable answer"));
    assert!(refusal(&all[..1], &app).unwrap().contains("certificate verify failed"));
}
