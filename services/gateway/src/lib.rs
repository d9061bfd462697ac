//! The gateway: the mesh's only public door.
//!
//! It logs keys in, limits their rate, and passes the public RPCs of the other services on with the caller's
//! name. It keeps track of which worlds are up, and drives every join, action and exit.

mod actions;
mod announcements;
mod api;
mod door;
mod forward;
mod jwks;
mod login;
mod records;
mod tiles;
mod worlds;

use std::{num::NonZeroU32, path::PathBuf, sync::Arc, time::Duration};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sqlx::PgPool;
use tokio_util::sync::CancellationToken;
use tonic::service::Routes;
use trustmesh_api::{
    DESCRIPTORS, DISCLOSURE_MESSAGE_BYTES,
    admission::gate_service_client::GateServiceClient,
    gateway::gateway_service_server::{self, GatewayServiceServer},
};
use trustmesh_protocol::{Key, note::VerifierKey};
use trustmesh_runtime::{Clock, Config, Link, Process, Server, Service, postgres, tls};

use crate::{actions::Actions, door::PublicDoor, records::Records, worlds::Dialer};

static MIGRATIONS: sqlx::migrate::Migrator = sqlx::migrate!();

const SWEEP_INTERVAL: Duration = Duration::from_secs(1);
/// A question to reflection is one name. Its stream needs no login and is outside the stack's budget of bytes.
const REFLECTION_BYTES: usize = 1024;

/// The gateway's own settings.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Calls a second from one key, in bursts of up to five seconds' worth.
    pub calls_per_key: NonZeroU32,
    /// Calls a second from one address that has not logged in, in bursts likewise.
    pub calls_per_address: NonZeroU32,
    /// The certificate chain that callers see, relative to the gateway's folder.
    pub certificate: PathBuf,
    /// Its private key.
    pub private_key: PathBuf,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            calls_per_key: const { NonZeroU32::new(2000).expect("it is not 0") },
            calls_per_address: const { NonZeroU32::new(500).expect("it is not 0") },
            certificate: tls::CERTIFICATE.into(),
            private_key: tls::PRIVATE_KEY.into(),
        }
    }
}

struct Gateway {
    log_key: VerifierKey,
    key: Key,
    clock: Clock,
    pool: PgPool,
    admission: GateServiceClient<Link>,
    actions: Actions,
    records: Arc<Records>,
    dialer: Dialer,
    draining: CancellationToken,
}

/// Migrates its schema. It needs no other service to be up.
pub async fn start(process: &mut Process, config: Config<Settings>) -> Result<(Server, Routes)> {
    let (key, settings) = (config.key()?, &config.settings);
    let door = Arc::new(PublicDoor::new(key.did(), config.mesh(), config.clock_offset, settings));
    let admission =
        GateServiceClient::new(config.link(Service::Admission)?).max_decoding_message_size(usize::MAX);
    let registry =
        config.peers.contains_key(&Service::Registry).then(|| config.link(Service::Registry)).transpose()?;
    let gateway = Arc::new(Gateway {
        log_key: config.log_key.clone(),
        clock: config.clock_offset,
        pool: postgres::connect(config.database()?, &MIGRATIONS).await?,
        actions: Actions::new(&admission),
        records: Records::start(process, registry),
        dialer: Dialer::new(tls::authority(&config.folder)?),
        draining: process.draining(),
        admission,
        key,
    });
    process.spawn(sweep(gateway.clone(), door.clone()));

    let reflection = || {
        let public = forward::PUBLIC
            .iter()
            .map(|(name, _)| *name)
            .chain([gateway_service_server::SERVICE_NAME, "grpc.health.v1.Health"]);
        let builder =
            tonic_reflection::server::Builder::configure().register_encoded_file_descriptor_set(DESCRIPTORS);
        public.fold(
            builder.register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET),
            |it, name| it.with_service_name(name),
        )
    };
    let signer = gateway.key.did();
    let service = GatewayServiceServer::new(api::Api(gateway));
    let mut routes = Routes::new(service.clone())
        .add_service(reflection().build_v1()?.max_decoding_message_size(REFLECTION_BYTES))
        .add_service(reflection().build_v1alpha()?.max_decoding_message_size(REFLECTION_BYTES));
    // Only a join carries a disclosure, so nobody can make the gateway hold that much before logging in.
    let router = routes.axum_router_mut();
    *router = std::mem::take(router).route_service(
        &format!("/{}/Join", gateway_service_server::SERVICE_NAME),
        service.max_decoding_message_size(DISCLOSURE_MESSAGE_BYTES),
    );
    forward::add_routes(routes.axum_router_mut(), &config)?;
    jwks::add_route(routes.axum_router_mut(), signer);
    if config.peers.contains_key(&Service::Ledger) {
        tiles::add_routes(routes.axum_router_mut(), config.link(Service::Ledger)?);
    }
    let tls = tls::gateway_server(&config.folder, &settings.certificate, &settings.private_key)?;
    Ok((Server { listen: config.listen, tls: Some(tls), door }, routes))
}

async fn sweep(gateway: Arc<Gateway>, door: Arc<PublicDoor>) -> Result<()> {
    loop {
        tokio::time::sleep(SWEEP_INTERVAL).await;
        door.forget_quiet_callers();
        if let Err(fault) = gateway.drop_old_challenges().await.and(gateway.check_unverified().await) {
            tracing::debug!(%fault, "the sweep will be tried again");
        }
    }
}
