//! The disclosure verifier: checks the evidence that agents bring.
//!
//! It keeps no state and holds no key, so the service that parses the largest untrusted input has the least
//! to lose. The caller names the logs that it believes.

mod api;

use anyhow::Result;
use tonic::service::Routes;
use trustmesh_api::{
    DISCLOSURE_MESSAGE_BYTES, disclosure::disclosure_service_server::DisclosureServiceServer,
};
use trustmesh_runtime::{Config, NoSettings, Process, Server};

use crate::api::Verifier;

/// It needs nothing else to be up.
pub async fn start(_: &mut Process, config: Config<NoSettings>) -> Result<(Server, Routes)> {
    let verifier = DisclosureServiceServer::new(Verifier::new(config.log_key.clone(), config.clock_offset));
    Ok((Server::inner(&config)?, Routes::new(verifier.max_decoding_message_size(DISCLOSURE_MESSAGE_BYTES))))
}
