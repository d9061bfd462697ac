//! What one issuer has said about one subject in one category.

use serde::{Deserialize, Serialize};
use trustmesh_protocol::{
    Did, Duration, Name, Timestamp,
    documents::{Outcome, Receipt, ReceiptType},
};

use super::Window;
use crate::{
    Directory,
    trust::{SLOTS, Sample},
};

/// The age at which a receipt weighs half in reputation.
pub(super) const HALF_LIFE: Duration = Duration::days(90);
/// Weights are stored as they would be at this instant, 2027-01-01, so that a sum never needs decaying in place.
const EPOCH: Timestamp = Timestamp::from_millis(1_798_761_600_000);

/// What a weight at [`EPOCH`] has become at `time`.
pub(super) fn decay(time: Timestamp) -> f64 {
    libm::exp2(-((time - EPOCH).millis() as f64) / HALF_LIFE.millis() as f64)
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Kind {
    Negative,
    /// An execution receipt for an act that was carried out.
    Act,
    /// An execution receipt for waiting on an approver.
    Wait,
    Other,
}

/// A receipt, cut down to what scores need.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Mark {
    pub index: u64,
    at: Timestamp,
    expires: Timestamp,
    score: f64,
    /// Its weight in reputation before stage and age; 0 if it is evidence for trust only.
    weight: f32,
    kind: Kind,
}

impl Mark {
    pub fn new(index: u64, at: Timestamp, receipt: &Receipt) -> Self {
        let observations = f64::from(receipt.observations.unwrap_or(1));
        let weight = if receipt.expires_at.is_some() {
            0.0
        } else if receipt.category == Name::BENCHMARK {
            if receipt.kind == ReceiptType::WorldAttestation { observations } else { 0.0 }
        } else {
            let value = 1.0 + (libm::log10(1.0 + receipt.value.unwrap_or(0.0)) / 3.0).min(1.0);
            let company = if receipt.participant_count.unwrap_or(1) > 1 { 1.25 } else { 1.0 };
            observations * value * company
        };
        let kind = match (receipt.kind, receipt.outcome) {
            _ if receipt.is_negative() => Kind::Negative,
            (ReceiptType::Execution, Outcome::Partial) => Kind::Wait,
            (ReceiptType::Execution, _) => Kind::Act,
            _ => Kind::Other,
        };
        let expires = receipt.expires_at.unwrap_or(Timestamp::NEVER);
        Self { index, at, expires, score: receipt.score, weight: weight as f32, kind }
    }

    pub fn sample(&self) -> Sample {
        Sample { at: self.at, score: self.score }
    }
}

/// Running sums over the receipts that feed reputation, with weights as of [`EPOCH`].
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Sums {
    pub receipts: u32,
    pub weight: f64,
    pub weighted_score: f64,
}

impl Sums {
    fn with(self, mark: &Mark) -> Self {
        let weight = f64::from(mark.weight) / decay(mark.at);
        Self {
            receipts: self.receipts + u32::from(mark.weight > 0.0),
            weight: self.weight + weight,
            weighted_score: self.weighted_score + weight * mark.score,
        }
    }
}

/// Execution receipts that are not negative. Only the lowest of each period is evidence, so volume buys nothing.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Acts {
    /// All of them, since a void can bring any back into the evidence.
    all: Vec<Mark>,
    by_day: Vec<Mark>,
    by_minute: Vec<Mark>,
    by_minute_without_waiting: Vec<Mark>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Track {
    pub issuer: Did,
    pub category: Name,
    pub voided: u32,
    pub revoked: u32,
    /// Receipts that have been neither.
    pub standing: u32,
    /// Over `negative` and `other`, in log order.
    sums: Sums,
    /// Sorted by time, as are `other` and the thinned lists of `acts`.
    negative: Vec<Mark>,
    other: Vec<Mark>,
    acts: Option<Box<Acts>>,
}

impl Track {
    pub fn new(issuer: Did, category: Name) -> Self {
        let (negative, other, sums) = Default::default();
        Self { issuer, category, voided: 0, revoked: 0, standing: 0, sums, negative, other, acts: None }
    }

    pub fn find_or_insert<'a>(tracks: &'a mut Vec<Self>, issuer: Did, category: &Name) -> &'a mut Self {
        let found =
            tracks.binary_search_by(|track| (&track.issuer, &track.category).cmp(&(&issuer, category)));
        let position = found.unwrap_or_else(|position| {
            insert(tracks, position, Self::new(issuer, category.clone()));
            position
        });
        &mut tracks[position]
    }

    /// Adds a receipt from the log. Admission goes on issuing in a revoked world's name; those never count.
    pub fn log(&mut self, mark: Mark, directory: &Directory) {
        if directory.issuer(&self.issuer).is_some_and(|issuer| !issuer.discounts(mark.index)) {
            self.add(mark);
        } else {
            self.revoked += 1;
        }
    }

    pub fn void(&mut self, index: u64) {
        self.voided += self.remove(|mark| mark.index == index);
    }

    pub fn revoke(&mut self, since: u64) {
        self.revoked += self.remove(|mark| mark.index >= since);
    }

    /// Counts `earlier` as if they had been logged before everything that is here.
    pub fn prepend(&mut self, earlier: Vec<Mark>) {
        self.rebuild(earlier, |_| false);
    }

    pub fn sums(&self) -> Sums {
        self.acts.iter().flat_map(|acts| &acts.by_day).fold(self.sums, Sums::with)
    }

    /// The indexes of the receipts in [`Track::sums`].
    pub fn feeding(&self) -> Vec<u64> {
        let days = self.acts.iter().flat_map(|acts| &acts.by_day);
        let marks = self.negative.iter().chain(&self.other).chain(days);
        let indexes = marks.filter(|mark| mark.weight > 0.0).map(|mark| mark.index);
        if self.category == Name::BENCHMARK { indexes.max().into_iter().collect() } else { indexes.collect() }
    }

    /// The newest live marks in the window, at most a set of slots from each list.
    pub fn recent(&self, window: &Window, now: Timestamp) -> impl Iterator<Item = &Mark> {
        let acts = self.acts.as_deref();
        let acts =
            acts.map(
                |acts| if window.without_waiting { &acts.by_minute_without_waiting } else { &acts.by_minute },
            );
        let start = now - window.span;
        [&self.negative, &self.other].into_iter().chain(acts).flat_map(move |marks| {
            let in_window = marks.iter().rev().take_while(move |mark| mark.at >= start);
            in_window.filter(move |mark| now < mark.expires).take(SLOTS)
        })
    }

    fn add(&mut self, mark: Mark) {
        self.standing += 1;
        if let Kind::Act | Kind::Wait = mark.kind {
            let acts = self.acts.get_or_insert_default();
            let end = acts.all.len();
            insert(&mut acts.all, end, mark);
            keep_lowest(&mut acts.by_day, mark, Duration::days(1));
            keep_lowest(&mut acts.by_minute, mark, Duration::minutes(1));
            if mark.kind == Kind::Act {
                keep_lowest(&mut acts.by_minute_without_waiting, mark, Duration::minutes(1));
            }
            return;
        }
        let marks = if mark.kind == Kind::Negative { &mut self.negative } else { &mut self.other };
        insert(marks, marks.partition_point(|earlier| earlier.at <= mark.at), mark);
        if mark.weight > 0.0 {
            // In `benchmark` an issuer's last word replaces its earlier ones.
            let before = if self.category == Name::BENCHMARK { Sums::default() } else { self.sums };
            self.sums = before.with(&mark);
        }
    }

    fn marks(&self) -> impl Iterator<Item = &Mark> {
        self.negative.iter().chain(&self.other).chain(self.acts.iter().flat_map(|acts| &acts.all))
    }

    fn remove(&mut self, gone: impl Fn(&Mark) -> bool) -> u32 {
        let count = self.marks().filter(|mark| gone(mark)).count() as u32;
        if count > 0 {
            self.rebuild(Vec::new(), gone);
        }
        count
    }

    /// Folds again from nothing. Subtracting would leave rounding errors that a replay would not have.
    fn rebuild(&mut self, earlier: Vec<Mark>, gone: impl Fn(&Mark) -> bool) {
        let mut kept: Vec<_> = self.marks().filter(|mark| !gone(mark)).copied().collect();
        kept.sort_by_key(|mark| mark.index);
        *self = Self {
            voided: self.voided,
            revoked: self.revoked,
            ..Self::new(self.issuer, self.category.clone())
        };
        earlier.into_iter().chain(kept).for_each(|mark| self.add(mark));
    }
}

fn keep_lowest(lowest: &mut Vec<Mark>, mark: Mark, period: Duration) {
    let period_of = |mark: &Mark| mark.at.millis().div_euclid(period.millis());
    match lowest.binary_search_by_key(&period_of(&mark), period_of) {
        Ok(position) if mark.score < lowest[position].score => lowest[position] = mark,
        Ok(_) => {}
        Err(position) => insert(lowest, position, mark),
    }
}

/// Grows by a quarter where `Vec` would double: there are millions of these lists, most of them short.
fn insert<T>(list: &mut Vec<T>, position: usize, item: T) {
    if list.len() == list.capacity() {
        list.reserve_exact(1 + list.len() / 4);
    }
    list.insert(position, item);
}
