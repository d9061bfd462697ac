//! Finding decisions, newest first.

use std::sync::Arc;

use maud::{Markup, html};
use serde::Deserialize;
use trustmesh_api::ledger::ListLatestDecisionsRequest;
use trustmesh_protocol::{
    Duration, Result, Timestamp,
    documents::{Request, Verdict},
    refusal,
};

use super::{
    Console,
    page::Page,
    parts::{self, Tone, empty},
};
use crate::commands::decisions::{log::Decided, search::text};

const PAGE: usize = 50;
/// How many of the mesh file's names a form suggests.
const SUGGESTED: usize = 500;
/// Each outcome's word in an address and on the page, its verdict, and whether shadow mode let it through.
const OUTCOMES: [(&str, &str, &str, Option<bool>); 5] = [
    ("", "Any", "", None),
    ("allowed", "Allowed", "allow", None),
    ("denied", "Denied", "deny", Some(false)),
    ("pending", "Sent for approval", "pending", Some(false)),
    ("shadow", "Let through in shadow mode", "", Some(true)),
];

/// The form's fields, as they were typed.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Filter {
    pub agent: String,
    pub world: String,
    pub outcome: String,
    pub reason: String,
    pub at: String,
    pub before: Option<u64>,
}

impl Filter {
    pub fn outcome(outcome: &str) -> Self {
        Self { outcome: outcome.to_owned(), ..Self::default() }
    }

    /// The newest that match, and the `before` of older ones.
    pub async fn latest(&self, console: &Console, count: usize) -> Result<(Vec<Decided>, Option<u64>)> {
        let outcome = OUTCOMES.into_iter().find(|(word, ..)| word.eq_ignore_ascii_case(&self.outcome));
        let (.., verdict, shadow) = outcome.ok_or_else(|| {
            refusal!(ArgumentInvalid, "{:?} is not allowed, denied, pending or shadow", self.outcome)
        })?;
        let (agent, at) = (self.agent.trim(), self.at.trim());
        let request = ListLatestDecisionsRequest {
            agent: text((!agent.is_empty()).then(|| console.names.find(agent)).transpose()?),
            world: self.world.trim().to_ascii_lowercase(),
            verdict: verdict.to_owned(),
            reason: self.reason.trim().to_ascii_uppercase(),
            shadow,
            until: text((!at.is_empty()).then(|| end_of_minute(at, console.client.now())).transpose()?),
            before: self.before,
            page_size: count as u32,
            min_log_size: 0,
        };
        let page = console.client.rpc().list_latest_decisions(request).await?;
        Ok((page.decisions.iter().map(Decided::of).collect::<Result<_>>()?, page.next))
    }

    fn address(&self, at: &str, before: Option<u64>) -> String {
        let Self { agent, world, outcome, reason, .. } = self;
        let before = text(before);
        let query: [(&str, &str); 6] = [
            ("agent", agent),
            ("world", world),
            ("outcome", outcome),
            ("reason", reason),
            ("at", at),
            ("before", &before),
        ];
        parts::address("decisions", &query)
    }
}

/// The end of the minute that someone means. With no date it is the last such time; with no offset, UTC.
fn end_of_minute(typed: &str, now: Timestamp) -> Result<Timestamp> {
    let read =
        |text: &str| Timestamp::from_typed(text).or_else(|_| Timestamp::from_typed(&format!("{text}Z"))).ok();
    let padding = if typed.find(':') == Some(1) { "0" } else { "" };
    let on_day = |day: i64| read(&format!("{}T{padding}{typed}", parts::date(now + Duration::days(day))));
    let time = read(typed).or_else(|| (-2..=1).rev().filter_map(on_day).find(|time| *time <= now));
    let time = time.ok_or_else(|| {
        refusal!(ArgumentInvalid, "{typed:?} is not a time such as 14:02, 14:02+01:00 or 2027-01-02 14:02")
    })?;
    Ok(parts::next_minute(time))
}

pub async fn show(console: Arc<Console>, filter: Filter) -> anyhow::Result<Page> {
    let (decisions, next) = filter.latest(&console, PAGE).await?;
    let body = html! {
        h1 { "Decisions" }
        section.card {
            form.fields action="decisions" role="search" {
                (agent_field(&console, &filter.agent))
                label { "World" input name="world" value=(filter.world) autocomplete="off"; }
                label {
                    "Outcome"
                    select name="outcome" {
                        @for (word, name, ..) in OUTCOMES {
                            option value=(word) selected[word == filter.outcome] { (name) }
                        }
                    }
                }
                label { "Reason" input name="reason" value=(filter.reason) autocomplete="off"; }
                (time_field(&filter.at))
                button { "Find" }
            }
            @if !decisions.is_empty() {
                (table(&console, &decisions))
            } @else if next.is_some() {
                (empty(
                    "None so far",
                    "The search has stopped part of the way back. Go on to older ones, or name an agent or \
                     a time.",
                ))
            } @else {
                (empty("No decisions", "None that this key may read matches."))
            }
            nav.pages aria-label="Pages" {
                @if filter.before.is_some() || !filter.at.is_empty() {
                    a href=(filter.address("", None)) { "Newest" }
                }
                @if next.is_some() { a href=(filter.address(&filter.at, next)) rel="next" { "Older" } }
            }
        }
    };
    Ok(Page::new("decisions", "Decisions", body))
}

/// A few denials, under a form that finds others by agent and time.
pub fn denials(console: &Console, agent: &str, denials: &[Decided]) -> Markup {
    html! {
        form.fields action="decisions" role="search" {
            input type="hidden" name="outcome" value="denied";
            (agent_field(console, agent))
            (time_field(""))
            button { "Find" }
        }
        @if denials.is_empty() {
            (empty("No denials", "There is none that this key may read."))
        } @else {
            (brief(console, denials))
        }
    }
}

pub fn agent_field(console: &Console, typed: &str) -> Markup {
    html! {
        label {
            "Agent"
            input name="agent" value=(typed) list="agents" placeholder="name or did:key" autocomplete="off";
        }
        datalist id="agents" {
            @for agent in console.names.agents.values().take(SUGGESTED) { option value=(agent.name) {} }
        }
    }
}

fn time_field(typed: &str) -> Markup {
    html! {
        label { "At or before (UTC)" input name="at" value=(typed) placeholder="14:02" autocomplete="off"; }
    }
}

pub fn outcome(decided: &Decided) -> (Tone, &'static str) {
    match decided.verdict {
        _ if decided.let_through_in_shadow() => (Tone::Shadow, "shadow"),
        Verdict::Allow => (Tone::Good, "allowed"),
        Verdict::Deny => (Tone::Bad, "denied"),
        Verdict::Pending => (Tone::Waiting, "pending"),
    }
}

/// What was asked, and where.
fn request(decided: &Decided) -> Markup {
    html! {
        @match &decided.request {
            Request::Join => "join",
            Request::Action(it) => { bdi { (it.action) } }
            Request::Delegation(it) => { "delegate " bdi { (it.action) } }
        }
        " " span.quiet { "in " (decided.world) }
    }
}

fn link(console: &Console, decided: &Decided) -> Markup {
    html! {
        a href={ "decision?index=" (decided.logged.index) } {
            (parts::time(decided.logged.at, console.client.now()))
        }
    }
}

pub fn table(console: &Console, decisions: &[Decided]) -> Markup {
    html! {
        table.stacks {
            thead { tr { th { "Time" } th { "Agent" } th { "Request" } th { "Outcome" } th { "Reason" } } }
            tbody {
                @for it in decisions {
                    @let (tone, word) = outcome(it);
                    tr {
                        td { (link(console, it)) }
                        td { (console.names.agent(it.agent)) }
                        td.request { (request(it)) }
                        td { (tone.badge(word)) }
                        td { @if let Some(why) = &it.why { span.reason { (why.reason) } } }
                    }
                }
            }
        }
    }
}

/// For half a page, and decisions that all have one outcome.
fn brief(console: &Console, decisions: &[Decided]) -> Markup {
    html! {
        table.stacks {
            thead { tr { th { "Time" } th { "Agent" } th { "Request and reason" } } }
            tbody {
                @for it in decisions {
                    tr {
                        td { (link(console, it)) }
                        td { (console.names.agent(it.agent)) }
                        td.request { (request(it)) @if let Some(why) = &it.why { div.reason { (why.reason) } } }
                    }
                }
            }
        }
    }
}
