//! The one HTTP port: metrics and probes.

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

#[derive(Clone)]
pub(super) struct Admin {
    pub(super) metrics: Arc<Metrics>,
    /// The kinds that the replica still waits for.
    pub(super) awaited: watch::Receiver<Vec<&'static str>>,
}

impl Admin {
    pub(super) async fn serve(self, listener: TcpListener) -> std::io::Result<()> {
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
