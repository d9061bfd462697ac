//! `trustmesh health`

use std::{net::SocketAddr, time::Duration};

use anyhow::Result;
use serde_json::json;

use crate::report::Report;

const PATIENCE: Duration = Duration::from_secs(3);

/// Ask a service, world or guard whether it is ready; a container's health check
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trustmesh health 127.0.0.1:9464")]
pub struct Args {
    /// Where it serves /ready
    #[arg(env = "TRUSTMESH_MONITOR")]
    address: SocketAddr,
}

pub async fn run(Args { address }: Args) -> Result<Report> {
    // This runs every few seconds, over plain HTTP, so the system's authorities are not loaded.
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(PATIENCE).build()?;
    let (ready, state) = match client.get(format!("http://{address}/ready")).send().await {
        Ok(answer) if answer.status() == 200 => (true, "ready".to_owned()),
        Ok(answer) => (false, format!("not ready: {address} answers {}", answer.status())),
        Err(error) => (false, format!("not ready: {address}: {}", anyhow::Error::from(error).root_cause())),
    };
    Ok(Report::new(&state, json!({ "ready": ready, "state": state })).passing(ready))
}
