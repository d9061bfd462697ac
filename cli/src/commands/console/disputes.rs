//! The receipts that their subjects have challenged, and an admin's ruling on each.

use std::sync::Arc;

use anyhow::Result;
use maud::{Markup, html};
use serde::Deserialize;
use trustmesh_api::{
    ledger::{Dispute, ListDisputesRequest},
    registry::GetDirectoryRequest,
};
use trustmesh_protocol::{
    Did, Reason, Signed, Timestamp,
    documents::{ReceiptChange, ReceiptState, Role},
    require,
};

use super::{
    Console,
    page::Page,
    parts::{self, Tone, empty, roughly},
    receipts::{self, Listed},
};
use crate::commands::decisions::log::unless;

const PAGE: u32 = 20;

#[derive(Deserialize)]
pub struct Asked {
    #[serde(default)]
    start: u64,
}

#[derive(Deserialize)]
pub struct Ruling {
    receipt: u64,
    subject: Did,
    state: ReceiptState,
    note: String,
}

pub async fn show(console: Arc<Console>, Asked { start }: Asked) -> Result<Page> {
    let (rpc, key) = (console.client.rpc(), console.client.did().to_string());
    let page = rpc.list_disputes(ListDisputesRequest { start, page_size: PAGE, min_log_size: 0 }).await?;
    let directory =
        unless(Reason::PermissionDenied, rpc.get_directory(GetDirectoryRequest::default()).await)?;
    let rules =
        directory.iter().flat_map(|it| &it.roles).any(|it| it.key == key && it.role == Role::Admin.as_str());
    let body = html! {
        h1 { "Disputes" }
        p.lead {
            "A disputed receipt goes on counting until an admin voids it."
            @if directory.is_none() { " This key sees only its own disputes." }
        }
        @if page.disputes.is_empty() {
            section.card {
                (empty(
                    "No open disputes",
                    "An agent has 24 hours to challenge a receipt, with `trustmesh receipt dispute`.",
                ))
            }
        }
        @for dispute in page.disputes { (card(&console, dispute, rules)?) }
        nav.pages aria-label="Pages" {
            @if let Some(next) = page.next { a href={ "?start=" (next) } rel="next" { "Next" } }
        }
    };
    Ok(Page::new("disputes", "Disputes", body))
}

pub async fn rule(console: Arc<Console>, Ruling { receipt, subject, state, note }: Ruling) -> Result<Page> {
    require!(state != ReceiptState::Disputed, ArgumentInvalid, "a ruling is `finalized` or `voided`");
    let index = console.client.submit(ReceiptChange { receipt, subject, state, note }).await?;
    let body = html! {
        h1 { "Ruled" }
        (Tone::Good.notice(format!("Receipt {receipt} is {state}. The ruling is entry {index} of the log.")))
        p { a href="disputes" { "Back to the disputes" } }
    };
    Ok(Page::new("disputes", "Ruled", body))
}

fn card(console: &Console, Dispute { dispute, receipt, lapses_at }: Dispute, rules: bool) -> Result<Markup> {
    let listed = Listed::of(&receipt.unwrap_or_default(), ReceiptState::Disputed)?;
    let (dispute, receipt) =
        (Signed::<ReceiptChange>::parse(&dispute.unwrap_or_default().document)?, &listed.receipt);
    let (lapses_at, now) = (lapses_at.parse::<Timestamp>()?, console.client.now());
    Ok(html! {
        section.card {
            header {
                h2 {
                    (console.names.agent(receipt.subject)) " disputes " a href={ "receipt?index=" (listed.index) } {
                        "receipt " (listed.index)
                    }
                }
                span.quiet { "It stands unless an admin rules within " (roughly(lapses_at - now)) }
            }
            p {
                (listed.issuer(console)) " gave it " (receipts::score(receipt.score)) " in " (receipt.category) " at "
                (parts::time(listed.logged_at, now)) "."
            }
            @if !dispute.note.is_empty() { blockquote { bdi { (dispute.note) } } }
            @if rules {
                form.fields method="post" action="disputes" {
                    input type="hidden" name="receipt" value=(listed.index);
                    input type="hidden" name="subject" value=(receipt.subject);
                    // A form's first button is what Enter in its field presses, and no ruling may be made by that.
                    button disabled hidden {}
                    label { "Note, for the log" input name="note" maxlength="1000" autocomplete="off"; }
                    button name="state" value="finalized" { "Let it stand" }
                    button name="state" value="voided" { "Void it" }
                }
            }
        }
    })
}
