//! One subject's reputation evidence, without a fold over the whole log.

use trustmesh_protocol::{Entry, Logged};

use super::track::{self, Sources, Track};
use crate::Directory;

/// What [`Scores::reputation_evidence`](super::Scores::reputation_evidence) gives, from the subject's own
/// receipts and the directory as it stands.
#[derive(Debug, Default)]
pub struct Feeding {
    tracks: Vec<Track>,
    sources: Sources,
}

impl Feeding {
    /// Takes in the subject's next receipt.
    pub fn add(&mut self, directory: &Directory, logged: &Logged) {
        if let (Entry::Receipt(receipt), false) = (logged.entry(), directory.is_voided(logged.index)) {
            track::log(&mut self.tracks, &mut self.sources, directory, logged, receipt);
        }
    }

    /// The log indexes of those that feed its reputation.
    pub fn indexes(&self) -> Vec<u64> {
        self.tracks.iter().flat_map(Track::feeding).collect()
    }
}
