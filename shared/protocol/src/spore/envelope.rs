//! `spore-envelope-v1`: a short-lived message, signed over its digest.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{Expected, Export, Findings, canonical, hash, iso_time, not_blank, random_id, same_digest};
use crate::{
    Did, Digest, Duration, Key, Result, Timestamp,
    json::{Canonical, Fields, Literal},
    refusal, require,
};

const VERSION: &str = "spore-envelope-v1";
const MAX_LIFETIME: Duration = Duration::hours(24);
const CLOCK_SKEW: Duration = Duration::seconds(60);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Envelope {
    #[serde(rename = "type")]
    kind: String,
    issuer: String,
    recipient: String,
    nonce: String,
    created_at: Timestamp,
    expires_at: Timestamp,
    payload: Box<RawValue>,
    id: String,
    signature: String,
    /// It names a key of the issuer's, but the verifier chooses the key.
    #[serde(rename = "key_id")]
    _key_id: Option<String>,
}

pub(super) fn verify(document: &Canonical<'_>, expected: Expected<'_>) -> Result<Findings> {
    let mut fields = Fields::of(document)?;
    let (Literal(version), _) = fields.take("v")?;
    require!(version == VERSION, SchemaUnsupported, "`v` is {version}, not \"{VERSION}\"");
    let envelope: Envelope = fields.finish()?;
    let Envelope { kind, issuer, recipient, nonce, created_at, expires_at, .. } = &envelope;
    not_blank(&[("type", kind), ("issuer", issuer), ("recipient", recipient), ("nonce", nonce)])?;
    require!(envelope.payload.get().starts_with('{'), DocumentInvalid, "`payload` is not an object");
    check_lifetime(*expires_at - *created_at)?;

    let covered = document.members.iter().filter(|member| !matches!(&*member.key, "id" | "signature"));
    let covered: Vec<_> = covered.map(|member| &document.text[member.span.clone()]).collect();
    let digest = Digest::of(["{", &covered.join(","), "}"]);
    same_digest("id", &envelope.id, &format!("sha256:{digest}"))?;

    let signer = signer(issuer, expected.key)?;
    let signature =
        hex::decode(&envelope.signature).ok().filter(|raw| hex::encode(raw) == envelope.signature);
    require!(
        signature.is_some_and(|signature| signer.signed(&digest.0, &signature)),
        SignatureInvalid,
        "`signature` is not that of {signer} over the envelope's digest, in lower-case hex"
    );

    if let Some(ours) = expected.recipient {
        require!(recipient == ours, DocumentInvalid, "the envelope is for {recipient:?}, not for {ours:?}");
    }
    require!(
        expected.now < *expires_at + CLOCK_SKEW,
        DocumentExpired,
        "the envelope expired at {expires_at}"
    );
    require!(
        *created_at <= expected.now + CLOCK_SKEW,
        DocumentExpired,
        "the envelope is dated {created_at}, in the future"
    );
    Ok(Findings { signer: Some(signer), ..Findings::integrity(VERSION, envelope.issuer) })
}

/// An issuer that is a `did:key` names its own key. Any other name means nothing until the caller pins a key.
fn signer(issuer: &str, pinned: Option<Did>) -> Result<Did> {
    let named = issuer.parse::<Did>().ok();
    if let (Some(named), Some(pinned)) = (named, pinned) {
        require!(named == pinned, SignatureInvalid, "the envelope is from {named}, not from {pinned}");
    }
    pinned.or(named).ok_or_else(|| {
        refusal!(SignatureInvalid, "the issuer {issuer:?} is not an Ed25519 did:key; give its public key")
    })
}

fn check_lifetime(lifetime: Duration) -> Result<()> {
    require!(
        Duration::default() < lifetime && lifetime <= MAX_LIFETIME,
        DocumentInvalid,
        "an envelope lives for more than 0s and at most 24h, not {lifetime}"
    );
    Ok(())
}

/// Puts an export in an envelope of type `receipt` from `key`, in canonical form.
pub fn seal(
    export: &Export,
    key: &Key,
    recipient: &str,
    now: Timestamp,
    lifetime: Duration,
) -> Result<String> {
    #[derive(Serialize)]
    struct Covered<'a> {
        v: &'a str,
        r#type: &'a str,
        issuer: Did,
        recipient: &'a str,
        nonce: String,
        created_at: String,
        expires_at: String,
        payload: &'a Export,
    }

    #[derive(Serialize)]
    struct Sealed<'a> {
        #[serde(flatten)]
        covered: Covered<'a>,
        id: String,
        signature: String,
    }

    not_blank(&[("recipient", recipient)])?;
    check_lifetime(lifetime)?;
    let covered = Covered {
        v: VERSION,
        r#type: "receipt",
        issuer: key.did(),
        recipient,
        nonce: random_id(),
        created_at: iso_time(now)?,
        expires_at: iso_time(now + lifetime)?,
        payload: export,
    };
    let digest = hash(&covered)?;
    canonical(&Sealed {
        covered,
        id: format!("sha256:{digest}"),
        signature: hex::encode(key.sign(&digest.0)),
    })
}
