//! Proofs across tile boundaries. `TRUSTMESH_PROOF_LEAVES=66000` crosses one on the next level too.

use std::collections::BTreeMap;

use rand::{RngExt, SeedableRng, rngs::StdRng};
use trustmesh_api::ledger::{GetConsistencyProofRequest, GetEntryRequest};
use trustmesh_protocol::{
    Key,
    checkpoint::LogProof,
    merkle::{self, Hash},
};
use trustmesh_runtime::Service;
use trustmesh_sdk::Client;

use super::fixtures::*;
use crate::harness::*;

/// Checks an entry's proof, and gives the size and root that it leads to.
async fn prove(admin: &Client, index: u64) -> (u64, Hash) {
    let found =
        patiently(|| admin.rpc().get_entry(GetEntryRequest { index: Some(index), ..Default::default() }))
            .await;
    let (leaf, proof) =
        (merkle::leaf_hash(&found.entry.unwrap().document), found.proof.parse::<LogProof>().unwrap());
    let checkpoint = proof.verify(leaf, std::slice::from_ref(admin.log_key())).unwrap();
    assert_eq!(proof.index, index);
    (checkpoint.size, checkpoint.root)
}

#[tokio::test(flavor = "multi_thread")]
async fn every_proof_verifies_while_appends_go_on_and_after_a_restart() {
    let (leaves, mut random) = (sized("TRUSTMESH_PROOF_LEAVES", 1100), StdRng::seed_from_u64(1));
    let mut mesh = Mesh::start().await;
    let issuer = mesh.issuer("craft").await;
    let writer = tokio::spawn(async move {
        while issuer.log_size() < leaves {
            let count = (leaves / 30).clamp(1, 1000) as usize;
            append(&issuer, &receipts(&issuer, Key::generate().did(), count)).await;
        }
    });
    let mut signed = BTreeMap::new();
    while !writer.is_finished() {
        let size = mesh.admin.log_size();
        for index in [size - 1, random.random_range(0..size)] {
            let (size, root) = prove(&mesh.admin, index).await;
            assert_eq!(*signed.entry(size).or_insert(root), root);
        }
    }
    writer.await.unwrap();

    restart(&mut mesh, Service::Ledger).await;
    let tree: merkle::Tree =
        whole_log(&mesh).await.iter().map(|entry| merkle::leaf_hash(&entry.document)).collect();
    let head = |size| (size, merkle::root(size, &tree.nodes()));
    assert!(signed.into_iter().all(|signed| signed == head(signed.0)));
    let edges = [1, 255, 256, 257, 511, 512, 513, 1024, 65_535, 65_536, 65_537, tree.size()];
    let edges: Vec<_> = edges.into_iter().filter(|size| *size <= tree.size()).collect();
    for &new_size in &edges {
        assert_eq!(prove(&mesh.admin, new_size - 1).await, head(tree.size()));
        for &old_size in edges.iter().filter(|size| **size <= new_size) {
            let proof =
                mesh.admin.rpc().get_consistency_proof(GetConsistencyProofRequest { old_size, new_size });
            let hashes: Vec<_> =
                proof.await.unwrap().hashes.iter().map(|it| Hash::try_from(&it[..]).unwrap()).collect();
            merkle::verify_consistency(head(old_size), head(new_size), &hashes).unwrap();
        }
    }
}
