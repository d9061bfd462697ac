//! Logs, and traces that cross every hop in W3C's `traceparent`.
//!
//! The current trace is OpenTelemetry's own context. When nothing is exported no span is made: a caller's trace is
//! only handed on, so that decisions and logs still name it.

mod call;
mod export;
mod logs;
mod propagation;
mod spans;

use std::sync::OnceLock;

use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::trace::{SdkTracer, SdkTracerProvider};

pub(crate) use self::propagation::{resume, traceparent};
pub use self::{
    call::Call,
    propagation::inject,
    spans::{Trace, command, current, note, note_decision, shared, spawn, trace_id},
};

/// Set if spans go anywhere.
static TRACER: OnceLock<SdkTracer> = OnceLock::new();

/// Flushes the last spans when it is dropped.
#[derive(Debug)]
pub struct Telemetry(Option<SdkTracerProvider>);

/// Logs to standard error, as JSON unless that is a terminal, and exports spans as the `OTEL_*` variables say.
pub fn init(service: &str) -> anyhow::Result<Telemetry> {
    logs::init()?;
    let provider = export::provider(service)?;
    if let Some(provider) = &provider {
        TRACER.get_or_init(|| provider.tracer("trustmesh"));
    }
    Ok(Telemetry(provider))
}

impl Drop for Telemetry {
    fn drop(&mut self) {
        if let Some(provider) = &self.0 {
            provider.shutdown().ok();
        }
    }
}
