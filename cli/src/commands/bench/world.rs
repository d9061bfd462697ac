//! A world that does nothing, so that what is measured is the mesh.

use std::{net::SocketAddr, sync::Arc};

use anyhow::Result;
use tokio_util::sync::DropGuard;
use tonic::service::Routes;
use trustmesh_api::world::{
    world_service_server::{WorldService, WorldServiceServer},
    *,
};
use trustmesh_protocol::{
    Key, Name, Reason,
    documents::{Policy, Stage, WorldRecord},
};
use trustmesh_runtime::{Answer, Caller, Clock, Process, Server, Stream, rpcs};
use trustmesh_sdk::Client;
use trustmesh_world_kit::GatewayDoor;

use crate::commands::decisions::log::unless;

pub const WORLD: &str = "trustmesh-bench";
pub const ACTION: &str = "order.place";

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

/// The world, which is served until this is dropped.
pub struct Opened {
    pub client: Client,
    pub record: WorldRecord,
    _running: DropGuard,
}

/// The world's policy, with as many other actions beside [`ACTION`] as make `actions` in all.
pub fn policy(actions: u64) -> String {
    let others: String = (1..actions).map(|nth| format!("[actions.a{nth}]\nseverity = 'low'\n")).collect();
    format!(
        "world = '{WORLD}'\n[actions.'{ACTION}']\nseverity = 'medium'\nlimits.amount.max = 5000\n{others}"
    )
}

/// The load's world.
pub async fn open(admin: &Client, listen: SocketAddr) -> Result<Opened> {
    serve(admin, listen, WORLD.parse()?, Stage::Established, Policy::from_toml(policy(1).as_bytes())?).await
}

/// Registers the world that a policy is for, in place of an earlier run's, and serves it.
pub async fn serve(
    admin: &Client,
    listen: SocketAddr,
    category: Name,
    stage: Stage,
    policy: Policy,
) -> Result<Opened> {
    let (client, slug) = (admin.with_key(Key::generate()), &policy.world);
    let mut record =
        WorldRecord::new(slug.clone(), category, format!("http://{listen}"), admin.did(), client.did());
    record.version += unless(Reason::WorldUnknown, admin.world(slug).await)?.map_or(0, |it| it.version);
    let server =
        Server { listen, tls: None, door: Arc::new(GatewayDoor::new(admin, &record.slug, Clock::default())) };
    let mut process = Process::monitored_at(None)?;
    let _running = process.draining().drop_guard();
    admin.register_world(client.key(), record.clone()).await?;
    admin.approve_world(&record, stage).await?;
    admin.submit(policy).await?;

    client.announce(record.clone()).await?;
    process.spawn(trustmesh_world_kit::keep_announcing(client.clone(), record.clone()));
    tokio::spawn(process.run(async |_| Ok((server, Routes::new(WorldServiceServer::new(Echo))))));
    Ok(Opened { client, record, _running })
}
