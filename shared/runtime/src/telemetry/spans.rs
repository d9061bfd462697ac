//! The current span, and spans for work that is not a call.

use std::{env, fmt::Display};

/// A place in a trace, to be kept with work that is done elsewhere. Its span lasts until every copy is dropped.
pub use opentelemetry::Context as Trace;
use opentelemetry::{
    KeyValue,
    trace::{FutureExt, Link, SpanBuilder, SpanKind, SpanRef, TraceContextExt, WithContext},
};
use tokio::task::JoinHandle;
use trustmesh_api::admission;
use trustmesh_protocol::{Signed, documents::Decision};

use super::{TRACER, resume};

/// The current trace, for [`shared`].
pub fn current() -> Trace {
    Trace::current()
}

/// The id of the current trace; empty outside one.
pub fn trace_id() -> String {
    Trace::map_current(|trace| {
        if trace.has_active_span() {
            trace.span().span_context().trace_id().to_string()
        } else {
            String::new()
        }
    })
}

/// Puts an attribute on the current span.
pub fn note(key: &'static str, value: impl Display) {
    if_recording(|span| span.set_attribute(KeyValue::new(key, value.to_string())));
}

/// Puts a decision on the current span, as the log has it: in shadow mode, that is not what the caller is told.
pub fn note_decision(logged: &admission::Decision) {
    if_recording(|span| {
        let Ok(decision) = Signed::<Decision>::parse(&logged.document) else { return };
        span.set_attributes([
            KeyValue::new("trustmesh.decision", logged.index as i64),
            KeyValue::new("trustmesh.agent", decision.agent.to_string()),
            KeyValue::new("trustmesh.verdict", decision.verdict.as_str()),
            KeyValue::new("trustmesh.mode", decision.mode.as_str()),
        ]);
        let why = decision.why.iter();
        span.set_attributes(why.map(|why| KeyValue::new("trustmesh.verdict_reason", why.reason.as_str())));
    });
}

pub(super) fn if_recording(write: impl FnOnce(SpanRef<'_>)) {
    if TRACER.get().is_some() {
        let trace = Trace::current();
        if trace.span().is_recording() {
            write(trace.span());
        }
    }
}

/// Runs `work` in a task of its own, on the current trace.
pub fn spawn<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
    tokio::spawn(work.with_current_context())
}

/// Does `work` for several traces at once. Its span continues the first that is sampled, and is linked both ways
/// with the others, so that each of them leads to the rest of its story.
pub fn shared<Work: Future>(name: &'static str, traces: Vec<Trace>, work: Work) -> WithContext<Work> {
    let mut sampled = traces.iter().filter(|trace| trace.span().span_context().is_sampled());
    let first = sampled.next().or_else(|| traces.iter().find(|trace| trace.has_active_span()));
    let trace = child(first.cloned().unwrap_or_default(), || {
        let links = sampled.clone().map(|other| Link::with_context(other.span().span_context().clone()));
        SpanBuilder::from_name(name).with_links(links.collect())
    });
    if trace.span().is_recording() {
        sampled.for_each(|other| other.span().add_link(trace.span().span_context().clone(), Vec::new()));
    }
    work.with_context(trace)
}

/// Runs a command as one trace, which continues that of the variable `TRACEPARENT`.
pub async fn command<T>(
    name: &'static str,
    work: impl Future<Output = anyhow::Result<T>>,
) -> anyhow::Result<T> {
    let telemetry = super::init("trustmesh-cli")?;
    let parent = resume(env::var("TRACEPARENT").unwrap_or_default());
    let trace = child(parent, || SpanBuilder::from_name(name).with_kind(SpanKind::Client));
    // A statement of its own, so that the span has ended before the last spans are flushed.
    let done = work.with_context(trace).await;
    drop(telemetry);
    done
}

/// A new span under `parent`; or, when nothing is exported, `parent` itself.
pub(super) fn child(parent: Trace, span: impl FnOnce() -> SpanBuilder) -> Trace {
    match TRACER.get() {
        Some(tracer) => parent.with_span(span().start_with_context(tracer, &parent)),
        None => parent,
    }
}
