//! The Trust Transfer Protocol's aggregation.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use trustmesh_protocol::Score;
use trustmesh_rules::trust::Model;

use super::{Tally, read_json, same};
use crate::commands::score::{Evidence, NO_EVIDENCE, Settings};

/// The protocol's own tolerance.
const TOLERANCE: f64 = 0.001;

/// Vectors that disagree with the protocol's formula: each id, the score that it states, and the formula's.
const DIVERGENCES: [(&str, f64, f64); 3] =
    [("agg-003", 0.4, 0.5), ("agg-006", 0.5, 0.5799), ("agg-008", 0.917, 0.918)];

#[derive(Deserialize)]
struct Vectors {
    params: Option<Settings>,
    cases: Vec<Case>,
}

#[derive(Deserialize)]
struct Case {
    id: String,
    #[serde(flatten)]
    evidence: Evidence,
    expected: Expected,
}

#[derive(Deserialize)]
struct Expected {
    score: Option<f64>,
    error: Option<String>,
    contributing_receipts: u32,
    #[serde(default)]
    contributing_issuers: u32,
}

pub fn aggregation(file: &Path, tally: &mut Tally) -> Result<()> {
    let Vectors { params, cases } = read_json(file)?;
    for mut case in cases {
        case.evidence.params = case.evidence.params.or(params);
        let result = match DIVERGENCES.into_iter().find(|(id, ..)| *id == case.id) {
            None => case.meets(Model::TtpV1),
            Some((id, stated, formula)) => case.diverges(stated, formula).map(|()| {
                tally
                    .divergences
                    .push(format!("{id} states {stated}, and its own formula gives {formula:.4}"));
            }),
        };
        tally.record(&case.id, result);
    }
    Ok(())
}

impl Case {
    fn meets(&self, model: Model) -> Result<()> {
        let Expected { score, error, contributing_receipts: receipts, contributing_issuers: issuers } =
            &self.expected;
        let Some(trust) = self.evidence.trust(model)? else {
            return same((Some(NO_EVIDENCE), 0), (error.as_deref(), *receipts));
        };
        let (got, expected) = (trust.exact, score.context("there is a score where an error was expected")?);
        ensure!((got - expected).abs() <= TOLERANCE, "expected {expected} but got {got:.4}");
        same((trust.facts().receipts, trust.facts().issuers), (*receipts, *issuers))
    }

    /// Both sides of the disagreement are pinned, so a change to either is noticed.
    fn diverges(&self, stated: f64, formula: f64) -> Result<()> {
        same(self.expected.score, Some(stated))?;
        let got = self.evidence.trust(Model::TtpV1)?.map(|trust| trust.facts().score);
        same(got, Some(Score::nearest(formula)))?;
        self.meets(Model::Trust).context("the model `trust` is known to meet this vector")
    }
}
