//! Scoring: reputation and trust, folded from the log as it grows.
//!
//! It stores nothing but a snapshot. The arithmetic is in `trustmesh-rules`, where replay finds it too.

mod api;

use std::sync::Arc;

use anyhow::Result;
use tonic::service::Routes;
use trustmesh_api::{
    DISCLOSURE_MESSAGE_BYTES,
    scoring::{measure_service_server::MeasureServiceServer, scoring_service_server::ScoringServiceServer},
};
use trustmesh_runtime::{Config, NoSettings, Process, Server, follower::Follower};

use crate::api::Scoring;

/// Catches up with the log.
pub async fn start(process: &mut Process, config: Config<NoSettings>) -> Result<(Server, Routes)> {
    let scoring =
        Arc::new(Scoring { clock: config.clock_offset, scores: Follower::start(process, &config).await? });
    let measure =
        MeasureServiceServer::from_arc(scoring.clone()).max_decoding_message_size(DISCLOSURE_MESSAGE_BYTES);
    Ok((Server::inner(&config)?, Routes::new(ScoringServiceServer::from_arc(scoring)).add_service(measure)))
}
