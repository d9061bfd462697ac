//! Every RPC and command, on a small mesh and on a large one, to find what grows faster than its job.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::{Value, json};
use trustmesh_api::gateway::AnnounceRequest;
use trustmesh_protocol::{
    Key, Signed,
    documents::{Announcement, Policy, Registration, Stage, WorldApproval, WorldRecord},
};
use trustmesh_sdk::new_id;

use super::{
    calls, commands,
    crowd::Crowd,
    evidence::{self, FILL_STEP},
    fleet::Fleet,
    meter::Latencies,
};
use crate::local::LocalMesh;

const SMALL: u64 = 10_000;
/// A mesh has one agent and one world for each this many entries.
const PER_AGENT: u64 = 10;
const PER_WORLD: u64 = 1000;

/// The median milliseconds of each step, by its name.
pub struct Timings {
    runs: usize,
    medians: BTreeMap<&'static str, f64>,
}

impl Timings {
    pub fn of(runs: usize) -> Self {
        Self { runs, medians: BTreeMap::new() }
    }

    /// Times a step, which is given the number of the run.
    pub async fn time<T, E: Into<anyhow::Error>>(
        &mut self,
        name: &'static str,
        step: impl AsyncFn(usize) -> Result<T, E>,
    ) -> Result<()> {
        let step = &step;
        let run = |nth| async move { step(nth).await.map(drop).map_err(|error| error.into().context(name)) };
        self.medians.insert(name, Latencies::timing(self.runs, run).await?.ms(0.5));
        Ok(())
    }
}

pub async fn measure(fleet: &Fleet, mesh: &mut LocalMesh, entries: u64) -> Result<Value> {
    let (mut figures, mut grown, crowd) = (json!({}), 0, Crowd::gather(fleet).await?);
    for (size, entries) in [("small", SMALL), ("large", entries.max(SMALL))] {
        grow(fleet, &crowd, grown, entries).await?;
        grown = entries;
        let figures = &mut figures[size];
        figures["rpc_ms"] = json!(calls::time(fleet, &crowd).await?.medians);
        figures["command_ms"] =
            json!(commands::time(fleet, &crowd, entries, &mesh.deployment).await?.medians);
        figures["restart"] = evidence::restart(fleet, mesh).await?;
        (figures["mirror"], figures["audit"]) = commands::mirror_and_audit(&mesh.deployment).await?;
    }
    Ok(figures)
}

/// Takes the mesh from the measure of one number of entries to that of another.
async fn grow(fleet: &Fleet, crowd: &Crowd, from: u64, to: u64) -> Result<()> {
    for nth in from / PER_WORLD..to / PER_WORLD {
        add_world(fleet, nth).await?;
    }
    crowd.grow(fleet, from, to).await?;
    let mut missing = (to - from) / PER_AGENT;
    while missing > 0 {
        let step = missing.min(FILL_STEP);
        let newcomers = (0..step).map(|_| (Key::generate().did(), 0.9)).collect();
        fleet.send(fleet.sign(newcomers, fleet.issuers.len())?).await?;
        missing -= step;
    }
    evidence::fill(fleet, to).await
}

/// A world that is registered, approved and announced and has a policy, but that nobody calls.
async fn add_world(fleet: &Fleet, nth: u64) -> Result<()> {
    let (admin, key, like) = (&fleet.admin, Key::generate(), &fleet.world.record);
    let slug = format!("world-{nth}");
    let record =
        WorldRecord::new(slug.parse()?, like.category.clone(), like.endpoint.clone(), admin.did(), key.did());
    let signed = Signed::sign(&key, admin.now(), &new_id(), admin.mesh(), record.clone())?;
    let approval =
        WorldApproval { world: record.slug.clone(), world_key: key.did(), version: 1, stage: Stage::New };
    let documents = vec![
        admin.sign(Registration { record: signed })?.bytes().clone(),
        admin.sign(approval)?.bytes().clone(),
        admin.sign(Policy::from_toml(format!("world = '{slug}'").as_bytes())?)?.bytes().clone(),
    ];
    admin.append(documents).await?.into_iter().collect::<Result<Vec<_>, _>>()?;
    let announcement = admin.with_key(key).sign(Announcement { world: record })?.bytes().clone();
    admin.rpc().announce(AnnounceRequest { announcement, min_log_size: 0 }).await?;
    Ok(())
}
