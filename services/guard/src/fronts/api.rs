//! The reverse proxy of an HTTP API.

use std::sync::Arc;

use axum::{
    extract::{Request, State},
    response::{IntoResponse, Response},
};
use trustmesh_api::admission::Outcome;
use trustmesh_protocol::refusal;

use crate::{denial::Denial, headers, proxy::Proxy, reply::Reply, routes::Shown};

pub async fn serve(State(proxy): State<Arc<Proxy>>, request: Request) -> Response {
    proxy.whole(call(proxy.clone(), request)).await
}

async fn call(proxy: Arc<Proxy>, request: Request) -> Result<Response, Denial> {
    let guard = &proxy.guard;
    let agent = guard.gate.identify(request.headers())?;
    let mut request = guard.receive(&agent, request).await?;
    let target = request.uri().path_and_query().map(ToString::to_string).unwrap_or_default();
    let wish = guard.routes.read(Shown {
        method: request.method().as_str(),
        target: &target,
        headers: request.headers(),
        body: Some(request.body()),
    })?;
    let uri = format!("{}{target}", proxy.upstream.address.path.trim_end_matches('/')).parse();
    *request.uri_mut() = uri.map_err(|error| refusal!(ArgumentInvalid, "the URL: {error}"))?;

    let grant = guard.gate.admit(agent, wish, true).await?;
    match grant.earlier.as_ref().map(Reply::unpack) {
        None => proxy.carry(grant, request, judge).await,
        Some(Ok(reply)) => Ok(([(headers::REPLAYED, "true")], reply).into_response()),
        Some(Err(refusal)) => Err(grant.denial(refusal)),
    }
}

/// 401, 403, 407, 408 and 429 are about the guard's own credentials, speed and rate, which are not the agent's doing.
fn judge(reply: &Reply) -> Outcome {
    match reply.status.as_u16() {
        ..=399 => Outcome::Done,
        401 | 403 | 407 | 408 | 429 | 500.. => Outcome::ResourceFault,
        _ => Outcome::AgentFault,
    }
}
