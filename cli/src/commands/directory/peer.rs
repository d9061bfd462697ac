//! `trustmesh peer`

use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Value, json};
use trustmesh_protocol::{
    documents::{Peer, Stage},
    note::VerifierKey,
    refusal,
};

use super::directory;
use crate::{connect::Connect, files, report::Report};

/// Add, remove and list the meshes whose disclosures are accepted; for admins
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trustmesh peer add other/log.vkey --key .trustmesh/admin.pem")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    connect: Connect,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Accept disclosures from another mesh, or change its key or stage
    #[command(
        after_help = "Example:\n  trustmesh peer add other/log.vkey --stage provisional --key .trustmesh/admin.pem"
    )]
    Add {
        /// The file of its log's verifier key
        log_key: PathBuf,
        /// How far it is believed: new, provisional or established
        #[arg(long, default_value = "new")]
        stage: Stage,
    },
    /// Stop accepting a mesh's disclosures
    #[command(after_help = "Example:\n  trustmesh peer remove mesh.example.com --key .trustmesh/admin.pem")]
    Remove {
        /// Its name, as `peer list` gives it
        origin: String,
    },
    /// List the peers; for auditors too
    #[command(after_help = "Example:\n  trustmesh peer list --key .trustmesh/admin.pem")]
    List,
}

pub async fn run(Args { command, connect }: Args) -> Result<Report> {
    let client = connect.client().await?;
    let peers = async || -> Result<Vec<(VerifierKey, String)>> {
        directory(&client).await?.peers.into_iter().map(|it| Ok((it.log_key.parse()?, it.stage))).collect()
    };
    Ok(match command {
        Command::Add { log_key, stage } => {
            let log_key = files::log_key(&log_key)?;
            let done = format!("Added {} as {stage}", log_key.name());
            Report::logged(done, client.submit(Peer { log_key, stage: Some(stage) }).await?)
        }
        Command::Remove { origin } => {
            let found = peers().await?.into_iter().find(|(log_key, _)| log_key.name() == origin);
            let (log_key, _) = found
                .ok_or_else(|| refusal!(NotFound, "{origin:?} is not a peer; see `trustmesh peer list`"))?;
            Report::logged(format!("Removed {origin}"), client.submit(Peer { log_key, stage: None }).await?)
        }
        Command::List => {
            let described = peers().await?.into_iter().map(|(log_key, stage)| {
                let origin = log_key.name();
                let text = format!("{origin:<32} {stage:<12} {log_key}\n");
                (text, json!({ "origin": origin, "logKey": log_key, "stage": stage }))
            });
            let (text, peers): (String, Vec<Value>) = described.unzip();
            Report::new(text, json!({ "peers": peers }))
        }
    })
}
