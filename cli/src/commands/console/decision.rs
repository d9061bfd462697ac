//! One decision: what each rule needed and found, the evidence, its trace, and a replay.

use std::sync::Arc;

use anyhow::Result;
use maud::{Markup, html};
use serde::Deserialize;
use trustmesh_protocol::documents::{Request, Verdict};
use trustmesh_rules::{Finding, replay::Replayed, scores::Question};

use super::{
    Console, TRACE_ID, decisions,
    page::Page,
    parts::{self, Tone, grouped, prose},
};
use crate::commands::decisions::{
    evidence::Evidence,
    explain::{self, Grounds},
    log::Decided,
    replay,
};

#[derive(Deserialize)]
pub struct Asked {
    /// Its log index, or its `id`.
    index: String,
    #[serde(default)]
    replay: bool,
}

pub async fn show(console: Arc<Console>, asked: Asked) -> Result<Page> {
    let client = &console.client;
    let decided = Decided::find(client, &asked.index).await?;
    let Grounds { findings, question } = Grounds::of(client, &decided).await?;
    let replayed = if asked.replay { Some(replay::replay(client, &decided).await) } else { None };
    // Which receipts counted takes the agent's whole record to tell, so it comes with the replay.
    let evidence = match replayed {
        _ if question == Question::default() => None,
        Some(Ok(_)) => Some(Evidence::gather(client, &decided, &question).await?),
        _ => Some(Evidence::latest(client, &decided, &question).await?),
    };

    let title = format!("Decision {}", decided.logged.index);
    let body = html! {
        h1 { (title) }
        (answer(&console, &decided))
        section.card {
            h2 { "The rules" }
            @match &findings {
                Some(findings) => (rules(findings, decided.why.is_none())),
                None => {
                    p { (explain::POLICY_REPLACED) } (list("What was measured", &explain::measured(&decided)))
                }
            }
        }
        div.columns {
            section.card {
                h2 { "The evidence" }
                @match &evidence {
                    Some(evidence) => (receipts(&console, evidence)),
                    None => { p.quiet { "No score was looked at for this request." } }
                }
            }
            div {
                section.card id="replay" {
                    h2 { "Replay" }
                    @match &replayed {
                        Some(Ok(replayed)) => (outcome(&decided, replayed)),
                        Some(Err(refusal)) => (Tone::Waiting.notice(refusal)),
                        None => {
                            p.quiet {
                                "Derives the scores and the verdict again from the log. For admins and \
                                 auditors."
                            }
                        }
                    }
                    form action="decision#replay" {
                        input type="hidden" name="index" value=(decided.logged.index);
                        button name="replay" value="true" { "Replay" }
                    }
                }
                (record(&console, &decided))
            }
        }
    };
    Ok(Page::new("decisions", title, body))
}

fn answer(console: &Console, decided: &Decided) -> Markup {
    let (tone, _) = decisions::outcome(decided);
    let verdict = match decided.verdict {
        _ if decided.let_through_in_shadow() => "Shadow mode let it through",
        Verdict::Allow => "Allowed",
        Verdict::Deny => "Denied",
        Verdict::Pending => "Sent for approval",
    };
    html! {
        section class={ "card verdict " (tone.class()) } {
            h2 { (verdict) @if let Some(why) = &decided.why { " " span.reason { (why.reason) } } }
            p {
                "At " (parts::time(decided.at(), console.client.now())) ", " (console.names.agent(decided.agent))
                " asked " a href={ "decisions?world=" (decided.world) } { (decided.world) }
                " to let it " bdi { (decided.asked()) } "."
            }
            @if let Some(why) = &decided.why { p.why { (why.message) } }
        }
    }
}

fn rules(findings: &[Finding], allowed: bool) -> Markup {
    html! {
        table.stacks.rules {
            thead {
                tr {
                    th { span.unseen { "Result" } }
                    th { "Rule" }
                    th { "Needed" }
                    th { "Found" }
                    th { "What would change it" }
                }
            }
            tbody {
                @for it in findings {
                    tr {
                        td { (Tone::of(it.met).badge(if it.met { "met" } else { "not met" })) }
                        th scope="row" { (it.rule) }
                        td data-label="needed" { (prose(&it.needed)) }
                        td data-label="found" { (it.found) }
                        td.quiet { @if it.met == allowed { (it.change) } }
                    }
                }
            }
        }
    }
}

fn receipts(console: &Console, evidence: &Evidence) -> Markup {
    let (lowest, more) = evidence.lowest();
    html! {
        p.quiet {
            @if evidence.exact {
                "The receipts that counted, lowest first."
            } @else {
                "The latest receipts of that time and category that this key may read, lowest first. A \
                 replay shows which counted."
            }
        }
        @if lowest.is_empty() {
            p { "There were none." }
        } @else {
            table {
                thead { tr { th { "Issued" } th { "By" } th { "Category" } th.number { "Score" } } }
                tbody {
                    @for it in lowest {
                        tr {
                            td {
                                a href={ "receipt?index=" (it.index) } {
                                    (parts::time(it.issued_at, console.client.now()))
                                }
                            }
                            td { (console.names.issuer(it.issuer, it.world.as_ref())) }
                            td { (it.category) @if it.voided { " " (Tone::Plain.badge("voided")) } }
                            td.number { (super::receipts::score(it.score)) }
                        }
                    }
                }
            }
        }
        @if more > 0 { p.quiet { "And " (grouped(more as u64)) " more, none lower." } }
    }
}

fn outcome(decided: &Decided, replayed: &Replayed) -> Markup {
    html! {
        (Tone::of(replayed.differences.is_empty()).notice(replay::headline(decided, replayed)))
        (list("Differences", &replayed.differences))
        (list("Taken on record", &replayed.on_record))
    }
}

fn list(heading: &str, items: &[String]) -> Markup {
    html! { @if !items.is_empty() { h3 { (heading) } ul { @for item in items { li { (item) } } } } }
}

fn record(console: &Console, decided: &Decided) -> Markup {
    let trace = &decided.trace_id;
    let traced = !trace.is_empty() && trace.bytes().all(|byte| byte.is_ascii_hexdigit());
    html! {
        section.card {
            h2 { "On record" }
            dl {
                dt { "Trace" }
                dd {
                    @if traced {
                        a href=(console.trace_url.replace(TRACE_ID, trace)) rel="noreferrer" {
                            code { (trace) }
                        }
                    } @else {
                        "none was recorded"
                    }
                }
                dt { "Id" } dd { code { (decided.logged.header().id) } }
                dt { "Agent" } dd { code { (decided.agent) } }
                dt { "Policy" }
                dd { @match decided.policy { Some(index) => { "entry " (index) } None => "none", } }
                dt { "Scores as of" } dd { (grouped(decided.facts.log_size)) " entries" }
                @match &decided.request {
                    Request::Action(it) => {
                        dt { "Request id" } dd { code { (it.request_id) } }
                        dt { "Parameters' digest" } dd { code { (it.params_digest) } }
                    }
                    Request::Delegation(it) => {
                        dt { "Delegate" } dd { (console.names.agent(it.to)) ", until " (it.until) }
                    }
                    Request::Join => {}
                }
                @if let Some(disclosure) = &decided.facts.disclosure {
                    dt { "Disclosure" }
                    dd {
                        (disclosure.counted) " receipt(s) counted" @for warning in &disclosure.warnings {
                            "; " (warning)
                        }
                    }
                }
            }
        }
    }
}
