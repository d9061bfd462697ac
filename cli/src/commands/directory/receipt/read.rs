//! Reading receipts from the log.

use std::{fs, path::PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use trustmesh_api::ledger::{GetEntryRequest, ListReceiptsRequest};
use trustmesh_protocol::{
    Did, Duration, Name, Signed, Timestamp, Verified,
    checkpoint::LogProof,
    documents::{Receipt, ReceiptState},
    json, limits, require, spore,
};
use trustmesh_sdk::Client;

use crate::{connect::did_or_key_file, files, report::Report};

/// A receipt whose signature and proof have been checked.
pub struct Found {
    pub receipt: Verified<Receipt>,
    pub logged_at: Timestamp,
    pub state: String,
    proof: LogProof,
}

pub async fn find(client: &Client, index: u64) -> Result<Found> {
    let found = client.rpc().get_entry(GetEntryRequest { index: Some(index), ..Default::default() }).await?;
    require!(
        !found.state.is_empty(),
        NotFound,
        "entry {index} is not a receipt; see `trustmesh receipt list`"
    );
    let (entry, proof) = (found.entry.unwrap_or_default(), found.proof.parse::<LogProof>()?);
    let receipt = Verified::<Receipt>::parse(&entry.document)?;
    require!(proof.index == index, MerkleProofInvalid, "the proof is of entry {}, not {index}", proof.index);
    proof.verify(receipt.leaf_hash(), std::slice::from_ref(client.log_key()))?;
    Ok(Found { receipt, logged_at: Timestamp::from_millis(entry.logged_at), state: found.state, proof })
}

#[derive(clap::Args)]
pub struct Filter {
    /// The agent: a did:key, or the file of its private key [default: the caller]
    #[arg(value_parser = did_or_key_file)]
    subject: Option<Did>,
    /// Only this category
    #[arg(long)]
    category: Option<Name>,
    /// Only pending, disputed, finalized, anchored, replicated or voided
    #[arg(long)]
    state: Option<ReceiptState>,
}

impl Filter {
    fn request(&self, client: &Client, start: u64, page_size: usize) -> ListReceiptsRequest {
        ListReceiptsRequest {
            subject: self.subject.unwrap_or(client.did()).to_string(),
            category: self.category.as_deref().unwrap_or_default().to_owned(),
            state: self.state.map(|state| state.to_string()).unwrap_or_default(),
            start,
            page_size: page_size.min(limits::BATCH_ITEMS) as u32,
            min_log_size: 0,
        }
    }

    pub async fn count(self, client: &Client) -> Result<Report> {
        let count = client.rpc().list_receipts(self.request(client, 0, 1)).await?.count;
        Ok(Report::new(count.to_string(), json!({ "count": count })))
    }
}

#[derive(clap::Args)]
pub struct List {
    #[command(flatten)]
    filter: Filter,
    /// The log index to start from
    #[arg(long, value_name = "INDEX", default_value_t = 0)]
    start: u64,
    /// The most to list
    #[arg(long, value_name = "N", default_value = "100")]
    limit: std::num::NonZeroUsize,
}

impl List {
    pub async fn run(self, client: &Client) -> Result<Report> {
        let (mut text, mut receipts, mut next) = (String::new(), Vec::new(), Some(self.start));
        while let Some(start) = next.filter(|_| receipts.len() < self.limit.get()) {
            let request = self.filter.request(client, start, self.limit.get() - receipts.len());
            let page = client.rpc().list_receipts(request).await?;
            for listed in page.receipts {
                let (entry, state) = (listed.entry.unwrap_or_default(), listed.state);
                let (index, logged_at) = (entry.index, Timestamp::from_millis(entry.logged_at));
                let receipt = Signed::<Receipt>::parse(&entry.document)?;
                let (Receipt { category, score, .. }, issuer) = (receipt.body(), receipt.header().issuer);
                let time = logged_at.to_string();
                text += &format!("{index:<8} {time:<24} {state:<10} {category:<16} {score:<6} {issuer}\n");
                receipts.push(
                    json!({ "index": index, "loggedAt": logged_at, "state": state, "receipt": receipt }),
                );
            }
            next = page.next;
        }
        text.extend(next.map(|next| format!("There are more: add --start {next}")));
        Ok(Report::new(text, json!({ "receipts": receipts, "next": next })))
    }
}

#[derive(clap::Args)]
pub struct Show {
    /// The receipt's index in the log
    index: u64,
    /// Write receipt.json and receipt.tlog-proof here, for `trustmesh verify`
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

impl Show {
    pub async fn run(self, client: &Client) -> Result<Report> {
        let Self { index, out } = self;
        let Found { receipt, logged_at, state, proof } = find(client, index).await?;
        if let Some(folder) = out {
            fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
            files::write(&folder.join("receipt.json"), receipt.bytes())?;
            files::write(&folder.join("receipt.tlog-proof"), proof.to_string())?;
        }
        let receipt = json!(*receipt);
        Ok(Report::new(
            format!("Receipt {index} was logged at {logged_at}, and is {state}.\n\n{receipt:#}\n\n{proof}"),
            json!({ "index": index, "loggedAt": logged_at, "state": state, "receipt": receipt, "proof": proof.to_string() }),
        ))
    }
}

#[derive(clap::Args)]
pub struct Export {
    /// The receipt's index in the log
    index: u64,
    /// Put it in an envelope for this recipient, signed by the caller
    #[arg(long, value_name = "RECIPIENT")]
    to: Option<String>,
    /// How long the envelope lives, at most 24h
    #[arg(long, value_name = "SPAN", default_value = "1h", requires = "to")]
    lifetime: Duration,
}

impl Export {
    pub async fn run(self, client: &Client) -> Result<Report> {
        let Self { index, to, lifetime } = self;
        let found = find(client, index).await?;
        require!(
            found.state != ReceiptState::Voided.as_str(),
            StateConflict,
            "receipt {index} is voided, which an export could not say; use `trustmesh receipt show`"
        );
        let export = spore::export(&found.receipt)?;
        let text = match to {
            Some(recipient) => spore::seal(&export, client.key(), &recipient, client.now(), lifetime)?,
            None => json::to_canonical(&export)?,
        };
        let document: Value = serde_json::from_str(&text)?;
        Ok(Report::new(text, document))
    }
}
