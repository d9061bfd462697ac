//! What the targets share. A fuzzer cannot forge a signature, so they sign its input to reach the code behind one.

use serde_json::Value;
use trustmesh_protocol::{Key, Timestamp, json, note::VerifierKey};

/// 2027-01-02T09:00:00Z, the time in the seeds.
pub const NOW: Timestamp = Timestamp::from_millis(1_798_880_400_000);

/// The key that signs every input, and the log's key too.
pub fn key() -> Key {
    Key::from_seed([1; 32])
}

/// That key, pinned as a log.
pub fn pinned() -> [VerifierKey; 1] {
    [VerifierKey::new("log", key().did()).expect("the name is valid")]
}

/// Unpadded base64url.
pub fn base64url(bytes: &[u8]) -> String {
    base64::Engine::encode(&base64::prelude::BASE64_URL_SAFE_NO_PAD, bytes)
}

/// The input with a good `issuer` and `signature`, if it is a JSON object.
pub fn signed(input: &[u8]) -> Option<Vec<u8>> {
    let mut document: serde_json::Map<String, Value> = json::parse(input).ok()?;
    document.remove("signature");
    document.insert("issuer".into(), key().did().to_string().into());
    let signature = key().sign(json::to_canonical(&document).ok()?.as_bytes());
    document.insert("signature".into(), base64url(&signature).into());
    serde_json::to_vec(&document).ok()
}
