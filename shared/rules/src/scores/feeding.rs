//! One subject's reputation evidence, without a fold over the whole log.

use trustmesh_protocol::{Entry, Logged};

use super::track::{Mark, Track};
use crate::Directory;

/// What [`Scores::reputation_evidence`](super::Scores::reputation_evidence) gives, from the subject's own
/// receipts and the directory as it stands.
#[derive(Debug, Default)]
pub struct Feeding(Vec<Track>);

impl Feeding {
    /// Takes in the subject's next receipt.
    pub fn add(&mut self, directory: &Directory, logged: &Logged) {
        let Entry::Receipt(receipt) = logged.entry() else { return };
        let (index, header) = (logged.index, logged.header());
        let issuer = directory.issuer_of(&header.issuer, receipt);
        if !directory.is_voided(index) {
            let track = Track::find_or_insert(&mut self.0, issuer, &receipt.category);
            track.log(Mark::new(index, header.issued_at, receipt), directory);
        }
    }

    /// The log indexes of those that feed its reputation.
    pub fn indexes(&self) -> Vec<u64> {
        self.0.iter().flat_map(Track::feeding).collect()
    }
}
