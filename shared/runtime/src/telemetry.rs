//! Logs, and traces that cross every hop in W3C's `traceparent`.

mod call;

use std::{collections::HashMap, env, fmt::Display, io::IsTerminal, sync::LazyLock};

use http::{HeaderMap, HeaderName, HeaderValue};
use opentelemetry::{
    Context,
    propagation::{Extractor, Injector, TextMapPropagator},
    trace::{TraceContextExt, TracerProvider},
};
use opentelemetry_sdk::{
    Resource,
    propagation::TraceContextPropagator,
    trace::{Sampler, SdkTracerProvider},
};
use tracing::{Level, Span};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::{EnvFilter, Layer, filter::Targets, fmt, prelude::*};

pub use self::call::Call;

/// Whether spans go anywhere.
static EXPORTING: LazyLock<bool> = LazyLock::new(|| {
    let endpoints = ["OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"].map(env::var_os);
    endpoints.iter().flatten().any(|endpoint| !endpoint.is_empty())
});

/// Flushes the last spans when it is dropped.
#[derive(Debug)]
pub struct Telemetry(SdkTracerProvider);

/// Logs to standard error, as JSON unless that is a terminal, and exports spans if an OTLP endpoint is set.
pub fn init(service: &str) -> anyhow::Result<Telemetry> {
    let name = env::var("OTEL_SERVICE_NAME").unwrap_or_else(|_| service.to_owned());
    let provider =
        SdkTracerProvider::builder().with_resource(Resource::builder().with_service_name(name).build());
    let provider = if *EXPORTING {
        provider
            .with_batch_exporter(opentelemetry_otlp::SpanExporter::builder().with_tonic().build()?)
            .build()
    } else {
        // Spans still get ids, so a decision names its caller's trace.
        provider.with_sampler(Sampler::AlwaysOff).build()
    };

    let logs = fmt::layer().with_writer(std::io::stderr);
    let logs = if std::io::stderr().is_terminal() {
        logs.boxed()
    } else {
        logs.json().with_span_list(false).boxed()
    };
    // Each layer has its own filter, so a quiet log still leaves whole traces.
    let log_level =
        EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("warn,trustmesh=info"));
    let events_only = tracing_subscriber::filter::filter_fn(|metadata| metadata.is_event());
    let traces = tracing_opentelemetry::layer()
        .with_tracer(provider.tracer("trustmesh"))
        .with_location(false)
        .with_threads(false)
        .with_target(false)
        .with_tracked_inactivity(false);
    tracing_subscriber::registry()
        .with(logs.with_filter(tracing_subscriber::filter::FilterExt::and(events_only, log_level)))
        .with(traces.with_filter(Targets::new().with_target("trustmesh", Level::INFO)))
        .try_init()?;
    Ok(Telemetry(provider))
}

impl Drop for Telemetry {
    fn drop(&mut self) {
        self.0.shutdown().ok();
    }
}

/// The id of the current trace; empty outside one.
pub fn trace_id() -> String {
    let context = Span::current().context();
    let span = context.span();
    if span.span_context().is_valid() { span.span_context().trace_id().to_string() } else { String::new() }
}

/// Puts an attribute on the current span.
pub fn note(key: &'static str, value: impl Display) {
    if *EXPORTING {
        Span::current().set_attribute(key, value.to_string());
    }
}

/// Writes the current trace into a request's headers.
pub fn inject(headers: &mut HeaderMap) {
    TraceContextPropagator::new().inject_context(&Span::current().context(), &mut Headers(headers));
}

/// The trace that a request's headers continue.
pub(crate) fn extract(headers: &HeaderMap) -> Context {
    TraceContextPropagator::new().extract_with_context(&Context::new(), &Headers(headers))
}

/// The current trace as one string, to be stored with work that is done later.
pub(crate) fn traceparent() -> String {
    let mut fields = HashMap::new();
    TraceContextPropagator::new().inject_context(&Span::current().context(), &mut fields);
    fields.remove("traceparent").unwrap_or_default()
}

/// The trace of a stored [`traceparent`].
pub(crate) fn resume(traceparent: String) -> Context {
    let fields = HashMap::from([("traceparent".to_owned(), traceparent)]);
    TraceContextPropagator::new().extract_with_context(&Context::new(), &fields)
}

/// A span for work that is done for several traces at once: it continues the first, and links to the others.
pub fn shared_span(name: &'static str, traces: impl IntoIterator<Item = Context>) -> Span {
    let span = tracing::info_span!(parent: None, "batch", otel.name = name);
    let mut traces = traces.into_iter();
    if let Some(first) = traces.next() {
        span.set_parent(first).ok();
    }
    let others = traces.map(|trace| trace.span().span_context().clone());
    others.filter(|other| other.is_sampled()).for_each(|other| span.add_link(other));
    span
}

/// The current trace, for [`shared_span`].
pub fn current() -> Context {
    Span::current().context()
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
        self.0.get(key)?.to_str().ok()
    }

    fn keys(&self) -> Vec<&str> {
        self.0.keys().map(HeaderName::as_str).collect()
    }
}
