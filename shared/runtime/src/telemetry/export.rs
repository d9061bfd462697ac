//! Sending spans over OTLP, from a thread of its own and a bounded queue, so that no call waits for a collector.
//!
//! The SDK reads the variables for endpoints, headers, sampling, batches and limits. The rest are read here.

use std::{
    env,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::Duration,
};

use anyhow::{Context, Result, anyhow};
use opentelemetry::KeyValue;
use opentelemetry_otlp::{
    OTEL_EXPORTER_OTLP_TIMEOUT_DEFAULT, Protocol, WithExportConfig, WithHttpConfig, WithTonicConfig,
};
use opentelemetry_sdk::{
    Resource,
    error::OTelSdkResult,
    resource::{EnvResourceDetector, TelemetryResourceDetector},
    trace::{IdGenerator, RandomIdGenerator, SdkTracerProvider, SpanData, SpanExporter},
};
use tonic::transport::{Certificate, ClientTlsConfig};

use crate::{metrics, tls};

/// What exports spans, unless the environment asks for none.
pub(super) fn provider(service: &str) -> Result<Option<SdkTracerProvider>> {
    let wanted = match choice("OTEL_TRACES_EXPORTER", &["otlp", "none"]) {
        Some(exporter) => exporter == "otlp",
        None => otlp("ENDPOINT").is_some(),
    };
    if !wanted || choice("OTEL_SDK_DISABLED", &["true", "false"]) == Some("true") {
        return Ok(None);
    }
    let otlp = exporter().context("cannot export traces as the OTEL_EXPORTER_OTLP_* variables say")?;
    let provider = SdkTracerProvider::builder().with_resource(resource(service));
    Ok(Some(provider.with_batch_exporter(Watched { otlp, failing: AtomicBool::new(false) }).build()))
}

/// Later sources win.
fn resource(service: &str) -> Resource {
    Resource::builder_empty()
        .with_attributes([
            KeyValue::new("service.name", service.to_owned()),
            KeyValue::new("service.version", env!("CARGO_PKG_VERSION")),
            KeyValue::new("service.instance.id", RandomIdGenerator::default().new_trace_id().to_string()),
        ])
        .with_detector(Box::new(TelemetryResourceDetector))
        .with_detector(Box::new(EnvResourceDetector::new()))
        .with_attributes(variable("OTEL_SERVICE_NAME").map(|name| KeyValue::new("service.name", name)))
        .build()
}

fn exporter() -> Result<opentelemetry_otlp::SpanExporter> {
    tls::install_provider();
    let authority = otlp("CERTIFICATE").map(|path| crate::config::read(path.as_ref())).transpose()?;
    let protocol = ["OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL"]
        .into_iter()
        .find_map(|name| choice(name, &["grpc", "http/protobuf"]));
    // The system's authorities are looked for only if they are needed: a small image has none.
    let secure = otlp("ENDPOINT").is_some_and(|url| match url.split_once("://") {
        Some((scheme, _)) => scheme.eq_ignore_ascii_case("https"),
        None => !otlp("INSECURE").is_some_and(|it| it.eq_ignore_ascii_case("true")),
    });
    let builder = opentelemetry_otlp::SpanExporter::builder();
    if protocol == Some("http/protobuf") {
        let client = http_client(authority.or((!secure).then(Vec::new)))?;
        return Ok(builder
            .with_http()
            .with_protocol(Protocol::HttpBinary)
            .with_http_client(client)
            .build()?);
    }
    let tls = ClientTlsConfig::new();
    let tls = match authority {
        Some(pem) => tls.ca_certificate(Certificate::from_pem(pem)),
        None if secure => tls.with_native_roots(),
        None => tls,
    };
    Ok(builder.with_tonic().with_tls_config(tls).build()?)
}

/// A client that trusts only the certificates in `authority`, or with none, the system's.
fn http_client(authority: Option<Vec<u8>>) -> Result<reqwest::blocking::Client> {
    let timeout = otlp("TIMEOUT").and_then(|millis| millis.parse().ok()).map(Duration::from_millis);
    let mut client =
        reqwest::blocking::Client::builder().timeout(timeout.unwrap_or(OTEL_EXPORTER_OTLP_TIMEOUT_DEFAULT));
    if let Some(pem) = authority {
        client = client.tls_certs_only(reqwest::Certificate::from_pem_bundle(&pem)?);
    }
    // It has a runtime of its own, which cannot be started from inside ours.
    Ok(thread::spawn(|| client.build()).join().map_err(|_| anyhow!("the HTTP client panicked"))??)
}

/// A variable, unless it is empty.
fn variable(name: &str) -> Option<String> {
    env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// A setting of the exporter: that for traces, or else that for every signal.
fn otlp(setting: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{setting}"))
        .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{setting}")))
}

/// One of `words`, in any letter case. The specification has any other value reported and ignored.
fn choice(name: &str, words: &[&'static str]) -> Option<&'static str> {
    let value = variable(name)?;
    let word = words.iter().copied().find(|word| word.eq_ignore_ascii_case(&value));
    if word.is_none() {
        tracing::warn!("{name} is ignored: it is {value:?}, and not {}", words.join(" or "));
    }
    word
}

/// Counts spans, and says once, not for every batch, that the collector is not taking them.
#[derive(Debug)]
struct Watched {
    otlp: opentelemetry_otlp::SpanExporter,
    failing: AtomicBool,
}

impl SpanExporter for Watched {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let count = batch.len();
        let sent = self.otlp.export(batch).await;
        metrics::spans_sent(count, sent.is_ok());
        match (&sent, self.failing.swap(sent.is_err(), Ordering::Relaxed)) {
            (Err(error), false) => {
                tracing::warn!(%error, "spans are being lost: the collector does not take them")
            }
            (Ok(()), true) => tracing::info!("the collector takes spans again"),
            _ => {}
        }
        sent
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.otlp.set_resource(resource);
    }
}
