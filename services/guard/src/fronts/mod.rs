//! The four ways in which a call reaches the guard. Each reads an action from it, and answers in its own protocol.

pub mod api;
pub mod envoy;
pub mod forward_auth;
pub mod mcp;

use http::HeaderMap;
use trustmesh_protocol::refusal;

use crate::{Guard, denial::Denial, gate::Agent, routes::Shown};

impl Guard {
    /// The answer to a proxy that asks: the headers that it must set on the request before it sends that on.
    async fn vouch(&self, agent: Agent, request: Shown<'_>) -> Result<HeaderMap, Denial> {
        // An empty body may be one that the proxy was not set up to send.
        let body = request.body.filter(|body| self.settings.sees_body() && !body.is_empty());
        let grant = self.gate.admit(agent, self.routes.read(Shown { body, ..request })?, false).await?;
        match grant.earlier {
            None => Ok(grant.headers()),
            Some(_) => Err(grant.denial(refusal!(GrantRedeemed, "the request id has been used"))),
        }
    }
}
