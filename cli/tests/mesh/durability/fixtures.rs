//! What the tests here share.

use bytes::Bytes;
use trustmesh_api::ledger::{Entry, ListEntriesRequest};
use trustmesh_protocol::{Did, Result};
use trustmesh_runtime::{Link, Service, tls};
use trustmesh_sdk::Client;

use crate::harness::*;

/// The size of a test's long form, if the environment asks for one.
pub fn sized(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |text| text.parse().unwrap())
}

/// Fresh, signed receipts in the category `craft`.
pub fn receipts(issuer: &Client, subject: Did, count: usize) -> Vec<Bytes> {
    (0..count).map(|_| issuer.sign(attestation(subject, "craft", 0.9)).unwrap().bytes().clone()).collect()
}

/// Tries a call again for as long as the mesh says that it is worth it.
pub async fn patiently<T, Call: Future<Output = Result<T>>>(call: impl Fn() -> Call) -> T {
    let started = std::time::Instant::now();
    loop {
        match call().await {
            Ok(answer) => return answer,
            Err(refusal) => assert!(refusal.is_transient() && started.elapsed().as_secs() < 600, "{refusal}"),
        }
        tokio::time::sleep(std::time::Duration::from_millis(50)).await;
    }
}

/// Appends documents that must all be accepted, through any outage.
pub async fn append(issuer: &Client, documents: &[Bytes]) -> Vec<u64> {
    patiently(|| issuer.append(documents.to_vec())).await.into_iter().map(Result::unwrap).collect()
}

/// Every entry, checked to have no gap.
pub async fn whole_log(mesh: &Mesh) -> Vec<Entry> {
    let (mut entries, mut next) = (Vec::new(), Some(0));
    while let Some(start) = next {
        let page =
            patiently(|| mesh.admin.rpc().list_entries(ListEntriesRequest { start, ..Default::default() }))
                .await;
        entries.extend(page.entries);
        next = page.next;
    }
    assert!(entries.iter().map(|entry| entry.index).eq(0..mesh.admin.log_size()), "the log has a gap");
    entries
}

/// A connection to an inner service of the mesh, with the certificate of another.
pub fn dial(mesh: &Mesh, from: Service, to: Service) -> Link {
    dial_at(mesh, from, to, mesh.deployment.config(to).unwrap().listen)
}

pub fn dial_at(mesh: &Mesh, from: Service, to: Service, address: std::net::SocketAddr) -> Link {
    let tls = tls::inner_client(&mesh.deployment.path(from.name()), to).unwrap();
    Link::new(&format!("https://{address}"), Some(tls)).unwrap()
}

/// Stops a service cleanly, and starts it again.
pub async fn restart(mesh: &mut Mesh, service: Service) {
    drop(mesh.take(service));
    mesh.start_services(&[service]).await.unwrap();
}

/// Runs a command line that has no quoted words, with `--json`.
pub fn command(mesh: &Mesh, client: &Client, line: &str) -> Ran {
    mesh.cli(client, &line.split(' ').chain(["--json"]).collect::<Vec<_>>())
}

/// The report of a command that says yes.
#[track_caller]
pub fn done(mesh: &Mesh, client: &Client, line: &str) -> serde_json::Value {
    serde_json::from_str(&command(mesh, client, line).ok()).unwrap()
}

/// The reason of a command that is refused.
#[track_caller]
pub fn refused(mesh: &Mesh, client: &Client, line: &str) -> trustmesh_protocol::Reason {
    let ran = command(mesh, client, line);
    assert_eq!(ran.status, 1, "{ran:?}");
    ran.json()["reason"].as_str().unwrap().parse().unwrap()
}

/// How many of a subject's receipts in `craft` count, are voided and are revoked, with all that is logged.
pub async fn evidence(mesh: &Mesh, subject: Did) -> (u32, u32, u32) {
    mesh.admin.rpc().get_checkpoint(Default::default()).await.unwrap();
    let scored = mesh.admin.reputation(&subject, "craft").await.unwrap();
    (scored.parts.iter().map(|part| part.receipts).sum(), scored.voided, scored.revoked)
}
