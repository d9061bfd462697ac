//! `trustmesh bench`: a mesh, as deployed, under load through its gateway.

mod actions;
mod baselines;
mod calls;
mod commands;
mod crowd;
mod evidence;
pub(super) mod fleet;
mod guard;
pub(super) mod meter;
mod oversized;
mod wide;
pub(super) mod world;

use std::{env, net::SocketAddr, time::Duration};

use anyhow::Result;
use serde_json::{Value, json};
use trustmesh_runtime::Service;

use self::{fleet::Fleet, meter::Processes};
use crate::{
    connect::Connect,
    local::{LocalMesh, free_address},
    report::Report,
};

/// Measure a fresh mesh on this machine, or one that is running, and check that nothing was lost
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trustmesh bench --quick\n  trustmesh bench --running --key admin.pem")]
pub struct Args {
    /// Use a smaller load, and leave out the restart and the audit
    #[arg(long)]
    quick: bool,
    /// How many entries the log holds when it is restarted and audited
    #[arg(long, default_value_t = 1_000_000, conflicts_with_all = ["quick", "running"])]
    entries: u64,
    /// Time each RPC and command instead, on a small mesh and on one of --entries
    #[arg(long, conflicts_with_all = ["quick", "running"])]
    wide: bool,
    /// Aim at a running mesh, with an admin's key. What the load adds to its log stays there
    #[arg(long)]
    running: bool,
    /// An address of this machine at which that mesh's gateway can reach the load's world [default: on loopback]
    #[arg(long, value_name = "IP:PORT", requires = "running")]
    world_address: Option<SocketAddr>,
    #[command(flatten)]
    connect: Connect,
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

const QUICK: Size = Size { agents: 1000, receipts: 100_000, history: 50_000, spell: Duration::from_secs(2) };
const FULL: Size =
    Size { agents: 10_000, receipts: 300_000, history: 100_000, spell: Duration::from_secs(8) };

pub async fn run(args: Args) -> Result<Report> {
    tokio::select! {
        () = super::interrupted()? => Ok(Report::new("Stopped.", json!({ "error": "stopped" })).passing(false)),
        figures = measure(args) => figures.map(|figures| Report::new(lines("", &figures), figures)),
    }
}

async fn measure(args: Args) -> Result<Value> {
    let size = if args.quick || args.wide { QUICK } else { FULL };
    let baseline = baselines::measure().await?;
    let mut mesh = if args.running { None } else { Some(fresh_mesh().await?) };
    let (admin, options) = match &mut mesh {
        Some(mesh) => (mesh.start().await?, mesh.deployment.client_options()?),
        None => (args.connect.client().await?, args.connect.options()?),
    };
    let world = args.world_address.unwrap_or_else(free_address);
    let mut fleet = Fleet::raise(admin, options, world, size.agents).await?;
    fleet.processes = mesh.as_ref().map(Processes::of).unwrap_or_default();

    let mut figures = json!({ "baseline": baseline });
    if let (Some(mesh), true) = (&mut mesh, args.wide) {
        figures["wide"] = wide::measure(&fleet, mesh, args.entries).await?;
        return Ok(figures);
    }
    figures["agents"] = size.agents.into();
    figures["ingest"] = evidence::ingest(&fleet, size.receipts).await?;
    figures["decide"] = actions::decide(&fleet, size.spell).await?;
    figures["act"] = actions::act(&fleet, size.spell).await?;
    figures["idle"] = actions::idle(&fleet).await?;
    figures["guard"] = guard::measure(&fleet).await?;
    figures["react"] = actions::react(&fleet).await?;
    figures["disclosure"] = evidence::disclosure(&fleet).await?;
    figures["disclosure"]["refusal"] = oversized::refusals(&fleet).await?;
    figures["score"] = evidence::growth(&fleet, size.history).await?;
    if let (Some(mesh), false) = (&mut mesh, args.quick) {
        evidence::fill(&fleet, args.entries).await?;
        figures["restart"] = evidence::restart(&fleet, mesh).await?;
        let agents: Vec<_> = fleet.agents.iter().map(|agent| agent.did()).collect();
        figures["console"] = super::console::timing::time_pages(&fleet.admin, &agents).await?;
        (figures["mirror"], figures["audit"]) = commands::mirror_and_audit(&mesh.deployment).await?;
    }
    fleet.check_nothing_is_lost().await?;
    Ok(figures)
}

async fn fresh_mesh() -> Result<LocalMesh> {
    let mesh = LocalMesh::prepare(&env::current_exe()?, None, None).await?;
    // All of the load comes from one address.
    mesh.deployment.configure(Service::Gateway, |config| {
        drop(config.settings.insert("calls_per_address".into(), 1_000_000.into()))
    })?;
    Ok(mesh)
}

/// One line for each figure, under its dotted key.
fn lines(key: &str, figure: &Value) -> String {
    match figure {
        Value::Object(figures) => {
            figures.iter().map(|(name, figure)| lines(&format!("{key}.{name}"), figure)).collect()
        }
        _ => format!("{:<40} {figure}\n", &key[1..]),
    }
}
