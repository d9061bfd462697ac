//! A receipt, cut down to what scores need. Every receipt in the log has one in memory, so each byte counts.

use serde::{Deserialize, Serialize};
use trustmesh_protocol::{
    Duration, Name, Timestamp,
    documents::{Outcome, Receipt, ReceiptType},
};

use crate::trust::Sample;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Kind {
    Negative,
    /// An execution receipt for an act that was carried out.
    Act,
    /// An execution receipt for waiting on an approver.
    Wait,
    Other,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Mark {
    pub index: u64,
    pub at: Timestamp,
    pub score: f64,
    worth: Worth,
}

/// The kind is in here so that it shares a word with the rest.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
enum Worth {
    /// With its weight in reputation before stage and age.
    Lasting(Kind, f32),
    /// Evidence for trust only, and for this many milliseconds. A life too long to fit outlasts every window.
    Expiring(Kind, i32),
}

const _: () = assert!(size_of::<Mark>() == 32);

impl Mark {
    pub fn new(index: u64, at: Timestamp, receipt: &Receipt) -> Self {
        let kind = match (receipt.kind, receipt.outcome) {
            _ if receipt.is_negative() => Kind::Negative,
            (ReceiptType::Execution, Outcome::Partial) => Kind::Wait,
            (ReceiptType::Execution, _) => Kind::Act,
            _ => Kind::Other,
        };
        let worth = match receipt.expires_at {
            Some(end) => {
                Worth::Expiring(kind, (end - at).millis().clamp(i32::MIN.into(), i32::MAX.into()) as i32)
            }
            None => Worth::Lasting(kind, weight(receipt) as f32),
        };
        Self { index, at, score: receipt.score, worth }
    }

    pub fn kind(&self) -> Kind {
        let (Worth::Lasting(kind, _) | Worth::Expiring(kind, _)) = self.worth;
        kind
    }

    /// Its weight in reputation before stage and age; 0 if it is evidence for trust only.
    pub fn weight(&self) -> f64 {
        if let Worth::Lasting(_, weight) = self.worth { weight.into() } else { 0.0 }
    }

    pub fn has_expired(&self, now: Timestamp) -> bool {
        matches!(self.worth, Worth::Expiring(_, life) if now - self.at >= Duration::from_millis(life.into()))
    }

    pub fn sample(&self) -> Sample {
        Sample { at: self.at, score: self.score }
    }
}

fn weight(receipt: &Receipt) -> f64 {
    let observations = f64::from(receipt.observations.unwrap_or(1));
    if receipt.category == Name::BENCHMARK {
        return if receipt.kind == ReceiptType::WorldAttestation { observations } else { 0.0 };
    }
    let value = 1.0 + (libm::log10(1.0 + receipt.value.unwrap_or(0.0)) / 3.0).min(1.0);
    let company = if receipt.participant_count.unwrap_or(1) > 1 { 1.25 } else { 1.0 };
    observations * value * company
}
