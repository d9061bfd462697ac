//! `trustmesh reputation` and `trustmesh trust`: a mesh's scores, with their evidence.

use anyhow::Result;
use serde_json::{Value, json};
use trustmesh_api::scoring::{GetReputationRequest, GetTrustRequest, IssuerPart, Window};
use trustmesh_protocol::{Did, Duration, Name, Score};
use trustmesh_sdk::Client;

use crate::{
    connect::{Connect, did_or_key_file},
    report::Report,
};

pub const DEFAULT_WINDOW: &str = "5m";

/// Print an agent's long record, with its evidence
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trustmesh reputation --category benchmark --bar 0.7 --key agent.pem")]
pub struct Reputation {
    /// The agent [default: the caller]
    #[arg(value_parser = did_or_key_file)]
    agent: Option<Did>,
    /// Only this category
    #[arg(long)]
    category: Option<Name>,
    /// Also say when the score will fall below this, if nothing is added
    #[arg(long)]
    bar: Option<f64>,
    #[command(flatten)]
    connect: Connect,
}

impl Reputation {
    pub async fn run(self) -> Result<Report> {
        let client = self.connect.client().await?;
        Self::answer(&client, self.agent.unwrap_or(client.did()), self.category, self.bar).await
    }

    pub async fn answer(
        client: &Client,
        subject: Did,
        category: Option<Name>,
        bar: Option<f64>,
    ) -> Result<Report> {
        let category = category.as_deref().unwrap_or_default().to_owned();
        let request = GetReputationRequest { subject: subject.to_string(), category, bar, min_log_size: 0 };
        let answer = client.rpc().get_reputation(request).await?;

        let (mut text, mut reputations) = (String::new(), Vec::new());
        for it in &answer.reputations {
            let score = it.score.map(|score| format!("{} ", Score::nearest(score))).unwrap_or_default();
            let (lines, parts) = describe(&it.parts);
            text += &format!("{} {score}{}\n{lines}", it.category, it.label);
            if it.voided + it.revoked + it.passed_over > 0 {
                text += &format!(
                    "  left out: {} voided, {} revoked, {} passed over\n",
                    it.voided, it.revoked, it.passed_over
                );
            }
            let lapses_at = Some(&it.lapses_at).filter(|time| !time.is_empty());
            if let Some((bar, time)) = bar.zip(lapses_at) {
                text += &match it.score.is_some_and(|score| score >= bar) {
                    true => format!("  below {bar} by {time}, if nothing is added\n"),
                    false => format!("  does not clear {bar}\n"),
                };
            }
            let left_out =
                json!({ "voided": it.voided, "revoked": it.revoked, "passedOver": it.passed_over });
            reputations.push(json!({ "category": it.category, "score": it.score, "label": it.label, "issuers": parts, "leftOut": left_out, "lapsesAt": lapses_at }));
        }
        let text = if text.is_empty() { "UNPROVEN: no receipt in any category".to_owned() } else { text };
        Ok(Report::new(
            text,
            json!({ "subject": subject, "reputations": reputations, "logSize": answer.log_size }),
        ))
    }
}

/// Print an agent's recent conduct, with its evidence
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trustmesh trust --window 1h --key agent.pem")]
pub struct Trust {
    /// The agent [default: the caller]
    #[arg(value_parser = did_or_key_file)]
    agent: Option<Did>,
    /// How far back, at most 24h
    #[arg(long, default_value = DEFAULT_WINDOW)]
    window: Duration,
    #[command(flatten)]
    connect: Connect,
}

impl Trust {
    pub async fn run(self) -> Result<Report> {
        let client = self.connect.client().await?;
        Self::answer(&client, self.agent.unwrap_or(client.did()), self.window).await
    }

    pub async fn answer(client: &Client, subject: Did, span: Duration) -> Result<Report> {
        let window = Window { millis: span.millis(), ..Window::default() };
        let answer = client
            .rpc()
            .get_trust(GetTrustRequest {
                subject: subject.to_string(),
                window: Some(window),
                min_log_size: 0,
            })
            .await?;
        let (score, (lines, parts)) =
            (answer.trust.map(|trust| Score::nearest(trust.score)), describe(&answer.parts));
        let text = format!(
            "{}{} over {}\n{lines}",
            score.map(|score| format!("{score} ")).unwrap_or_default(),
            answer.label,
            span
        );
        Ok(Report::new(
            text,
            json!({ "subject": subject, "score": score, "label": answer.label, "issuers": parts, "logSize": answer.log_size }),
        ))
    }
}

fn describe(parts: &[IssuerPart]) -> (String, Vec<Value>) {
    let describe = |IssuerPart { issuer, receipts, weight, score }: &IssuerPart| {
        let line = format!("  {issuer}: {receipts} receipt(s), weight {weight:.2}, mean {score:.4}\n");
        (line, json!({ "issuer": issuer, "receipts": receipts, "weight": weight, "score": score }))
    };
    parts.iter().map(describe).unzip()
}
