//! More worlds for a local mesh, run inside this process.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use sqlx::{AssertSqlSafe, Connection, PgConnection};
use tokio_util::sync::DropGuard;
use trustmesh_api::gateway::ListWorldsRequest;
use trustmesh_protocol::{
    Name,
    documents::{Policy, Stage, WorldRecord},
};
use trustmesh_runtime::{Config, Process};
use trustmesh_sdk::Client;
use trustmesh_world_kit::{Settings, World};

use super::{LocalMesh, free_address, superuser_url};
use crate::deployment::{Deployment, NewWorld, Role, random_hex};

const ANNOUNCE_TIMEOUT: Duration = Duration::from_secs(60);

/// A world that runs until this is dropped.
#[derive(Debug)]
pub struct HostedWorld {
    /// Its record.
    pub record: WorldRecord,
    /// A client for the world's own key.
    pub client: Client,
    _running: DropGuard,
}

impl LocalMesh {
    /// Registers, approves and runs a world under a policy, with the admin as its operator. One that this
    /// mesh has hosted before keeps its key and its sessions.
    pub async fn host<W: World>(
        &self,
        admin: &Client,
        world: W,
        category: Name,
        policy: Policy,
    ) -> Result<HostedWorld> {
        let (slug, folder) = (policy.world.clone(), self.deployment.path("worlds").join(&*policy.world));
        let config = if folder.exists() {
            Config::<Settings>::load(&folder)?
        } else {
            let database = create_database(&self.deployment).await?;
            let new = NewWorld {
                slug: slug.clone(),
                category,
                listen: free_address(),
                endpoint: None,
                database: Some(database),
            };
            new.create(&folder, admin, &self.deployment.client_options()?)?
        };
        let (key, record, listen) = (config.key()?, config.settings.record.clone(), config.listen);
        if !admin.world(&slug).await.is_ok_and(|registered| registered == record) {
            admin.register_world(&key, record.clone()).await?;
        }
        admin.approve_world(&record, Stage::New).await?;
        admin.submit(policy).await?;

        let process = Process::monitored_at(None)?;
        let running = process.draining().drop_guard();
        let serving = tokio::spawn(
            process.run(async move |process| trustmesh_world_kit::start(process, config, world).await),
        );
        let ready = async {
            until_live(admin, &slug).await?;
            while tokio::net::TcpStream::connect(listen).await.is_err() {
                tokio::task::yield_now().await;
            }
            anyhow::Ok(())
        };
        tokio::select! {
            ready = ready => ready?,
            ended = serving => ended?.with_context(|| format!("cannot run {slug}"))?,
        }
        Ok(HostedWorld { record, client: admin.with_key(key), _running: running })
    }
}

/// Gives a new world a role and a schema in a local mesh's Postgres; returns its URL.
pub async fn create_database(deployment: &Deployment) -> Result<String> {
    let (url, role) = (superuser_url(deployment)?, Role::new(&format!("world_{}", random_hex::<6>())));
    let mut postgres = PgConnection::connect(&url)
        .await
        .context("cannot reach the local Postgres; is `trustmesh dev` running?")?;
    sqlx::raw_sql(AssertSqlSafe(role.sql())).execute(&mut postgres).await?;
    Ok(role.url(url.rsplit('@').next().unwrap_or_default()))
}

pub(super) async fn until_live(client: &Client, slug: &str) -> Result<()> {
    let (request, started) =
        (ListWorldsRequest { liveness: "live".to_owned(), ..Default::default() }, Instant::now());
    while !client.rpc().list_worlds(request.clone()).await?.worlds.iter().any(|world| world.slug == slug) {
        ensure!(started.elapsed() < ANNOUNCE_TIMEOUT, "the world {slug} has not announced itself");
        tokio::time::sleep(Duration::from_millis(15)).await;
    }
    Ok(())
}
