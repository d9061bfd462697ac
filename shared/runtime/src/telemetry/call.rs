//! What is recorded of one call to a server: its metrics, and a span by OpenTelemetry's conventions for gRPC.

use std::time::Instant;

use opentelemetry::{
    KeyValue,
    trace::{FutureExt, SpanBuilder, SpanKind, Status, TraceContextExt, WithContext},
};
use tonic::Code;
use trustmesh_api::status;
use trustmesh_protocol::{Reason, Refusal};

use super::{Trace, propagation, spans};
use crate::{Connection, metrics::Rpc};

/// As much of a caller's own path as a span keeps.
const PATH_BYTES: usize = 256;
/// gRPC's names for its codes, in the order of their numbers.
const CODES: [&str; 17] = [
    "OK",
    "CANCELLED",
    "UNKNOWN",
    "INVALID_ARGUMENT",
    "DEADLINE_EXCEEDED",
    "NOT_FOUND",
    "ALREADY_EXISTS",
    "PERMISSION_DENIED",
    "RESOURCE_EXHAUSTED",
    "FAILED_PRECONDITION",
    "ABORTED",
    "OUT_OF_RANGE",
    "UNIMPLEMENTED",
    "INTERNAL",
    "UNAVAILABLE",
    "DATA_LOSS",
    "UNAUTHENTICATED",
];

/// A call, from its request's headers to its answer's. One that is dropped before it ends was cancelled.
#[derive(Debug)]
pub struct Call {
    rpc: &'static Rpc,
    is_grpc: bool,
    began: Instant,
    trace: Trace,
    code: Code,
    reason: Option<Reason>,
}

impl Call {
    /// Continues the caller's trace.
    pub fn begin<Body>(request: &http::Request<Body>, is_grpc: bool) -> Self {
        let path = request.uri().path();
        let known = Rpc::named(path.trim_start_matches('/')).filter(|_| is_grpc);
        let rpc = known.unwrap_or_else(if is_grpc { Rpc::other } else { Rpc::http });

        let name = known.map_or(if is_grpc { "grpc" } else { "HTTP" }, |rpc| rpc.name);
        let trace = spans::child(propagation::extract(request.headers()), || {
            let path = || path[..path.floor_char_boundary(PATH_BYTES)].to_owned();
            let mut attributes = if is_grpc {
                vec![KeyValue::new("rpc.system.name", "grpc"), KeyValue::new("rpc.method", rpc.name)]
            } else {
                let method = request.method().as_str().chars().take(16).collect::<String>();
                vec![KeyValue::new("http.request.method", method), KeyValue::new("url.path", path())]
            };
            if is_grpc && known.is_none() {
                attributes
                    .push(KeyValue::new("rpc.method_original", path().trim_start_matches('/').to_owned()));
            }
            attributes.extend(addresses(request));
            SpanBuilder::from_name(name).with_kind(SpanKind::Server).with_attributes(attributes)
        });
        Self { rpc, is_grpc, began: rpc.begin(), trace, code: Code::Cancelled, reason: None }
    }

    /// Does `work` on this call's trace.
    pub fn run<Work: Future>(&self, work: Work) -> WithContext<Work> {
        work.with_context(self.trace.clone())
    }

    /// Records how it ended.
    pub fn end(mut self, refusal: Option<&Refusal>) {
        self.reason = refusal.map(|refusal| refusal.reason);
        self.code = self.reason.map_or(Code::Ok, status::code);
        if let Some(refusal) = refusal.filter(|_| self.trace.span().is_recording()) {
            self.trace.span().set_attributes([
                KeyValue::new("trustmesh.reason", refusal.reason.as_str()),
                KeyValue::new("trustmesh.message", refusal.message.clone()),
            ]);
        }
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        let (code, reason) = (CODES[self.code as usize], self.reason.map_or("", Reason::as_str));
        self.rpc.end(self.began, (self.code != Code::Ok).then_some((code, reason)));

        let span = self.trace.span();
        if self.is_grpc {
            span.set_attribute(KeyValue::new("rpc.status_code", code));
        }
        // A denial is the mesh at work. Of the codes that it gives, the conventions blame a server for these alone.
        if matches!(self.code, Code::Internal | Code::Unavailable | Code::Unimplemented) {
            span.set_attribute(KeyValue::new("error.type", code));
            span.set_status(Status::error(reason));
        }
    }
}

fn addresses<Body>(request: &http::Request<Body>) -> impl Iterator<Item = KeyValue> + use<Body> {
    let (uri, peer) = (request.uri(), request.extensions().get::<Connection>().map(|it| it.address));
    [
        uri.host()
            .filter(|host| host.len() <= PATH_BYTES)
            .map(|host| KeyValue::new("server.address", host.to_owned())),
        uri.port_u16().map(|port| KeyValue::new("server.port", i64::from(port))),
        peer.map(|peer| KeyValue::new("network.peer.address", peer.ip().to_string())),
        peer.map(|peer| KeyValue::new("network.peer.port", i64::from(peer.port()))),
    ]
    .into_iter()
    .flatten()
}
