//! `trustmesh score`

use std::{ops::RangeInclusive, path::PathBuf};

use anyhow::Result;
use serde::Deserialize;
use serde_json::json;
use trustmesh_protocol::{
    Duration, Refusal, Score, Timestamp,
    documents::{MAX_WINDOW, TrustFacts},
    json, require,
};
use trustmesh_rules::trust::{self, DEFAULT_WINDOW, Model, Params, Sample, Trust};

use crate::{files, report::Report};

/// The Trust Transfer Protocol's name for having no evidence.
pub(crate) const NO_EVIDENCE: &str = "INSUFFICIENT_TRUST_DATA";

/// Compute trust from a file of receipts, with no mesh
#[derive(Debug, clap::Args)]
#[command(after_help = r#"Example:
  trustmesh score receipts.json --model ttp-v1

where receipts.json holds
  {"current_time_ms": 1700000000000,
   "receipts": [{"issuer_id": "A", "score": 0.9, "timestamp": 1699999990000}],
   "params": {"receipt_window_s": 300}}

`params` may be left out, and may also set decay_half_life_s, negative_weight_multiplier and max_issuer_weight."#)]
pub struct Args {
    /// The receipts, in the form of the Trust Transfer Protocol's vectors; `-` is standard input
    file: PathBuf,
    /// How issuers are combined
    #[arg(long, default_value = "trust", ignore_case = true)]
    model: ModelName,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum ModelName {
    /// The model that decisions use
    Trust,
    /// The Trust Transfer Protocol's aggregation
    TtpV1,
}

/// Receipts and a time. Other keys are ignored, so that a test vector can be scored as it is.
#[derive(Debug, Deserialize)]
pub(crate) struct Evidence {
    current_time_ms: f64,
    receipts: Vec<BareReceipt>,
    pub params: Option<Settings>,
}

#[derive(Debug, Deserialize)]
struct BareReceipt {
    issuer_id: String,
    score: f64,
    timestamp: f64,
}

/// The constants that a file may set.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub(crate) struct Settings {
    receipt_window_s: Option<f64>,
    decay_half_life_s: Option<f64>,
    negative_weight_multiplier: Option<f64>,
    max_issuer_weight: Option<f64>,
}

fn within(field: &str, value: f64, range: RangeInclusive<f64>) -> Result<f64, Refusal> {
    let (least, most) = (range.start(), range.end());
    require!(
        range.contains(&value),
        ArgumentInvalid,
        "`{field}` is {value}; it must be from {least} to {most}"
    );
    Ok(value)
}

/// As milliseconds these are in early 1970, and as seconds from 2017 to 2286, so the unit is a mistake.
const LIKELY_SECONDS: RangeInclusive<f64> = 1.5e9..=1e10;

fn time(field: &str, millis: f64) -> Result<Timestamp, Refusal> {
    require!(
        !LIKELY_SECONDS.contains(&millis),
        ArgumentInvalid,
        "`{field}` is {millis}, which looks like seconds; give milliseconds"
    );
    Ok(Timestamp::from_millis(millis.round() as i64))
}

impl BareReceipt {
    fn sample(&self) -> Result<Sample, Refusal> {
        Ok(Sample { at: time("timestamp", self.timestamp)?, score: within("score", self.score, 0.0..=1.0)? })
    }
}

impl Settings {
    fn params(self) -> Result<Params, Refusal> {
        let span = |field, seconds, most| {
            within(field, seconds, 0.01..=most)
                .map(|seconds| Duration::from_millis((seconds * 1e3).round() as i64))
        };
        let window =
            self.receipt_window_s.map(|it| span("receipt_window_s", it, MAX_WINDOW.millis() as f64 / 1e3));
        let mut params = Params::over(window.transpose()?.unwrap_or(DEFAULT_WINDOW));
        if let Some(seconds) = self.decay_half_life_s {
            params.half_life = span("decay_half_life_s", seconds, 1e9)?;
        }
        if let Some(factor) = self.negative_weight_multiplier {
            params.negative_weight = within("negative_weight_multiplier", factor, 0.001..=1000.0)?;
        }
        if let Some(share) = self.max_issuer_weight {
            params.max_issuer_share = within("max_issuer_weight", share, 0.001..=1.0)?;
        }
        Ok(params)
    }
}

impl Evidence {
    /// `None` if no receipt is in the window.
    pub(crate) fn trust(&self, model: Model) -> Result<Option<Trust<&str>>, Refusal> {
        let now = time("current_time_ms", self.current_time_ms)?;
        let mut samples = Vec::with_capacity(self.receipts.len());
        for (position, receipt) in self.receipts.iter().enumerate() {
            let sample =
                receipt.sample().map_err(|refusal| refusal.about(format_args!("receipt {position}")))?;
            samples.push((receipt.issuer_id.as_str(), sample));
        }
        let params = self.params.unwrap_or_default().params()?;
        Ok(trust::of_samples(samples, model, &params, now))
    }
}

/// Exits with 1, and names the `error`, whenever there is no score.
pub fn run(args: Args) -> Result<Report> {
    let model = match args.model {
        ModelName::Trust => Model::Trust,
        ModelName::TtpV1 => Model::TtpV1,
    };
    let scored =
        files::parse(&args.file, |file| Ok(json::parse::<Evidence>(file)?.trust(model)?.map(report)));
    Ok(match scored {
        Ok(report) => report.unwrap_or_else(|| unscored(NO_EVIDENCE, "no receipt is in the window")),
        Err(error) => {
            let refusal = error.downcast::<Refusal>()?;
            unscored(refusal.reason.as_str(), &refusal.message)
        }
    })
}

fn report(trust: Trust<&str>) -> Report {
    let TrustFacts { score, receipts, issuers, .. } = trust.facts();
    let (mut text, mut parts) =
        (format!("{score} {}; receipts: {receipts}, issuers: {issuers}\n", score.label()), Vec::new());
    for (issuer, part) in &trust.parts {
        let (mean, weight, receipts) = (Score::nearest(part.score), part.weight, part.receipts);
        text += &format!("  {issuer:?}: {mean}, weight {weight:.4}, receipts: {receipts}\n");
        parts.push(json!({ "issuer_id": issuer, "score": mean, "weight": weight, "receipts": receipts }));
    }
    let json = json!({
        "score": score,
        "label": score.label(),
        "contributing_receipts": receipts,
        "contributing_issuers": issuers,
        "issuers": parts,
    });
    Report::new(text, json)
}

fn unscored(error: &str, message: &str) -> Report {
    let json = json!({
        "error": error,
        "reason": error,
        "message": message,
        "contributing_receipts": 0,
        "contributing_issuers": 0,
    });
    Report::new(format!("{error}: {message}"), json).passing(false)
}
