//! The first page: how the mesh is doing, and the way to any one denial.

use std::sync::Arc;

use anyhow::Result;
use maud::{Markup, html};
use trustmesh_api::{
    admission::ListApprovalsRequest,
    gateway::{ListWorldsRequest, ListWorldsResponse},
    ledger::{CosignerProgress, CountDecisionsResponse, ListCosignersRequest, ListDisputesRequest, Period},
};
use trustmesh_protocol::{Reason, Timestamp, documents::Verdict};

use super::{
    Console,
    decisions::{self, Filter},
    page::Page,
    parts::{Tone, empty, grouped, roughly, tile},
    plots,
    span::{self, Asked, Span},
};
use crate::commands::decisions::log::unless;

/// How many rows each list has.
const DENIALS: usize = 10;
const REASONS: usize = 6;
const WORLDS: usize = 50;

pub async fn show(console: Arc<Console>, asked: Asked) -> Result<Page> {
    let (span, rpc, denied) = (asked.span_or("1h")?, console.client.rpc(), Filter::outcome("denied"));
    let (counts, denials, worlds, inbox, disputes, cosigners) = tokio::join!(
        span.counts(&console),
        denied.latest(&console, DENIALS),
        rpc.list_worlds(ListWorldsRequest::default()),
        rpc.list_approvals(ListApprovalsRequest::default()),
        rpc.list_disputes(ListDisputesRequest::default()),
        rpc.list_cosigners(ListCosignersRequest::default()),
    );
    let (counts, (denials, _), worlds, disputes) = (counts?, denials?, worlds?, disputes?);
    let cosigners = unless(Reason::PermissionDenied, cosigners)?.map(|it| it.cosigners);
    // The keys that may list cosigners are those that see every dispute.
    let (inbox, whose_disputes) =
        (inbox?, if cosigners.is_some() { "Open disputes" } else { "Your disputes" });
    let so_many =
        |count: usize, next: Option<u64>| format!("{count}{}", if next.is_some() { "+" } else { "" });
    let body = html! {
        header.heading { h1 { "Overview" } @if counts.is_some() { (span.switch()) } }
        div.tiles {
            @if let Some(counts) = &counts {
                @let sum = |of: fn(&Period) -> u64| grouped(counts.periods.iter().map(of).sum());
                (tile("Allowed", sum(|it| it.allowed), Some("decisions?outcome=allowed")))
                (tile("Denied", sum(|it| it.denied), Some("decisions?outcome=denied")))
                (tile("Would be stopped", sum(|it| it.shadowed), Some("shadow")))
            }
            (tile("Waiting for you", so_many(inbox.requests.len(), inbox.next), Some("approvals")))
            (tile(whose_disputes, so_many(disputes.disputes.len(), disputes.next), Some("disputes")))
            (tile("Entries in the log", grouped(disputes.log_size), None))
        }
        (verdicts(counts.as_ref(), span))
        div.columns {
            section.card { h2 { "Latest denials" } (decisions::denials(&console, "", &denials)) }
            div {
                @if let Some(counts) = &counts { (reasons(counts, span)) }
                (announced(&console, &worlds))
                @if let Some(cosigners) = &cosigners { (copies(&console, cosigners, disputes.log_size)) }
            }
        }
    };
    Ok(Page::new("./", "Overview", body))
}

fn verdicts(counts: Option<&CountDecisionsResponse>, span: Span) -> Markup {
    let quiet = |it: &Period| it.allowed + it.denied + it.pending + it.shadowed == 0;
    html! {
        section.card {
            h2 { "Verdicts in the last " (span.words) }
            @match counts {
                None => (empty(
                    "This key sees only its own part",
                    "Decisions are counted for a world's operator, and for admins and auditors.",
                )),
                Some(counts) if counts.periods.iter().all(quiet) => (empty(
                    "Nothing was decided",
                    "Each join and action will show here. `trustmesh dev --sample` runs a small fleet to \
                     look at.",
                )),
                Some(counts) => (plots::verdicts(&counts.periods, span.period())),
            }
        }
    }
}

fn reasons(counts: &CountDecisionsResponse, span: Span) -> Markup {
    let denials = counts.reasons.iter().filter(|it| !it.shadow && it.verdict == Verdict::Deny.as_str());
    let denials: Vec<_> = denials.take(REASONS).collect();
    html! {
        section.card {
            h2 { "Commonest reasons for denial" }
            @if denials.is_empty() {
                p.quiet { "Nothing was denied in the last " (span.words) "." }
            } @else {
                (span::reasons(&denials, Tone::Bad))
            }
        }
    }
}

fn announced(console: &Console, ListWorldsResponse { worlds, .. }: &ListWorldsResponse) -> Markup {
    let tone = |liveness: &str| match liveness {
        "live" => Tone::Good,
        "offline" => Tone::Bad,
        _ => Tone::Waiting,
    };
    let silence = |since: &str| since.parse().ok().map(|it: Timestamp| roughly(console.client.now() - it));
    let mut worlds: Vec<_> = worlds.iter().collect();
    worlds.sort_by_key(|world| tone(&world.liveness) == Tone::Good);
    html! {
        section.card {
            h2 { "Worlds" }
            @if worlds.is_empty() {
                p.quiet { "No world has announced itself." }
            } @else {
                table {
                    thead { tr { th { "World" } th { "State" } th.number { "Last heard" } } }
                    tbody {
                        @for world in worlds.iter().take(WORLDS) {
                            tr {
                                td {
                                    a href={ "decisions?world=" (world.slug) } { (world.slug) }
                                    @if world.name != world.slug { " " bdi.quiet { (world.name) } }
                                }
                                td { (tone(&world.liveness).badge(&world.liveness)) }
                                td.number {
                                    @if let Some(silence) = silence(&world.last_seen) { (silence) " ago" }
                                }
                            }
                        }
                    }
                }
            }
            @if worlds.len() > WORLDS { p.quiet { code { "trustmesh world list" } " has the rest." } }
        }
    }
}

fn copies(console: &Console, cosigners: &[CosignerProgress], log_size: u64) -> Markup {
    let lag = |since: i64| roughly(console.client.now() - Timestamp::from_millis(since));
    html! {
        section.card {
            h2 { "Witnesses and mirrors" }
            @if cosigners.is_empty() {
                p.quiet {
                    "Nobody else vouches for this log. See " code { "trustmesh witness" } " and "
                    code { "trustmesh mirror" } "."
                }
            } @else {
                table {
                    thead { tr { th { "Role" } th { "Key" } th.number { "Behind by" } } }
                    tbody {
                        @for it in cosigners {
                            tr {
                                td { (it.role) }
                                td { @if let Ok(key) = it.key.parse() { (console.names.issuer(key, None)) } }
                                td.number {
                                    @match it.behind_since {
                                        _ if it.size == 0 => (Tone::Waiting.badge("has not signed")),
                                        None => (Tone::Good.badge("up to date")),
                                        Some(since) => {
                                            (grouped(log_size.saturating_sub(it.size))) " entries, " (lag(since))
                                        }
                                    }
                                }
                            }
                        }
                    }
                }
            }
        }
    }
}
