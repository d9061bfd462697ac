//! Choosing decisions by agent and time.

use std::{ops::ControlFlow, str::FromStr};

use trustmesh_api::ledger::ListDecisionsRequest;
use trustmesh_protocol::{Did, Duration, Refusal, Result, Timestamp, limits, refusal, require};
use trustmesh_sdk::Client;

use super::log::Decided;
use crate::connect::did_or_key_file;

/// A time as people type it.
#[derive(Clone, Copy, Debug)]
enum When {
    At(Timestamp),
    Ago(Duration),
}

impl FromStr for When {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self> {
        if text.trim().eq_ignore_ascii_case("now") {
            return Ok(Self::Ago(Duration::default()));
        }
        // "2h" and "2h ago" are the same here, though the second reads as a negative span.
        let ago = |span: Duration| Self::Ago(Duration::from_millis(span.millis().abs()));
        Timestamp::from_typed(text).map(Self::At).or_else(|_| text.parse().map(ago)).map_err(|_| {
            refusal!(
                ArgumentInvalid,
                "{text:?} is not a date, a time with its offset or a span, such as 2027-01-02, 2027-01-02T09:00Z or 2h"
            )
        })
    }
}

#[derive(clap::Args)]
pub struct Search {
    /// Only this agent's: a did:key, or its key file
    #[arg(long, value_parser = did_or_key_file)]
    agent: Option<Did>,
    /// Only those logged from this time on: a date, a time with its offset, or a span ago such as 2h
    #[arg(long, value_name = "TIME")]
    since: Option<When>,
    /// Only those logged before this time
    #[arg(long, value_name = "TIME")]
    until: Option<When>,
}

impl Search {
    /// Visits the decisions that match both this and `request`, in log order, as far as the caller may read them.
    pub async fn each(
        &self,
        client: &Client,
        request: ListDecisionsRequest,
        mut visit: impl FnMut(Decided) -> ControlFlow<()>,
    ) -> Result<()> {
        let now = client.now();
        let [since, until] = [self.since, self.until].map(|when| match when? {
            When::At(time) => Some(time),
            When::Ago(span) => Some(now - span),
        });
        if let Some((since, until)) = since.zip(until) {
            require!(since <= until, ArgumentInvalid, "--since, {since}, is after --until, {until}");
        }
        let (mut next, page_size) = (Some(request.start), limits::BATCH_ITEMS as u32);
        let request = ListDecisionsRequest {
            agent: text(self.agent),
            since: text(since),
            until: text(until),
            page_size,
            ..request
        };
        while let Some(start) = next {
            let page = client.rpc().list_decisions(ListDecisionsRequest { start, ..request.clone() }).await?;
            for entry in &page.decisions {
                if visit(Decided::of(entry)?).is_break() {
                    return Ok(());
                }
            }
            next = page.next;
        }
        Ok(())
    }
}

/// An optional field of a request.
pub fn text(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}
