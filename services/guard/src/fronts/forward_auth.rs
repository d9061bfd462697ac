//! Forward-auth, as nginx's `auth_request` and Traefik's `forwardAuth` ask for it. Any 2xx is an allow.

use std::sync::Arc;

use axum::{
    extract::{Request, State},
    response::{IntoResponse, Response},
};
use http::{HeaderMap, HeaderValue};
use trustmesh_protocol::{Result, refusal};

use crate::{Guard, denial::Denial, headers, routes::Shown};

pub async fn serve(State(guard): State<Arc<Guard>>, request: Request) -> Response {
    match ask(&guard, request).await {
        Ok(headers) => headers.into_response(),
        Err(denial) => {
            let problem = HeaderValue::try_from(denial.problem().1).ok();
            (problem.map(|problem| [(headers::PROBLEM, problem)]), denial).into_response()
        }
    }
}

async fn ask(guard: &Guard, request: Request) -> Result<HeaderMap, Denial> {
    let agent = guard.gate.identify(request.headers())?;
    let request = guard.receive(&agent, request).await?;
    let headers = request.headers();
    let stated = |name| {
        headers::only(headers, name)?.ok_or_else(|| refusal!(ArgumentInvalid, "the proxy must set {name}"))
    };
    let (method, target) = (stated("x-forwarded-method")?, stated("x-forwarded-uri")?);
    guard.vouch(agent, Shown { method, target, headers, body: Some(request.body()) }).await
}
