//! Deciding and acting: how many a second, how soon, and how soon a bad receipt tells.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tokio::{task::JoinSet, time::Instant};
use trustmesh_api::gateway::{ActRequest, DecideRequest};
use trustmesh_protocol::Reason;
use trustmesh_sdk::{Client, new_id};

use super::{
    fleet::{Fleet, side_by_side, skewed},
    meter::{Latencies, rounded},
    world::{ACTION, WORLD},
};

/// Calls in flight when the mesh is driven as fast as it goes.
const IN_FLIGHT: usize = 512;
/// Decisions a second when latency is measured.
const STEADY_RATE: u32 = 5000;
/// That rate is kept up for this many spells, which take in the kernel's writeback and a follower's snapshot.
const STEADY_SPELLS: u32 = 4;
/// How often the open loop sends what has come due.
const TICK: Duration = Duration::from_millis(1);

/// Asks for one action, and says whether it was allowed. Any refusal but a denial on trust ends the run.
async fn ask(agent: &Client, carry: bool, answered: &AtomicU64) -> Result<bool> {
    let (world, action, request_id) = (WORLD.to_owned(), ACTION.to_owned(), new_id());
    let params = format!(r#"{{"amount":{},"item":"widget"}}"#, rand::random_range(1..5000)).into();
    let answer = match carry {
        true => {
            agent.rpc().act(ActRequest { world, action, params, request_id, min_log_size: 0 }).await.map(drop)
        }
        false => agent
            .rpc()
            .decide(DecideRequest { world, action, params, request_id, min_log_size: 0 })
            .await
            .map(drop),
    };
    answered.fetch_add(1, Ordering::Relaxed);
    match answer {
        Err(refusal) if refusal.reason == Reason::TrustBelowThreshold => Ok(false),
        answer => Ok(answer.map(|()| true)?),
    }
}

async fn flat_out(fleet: &Fleet, carry: bool, spell: Duration) -> Result<Value> {
    let (before, ends) = (fleet.processes.read(), Instant::now() + spell);
    let callers = (0..IN_FLIGHT).map(|_| {
        let (agents, answered) = (fleet.agents.clone(), fleet.decisions.clone());
        async move {
            let (mut asked, mut allowed) = (0, 0);
            while Instant::now() < ends {
                allowed += u64::from(ask(&agents[skewed(agents.len())], carry, &answered).await?);
                asked += 1;
            }
            Ok((asked, allowed))
        }
    });
    let (asked, allowed) = side_by_side(callers)
        .await?
        .into_iter()
        .fold((0, 0), |sum, counts| (sum.0 + counts.0, sum.1 + counts.1));
    // A denied action is never carried, so it is no whole action.
    let mut figures = fleet.processes.since(&before, if carry { allowed } else { asked });
    figures["denied"] = rounded(1.0 - allowed as f64 / asked as f64).into();
    Ok(figures)
}

pub async fn decide(fleet: &Fleet, spell: Duration) -> Result<Value> {
    let mut figures = flat_out(fleet, false, spell).await?;
    // Open loop: each call is timed from when it was due, so a stall counts against all that it holds up.
    let (mut calls, mut samples, started) = (JoinSet::new(), Vec::new(), Instant::now());
    for nth in 0..STEADY_RATE * STEADY_SPELLS * spell.as_secs() as u32 {
        let due = started + Duration::from_secs(1) * nth / STEADY_RATE;
        if due > Instant::now() {
            samples.extend(std::iter::from_fn(|| calls.try_join_next()));
            tokio::time::sleep(TICK).await;
        }
        let (agent, answered) =
            (fleet.agents[skewed(fleet.agents.len())].clone(), Arc::clone(&fleet.decisions));
        calls.spawn(async move { ask(&agent, false, &answered).await.map(|_| due.elapsed()) });
    }
    samples.extend(calls.join_all().await.into_iter().map(Ok));
    let latencies = Latencies::of(samples.into_iter().map(|it| it?).collect::<Result<Vec<_>>>()?)?;
    (figures["p50_ms"], figures["p99_ms"]) = (latencies.ms(0.5).into(), latencies.ms(0.99).into());
    Ok(figures)
}

pub async fn act(fleet: &Fleet, spell: Duration) -> Result<Value> {
    flat_out(fleet, true, spell).await
}

/// The median time of one call on a mesh that has nothing else to do.
pub async fn idle(fleet: &Fleet) -> Result<Value> {
    let agent = &fleet.recruit(1, 0.95).await?[0];
    let receipts = (0..100).map(|_| fleet.sign(vec![(agent.did(), 0.9)], 1)).collect::<Result<Vec<_>>>()?;
    let receipts = &parking_lot::Mutex::new(receipts);
    let receipt = Latencies::timing(100, |_| fleet.send(receipts.lock().pop().unwrap_or_default())).await?;
    let decision =
        Latencies::timing(100, |_| async { ask(agent, false, &fleet.decisions).await.map(drop) }).await?;
    let action =
        Latencies::timing(100, |_| async { ask(agent, true, &fleet.decisions).await.map(drop) }).await?;
    Ok(json!({ "receipt_ms": receipt.ms(0.5), "decision_ms": decision.ms(0.5), "action_ms": action.ms(0.5) }))
}

/// From a bad receipt's acknowledgement to the first denial, for an agent that has not heard of it.
pub async fn react(fleet: &Fleet) -> Result<Value> {
    let mut samples = Vec::new();
    for agent in fleet.recruit(100, 0.7).await? {
        ensure!(ask(&agent, false, &fleet.decisions).await?, "an agent in good standing was denied");
        fleet.send(fleet.sign(vec![(agent.did(), 0.0)], 1)?).await?;
        let acknowledged = Instant::now();
        while ask(&agent, false, &fleet.decisions).await? {
            ensure!(acknowledged.elapsed() < Duration::from_secs(10), "a bad receipt led to no denial");
        }
        samples.push(acknowledged.elapsed());
    }
    Ok(json!({ "p99_ms": Latencies::of(samples)?.ms(0.99) }))
}
