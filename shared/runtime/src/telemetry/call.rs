//! What is recorded of one call to a server.

use tonic::Code;
use tracing::{Instrument, Span, field::Empty, instrument::Instrumented};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use trustmesh_api::status;
use trustmesh_protocol::Refusal;

/// A call, from its request's headers to its answer's.
#[derive(Debug)]
pub struct Call(Span);

impl Call {
    /// Continues the caller's trace.
    pub fn begin<Body>(request: &http::Request<Body>) -> Self {
        let path = request.uri().path().trim_start_matches('/');
        let span = tracing::info_span!(
            "call",
            otel.name = path,
            otel.kind = "server",
            rpc.system = "grpc",
            otel.status_code = Empty
        );
        span.set_parent(super::extract(request.headers())).ok();
        Self(span)
    }

    /// Does `work` on this call's trace.
    pub fn run<Work: Future>(&self, work: Work) -> Instrumented<Work> {
        work.instrument(self.0.clone())
    }

    /// Records how it ended.
    pub fn end(self, refusal: Option<&Refusal>) {
        let Some(refusal) = refusal else { return };
        let (_entered, code) = (self.0.enter(), status::code(refusal.reason));
        self.0.set_attribute("rpc.grpc.status_code", code as i64);
        super::note("trustmesh.reason", refusal.reason);
        super::note("trustmesh.message", &refusal.message);
        if matches!(code, Code::Internal | Code::Unavailable) {
            self.0.record("otel.status_code", "error");
        }
    }
}
