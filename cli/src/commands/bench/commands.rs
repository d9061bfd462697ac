//! The time of each command that talks to a mesh, and of `judge`, as a whole process.

use std::{array, env, fmt::Display, fs, time::Instant};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tokio::process::Command;
use trustmesh_challenges::{Challenge, Language, solve};
use trustmesh_protocol::{Duration, Key, note::VerifierKey, wallet::WalletKey};
use trustmesh_sdk::{Client, new_id};

use super::{
    crowd::{self, Crowd},
    fleet::{CATEGORY, Fleet},
    meter::rounded,
    wide::Timings,
    world::{ACTION, WORLD},
};
use crate::{deployment::Deployment, files};

const RUNS: usize = 3;
const ADMIN: &str = "admin.pem";
const AGENT: &str = "agent.pem";
const APPROVER: &str = "approver.pem";
const ISSUER: &str = "issuer.pem";
const WITNESS: &str = "witness.pem";

/// A command, the key that runs it, and its arguments in each run.
type Timed = (&'static str, &'static str, [String; RUNS]);

fn same(arguments: impl Display) -> [String; RUNS] {
    array::from_fn(|_| arguments.to_string())
}

/// For a command that can be run only once on each of `objects`.
fn each(objects: &[impl Display], rest: &str) -> [String; RUNS] {
    array::from_fn(|nth| format!("{} {rest}", objects[nth]))
}

/// Runs a command in a mesh's folder, and gives its report.
async fn run(mesh: &Deployment, key: &str, arguments: &str) -> Result<Vec<u8>> {
    let mut command = Command::new(env::current_exe()?);
    command.args(arguments.split_whitespace()).arg("--json").current_dir(mesh.path(""));
    let output = command
        .envs([("TRUSTMESH_DATA", "."), ("TRUSTMESH_KEY", key)])
        .env_remove("TRUSTMESH_DATABASE")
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

pub async fn time(fleet: &Fleet, crowd: &Crowd, entries: u64, mesh: &Deployment) -> Result<Timings> {
    let (mut timings, agents) = (Timings::of(RUNS), fleet.recruit(RUNS + 1, 0.95).await?);
    let (agent, others) = (&agents[0], &agents[1..]);
    let keys =
        [(AGENT, agent), (APPROVER, &crowd.approver), (ISSUER, &fleet.issuers[0]), (WITNESS, &crowd.witness)];
    for (file, client) in keys {
        files::write(&mesh.path(file), client.key().to_pem())?;
    }
    files::write(&mesh.path("policy.toml"), crowd.policy(entries))?;
    let commands = [
        of_agents(agent, mesh).await?,
        of_authority(crowd, agent, mesh).await?,
        of_receipts(&fleet.issuers[0], agent, mesh).await?,
        of_admins(others, mesh)?,
        vec![("witness sign", WITNESS, same("seen")), ("leave", AGENT, same(WORLD))],
    ];
    for (name, key, arguments) in commands.into_iter().flatten() {
        timings.time(name, async |nth| run(mesh, key, &format!("{name} {}", arguments[nth])).await).await?;
    }
    Ok(timings)
}

async fn of_agents(agent: &Client, mesh: &Deployment) -> Result<Vec<Timed>> {
    agent.bind_wallet(1, &WalletKey::generate()).await?;
    let decision = agent.grant(&new_id(), WORLD, ACTION, &json!({ "amount": 1 })).await?.index;
    let rules = Challenge::FizzBuzz.statement(0_u64.into()).rules;
    files::write(&mesh.path("fizzbuzz.py"), solve(Challenge::FizzBuzz, &rules, Language::Python))?;
    Ok(vec![
        ("token", AGENT, same("")),
        ("wallet message", AGENT, same("")),
        ("wallet show", AGENT, same("")),
        ("world show", AGENT, same(WORLD)),
        ("join", AGENT, same(WORLD)),
        ("state", AGENT, same(WORLD)),
        ("check", AGENT, same(format!("{WORLD} {ACTION} amount:=1"))),
        ("act", AGENT, same(format!("{WORLD} {ACTION} amount:=1"))),
        ("reputation", AGENT, same(format!("--category {CATEGORY}"))),
        ("trust", AGENT, same("")),
        ("disclose", AGENT, same("--audience elsewhere --out package.json")),
        ("decisions", AGENT, same("")),
        ("explain", ADMIN, same(decision)),
        ("replay", ADMIN, same(decision)),
        ("judge", AGENT, same("fizzbuzz fizzbuzz.py")),
    ])
}

async fn of_authority(crowd: &Crowd, agent: &Client, mesh: &Deployment) -> Result<Vec<Timed>> {
    let (mut waiting, mut delegations) = (Vec::new(), Vec::new());
    for _ in 0..2 * RUNS {
        waiting.push(crowd.file(agent, &new_id()).await?);
    }
    for _ in 0..RUNS {
        let (to, until) = (Key::generate().did(), agent.now() + Duration::hours(1));
        delegations
            .extend(agent.delegate(WORLD, &[ACTION], to, until).await?.into_iter().map(|(index, _)| index));
    }
    files::write(&mesh.path("agents.toml"), format!("[agents.one]\nkey = '{AGENT}'\nworlds = ['{WORLD}']"))?;
    Ok(vec![
        ("apply", ADMIN, same("agents.toml")),
        ("attest", ADMIN, same("agents.toml --window 1h")),
        ("delegate", AGENT, same(format!("{WORLD} {ACTION} --to {}", Key::generate().did()))),
        ("undelegate", AGENT, each(&delegations, "")),
        ("approve list", APPROVER, same("")),
        ("approve show", APPROVER, same(waiting[0])),
        ("approve yes", APPROVER, each(&waiting[..RUNS], "")),
        ("approve no", APPROVER, each(&waiting[RUNS..], "")),
        ("policy show", AGENT, same(WORLD)),
        // For one agent, since their job is to read each decision that they are asked about.
        ("policy report", ADMIN, same(format!("{WORLD} --agent {AGENT}"))),
        ("policy test", ADMIN, same(format!("policy.toml --agent {AGENT}"))),
        ("policy apply", ADMIN, same("policy.toml")),
    ])
}

async fn of_receipts(issuer: &Client, agent: &Client, mesh: &Deployment) -> Result<Vec<Timed>> {
    let (mut logged, mut signed) = (Vec::new(), Vec::new());
    for nth in 0..RUNS {
        logged.push(issuer.issue(crowd::attestation(agent.did())?).await?);
        let file = format!("receipt-{nth}.json");
        files::write(&mesh.path(&file), issuer.sign(crowd::attestation(agent.did())?)?.bytes())?;
        signed.push(file);
    }
    Ok(vec![
        ("receipt issue", ISSUER, same(format!("{AGENT} --category {CATEGORY} --score 0.95"))),
        ("receipt submit", ISSUER, each(&signed, "")),
        ("receipt list", AGENT, same("")),
        ("receipt count", AGENT, same("")),
        ("receipt show", AGENT, same(logged[0])),
        ("receipt export", AGENT, same(format!("{} --to partner.example.com", logged[0]))),
        ("receipt dispute", AGENT, each(&logged, "--note timed")),
        ("receipt rule", ADMIN, each(&logged, "finalized --note timed")),
        ("receipt void", ADMIN, each(&logged, "--note timed")),
    ])
}

fn of_admins(seated: &[Client], mesh: &Deployment) -> Result<Vec<Timed>> {
    let keys = [(); RUNS].map(|()| Key::generate().did());
    let names = [(); RUNS].map(|()| format!("timed-{:08x}", rand::random::<u32>()));
    let mut log_keys = Vec::new();
    for (name, key) in names.iter().zip(keys) {
        let file = format!("{name}.vkey");
        files::write(&mesh.path(&file), VerifierKey::new(name, key)?.to_string())?;
        log_keys.push(file);
    }
    let folders = names.each_ref().map(|name| format!("{name} --slug {name} --category {CATEGORY}"));
    let roles = keys.map(|key| format!("auditor {key}"));
    Ok(vec![
        ("world init", ADMIN, folders),
        ("world register", ADMIN, each(&names, "")),
        ("world reject", ADMIN, each(&names, "")),
        ("world approve", ADMIN, same("world-0")),
        ("world list", ADMIN, same("")),
        ("world seats", ADMIN, same(WORLD)),
        ("world evict", ADMIN, array::from_fn(|nth| format!("{WORLD} {}", seated[nth].did()))),
        ("peer add", ADMIN, each(&log_keys, "")),
        ("peer list", ADMIN, same("")),
        ("peer remove", ADMIN, each(&names, "")),
        ("issuer approve", ADMIN, each(&keys, &format!("--category {CATEGORY}"))),
        ("issuer list", ADMIN, same("")),
        ("issuer revoke", ADMIN, each(&keys, "")),
        ("role grant", ADMIN, roles.clone()),
        ("role list", ADMIN, same("")),
        ("role withdraw", ADMIN, roles),
        ("suspend", ADMIN, each(&keys, "")),
        ("suspend list", ADMIN, same("")),
        ("suspend lift", ADMIN, each(&keys, "")),
    ])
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
