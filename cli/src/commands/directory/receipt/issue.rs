//! Logging receipts: one that is signed here, or files that were signed elsewhere.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};
use trustmesh_protocol::{
    Did, Duration, Name, Signed,
    documents::{Outcome, Receipt, ReceiptType},
    json, limits,
};
use trustmesh_sdk::Client;

use crate::{connect::did_or_key_file, files, report::Report};

#[derive(clap::Args)]
pub struct Issue {
    /// The agent: a did:key, or the file of its private key
    #[arg(value_parser = did_or_key_file)]
    subject: Did,
    /// The kind of work
    #[arg(long)]
    category: Name,
    /// From 0 to 1; below 0.5 speaks against the agent
    #[arg(long, allow_negative_numbers = true, value_parser = finite)]
    score: f64,
    /// success, partial or failure [default: failure below a score of 0.5, else success]
    #[arg(long)]
    outcome: Option<Outcome>,
    /// How many observations it sums up, from 1 to 100
    #[arg(long, value_name = "N")]
    observations: Option<u32>,
    /// How many agents took part
    #[arg(long, value_name = "N")]
    participants: Option<u32>,
    /// The amount that was settled
    #[arg(long, value_name = "AMOUNT", value_parser = finite)]
    value: Option<f64>,
    /// A finer mark from 0 to 100; may be repeated
    #[arg(long = "dimension", value_name = "NAME=MARK", value_parser = dimension)]
    dimensions: Vec<(String, f64)>,
    /// The issuer's name for the work
    #[arg(long, value_name = "ID")]
    task: Option<String>,
    /// Make it evidence for trust only, and only for this long, such as 15m
    #[arg(long, value_name = "SPAN")]
    expires_in: Option<Duration>,
    /// Anything else, as a JSON object
    #[arg(long, value_name = "JSON", value_parser = object)]
    metadata: Option<Map<String, Value>>,
    /// Its id, which no other receipt of this issuer can then take [default: a fresh one]
    #[arg(long)]
    id: Option<String>,
    /// Write the signed receipt here first, so that `receipt submit` can try it again
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

fn finite(text: &str) -> Result<f64> {
    text.parse().ok().filter(|number: &f64| number.is_finite()).context("it is not a number")
}

fn dimension(text: &str) -> Result<(String, f64)> {
    let (name, mark) = text.split_once('=').context("write it like quality=96")?;
    Ok((name.to_owned(), finite(mark)?))
}

fn object(text: &str) -> Result<Map<String, Value>> {
    Ok(json::parse(text.as_bytes())?)
}

impl Issue {
    pub async fn run(self, client: &Client) -> Result<Report> {
        let mut receipt = Receipt {
            observations: self.observations,
            participant_count: self.participants,
            value: self.value,
            dimensions: self.dimensions.into_iter().collect(),
            task_id: self.task,
            expires_at: self.expires_in.map(|span| client.now() + span),
            metadata: self.metadata.unwrap_or_default(),
            ..Receipt::new(
                ReceiptType::Attestation,
                self.subject,
                self.category,
                Outcome::Success,
                self.score,
            )
        };
        let by_score = if receipt.is_negative() { Outcome::Failure } else { Outcome::Success };
        receipt.outcome = self.outcome.unwrap_or(by_score);
        let id = self.id.unwrap_or_else(trustmesh_sdk::new_id);
        let receipt = Signed::sign(client.key(), client.now(), &id, client.mesh(), receipt)?;
        if let Some(path) = self.out {
            files::write(&path, receipt.bytes())?;
        }
        let index = client.append(vec![receipt.bytes().clone()]).await?.remove(0)?;
        let text = format!("Issued a receipt about {} (entry {index}).", self.subject);
        Ok(Report::new(text, json!({ "index": index, "receipt": receipt })))
    }
}

pub async fn submit(client: &Client, paths: &[PathBuf]) -> Result<Report> {
    // Every file is read first, so that a wrong path logs nothing.
    let read = |path: &PathBuf| Ok(Signed::<Receipt>::parse(&files::read(path)?));
    let receipts = paths.iter().map(read).collect::<Result<Vec<_>>>()?;
    let documents: Vec<_> = receipts.iter().flatten().map(|receipt| receipt.bytes().clone()).collect();
    let mut answers = Vec::new();
    for batch in documents.chunks(limits::BATCH_ITEMS) {
        answers.extend(client.append(batch.to_vec()).await?);
    }

    let (mut answers, mut text, mut results, mut all_logged) =
        (answers.into_iter(), String::new(), Vec::new(), true);
    for (path, receipt) in paths.iter().zip(receipts) {
        let answer = match receipt {
            Ok(_) => answers.next().context("the ledger gave too few results")?,
            Err(refusal) => Err(refusal),
        };
        all_logged &= answer.is_ok();
        let (line, mut result) = match answer {
            Ok(index) => (format!("entry {index}"), json!({ "index": index })),
            Err(refusal) => (refusal.to_string(), json!(refusal)),
        };
        let file = path.display().to_string();
        text += &format!("{file}: {line}\n");
        result["file"] = file.into();
        results.push(result);
    }
    Ok(Report::new(text, json!({ "results": results })).passing(all_logged))
}
