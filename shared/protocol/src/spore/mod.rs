//! DreamNet's Spore formats, read and written. `docs/spore.md` describes them.
//!
//! Only the envelope is signed. The others hold digests that anyone can compute, so they show that a document
//! is whole and never who wrote it. Nothing here yields a [`Verified`](crate::Verified) document, so nothing
//! here can reach a score.

mod envelope;
mod receipts;

use serde::Serialize;

pub use envelope::seal;
pub use receipts::{Export, Receipt, conformance_receipt, export};

use crate::{
    Did, Digest, Result, Timestamp,
    json::{self, Fields},
    limits, refusal, require,
};

/// An exported receipt stands two levels down in an envelope, and keeps its own allowance.
const MAX_DEPTH: usize = limits::NESTING + 2;

/// What a verifier insists on.
#[derive(Clone, Copy, Debug)]
pub struct Expected<'a> {
    /// The JSON that a `receipt.v1` must be about.
    pub subject: Option<&'a [u8]>,
    /// Who must have signed. An envelope whose issuer is not a `did:key` needs it.
    pub key: Option<Did>,
    /// Whom an envelope must be for.
    pub recipient: Option<&'a str>,
    /// The time.
    pub now: Timestamp,
}

/// What was established about a document whose digests hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Findings {
    /// The format and its version.
    pub format: &'static str,
    /// The author that it names. Without a `signer`, that is only a claim.
    pub issuer: String,
    /// The key whose signature was checked; `None` if only integrity was.
    pub signer: Option<Did>,
    /// Whether a subject was compared with its hash.
    pub subject_checked: bool,
}

impl Findings {
    fn integrity(format: &'static str, issuer: String) -> Self {
        Self { format, issuer, signer: None, subject_checked: false }
    }
}

/// Checks a Spore document of any known format, or an [`Export`].
pub fn verify(document: &[u8], expected: Expected<'_>) -> Result<Findings> {
    let canonical = json::read(document, MAX_DEPTH)?;
    let fields = Fields::of(&canonical)?;
    let findings = if fields.has("v") {
        envelope::verify(&canonical, expected)?
    } else if fields.has("schemaVersion") {
        match Fields::of(&canonical)?.take::<String>("schemaVersion")?.0.as_str() {
            receipts::RECEIPT => fields.finish::<Receipt>()?.verify(expected.subject)?,
            receipts::PORTABLE => fields.finish::<receipts::Portable>()?.verify()?,
            receipts::ARTIFACT => fields.finish::<receipts::Artifact>()?.verify()?,
            other => return Err(refusal!(SchemaUnsupported, "{other:?} is not a Spore format read here")),
        }
    } else {
        require!(
            fields.has("receipt") && fields.has("subject"),
            SchemaUnsupported,
            "the document does not name its format in `schema`, `schemaVersion` or `v`"
        );
        fields.finish::<Export>()?.verify(expected.subject)?
    };

    let format = findings.format;
    require!(
        expected.key.is_none() || findings.signer.is_some(),
        SignatureInvalid,
        "a {format} has no signature to check against a key; ask for it in an envelope"
    );
    require!(
        expected.subject.is_none() || findings.subject_checked,
        ArgumentInvalid,
        "a {format} has no separate subject; leave the subject out"
    );
    Ok(findings)
}

fn canonical(value: &impl Serialize) -> Result<String> {
    Ok(json::read(&json::to_bytes(value)?, MAX_DEPTH)?.text)
}

/// What Spore calls `H`: the SHA-256 of a value's canonical bytes.
fn hash(value: &impl Serialize) -> Result<Digest> {
    Ok(Digest::of([canonical(value)?]))
}

/// Digests are compared as text, as Spore's own verifiers do, so each has one spelling.
fn same_digest(field: &str, stated: &str, computed: &str) -> Result<()> {
    require!(
        stated == computed,
        DocumentInvalid,
        "`{field}` is {stated:?}, but what it covers hashes to {computed}"
    );
    Ok(())
}

fn not_blank(fields: &[(&str, &str)]) -> Result<()> {
    match fields.iter().find(|(_, text)| text.trim().is_empty()) {
        Some((field, _)) => Err(refusal!(DocumentInvalid, "`{field}` is empty")),
        None => Ok(()),
    }
}

/// A time as JavaScript's `toISOString` writes it, which is the only spelling that Spore's SDK takes.
fn iso_time(time: Timestamp) -> Result<String> {
    let instant = jiff::Timestamp::from_millisecond(time.millis());
    Ok(format!("{:.3}", instant.map_err(|error| refusal!(ArgumentInvalid, "{error}"))?))
}

fn random_id() -> String {
    uuid::Builder::from_random_bytes(rand::random()).into_uuid().to_string()
}
