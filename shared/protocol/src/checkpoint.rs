//! Checkpoints (c2sp.org/tlog-checkpoint), and proofs that carry one (c2sp.org/tlog-proof@v1).

use std::{fmt, str::FromStr};

use crate::{
    Key, Reason, Refusal, Result, json,
    merkle::{self, Hash},
    note::{Note, VerifierKey},
    refusal, require,
};

const PROOF_HEADER: &str = "c2sp.org/tlog-proof@v1";

/// A log's signed word on its size and root. One that was read has been verified against a pinned key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checkpoint {
    /// The key that signed it.
    pub log: VerifierKey,
    /// The number of entries.
    pub size: u64,
    /// The root over them.
    pub root: Hash,
}

impl Checkpoint {
    /// The signed note. The origin is the name of the log's key.
    pub fn sign(&self, key: &Key) -> String {
        self.log.sign(key, &format!("{}\n{}\n{}\n", self.log.name(), self.size, self.root))
    }

    /// Reads a checkpoint that one of the `pinned` keys has signed for its own log.
    pub fn open(note: &str, pinned: &[VerifierKey]) -> Result<Self> {
        let note = Note::parse(note)?;
        let log = note.signer(pinned)?.clone();
        let mut lines = note.text.lines();
        let (Some(origin), Some(size), Some(root)) =
            (lines.next(), lines.next().and_then(decimal), lines.next())
        else {
            return Err(refusal!(
                CheckpointInvalid,
                "a checkpoint has an origin, a size and a root, a line each"
            ));
        };
        require!(
            origin == log.name(),
            CheckpointInvalid,
            "the origin is {origin:?}, but the key is for {}",
            log.name()
        );
        require!(lines.all(|line| !line.is_empty()), CheckpointInvalid, "the checkpoint has an empty line");
        let root = root.parse().map_err(|refusal: Refusal| refusal.because(Reason::CheckpointInvalid))?;
        Ok(Self { log, size, root })
    }

    /// Checks that the leaf is at `index` in this tree.
    pub fn includes(&self, leaf: Hash, index: u64, proof: &[Hash]) -> Result<()> {
        merkle::verify_inclusion(leaf, index, self.size, proof, self.root)
    }
}

/// All that is needed to check, offline, that an entry is logged.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogProof {
    /// Where the entry is.
    pub index: u64,
    /// The path from its leaf to the root.
    pub hashes: Vec<Hash>,
    /// The signed note that the path leads to.
    pub checkpoint: String,
}

impl LogProof {
    /// Reads a proof from a file.
    pub fn from_file(file: &[u8]) -> Result<Self> {
        restore_text(file)?.parse()
    }

    /// Checks that `leaf` is in a log of one of the `pinned` keys.
    pub fn verify(&self, leaf: Hash, pinned: &[VerifierKey]) -> Result<Checkpoint> {
        let checkpoint = Checkpoint::open(&self.checkpoint, pinned)?;
        checkpoint.includes(leaf, self.index, &self.hashes)?;
        Ok(checkpoint)
    }
}

/// A checkpoint, a proof or a key as it was before an editor saved it. A note allows no carriage return,
/// so undoing CRLF cannot change what was signed.
pub fn restore_text(file: &[u8]) -> Result<String> {
    Ok(json::decode(file)?.trim().lines().flat_map(|line| [line.trim_end(), "\n"]).collect())
}

impl FromStr for LogProof {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self> {
        let malformed = |what: &str| refusal!(MerkleProofInvalid, "not a {PROOF_HEADER} proof: {what}");
        let (proof, checkpoint) = text.split_once("\n\n").ok_or_else(|| malformed("it has no checkpoint"))?;
        let mut lines = proof.split('\n').peekable();
        lines.next_if_eq(&PROOF_HEADER).ok_or_else(|| malformed("the first line is another"))?;
        lines.next_if(|line| line.starts_with("extra "));
        let index = lines.next().and_then(|line| decimal(line.strip_prefix("index ")?));
        Ok(Self {
            index: index.ok_or_else(|| malformed("it has no `index` line"))?,
            hashes: lines.map(str::parse).collect::<Result<_>>()?,
            checkpoint: checkpoint.to_owned(),
        })
    }
}

impl fmt::Display for LogProof {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{PROOF_HEADER}\nindex {}", self.index)?;
        self.hashes.iter().try_for_each(|hash| writeln!(f, "{hash}"))?;
        write!(f, "\n{}", self.checkpoint)
    }
}

/// A number as the C2SP formats write it: no sign and no leading zero.
pub fn decimal(text: &str) -> Option<u64> {
    text.parse().ok().filter(|number: &u64| number.to_string() == text)
}
