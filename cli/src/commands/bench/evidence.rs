//! Receipts: taking them in, disclosing them, scoring many, and coming back up with a long log.

use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use trustmesh_api::{disclosure::VerifyDisclosureRequest, scoring::GetTrustRequest};
use trustmesh_protocol::{Did, Key};
use trustmesh_runtime::Service;

use super::{
    fleet::{Batch, Fleet, skewed},
    meter::{Latencies, Processes, rounded},
};
use crate::local::LocalMesh;

const DISCLOSED: usize = 1000;
/// Receipts that are signed at a time when the log is filled.
pub const FILL_STEP: u64 = 250_000;

/// Receipts about the fleet, skewed. One agent in twenty behaves badly, and so is denied later.
fn traffic(fleet: &Fleet, count: usize) -> Result<Vec<Batch>> {
    let receipt = |_| {
        let nth = skewed(fleet.agents.len());
        let scores = if nth % 20 == 10 { 0..60 } else { 70..101 };
        (fleet.agents[nth].did(), f64::from(rand::random_range(scores)) / 100.0)
    };
    fleet.sign((0..count).map(receipt).collect(), fleet.issuers.len())
}

pub async fn ingest(fleet: &Fleet, count: usize) -> Result<Value> {
    let batches = traffic(fleet, count)?;
    let before = fleet.processes.read();
    fleet.send(batches).await?;
    fleet.scored(&fleet.agents[0].did()).await?;
    Ok(fleet.processes.since(&before, count as u64))
}

pub async fn disclosure(fleet: &Fleet) -> Result<Value> {
    let agent = &fleet.admin.with_key(Key::generate());
    fleet.send(fleet.sign(vec![(agent.did(), 0.9); DISCLOSED], fleet.issuers.len())?).await?;
    let package = &agent.disclose(agent.mesh()).await?;
    let verify = |_| async move {
        let request = VerifyDisclosureRequest { package: package.bytes().clone(), ..Default::default() };
        let findings = agent.rpc().verify_disclosure(request).await?;
        ensure!(
            findings.kept as usize == DISCLOSED && findings.warnings.is_empty(),
            "the disclosure did not verify"
        );
        Ok(())
    };
    Ok(json!({ "ms": Latencies::timing(21, verify).await?.ms(0.5) }))
}

/// Reputation and trust of a subject with many receipts, against one with ten.
pub async fn growth(fleet: &Fleet, history: usize) -> Result<Value> {
    let mut medians = Vec::new();
    for count in [10, history] {
        let subject: Did = Key::generate().did();
        fleet.send(fleet.sign(vec![(subject, 0.9); count], 5)?).await?;
        let read = |_| async move {
            fleet.scored(&subject).await?;
            fleet
                .admin
                .rpc()
                .get_trust(GetTrustRequest { subject: subject.to_string(), ..Default::default() })
                .await?;
            Ok(())
        };
        medians.push(Latencies::timing(300, read).await?.ms(0.5));
    }
    Ok(json!({ "receipts": history, "ms": medians[1], "growth": rounded(medians[1] / medians[0]) }))
}

/// Sends receipts until the log has this many entries.
pub async fn fill(fleet: &Fleet, entries: u64) -> Result<()> {
    fleet.admin.rpc().get_checkpoint(Default::default()).await?;
    while let missing @ 1.. = entries.saturating_sub(fleet.admin.log_size()) {
        fleet.send(traffic(fleet, missing.min(FILL_STEP) as usize)?).await?;
    }
    fleet.scored(&fleet.agents[0].did()).await.map(drop)
}

/// Kills every service, and times how long they take to answer again.
pub async fn restart(fleet: &Fleet, mesh: &mut LocalMesh) -> Result<Value> {
    let mut peaks = Processes::of(mesh).peak_mib();
    Service::ALL.into_iter().filter_map(|service| mesh.take(service)).for_each(crate::local::Child::kill);
    let started = Instant::now();
    mesh.start_services(&Service::ALL).await?;
    fleet.scored(&fleet.agents[0].did()).await?;
    let seconds = rounded(started.elapsed().as_secs_f64());
    for (service, after) in Processes::of(mesh).peak_mib() {
        peaks.entry(service).and_modify(|before| *before = after.max(*before));
    }
    let (entries, peak) = (fleet.admin.log_size(), peaks.values().max());
    Ok(json!({ "s": seconds, "entries": entries, "peak_mib": peak, "peak_mib_by_process": peaks }))
}
