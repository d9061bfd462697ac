//! The guard: makes a world of an HTTP API or an MCP server that knows nothing of the mesh.
//!
//! It reads each call as an action, has the mesh decide it for the agent whose token came with it, and lets it
//! through once. It is a reverse proxy, or it answers a proxy that asks. It has no database, and replicas share nothing.

mod denial;
mod fronts;
mod gate;
mod headers;
mod params;
mod proxy;
mod reply;
mod room;
mod routes;
mod settings;
mod sight;
mod upstream;
mod world;

use std::{num::NonZeroU32, sync::Arc, time::Duration};

use anyhow::Result;
use axum::Router;
use envoy_types::ext_authz::v3::pb::AuthorizationServer;
pub use routes::RouteSet;
pub use settings::{BodyKind, Front, Route, SETTINGS_FILE, Settings};
use tokio_util::task::TaskTracker;
use tonic::service::Routes;
use trustmesh_api::world::world_service_server::WorldServiceServer;
use trustmesh_protocol::limits;
use trustmesh_runtime::{Config, Process, Server};
use trustmesh_world_kit::{self as kit, GatewayDoor};

use crate::{gate::Gate, proxy::Proxy, sight::Sight, upstream::Upstream};

const CALLS_PER_AGENT: NonZeroU32 = NonZeroU32::new(200).expect("it is not 0");
const SWEEP_INTERVAL: Duration = Duration::from_secs(5);
/// How long a guard that is stopping waits for outcomes to be reported.
const LAST_REPORTS: Duration = Duration::from_secs(10);

struct Guard {
    settings: Settings,
    routes: routes::Routes,
    gate: Arc<Gate>,
}

/// Waits for the gateway, refuses a policy that it could not enforce, and starts announcing.
pub async fn start(process: &mut Process, config: Config<kit::Settings>) -> Result<(Server, Routes)> {
    let (settings, record) = (Settings::load(&config.folder)?, config.settings.record.clone());
    let routes = routes::Routes::new(&settings.routes)?;
    let upstream = settings.carries().then(|| Upstream::new(&settings)).transpose()?;
    let client = kit::connect(&config).await?;
    let sight = Sight::new(client.clone(), record.clone(), settings.carries());
    sight.require_enough(routes.actions(settings.sees_body()).collect()).await?;

    let door = Arc::new(world::Doors(GatewayDoor::new(&client, &record.slug, config.clock_offset)));
    let rate = settings.calls_per_agent.unwrap_or(CALLS_PER_AGENT);
    let gate = Arc::new(Gate::new(client.clone(), record.slug.clone(), sight, config.clock_offset, rate));
    process.spawn(kit::keep_announcing(client, record));
    process.spawn(sweep(gate.clone()));
    let routes = serve(process, Guard { settings, routes, gate }, upstream)
        .add_service(WorldServiceServer::new(world::Sessionless { draining: process.draining() }));
    Ok((kit::server(&config, door)?, routes))
}

fn serve(process: &mut Process, guard: Guard, upstream: Option<Upstream>) -> Routes {
    let front = guard.settings.front;
    let Some(upstream) = upstream else {
        return match front {
            Front::Envoy => {
                let most = guard.settings.body_limit().saturating_add(limits::BATCH_BYTES);
                Routes::new(AuthorizationServer::new(guard).max_decoding_message_size(most))
            }
            _ => Router::new().fallback(fronts::forward_auth::serve).with_state(Arc::new(guard)).into(),
        };
    };
    let tasks = TaskTracker::new();
    let proxy = Arc::new(Proxy { guard, upstream, tasks: tasks.clone(), draining: process.draining() });
    process.at_exit(async move {
        tasks.close();
        tokio::time::timeout(LAST_REPORTS, tasks.wait()).await.ok();
        Ok(())
    });
    let router = match front {
        Front::Mcp => Router::new().fallback(fronts::mcp::serve),
        _ => Router::new().fallback(fronts::api::serve),
    };
    router.with_state(proxy).into()
}

async fn sweep(gate: Arc<Gate>) -> Result<()> {
    loop {
        tokio::time::sleep(SWEEP_INTERVAL).await;
        gate.forget_quiet_agents();
    }
}
