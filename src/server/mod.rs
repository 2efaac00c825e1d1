//! HTTP: health, metrics, the API and the console.
//!
//! The server has a thread of its own, and shares nothing with the workers but the figures that
//! they publish. What it shows of events, it reads from the topics like any other client.

mod api;
mod assets;
mod backend;
mod clock;
mod metrics;
mod overview;
mod problems;
mod settings;
mod topics;
mod waits;

use std::net::{SocketAddr, TcpListener};
use std::thread::JoinHandle;

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::Response;
use axum::routing::get;
use tokio::sync::oneshot;

use crate::runtime::Service;
pub use backend::{Backend, Weather};
use clock::now;
pub use settings::Settings;
pub use topics::{Place, TopicReader, TopicRecord, Topics};

/// Deeply nested expressions and values are walked by recursion.
const STACK_BYTES: usize = 16 << 20;

/// `[::]` is every address, even where the kernel has no IPv6.
fn listen(address: &str) -> std::io::Result<TcpListener> {
    TcpListener::bind(address).or_else(|error| match address.strip_prefix("[::]:") {
        Some(port) if error.kind() != std::io::ErrorKind::AddrInUse => {
            TcpListener::bind(format!("0.0.0.0:{port}"))
        }
        _ => Err(error),
    })
}

/// A bound port. Binding comes first, so that a port in use is reported before any work is done.
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    settings: Settings,
}

impl Server {
    pub fn bind(settings: &Settings) -> Result<Self, String> {
        let bound = listen(&settings.listen).and_then(|listener| {
            listener.set_nonblocking(true)?;
            Ok(Self { address: listener.local_addr()?, listener, settings: settings.clone() })
        });
        bound.map_err(|error| {
            format!("can't listen on `{}` (`http.listen`): {error}", settings.listen)
        })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until the result is dropped.
    pub fn serve(self, backend: Backend) -> std::io::Result<Serving> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .thread_stack_size(STACK_BYTES)
            .build()?;
        let listener =
            runtime.block_on(async { tokio::net::TcpListener::from_std(self.listener) })?;
        let router = Router::new()
            .route("/healthz", get(health))
            .route("/readyz", get(readiness))
            .route("/metrics", get(metrics::serve))
            .with_state(backend.service.clone())
            .merge(api::router(backend, self.settings, self.address))
            .fallback(get(assets::serve))
            .layer(axum::middleware::map_response(harden));
        let (stop, stopped) = oneshot::channel();
        let thread = std::thread::Builder::new().name("http".into()).spawn(move || {
            runtime.spawn(axum::serve(listener, router).into_future());
            let _ = runtime.block_on(stopped);
            // A request that waits for the broker must not hold up the exit.
            runtime.shutdown_background();
        })?;
        Ok(Serving(Some((stop, thread))))
    }
}

#[must_use = "dropping it stops the server"]
pub struct Serving(Option<(oneshot::Sender<()>, JoinHandle<()>)>);

impl Drop for Serving {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

async fn health(State(service): State<Service>) -> (StatusCode, &'static str) {
    match service.healthy(now()) {
        true => (StatusCode::OK, "ok\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "a worker is stuck\n"),
    }
}

async fn readiness(State(service): State<Service>) -> (StatusCode, &'static str) {
    match service.ready() {
        true => (StatusCode::OK, "ready\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "not ready: joining, restoring or stopping\n"),
    }
}

/// Only the console's own files may run, no script may parse text as markup, and no other site
/// may frame or embed an answer.
async fn harden(mut response: Response) -> Response {
    const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
        img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; \
        frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.insert(header::REFERRER_POLICY, HeaderValue::from_static("same-origin"));
    headers.insert("cross-origin-resource-policy", HeaderValue::from_static("same-origin"));
    headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    response
}
