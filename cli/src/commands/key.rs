//! `trustmesh key`

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;
use trustmesh_protocol::Key;

use crate::{files, report::Report};

/// Make a private key, or print the name of one
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trustmesh key new agent.pem")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Write a new Ed25519 key, and print its did:key
    #[command(after_help = "Example:\n  trustmesh key new agent.pem")]
    New {
        /// Where to write it; a file that is there is never replaced
        file: PathBuf,
    },
    /// Print a key's did:key
    #[command(after_help = "Example:\n  trustmesh key show agent.pem")]
    Show {
        /// The private key
        file: PathBuf,
    },
}

pub fn run(args: Args) -> Result<Report> {
    let did = match args.command {
        Command::New { file } => {
            let key = Key::generate();
            files::write_secret(&file, key.to_pem()).map(|()| key.did())?
        }
        Command::Show { file } => files::key(&file)?.did(),
    };
    Ok(Report::new(did.to_string(), json!({ "did": did })))
}
