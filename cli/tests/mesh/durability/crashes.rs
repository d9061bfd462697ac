//! `kill -9` under steady appends. `TRUSTMESH_CRASH_ROUNDS` and `TRUSTMESH_CRASH_SEED` choose the long form.

use std::time::Duration;

use bytes::Bytes;
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::SliceRandom};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use trustmesh_protocol::{Did, Key};
use trustmesh_runtime::Service;
use trustmesh_sdk::Client;

use super::fixtures::*;
use crate::harness::*;

#[derive(Clone, Copy, Debug)]
enum Victim {
    Service(Service),
    Postgres,
}

/// Appends until it is stopped, and gives back all that was acknowledged.
async fn write(
    issuer: Client,
    subject: Did,
    batch: usize,
    batches: watch::Sender<u64>,
    stop: CancellationToken,
) -> Vec<(u64, Bytes)> {
    let mut acknowledged = Vec::new();
    while !stop.is_cancelled() {
        let documents = receipts(&issuer, subject, batch);
        acknowledged.extend(append(&issuer, &documents).await.into_iter().zip(documents));
        batches.send_modify(|count| *count += 1);
    }
    acknowledged
}

/// Kills the mesh's Postgres with its backends, so that none of them finishes a commit in peace.
fn kill_postgres(mesh: &mut Mesh) {
    let server = mesh.take_postgres().unwrap();
    let id = server.id();
    // While it is stopped it neither starts nor reaps a child, so these ids stay its children's.
    kill(Pid::from_raw(id as i32), Signal::SIGSTOP).unwrap();
    let children = std::fs::read_to_string(format!("/proc/{id}/task/{id}/children")).unwrap_or_default();
    for child in children.split_whitespace() {
        kill(Pid::from_raw(child.parse().unwrap()), Signal::SIGKILL).ok();
    }
    server.kill();
}

#[tokio::test(flavor = "multi_thread")]
async fn kill_9_loses_nothing_acknowledged_and_repeats_nothing() {
    let rounds = sized("TRUSTMESH_CRASH_ROUNDS", 6);
    let mut random = StdRng::seed_from_u64(sized("TRUSTMESH_CRASH_SEED", 1));
    let mut mesh = Mesh::start().await;
    let (subject, stop, batches) = (Key::generate().did(), CancellationToken::new(), watch::Sender::new(0));
    let issuers = [mesh.issuer("craft").await, mesh.issuer("craft").await, mesh.issuer("craft").await];
    let before = mesh.admin.log_size() as usize;
    let writers = issuers.into_iter().zip([1, 3, 20]);
    let writers: Vec<_> = writers
        .map(|(issuer, batch)| tokio::spawn(write(issuer, subject, batch, batches.clone(), stop.clone())))
        .collect();

    let mut victims = Vec::new();
    for round in 0..rounds {
        if victims.is_empty() {
            let other = [Service::Registry, Service::Admission][random.random_range(0..2usize)];
            let services = [Service::Ledger, Service::Ledger, Service::ReputationScoring, other];
            victims.extend(services.map(Victim::Service).into_iter().chain([Victim::Postgres; 2]));
            victims.shuffle(&mut random);
        }
        let (victim, due) = (victims.pop().unwrap(), *batches.borrow() + random.random_range(3..12u64));
        eventually("appends go on", async || (*batches.borrow() >= due).then_some(())).await;
        // Not a wait for anything: it moves the kill to another point of a commit.
        tokio::time::sleep(Duration::from_micros(random.random_range(0..20_000))).await;
        mesh.check().unwrap();
        eprintln!("round {round}: {victim:?}, at {} entries", mesh.admin.log_size());
        match victim {
            Victim::Service(service) => {
                mesh.take(service).unwrap().kill();
                mesh.start_services(&[service]).await.unwrap();
            }
            Victim::Postgres => {
                kill_postgres(&mut mesh);
                mesh.start_postgres().await.unwrap();
            }
        }
    }
    stop.cancel();
    let mut acknowledged = futures::future::try_join_all(writers).await.unwrap().concat();
    acknowledged.sort();

    let logged: Vec<_> =
        whole_log(&mesh).await.into_iter().skip(before).map(|entry| (entry.index, entry.document)).collect();
    assert_eq!(logged.len(), acknowledged.len());
    assert_eq!(logged.iter().zip(&acknowledged).find(|(logged, told)| logged != told), None);
    let scored = patiently(|| mesh.admin.reputation(&subject, "craft")).await;
    assert_eq!(scored.parts.iter().map(|part| part.receipts as usize).sum::<usize>(), logged.len());
    mesh.check().unwrap();
    eprintln!("{rounds} rounds: all {} acknowledged entries are logged once, and scored", logged.len());
    eprintln!("{}", mesh.cli(&mesh.admin, &["audit"]).ok());
}
