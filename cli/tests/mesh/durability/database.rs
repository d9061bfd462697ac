//! Starting on a Postgres that is not ready, and sharing its connections.

use std::path::Path;

use futures::FutureExt;
use sqlx::{Connection, PgConnection, migrate::Migrator};
use trustmesh::local::{self, LocalMesh};
use trustmesh_runtime::{Service, postgres};

use crate::harness::*;

async fn sessions(sql: &mut PgConnection, role: &str, state: &str) -> i64 {
    let count = "SELECT count(*) FROM pg_stat_activity WHERE usename = $1 AND $2 IN (state, wait_event_type)";
    sqlx::query_scalar(count).bind(role).bind(state).fetch_one(sql).await.unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn services_wait_for_postgres_and_survive_a_kill_in_mid_migration() {
    trustmesh_runtime::tls::install_provider();
    let mut mesh = LocalMesh::prepare(Path::new(PROGRAM), None, None).await.unwrap();
    let gateway = mesh.deployment.config(Service::Gateway).unwrap();
    let mut early = mesh.spawn(Service::Gateway, &gateway.folder).unwrap();
    eventually("the gateway waits", async || {
        let log = std::fs::read_to_string(mesh.deployment.path("logs/gateway.log")).unwrap();
        log.contains("waiting for Postgres").then_some(())
    })
    .await;
    mesh.start_postgres().await.unwrap();
    early.listening(gateway.listen).await.unwrap();
    drop(early);

    // An uncommitted table of the same name holds the ledger's first migration at its last table.
    let url = local::superuser_url(&mesh.deployment).unwrap();
    let (mut blocker, mut sql) =
        (PgConnection::connect(&url).await.unwrap(), PgConnection::connect(&url).await.unwrap());
    sqlx::raw_sql("BEGIN; CREATE TABLE ledger.tiles ()").execute(&mut blocker).await.unwrap();
    let ledger = mesh.spawn(Service::Ledger, &mesh.deployment.path("ledger")).unwrap();
    eventually("the migration is held", async || {
        (sessions(&mut sql, "ledger", "Lock").await == 1).then_some(())
    })
    .await;
    ledger.kill();
    blocker.close().await.unwrap();
    mesh.start().await.unwrap().join("benchmark").await.unwrap();
    mesh.check().unwrap();

    a_cancelled_begin_leaves_no_transaction_open(&mesh, &mut sql).await;
}

async fn a_cancelled_begin_leaves_no_transaction_open(mesh: &LocalMesh, sql: &mut PgConnection) {
    let (url, empty) =
        (local::create_database(&mesh.deployment).await.unwrap(), tempfile::tempdir().unwrap());
    let pool = postgres::connect(&url, &Migrator::new(empty.path()).await.unwrap()).await.unwrap();
    let role: String = sqlx::query_scalar("SELECT current_user::text").fetch_one(&pool).await.unwrap();
    for polls in (0..200).map(|attempt| attempt % 20) {
        postgres::begin(&pool).await.unwrap().commit().await.unwrap();
        let mut begin = Box::pin(postgres::begin(&pool));
        for _ in 0..polls {
            if begin.as_mut().now_or_never().is_some() {
                break;
            }
            tokio::task::yield_now().await;
        }
    }
    eventually("every connection is back, outside a transaction", async || {
        let back = pool.num_idle() == pool.size() as usize;
        (back && sessions(sql, &role, "idle in transaction").await == 0).then_some(())
    })
    .await;
}
