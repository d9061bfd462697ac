//! What an operator's collector receives.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

use opentelemetry_proto::tonic::{
    collector::trace::v1::{
        ExportTraceServiceRequest, ExportTraceServiceResponse,
        trace_service_server::{TraceService, TraceServiceServer},
    },
    common::v1::{KeyValue, any_value::Value},
    trace::v1::Span,
};
use parking_lot::Mutex;
use serde_json::json;
use tonic::{Request, Response, Status, transport::server::TcpIncoming};
use trustmesh_protocol::{Reason, Signed, documents::Decision};

use crate::harness::*;

/// Every span, with the name of its service.
#[derive(Clone, Default)]
struct Collector(Arc<Mutex<Vec<(String, Span)>>>);

#[tonic::async_trait]
impl TraceService for Collector {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        for export in request.into_inner().resource_spans {
            let service = attribute(&export.resource.unwrap().attributes, "service.name").unwrap();
            let spans = export.scope_spans.into_iter().flat_map(|scope| scope.spans);
            self.0.lock().extend(spans.map(|span| (service.clone(), span)));
        }
        Ok(Response::new(ExportTraceServiceResponse::default()))
    }
}

impl Collector {
    /// The services in a decision's trace, which must be one tree.
    fn services_of(&self, decision: &[u8]) -> BTreeSet<String> {
        let trace = hex::decode(&Signed::<Decision>::parse(decision).unwrap().trace_id).unwrap();
        let spans: Vec<_> =
            self.0.lock().iter().filter(|(_, span)| span.trace_id == trace).cloned().collect();
        let ids: HashSet<_> = spans.iter().map(|(_, span)| &span.span_id).collect();
        let roots: Vec<_> = spans.iter().filter(|(_, span)| !ids.contains(&span.parent_span_id)).collect();
        assert_eq!(roots.iter().map(|(service, _)| service).collect::<Vec<_>>(), ["gateway"]);
        spans.into_iter().map(|(service, _)| service).collect()
    }
}

fn attribute(attributes: &[KeyValue], key: &str) -> Option<String> {
    match attributes.iter().find(|attribute| attribute.key == key)?.value.clone()?.value? {
        Value::StringValue(text) => Some(text),
        _ => None,
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn one_trace_crosses_every_hop_and_holds_no_secret() {
    let (collector, incoming) =
        (Collector::default(), TcpIncoming::bind("127.0.0.1:0".parse().unwrap()).unwrap());
    let endpoint = format!("http://{}", incoming.local_addr().unwrap());
    tokio::spawn(
        tonic::transport::Server::builder()
            .serve_with_incoming(TraceServiceServer::new(collector.clone()), incoming),
    );
    let environment = [("OTEL_EXPORTER_OTLP_ENDPOINT", &*endpoint), ("RUST_LOG", "warn")];
    let mut mesh = Mesh::start_with(|mesh| {
        mesh.environment = environment.map(|(name, value)| (name.into(), value.into())).into()
    })
    .await;

    let agent = mesh.stranger();
    let joined = agent.join("benchmark").await.unwrap();
    let params = json!({ "challengeId": "fizzbuzz", "language": "python", "solution": "secret = 1" });
    let acted = agent.act("benchmark", "submit-solution", &params).await.unwrap();
    assert_eq!(reason(agent.act("benchmark", "cheat", &json!({})).await), Reason::ActionUnknown);
    tokio::task::block_in_place(|| mesh.stop_services());

    let hops =
        ["admission", "benchmark-world", "gateway", "ledger", "reputation-scoring"].map(str::to_owned).into();
    assert!(collector.services_of(&joined.decision.document).is_superset(&hops));
    assert!(collector.services_of(&acted.decision.document).is_superset(&hops));

    let spans = collector.0.lock();
    let has =
        |span: &Span, key, value: &str| attribute(&span.attributes, key).is_some_and(|found| found == value);
    let (_, refused) =
        spans.iter().find(|(_, span)| has(span, "trustmesh.reason", "ACTION_UNKNOWN")).unwrap();
    assert!(
        has(refused, "trustmesh.caller", &agent.did().to_string())
            && has(refused, "trustmesh.action", "cheat")
    );
    let everything = format!("{spans:?}");
    for secret in ["Bearer", "eyJ", "PRIVATE KEY", "postgres://", "secret = 1"] {
        assert!(!everything.contains(secret), "a span holds {secret:?}");
    }
}
