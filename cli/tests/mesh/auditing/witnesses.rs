//! Witnesses and mirrors: the states that they give receipts, and the forks that they refuse.

use std::{
    fs,
    io::{BufRead, BufReader},
    path::Path,
    process::{Child, Command, Stdio},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;
use trustmesh_api::ledger::{AddCosignatureRequest, GetTileRequest, ListReceiptsRequest};
use trustmesh_protocol::{
    Digest, Duration, Key, Reason,
    checkpoint::Checkpoint,
    cosignature::Cosigner,
    documents::{Role, RoleChange},
    merkle::{self, Tree},
    note::{Note, VerifierKey},
};
use trustmesh_sdk::Client;

use super::fixtures::*;
use crate::harness::*;

/// `trustmesh witness serve` for the `log.vkey` in a folder. Dropping it kills it.
struct Served {
    child: Child,
    url: String,
    cosigner: String,
}

impl Served {
    fn start(folder: &Path, key: &Key) -> Self {
        fs::write(folder.join("w.pem"), key.to_pem()).unwrap();
        let line = "witness serve served --key w.pem --log-key log.vkey --listen 127.0.0.1:0 --name example.com/w --json";
        let mut command = Command::new(PROGRAM);
        let mut child =
            command.args(line.split(' ')).current_dir(folder).stdout(Stdio::piped()).spawn().unwrap();
        let mut ready = String::new();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut ready).unwrap();
        let ready: Value = serde_json::from_str(&ready).unwrap();
        let [url, cosigner] = ["url", "witness"].map(|name| ready[name].as_str().unwrap().to_owned());
        Self { child, url, cosigner }
    }

    /// The status, the content type and the body of its answer.
    async fn post(&self, body: String) -> (u16, String, String) {
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let response = client.post(format!("{}/add-checkpoint", self.url)).body(body).send().await.unwrap();
        let content_type = response.headers()["content-type"].to_str().unwrap().to_owned();
        (response.status().as_u16(), content_type, response.text().await.unwrap())
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_witness_speaks_c2sp_and_cosigns_one_side_of_a_fork() {
    trustmesh_runtime::tls::install_provider();
    let (folder, key, witness) = (tempfile::tempdir().unwrap(), Key::generate(), Key::generate());
    fs::write(
        folder.path().join("log.vkey"),
        VerifierKey::new("example.com/log", key.did()).unwrap().to_string(),
    )
    .unwrap();
    // Branches share their first five leaves.
    let tree = |branch: u8, size: u8| -> Tree {
        (0..size).map(|at| merkle::leaf_hash(&[at, if at < 5 { 0 } else { branch }])).collect()
    };
    let signed_by = |origin: &str, key: &Key, old: u64, tree: Tree| {
        let (log, size) = (VerifierKey::new(origin, key.did()).unwrap(), tree.size());
        let proof = merkle::consistency_proof(old.min(size), size, &tree.nodes());
        let proof: String = proof.iter().map(|hash| format!("{hash}\n")).collect();
        format!("old {old}\n{proof}\n{}", Checkpoint { log, size, root: tree.root() }.sign(key))
    };
    let request = |old, tree| signed_by("example.com/log", &key, old, tree);

    let mut served = Served::start(folder.path(), &witness);
    let (status, _, line) = served.post(request(0, tree(0, 5))).await;
    assert_eq!(status, 200, "{line}");
    let raw = BASE64_STANDARD.decode(line.strip_prefix("— example.com/w ").unwrap().trim_end()).unwrap();
    let time = u64::from_be_bytes(raw[4..12].try_into().unwrap());
    let message = format!("cosignature/v1\ntime {time}\nexample.com/log\n5\n{}\n", tree(0, 5).root());
    assert_eq!(raw[..4], Digest::of([&b"example.com/w\n\x04"[..], witness.did().as_bytes()]).0[..4]);
    assert!(witness.did().signed(message.as_bytes(), &raw[12..]));

    let racing = (1..=8).map(|branch| served.post(request(5, tree(branch, 9))));
    let statuses: Vec<_> =
        futures::future::join_all(racing).await.into_iter().map(|answer| answer.0).collect();
    assert_eq!(statuses.iter().filter(|status| **status == 200).count(), 1, "{statuses:?}");
    let won = 1 + statuses.iter().position(|status| *status == 200).unwrap() as u8;

    drop(served);
    served = Served::start(folder.path(), &witness);
    assert_eq!(served.post(request(0, tree(99, 12))).await, (409, "text/x.tlog.size".into(), "9\n".into()));
    for (body, status) in [
        (request(9, tree(99, 9)), 409),
        (request(9, tree(99, 12)), 422),
        (request(9, tree(won, 7)), 400),
        (request(9, tree(won, 12)).replacen("old 9", "old 09", 1), 400),
        (String::new(), 400),
        (signed_by("example.com/other", &key, 9, tree(won, 12)), 404),
        (signed_by("example.com/log", &witness, 9, tree(won, 12)), 403),
        (request(9, tree(won, 9)), 200),
        (request(9, tree(won, 12)), 200),
    ] {
        assert_eq!(served.post(body.clone()).await.0, status, "{body}");
    }
}

async fn public_checkpoint(client: &Client) -> String {
    let tile = client.rpc().get_tile(GetTileRequest { path: "checkpoint".into() }).await.unwrap();
    String::from_utf8(tile.contents.into()).unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn finalized_receipts_are_anchored_by_a_witness_and_replicated_by_a_mirror() {
    let mut mesh = Mesh::start().await;
    let (issuer, subject) = (mesh.issuer("craft").await, mesh.stranger().did());
    let witness = holder(&mesh, &[Role::Witness]).await;
    let mirror = holder(&mesh, &[Role::Mirror, Role::Auditor]).await;
    let both = holder(&mesh, &[Role::Mirror, Role::Witness]).await;

    let copied = issue(&issuer, subject, 1).await;
    assert_eq!(passed(ask(&mesh, &mirror, "mirror copy"))["role"], "mirror");
    let seen = issue(&issuer, subject, 1).await;
    let served = Served::start(&mesh.deployment.path(""), witness.key());
    let through = format!("witness ask {} {}", served.url, served.cosigner);
    refused(ask(&mesh, &issuer, &through), "PERMISSION_DENIED", "hands in");
    assert_eq!(passed(ask(&mesh, &mesh.admin, &through))["entries"], seen + 1, "cosigning logs nothing");
    let cosigner: Cosigner = served.cosigner.parse().unwrap();
    cosigner.line_in(&Note::parse(&public_checkpoint(&issuer).await).unwrap()).unwrap();

    let unseen = issue(&issuer, subject, 1).await;
    refused(ask(&mesh, &mesh.stranger(), "witness sign other"), "PERMISSION_DENIED", "neither the role");
    refused(ask(&mesh, &both, "witness sign other"), "STATE_CONFLICT", "a key of its own");
    let note = public_checkpoint(&issuer).await;
    let line = cosigner.sign(issuer.key(), &Note::parse(&note).unwrap(), issuer.now());
    let forged = AddCosignatureRequest { checkpoint: note + &line, cosigner: cosigner.to_string() };
    assert_eq!(reason(mesh.admin.rpc().add_cosignature(forged).await), Reason::CheckpointInvalid);
    assert_eq!(states(&mesh, [copied, seen, unseen]).await, ["pending"; 3]);

    mesh.travel(Duration::hours(25)).await;
    assert_eq!(states(&mesh, [copied, seen, unseen]).await, ["replicated", "anchored", "finalized"]);
    let anchored =
        ListReceiptsRequest { subject: subject.to_string(), state: "anchored".into(), ..Default::default() };
    let anchored = mesh.admin.rpc().list_receipts(anchored).await.unwrap();
    assert_eq!((anchored.count, anchored.receipts[0].entry.as_ref().unwrap().index), (1, seen));

    mesh.admin.submit(RoleChange { key: mirror.did(), role: Role::Mirror, granted: false }).await.unwrap();
    passed(ask(&mesh, &mesh.admin, &through));
    assert_eq!(states(&mesh, [copied, seen, unseen]).await, ["anchored"; 3]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_log_cut_short_and_signed_again_is_caught_by_audit_witness_and_mirror() {
    let mut mesh = Mesh::start().await;
    let (issuer, subject) = (mesh.issuer("craft").await, mesh.stranger().did());
    let watcher = holder(&mesh, &[Role::Witness, Role::Auditor]).await;
    passed(ask(&mesh, &watcher, "audit --save first"));
    back_up(&mesh).await;
    issue(&issuer, subject, 3).await;
    let checks = ["audit --since last --save last", "witness sign seen", "mirror copy"];
    passed(ask(&mesh, &watcher, "audit --since first --save last"));
    checks.into_iter().for_each(|check| drop(passed(ask(&mesh, &watcher, check))));

    roll_back(&mut mesh).await;
    start_forgetful(&mut mesh).await;
    let issuer = mesh.admin.with_key(issuer.key().clone());
    checks.into_iter().for_each(|check| refused(ask(&mesh, &watcher, check), "LOG_DIVERGED", "cut short"));
    // First to the size that was seen, and then past it and into another tile.
    for more in [3, 260] {
        issue(&issuer, subject, more).await;
        for (check, words) in checks.into_iter().zip(["rewritten", "forked", "rewritten"]) {
            refused(ask(&mesh, &watcher, check), "LOG_DIVERGED", words);
        }
        let cosignatures = public_checkpoint(&issuer).await.matches("— ").count() - 1;
        assert_eq!(cosignatures, 0, "what was cosigned before the fork does not count after it");
    }
    passed(ask(&mesh, &watcher, "audit --since first"));
    passed(ask(&mesh, &watcher, "audit --mirror copy --since last"));
}
