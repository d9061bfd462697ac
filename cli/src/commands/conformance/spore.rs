//! DreamNet's Spore formats. Each document must pass as it is, and fail with any covered field changed.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};
use trustmesh_protocol::{
    Did, Digest, Timestamp, json,
    spore::{self, Expected},
};

use super::{Tally, read_json, same};

/// The unsigned formats do not look at the time.
const NOTHING: Expected =
    Expected { subject: None, key: None, recipient: None, now: Timestamp::from_millis(0) };

const RECEIPT_FIELDS: &[&str] = &["/schemaVersion", "/issuerId", "/subjectHash", "/digest"];

fn verify(document: &Value, expected: Expected<'_>) -> Result<()> {
    Ok(spore::verify(document.to_string().as_bytes(), expected).map(drop)?)
}

fn passes_only_unchanged(
    tally: &mut Tally,
    name: &str,
    document: &Value,
    expected: Expected<'_>,
    fields: &[&str],
) {
    tally.record(name, verify(document, expected));
    for pointer in fields {
        tally.check(format_args!("{name} with another {pointer}"), || {
            let mut changed = document.clone();
            let field = changed.pointer_mut(pointer).context("there is no such field")?;
            // Changing the last character keeps a digest well formed, and turns `v1` into `v2`.
            *field = match field.as_str().map(str::to_owned) {
                Some(mut text) => {
                    let last = if text.pop() == Some('2') { '3' } else { '2' };
                    json!(format!("{text}{last}"))
                }
                None => json!({ "changed": true }),
            };
            ensure!(verify(&changed, expected).is_err(), "it passed");
            Ok(())
        });
    }
}

pub fn envelope(file: &Path, tally: &mut Tally) -> Result<()> {
    #[derive(Deserialize)]
    struct Vector {
        envelope: Value,
        canonical_json: String,
        digest_hex: Digest,
        signing_preimage_hex: Digest,
        public_key_pem: String,
        verification_time: Timestamp,
        expected: Verdict,
    }

    #[derive(Deserialize)]
    struct Verdict {
        valid: bool,
    }

    let vector: Vector = read_json(file)?;
    tally.check("digest", || {
        let mut covered = vector.envelope.as_object().context("the envelope is not an object")?.clone();
        covered.retain(|field, _| field != "id" && field != "signature");
        let canonical = json::to_canonical(&covered)?;
        same(&canonical, &vector.canonical_json)?;
        same([Digest::of([canonical]); 2], [vector.digest_hex, vector.signing_preimage_hex])
    });
    let key = Some(Did::from_file(vector.public_key_pem.as_bytes())?);
    let expected = Expected { key, now: vector.verification_time, ..NOTHING };
    if vector.expected.valid {
        let fields = ["/v", "/issuer", "/recipient", "/nonce", "/payload", "/id", "/signature"];
        passes_only_unchanged(tally, "envelope", &vector.envelope, expected, &fields);
    } else {
        tally.record("envelope", same(verify(&vector.envelope, expected).is_ok(), false));
    }
    Ok(())
}

/// One receipt in both formats; the subject of the `receipt.v1` is the content of the other.
pub fn receipt_pair(file: &Path, tally: &mut Tally) -> Result<()> {
    let pair: Value = read_json(file)?;
    let (portable, spore) = (&pair["zaoReceipt"], &pair["zaoReceipt"]["spore"]);
    let fields =
        ["/schemaVersion", "/issuer", "/digest", "/spore/kind", "/spore/payload", "/spore/contentHash"];
    passes_only_unchanged(tally, "dreamnet.receipt.v1", portable, NOTHING, &fields);

    let subject =
        json!({ "kind": spore["kind"], "subjectKey": spore["subjectKey"], "payload": spore["payload"] });
    receipt(tally, &pair["dreamnetReceiptV1"], &subject);
    Ok(())
}

fn receipt(tally: &mut Tally, receipt: &Value, subject: &Value) {
    let subject = subject.to_string();
    let expected = Expected { subject: Some(subject.as_bytes()), ..NOTHING };
    passes_only_unchanged(tally, "receipt.v1", receipt, expected, RECEIPT_FIELDS);
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CrossRuntime {
    canonicalization: Vec<Canonicalization>,
    fail_closed: Vec<NotFinite>,
    dreamnet_artifact: Value,
    dreamnet_receipt: Value,
    dreamnet_receipt_subject: Value,
    zao_direction: Direction,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Canonicalization {
    name: String,
    input: Box<RawValue>,
    dreamnet_canonical_json: String,
    dreamnet_sha256: Digest,
}

#[derive(Deserialize)]
struct NotFinite {
    label: String,
    threw: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Direction {
    subject: Value,
    issuer: String,
    subject_hash_by_dreamnet: Digest,
    digest_input_hash_by_dreamnet: Digest,
}

pub fn cross_runtime(file: &Path, tally: &mut Tally) -> Result<()> {
    let vectors: CrossRuntime = read_json(file)?;
    for case in vectors.canonicalization {
        tally.check(&case.name, || {
            let canonical = json::canonicalize(case.input.get().as_bytes())?;
            same(&canonical, &case.dreamnet_canonical_json)?;
            same(Digest::of([canonical]), case.dreamnet_sha256)
        });
    }
    for NotFinite { label, threw } in vectors.fail_closed {
        tally.check(&label, || {
            same(
                [json::number(label.parse()?).is_none(), json::canonicalize(label.as_bytes()).is_err()],
                [threw; 2],
            )
        });
    }
    let fields = ["/schemaVersion", "/evidenceData", "/contentHash"];
    passes_only_unchanged(tally, "proof-artifact.v1", &vectors.dreamnet_artifact, NOTHING, &fields);
    receipt(tally, &vectors.dreamnet_receipt, &vectors.dreamnet_receipt_subject);
    tally.record("zaoDirection", vectors.zao_direction.check());
    Ok(())
}

impl Direction {
    /// The vector gives only the two hashes, so the receipt that they belong to is put together here.
    fn check(self) -> Result<()> {
        let algorithm = "sha256:dreamnet-sorted-json:v0";
        let receipt = json!({
            "schemaVersion": "dreamnet.receipt.v1",
            "receiptId": "1",
            "issuer": self.issuer,
            "digest": format!("{algorithm}:{}", self.digest_input_hash_by_dreamnet),
            "spore": {
                "schemaVersion": "dreamnet.spore.v0",
                "hashAlg": algorithm,
                "contentHash": format!("{algorithm}:{}", self.subject_hash_by_dreamnet),
                "kind": self.subject["kind"],
                "subjectKey": self.subject["subjectKey"],
                "payload": self.subject["payload"],
            },
        });
        verify(&receipt, NOTHING)
    }
}
