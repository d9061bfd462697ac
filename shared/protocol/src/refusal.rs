//! The one error type: a stable reason for programs, and a message for people.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

mod generated {
    include!(concat!(env!("OUT_DIR"), "/trustmesh.reason.v1.rs"));
}
pub use generated::Reason;

/// A value, or why there is none.
pub type Result<T, E = Refusal> = std::result::Result<T, E>;

/// Messages quote callers' text and travel in HTTP/2 headers, which are small.
const MAX_MESSAGE_BYTES: usize = 1200;

/// Why something was refused.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{reason}: {message}")]
#[serde(deny_unknown_fields)]
pub struct Refusal {
    /// What programs match on.
    pub reason: Reason,
    /// Names the field, the value and the way out.
    pub message: String,
    /// The logged decision that it comes from. It travels beside a refusal, and is no part of its JSON.
    #[serde(skip)]
    pub decision: Option<Box<Citation>>,
}

/// Where to find a logged decision.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Citation {
    /// Its index in the log.
    pub index: u64,
    /// Its `id`.
    pub id: String,
}

impl Refusal {
    /// A refusal. A message too long to send loses its middle, which is where a quoted value stands.
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        let mut message = message.into();
        if message.len() > MAX_MESSAGE_BYTES {
            let start = message.floor_char_boundary(MAX_MESSAGE_BYTES / 2);
            let end = message.ceil_char_boundary(message.len() - MAX_MESSAGE_BYTES / 3);
            message.replace_range(start..end, "…");
        }
        Self { reason, message, decision: None }
    }

    /// The same refusal, as coming from this decision or from none.
    #[must_use]
    pub fn citing(self, decision: Option<Citation>) -> Self {
        Self { decision: decision.map(Box::new), ..self }
    }

    /// The same refusal in other words.
    #[must_use]
    pub fn reworded(self, message: String) -> Self {
        Self { decision: self.decision, ..Self::new(self.reason, message) }
    }

    /// The same refusal, saying which field or file it is about.
    #[must_use]
    pub fn about(self, what: impl fmt::Display) -> Self {
        let message = format!("{what}: {}", self.message);
        self.reworded(message)
    }

    /// The same message under another reason.
    #[must_use]
    pub fn because(self, reason: Reason) -> Self {
        Self { reason, ..self }
    }

    /// Whether the same call may succeed if it is simply sent again.
    pub fn is_transient(&self) -> bool {
        matches!(self.reason, Reason::Unavailable | Reason::Overloaded | Reason::RateLimited)
    }
}

impl Reason {
    /// The name that callers see, such as `ADMISSION_DENIED`.
    pub fn as_str(self) -> &'static str {
        &self.as_str_name()["REASON_".len()..]
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for Reason {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self> {
        Self::from_str_name(&format!("REASON_{text}"))
            .ok_or_else(|| crate::refusal!(ArgumentInvalid, "{text:?} is not a reason"))
    }
}

serde_as_text!(Reason);

/// A [`Refusal`], from the name of a [`Reason`] and a format string.
#[macro_export]
macro_rules! refusal {
    ($reason:ident, $($message:tt)+) => {
        $crate::Refusal::new($crate::Reason::$reason, format!($($message)+))
    };
}

/// Returns a [`refusal!`] unless the condition holds.
#[macro_export]
macro_rules! require {
    ($condition:expr, $($refusal:tt)+) => {
        match $condition {
            true => {}
            false => return Err($crate::refusal!($($refusal)+).into()),
        }
    };
}
