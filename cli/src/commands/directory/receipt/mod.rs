//! `trustmesh receipt`

mod issue;
pub mod read;

use std::path::PathBuf;

use anyhow::Result;
use trustmesh_protocol::documents::{ReceiptChange, ReceiptState};
use trustmesh_sdk::Client;

use crate::{connect::Connect, report::Report};

/// Issue, list, dispute and export receipts
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trustmesh receipt list --key agent.pem")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    connect: Connect,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Sign and log an attestation about an agent; for issuers
    #[command(
        after_help = "Example:\n  trustmesh receipt issue agent.pem --category trade --score 0.9 --key issuer.pem"
    )]
    Issue(issue::Issue),
    /// Log receipts that the caller's key has already signed; a bad one fails alone
    #[command(after_help = "Example:\n  trustmesh receipt submit receipt.json --key issuer.pem")]
    Submit {
        /// One signed receipt a file
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
    },
    /// List the receipts about a subject that the caller may read, oldest first
    #[command(after_help = "Example:\n  trustmesh receipt list --state pending --limit 20 --key agent.pem")]
    List(read::List),
    /// Count them
    #[command(after_help = "Example:\n  trustmesh receipt count --category trade --key agent.pem")]
    Count(read::Filter),
    /// Print a receipt with its state, and check the proof that it is logged
    #[command(after_help = "Example:\n  trustmesh receipt show 5 --out evidence --key agent.pem")]
    Show(read::Show),
    /// Challenge a receipt about the caller, within 24 hours of its logging
    #[command(
        after_help = "Example:\n  trustmesh receipt dispute 5 --note 'it was delivered' --key agent.pem"
    )]
    Dispute(Change),
    /// Settle a dispute; for admins
    #[command(after_help = "Example:\n  trustmesh receipt rule 5 voided --key .trustmesh/admin.pem")]
    Rule {
        #[command(flatten)]
        change: Change,
        /// Whether the receipt stands
        #[arg(value_parser = ["finalized", "voided"])]
        ruling: String,
    },
    /// Take a receipt out of every score; for its issuer within 24 hours, and for admins
    #[command(after_help = "Example:\n  trustmesh receipt void 5 --note 'wrong agent' --key issuer.pem")]
    Void(Change),
    /// Print a receipt as a Spore receipt.v1 with its subject, alone or in a signed envelope
    #[command(after_help = "Example:\n  trustmesh receipt export 5 --to partner.example.com --key agent.pem")]
    Export(read::Export),
}

#[derive(clap::Args)]
struct Change {
    /// The receipt's index in the log
    index: u64,
    /// Why; it is logged
    #[arg(long)]
    note: Option<String>,
}

impl Change {
    async fn make(self, client: &Client, state: ReceiptState) -> Result<Report> {
        let (receipt, note) = (self.index, self.note.unwrap_or_default());
        let subject = read::find(client, receipt).await?.receipt.subject;
        let index = client.submit(ReceiptChange { receipt, subject, state, note }).await?;
        Ok(Report::logged(format!("Receipt {receipt} is {state}"), index))
    }
}

pub async fn run(Args { command, connect }: Args) -> Result<Report> {
    let client = connect.client().await?;
    match command {
        Command::Issue(issue) => issue.run(&client).await,
        Command::Submit { files } => issue::submit(&client, &files).await,
        Command::List(list) => list.run(&client).await,
        Command::Count(filter) => filter.count(&client).await,
        Command::Show(show) => show.run(&client).await,
        Command::Dispute(change) => change.make(&client, ReceiptState::Disputed).await,
        Command::Rule { change, ruling } => change.make(&client, ruling.parse()?).await,
        Command::Void(change) => change.make(&client, ReceiptState::Voided).await,
        Command::Export(export) => export.run(&client).await,
    }
}
