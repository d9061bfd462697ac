//! The marks of one track, laid out so that a score costs the same however many there are.

use serde::{Deserialize, Serialize};
use trustmesh_protocol::{Duration, Name, Timestamp};

use super::mark::{Kind, Mark};

/// The age at which a receipt weighs half in reputation.
pub(super) const HALF_LIFE: Duration = Duration::days(90);
/// Weights are stored as they would be at this instant, 2027-01-01, so that a sum never needs decaying in place.
const EPOCH: Timestamp = Timestamp::from_millis(1_798_761_600_000);

/// What a weight at [`EPOCH`] has become at `time`.
pub(super) fn decay(time: Timestamp) -> f64 {
    libm::exp2(-((time - EPOCH).millis() as f64) / HALF_LIFE.millis() as f64)
}

/// Running sums over the receipts that feed reputation, with weights as of [`EPOCH`].
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Sums {
    pub receipts: u32,
    pub weight: f64,
    pub weighted_score: f64,
}

impl Sums {
    pub fn with(self, mark: &Mark) -> Self {
        let weight = mark.weight() / decay(mark.at);
        Self {
            receipts: self.receipts + u32::from(mark.weight() > 0.0),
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

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Record {
    pub voided: u32,
    pub revoked: u32,
    /// Over `negative` and `other`, in log order.
    sums: Sums,
    /// Sorted by time, as are `other` and the thinned lists of `acts`.
    negative: Vec<Mark>,
    other: Vec<Mark>,
    acts: Option<Box<Acts>>,
}

impl Record {
    pub fn add(&mut self, mark: Mark, category: &Name) {
        if let Kind::Act | Kind::Wait = mark.kind() {
            let acts = self.acts.get_or_insert_default();
            let end = acts.all.len();
            insert(&mut acts.all, end, mark);
            keep_lowest(&mut acts.by_day, mark, Duration::days(1));
            keep_lowest(&mut acts.by_minute, mark, Duration::minutes(1));
            if mark.kind() == Kind::Act {
                keep_lowest(&mut acts.by_minute_without_waiting, mark, Duration::minutes(1));
            }
            return;
        }
        let marks = if mark.kind() == Kind::Negative { &mut self.negative } else { &mut self.other };
        insert(marks, marks.partition_point(|earlier| earlier.at <= mark.at), mark);
        if mark.weight() > 0.0 {
            // In `benchmark` an issuer's last word replaces its earlier ones.
            let before = if *category == Name::BENCHMARK { Sums::default() } else { self.sums };
            self.sums = before.with(&mark);
        }
    }

    /// Forgets the marks, and keeps the counts of those that were taken away.
    pub fn clear(&mut self) {
        *self = Self { voided: self.voided, revoked: self.revoked, ..Self::default() };
    }

    pub fn sums(&self) -> Sums {
        self.acts.iter().flat_map(|acts| &acts.by_day).fold(self.sums, Sums::with)
    }

    /// The lists that hold the marks which `view` asks for.
    pub fn lists(&self, view: View) -> [&[Mark]; 3] {
        let acts = self.acts.as_deref().map_or(&[][..], |acts| match view {
            View::All => &acts.all,
            View::Reputation => &acts.by_day,
            View::Trust => &acts.by_minute,
            View::TrustWithoutWaiting => &acts.by_minute_without_waiting,
        });
        [&self.negative, &self.other, acts]
    }
}

/// Which marks are wanted. But for [`View::All`], each list of them is sorted by time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum View {
    All,
    Reputation,
    Trust,
    TrustWithoutWaiting,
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
pub(super) fn insert<T>(list: &mut Vec<T>, position: usize, item: T) {
    if list.len() == list.capacity() {
        list.reserve_exact(1 + list.len() / 4);
    }
    list.insert(position, item);
}
