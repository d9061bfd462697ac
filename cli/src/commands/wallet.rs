//! `trustmesh wallet`

use anyhow::Result;
use serde_json::{Value, json};
use trustmesh_api::registry::GetBindingRequest;
use trustmesh_protocol::{Did, documents::Identity, wallet::Claim};

use crate::{
    connect::{Connect, did_or_key_file},
    report::Report,
};

/// Prove which wallet an agent belongs to
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trustmesh wallet message --key agent.pem")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    connect: Connect,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print the message that the wallet must sign, with personal_sign
    #[command(after_help = "Example:\n  cast wallet sign \"$(trustmesh wallet message --key agent.pem)\"")]
    Message,
    /// Bind the agent to a wallet, for good
    #[command(
        after_help = "Example:\n  trustmesh wallet bind eip155:8453:0xWALLET 0xSIGNATURE --key agent.pem"
    )]
    Bind {
        /// eip155:CHAIN:0xWALLET, or an ERC-8004 token, eip155:CHAIN:0xREGISTRY:TOKEN
        claim: Claim,
        /// The wallet's signature of the message, in hex
        signature: String,
    },
    /// Print an agent's wallet; with --json, the signed proof too
    #[command(after_help = "Example:\n  trustmesh wallet show --key agent.pem")]
    Show {
        /// The agent [default: the caller]
        #[arg(value_parser = did_or_key_file)]
        agent: Option<Did>,
    },
}

pub async fn run(Args { command, connect }: Args) -> Result<Report> {
    let client = connect.client().await?;
    Ok(match command {
        Command::Message => {
            Report::new(client.wallet_message(), json!({ "message": client.wallet_message() }))
        }
        Command::Bind { claim, signature } => Report::logged(
            format_args!("Bound {} to {claim}", client.did()),
            client.submit(Identity { claim, wallet_signature: signature.trim().to_owned() }).await?,
        ),
        Command::Show { agent } => {
            let agent = agent.unwrap_or(client.did()).to_string();
            let binding = client.rpc().get_binding(GetBindingRequest { agent, min_log_size: 0 }).await?;
            let document: Value = serde_json::from_slice(&binding.entry.unwrap_or_default().document)?;
            Report::new(
                &binding.wallet,
                json!({ "wallet": binding.wallet, "document": document, "proof": binding.proof }),
            )
        }
    })
}
