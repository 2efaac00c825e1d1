//! Takes librdkafka's logs and errors, and keeps the log readable while a broker is away.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use rdkafka::ClientContext;
use rdkafka::client::Client;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};

use super::connection::Connection;
use super::error::{Error, code_of};
use super::oauth::{Token, Tokens};

/// Every client reports every failed connection, several times a second.
const REPEAT_AFTER: Duration = Duration::from_secs(30);

/// When each kind of error was last logged, by any client of this process.
static LOGGED: Mutex<Vec<(RDKafkaErrorCode, Instant)>> = Mutex::new(Vec::new());

pub struct Context {
    servers: String,
    /// Why a connection last failed. A request that times out doesn't say.
    trouble: Mutex<Option<Error>>,
    tokens: Option<Arc<Tokens>>,
    token: Mutex<Option<Arc<Token>>>,
}

impl Context {
    pub fn new(connection: &Connection) -> Self {
        Self {
            servers: connection.bootstrap_servers.clone(),
            trouble: Mutex::new(None),
            tokens: connection.tokens(),
            token: Mutex::new(None),
        }
    }

    /// Hands this context's client the newest OAuth token. Call it before each request. The token
    /// is pushed, because librdkafka asks for one only of a client that is being polled.
    pub fn authorize<C: ClientContext>(&self, client: &Client<C>) {
        if let Some(tokens) = &self.tokens {
            let mut given = self.token.lock().unwrap_or_else(PoisonError::into_inner);
            // SAFETY: the client is borrowed.
            unsafe { tokens.give(client.native_ptr(), &mut given) };
        }
    }

    /// Why a connection has failed since the last answer, if one has.
    pub fn trouble(&self) -> Option<Error> {
        let reason = self.tokens.as_ref().and_then(|tokens| tokens.trouble());
        let no_token =
            reason.map(|reason| Error::Authentication { servers: self.servers.clone(), reason });
        no_token.or_else(|| self.trouble.lock().unwrap_or_else(PoisonError::into_inner).clone())
    }

    /// The best explanation of a request that got no answer.
    pub fn no_answer(&self) -> Error {
        self.trouble().unwrap_or_else(|| Error::Unreachable {
            servers: self.servers.clone(),
            reason: "no answer in time".into(),
        })
    }

    /// A request was answered, so earlier failures explain nothing any more.
    pub fn answered(&self) {
        *self.trouble.lock().unwrap_or_else(PoisonError::into_inner) = None;
    }
}

impl ClientContext for Context {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        // Failed connections and transactions come again as errors. One set of properties serves all clients, so
        // each would warn of those meant for another.
        let noise = facility.starts_with("ADD")
            || matches!(facility, "FAIL" | "CONFWARN" | "GETPID" | "REQTMOUT" | "TXNERR" | "FATAL");
        if noise || level as i32 > RDKafkaLogLevel::Warning as i32 {
            tracing::debug!(target: "librdkafka", "{facility} {message}");
        } else {
            tracing::warn!(target: "librdkafka", "{facility} {message}");
        }
    }

    fn stats_raw(&self, _: &[u8]) {}

    fn error(&self, error: KafkaError, reason: &str) {
        use RDKafkaErrorCode::*;
        let code = code_of(&error);
        let (servers, reason) = (self.servers.clone(), reason.to_owned());
        let trouble = match code {
            Authentication => Error::Authentication { servers, reason },
            BrokerTransportFailure | Resolve | SSL => Error::Unreachable { servers, reason },
            // The calls that these affect return them too.
            _ => return tracing::debug!(target: "librdkafka", "{reason}"),
        };
        if is_news(code) {
            tracing::warn!("{trouble}");
        }
        *self.trouble.lock().unwrap_or_else(PoisonError::into_inner) = Some(trouble);
    }
}

impl ConsumerContext for Context {}

/// Whether to log this kind of error now.
pub fn is_news(code: RDKafkaErrorCode) -> bool {
    let mut logged = LOGGED.lock().unwrap_or_else(PoisonError::into_inner);
    logged.retain(|(_, when)| when.elapsed() < REPEAT_AFTER);
    let news = logged.iter().all(|(known, _)| *known != code);
    if news {
        logged.push((code, Instant::now()));
    }
    news
}

/// Serves the logs and errors that wait in a client's queue. Each poll takes one at most, and says
/// nothing of what is left.
pub fn serve(consumer: &BaseConsumer<Context>) {
    consumer.context().authorize(consumer.client());
    // SAFETY: the client is alive. For a consumer this is the length of its main queue.
    let waiting = unsafe { rdkafka::bindings::rd_kafka_outq_len(consumer.client().native_ptr()) };
    for _ in 0..waiting {
        consumer.poll(Duration::ZERO);
    }
}
