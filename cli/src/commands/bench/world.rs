//! A world that does nothing, so that what is measured is the mesh.

use std::sync::Arc;

use anyhow::Result;
use tokio_util::sync::DropGuard;
use tonic::service::Routes;
use trustmesh_api::world::{
    world_service_server::{WorldService, WorldServiceServer},
    *,
};
use trustmesh_protocol::{
    Key, Name,
    documents::{Policy, Stage, WorldRecord},
};
use trustmesh_runtime::{Answer, Caller, Clock, Process, Server, Stream, rpcs};
use trustmesh_sdk::Client;
use trustmesh_world_kit::GatewayDoor;

use crate::local::free_address;

pub const WORLD: &str = "bench";
pub const ACTION: &str = "order.place";
const POLICY: &str =
    "world = 'bench'\n[actions.'order.place']\nseverity = 'medium'\nlimits = { amount = { max = 5000 } }";

struct Echo;

rpcs! {
    WorldService for Echo {
        type EventsStream = EventsResponse;
        fn join(JoinRequest) -> JoinResponse;
        fn act(ActRequest) -> ActResponse;
        fn state(StateRequest) -> StateResponse;
        fn leave(LeaveRequest) -> LeaveResponse;
        fn events(EventsRequest) -> Stream<EventsResponse>;
    }
}

impl Echo {
    async fn join(&self, _: Caller, _: JoinRequest) -> Answer<JoinResponse> {
        Ok(JoinResponse::default())
    }

    async fn act(&self, _: Caller, request: ActRequest) -> Answer<ActResponse> {
        Ok(ActResponse { result: request.params })
    }

    async fn state(&self, _: Caller, _: StateRequest) -> Answer<StateResponse> {
        Ok(StateResponse::default())
    }

    async fn leave(&self, _: Caller, _: LeaveRequest) -> Answer<LeaveResponse> {
        Ok(LeaveResponse::default())
    }

    async fn events(&self, _: Caller, _: EventsRequest) -> Answer<Stream<EventsResponse>> {
        Ok(Box::pin(futures::stream::pending()))
    }
}

/// Registers and serves it, until the guard is dropped.
pub async fn open(admin: &Client) -> Result<DropGuard> {
    let (key, listen, slug): (_, _, Name) = (Key::generate(), free_address(), WORLD.parse()?);
    let record = WorldRecord {
        world_id: slug.clone(),
        name: slug.to_string(),
        category: slug.clone(),
        slug,
        endpoint: format!("http://{listen}"),
        agent_card_url: String::new(),
        operator: admin.did(),
        world_key: key.did(),
        version: 1,
    };
    let server =
        Server { listen, tls: None, door: Arc::new(GatewayDoor::new(admin, &record.slug, Clock::default())) };
    let mut process = Process::new()?;
    let running = process.draining().drop_guard();
    admin.register_world(&key, record.clone()).await?;
    admin.approve_world(&record, Stage::Established).await?;
    admin.submit(Policy::from_toml(POLICY.as_bytes())?).await?;

    let world = admin.with_key(key);
    world.announce(record.clone()).await?;
    process.spawn(trustmesh_world_kit::keep_announcing(world, record));
    tokio::spawn(process.run(async |_| Ok((server, Routes::new(WorldServiceServer::new(Echo))))));
    Ok(running)
}
