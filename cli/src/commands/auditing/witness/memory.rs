//! A witness's one rule: it cosigns a checkpoint only if that extends the last one it cosigned for the log.

use std::path::PathBuf;

use anyhow::{Context, Result};
use trustmesh_protocol::{
    Digest, Key, Refusal,
    checkpoint::Checkpoint,
    cosignature::{AddCheckpoint, Cosigner},
    merkle,
    note::{Note, VerifierKey},
    refusal,
};
use trustmesh_runtime::Clock;

use super::super::source;

pub struct Witness {
    /// Holds the last cosigned checkpoint of each log.
    pub folder: PathBuf,
    pub key: Key,
    pub cosigner: Cosigner,
    pub logs: Vec<VerifierKey>,
}

/// The answers of c2sp.org/tlog-witness.
#[derive(Debug)]
pub enum Verdict {
    /// The signature's line.
    Cosigned(String),
    Malformed(Refusal),
    UnknownLog(Refusal),
    Unsigned(Refusal),
    /// The request does not start from the last cosigned size, which is this.
    Stale(u64),
    /// The checkpoint has the last cosigned size, and another root.
    Forked(Refusal),
    Inconsistent(Refusal),
}

impl Witness {
    /// The checkpoint is on disk before its cosignature exists. The folder is locked from the comparison to the
    /// write, so not even two processes can cosign both sides of a fork.
    pub fn add(&self, request: &AddCheckpoint) -> Result<Verdict> {
        let note = match Note::parse(&request.checkpoint) {
            Ok(note) => note,
            Err(refusal) => return Ok(Verdict::Malformed(refusal)),
        };
        let origin = note.text.lines().next().unwrap_or_default();
        let keys: Vec<_> = self.logs.iter().filter(|log| log.name() == origin).cloned().collect();
        if keys.is_empty() {
            return Ok(Verdict::UnknownLog(refusal!(
                NotFound,
                "this witness follows no log named {origin:?}"
            )));
        }
        if let Err(refusal) = note.signer(&keys) {
            return Ok(Verdict::Unsigned(refusal));
        }
        let (size, root) = match Checkpoint::open(&request.checkpoint, &keys) {
            Ok(Checkpoint { size, root, .. }) if request.old <= size => (size, root),
            Ok(Checkpoint { size, .. }) => {
                let old = request.old;
                return Ok(Verdict::Malformed(refusal!(
                    ArgumentInvalid,
                    "the old size, {old}, is past {size}"
                )));
            }
            Err(refusal) => return Ok(Verdict::Malformed(refusal)),
        };

        let _lock = source::lock_to_write(&self.folder)?;
        let path = self.folder.join(format!("{}.checkpoint", Digest::of([origin.as_bytes()])));
        let last = match source::read(&path)? {
            None => (0, merkle::Tree::default().root()),
            Some(last) => Checkpoint::open(&String::from_utf8_lossy(&last), &keys)
                .map(|last| (last.size, last.root))
                .with_context(|| {
                    format!("{} is damaged, or is by another key of {origin}", path.display())
                })?,
        };
        if request.old != last.0 {
            return Ok(Verdict::Stale(last.0));
        }
        if size == last.0 && root != last.1 {
            return Ok(Verdict::Forked(refusal!(
                LogDiverged,
                "the log has forked: its root at size {size} is {root}, and this witness has cosigned {}",
                last.1
            )));
        }
        if let Err(refusal) = merkle::verify_consistency(last, (size, root), &request.proof) {
            return Ok(Verdict::Inconsistent(refusal));
        }
        source::write_durably(&path, request.checkpoint.as_bytes())?;
        Ok(Verdict::Cosigned(self.cosigner.sign(&self.key, &note, Clock::default().now())))
    }
}
