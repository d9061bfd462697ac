//! Plain HTTP for whoever runs a process: `/ready` and `/metrics`.

use std::{env, net::SocketAddr};

use anyhow::{Context, Result};
use axum::{Router, extract::State, routing::get};
use http::{StatusCode, header::CONTENT_TYPE};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::metrics;

/// The variable that says where a process's monitor listens.
pub const VARIABLE: &str = "TRUSTMESH_MONITOR";

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Where a process stands. Each token is cancelled as its stage begins.
#[derive(Clone, Debug)]
pub(crate) struct Stages {
    pub serving: CancellationToken,
    pub draining: CancellationToken,
}

impl Stages {
    fn readiness(&self) -> (StatusCode, &'static str) {
        match (self.serving.is_cancelled(), self.draining.is_cancelled()) {
            (_, true) => (StatusCode::SERVICE_UNAVAILABLE, "draining\n"),
            (false, false) => (StatusCode::SERVICE_UNAVAILABLE, "starting\n"),
            (true, false) => (StatusCode::OK, "ready\n"),
        }
    }
}

/// The address in [`VARIABLE`], unless that is unset or empty.
pub fn address() -> Result<Option<SocketAddr>> {
    let text = env::var_os(VARIABLE).unwrap_or_default();
    let text = text.to_string_lossy();
    let address = Some(text.trim()).filter(|text| !text.is_empty()).map(str::parse).transpose();
    address
        .ok()
        .with_context(|| format!("{VARIABLE} is {text:?}; it must be an address such as 0.0.0.0:9464"))
}

/// Listens at once, and returns the work of answering.
pub(crate) async fn bind(address: SocketAddr, stages: Stages) -> Result<impl Future<Output = Result<()>>> {
    let listener = TcpListener::bind(address).await;
    let listener = listener.with_context(|| format!("the monitor cannot listen on {address}"))?;
    let monitor = listener.local_addr()?;
    tracing::info!(%monitor, "serving /ready and /metrics");
    let routes = Router::new().route("/ready", get(ready)).route("/metrics", get(scrape)).with_state(stages);
    Ok(async move { Ok(axum::serve(listener, routes).await?) })
}

async fn ready(State(stages): State<Stages>) -> (StatusCode, &'static str) {
    stages.readiness()
}

async fn scrape(State(stages): State<Stages>) -> impl axum::response::IntoResponse {
    ([(CONTENT_TYPE, OPEN_METRICS)], metrics::scrape(stages.readiness().0.is_success()))
}
