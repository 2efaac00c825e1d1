//! TLS and SASL, and secrets that stay secret.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use crate::assert_finds_a_pair;
use crate::secure_broker::{PASSWORD, secure_broker};

#[test]
fn scram_and_plain_work_over_tls_and_the_password_is_never_logged() {
    for mechanism in ["SCRAM-SHA-256", "SCRAM-SHA-512", "PLAIN"] {
        let mut app = secure_broker().password_app(mechanism, "admin", PASSWORD);
        app.set("log/level", "trace").set("kafka/properties/debug", "security,conf");
        let log = assert_finds_a_pair(&app);
        assert!(log.contains(mechanism) && !log.contains(PASSWORD));
    }
}

#[test]
fn a_wrong_password_is_named_and_never_shown() {
    let app = secure_broker().password_app("SCRAM-SHA-512", "admin", "not-the-password");
    let mut service = app.spawn();
    service.wait_for_log("refused the credentials");
    assert_eq!(service.get("/readyz").0, 503);
    for shown in [service.get("/metrics").1, service.get("/api/v1/instances").1, service.log()] {
        assert!(!shown.contains("not-the-password"));
    }
}

#[test]
fn mutual_tls_works_and_needs_a_certificate() {
    let broker = secure_broker();
    let mut app = broker.mutual_tls_app();
    app.spawn().wait_for_log("certificate");
    app.set("kafka/properties/ssl.certificate.location", &broker.file("admin.crt"))
        .set("kafka/properties/ssl.key.pem_file", &broker.file("admin.key"));
    assert_finds_a_pair(&app);
}

#[test]
fn a_broker_signed_by_a_stranger_is_refused() {
    let broker = secure_broker();
    let mut app = broker.password_app("PLAIN", "admin", PASSWORD);
    app.set("kafka/properties/ssl.ca.location", &broker.file("stranger.crt"));
    app.spawn().wait_for_log("certificate verify failed");
}

/// An unsigned JWT, which the broker's test validator takes: {"sub":"admin","exp":4102444800}.
const TOKEN: &str = "eyJhbGciOiJub25lIn0.eyJzdWIiOiJhZG1pbiIsImV4cCI6NDEwMjQ0NDgwMH0.";
/// `sequela:` and the password.
const CREDENTIALS: &str = "Basic c2VxdWVsYTpjb3JyZWN0LWhvcnNlLWJhdHRlcnk=";

fn issue_token(connection: &TcpStream) -> std::io::Result<()> {
    let mut request = BufReader::new(connection);
    let lines = request.by_ref().lines().map_while(Result::ok);
    let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok());
    let mut form = String::new();
    request.take(length.unwrap_or(0)).read_to_string(&mut form)?;
    let known = head.iter().any(|line| line.ends_with(CREDENTIALS));
    let (status, body) = match known && form.contains("grant_type=client_credentials") {
        true => ("200 OK", format!(r#"{{"access_token":"{TOKEN}"}}"#)),
        false => ("401 Unauthorized", "{}".into()),
    };
    let head = format!("Content-Type: application/json\r\nContent-Length: {}", body.len());
    write!(&mut &*connection, "HTTP/1.1 {status}\r\nConnection: close\r\n{head}\r\n\r\n{body}")
}

#[test]
fn oauthbearer_works_with_client_credentials() {
    let issuer = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/token", issuer.local_addr().unwrap());
    std::thread::spawn(move || issuer.incoming().flatten().for_each(|it| drop(issue_token(&it))));
    let mut app = secure_broker().sasl_app("OAUTHBEARER");
    app.set("kafka/properties/sasl.oauthbearer.method", "oidc")
        .set("kafka/properties/sasl.oauthbearer.token.endpoint.url", &url)
        .set("kafka/properties/sasl.oauthbearer.client.id", "sequela")
        .set("kafka/properties/sasl.oauthbearer.client.secret", "wrong");
    app.spawn().wait_for_log("refused the credentials");

    app.set("kafka/properties/sasl.oauthbearer.client.secret", PASSWORD).set("log/level", "trace");
    let log = assert_finds_a_pair(&app);
    assert!(!log.contains(PASSWORD) && !log.contains(TOKEN));
}
