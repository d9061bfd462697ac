//! Log lines, which name their trace and are also events on its span.

use std::{fmt, io::IsTerminal};

use opentelemetry::{KeyValue, trace::TraceContextExt};
use tracing::{Event, Level, Subscriber, field::Field};
use tracing_subscriber::{
    EnvFilter, Layer,
    filter::Targets,
    fmt::{
        FmtContext, FormatEvent, FormatFields,
        format::{Format, Json, Writer},
    },
    layer::Context,
    prelude::*,
    registry::LookupSpan,
};

use super::{current, spans};

pub(super) fn init() -> anyhow::Result<()> {
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
    let lines = if std::io::stderr().is_terminal() {
        lines.boxed()
    } else {
        lines.json().with_span_list(false).map_event_format(WithTrace).boxed()
    };
    // Each layer has its own filter, so a quiet log still leaves whole traces.
    let level = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("warn,trustmesh=info"));
    Ok(tracing_subscriber::registry()
        .with(lines.with_filter(level))
        .with(SpanEvents.with_filter(Targets::new().with_target("trustmesh", Level::INFO)))
        .try_init()?)
}

/// A line of JSON with `trace_id` and `span_id` added, as OpenTelemetry names them in logs that are not OTLP.
struct WithTrace(Format<Json>);

impl<S, N> FormatEvent<S, N> for WithTrace
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(
        &self,
        context: &FmtContext<'_, S, N>,
        mut out: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        let span = current().span().span_context().clone();
        if !span.is_valid() {
            return self.0.format_event(context, out, event);
        }
        let mut line = String::new();
        self.0.format_event(context, Writer::new(&mut line), event)?;
        let open = line.strip_suffix("}\n").ok_or(fmt::Error)?;
        writeln!(out, r#"{open},"trace_id":"{}","span_id":"{}"}}"#, span.trace_id(), span.span_id())
    }
}

struct SpanEvents;

impl<S: Subscriber> Layer<S> for SpanEvents {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        spans::if_recording(|span| {
            let mut name = String::new();
            let mut attributes = vec![KeyValue::new("level", event.metadata().level().as_str())];
            event.record(&mut |field: &Field, value: &dyn fmt::Debug| match field.name() {
                "message" => name = format!("{value:?}"),
                key => attributes.push(KeyValue::new(key, format!("{value:?}"))),
            });
            span.add_event(name, attributes);
        });
    }
}
