//! The guard as the gateway sees it: a world with no sessions, so that an agent can join with a disclosure, and leave.

use bytes::Bytes;
use http::HeaderMap;
use serde_json::json;
use tokio_util::sync::CancellationToken;
use tonic::Status;
use trustmesh_api::world::{
    world_service_server::{SERVICE_NAME, WorldService},
    *,
};
use trustmesh_protocol::refusal;
use trustmesh_runtime::{
    Answer, Caller, Connection, Process, Stream,
    access::{Door, HEALTH},
    rpcs,
};
use trustmesh_world_kit::GatewayDoor;

const EXT_AUTHZ: &str = "/envoy.service.auth.v3.Authorization/";
const HOW: &str = "call this world's API itself, with a token from `trustmesh token --world`";

/// Keeps `WorldService` to the gateway. Each front checks the agent's token itself, to refuse in its own protocol.
pub struct Doors(pub GatewayDoor);

impl Door for Doors {
    fn admit(&self, path: &str, headers: &HeaderMap, connection: &Connection) -> Result<Caller, Status> {
        match path.trim_start_matches('/').starts_with(SERVICE_NAME) {
            true => self.0.admit(path, headers, connection),
            false => Ok(Caller(None)),
        }
    }

    /// A proxy that asks passes on the agent's `Content-Type`, and would take gRPC's way of refusing for an allow.
    fn has_rpcs_at(&self, path: &str) -> bool {
        path.trim_start_matches('/').starts_with(SERVICE_NAME)
            || [HEALTH, EXT_AUTHZ].iter().any(|service| path.starts_with(service))
    }
}

pub struct Sessionless {
    pub draining: CancellationToken,
}

rpcs! {
    WorldService for Sessionless {
        type EventsStream = EventsResponse;
        fn join(JoinRequest) -> JoinResponse;
        fn act(ActRequest) -> ActResponse;
        fn state(StateRequest) -> StateResponse;
        fn leave(LeaveRequest) -> LeaveResponse;
        fn events(EventsRequest) -> Stream<EventsResponse>;
    }
}

impl Sessionless {
    async fn join(&self, _: Caller, _: JoinRequest) -> Answer<JoinResponse> {
        Ok(JoinResponse { state: state() })
    }

    /// The gateway does not hold this reason against the agent.
    async fn act(&self, _: Caller, _: ActRequest) -> Answer<ActResponse> {
        Err(refusal!(RpcUnknown, "a guard takes no actions through the gateway; {HOW}").into())
    }

    async fn state(&self, _: Caller, _: StateRequest) -> Answer<StateResponse> {
        Ok(StateResponse { state: state() })
    }

    async fn leave(&self, _: Caller, _: LeaveRequest) -> Answer<LeaveResponse> {
        Ok(LeaveResponse::default())
    }

    async fn events(&self, _: Caller, _: EventsRequest) -> Answer<Stream<EventsResponse>> {
        Ok(Process::resumable(&self.draining, futures::stream::pending()))
    }
}

fn state() -> Bytes {
    json!({ "next": HOW }).to_string().into()
}
