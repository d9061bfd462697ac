//! Random histories, and their scores worked out straight from the formulas, with no running sums.

use proptest::prelude::*;
use trustmesh_protocol::{
    Duration,
    documents::{Receipt, ReceiptType, Revocation},
};

use crate::log::{Log, NOW, act, key, receipt};

const DAY: i64 = 86_400;
const STAGE_WEIGHTS: [f64; 3] = [0.5, 0.8, 1.0];

#[derive(Clone, Debug)]
pub struct Said {
    pub world: usize,
    /// In seconds.
    pub age: i64,
    pub receipt: Receipt,
    pub voided: bool,
}

#[derive(Clone, Debug)]
pub struct History {
    pub said: Vec<Said>,
    /// A world that is revoked at the end, and from which position in `said`.
    pub revoked: Option<(usize, usize)>,
}

pub fn said() -> impl Strategy<Value = Said> {
    let score = prop_oneof![Just(0.0), Just(0.5), Just(0.95), Just(1.0), 0.0..=1.0];
    let age = prop_oneof![-20..400_i64, 0..3 * DAY, 0..300 * DAY];
    let extras = (1..=100_u32, 1..3_u32, 0.0..3000.0, prop::option::weighted(0.15, -60..60_i64));
    (0..3_usize, 0..6, score, age, extras, prop::bool::weighted(0.1)).prop_map(
        |(world, kind, score, age, (observations, participants, value, expires), voided)| {
            let rich = |category| Receipt {
                observations: Some(observations),
                participant_count: Some(participants),
                value: Some(value),
                expires_at: expires.map(|seconds| NOW + Duration::seconds(seconds)),
                ..receipt(category, score)
            };
            let receipt = match kind {
                0 => receipt("trade", score),
                1 => rich("trade"),
                2 => rich("benchmark"),
                3 => Receipt { kind: ReceiptType::Attestation, ..rich("benchmark") },
                _ => act(world, score),
            };
            Said { world, age, receipt, voided }
        },
    )
}

pub fn history() -> impl Strategy<Value = History> {
    (prop::collection::vec(said(), 0..40), prop::option::weighted(0.3, (0..3_usize, 0..30_usize)))
        .prop_map(|(said, revoked)| History { said, revoked })
}

impl History {
    pub fn log(&self) -> Log {
        let mut log = Log::new();
        let first = log.size();
        for it in &self.said {
            log.issue(it.world, Duration::seconds(it.age), it.receipt.clone());
        }
        (first..).zip(&self.said).filter(|(_, it)| it.voided).for_each(|(index, _)| log.void(index));
        if let Some((world, since)) = self.revoked {
            log.submit(Revocation { key: key(world).did(), since: first + since as u64 });
        }
        log
    }

    /// One world's receipts that stand, less each clean act that is not the first lowest of its period.
    fn evidence(&self, world: usize, period: i64) -> Vec<&Said> {
        let end =
            self.revoked.filter(|(revoked, _)| *revoked == world).map_or(usize::MAX, |(_, since)| since);
        let all: Vec<_> = self.said.iter().take(end).filter(|it| it.world == world && !it.voided).collect();
        let slot = |it: &Said| {
            (it.receipt.world.is_some() && it.receipt.score >= 0.5)
                .then(|| (NOW.millis() / 1000 - it.age) / period)
        };
        let beaten = |at: usize, it: &Said| {
            let mut rivals =
                all.iter().enumerate().filter(|(_, rival)| slot(it).is_some() && slot(rival) == slot(it));
            rivals.any(|(position, rival)| (rival.receipt.score, position) < (it.receipt.score, at))
        };
        all.iter().enumerate().filter(|(at, it)| !beaten(*at, it)).map(|(_, it)| *it).collect()
    }

    pub fn reputation(&self, category: &str) -> Option<f64> {
        let (mut any, mut sums) = (false, [(5.0, 1.0, 1.0), (40.0, 1.0, 1.0)]);
        for (world, stage) in STAGE_WEIGHTS.into_iter().enumerate() {
            let mut counted = self.evidence(world, DAY);
            counted.retain(|it| *it.receipt.category == *category && it.receipt.expires_at.is_none());
            if category == "benchmark" {
                counted = counted
                    .into_iter()
                    .rfind(|it| it.receipt.kind == ReceiptType::WorldAttestation)
                    .into_iter()
                    .collect();
            }
            let weight = |Said { receipt, age, .. }: &Said| {
                let value = 1.0 + f64::min(1.0, (1.0 + receipt.value.unwrap_or(0.0)).log10() / 3.0);
                let company = if receipt.participant_count > Some(1) { 1.25 } else { 1.0 };
                let extra = if category == "benchmark" { 1.0 } else { value * company };
                stage
                    * f64::from(receipt.observations.unwrap_or(1))
                    * extra
                    * 0.5_f64.powf(*age as f64 / (90 * DAY) as f64)
            };
            let total: f64 = counted.iter().map(|it| weight(it)).sum();
            for it in counted {
                any = true;
                for (cap, alpha, beta) in &mut sums {
                    let scaled = weight(it) * f64::min(1.0, *cap * stage / total);
                    *alpha += scaled * it.receipt.score;
                    *beta += scaled * (1.0 - it.receipt.score);
                }
            }
        }
        let [low, high] = sums.map(|(_, alpha, beta)| alpha / (alpha + beta));
        any.then_some(low.min(high))
    }

    pub fn trust(&self, window: i64) -> Option<f64> {
        let mut issuers = Vec::new();
        for world in 0..3 {
            let (mut weight, mut weighted) = (0.0, 0.0);
            for Said { receipt, age, .. } in self.evidence(world, 60) {
                if *age <= window
                    && *receipt.category != *"benchmark"
                    && receipt.expires_at.is_none_or(|end| NOW < end)
                {
                    let factor = if receipt.score < 0.5 { 1.5 } else { 1.0 };
                    let w = factor * 0.5_f64.powf((*age).max(0) as f64 / (0.4 * window as f64));
                    (weight, weighted) = (weight + w, weighted + w * receipt.score);
                }
            }
            issuers.extend((weight > 0.0).then(|| (weight, weighted / weight)));
        }
        let pooled =
            issuers.iter().map(|(w, s)| w * s).sum::<f64>() / issuers.iter().map(|(w, _)| w).sum::<f64>();
        let plain = issuers.iter().map(|(_, s)| s).sum::<f64>() / issuers.len() as f64;
        (!issuers.is_empty()).then_some(pooled.min(plain))
    }
}
