//! What `audit` says of a log that has been tampered with, in the database or in a mirror.

use std::fs;

use bytes::Bytes;
use serde_json::json;
use trustmesh_protocol::{
    Key,
    checkpoint::Checkpoint,
    documents::{ReceiptChange, ReceiptState, Role},
    note::VerifierKey,
    tiles::{bundle, unbundle},
};
use trustmesh_runtime::Service;

use super::fixtures::*;
use crate::harness::*;

#[tokio::test(flavor = "multi_thread")]
async fn audit_names_the_entry_that_was_changed_removed_or_reordered() {
    let mut mesh = Mesh::start().await;
    let (issuer, agent) = (mesh.issuer("craft").await, mesh.stranger());
    let auditor = holder(&mesh, &[Role::Auditor]).await;
    agent.join("benchmark").await.unwrap();
    let receipt = issue(&issuer, agent.did(), 300).await;
    let dispute =
        ReceiptChange { receipt, subject: agent.did(), state: ReceiptState::Disputed, note: "no".into() };
    agent.submit(dispute).await.unwrap();
    let (size, last) = (agent.log_size(), agent.log_size() - 1);

    let online = passed(ask(&mesh, &auditor, "audit"));
    assert_eq!(json!([online["entries"], online["receipts"], online["decisions"]]), json!([size, 300, 1]));
    assert_eq!(passed(ask(&mesh, &auditor, "mirror copy"))["role"], json!(null));

    back_up(&mesh).await;
    let swap = "UPDATE entries SET document = old.document FROM public.entries AS old";
    for (statement, words) in [
        (
            "UPDATE entries SET document = set_byte(document, 20, 120) WHERE index = 100".to_owned(),
            "entry 100: it has been changed".to_owned(),
        ),
        ("DELETE FROM entries WHERE index = 270".into(), "entry 270: it has been removed".into()),
        ("DELETE FROM entries WHERE index = 255".into(), "entry 255: it has been removed".into()),
        (format!("DELETE FROM entries WHERE index = {last}"), format!("entry {last}: it has been removed")),
        (
            format!("{swap} WHERE (entries.index, old.index) IN ((40, 90), (90, 40))"),
            "entry 40: it has been reordered, and stands at 90".into(),
        ),
        (
            "UPDATE entries SET logged_at = logged_at - 1 WHERE index = 200".into(),
            "entry 200: its time".into(),
        ),
        (
            "UPDATE tiles SET leaves = set_byte(leaves, 0, 255 - get_byte(leaves, 0))".into(),
            "entries 0 to 255: the hashes".into(),
        ),
    ] {
        sql(&mesh, &statement).await;
        refused(ask(&mesh, &auditor, "audit"), "LOG_DIVERGED", &words);
        sql(
            &mesh,
            &["entries", "tiles"]
                .map(|it| format!("DELETE FROM {it}; INSERT INTO {it} TABLE public.{it};"))
                .concat(),
        )
        .await;
    }
    sql(&mesh, "DELETE FROM entries WHERE index = 270").await;
    refused(ask(&mesh, &auditor, "mirror second"), "LOG_DIVERGED", "entry 270");
    assert!(!mesh.deployment.path("second/checkpoint").exists());

    mesh.stop_services();
    assert!(mesh.start_services(&[Service::Ledger]).await.is_err());
    let said = fs::read_to_string(mesh.deployment.path("logs/ledger.log")).unwrap();
    assert!(said.contains("entry 270 has been removed"), "{said}");

    let (copy, offline) = (mesh.deployment.path("copy"), || ask(&mesh, &auditor, "audit --mirror copy"));
    assert_eq!(passed(offline())["root"], online["root"]);
    let edit_entries = |edit: fn(&mut Vec<Bytes>), words: &str| {
        let change = |file: Vec<u8>| {
            let mut entries = unbundle(file.into()).collect();
            edit(&mut entries);
            bundle(entries.iter().map(|entry| &entry[..]))
        };
        with_changed(&copy.join("tile/entries/000"), change, || refused(offline(), "LOG_DIVERGED", words));
    };
    edit_entries(|it| it[77] = [&it[77][..], b" "].concat().into(), "entry 77: it has been changed");
    edit_entries(|it| drop(it.remove(0)), "entry 0: it has been removed");
    edit_entries(|it| it.swap(254, 255), "entry 254: it has been reordered");
    edit_entries(|it| it.push(it[3].clone()), "entry 256: the bundle before it holds more");
    let cut = |file: Vec<u8>| file[..file.len() - 1].to_vec();
    for (file, words) in [
        ("tile/entries/000", "entry 255: it has been changed"),
        ("tile/times/000", "tile/times/000"),
        ("tile/0/000", "tile/0/000"),
        ("tile/1/000.p/1", "tile/1/000.p/1"),
    ] {
        with_changed(&copy.join(file), cut, || refused(offline(), "LOG_DIVERGED", words));
    }

    let forger = Key::generate();
    let log = VerifierKey::new(auditor.mesh(), forger.did()).unwrap();
    let root = online["root"].as_str().unwrap().parse().unwrap();
    fs::write(copy.join("checkpoint"), Checkpoint { log: log.clone(), size, root }.sign(&forger)).unwrap();
    fs::write(copy.join("log.vkey"), log.to_string()).unwrap();
    refused(offline(), "MESH_MISMATCH", "entry 0");
    refused(ask(&mesh, &auditor, "audit --mirror copy --log-key log.vkey"), "CHECKPOINT_INVALID", "pinned");
    assert_eq!(ask(&mesh, &auditor, "audit --mirror nowhere").status, 2);
}
