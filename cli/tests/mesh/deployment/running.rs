//! A mesh that is up: its health checks, the demo against it, and replicas that share a folder.

use std::{fs, process::Command};

use trustmesh::local::{Child, free_address};
use trustmesh_protocol::merkle;
use trustmesh_runtime::Service;

use crate::harness::{Mesh, PROGRAM, attestation, eventually, run};

#[tokio::test(flavor = "multi_thread")]
async fn health_is_yes_only_while_a_service_serves() {
    let (mut mesh, monitor) = (Mesh::start().await, free_address().to_string());
    let health = || run(Command::new(PROGRAM).arg("health").env("TRUSTMESH_MONITOR", &monitor));
    assert_eq!(health().status, 1);

    drop((mesh.take(Service::Gateway), mesh.take_postgres()));
    mesh.environment.push(("TRUSTMESH_MONITOR".to_owned(), monitor.clone()));
    let _waiting = mesh.spawn(Service::Gateway, &mesh.deployment.path("gateway")).unwrap();
    let starting =
        eventually("it answers", async || Some(health()).filter(|it| it.stdout.contains("503"))).await;
    assert_eq!(starting.status, 1);
    mesh.start_postgres().await.unwrap();
    eventually("it is ready", async || (health().status == 0).then_some(())).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_demo_runs_again_on_one_mesh_and_closes_its_worlds() {
    let mesh = Mesh::start().await;
    for _ in 0..2 {
        let demo = mesh.cli(&mesh.admin, &["demo", "--running", "--json"]);
        assert_eq!((demo.status, &demo.json()["mesh"]), (0, &mesh.admin.mesh().into()), "{demo:?}");
        let key = mesh.admin.world(demo.json()["world"].as_str().unwrap()).await;
        let suspended = mesh.cli(&mesh.admin, &["suspend", "list"]).ok();
        assert!(suspended.contains(&key.unwrap().world_key.to_string()), "{suspended}");
    }
    let stranger = mesh.cli(&mesh.stranger(), &["demo", "--running", "--json"]);
    assert_eq!((stranger.status, &stranger.json()["reason"]), (1, &"PERMISSION_DENIED".into()));
}

/// One more ledger on the very same folder, as a second container has.
async fn second_ledger(mesh: &Mesh) -> Child {
    let listen = free_address();
    let first = mesh.deployment.config(Service::Ledger).unwrap().listen;
    mesh.deployment.configure(Service::Ledger, |config| config.listen = listen).unwrap();
    let mut second = mesh.spawn(Service::Ledger, &mesh.deployment.path("ledger")).unwrap();
    second.listening(listen).await.unwrap();
    mesh.deployment.configure(Service::Ledger, |config| config.listen = first).unwrap();
    second
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lone_ledger_heeds_the_checkpoint_of_a_replica_that_is_gone() {
    let mut mesh = Mesh::start().await;
    let issuer = mesh.issuer("trade").await;
    let [first, second] =
        ["checkpoint", "checkpoint-2"].map(|name| mesh.deployment.path("ledger/state").join(name));
    let early = fs::read(&first).unwrap();
    let index = issuer.issue(attestation(mesh.stranger().did(), "trade", 1.0)).await.unwrap();
    drop(second_ledger(&mesh).await);
    mesh.stop_services();
    assert_eq!(fs::read(&first).unwrap(), fs::read(&second).unwrap());

    // As if only the second had seen the last entry, which Postgres then lost.
    fs::write(&first, early).unwrap();
    let mut sql = mesh.sql().await;
    let kept = sqlx::query_scalar("SELECT document FROM ledger.entries WHERE index < $1 ORDER BY index");
    let kept: Vec<Vec<u8>> = kept.bind(index as i64).fetch_all(&mut sql).await.unwrap();
    let kept: merkle::Tree = kept.iter().map(|document| merkle::leaf_hash(document)).collect();
    let cut = "WITH cut AS (DELETE FROM ledger.entries WHERE index >= $1) UPDATE ledger.head SET size = $1, root = $2";
    sqlx::query(cut).bind(index as i64).bind(kept.root().0).execute(&mut sql).await.unwrap();
    let refusal = format!("{:#}", mesh.start_services(&[Service::Ledger]).await.unwrap_err());
    assert!(refusal.contains("Postgres has lost entries") && refusal.contains("checkpoint-2"), "{refusal}");

    fs::remove_file(second).unwrap();
    mesh.start_services(&[Service::Ledger]).await.unwrap();
}
