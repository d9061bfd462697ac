//! Reputation: the long record in one category, as the mean of a Beta distribution.

use std::{borrow::Cow, collections::BTreeMap};

use trustmesh_protocol::{
    Did, Duration, Name, Score, Timestamp, Verified,
    documents::{Receipt, Stage},
};

use super::{
    Scores,
    mark::Mark,
    record::{self, HALF_LIFE},
    track::{Source, Track},
};

/// Caps on one issuer's weight, as multiples of its stage. Under the low one a friend cannot lift an
/// agent far; under the high one a long bad record still shows. Reputation is the lower result.
const ISSUER_CAPS: [f64; 2] = [5.0, 40.0];

/// Receipts that an agent has brought from elsewhere, and whose word they count as.
#[derive(Clone, Debug)]
pub struct Disclosed {
    /// A peer's log key, or an issuer that is approved here.
    pub issuer: Did,
    /// How far it is believed.
    pub stage: Stage,
    /// The receipts, in their home log's order.
    pub receipts: Vec<Verified<Receipt>>,
}

/// One issuer's part in a reputation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct IssuerPart {
    /// The issuer.
    pub issuer: Did,
    /// How far it is believed.
    pub stage: Stage,
    /// The receipts that count.
    pub receipts: u32,
    /// Their weight now, before any cap.
    pub weight: f64,
    /// Their weighted mean.
    pub score: f64,
}

/// Receipts that do not count, by why.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LeftOut {
    /// They were voided.
    pub voided: u32,
    /// Their issuer was revoked.
    pub revoked: u32,
    /// A rule of the category passes over them, or they are evidence for trust only.
    pub passed_over: u32,
}

/// A reputation's evidence.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reputation {
    /// Each issuer whose receipts count.
    pub parts: Vec<IssuerPart>,
    /// The receipts that do not.
    pub left_out: LeftOut,
}

impl Reputation {
    /// The score; `None` with no evidence, which is never the prior.
    pub fn score(&self) -> Option<Score> {
        (!self.parts.is_empty()).then(|| self.after(Duration::default()))
    }

    /// In how many days the score first falls below `bar` if nothing is added. It fades toward 0.5, so a
    /// bar at or below that never lapses.
    pub fn days_until_below(&self, bar: Score) -> Option<u32> {
        (0..3650).find(|&days| self.parts.is_empty() || self.after(Duration::days(days.into())) < bar)
    }

    /// The most that one issuer's word alone can give.
    pub fn ceiling_of_one_issuer(stage: Stage) -> Score {
        let weight = ISSUER_CAPS[0] * stage.weight();
        Score::nearest((1.0 + weight) / (2.0 + weight))
    }

    fn after(&self, wait: Duration) -> Score {
        let fade = libm::exp2(-(wait.millis() as f64) / HALF_LIFE.millis() as f64);
        let mean = |cap: f64| {
            let (alpha, beta) = self.parts.iter().fold((1.0, 1.0), |(alpha, beta), part| {
                let weight = (part.weight * fade).min(cap * part.stage.weight());
                (alpha + weight * part.score, beta + weight * (1.0 - part.score))
            });
            alpha / (alpha + beta)
        };
        Score::nearest(ISSUER_CAPS.map(mean).into_iter().fold(1.0, f64::min))
    }
}

impl Scores {
    /// A subject's record in one category, with what it has disclosed.
    pub fn reputation(
        &self,
        subject: &Did,
        category: &Name,
        disclosed: &[Disclosed],
        now: Timestamp,
    ) -> Reputation {
        let local = self.tracks(subject).iter().filter(|track| track.source.category == *category);
        let mut tracks: BTreeMap<Did, (Cow<'_, Track>, Stage)> = local
            .filter_map(|track| {
                let issuer = track.source.issuer;
                Some((issuer, (Cow::Borrowed(track), self.directory.issuer(&issuer)?.stage)))
            })
            .collect();
        for Disclosed { issuer, stage, receipts } in disclosed {
            let about = receipts
                .iter()
                .filter(|receipt| receipt.subject == *subject && receipt.category == *category);
            let marks =
                about.map(|receipt| Mark::new(0, receipt.header().issued_at.min(now), receipt)).collect();
            // Another mesh's benchmark is believed no further than a new world's.
            let stage = if *category == Name::BENCHMARK && self.directory.issuer(issuer).is_none() {
                Stage::New
            } else {
                *stage
            };
            let source = Source { issuer: *issuer, category: category.clone() };
            let new = || (Cow::Owned(Track::new(source.into())), stage);
            tracks.entry(*issuer).or_insert_with(new).0.to_mut().prepend(marks);
        }

        let mut reputation = Reputation::default();
        for (issuer, (track, stage)) in tracks {
            let (sums, left_out) = track.sums();
            reputation.left_out.voided += left_out.voided;
            reputation.left_out.revoked += left_out.revoked;
            reputation.left_out.passed_over += left_out.passed_over;
            if sums.weight > 0.0 {
                let weight = stage.weight() * sums.weight * record::decay(now);
                let score = sums.weighted_score / sums.weight;
                reputation.parts.push(IssuerPart { issuer, stage, receipts: sums.receipts, weight, score });
            }
        }
        reputation
    }
}
