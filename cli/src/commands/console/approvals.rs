//! The approvers' inbox. A yes or a no is for exactly what the page showed.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::Result;
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::{json, value::RawValue};
use trustmesh_api::admission::ListApprovalsRequest;
use trustmesh_protocol::{Did, Digest, documents::Approval, require};

use super::{
    Console,
    page::Page,
    parts::{Tone, empty, roughly},
};
use crate::commands::authority::approve::{self, Waiting};

const PAGE: usize = 20;

#[derive(Deserialize)]
pub struct Asked {
    #[serde(default)]
    start: u64,
}

/// The form under a request: every field of the document that is to be signed.
#[derive(Deserialize)]
pub struct Answer {
    decision: u64,
    agent: Did,
    digest: Digest,
    approved: bool,
}

pub async fn show(console: Arc<Console>, Asked { start }: Asked) -> Result<Page> {
    let request = ListApprovalsRequest { start, min_log_size: 0 };
    let page = console.client.rpc().list_approvals(request).await?;
    let next = page.requests.get(PAGE).and_then(|it| Some(it.decision.as_ref()?.index)).or(page.next);
    let body = html! {
        h1 { "Approvals" }
        p.lead {
            "Requests that have met every other rule and wait for this key, oldest first. A yes is for one \
             action, with exactly these parameters."
        }
        @if page.requests.is_empty() {
            section.card {
                (empty(
                    "Nothing waits for this key",
                    "A request comes here when its action's rule lists this key among its `approvers`.",
                ))
            }
        }
        @for request in page.requests.into_iter().take(PAGE) {
            @match Waiting::check(request) {
                Ok(waiting) => (card(&console, &waiting)?),
                Err(error) => (Tone::Bad.notice(format!("{error:#}"))),
            }
        }
        nav.pages aria-label="Pages" {
            @if let Some(next) = next { a href={ "?start=" (next) } rel="next" { "Next" } }
        }
    };
    Ok(Page::new("approvals", "Approvals", body))
}

/// The answer gets a page to itself. In the inbox, another request would move under the pointer of a second click.
pub async fn answer(
    console: Arc<Console>,
    Answer { decision, agent, digest, approved }: Answer,
) -> Result<Page> {
    let waiting = approve::find(&console.client, decision).await?;
    require!(
        (waiting.agent, waiting.params_digest) == (agent, digest),
        GrantMismatch,
        "decision {decision} is not the request that the page showed, so nothing was signed; load the inbox \
         again"
    );
    let index = console.client.submit(Approval { decision, agent, params_digest: digest, approved }).await?;
    let done = if approved { "Approved" } else { "Refused" };
    let logged = format!("{done} decision {decision}. The signed answer is entry {index} of the log.");
    let body = html! {
        h1 { (done) }
        (Tone::of(approved).notice(logged))
        section.card { (request(&console, &waiting)?) }
        p { a href="approvals" { "Back to the inbox" } }
    };
    Ok(Page::new("approvals", done, body))
}

fn card(console: &Console, waiting: &Waiting) -> Result<Markup> {
    let Waiting { decision, agent, params_digest, lapses_at, .. } = waiting;
    Ok(html! {
        section.card id={ "request-" (decision) } {
            (request(console, waiting)?)
            form.actions method="post" action="approvals" {
                input type="hidden" name="decision" value=(decision);
                input type="hidden" name="agent" value=(agent);
                input type="hidden" name="digest" value=(params_digest);
                button.primary name="approved" value="true" aria-label={ "Approve decision " (decision) } {
                    "Approve"
                }
                button name="approved" value="false" aria-label={ "Refuse decision " (decision) } { "Refuse" }
                span.quiet { "Lapses in " (roughly(*lapses_at - console.client.now())) "." }
            }
        }
    })
}

fn request(console: &Console, waiting: &Waiting) -> Result<Markup> {
    let Waiting { decision, agent, world, action, params, params_digest, facts, .. } = waiting;
    // Each value is a slice of the bytes that were hashed, and canonical JSON repeats no name.
    let fields: BTreeMap<String, &RawValue> = serde_json::from_str(params.get())?;
    Ok(html! {
        header {
            h2 { bdi { (action) } " " span.quiet { "in " (world) } } span.quiet { "Decision " (decision) }
        }
        p {
            "Asked by " (console.names.agent(*agent))
            @for link in &facts.route { ", on behalf of " (console.names.agent(link.agent)) }
            @if let Some(trust) = facts.trust { ", whose request rests on a trust of " (trust.score) }
            "."
        }
        @if fields.is_empty() { p { "It has no parameters." } } @else {
            dl.params { @for (name, value) in &fields { dt { (json!(name)) } dd { (value.get()) } } }
        }
        details {
            summary { "What is signed" }
            dl {
                dt { "Agent" } dd { code { (agent) } }
                dt { "Parameters" } dd { code.exact { (params.get()) } }
                dt { "Their SHA-256" } dd { code { (params_digest) } }
            }
        }
    })
}
