//! An agent's receipts with their states, and one receipt in full.

use std::sync::Arc;

use maud::{Markup, html};
use serde::Deserialize;
use serde_json::json;
use trustmesh_api::ledger::{Entry, ListLatestReceiptsRequest};
use trustmesh_protocol::{
    Did, Result, Score, Signed, Timestamp,
    documents::{Receipt, ReceiptState},
};

use super::{
    Console,
    page::Page,
    parts::{self, Tone, empty},
};
use crate::commands::directory::receipt::read::{self, Found};

const PAGE: usize = 50;

#[derive(Deserialize)]
pub struct Many {
    agent: String,
    before: Option<u64>,
}

#[derive(Deserialize)]
pub struct One {
    index: u64,
}

/// A receipt in its place in the log.
pub struct Listed {
    pub index: u64,
    pub logged_at: Timestamp,
    pub receipt: Signed<Receipt>,
    state: ReceiptState,
}

impl Listed {
    pub fn of(entry: &Entry, state: ReceiptState) -> Result<Self> {
        let (index, logged_at) = (entry.index, Timestamp::from_millis(entry.logged_at));
        Ok(Self { index, logged_at, receipt: Signed::parse(&entry.document)?, state })
    }

    pub fn issuer(&self, console: &Console) -> Markup {
        console.names.issuer(self.receipt.header().issuer, self.receipt.world.as_ref())
    }
}

/// The newest about an agent, and the `before` of older ones.
pub async fn latest(
    console: &Console,
    agent: Did,
    before: Option<u64>,
    count: usize,
) -> Result<(Vec<Listed>, Option<u64>)> {
    let request = ListLatestReceiptsRequest {
        subject: agent.to_string(),
        before,
        page_size: count as u32,
        min_log_size: 0,
    };
    let page = console.client.rpc().list_latest_receipts(request).await?;
    let listed =
        page.receipts.into_iter().map(|it| Listed::of(&it.entry.unwrap_or_default(), it.state.parse()?));
    Ok((listed.collect::<Result<_>>()?, page.next))
}

pub async fn list(console: Arc<Console>, Many { agent, before }: Many) -> anyhow::Result<Page> {
    let agent = console.names.find(&agent)?;
    let (receipts, next) = latest(&console, agent, before, PAGE).await?;
    let body = html! {
        h1 { "Receipts" }
        p.lead {
            "What issuers have said about " (console.names.agent(agent))
            ", newest first."
        }
        section.card {
            (table(&console, &receipts))
            nav.pages aria-label="Pages" {
                @if before.is_some() { a href={ "?agent=" (agent) } { "Newest" } }
                @if let Some(next) = next {
                    a href={ "?agent=" (agent) "&before=" (next) } rel="next" { "Older" }
                }
            }
        }
    };
    Ok(Page::new("agents", "Receipts", body))
}

pub async fn show(console: Arc<Console>, One { index }: One) -> anyhow::Result<Page> {
    let Found { receipt, logged_at, state, .. } = read::find(&console.client, index).await?;
    let (state, title) = (state.parse()?, format!("Receipt {index}"));
    let body = html! {
        h1 { (title) " " (badge(state)) }
        p.lead {
            (console.names.issuer(receipt.header().issuer, receipt.world.as_ref())) " gave "
            (console.names.agent(receipt.subject)) " " (score(receipt.score)) " in " (receipt.category) ", logged at "
            (parts::time(logged_at, console.client.now()))
            ". Its signature and its place in the log have been checked."
            @if let Some((_, id)) = receipt.world.as_ref().zip(receipt.task_id.as_deref()) {
                " It is about " a href=(parts::address("decision", &[("index", id)])) { "this decision" } "."
            }
        }
        section.card { h2 { "The signed document" } pre { (format!("{:#}", json!(*receipt))) } }
    };
    Ok(Page::new("agents", title, body))
}

pub fn table(console: &Console, receipts: &[Listed]) -> Markup {
    html! {
        @if receipts.is_empty() {
            (empty("No receipts", "There are none here that this key may read."))
        } @else {
            table.stacks {
                thead {
                    tr { th { "Logged" } th { "By" } th { "Category" } th.number { "Score" } th { "State" } }
                }
                tbody {
                    @for it in receipts {
                        tr {
                            td {
                                a href={ "receipt?index=" (it.index) } {
                                    (parts::time(it.logged_at, console.client.now()))
                                }
                            }
                            td { (it.issuer(console)) }
                            td { (it.receipt.category) }
                            td.number { (score(it.receipt.score)) }
                            td { (badge(it.state)) }
                        }
                    }
                }
            }
        }
    }
}

pub fn score(score: f64) -> Markup {
    html! { span.negative[score < f64::from(Score::NEUTRAL)] { (Score::nearest(score)) } }
}

fn badge(state: ReceiptState) -> Markup {
    let tone = match state {
        ReceiptState::Pending => Tone::Plain,
        ReceiptState::Disputed => Tone::Waiting,
        ReceiptState::Voided => Tone::Bad,
        ReceiptState::Finalized | ReceiptState::Anchored | ReceiptState::Replicated => Tone::Good,
    };
    tone.badge(state)
}
