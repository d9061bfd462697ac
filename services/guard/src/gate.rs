//! The guard's dealings with the mesh: one call before an action, and one after it.
//!
//! The guard keeps nothing that matters. Of all attempts on one request id, through any replica, admission lets one act.

use std::{num::NonZeroU32, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder, Retryable};
use bytes::Bytes;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use http::{HeaderMap, HeaderValue, header::AUTHORIZATION};
use moka::sync::Cache;
use percent_encoding::{CONTROLS, utf8_percent_encode};
use serde_json::{Map, Value};
use trustmesh_api::{
    admission::{Decided, Decision, Outcome, ReportRequest},
    gateway::AdmitRequest,
};
use trustmesh_protocol::{Did, Key, Name, Reason, Refusal, Result, refusal, require, token};
use trustmesh_runtime::{Clock, access::Tokens, telemetry};
use trustmesh_sdk::{Client, new_id};

use crate::{
    denial::Denial,
    headers,
    room::{Place, Room},
    sight::Sight,
};

const BURST_SECONDS: NonZeroU32 = NonZeroU32::new(5).expect("it is not 0");
/// How long a retry waits for the first try's outcome, and an outcome for the mesh.
const OUTCOME_WAIT: Duration = Duration::from_secs(5);
const REPORT_PATIENCE: Duration = Duration::from_secs(60);
const UNANSWERED_KEPT: u64 = 100_000;

/// An agent whose token is good, during one call. It has no `Debug`, which would print the token.
pub struct Agent {
    pub did: Did,
    token: String,
    pub place: Place,
}

/// What an agent asks for.
#[derive(Debug)]
pub struct Wish {
    pub action: String,
    pub params: Map<String, Value>,
    /// The agent's name for the request, if it gave one.
    pub request_id: Option<String>,
    /// Whether the call may carry more than `params` shows.
    pub body_unread: bool,
}

/// A request that admission has let through.
pub struct Grant {
    agent: Agent,
    action: String,
    pub decision: Decision,
    request_id: String,
    /// Whether the agent named the request, and so may ask for its answer again.
    pub named: bool,
    /// What was reported of the attempt that acted, if that was an earlier one.
    pub earlier: Option<Bytes>,
}

pub struct Gate {
    client: Client,
    world: Name,
    sight: Sight,
    tokens: Tokens,
    rates: DefaultKeyedRateLimiter<Did>,
    room: Room,
    /// Attempts that the mesh may have granted without our hearing. None has acted, so a retry may take one over.
    unanswered: Cache<(Did, String), String>,
}

impl Gate {
    pub fn new(client: Client, world: Name, sight: Sight, clock: Clock, rate: NonZeroU32) -> Self {
        Self {
            tokens: Tokens::new(client.gateway_key(), token::world_audience(client.mesh(), &world), clock),
            rates: RateLimiter::keyed(
                Quota::per_second(rate).allow_burst(rate.saturating_mul(BURST_SECONDS)),
            ),
            room: Room::new(),
            unanswered: Cache::new(UNANSWERED_KEPT),
            client,
            world,
            sight,
        }
    }

    /// Whose call this is. The rate is checked here, since all agents share the world's own at the gateway.
    pub fn identify(&self, headers: &HeaderMap) -> Result<Agent> {
        let token = headers.get(AUTHORIZATION).and_then(|header| header.to_str().ok()?.split_once(' '));
        let (_, token) = token.ok_or_else(|| {
            refusal!(
                Unauthenticated,
                "send `Authorization: Bearer $(trustmesh token --world {})`",
                self.world
            )
        })?;
        let did = self.tokens.bearer(headers)?;
        telemetry::note("trustmesh.caller", did);
        require!(self.rates.check_key(&did).is_ok(), RateLimited, "too many calls from this agent");
        Ok(Agent { did, token: token.to_owned(), place: self.room.enter(did)? })
    }

    /// The world's own, which every replica holds.
    pub fn key(&self) -> &Key {
        self.client.key()
    }

    /// Keeps the rate limiter to the agents of the last few seconds.
    pub fn forget_quiet_agents(&self) {
        self.rates.retain_recent();
    }

    /// Has the action decided, and its grant redeemed. Only a front that `reports` has an outcome to wait for.
    pub async fn admit(&self, agent: Agent, wish: Wish, reports: bool) -> Result<Grant, Denial> {
        let Wish { action, params, request_id, body_unread } = wish;
        telemetry::note("trustmesh.action", &action);
        let (named, request_id) = (request_id.is_some(), request_id.unwrap_or_else(new_id));
        let key = (agent.did, request_id.clone());
        let request = AdmitRequest {
            world: self.world.to_string(),
            token: agent.token.clone(),
            action: action.clone(),
            params: Value::Object(params).to_string().into(),
            request_id: request_id.clone(),
            attempt: named.then(|| self.unanswered.remove(&key)).flatten().unwrap_or_else(new_id),
            ..Default::default()
        };
        let decided = self.ask(&request, body_unread, reports).await;
        let unsure = |decided: &Decided| refusal_in(decided).is_some_and(|refusal| refusal.is_transient());
        if named && decided.as_ref().ok().is_none_or(unsure) {
            self.unanswered.insert(key, request.attempt);
        }
        let decided = decided?;
        let earlier = (decided.outcome() != Outcome::Unspecified).then(|| decided.result.clone());
        match (refusal_in(&decided), decided.decision) {
            (None, Some(decision)) => {
                self.room.know(agent.did);
                Ok(Grant { agent, action, decision, request_id, named, earlier })
            }
            (None, None) => Err(refusal!(Internal, "the mesh gave neither a decision nor a refusal").into()),
            (Some(refusal), decision) => {
                Err(Denial { refusal, decided: decision.map(|decision| Box::new((decision, request_id))) })
            }
        }
    }

    async fn ask(&self, request: &AdmitRequest, body_unread: bool, reports: bool) -> Result<Decided> {
        let mut pauses = pauses(OUTCOME_WAIT).build();
        loop {
            let policy = self.sight.terms(&request.action, body_unread).await?;
            let answer = self.client.rpc().admit(AdmitRequest { policy, ..request.clone() }).await;
            let decided = answer.map_err(of_the_mesh)?.decided.unwrap_or_default();
            match (refusal_in(&decided).map(|refusal| refusal.reason), pauses.next()) {
                (Some(Reason::StateConflict), Some(_)) => self.sight.refresh().await?,
                (Some(Reason::GrantRedeemed), Some(pause)) if reports => tokio::time::sleep(pause).await,
                _ => return Ok(decided),
            }
        }
    }

    /// Tells the mesh how the action ended. The agent has its answer by now, and a missing outcome costs it nothing.
    pub async fn report(&self, grant: Grant, outcome: Outcome, result: Bytes) {
        let request =
            ReportRequest { decision_id: grant.decision.id.clone(), outcome: outcome.into(), result };
        let report = || self.client.rpc().report(request.clone());
        if let Err(refusal) = report.retry(pauses(REPORT_PATIENCE)).when(Refusal::is_transient).await {
            tracing::warn!(%refusal, decision = grant.decision.index, "an outcome could not be reported");
        }
    }
}

impl Agent {
    /// What the upstream is told of a call that needs no decision.
    pub fn headers(&self) -> HeaderMap {
        HeaderMap::from_iter([(headers::AGENT, text(&self.did.to_string()))])
    }
}

impl Grant {
    /// What the upstream is told. It sees all agents as one client, so it gets a key that no two of them share.
    pub fn headers(&self) -> HeaderMap {
        let (mut headers, id) = (self.agent.headers(), text(&self.decision.id));
        headers.insert(headers::ACTION, text(&self.action));
        headers.insert(headers::DECISION, id.clone());
        headers.insert(headers::IDEMPOTENCY_KEY, id);
        headers
    }

    /// A refusal that comes after the decision.
    pub fn denial(&self, refusal: Refusal) -> Denial {
        Denial { refusal, decided: Some(Box::new((self.decision.clone(), self.request_id.clone()))) }
    }
}

fn text(text: &str) -> HeaderValue {
    utf8_percent_encode(text, CONTROLS).to_string().try_into().expect("it is printable ASCII")
}

fn refusal_in(decided: &Decided) -> Option<Refusal> {
    decided.refusal.clone().map(Into::into)
}

/// A status is about the guard's own call. The agent can do nothing about it, unless its parameters are too large.
fn of_the_mesh(refusal: Refusal) -> Refusal {
    if refusal.reason == Reason::LimitExceeded {
        return refusal;
    }
    tracing::warn!(%refusal, "the mesh cannot be asked");
    refusal!(Unavailable, "the guard cannot ask the mesh just now ({}), so nothing passes", refusal.reason)
}

fn pauses(in_all: Duration) -> ExponentialBuilder {
    let (first, longest) = (Duration::from_millis(10), Duration::from_secs(1));
    let growing = ExponentialBuilder::new().with_min_delay(first).with_max_delay(longest);
    growing.without_max_times().with_total_delay(Some(in_all))
}
