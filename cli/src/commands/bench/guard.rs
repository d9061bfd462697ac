//! What the guard adds to a call, beyond the one call to the mesh that it must wait for.

use std::{
    env, fs,
    net::SocketAddr,
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use axum::{Router, routing::post};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;
use trustmesh_api::{
    admission::{Outcome, ReportRequest},
    gateway::AdmitRequest,
};
use trustmesh_protocol::{
    Name,
    documents::{Policy, Stage},
    token,
};
use trustmesh_sdk::{Client, new_id};

use super::{
    fleet::Fleet,
    meter::{Latencies, rounded},
};
use crate::{
    deployment::{NewWorld, random_hex},
    local::{Child, free_address},
};

const ORDER: &str = r#"{"amount":120,"item":"widget"}"#;
/// The ways take turns, so that a slow spell of the machine falls on all of them.
const ROUNDS: usize = 10;
const CALLS: usize = 20;

/// Median times, one call after another on a mesh that has nothing else to do. The guard is a process of its own.
pub async fn measure(fleet: &Fleet) -> Result<Value> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let (api, guard, folder) = (listener.local_addr()?, free_address(), tempfile::tempdir()?);
    let orders = Router::new().route("/orders", post(async |order: String| order));
    let _api = AbortOnDropHandle::new(tokio::spawn(axum::serve(listener, orders).into_future()));
    let slug: Name = format!("guard-{}", random_hex::<4>()).parse()?;
    let (world, _guard) = open(fleet, &slug, api, guard, folder.path()).await?;
    let agent = &fleet.recruit(1, 0.95).await?[0];
    let token = agent.token(&token::world_audience(agent.mesh(), &slug)).await?;

    let http = reqwest::Client::builder().no_proxy().build()?;
    let order = async |address: SocketAddr| {
        let request = http.post(format!("http://{address}/orders")).bearer_auth(&token);
        let request = request.header("content-type", "application/json").header("idempotency-key", new_id());
        let answer = request.body(ORDER).send().await?.text().await?;
        ensure!(answer == ORDER, "the order came back as {answer}");
        Ok(())
    };
    // The first call joins.
    order(guard).await?;
    let [mut direct, mut mesh, mut through] = [(); 3].map(|()| Vec::new());
    for _ in 0..ROUNDS {
        sample(&mut direct, || order(api)).await?;
        sample(&mut mesh, || admit(&world, &slug, &token)).await?;
        sample(&mut through, || order(guard)).await?;
    }
    let median = |samples| Latencies::of(samples).map(|latencies| latencies.ms(0.5));
    let (direct, mesh, through) = (median(direct)?, median(mesh)?, median(through)?);
    let added = rounded(through - direct - mesh);
    Ok(json!({ "direct_ms": direct, "mesh_ms": mesh, "through_ms": through, "added_ms": added }))
}

async fn sample<Call: Future<Output = Result<()>>>(
    samples: &mut Vec<Duration>,
    call: impl Fn() -> Call,
) -> Result<()> {
    for _ in 0..CALLS {
        let started = Instant::now();
        call().await?;
        samples.push(started.elapsed());
    }
    Ok(())
}

/// The two commits that a guard waits for: the decision, and its redemption. The report follows, as a guard's does.
async fn admit(world: &Client, slug: &Name, token: &str) -> Result<()> {
    let request = AdmitRequest {
        world: slug.to_string(),
        token: token.to_owned(),
        action: "order".to_owned(),
        params: ORDER.into(),
        request_id: new_id(),
        attempt: new_id(),
        ..Default::default()
    };
    let decided = world.rpc().admit(request).await?.decided.unwrap_or_default();
    ensure!(decided.refusal.is_none(), "the order was refused: {:?}", decided.refusal);
    let (world, decision_id) = (world.clone(), decided.decision.unwrap_or_default().id);
    let report = ReportRequest { decision_id, outcome: Outcome::Done.into(), result: ORDER.into() };
    tokio::spawn(async move { world.rpc().report(report).await });
    Ok(())
}

/// A client for a new world's key, and its guard.
async fn open(
    fleet: &Fleet,
    slug: &Name,
    api: SocketAddr,
    listen: SocketAddr,
    scratch: &Path,
) -> Result<(Client, Child)> {
    let (admin, folder) = (&fleet.admin, scratch.join("guard"));
    let new =
        NewWorld { slug: slug.clone(), category: "bench".parse()?, listen, endpoint: None, database: None };
    let config = new.create(&folder, admin, &fleet.options)?;
    let (key, record) = (config.key()?, config.settings.record);
    let policy = format!("world = '{slug}'\n[actions.order]\nseverity = 'medium'\nlimits.amount.max = 5000");
    admin.register_world(&key, record.clone()).await?;
    admin.approve_world(&record, Stage::Established).await?;
    admin.submit(Policy::from_toml(policy.as_bytes())?).await?;
    admin.check(slug, "", &Value::Null).await?;

    let settings = format!("upstream = 'http://{api}'\nroutes.'POST /orders'.action = 'order'");
    fs::write(folder.join(trustmesh_guard::SETTINGS_FILE), settings)?;
    let mut command = Command::new(env::current_exe()?);
    command
        .args(["guard", "run", "--stop-with-stdin"])
        .arg(&folder)
        .env_remove(trustmesh_runtime::monitor::VARIABLE);
    let mut guard = Child::spawn(&mut command, &scratch.join("guard.log"))?;
    guard.listening(listen).await?;
    Ok((admin.with_key(key), guard))
}
