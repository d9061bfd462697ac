//! The reverse proxy of an MCP server that speaks streamable HTTP.

mod answer;
mod message;
mod session;

use std::sync::Arc;

use axum::{
    extract::{Request, State},
    response::Response,
};
use bytes::Bytes;
use http::{Method, header};
use trustmesh_protocol::{Result, refusal, require};

use self::{message::Message, session::Sessions};
use crate::{denial::Denial, gate::Agent, headers, proxy::Proxy, reply::Reply};

pub async fn serve(State(proxy): State<Arc<Proxy>>, request: Request) -> Response {
    proxy.whole(call(proxy.clone(), request)).await
}

async fn call(proxy: Arc<Proxy>, request: Request) -> Result<Response, Denial> {
    let agent = proxy.guard.gate.identify(request.headers())?;
    let mut request = proxy.guard.receive(&agent, request).await?;
    headers::screen(request.headers())?;
    let sessions = Sessions { key: proxy.guard.gate.key().clone(), agent: agent.did };
    sessions.open(request.headers_mut())?;
    let mut response = exchange(proxy, agent, request).await?;
    sessions.seal(response.headers_mut());
    Ok(response)
}

async fn exchange(
    proxy: Arc<Proxy>,
    agent: Agent,
    mut request: http::Request<Bytes>,
) -> Result<Response, Denial> {
    let (path, target) = (&proxy.upstream.address.path, request.uri().path_and_query());
    let target = target.filter(|target| target.as_str() == path);
    let target = target.ok_or_else(|| refusal!(ActionUnknown, "MCP is served at {path}, with no query"))?;
    *request.uri_mut() = target.clone().into();
    // The guard reads the answer to learn the outcome.
    request.headers_mut().remove(header::ACCEPT_ENCODING);

    if request.method() != Method::POST {
        // The server's own stream, and the end of a session.
        let passes = matches!(*request.method(), Method::GET | Method::DELETE) && request.body().is_empty();
        require!(passes, ActionUnknown, "MCP has only POST, and GET and DELETE with no body");
        return Ok(proxy.pass(agent, request).await?);
    }
    let body = request.body().clone();
    let message = match Message::read(request.headers(), &body) {
        Ok(message) => message,
        Err(refusal) => return Ok(answer::refusal(None, refusal.into())),
    };
    Ok(post(proxy, agent, request, &message)
        .await
        .unwrap_or_else(|denial| answer::refusal(Some(&message), denial)))
}

async fn post(
    proxy: Arc<Proxy>,
    agent: Agent,
    mut request: http::Request<Bytes>,
    message: &Message<'_>,
) -> Result<Response, Denial> {
    let Some((wish, rewritten)) = message.wish(&proxy.guard.settings, request.headers())? else {
        return Ok(proxy.pass(agent, request).await?);
    };
    if let Some(body) = rewritten {
        request.headers_mut().insert(header::CONTENT_LENGTH, body.len().into());
        *request.body_mut() = body;
    }
    let grant = proxy.guard.gate.admit(agent, wish, true).await?;
    match &grant.earlier {
        None => proxy.carry(grant, request, answer::judge).await,
        Some(packed) => Reply::unpack(packed)
            .and_then(|reply| answer::replay(message, &reply))
            .map_err(|it| grant.denial(it)),
    }
}
