//! TLS and SASL, and secrets that stay secret.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use base64::prelude::*;
use integration_tests::wait_until;

use crate::secure_broker::{PASSWORD, secure_broker};
use crate::{assert_finds_a_pair, now_ms, pair, users};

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
    service.wait_for_log("cannot authenticate to Kafka");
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

/// An unsigned JWT, which the broker's test validator takes. It lasts twenty seconds.
fn token() -> String {
    let claims = format!(r#"{{"sub":"admin","exp":{}}}"#, now_ms() / 1000 + 20);
    let [header, claims] =
        [r#"{"alg":"none"}"#, &claims].map(|it| BASE64_URL_SAFE_NO_PAD.encode(it));
    format!("{header}.{claims}.")
}

fn issue_token(connection: &TcpStream) -> std::io::Result<()> {
    let mut request = BufReader::new(connection);
    let lines = request.by_ref().lines().map_while(Result::ok);
    let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut form = String::new();
    request.take(length.unwrap_or(0)).read_to_string(&mut form)?;
    let credentials = format!("Basic {}", BASE64_STANDARD.encode(format!("sequela:{PASSWORD}")));
    let known = head.iter().any(|line| line.ends_with(&credentials));
    let (status, body) = match known && form == "grant_type=client_credentials&scope=read+write" {
        true => ("200 OK", format!(r#"{{"access_token":"{}"}}"#, token())),
        false => ("401 Unauthorized", "{}".into()),
    };
    let head = format!("Content-Type: application/json\r\nContent-Length: {}", body.len());
    write!(&mut &*connection, "HTTP/1.1 {status}\r\nConnection: close\r\n{head}\r\n\r\n{body}")
}

#[test]
fn oauthbearer_works_with_client_credentials_and_renews_its_token() {
    let issuer = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/token", issuer.local_addr().unwrap());
    std::thread::spawn(move || issuer.incoming().flatten().for_each(|it| drop(issue_token(&it))));
    let mut app = secure_broker().sasl_app("OAUTHBEARER");
    app.set("kafka/properties/sasl.oauthbearer.method", "oidc")
        .set("kafka/properties/sasl.oauthbearer.token.endpoint.url", &url)
        .set("kafka/properties/sasl.oauthbearer.scope", "read write")
        .set("kafka/properties/sasl.oauthbearer.client.id", "sequela")
        .set("kafka/properties/sasl.oauthbearer.client.secret", "wrong");
    app.spawn().wait_for_log("401 Unauthorized");

    app.set("kafka/properties/sasl.oauthbearer.client.secret", PASSWORD).set("log/level", "trace");
    let mut service = app.start();
    // The broker ends a session when its token expires.
    let expired = now_ms() + 21_000;
    wait_until("the first token to expire", || now_ms() > expired);
    app.produce("APP.events", &pair("ann", 0));
    assert_eq!(users(app.reader("APP.pairs").at_least(1)), ["ann"]);
    service.stop();
    let start_of_any_token = &token()[..24];
    assert!(!service.log().contains(PASSWORD) && !service.log().contains(start_of_any_token));
}
