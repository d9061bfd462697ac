use serde_json::{Value, json};
use trustmesh_protocol::{
    Digest, Duration, Key,
    Reason::{self, *},
    Verified, json, limits,
    spore::{self, Expected, Export},
};

use crate::{reason, samples::*};

const NOTHING: Expected = Expected { subject: None, key: None, recipient: None, now: NOW };

fn hash(value: &Value) -> Digest {
    Digest::of([json::to_canonical(value).unwrap()])
}

fn verdict(document: &Value, expected: Expected) -> Option<Reason> {
    reason(spore::verify(&bytes(document), expected))
}

fn export_of(receipt: &Value) -> Export {
    spore::export(&Verified::parse(&bytes(receipt)).unwrap()).unwrap()
}

pub fn export() -> Value {
    json!(export_of(&receipt(json!({}))))
}

pub fn portable() -> Value {
    serde_json::from_str(&spore::conformance_receipt("us", "a run", &json!({ "passed": 1 }), NOW).unwrap())
        .unwrap()
}

pub fn artifact() -> Value {
    let evidence = json!({ "price": 1.5 });
    json!({
        "schemaVersion": "proof-artifact.v1", "artifactId": "a", "creatorId": "them", "signature": "anything",
        "contentHash": hash(&evidence), "evidenceData": evidence,
    })
}

/// An envelope as another implementation would make it.
pub fn envelope(key: &Key, changes: Value) -> Value {
    let covered = json!({
        "v": "spore-envelope-v1", "type": "event", "issuer": key.did(), "recipient": "us", "nonce": "n",
        "created_at": "2027-01-02T09:00:00.000Z", "expires_at": "2027-01-02T09:05:00.000Z", "payload": { "a": 1 },
    });
    let covered = with(covered, changes);
    let digest = hash(&covered);
    with(covered, json!({ "id": format!("sha256:{digest}"), "signature": hex::encode(key.sign(&digest.0)) }))
}

#[test]
fn a_receipt_exports_with_itself_as_the_subject() {
    let (export, issuer) = (export(), issuer().did());
    let subject_hash = hash(&receipt(json!({})));
    let expected = json!({
        "schemaVersion": "receipt.v1", "receiptId": "1", "issuerId": issuer, "timestamp": "2027-01-02T09:00:00.000Z",
        "subjectHash": subject_hash, "digest": hash(&json!({ "issuer": issuer, "subjectHash": subject_hash })),
    });
    assert_eq!(export, json!({ "receipt": expected, "subject": receipt(json!({})) }));
    assert!(spore::verify(&bytes(&export), NOTHING).unwrap().subject_checked);
}

#[test]
fn a_digest_shows_integrity_and_never_authorship() {
    for document in [export()["receipt"].take(), portable(), artifact()] {
        let findings = spore::verify(&bytes(&document), NOTHING).unwrap();
        assert_eq!((findings.signer, findings.subject_checked), (None, false));
        assert_eq!(
            verdict(&document, Expected { key: Some(issuer().did()), ..NOTHING }),
            Some(SignatureInvalid)
        );
    }
}

#[test]
fn a_subject_that_is_given_must_match() {
    let (subject, other) =
        (format!("{:#}", export()["subject"]), Expected { subject: Some(b"{}"), ..NOTHING });
    for document in [export()["receipt"].take(), export()] {
        assert_eq!(verdict(&document, Expected { subject: Some(subject.as_bytes()), ..NOTHING }), None);
        assert_eq!(verdict(&document, other), Some(DocumentInvalid));
    }
    assert_eq!(verdict(&artifact(), other), Some(ArgumentInvalid));
}

#[test]
fn changing_what_a_digest_covers_is_refused() {
    let cases: [(Value, &[&str]); 4] = [
        (export(), &["/receipt/issuerId", "/receipt/subjectHash", "/receipt/digest", "/subject/id"]),
        (
            portable(),
            &[
                "/issuer",
                "/digest",
                "/spore/kind",
                "/spore/subjectKey",
                "/spore/payload",
                "/spore/contentHash",
            ],
        ),
        (artifact(), &["/evidenceData/price", "/contentHash"]),
        (envelope(&issuer(), json!({})), &["/issuer", "/recipient", "/type", "/nonce", "/payload/a", "/id"]),
    ];
    for (document, pointers) in cases {
        for pointer in pointers {
            let mut changed = document.clone();
            *changed.pointer_mut(pointer).unwrap() = json!("0".repeat(64));
            assert_eq!(verdict(&changed, NOTHING), Some(DocumentInvalid), "{pointer}");
        }
    }
}

#[test]
fn any_other_version_is_refused() {
    let cases = [
        (export()["receipt"].take(), "receipt.v1"),
        (export(), "\"receipt.v1"),
        (portable(), "dreamnet.receipt.v1"),
        (portable(), "dreamnet.spore.v0"),
        (portable(), "sorted-json:v0"),
        (artifact(), "proof-artifact.v1"),
        (envelope(&issuer(), json!({})), "spore-envelope-v1"),
    ];
    for (document, version) in cases {
        let other = document.to_string().replace(version, &format!("{}2", &version[..version.len() - 1]));
        assert_eq!(reason(spore::verify(other.as_bytes(), NOTHING)), Some(SchemaUnsupported), "{version}");
    }
    assert_eq!(verdict(&json!({}), NOTHING), Some(SchemaUnsupported));
}

#[test]
fn a_number_that_is_not_finite_is_refused() {
    for number in ["1e999", "NaN", "-Infinity"] {
        let document = artifact().to_string().replace("1.5", number);
        assert_eq!(reason(spore::verify(document.as_bytes(), NOTHING)), Some(JsonInvalid));
    }
}

#[test]
fn an_envelope_is_checked_against_its_did_key_or_the_key_that_is_given() {
    let (named, opaque) =
        (envelope(&issuer(), json!({})), envelope(&issuer(), json!({ "issuer": "them", "key_id": "k" })));
    let by = |key: Key| Expected { key: Some(key.did()), ..NOTHING };
    assert_eq!(spore::verify(&bytes(&named), NOTHING).unwrap().signer, Some(issuer().did()));
    assert_eq!(spore::verify(&bytes(&opaque), by(issuer())).unwrap().signer, Some(issuer().did()));
    assert_eq!(verdict(&opaque, NOTHING), Some(SignatureInvalid));
    assert_eq!(verdict(&opaque, by(stranger())), Some(SignatureInvalid));

    let impostor = envelope(&stranger(), json!({ "issuer": issuer().did() }));
    for expected in [NOTHING, by(issuer()), by(stranger())] {
        assert_eq!(verdict(&impostor, expected), Some(SignatureInvalid));
    }
}

#[test]
fn an_envelope_holds_for_its_recipient_and_its_time_with_a_minute_of_skew() {
    let envelope = envelope(&issuer(), json!({}));
    for (millis, expected) in
        [(-60_001, Some(DocumentExpired)), (-60_000, None), (359_999, None), (360_000, Some(DocumentExpired))]
    {
        assert_eq!(
            verdict(&envelope, Expected { now: NOW + Duration::from_millis(millis), ..NOTHING }),
            expected
        );
    }
    assert_eq!(verdict(&envelope, Expected { recipient: Some("us"), ..NOTHING }), None);
    assert_eq!(verdict(&envelope, Expected { recipient: Some("others"), ..NOTHING }), Some(DocumentInvalid));
}

#[test]
fn a_well_signed_envelope_must_also_be_well_formed() {
    let changes = [
        json!({ "extra": 1 }),
        json!({ "nonce": null }),
        json!({ "nonce": " " }),
        json!({ "payload": [] }),
        json!({ "expires_at": "2027-01-03T09:00:00.001Z" }),
        json!({ "expires_at": "2027-01-02T09:00:00.000Z" }),
    ];
    for change in changes {
        assert_eq!(verdict(&envelope(&issuer(), change.clone()), NOTHING), Some(DocumentInvalid), "{change}");
    }
}

#[test]
fn even_the_deepest_receipt_can_be_sealed() {
    let metadata = (2..limits::NESTING).fold(json!({}), |inner, _| json!({ "a": inner }));
    let export = export_of(&receipt(json!({ "metadata": metadata })));
    let seal = |lifetime| spore::seal(&export, &agent(), "them", NOW, lifetime);
    let sealed = seal(Duration::hours(24)).unwrap();
    assert_eq!(spore::verify(sealed.as_bytes(), NOTHING).unwrap().signer, Some(agent().did()));
    assert!(sealed.contains(r#""expires_at":"2027-01-03T09:00:00.000Z""#));
    assert_eq!(reason(seal(Duration::hours(25))), Some(DocumentInvalid));
}
