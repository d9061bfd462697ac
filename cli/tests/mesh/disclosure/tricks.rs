//! What an agent might do to its package, under each mode.

use trustmesh_protocol::{
    Duration, Key,
    Reason::*,
    checkpoint::Checkpoint,
    disclosure::{ReceiptProof, Statement},
    merkle::{self, Hash, Tree},
    note::VerifierKey,
};

use super::*;

/// 0.8 by themselves.
const GOOD: [f64; 3] = [1.0; 3];
/// 0.6667, and 0.8 if the last is lost.
const MIXED: [f64; 4] = [1.0, 1.0, 1.0, 0.0];

fn leave_out_last(record: &mut Disclosure) {
    record.receipts.pop();
    record.proofs.pop();
}

fn spoil_last_proof(record: &mut Disclosure) {
    record.proofs.last_mut().unwrap().hashes[0] = Hash::default().to_string();
}

fn repeat_first(record: &mut Disclosure) {
    record.receipts.push(record.receipts[0].clone());
}

fn drop_proofs(record: &mut Disclosure) {
    (record.proofs, record.checkpoint) = (Vec::new(), None);
}

fn leaves(record: &Disclosure) -> Vec<Hash> {
    record.receipts.iter().map(|receipt| merkle::leaf_hash(receipt.get().as_bytes())).collect()
}

/// Replaces the log's word by that of `key`, under the log's name, over a tree of just the package's receipts.
fn grow_own_tree(record: &mut Disclosure, agent: &Client, key: &Key) {
    let leaves = leaves(record);
    let mut tree = Tree::default();
    leaves.iter().for_each(|leaf| tree.push(*leaf));
    let prove = |leaf_index| {
        let path = merkle::inclusion_proof(leaf_index, tree.size(), &tree.nodes());
        ReceiptProof {
            receipt: leaf_index as usize,
            leaf_index,
            hashes: path.iter().map(Hash::to_string).collect(),
        }
    };
    record.proofs = (0..tree.size()).map(prove).collect();
    let log = VerifierKey::new(agent.mesh(), key.did()).unwrap();
    record.checkpoint = Some(Checkpoint { log, size: tree.size(), root: tree.root() }.sign(key));
    let statement =
        Signed::sign_passing(key, agent.now(), Statement::over(agent.did(), tree.size(), &leaves));
    record.statement = Some(raw(statement.unwrap().bytes()));
}

#[tokio::test(flavor = "multi_thread")]
async fn no_trick_gains_anything_on_the_default_policy() {
    let meshes = Meshes::start().await;
    let _world = meshes.away.world(&gated("guild", None)).await;
    // An issuer that is approved on both sides must open no side door.
    meshes.approve_issuer_away(Stage::Established).await;
    let (good, mixed) = (meshes.traveller(&GOOD).await, meshes.traveller(&MIXED).await);

    assert_eq!(reason(good.away.join("guild").await), Unproven);
    assert_eq!(good.join("guild", |_| {}).await.is(Ok(()), &[]).measured(), (Some(0.8), 3));
    let honest = mixed.join("guild", |_| {}).await.is(Err(ReputationBelowThreshold), &[]);
    assert_eq!(honest.measured(), (Some(0.6667), 4));
    meshes.replays(&honest);

    mixed.join("guild", leave_out_last).await.is(Err(Unproven), &[DisclosureIncomplete]);
    mixed
        .join("guild", spoil_last_proof)
        .await
        .is(Err(Unproven), &[MerkleProofInvalid, DisclosureIncomplete]);
    let repeated =
        mixed.join("guild", repeat_first).await.is(Err(ReputationBelowThreshold), &[ReceiptInvalid]);
    assert_eq!(repeated.measured(), honest.measured());

    let theirs = good.record("guild").await;
    assert_eq!(reason(mixed.away.join_with("guild", good.sign(theirs.clone())).await), DisclosureInvalid);
    mixed.bring("guild", mixed.sign(theirs)).await.is(Err(Unproven), &[ReceiptInvalid, DisclosureIncomplete]);

    for audience in
        [good.audience("other"), good.away.mesh().to_owned(), format!("{}/worlds/guild", good.home.mesh())]
    {
        let package = good.sign(Disclosure { audience, ..good.record("guild").await });
        assert_eq!(reason(good.away.join_with("guild", package).await), DisclosureInvalid);
    }

    let mut own = mixed.record("guild").await;
    leave_out_last(&mut own);
    let mut vouched = own.clone();
    grow_own_tree(&mut own, &mixed.home, mixed.home.key());
    assert_eq!(reason(mixed.away.join_with("guild", mixed.sign(own.clone())).await), CheckpointInvalid);
    drop_proofs(&mut own);
    mixed.bring("guild", mixed.sign(own)).await.is(Err(Unproven), &[DisclosureIncomplete]);
    // Only the key is wrong with that tree.
    let log_key = meshes.home.deployment.config(trustmesh_runtime::Service::Ledger).unwrap().key().unwrap();
    grow_own_tree(&mut vouched, &mixed.home, &log_key);
    mixed.bring("guild", mixed.sign(vouched)).await.is(Ok(()), &[]);

    // A statement from before the bad receipt, as the log would have signed it then, in a package that is new.
    let mut early = mixed.record("guild").await;
    leave_out_last(&mut early);
    let leaves = leaves(&early);
    let dated = |age| {
        let statement = Statement::over(mixed.home.did(), mixed.home.log_size() - 1, &leaves);
        let statement = Signed::sign_passing(&log_key, mixed.home.now() - age, statement).unwrap();
        mixed.sign(Disclosure { statement: Some(raw(statement.bytes())), ..early.clone() })
    };
    mixed.bring("guild", dated(Duration::seconds(301))).await.is(Err(Unproven), &[DisclosureIncomplete]);
    mixed.bring("guild", dated(Duration::minutes(3))).await.is(Ok(()), &[]);
}

#[tokio::test(flavor = "multi_thread")]
async fn each_mode_counts_what_it_says_and_its_decisions_replay() {
    let meshes = Meshes::start().await;
    let mut worlds = Vec::new();
    for mode in ["complete", "strict", "signed"] {
        worlds.push(meshes.away.world(&gated(mode, Some(mode))).await);
    }
    let (good, mixed) = (meshes.traveller(&GOOD).await, meshes.traveller(&MIXED).await);
    let spoiled = [MerkleProofInvalid, DisclosureIncomplete];

    meshes.replays(&good.join("complete", repeat_first).await.is(Ok(()), &[ReceiptInvalid]));
    good.join("complete", drop_proofs).await.is(Ok(()), &[]);
    good.join("complete", |it| it.statement = None).await.is(Err(Unproven), &[DisclosureIncomplete]);

    meshes.replays(&good.join("strict", spoil_last_proof).await.is(Err(MerkleProofInvalid), &spoiled));
    meshes.replays(&good.join("strict", repeat_first).await.is(Err(ReceiptInvalid), &[ReceiptInvalid]));
    good.join("strict", |_| {}).await.is(Ok(()), &[]);
    good.join("strict", drop_proofs).await.is(Ok(()), &[]);

    // A peer's word is not enough here, and once the issuer is approved, a bad receipt can be lost.
    good.join("signed", |_| {}).await.is(Err(Unproven), &[]);
    meshes.approve_issuer_away(Stage::Provisional).await;
    mixed.join("signed", |_| {}).await.is(Err(ReputationBelowThreshold), &[]);
    let picked = mixed.join("signed", spoil_last_proof).await.is(Ok(()), &spoiled);
    assert_eq!(picked.measured(), (Some(0.7727), 3));

    // With no peer, the checkpoint is by an unknown key, and `signed` takes a package without one.
    meshes.believe_home(None).await;
    let package = good.sign(good.record("signed").await);
    assert_eq!(reason(good.away.join_with("signed", package).await), CheckpointInvalid);
    let bare =
        meshes.home.cli(&good.home, &["disclose", "--no-proofs", "--audience", &good.audience("signed")]);
    good.bring("signed", bare.ok().into()).await.is(Ok(()), &[DisclosureIncomplete]);
    good.join("complete", drop_proofs).await.is(Err(Unproven), &[DisclosureIncomplete]);
    meshes.replays(&picked);
}
