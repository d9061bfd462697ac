//! Logs that are whole and well signed, by a ledger that did not keep its rules. No mesh runs here.

use std::{fs, process::Command};

use bytes::Bytes;
use serde_json::json;
use trustmesh_protocol::{
    Body, Key, Signed, Timestamp,
    checkpoint::Checkpoint,
    documents::{
        Decision, Genesis, IssuerApproval, ReceiptChange, ReceiptState, Registration, Revocation, Stage,
        WorldRecord,
    },
    merkle,
    note::VerifierKey,
    tiles::{self, Kind},
};
use trustmesh_rules::RULES_VERSION;
use trustmesh_sdk::new_id;

use super::fixtures::*;
use crate::harness::*;

const MESH: &str = "example.com/forged";
const NOW: Timestamp = Timestamp::from_millis(1_800_000_000_000);

fn sign(key: &Key, body: impl Body) -> Bytes {
    Signed::sign(key, NOW, &new_id(), MESH, body).unwrap().bytes().clone()
}

/// One key is the log's, the admin's and admission's.
struct Forger {
    key: Key,
    issuer: Key,
    agent: Key,
}

impl Forger {
    fn new() -> Self {
        Self { key: Key::generate(), issuer: Key::generate(), agent: Key::generate() }
    }

    fn receipt(&self) -> Bytes {
        sign(&self.issuer, attestation(self.agent.did(), "craft", 0.9))
    }

    fn world(&self) -> Bytes {
        let key = Key::generate();
        let record = json!({
            "worldId": "shop-1", "slug": "shop", "name": "Shop", "category": "trade", "endpoint": "https://shop.example",
            "agentCardUrl": "", "operator": self.key.did(), "worldKey": key.did(), "version": 1,
        });
        let record: WorldRecord = serde_json::from_value(record).unwrap();
        sign(&self.key, Registration { record: Signed::sign(&key, NOW, &new_id(), MESH, record).unwrap() })
    }

    /// The agent is turned away from that world, which has no policy.
    fn denial(&self, log_size: u64, reason: &str) -> Bytes {
        let decision = json!({
            "agent": self.agent.did(), "world": "shop", "request": "join", "verdict": "deny", "rules": RULES_VERSION,
            "why": { "reason": reason, "message": "no" }, "facts": { "logSize": log_size },
        });
        sign(&self.key, serde_json::from_value::<Decision>(decision).unwrap())
    }

    /// Audits a mirror of the genesis, the issuer's approval, and `rest` from index 2 on.
    fn audit(&self, rest: &[Bytes]) -> Ran {
        let Self { key, issuer, .. } = self;
        let genesis =
            Genesis { admin: key.did(), services: [("admission".parse().unwrap(), key.did())].into() };
        let categories = ["craft".parse().unwrap()].into();
        let approval = IssuerApproval { key: issuer.did(), categories, stage: Stage::New };
        let entries = [&[sign(key, genesis), sign(key, approval)], rest].concat();
        let tree: merkle::Tree = entries.iter().map(|entry| merkle::leaf_hash(entry)).collect();

        let folder = tempfile::tempdir().unwrap();
        let write = |path: String, contents: Vec<u8>| {
            fs::create_dir_all(folder.path().join(&path).parent().unwrap()).unwrap();
            fs::write(folder.path().join(path), contents).unwrap();
        };
        let kinds = [Kind::Hashes(0), Kind::Hashes(1), Kind::Entries, Kind::Times];
        for tile in kinds.iter().flat_map(|kind| kind.tiles_between(0, tree.size())) {
            let contents = match tile.kind {
                Kind::Hashes(level) => {
                    tile.items().flat_map(|at| tree.nodes()(8 * u32::from(level), at).0).collect()
                }
                Kind::Entries => tiles::bundle(tile.items().map(|at| &entries[at as usize][..])),
                Kind::Times => tile.items().flat_map(|_| NOW.millis().to_be_bytes()).collect(),
            };
            write(tile.to_string(), contents);
        }
        let log = VerifierKey::new(MESH, key.did()).unwrap();
        write("log.vkey".into(), log.to_string().into());
        write("checkpoint".into(), Checkpoint { log, size: tree.size(), root: tree.root() }.sign(key).into());
        run(Command::new(PROGRAM).args(["audit", "--json", "--mirror"]).arg(folder.path()))
    }
}

#[test]
fn audit_names_an_entry_that_the_ledger_should_have_refused() {
    let forger = Forger::new();
    let good = forger.receipt();
    let edited = |from, to| Bytes::from(String::from_utf8_lossy(&forger.receipt()).replacen(from, to, 1));
    passed(forger.audit(&[good.clone(), forger.receipt()]));
    for (bad, reason) in [
        (edited("\"score\":0.9", "\"score\":0.8"), "SIGNATURE_INVALID"),
        (edited("{", "{ "), "DOCUMENT_INVALID"),
        (good.clone(), "RECEIPT_CONFLICT"),
        (sign(&Key::generate(), attestation(forger.agent.did(), "craft", 0.9)), "ISSUER_UNKNOWN"),
        (sign(&forger.agent, Revocation { key: forger.issuer.did(), since: 0 }), "PERMISSION_DENIED"),
    ] {
        refused(forger.audit(&[good.clone(), bad, forger.receipt()]), reason, "entry 3:");
    }
    let revocation = sign(&forger.key, Revocation { key: forger.issuer.did(), since: 0 });
    passed(forger.audit(&[good.clone(), revocation.clone()]));
    refused(forger.audit(&[revocation, good]), "ISSUER_UNKNOWN", "entry 3:");
}

#[test]
fn audit_names_a_decision_that_does_not_follow_from_the_log() {
    let forger = Forger::new();
    let ran =
        forger.audit(&[forger.world(), forger.denial(3, "POLICY_MISSING"), forger.denial(3, "UNPROVEN")]);
    let report = ran.json();
    assert_eq!(
        (ran.status, &report["valid"], &report["decisions"]),
        (1, &json!(false), &json!(2)),
        "{ran:?}"
    );
    assert_eq!((&report["differing"], &report["differences"][0]["index"]), (&json!(1), &json!(4)), "{ran:?}");
}

/// The log is longer than the audit looks ahead, so that its last entries reach back past what is in memory.
/// `TRUSTMESH_AUDIT_RECEIPTS` makes it longer still, and `--nocapture` shows the rate.
#[test]
fn entries_that_reach_far_back_are_checked_all_the_same() {
    let count: u64 = std::env::var("TRUSTMESH_AUDIT_RECEIPTS").map_or(16_500, |text| text.parse().unwrap());
    let forger = Forger::new();
    let mut entries: Vec<_> = (0..count).map(|_| forger.receipt()).collect();
    entries.insert(1, forger.world());
    let (subject, state) = (forger.agent.did(), ReceiptState::Disputed);
    entries.push(sign(&forger.agent, ReceiptChange { receipt: 2, subject, state, note: "no".into() }));
    entries.push(forger.denial(4, "POLICY_MISSING"));
    let report = passed(forger.audit(&entries));
    assert_eq!((&report["receipts"], &report["decisions"]), (&json!(count), &json!(1)));
    println!("{count} receipts, each read twice, in {} s", report["seconds"]);
}
