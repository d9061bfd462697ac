use serde_json::{Value, json};
use trustmesh_protocol::{
    Duration,
    Reason::{self, *},
    Result, Timestamp,
    disclosure::{self, Expected, Findings, Tally},
    limits,
    merkle::Hash,
};

use crate::{reason, samples::*};

fn verify_at(package: &Value, now: Timestamp) -> Result<Findings> {
    disclosure::verify(
        &bytes(package),
        Expected { pinned: &Log::home().pinned(), audience: Some("payments"), now },
    )
}

/// The home log's package, changed and then signed by the agent.
fn edited(edit: impl FnOnce(&mut Value)) -> Value {
    let mut package = Log::home().disclosure();
    edit(&mut package);
    sign(&agent(), package)
}

/// How many receipts are kept, whether they are complete, and the warnings.
fn outcome(package: &Value) -> (usize, bool, Vec<Reason>) {
    let findings = verify_at(package, NOW).unwrap();
    let warnings = findings.warnings.iter().map(|warning| warning.reason).collect();
    (findings.kept.len(), findings.complete.is_some(), warnings)
}

fn with_extra(receipt: Value) -> Value {
    edited(|package| package["receipts"].as_array_mut().unwrap().push(receipt))
}

#[test]
fn an_honest_package_is_complete_with_or_without_proofs() {
    let package = Log::home().disclosure();
    for changes in [json!({}), json!({ "proofs": null }), json!({ "proofs": null, "checkpoint": null })] {
        assert_eq!(outcome(&sign(&agent(), with(package.clone(), changes))), (3, true, vec![]));
    }
    assert_eq!(outcome(&Log::new(Log::home().key, 0).disclosure()), (0, true, vec![]));
}

#[test]
fn a_fault_of_the_whole_package_fails_it() {
    let package = Log::home().disclosure();
    assert_eq!(
        reason(verify_at(&with(package.clone(), json!({ "proofs": [] })), NOW)),
        Some(SignatureInvalid)
    );
    let cases = [
        (json!({ "audience": "other" }), DisclosureInvalid),
        (json!({ "expiresAt": NOW }), DisclosureInvalid),
        (json!({ "issuedAt": NOW + Duration::seconds(31) }), DisclosureInvalid),
        (json!({ "checkpoint": Log::new(stranger(), 3).checkpoint(3) }), CheckpointInvalid),
        (json!({ "checkpoint": null }), DocumentInvalid),
        (json!({ "root": Log::home().tree.root() }), DocumentInvalid),
    ];
    for (changes, expected) in cases {
        let changed = sign(&agent(), with(package.clone(), changes.clone()));
        assert_eq!(reason(verify_at(&changed, NOW)), Some(expected), "{changes}");
    }
}

#[test]
fn a_tree_that_the_agent_signed_itself_fails() {
    assert_eq!(reason(verify_at(&Log::new(agent(), 3).disclosure(), NOW)), Some(CheckpointInvalid));
}

#[test]
fn a_forged_foreign_or_repeated_receipt_is_dropped() {
    let extras = [
        with(receipt(json!({})), json!({ "id": "forged" })),
        receipt(json!({ "id": "foreign", "subject": stranger().did() })),
        sign(&agent(), receipt(json!({ "id": "own" }))),
        receipt(json!({ "id": "large", "taskId": "x".repeat(limits::RECEIPT_BYTES) })),
        Log::home().entries[0].clone(),
        receipt(json!({ "id": "0", "score": 0.9 })),
        json!(7),
    ];
    for extra in extras {
        assert_eq!(outcome(&with_extra(extra.clone())), (3, true, vec![ReceiptInvalid]), "{extra}");
    }
}

#[test]
fn spoiling_a_proof_drops_the_receipt_and_makes_the_package_incomplete() {
    let changes = [
        json!({ "hashes": vec![Hash::default(); 2] }),
        json!({ "hashes": [] }),
        json!({ "hashes": ["?", "?"] }),
        json!({ "leafIndex": 0 }),
        json!({ "leafIndex": 3 }),
    ];
    for change in changes {
        let package = edited(|package| package["proofs"][1] = with(package["proofs"][1].take(), change));
        assert_eq!(outcome(&package), (2, false, vec![MerkleProofInvalid, DisclosureIncomplete]));
    }
}

#[test]
fn a_proof_for_no_receipt_is_a_warning() {
    let package = edited(|package| package["proofs"][1]["receipt"] = json!(3));
    assert_eq!(outcome(&package), (3, true, vec![MerkleProofInvalid]));
}

#[test]
fn leaving_out_adding_or_reordering_makes_the_package_incomplete() {
    let ([good, bad, last], extra) = (Log::home().entries.try_into().unwrap(), receipt(json!({ "id": "x" })));
    let lists: [Vec<&Value>; 4] = [
        vec![&good, &last],
        vec![&good, &extra, &last],
        vec![&bad, &good, &last],
        vec![&good, &bad, &last, &extra],
    ];
    for receipts in lists {
        let package = edited(|it| *it = with(it.take(), json!({ "receipts": receipts, "proofs": null })));
        assert_eq!(outcome(&package), (receipts.len(), false, vec![DisclosureIncomplete]));
    }
}

#[test]
fn only_the_home_logs_statement_about_this_agent_counts() {
    let home = Log::home();
    let statements = [
        Value::Null,
        json!("complete"),
        sign(&agent(), home.statement()),
        with(home.statement(), json!({ "treeSize": 4 })),
        sign(&home.key, with(home.statement(), json!({ "subject": stranger().did() }))),
        sign(&home.key, with(home.statement(), json!({ "count": 2 }))),
        sign(&home.key, with(home.statement(), json!({ "issuedAt": NOW + Duration::seconds(31) }))),
    ];
    for statement in statements {
        let package = edited(|package| *package = with(package.take(), json!({ "statement": statement })));
        assert_eq!(outcome(&package), (3, false, vec![DisclosureIncomplete]), "{statement}");
    }
}

#[test]
fn a_statement_is_good_for_five_minutes() {
    let complete = |age| verify_at(&Log::home().disclosure(), NOW + age).unwrap().complete.is_some();
    assert!(complete(Duration::minutes(5)));
    assert!(!complete(Duration::from_millis(300_001)));
}

#[test]
fn one_peer_cannot_vouch_for_the_tree_of_another() {
    let peer = Log::new(stranger(), 3);
    let package = edited(|package| package["statement"] = peer.statement());
    let pinned = [Log::home().pinned(), peer.pinned()].concat();
    let findings =
        disclosure::verify(&bytes(&package), Expected { pinned: &pinned, audience: None, now: NOW });
    assert_eq!(findings.unwrap().complete, None);
}

#[test]
fn another_agents_package_gives_nothing() {
    let stolen = sign(&stranger(), Log::home().disclosure());
    assert_eq!(
        outcome(&stolen),
        (0, false, vec![ReceiptInvalid, ReceiptInvalid, ReceiptInvalid, DisclosureIncomplete])
    );
}

#[test]
fn a_package_past_a_limit_is_refused() {
    let filled = |count| edited(|package| package["receipts"] = json!(vec![0; count]));
    assert_eq!(reason(verify_at(&filled(limits::DISCLOSURE_RECEIPTS), NOW)), None);
    assert_eq!(reason(verify_at(&filled(limits::DISCLOSURE_RECEIPTS + 1), NOW)), Some(LimitExceeded));
    let expected = Expected { pinned: &[], audience: None, now: NOW };
    assert_eq!(
        reason(disclosure::verify(&vec![0; limits::DISCLOSURE_BYTES + 1], expected)),
        Some(LimitExceeded)
    );
}

#[test]
fn lists_are_counted_exactly_however_they_are_spelt_and_cut() {
    let items = ["0", r#""a,\"],\\""#, r#"{"receipts":[1,2],"b":"}"}"#, "[ [],\r\n{} ]"];
    let names = [("receipts", true), ("proofs", true), (r"\u0072eceipt\u0073", true), ("receipts2", false)];
    for (name, counted) in names {
        for (count, piece) in [(10_000, 1), (10_001, 1), (10_000, 7), (10_001, 4096)] {
            let list = items.iter().cycle().take(count).copied().collect::<Vec<_>>().join(",");
            let text = format!(
                "\u{feff}{{\"a\":\"[\\\\\",\"proofs\":[0,0], \"{name}\" : [{list}],\"z\":{{\"a\":0,\"b\":0}}}}"
            );
            serde_json::from_str::<serde::de::IgnoredAny>(&text[3..]).unwrap();
            let mut tally = Tally::new(text.len()).unwrap();
            let read = text.as_bytes().chunks(piece).try_for_each(|piece| tally.read(piece));
            let expected = (counted && count > limits::DISCLOSURE_RECEIPTS).then_some(LimitExceeded);
            assert_eq!(reason(read), expected, "{count} of {name} in pieces of {piece}");
        }
    }
}
