//! Three times capacity, open loop: what the mesh answers, what it holds meanwhile, and how it comes back.

use std::{collections::BTreeMap, fmt::Write, sync::Arc, time::Duration};

use anyhow::Result;
use bytes::Bytes;
use futures::future::try_join_all;
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::json;
use tokio::{sync::Semaphore, time::Instant};
use trustmesh_protocol::{Reason, Refusal};
use trustmesh_runtime::Service;
use trustmesh_sdk::{Client, new_id};

use super::{impatient, receipt};
use crate::{
    commands::bench::{
        fleet::{Fleet, side_by_side},
        meter::{Latencies, Processes, rounded},
        world::{ACTION, WORLD},
    },
    local::{LocalMesh, free_address},
    report::Report,
};

const TIMES_CAPACITY: f64 = 3.0;
const AGENTS: usize = 256;
/// Receipts in one append.
const BATCH: usize = 100;
const CONNECTIONS: usize = 4;
/// Callers that each wait for their answer, when capacity is measured.
const CALLERS: usize = 512;
const MEASURING: Duration = Duration::from_secs(3);
/// What this process keeps in flight. A call that comes due beyond that is counted as unsent.
const IN_FLIGHT: u32 = 16_000;
/// Memory is flat if no service's peak in the second half is past this much of the first half's, and some MiB.
const FLAT: (f64, f64) = (1.25, 16.0);

/// What is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Call {
    Decide,
    Act,
    Join,
    Append,
}

struct Callers {
    agents: Vec<Client>,
    issuer: Client,
    /// Batches that were shed. Sending them again spares this process from signing at three times the mesh's pace.
    unlogged: Mutex<Vec<Vec<Bytes>>>,
}

#[derive(Default)]
struct Answers {
    /// How long each took from when it was due, by its refusal's reason.
    times: BTreeMap<Option<Reason>, Vec<Duration>>,
    unsent: u64,
}

#[derive(Serialize)]
struct Figures {
    capacity_per_s: f64,
    /// How many times that was sent: less than was offered if this process ran out of CPU.
    times_capacity: f64,
    unsent: u64,
    answers: BTreeMap<&'static str, Answered>,
    /// Each service's resident MiB, at the start and after each second.
    memory_mib: BTreeMap<&'static str, Vec<u64>>,
    /// From the last call offered until all are answered and a new one is served.
    recovery_s: f64,
    capacity_after_per_s: f64,
    faults: Vec<String>,
}

#[derive(Serialize)]
struct Answered {
    count: usize,
    p50_ms: f64,
    p99_ms: f64,
}

pub async fn run(calls: &[Call], seconds: u32) -> Result<Report> {
    let mut mesh = LocalMesh::prepare(&std::env::current_exe()?, None, None).await?;
    // It is the mesh's own limit that is to be met, and not that of one caller.
    mesh.deployment.configure(Service::Gateway, |config| {
        config
            .settings
            .extend(["calls_per_key", "calls_per_address"].map(|it| (it.to_owned(), 1_000_000.into())))
    })?;
    let admin = mesh.start().await?;
    let fleet = Fleet::raise(admin, mesh.deployment.client_options()?, free_address(), AGENTS).await?;
    let connections = try_join_all((0..CONNECTIONS).map(|_| impatient(&fleet))).await?;
    let agents = fleet.agents.iter().zip(connections.iter().cycle());
    let callers = Arc::new(Callers {
        agents: agents.map(|(agent, connection)| connection.with_key(agent.key().clone())).collect(),
        issuer: connections[0].with_key(fleet.issuers[0].key().clone()),
        unlogged: Mutex::default(),
    });
    // Logs each in, which would otherwise be measured too.
    for agent in callers.agents.iter().chain([&callers.issuer]) {
        agent.rpc().get_checkpoint(Default::default()).await?;
    }

    let (mut text, mut all) = (String::new(), BTreeMap::new());
    for &call in calls {
        let figures = overload(&callers, call, seconds, &Processes::of(&mesh)).await?;
        figures.tell(call, &mut text)?;
        all.insert(call, figures);
    }
    let passed = all.values().all(|figures| figures.faults.is_empty());
    for (call, _) in all.iter().filter(|(_, figures)| figures.times_capacity < 0.9 * TIMES_CAPACITY) {
        writeln!(
            text,
            "{call:?} was not tried at three times capacity: this machine cannot send that much."
        )?;
    }
    text += if passed { "Passed." } else { "Failed." };
    Ok(Report::new(text, json!({ "passed": passed, "calls": all })).passing(passed))
}

async fn overload(
    callers: &Arc<Callers>,
    call: Call,
    seconds: u32,
    processes: &Processes,
) -> Result<Figures> {
    let capacity = callers.capacity(call).await?;
    let (rate, started) = (capacity * TIMES_CAPACITY, Instant::now());
    let (answers, room) =
        (Arc::new(Mutex::new(Answers::default())), Arc::new(Semaphore::new(IN_FLIGHT as usize)));
    let offer = async {
        for nth in 0..(rate * f64::from(seconds)) as u64 {
            let due = started + Duration::from_secs_f64(nth as f64 / rate);
            if due > Instant::now() {
                tokio::time::sleep_until(due).await;
            }
            let Ok(place) = room.clone().try_acquire_owned() else {
                answers.lock().unsent += 1;
                continue;
            };
            let (callers, answers) = (callers.clone(), answers.clone());
            tokio::spawn(async move {
                let reason = callers.make(call).await.err().map(|refusal| refusal.reason);
                answers.lock().times.entry(reason).or_default().push(due.elapsed());
                drop(place);
            });
        }
        Instant::now()
    };
    let mut memory_mib = BTreeMap::<_, Vec<_>>::new();
    let watch = async {
        for second in 0..=seconds {
            tokio::time::sleep_until(started + Duration::from_secs(second.into())).await;
            processes
                .resident_mib()
                .into_iter()
                .for_each(|(name, mib)| memory_mib.entry(name).or_default().push(mib));
        }
    };
    let (ended, ()) = tokio::join!(offer, watch);
    drop(room.acquire_many(IN_FLIGHT).await?);
    let first = callers.make(call).await;
    let recovery_s = rounded(ended.elapsed().as_secs_f64());

    let Answers { times, unsent } = std::mem::take(&mut *answers.lock());
    let sent = times.values().map(Vec::len).sum::<usize>() as f64;
    let answers = times.into_iter().map(|(reason, times)| {
        let (count, times) = (times.len(), Latencies::of(times)?);
        Ok((
            reason.map_or("OK", Reason::as_str),
            Answered { count, p50_ms: times.ms(0.5), p99_ms: times.ms(0.99) },
        ))
    });
    let mut figures = Figures {
        capacity_per_s: capacity.round(),
        times_capacity: rounded(sent / (ended - started).as_secs_f64() / capacity),
        unsent,
        answers: answers.collect::<Result<_>>()?,
        memory_mib,
        recovery_s,
        capacity_after_per_s: callers.capacity(call).await?.round(),
        faults: first
            .err()
            .map(|refusal| format!("the first call afterwards got {refusal}"))
            .into_iter()
            .collect(),
    };
    figures.judge(call);
    Ok(figures)
}

impl Callers {
    async fn make(&self, call: Call) -> Result<(), Refusal> {
        let (agent, params) = (&self.agents[rand::random_range(0..AGENTS)], json!({ "amount": 1 }));
        match call {
            Call::Decide => agent.grant(&new_id(), WORLD, ACTION, &params).await.map(drop),
            Call::Act => agent.act(WORLD, ACTION, &params).await.map(drop),
            Call::Join => agent.join(WORLD).await.map(drop),
            Call::Append => self.append(agent).await,
        }
    }

    async fn append(&self, about: &Client) -> Result<(), Refusal> {
        let sign = || (0..BATCH).map(|_| receipt(&self.issuer, about.did(), 0.9)).collect();
        let spare = self.unlogged.lock().pop();
        let batch = spare.map_or_else(sign, Ok)?;
        let answer = self.issuer.append(batch.clone()).await;
        answer.inspect_err(|_| self.unlogged.lock().push(batch))?.into_iter().try_for_each(|it| it.map(drop))
    }

    /// Calls served a second, to callers that wait for each answer and keep away a while when they are shed.
    async fn capacity(self: &Arc<Self>, call: Call) -> Result<f64> {
        let started = Instant::now();
        let callers = (0..CALLERS).map(|_| self.clone()).map(|callers| async move {
            let mut served = 0;
            while started.elapsed() < MEASURING {
                match callers.make(call).await {
                    Err(shed) if shed.is_transient() => tokio::time::sleep(MEASURING / 30).await,
                    answer => served += answer.map(|()| 1)?,
                }
            }
            Ok(served)
        });
        Ok(f64::from(side_by_side(callers).await?.into_iter().sum::<u32>()) / started.elapsed().as_secs_f64())
    }
}

impl Figures {
    fn judge(&mut self, call: Call) {
        let mut expect = |holds: bool, fault: String| self.faults.extend((!holds).then_some(fault));
        let expected = ["OK", Reason::Overloaded.as_str()];
        for answer in expected {
            expect(self.answers.contains_key(answer), format!("no call got {answer}"));
        }
        for (answer, Answered { count, .. }) in &self.answers {
            expect(expected.contains(answer), format!("{count} calls got {answer}"));
        }
        // Scoring holds some bytes for each receipt that is logged, overload or not.
        let follows_log =
            |service: &str| call == Call::Append && service == Service::ReputationScoring.name();
        for (service, mib) in self.memory_mib.iter().filter(|(service, _)| !follows_log(service)) {
            let halves = mib.split_at(mib.len().div_ceil(2));
            let [early, late] =
                [halves.0, halves.1].map(|half| half.iter().copied().max().unwrap_or_default());
            let flat = late as f64 <= early as f64 * FLAT.0 + FLAT.1;
            expect(flat, format!("the memory of {service} grew from {early} MiB to {late}"));
        }
        expect(
            self.capacity_after_per_s >= self.capacity_per_s / 2.0,
            "capacity did not come back".to_owned(),
        );
    }

    fn tell(&self, call: Call, text: &mut String) -> std::fmt::Result {
        let Self {
            capacity_per_s: before,
            capacity_after_per_s: after,
            times_capacity,
            unsent,
            recovery_s,
            ..
        } = self;
        writeln!(
            text,
            "{call:?}: capacity {before} a second; sent {times_capacity} times that, {unsent} unsent"
        )?;
        for (answer, Answered { count, p50_ms, p99_ms }) in &self.answers {
            writeln!(text, "  {answer:<20} {count} calls, p50 {p50_ms} ms, p99 {p99_ms} ms")?;
        }
        for (service, mib) in &self.memory_mib {
            writeln!(text, "  {service:<20} MiB each second: {mib:?}")?;
        }
        writeln!(text, "  recovered in {recovery_s} s, to a capacity of {after} a second")?;
        self.faults.iter().try_for_each(|fault| writeln!(text, "  fault: {fault}"))
    }
}
