//! A replica that stalls with a lock, and a Postgres that vanishes.

use std::path::Path;

use sqlx::{PgPool, migrate::Migrator};
use trustmesh::local::{self, LocalMesh};
use trustmesh_runtime::postgres;

use crate::harness::*;

const TAKE_LOCK: &str = "UPDATE head SET size = size + 1";

#[tokio::test(flavor = "multi_thread")]
async fn a_stalled_replica_loses_its_locks_and_a_vanished_server_would_be_noticed() {
    trustmesh_runtime::tls::install_provider();
    let mut mesh = LocalMesh::prepare(Path::new(PROGRAM), None, None).await.unwrap();
    mesh.start_postgres().await.unwrap();
    let (url, empty) =
        (local::create_database(&mesh.deployment).await.unwrap(), tempfile::tempdir().unwrap());
    let migrations = Migrator::new(empty.path()).await.unwrap();
    let (stalled, live) = (
        postgres::connect(&url, &migrations).await.unwrap(),
        postgres::connect(&url, &migrations).await.unwrap(),
    );
    sqlx::raw_sql("CREATE TABLE head AS SELECT 0 AS size; CREATE TABLE entries (n int)")
        .execute(&live)
        .await
        .unwrap();

    // In the middle of a `COPY` a session is not idle, so no timeout of Postgres's would end it.
    let (mut writing, mut bystander) =
        (postgres::begin(&stalled).await.unwrap(), stalled.acquire().await.unwrap());
    sqlx::query(TAKE_LOCK).execute(&mut *writing).await.unwrap();
    let copy = writing.copy_in_raw("COPY entries FROM STDIN").await.unwrap();
    sqlx::query(TAKE_LOCK).execute(&live).await.unwrap();
    assert!(copy.finish().await.is_err());
    eventually("its other sessions have ended too", async || {
        sqlx::query("SELECT").execute(&mut *bystander).await.err()
    })
    .await;
    assert_eq!(sqlx::query_scalar::<_, i32>("SELECT size FROM head").fetch_one(&live).await.unwrap(), 1);

    #[cfg(target_os = "linux")]
    the_kernel_probes_the_server(&live).await;
}

/// Loopback cannot lose packets, so this asks the kernel whether the connection's keepalive timer is running.
#[cfg(target_os = "linux")]
async fn the_kernel_probes_the_server(pool: &PgPool) {
    let mut connection = pool.acquire().await.unwrap();
    let ports = sqlx::query_as("SELECT inet_client_port(), inet_server_port()");
    let (client, server): (i32, i32) = ports.fetch_one(&mut *connection).await.unwrap();
    let ends = format!("0100007F:{client:04X} 0100007F:{server:04X}");
    eventually("keepalive is on", async || {
        let sockets = std::fs::read_to_string("/proc/net/tcp").unwrap();
        let timer = sockets.lines().find(|line| line.contains(&ends))?.split_whitespace().nth(5)?;
        timer.starts_with("02:").then_some(())
    })
    .await;
}
