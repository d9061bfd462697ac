//! Which calls there is room for.

use tokio::sync::{Semaphore, SemaphorePermit};
use trustmesh_protocol::{Result, refusal};

use super::line::{Line, Place};
use crate::access::HEALTH;

/// Calls that may be waiting for their answers at once.
const MAX_CALLS: usize = 8192;
/// Shedding these would make a busy service look dead, or leave its followers behind.
const NEVER_SHED: [&str; 3] =
    [HEALTH, "/trustmesh.ledger.v1.FeedService/Follow", "/trustmesh.registry.v1.WatchService/"];
/// The calls that share a [`Line`], and its floor. The first prefix that matches decides.
///
/// Not here are those that wait for a world or a person, which may rightly take long, and those that finish work
/// which the mesh has already taken on. The gateway keeps its own line for the deciding of actions.
const LINES: [(&str, usize); 10] = [
    ("/trustmesh.gateway.v1.GatewayService/Challenge", 128),
    ("/trustmesh.ledger.v1.LedgerService/Append", 32),
    ("/trustmesh.ledger.v1.LedgerService/", 128),
    ("/trustmesh.registry.v1.RegistryService/", 128),
    ("/trustmesh.scoring.v1.ScoringService/", 128),
    ("/trustmesh.admission.v1.GateService/TakeSeat", 128),
    ("/trustmesh.admission.v1.GateService/CheckSeat", 128),
    ("/trustmesh.admission.v1.AdmissionService/Check", 128),
    ("/trustmesh.admission.v1.AdmissionService/Redeem", 128),
    ("/trustmesh.admission.v1.AdmissionService/Delegate", 128),
];

#[derive(Debug)]
pub(super) struct Room {
    calls: Semaphore,
    lines: [(&'static str, Line); LINES.len()],
}

/// Whether a call gets in however busy the service is.
pub(super) fn is_never_shed(path: &str) -> bool {
    NEVER_SHED.iter().any(|prefix| path.starts_with(prefix))
}

impl Room {
    pub(super) fn new() -> Self {
        Self {
            calls: Semaphore::new(MAX_CALLS),
            lines: LINES.map(|(prefix, floor)| (prefix, Line::new(floor))),
        }
    }

    /// What a call holds until it is answered.
    pub(super) fn enter(&self, path: &str) -> Result<(SemaphorePermit<'_>, Option<Place<'_>>)> {
        let full = |_| refusal!(Overloaded, "{MAX_CALLS} calls are already waiting; try again shortly");
        let line = self.lines.iter().find(|(prefix, _)| path.starts_with(prefix));
        Ok((self.calls.try_acquire().map_err(full)?, line.map(|(_, line)| line.enter()).transpose()?))
    }
}
