//! The unsigned formats. Their digests cover only some fields, so fields that are unknown here are let be.
//!
//! What is hashed stays raw from the input to the digest, so no typed reading of it can change it.

use serde::{Deserialize, Serialize};
use serde_json::{json, value::RawValue};

use super::{Findings, MAX_DEPTH, canonical, hash, iso_time, not_blank, random_id, same_digest};
use crate::{Digest, Result, Timestamp, Verified, documents, json, refusal, require};

pub(super) const RECEIPT: &str = "receipt.v1";
pub(super) const PORTABLE: &str = "dreamnet.receipt.v1";
pub(super) const ARTIFACT: &str = "proof-artifact.v1";
const SPORE: &str = "dreamnet.spore.v0";
const HASH_ALG: &str = "sha256:dreamnet-sorted-json:v0";

/// A `receipt.v1`: an issuer's name, bound to the hash of a subject.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Receipt {
    schema_version: String,
    receipt_id: String,
    issuer_id: String,
    subject_hash: String,
    timestamp: String,
    digest: String,
}

impl Receipt {
    fn digest(issuer: &str, subject_hash: &str) -> Result<String> {
        Ok(hash(&json!({ "issuer": issuer, "subjectHash": subject_hash }))?.to_string())
    }

    pub(super) fn verify(&self, subject: Option<&[u8]>) -> Result<Findings> {
        let Self { schema_version: version, receipt_id, issuer_id, subject_hash, .. } = self;
        require!(version == RECEIPT, SchemaUnsupported, "the receipt is a {version:?}, not a {RECEIPT}");
        not_blank(&[("receiptId", receipt_id), ("issuerId", issuer_id)])?;
        require!(
            subject_hash.parse::<Digest>().is_ok(),
            DocumentInvalid,
            "`subjectHash` is not 64 hex digits"
        );
        same_digest("digest", &self.digest, &Self::digest(issuer_id, subject_hash)?)?;
        if let Some(subject) = subject {
            let subject = json::read(subject, MAX_DEPTH).map_err(|refusal| refusal.about("the subject"))?;
            same_digest("subjectHash", subject_hash, &Digest::of([subject.text]).to_string())?;
        }
        Ok(Findings { subject_checked: subject.is_some(), ..Findings::integrity(RECEIPT, issuer_id.clone()) })
    }
}

/// A `receipt.v1` together with its subject.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Export {
    /// The Spore receipt.
    pub receipt: Receipt,
    /// What it is about.
    pub subject: Box<RawValue>,
}

impl Export {
    pub(super) fn verify(&self, also: Option<&[u8]>) -> Result<Findings> {
        self.receipt.verify(also)?;
        self.receipt.verify(Some(self.subject.get().as_bytes()))
    }
}

/// A trustmesh receipt as a `receipt.v1`. Its subject is the whole signed receipt, so authorship travels along.
pub fn export(receipt: &Verified<documents::Receipt>) -> Result<Export> {
    let header = receipt.header();
    let (issuer_id, subject_hash) = (header.issuer.to_string(), Digest::of([receipt.bytes()]).to_string());
    Ok(Export {
        subject: serde_json::from_slice(receipt.bytes()).map_err(|error| refusal!(JsonInvalid, "{error}"))?,
        receipt: Receipt {
            schema_version: RECEIPT.to_owned(),
            receipt_id: header.id.clone(),
            timestamp: iso_time(header.issued_at)?,
            digest: Receipt::digest(&issuer_id, &subject_hash)?,
            issuer_id,
            subject_hash,
        },
    })
}

/// A `dreamnet.receipt.v1`, which carries its content.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Portable {
    receipt_id: String,
    issuer: String,
    digest: String,
    spore: Spore,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spore {
    schema_version: String,
    hash_alg: String,
    content_hash: String,
    kind: String,
    subject_key: String,
    payload: Box<RawValue>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Content<'a, T> {
    kind: &'a str,
    subject_key: &'a str,
    payload: &'a T,
}

impl<T: Serialize> Content<'_, T> {
    /// The `contentHash`, and the `digest` that binds it to `issuer`.
    fn digests(&self, issuer: &str) -> Result<(String, String)> {
        let content = format!("{HASH_ALG}:{}", hash(self)?);
        let bound = json!({ "contentHash": content, "issuer": issuer, "kind": self.kind, "subjectKey": self.subject_key });
        Ok((content, format!("{HASH_ALG}:{}", hash(&bound)?)))
    }
}

impl Portable {
    pub(super) fn verify(self) -> Result<Findings> {
        let Spore { schema_version: version, hash_alg, kind, subject_key, payload, .. } = &self.spore;
        require!(version == SPORE, SchemaUnsupported, "the spore is a {version:?}, not a {SPORE}");
        require!(hash_alg == HASH_ALG, SchemaUnsupported, "`hashAlg` is {hash_alg:?}, not {HASH_ALG}");
        not_blank(&[("receiptId", &self.receipt_id), ("issuer", &self.issuer)])?;
        let (content_hash, digest) = Content { kind, subject_key, payload }.digests(&self.issuer)?;
        same_digest("contentHash", &self.spore.content_hash, &content_hash)?;
        same_digest("digest", &self.digest, &digest)?;
        Ok(Findings::integrity(PORTABLE, self.issuer))
    }
}

/// A `dreamnet.receipt.v1` of kind `federation.conformance`, in canonical form.
pub fn conformance_receipt(
    issuer: &str,
    subject_key: &str,
    payload: &impl Serialize,
    now: Timestamp,
) -> Result<String> {
    let content = Content { kind: "federation.conformance", subject_key, payload };
    let ((content_hash, digest), now) = (content.digests(issuer)?, iso_time(now)?);
    canonical(&json!({
        "schemaVersion": PORTABLE,
        "receiptId": random_id(),
        "issuer": issuer,
        "issuedAt": now,
        "digest": digest,
        "provenance": { "method": "observation" },
        "verificationStatus": "unverified",
        "spore": {
            "schemaVersion": SPORE,
            "kind": content.kind,
            "subjectKey": subject_key,
            "payload": payload,
            "contentHash": content_hash,
            "hashAlg": HASH_ALG,
            "source": issuer,
            "capturedAt": now,
        },
    }))
}

/// A `proof-artifact.v1`. Spore gives no rule for its `signature`, so that is not read.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Artifact {
    artifact_id: String,
    creator_id: String,
    evidence_data: Box<RawValue>,
    content_hash: String,
}

impl Artifact {
    pub(super) fn verify(self) -> Result<Findings> {
        not_blank(&[("artifactId", &self.artifact_id), ("creatorId", &self.creator_id)])?;
        same_digest("contentHash", &self.content_hash, &hash(&self.evidence_data)?.to_string())?;
        Ok(Findings::integrity(ARTIFACT, self.creator_id))
    }
}
