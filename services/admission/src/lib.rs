//! Admission: decides who may join a world and act in it.
//!
//! It gathers the facts of a case, has `trustmesh-rules` decide, and logs the decision before the answer leaves.
//! Outside the log it keeps seats, redeemed grants, the approvers' inbox and disclosed packages.

mod actions;
mod api;
mod cases;
mod decisions;
mod disclosures;
mod grants;
mod guards;
mod inbox;
mod joins;
mod ledger;
mod seats;

use std::sync::Arc;

use anyhow::Result;
use sqlx::PgPool;
use tonic::service::Routes;
use trustmesh_api::{
    DISCLOSURE_MESSAGE_BYTES,
    admission::{admission_service_server::AdmissionServiceServer, gate_service_server::GateServiceServer},
};
use trustmesh_protocol::Key;
use trustmesh_rules::Directory;
use trustmesh_runtime::{
    Clock, Config, Link, NoSettings, Process, Server, Service,
    follower::Follower,
    outbox::Outbox,
    postgres::{self, Warm},
};

use crate::ledger::Ledger;

static MIGRATIONS: sqlx::migrate::Migrator = sqlx::migrate!();

struct Admission {
    mesh: String,
    key: Key,
    clock: Clock,
    pool: PgPool,
    /// For the query of seats, which every batch of decisions makes.
    seats: Warm,
    outbox: Outbox,
    directory: Arc<Follower<Directory>>,
    ledger: Ledger,
    scoring: Link,
    verifier: Link,
}

/// Migrates its schema, and catches up with the log.
pub async fn start(process: &mut Process, config: Config<NoSettings>) -> Result<(Server, Routes)> {
    let pool = postgres::connect(config.database()?, &MIGRATIONS).await?;
    let ledger = Ledger::new(config.link(Service::Ledger)?);
    let relay = ledger.clone();
    let admission = Arc::new(Admission {
        mesh: config.mesh().to_owned(),
        key: config.key()?,
        clock: config.clock_offset,
        scoring: config.link(Service::ReputationScoring)?,
        verifier: config.link(Service::DisclosureVerifier)?,
        directory: Follower::start(process, &config).await?,
        outbox: Outbox::start(process, pool.clone(), move |receipts| relay.clone().deliver(receipts)),
        seats: Warm::new(pool.clone()),
        ledger,
        pool,
    });
    let gate =
        GateServiceServer::from_arc(admission.clone()).max_decoding_message_size(DISCLOSURE_MESSAGE_BYTES);
    Ok((Server::inner(&config)?, Routes::new(AdmissionServiceServer::from_arc(admission)).add_service(gate)))
}
