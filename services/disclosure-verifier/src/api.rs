//! The gRPC edge.

use std::{collections::HashMap, sync::Arc};

use tokio::sync::Semaphore;
use trustmesh_api::{
    disclosure::{disclosure_service_server::DisclosureService, *},
    field,
};
use trustmesh_protocol::{
    Result,
    disclosure::{self, Expected},
    limits,
    note::VerifierKey,
    refusal,
};
use trustmesh_runtime::{Answer, Caller, Clock, rpcs};

/// The bytes of packages that may be in work at once.
const WORKING_BYTES: usize = 4 * limits::DISCLOSURE_BYTES;
/// What the smallest package counts as, which bounds their number.
const LEAST_BYTES: usize = 512 << 10;
const WARNINGS_OF_A_REASON: usize = 100;

pub struct Verifier {
    own_log: VerifierKey,
    clock: Clock,
    room: Arc<Semaphore>,
}

rpcs! {
    DisclosureService for Verifier {
        fn verify_disclosure(VerifyDisclosureRequest) -> VerifyDisclosureResponse;
    }
}

impl Verifier {
    pub fn new(own_log: VerifierKey, clock: Clock) -> Self {
        Self { own_log, clock, room: Arc::new(Semaphore::new(WORKING_BYTES)) }
    }

    async fn verify_disclosure(
        &self,
        _: Caller,
        request: VerifyDisclosureRequest,
    ) -> Answer<VerifyDisclosureResponse> {
        let VerifyDisclosureRequest { package, log_keys, audience, with_receipts } = request;
        let (pinned, now) = (self.pinned(&log_keys)?, self.clock.now());
        let audience = if audience.is_empty() { self.own_log.name().to_owned() } else { audience };
        let verify = move |package: &[u8]| {
            disclosure::verify(package, Expected { pinned: &pinned, audience: Some(&audience), now })
        };
        let findings = self.work_on(package, verify).await?;

        let mut counts = HashMap::new();
        let warnings = findings.warnings.into_iter().filter(|warning| {
            *counts.entry(warning.reason).and_modify(|count| *count += 1).or_insert(1) <= WARNINGS_OF_A_REASON
        });
        Ok(VerifyDisclosureResponse {
            agent: findings.agent.to_string(),
            digest: findings.digest.to_string(),
            kept: findings.kept.len() as u32,
            complete_in: findings.complete.map(|log| log.to_string()).unwrap_or_default(),
            warnings: warnings.map(Into::into).collect(),
            receipts: findings
                .kept
                .iter()
                .filter(|_| with_receipts)
                .map(|receipt| receipt.bytes().clone())
                .collect(),
        })
    }

    fn pinned(&self, log_keys: &[String]) -> Result<Vec<VerifierKey>> {
        limits::at_most("`log_keys`", log_keys.len(), limits::BATCH_ITEMS)?;
        if log_keys.is_empty() {
            Ok(vec![self.own_log.clone()])
        } else {
            log_keys.iter().map(|key| field("log_keys", key)).collect()
        }
    }

    /// Runs a check on a thread of its own, if there is room for its input.
    async fn work_on<T: Send + 'static>(
        &self,
        input: impl AsRef<[u8]> + Send + 'static,
        check: impl FnOnce(&[u8]) -> Result<T> + Send + 'static,
    ) -> Answer<T> {
        let room = self.room.clone().try_acquire_many_owned(input.as_ref().len().max(LEAST_BYTES) as u32);
        let room =
            room.map_err(|_| refusal!(Overloaded, "too many packages are being checked; try again shortly"))?;
        Ok(tokio::task::spawn_blocking(move || (check(input.as_ref()), room).0).await??)
    }
}
