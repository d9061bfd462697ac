//! `trustmesh token`

use anyhow::Result;
use serde_json::json;
use trustmesh_protocol::token;

use crate::{connect::Connect, report::Report};

/// Log in, and print a bearer token that lasts 15 minutes
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trustmesh token --key agent.pem")]
pub struct Args {
    /// Make it for this world alone, and not for the gateway
    #[arg(long)]
    world: Option<String>,
    #[command(flatten)]
    connect: Connect,
}

pub async fn run(Args { world, connect }: Args) -> Result<Report> {
    let client = connect.client().await?;
    let audience = match world {
        Some(world) => token::world_audience(client.mesh(), &client.world(&world).await?.slug),
        None => client.mesh().to_owned(),
    };
    let token = client.token(&audience).await?;
    Ok(Report::new(&token, json!({ "token": token, "audience": audience })))
}
