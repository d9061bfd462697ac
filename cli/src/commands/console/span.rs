//! The stretch of time that counts are of, and what was stopped in it.

use maud::{Markup, html};
use serde::Deserialize;
use trustmesh_api::ledger::{CountDecisionsRequest, CountDecisionsResponse, ReasonCount};
use trustmesh_protocol::{Duration, Reason, Result, refusal};

use super::{
    Console,
    parts::{self, Tone, grouped},
    plots,
};
use crate::commands::decisions::log::unless;

const SPANS: [Span; 4] = [
    Span { name: "15m", words: "15 minutes", periods: 15, hourly: false },
    Span { name: "1h", words: "hour", periods: 60, hourly: false },
    Span { name: "24h", words: "24 hours", periods: 24, hourly: true },
    Span { name: "7d", words: "7 days", periods: 168, hourly: true },
];

#[derive(Deserialize)]
pub struct Asked {
    span: Option<String>,
}

#[derive(Clone, Copy)]
pub struct Span {
    name: &'static str,
    /// To follow "the last".
    pub words: &'static str,
    periods: u32,
    hourly: bool,
}

impl Asked {
    pub fn span_or(&self, usual: &str) -> Result<Span> {
        let name = self.span.as_deref().unwrap_or(usual);
        let found = SPANS.into_iter().find(|span| span.name.eq_ignore_ascii_case(name));
        found.ok_or_else(|| refusal!(ArgumentInvalid, "`span` is {name:?}; it must be 15m, 1h, 24h or 7d"))
    }
}

impl Span {
    pub fn period(self) -> Duration {
        if self.hourly { Duration::hours(1) } else { Duration::minutes(1) }
    }

    /// `None` for a key that runs no world and is no admin or auditor.
    pub async fn counts(self, console: &Console) -> Result<Option<CountDecisionsResponse>> {
        let request = CountDecisionsRequest { periods: self.periods, hourly: self.hourly, min_log_size: 0 };
        unless(Reason::PermissionDenied, console.client.rpc().count_decisions(request).await)
    }

    /// Links to the same page over each span.
    pub fn switch(self) -> Markup {
        html! {
            nav.switch aria-label="Span of time" {
                @for span in SPANS {
                    a href={ "?span=" (span.name) } aria-current=[(span.name == self.name).then_some("true")] {
                        (span.name)
                    }
                }
            }
        }
    }
}

/// Reasons with their counts, commonest first. Each leads to its decisions.
pub fn reasons(reasons: &[&ReasonCount], tone: Tone) -> Markup {
    let most = reasons.iter().map(|it| it.count).max().unwrap_or(1);
    let decisions = |it: &ReasonCount| {
        let (outcome, before) = (if it.shadow { "shadow" } else { "denied" }, (it.latest + 1).to_string());
        let query = [("outcome", outcome), ("world", &it.world), ("reason", &it.reason), ("before", &before)];
        parts::address("decisions", &query)
    };
    html! {
        table {
            thead {
                tr { th { "Reason" } th { "World" } th.wide { span.unseen { "Share" } } th.number { "Count" } }
            }
            tbody {
                @for it in reasons {
                    tr {
                        td { a.reason href=(decisions(it)) { (it.reason) } }
                        td { (it.world) }
                        td.wide { (plots::share(it.count as f64 / most as f64, tone)) }
                        td.number { (grouped(it.count)) }
                    }
                }
            }
        }
    }
}
