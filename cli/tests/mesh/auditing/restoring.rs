//! Keeping a mirror, and rebuilding a mesh from it.

use std::{fs, path::Path};

use trustmesh_api::ledger::{CountDecisionsRequest, Entry, ListEntriesRequest, ListLatestDecisionsRequest};
use trustmesh_protocol::{
    Reason,
    documents::{ReceiptChange, ReceiptState, Revocation, Role},
    token::world_audience,
};
use trustmesh_runtime::Service;

use super::fixtures::*;
use crate::harness::*;

async fn entries(mesh: &Mesh) -> Vec<Entry> {
    mesh.admin.rpc().list_entries(ListEntriesRequest::default()).await.unwrap().entries
}

fn count(folder: &Path) -> usize {
    fs::read_dir(folder).unwrap().count()
}

#[tokio::test(flavor = "multi_thread")]
async fn restore_from_a_mirror_gives_the_same_root_and_the_same_scores() {
    let mut mesh = Mesh::start().await;
    let (issuer, revoked, agent) = (mesh.issuer("craft").await, mesh.issuer("craft").await, mesh.stranger());
    let mirror = holder(&mesh, &[Role::Auditor, Role::Mirror]).await;
    issue(&issuer, agent.did(), 20).await;
    back_up(&mesh).await;
    passed(ask(&mesh, &mirror, "mirror copy"));
    passed(ask(&mesh, &mirror, "mirror stale"));

    issue(&issuer, mesh.stranger().did(), 520).await;
    issuer.issue(attestation(agent.did(), "craft", 0.1)).await.unwrap();
    issue(&revoked, agent.did(), 2).await;
    mesh.admin.submit(Revocation { key: revoked.did(), since: 0 }).await.unwrap();
    let (logged, score) = (entries(&mesh).await, agent.reputation(&agent.did(), "craft").await.unwrap());

    // A round that cannot write its second bundle ends as one that is killed there would.
    let copy = mesh.deployment.path("copy");
    fs::create_dir(copy.join("tile/entries/001.new")).unwrap();
    assert_eq!(ask(&mesh, &mirror, "mirror copy").status, 2);
    let earlier = passed(ask(&mesh, &mirror, "audit --mirror stale"));
    assert_eq!(passed(ask(&mesh, &mirror, "audit --mirror copy"))["root"], earlier["root"]);
    fs::remove_dir(copy.join("tile/entries/001.new")).unwrap();
    fs::write(copy.join("tile/entries/001"), "torn").unwrap();
    let root = passed(ask(&mesh, &mirror, "mirror copy"))["root"].clone();
    assert_eq!(count(&copy.join("tile/entries")), 3, "two full bundles and one partial");
    assert_eq!(passed(ask(&mesh, &mirror, "mirror copy"))["bundlesFetched"], 0);
    // What has gone from the folder is fetched again before the mirror signs for it.
    ["tile/0/000", "tile/1/000.p/2"].into_iter().for_each(|it| fs::remove_file(copy.join(it)).unwrap());
    assert_eq!(passed(ask(&mesh, &mirror, "mirror copy"))["bundlesFetched"], 1);

    refused(ask(&mesh, &mirror, "restore copy"), "STATE_CONFLICT", "stop every replica");
    mesh.stop_services();
    refused(ask(&mesh, &mirror, "restore stale"), "STATE_CONFLICT", "entries would be lost");

    roll_back(&mut mesh).await;
    assert!(mesh.start_services(&[Service::Ledger]).await.is_err());
    let said = fs::read_to_string(mesh.deployment.path("logs/ledger.log")).unwrap();
    assert!(said.contains("lost entries") && said.contains("trustmesh restore"), "{said}");
    let short = ask(&mesh, &mirror, "restore stale");
    assert!(short.status == 1 && short.json()["obstacle"].is_string(), "{short:?}");
    with_changed(
        &copy.join("tile/entries/001"),
        |_| Vec::new(),
        || {
            refused(ask(&mesh, &mirror, "restore copy"), "LOG_DIVERGED", "entry 256");
        },
    );
    let time_runs_backward = |mut times: Vec<u8>| {
        times[15] = times[15].wrapping_sub(1);
        times
    };
    with_changed(&copy.join("tile/times/001"), time_runs_backward, || {
        refused(ask(&mesh, &mirror, "restore copy"), "LOG_DIVERGED", "its time");
        passed(ask(&mesh, &mirror, "restore copy --as-signed"));
    });
    assert_eq!(passed(ask(&mesh, &mirror, "restore copy"))["root"], root);

    // And with nothing left but the keys: no tables, and no snapshots to take the scores from.
    sql(&mesh, "DROP SCHEMA ledger CASCADE; CREATE SCHEMA AUTHORIZATION ledger").await;
    for service in Service::ALL {
        fs::remove_dir_all(mesh.deployment.path(service.name()).join("state")).ok();
    }
    assert_eq!(passed(ask(&mesh, &mirror, "restore copy --dir ledger"))["root"], root);
    mesh.start_services(&Service::ALL).await.unwrap();
    assert_eq!(entries(&mesh).await, logged);
    let restored = agent.reputation(&agent.did(), "craft").await.unwrap();
    assert_eq!((restored.score, restored.revoked), (score.score, 2));
    assert!(score.score.is_some());
    assert_eq!(issue(&issuer, agent.did(), 1).await, logged.len() as u64);
    passed(ask(&mesh, &mirror, "audit --since copy/checkpoint"));
}

/// The denials that are counted, those that are listed, and the open disputes.
async fn summed_up(mesh: &Mesh) -> (u64, usize, usize) {
    let rpc = mesh.admin.rpc();
    let counted = rpc.count_decisions(CountDecisionsRequest::default()).await.unwrap().periods;
    let denials = ListLatestDecisionsRequest { verdict: "deny".into(), ..Default::default() };
    let listed = rpc.list_latest_decisions(denials).await.unwrap().decisions;
    let disputes = rpc.list_disputes(Default::default()).await.unwrap().disputes;
    (counted.iter().map(|period| period.denied).sum(), listed.len(), disputes.len())
}

#[tokio::test(flavor = "multi_thread")]
async fn counts_and_disputes_are_those_of_the_restored_log() {
    let mut mesh = Mesh::start().await;
    let world = mesh.world("world = 'shop'\n[join]\nmin_reputation = { trade = 0.9 }").await;
    let (issuer, agent) = (mesh.issuer("craft").await, mesh.stranger());
    let mirror = holder(&mesh, &[Role::Auditor, Role::Mirror]).await;
    for folder in ["earlier", "later"] {
        assert_eq!(reason(agent.join("shop").await), Reason::Unproven);
        let (receipt, state) = (issue(&issuer, agent.did(), 1).await, ReceiptState::Disputed);
        agent
            .submit(ReceiptChange { receipt, subject: agent.did(), state, note: String::new() })
            .await
            .unwrap();
        passed(ask(&mesh, &mirror, &format!("mirror {folder}")));
    }
    assert_eq!(summed_up(&mesh).await, (2, 2, 2));
    drop(world);

    for (folder, expected) in [("earlier", (1, 1, 1)), ("later", (2, 2, 2))] {
        mesh.stop_services();
        assert!(ask(&mesh, &mirror, &format!("restore {folder} --discard")).json()["root"].is_string());
        start_forgetful(&mut mesh).await;
        assert_eq!(summed_up(&mesh).await, expected, "{folder}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_mirror_keeps_the_disclosures_that_its_replays_need() {
    let mesh = Mesh::start().await;
    let issuer = mesh.issuer("craft").await;
    let _world =
        mesh.world("world = 'guild'\n[join]\nmin_reputation = { craft = 0.6 }\ndisclosure = 'signed'").await;
    let audience = world_audience(issuer.mesh(), &"guild".parse().unwrap());

    let (empty_handed, agent) = (mesh.stranger(), mesh.stranger());
    let nothing = empty_handed.disclose(&audience).await.unwrap();
    empty_handed.join_with("guild", nothing.bytes().clone()).await.unwrap_err();
    let mut package = agent.disclose_without_proofs(&audience).await.unwrap().into_parts().1;
    let unlogged = issuer.sign(attestation(agent.did(), "craft", 1.0)).unwrap();
    package.receipts.push(serde_json::from_slice(unlogged.bytes()).unwrap());
    // Past gRPC's default limit, which the gateway lifts for joins alone.
    let padded = [&agent.sign(package).unwrap().bytes()[..], &vec![b' '; 5 << 20]].concat();
    agent.join_with("guild", padded.into()).await.unwrap();

    passed(ask(&mesh, &mesh.admin, "mirror copy"));
    let (packages, offline) = (mesh.deployment.path("copy/packages"), "audit --mirror copy");
    for audit in ["audit", offline] {
        let report = passed(ask(&mesh, &mesh.admin, audit));
        assert_eq!((report["decisions"].as_u64(), report["packagesMissing"].as_u64()), (Some(2), Some(0)));
    }
    fs::remove_dir_all(packages).unwrap();
    assert_eq!(passed(ask(&mesh, &mesh.admin, offline))["packagesMissing"], 1);
}
