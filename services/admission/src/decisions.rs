//! Logging decisions. Each is in the log, in one commit with any receipt that it causes, before its answer leaves.

use bytes::Bytes;
use trustmesh_api::admission;
use trustmesh_protocol::{
    Citation, Did, Digest, Entry, Logged, Name, Reason, Refusal, Result, Signed, Timestamp,
    documents::{Decision, Request, Verdict},
    refusal,
};
use trustmesh_rules::{Conduct, Directory};
use trustmesh_runtime::{Answer, metrics};

use crate::{
    Admission,
    cases::{Asking, Case},
};

/// How often a request is decided again because the log overtook the allow.
pub const ATTEMPTS: usize = 8;

/// A decision that is in the log.
#[derive(Clone, Debug)]
pub struct Decided {
    pub index: u64,
    pub id: String,
    pub at: Timestamp,
    pub decision: Decision,
    pub document: Bytes,
    /// Whether it was logged just now, and not by an earlier try of the same request.
    pub fresh: bool,
}

impl Decided {
    pub fn earlier(logged: &Logged) -> Option<Self> {
        let Entry::Decision(decision) = logged.entry() else { return None };
        let (header, document) = (logged.header(), logged.document().bytes().clone());
        Some(Self {
            index: logged.index,
            id: header.id.clone(),
            at: header.issued_at,
            decision: (**decision).clone(),
            document,
            fresh: false,
        })
    }

    /// Whether it is the decision on this action with these parameters.
    pub fn is_for(&self, action: &str, params_digest: Digest) -> bool {
        matches!(&self.decision.request, Request::Action(it) if it.action == action && it.params_digest == params_digest)
    }

    /// Whether it is a grant, or could have become one since it was logged.
    pub fn could_be_redeemed(&self) -> bool {
        self.decision.lets_through() || (!self.fresh && self.decision.verdict == Verdict::Pending)
    }

    /// Until when it can be redeemed, or why it cannot. A request that waits for an approver dies as a grant does.
    pub fn ends(
        &self,
        directory: &Directory,
        seated: impl Fn(&Did, u64) -> bool,
        now: Timestamp,
    ) -> Result<Timestamp> {
        // The sequencer has just checked a fresh one, in log order, so only the others need a second look. That does
        // not cover an approval that has come since, which is left for the agent's next try.
        if self.fresh {
            self.decision.enforce()?;
        }
        let ends = directory.grant_ends(&self.decision, self.index, self.at, now);
        if !self.fresh && (ends.is_ok() || is_waiting(&ends)) {
            directory.still_good(&self.decision, self.index, seated, now)?;
        }
        ends
    }

    /// The seats that [`Decided::ends`] asks about.
    pub fn seats(&self) -> impl Iterator<Item = (&Name, &Did)> {
        let Decision { agent, world, facts, .. } = &self.decision;
        let agents = facts.route.iter().map(|link| &link.agent).chain([agent]);
        agents.filter(|_| !self.fresh).map(move |agent| (world, agent))
    }

    /// The refusal that the agent gets, unless it is let through.
    pub fn enforce(&self) -> Result<()> {
        self.decision.enforce().map_err(|refusal| self.cite(refusal))
    }

    /// Adds where to find this decision.
    pub fn cite(&self, refusal: Refusal) -> Refusal {
        Refusal::new(refusal.reason, format!("{} (decision {})", refusal.message, self.index))
            .citing(Some(Citation { index: self.index, id: self.id.clone() }))
    }

    pub fn message(&self) -> admission::Decision {
        admission::Decision { index: self.index, id: self.id.clone(), document: self.document.clone() }
    }
}

impl Admission {
    /// Decides requests and logs the decisions. A request that was decided before gets that decision.
    pub async fn decide_all(&self, askings: &mut [Asking]) -> Answer<(Vec<Result<(Case, Decided)>>, u64)> {
        let mut results: Vec<_> = askings.iter().map(|_| Err(overtaken_too_often())).collect();
        let (mut open, mut log_size): (Vec<_>, _) = ((0..askings.len()).collect(), 0);
        for _ in 0..ATTEMPTS {
            let cases = self.weigh(&open.iter().map(|at| &askings[*at]).collect::<Vec<_>>()).await?;
            let (logged, size) = self.log(&cases.iter().flatten().collect::<Vec<_>>()).await?;
            let mut logged = logged.into_iter();
            log_size = size.max(log_size);
            for (at, case) in std::mem::take(&mut open).into_iter().zip(cases) {
                match case.and_then(|case| Ok((case, logged.next().ok_or_else(overtaken_too_often)??))) {
                    Err(refusal) if refusal.reason == Reason::DecisionOvertaken => {
                        askings[at].min_log_size = size;
                        open.push(at);
                    }
                    result => results[at] = result,
                }
            }
            if open.is_empty() {
                break;
            }
        }
        Ok((results, log_size))
    }

    /// Decides and logs each case, and gives the log's size.
    pub async fn log(&self, cases: &[&Case]) -> Answer<(Vec<Result<Decided>>, u64)> {
        let signed: Vec<_> = cases.iter().map(|case| self.sign(case)).collect();
        let groups = signed.iter().flatten().map(|(_, group)| group.clone()).collect();
        let (indexes, mut log_size) = self.ledger.commit(groups).await?;
        let mut indexes = indexes.into_iter();
        let mut results: Vec<_> = cases
            .iter()
            .zip(signed)
            .map(|(case, signed)| {
                let (document, decision) = signed?.0.into_parts();
                let index =
                    indexes.next().ok_or_else(|| refusal!(Internal, "the ledger gave no result"))??;
                metrics::decided(&decision);
                Ok(Decided { index, id: case.id.clone(), at: case.at, decision, document, fresh: true })
            })
            .collect();

        let repeated = |result: &Result<Decided>| {
            result.as_ref().is_err_and(|refusal| refusal.reason == Reason::ReceiptConflict)
        };
        let repeats: Vec<_> = results.iter_mut().zip(cases).filter(|(result, _)| repeated(result)).collect();
        if !repeats.is_empty() {
            let keys: Vec<_> = repeats.iter().map(|(_, case)| Entry::unique_key(None, &case.id)).collect();
            let earlier;
            (earlier, log_size) = self.ledger.find(&keys).await?;
            for ((result, _), key) in repeats.into_iter().zip(keys) {
                let decided = earlier.get(&key).and_then(Decided::earlier);
                *result = decided.ok_or_else(|| {
                    refusal!(Unavailable, "the first decision on this request cannot be read; try again")
                });
            }
        }
        Ok((results, log_size))
    }

    /// The decision with this `id`, and a size of the log that takes in all that has been acknowledged.
    pub async fn find_decision(&self, id: &str) -> Answer<(Decided, u64)> {
        let (found, log_size) = self.ledger.find(&[Entry::unique_key(None, id)]).await?;
        let decided = found.values().find_map(Decided::earlier);
        Ok((
            decided.ok_or_else(|| refusal!(NotFound, "there is no decision with the `id` {id:?}"))?,
            log_size,
        ))
    }

    /// The signed execution receipt about the decision with this `id`.
    pub fn sign_receipt(&self, conduct: Conduct, id: &str, agent: Did, world: Name) -> Result<Bytes> {
        let (id, receipt) = conduct.receipt(id, agent, world);
        Ok(Signed::sign(&self.key, self.clock.now(), &id, &self.mesh, receipt)?.bytes().clone())
    }

    fn sign(&self, case: &Case) -> Result<(Signed<Decision>, Vec<Bytes>)> {
        let signed = Signed::sign(&self.key, case.at, &case.id, &self.mesh, case.decide())?;
        let conduct = Conduct::of_asking(&signed).filter(|_| case.records(&signed));
        let receipt = conduct
            .map(|conduct| self.sign_receipt(conduct, &case.id, case.agent, case.world.clone()))
            .transpose()?;
        let group = [signed.bytes().clone()].into_iter().chain(receipt).collect();
        Ok((signed, group))
    }
}

/// Whether all that stands in the way is an approver's answer.
pub fn is_waiting<T>(result: &Result<T>) -> bool {
    result.as_ref().is_err_and(|why| why.reason == Reason::ApprovalPending)
}

pub fn overtaken_too_often() -> Refusal {
    refusal!(Unavailable, "the log kept changing under the decision; try again")
}
