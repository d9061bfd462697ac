//! Two ledgers on one database.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use trustmesh::local::Child;
use trustmesh_api::{
    ledger::{
        AppendRequest, CommitRequest, Group, feed_service_client::FeedServiceClient,
        ledger_service_client::LedgerServiceClient,
    },
    status,
};
use trustmesh_protocol::{
    Key, Reason,
    checkpoint::{Checkpoint, LogProof},
    merkle,
};
use trustmesh_runtime::{Caller, Config, Link, Service};
use trustmesh_sdk::Client;

use super::fixtures::*;
use crate::harness::*;

/// Starts another ledger with the same key, and with this added to the URL of its database.
async fn second_ledger(mesh: &Mesh, url_suffix: &str) -> (Child, Link) {
    let change = |config: &mut Config<_>| config.database.as_mut().unwrap().push_str(url_suffix);
    let (process, url) = replica(mesh, Service::Ledger, change).await;
    (
        process,
        dial_at(mesh, Service::Gateway, Service::Ledger, url.trim_start_matches("https://").parse().unwrap()),
    )
}

/// Appends at one ledger; gives the index, and the checkpoint that it signed over it.
async fn append_at(ledger: &Link, issuer: &Client, document: &Bytes) -> (u64, Checkpoint) {
    let appended = patiently(|| async {
        let request = AppendRequest { documents: vec![document.clone()], with_proofs: true };
        let answer = LedgerServiceClient::new(ledger.clone())
            .append(Caller(Some(issuer.did())).request(request))
            .await;
        answer.map_err(|status| status::refusal(&status))
    });
    let appended = appended.await.into_inner().results.remove(0);
    let (index, proof) = (appended.result().unwrap(), appended.proof.parse::<LogProof>().unwrap());
    (index, proof.verify(merkle::leaf_hash(document), std::slice::from_ref(issuer.log_key())).unwrap())
}

/// Both ledgers append their own receipts at once; gives the sizes that were signed with more than one root.
async fn forks(ledgers: [&Link; 2], issuer: &Client, each: usize) -> Vec<u64> {
    let race = async |ledger| {
        let mut signed = Vec::new();
        for document in receipts(issuer, Key::generate().did(), each) {
            signed.push(append_at(ledger, issuer, &document).await.1);
        }
        signed
    };
    let mut roots = BTreeMap::<u64, BTreeSet<[u8; 32]>>::new();
    for checkpoint in futures::future::join_all(ledgers.map(race)).await.concat() {
        roots.entry(checkpoint.size).or_default().insert(checkpoint.root.0);
    }
    roots.into_iter().filter(|(_, roots)| roots.len() > 1).map(|(size, _)| size).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn two_ledgers_never_sign_two_roots_for_one_size_unless_the_guard_is_off() {
    let mesh = Mesh::start().await;
    let (issuer, first) = (mesh.issuer("craft").await, dial(&mesh, Service::Gateway, Service::Ledger));
    let (process, second) = second_ledger(&mesh, "").await;
    let before = mesh.admin.log_size();
    assert_eq!(forks([&first, &second], &issuer, 140).await, [0; 0]);
    let mut signed = Vec::new();
    for document in receipts(&issuer, Key::generate().did(), 20) {
        let (one, other) =
            tokio::join!(append_at(&first, &issuer, &document), append_at(&second, &issuer, &document));
        assert_eq!(one, other);
        signed.push(one.1);
    }
    let log = whole_log(&mesh).await;
    assert_eq!(log.len() as u64, before + 2 * 140 + 20);
    let tree: merkle::Tree = log.iter().map(|entry| merkle::leaf_hash(&entry.document)).collect();
    assert!(signed.iter().all(|checkpoint| merkle::root(checkpoint.size, &tree.nodes()) == checkpoint.root));
    drop(process);

    // The guard is the one head that both must move, backed by the keys of the tables. Here each has its own head.
    let guard_off = "CREATE SCHEMA unguarded AUTHORIZATION ledger;
        SET ROLE ledger;
        CREATE TABLE unguarded.head AS TABLE ledger.head;
        CREATE TABLE unguarded._sqlx_migrations AS TABLE ledger._sqlx_migrations;
        ALTER TABLE ledger.entries DROP CONSTRAINT entries_pkey";
    sqlx::raw_sql(guard_off).execute(&mut mesh.sql().await).await.unwrap();
    let (_process, unguarded) = second_ledger(&mesh, "?options[search_path]=unguarded,ledger").await;
    assert_eq!(forks([&first, &unguarded], &issuer, 1).await, [log.len() as u64 + 1]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_group_is_logged_whole_or_refused_and_never_stalls_the_sequencer() {
    let mesh = Mesh::start().await;
    let issuer = mesh.issuer("craft").await;
    let [old, new, other] = <[Bytes; 3]>::try_from(receipts(&issuer, Key::generate().did(), 3)).unwrap();
    let index = append(&issuer, std::slice::from_ref(&old)).await[0];
    let groups = [
        (vec![new.clone(), new.clone()], Err(Reason::ReceiptConflict)),
        (vec![new.clone(), old], Err(Reason::ReceiptConflict)),
        (vec![new.clone(), "{".into()], Err(Reason::JsonInvalid)),
        (vec![], Err(Reason::ArgumentInvalid)),
        (vec![new.clone(), other.clone()], Ok(index + 1)),
        (vec![new, other], Ok(index + 1)),
    ];
    let (groups, expected): (Vec<_>, Vec<_>) =
        groups.into_iter().map(|(documents, it)| (Group { documents }, it)).unzip();
    let mut feed = FeedServiceClient::new(dial(&mesh, Service::Admission, Service::Ledger));
    let committed = feed.commit(CommitRequest { groups }).await.unwrap().into_inner();
    let results: Vec<_> =
        committed.results.iter().map(|it| it.result().map_err(|refusal| refusal.reason)).collect();
    assert_eq!((results, committed.log_size), (expected, index + 3));
}
