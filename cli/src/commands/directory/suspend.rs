//! `trustmesh suspend`

use anyhow::{Context, Result};
use serde_json::json;
use trustmesh_protocol::{
    Did,
    documents::Suspension,
    require,
    wallet::{Claim, Wallet},
};

use super::directory;
use crate::{
    connect::{Connect, did_or_key_file},
    report::Report,
};

/// Deny everything to a key, or to every agent of a wallet; for admins
#[derive(clap::Args)]
#[command(
    subcommand_negates_reqs = true,
    after_help = "Example:\n  trustmesh suspend agent.pem --note 'key leaked' --key .trustmesh/admin.pem"
)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// A did:key, the file of its private key, or a wallet's address
    #[arg(required = true, value_parser = Whom::parse)]
    whom: Option<Whom>,
    /// Why; it is logged
    #[arg(long, global = true)]
    note: Option<String>,
    #[command(flatten)]
    connect: Connect,
}

#[derive(clap::Subcommand)]
enum Command {
    /// End a suspension
    #[command(after_help = "Example:\n  trustmesh suspend lift agent.pem --key .trustmesh/admin.pem")]
    Lift {
        /// A did:key, the file of its private key, or a wallet's address
        #[arg(value_parser = Whom::parse)]
        whom: Whom,
    },
    /// List the suspended keys and wallets; for auditors too
    #[command(after_help = "Example:\n  trustmesh suspend list --key .trustmesh/admin.pem")]
    List,
}

#[derive(Clone, Copy)]
enum Whom {
    Key(Did),
    Wallet(Wallet),
}

impl Whom {
    fn parse(text: &str) -> Result<Self> {
        if text.starts_with("eip155:") {
            let Claim::Account { wallet, .. } = text.parse()? else {
                anyhow::bail!("a token is not a wallet; name its owner's address")
            };
            return Ok(Self::Wallet(wallet));
        }
        Ok(if text.starts_with("0x") {
            Self::Wallet(text.parse()?)
        } else {
            Self::Key(did_or_key_file(text)?)
        })
    }

    fn suspension(self, suspended: bool, note: Option<String>) -> Suspension {
        let (key, wallet) = match self {
            Self::Key(key) => (Some(key), None),
            Self::Wallet(wallet) => (None, Some(wallet)),
        };
        Suspension { key, wallet, suspended, note: note.unwrap_or_default() }
    }
}

impl std::fmt::Display for Whom {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Key(key) => write!(f, "{key}"),
            Self::Wallet(wallet) => write!(f, "{wallet}"),
        }
    }
}

pub async fn run(Args { command, whom, note, connect }: Args) -> Result<Report> {
    anyhow::ensure!(
        command.is_none() || whom.is_none(),
        "put `lift` or `list` first: trustmesh suspend lift KEY"
    );
    let client = connect.client().await?;
    Ok(match command {
        None => {
            let whom = whom.context("name a key or a wallet")?;
            Report::logged(format!("Suspended {whom}"), client.submit(whom.suspension(true, note)).await?)
        }
        Some(Command::Lift { whom }) => {
            require!(
                directory(&client).await?.suspended.contains(&whom.to_string()),
                NotFound,
                "{whom} is not suspended in its own name; `trustmesh suspend list` has the keys and wallets that are"
            );
            let index = client.submit(whom.suspension(false, note)).await?;
            Report::logged(format!("Lifted the suspension of {whom}"), index)
        }
        Some(Command::List) => {
            let suspended = directory(&client).await?.suspended;
            Report::new(suspended.join("\n"), json!({ "suspended": suspended }))
        }
    })
}
