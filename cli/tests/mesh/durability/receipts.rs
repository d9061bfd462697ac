//! A receipt's way into the log and through its states, mostly by command.

use serde_json::{Value, json};
use trustmesh_api::ledger::GetEntryRequest;
use trustmesh_protocol::{
    Duration, Key,
    Reason::*,
    Signed,
    documents::{Receipt, ReceiptChange, ReceiptState},
};
use trustmesh_sdk::Client;

use super::fixtures::*;
use crate::harness::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_receipt_is_challenged_only_in_its_window_and_only_voiding_changes_a_score() {
    let mut mesh = Mesh::start().await;
    let (issuer, agent) = (mesh.issuer("craft").await, mesh.stranger());
    let all: [u64; 6] = append(&issuer, &receipts(&issuer, agent.did(), 6)).await.try_into().unwrap();
    let [quiet, withdrawn, upheld, struck, ruled_late, unanswered] = all;
    let change = |receipt, state| ReceiptChange { receipt, subject: agent.did(), state, note: String::new() };

    assert_eq!(refused(&mesh, &issuer, &format!("receipt dispute {quiet}")), PermissionDenied);
    assert_eq!(refused(&mesh, &agent, &format!("receipt void {quiet}")), PermissionDenied);
    assert_eq!(refused(&mesh, &mesh.admin, &format!("receipt rule {quiet} finalized")), StateConflict);
    assert_eq!(refused(&mesh, &mesh.admin, "receipt void 0"), NotFound);
    let other = mesh.issuer("craft").await;
    assert_eq!(reason(other.submit(change(quiet, ReceiptState::Voided)).await), PermissionDenied);
    let as_its_own = ReceiptChange { subject: other.did(), ..change(quiet, ReceiptState::Disputed) };
    assert_eq!(reason(other.submit(as_its_own).await), NotFound);
    assert_eq!(reason(agent.submit(change(1 << 50, ReceiptState::Disputed)).await), NotFound);

    for index in [upheld, struck, ruled_late, unanswered] {
        done(&mesh, &agent, &format!("receipt dispute {index} --note unfair"));
    }
    assert_eq!(evidence(&mesh, agent.did()).await, (6, 0, 0));
    assert_eq!(refused(&mesh, &agent, &format!("receipt rule {upheld} finalized")), PermissionDenied);
    done(&mesh, &issuer, &format!("receipt void {withdrawn}"));
    done(&mesh, &mesh.admin, &format!("receipt rule {upheld} finalized"));
    done(&mesh, &mesh.admin, &format!("receipt rule {struck} voided"));
    for index in [withdrawn, upheld, unanswered] {
        assert_eq!(reason(agent.submit(change(index, ReceiptState::Disputed)).await), StateConflict);
    }
    assert_eq!(reason(mesh.admin.submit(change(struck, ReceiptState::Finalized)).await), StateConflict);
    assert_eq!(
        states(&mesh, all).await,
        ["pending", "voided", "finalized", "voided", "disputed", "disputed"]
    );
    assert_eq!(evidence(&mesh, agent.did()).await, (4, 2, 0));
    assert_eq!(done(&mesh, &agent, "receipt count --state disputed")["count"], 2);
    assert_eq!(refused(&mesh, &agent, &format!("receipt export {struck}")), StateConflict);

    mesh.travel(Duration::hours(24)).await;
    assert_eq!(states(&mesh, [quiet, ruled_late]).await, ["finalized", "disputed"]);
    assert_eq!(refused(&mesh, &agent, &format!("receipt dispute {quiet}")), StateConflict);
    assert_eq!(refused(&mesh, &issuer, &format!("receipt void {quiet}")), StateConflict);
    done(&mesh, &mesh.admin, &format!("receipt rule {ruled_late} finalized"));

    mesh.travel(Duration::days(7)).await;
    assert_eq!(refused(&mesh, &mesh.admin, &format!("receipt rule {unanswered} finalized")), StateConflict);
    done(&mesh, &mesh.admin, &format!("receipt void {quiet}"));
    assert_eq!(
        states(&mesh, all).await,
        ["voided", "voided", "finalized", "voided", "finalized", "finalized"]
    );
    assert_eq!(evidence(&mesh, agent.did()).await, (3, 3, 0));
}

#[tokio::test(flavor = "multi_thread")]
async fn receipts_are_logged_once_and_come_back_whole() {
    let mesh = Mesh::start().await;
    let (issuer, agent) = (mesh.issuer("craft").await, mesh.stranger());
    a_bad_document_fails_alone_and_leaves_no_gap(&mesh, &issuer).await;
    pages_and_counts_agree(&mesh, &issuer).await;

    let metadata = r#"{"a\u0000":"b\u0000c"}"#;
    let issue =
        format!("receipt issue {} --category craft --id one --metadata {metadata} --score", agent.did());
    let issued = done(&mesh, &issuer, &format!("{issue} 0.2 --dimension speed=40 --out one.json"));
    let (index, receipt) = (&issued["index"], &issued["receipt"]);
    assert_eq!((&receipt["metadata"], &receipt["outcome"]), (&json!({ "a\0": "b\0c" }), &json!("failure")));
    assert_eq!(refused(&mesh, &issuer, &format!("{issue} 0.9")), ReceiptConflict);
    assert_eq!(refused(&mesh, &issuer, &format!("{issue} 1.5")), DocumentInvalid);

    std::fs::write(mesh.deployment.path("pretty.json"), format!("\u{feff}{receipt:#}\r\n")).unwrap();
    std::fs::write(mesh.deployment.path("bad.json"), "{").unwrap();
    let submitted = command(&mesh, &issuer, "receipt submit one.json bad.json pretty.json");
    let results = &submitted.json()["results"];
    assert_eq!((submitted.status, &results[0]["index"], &results[2]["index"]), (1, index, index));
    assert_eq!(results[1]["reason"], "JSON_INVALID");
    assert_eq!(command(&mesh, &issuer, "receipt submit missing.json").status, 2);

    let shown = done(&mesh, &agent, &format!("receipt show {index} --out shown"));
    assert_eq!((&shown["receipt"], &shown["state"]), (receipt, &json!("pending")));
    done(
        &mesh,
        &agent,
        "verify shown/receipt.json --proof shown/receipt.tlog-proof --log-key log.vkey --strict",
    );
    assert_eq!(refused(&mesh, &mesh.stranger(), &format!("receipt show {index}")), NotFound);
    for (envelope, subject) in [("", "/subject"), (" --to partner", "/payload/subject")] {
        let exported = done(&mesh, &agent, &format!("receipt export {index}{envelope}"));
        assert_eq!(exported.pointer(subject), Some(receipt));
        std::fs::write(mesh.deployment.path("spore.json"), exported.to_string()).unwrap();
        done(&mesh, &agent, "verify spore.json");
    }
}

async fn a_bad_document_fails_alone_and_leaves_no_gap(mesh: &Mesh, issuer: &Client) {
    let (subject, first) = (Key::generate().did(), mesh.admin.log_size());
    let good = || attestation(subject, "craft", 0.9);
    let signed = |id: &str, age: Duration, receipt: Receipt| {
        Signed::sign(issuer.key(), issuer.now() - age, id, "", receipt).unwrap().bytes().clone()
    };
    let (now, nul) = (Duration::default(), Receipt { task_id: Some("a\0b".into()), ..good() });
    let logged = signed("nul\0", now, nul);
    assert_eq!(append(issuer, std::slice::from_ref(&logged)).await, [first]);
    let (twice, text) = (signed("twice", now, good()), String::from_utf8(logged.to_vec()).unwrap());
    let batch = [
        (twice.clone(), Ok(first + 1)),
        (logged.clone(), Ok(first)),
        (twice, Ok(first + 1)),
        (signed("nul\0", now, good()), Err(ReceiptConflict)),
        (signed("twice", now, attestation(subject, "craft", 0.1)), Err(ReceiptConflict)),
        (signed("stale", Duration::minutes(30 * 24 * 60 + 1), good()), Err(ReceiptStale)),
        (signed("old", Duration::hours(30 * 24 - 1), good()), Ok(first + 2)),
        (signed("early", Duration::hours(-1), good()), Err(DocumentExpired)),
        (signed("self", now, attestation(issuer.did(), "craft", 1.0)), Err(ReceiptInvalid)),
        (signed("elsewhere", now, attestation(subject, "trade", 1.0)), Err(IssuerUnknown)),
        (text.replace("\"score\":0.9", "\"score\":0.8").into(), Err(SignatureInvalid)),
        (text.replace("receipt.v1", "receipt.v9").into(), Err(SchemaUnsupported)),
        (text.replace("a\\u0000b", &"x".repeat(2048)).into(), Err(LimitExceeded)),
        (b"\xff"[..].into(), Err(JsonInvalid)),
        (signed("last", now, good()), Ok(first + 3)),
    ];
    let (documents, expected): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
    let results = issuer.append(documents).await.unwrap().into_iter().map(|it| it.map_err(|it| it.reason));
    assert_eq!(Vec::from_iter(results), expected);
    assert_eq!(whole_log(mesh).await.len() as u64, first + 4);
    let by_id =
        GetEntryRequest { issuer: issuer.did().to_string(), id: "nul\0".into(), ..Default::default() };
    assert_eq!(issuer.rpc().get_entry(by_id).await.unwrap().entry.unwrap().document, logged);
}

async fn pages_and_counts_agree(mesh: &Mesh, issuer: &Client) {
    let (agent, trader) = (mesh.stranger(), mesh.issuer("trade").await);
    let mut all = append(issuer, &receipts(issuer, agent.did(), 1000)).await;
    all.push(trader.issue(attestation(agent.did(), "trade", 1.0)).await.unwrap());
    all.extend(append(issuer, &receipts(issuer, agent.did(), 30)).await);
    let voided = [all[3], all[700], all[1030]];
    for index in voided {
        done(mesh, issuer, &format!("receipt void {index}"));
    }

    let listed = |client: &Client, filter: &str, limit: usize| {
        let (mut indexes, mut next) = (Vec::new(), json!(0));
        while next != Value::Null {
            let page = done(
                mesh,
                client,
                &format!("receipt list {}{filter} --limit {limit} --start {next}", agent.did()),
            );
            let receipts = page["receipts"].as_array().unwrap();
            assert!(receipts.len() == limit || page["next"].is_null());
            indexes.extend(receipts.iter().map(|receipt| receipt["index"].as_u64().unwrap()));
            next = page["next"].clone();
        }
        assert_eq!(
            done(mesh, client, &format!("receipt count {}{filter}", agent.did()))["count"],
            indexes.len()
        );
        indexes
    };
    assert_eq!(listed(&agent, "", 1010), all);
    assert_eq!(listed(&agent, " --state voided", 1), voided);
    assert_eq!(listed(&agent, " --category trade", 1), [all[1000]]);
    assert_eq!(listed(&trader, "", 5), [all[1000]]);
}
