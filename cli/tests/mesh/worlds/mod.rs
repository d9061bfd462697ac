//! The doors of the mesh: wallets, seats, announcements, logins, the world kit and the benchmark world.

mod announcements;
mod benchmark;
mod door;
mod kit;
#[allow(dead_code, reason = "its `main` is for the example")]
#[path = "../../../../shared/world-kit/examples/nim.rs"]
mod nim;
mod pins;
mod seats;
mod tokens;

use tonic::{Request, Status, transport::Channel};
use trustmesh::local::HostedWorld;
use trustmesh_api::{
    admission::ListSeatsRequest, gateway::EvictRequest, status,
    world::world_service_client::WorldServiceClient,
};
use trustmesh_protocol::{Key, Reason, Result, token};
use trustmesh_runtime::Service;
use trustmesh_sdk::Client;

use crate::harness::*;

async fn seated(mesh: &Mesh, world: &str) -> Vec<String> {
    let request = ListSeatsRequest { world: world.to_owned(), ..Default::default() };
    mesh.admin.rpc().list_seats(request).await.unwrap().agents
}

async fn evict(caller: &Client, world: &str, agent: &Client) -> Result<bool> {
    let request = EvictRequest { world: world.to_owned(), agent: agent.did().to_string(), joined: None };
    Ok(caller.rpc().evict(request).await?.released)
}

/// A client of the world's own service, as the gateway has.
async fn dial(world: &HostedWorld) -> WorldServiceClient<Channel> {
    let endpoint = Channel::from_shared(world.record.endpoint.clone()).unwrap();
    WorldServiceClient::new(endpoint.connect().await.unwrap())
}

/// The token with which the gateway calls a world.
fn gateway_token(mesh: &Mesh, world: &str) -> String {
    let (key, name) = (mesh.deployment.config(Service::Gateway).unwrap().key().unwrap(), mesh.admin.mesh());
    let audience = token::gateway_call_audience(name, &world.parse().unwrap());
    token::Claims::new(name, key.did(), &audience, mesh.admin.now()).sign(&key).unwrap()
}

fn bearing<T>(token: &str, message: T) -> Request<T> {
    let mut request = Request::new(message);
    request.metadata_mut().insert("authorization", format!("Bearer {token}").parse().unwrap());
    request
}

/// Why a call that was made without the SDK was refused.
#[track_caller]
fn refused<T: std::fmt::Debug>(answer: Result<T, Status>) -> Reason {
    status::refusal(&answer.unwrap_err()).reason
}
