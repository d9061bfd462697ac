//! A score: a whole number of ten-thousandths, so that thresholds compare exactly.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Refusal, Result, require};

const SCALE: f64 = 10_000.0;

/// A reputation, a trust or a bar, from 0 to 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "f64", into = "f64")]
pub struct Score(u16);

impl Score {
    /// No information either way. A receipt below this is negative, and old evidence fades toward it.
    pub const NEUTRAL: Self = Self::percent(50);

    /// So many hundredths.
    pub const fn percent(hundredths: u16) -> Self {
        assert!(hundredths <= 100);
        Self(hundredths * 100)
    }

    /// The nearest score.
    pub fn nearest(value: f64) -> Self {
        Self((value.clamp(0.0, 1.0) * SCALE).round() as u16)
    }

    /// This score less `other`, or 0.
    #[must_use]
    pub fn less(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }

    /// A word for it.
    pub fn label(self) -> &'static str {
        match self.0 {
            9000.. => "Excellent",
            7000.. => "Good",
            5000.. => "Marginal",
            3000.. => "Poor",
            1000.. => "Bad",
            _ => "Critical",
        }
    }
}

impl TryFrom<f64> for Score {
    type Error = Refusal;

    fn try_from(value: f64) -> Result<Self> {
        let score = Self::nearest(value);
        require!(
            f64::from(score) == value,
            ArgumentInvalid,
            "{value} is not from 0 to 1 with at most four decimals"
        );
        Ok(score)
    }
}

impl From<Score> for f64 {
    fn from(score: Score) -> Self {
        f64::from(score.0) / SCALE
    }
}

impl fmt::Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.4}", f64::from(*self))
    }
}
