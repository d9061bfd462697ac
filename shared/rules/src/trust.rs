//! Trust: recent conduct, aggregated over issuers.

use std::collections::BTreeMap;

use trustmesh_protocol::{Duration, Score, Timestamp, documents::TrustFacts};

/// How many negative receipts, and how many others, one issuer can have in the evidence.
pub const SLOTS: usize = 256;
/// The window when none is named.
pub const DEFAULT_WINDOW: Duration = Duration::seconds(300);

/// How issuers are combined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Model {
    /// The lower of the weighted and the plain mean over issuers. Decisions use this.
    Trust,
    /// The Trust Transfer Protocol's aggregation, which caps each issuer and then hands the weight back.
    TtpV1,
}

/// The constants of the aggregation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Params {
    /// How far back a receipt counts.
    pub window: Duration,
    /// The age at which it weighs half.
    pub half_life: Duration,
    /// The factor on a negative receipt.
    pub negative_weight: f64,
    /// The cap on one issuer's share; `ttp-v1` only.
    pub max_issuer_share: f64,
}

impl Params {
    /// The usual constants for a window.
    pub fn over(window: Duration) -> Self {
        let half_life = Duration::from_millis(window.millis() * 2 / 5);
        Self { window, half_life, negative_weight: 1.5, max_issuer_share: 0.4 }
    }
}

/// One receipt, as far as trust cares.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sample {
    /// When it was issued.
    pub at: Timestamp,
    /// From 0 to 1.
    pub score: f64,
}

impl Sample {
    fn is_negative(&self) -> bool {
        self.score < f64::from(Score::NEUTRAL)
    }
}

/// One issuer's part.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Part {
    /// The receipts that were evidence.
    pub receipts: u32,
    /// Their total weight.
    pub weight: f64,
    /// Their weighted mean.
    pub score: f64,
    /// The lowest of them.
    pub lowest: f64,
}

impl Part {
    /// Weighs one issuer's evidence; `None` if it has none.
    pub fn of(samples: impl IntoIterator<Item = Sample>, params: &Params, now: Timestamp) -> Option<Self> {
        let (mut receipts, mut weight, mut weighted, mut lowest) = (0, 0.0, 0.0, 1.0_f64);
        for sample in samples {
            let age = (now - sample.at).millis().max(0) as f64;
            let factor = if sample.is_negative() { params.negative_weight } else { 1.0 };
            let w = libm::exp2(-age / params.half_life.millis() as f64) * factor;
            receipts += 1;
            weight += w;
            weighted += w * sample.score;
            lowest = lowest.min(sample.score);
        }
        (weight > 0.0).then(|| Self { receipts, weight, score: weighted / weight, lowest })
    }
}

/// Trust, with each issuer's part.
#[derive(Clone, Debug, PartialEq)]
pub struct Trust<Issuer> {
    /// The score before it is rounded.
    pub exact: f64,
    /// Each issuer that gave evidence.
    pub parts: Vec<(Issuer, Part)>,
}

impl<Issuer> Trust<Issuer> {
    /// Combines issuers; `None` with no evidence, which is never the same as a score.
    pub fn combine(parts: Vec<(Issuer, Part)>, model: Model, params: &Params) -> Option<Self> {
        let mean = |share: &dyn Fn(&Part) -> f64| {
            let sum = |term: &dyn Fn(&Part) -> f64| parts.iter().map(|(_, part)| term(part)).sum::<f64>();
            sum(&|part| share(part) * part.score) / sum(share)
        };
        let total: f64 = parts.iter().map(|(_, part)| part.weight).sum();
        let exact = match model {
            Model::Trust => mean(&|part| part.weight).min(mean(&|_| 1.0)),
            Model::TtpV1 => mean(&|part| (part.weight / total).min(params.max_issuer_share)),
        };
        (!parts.is_empty()).then_some(Self { exact, parts })
    }

    /// What a decision records.
    pub fn facts(&self) -> TrustFacts {
        let lowest = self.parts.iter().map(|(_, part)| part.lowest).fold(1.0, f64::min);
        TrustFacts {
            score: Score::nearest(self.exact),
            receipts: self.parts.iter().map(|(_, part)| part.receipts).sum(),
            issuers: self.parts.len() as u32,
            lowest: round_down(lowest),
        }
    }
}

/// So that 0.49999, which is negative, never reads as 0.5.
fn round_down(value: f64) -> Score {
    let nearest = Score::nearest(value);
    if f64::from(nearest) > value { nearest.less(Score::nearest(0.0001)) } else { nearest }
}

/// Keeps one issuer's newest negative and other samples, newest first.
pub(crate) fn fill_slots(samples: &mut Vec<Sample>) {
    samples.sort_by_key(|sample| std::cmp::Reverse(sample.at));
    let mut taken = [0; 2];
    samples.retain(|sample| {
        let taken = &mut taken[usize::from(sample.is_negative())];
        *taken += 1;
        *taken <= SLOTS
    });
}

/// Trust from bare samples in any order, each with its issuer.
pub fn of_samples<Issuer: Ord>(
    samples: impl IntoIterator<Item = (Issuer, Sample)>,
    model: Model,
    params: &Params,
    now: Timestamp,
) -> Option<Trust<Issuer>> {
    let mut by_issuer = BTreeMap::<Issuer, Vec<Sample>>::new();
    for (issuer, sample) in samples.into_iter().filter(|(_, sample)| now - sample.at <= params.window) {
        by_issuer.entry(issuer).or_default().push(sample);
    }
    let parts = by_issuer.into_iter().filter_map(|(issuer, mut samples)| {
        if model == Model::Trust {
            fill_slots(&mut samples);
        }
        Some((issuer, Part::of(samples, params, now)?))
    });
    Trust::combine(parts.collect(), model, params)
}
