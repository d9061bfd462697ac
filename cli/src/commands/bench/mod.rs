//! `trustmesh bench`: a fresh mesh, as deployed, under load through its gateway.

mod actions;
mod baselines;
mod evidence;
mod fleet;
mod meter;
mod world;

use std::{env, time::Duration};

use anyhow::Result;
use serde_json::{Value, json};
use trustmesh_runtime::Service;

use self::fleet::Fleet;
use crate::{local::LocalMesh, report::Report};

/// Measure a fresh mesh on this machine, and check that nothing was lost
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trustmesh bench --quick")]
pub struct Args {
    /// Use a smaller load, and leave out the restart
    #[arg(long)]
    quick: bool,
    /// How many entries the log holds when it is restarted
    #[arg(long, default_value_t = 1_000_000, conflicts_with = "quick")]
    entries: u64,
}

/// How much of everything.
#[derive(Clone, Copy)]
struct Size {
    agents: usize,
    receipts: usize,
    /// The receipts about the one subject that has many.
    history: usize,
    /// How long each load runs.
    spell: Duration,
}

pub async fn run(args: Args) -> Result<Report> {
    tokio::select! {
        () = super::interrupted()? => Ok(Report::new("Stopped.", json!({ "error": "stopped" })).passing(false)),
        figures = measure(args) => figures.map(|figures| Report::new(lines("", &figures), figures)),
    }
}

async fn measure(Args { quick, entries }: Args) -> Result<Value> {
    let size = match quick {
        true => Size { agents: 1000, receipts: 100_000, history: 50_000, spell: Duration::from_secs(2) },
        false => Size { agents: 10_000, receipts: 300_000, history: 100_000, spell: Duration::from_secs(8) },
    };
    let mut mesh = LocalMesh::prepare(&env::current_exe()?, None, None).await?;
    // All of the load comes from one address.
    mesh.deployment.configure(Service::Gateway, |config| {
        drop(config.settings.insert("calls_per_address".into(), 1_000_000.into()))
    })?;
    let baseline = baselines::measure(&mesh.deployment.path("fsync")).await?;
    let admin = mesh.start().await?;
    let fleet = Fleet::raise(&mesh, admin, size.agents).await?;

    let mut figures = json!({ "baseline": baseline, "agents": size.agents });
    figures["ingest"] = evidence::ingest(&fleet, size.receipts).await?;
    figures["decide"] = actions::decide(&fleet, size.spell).await?;
    figures["act"] = actions::act(&fleet, size.spell).await?;
    figures["idle"] = actions::idle(&fleet).await?;
    figures["react"] = actions::react(&fleet).await?;
    figures["disclosure"] = evidence::disclosure(&fleet).await?;
    figures["score"] = evidence::growth(&fleet, size.history).await?;
    if !quick {
        figures["restart"] = evidence::restart(&fleet, &mut mesh, entries).await?;
    }
    fleet.check_nothing_is_lost().await?;
    Ok(figures)
}

/// One line for each figure, under its dotted key.
fn lines(key: &str, figure: &Value) -> String {
    match figure {
        Value::Object(figures) => {
            figures.iter().map(|(name, figure)| lines(&format!("{key}.{name}"), figure)).collect()
        }
        _ => format!("{:<28} {figure}\n", &key[1..]),
    }
}
