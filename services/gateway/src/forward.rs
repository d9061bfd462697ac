//! Passing the other services' public RPCs on. Their messages are never decoded here.

use axum::{
    Router,
    extract::{Request, State},
    response::{IntoResponse, Response},
    routing::post,
};
use http::header::{CONTENT_TYPE, HeaderName};
use tonic::body::Body;
use tower::ServiceExt;
use trustmesh_api::{admission, disclosure, ledger, registry, scoring, status};
use trustmesh_protocol::refusal;
use trustmesh_runtime::{Caller, Config, Link, Service};

use crate::Settings;

/// The gRPC services that callers reach through the gateway, and who serves each.
pub const PUBLIC: [(&str, Service); 5] = [
    (ledger::ledger_service_server::SERVICE_NAME, Service::Ledger),
    (registry::registry_service_server::SERVICE_NAME, Service::Registry),
    (scoring::scoring_service_server::SERVICE_NAME, Service::ReputationScoring),
    (admission::admission_service_server::SERVICE_NAME, Service::Admission),
    (disclosure::disclosure_service_server::SERVICE_NAME, Service::DisclosureVerifier),
];

/// Nothing else of a caller's gets through: not its token, and not a claim to be someone else.
const PASSED_ON: [HeaderName; 3] =
    [CONTENT_TYPE, HeaderName::from_static("grpc-timeout"), HeaderName::from_static("grpc-encoding")];

pub fn add_routes(router: &mut Router, config: &Config<Settings>) -> anyhow::Result<()> {
    for (name, service) in PUBLIC {
        let link = config.peers.contains_key(&service).then(|| config.link(service)).transpose()?;
        *router = std::mem::take(router)
            .route(&format!("/{name}/{{rpc}}"), post(forward).with_state((service, link)));
    }
    Ok(())
}

async fn forward(State((service, link)): State<(Service, Option<Link>)>, request: Request) -> Response {
    let (incoming, body) = request.into_parts();
    let mut request = http::Request::new(Body::new(body));
    (*request.method_mut(), *request.uri_mut(), *request.version_mut()) =
        (incoming.method, incoming.uri, http::Version::HTTP_2);
    request.headers_mut().extend(
        PASSED_ON
            .into_iter()
            .filter_map(|name| incoming.headers.get(&name).cloned().map(|value| (name, value))),
    );
    incoming.extensions.get::<Caller>().copied().unwrap_or_default().write_to(request.headers_mut());
    let refusal = match link {
        None => refusal!(Unavailable, "this gateway has no {service} under [peers]"),
        Some(link) => match link.oneshot(request).await {
            Ok(response) => return response.into_response(),
            Err(error) => status::refusal(&error).about(service),
        },
    };
    status::of(&refusal).into_http()
}
