//! Checking a document of any format, with no mesh to ask.
//!
//! Whether an issuer is approved, or a receipt voided, is written in a log, so it is not part of the answer.

use serde::Serialize;

use crate::{
    Body, Content, Did, Entry, Header, Refusal, Result, Signed, Timestamp, Verified,
    checkpoint::LogProof,
    disclosure::{self, CLOCK_SKEW, Disclosure, Statement},
    documents::{Announcement, Event, Login, ThresholdProof, WorldRecord},
    json::{self, Fields},
    limits, merkle,
    note::VerifierKey,
    refusal, require, spore,
    wallet::Claim,
};

/// What the caller knows, and insists on.
#[derive(Clone, Copy, Debug)]
pub struct Given<'a> {
    /// A proof that the document is logged.
    pub proof: Option<&'a LogProof>,
    /// The logs that the caller believes.
    pub log_keys: &'a [VerifierKey],
    /// Who must have signed.
    pub key: Option<Did>,
    /// The JSON that a Spore `receipt.v1` must be about.
    pub subject: Option<&'a [u8]>,
    /// Whom a disclosure, a login or an envelope must be for; for other documents that name a mesh, the mesh.
    pub audience: Option<&'a str>,
    /// The time.
    pub now: Timestamp,
}

impl Given<'_> {
    /// Nothing but the time.
    pub fn at(now: Timestamp) -> Self {
        Self { proof: None, log_keys: &[], key: None, subject: None, audience: None, now }
    }
}

keywords! {
    /// Something that was established about a document.
    exact Check {
        /// Its digests or its signature fit its content.
        Integrity = "integrity",
        /// A known key signed it.
        Authorship = "authorship",
        /// Its subject has the hash that it states.
        Subject = "subject",
        /// It is in a pinned log.
        Inclusion = "inclusion",
        /// A pinned log has stated that the disclosure leaves no receipt out.
        Completeness = "completeness",
    }
}

/// What is known of a document that passed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inspection {
    /// Its schema, or its Spore format.
    pub format: &'static str,
    /// The author that it names; only a claim unless there is a `signer`.
    pub issuer: String,
    /// The key whose signature was checked.
    pub signer: Option<Did>,
    /// What was established.
    pub checked: Vec<Check>,
    /// Where it is logged, if a proof was given.
    pub logged: Option<Place>,
    /// How many receipts were kept, if it is a disclosure.
    pub kept: Option<usize>,
    /// What was wrong with it, short of failing it.
    pub warnings: Vec<Refusal>,
}

/// A place in a log.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Place {
    /// The log's name.
    pub origin: String,
    /// The entry's index.
    pub index: u64,
    /// The size of the checkpoint that covers it.
    pub tree_size: u64,
}

impl Inspection {
    fn new(format: &'static str, issuer: String, signer: Option<Did>) -> Self {
        let checked = [Check::Integrity].into_iter().chain(signer.map(|_| Check::Authorship)).collect();
        Self { format, issuer, signer, checked, logged: None, kept: None, warnings: Vec::new() }
    }
}

/// Checks a signed document, a disclosure or a Spore document.
///
/// A proof, a key or a subject that was given is never ignored: it holds, or the document is refused.
pub fn inspect(document: &[u8], given: Given<'_>) -> Result<Inspection> {
    let canonical = json::read(document, Disclosure::MAX_DEPTH)?;
    let document = canonical.text.as_bytes();
    limits::at_most("canonical bytes of the document", document.len(), limits::DISCLOSURE_BYTES)?;

    let mut fields = Fields::of(&canonical)?;
    let mut inspection = if fields.has("schema") {
        native(&fields.take::<String>("schema")?.0, document, given)?
    } else {
        foreign(document, given)?
    };
    if let Some(proof) = given.proof {
        let checkpoint = proof.verify(merkle::leaf_hash(document), given.log_keys)?;
        let origin = checkpoint.log.name().to_owned();
        inspection.logged = Some(Place { origin, index: proof.index, tree_size: checkpoint.size });
        inspection.checked.push(Check::Inclusion);
    }
    Ok(inspection)
}

fn foreign(document: &[u8], given: Given<'_>) -> Result<Inspection> {
    let Given { subject, key, audience: recipient, now, .. } = given;
    let findings = spore::verify(document, spore::Expected { subject, key, recipient, now })?;
    let mut inspection = Inspection::new(findings.format, findings.issuer, findings.signer);
    inspection.checked.extend(findings.subject_checked.then_some(Check::Subject));
    Ok(inspection)
}

fn native(schema: &str, document: &[u8], given: Given<'_>) -> Result<Inspection> {
    let inspection = match schema {
        Disclosure::SCHEMA => package(document, given)?,
        Statement::SCHEMA => signed(document, given, |statement| check_statement(statement, given))?,
        Login::SCHEMA => {
            signed(document, Given { audience: None, ..given }, |login| check_login(login, given))?
        }
        WorldRecord::SCHEMA => signed::<WorldRecord>(document, given, |_| Ok(Vec::new()))?,
        Announcement::SCHEMA => signed(document, given, check_announcement)?,
        ThresholdProof::SCHEMA => signed::<ThresholdProof>(document, given, |_| Ok(Vec::new()))?,
        Event::SCHEMA => signed::<Event>(document, given, |_| Ok(Vec::new()))?,
        _ => signed(document, given, |entry| Ok(entry_warnings(entry, given.now)))?,
    };
    if let Some(key) = given.key {
        let issuer = &inspection.issuer;
        require!(inspection.signer == Some(key), SignatureInvalid, "it is signed by {issuer}, not by {key}");
    }
    require!(
        given.subject.is_none(),
        ArgumentInvalid,
        "a {schema} has no separate subject; leave the subject out"
    );
    Ok(inspection)
}

fn package(document: &[u8], given: Given<'_>) -> Result<Inspection> {
    let expected = disclosure::Expected { pinned: given.log_keys, audience: given.audience, now: given.now };
    let findings = disclosure::verify(document, expected)?;
    let mut inspection =
        Inspection::new(Disclosure::SCHEMA, findings.agent.to_string(), Some(findings.agent));
    inspection.checked.extend(findings.complete.map(|_| Check::Completeness));
    Ok(Inspection { kept: Some(findings.kept.len()), warnings: findings.warnings, ..inspection })
}

/// Verifies a document, and lets `check` refuse it or warn by the rules of its own schema.
fn signed<T: Content>(
    document: &[u8],
    given: Given<'_>,
    check: impl FnOnce(&Signed<T>) -> Result<Vec<Refusal>>,
) -> Result<Inspection> {
    let document = Verified::<T>::parse(document)?;
    let Header { schema, issuer, issued_at, mesh, .. } = document.header();
    if let Some(ours) = given.audience {
        require!(
            mesh.is_empty() || mesh == ours,
            MeshMismatch,
            "it is for the mesh {mesh:?}, not for {ours:?}"
        );
    }
    let mut warnings = check(&document)?;
    if *issued_at > given.now + CLOCK_SKEW {
        warnings.push(refusal!(DocumentExpired, "it is dated {issued_at}, in the future"));
    }
    Ok(Inspection { warnings, ..Inspection::new(schema, issuer.to_string(), Some(*issuer)) })
}

fn check_statement(statement: &Signed<Statement>, given: Given<'_>) -> Result<Vec<Refusal>> {
    let issuer = statement.header().issuer;
    require!(
        given.log_keys.is_empty() || given.log_keys.iter().any(|log| log.did() == issuer),
        SignatureInvalid,
        "the statement is by {issuer}, which is no pinned log"
    );
    Ok(Vec::new())
}

fn check_login(login: &Signed<Login>, given: Given<'_>) -> Result<Vec<Refusal>> {
    if let Some(ours) = given.audience {
        let theirs = &login.audience;
        require!(theirs == ours, DocumentInvalid, "the login is for {theirs:?}, not for {ours:?}");
    }
    Ok(Vec::new())
}

fn check_announcement(announcement: &Signed<Announcement>) -> Result<Vec<Refusal>> {
    let (issuer, world_key) = (announcement.header().issuer, announcement.world.world_key);
    require!(issuer == world_key, BindingMismatch, "it is signed by {issuer}, but `worldKey` is {world_key}");
    Ok(Vec::new())
}

/// The ways in which a well-signed entry still counts for nothing.
fn entry_warnings(entry: &Signed<Entry>, now: Timestamp) -> Vec<Refusal> {
    let mut warnings = Vec::new();
    match entry.body() {
        Entry::Receipt(receipt) => {
            if let Some(end) = receipt.expires_at.filter(|end| *end <= now) {
                warnings.push(refusal!(DocumentExpired, "the receipt expired at {end}"));
            }
            if receipt.subject == entry.header().issuer {
                warnings.push(refusal!(ReceiptInvalid, "the agent issued it about itself"));
            }
        }
        Entry::Identity(identity) if matches!(identity.claim, Claim::Token { .. }) => {
            warnings.push(refusal!(
                WalletProofInvalid,
                "only its chain can tell who owns {}",
                identity.claim
            ));
        }
        _ => {}
    }
    warnings
}
