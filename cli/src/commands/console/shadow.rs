//! What shadow mode let through, and an enforced policy would have stopped.

use std::sync::Arc;

use anyhow::Result;
use maud::html;

use super::{
    Console,
    decisions::{self, Filter},
    page::Page,
    parts::{Tone, empty, grouped, prose},
    span::{self, Asked},
};

const SHOWN: usize = 20;

pub async fn show(console: Arc<Console>, asked: Asked) -> Result<Page> {
    let (span, shadow) = (asked.span_or("24h")?, Filter::outcome("shadow"));
    let (counts, (latest, next)) = tokio::try_join!(span.counts(&console), shadow.latest(&console, SHOWN))?;
    let reasons: Vec<_> =
        counts.iter().flat_map(|it| &it.reasons).filter(|it| it.shadow).take(SHOWN).collect();
    let stopped: u64 = counts.iter().flat_map(|it| &it.periods).map(|it| it.shadowed).sum();
    let body = html! {
        header.heading { h1 { "Shadow mode" } @if counts.is_some() { (span.switch()) } }
        p.lead { "Requests that went ahead, and that the same policy would have stopped if it were enforced." }
        @if !reasons.is_empty() {
            section.card {
                h2 { (grouped(stopped)) " in the last " (span.words) }
                (span::reasons(&reasons, Tone::Shadow))
                p.quiet { (prose("`trustmesh policy report WORLD` splits these by action and agent.")) }
            }
        }
        section.card {
            @if latest.is_empty() && next.is_none() {
                (empty(
                    "Nothing would have been stopped",
                    "A policy with `mode = \"shadow\"` logs each verdict and lets the agent through, so \
                     that it can be tried first.",
                ))
            } @else {
                header { h2 { "The latest" } a href="decisions?outcome=shadow" { "All of them" } }
                (decisions::table(&console, &latest))
            }
        }
    };
    Ok(Page::new("shadow", "Shadow mode", body))
}
