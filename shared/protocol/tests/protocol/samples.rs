//! Keys, receipts and a small log for the other tests.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde::Serialize;
use serde_json::{Value, json};
use trustmesh_protocol::{
    Body, Key, Signed, Timestamp,
    checkpoint::{Checkpoint, LogProof},
    disclosure::Statement,
    json,
    merkle::{self, Hash, Tree},
    note::VerifierKey,
};

/// 2027-01-02T09:00:00Z
pub const NOW: Timestamp = Timestamp::from_millis(1_798_880_400_000);
pub const MESH: &str = "example.com/mesh";

pub fn key(number: u8) -> Key {
    Key::from_seed([number; 32])
}

pub fn issuer() -> Key {
    key(1)
}

pub fn agent() -> Key {
    key(2)
}

pub fn stranger() -> Key {
    key(3)
}

pub fn bytes(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).unwrap()
}

/// `document` with the members of `changes` set, or removed where they are null.
pub fn with(mut document: Value, changes: Value) -> Value {
    let members = document.as_object_mut().unwrap();
    for (field, value) in changes.as_object().unwrap() {
        if value.is_null() {
            members.remove(field);
        } else {
            members.insert(field.clone(), value.clone());
        }
    }
    document
}

/// What a signature covers. It does not go through `Signed`, so it takes malformed documents too.
pub fn unsigned(document: &Value) -> String {
    json::to_canonical(&with(document.clone(), json!({ "signature": null }))).unwrap()
}

pub fn with_signature(document: Value, signature: &[u8]) -> Value {
    with(document, json!({ "signature": BASE64_URL_SAFE_NO_PAD.encode(signature) }))
}

pub fn sign(key: &Key, document: Value) -> Value {
    let document = with(document, json!({ "issuer": key.did() }));
    let signature = key.sign(unsigned(&document).as_bytes());
    with_signature(document, &signature)
}

pub fn sign_body<T: Body>(key: &Key, body: T) -> Value {
    json!(Signed::sign(key, NOW, "1", MESH, body).unwrap())
}

/// A receipt by [`issuer`] about [`agent`].
pub fn receipt(changes: Value) -> Value {
    let receipt = json!({
        "schema": "trustmesh.receipt.v1", "id": "1", "type": "attestation", "issuedAt": NOW,
        "subject": agent().did(), "category": "delivery", "outcome": "success", "score": 1,
    });
    sign(&issuer(), with(receipt, changes))
}

pub fn leaf(document: &Value) -> Hash {
    merkle::leaf_hash(json::to_canonical(document).unwrap().as_bytes())
}

pub struct Log {
    pub key: Key,
    pub entries: Vec<Value>,
    pub tree: Tree,
}

impl Log {
    /// A log of `size` receipts, of which the second is negative.
    pub fn new(key: Key, size: usize) -> Self {
        let entry = |at: usize| receipt(json!({ "id": at.to_string(), "score": u8::from(at != 1) }));
        let entries: Vec<_> = (0..size).map(entry).collect();
        Self { key, tree: entries.iter().map(leaf).collect(), entries }
    }

    pub fn home() -> Self {
        Self::new(key(4), 3)
    }

    pub fn pinned(&self) -> [VerifierKey; 1] {
        [VerifierKey::new(MESH, self.key.did()).unwrap()]
    }

    pub fn checkpoint(&self, size: u64) -> String {
        let [log] = self.pinned();
        Checkpoint { log, size, root: merkle::root(size, &self.tree.nodes()) }.sign(&self.key)
    }

    pub fn proof(&self, index: u64, size: u64) -> LogProof {
        let hashes = merkle::inclusion_proof(index, size, &self.tree.nodes());
        LogProof { index, hashes, checkpoint: self.checkpoint(size) }
    }

    pub fn statement(&self) -> Value {
        sign_body(&self.key, Statement::over(agent().did(), self.tree.size(), self.tree.level(0)))
    }

    /// A complete disclosure by [`agent`].
    pub fn disclosure(&self) -> Value {
        let size = self.tree.size();
        let proof = |at| json!({ "receipt": at, "leafIndex": at, "hashes": self.proof(at, size).hashes });
        let package = json!({
            "schema": "trustmesh.disclosure.v1", "issuedAt": NOW, "expiresAt": "2027-01-02T10:00:00Z",
            "audience": "payments", "receipts": self.entries, "proofs": (0..size).map(proof).collect::<Vec<_>>(),
            "checkpoint": self.checkpoint(size), "statement": self.statement(),
        });
        sign(&agent(), package)
    }
}
