//! `trustmesh soak` passes on a sound mesh, and each of its checks fails on a mesh that deserves it.

use std::process::Stdio;

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::Value;
use tokio::process::{Child, Command};
use trustmesh_protocol::documents::Policy;
use trustmesh_runtime::Service;

use crate::harness::*;

const PROMISES: [&str; 4] = ["entries_kept", "allows_right", "grants_used_once", "wallets_within_limit"];

fn begin(mesh: &Mesh) -> Child {
    let mut soak = Command::new(PROGRAM);
    soak.args(["soak", "--json", "--seconds", "600", "--rate", "6", "--key", "admin.pem", "--data", "."]);
    soak.current_dir(mesh.deployment.path("")).stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap()
}

/// The exit status and the report.
async fn end(soak: Child) -> (i32, Value) {
    kill(Pid::from_raw(soak.id().unwrap() as i32), Signal::SIGINT).unwrap();
    let output = soak.wait_with_output().await.unwrap();
    (output.status.code().unwrap(), serde_json::from_slice(&output.stdout).unwrap())
}

/// Waits until so many entries from `start` on have this text in them, and gives the log's size.
async fn logged(mesh: &Mesh, start: i64, text: &str, count: i64) -> i64 {
    let mut sql = mesh.sql().await;
    let query = "SELECT count(*) FILTER (WHERE index >= $1 AND position($2 IN document) > 0), count(*) FROM ledger.entries";
    let enough = async || {
        let (found, size): (i64, i64) =
            sqlx::query_as(query).bind(start).bind(text.as_bytes()).fetch_one(&mut sql).await.unwrap();
        (found >= count).then_some(size)
    };
    eventually(text, enough).await
}

/// A worker takes a new wallet only once its last round is over, and these rounds are the longest.
async fn rounds_go_by(mesh: &Mesh, start: i64) -> i64 {
    logged(mesh, start, "ADMISSION_DENIED", 7).await;
    logged(mesh, start, "TRUST_UNPROVEN", 3).await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_mesh_keeps_its_promises_through_a_crash_which_is_reported() {
    let mut mesh = Mesh::start().await;
    let soak = begin(&mesh);
    let size = rounds_go_by(&mesh, 0).await;
    mesh.take(Service::Admission).unwrap().kill();
    // Receipts go on, and each worker meanwhile comes to its turn.
    let size = logged(&mesh, size, "trustmesh.receipt.v1", 64).await;
    mesh.start_services(&[Service::Admission]).await.unwrap();
    logged(&mesh, size, "PARAMETER_OVER_LIMIT", 3).await;

    let (status, report) = end(soak).await;
    assert_eq!(status, 0, "{:#} {}", report["promises"], report["rounds"]);
    for promise in PROMISES {
        assert!(report["promises"][promise]["checked"].as_u64().unwrap() > 0, "{promise}");
    }
    assert!(report["calls"]["outages"][0]["ms"].as_u64().unwrap() > 0);
    assert_eq!(report["calls"]["failures"][0]["reason"], "UNAVAILABLE");
}

#[tokio::test(flavor = "multi_thread")]
async fn each_broken_promise_is_found() {
    let mesh = Mesh::start().await;
    let forgetful = "CREATE FUNCTION admission.forget() RETURNS trigger LANGUAGE plpgsql AS
            'BEGIN DELETE FROM admission.grants WHERE id = NEW.id; RETURN NEW; END';
        CREATE TRIGGER forget AFTER INSERT ON admission.grants FOR EACH ROW EXECUTE FUNCTION admission.forget();
        CREATE FUNCTION admission.no_wallet() RETURNS trigger LANGUAGE plpgsql AS
            'BEGIN NEW.wallet := NULL; RETURN NEW; END';
        CREATE TRIGGER no_wallet BEFORE INSERT ON admission.seats FOR EACH ROW EXECUTE FUNCTION admission.no_wallet()";
    sqlx::raw_sql(forgetful).execute(&mut mesh.sql().await).await.unwrap();
    let soak = begin(&mesh);
    let size = logged(&mesh, 0, "TRUST_UNPROVEN", 3).await;

    let lax = "world = 'trustmesh-bench'\nactions.'order.place'.severity = 'low'\nactions.'vault.open'.severity = 'low'";
    mesh.admin.submit(Policy::from_toml(lax.as_bytes()).unwrap()).await.unwrap();
    logged(&mesh, size, "vault.open", 5).await;
    let lose = "DELETE FROM ledger.entries WHERE index =
        (SELECT min(index) FROM ledger.entries WHERE position('trustmesh.identity.v1' IN document) > 0)";
    assert_eq!(sqlx::raw_sql(lose).execute(&mut mesh.sql().await).await.unwrap().rows_affected(), 1);

    let (status, report) = end(soak).await;
    assert_eq!(status, 1, "{report:#}");
    for promise in PROMISES {
        assert!(report["promises"][promise]["broken"].as_u64().unwrap() > 0, "{promise}: {report:#}");
    }
}
