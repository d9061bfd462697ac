//! The one tower stack that every call to every service goes through.

use std::sync::Arc;

use axum::{
    Router,
    body::Body,
    extract::{Request, State},
    middleware::{Next, from_fn, from_fn_with_state},
    response::Response,
};
use tokio::sync::Semaphore;
use tonic::{Code, Status};
use tower::ServiceBuilder;
use tracing::{Instrument, Span, field::Empty};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use trustmesh_api::{PROTOCOL_VERSION, VERSION_HEADER, protocol_version, status};
use trustmesh_protocol::refusal;

use crate::{Connection, access::Door, telemetry};

/// Calls that may be waiting for their answers at once.
const MAX_CALLS: usize = 8192;

pub(crate) fn wrap(routes: Router, door: Arc<dyn Door>) -> Router {
    let stack = ServiceBuilder::new()
        // First, so that every refusal below is on the trace, and has a reason.
        .layer(from_fn(trace))
        // Before any work is spent on a call that there is no room for.
        .layer(from_fn_with_state(Arc::new(Semaphore::new(MAX_CALLS)), shed))
        // Before the door, since another version may authenticate in another way.
        .layer(from_fn(check_version))
        .layer(from_fn_with_state(door, admit));
    routes.layer(stack)
}

async fn trace(request: Request, next: Next) -> Response {
    let path = request.uri().path().trim_start_matches('/');
    let span = tracing::info_span!(
        "call",
        otel.name = path,
        otel.kind = "server",
        rpc.system = "grpc",
        otel.status_code = Empty
    );
    span.set_parent(telemetry::extract(request.headers())).ok();
    let response = next.run(request).instrument(span.clone()).await;

    // A unary refusal is all headers. One that tonic made itself, for a malformed message, has no reason yet.
    let Some(refused) = Status::from_header_map(response.headers()).filter(|it| it.code() != Code::Ok) else {
        return response;
    };
    let refusal = status::refusal(&refused);
    span.set_attribute("rpc.grpc.status_code", refused.code() as i64);
    span.set_attribute("trustmesh.reason", refusal.reason.as_str());
    span.set_attribute("trustmesh.message", refusal.message.clone());
    if matches!(refused.code(), Code::Internal | Code::Unavailable) {
        span.record("otel.status_code", "error");
    }
    if refused.details().is_empty() { refuse(status::of(&refusal)) } else { response }
}

async fn shed(State(room): State<Arc<Semaphore>>, request: Request, next: Next) -> Response {
    match room.try_acquire() {
        Ok(_place) => next.run(request).await,
        Err(_) => refuse(status::of(&refusal!(
            Overloaded,
            "{MAX_CALLS} calls are already waiting; try again shortly"
        ))),
    }
}

async fn check_version(request: Request, next: Next) -> Response {
    let Some(stated) = request.headers().get(VERSION_HEADER) else { return next.run(request).await };
    let mut numbers = stated.to_str().unwrap_or_default().split('.').map(|number| number.parse::<u32>().ok());
    match (numbers.next().flatten(), numbers.next().flatten()) {
        (Some(major), Some(minor))
            if major == PROTOCOL_VERSION.0 && minor.abs_diff(PROTOCOL_VERSION.1) <= 1 =>
        {
            next.run(request).await
        }
        _ => {
            let ours = protocol_version();
            refuse(status::of(&refusal!(
                VersionUnsupported,
                "{VERSION_HEADER} is {stated:?}; this mesh speaks {ours}"
            )))
        }
    }
}

async fn admit(State(door): State<Arc<dyn Door>>, mut request: Request, next: Next) -> Response {
    let connection = request.extensions().get::<Connection>().expect("the server adds it to every request");
    match door.admit(request.uri().path(), request.headers(), connection) {
        Ok(caller) => {
            if let Some(key) = caller.0 {
                Span::current().set_attribute("trustmesh.caller", key.to_string());
            }
            request.extensions_mut().insert(caller);
            next.run(request).await
        }
        Err(status) => refuse(status),
    }
}

fn refuse(status: Status) -> Response {
    status.into_http::<Body>()
}
