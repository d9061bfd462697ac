//! The ledger: an append-only RFC 6962 log in Postgres.
//!
//! One sequencer checks each entry against the directory in log order, commits what is waiting in one
//! transaction, and answers afterwards. Every other service learns of it from the feed.

pub mod tree;

mod api;
mod cosignatures;
mod counts;
mod disputes;
mod evidence;
mod feed;
mod history;
mod last_checkpoint;
mod latest;
mod log;
mod queries;
mod restore;
mod sequencer;
mod store;
mod summary;
mod tiles;

use std::sync::Arc;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use tonic::service::Routes;
use trustmesh_api::ledger::{
    feed_service_server::FeedServiceServer, ledger_service_server::LedgerServiceServer,
};
use trustmesh_protocol::{Signed, Verified, documents::Genesis};
use trustmesh_runtime::{Config, Process, Server, postgres};

pub use crate::restore::Restore;
use crate::{api::Ledger, last_checkpoint::LastCheckpoint, log::Log, sequencer::Sequencer, summary::Summary};

static MIGRATIONS: sqlx::migrate::Migrator = sqlx::migrate!();

/// The ledger's own settings.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The first entry, if the log is empty.
    pub genesis: Genesis,
}

/// Opens the log, and starts its sequencer.
pub async fn start(process: &mut Process, config: Config<Settings>) -> Result<(Server, Routes)> {
    let key = config.key()?;
    ensure!(key.did() == config.log_key.did(), "key.pem is not the private half of `log_key`");
    let pool = postgres::connect(config.database()?, &MIGRATIONS).await?;
    let log = Arc::new(Log::open(pool, key.clone(), config.log_key.clone(), config.clock_offset).await?);
    let last_checkpoint = LastCheckpoint::open(config.state_file("checkpoint")?, &log).await?;
    cosignatures::forget_lost(&log).await?;
    let sequencer = Sequencer::start(process, log.clone(), last_checkpoint);

    if log.tree().size() == 0 {
        let genesis =
            Signed::sign(&key, log.now(), "genesis", config.mesh(), config.settings.genesis.clone())?;
        // It is refused only if another replica got there first, which the check below accepts.
        sequencer.append(vec![Ok(vec![Verified::parse(genesis.bytes())?])]).await?;
    }
    let logged_key = log.with_directory(|directory| directory.log_key().cloned());
    ensure!(
        logged_key.as_ref() == Some(&config.log_key),
        "the database holds the log of another mesh than {}",
        config.mesh()
    );

    let summary = Summary::start(process, log.clone());
    let ledger = Arc::new(Ledger { log, sequencer, summary, draining: process.draining() });
    let routes = Routes::new(LedgerServiceServer::from_arc(ledger.clone()))
        .add_service(FeedServiceServer::from_arc(ledger));
    Ok((Server::inner(&config)?, routes))
}
