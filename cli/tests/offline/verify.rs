use serde_json::{Value, json};
use trustmesh_protocol::{
    Duration, Key, Name, Signed, Timestamp,
    checkpoint::{Checkpoint, LogProof},
    disclosure::{Disclosure, Statement},
    documents::{Outcome, Receipt, ReceiptType},
    merkle::{Hash, node_hash},
    note::VerifierKey,
    spore,
};

use crate::Desk;

const AT: &str = "--at 2020-01-01T00:01:00Z";

/// A desk with a receipt that expires after a day, in each form in which it can travel.
fn desk() -> Desk {
    let (desk, now) = (Desk::new(), "2020-01-01T00:00:00Z".parse::<Timestamp>().unwrap());
    let [issuer, agent, log_key] = [1, 2, 3].map(|seed| Key::from_seed([seed; 32]));
    let mut body =
        Receipt::new(ReceiptType::Attestation, agent.did(), Name::BENCHMARK, Outcome::Success, 1.0);
    body.expires_at = Some(now + Duration::days(1));
    let receipt = Signed::sign(&issuer, now, "1", "", body).unwrap().verify().unwrap();
    desk.write("receipt.json", receipt.bytes());
    desk.write("issuer.did", format!("{}\n", issuer.did()));
    desk.write("agent.did", agent.did().to_string());

    let (log, sibling) = (VerifierKey::new("example.com/mesh", log_key.did()).unwrap(), Hash([7; 32]));
    desk.write("log.vkey", format!("{log}\n"));
    desk.write("other.vkey", VerifierKey::new("example.com/mesh", agent.did()).unwrap().to_string());
    let checkpoint =
        Checkpoint { log, size: 2, root: node_hash(&sibling, &receipt.leaf_hash()) }.sign(&log_key);
    let statement =
        Signed::sign_passing(&log_key, now, Statement::over(agent.did(), 2, &[receipt.leaf_hash()]));
    for (name, hash) in [("good", sibling), ("spoiled", Hash([8; 32]))] {
        let proof = LogProof { index: 1, hashes: vec![hash], checkpoint: checkpoint.clone() };
        desk.write(&format!("{name}.proof"), proof.to_string());
        let package = json!({
            "audience": "us", "expiresAt": now + Duration::hours(1), "receipts": [*receipt],
            "proofs": [{ "receipt": 0, "leafIndex": 1, "hashes": [hash] }],
            "checkpoint": checkpoint, "statement": statement.as_ref().unwrap(),
        });
        let package: Disclosure = serde_json::from_value(package).unwrap();
        desk.write(&format!("{name}.json"), Signed::sign_passing(&agent, now, package).unwrap().bytes());
    }

    let export = spore::export(&receipt).unwrap();
    desk.write("spore.json", json!(export.receipt).to_string());
    desk.write("envelope.json", spore::seal(&export, &agent, "us", now, Duration::hours(1)).unwrap());
    desk
}

fn codes(answer: &Value) -> Value {
    answer["warnings"].as_array().unwrap().iter().map(|warning| warning["code"].clone()).collect()
}

#[test]
fn a_logged_receipt_is_valid_and_says_what_was_checked() {
    let line = format!(
        "verify receipt.json --proof good.proof --log-key other.vkey --log-key log.vkey --key issuer.did --strict {AT}"
    );
    let answer = desk().json(&line, 0);
    assert_eq!(
        (&answer["valid"], &answer["reason"], codes(&answer)),
        (&json!(true), &Value::Null, json!([]))
    );
    assert_eq!(answer["checked"], json!(["integrity", "authorship", "inclusion"]));
    assert!(desk().run(&line).out.contains("at index 1 of 2 in example.com/mesh"));
}

#[test]
fn every_refusal_has_the_same_json_and_exits_with_1() {
    let desk = desk();
    desk.write("v2.json", r#"{"schema":"trustmesh.receipt.v2"}"#);
    let cases = [
        ("-", "JSON_INVALID"),
        ("v2.json", "SCHEMA_UNSUPPORTED"),
        ("receipt.json --key agent.did", "SIGNATURE_INVALID"),
        ("receipt.json --proof spoiled.proof --log-key log.vkey", "MERKLE_PROOF_INVALID"),
        ("receipt.json --proof v2.json --log-key log.vkey", "MERKLE_PROOF_INVALID"),
        ("receipt.json --proof good.proof --log-key other.vkey", "CHECKPOINT_INVALID"),
        ("receipt.json --proof good.proof", "CHECKPOINT_INVALID"),
        ("good.json --log-key log.vkey --audience others", "DISCLOSURE_INVALID"),
        ("spore.json --subject v2.json", "DOCUMENT_INVALID"),
        ("envelope.json --key issuer.did", "SIGNATURE_INVALID"),
    ];
    for (line, reason) in cases {
        let answer = desk.json(&format!("verify {line} {AT}"), 1);
        assert_eq!(
            (&answer["valid"], &answer["reason"], codes(&answer)),
            (&json!(false), &json!(reason), json!([]))
        );
    }
    assert!(desk.run("verify receipt.json --proof good.proof").out.contains("--log-key"));
}

#[test]
fn a_warning_fails_only_under_strict() {
    let desk = desk();
    let cases = [
        ("verify receipt.json".to_owned(), json!(["DOCUMENT_EXPIRED"])),
        (
            format!("verify spoiled.json --log-key log.vkey {AT}"),
            json!(["MERKLE_PROOF_INVALID", "DISCLOSURE_INCOMPLETE"]),
        ),
    ];
    for (line, warnings) in cases {
        assert_eq!(codes(&desk.json(&line, 0)), warnings);
        let strict = desk.json(&format!("{line} --strict"), 1);
        assert_eq!(
            (&strict["valid"], &strict["reason"], &codes(&strict)),
            (&json!(false), &warnings[0], &warnings)
        );
    }
    assert_eq!(
        desk.json(&format!("verify good.json --log-key log.vkey --audience us --strict {AT}"), 0)["kept"],
        1
    );
}

#[test]
fn a_spore_document_says_whether_its_author_is_known() {
    let desk = desk();
    assert_eq!(
        desk.json("verify spore.json --subject receipt.json", 0)["checked"],
        json!(["integrity", "subject"])
    );
    assert!(desk.run("verify spore.json").out.contains("authorship is not checked"));
    let sealed = desk.json(&format!("verify envelope.json --key agent.did --audience us {AT}"), 0);
    assert_eq!(sealed["checked"], json!(["integrity", "authorship"]));
    assert_eq!(desk.json("verify envelope.json", 1)["reason"], "DOCUMENT_EXPIRED");
}

#[test]
fn a_time_with_no_offset_is_a_wrong_call() {
    assert_eq!(desk().run("verify receipt.json --at 2020-01-01T00:00:00").status, 2);
}
