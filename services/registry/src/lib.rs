//! The registry: the front for changing and reading who is who.
//!
//! It stores nothing. A change goes to the ledger, whose sequencer checks it, and a read is answered from
//! a view of the log. Its one word of its own is who owned an ERC-8004 token, which it reads from the chain.

mod api;
mod chain;

use std::{collections::BTreeMap, sync::Arc};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tonic::service::Routes;
use trustmesh_api::registry::{
    registry_service_server::RegistryServiceServer, watch_service_server::WatchServiceServer,
};
use trustmesh_runtime::{Config, Process, Server, Service, follower::Follower};

use crate::{api::Registry, chain::Chains};

/// The registry's own settings. It has no `Debug`, since a node's URL often holds an API key.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The URL of a JSON-RPC node for each chain id whose tokens may be claimed.
    pub chains: BTreeMap<String, String>,
}

/// Catches up with the log.
pub async fn start(process: &mut Process, config: Config<Settings>) -> Result<(Server, Routes)> {
    let registry = Arc::new(Registry {
        key: config.key()?,
        clock: config.clock_offset,
        ledger: config.link(Service::Ledger)?,
        chains: Chains::new(&config.settings.chains)?,
        draining: process.draining(),
        directory: Follower::start(process, &config).await?,
    });
    let routes = Routes::new(RegistryServiceServer::from_arc(registry.clone()))
        .add_service(WatchServiceServer::from_arc(registry));
    Ok((Server::inner(&config)?, routes))
}
