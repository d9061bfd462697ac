//! Every agent's measured trust against its declared trust, with the overstated first.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use futures::future::try_join_all;
use maud::{Markup, html};
use serde::Deserialize;
use trustmesh_api::scoring::{ListTrustRequest, TrustFacts};
use trustmesh_protocol::{Did, Reason, Result, Score, limits};

use super::{
    Console,
    decisions::{self, Filter},
    page::Page,
    parts::{Tone, empty, grouped, or_dash, prose},
    plots,
};
use crate::commands::{
    authority::attest::{Claim, Fault},
    decisions::log::unless,
};

const PAGE: usize = 100;
/// Agents that the mesh file leaves out are found in so many of the latest decisions, and as many denials.
const RECENT: usize = 250;

#[derive(Deserialize)]
pub struct Asked {
    #[serde(default)]
    skip: usize,
}

pub async fn show(console: Arc<Console>, Asked { skip }: Asked) -> anyhow::Result<Page> {
    let (any, denied) = (Filter::default(), Filter::outcome("denied"));
    let ((decided, _), (denials, _)) =
        tokio::try_join!(any.latest(&console, RECENT), denied.latest(&console, RECENT))?;
    let mut agents: BTreeSet<Did> = console.names.agents.keys().copied().collect();
    agents.extend(decided.iter().chain(&denials).map(|it| it.agent));

    let measured = unless(Reason::PermissionDenied, measure(&console, &agents).await)?;
    let only_own = measured.is_none();
    agents.retain(|agent| !only_own || *agent == console.client.did());
    let measured = match measured {
        Some(measured) => measured,
        None => measure(&console, &agents).await?,
    };
    let row = |agent: Did| {
        let facts = measured.get(&agent.to_string()).copied();
        let (measured, declared) =
            (facts.map(|it| Score::nearest(it.score)), console.names.declared_trust(agent));
        (agent, Claim { measured, declared }, facts)
    };
    let mut rows: Vec<_> = agents.into_iter().map(row).collect();
    rows.sort_by_key(|(_, claim, _)| urgency(*claim));

    let overstated = rows.iter().filter(|(_, claim, _)| claim.fault() == Some(Fault::Overstated)).count();
    let body = html! {
        h1 { "Agents" }
        p.lead {
            "Trust measured over the last " (console.window) ", against what is declared. "
            @if overstated > 0 { (grouped(overstated as u64)) " of " (grouped(rows.len() as u64)) " overstated." }
        }
        section.card {
            form.fields action="agent" role="search" {
                (decisions::agent_field(&console, "")) button { "Open" }
            }
            @if rows.is_empty() {
                (empty(
                    "No agents",
                    "An agent shows here once it has asked for something, or when `--mesh-file` lists it.",
                ))
            } @else {
                (table(&console, &rows[skip.min(rows.len())..]))
            }
            @if only_own {
                p.quiet { "Others' scores are for issuers, worlds' operators, admins and auditors." }
            } @else if console.names.agents.is_empty() && !rows.is_empty() {
                p.quiet {
                    (prose("These are the agents of the latest decisions. `--mesh-file` adds names and \
                     declared trust."))
                }
            }
            nav.pages aria-label="Pages" {
                @if skip > 0 { a href={ "?skip=" (skip.saturating_sub(PAGE)) } rel="prev" { "Previous" } }
                @if rows.len().saturating_sub(skip) > PAGE {
                    a href={ "?skip=" (skip + PAGE) } rel="next" { "Next" }
                }
            }
        }
    };
    Ok(Page::new("agents", "Agents", body))
}

async fn measure(console: &Console, agents: &BTreeSet<Did>) -> Result<HashMap<String, TrustFacts>> {
    let (subjects, mut calls) = (agents.iter().map(Did::to_string).collect::<Vec<_>>(), Vec::new());
    for subjects in subjects.chunks(limits::BATCH_ITEMS) {
        let request =
            ListTrustRequest { subjects: subjects.to_vec(), window: Some(console.window()), min_log_size: 0 };
        calls.push(console.client.rpc().list_trust(request));
    }
    Ok(try_join_all(calls).await?.into_iter().flat_map(|answer| answer.trust).collect())
}

/// Sorts the overstated first, then claims with nothing behind them; and within each, the worst first.
fn urgency(claim: Claim) -> impl Ord {
    let rank = match (claim.fault(), claim.declared) {
        (Some(Fault::Overstated), _) => 0,
        (Some(Fault::Unproven), Some(_)) => 1,
        (None, _) => 2,
        (Some(Fault::Unproven), None) => 3,
    };
    let measured = claim.measured.unwrap_or_default();
    (rank, std::cmp::Reverse(claim.declared.unwrap_or_default().less(measured)), measured)
}

pub fn status(claim: Claim) -> (Tone, &'static str) {
    match (claim.fault(), claim.declared) {
        (Some(Fault::Overstated), _) => (Tone::Bad, "overstated"),
        (Some(Fault::Unproven), _) => (Tone::Waiting, "unproven"),
        (None, Some(_)) => (Tone::Good, "borne out"),
        (None, None) => (Tone::Plain, "undeclared"),
    }
}

pub fn drift(claim: Claim) -> String {
    or_dash(claim.drift().map(|drift| format!("{drift:+.4}")))
}

fn table(console: &Console, rows: &[(Did, Claim, Option<TrustFacts>)]) -> Markup {
    html! {
        table.stacks {
            thead {
                tr {
                    th { "Agent" } th { "Standing" } th.fill { "Measured, with a mark at declared" }
                    th.number { "Measured" }
                    th.number { "Declared" }
                    th.number { "Drift" }
                    th.number { "Receipts" }
                }
            }
            tbody {
                @for (agent, claim, facts) in rows.iter().take(PAGE) {
                    @let (tone, word) = status(*claim);
                    tr {
                        th scope="row" { (console.names.agent(*agent)) }
                        td { (tone.badge(word)) }
                        td.fill { (plots::meter(claim.measured, claim.declared, tone)) }
                        td.number data-label="measured" { (or_dash(claim.measured)) }
                        td.number data-label="declared" { (or_dash(claim.declared)) }
                        td.number data-label="drift" { (drift(*claim)) }
                        td.number data-label="receipts" { (facts.map_or(0, |it| it.receipts)) }
                    }
                }
            }
        }
    }
}
