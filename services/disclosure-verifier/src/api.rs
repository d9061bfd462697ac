//! The gRPC edge.

use std::{collections::HashMap, sync::Arc};

use tokio::sync::Semaphore;
use trustmesh_api::{
    disclosure::{disclosure_service_server::DisclosureService, *},
    field, optional_field, reason,
};
use trustmesh_protocol::{
    Did, Refusal, Result,
    checkpoint::LogProof,
    disclosure::{self, Expected},
    inspect::{Given, inspect},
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
        fn verify_document(VerifyDocumentRequest) -> VerifyDocumentResponse;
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
        let findings = self.work_on(package.len(), move || {
            disclosure::verify(&package, Expected { pinned: &pinned, audience: Some(&audience), now })
        });
        let findings = findings.await?;
        Ok(VerifyDisclosureResponse {
            agent: findings.agent.to_string(),
            digest: findings.digest.to_string(),
            kept: findings.kept.len() as u32,
            complete_in: findings.complete.map(|log| log.to_string()).unwrap_or_default(),
            warnings: first_of_each_reason(findings.warnings),
            receipts: findings
                .kept
                .iter()
                .filter(|_| with_receipts)
                .map(|receipt| receipt.bytes().clone())
                .collect(),
        })
    }

    async fn verify_document(
        &self,
        _: Caller,
        request: VerifyDocumentRequest,
    ) -> Answer<VerifyDocumentResponse> {
        let VerifyDocumentRequest { document, subject, key, proof, log_keys, audience, at } = request;
        let log_keys = self.pinned(&log_keys)?;
        let now = optional_field("at", &at)?.unwrap_or_else(|| self.clock.now());
        let key = (!key.is_empty()).then(|| Did::from_file(key.as_bytes()));
        let key = key.transpose().map_err(|refusal| refusal.about("`key`"))?;
        let inspection = self.work_on(document.len() + subject.len() + proof.len(), move || {
            let proof = (!proof.is_empty()).then(|| LogProof::from_file(proof.as_bytes())).transpose()?;
            let given = Given {
                proof: proof.as_ref(),
                log_keys: &log_keys,
                key,
                subject: (!subject.is_empty()).then_some(&subject[..]),
                audience: (!audience.is_empty()).then_some(&audience),
                now,
            };
            inspect(&document, given)
        });
        let inspection = inspection.await?;
        Ok(VerifyDocumentResponse {
            format: inspection.format.to_owned(),
            issuer: inspection.issuer,
            signer: inspection.signer.map(|key| key.to_string()).unwrap_or_default(),
            checked: inspection.checked.iter().map(ToString::to_string).collect(),
            logged: inspection.logged.map(|it| Place {
                origin: it.origin,
                index: it.index,
                tree_size: it.tree_size,
            }),
            kept: inspection.kept.map(|kept| kept as u32),
            warnings: first_of_each_reason(inspection.warnings),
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

    /// Runs a check on a thread of its own, if there is room for the bytes of its input.
    async fn work_on<T: Send + 'static>(
        &self,
        bytes: usize,
        check: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Answer<T> {
        limits::at_most("bytes to verify", bytes, limits::DISCLOSURE_BYTES)?;
        let room = self.room.clone().try_acquire_many_owned(bytes.max(LEAST_BYTES) as u32);
        let room = room
            .map_err(|_| refusal!(Overloaded, "too many documents are being checked; try again shortly"))?;
        Ok(tokio::task::spawn_blocking(move || (check(), room).0).await??)
    }
}

/// Keeps an answer small, with no reason crowded out by another.
fn first_of_each_reason(warnings: Vec<Refusal>) -> Vec<reason::Refusal> {
    let mut counts = HashMap::new();
    let among_first = |warning: &Refusal| {
        *counts.entry(warning.reason).and_modify(|count| *count += 1).or_insert(1) <= WARNINGS_OF_A_REASON
    };
    warnings.into_iter().filter(among_first).map(Into::into).collect()
}
