//! `trustmesh check`

use anyhow::Result;
use serde_json::{Map, Value, json};
use trustmesh_protocol::{
    Refusal,
    documents::{Facts, TrustFacts, Verdict},
    json as strict,
};
use trustmesh_sdk::Client;

use crate::{commands::agent::Action, connect::Connect, report::Report};

/// Print the verdict that an action would get, with no grant, no log entry and no penalty
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  trustmesh check payments payment.send to=acme amount:=120 --key agent.pem\n\nIt exits with 1 if the action would be denied; one that would wait for an approver passes."
)]
pub struct Args {
    #[command(flatten)]
    action: Action,
    #[command(flatten)]
    connect: Connect,
}

pub async fn run(Args { action, connect }: Args) -> Result<Report> {
    let params = action.params()?;
    answer(&connect.client().await?, &action.world, &action.action, &params).await
}

pub async fn answer(
    client: &Client,
    world: &str,
    action: &str,
    params: &Map<String, Value>,
) -> Result<Report> {
    let checked = client.check(world, action, params).await?;
    let (verdict, facts): (Verdict, Facts) = (checked.verdict.parse()?, strict::parse(&checked.facts)?);
    let why = checked.why.map(Refusal::from);

    let mut lines = vec![why.as_ref().map_or_else(|| verdict.to_string(), |why| format!("{verdict}: {why}"))];
    lines.extend(facts.trust.map(|TrustFacts { score, receipts, issuers, .. }| {
        format!("  trust       {score}, from {receipts} receipt(s) of {issuers} issuer(s)")
    }));
    let proven = facts.reputation.iter().filter_map(|(category, score)| Some((category, (*score)?)));
    lines.extend(proven.map(|(category, score)| format!("  reputation  {score} in {category}")));
    lines.extend(
        facts
            .route
            .iter()
            .map(|link| format!("  delegated   by {} (decision {})", link.agent, link.decision)),
    );
    let (reason, message) = why.map(|why| (why.reason, why.message)).unzip();
    let json = json!({ "verdict": verdict, "reason": reason, "message": message, "facts": facts });
    Ok(Report::new(lines.join("\n"), json).passing(verdict != Verdict::Deny))
}
