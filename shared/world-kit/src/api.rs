//! The gRPC edge.

use std::sync::Arc;

use bytes::Bytes;
use trustmesh_api::{
    field,
    world::{world_service_server::WorldService, *},
};
use trustmesh_protocol::{json, refusal};
use trustmesh_runtime::{Answer, Caller, Process, Stream, rpcs, telemetry};

use crate::{Kit, World, turns::answer};

/// One agent's actions that may be waiting for their turn, so that it cannot fill the server's room for calls.
pub const ACTIONS_PER_AGENT: usize = 64;

pub struct Api<W>(pub Arc<Kit<W>>);

rpcs! {
    WorldService for Api<W: World> {
        type EventsStream = EventsResponse;
        fn join(JoinRequest) -> JoinResponse;
        fn act(ActRequest) -> ActResponse;
        fn state(StateRequest) -> StateResponse;
        fn leave(LeaveRequest) -> LeaveResponse;
        fn events(EventsRequest) -> Stream<EventsResponse>;
    }
}

impl<W: World> Api<W> {
    async fn join(&self, _: Caller, request: JoinRequest) -> Answer<JoinResponse> {
        Ok(JoinResponse {
            state: answer(&self.0.join(field("agent", &request.agent)?, request.decision).await?)?,
        })
    }

    async fn act(&self, _: Caller, request: ActRequest) -> Answer<ActResponse> {
        let (kit, agent, params) =
            (self.0.clone(), field("agent", &request.agent)?, json::parse(&request.params)?);
        let place = kit.actions.try_hold(agent).ok_or_else(|| {
            refusal!(Overloaded, "{ACTIONS_PER_AGENT} of the agent's actions are waiting; try again shortly")
        })?;
        // In a task of its own, so that a caller that hangs up cannot stop an action before it is stored.
        let acting = async move {
            let _place = place;
            kit.act(agent, &request.action, params, request.request_id).await
        };
        Ok(ActResponse { result: answer(&telemetry::spawn(acting).await??)? })
    }

    async fn state(&self, _: Caller, request: StateRequest) -> Answer<StateResponse> {
        Ok(StateResponse { state: answer(&self.0.state(field("agent", &request.agent)?).await?)? })
    }

    async fn leave(&self, _: Caller, request: LeaveRequest) -> Answer<LeaveResponse> {
        let receipts: Vec<Bytes> =
            self.0.leave(field("agent", &request.agent)?).await?.into_iter().map(Into::into).collect();
        // The outbox sees to it in any case. Logging them here too lets the agent's next call count on them.
        let logged = !receipts.is_empty()
            && self.0.client.append(receipts.clone()).await.is_ok_and(|each| each.iter().all(Result::is_ok));
        Ok(LeaveResponse { receipts, log_size: if logged { self.0.client.log_size() } else { 0 } })
    }

    async fn events(&self, _: Caller, request: EventsRequest) -> Answer<Stream<EventsResponse>> {
        Ok(Process::resumable(
            &self.0.draining,
            self.0.clone().events(field("agent", &request.agent)?, request.after).await?,
        ))
    }
}
