//! Traces as text: in headers, and stored with work that is done later.

use std::collections::HashMap;

use http::{HeaderMap, HeaderName, HeaderValue};
use opentelemetry::propagation::{Extractor, Injector, TextMapPropagator};
use opentelemetry_sdk::propagation::TraceContextPropagator;

use super::Trace;

const TRACEPARENT: &str = "traceparent";
/// As much of a `tracestate` as W3C asks to be handed on. One caller's must not sink the batch that it leads.
const HEADER_BYTES: usize = 512;

/// Writes the current trace into a request's headers.
pub fn inject(headers: &mut HeaderMap) {
    Trace::map_current(|trace| TraceContextPropagator::new().inject_context(trace, &mut Headers(headers)));
}

/// The trace that a request's headers continue.
pub(super) fn extract(headers: &HeaderMap) -> Trace {
    if !headers.contains_key(TRACEPARENT) {
        return Trace::new();
    }
    TraceContextPropagator::new().extract_with_context(&Trace::new(), &Headers(headers))
}

/// The current trace as one string; empty outside one.
pub(crate) fn traceparent() -> String {
    let mut fields = HashMap::new();
    TraceContextPropagator::new().inject_context(&Trace::current(), &mut fields);
    fields.remove(TRACEPARENT).unwrap_or_default()
}

/// The trace of a [`traceparent`].
pub(crate) fn resume(traceparent: String) -> Trace {
    let fields = HashMap::from([(TRACEPARENT.to_owned(), traceparent)]);
    TraceContextPropagator::new().extract_with_context(&Trace::new(), &fields)
}

struct Headers<T>(T);

impl Injector for Headers<&mut HeaderMap> {
    fn set(&mut self, key: &str, value: String) {
        if let (false, Ok(key), Ok(value)) =
            (value.is_empty(), HeaderName::try_from(key), HeaderValue::try_from(value))
        {
            self.0.insert(key, value);
        }
    }
}

impl Extractor for Headers<&HeaderMap> {
    fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).filter(|value| value.len() <= HEADER_BYTES)?.to_str().ok()
    }

    fn keys(&self) -> Vec<&str> {
        self.0.keys().map(HeaderName::as_str).collect()
    }
}
