//! The one fold from log entries to scores. Live scoring and replay both run it, so they agree bit for bit.

mod feeding;
mod list;
mod mark;
mod record;
mod reputation;
mod track;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use trustmesh_protocol::{
    Did, Duration, Entry, Logged, Name, Score, Timestamp,
    documents::{ReceiptState, TrustFacts},
};

pub use feeding::Feeding;
use mark::Mark;
pub use reputation::{Disclosed, IssuerPart, LeftOut, Reputation};
use track::{Sources, Track};

use crate::{
    Directory,
    trust::{self, Model, Params, Part, Trust},
};

/// Which receipts are evidence for trust.
#[derive(Clone, Debug, PartialEq)]
pub struct Window {
    /// How far back.
    pub span: Duration,
    /// Only these issuers, if it is set.
    pub issuers: Option<BTreeSet<Did>>,
    /// Only these categories, if it is set; else all but `benchmark`.
    pub categories: Option<BTreeSet<Name>>,
    /// Leaves out the receipts for waiting on an approver, so that asking is no way to earn the right to ask.
    pub without_waiting: bool,
}

impl Window {
    /// Whether receipts of a category count.
    pub fn takes_in(&self, category: &Name) -> bool {
        self.categories.as_ref().map_or(*category != Name::BENCHMARK, |named| named.contains(category))
    }
}

/// The scores that a decision needs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Question {
    /// Reputation in each of these.
    pub categories: BTreeSet<Name>,
    /// Trust over this.
    pub window: Option<Window>,
}

/// The answer to a [`Question`], in the form of a decision's facts.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Measured {
    /// `None` where the agent is unproven.
    pub reputation: BTreeMap<Name, Option<Score>>,
    /// `None` with no evidence.
    pub trust: Option<TrustFacts>,
}

/// Every subject's evidence, with the directory that says whose word counts.
#[derive(Debug, Default)]
pub struct Scores {
    directory: Directory,
    /// Each subject's tracks, sorted by issuer and category.
    subjects: HashMap<Did, Arc<Vec<Track>>>,
    sources: Sources,
}

/// A piece of [`Scores`] as it once stood.
#[derive(Debug, Serialize, Deserialize)]
pub struct Piece(Held);

#[derive(Debug, Serialize, Deserialize)]
enum Held {
    Directory(Box<Directory>),
    Subject(Did, Arc<Vec<Track>>),
}

impl Scores {
    /// All of it as it stands. A subject's evidence is copied only if it changes while its piece is held.
    pub fn pieces(&self) -> Vec<Piece> {
        let subjects = self.subjects.iter().map(|(subject, tracks)| Held::Subject(*subject, tracks.clone()));
        subjects.chain([Held::Directory(self.directory.clone().into())]).map(Piece).collect()
    }

    /// Takes in one of [`Scores::pieces`].
    pub fn put_back(&mut self, piece: Piece) {
        match piece.0 {
            Held::Directory(directory) => self.directory = *directory,
            Held::Subject(subject, mut tracks) => {
                for track in Arc::make_mut(&mut tracks) {
                    track.source = self.sources.share(&track.source);
                }
                self.subjects.insert(subject, tracks);
            }
        }
    }

    /// Who is who, as of the entries applied so far.
    pub fn directory(&self) -> &Directory {
        &self.directory
    }

    /// Takes in the next entry. For one subject's scores, other subjects' receipts may be skipped.
    pub fn apply(&mut self, logged: &Logged) {
        self.directory.apply(logged);
        match logged.entry() {
            Entry::Receipt(receipt) => {
                let tracks = Arc::make_mut(self.subjects.entry(receipt.subject).or_default());
                track::log(tracks, &mut self.sources, &self.directory, logged, receipt);
            }
            Entry::ReceiptChange(change) if change.state == ReceiptState::Voided => {
                self.subjects
                    .get_mut(&change.subject)
                    .into_iter()
                    .flat_map(Arc::make_mut)
                    .for_each(|track| track.void(change.receipt));
            }
            Entry::Revocation(revocation) => {
                let issuer = self.directory.counts_as(&revocation.key);
                let its = |track: &Track| track.source.issuer == issuer;
                let subjects = self.subjects.values_mut().filter(|tracks| tracks.iter().any(its));
                let tracks = subjects.flat_map(Arc::make_mut).filter(|track| its(track));
                tracks.for_each(|track| track.revoke(revocation.since));
            }
            _ => {}
        }
    }

    /// Answers a decision's question, with what the agent has disclosed.
    pub fn measure(
        &self,
        subject: &Did,
        question: &Question,
        disclosed: &[Disclosed],
        now: Timestamp,
    ) -> Measured {
        let reputation =
            |category: &Name| (category.clone(), self.reputation(subject, category, disclosed, now).score());
        Measured {
            reputation: question.categories.iter().map(reputation).collect(),
            trust: question
                .window
                .as_ref()
                .and_then(|window| self.trust(subject, window, now))
                .map(|it| it.facts()),
        }
    }

    /// Recent conduct; `None` with no evidence.
    pub fn trust(&self, subject: &Did, window: &Window, now: Timestamp) -> Option<Trust<Did>> {
        let params = Params::over(window.span);
        let mut samples = Vec::new();
        let parts =
            self.tracks(subject).chunk_by(|a, b| a.source.issuer == b.source.issuer).filter_map(|tracks| {
                samples.clear();
                self.recent(tracks, window, now).for_each(|mark| samples.push(mark.sample()));
                trust::fill_slots(&mut samples);
                Some((tracks[0].source.issuer, Part::of(samples.iter().copied(), &params, now)?))
            });
        Trust::combine(parts.collect(), Model::Trust, &params)
    }

    /// The log indexes of the receipts from which [`Scores::trust`] chooses its evidence.
    pub fn trust_evidence(&self, subject: &Did, window: &Window, now: Timestamp) -> BTreeSet<u64> {
        self.recent(self.tracks(subject), window, now).map(|mark| mark.index).collect()
    }

    /// The log indexes of the receipts that feed a subject's reputation, in one category or in all.
    pub fn reputation_evidence(&self, subject: &Did, category: Option<&Name>) -> BTreeSet<u64> {
        let tracks = self
            .tracks(subject)
            .iter()
            .filter(|track| category.is_none_or(|it| track.source.category == *it));
        tracks.flat_map(Track::feeding).collect()
    }

    /// The categories in which a subject has any receipt.
    pub fn categories(&self, subject: &Did) -> BTreeSet<Name> {
        self.tracks(subject).iter().map(|track| track.source.category.clone()).collect()
    }

    fn tracks(&self, subject: &Did) -> &[Track] {
        self.subjects.get(subject).map_or(&[], |tracks| tracks)
    }

    fn recent<'a>(
        &'a self,
        tracks: &'a [Track],
        window: &'a Window,
        now: Timestamp,
    ) -> impl Iterator<Item = &'a Mark> {
        let counts = |track: &&Track| {
            let named = |keys: &BTreeSet<Did>| {
                keys.iter().any(|key| self.directory.counts_as(key) == track.source.issuer)
            };
            window.issuers.as_ref().is_none_or(named) && window.takes_in(&track.source.category)
        };
        tracks.iter().filter(counts).flat_map(move |track| track.recent(window, now))
    }
}
