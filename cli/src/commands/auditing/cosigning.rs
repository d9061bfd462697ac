//! What witnesses and mirrors share: a name to sign under, going round again, and telling the ledger.

use anyhow::Result;
use trustmesh_api::ledger::AddCosignatureRequest;
use trustmesh_protocol::{Duration, Key, Refusal, cosignature::Cosigner, note::Note};
use trustmesh_sdk::Client;

use crate::report::{self, Report};

#[derive(clap::Args)]
pub struct Named {
    /// The name in its signatures, such as witness.example.com/w1 [default: the key's did:key]
    #[arg(long)]
    name: Option<String>,
}

impl Named {
    pub fn cosigner(&self, key: &Key) -> Result<Cosigner> {
        Ok(Cosigner::new(&self.name.clone().unwrap_or_else(|| key.did().to_string()), key.did())?)
    }
}

#[derive(clap::Args)]
pub struct Rounds {
    /// Go on until Ctrl-C, with this pause between rounds. An outage is waited out; any other fault ends it
    #[arg(long, value_name = "DURATION")]
    every: Option<Duration>,
    #[arg(from_global)]
    json: bool,
}

impl Rounds {
    /// Runs one round; or, with `--every`, one after another, and prints each one's report.
    pub async fn run(&self, round: impl AsyncFn() -> Result<Report>) -> Result<Report> {
        let Some(pause) = self.every else { return round().await };
        let pause = std::time::Duration::from_millis(pause.millis().max(100).unsigned_abs());
        let rounds = async {
            loop {
                match round().await {
                    Err(error) if !error.downcast_ref().is_some_and(Refusal::is_transient) => {
                        return Err(error);
                    }
                    answer => report::finish(answer, self.json),
                };
                tokio::time::sleep(pause).await;
            }
        };
        tokio::select! {
            () = crate::commands::interrupted()? => Ok(Report::done()),
            failed = rounds => failed,
        }
    }
}

/// Gives the ledger a cosignature's `line` on a checkpoint, and learns which role it counts under.
pub async fn hand_in(
    client: &Client,
    cosigner: &Cosigner,
    note: &str,
    line: &str,
) -> Result<String, Refusal> {
    // In front, since the note may carry an earlier line of the same key.
    let (text, signatures) = note.split_at(Note::parse(note)?.text.len() + 1);
    let request = AddCosignatureRequest {
        checkpoint: format!("{text}{line}{signatures}"),
        cosigner: cosigner.to_string(),
    };
    Ok(client.rpc().add_cosignature(request).await?.role)
}
