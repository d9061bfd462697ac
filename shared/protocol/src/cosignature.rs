//! Ed25519 cosignatures (c2sp.org/tlog-cosignature), and the request for one (c2sp.org/tlog-witness).

use std::{fmt, str::FromStr};

use crate::{
    Did, Key, Reason, Refusal, Result, Timestamp,
    checkpoint::decimal,
    merkle::Hash,
    note::{Note, VerifierKey},
    refusal, require,
};

/// The signature type of a timestamped Ed25519 cosignature.
const COSIGNATURE: u8 = 0x04;
const MAX_PROOF_LINES: usize = 63;

/// The named key of a witness or a mirror, written `name+id+key`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cosigner(VerifierKey);

impl Cosigner {
    /// Names a key.
    pub fn new(name: &str, key: Did) -> Result<Self> {
        VerifierKey::new(name, key).map(Self)
    }

    /// The key.
    pub fn did(&self) -> Did {
        self.0.did()
    }

    /// The line to add to a checkpoint, signed with the private half of this key.
    pub fn sign(&self, key: &Key, checkpoint: &Note<'_>, now: Timestamp) -> String {
        let time = (now.millis() / 1000).max(0).unsigned_abs().to_be_bytes();
        self.0.line(COSIGNATURE, &[&time[..], &key.sign(&message(time, checkpoint))].concat())
    }

    /// This key's line among a checkpoint's signatures, if it has one and that verifies.
    pub fn line_in(&self, checkpoint: &Note<'_>) -> Result<String> {
        let name = self.0.name();
        let found = checkpoint.signatures_by(name, self.0.id(COSIGNATURE)).next();
        let found =
            found.ok_or_else(|| refusal!(CheckpointInvalid, "{self} has not cosigned the checkpoint"))?;
        let good = found
            .split_first_chunk()
            .is_some_and(|(time, signature)| self.did().signed(&message(*time, checkpoint), signature));
        require!(good, CheckpointInvalid, "the cosignature of {name} does not verify");
        Ok(self.0.line(COSIGNATURE, found))
    }
}

fn message(time: [u8; 8], checkpoint: &Note<'_>) -> Vec<u8> {
    format!("cosignature/v1\ntime {}\n{}", u64::from_be_bytes(time), checkpoint.text).into_bytes()
}

impl FromStr for Cosigner {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self> {
        VerifierKey::read(text, COSIGNATURE, "a cosigner's Ed25519 key").map(Self)
    }
}

impl fmt::Display for Cosigner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.write(f, COSIGNATURE)
    }
}

/// The body of a witness's `add-checkpoint` call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AddCheckpoint {
    /// The size that the witness last cosigned, or 0.
    pub old: u64,
    /// The proof that the checkpoint extends that.
    pub proof: Vec<Hash>,
    /// The log's signed note.
    pub checkpoint: String,
}

impl FromStr for AddCheckpoint {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self> {
        let malformed = |what: &str| refusal!(ArgumentInvalid, "not an add-checkpoint request: {what}");
        let (head, checkpoint) = text.split_once("\n\n").ok_or_else(|| malformed("it has no checkpoint"))?;
        let mut lines = head.split('\n');
        let old = lines.next().and_then(|line| decimal(line.strip_prefix("old ")?));
        let old = old.ok_or_else(|| malformed("the first line is not `old SIZE`"))?;
        let proof = lines.map(str::parse).collect::<Result<Vec<Hash>>>();
        let proof = proof.map_err(|refusal| refusal.because(Reason::ArgumentInvalid))?;
        require!(
            proof.len() <= MAX_PROOF_LINES,
            ArgumentInvalid,
            "a proof has at most {MAX_PROOF_LINES} lines"
        );
        Ok(Self { old, proof, checkpoint: checkpoint.to_owned() })
    }
}

impl fmt::Display for AddCheckpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "old {}", self.old)?;
        self.proof.iter().try_for_each(|hash| writeln!(f, "{hash}"))?;
        write!(f, "\n{}", self.checkpoint)
    }
}
