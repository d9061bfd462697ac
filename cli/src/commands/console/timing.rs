//! How long each page takes to load, for the benchmark.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value};
use trustmesh_protocol::{Did, Duration, Score};
use trustmesh_sdk::Client;

use super::{
    Console, JAEGER,
    decisions::Filter,
    names::{Declared, Names},
    receipts,
};

const LOADS: usize = 5;

/// The slowest of a few loads of each page, the first among them, in milliseconds. Every agent is in the mesh
/// file, and the pages about one are about the first, which must have a decision.
pub async fn time_pages(admin: &Client, agents: &[Did]) -> Result<Value> {
    let mut names = Names::default();
    for (nth, agent) in agents.iter().enumerate() {
        let name = format!("agent-{nth}").parse()?;
        names.agents.insert(*agent, Declared { name, trust: Some(Score::percent(90)), worlds: Vec::new() });
    }
    let console =
        Console { client: admin.clone(), names, window: Duration::minutes(5), trace_url: JAEGER.to_owned() };
    let agent = *agents.first().context("there is no agent")?;
    let mut filter = Filter { agent: agent.to_string(), ..Filter::default() };
    let decided = loop {
        let (mut found, next) = filter.latest(&console, 1).await?;
        match found.pop() {
            Some(decided) => break decided,
            None => filter.before = Some(next.context("the agent has no decision")?),
        }
    };
    let (index, at) = (decided.logged.index, decided.logged.at);
    let (receipts, _) = receipts::latest(&console, agent, None, 1).await?;
    let receipt = receipts.first().context("the agent has no receipt within reach")?.index;
    let pages = [
        ("overview", String::new()),
        ("overview_week", "?span=7d".to_owned()),
        ("agents", "agents".to_owned()),
        ("agent", format!("agent?agent={agent}")),
        ("receipts", format!("receipts?agent={agent}")),
        ("receipt", format!("receipt?index={receipt}")),
        ("decisions", "decisions".to_owned()),
        ("denials_at", format!("decisions?agent={agent}&outcome=denied&at={at}")),
        ("decision", format!("decision?index={index}")),
        ("replay", format!("decision?index={index}&replay=true")),
        ("approvals", "approvals".to_owned()),
        ("disputes", "disputes".to_owned()),
        ("shadow", "shadow".to_owned()),
    ];

    let ((url, serving), browser) = (console.open(0).await?, reqwest::Client::builder().no_proxy().build()?);
    let load_all = async {
        let mut figures = Map::new();
        for (name, page) in pages {
            let mut slowest = 0;
            for _ in 0..LOADS {
                let started = Instant::now();
                let response = browser.get(format!("{url}{page}")).send().await?;
                let (status, text) = (response.status(), response.text().await?);
                ensure!(status.is_success(), "the page {name} answered {status}: {text}");
                slowest = slowest.max(started.elapsed().as_millis() as u64);
            }
            figures.insert(format!("{name}_ms"), slowest.into());
        }
        Ok(figures.into())
    };
    tokio::select! {
        figures = load_all => figures,
        ended = serving => anyhow::bail!("the console stopped: {ended:?}"),
    }
}
