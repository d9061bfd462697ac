//! `trustmesh policy report`

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::ControlFlow,
};

use anyhow::Result;
use serde_json::json;
use trustmesh_api::ledger::ListDecisionsRequest;
use trustmesh_protocol::{Did, documents::Mode};
use trustmesh_sdk::Client;

use crate::{
    commands::decisions::{log::Decided, search::Search, table},
    report::Report,
};

/// Sum up what shadow mode let through and an enforced policy would have stopped
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trustmesh policy report payments --since 7d --key operator.pem")]
pub struct Args {
    /// The world
    world: String,
    #[command(flatten)]
    search: Search,
}

/// The requests of one kind that would have been stopped for one reason.
#[derive(Default)]
struct Group {
    count: u64,
    agents: BTreeSet<Did>,
    latest: u64,
}

pub async fn run(Args { world, search }: Args, client: &Client) -> Result<Report> {
    let (mut in_shadow, mut groups) = (0_u64, BTreeMap::<_, Group>::new());
    let count = |decided: Decided| {
        in_shadow += u64::from(decided.mode == Mode::Shadow);
        if let Some(why) = decided.why.as_ref().filter(|_| decided.let_through_in_shadow()) {
            let group = groups.entry((decided.asked(), why.reason)).or_default();
            (group.count, group.latest) = (group.count + 1, decided.logged.index);
            group.agents.insert(decided.agent);
        }
        ControlFlow::Continue(())
    };
    search.each(client, ListDecisionsRequest { world: world.clone(), ..Default::default() }, count).await?;

    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by_key(|(_, group)| std::cmp::Reverse(group.count));
    let stopped: u64 = groups.iter().map(|(_, group)| group.count).sum();
    let rows = groups.iter().map(|((asked, reason), Group { count, agents, latest })| {
        let (agents, latest) = (format!("{} agent(s)", agents.len()), format!("last in decision {latest}"));
        [count.to_string(), asked.clone(), reason.to_string(), agents, latest]
    });
    let text = format!(
        "Of the {in_shadow} decision(s) in shadow mode in {world} that this key may read, \
         an enforced policy would have stopped {stopped}.\n{}",
        table(rows)
    );
    let groups = groups.iter().map(|((asked, reason), Group { count, agents, latest })| {
        json!({ "request": asked, "reason": reason, "count": count, "agents": agents, "latest": latest })
    });
    let groups: Vec<_> = groups.collect();
    Ok(Report::new(
        text,
        json!({ "world": world, "decisions": in_shadow, "stopped": stopped, "groups": groups }),
    ))
}
