//! `trustmesh decisions`

use std::{num::NonZeroUsize, ops::ControlFlow};

use anyhow::Result;
use serde_json::json;
use trustmesh_api::ledger::ListDecisionsRequest;
use trustmesh_protocol::documents::Verdict;

use super::{
    log::Decided,
    search::{Search, text},
    table,
};
use crate::{connect::Connect, report::Report};

/// List the decisions that the caller may read, oldest first
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  trustmesh decisions --world payments --verdict deny --since 2h --key operator.pem"
)]
pub struct Args {
    /// Only in this world
    #[arg(long)]
    world: Option<String>,
    /// Only `allow`, `deny` or `pending`
    #[arg(long, value_parser = |text: &str| text.to_ascii_lowercase().parse::<Verdict>())]
    verdict: Option<Verdict>,
    #[command(flatten)]
    search: Search,
    /// The log index to start from
    #[arg(long, default_value_t = 0, value_name = "INDEX")]
    start: u64,
    /// The most to list
    #[arg(long, default_value = "1000")]
    limit: NonZeroUsize,
    #[command(flatten)]
    connect: Connect,
}

pub async fn run(Args { world, verdict, search, start, limit, connect }: Args) -> Result<Report> {
    let request =
        ListDecisionsRequest { world: text(world), verdict: text(verdict), start, ..Default::default() };
    let (client, mut found, mut next) = (connect.client().await?, Vec::new(), None);
    let keep = |decided: Decided| {
        if found.len() == limit.get() {
            next = Some(decided.logged.index);
            return ControlFlow::Break(());
        }
        found.push(decided);
        ControlFlow::Continue(())
    };
    search.each(&client, request, keep).await?;

    let mut lines = table(found.iter().map(|it| {
        let (index, at) = (it.logged.index.to_string(), it.at().to_string());
        [index, at, it.agent.to_string(), it.world.to_string(), it.asked(), it.answer()]
    }));
    lines.extend(
        next.map(|next| format!("There are more: go on with --start {next}, or narrow it with --since.")),
    );
    lines.extend(found.is_empty().then_some("No decision that this key may read matches."));
    let decisions: Vec<_> = found.iter().map(Decided::summary).collect();
    Ok(Report::new(lines, json!({ "decisions": decisions, "next": next })))
}
