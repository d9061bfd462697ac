//! The receipts behind a decision's scores, as far as the caller may read them.

use std::collections::BTreeSet;

use serde::Serialize;
use trustmesh_api::ledger::{ListLatestReceiptsRequest, ListReceiptsRequest, ListedReceipt};
use trustmesh_protocol::{
    Did, Entry, Logged, Name, Reason, Result, Timestamp, documents::ReceiptState, limits,
};
use trustmesh_rules::{Scores, scores::Question};
use trustmesh_sdk::Client;

use super::{
    log::{self, Decided},
    table,
};

/// How many receipts are shown.
const SHOWN: usize = 20;
/// How many [`Evidence::latest`] reads.
const LATEST: u32 = 200;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Receipt {
    pub index: u64,
    pub issued_at: Timestamp,
    pub issuer: Did,
    pub world: Option<Name>,
    pub category: Name,
    pub score: f64,
    /// Whether it is voided now, and so may have been then; never said of one that counted.
    pub voided: bool,
}

impl Receipt {
    fn of(logged: &Logged) -> Option<Self> {
        let (Entry::Receipt(receipt), header) = (logged.entry(), logged.header()) else { return None };
        let (world, category) = (receipt.world.clone(), receipt.category.clone());
        let (index, issued_at, issuer) = (logged.index, header.issued_at, header.issuer);
        Some(Self { index, issued_at, issuer, world, category, score: receipt.score, voided: false })
    }
}

#[derive(Serialize)]
pub struct Evidence {
    /// Whether these are the ones that counted, and not merely the readable ones of the right time and category.
    pub exact: bool,
    receipts: Vec<Receipt>,
}

impl Evidence {
    pub async fn gather(client: &Client, decided: &Decided, question: &Question) -> Result<Self> {
        Ok(match log::unless(Reason::PermissionDenied, counted(client, decided, question).await)? {
            Some(receipts) => Self { exact: true, receipts },
            None => Self { exact: false, receipts: readable(client, decided, question).await? },
        })
    }

    /// Only the last few before the decision, which cost the same however long the agent's record is.
    pub async fn latest(client: &Client, decided: &Decided, question: &Question) -> Result<Self> {
        let (subject, before) = (decided.agent.to_string(), Some(decided.facts.log_size));
        let request = ListLatestReceiptsRequest { subject, before, page_size: LATEST, min_log_size: 0 };
        let page = client.rpc().list_latest_receipts(request).await?;
        Ok(Self { exact: false, receipts: bearing(page.receipts, decided, question)? })
    }

    /// Those to show, lowest first, and how many more there are.
    pub fn lowest(&self) -> (Vec<&Receipt>, usize) {
        let mut shown: Vec<_> = self.receipts.iter().collect();
        shown.sort_by(|a, b| a.score.total_cmp(&b.score).then(b.index.cmp(&a.index)));
        shown.truncate(SHOWN);
        (shown, self.receipts.len().saturating_sub(SHOWN))
    }

    pub fn text(&self) -> String {
        let heading = if self.exact {
            "The receipts that counted"
        } else {
            "The receipts of that time and category that this key may read (an auditor sees which counted)"
        };
        let (shown, more) = self.lowest();
        let mut lines = table(shown.iter().map(|it| {
            let from = it.world.as_ref().map_or(format!("from {}", it.issuer), |world| format!("in {world}"));
            [
                format!("entry {}", it.index),
                it.score.to_string(),
                it.category.to_string(),
                it.issued_at.to_string(),
                from,
                if it.voided { "voided" } else { "" }.to_owned(),
            ]
        }));
        lines.extend(shown.is_empty().then_some("  none\n"));
        lines.extend((more > 0).then(|| format!("  and {more} more, none lower; --json lists all\n")));
        format!("\n{heading}:\n{lines}")
    }
}

async fn counted(client: &Client, decided: &Decided, question: &Question) -> Result<Vec<Receipt>> {
    let (agent, mut scores, mut receipts) = (decided.agent, Scores::default(), Vec::new());
    let fold = |entry: &Logged| {
        scores.apply(entry);
        receipts.extend(Receipt::of(entry));
    };
    log::read_until(client, Some(agent), decided.facts.log_size, fold).await?;
    let recent =
        question.window.iter().flat_map(|window| scores.trust_evidence(&agent, window, decided.at()));
    let lasting =
        question.categories.iter().flat_map(|category| scores.reputation_evidence(&agent, Some(category)));
    let counted: BTreeSet<_> = recent.chain(lasting).collect();
    receipts.retain(|receipt| counted.contains(&receipt.index));
    Ok(receipts)
}

async fn readable(client: &Client, decided: &Decided, question: &Question) -> Result<Vec<Receipt>> {
    let (subject, page_size) = (decided.agent.to_string(), limits::BATCH_ITEMS as u32);
    let (mut receipts, mut next) = (Vec::new(), Some(0));
    while let Some(start) = next.filter(|start| *start < decided.facts.log_size) {
        let request =
            ListReceiptsRequest { subject: subject.clone(), start, page_size, ..Default::default() };
        let page = client.rpc().list_receipts(request).await?;
        receipts.extend(bearing(page.receipts, decided, question)?);
        next = page.next;
    }
    Ok(receipts)
}

/// Those of the right time and category.
fn bearing(listed: Vec<ListedReceipt>, decided: &Decided, question: &Question) -> Result<Vec<Receipt>> {
    let bears = |receipt: &Receipt| {
        let recent = question.window.as_ref().is_some_and(|window| {
            decided.at() - receipt.issued_at <= window.span && window.takes_in(&receipt.category)
        });
        receipt.index < decided.facts.log_size && (recent || question.categories.contains(&receipt.category))
    };
    let mut receipts = Vec::new();
    for ListedReceipt { entry, state } in listed {
        let voided = state == ReceiptState::Voided.as_str();
        receipts.extend(
            Receipt::of(&entry.unwrap_or_default().parse()?).filter(bears).map(|it| Receipt { voided, ..it }),
        );
    }
    Ok(receipts)
}
