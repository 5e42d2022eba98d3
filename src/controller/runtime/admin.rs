//! The one HTTP port: metrics and probes.

use std::io;
use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use jiff::Timestamp;
use tokio::net::TcpListener;
use tokio::sync::watch;

use crate::controller::metrics::Metrics;

/// The loop runs every few seconds, whatever the API server does. Only a restart cures this.
const WEDGED_SECONDS: i64 = 300;

/// Listens on `HOST:PORT`, or on every address for `:PORT`.
pub(super) async fn listen(address: &str) -> io::Result<TcpListener> {
    if !address.starts_with(':') {
        return TcpListener::bind(address).await;
    }
    // An IPv6 socket takes IPv4 connections too. A kernel without IPv6 refuses to make one.
    match TcpListener::bind(format!("[::]{address}")).await {
        Err(error) if error.kind() != io::ErrorKind::AddrInUse => {
            TcpListener::bind(format!("0.0.0.0{address}")).await
        }
        result => result,
    }
}

#[derive(Clone)]
pub(super) struct Admin {
    pub(super) metrics: Arc<Metrics>,
    /// The kinds that the replica still waits for.
    pub(super) awaited: watch::Receiver<Vec<&'static str>>,
}

impl Admin {
    pub(super) async fn serve(self, listener: TcpListener) -> io::Result<()> {
        let routes = Router::new()
            .route("/metrics", get(metrics))
            .route("/healthz", get(health))
            .route("/readyz", get(readiness));
        axum::serve(listener, routes.with_state(self)).await
    }
}

async fn metrics(State(admin): State<Admin>) -> impl IntoResponse {
    let headers = [(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)];
    (headers, admin.metrics.render())
}

async fn health(State(admin): State<Admin>) -> impl IntoResponse {
    let idle = Timestamp::now().as_second() - admin.metrics.last_sync.get();
    probe((idle >= WEDGED_SECONDS).then(|| format!("the loop last ran {idle} s ago\n")))
}

async fn readiness(State(admin): State<Admin>) -> impl IntoResponse {
    let kinds = admin.awaited.borrow().join(", ");
    probe((!kinds.is_empty()).then(|| format!("not listed yet: {kinds}\n")))
}

fn probe(trouble: Option<String>) -> Result<&'static str, (StatusCode, String)> {
    trouble.map_or(Ok("ok\n"), |why| {
        Err((StatusCode::SERVICE_UNAVAILABLE, why))
    })
}

#[cfg(test)]
mod tests {
    use tokio::net::TcpStream;

    use super::*;

    #[tokio::test]
    async fn a_port_without_a_host_answers_in_each_family_that_the_machine_has() {
        let listener = listen(":0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        TcpStream::connect(("127.0.0.1", port)).await.unwrap();
        if TcpListener::bind("[::1]:0").await.is_ok() {
            TcpStream::connect(("::1", port)).await.unwrap();
        }
        let taken = listen(&format!(":{port}")).await.unwrap_err();
        assert_eq!(taken.kind(), io::ErrorKind::AddrInUse);
    }
}
