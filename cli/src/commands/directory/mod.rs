//! Who is who, and receipts.

mod issuer;
mod peer;
pub(super) mod receipt;
mod role;
mod suspend;

use anyhow::Result;
use trustmesh_api::registry::{GetDirectoryRequest, GetDirectoryResponse};
use trustmesh_sdk::Client;

use super::block_on;
use crate::report::Report;

#[derive(clap::Subcommand)]
pub enum Command {
    Receipt(receipt::Args),
    Issuer(issuer::Args),
    Role(role::Args),
    Peer(peer::Args),
    Suspend(suspend::Args),
}

impl Command {
    pub fn run(self) -> Result<Report> {
        match self {
            Self::Receipt(args) => block_on(receipt::run(args)),
            Self::Issuer(args) => block_on(issuer::run(args)),
            Self::Role(args) => block_on(role::run(args)),
            Self::Peer(args) => block_on(peer::run(args)),
            Self::Suspend(args) => block_on(suspend::run(args)),
        }
    }
}

async fn directory(client: &Client) -> Result<GetDirectoryResponse> {
    Ok(client.rpc().get_directory(GetDirectoryRequest::default()).await?)
}
