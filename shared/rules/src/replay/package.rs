//! Counting a join's disclosure again.

use std::collections::BTreeMap;

use trustmesh_protocol::{
    Duration, Entry,
    disclosure::{self, CLOCK_SKEW, Expected, Findings},
    documents::{DisclosureFacts, DisclosureMode},
    token,
};

use super::{Case, Replayer, past::IN_FLIGHT};
use crate::scores::Disclosed;

/// The verifier read its own clock, somewhat before the decision's time, and a package can lapse in between.
const CHECKED_AGO: [Duration; 5] = [
    Duration::seconds(0),
    Duration::seconds(1),
    CLOCK_SKEW,
    IN_FLIGHT,
    Duration::from_millis(-CLOCK_SKEW.millis()),
];

impl Replayer {
    /// What a case's disclosure added; `None` if that cannot be known, so that its reputation is taken on record.
    pub(super) fn recount(&self, mode: DisclosureMode, case: &mut Case) -> Option<Vec<Disclosed>> {
        let Some(recorded) = case.decision.facts.disclosure.clone() else { return Some(Vec::new()) };
        let counted = recorded.counted as usize;
        if counted == 0 {
            case.replayed.on_record.push("nothing in the agent's disclosure counted".to_owned());
            return Some(Vec::new());
        }
        let (recounted, replayed) = (self.disclosed(mode, &recorded, case), &mut case.replayed);
        match recounted {
            None => {
                let what = format!(
                    "its reputation, with {counted} disclosed receipt(s): the package is not at hand"
                );
                replayed.on_record.push(what);
                None
            }
            Some(Err(fault)) => {
                replayed.differences.push(format!("disclosure: {fault}"));
                Some(Vec::new())
            }
            Some(Ok(disclosed)) => {
                let count = disclosed.iter().map(|it| it.receipts.len()).sum();
                replayed.compare("disclosed receipts", counted, count, |count| count.to_string());
                Some(disclosed)
            }
        }
    }

    /// The receipts of a case's package that count under `mode`; `None` without the package.
    pub(super) fn disclosed(
        &self,
        mode: DisclosureMode,
        recorded: &DisclosureFacts,
        case: &Case,
    ) -> Option<Result<Vec<Disclosed>, String>> {
        Some(self.verify(case.package.as_deref()?, recorded, case).map(
            |Findings { kept, complete, .. }| {
                let mut by_issuer = BTreeMap::<_, Vec<_>>::new();
                for receipt in kept {
                    let key = Entry::unique_key(Some(&receipt.header().issuer), &receipt.header().id);
                    let issuer = self.scores.directory().disclosed_as(mode, complete.as_ref(), &receipt);
                    if let Some(issuer) = issuer.filter(|_| !self.past.receipts.contains(&key)) {
                        by_issuer.entry(issuer).or_default().push(receipt);
                    }
                }
                by_issuer
                    .into_iter()
                    .map(|((issuer, stage), receipts)| Disclosed { issuer, stage, receipts })
                    .collect()
            },
        ))
    }

    /// Former peers are pinned too, since the verifier may have been told of one; they count for nothing.
    fn verify(&self, package: &[u8], recorded: &DisclosureFacts, case: &Case) -> Result<Findings, String> {
        let mesh = self.scores.directory().log_key().map_or("", |log| log.name());
        let audience = token::world_audience(mesh, &case.decision.world);
        let attempt = |ago: Duration| {
            let expected =
                Expected { pinned: &self.past.logs, audience: Some(&audience), now: case.at - ago };
            let findings = disclosure::verify(package, expected).map_err(|refusal| refusal.message)?;
            if (findings.digest, findings.agent) != (recorded.digest, case.decision.agent) {
                return Err("the package is not the agent's one that the decision names".to_owned());
            }
            match findings.warnings.iter().find(|warning| !recorded.warnings.contains(&warning.reason)) {
                Some(warning) => Err(format!("the decision leaves out a warning: {warning}")),
                None => Ok(findings),
            }
        };
        let [now, others @ ..] = CHECKED_AGO;
        attempt(now).or_else(|fault| others.into_iter().find_map(|ago| attempt(ago).ok()).ok_or(fault))
    }
}
