use serde_json::{Value, json};
use trustmesh_protocol::{
    Duration,
    Reason::{self, *},
    documents::{Announcement, Event, Identity, Login, Revocation},
    inspect::{Check, Given, Inspection, Place, inspect},
    wallet::Wallet,
};

use crate::{documents::world_record, reason, samples::*, spore};

fn passed(document: &Value, given: Given) -> Inspection {
    inspect(&bytes(document), given).unwrap()
}

fn verdict(document: &Value, given: Given) -> Option<Reason> {
    reason(inspect(&bytes(document), given))
}

fn warnings(document: &Value) -> Vec<Reason> {
    passed(document, Given::at(NOW)).warnings.iter().map(|warning| warning.reason).collect()
}

/// One document of each signed form, all by [`issuer`].
pub fn signed_documents() -> Vec<Value> {
    let event =
        Event { world: "w".parse().unwrap(), sequence: 1, kind: "k".into(), to: None, data: json!(1) };
    vec![
        receipt(json!({ "dimensions": { "quality": 96 }, "metadata": { "é": [1.5, null] } })),
        sign_body(&issuer(), Revocation { key: agent().did(), since: 0 }),
        sign_body(&issuer(), world_record()),
        sign_body(&issuer(), Announcement { world: world_record() }),
        sign_body(&issuer(), Login { audience: MESH.into() }),
        sign_body(&issuer(), event),
        Log::new(issuer(), 1).statement(),
        spore::envelope(&issuer(), json!({})),
    ]
}

#[test]
fn every_signed_form_shows_its_author_and_no_other() {
    for document in signed_documents() {
        let inspection = passed(&document, Given { key: Some(issuer().did()), ..Given::at(NOW) });
        assert_eq!(
            (inspection.checked, inspection.warnings),
            (vec![Check::Integrity, Check::Authorship], vec![])
        );
        let other = Given { key: Some(stranger().did()), ..Given::at(NOW) };
        assert_eq!(verdict(&document, other), Some(SignatureInvalid));
    }
}

#[test]
fn a_proof_places_its_own_document_and_no_other() {
    let log = Log::home();
    let (proof, log_keys) = (log.proof(1, 3), log.pinned());
    let given = Given { proof: Some(&proof), log_keys: &log_keys, ..Given::at(NOW) };
    let place = Place { origin: MESH.into(), index: 1, tree_size: 3 };
    assert_eq!(inspect(format!("{:#}", log.entries[1]).as_bytes(), given).unwrap().logged, Some(place));
    assert_eq!(verdict(&log.entries[1], Given { log_keys: &[], ..given }), Some(CheckpointInvalid));
    for other in [log.entries[0].clone(), log.disclosure(), spore::artifact()] {
        assert_eq!(verdict(&other, given), Some(MerkleProofInvalid));
    }
}

#[test]
fn a_well_signed_document_that_counts_for_nothing_has_a_warning() {
    assert_eq!(warnings(&receipt(json!({ "expiresAt": NOW + Duration::seconds(1) }))), []);
    assert_eq!(warnings(&receipt(json!({ "expiresAt": NOW }))), [DocumentExpired]);
    assert_eq!(warnings(&receipt(json!({ "issuedAt": NOW + Duration::seconds(31) }))), [DocumentExpired]);
    assert_eq!(warnings(&sign(&agent(), receipt(json!({})))), [ReceiptInvalid]);
    let claim = format!("eip155:1:{}:7", Wallet([1; 20])).parse().unwrap();
    assert_eq!(
        warnings(&sign_body(&agent(), Identity { claim, wallet_signature: String::new() })),
        [WalletProofInvalid]
    );
}

#[test]
fn a_document_that_names_another_audience_is_refused() {
    let given = Given { audience: Some("elsewhere"), ..Given::at(NOW) };
    let verdicts: Vec<_> = signed_documents().iter().map(|document| verdict(document, given)).collect();
    let (mesh, invalid) = (Some(MeshMismatch), Some(DocumentInvalid));
    assert_eq!(verdicts, [None, mesh, mesh, mesh, invalid, None, None, invalid]);
    assert_eq!(verdict(&Log::home().disclosure(), given), Some(DisclosureInvalid));
}

#[test]
fn a_disclosure_says_what_was_kept_and_whether_that_is_all() {
    let log_keys = Log::home().pinned();
    let inspection = passed(&Log::home().disclosure(), Given { log_keys: &log_keys, ..Given::at(NOW) });
    assert_eq!((inspection.kept, inspection.checked.last()), (Some(3), Some(&Check::Completeness)));
}

#[test]
fn a_statement_or_an_announcement_by_the_wrong_key_is_refused() {
    let log_keys = Log::home().pinned();
    let given = Given { log_keys: &log_keys, ..Given::at(NOW) };
    assert_eq!(verdict(&Log::new(agent(), 1).statement(), given), Some(SignatureInvalid));
    assert_eq!(
        verdict(&sign_body(&agent(), Announcement { world: world_record() }), given),
        Some(BindingMismatch)
    );
}

#[test]
fn an_unsigned_spore_document_claims_no_authorship() {
    assert_eq!(passed(&spore::artifact(), Given::at(NOW)).checked, [Check::Integrity]);
    assert_eq!(passed(&spore::export(), Given::at(NOW)).checked, [Check::Integrity, Check::Subject]);
}

#[test]
fn a_forged_receipt_cannot_pass_as_a_spore_document() {
    let disguised = with(with(receipt(json!({})), json!({ "score": 0 })), spore::artifact());
    assert_eq!(verdict(&disguised, Given::at(NOW)), Some(DocumentInvalid));
}

#[test]
fn a_subject_is_never_ignored() {
    let given = Given { subject: Some(b"{}"), ..Given::at(NOW) };
    assert_eq!(verdict(&receipt(json!({})), given), Some(ArgumentInvalid));
}
