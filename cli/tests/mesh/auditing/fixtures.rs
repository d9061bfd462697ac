//! What the tests here share.

use std::path::Path;

use serde_json::Value;
use sqlx::AssertSqlSafe;
use trustmesh_protocol::{
    Did,
    documents::{Role, RoleChange},
};
use trustmesh_runtime::Service;
use trustmesh_sdk::Client;

use crate::harness::*;

/// A new key with these roles.
pub async fn holder(mesh: &Mesh, roles: &[Role]) -> Client {
    let holder = mesh.stranger();
    for &role in roles {
        mesh.admin.submit(RoleChange { key: holder.did(), role, granted: true }).await.unwrap();
    }
    holder
}

/// Logs receipts in the category `craft`, and gives the index of the first.
pub async fn issue(issuer: &Client, subject: Did, count: usize) -> u64 {
    let receipt = |_| issuer.sign(attestation(subject, "craft", 0.9)).unwrap().bytes().clone();
    let indexes = issuer.append((0..count).map(receipt).collect()).await.unwrap();
    indexes.into_iter().map(Result::unwrap).min().unwrap()
}

/// Runs a command line, whose words are split at spaces, with `--json`.
pub fn ask(mesh: &Mesh, client: &Client, line: &str) -> Ran {
    mesh.cli(client, &line.split(' ').chain(["--json"]).collect::<Vec<_>>())
}

#[track_caller]
pub fn passed(ran: Ran) -> Value {
    assert_eq!(ran.status, 0, "{ran:?}");
    ran.json()
}

#[track_caller]
pub fn refused(ran: Ran, reason: &str, words: &str) {
    let refusal = ran.json();
    assert_eq!((ran.status, refusal["reason"].as_str()), (1, Some(reason)), "{ran:?}");
    assert!(refusal["message"].as_str().unwrap().contains(words), "{words:?} is not in {refusal}");
}

/// Runs statements on the ledger's tables.
pub async fn sql(mesh: &Mesh, statements: &str) {
    let statements = AssertSqlSafe(format!("SET search_path = ledger; {statements}"));
    sqlx::raw_sql(statements).execute(&mut mesh.sql().await).await.unwrap();
}

/// Copies the ledger's tables, for [`roll_back`].
pub async fn back_up(mesh: &Mesh) {
    let copy = ["head", "entries", "tiles"].map(|it| format!("CREATE TABLE public.{it} AS TABLE {it};"));
    sql(mesh, &copy.concat()).await;
}

/// Stops the services, and puts the tables back as [`back_up`] found them.
pub async fn roll_back(mesh: &mut Mesh) {
    mesh.stop_services();
    let back =
        ["head", "entries", "tiles"].map(|it| format!("TRUNCATE {it}; INSERT INTO {it} TABLE public.{it};"));
    sql(mesh, &back.concat()).await;
}

/// Starts the ledger and the gateway with no memory of a longer log, as an operator would who hides a loss.
pub async fn start_forgetful(mesh: &mut Mesh) {
    std::fs::remove_file(mesh.deployment.path("ledger/state/checkpoint")).unwrap();
    mesh.start_services(&[Service::Ledger, Service::Gateway]).await.unwrap();
    mesh.admin = mesh.deployment.admin().await.unwrap();
}

/// Runs `check` while a file is changed.
pub fn with_changed(path: &Path, change: impl FnOnce(Vec<u8>) -> Vec<u8>, check: impl FnOnce()) {
    let original = std::fs::read(path).unwrap();
    std::fs::write(path, change(original.clone())).unwrap();
    check();
    std::fs::write(path, original).unwrap();
}
