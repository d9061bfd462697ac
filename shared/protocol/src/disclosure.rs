//! A disclosure: an agent's receipts, with proof that they are logged and that none is left out.

mod bounds;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

pub use self::bounds::Tally;
use crate::{
    Body, Did, Digest, Duration, Form, Header, Reason, Refusal, Result, Timestamp, Verified,
    checkpoint::Checkpoint, documents::Receipt, limits, merkle::Hash, note::VerifierKey, refusal, require,
};

/// How old a statement may be.
const STATEMENT_LIFETIME: Duration = Duration::minutes(5);
/// How far ahead of the verifier's clock a signer's may be.
pub const CLOCK_SKEW: Duration = Duration::seconds(30);

/// The package, signed by the agent. Its parts stay raw, since a bad one is dropped and does not fail the whole.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Disclosure {
    /// Whom it is for.
    pub audience: String,
    /// When it ends.
    pub expires_at: Timestamp,
    /// Signed receipts, in log order.
    pub receipts: Vec<Box<RawValue>>,
    /// Proofs that they are logged.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub proofs: Vec<ReceiptProof>,
    /// The home log's signed note, to which the proofs lead.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<String>,
    /// A signed [`Statement`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub statement: Option<Box<RawValue>>,
}

/// The inclusion proof of one disclosed receipt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ReceiptProof {
    /// The receipt's position in the package.
    pub receipt: usize,
    /// Its index in the home log.
    pub leaf_index: u64,
    /// The path, in base64.
    #[serde(deserialize_with = "bounds::path")]
    pub hashes: Vec<String>,
}

impl Body for Disclosure {
    const SCHEMA: &str = "trustmesh.disclosure.v1";
    const FORM: Form = Form::Passing;
    const MAX_BYTES: usize = limits::DISCLOSURE_BYTES;
    /// A receipt stands two levels down, and keeps its own allowance.
    const MAX_DEPTH: usize = limits::NESTING + 2;

    fn validate(&self, _: &Header) -> Result<()> {
        limits::at_most("receipts in a disclosure", self.receipts.len(), limits::DISCLOSURE_RECEIPTS)?;
        limits::at_most("proofs in a disclosure", self.proofs.len(), limits::DISCLOSURE_RECEIPTS)?;
        require!(
            self.proofs.is_empty() || self.checkpoint.is_some(),
            DocumentInvalid,
            "`proofs` need a `checkpoint`"
        );
        Ok(())
    }
}

/// The home ledger's word that these are all of an agent's receipts that feed reputation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Statement {
    /// The agent.
    pub subject: Did,
    /// The size of the log that it speaks of.
    pub tree_size: u64,
    /// How many receipts there are.
    pub count: usize,
    /// The SHA-256 of their leaf hashes, joined in log order.
    pub digest: Digest,
}

impl Statement {
    /// The statement over these leaves.
    pub fn over(subject: Did, tree_size: u64, leaves: &[Hash]) -> Self {
        Self { subject, tree_size, count: leaves.len(), digest: Digest::of(leaves.iter().map(|leaf| leaf.0)) }
    }
}

impl Body for Statement {
    const SCHEMA: &str = "trustmesh.statement.v1";
    const FORM: Form = Form::Passing;
}

/// What a verifier insists on.
#[derive(Clone, Copy, Debug)]
pub struct Expected<'a> {
    /// The logs that it believes.
    pub pinned: &'a [VerifierKey],
    /// Its own name; `None` to take a package meant for anyone.
    pub audience: Option<&'a str>,
    /// The time.
    pub now: Timestamp,
}

/// What is left of a package once it has been checked.
#[derive(Debug)]
pub struct Findings {
    /// The agent that signed it.
    pub agent: Did,
    /// The SHA-256 of its canonical bytes.
    pub digest: Digest,
    /// The receipts that were kept, in order.
    pub kept: Vec<Verified<Receipt>>,
    /// The log whose statement they match; `None` if the package is incomplete.
    pub complete: Option<VerifierKey>,
    /// What was wrong with it, short of failing it.
    pub warnings: Vec<Refusal>,
}

/// Checks a package. A fault of the whole is an error; a fault of a part is a warning.
pub fn verify(package: &[u8], expected: Expected<'_>) -> Result<Findings> {
    Tally::new(package.len())?.read(package)?;
    let package = Verified::<Disclosure>::parse(package)?;
    let Header { issuer: agent, issued_at, .. } = *package.header();
    let Disclosure { audience, expires_at, .. } = package.body();
    if let Some(ours) = expected.audience {
        require!(audience == ours, DisclosureInvalid, "the package is for {audience:?}, not for {ours:?}");
    }
    require!(
        expected.now < *expires_at,
        DisclosureInvalid,
        "the package expired at {expires_at}; make a new one"
    );
    require!(
        issued_at <= expected.now + CLOCK_SKEW,
        DisclosureInvalid,
        "the package is dated {issued_at}, in the future"
    );
    let checkpoint =
        package.checkpoint.as_deref().map(|note| Checkpoint::open(note, expected.pinned)).transpose()?;

    let mut proofs = HashMap::<usize, Vec<&ReceiptProof>>::default();
    package.proofs.iter().for_each(|proof| proofs.entry(proof.receipt).or_default().push(proof));
    let (mut kept, mut leaves, mut warnings) = (Vec::new(), Vec::new(), Vec::new());
    let mut seen = HashSet::default();
    let receipts = Verified::<Receipt>::parse_all(package.receipts.iter().map(|receipt| receipt.get()));
    for (position, receipt) in receipts.into_iter().enumerate() {
        let proofs = proofs.remove(&position).unwrap_or_default();
        let checked =
            receipt.map_err(|refusal| refusal.because(Reason::ReceiptInvalid)).and_then(|receipt| {
                let (header, leaf) = (receipt.header(), receipt.leaf_hash());
                require!(
                    receipt.subject == agent,
                    ReceiptInvalid,
                    "it is about {}, another agent",
                    receipt.subject
                );
                require!(header.issuer != agent, ReceiptInvalid, "the agent issued it about itself");
                require!(
                    seen.insert((header.issuer, header.id.clone())),
                    ReceiptInvalid,
                    "it repeats an earlier one"
                );
                for (proof, checkpoint) in proofs.iter().zip(checkpoint.iter().cycle()) {
                    let hashes = proof.hashes.iter().map(|hash| hash.parse()).collect::<Result<Vec<_>>>()?;
                    checkpoint.includes(leaf, proof.leaf_index, &hashes)?;
                }
                leaves.push(leaf);
                Ok(receipt)
            });
        match checked {
            Ok(receipt) => kept.push(receipt),
            Err(refusal) => warnings.push(refusal.about(format_args!("receipt {position}"))),
        }
    }
    if let Some(position) = proofs.keys().min() {
        warnings
            .push(refusal!(MerkleProofInvalid, "a proof is for receipt {position}, which the package lacks"));
    }

    let complete = vouching_log(&package, &leaves, checkpoint.as_ref(), expected)
        .map_err(|refusal| warnings.push(refusal.because(Reason::DisclosureIncomplete)))
        .ok();
    Ok(Findings { agent, digest: Digest::of([package.bytes()]), kept, complete, warnings })
}

/// The pinned log whose fresh statement covers exactly `leaves`.
fn vouching_log(
    package: &Verified<Disclosure>,
    leaves: &[Hash],
    checkpoint: Option<&Checkpoint>,
    expected: Expected<'_>,
) -> Result<VerifierKey> {
    let statement =
        package.statement.as_ref().ok_or_else(|| refusal!(DisclosureIncomplete, "there is no statement"))?;
    let statement = Verified::<Statement>::parse(statement.get().as_bytes())
        .map_err(|refusal| refusal.about("the statement"))?;
    let Header { issuer, issued_at, .. } = *statement.header();
    let log = expected.pinned.iter().find(|log| log.did() == issuer);
    let log = log.ok_or_else(|| {
        refusal!(DisclosureIncomplete, "the statement is by {issuer}, which is no pinned log")
    })?;
    require!(
        checkpoint.is_none_or(|checkpoint| checkpoint.log == *log),
        DisclosureIncomplete,
        "the statement and the checkpoint are of different logs"
    );
    require!(
        (expected.now - STATEMENT_LIFETIME..=expected.now + CLOCK_SKEW).contains(&issued_at),
        DisclosureIncomplete,
        "the statement is dated {issued_at}; it is good for 5 minutes"
    );
    let agent = package.header().issuer;
    require!(
        statement.subject == agent,
        DisclosureIncomplete,
        "the statement is about {}",
        statement.subject
    );
    require!(
        *statement.body() == Statement::over(agent, statement.tree_size, leaves),
        DisclosureIncomplete,
        "the {} receipts that were kept are not the {} that the statement covers",
        leaves.len(),
        statement.count
    );
    Ok(log.clone())
}
