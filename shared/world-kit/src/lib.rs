//! What a world is written with.
//!
//! Implement [`World`] and call [`run`]. The kit announces the world, checks that each call came from the
//! gateway, keeps sessions in Postgres, gives one result per request id, signs and numbers events, gets
//! receipts into the log, and evicts agents that keep timing out.

mod api;
mod deadlines;
mod events;
mod mesh;
mod places;
mod sessions;
mod turns;
mod world;

use std::{path::Path, sync::Arc};

use anyhow::Result;
pub use mesh::{GatewayDoor, connect, keep_announcing, server};
pub use places::Places;
use serde::{Deserialize, Serialize};
use sqlx::PgPool;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tonic::service::Routes;
use trustmesh_api::world::world_service_server::WorldServiceServer;
use trustmesh_protocol::documents::WorldRecord;
pub use trustmesh_protocol::{self as protocol, Refusal, refusal, require};
use trustmesh_runtime::{Config, Process, Server, outbox::Outbox, postgres, telemetry};
use trustmesh_sdk::Client;
pub use world::{Turn, World};

static MIGRATIONS: sqlx::migrate::Migrator = sqlx::migrate!();

/// A world's own settings.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The gateway's URL.
    pub gateway: String,
    /// The world's binding record, as it is registered.
    pub record: WorldRecord,
}

struct Kit<W> {
    world: W,
    record: WorldRecord,
    client: Client,
    pool: PgPool,
    outbox: Outbox,
    /// An agent's turns run one at a time.
    locks: Places<1>,
    actions: Places<{ api::ACTIONS_PER_AGENT }>,
    streams: Places<{ events::STREAMS_PER_AGENT }>,
    /// Told when this replica has committed events.
    new_events: watch::Sender<()>,
    draining: CancellationToken,
}

/// Runs a world from a folder, such as `trustmesh world init` makes, until SIGTERM or Ctrl-C.
pub async fn run(world: impl World, folder: impl AsRef<Path>) -> Result<()> {
    let config = Config::<Settings>::load(folder.as_ref())?;
    let _telemetry = telemetry::init(&config.settings.record.slug)?;
    Process::new()?.run(async |process| start(process, config, world).await).await
}

/// Migrates the world's schema, waits for the gateway, and starts announcing.
pub async fn start<W: World>(
    process: &mut Process,
    config: Config<Settings>,
    world: W,
) -> Result<(Server, Routes)> {
    let record = config.settings.record.clone();
    let pool = postgres::connect(config.database()?, &MIGRATIONS).await?;
    let client = mesh::connect(&config).await?;
    let door = Arc::new(mesh::GatewayDoor::new(&client, &record.slug, config.clock_offset));
    let (sender, slug) = (client.clone(), record.slug.clone());
    let outbox = Outbox::start(process, pool.clone(), move |letters| {
        mesh::deliver(sender.clone(), slug.clone(), letters)
    });

    let (locks, actions, streams, new_events) = Default::default();
    let kit = Arc::new(Kit {
        world,
        record,
        client,
        pool,
        outbox,
        locks,
        actions,
        streams,
        new_events,
        draining: process.draining(),
    });
    kit.make_up_for_outage().await?;
    process.spawn(kit.clone().keep_deadlines());
    process.spawn(mesh::keep_announcing(kit.client.clone(), kit.record.clone()));
    Ok((server(&config, door)?, Routes::new(WorldServiceServer::new(api::Api(kit)))))
}
