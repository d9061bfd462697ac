//! The time of each command that talks to a mesh, as a whole process.

use std::{env, fs, time::Instant};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tokio::process::Command;
use trustmesh_sdk::new_id;

use super::{
    fleet::{CATEGORY, Fleet},
    meter::rounded,
    wide::Timings,
    world::{ACTION, WORLD},
};
use crate::{deployment::Deployment, files};

const RUNS: usize = 3;
const ADMIN: &str = "admin.pem";
const AGENT: &str = "agent.pem";

/// Runs a command in a mesh's folder, and gives its report.
async fn run(mesh: &Deployment, key: &str, arguments: &str) -> Result<Vec<u8>> {
    let mut command = Command::new(env::current_exe()?);
    command
        .args(arguments.split(' '))
        .args(["--json", "--data", ".", "--key", key])
        .current_dir(mesh.path(""));
    let output = command
        .env_remove("TRUSTMESH_GATEWAY")
        .env_remove("TRUSTMESH_CA")
        .env_remove("TRUSTMESH_LOG_KEY")
        .kill_on_drop(true)
        .output()
        .await?;
    let said = [output.stdout.as_slice(), &output.stderr].map(String::from_utf8_lossy).concat();
    ensure!(output.status.success(), "`trustmesh {arguments}` failed: {said}");
    Ok(output.stdout)
}

pub async fn time(fleet: &Fleet, mesh: &Deployment) -> Result<Timings> {
    let (mut timings, agent) = (Timings::of(RUNS), &fleet.recruit(1, 0.95).await?[0]);
    files::write(&mesh.path(AGENT), agent.key().to_pem())?;
    let decision = agent.grant(&new_id(), WORLD, ACTION, &json!({ "amount": 1 })).await?.index;
    let commands = [
        ("token", AGENT, String::new()),
        ("join", AGENT, format!(" {WORLD}")),
        ("state", AGENT, format!(" {WORLD}")),
        ("check", AGENT, format!(" {WORLD} {ACTION} amount:=1")),
        ("act", AGENT, format!(" {WORLD} {ACTION} amount:=1")),
        ("reputation", AGENT, format!(" --category {CATEGORY}")),
        ("trust", AGENT, String::new()),
        ("disclose", AGENT, " --audience elsewhere --out package.json".to_owned()),
        ("receipt list", AGENT, String::new()),
        ("decisions", AGENT, String::new()),
        ("explain", ADMIN, format!(" {decision}")),
        ("replay", ADMIN, format!(" {decision}")),
        ("world list", ADMIN, String::new()),
        ("issuer list", ADMIN, String::new()),
        ("policy report", ADMIN, format!(" {WORLD}")),
    ];
    for (name, key, arguments) in commands {
        timings.time(name, async |_| run(mesh, key, &format!("{name}{arguments}")).await).await?;
    }
    Ok(timings)
}

/// Entries a second: copied whole to a new mirror, and audited from it.
pub async fn mirror_and_audit(mesh: &Deployment) -> Result<(Value, Value)> {
    let started = Instant::now();
    run(mesh, ADMIN, "mirror copy").await?;
    let copied = Instant::now();
    let found: Value = serde_json::from_slice(&run(mesh, ADMIN, "audit --mirror copy").await?)?;
    let entries = found["entries"].as_f64().unwrap_or_default();
    let rate = |time: std::time::Duration| json!({ "s": rounded(time.as_secs_f64()), "per_s": (entries / time.as_secs_f64()).round() });
    let rates = (rate(copied - started), rate(copied.elapsed()));
    fs::remove_dir_all(mesh.path("copy"))?;
    Ok(rates)
}
