//! A client of the HTTP API.

use std::io::{BufRead, BufReader, Lines};
use std::time::Duration;

use reqwest::blocking::{Client, RequestBuilder, Response};
use serde_json::{Value, json};

#[derive(Clone)]
pub struct Api {
    /// Such as `http://127.0.0.1:41234`.
    pub url: String,
    pub token: Option<String>,
    client: Client,
}

impl Api {
    pub fn at(url: String) -> Self {
        let client = Client::builder().no_proxy().timeout(Duration::from_secs(120)).build();
        Self { url, token: None, client: client.expect("a client") }
    }

    /// `path` starts at the server's root.
    pub fn request(&self, method: &str, path: &str) -> RequestBuilder {
        let request =
            self.client.request(method.parse().expect("a method"), self.url.clone() + path);
        self.token.iter().fold(request, RequestBuilder::bearer_auth)
    }

    /// The status and the body, which is null unless it is JSON.
    pub fn answer(request: RequestBuilder) -> (u16, Value) {
        let response = request.send().expect("the service answers");
        (response.status().as_u16(), response.json().unwrap_or_default())
    }

    /// Here and below, `path` starts at `/api/v1`.
    pub fn call(&self, method: &str, path: &str) -> (u16, Value) {
        Self::answer(self.request(method, &format!("/api/v1{path}")))
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        let (status, body) = self.call("GET", path);
        assert_eq!(status, 200, "GET {path}: {body}");
        body
    }

    pub fn send(&self, method: &str, path: &str, body: &Value) -> (u16, Value) {
        Self::answer(self.request(method, &format!("/api/v1{path}")).json(body))
    }

    pub fn put_pattern(&self, name: &str, text: &str) -> (u16, Value) {
        self.send("PUT", &format!("/patterns/{name}"), &json!({"text": text}))
    }

    /// The error is the status of a refusal.
    pub fn tail(&self, path: &str) -> Result<Tail, u16> {
        let response = self.request("GET", &format!("/api/v1{path}")).send().expect("an answer");
        match response.status().as_u16() {
            200 => Ok(Tail(BufReader::new(response).lines())),
            status => Err(status),
        }
    }
}

pub struct Tail(Lines<BufReader<Response>>);

impl Tail {
    /// The data of the next event of this name.
    #[track_caller]
    pub fn next(&mut self, event: &str) -> Value {
        let (wanted, started) = (format!("event: {event}"), std::time::Instant::now());
        let mut line = || self.0.next().expect("the tail goes on").expect("the tail can be read");
        while line() != wanted {
            assert!(started.elapsed() < Duration::from_secs(180), "the tail has no `{event}`");
        }
        serde_json::from_str(line().trim_start_matches("data: ")).expect("its data is JSON")
    }
}
