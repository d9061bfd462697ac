//! One agent: its scores against the bars, who says so, its denials and its receipts.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use anyhow::Result;
use maud::{Markup, html};
use serde::Deserialize;
use trustmesh_api::{
    registry::ListRecordsRequest,
    scoring::{GetReputationRequest, GetTrustResponse, IssuerPart, Reputation},
};
use trustmesh_protocol::{
    Did, Name, Reason, Refusal, Score, Signed,
    documents::{Policy, Threshold, WorldRecord},
};

use super::{
    Console, agents,
    decisions::{self, Filter},
    page::Page,
    parts::{Tone, empty, or_dash, tile},
    plots,
    receipts::{self, Listed},
};
use crate::commands::{
    authority::{attest::Claim, bars},
    decisions::log::Decided,
};

/// How many receipts and decisions are plotted.
const PLOTTED: usize = 200;
/// How many are listed.
const DENIALS: usize = 8;
const RECEIPTS: usize = 14;
/// The most worlds whose bars are shown.
const WORLDS: usize = 8;

#[derive(Deserialize)]
pub struct Asked {
    agent: String,
}

/// What only some keys may read about another.
struct Scores {
    trust: GetTrustResponse,
    reputations: Vec<Reputation>,
    policies: Vec<Policy>,
    bars: Vec<Threshold>,
    /// By their keys, which are issuers.
    worlds: HashMap<Did, Name>,
}

pub async fn show(console: Arc<Console>, asked: Asked) -> Result<Page> {
    let agent = console.names.find(&asked.agent)?;
    let [any, denied] = ["", "denied"].map(|it| Filter { agent: agent.to_string(), ..Filter::outcome(it) });
    let ((decided, _), (denials, _), (receipts, _)) = tokio::try_join!(
        any.latest(&console, PLOTTED),
        denied.latest(&console, DENIALS),
        receipts::latest(&console, agent, None, PLOTTED),
    )?;
    let scores = match Scores::read(&console, agent, &decided).await {
        Err(error)
            if error.downcast_ref().is_some_and(|it: &Refusal| it.reason == Reason::PermissionDenied) =>
        {
            None
        }
        scores => Some(scores?),
    };

    let name = console.names.of(agent);
    let typed = if console.names.agents.contains_key(&agent) { name.clone() } else { agent.to_string() };
    let claim = scores.as_ref().map(|scores| Claim {
        measured: scores.trust.trust.map(|it| Score::nearest(it.score)),
        declared: console.names.declared_trust(agent),
    });
    let body = html! {
        h1 { (name) @if let Some((tone, word)) = claim.map(agents::status) { " " (tone.badge(word)) } }
        p.lead { code { (agent) } }
        @if let Some((scores, claim)) = scores.as_ref().zip(claim) {
            div.tiles {
                (tile(&format!("Trust over {}", console.window), or_dash(claim.measured), None))
                (tile("Declared", or_dash(claim.declared), None))
                (tile("Drift", agents::drift(claim), None))
            }
            (history(&console, scores, &receipts, &decided))
            div.columns { (against_bars(&scores.bars)) (reputation(&console, scores)) }
        } @else {
            section.card {
                (empty(
                    "Its scores are not for this key",
                    "They are for the agent itself, issuers, worlds' operators, admins and auditors.",
                ))
            }
        }
        div.columns {
            section.card {
                header { h2 { "Latest denials" } a href={ "decisions?agent=" (agent) } { "All decisions" } }
                (decisions::denials(&console, &typed, &denials))
            }
            section.card {
                header { h2 { "Latest receipts" } a href={ "receipts?agent=" (agent) } { "All receipts" } }
                (receipts::table(&console, &receipts[..receipts.len().min(RECEIPTS)]))
            }
        }
    };
    Ok(Page::new("agents", name, body))
}

impl Scores {
    async fn read(console: &Console, agent: Did, decided: &[Decided]) -> Result<Self> {
        let (client, declared) = (&console.client, console.names.agents.get(&agent));
        let mut joined: BTreeSet<Name> = decided.iter().map(|it| it.world.clone()).collect();
        joined.extend(declared.iter().flat_map(|it| it.worlds.clone()));
        let joined: Vec<Name> = joined.into_iter().take(WORLDS).collect();

        let trust = bars::trust(client, agent, console.window()).await?;
        let request = GetReputationRequest { subject: agent.to_string(), ..Default::default() };
        let reputations = client.rpc().get_reputation(request).await?.reputations;
        let policies = bars::policies(client, &joined).await?;
        let bars = bars::thresholds(client, agent, &policies).await?;
        let mut worlds = HashMap::new();
        for world in client.rpc().list_records(ListRecordsRequest::default()).await?.worlds {
            let (_, record) = Signed::<WorldRecord>::parse(&world.record)?.into_parts();
            worlds.insert(record.world_key, record.slug);
        }
        Ok(Self { trust, reputations, policies, bars, worlds })
    }
}

fn history(console: &Console, scores: &Scores, receipts: &[Listed], decided: &[Decided]) -> Markup {
    let dots: Vec<_> = receipts.iter().rev().map(|it| (it.logged_at, it.receipt.score)).collect();
    let line: Vec<_> =
        decided.iter().rev().filter_map(|it| Some((it.logged.at, it.facts.trust?.score))).collect();
    let severities = scores.bars.iter().filter(|bar| !bar.name.contains('/'));
    let severities: Vec<_> = severities.map(|bar| (bar.name.as_str(), bar.needed)).collect();
    html! {
        section.card {
            h2 { "Trust over time" }
            @if dots.is_empty() {
                (empty(
                    "No evidence yet",
                    "Trust comes from receipts: clean actions in a world, or an attestor's readings.",
                ))
            } @else {
                (plots::trust(&dots, &line, &severities, console.client.now()))
            }
            @if !scores.trust.parts.is_empty() {
                h3 { "Each issuer's part, over the last " (console.window) }
                (parts(console, scores, &scores.trust.parts))
            }
        }
    }
}

fn against_bars(bars: &[Threshold]) -> Markup {
    html! {
        section.card {
            h2 { "Trust against the bars" }
            table.stacks {
                thead {
                    tr {
                        th { "Bar" }
                        th.fill { span.unseen { "Plot" } }
                        th.number { "Found" }
                        th.number { "Needed" }
                        th { span.unseen { "Result" } }
                    }
                }
                tbody {
                    @for bar in bars {
                        @let found = bar.facts.trust.map(|it| it.score);
                        @let (tone, word) = match bar.why {
                            None if found < Some(bar.needed) => (Tone::Good, "by reputation"),
                            None => (Tone::Good, "clears"),
                            Some(Reason::TrustUnproven) => (Tone::Waiting, "unproven"),
                            Some(_) => (Tone::Bad, "misses"),
                        };
                        tr {
                            td { bdi { (bar.name) } " " span.quiet { (bar.window) } }
                            td.fill { (plots::meter(found, [bar.needed], tone)) }
                            td.number data-label="found" { (or_dash(found)) }
                            td.number data-label="needed" { (bar.needed) }
                            td { (tone.badge(word)) }
                        }
                    }
                }
            }
        }
    }
}

fn reputation(console: &Console, scores: &Scores) -> Markup {
    let asked = scores.policies.iter().flat_map(|policy| policy.join.min_reputation.keys());
    let categories: BTreeSet<&str> =
        scores.reputations.iter().map(|it| it.category.as_str()).chain(asked.map(|it| &**it)).collect();
    let bars_in = |category: &str| -> Vec<(&Name, Score)> {
        scores
            .policies
            .iter()
            .filter_map(|it| Some((&it.world, *it.join.min_reputation.get(category)?)))
            .collect()
    };
    html! {
        section.card {
            h2 { "Reputation" }
            @if categories.is_empty() { (empty("Unproven", "It has no receipt in any category.")) }
            @for category in categories {
                @let found = scores.reputations.iter().find(|it| it.category == category);
                @let score = found.and_then(|it| it.score).map(Score::nearest);
                @let bars = bars_in(category);
                header {
                    h3 { (category) }
                    span.number {
                        @match score {
                            Some(score) => { (score) " " span.quiet { (score.label()) } } None => "unproven",
                        }
                    }
                }
                @let highest = bars.iter().map(|(_, bar)| *bar).max();
                @let tone = highest.map_or(Tone::Plain, |bar| Tone::of(score >= Some(bar)));
                (plots::meter(score, bars.iter().map(|(_, bar)| *bar), tone))
                @for (world, bar) in &bars { p.quiet { "To join, " (world) " asks for " (bar) "." } }
                @if let Some(found) = found {
                    @if !found.parts.is_empty() { (parts(console, scores, &found.parts)) }
                    @if found.voided + found.revoked > 0 {
                        p.quiet {
                            "Left out: " (found.voided) " voided, " (found.revoked) " from revoked issuers."
                        }
                    }
                }
            }
        }
    }
}

fn parts(console: &Console, scores: &Scores, parts: &[IssuerPart]) -> Markup {
    html! {
        table.parts {
            thead {
                tr { th { "Issuer" } th.number { "Receipts" } th.number { "Weight" } th.number { "Mean" } }
            }
            tbody {
                @for part in parts {
                    tr {
                        td {
                            @if let Ok(key) = part.issuer.parse::<Did>() {
                                (console.names.issuer(key, scores.worlds.get(&key)))
                            }
                        }
                        td.number { (part.receipts) }
                        td.number { (format!("{:.2}", part.weight)) }
                        td.number { (Score::nearest(part.score)) }
                    }
                }
            }
        }
    }
}
