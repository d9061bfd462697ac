//! The marks of one track, laid out so that a score costs the same however many there are.

use serde::{Deserialize, Serialize};
use trustmesh_protocol::{Duration, Name, Timestamp};

use super::{
    list::{List, Run, insert},
    mark::{Kind, Mark},
};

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
    all: List,
    by_day: List,
    by_minute: List,
    by_minute_without_waiting: List,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Record {
    pub voided: u32,
    pub revoked: u32,
    /// Over `negative` and `other`, in log order.
    sums: Sums,
    /// Sorted by time, as are `other` and the thinned lists of `acts`.
    negative: List,
    other: List,
    acts: Option<Box<Acts>>,
}

impl Record {
    pub fn add(&mut self, mark: Mark, category: &Name) {
        if let Kind::Act | Kind::Wait = mark.kind() {
            let acts = self.acts.get_or_insert_default();
            acts.all.change_end(|_| true, |end| insert(end, end.len(), mark));
            keep_lowest(&mut acts.by_day, mark, Duration::days(1));
            keep_lowest(&mut acts.by_minute, mark, Duration::minutes(1));
            if mark.kind() == Kind::Act {
                keep_lowest(&mut acts.by_minute_without_waiting, mark, Duration::minutes(1));
            }
            return;
        }
        let list = if mark.kind() == Kind::Negative { &mut self.negative } else { &mut self.other };
        let earlier = |other: &Mark| other.at <= mark.at;
        list.change_end(earlier, |end| insert(end, end.partition_point(earlier), mark));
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
        self.acts.iter().flat_map(|acts| acts.by_day.run().iter()).fold(self.sums, Sums::with)
    }

    /// The lists that hold the marks which `view` asks for.
    pub fn lists(&self, view: View) -> [Run<'_>; 3] {
        let acts = self.acts.as_deref().map(|acts| match view {
            View::All => &acts.all,
            View::Reputation => &acts.by_day,
            View::Trust => &acts.by_minute,
            View::TrustWithoutWaiting => &acts.by_minute_without_waiting,
        });
        [self.negative.run(), self.other.run(), acts.map(List::run).unwrap_or_default()]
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

fn keep_lowest(list: &mut List, mark: Mark, period: Duration) {
    let period_of = |mark: &Mark| mark.at.millis().div_euclid(period.millis());
    let keep = |lowest: &mut Vec<Mark>| match lowest.binary_search_by_key(&period_of(&mark), period_of) {
        Ok(position) if mark.score < lowest[position].score => lowest[position] = mark,
        Ok(_) => {}
        Err(position) => insert(lowest, position, mark),
    };
    list.change_end(|earlier| period_of(earlier) < period_of(&mark), keep);
}
