//! What Prometheus scrapes. A metric appears once its process has something to say of it, and no label takes its
//! value from a caller.

mod calls;
mod process;

use std::{
    fmt,
    path::Path,
    sync::{Arc, LazyLock},
    time::Instant,
};

use parking_lot::Mutex;
use prometheus_client::{
    encoding::{EncodeMetric, MetricEncoder, text},
    metrics::{MetricType, counter::Counter, family::Family, gauge::Gauge},
    registry::{Metric, Registry},
};
use rustls::pki_types::CertificateDer;
use trustmesh_protocol::{
    Duration,
    documents::{Decision, Request},
};

pub(crate) use self::{calls::Rpc, process::file_limit};

type Labelled<const N: usize, M> = Family<[(&'static str, &'static str); N], M>;

static REGISTRY: LazyLock<Mutex<Registry>> = LazyLock::new(|| {
    let mut registry = Registry::default();
    registry.register_collector(Box::new(process::Usage));
    Mutex::new(registry)
});

/// Declares metrics, each of which is registered when it is first used. A counter's name gains `_total`.
macro_rules! metrics {
    ($($metric:ident: $type:ty = $name:literal, $help:literal;)+) => {
        $(static $metric: LazyLock<$type> = LazyLock::new(|| register($name, $help, <$type>::default()));)+
    };
}

metrics! {
    READY: Gauge = "trustmesh_ready", "1 while /ready answers 200";
    CALLS: Labelled<3, Counter> = "trustmesh_calls", "Calls that have ended, by RPC, gRPC code and reason";
    IN_FLIGHT: Gauge = "trustmesh_calls_in_flight", "Calls that are waiting for their answers";
    REFUSED_CONNECTIONS: Counter = "trustmesh_connections_refused", "Connections closed for lack of room";
    DECISIONS: Labelled<4, Counter> = "trustmesh_decisions", "Decisions that this replica has logged";
    LOG_SIZE: Gauge = "trustmesh_log_size", "Entries of the log that this replica knows of";
    FEED_LAG: Age = "trustmesh_feed_lag_seconds", "Time since that was last known to be the whole log";
    OUTBOX_DEPTH: Gauge = "trustmesh_outbox_messages", "Messages that have yet to be delivered";
    OUTBOX_AGE: Gauge = "trustmesh_outbox_age_seconds", "How long the oldest of them has waited";
    EXPIRY: Family<[(&'static str, String); 1], Gauge> =
        "trustmesh_certificate_expiry_timestamp_seconds", "When the first certificate of a file in use expires";
    SPANS: Labelled<1, Counter> = "trustmesh_spans", "Spans sent to the collector, by whether it took them";
}

fn register<M: Metric + Clone>(name: &str, help: &str, metric: M) -> M {
    REGISTRY.lock().register(name, help, metric.clone());
    metric
}

/// Every metric, as OpenMetrics text.
pub(crate) fn scrape(ready: bool) -> String {
    READY.set(ready.into());
    let mut page = String::new();
    text::encode(&mut page, &REGISTRY.lock()).expect("a string takes whatever is written to it");
    page
}

/// Counts a decision that has just been logged.
pub fn decided(decision: &Decision) {
    let request = match decision.request {
        Request::Join => "join",
        Request::Action(_) => "action",
        Request::Delegation(_) => "delegation",
    };
    let reason = decision.why.as_ref().map_or("", |why| why.reason.as_str());
    let (verdict, mode) = (decision.verdict.as_str(), decision.mode.as_str());
    DECISIONS
        .get_or_create(&[("request", request), ("verdict", verdict), ("reason", reason), ("mode", mode)])
        .inc();
}

/// Records that the log held `size` entries, and no more, this long `ago`.
pub fn log_seen(size: u64, ago: Duration) {
    LOG_SIZE.set(size as i64);
    *FEED_LAG.0.lock() = Some((Instant::now(), ago.millis() as f64 / 1000.0));
}

/// Records when the certificates that have just been read from a file expire.
pub(crate) fn certificates_read(file: &Path, certificates: &[CertificateDer<'_>]) {
    let parsed = certificates.iter().filter_map(|der| x509_parser::parse_x509_certificate(der).ok());
    if let Some(first) = parsed.map(|(_, certificate)| certificate.validity().not_after.timestamp()).min() {
        EXPIRY.get_or_create(&[("file", file.display().to_string())]).set(first);
    }
}

pub(crate) fn connection_refused() {
    REFUSED_CONNECTIONS.inc();
}

pub(crate) fn outbox_holds(messages: i64, oldest_seconds: i64) {
    OUTBOX_DEPTH.set(messages);
    OUTBOX_AGE.set(oldest_seconds);
}

pub(crate) fn spans_sent(count: usize, taken: bool) {
    SPANS.get_or_create(&[("result", if taken { "exported" } else { "failed" })]).inc_by(count as u64);
}

/// Seconds that go on growing from when they were set, so that a feed which has stopped does not look current.
#[derive(Clone, Debug, Default)]
struct Age(Arc<Mutex<Option<(Instant, f64)>>>);

impl EncodeMetric for Age {
    fn encode(&self, mut encoder: MetricEncoder) -> fmt::Result {
        let set = *self.0.lock();
        set.map_or(Ok(()), |(at, seconds)| encoder.encode_gauge(&(seconds + at.elapsed().as_secs_f64())))
    }

    fn metric_type(&self) -> MetricType {
        MetricType::Gauge
    }
}
