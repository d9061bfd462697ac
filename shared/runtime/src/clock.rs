//! The time, which everything below a service's edge takes as an argument.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use trustmesh_protocol::{Duration, Timestamp};

/// The system's clock, and an offset with which to rehearse what happens in a day or a month.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Clock(pub Duration);

impl Clock {
    /// Whether it has no offset.
    pub fn is_system(&self) -> bool {
        *self == Self::default()
    }

    /// The time.
    pub fn now(self) -> Timestamp {
        Timestamp::from(SystemTime::now()) + self.0
    }
}
