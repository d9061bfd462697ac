//! Rates, errors and latency for each RPC. A call that succeeds costs one look-up in a table that never changes,
//! and allocates nothing.

use std::{
    sync::{LazyLock, OnceLock},
    time::Instant,
};

use foldhash::HashMap;
use prometheus_client::metrics::{counter::Counter, histogram::Histogram};
use prost::Message;
use prost_types::FileDescriptorSet;

use super::{CALLS, IN_FLIGHT, Labelled, register};

/// The RPCs that are served here but whose contracts are not ours.
const BORROWED: [&str; 5] = [
    "grpc.health.v1.Health/Check",
    "grpc.health.v1.Health/Watch",
    "grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
    "grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
    "envoy.service.auth.v3.Authorization/Check",
];
const BUCKETS: [f64; 13] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0];

static DURATIONS: LazyLock<Labelled<1, Histogram>> = LazyLock::new(|| {
    let family = Labelled::<1, Histogram>::new_with_constructor(|| Histogram::new(BUCKETS));
    register("trustmesh_call_duration_seconds", "Time from a request's headers to its answer's", family)
});

static NAMES: LazyLock<Vec<String>> = LazyLock::new(|| {
    let contracts = FileDescriptorSet::decode(trustmesh_api::DESCRIPTORS).expect("the build wrote them");
    let mut names = Vec::from(BORROWED.map(str::to_owned));
    for file in &contracts.file {
        for service in &file.service {
            let methods = service.method.iter();
            names.extend(
                methods.map(|method| format!("{}.{}/{}", file.package(), service.name(), method.name())),
            );
        }
    }
    names
});
static KNOWN: LazyLock<HashMap<&'static str, Rpc>> =
    LazyLock::new(|| NAMES.iter().map(|name| (name.as_str(), Rpc::new(name))).collect());

/// A value of the label `rpc`, with its series at hand.
#[derive(Debug)]
pub(crate) struct Rpc {
    pub name: &'static str,
    series: OnceLock<(Counter, Histogram)>,
}

impl Rpc {
    const fn new(name: &'static str) -> Self {
        Self { name, series: OnceLock::new() }
    }

    /// The RPC of a name such as `package.Service/Method`, if any contract has it.
    pub fn named(name: &str) -> Option<&'static Self> {
        KNOWN.get(name)
    }

    /// Stands for every gRPC call that no contract has.
    pub fn other() -> &'static Self {
        static OTHER: Rpc = Rpc::new("_OTHER");
        &OTHER
    }

    /// Stands for every call that is not gRPC.
    pub fn http() -> &'static Self {
        static HTTP: Rpc = Rpc::new("HTTP");
        &HTTP
    }

    pub fn begin(&self) -> Instant {
        IN_FLIGHT.inc();
        Instant::now()
    }

    /// Counts a call, with the gRPC code and the reason of its failure if it failed.
    pub fn end(&self, began: Instant, failure: Option<(&'static str, &'static str)>) {
        let labels = |code, reason| [("rpc", self.name), ("code", code), ("reason", reason)];
        let (succeeded, durations) = self.series.get_or_init(|| {
            (
                CALLS.get_or_create_owned(&labels("OK", "")),
                DURATIONS.get_or_create_owned(&[("rpc", self.name)]),
            )
        });
        match failure {
            None => succeeded.inc(),
            Some((code, reason)) => CALLS.get_or_create(&labels(code, reason)).inc(),
        };
        durations.observe(began.elapsed().as_secs_f64());
        IN_FLIGHT.dec();
    }
}
