//! `trustmesh delegate` and `trustmesh undelegate`

use anyhow::Result;
use serde_json::json;
use trustmesh_protocol::{Did, Duration, Timestamp, documents::DelegationEnd};

use crate::{
    connect::{Connect, did_or_key_file},
    report::Report,
};

/// Let another agent take some of the caller's actions, for a time
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  trustmesh delegate payments payment.send --to did:key:z6Mk… --for 1h --key planner.pem\n\nEach action gets its own decision. It exits with 1 if any is denied; the others stand."
)]
pub struct Delegate {
    /// The world
    world: String,
    /// The actions, as the world's policy names them
    #[arg(required = true)]
    actions: Vec<String>,
    /// The other agent
    #[arg(long, value_name = "AGENT", value_parser = did_or_key_file)]
    to: Did,
    /// For how long
    #[arg(long = "for", value_name = "SPAN", default_value = "1h")]
    span: Duration,
    /// Until when, instead of --for
    #[arg(long, value_name = "TIME", value_parser = Timestamp::from_typed, conflicts_with = "span")]
    until: Option<Timestamp>,
    #[command(flatten)]
    connect: Connect,
}

impl Delegate {
    pub async fn run(self) -> Result<Report> {
        let client = self.connect.client().await?;
        let (to, until) = (self.to, self.until.unwrap_or(client.now() + self.span));
        let decisions = client.delegate(&self.world, &self.actions, to, until).await?;

        let (mut text, mut delegations) = (String::new(), Vec::new());
        for (action, (index, decision)) in self.actions.iter().zip(&decisions) {
            text += &match &decision.why {
                None => format!("Delegated {action} to {to} until {until} (decision {index}).\n"),
                Some(why) => format!("Did not delegate {action}: {why} (decision {index}).\n"),
            };
            let (reason, message) = decision.why.as_ref().map(|why| (why.reason, &why.message)).unzip();
            delegations.push(json!({
                "action": action, "decision": index, "verdict": decision.verdict, "reason": reason, "message": message,
            }));
        }
        let report = Report::new(text, json!({ "to": to, "until": until, "delegations": delegations }));
        Ok(report.passing(decisions.iter().all(|(_, decision)| decision.delegates())))
    }
}

/// End a delegation and every route through it; for its delegators, the world's operator and admins
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trustmesh undelegate 42 --key planner.pem")]
pub struct Undelegate {
    /// The number of its decision, which `delegate` printed
    decision: u64,
    #[command(flatten)]
    connect: Connect,
}

impl Undelegate {
    pub async fn run(self) -> Result<Report> {
        let index = self.connect.client().await?.submit(DelegationEnd { delegation: self.decision }).await?;
        Ok(Report::logged(format_args!("Ended the delegation of decision {}", self.decision), index))
    }
}
