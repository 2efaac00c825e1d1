//! A schema registry on loopback that answers as a test tells it to.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use integration_tests::wait_until;
use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub struct Request {
    /// With its query.
    pub path: String,
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

/// A status and a body.
pub type Reply = (u16, String);

pub struct Stub {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Stub {
    /// Each request has its own thread, so `answer` may hold it back.
    pub fn start(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::<Mutex<Vec<_>>>::default();
        let (seen, answer) = (requests.clone(), Arc::new(answer));
        std::thread::spawn(move || {
            for mut connection in listener.incoming().flatten() {
                let (seen, answer) = (seen.clone(), answer.clone());
                std::thread::spawn(move || {
                    let request = read(&connection)?;
                    seen.lock().unwrap().push(request.clone());
                    let (status, body) = answer(&request);
                    let head = format!("connection: close\r\ncontent-length: {}", body.len());
                    write!(connection, "HTTP/1.1 {status} X\r\n{head}\r\n\r\n{body}").ok()
                });
            }
        });
        Self { url, requests }
    }

    /// The requests so far whose path begins so.
    pub fn requests(&self, path: &str) -> Vec<Request> {
        let all = self.requests.lock().unwrap();
        all.iter().filter(|request| request.path.starts_with(path)).cloned().collect()
    }

    pub fn await_request(&self, path: &str) {
        wait_until(path, || !self.requests(path).is_empty());
    }
}

fn read(connection: &TcpStream) -> Option<Request> {
    let mut reader = BufReader::new(connection);
    let mut lines = (&mut reader).lines().map_while(Result::ok).take_while(|it| !it.is_empty());
    let path = lines.next()?.split(' ').nth(1)?.to_owned();
    let header = |line: String| line.split_once(": ").map(|(a, b)| (a.to_owned(), b.to_owned()));
    let headers: BTreeMap<_, _> = lines.filter_map(header).collect();
    let (length, mut body) = (headers.get("content-length").map(|it| it.parse()), String::new());
    reader.take(length.unwrap_or(Ok(0)).ok()?).read_to_string(&mut body).ok()?;
    Some(Request { path, headers, body })
}

/// Something that a test turns on while its stub runs.
#[derive(Clone, Default)]
pub struct Switch(Arc<AtomicBool>);

impl Switch {
    pub fn turn_on(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_on(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

pub fn found(body: Value) -> Reply {
    (200, body.to_string())
}

/// An error of the registry's own, such as 40403.
pub fn error(code: u32) -> Reply {
    ((code / 100) as u16, json!({"error_code": code, "message": "no"}).to_string())
}

/// A record with these fields of text.
pub fn record_of(fields: &[&str]) -> String {
    let fields: Vec<_> = fields.iter().map(|it| json!({"name": it, "type": "string"})).collect();
    json!({"type": "record", "name": "E", "fields": fields}).to_string()
}

pub fn user_schema() -> Reply {
    found(json!({"schema": record_of(&["user"])}))
}
