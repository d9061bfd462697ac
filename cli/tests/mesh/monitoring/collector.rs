//! An OTLP collector, for gRPC and for HTTP on one port.

use std::{
    collections::{BTreeSet, HashSet},
    path::Path,
    sync::Arc,
};

use axum::{Router, extract::State, routing::post};
use bytes::Bytes;
use http::HeaderMap;
use opentelemetry_proto::tonic::{
    collector::trace::v1::{
        ExportTraceServiceRequest, ExportTraceServiceResponse,
        trace_service_server::{TraceService, TraceServiceServer},
    },
    common::v1::{KeyValue, any_value::Value},
    trace::v1::Span,
};
use parking_lot::Mutex;
use prost::Message;
use tonic::{
    Request, Response, Status,
    service::Routes,
    transport::{Identity, Server, ServerTlsConfig, server::TcpIncoming},
};

/// A span, and how it came.
#[derive(Clone, Debug)]
pub struct Received {
    pub span: Span,
    pub resource: Vec<KeyValue>,
    pub headers: HeaderMap,
}

impl Received {
    pub fn service(&self) -> String {
        text(&self.resource, "service.name").unwrap()
    }

    pub fn attribute(&self, key: &str) -> Option<String> {
        text(&self.span.attributes, key)
    }

    pub fn links_to(&self, other: &Self) -> bool {
        self.span.links.iter().any(|link| link.span_id == other.span.span_id)
    }

    #[track_caller]
    pub fn assert_has(&self, attributes: &[(&str, &str)]) {
        for (key, value) in attributes {
            assert_eq!(self.attribute(key).as_deref(), Some(*value), "{key} of {:?}", self.span);
        }
    }
}

pub fn text(attributes: &[KeyValue], key: &str) -> Option<String> {
    let mut found = attributes.iter().filter(|attribute| attribute.key == key);
    let value = found.next()?.value.clone()?.value?;
    assert!(found.next().is_none(), "{key} is there twice");
    match value {
        Value::StringValue(text) => Some(text),
        Value::IntValue(number) => Some(number.to_string()),
        _ => None,
    }
}

#[derive(Clone)]
pub struct Collector {
    pub url: String,
    received: Arc<Mutex<Vec<Received>>>,
}

impl Collector {
    /// Over TLS, if it is given a folder with a certificate for 127.0.0.1.
    pub fn start(certified: Option<&Path>) -> Self {
        let incoming = TcpIncoming::bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let scheme = if certified.is_some() { "https" } else { "http" };
        let url = format!("{scheme}://{}", incoming.local_addr().unwrap());
        let collector = Self { url, received: Arc::default() };

        let mut server = Server::builder().accept_http1(true);
        if let Some(folder) = certified {
            let [chain, key] = ["tls.pem", "tls.key"].map(|name| std::fs::read(folder.join(name)).unwrap());
            server =
                server.tls_config(ServerTlsConfig::new().identity(Identity::from_pem(chain, key))).unwrap();
        }
        let over_http = async |State(collector): State<Self>, headers: HeaderMap, body: Bytes| {
            collector.take(&headers, ExportTraceServiceRequest::decode(body).unwrap());
        };
        let routes =
            Routes::from(Router::new().route("/v1/traces", post(over_http)).with_state(collector.clone()));
        let over_grpc = TraceServiceServer::new(collector.clone()).max_decoding_message_size(usize::MAX);
        tokio::spawn(server.add_routes(routes.add_service(over_grpc)).serve_with_incoming(incoming));
        collector
    }

    fn take(&self, headers: &HeaderMap, request: ExportTraceServiceRequest) {
        for export in request.resource_spans {
            let resource = export.resource.unwrap().attributes;
            let spans = export.scope_spans.into_iter().flat_map(|scope| scope.spans);
            let spans =
                spans.map(|span| Received { span, resource: resource.clone(), headers: headers.clone() });
            self.received.lock().extend(spans);
        }
    }

    /// Hands over what has come since it was last asked.
    pub fn drain(&self) -> Spans {
        Spans(std::mem::take(&mut self.received.lock()))
    }
}

#[tonic::async_trait]
impl TraceService for Collector {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        let (metadata, _, request) = request.into_parts();
        self.take(&metadata.into_headers(), request);
        Ok(Response::new(ExportTraceServiceResponse::default()))
    }
}

#[derive(Debug)]
pub struct Spans(pub Vec<Received>);

impl Spans {
    pub fn of_trace(&self, id: &str) -> Self {
        Self(self.0.iter().filter(|it| hex::encode(&it.span.trace_id) == id).cloned().collect())
    }

    /// The first span whose name ends so, and which has these attributes.
    #[track_caller]
    pub fn find(&self, name: &str, attributes: &[(&str, &str)]) -> &Received {
        let has =
            |it: &Received| attributes.iter().all(|(key, value)| it.attribute(key).as_deref() == Some(value));
        let found = self.0.iter().find(|it| it.span.name.ends_with(name) && has(it));
        found.unwrap_or_else(|| panic!("there is no span {name} with {attributes:?}"))
    }

    /// The one span whose parent is not among these.
    #[track_caller]
    pub fn root(&self) -> &Received {
        let ids: HashSet<_> = self.0.iter().map(|it| &it.span.span_id).collect();
        let roots: Vec<_> = self.0.iter().filter(|it| !ids.contains(&it.span.parent_span_id)).collect();
        assert_eq!(roots.len(), 1, "it is not one tree: {roots:?}");
        roots[0]
    }

    pub fn services(&self) -> BTreeSet<String> {
        self.0.iter().map(Received::service).collect()
    }
}
