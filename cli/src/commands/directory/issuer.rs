//! `trustmesh issuer`

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::{Value, json};
use trustmesh_api::registry::Issuer;
use trustmesh_protocol::{
    Did, Name,
    documents::{IssuerApproval, Revocation, Stage},
    require,
};

use super::directory;
use crate::{
    connect::{Connect, did_or_key_file},
    report::Report,
};

/// Approve, revoke and list the keys whose receipts count; for admins
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trustmesh issuer list --key .trustmesh/admin.pem")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    connect: Connect,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Make a key's receipts count, or change on what terms
    #[command(
        after_help = "Example:\n  trustmesh issuer approve issuer.pem --category trade --key .trustmesh/admin.pem"
    )]
    Approve {
        /// A did:key, or the file of its private key
        #[arg(value_parser = did_or_key_file)]
        issuer: Did,
        /// What it may issue receipts about; these replace any that it had
        #[arg(long = "category", value_name = "CATEGORY", required = true, value_delimiter = ',')]
        categories: Vec<Name>,
        /// How far it is believed: new, provisional or established [default: as it is, or new]
        #[arg(long)]
        stage: Option<Stage>,
    },
    /// Stop an issuer, and take its receipts out of every score for good
    #[command(
        after_help = "Example:\n  trustmesh issuer revoke issuer.pem --since 4 --key .trustmesh/admin.pem"
    )]
    Revoke {
        /// A did:key, or the file of its private key
        #[arg(value_parser = did_or_key_file)]
        issuer: Did,
        /// Let its receipts before this log index stand
        #[arg(long, value_name = "INDEX", default_value_t = 0)]
        since: u64,
    },
    /// List every issuer that was ever approved; for auditors too
    #[command(after_help = "Example:\n  trustmesh issuer list --key .trustmesh/admin.pem")]
    List,
}

pub async fn run(Args { command, connect }: Args) -> Result<Report> {
    let client = connect.client().await?;
    Ok(match command {
        Command::Approve { issuer, categories, stage } => {
            let known = directory(&client).await?.issuers.into_iter().find(|it| it.key == issuer.to_string());
            let stage = stage.or(known.and_then(|it| it.stage.parse().ok())).unwrap_or(Stage::New);
            let categories = BTreeSet::from_iter(categories);
            let names = categories.iter().map(|name| &**name).collect::<Vec<_>>().join(", ");
            let index = client.submit(IssuerApproval { key: issuer, categories, stage }).await?;
            Report::logged(format!("Approved {issuer} as {stage} in {names}"), index)
        }
        Command::Revoke { issuer, since } => {
            let size = client.log_size();
            require!(
                since <= size,
                ArgumentInvalid,
                "--since {since} is past the log's end, which is {size}"
            );
            let index = client.submit(Revocation { key: issuer, since }).await?;
            Report::logged(
                format!("Revoked {issuer}; its receipts from entry {since} on count for nothing"),
                index,
            )
        }
        Command::List => {
            let (text, issuers): (String, Vec<Value>) =
                directory(&client).await?.issuers.into_iter().map(describe).unzip();
            Report::new(text, json!({ "issuers": issuers }))
        }
    })
}

fn describe(Issuer { key, categories, stage, revoked_since }: Issuer) -> (String, Value) {
    let revoked = revoked_since.map(|since| format!("  revoked since entry {since}")).unwrap_or_default();
    (
        format!("{key}  {stage:<12} {}{revoked}\n", categories.join(",")),
        json!({ "key": key, "categories": categories, "stage": stage, "revokedSince": revoked_since }),
    )
}
